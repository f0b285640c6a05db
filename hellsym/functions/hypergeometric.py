"""The hypergeometric functions of Kummer and Gauss, and the parabolic cylinder function."""

import math
from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy import Expr, S, exp, log, oo, sqrt
from sympy.core.function import ArgumentIndexError

from hellsym.functions import expansions, power_series
from hellsym.functions.gammas import log_gamma, log_rising
from hellsym.functions.logarithms import NEGLIGIBLE, expm1, log_abs
from hellsym.functions.record import (
    POSITIVE,
    Recorded,
    Smooth,
    below,
    choose,
    only_where,
    record,
    scipy_special,
)
from hellsym.functions.switches import larger

_LARGEST_LOG, _MOST_TERMS = 600, 2000
_MOST_CANCELLED = 1.5
_HIGHEST_DEGREE = 60
_EULER_NODES, _POINTS_AT_ONCE = 257, 100


class hyp1f1(Recorded):
    """Kummer's function ₁F₁(a; b; z).

    >>> hyp1f1(1, 2, 1).evalf(6)
    1.71828
    """

    nargs = 3

    @classmethod
    def eval(cls, a: Expr, b: Expr, z: Expr) -> Expr | None:
        if z == 0 or a == 0:
            return S.One
        if a != b:
            return None
        return as_polynomial([a], [b], z) if may_end_series(a) else exp(z)

    def fdiff(self, argindex: int = 3) -> Expr:
        if argindex != 3:
            raise ArgumentIndexError(self, argindex)
        a, b, z = self.args
        return a / b * hyp1f1(a + 1, b + 1, z)

    def latex_name(self, *args: str) -> tuple[str, tuple[str, ...]]:
        return "{}_1F_1", ("; ".join(args),)


class hyp2f1(Recorded):
    """Gauss's function ₂F₁(a, b; c; z), with its parameters as plain arguments."""


class pcfd(Recorded):
    """The parabolic cylinder function Dᵥ(z).

    >>> pcfd(-1, 0).evalf(6)
    1.25331
    """

    nargs = 2

    def fdiff(self, argindex: int = 2) -> Expr:
        if argindex != 2:
            raise ArgumentIndexError(self, argindex)
        v, z = self.args
        return v * pcfd(v - 1, z) - z * self / 2

    def latex_name(self, *args: str) -> tuple[str, tuple[str, ...]]:
        return f"D_{{{args[0]}}}", args[1:]


class log_hyp1f1(Recorded):
    """log ₁F₁(a; b; z), for a > 0, b > 0 and z ≥ 0."""


class log_pcfd(Recorded):
    """log |Dᵥ(z)|."""


def may_end_series(parameter: Expr) -> bool:
    """Whether a parameter may be 0, −1, −2, …. It then does not cancel against an equal one.

    The series ends before its terms are 0/0 (DLMF 15.2.5): ₁F₁(−2; −2; z) is 1 + z + z²/2.
    """
    if parameter.is_Float:
        return bool(parameter <= 0 and float(parameter).is_integer())
    return not parameter.is_positive and parameter.is_integer is not False


def as_polynomial(top: Sequence[Expr], bottom: Sequence[Expr], z: Expr) -> Expr | None:
    """The series written out, if a number among its upper parameters ends it soon."""
    degree = min((int(-a) for a in top if a.is_Number and may_end_series(a)), default=math.inf)
    if degree > _HIGHEST_DEGREE:
        return None
    terms = [S.One]
    for k in range(int(degree)):
        ratio = sp.Mul(*(a + k for a in top)) / sp.Mul(*(b + k for b in bottom))
        terms.append(terms[-1] * ratio * z / (k + 1))
    return sp.Add(*terms)


def with_plain_arguments(top: sp.Tuple, bottom: sp.Tuple, z: Expr) -> Expr | None:
    """SymPy's ``hyper``, whose arguments are lists, as one of the two functions above."""
    function = {(1, 1): hyp1f1, (2, 1): hyp2f1}.get((len(top), len(bottom)))
    return function and function(*top, *bottom, z)


def _log_kummer(a: Expr, b: Expr, z: Expr) -> Expr:
    """The power series about its largest term.

    Where the terms form a wide bell, its sum is also that of every h-th term times h. It is nan
    where they are spread too widely for 280 of them, and yet are no such bell.
    """
    j = sp.Dummy("j")
    peak = larger(z - b + sqrt(larger((z - b) ** 2 + 4 * a * z, 0)), 0) / 2
    curvature = 1 / (peak + 1) + 1 / (peak + b) - 1 / (peak + a)
    stride = 1 / sqrt(larger(curvature, 1 / (10 * (peak + b + 1)))) / 2

    def log_term(k: Expr) -> Expr:
        return log_rising(a, k) - log_rising(b, k) + k * log(z) - log_gamma(k + 1)

    top = larger(log_term(peak), 0)
    first = sp.Sum(exp(log_term(j) - top, evaluate=False), (j, 0, 280))
    bell = sp.Sum(exp(log_term(peak + j * stride) - top, evaluate=False), (j, -22, 26))
    return choose(
        (top + log(stride * bell), below(23 * stride, peak) & below(-NEGLIGIBLE, top)),
        (0, z <= 0),
        (top + log(first), below(peak, 280) & below(log_term(S(280)) - top, NEGLIGIBLE)),
        otherwise=S.NaN,
    )


def _is_short(np: Any, a: Any, b: Any, z: Any) -> Any:
    """Whether the series of ₁F₁ has few terms that count. SciPy may take minutes over others."""
    a, z = abs(a), abs(z)
    terms = np.maximum(z - b, 0) + np.sqrt((a + 1) * z)
    return (terms < _MOST_TERMS) | (z * np.maximum(a / abs(b), 1) < _LARGEST_LOG)


def _log_kummer_in_scipy(np: Any, a: Any, b: Any, z: Any) -> Any:
    """nan where the function overflows."""
    value = np.log(scipy_special().hyp1f1(a, b, np.where(_is_short(np, a, b, z), z, np.nan)))
    return np.where(value < np.inf, value, np.nan)


def _positive_series(a: Expr, b: Expr, z: Expr) -> list[tuple[Expr, Expr]]:
    """Forms of log ₁F₁ whose series have positive terms, each with its condition.

    The second is Kummer's transformation (DLMF 13.2.39).
    """
    return [
        (log_hyp1f1(a, b, z), ~below(z, 0) & below(0, a) & below(0, b)),
        (z + log_hyp1f1(b - a, b, -z), ~below(0, z) & below(a, b) & below(0, b)),
    ]


def _sign(call: Expr, surely_positive: Expr) -> Expr:
    return choose((1, surely_positive), otherwise=sp.sign(call, evaluate=False))


def _kummer_in_scipy(np: Any, a: Any, b: Any, z: Any) -> Any:
    """SciPy's value is far off where the function oscillates quickly, and slow where it is huge."""
    safe = (np.where(z < 0, a - b, -a) <= 10) & _is_short(np, a, b, z) & (b != 0)
    return scipy_special().hyp1f1(a, b, np.where(safe, z, np.nan))


def _log_cylinder_in_scipy(np: Any, v: Any, z: Any) -> Any:
    """From the even and the odd part (DLMF 12.4.1); nan where they cancel or may overflow."""
    special, a = scipy_special(), np.where(v < 0, -v, np.nan) / 2
    reach = z * np.sqrt(2 * a + z * z / 4)  # half the log of the factor by which they cancel
    w = np.where((reach > -_LARGEST_LOG / 3) & (reach < _MOST_CANCELLED), z * z / 2, np.nan)
    odd = np.sqrt(2) * _half_rising(np, a) * z * special.hyp1f1(a + 0.5, 1.5, w)
    front = np.log(np.pi) / 2 - a * np.log(2) - special.gammaln(a + 0.5)
    return front - w / 2 + np.log(special.hyp1f1(a, 0.5, w) - odd)


def _half_rising(np: Any, a: Any) -> Any:
    """Γ(a + ½)/Γ(a). SciPy's ``poch`` loses digits where a is large."""
    series = -1 / 8 + (1 / 192 + (-1 / 640 + 17 / 14336 / a**2) / a**2) / a**2
    gamma = scipy_special().gamma
    return np.where(a < 30, gamma(a + 0.5) / gamma(a), np.sqrt(a) * np.exp(series / a))


def _log_cylinder(v: Expr, z: Expr) -> Expr:
    """The trapezoid rule about the peak of ∫ t^(a−1)·exp(−zt − t²/2) dt, with a = −v (DLMF 12.5.1).

    Below a = 1 the tail at t = 0 is too long for the rule, and is shortened by parts. That form
    also serves for 0 ≤ v < 1 if z > 0, where its terms keep one sign.
    """
    k, step, by_parts = sp.Dummy("k"), sp.Rational(1, 8), below(-1, v)
    a = choose((1 - v, by_parts), otherwise=-v)
    root = sqrt(z**2 + 4 * a)
    peak = choose((2 * a / (root + z), below(0, z)), otherwise=(root - z) / 2)
    width = 1 / sqrt(1 + a + peak**2)
    u = width * (k * step - expm1(-k * step))  # log(t/peak): the long tail is on the left
    excess = expm1(u)
    fall = a * (u - excess) - peak**2 / 2 * excess**2  # as a = z·peak + peak²
    factor = choose((a / peak + peak * excess, by_parts), otherwise=1)
    integral = width * step * sp.Sum(factor * exp(fall) * (1 + exp(-k * step)), (k, -48, 80))
    front = a * log(peak) - z * peak - peak**2 / 2 - z**2 / 4 - log_gamma(a)
    return front + log(only_where(below(v, 0) | (below(v, 1) & below(0, z)), 1) * integral)


def _gauss_in_scipy(np: Any, a: Any, b: Any, c: Any, z: Any) -> Any:
    """nan where SciPy would cancel two parameters that end the series."""
    ended = ((a == c) | (b == c)) & (c <= 0) & (c == np.floor(c))
    return np.where(ended, np.nan, scipy_special().hyp2f1(a, b, c, z))


def _error_of_gauss(np: Any, *arguments: Any) -> Any:
    """SciPy's distance from Euler's integral (DLMF 15.6.1), which needs c > b > 0 or c > a > 0."""
    a, b, c, z = np.broadcast_arrays(*arguments)
    swapped = np.minimum(a, c - a) > np.minimum(b, c - b)
    columns = np.array([np.where(swapped, b, a), np.where(swapped, a, b), c, z]).reshape(4, -1, 1)
    parts = np.array_split(columns, 1 + z.size // _POINTS_AT_ONCE, axis=1)
    logs, errors = np.hstack([_euler_integral(np, *part) for part in parts]).reshape(2, *z.shape)
    return abs(scipy_special().hyp2f1(a, b, c, z) - np.exp(logs)) + np.exp(logs) * np.expm1(errors)


def _euler_integral(np: Any, a: Any, b: Any, c: Any, z: Any) -> Any:
    """Its log and the error of that, by the trapezoid rule in the log of the odds."""
    q, rest = 1 - z, c - b
    # The odds at the only peak are the positive root of a quadratic.
    middle = b - c + a + q * (b - a)
    root = np.sqrt(middle**2 + 4 * b * rest * q)
    odds = np.where(middle > 0, (middle + root) / (2 * rest * q), 2 * b / (root - middle))
    width = np.minimum(np.sqrt((1 + odds) * (1 + q * odds) / (odds * root)), 2)
    reach = np.arcsinh(10 + (45 / np.minimum(b, rest) + 2 * abs(np.log(q))) / width)
    t = reach * np.linspace(-1, 1, _EULER_NODES)
    y = np.log(odds) + width * np.sinh(t)
    # log(1 + eʸ) is max(y, 0) and a bend, so that the long tails do not cancel.
    bend, shifted = np.log1p(np.exp(-abs(y))), y + np.log(q)
    steps = np.maximum(shifted, 0) - np.maximum(y, 0) + np.log1p(np.exp(-abs(shifted))) - bend
    logs = np.where(y < 0, b * y, -rest * y) - c * bend - a * steps
    top = logs.max(axis=1, keepdims=True)
    terms = np.exp(logs - top) * width * np.cosh(t) * 2 * reach / (_EULER_NODES - 1)
    total, coarse = terms.sum(axis=1), 2 * terms[:, ::2].sum(axis=1)
    miss = (abs(coarse - total) + 1e3 * (terms[:, 0] + terms[:, -1])) / total
    sizes = (1 + c + abs(a)) * (1 + abs(np.log(odds)) + abs(np.log(q)) + abs(np.log(c)))
    front = np.where((b > 0) & (rest > 0), top - scipy_special().betaln(b, rest), np.nan)
    rounding = 1e-15 * (sizes + c / rest + abs(front))[:, 0]
    return front[:, 0] + np.log(total), np.where(miss < 1e-3, miss + rounding, np.inf)


_UNRELIABLE = math.inf

record(
    sp.hyper,
    power_series.hyper,
    normaliser=True,
    margins=lambda upper, lower, z: [1 - z] * (len(upper) > len(lower)),
    names="",  # its arguments are lists, which the grammar reads
    arities=range(3, 4),
    stable=with_plain_arguments,
)
record(
    hyp1f1,
    lambda ctx, a, b, z: power_series.hyper(ctx, [a], [b], z),
    smooth=Smooth(
        POSITIVE,
        POSITIVE,
        near={S.Zero: expansions.kummer_at_zero, oo: expansions.kummer_at_infinity},
        orders=lambda a, b: [a, b],
    ),
    margins=lambda a, b, z: [b],
    names="hyp1f1",
    arities=range(3, 4),
    numpy=_kummer_in_scipy,
    numpy_error=_UNRELIABLE,
    formula=lambda *args: exp(choose(*_positive_series(*args), otherwise=S.NaN), evaluate=False),
    partial=True,
    log=lambda ln, *args: choose(*_positive_series(*args), otherwise=log_abs(hyp1f1(*args))),
    sign=lambda a, b, z: _sign(hyp1f1(a, b, z), below(0, z) & below(0, a) & below(0, b)),
)
record(
    log_hyp1f1,
    lambda ctx, a, b, z: ctx.log(ctx.hyp1f1(a, b, z)),
    numpy=_log_kummer_in_scipy,
    numpy_error=1e-12,
    is_logarithm=True,
    formula=_log_kummer,
    partial=True,
)
record(
    hyp2f1,
    lambda ctx, a, b, c, z: power_series.hyper(ctx, [a, b], [c], z),
    numpy=_gauss_in_scipy,
    numpy_error=_UNRELIABLE,
    numpy_bound=_error_of_gauss,
    partial=True,
    # Stan's series fails near z = −1, so Pfaff's transformation takes a negative z into (0, 1).
    stan="({3} < 0 ? pow(1 - ({3}), -({0})) * hypergeometric_2F1({0}, {2} - ({1}), {2}, "
    "({3}) / ({3} - 1)) : hypergeometric_2F1({0}, {1}, {2}, {3}))",
    pytensor="hyp2f1",
)
record(
    pcfd,
    power_series.pcfd,
    smooth=Smooth(
        values=POSITIVE,
        near={oo: expansions.cylinder_at_infinity, -oo: expansions.cylinder_at_minus_infinity},
        orders=lambda v: [-v],
    ),
    names="pcfd",
    arities=range(2, 3),
    formula=lambda v, z: only_where(below(v, 0), exp(log_pcfd(v, z))),
    partial=True,
    log=lambda ln, v, z: log_pcfd(v, z),
    sign=lambda v, z: _sign(pcfd(v, z), below(v, 0)),
)
record(
    log_pcfd,
    lambda ctx, v, z: ctx.log(abs(ctx.pcfd(v, z))),
    numpy=_log_cylinder_in_scipy,
    numpy_error=1e-13,
    is_logarithm=True,
    formula=_log_cylinder,
    partial=True,
)
