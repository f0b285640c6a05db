"""From the arguments of ``Model`` to exact formulas and a domain. No density is examined here."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sympy import And, Eq, Expr, Interval, Max, Min, Piecewise, S, Symbol, oo
from sympy.logic.boolalg import Boolean

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.arithmetic import add, subtract
from hellsym.expressions.calculus import gap, substitute, symbols_in
from hellsym.model.ranges import domain_of, in_order, inequalities, rounded_inwards
from hellsym.model.reading import Names, assumed, check_assumptions, implied, is_range
from hellsym.symbolic.signs.domain import Domain, Range, Unsettled

Arguments = dict[str, Any]
"""The keyword arguments of ``Model``."""
Atoms = tuple[tuple[Expr, Expr], ...]

MOST_VARIABLES = 4


class Symbols:
    """Declared parameters and constants. A constant with a value is put in as formulas are read."""

    def __init__(self, names: Names, x: Symbol | Sequence[Symbol], params: Any, known: Any) -> None:
        params, known = names.declared(params, "params"), names.declared(known, "known")
        self._variables = [x] if isinstance(x, Symbol) else list(x)
        declared = [*self._variables, *params, *known]
        if twice := next((symbol for symbol in declared if declared.count(symbol) > 1), None):
            raise InvalidModel(
                f"{twice} is declared twice. It is the variable, a parameter or a known constant."
            )
        self._names = names
        self._values = names.known_values(known)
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

    def admit(self, pairs: Iterable[Range], density: Expr = S.One, *others: Expr) -> None:
        """Take note of the symbols in the formulas. The pairs may not hold a variable."""
        ranges = [*self.params.values(), *self.known.values()]
        formulas = [expr for pair in (*pairs, *ranges) for expr in pair]
        for x in self._variables:
            if stray := next((expr for expr in formulas if x in symbols_in(expr)), None):
                raise InvalidModel(
                    f"{stray} holds the variable {x}. Only the density may: a support, a range "
                    "or an atom is written in the parameters and constants."
                )
        declared = {*self._variables, *self.params, *self.known}
        strange = symbols_in(density) - declared
        unused = symbols_in(density).isdisjoint(self._variables)
        if unused and len(self._variables) == len(strange) == 1 and assumed(*strange) == (-oo, oo):
            raise InvalidModel(
                f"The symbol {min(strange)} is not declared, and the variable {self._variables[0]} "
                f"does not occur. Name {min(strange)} as the variable, or add it to params= or "
                "known=."
            )
        used = symbols_in(density).union(*map(symbols_in, [*formulas, *others]))
        self.known = implied(used, declared) | self.known

    def whole_numbers(self, integer: Any, discrete: Collection[Symbol]) -> list[Symbol]:
        """The symbols that ``integer=`` names. Of the variables it may name the ``discrete``."""
        named = list(self._names.declared(integer, "integer"))
        declared = [*self.params, *self.known, *self._values]
        for symbol in (s for s in named if s not in declared and s not in discrete):
            if symbol in self._variables:
                raise InvalidModel(
                    f"integer= names the variable {symbol}, which is continuous. For a variable "
                    "that counts, use discrete=."
                )
            listed = ", ".join(map(str, declared)) or "the model has none"
            raise InvalidModel(
                f"integer= names {symbol}, which is not a parameter or a known constant "
                f"({listed}). Check its spelling, or declare it."
            )
        return named

    def domain(self, integers: Iterable[Symbol]) -> Domain:
        """The ranges of the constants and then of the parameters."""
        order = [*in_order(self.known), *in_order(self.params)]
        whole = {*integers, *(symbol for symbol in order if symbol.is_integer)}
        domain = domain_of(inequalities(self.known | self.params), order, whole)
        # A constant that was created as nonnegative, or as nonpositive, may be 0.
        signed = (s for s in self.known if s.is_nonnegative or s.is_nonpositive)
        return domain.replaced(
            closed=[(s, 0) for s in signed if s.is_zero is None and s not in whole]
        )


class Extent(NamedTuple):
    """A variable between two ends: the open interval, or the whole numbers of the closed one."""

    symbol: Symbol
    lo: Expr
    hi: Expr
    discrete: bool


class Declared(NamedTuple):
    """What the arguments say."""

    density: Expr
    extents: tuple[Extent, ...]
    atoms: Atoms
    domain: Domain
    params: tuple[Symbol, ...]
    intensity: bool = False

    @property
    def formulas(self) -> list[Expr]:
        """The density, the ends of the support, and the places and masses of the atoms."""
        pairs = [*((extent.lo, extent.hi) for extent in self.extents), *self.atoms]
        return [self.density, *(expr for pair in pairs for expr in pair)]

    def with_formulas(self, formulas: Iterable[Expr]) -> "Declared":
        """The same with other ``formulas``, in their order."""
        density, *rest = formulas
        pairs = list(zip(rest[::2], rest[1::2], strict=True))
        extents = (
            e._replace(lo=lo, hi=hi) for e, (lo, hi) in zip(self.extents, pairs, strict=False)
        )
        atoms = tuple(pairs[len(self.extents) :])
        return self._replace(density=density, extents=tuple(extents), atoms=atoms)


def read_arguments(
    density: Any,
    x: Any,
    support: Any,
    params: Any,
    known: Any,
    discrete: Any,
    atoms: Any,
    integer: Any,
    intensity: bool,
) -> Declared:
    """Read the arguments of ``Model``."""
    if not isinstance(atoms, Mapping):
        raise InvalidModel(f"atoms must be {{place: mass}}, not {atoms!r}.")
    names = Names(density, x, support, params, known, discrete, atoms, integer)
    variables = _variables(names, x)
    if atoms and len(variables) > 1:
        raise Unsupported(
            "A model of several variables takes no atoms=. Make a variable discrete, as an "
            "indicator of censoring is."
        )
    symbols = Symbols(names, variables, params, known)
    density = symbols.formula(density, "The density")
    if is_condition(support):
        density, support = _confined(density, support, symbols), None
    whole = _discrete_variables(names, variables, discrete)
    extents = tuple(
        _extent(names, symbols, v, ends, v in whole)
        for v, ends in _by_variable(names, variables, support).items()
    )
    masses = tuple(
        (symbols.formula(place, "An atom's place"), symbols.formula(mass, "An atom's mass"))
        for place, mass in atoms.items()
    )
    _check_order(extents)
    later_ends = (end for extent in extents[1:] for end in (extent.lo, extent.hi))
    symbols.admit([(extents[0].lo, extents[0].hi), *masses], density, *later_ends)
    # A constant that ends a discrete support, such as a number of trials, is a whole number.
    ends = [end for e in extents if e.discrete for end in (e.lo, e.hi)]
    counts = (s for s in symbols.known for end in ends if (end - s).is_Integer)
    domain = symbols.domain([*symbols.whole_numbers(integer, whole), *counts])
    for symbol, (lo, hi) in domain.ranges.items():
        check_assumptions(symbol, lo, hi, domain)
    outer = domain
    for symbol, lo, hi, counted in extents:
        check_assumptions(symbol, lo, hi, outer)
        outer = outer.extended(symbol, subtract(lo, int(counted)), add(hi, int(counted)), counted)
    declared = Declared(density, extents, masses, domain, tuple(symbols.params), intensity)
    return _with_atoms_absorbed(declared) if atoms and whole else declared


def is_condition(support: Any) -> bool:
    """Whether a support is given as a condition, such as x² + y² < r²."""
    if isinstance(support, str):
        return any(sign in support for sign in "<>≤≥")
    return isinstance(support, Boolean) and not isinstance(support, Symbol)


def _confined(density: Expr, condition: Any, symbols: Symbols) -> Expr:
    if isinstance(condition, str):
        indicator = f"Piecewise((1, {condition}), (0, True))"
    else:
        indicator = Piecewise((1, condition), (0, True))
    read = symbols.formula(indicator, "The support")
    if not isinstance(read, Piecewise):
        return density * read
    return Piecewise(*((density * value, holds) for value, holds in read.args))


def _variables(names: Names, x: Any) -> list[Symbol]:
    if isinstance(x, str) and "," in x:
        x = x.strip("() ").split(",")
    several = isinstance(x, list | tuple) and len(x) > 0
    variables = [names.symbol(each, "The variable") for each in (x if several else [x])]
    if len(variables) > MOST_VARIABLES:
        raise Unsupported(
            f"An observation may have up to {MOST_VARIABLES} variables, and this one has "
            f"{len(variables)}. Join parts that are independent with independent(...)."
        )
    return variables


def _discrete_variables(names: Names, variables: list[Symbol], discrete: Any) -> set[Symbol]:
    if not isinstance(discrete, bool) and isinstance(discrete, str | Symbol | Iterable):
        whole = set(names.declared(discrete, "discrete"))
    else:
        whole = set(variables if discrete else ())
    for symbol in whole.difference(variables):
        raise InvalidModel(
            f"discrete= names {symbol}, which is not a variable. Give True, or a list of "
            "variables. A whole-number parameter or constant goes in integer=."
        )
    for symbol in variables:
        if symbol.is_integer and symbol not in whole:
            advice = f"Name it in discrete=[{symbol}]" if variables[1:] else "Pass discrete=True"
            raise InvalidModel(f"The variable {symbol} is an integer. {advice}.")
    return whole


def _by_variable(names: Names, variables: list[Symbol], support: Any) -> dict[Symbol, Any]:
    """The entry of the support for each variable; ``None`` where it has none."""
    if not isinstance(support, tuple) and isinstance(support, Mapping):  # the latter is slow
        entries = names.declared(support, "support")
        for symbol in entries.keys() - set(variables):
            listed = ", ".join(map(str, variables))
            raise InvalidModel(f"The support names {symbol}, which is not a variable ({listed}).")
        return {symbol: entries.get(symbol) for symbol in variables}
    if support is None or len(variables) == 1:
        return dict.fromkeys(variables, support)
    listed_ranges = isinstance(support, list | tuple) and all(map(is_range, support))
    if listed_ranges and len(support) == len(variables):
        return dict(zip(variables, support, strict=True))
    wanted = ", ".join(f"{symbol}: (lo, hi)" for symbol in variables)
    raise InvalidModel(f"The support must be {{{wanted}}} or a condition, not {support!r}.")


def _extent(names: Names, symbols: Symbols, x: Symbol, support: Any, discrete: bool) -> Extent:
    if support is None:
        least, most = assumed(x)
        support = (least + 1, most - 1) if x.is_integer else (least, most)
    ends = symbols.put(names.pair(support, "The support"))
    if not discrete:
        return Extent(x, *ends, False)
    opens = support.args[2:] if isinstance(support, Interval) else (False, False)
    lo, hi = (
        rounded_inwards(end, -side) + side if is_open else rounded_inwards(end, side)
        for end, side, is_open in zip(ends, (1, -1), opens, strict=True)
    )
    return Extent(x, lo, hi, True)


def _check_order(extents: Sequence[Extent]) -> None:
    """Refuse an end that holds its own variable or a later one."""
    for k, (symbol, lo, hi, _) in enumerate(extents if len(extents) > 1 else ()):
        for later in extents[k:]:
            if later.symbol in symbols_in(lo) | symbols_in(hi):
                raise InvalidModel(
                    f"The support of {symbol}, ({lo}, {hi}), holds {later.symbol}. An end may use "
                    "only earlier variables: list the variables in that order, or give the "
                    "support as a condition."
                )


def _with_atoms_absorbed(declared: Declared) -> Declared:
    """An atom on a point of a discrete support is part of that point's probability.

    If it lies on the support for only some values of the symbols, as 3 does on 0, …, n, then the
    support is widened to hold it for all of them.
    """
    domain, (extent,) = declared.domain, declared.extents
    whole = [place for place, _ in declared.atoms if domain.is_integer(place)]
    try:
        absorbed = [place for place in whole if _lies_on(place, extent, domain)]
    except Unsettled:
        declared, absorbed = _widened_to(whole, declared), whole
    masses = (
        Piecewise((mass, Eq(extent.symbol, place)), (0, True))
        for place, mass in declared.atoms
        if place in absorbed
    )
    apart = tuple((place, mass) for place, mass in declared.atoms if place not in absorbed)
    return declared._replace(density=sum(masses, declared.density), atoms=apart)


def _lies_on(place: Expr, extent: Extent, domain: Domain) -> bool:
    """Whether a whole number is a point of a discrete support. May raise ``Unsettled``."""
    margins = (gap(extent.lo, place), gap(place, extent.hi))
    return all(domain.decide(margin + S.Half) > 0 for margin in margins)


def _widened_to(places: Sequence[Expr], declared: Declared) -> Declared:
    """The same law on a discrete support that reaches some places. The density is 0 where new."""
    domain, ((x, lo, hi, _),) = declared.domain, declared.extents
    below = [place for place in places if domain.sign(gap(lo, place) + S.Half) != 1]
    above = [place for place in places if domain.sign(gap(place, hi) + S.Half) != 1]
    inside = And(x >= lo if below else True, x <= hi if above else True)
    return declared._replace(
        density=Piecewise((declared.density, inside), (0, True)),
        extents=(Extent(x, Min(lo, *below), Max(hi, *above), True),),
    )


def by_place(atoms: Iterable[tuple[Expr, Expr]]) -> dict[Expr, Expr]:
    """Atoms as a mapping, with those at one place added."""
    masses: dict[Expr, Expr] = {}
    for place, mass in atoms:
        masses[place] = masses.get(place, S.Zero) + mass
    return masses
