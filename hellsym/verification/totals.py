"""The value of a claimed formula, with the integrals and sums that it leaves unevaluated."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from sympy import (
    Abs,
    Basic,
    Dummy,
    Expr,
    Integral,
    Piecewise,
    Pow,
    Rational,
    Sum,
    Symbol,
    Tuple,
    exp,
)

from hellsym.verification.cuts import Switches, merged, sharp
from hellsym.verification.effort import Inaccurate, Meter, cost_of
from hellsym.verification.formula import Formula, Numbers, constant, formula, numbers
from hellsym.verification.operations import Context, Real, is_slow
from hellsym.verification.panels import Approximation, integrate
from hellsym.verification.sums import summed_near

_FIRST_DIGITS = 35
_SECOND_ATTEMPT = 6
"""It may take so many times the work of the first. Beyond that it is refining rounding noise."""
_DIGITS_AT_A_CUT = 250
"""Added in the last attempt at an integral. Its nodes may come within 10⁻⁵⁰ of a cut, where an
integrand that is 0/0 of order k loses 50·k digits."""
_TOLERANCE, _LOOSEST = 1e-10, 2e-6
_IN_FLOATS = 1e-12  # the relative rounding error of a total in floats
_NOTICEABLE = 1e-3  # a value that changes by this share in a second evaluation is noise
_MOST_BITS = 5000


def claimed_value(e: Expr, values: Numbers, meter: Meter, ctx: Context, beside: Real = 0) -> Real:
    """A formula's value; nan if it has none. Raises ``Inaccurate`` if it cannot be found.

    A value that is smaller than ``beside`` need only be as accurate as that would be.
    """
    if isinstance(e, Piecewise):  # the integrals of another branch may diverge
        chosen = (value for value, holds in e.args if constant(holds, values, ctx) is True)
        return next((claimed_value(value, values, meter, ctx, beside) for value in chosen), ctx.nan)
    names = {part: Dummy() for part in _unevaluated(e)}
    found = {name: _total(part, values, meter, ctx) for part, name in names.items()}
    known, outline = {**values, **{name: t.value for name, t in found.items()}}, e.xreplace(names)
    value = constant(outline, known, ctx)
    nudged = (constant(outline, known | {n: t.value + t.error}, ctx) for n, t in found.items())
    if ctx.fsum(abs(each - value) for each in nudged) > _LOOSEST * max(abs(value), beside):
        raise Inaccurate("Quadrature cannot evaluate the claim: its integrals cancel.")
    return value


def is_noise(e: Expr, value: Real, point: Mapping[Symbol, Expr], ctx: Context) -> bool:
    """Whether a closed formula's value is only rounding: it changes at twice the digits."""
    with ctx.workdps(2 * ctx.dps):
        return _differs(constant(e, numbers(point, ctx), ctx), value)


def may_have_cancelled(e: Expr, value: Real, point: Mapping[Symbol, Expr], ctx: Context) -> bool:
    """A stricter ``is_noise``, for use before a refutation.

    For a tiny h, exp(h) − 1 is 0 at twice the digits too. So the formula is evaluated with digits
    enough for the square of its smallest or its largest power.
    """
    values = numbers(point, ctx)
    parts = (constant(part, values, ctx) for part in e.atoms(Pow, exp) if part.free_symbols)
    bits = max((abs(ctx.mag(z)) for z in parts if z and ctx.isfinite(z)), default=0)
    if bits > _MOST_BITS:
        return True
    with ctx.extraprec(ctx.prec + 2 * int(bits)):
        closer = constant(e, numbers(point, ctx), ctx)
        closer = 0 if is_noise(e, closer, point, ctx) else closer
    return _differs(closer, value)


def magnifies_inner_errors(
    e: Expr, value: Real, values: Numbers, meter: Meter, ctx: Context
) -> bool:
    """Whether a value changes with the last digits of an integral that stands within another."""
    inner = (outer.function for outer in _unevaluated(e) if isinstance(outer, Integral | Sum))
    for part in dict.fromkeys(part for body in inner for part in _unevaluated(body)):
        nudged = e.xreplace({part: part * (1 + Rational(_TOLERANCE))})
        if _differs(claimed_value(nudged, values, meter, ctx), value):
            return True
    return False


def _differs(other: Real, value: Real) -> bool:
    return bool(abs(other - value) > _NOTICEABLE * abs(value))


def is_closed(e: Basic) -> bool:
    """Whether a formula leaves nothing unevaluated."""
    return not any(True for _ in _unevaluated(e))


def _unevaluated(e: Basic) -> Iterator[Any]:
    if isinstance(e, Integral | Sum) or hasattr(e, "summand"):
        yield e
    else:
        yield from (part for arg in e.args for part in _unevaluated(arg))


def _total(e: Any, values: Numbers, meter: Meter, ctx: Context) -> Approximation:
    if isinstance(e, Integral | Sum) and len(e.limits) == 1:
        x = e.limits[0][0]
        nested = any(x in part.free_symbols for part in _unevaluated(e.function))
        if not (nested or is_slow(e.function, x)):
            before = meter.spent
            with suppress(Inaccurate), ctx.workdps(_FIRST_DIGITS):
                return _in_one_variable(e, values, meter, ctx)
            with suppress(Inaccurate), meter.within(_SECOND_ATTEMPT * (meter.spent - before)):
                return _in_one_variable(e, values, meter, ctx)
            with ctx.extradps(_DIGITS_AT_A_CUT):
                return _in_one_variable(e, values, meter, ctx)
    from hellsym.verification.floats import in_floats  # SciPy is slow to import

    value = ctx.mpf(in_floats(e, {symbol: float(value) for symbol, value in values.items()}))
    return Approximation(value, abs(value) * _IN_FLOATS)


def _in_one_variable(e: Any, values: Numbers, meter: Meter, ctx: Context) -> Approximation:
    ((x, *limits),), discrete = e.limits, isinstance(e, Sum)
    names = {part: Dummy() for part in _unevaluated(e.function)}
    inner = {name: _total(part, values, meter, ctx).value for part, name in names.items()}
    values = {**values, **inner}
    body, (lo, hi) = e.function.xreplace(names), (constant(end, values, ctx) for end in limits)
    if lo > hi and not discrete:
        return _in_one_variable(e.func(-e.function, (x, *limits[::-1])), values, meter, ctx)
    if not lo < hi:
        lone = discrete and lo == hi
        return Approximation(constant(body, {**values, x: lo}, ctx) if lone else ctx.zero, 0)
    cost = cost_of(body, x) * ctx.dps / 100
    f = formula(body, x, values, ctx)
    # The density that an integral carries shows where its mass lies, which its own form may hide.
    weight = getattr(e, "weight", None) or ()
    shown = [part for part in weight[:1] if is_closed(part)]
    switches = Switches.of(Tuple(body, *shown), x, discrete)
    inside = switches.landmarks(lo, hi, values, ctx) or [sharp(ctx.zero, ctx)] * (lo < 0 < hi)
    cuts = merged([sharp(lo, ctx), *inside, sharp(hi, ctx)])
    near = [cut.place for cut in cuts if ctx.isfinite(cut.place)]
    cuts = merged(cuts + switches.breaks(lo, hi, values, ctx))

    seen: dict[Real, Real] = {}

    def both_signs(place: Real) -> tuple[Real, Real]:
        meter.spend(cost)
        value = seen[place] = f(place) if lo <= place <= hi else ctx.zero
        if not ctx.isfinite(value) and not near[0] - 1 < place < near[-1] + 1:
            value = ctx.zero  # 0/0 in a tail, where a term such as 1 + erf has cancelled
        return (ctx.zero, -value) if value < 0 else (value, ctx.zero)

    rest, error, intervals = [ctx.zero] * 2, ctx.zero, list(pairwise(cuts))
    if discrete:
        rest, error, intervals = summed_near(both_signs, cuts, (), lambda *_: False, ctx)
    parts = [(a, b, both_signs) for a, b in intervals]
    plus, minus = integrate(parts, tuple(rest), (_TOLERANCE,) * 2, ctx, together=True)
    error += plus.error + minus.error
    if not all(map(ctx.isfinite, seen.values())):
        size = formula(Abs(body, evaluate=False), x, values, ctx)
        error += _left_out(seen, size, near, ctx)
    if not error <= _LOOSEST * (plus.value + minus.value):
        raise Inaccurate(f"Quadrature cannot evaluate the claim's {e}.")
    return Approximation(plus.value - minus.value, error)


def _left_out(seen: Mapping[Real, Real], size: Formula, near: list[Real], ctx: Context) -> Real:
    """How much the nodes without a real value may hold.

    A run of them is judged by the nodes on either side, and by its own ``size`` where that is
    finite, as it is for the root of a negative number. Each stands for its distance from a cut.
    """
    weighed, before, in_a_run = [ctx.zero], None, False
    for place, value in sorted(seen.items()):
        reach, lacking = min(abs(place - cut) for cut in near), not ctx.isfinite(value)
        weight = (size(place) if lacking else abs(value)) * reach
        if lacking and before is not None:
            weighed.append(before)
        if (lacking or in_a_run) and ctx.isfinite(weight):
            weighed.append(weight)
        before, in_a_run = None if lacking else weight, lacking
    return max(weighed) if any(map(ctx.isfinite, seen.values())) else ctx.inf
