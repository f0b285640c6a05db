"""Where each recorded function is tried, and its true value there.

The values come from mpmath by the textbook meaning of each name, and not from the records.
"""

from functools import cache
from itertools import product

import mpmath
import sympy as sp

from hellsym.functions import RECORDS

mp = mpmath.mp.clone()
mp.dps = 35

SYMBOLS = sp.symbols("a b c z")
LINE = (-300.5, -25.0, -3.3, -0.4, -1e-9, 2e-4, 0.7, 2.5, 9.1, 45.0, 800.5)
POSITIVE = (0.7, 1e-9, 2e-4, 2.5, 9.1, 45.0, 800.5, 2e4)
MODERATE = (0.7, -3.3, -0.4, 1e-3, 2.5, 9.1)
UNIT = (0.3, 1e-9, 0.02, 0.6, 0.97, 1 - 2**-20)
SIGNED_UNIT = (*UNIT[:1], *UNIT[2:], -0.4, -0.97)
SHAPES = (2.5, 0.01, 0.6, 30.0, 900.0)
ORDERS = (0.5, 0.0, 2.3, 25.5, 70.5, 400.5)
FEW = (2.5, 0.4, 40.0)


def log_abs(z):
    return mp.log(abs(z))


def p(a, z):
    return mp.gammainc(a, 0, z, regularized=True) if z < a else 1 - q(a, z)


def q(a, z):
    return mp.gammainc(a, z, regularized=True)


def i(a, b, z):
    return mp.betainc(a, b, 0, z, regularized=True)


def log_i(a, b, z):
    return mp.log(i(a, b, z)) if i(a, b, z) < 0.5 else mp.log1p(-i(b, a, 1 - z))


def each(names, *grids):
    return {name: (getattr(mp, name), *grids) for name in names.split()}


CASES = {
    **each("exp expm1 atan acot sinh cosh tanh coth sech csch asinh erf erfc erfi", LINE),
    **each("floor sign", LINE),
    **each("sin cos tan cot sec csc sinc", MODERATE),
    **each("asin acos atanh erfinv", SIGNED_UNIT),
    **each("log log1p loggamma", POSITIVE),
    **each("harmonic", POSITIVE[2:-2]),
    **each("gamma factorial", (*POSITIVE, -0.4, -3.3)),
    **each("acosh acoth zeta", (1.001, 2.5, 30.0)),
    **each("atan2", MODERATE[:3], MODERATE[:3]),
    **each("beta", SHAPES, SHAPES),
    **each("binomial", (9.0, 45.5, 800.0), (0.0, 2.0, 7.5)),
    **each("besseli besselk", ORDERS, (*POSITIVE[:-2], 2e4)),
    **each("expint", (2.5, 1.0, -1.5, 0.3, 12.0), POSITIVE[:-1]),
    **each("hyp1f1", FEW, FEW, (0.7, 1e-9, 45.0, 800.5, 2e4)),
    **each("pcfd", (-1.5, -0.7, -4.0, -60.0), (0.7, -45.0, -3.3, 1e-3, 9.1, 80.0)),
    **each("hyp2f1", FEW[:2], FEW[:2], (3.5,), (0.3, -0.6)),
    **each("polylog", (2.0, 0.5, -1.5), (0.3, 1e-3, 0.97, -0.6)),
    **each("lerchphi", (0.3, 0.97, -0.6), (0.5,), (0.4,)),
    "besselj": (lambda z: mp.besselj(2, z), MODERATE),
    "bessely": (lambda z: mp.bessely(2, z), (0.7, 9.1)),
    "ceiling": (mp.ceil, LINE),
    "Abs": (abs, LINE),
    "magnitude": (abs, LINE),
    "Max": (max, FEW, MODERATE),
    "larger": (max, FEW, MODERATE),
    "Min": (min, FEW, MODERATE),
    "Heaviside": (lambda z: mp.mpf(z > 0), MODERATE),
    "KroneckerDelta": (lambda a, b: mp.mpf(a == b), (1.0, 2.0), (1.0, 3.0)),
    "Mod": (lambda a, b: a % b, MODERATE, FEW[:1]),
    "Ei": (mp.ei, LINE[:-1]),
    "Si": (mp.si, MODERATE),
    "LambertW": (mp.lambertw, (*POSITIVE, -0.36, -0.2, 1e30)),
    "erfcinv": (lambda z: mp.erfinv(1 - z), (0.3, 1e-5, 1.7)),
    "Phi": (mp.ncdf, LINE),
    "PhiBetween": (
        lambda a, b: mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a),
        LINE[1::3],
        LINE[::3],
    ),
    "log_Phi": (lambda z: mp.log1p(-mp.ncdf(-z)) if z > 0 else mp.log(mp.ncdf(z)), LINE),
    "log_erfi": (lambda z: log_abs(mp.erfi(z)), LINE),
    "log_abs": (log_abs, LINE),
    "log_abs1p": (lambda z: log_abs(1 + z), LINE),
    "log1mexp": (lambda z: mp.log1p(-mp.exp(z)), LINE[:5]),
    "log_abs_expm1": (lambda z: log_abs(mp.expm1(z)), LINE[1:]),
    "logaddexp": (lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), LINE[::3], LINE[1::3]),
    "logdiffexp": (lambda a, b: log_abs(mp.exp(a) - mp.exp(b)), LINE[::3], LINE[2::3]),
    "log1p_ratio": (lambda z: mp.log1p(z) / z, LINE[3:]),
    "expm1_ratio": (lambda z: mp.expm1(z) / z, LINE),
    "expit": (lambda z: 1 / (1 + mp.exp(-z)), LINE),
    "cauchy_cdf": (lambda z: 0.5 + mp.atan(z) / mp.pi, (*LINE, -1e20)),
    "near_zero": (lambda a, b: a if a < -40 else b, (-50.0, -3.0), FEW),
    "xlogy": (lambda a, b: a * log_abs(b), (0.0, 2.5), MODERATE),
    "RisingFactorial": (mp.rf, FEW, FEW),
    "FallingFactorial": (mp.ff, (45.5, 800.0), FEW),
    "log_gamma": (lambda z: log_abs(mp.gamma(z)), (*POSITIVE, -3.3)),
    "log_rising": (lambda a, d: mp.log(mp.rf(a, d)), (2.5, 120.0, 1e12), (0.5, -0.5, 300.0)),
    "gamma_sign": (lambda z: mp.sign(mp.gamma(z)), LINE[2:]),
    "positive_lerch": (mp.lerchphi, (0.01, 0.999), (2.5,), (7.0,)),
    "psi": (mp.digamma, POSITIVE),
    "polygamma": (lambda z: mp.psi(2, z), POSITIVE),
    "zeta_derivative": (lambda s: mp.zeta(s, 1, 2), (1.01, 2.5, 12.0)),
    "lowergamma": (lambda a, z: mp.gamma(a) * p(a, z), SHAPES, POSITIVE),
    "uppergamma": (mp.gammainc, (*SHAPES, 0.0, -0.7, -6.0), POSITIVE),
    "log_upper_gamma": (lambda a, z: mp.log(mp.gammainc(a, z)), (2.5, 0.3, -2.0), POSITIVE),
    "gamma_p": (p, SHAPES, POSITIVE),
    "gamma_q": (q, SHAPES, POSITIVE),
    "log_gamma_p": (lambda a, z: mp.log(p(a, z)), SHAPES, POSITIVE[:5]),
    "log_gamma_q": (lambda a, z: mp.log(q(a, z)), SHAPES[:3], POSITIVE),
    "central_gamma_p": (p, SHAPES[:4], (0.3, 4.1)),
    "central_gamma_q": (q, SHAPES[-1:], (880.0, 950.0)),
    "upper_gamma_fraction": (lambda a, z: z**a / mp.exp(z) / mp.gammainc(a, z), FEW, (70.0, 2e4)),
    "betainc": (lambda a, b, z: mp.betainc(a, b, 0, z), FEW, FEW, UNIT),
    "betainc_regularized": (i, FEW, FEW, UNIT),
    "beta_i": (i, SHAPES, SHAPES, (*UNIT, 0.43)),
    "central_beta_i": (i, (40.0, 60.0), FEW, (0.3, 0.48)),
    "log_beta_front": (
        lambda a, b, z: mp.log(z**a * (1 - z) ** b / a / mp.beta(a, b)),
        FEW,
        FEW,
        UNIT,
    ),
    "log_beta_i": (log_i, FEW, FEW, UNIT),
    "log_lower_beta_i": (log_i, FEW, FEW, (1e-9, 1e-3)),
    "log_besseli": (
        lambda v, z: log_abs(mp.besseli(abs(v) if v == -3 else v, z)),
        (-0.6, -3.0, 70.5),
        POSITIVE[:-2],
    ),
    "log_besselk": (lambda v, z: mp.log(mp.besselk(v, z)), (-0.6, 70.5), POSITIVE[:-2]),
    "scaled_besseli": (lambda v, z: mp.besseli(v, z) / mp.exp(z), ORDERS[:4], (2e-4, 2.5, 50.0)),
    "scaled_besselk": (lambda v, z: mp.besselk(v, z) * mp.exp(z), ORDERS[:4], (2e-4, 2.5, 50.0)),
    "hyper": (lambda a, b, z: mp.hyp2f1(a, 2, b, z), FEW[:2], (3.5,), (0.3, -0.6)),
    "log_hyp1f1": (lambda a, b, z: mp.log(mp.hyp1f1(a, b, z)), SHAPES, FEW, (0.7, 150.0, 400.0)),
    "log_pcfd": (lambda v, z: mp.log(mp.pcfd(v, z)), (-1.5, -300.0), (-20.0, 2.5)),
}
"""Each function's true value, and the values to try for each of its symbols."""

_BY_MPMATH_ALONE = "Ci elliptic_k elliptic_e exp_polar li airyai airybi meijerg re im arg".split()
FUNCTIONS = [function for function in RECORDS if function.__name__ not in _BY_MPMATH_ALONE]


def call(function):
    """The function of symbols, with numbers where its arguments must be numbers."""
    name = function.__name__
    *others, z = arguments = (*SYMBOLS[: len(CASES[name]) - 2], SYMBOLS[-1])
    if name in ("polygamma", "zeta_derivative", "besselj", "bessely"):
        return function(2, z)
    if name.startswith("betainc"):
        return function(*others, 0, z)
    if name in ("beta_i", "log_beta_i", "log_lower_beta_i", "log_beta_front"):
        return function(*others, z, 1 - z)
    if name == "hyper":
        return function([others[0], 2], [others[1]], z)
    return function(*arguments)


def points(function):
    return list(product(*CASES[function.__name__][1:]))


@cache
def true_value(function, *at):
    return mp.re(CASES[function.__name__][0](*map(mp.mpf, at)))
