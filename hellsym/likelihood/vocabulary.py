"""The functions that the samplers have, and how the others are written in terms of them."""

from collections.abc import Callable
from math import isnan
from typing import Any, NamedTuple

from sympy import (
    Basic,
    Eq,
    Expr,
    Float,
    Function,
    Integral,
    Piecewise,
    Sum,
    cos,
    cosh,
    erfcinv,
    exp,
    floor,
    gamma,
    loggamma,
    sin,
    sinh,
    tan,
    tanh,
)

from hellsym.errors import Unsupported
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.signs.domain import Domain


class Word(NamedTuple):
    """A function's name in Stan, and in ``pytensor.tensor``; ``None`` where it has none."""

    stan: str | None
    pytensor: str | None


WORDS = {
    **{name: Word(name, name) for name in "exp log log1p sin cos tan sinh cosh tanh".split()},
    **{name: Word(name, name) for name in "erf erfc floor".split()},
    **{f"a{name}": Word(f"a{name}", f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
    "Abs": Word("abs", "abs"),
    "ceiling": Word("ceil", "ceil"),
    "Max": Word("fmax", "maximum"),
    "Min": Word("fmin", "minimum"),
    "gamma": Word("tgamma", "gamma"),
    "loggamma": Word("lgamma", "gammaln"),
    "erfcinv": Word("inv_erfc", "erfcinv"),
    "log1m_exp": Word("log1m_exp", "log1mexp"),
    "logaddexp": Word("log_sum_exp", "logaddexp"),
    "gamma_p": Word("gamma_p", "gammainc"),
    "gamma_q": Word("gamma_q", "gammaincc"),
    "inc_beta": Word("inc_beta", "betainc"),
    "hyp2f1": Word(None, "hyp2f1"),
    # The writers treat these one by one.
    "polygamma": Word("trigamma", "polygamma"),
    "besseli": Word("modified_bessel_first_kind", "iv"),
    "besselj": Word("bessel_first_kind", "jv"),
    "besselk": Word("modified_bessel_second_kind", "kv"),
    "logbesseli": Word("log_modified_bessel_first_kind", "ive"),
    "lognormcdf": Word("std_normal_lcdf", "erfcx"),
    "xlogy": Word("lmultiply", "log"),
}

_P, _Q, _I, _F = map(Function, ("gamma_p", "gamma_q", "inc_beta", "hyp2f1"))


def _beta(a: Expr, b: Expr) -> Expr:
    return exp(loggamma(a) + loggamma(b) - loggamma(a + b), evaluate=False)


def _incomplete_beta(a: Expr, b: Expr, lo: Expr, hi: Expr) -> Expr:
    start, end = (z if z in (0, 1) else _I(a, b, z) for z in (lo, hi))
    return end - start


_DEFINITIONS: dict[str, Callable[..., Any]] = {
    "Heaviside": lambda z, middle: Piecewise((1, z > 0), (0, z < 0), (middle, True)),
    "sign": lambda z: Piecewise((1, z > 0), (-1, z < 0), (0, True)),
    "KroneckerDelta": lambda a, b: Piecewise((1, Eq(a, b)), (0, True)),
    "ITE": lambda test, then, otherwise: (test & then) | (~test & otherwise),
    "Mod": lambda a, b: a - b * floor(a / b),
    "cot": lambda z: 1 / tan(z),
    "sec": lambda z: 1 / cos(z),
    "csc": lambda z: 1 / sin(z),
    "coth": lambda z: 1 / tanh(z),
    "sech": lambda z: 1 / cosh(z),
    "csch": lambda z: 1 / sinh(z),
    "erfinv": lambda z: erfcinv(1 - z, evaluate=False),
    "factorial": lambda z: gamma(z + 1),
    "binomial": lambda n, k: 1 / ((n + 1) * _beta(k + 1, n - k + 1)),
    "RisingFactorial": lambda z, k: gamma(z + k) / gamma(z),
    "FallingFactorial": lambda z, k: gamma(z + 1) / gamma(z - k + 1),
    "beta": lambda a, b=None: _beta(a, a if b is None else b),
    "lowergamma": lambda a, z: gamma(a) * _P(a, z),
    "uppergamma": lambda a, z: gamma(a) * _Q(a, z),
    "betainc": lambda a, b, lo, hi: _beta(a, b) * _incomplete_beta(a, b, lo, hi),
    "betainc_regularized": _incomplete_beta,
    "hyper": lambda top, bottom, z: (
        _F(*top, *bottom, z) if (len(top), len(bottom)) == (2, 1) else None
    ),
}


def spelled(e: Basic, domain: Domain) -> Basic:
    """The formula in the samplers' words, with a number for any constant that has no word."""
    if e.is_Atom:
        return e
    name = type(e).__name__
    short = not e.free_symbols and name in ("exp", "log") and e.args[0].is_Atom and len(str(e)) < 12
    special = isinstance(e, Function | Integral | Sum) and not short
    if special and not e.free_symbols and not isnan(value := float(evaluate(e, {}))):
        return Float(value, 17)
    if isinstance(e, Integral | Sum):
        raise Unsupported(
            f"{e} has no closed form, so a sampler cannot use it. If it is in the prior, give "
            "another with prior=; for one or two parameters, posterior can use it as it is."
        )
    args = [spelled(argument, domain) for argument in e.args]
    if name in ("lowergamma", "uppergamma") and domain.sign(e.args[0]) != 1:
        raise missing(e, "A sampler")
    if name in _DEFINITIONS and (defined := _DEFINITIONS[name](*args)) is not None:
        return defined
    if args == list(e.args):
        return e
    return Piecewise(*args, evaluate=False) if isinstance(e, Piecewise) else e.func(*args)


def is_sayable(e: Basic) -> bool:
    """Whether the samplers have every function in a formula."""
    return all(type(f).__name__ in WORDS.keys() | _DEFINITIONS.keys() for f in e.atoms(Function))


def missing(e: Basic, target: str) -> Unsupported:
    """The refusal of a function that the target lacks."""
    return Unsupported(
        f"{target} has no function for {e}. Write the density or the prior without it, try the "
        "other export, or use posterior."
    )
