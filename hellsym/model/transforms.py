"""Models from models. Each function returns what declares a new ``Model``."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

from sympy import (
    Abs,
    Add,
    Basic,
    Eq,
    Expr,
    Max,
    Min,
    Mul,
    Piecewise,
    Pow,
    S,
    Symbol,
    atan,
    cos,
    erf,
    exp,
    factorial,
    gamma,
    log,
    oo,
    preorder_traversal,
    sin,
    tan,
    tanh,
)
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import gap, substitute, symbols_in, with_own_variables
from hellsym.functions import Phi
from hellsym.model.arguments import Arguments, Declared, Symbols, by_place, read_arguments
from hellsym.model.cumulative import cdf, survival
from hellsym.model.layout import Region, at, where
from hellsym.model.long_powers import bits_of_power
from hellsym.model.parametric import Observation, require_density, require_one_variable
from hellsym.model.points import read_values
from hellsym.model.ranges import inequalities, rounded_inwards, sliced
from hellsym.model.reading import Names
from hellsym.model.validation import regions_of
from hellsym.symbolic.asymptotics.limits import limit
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import resolve, within
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain

_MOST_BITS = 2 * 10**7  # the factorial of a million, which takes seconds
_SAMPLES = 16
_REAL = (Symbol, Add, Mul, Max, Min, Abs, exp, gamma, sin, cos, tan, atan, tanh, erf, Phi)


class Transformed(NamedTuple):
    """A declaration that has the mass and the signs of another, at the same point."""

    declared: Declared
    inside: bool
    """Whether its ranges are proved to lie within those on which the other was checked."""


def _arguments(declared: Declared) -> Arguments:
    ranges, extents = declared.domain.ranges, declared.extents
    return {
        "density": declared.density,
        "x": tuple(extent.symbol for extent in extents),
        "support": {extent.symbol: (extent.lo, extent.hi) for extent in extents},
        "params": {symbol: ranges[symbol] for symbol in declared.params if symbol in ranges},
        "known": {symbol: ends for symbol, ends in ranges.items() if symbol not in declared.params},
        "discrete": [extent.symbol for extent in extents if extent.discrete],
        "intensity": declared.intensity,
        "atoms": by_place(declared.atoms),
        "integer": list(declared.domain.integers),
    }


def _derived(
    model: Observation, arguments: Arguments, values: Mapping[Symbol, Expr], *bounds: Expr
) -> Transformed:
    """``values`` gives old symbols in terms of the new.

    If they are real, free of the variables and within the old ranges, each new point is an old one.
    The map need be neither monotone nor one to one.
    """
    read = read_arguments(**arguments)
    domain = read.domain
    real = [_is_real(e, domain) for e in (*values.values(), *bounds)]
    margins = (substitute(gap(*ends), values) for ends in inequalities(model.domain.ranges))
    whole = (domain.is_integer(substitute(s, values)) for s in model.integers)
    inside = all(real) and all(whole) and all(m is oo or domain.sign(m) == 1 for m in margins)
    return Transformed(read, inside)


def _is_real(e: Expr, domain: Domain) -> bool:
    """Whether a formula is proved real on a domain. One that is seen not to be is refused."""
    if not symbols_in(e) <= domain.ranges.keys():
        return False
    if all(_keeps_real(part, domain) for part in preorder_traversal(e)):
        return True
    for point in domain.samples(_SAMPLES):
        if substitute(e, point).evalf().is_extended_real is False:
            shown = {symbol: point[symbol] for symbol in point if symbol in symbols_in(e)}
            raise InvalidModel(f"{e} is not a real number{at(shown)}. Narrow the ranges.")
    return False


def _keeps_real(part: Basic, domain: Domain) -> bool:
    """Whether an operation is real if its arguments are."""
    if isinstance(part, Pow | log):
        whole = isinstance(part, Pow) and part.exp.is_Integer
        return whole or domain.nonnegative(part.args[0])
    return isinstance(part, _REAL) or bool(part.is_number and part.is_extended_real)


def given(model: Observation, values: Any) -> Arguments:
    """Values for some symbols. Their ranges pass on to the symbols that were linked to them.

    Where a formula has no value there, as (1 + ξx)^(−1/ξ) has none at ξ = 0, it takes its limit.
    """
    values = read_values(model, values)
    for symbol in model.integers.intersection(values):
        if not (symbols_in(values[symbol]) or values[symbol].is_Integer or values[symbol] is oo):
            raise InvalidModel(f"{symbol} is a whole number, and {values[symbol]} is not.")
    _require_affordable(model.density, values)
    domain, declared = sliced(model.domain, values), model.declared
    if (plain := _substituted(declared, values)) is not None:
        return _arguments(plain._replace(domain=domain))
    # No limit is taken under an integral: such a normaliser is dropped, and found afresh.
    constant, varying = declared.density.as_independent(*model.variables, as_Add=False)
    normalize = constant.has(ExprWithLimits) and not (declared.atoms or declared.intensity)
    declared = _one_by_one(declared._replace(density=varying) if normalize else declared, values)
    return {**_arguments(declared._replace(domain=domain)), "normalize": normalize}


def at_point(declared: Declared, point: Mapping[Symbol, Expr]) -> Declared:
    """The formulas at a point, all of whose values are put in at once; or their limits there."""
    if (plain := _substituted(declared, point)) is not None:
        return plain
    numbers = {symbol: value for symbol, value in point.items() if not symbols_in(value)}
    if (found := _substituted(_one_by_one(declared, numbers), point)) is None:
        raise InvalidModel(f"The model has no value at {point}. For a limit, use given().")
    return found


def _one_by_one(declared: Declared, values: Mapping[Symbol, Expr]) -> Declared:
    """Put in the values that do no harm, and then take the limit at each of the others."""
    for symbol in sorted(values, key=lambda s: _substituted(declared, {s: values[s]}) is None):
        one = {symbol: values[symbol]}
        there = _substituted(declared, one) or _in_the_limit(declared, symbol, values[symbol])
        declared = there._replace(domain=sliced(declared.domain, one))
    return declared


def _require_affordable(density: Expr, values: Mapping[Symbol, Expr]) -> None:
    """Refuse values that would set SymPy computing an exact number of millions of digits."""
    for part in density.atoms(Pow, gamma, factorial):
        number = _value_at(part.args[-1], values)
        if number is None or not number.is_Rational or symbols_in(part).isdisjoint(values):
            continue
        if part.is_Pow:
            held = (values[symbol] for symbol in symbols_in(part.base).intersection(values))
            bits = max(bits_of_power(each, number) for each in (part.base, *held))
        else:
            bits = bits_of_power(number, number) if number.q < 3 else 0
        if bits > _MOST_BITS:
            raise Unsupported(
                f"With these values {part} is an exact number of millions of digits. Keep the "
                "symbols, and give the values to evaluate or as at=."
            )


def _substituted(declared: Declared, values: Mapping[Symbol, Expr]) -> Declared | None:
    """The formulas with the values put in, if each of them has a value then."""
    formulas = [_value_at(formula, values) for formula in declared.formulas]
    return None if None in formulas else declared.with_formulas(formulas)


def _value_at(formula: Expr, values: Mapping[Symbol, Expr]) -> Basic | None:
    if any(values[symbol].is_infinite for symbol in symbols_in(formula).intersection(values)):
        return None
    with suppress(TypeError, ValueError):  # how SymPy refuses to compare with nan or zoo
        found = substitute(formula, values)
        infinite = found.has(oo, -oo) and not formula.has(oo, -oo)
        return None if infinite or found.has(S.NaN, S.ComplexInfinity) else found
    return None


def _in_the_limit(declared: Declared, symbol: Symbol, value: Expr) -> Declared:
    def there(formula: Expr, domain: Domain) -> Expr:
        found = _value_at(formula, {symbol: value})
        if found is None and (found := limit(formula, symbol, value, domain)) is not None:
            found = tidy(found, domain.given(symbol, value))
        if found is None:
            raise InvalidModel(
                f"{formula} has no value at {symbol} = {value}, and no limit is found there. "
                "Give another value, or declare the limiting model itself."
            )
        return found

    inside, extents = declared.domain, []
    for extent in declared.extents:
        lo, hi = there(extent.lo, inside), there(extent.hi, inside)
        extents.append(extent._replace(lo=lo, hi=hi))
        inside = within(extent.symbol, lo, hi, inside, extent.discrete)
    atoms = tuple((there(place, inside), there(mass, inside)) for place, mass in declared.atoms)
    density = there(declared.density, inside)
    if density is oo or (density == 0 and not atoms):
        raise InvalidModel(
            f"As {symbol} → {value} the density tends to {density}, so no distribution is left. "
            "Give a value inside the range."
        )
    return declared._replace(density=density, extents=tuple(extents), atoms=atoms)


def reparametrized(model: Observation, old: Any, params: Any, known: Any) -> Transformed:
    """New parameters stand where the first of those that they replace stood."""
    names = Names(list(model.domain.ranges), model.variables, old, params, known)
    new = names.declared(params, "params")
    values = read_values(model, old, names)
    declared = _substituted(model.declared, values)
    if declared is None:
        raise InvalidModel(f"The model has no value under {values}. For a limit, use given().")
    ranges = {
        symbol: (substitute(lo, values), substitute(hi, values))
        for symbol, (lo, hi) in model.domain.ranges.items()
        if symbol not in values
    }
    arguments = _arguments(declared._replace(domain=Domain(ranges, model.integers)))
    kept = {s: ends for s, ends in arguments["params"].items() if s not in new}
    order = [t for s in model.params for t in ([s] if s in kept else new)]
    arguments["params"] = {symbol: {**kept, **new}[symbol] for symbol in [*order, *new]}
    known = {**arguments["known"], **names.declared(known, "known")}
    arguments["known"] = {s: ends for s, ends in known.items() if s not in new}
    return _derived(model, arguments, values)


class _Window(Observation):
    """A model on ranges that also hold the symbols of two bounds, and those bounds."""

    lower: Expr
    upper: Expr

    def __init__(self, model: Observation, lower: Any, upper: Any, params: Any, known: Any) -> None:
        names = Names(list(model.domain.ranges), model.x, lower, upper, params, known)
        if lower is None and upper is None:
            raise InvalidModel("Give at least one of the two bounds.")
        new = Symbols(names, model.x, params, known)
        for symbol in names.declared(known, "known").keys() - new.known.keys():
            if symbol in model.domain.ranges:
                raise InvalidModel(
                    f"known= gives a value to {symbol}, which the model holds already. Give it "
                    "the value first, with given()."
                )
        bounds = [None if end is None else names.value(end, "A bound") for end in (lower, upper)]
        lower, upper = new.put(names.pair(bounds, "The pair of bounds"))
        new.params, new.known = (
            {s: ends for s, ends in model.params.items() if s not in new.known} | new.params,
            {s: ends for s, ends in model.known.items() if s not in new.params} | new.known,
        )
        new.admit([(lower, upper)])
        counts = [s for s in new.known if model.discrete and s in (lower, upper)]
        domain = new.domain([*model.integers, *counts])
        self._declare(model.declared._replace(domain=domain, params=tuple(new.params)))
        self._set(lower=lower, upper=upper)
        self._check_overlap()

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """Where the mass of the whole model lies."""
        return regions_of(self.declared)

    def _check_overlap(self) -> None:
        """Refuse bounds that leave none of the density between them."""
        lo, hi = self.support
        lower, upper = self.lower, self.upper
        if self.discrete:
            lower, upper = rounded_inwards(lower, 1), rounded_inwards(upper, -1)
        pairs = [(lower, upper), (lo, upper), (lower, hi)]

        def obstacle(cell: Cell) -> tuple[Expr, Expr] | None:
            widths = (resolve(cell.put(gap(*pair)), cell.domain) for pair in pairs)
            slack = S.Half * int(self.discrete)
            empty = (cell.domain.decide(width + slack) <= 0 for width in widths)
            return next(compress(pairs, empty), None)

        for branch in regimes(self.domain, obstacle, self.domain.ranges):
            if branch.result is not None:
                raise InvalidModel(
                    f"None of the density lies between the bounds ({self.lower}, {self.upper})"
                    f"{where(branch.cell)}: that needs {branch.result[0]} < {branch.result[1]}. "
                    "Check the bounds, or narrow the ranges with params=."
                )

    def arguments(self) -> Arguments:
        """The part of the model between the bounds, with its mass as it was."""
        lo, hi = self.support
        masses = {place: self._kept(place, mass) for place, mass in self.atoms.items()}
        return {
            **_arguments(self.declared),
            "support": (self._inner(lo, self.lower, 1), self._inner(hi, self.upper, -1)),
            "atoms": {place: mass for place, mass in masses.items() if mass != 0},
        }

    def _kept(self, place: Expr, mass: Expr) -> Expr:
        """An atom's mass where it lies between the bounds, and 0 where it does not."""

        def on(cell: Cell) -> Expr:
            domain = cell.domain
            pairs = ((self.lower, place), (place, self.upper))
            margins = (resolve(cell.put(gap(*pair)), domain) for pair in pairs)
            between = all(domain.nonnegative(m) or domain.decide(m) >= 0 for m in margins)
            return cell.put(mass) if between else S.Zero

        return joined(regimes(self.domain, on, self.params))

    def _inner(self, end: Expr, bound: Expr, side: int) -> Expr:
        if bound.is_infinite or self.domain.nonnegative(side * (end - bound)):
            return end
        if self.domain.nonnegative(side * (bound - end)):
            return bound
        return (Max if side > 0 else Min)(end, bound)


def truncated(model: Observation, lower: Any, upper: Any, params: Any, known: Any) -> Arguments:
    """The part between the bounds, divided by its mass. A process is only watched for less long."""
    require_one_variable(model, "truncate")
    arguments = _Window(model, lower, upper, params, known).arguments()
    return {**arguments, "normalize": not model.intensity}


def censored(model: Observation, left: Any, right: Any, params: Any, known: Any) -> Transformed:
    """The part between the bounds, with the mass beyond each as an atom on it."""
    require_one_variable(model, "censor")
    require_density(model, "censor")
    window = _Window(model, left, right, params, known)
    arguments = window.arguments()
    x, atoms, domain, (lo, hi) = model.x, arguments["atoms"], window.domain, model.support
    for bound, beyond, overhangs in (
        (window.lower, cdf, [gap(place, lo) for place in model.atoms if lo is not -oo]),
        (window.upper, survival, [gap(hi, place) for place in model.atoms if hi is not oo]),
    ):
        if (mass := with_own_variables(beyond(window, bound, strict=True))) == 0:
            continue
        # A whole bound with mass beyond it is a point of the support, unless that mass is an
        # atom's which lies outside the support.
        on_support = domain.is_integer(bound) and all(domain.nonnegative(-d) for d in overhangs)
        if model.discrete and on_support:
            arguments["density"] += Piecewise((mass, Eq(x, bound)), (0, True))
        else:
            atoms[bound] = atoms.get(bound, S.Zero) + mass
    return _derived(model, arguments, {}, window.lower, window.upper)
