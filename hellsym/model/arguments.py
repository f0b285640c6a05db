"""From the arguments of ``Model`` to exact formulas and a domain. No density is examined here."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sympy import Eq, Expr, Interval, Piecewise, S, Symbol, oo

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import gap, substitute, symbols_in
from hellsym.model.ranges import domain_of, in_order, inequalities
from hellsym.model.reading import Names, assumed, check_assumptions, implied, is_range
from hellsym.symbolic.signs.domain import Domain, Range

Atoms = tuple[tuple[Expr, Expr], ...]


class Symbols:
    """Declared parameters and constants. A constant with a value is put in as formulas are read."""

    def __init__(self, names: Names, x: Symbol, params: Any, known: Any) -> None:
        params, known = names.declared(params, "params"), names.declared(known, "known")
        declared = [x, *params, *known]
        if twice := next((symbol for symbol in declared if declared.count(symbol) > 1), None):
            raise InvalidModel(
                f"{twice} is declared twice. It is the variable, a parameter or a known constant."
            )
        self._names, self._x = names, x
        self._values = {
            s: names.formula(v, f"The value of {s}") for s, v in known.items() if not is_range(v)
        }
        self.params, self.known = (
            {s: self.put(names.range(s, v)) for s, v in entries.items() if s not in self._values}
            for entries in (params, known)
        )

    def formula(self, value: Any, role: str) -> Expr:
        """A formula, with the values put in."""
        return substitute(self._names.formula(value, role), self._values)

    def put(self, pair: Range) -> Range:
        """Two formulas, with the values put in."""
        return substitute(pair[0], self._values), substitute(pair[1], self._values)

    def admit(self, pairs: Iterable[Range], density: Expr = S.One) -> None:
        """Take note of the symbols in the formulas. Only the density may hold the variable."""
        ranges = [*self.params.values(), *self.known.values()]
        formulas = [expr for pair in (*pairs, *ranges) for expr in pair]
        if stray := next((expr for expr in formulas if self._x in symbols_in(expr)), None):
            raise InvalidModel(
                f"{stray} holds the variable {self._x}. Only the density may: a support, a range "
                "or an atom is written in the parameters and constants."
            )
        strange = symbols_in(density) - {self._x, *self.params, *self.known}
        if (
            self._x not in symbols_in(density)
            and len(strange) == 1
            and assumed(*strange) == (-oo, oo)
        ):
            raise InvalidModel(
                f"The symbol {min(strange)} is not declared, and the variable {self._x} does not "
                f"occur. Name {min(strange)} as the variable, or add it to params= or known=."
            )
        used = symbols_in(density).union(*map(symbols_in, formulas))
        self.known = implied(used, {self._x, *self.params, *self.known}) | self.known

    def domain(self, integers: Iterable[Symbol]) -> Domain:
        """The ranges of the constants and then of the parameters."""
        order = [*in_order(self.known), *in_order(self.params)]
        whole = {*integers, *(symbol for symbol in order if symbol.is_integer)}
        return domain_of(inequalities(self.known | self.params), order, whole)


class Declared(NamedTuple):
    """What the arguments say."""

    density: Expr
    x: Symbol
    support: Range
    atoms: Atoms
    domain: Domain
    params: tuple[Symbol, ...]


def read_arguments(
    density: Any,
    x: Any,
    support: Any,
    params: Any,
    known: Any,
    discrete: bool,
    atoms: Any,
    integer: Any,
) -> Declared:
    """Read the arguments of ``Model``."""
    if not isinstance(atoms, Mapping):
        raise InvalidModel(f"atoms must be {{place: mass}}, not {atoms!r}.")
    names = Names(density, x, support, params, known, atoms, integer)
    x = names.symbol(x, "The variable")
    if x.is_integer and not discrete:
        raise InvalidModel(f"The variable {x} is an integer. Pass discrete=True.")
    symbols = Symbols(names, x, params, known)
    density = symbols.formula(density, "The density")
    if support is None:
        least, most = assumed(x)
        support = (least + 1, most - 1) if x.is_integer else (least, most)
    if discrete and isinstance(support, Interval):  # an open end that is a whole number is left out
        lo, hi, *opens = support.args
        steps = [
            int(bool(open_ and not (end.is_Rational and end.q > 1)))
            for end, open_ in zip((lo, hi), opens, strict=True)
        ]
        support = (lo + steps[0], hi - steps[1])
    support = symbols.put(names.pair(support, "The support"))
    masses = tuple(
        (symbols.formula(place, "An atom's place"), symbols.formula(mass, "An atom's mass"))
        for place, mass in atoms.items()
    )
    symbols.admit([support, *masses], density)
    # A constant that ends a discrete support, such as a number of trials, is a whole number.
    ends = (s for s in symbols.known for end in support if discrete and (end - s).is_Integer)
    domain = symbols.domain([*names.declared(integer, "integer"), *ends])
    for symbol, (lo, hi) in [*domain.ranges.items(), (x, support)]:
        check_assumptions(symbol, lo, hi, domain)
    declared = Declared(density, x, support, masses, domain, tuple(symbols.params))
    return _with_atoms_absorbed(declared) if discrete else declared


def _with_atoms_absorbed(declared: Declared) -> Declared:
    """An atom on a point of a discrete support is part of that point's probability."""
    density, x, (lo, hi), atoms, domain, _ = declared
    apart = []
    for place, mass in atoms:
        margins = (gap(lo, place), gap(place, hi))
        if domain.is_integer(place) and all(domain.decide(m + S.Half) > 0 for m in margins):
            density += Piecewise((mass, Eq(x, place)), (0, True))
        else:
            apart.append((place, mass))
    return declared._replace(density=density, atoms=tuple(apart))


def by_place(atoms: Iterable[tuple[Expr, Expr]]) -> dict[Expr, Expr]:
    """Atoms as a mapping, with those at one place added."""
    masses: dict[Expr, Expr] = {}
    for place, mass in atoms:
        masses[place] = masses.get(place, S.Zero) + mass
    return masses
