"""Trigonometric polynomials, as Fourier sums.

Against uⁿ e^(cu) each harmonic has an elementary antiderivative. Over whole periods, against a
weight that depends on a·cos u + b·sin u alone, it picks out one of its Fourier coefficients.
"""

from collections.abc import Callable
from typing import NamedTuple

from sympy import Add, Dummy, Expr, S, besseli, chebyshevt, chebyshevu, cos, exp, pi, sin, sqrt

from hellsym.symbolic.integrals.moments import Anatomy, Moments
from hellsym.symbolic.integrals.special import bessel_of
from hellsym.symbolic.integrals.terms import HIGHEST_POWER, ONE, Frame, is_natural, single
from hellsym.symbolic.signs.polynomials import compact

Harmonics = dict[tuple[Expr, Expr], Expr]
"""Σ amplitude·cos(frequency·u + phase), as {(frequency, phase): amplitude}."""


def _harmonics(f: Anatomy, frame: Frame) -> tuple[Harmonics, dict[Expr, Expr]]:
    """The trigonometric polynomial among the factors, and the other factors."""
    total: Harmonics = {(S.Zero, S.Zero): S.One}
    rest = {}
    for base, k in f.others.items():
        line = frame.polynomial(base.args[0]) if isinstance(base, (sin, cos)) else None
        if not line or len(line) != 2 or not is_natural(k) or k > HIGHEST_POWER:
            rest[base] = k
            continue
        phase, frequency = line[0] - (pi / 2 if isinstance(base, sin) else 0), line[1]
        for _ in range(k):
            previous, total = total, {}
            for (w, angle), amplitude in previous.items():
                for sign in (1, -1):
                    key = w + sign * frequency, angle + sign * phase
                    total[key] = total.get(key, S.Zero) + amplitude / 2
    return total, rest


def pythagoras(f: Anatomy, moments: Moments) -> Expr | None:
    """sin² = (1 − cos)(1 + cos), and likewise cos², where that cancels a denominator."""
    for base, k in f.others.items():
        if isinstance(base, (sin, cos)) and k.is_Integer and k > 1:
            other = (cos if isinstance(base, sin) else sin)(*base.args)
            factors, c = moments.frame.factored(1 - other**2)
            if any(not is_natural(f.others.get(factor, S.Zero)) for factor, _ in factors):
                return c * moments.of(f.monomial, (base, -2), *factors)
    return None


def damped_wave(f: Anatomy, moments: Moments) -> Expr | None:
    """uⁿ e^(cu) times a trigonometric polynomial, on any range."""
    if not f.others or f.sums or f.logs or not is_natural(f.p) or f.rates.keys() - {1}:
        return None
    frame, c = moments.frame, f.rates.get(S.One, S.Zero)
    harmonics, rest = _harmonics(f, frame)
    if rest or (c is S.Zero and (frame.lo.is_infinite or frame.hi.is_infinite)):
        return None

    def wave(w: Expr, phase: Expr) -> Expr:
        if compact(w) is S.Zero:
            return cos(phase) * moments.of(f.monomial - frozenset(f.others.items()))

        def antiderivative(end: Expr) -> Expr:
            if end.is_infinite:
                return S.Zero
            angle, total, weight, a, b = compact(w * end + phase), S.Zero, S.One, S.One, S.Zero
            for n in range(f.p, -1, -1):  # by parts; a·cos + b·sin is the repeated integral
                a, b = (c * a - w * b) / (c**2 + w**2), (w * a + c * b) / (c**2 + w**2)
                total += weight * end**n * (a * cos(angle) + b * sin(angle))
                weight *= -n
            return total * exp(c * end)

        return moments.between(antiderivative)

    return Add(*(amplitude * wave(*key) for key, amplitude in harmonics.items()))


def whole_periods(f: Anatomy, moments: Moments) -> Expr | None:
    """A trigonometric polynomial times exp(w) or (A + w)^(−k), for w = a·cos u + b·sin u."""
    frame = moments.frame
    if f.polynomials or f.rates or frame.lo.is_infinite or frame.hi.is_infinite:
        return None
    harmonics, rest = _harmonics(f, frame)
    weight = _exponential_weight(rest, frame) or _rational_weight(rest, frame)
    if weight is None or not all(w.is_Integer for w, _ in harmonics):
        return None
    (a, b, mean), width = weight, compact(frame.hi - frame.lo)
    even = compact(frame.lo / pi).is_Integer and all(sin(phase) == 0 for _, phase in harmonics)
    if not (width / (pi if even and b is S.Zero else 2 * pi)).is_Integer:
        return None
    r = a + b if S.Zero in (a, b) else sqrt(a**2 + b**2)

    def turned(n: Expr, phase: Expr) -> Expr:
        """cos(nφ + phase), where w = r·cos(u − φ)."""
        return cos(phase) * chebyshevt(n, a / r) - sin(phase) * b / r * chebyshevu(n - 1, a / r)

    return width * Add(*(c * turned(*key) * mean(abs(key[0]), r) for key, c in harmonics.items()))


class Weight(NamedTuple):
    """A function of w = a·cos u + b·sin u."""

    a: Expr
    b: Expr
    mean: Callable[[Expr, Expr], Expr]
    """Its mean against cos(nu) over a period, from n and r, if w were r·cos u."""


def _exponential_weight(factors: dict[Expr, Expr], frame: Frame) -> Weight | None:
    waves = [exp(wave(frame.u), evaluate=False) for wave in (cos, sin)]
    if not factors or factors.keys() - waves:
        return None
    a, b = (factors.get(wave, S.Zero) for wave in waves)
    return Weight(a, b, lambda n, r: bessel_of(besseli, n, r))


def _rational_weight(factors: dict[Expr, Expr], frame: Frame) -> Weight | None:
    if len(factors) != 1:
        return None
    ((base, k),) = factors.items()
    keys = [ONE, single(cos(frame.u)), single(sin(frame.u))]
    if not (base.is_Add and is_natural(-k)) or frame.terms(base).keys() - keys:
        return None
    height, a, b = (frame.terms(base).get(key, S.Zero) for key in keys)
    square, level, root = height**2 - a**2 - b**2, Dummy(), Dummy()
    if not (sign := frame.constants.sign(height)) or not frame.constants.nonnegative(square):
        return None

    def mean(n: Expr, r: Expr) -> Expr:
        value = ((root - level) / r) ** n / root  # root² = level² − r²
        for j in range(1, -k):
            value = -(value.diff(level) + value.diff(root) * level / root) / j
        return value.xreplace({level: height, root: sign * frame.power(square)})

    return Weight(a, b, mean)
