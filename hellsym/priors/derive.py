"""Rules for priors. Each gives a density on one cell; ``prior`` joins the cells."""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any

from sympy import Expr, S, Symbol

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.engine import hellinger
from hellsym.engine.analysis import (
    LocalAnalysis,
    analyse_by_cells,
    check_parameters,
    require_finite,
)
from hellsym.engine.matrices import require_regular
from hellsym.engine.scaling import order_refusal, unscaled
from hellsym.errors import Unsupported
from hellsym.expressions.calculus import derivative, symbols_in
from hellsym.model import AnyModel
from hellsym.priors.full import full
from hellsym.priors.joint import joint
from hellsym.priors.order import read_order
from hellsym.priors.reference import reference
from hellsym.priors.volume import Density, volume
from hellsym.results.prior import Prior
from hellsym.symbolic.regimes.cases import joined, merged
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes
from hellsym.symbolic.signs.domain import Domain

KINDS = {
    "hellinger": "j^(1/α), for one parameter",
    "joint": "for inference on one parameter, named by interest=, with the others as nuisance",
    "volume": "invariant under any change of parameters, when all matter alike",
    "full": "√|det I_H| as in Shemyakin (2014), which depends on the coordinates",
    "jeffreys": "√det I, for a regular model",
    "reference": "Berger and Bernardo's, for a regular model or one parameter with jumps",
}


@time_limited
def prior(
    model: AnyModel,
    kind: str = "hellinger",
    interest: Any = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Expr:
    """A non-informative prior, free of constant factors.

    Args:
        model: The model.
        kind: ``hellinger``, ``full``, ``joint``, ``volume``, ``jeffreys`` or ``reference``. With
            several parameters one must be named.
        interest: For ``joint`` and ``reference``: a parameter, or an order with the most
            important first. Parameters left out follow in their declared order. It may be
            omitted where all orders agree.
        timeout: Seconds allowed.

    >>> from sympy import oo, symbols
    >>> x, m, a = symbols("x m a")
    >>> pareto = hs.Model(a*m**a/x**(a + 1), x, (m, oo), params={m: (0, oo), a: (0, oo)})
    >>> hs.prior(pareto, "full"), hs.prior(pareto, "joint")
    (1/m, 1/(a*m))
    """
    check_parameters(model)
    several = len(model.params) > 1
    name = kind.strip().lower() if isinstance(kind, str) else kind
    if name not in list(KINDS) or (name == "hellinger" and several):
        raise _choose_a_kind(model, kind)
    groups = read_order(model, interest) or ()
    if any(group[1:] for group in groups):
        raise Unsupported("Groups of parameters have no joint prior yet.")
    order = [symbol for group in groups for symbol in group]
    if name == "jeffreys" or (name == "reference" and several):
        label = "Jeffreys' prior" if name == "jeffreys" else "the reference prior"
        require_regular(model, f", and so neither does {label}")
    if name == "reference" and not several:
        return _assembled(model, reference)
    if not several:
        return hellinger(model, timeout=None).prior
    if name in ("joint", "reference"):
        return _joint(model, [order] if order else list(permutations(model.params)))
    return _assembled(model, full if name == "full" else volume)


def _choose_a_kind(model: AnyModel, kind: object) -> Unsupported:
    names = ", ".join(map(str, model.params))
    problem = (
        f"With several parameters ({names}) the priors differ, and none is the default"
        if kind == "hellinger"
        else f"{kind!r} is not a kind of prior"
    )
    choices = "".join(f"\n  {name}: {use}" for name, use in KINDS.items() if name != kind)
    return Unsupported(f"{problem}. Name one, as in prior(model, 'joint'):{choices}")


def derive_prior(
    model: AnyModel,
    kind: str = "hellinger",
    interest: Any = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Prior:
    """A prior with its derivation. The arguments are those of ``prior``."""
    return Prior(model, kind, prior(model, kind, interest, timeout=timeout))


def _require_steady(model: AnyModel, orders: Sequence[tuple[Cell, Sequence[Expr]]]) -> None:
    if (refusal := order_refusal(model, orders)) is not None:
        raise Unsupported(refusal)


def _assembled(model: AnyModel, rule: Callable[[LocalAnalysis], Density]) -> Expr:
    branches = analyse_by_cells(model, rule, lambda density: [density.value])
    _require_steady(model, [(branch.cell, branch.result.orders) for branch in branches])
    return _over_cases(model, [Branch(branch.cell, branch.result.value) for branch in branches])


def _over_cases(model: AnyModel, branches: list[Branch[Expr]]) -> Expr:
    for branch in branches:
        require_finite(branch.result, branch.cell)
    priors = unscaled(model, branches)
    return joined([Branch(b.cell, value) for b, value in zip(branches, priors, strict=True)])


def _joint(model: AnyModel, orders: Sequence[Sequence[Symbol]]) -> Expr:
    tails = list(dict.fromkeys(frozenset(o[k:]) for o in orders for k in range(len(o))))
    branches = analyse_by_cells(
        model, lambda analysis: [volume(analysis, tail) for tail in tails], _values
    )
    _require_steady(model, [(b.cell, [e for v in b.result for e in v.orders]) for b in branches])
    for condition, _ in merged(branches, _values):
        if not symbols_in(condition).isdisjoint(model.params):
            raise Unsupported(
                f"The volume prior has a formula of its own where {condition}, and the joint "
                "prior needs one throughout. Narrow the ranges to one side, or use "
                "prior(model, 'volume')."
            )
    results = []
    for branch in branches:
        volumes = {
            frozenset(): S.One,
            **{t: v.value for t, v in zip(tails, branch.result, strict=True)},
        }

        def work(cell: Cell, volumes: dict[frozenset[Symbol], Expr] = volumes) -> Expr:
            return _agreed(lambda tail: cell.put(volumes[tail]), orders, cell.domain)

        results += regimes(_uncut(model, branch.cell), work, model.params)
    return _over_cases(model, results)


def _values(densities: list[Density]) -> list[Expr]:
    return [density.value for density in densities]


def _uncut(model: AnyModel, cell: Cell) -> Cell:
    """A cell with the parameters' whole ranges."""
    whole = {symbol: (cell.put(lo), cell.put(hi)) for symbol, (lo, hi) in model.params.items()}
    cuts = {symbol: ends for symbol, ends in cell.cuts.items() if symbol not in whole}
    return Cell(
        Domain({**cell.domain.ranges, **whole}, cell.domain.integers), cuts, inset=cell.inset
    )


def _agreed(
    volumes: Callable[[frozenset[Symbol]], Expr], orders: Sequence[Sequence[Symbol]], domain: Domain
) -> Expr:
    """The joint prior, if every one of the orders gives the same."""
    first = joint(volumes, orders[0], domain)
    for order in orders[1:]:
        other = joint(volumes, order, domain)
        if other != first and not all(
            domain.is_zero(derivative(other / first, symbol)) for symbol in order
        ):
            raise Unsupported(
                f"The joint prior depends on the order: {list(orders[0])} gives {first}, and "
                f"{list(order)} gives {other}. Name the parameter that matters most, as in "
                f"interest={order[0]}."
            )
    return first
