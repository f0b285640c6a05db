"""Exact distances: between two points of a model, or between two models.

The Hellinger distance is 2 − 2ρ, with the affinity ρ = ∫√(pq), which multiplies over independent
observations. Kullback–Leibler divergences add, and so do the logarithms of 1 + χ². For Poisson
processes ρ = exp(−½∫(√λ − √μ)²), and 1 + χ² = exp ∫(λ − μ)²/μ.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sympy import Add, Expr, Float, Max, Min, Mul, Piecewise, Pow, S, exp, log, oo
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import HellsymError, Undecidable, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.measures import overlaps
from hellsym.measures.answers import answer, case_by_case, in_each_case
from hellsym.measures.comparisons import Comparison, Laws, between_models, between_points
from hellsym.measures.observations import (
    over_variables,
    read_sample_size,
    sum_over_rows,
    with_covariates,
)
from hellsym.measures.overlay import Overlay, overlay
from hellsym.model import AnyModel
from hellsym.model.long_powers import bits_of_power
from hellsym.model.parametric import Parametric
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals.definite import total

_MOST_BITS = 3000  # of a power of a number that is still multiplied out
_DIGITS, _SHOWN_DIGITS = 20, 15  # of a distance whose power is not
_KINDS = ("kl", "chi2", "tv")


@time_limited
def distance2(
    model: AnyModel, a: Any, b: Any = None, n: Any = 1, *, timeout: float | None = DEFAULT_TIMEOUT
) -> Expr:
    """The squared Hellinger distance ∫(√p − √q)², for n observations.

    ``distance2(model, a, b)`` compares two points of a model, and ``distance2(p, q)`` two models.

    Args:
        model: The model, or the first of two.
        a: A point, whose values may be numbers or hold symbols; or the second model.
        b: The other point.
        n: The number of independent observations: a whole number or a symbol.
        timeout: Seconds allowed.

    >>> from sympy import exp, oo, symbols
    >>> x, theta, n = symbols("x theta n")
    >>> uniform = hs.Model(1/theta, x, (0, theta), params={theta: (0, oo)})
    >>> hs.distance2(uniform, 1, 4), hs.distance2(uniform, 1, 4, n)
    (1, 2 - 2/2**n)
    >>> hs.distance2(uniform, hs.Model(exp(-x), x, (0, oo), params={})).subs(theta, 1).evalf(4)
    0.4261
    """
    if isinstance(a, Parametric) and b is not None and n == 1:
        b, n = None, b
    pair = _compared(model, a, b)
    count = read_sample_size(n, pair.names)
    rho = case_by_case(
        _for_each_observation(pair, _affinity), lambda values: _product(values, pair)
    )
    return paper_form(in_each_case(rho, lambda value: _from_affinity(value, count)))


@time_limited
def divergence(
    model: AnyModel,
    a: Any,
    b: Any = None,
    kind: str | None = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Expr:
    """A divergence between two points of a model, or two models, given as for ``distance2``.

    Args:
        model: The model, or the first of two.
        a: The first point, or the second model.
        b: The second point.
        kind: ``"kl"`` for ∫p log(p/q), ``"chi2"`` for ∫(p − q)²/q, or ``"tv"`` for the total
            variation ½∫|p − q|. Between two models it is ``"kl"`` by default.
        timeout: Seconds allowed.

    >>> from sympy import exp, oo, symbols
    >>> x, theta, rate = symbols("x theta rate")
    >>> uniform = hs.Model(1/theta, x, (0, theta), params={theta: (0, oo)})
    >>> [hs.divergence(uniform, 1, 3, kind) for kind in ("kl", "chi2", "tv")]
    [log(3), 2, 2/3]
    >>> waiting = hs.Model(rate*exp(-rate*x), x, (0, oo), params={rate: (0, oo)})
    >>> hs.divergence(uniform, waiting, kind="kl"), hs.divergence(waiting, uniform, kind="kl")
    (rate*theta/2 - log(rate*theta), oo)
    """
    if isinstance(a, Parametric) and kind is None:
        b, kind = None, "kl" if b is None else b
    name = kind.strip().lower() if isinstance(kind, str) else None
    if name not in _KINDS:
        raise HellsymError(f"kind={kind!r} is no divergence. Give 'kl', 'chi2' or 'tv'.")
    pair = _compared(model, a, b)
    if name == "tv":
        return paper_form(_total_variation(pair))
    if name == "kl":
        return paper_form(
            case_by_case(_for_each_observation(pair, _kullback_leibler), lambda kl: _sum(kl, pair))
        )

    def jointly(chi: Sequence[Expr]) -> Expr:
        return chi[0] if pair.laws.total() == 1 else _product([1 + c for c in chi], pair) - 1

    chi_square = case_by_case(_for_each_observation(pair, _chi_square), jointly)
    return paper_form(in_each_case(chi_square, _as_float_if_long))


def _compared(model: AnyModel, a: Any, b: Any) -> Comparison:
    if isinstance(a, Parametric) != (b is None):
        raise HellsymError(
            "Give two models, as in (p, q), or one model and two points, as in (model, a, b). "
            "For a model at a point, use model.given."
        )
    return between_models(model, a) if b is None else between_points(model, a, b)


def _for_each_observation(
    pair: Comparison, measure: Callable[[Laws, Comparison], Expr]
) -> list[Expr]:
    """A value for each entry of ``pair.laws``, however often it is observed. A design is one."""
    return [measure(laws, pair) for laws in pair.laws]


def _integral(laws: Laws, pair: Comparison, measure: Callable[[Overlay], Expr]) -> Expr:
    """An integral over one observation. It holds the covariates, if there are any."""
    cells = [with_covariates(cell, laws.design) for cell in pair.cells]
    return answer(
        cells, lambda cell: over_variables(laws[:2], cell, lambda both: measure(overlay(*both)))
    )


def _product_over_rows(factor: Expr, laws: Laws) -> Expr:
    """The product of a formula over the rows, if there are rows."""
    if laws.design is None or factor in (0, oo):
        return factor

    def logarithm(value: Expr) -> Expr:
        return -oo if value == 0 else value.exp if isinstance(value, exp) else log(value)

    return _exponential(sum_over_rows(in_each_case(factor, logarithm), laws.design))


def _exponential(exponent: Expr) -> Expr:
    """exp, where a term w·log(b) becomes a power that SymPy cannot be left to multiply out."""
    powers, rest = [], []
    for term in Add.make_args(exponent):
        weight, factor = term.as_coeff_Mul()
        if isinstance(factor, log) and _is_long(factor.args[0], weight):
            powers.append(_power(factor.args[0], weight))
        else:
            rest.append(term)
    return Mul(exp(Add(*rest)), *powers)


def _affinity(laws: Laws, pair: Comparison) -> Expr:
    if laws.first.intensity:
        rho = in_each_case(_integral(laws, pair, overlaps.separation), lambda d2: exp(-d2 / 2))
    else:
        rho = S.One if laws.first == laws.second else _integral(laws, pair, overlaps.affinity)
    return _product_over_rows(rho, laws)


def _kullback_leibler(laws: Laws, pair: Comparison) -> Expr:
    value = _integral(laws, pair, overlaps.kullback_leibler)
    return value if laws.design is None else sum_over_rows(value, laws.design)


def _chi_square(laws: Laws, pair: Comparison) -> Expr:
    value = _integral(laws, pair, overlaps.chi_square)
    if not laws.first.intensity and laws.design is None:
        return value
    moment = in_each_case(value, exp if laws.first.intensity else lambda chi: 1 + chi)
    return in_each_case(_product_over_rows(moment, laws), lambda product: product - 1)


def _total_variation(pair: Comparison) -> Expr:
    """By the crossings of the densities if they are found, else as an integral of |p − q|."""
    differing = {laws: k for laws, k in pair.laws.items() if laws.first != laws.second}
    if not differing:
        return S.Zero
    laws = next(iter(differing))
    if sum(differing.values()) > 1 or laws.design or laws.first.intensity:
        count = sum(k * (e.design.row_count if e.design else 1) for e, k in differing.items())
        what = "Poisson processes" if laws.first.intensity else f"{count} independent observations"
        raise Unsupported(
            f"The total variation of {what} does not reduce to an integral over one observation. "
            "Use distance2: the total variation lies between d²/2 and d·√(1 − d²/4)."
        )
    with suppress(Undecidable, Unsupported):
        return _integral(laws, pair, overlaps.variation)
    return _integral(laws, pair, lambda both: overlaps.variation(both, by_crossings=False))


def _is_plain(values: Sequence[Expr], pair: Comparison) -> bool:
    """Whether the values are closed forms on one domain, which may be tidied together."""
    opaque = any(value.has(Piecewise, ExprWithLimits, oo) for value in values)
    return pair.laws.total() > 1 and len(pair.cells) == 1 and not opaque


def _product(values: Sequence[Expr], pair: Comparison) -> Expr:
    """The product over the observations, from a value for each entry of ``pair.laws``."""
    if oo in values:
        return oo
    counts = zip(values, map(S, pair.laws.values()), strict=True)
    product = Mul(*(in_each_case(value, partial(_power, exponent=k)) for value, k in counts))
    is_short = _is_plain(values, pair) and not _holds_long_power(product)
    return tidy(product, pair.cells[0].domain) if is_short else product


def _sum(values: Sequence[Expr], pair: Comparison) -> Expr:
    """The sum over the observations, from a value for each entry of ``pair.laws``."""
    if oo in values:
        return oo
    terms = [k * value for value, k in zip(values, pair.laws.values(), strict=True)]
    return total(terms, pair.cells[0].domain) if _is_plain(values, pair) else Add(*terms)


def _is_long(base: Expr, exponent: Expr) -> bool:
    """Whether SymPy would multiply the power out to a number of too many digits."""
    bases = (factor.as_base_exp()[0] for factor in Mul.make_args(base))
    numbers = (each for each in bases if each.is_Rational)
    if not exponent.is_Rational or abs(exponent) <= 1:
        return False
    return sum(bits_of_power(number, exponent) for number in numbers) > _MOST_BITS


def _power(base: Expr, exponent: Expr) -> Expr:
    """A power of a base that is not negative. If it is long, Max(0, base) keeps the base whole."""
    return (Max(0, base, evaluate=False) if _is_long(base, exponent) else base) ** exponent


def _holds_long_power(formula: Expr) -> bool:
    """Whether a formula holds a power that ``_power`` has kept whole."""
    kept = (power for power in formula.atoms(Pow) if isinstance(power.base, Max))
    return any(_is_long(base, power.exp) for power in kept for base in power.base.args)


def _as_float_if_long(value: Expr) -> Expr:
    return _as_float(value) if _holds_long_power(value) and not symbols_in(value) else value


def _as_float(number: Expr) -> Expr:
    return Float(evaluate(number, {}, _DIGITS), _SHOWN_DIGITS)


def _from_affinity(rho: Expr, n: Expr) -> Expr:
    """2 − 2ρⁿ. SymPy would multiply out the n-th power of any number in ρ, however long."""
    if rho == 0:
        return S(2)
    if isinstance(rho, exp):
        return 2 - 2 * exp(n * rho.exp)
    if not (n.is_Integer and _is_long(rho, n)):
        return _as_float_if_long(2 - 2 * rho**n)
    distance = 2 - 2 * Min(rho, 1, evaluate=False) ** n
    return distance if symbols_in(rho) else _as_float(distance)
