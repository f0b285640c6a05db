"""Whether a prior has a finite integral, from its behaviour at the ends of its pieces.

A prior is not negative, so by Tonelli's theorem its parameters may be integrated out one at a time,
in any order. An inner integral that diverges on an open set settles the matter. One that converges
is needed in closed form only as far as it holds the other parameters.
"""

from collections.abc import Sequence
from typing import Any

from sympy import Abs, Add, Expr, Mul, Piecewise, S, Symbol

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.model import AnyModel
from hellsym.priors.reading import PriorLike, read_prior
from hellsym.symbolic.asymptotics.expansion import converges
from hellsym.symbolic.integrals import closed_integral
from hellsym.symbolic.regimes.pieces import Piece, pieces
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import powers, product


@time_limited
def is_proper(
    model: AnyModel,
    prior: PriorLike = None,
    *,
    interest: Any = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> bool | None:
    """Whether the prior has a finite integral over the ranges of the parameters.

    ``None`` means that neither answer is established, or that a known constant decides it.

    >>> from sympy import exp, oo, symbols
    >>> x, theta = symbols("x theta")
    >>> model = hs.Model(1 / theta, x, support=(0, theta), params={theta: (0, oo)})
    >>> hs.is_proper(model, "hellinger"), hs.is_proper(model, exp(-theta))
    (False, True)
    """
    density = read_prior(model, prior, interest)
    if model.domain.integers.intersection(model.params):
        return None
    return _is_finite(density, list(model.params), model.domain)


def _is_finite(density: Expr, params: Sequence[Symbol], domain: Domain) -> bool | None:
    if not params or density == 0:
        return True
    for inner in reversed(params):
        if not any(inner in symbols_in(end) for span in domain.ranges.values() for end in span):
            verdict = _integrating_first(inner, density, [s for s in params if s != inner], domain)
            if verdict is not None:
                return verdict
    return None


def _integrating_first(
    inner: Symbol, density: Expr, outer: Sequence[Symbol], domain: Domain
) -> bool | None:
    rest = Domain({s: span for s, span in domain.ranges.items() if s != inner}, domain.integers)

    def work(cell: Cell) -> bool | None:
        start, stop = map(cell.put, domain.ranges[inner])
        parts = _pieces(cell.put(density), inner, start, stop, cell.domain)
        if not all(converges(f, inner, lo, hi, cell.domain) for lo, hi, f in parts):
            return False
        verdicts = set()
        for lo, hi, formula in parts:
            factors = powers(formula, cell.domain.extended(inner, lo, hi))
            free, bound = product(factors).as_independent(inner, as_Add=False)
            integral = S.One
            if (symbols_in(bound) | symbols_in(lo) | symbols_in(hi)).intersection(outer):
                integral = closed_integral(bound, inner, lo, hi, cell.domain)
            verdicts.add(
                None if integral is None else _is_finite(free * integral, outer, cell.domain)
            )
        return _of_sum(verdicts)

    try:
        branches = regimes(rest, work, generic=outer)
    except (Undecidable, Unsupported):
        return None
    verdicts = {branch.result for branch in branches}
    if all(symbols_in(branch.cell.condition) <= set(outer) for branch in branches):
        return _of_sum(verdicts)
    return verdicts.pop() if len(verdicts) == 1 else None


def _pieces(density: Expr, s: Symbol, lo: Expr, hi: Expr, domain: Domain) -> list[Piece]:
    """Pieces inside which the density is continuous: zeros under a root need not be found."""
    try:
        return [piece for piece in pieces(density, s, lo, hi, domain) if piece.formula != 0]
    except Unsupported:
        for factor in Mul.make_args(density):
            base, power = factor.as_base_exp()
            for part in Add.make_args(base.expand()) if power.is_positive else [factor]:
                if part.has(Abs, Piecewise) or len(pieces(part, s, lo, hi, domain)) > 1:
                    raise
        return [Piece(lo, hi, density)]


def _of_sum(verdicts: set[bool | None]) -> bool | None:
    """Whether a sum of positive parts is finite."""
    return False if False in verdicts else None if None in verdicts else True
