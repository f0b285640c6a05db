"""Values for some of a model's symbols, with limits where need be; and new parameters."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sympy import Basic, Expr, Pow, S, Symbol, factorial, gamma, oo
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model.arguments import Arguments, Declared
from hellsym.model.long_powers import bits_of_power
from hellsym.model.parametric import Observation
from hellsym.model.points import read_values
from hellsym.model.ranges import sliced
from hellsym.model.reading import Names, chained
from hellsym.model.transforms.inheritance import Transformed, arguments_of, transformed
from hellsym.symbolic.asymptotics.limits import limit
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.pieces import within
from hellsym.symbolic.signs.domain import Domain

_MOST_BITS = 2 * 10**7  # the factorial of a million, which takes seconds


def given(model: Observation, values: Any) -> Arguments:
    """Values for some symbols. Their ranges pass on to the symbols that were linked to them.

    Where a formula has no value there, as (1 + ξx)^(−1/ξ) has none at ξ = 0, it takes its limit.
    """
    values = chained(read_values(model, values))
    for symbol in model.integers.intersection(values):
        if not (symbols_in(values[symbol]) or values[symbol].is_Integer or values[symbol] is oo):
            raise InvalidModel(f"{symbol} is a whole number, and {values[symbol]} is not.")
    _require_affordable(model.density, values)
    domain, declared = sliced(model.domain, values), model.declared
    if (plain := _substituted(declared, values)) is not None:
        return arguments_of(plain._replace(domain=domain))
    # No limit is taken under an integral: such a normaliser is dropped, and found afresh.
    constant, varying = declared.density.as_independent(*model.variables, as_Add=False)
    normalize = constant.has(ExprWithLimits) and not (declared.atoms or declared.intensity)
    declared = _one_by_one(declared._replace(density=varying) if normalize else declared, values)
    return {**arguments_of(declared._replace(domain=domain)), "normalize": normalize}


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
        else:  # SymPy multiplies Γ out at whole numbers and at halves
            bits = bits_of_power(number, number) if (2 * number).is_Integer else 0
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
    arguments = arguments_of(declared._replace(domain=Domain(ranges, model.integers)))
    kept = {s: ends for s, ends in arguments["params"].items() if s not in new}
    order = [t for s in model.params for t in ([s] if s in kept else new)]
    arguments["params"] = {symbol: {**kept, **new}[symbol] for symbol in [*order, *new]}
    known = {**arguments["known"], **names.declared(known, "known")}
    arguments["known"] = {s: ends for s, ends in known.items() if s not in new}
    return transformed(model, arguments, values)
