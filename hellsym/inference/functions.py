"""Where the values of functions come from: NumPy and SciPy, and failing them mpmath."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sympy import Expr, Symbol

from hellsym.numerics.evaluate import evaluate

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in "exp sin cos tan sinh cosh tanh sign floor".split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
    **{name: getattr(special, name) for name in "gamma beta erf erfc erfi erfinv zeta".split()},
    "Abs": np.abs,
    "ceiling": np.ceil,
    "cot": lambda z: 1 / np.tan(z),
    "coth": lambda z: 1 / np.tanh(z),
    "sech": lambda z: 1 / np.cosh(z),
    "Heaviside": np.heaviside,
    "Max": lambda *args: reduce(np.maximum, args),
    "Min": lambda *args: reduce(np.minimum, args),
    "factorial": lambda z: special.gamma(z + 1),
    "binomial": special.binom,
    "loggamma": special.gammaln,
    "polygamma": special.polygamma,
    "lowergamma": lambda a, z: special.gammainc(a, z) * special.gamma(a),
    "uppergamma": lambda a, z: special.gammaincc(a, z) * special.gamma(a),
    "besseli": special.iv,
    "besselj": special.jv,
    "besselk": special.kv,
    "Ei": special.expi,
    "StrictLessThan": np.less,
    "LessThan": np.less_equal,
    "StrictGreaterThan": np.greater,
    "GreaterThan": np.greater_equal,
    "Equality": np.equal,
    "Unequality": np.not_equal,
    "And": lambda *args: reduce(np.logical_and, args),
    "Or": lambda *args: reduce(np.logical_or, args),
    "Not": np.logical_not,
    "ITE": np.where,
}
LOGARITHMS: dict[str, Callable[..., Any]] = {
    "exp": lambda z: z,
    "gamma": special.gammaln,
    "factorial": lambda z: special.gammaln(z + 1),
    "beta": special.betaln,
    "binomial": lambda n, k: -np.log1p(n) - special.betaln(n - k + 1, k + 1),
    "erfc": lambda z: special.log_ndtr(-np.sqrt(2) * z) + np.log(2),
    "cosh": lambda z: np.logaddexp(z, -z) - np.log(2),
    "sech": lambda z: np.log(2) - np.logaddexp(z, -z),
    "lowergamma": lambda a, z: np.log(special.gammainc(a, z)) + special.gammaln(a),
    "uppergamma": lambda a, z: np.log(special.gammaincc(a, z)) + special.gammaln(a),
    "besseli": lambda order, z: np.log(special.ive(order, z)) + np.abs(z),
    "besselk": lambda order, z: np.log(special.kve(order, z)) - z,
}


def precise_values(
    e: Expr, order: tuple[Symbol, ...], places: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The values of ``e`` by mpmath, at columns of an anchor and an offset for each symbol.

    Far out, a cancelling sum in one symbol is nearly a power. So given many places, its logarithm
    is interpolated between powers of 2, wherever that has settled.
    """
    places, back = np.unique(places, axis=1, return_inverse=True)
    values = np.full(places.shape[1], np.nan)
    if e.is_Add and len(order) == 1 and len(values) > 100:
        t = places.sum(axis=0)
        octave, u = np.divmod(np.log2(np.abs(t)), 1)
        lattice, index = np.unique(
            np.copysign(2 ** (octave + np.arange(-1, 3)[:, None]), t), return_inverse=True
        )
        known = np.array([_scalar(e, order, (k, 0.0)) for k in lattice])[index].reshape(4, -1)
        logs = np.log(known / known[1])
        bend, twist = logs[0] + logs[2], np.diff(logs, 3, axis=0)[0]
        smooth = known[1] * np.exp(u * logs[2] + u * (u - 1) * (bend / 2 + (u + 1) * twist / 6))
        values = np.where(np.abs(bend) + np.abs(twist) < 1e-6, smooth, np.nan)
    for k in np.flatnonzero(np.isnan(values)):
        values[k] = _scalar(e, order, tuple(places[:, k].tolist()))
    return values[back.ravel()]


@lru_cache(maxsize=2**16)
def _scalar(e: Expr, order: tuple[Symbol, ...], parts: tuple[float, ...]) -> float:
    """The value, or nan where even mpmath leaves nothing of it."""
    if not np.all(np.isfinite(parts)):
        return np.nan
    exact = [Fraction(a) + Fraction(u) for a, u in zip(parts[::2], parts[1::2], strict=True)]
    return float(evaluate(e, dict(zip(order, exact, strict=True)))) or np.nan
