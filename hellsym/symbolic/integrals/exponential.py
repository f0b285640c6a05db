"""Powers times an exponential: incomplete gamma functions, Gaussians and Bessel functions."""

from math import factorial, perm

from sympy import (
    Add,
    Ei,
    Expr,
    S,
    besseli,
    besselk,
    erf,
    erfc,
    hyper,
    log,
    lowergamma,
    oo,
    pi,
    sqrt,
    uppergamma,
)

from hellsym.expressions.arithmetic import add, divide, exponential, multiply, negate
from hellsym.symbolic.integrals.moments import Anatomy, Moments
from hellsym.symbolic.integrals.special import bessel_of, gamma_of
from hellsym.symbolic.integrals.terms import Frame, Stuck, flat, is_natural
from hellsym.symbolic.signs.polynomials import compact
from hellsym.symbolic.signs.powers import logarithm


def incomplete_gamma(f: Anatomy, moments: Moments) -> Expr | None:
    """u^p log(u)^m e^(cu) on any range: by parts for whole p, else an incomplete gamma function."""
    if not f.has_rates(1):
        return None
    frame, domain, here = moments.frame, moments.frame.constants, f.monomial
    u, c, p, m = frame.u, f.rates[S.One], f.p, f.logs
    gives_ei = p.is_Integer and (p < -1 or (m == 1 and p >= 0 and domain.sign(c)))  # by parts
    from_zero = frame.lo is S.Zero and frame.hi is not oo
    # A hypergeometric series is slow at a large argument, such as a power of the parameters.
    if m and from_zero and p.is_Rational and not gives_ei and _is_one_symbol(c * frame.hi):
        return _logarithms_from_zero(p + 1, m, c, frame)
    if not p.is_Integer:
        if m or domain.sign(c) != -1:
            return None
        a, scale = p + 1, frame.power(-c, -p - 1)
        if frame.lo is S.Zero:
            return scale * lowergamma(a, compact(-c * frame.hi))
        return -scale * moments.between(
            lambda z: uppergamma(a, compact(-c * z)) if z is not oo else 0
        )

    def edge(n: int) -> Expr:
        """[uⁿ log(u)^m e^(cu)] between the ends."""

        def at(end: Expr) -> Expr:
            if end in (oo, -oo):
                return S.Zero
            if end is S.Zero:
                return c**-n / factorial(-n) if n <= 0 and not m else S.Zero
            decay = frame.simplified(exponential(flat(multiply(c, end))))
            return end**n * (log(end) ** m if m else 1) * decay

        return moments.between(at)

    def fewer_logs(shift: int) -> Expr:
        return m * moments.of(here, (u, shift), (log(u, evaluate=False), -1)) if m else S.Zero

    if p >= 0:
        lower = p * moments.of(here, (u, -1)) if p else 0
        return divide(add(edge(p.p), negate(lower), negate(fewer_logs(-1))), c)
    if p < -1:
        return (edge(p.p + 1) - c * moments.of(here, (u, 1)) - fewer_logs(0)) / (p + 1)

    def exponential_integral(end: Expr) -> Expr:
        if end is not S.Zero:
            return S.Zero if end.is_infinite else Ei(compact(c * end))
        if not (sign := domain.sign(c)):
            raise Stuck
        return S.EulerGamma + logarithm(sign * c, domain)

    return None if m else moments.between(exponential_integral)


def _is_one_symbol(z: Expr) -> bool:
    return bool(compact(z).as_coeff_Mul()[1].is_Atom)


def _logarithms_from_zero(a: Expr, m: int, c: Expr, frame: Frame) -> Expr:
    """∫ u^(a−1) log(u)^m e^(cu) from 0: the exponential series, integrated term by term."""
    z, size = compact(c * frame.hi), logarithm(frame.hi, frame.constants)

    def series(j: int) -> Expr:
        """Σ zⁿ/(n! (a + n)^j), without a term that divides by 0."""
        if a is S.Zero:
            return z * hyper([1] * (j + 1), [2] * (j + 1), z)
        return hyper([a] * j, [a + 1] * j, z) / a**j

    terms = ((-1) ** j * perm(m, j) * size ** (m - j) * series(j + 1) for j in range(m + 1))
    return frame.power(frame.hi, a) * Add(*terms) + (size ** (m + 1) / (m + 1) if a == 0 else 0)


def gaussian(f: Anatomy, moments: Moments) -> Expr | None:
    """uⁿ exp(bu − au²) on any range."""
    if not f.has_rates(2, 1) or f.logs or not is_natural(f.p):
        return None
    frame, here, n = moments.frame, f.monomial, f.p.p
    a, b = compact(-f.rates[S(2)]), compact(f.rates.get(S.One, S.Zero))
    if not frame.constants.nonnegative(a):
        return None
    if n:
        edge = moments.between(
            lambda z: 0 if z.is_infinite else z ** (n - 1) * exponential(compact(b * z - a * z**2))
        )
        lower = [(b, -1), (S(n - 1), -2)]
        return (sum(k * moments.of(here, (frame.u, j)) for k, j in lower if k != 0) - edge) / (
            2 * a
        )
    root = frame.power(a)
    lo, hi = (
        z if z in (oo, -oo) else compact(root * (z - b / (2 * a))) for z in (frame.lo, frame.hi)
    )
    if hi is oo:
        mass = S(2) if lo is -oo else erfc(lo)
    else:
        mass = erfc(-hi) if lo is -oo else erf(hi) - erf(lo)
    return sqrt(pi) * exponential(compact(b**2 / (4 * a))) * mass / (2 * root)


def bessel(f: Anatomy, moments: Moments) -> Expr | None:
    """u^p exp(−au − b/u), and (u(u + d))^p e^(−au), on (0, ∞)."""
    frame, domain = moments.frame, moments.frame.constants
    if (frame.lo, frame.hi) != (0, oo) or f.logs or S.One not in f.rates:
        return None
    a, order = -f.rates[S.One], f.p + 1
    if f.has_rates(-1, 1) and domain.sign(a) == 1 == domain.sign(b := -f.rates[S.NegativeOne]):
        z = 2 * frame.power(a * b)
        return 2 * frame.power(b / a, order / 2) * bessel_of(besselk, order, z)
    if (line := f.lone_line(1)) is None:
        return None
    q, _, (constant, slope) = line
    if q.is_Integer or not (gap := flat(f.p - q)).is_Integer:
        return None
    d = compact(constant / slope)
    if not domain.sign(a) == 1 == domain.sign(d):
        return None
    if gap not in (0, 1):
        return _with_nearer_exponents(f, gap, moments)
    nu, z = order - S.Half - gap, compact(a * d / 2)
    size = (
        frame.power(slope, q)
        * frame.power(d / a, nu)
        * exponential(z)
        * gamma_of(q + 1, domain)
        / sqrt(pi)
    )
    if gap == 0:
        return size * bessel_of(besselk, nu, z)
    return size * d * (bessel_of(besselk, nu + 1, z) - bessel_of(besselk, nu, z)) / 2


def finite_bessel(f: Anatomy, moments: Moments) -> Expr | None:
    """(u(1 − u))^p e^(cu) on (0, 1), times whole powers of u and 1 − u: Poisson's integral."""
    frame, domain = moments.frame, moments.frame.constants
    if (frame.lo, frame.hi) != (0, 1) or f.p.is_Integer or (line := f.lone_line(1)) is None:
        return None
    q = line.exponent
    gap, sign = flat(f.p - q), domain.sign(f.rates[S.One])
    if line.coefficients != [1, -1] or not gap.is_Integer or not sign:
        return None
    if gap not in (0, 1):
        return _with_nearer_exponents(f, gap, moments)
    nu, z = q + S.Half, compact(sign * f.rates[S.One] / 2)
    size = sqrt(pi) * gamma_of(q + 1, domain) * exponential(sign * z) * frame.power(2 * z, -nu)
    if gap == 0:
        return size * bessel_of(besseli, nu, z)
    return size * (bessel_of(besseli, nu, z) + sign * bessel_of(besseli, nu + 1, z)) / 2


def _with_nearer_exponents(f: Anatomy, gap: Expr, moments: Moments) -> Expr:
    """u^p (A + Bu)^q in terms of integrals whose p is nearer to p − gap, which has a formula."""
    ((base, power),) = f.sums.items()
    (a, b), here, u = power.coefficients, f.monomial, moments.frame.u
    if gap < 0 and is_natural(-power.exponent):
        return (moments.of(here, (base, 1)) - b * moments.of(here, (u, 1))) / a
    if gap < 0:
        return a * moments.of(here, (base, -1)) + b * moments.of(here, (base, -1), (u, 1))
    return (moments.of(here, (base, 1), (u, -1)) - a * moments.of(here, (u, -1))) / b


def _with_lower_pole(f: Anatomy, moments: Moments) -> Expr:
    """u^p exp(−au − b/u) (A + Bu)^k on (0, ∞), by parts, in terms of integrals with k + 1."""
    ((base, (k, _, line)),), u = f.sums.items(), moments.frame.u
    log_slope = {0: f.rates[S.One], -1: f.p, -2: -f.rates.get(S.NegativeOne, S.Zero)}
    terms = (-c * moments.of(f.monomial, (base, 1), (u, j)) for j, c in log_slope.items() if c != 0)
    return Add(*terms) / ((k + 1) * line[1])


def stieltjes(f: Anatomy, moments: Moments) -> Expr | None:
    """u^p e^(−au) / (A + Bu)^k on (0, ∞), for whole k and a p that is not whole."""
    frame, domain = moments.frame, moments.frame.constants
    if (frame.lo, frame.hi) != (0, oo) or f.p.is_Integer or (pole := f.lone_line(1)) is None:
        return None
    (k, _, line), a = pole, -f.rates[S.One]
    if not is_natural(-k) or domain.sign(a) != 1:
        return None
    if k < -1:
        return _with_lower_pole(f, moments)
    if gap := f.p.as_coeff_Add()[0] // 1:
        return _with_nearer_exponents(f, gap, moments)
    d = compact(line[0] / line[1])
    size = gamma_of(f.p + 1, domain) * frame.power(d, f.p) * exponential(a * d)
    return size * uppergamma(-f.p, a * d) / line[1]


def reciprocal_pole(f: Anatomy, moments: Moments) -> Expr | None:
    """u^p exp(−au − b/u) / (u + d)^k on (0, ∞), for whole k and 2p, where d² = b/a.

    The map u → d²/u then leaves the exponent and the pole alone (Cauchy and Schlömilch).
    """
    frame, here, u, p = moments.frame, f.monomial, moments.frame.u, f.p
    if (frame.lo, frame.hi) != (0, oo) or (pole := f.lone_line(1, -1)) is None:
        return None
    (base,), (k, _, line) = f.sums, pole
    if not ((2 * p).is_Integer and is_natural(-k)):
        return None
    a, b, d = -f.rates[S.One], -f.rates[S.NegativeOne], compact(line[0] / line[1])
    if compact(a * d**2 - b) is not S.Zero or not all(frame.constants.sign(z) == 1 for z in (a, d)):
        return None
    if k < -1:
        return _with_lower_pole(f, moments)
    if gap := (p + S.Half) // 1:
        return _with_nearer_exponents(f, gap, moments)
    if p == 0:
        return moments.of(here, (base, 1), (u, -1)) / (2 * line[1])
    return pi * exponential(2 * a * d) * erfc(2 * frame.power(a * d)) / (line[1] * frame.power(d))
