"""Several parameters: the matrices of section 5 of Shemyakin (2014), and Fisher's."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from sympy import Add, Expr, ImmutableDenseMatrix, S, Symbol, sign

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.engine.analysis import REGULAR, LocalAnalysis, analyse_by_cells, order_of
from hellsym.engine.directions import axis
from hellsym.engine.expand import assembled
from hellsym.engine.rates import way_out
from hellsym.engine.sites import Site
from hellsym.errors import InvalidModel, Unsupported
from hellsym.model import AnyModel
from hellsym.model.layout import where
from hellsym.results.answers import FisherMatrix, Hellinger, HellingerMatrix
from hellsym.results.records import Regime
from hellsym.symbolic.asymptotics.scales import Scale, compare, settled
from hellsym.symbolic.evidence import NumericalCheck, recording
from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.forms.tidy import raised, tidy
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.splitting import Branch
from hellsym.symbolic.signs.powers import magnitude

T = TypeVar("T")
Rows = list[list[Expr]]

_FOR_OTHER_MODELS = "Use hellinger(model) for one parameter, or prior(model, 'volume') for several."


@dataclass(frozen=True)
class Matrices:
    """D and I_H on one cell."""

    axes: list[Regime]
    distance: Rows
    information: Rows


def sites_of_order(analysis: LocalAnalysis, order: Scale) -> list[Site]:
    """The break points whose terms have a given order."""
    rough = (site for site in analysis.sites if site.term.weight is not None)
    return [site for site in rough if settled(order_of(site.term), order, analysis.domain) == 0]


def matrices(analysis: LocalAnalysis) -> Matrices:
    """Dᵢⱼ is the polarisation of J, where the orders along i and j agree."""
    domain, size = analysis.domain, len(analysis.params)
    axes = [axis(symbol) for symbol in analysis.params]
    orders = [analysis.order(u)[0] for u in axes]
    analysis.information([u for u, order in zip(axes, orders, strict=True) if order == REGULAR])
    regimes = [analysis.regime(u) for u in axes]

    def distance(i: int, k: int) -> Expr:
        if i == k:
            return regimes[i].j
        if compare(orders[i], orders[k], domain):
            return S.Zero
        if orders[i] == REGULAR:
            return tidy(analysis.information([axes[i], axes[k]])[0][1] / 4, domain)
        between = [S((index == i) - (index == k)) for index in range(size)]
        sites = sites_of_order(analysis, orders[i])
        across = Add(*(tidy(site.along(between), domain) for site in sites))
        return tidy((regimes[i].j + regimes[k].j - across) / 2, domain)

    def information(i: int, k: int) -> Expr:
        entry, power = d[i][k], 1 / orders[i].power + 1 / orders[k].power
        if power == 1 or entry == 0:
            return entry
        if i == k or domain.nonnegative(entry):
            return raised(entry, power, domain)
        return tidy(sign(entry) * magnitude(entry) ** power, domain)

    d = _symmetric(size, distance)
    return Matrices(regimes, d, _symmetric(size, information))


def _symmetric(size: int, entry: Callable[[int, int], Expr]) -> Rows:
    upper = {(i, k): entry(i, k) for i in range(size) for k in range(i, size)}
    return [[upper[min(i, k), max(i, k)] for k in range(size)] for i in range(size)]


@time_limited
def hellinger_matrix(
    model: AnyModel, *, timeout: float | None = DEFAULT_TIMEOUT
) -> HellingerMatrix:
    """The order along each parameter, the distance matrix D and the information matrix I_H.

    >>> from sympy import oo, symbols
    >>> x, m, a = symbols("x m a")
    >>> pareto = hs.Model(a*m**a/x**(a + 1), x, (m, oo), params={m: (0, oo), a: (0, oo)})
    >>> result = hs.hellinger_matrix(pareto)
    >>> result.alpha, result.distance.tolist()
    ((1, 2), [[a/m, 0], [0, 1/(4*a**2)]])
    """
    with recording() as checks:
        branches = analyse_by_cells(model, matrices, _along_axes)
    return matrix_result(model, branches, checks)


def matrix_result(
    model: AnyModel, branches: Sequence[Branch[Matrices]], checks: Iterable[NumericalCheck] = ()
) -> HellingerMatrix:
    """The matrices of all cells, as one result."""
    branches = [Branch(b.cell, b.result, [*map(order_of, b.result.axes)]) for b in branches]
    return HellingerMatrix(
        model,
        _axes(model, branches, checks),
        _matrix_by_cases(branches, lambda found: found.distance),
        _matrix_by_cases(branches, lambda found: found.information),
    )


@time_limited
def fisher(model: AnyModel, *, timeout: float | None = DEFAULT_TIMEOUT) -> FisherMatrix:
    """The Fisher information matrix of a regular model.

    >>> from sympy import exp, oo, symbols
    >>> x, t = symbols("x t")
    >>> hs.fisher(hs.Model(t*exp(-t*x), x, (0, oo), params={t: (0, oo)}))
    Matrix([[t**(-2)]])
    >>> hs.fisher(hs.Model(1/t, x, (0, t), params={t: (0, oo)}))
    Traceback (most recent call last):
    hellsym.errors.Unsupported: The Fisher information does not exist: ...
    """
    with recording() as checks:
        require_regular(model)
        branches = analyse_by_cells(
            model,
            partial(_fisher_on, integers=model.integers),
            lambda found: [] if found[1] is None else _along_axes(found[1]),
        )
    entries = _matrix_by_cases(branches, lambda found: found[0])
    identifiable = [Branch(b.cell, b.result[1]) for b in branches if b.result[1] is not None]
    return FisherMatrix.of(entries, model, _axes(model, identifiable, checks))


def _fisher_on(
    analysis: LocalAnalysis, integers: frozenset[Symbol]
) -> tuple[Rows, Matrices | None]:
    """The information on a cell, and the Hellinger matrices if there are any.

    At one value of a real constant a parameter may change nothing. It then has no Hellinger
    order, but its Fisher information exists, and is 0.
    """
    try:
        found = matrices(analysis)
    except InvalidModel:
        axes = [axis(symbol) for symbol in analysis.params]
        on_a_slice = not integers.issuperset(analysis.cell.values)
        if not on_a_slice or any(analysis.order(u)[0] != REGULAR for u in axes):
            raise
        return analysis.information(axes), None
    return [[tidy(4 * e, analysis.domain) for e in row] for row in found.distance], found


def require_regular(model: AnyModel, consequence: str = "") -> None:
    """Refuse a model that has a term larger than ε², and say where it has none."""

    def obstacle(analysis: LocalAnalysis) -> str | None:
        for symbol in analysis.params:
            order, terms = analysis.order(axis(symbol))
            if order != REGULAR:
                place = next(t.place for t in terms if order_of(t) == order)
                size = f"α = {order.power}" + (" with a logarithm" if order.logs else "")
                return (
                    f"the model is not regular{where(analysis.cell)}. The break point {place} "
                    f"moves with {symbol}, which gives {size}"
                )
        return None

    branches = analyse_by_cells(model, obstacle)
    if reason := next((branch.result for branch in branches if branch.result), None):
        regular = " or ".join(str(b.cell.condition) for b in branches if not b.result)
        raise Unsupported(
            f"The Fisher information does not exist{consequence}: {reason}. "
            + (f"It is regular where {regular}. " if regular else "")
            + (way_out(model) or _FOR_OTHER_MODELS)
        )


def _along_axes(found: Matrices) -> list[Expr]:
    return [regime.j for regime in found.axes]


def _axes(
    model: AnyModel, branches: Sequence[Branch[Matrices]], checks: Iterable[NumericalCheck]
) -> tuple[Hellinger, ...]:
    results = []
    for k, symbol in enumerate(model.params):
        along = [Branch(branch.cell, branch.result.axes[k]) for branch in branches]
        results.append(assembled(model, axis(symbol), along, checks))
    return tuple(results)


def _matrix_by_cases(
    branches: Sequence[Branch[T]], rows: Callable[[T], Rows]
) -> ImmutableDenseMatrix:
    def entry(i: int, k: int) -> Expr:
        return paper_form(joined([Branch(b.cell, rows(b.result)[i][k], b.order) for b in branches]))

    return ImmutableDenseMatrix(_symmetric(len(rows(branches[0].result)), entry))
