"""The logarithm of a density, written so that floats can hold every step of it.

The logarithm is pushed through products, powers and the functions that overflow. Sums are left as
the user wrote them: factoring one, as the algebra does, can bring in huge terms that cancel.
"""

from sympy import (
    Abs,
    Add,
    Expr,
    Function,
    Heaviside,
    Mul,
    Piecewise,
    S,
    Symbol,
    besseli,
    beta,
    binomial,
    cosh,
    erf,
    erfc,
    exp,
    factorial,
    gamma,
    log,
    loggamma,
    lowergamma,
    oo,
    piecewise_fold,
    sqrt,
    uppergamma,
)

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.quadrature.logs import gamma_factors
from hellsym.symbolic.signs.domain import Domain

_MOST_FOLDED = 3  # the cases of a sum multiply


class log1p(Function):  # type: ignore[misc]
    """log(1 + z)."""


class log1m_exp(Function):  # type: ignore[misc]
    """log(1 − eᶻ)."""


class logaddexp(Function):  # type: ignore[misc]
    """log(eᵃ + eᵇ)."""


class lognormcdf(Function):  # type: ignore[misc]
    """log Φ(z)."""


class logbesseli(Function):  # type: ignore[misc]
    """log Iᵥ(z)."""


class xlogy(Function):  # type: ignore[misc]
    """a·log(b), which is 0 where both are."""


def log_density(e: Expr, domain: Domain, x: Symbol | None = None) -> Expr:
    """log e, for e ≥ 0; −∞ where e is 0.

    >>> from sympy.abc import a, x
    >>> log_density(x**a * exp(-x) / gamma(a + 1), Domain({a: (0, oo), x: (0, oo)}))
    a*log(x) - x - loggamma(a + 1)
    """
    if e == 0:
        return -oo
    factors = Mul.make_args(e)
    for switch in factors:
        if isinstance(switch, Piecewise | Heaviside):
            # The other factors may have no meaning where an indicator is off.
            rest = Mul(*(factor for factor in factors if factor is not switch))
            branches = [*_cases(switch), (S.Zero, True)]
            return Piecewise(
                *((log_density(value * rest, domain, x), case) for value, case in branches),
                evaluate=False,
            )
    return _log(e, domain, x)


def _cases(switch: Expr) -> list[tuple[Expr, Expr]]:
    if isinstance(switch, Heaviside):  # a datum on the edge of the support is inside it
        return [(S.One, switch.args[0] >= 0)]
    return [tuple(branch) for branch in switch.args]


def _log(z: Expr, domain: Domain, x: Symbol | None) -> Expr:
    """log |z|."""
    if z.is_Mul:
        return Add(*(_log(factor, domain, x) for factor in z.args))
    if isinstance(z, exp):
        return z.args[0]
    if not symbols_in(z):
        return log(abs(z))
    if z.is_Pow:
        base, power = z.args
        # A count of 0 may meet 0⁰.
        if x in domain.integers & symbols_in(base) and symbols_in(power) and not domain.sign(base):
            return xlogy(power, Abs(base, evaluate=False))
        return power * _log(base, domain, x)
    if isinstance(z, gamma | factorial | binomial | beta):
        return Add(*(k * loggamma(argument) for argument, k in gamma_factors(z)))
    if isinstance(z, besseli) and all(map(domain.nonnegative, z.args)):
        return logbesseli(*z.args)
    if isinstance(z, lowergamma | uppergamma) and domain.sign(z.args[0]) == 1:
        return loggamma(z.args[0]) + log(z / gamma(z.args[0]), evaluate=False)
    if z.is_Add and 0 < len(z.atoms(Piecewise)) <= _MOST_FOLDED:
        z = piecewise_fold(z)
    if isinstance(z, Piecewise):
        return log_density(z, domain, x)
    if isinstance(z, cosh):
        return logaddexp(z.args[0], -z.args[0]) - log(2)
    if (tail := _normal_tail(z)) is not None:
        return tail
    if z.is_Add and z.has(exp) and all(map(domain.nonnegative, z.args)):
        return logaddexp(*(_log(term, domain, x) for term in z.as_two_terms()))
    if not domain.nonnegative(z):
        z = -z if domain.nonnegative(-z) else Abs(z, evaluate=False)
    if z.is_Add and z.args[0] is S.One:
        return log1m_exp((1 - z).args[0]) if isinstance(1 - z, exp) else log1p(z - 1)
    return log(z)


def _normal_tail(z: Expr) -> Expr | None:
    """The log of erfc(u), of 1 ± erf(u) or of 2 − erfc(u), each of which is 2Φ(±u√2)."""
    constant, rest = z.as_coeff_Add()
    weight, function = rest.as_coeff_Mul()
    sides = {(0, 1, erfc): -1, (2, -1, erfc): 1, (1, 1, erf): 1, (1, -1, erf): -1}
    side = sides.get((constant, weight, function.func))
    return None if side is None else log(2) + lognormcdf(side * sqrt(2) * function.args[0])
