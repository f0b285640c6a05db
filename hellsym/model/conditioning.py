"""One step of an iterated integral: the marginal density, and conditional means.

The scores of most models are polynomials in the variable, with coefficients that hold everything
else. So only a few moments are integrated, about a centre at which they are short.
"""

from collections.abc import Sequence
from itertools import zip_longest

from sympy import Abs, Add, Expr, Function, Mul, Piecewise, S, Symbol, exp, oo, sign
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import symbols_in
from hellsym.functions import DEFINITIONS, SMOOTH
from hellsym.model.arguments import Extent
from hellsym.model.scopes import Scope
from hellsym.numerics.unevaluated import Integral, Sum
from hellsym.symbolic.asymptotics.expansion import converges
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import expectations, integral
from hellsym.symbolic.integrals.definite import holds_integral, unevaluated
from hellsym.symbolic.regimes.pieces import Piece, centred
from hellsym.symbolic.signs.domain import Domain, Unsettled

Polynomial = tuple[Expr, ...]
"""Its coefficients, from the constant upwards."""

_HIGHEST_DEGREE = 8


def about_centre(density: Expr, extent: Extent, domain: Domain) -> tuple[Expr, Extent, Expr]:
    """The density and the range with the variable measured from a centre, and that centre.

    On the whole line, a quadratic exponent has its square completed. That parts a normal density
    into its marginal and its conditional factor.
    """
    x, lo, hi, discrete = extent
    powers = [f for f in Mul.make_args(density) if isinstance(f, exp) and x in symbols_in(f)]
    rest, exponent = density / Mul(*powers), polynomial(Add(*(f.exp for f in powers)), x)
    normal = exponent and len(exponent) == 3 and x not in symbols_in(rest)
    if exponent and normal and (lo, hi, discrete) == (-oo, oo, False):
        constant, linear, square = (tidy(c, domain) for c in exponent)
        centre = tidy(-linear / (2 * square), domain)
        marginal = exp(tidy(constant + linear * centre / 2, domain))
        return Mul(rest, marginal, exp(square * x**2)), extent, centre
    (lo, hi, shifted), centre = centred(Piece(lo, hi, density), x, discrete)
    return shifted, Extent(x, lo, hi, discrete), centre


def conditioned(
    density: Expr, functions: Sequence[Expr], extent: Extent, scope: Scope
) -> tuple[Expr, tuple[Expr, ...]]:
    """A weight, and a factor for each function, whose products are the integrals over a variable.

    Where the mass is simple they are the marginal density and the conditional means.
    """
    x, domain = extent.symbol, scope.domain
    constant, shape = density.as_independent(x, as_Add=False)
    if any(holds_integral(f, x) for f in (density, *functions)):
        return constant, tuple(_unevaluated(shape * f, extent) for f in functions)
    if list(functions) == [1]:
        mass = integral(shape, *extent[:3], domain, extent.discrete)
        return constant * tidy(_closed_if_analysable(mass, shape, extent, scope), domain), (S.One,)
    terms = {f: _terms(f, shape, extent, domain) for f in functions}
    basis = list(dict.fromkeys([S.One, *(g for each in terms.values() for g in each)]))
    values = expectations(shape, basis, *extent[:3], domain, extent.discrete)
    if extent.discrete and not values[0].has(ExprWithLimits):
        values = [_with_mass(value, shape, extent, values[0]) for value in values]
    totals = [
        _closed_if_analysable(v, shape * g, extent, scope)
        for v, g in zip(values, basis, strict=True)
    ]
    if _is_worth_dividing_by(mass := totals[0], scope):
        constant, totals = tidy(constant * mass, domain), [tidy(t / mass, domain) for t in totals]
    means = dict(zip(basis, totals, strict=True))
    return constant, tuple(Add(*(c * means[g] for g, c in terms[f].items())) for f in functions)


def _with_mass(value: Expr, density: Expr, extent: Extent, mass: Expr) -> Expr:
    """Tell each sum its density's mass, with which a very long one can be taken as an integral."""
    sums = (each for each in value.atoms(Sum) if each.limits == (extent[:3],))
    return value.xreplace({each: Sum(*each.args, density=density, mass=mass) for each in sums})


def _is_worth_dividing_by(mass: Expr, scope: Scope) -> bool:
    """Whether a mass is neither an integral nor a difference such as 1 − exp(−x)."""
    sums = (f.as_base_exp()[0] for f in Mul.make_args(mass) if f.has(*scope.variables))
    return not mass.has(ExprWithLimits) and not any(s.is_Add and s.has(Function) for s in sums)


def _terms(function: Expr, density: Expr, extent: Extent, domain: Domain) -> dict[Expr, Expr]:
    """A function as multiples of powers of the variable, if it is a polynomial; else as it is."""
    x, lo, hi, discrete = extent
    factors = [_tidy_polynomial(f, x, domain) for f in Mul.make_args(function)]
    found: Polynomial = (S.One,)
    for factor in factors:
        if factor is None:
            return {function: S.One}
        found = _product(found, factor)
    try:  # the terms of a function may diverge one by one
        if not all(
            converges(density * x**k, x, lo, hi, domain, discrete) for k in {0, len(found) - 1}
        ):
            return {function: S.One}
    except Unsettled:
        return {function: S.One}
    return {x**k: c for k, c in enumerate(found) if c != 0}


@remembered(maxsize=512)
def _tidy_polynomial(formula: Expr, x: Symbol, domain: Domain) -> Polynomial | None:
    if formula.is_Pow and formula.exp == 2 and (root := _tidy_polynomial(formula.base, x, domain)):
        return _product(root, root)
    found = polynomial(formula, x)
    return found and tuple(tidy(c, domain) for c in found)


def polynomial(formula: Expr, x: Symbol) -> Polynomial | None:
    """The coefficients, with nothing multiplied out that is free of x."""
    if x not in symbols_in(formula):
        return (formula,)
    if formula == x:
        return S.Zero, S.One
    parts = formula.args
    if formula.is_Pow and formula.exp.is_Integer and 0 < formula.exp <= _HIGHEST_DEGREE:
        parts = (formula.base,) * int(formula.exp)
    elif not (formula.is_Add or formula.is_Mul):
        return None
    total: Polynomial = (S.Zero if formula.is_Add else S.One,)
    for part in parts:
        if (other := polynomial(part, x)) is None:
            return None
        added = (a + b for a, b in zip_longest(total, other, fillvalue=S.Zero))
        total = tuple(added) if formula.is_Add else _product(total, other)
    return total if len(total) <= _HIGHEST_DEGREE + 1 else None


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    return tuple(
        Add(*(a * second[k - i] for i, a in enumerate(first) if 0 <= k - i < len(second)))
        for k in range(len(first) + len(second) - 1)
    )


def _closed_if_analysable(value: Expr, integrand: Expr, extent: Extent, scope: Scope) -> Expr:
    """A closed form is of no use if the next step cannot find its break points."""
    kinds = {type(g) for g in value.atoms(Function) if g.has(*scope.variables)}
    known = kinds <= {*SMOOTH, *DEFINITIONS, Abs, Piecewise, sign}
    return value if known else _unevaluated(integrand, extent)


def _unevaluated(integrand: Expr, extent: Extent) -> Expr:
    """An integral around one other becomes a multiple integral, which is quicker to evaluate."""
    outside, inside = integrand.as_independent(extent.symbol, as_Add=False)
    operator = Sum if extent.discrete else Integral
    inner = [factor for factor in Mul.make_args(inside) if isinstance(factor, operator)]
    if len(inner) == 1 and not (inside / inner[0]).has(*inner[0].variables):
        return outside * operator(
            inside / inner[0] * inner[0].function, *inner[0].limits, extent[:3]
        )
    return unevaluated(integrand, *extent)
