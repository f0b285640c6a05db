"""Every function whose singularities the engine knows. A function that is not here is refused.

To teach the engine a function, add one entry to ``SMOOTH`` or to ``DEFINITIONS``.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp
from sympy import Add, Expr, Mul, S, cos, exp, factorial, gamma, log, oo, pi, rf, sin, sqrt

from hellsym.functions.normal import Phi


class Remainder(sp.Function):  # type: ignore[misc]
    """Whatever is O(its argument): the end of a truncated series."""


Form = Callable[..., Expr]
"""(number of terms, *arguments) -> the function near a point, ending in a ``Remainder``."""


@dataclass(frozen=True)
class Smooth:
    """A function that is analytic in its last argument z on an open interval."""

    domain: tuple[Expr, Expr] = (-oo, oo)
    values: tuple[Expr, Expr] = (-oo, oo)
    """Bounds on the function, never reached unless it is ``periodic``."""
    slope: int = 0
    """+1 or −1 if it is monotone."""
    inverse: Callable[[Expr], Expr] | None = None
    periodic: bool = False
    near: Mapping[Expr, Form] = field(default_factory=dict)
    """Its form as z tends to an end of the domain."""
    orders: Callable[..., Sequence[Expr]] = lambda *others: ()
    """What must be positive, among the other arguments, for ``values`` to hold."""


def _series(term: Callable[[int], Expr], count: int, step: Expr) -> Expr:
    return Add(*(term(k) * step**k for k in range(count)), Remainder(step**count))


def _upper_gamma(n: int, a: Expr, z: Expr) -> Expr:
    return z ** (a - 1) * exp(-z) * _series(lambda k: rf(1 - a, k), n, -1 / z)


def _lower_gamma(n: int, a: Expr, z: Expr) -> Expr:
    return z**a * _series(lambda k: 1 / (factorial(k) * (a + k)), n, -z)


def _upper_gamma_at_zero(n: int, a: Expr, z: Expr) -> Expr:
    return gamma(a) - _lower_gamma(n, a, z)


def _erfc(n: int, z: Expr) -> Expr:
    return exp(-(z**2)) / (z * sqrt(pi)) * _series(lambda k: rf(S.Half, k), n, -1 / z**2)


def _stirling(n: int, z: Expr) -> Expr:
    tail = _series(lambda k: sp.bernoulli(2 * k + 2) / ((2 * k + 2) * (2 * k + 1)), n - 1, z**-2)
    return (z - S.Half) * log(z) - z + log(2 * pi) / 2 + tail / z


def _polygamma(n: int, order: Expr, z: Expr) -> Expr:
    w = sp.Dummy(positive=True)
    known = _stirling(n, w).replace(Remainder, lambda _: S.Zero).diff(w, order + 1)
    return known.xreplace({w: z}) + Remainder(z ** (-2 * n - order))


def _hankel(n: int, order: Expr, step: Expr) -> Expr:
    def term(k: int) -> Expr:
        return Mul(*(4 * order**2 - (2 * i + 1) ** 2 for i in range(k))) / factorial(k)

    return _series(term, n, step / 8)


def _bessel_i(n: int, order: Expr, z: Expr) -> Expr:
    return (z / 2) ** order * _series(
        lambda k: 1 / (factorial(k) * gamma(order + k + 1)), n, z**2 / 4
    )


def _bessel_k(n: int, order: Expr, z: Expr) -> Expr:
    if not order.is_Integer:
        # Near an integer order the two series have poles that cancel; both are left in view.
        return pi * (_bessel_i(n, -order, z) - _bessel_i(n, order, z)) / (2 * sin(pi * order))
    m, w = abs(order), z**2 / 4
    poles = Add(*(factorial(m - k - 1) / factorial(k) * (-w) ** k for k in range(m)))
    regular = _series(
        lambda k: (sp.digamma(k + 1) + sp.digamma(m + k + 1)) / (factorial(k) * factorial(m + k)),
        n,
        w,
    )
    logs = -log(z / 2) * _bessel_i(n, m, z) + (z / 2) ** m * regular / 2
    return (z / 2) ** -m * poles / 2 + (-1) ** m * logs


def _arctangent(n: int, z: Expr) -> Expr:
    return z * _series(lambda k: sp.Rational(1, 2 * k + 1), n, -(z**2))


def _arccosine(n: int, z: Expr) -> Expr:
    def term(k: int) -> Expr:
        return rf(S.Half, k) / (factorial(k) * (2 * k + 1))

    return sqrt(2 * (1 - z)) * _series(term, n, (1 - z) / 2)


def _exponential_integral(n: int, z: Expr) -> Expr:
    return S.EulerGamma + z * _series(lambda k: 1 / ((k + 1) * factorial(k + 1)), n, z)


def _factorial(n: Expr) -> Expr:
    """Γ(n + 1), which is not multiplied out for a million trials."""
    return gamma(n + 1, evaluate=not (n.is_Integer and n > 500))


_POSITIVE = (S.Zero, oo)
_UNIT = (S.NegativeOne, S.One)

SMOOTH: Mapping[type, Smooth] = {
    exp: Smooth(values=_POSITIVE, slope=1, inverse=log),
    log: Smooth(_POSITIVE, slope=1, inverse=exp),
    sin: Smooth(values=_UNIT, periodic=True),
    cos: Smooth(values=_UNIT, periodic=True),
    sp.atan: Smooth(
        values=(-pi / 2, pi / 2),
        slope=1,
        inverse=sp.tan,
        near={
            oo: lambda n, z: pi / 2 - _arctangent(n, 1 / z),
            -oo: lambda n, z: -pi / 2 - _arctangent(n, 1 / z),
        },
    ),
    sp.asin: Smooth(
        _UNIT,
        (-pi / 2, pi / 2),
        1,
        sin,
        near={
            S.One: lambda n, z: pi / 2 - _arccosine(n, z),
            S.NegativeOne: lambda n, z: _arccosine(n, -z) - pi / 2,
        },
    ),
    sp.erf: Smooth(
        values=_UNIT,
        slope=1,
        inverse=sp.erfinv,
        near={oo: lambda n, z: 1 - _erfc(n, z), -oo: lambda n, z: _erfc(n, -z) - 1},
    ),
    sp.erfc: Smooth(
        values=(S.Zero, S(2)),
        slope=-1,
        inverse=sp.erfcinv,
        near={oo: _erfc, -oo: lambda n, z: 2 - _erfc(n, -z)},
    ),
    Phi: Smooth(
        values=(S.Zero, S.One),
        slope=1,
        inverse=lambda p: -sqrt(2) * sp.erfcinv(2 * p),
        near={
            oo: lambda n, z: 1 - _erfc(n, z / sqrt(2)) / 2,
            -oo: lambda n, z: _erfc(n, -z / sqrt(2)) / 2,
        },
    ),
    sp.erfi: Smooth(slope=1),
    sp.erfinv: Smooth(_UNIT, slope=1, inverse=sp.erf),
    sp.erfcinv: Smooth((S.Zero, S(2)), slope=-1, inverse=sp.erfc),
    gamma: Smooth(
        _POSITIVE,
        _POSITIVE,
        near={
            S.Zero: lambda n, z: gamma(z + 1) / z,
            oo: lambda n, z: exp(_stirling(n, z), evaluate=False),
        },
    ),
    sp.polygamma: Smooth(
        _POSITIVE,
        near={
            S.Zero: lambda n, m, z: sp.polygamma(m, z + 1) + factorial(m) * (-z) ** (-m - 1),
            oo: _polygamma,
        },
    ),
    sp.lowergamma: Smooth(
        _POSITIVE,
        _POSITIVE,
        near={S.Zero: _lower_gamma, oo: lambda n, a, z: gamma(a) - _upper_gamma(n, a, z)},
        orders=lambda a: [a],
    ),
    sp.uppergamma: Smooth(
        _POSITIVE, _POSITIVE, near={S.Zero: _upper_gamma_at_zero, oo: _upper_gamma}
    ),
    sp.expint: Smooth(
        _POSITIVE,
        _POSITIVE,
        near={
            S.Zero: lambda n, a, z: (
                -log(z) - _exponential_integral(n, -z)
                if a == 1
                else z ** (a - 1) * _upper_gamma_at_zero(n, 1 - a, z)
            ),
            oo: lambda n, a, z: z ** (a - 1) * _upper_gamma(n, 1 - a, z),
        },
    ),
    sp.besseli: Smooth(
        _POSITIVE,
        _POSITIVE,
        near={
            S.Zero: _bessel_i,
            oo: lambda n, v, z: exp(z) / sqrt(2 * pi * z) * _hankel(n, v, -1 / z),
        },
        orders=lambda v: [v + 1],
    ),
    sp.besselk: Smooth(
        _POSITIVE,
        _POSITIVE,
        near={
            S.Zero: _bessel_k,
            oo: lambda n, v, z: exp(-z) * sqrt(pi / (2 * z)) * _hankel(n, v, 1 / z),
        },
    ),
    sp.LambertW: Smooth((-exp(-1), oo), (S.NegativeOne, oo), 1, lambda w: w * exp(w)),
}

NORMALISERS = (sp.zeta, sp.polylog, sp.lerchphi, sp.hyper, sp.Ei, sp.betainc, sp.besselj, sp.Si)
"""Functions of the parameters alone that are analytic wherever they are finite and real."""

DEFINITIONS: Mapping[type, Callable[..., Expr]] = {
    factorial: _factorial,
    sp.binomial: lambda n, k: _factorial(n) / (_factorial(k) * _factorial(n - k)),
    sp.beta: lambda a, b: gamma(a) * gamma(b) / gamma(a + b),
    sp.RisingFactorial: lambda a, k: gamma(a + k) / gamma(a),
    sp.FallingFactorial: lambda a, k: gamma(a + 1) / gamma(a - k + 1),
    sp.loggamma: lambda z: log(gamma(z)),
    sp.tan: lambda z: sin(z) / cos(z),
    sp.cot: lambda z: cos(z) / sin(z),
    sp.sec: lambda z: 1 / cos(z),
    sp.csc: lambda z: 1 / sin(z),
    sp.acos: lambda z: pi / 2 - sp.asin(z),
    sp.sinh: lambda z: (exp(z) - exp(-z)) / 2,
    sp.cosh: lambda z: (exp(z) + exp(-z)) / 2,
    sp.tanh: lambda z: (exp(2 * z) - 1) / (exp(2 * z) + 1),
    sp.coth: lambda z: (exp(2 * z) + 1) / (exp(2 * z) - 1),
    sp.sech: lambda z: 2 / (exp(z) + exp(-z)),
    sp.csch: lambda z: 2 / (exp(z) - exp(-z)),
    sp.asinh: lambda z: log(z + sqrt(z**2 + 1)),
    sp.acosh: lambda z: log(z + sqrt(z**2 - 1)),
    sp.atanh: lambda z: log((1 + z) / (1 - z)) / 2,
}
"""Functions that the engine reads as formulas in the smooth ones."""
