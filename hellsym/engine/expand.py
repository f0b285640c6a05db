"""``hellinger``: the leading term of d² along one direction, over the whole of the ranges."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from sympy import And, Eq, Expr, Mul, Ne, oo
from sympy.logic.boolalg import Boolean

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.engine.analysis import (
    LocalAnalysis,
    analyse_by_cells,
    check_parameters,
    order_of,
)
from hellsym.engine.directions import Direction, axis
from hellsym.engine.scaling import unsteady_order, with_way_out, without_constant_factor
from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.arithmetic import divide, multiply
from hellsym.expressions.calculus import symbols_in
from hellsym.model import AnyModel
from hellsym.model.reading import Names, assumed
from hellsym.results.answers import Hellinger
from hellsym.results.records import Case, Regime
from hellsym.symbolic.evidence import NumericalCheck, recording
from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.forms.regroup import as_product
from hellsym.symbolic.forms.tidy import raised
from hellsym.symbolic.regimes.cases import by_cases, merged
from hellsym.symbolic.regimes.degeneracies import zeros_and_poles
from hellsym.symbolic.regimes.splitting import Branch
from hellsym.symbolic.signs.domain import Domain


@time_limited
def hellinger(
    model: AnyModel, direction: Any = None, *, timeout: float | None = DEFAULT_TIMEOUT
) -> Hellinger:
    """Expand ``d²(θ, θ+εu) ~ j |ε|^α log(1/|ε|)^m``, by local analysis at the break points.

    Args:
        model: The model.
        direction: A parameter, or ``{parameter: component}``. Not needed for one parameter.
        timeout: Seconds allowed.

    >>> from sympy import oo, symbols
    >>> x, theta = symbols("x theta")
    >>> model = hs.Model(1/(theta*(theta - 1)), x, (theta, theta**2), params={theta: (1, oo)})
    >>> h = hs.hellinger(model)
    >>> h.alpha, h.prior
    (1, (2*theta + 1)/(theta*(theta - 1)))
    """
    check_parameters(model)
    u, domain = read_direction(model, direction)

    def work(analysis: LocalAnalysis) -> Regime:
        return analysis.regime(tuple((symbol, analysis.cell.put(c)) for symbol, c in u))

    with recording() as checks:
        branches = analyse_by_cells(model, work, lambda regime: [regime.j], domain)
    return assembled(model, u, branches, checks)


def read_direction(model: AnyModel, direction: Any) -> tuple[Direction, Domain]:
    """The direction, and the domain with any new symbols in its components."""
    listed = ", ".join(symbol.name for symbol in model.params)
    if direction is None:
        if len(model.params) > 1:
            raise Unsupported(
                f"The model has several parameters ({listed}). Name a direction, as in "
                f"hellinger(model, {next(iter(model.params))}), or use hellinger_matrix or prior."
            )
        return axis(*model.params), model.domain
    names = Names(list(model.domain.ranges), direction)
    if hasattr(direction, "__len__") and not isinstance(direction, str | Mapping):
        if len(direction) != len(model.params):
            raise InvalidModel(f"A direction as a list needs one component for each of {listed}.")
        direction = dict(zip(model.params, direction, strict=True))
    components = names.declared(
        direction if isinstance(direction, Mapping) else {direction: 1}, "direction"
    )
    for symbol in components:
        if symbol not in model.params:
            raise InvalidModel(f"{symbol} is not a parameter. Give a direction in {listed}.")
    u = [(s, names.formula(components[s], "A component")) for s in model.params if s in components]
    domain = model.domain
    for _, component in u:
        for symbol in sorted(symbols_in(component).difference(domain.ranges), key=str):
            if any(symbol in (*each.variables, *each.known) for each in model.observations):
                raise InvalidModel(f"A direction cannot hold the variable or covariate {symbol}.")
            domain = domain.extended(symbol, *assumed(symbol))
    if not (moving := tuple((symbol, c) for symbol, c in u if c != 0)):
        raise InvalidModel(f"The direction is zero. Give one of {listed} a component.")
    return moving, domain


def assembled(
    model: AnyModel,
    u: Direction,
    branches: Sequence[Branch[Regime]],
    checks: Iterable[NumericalCheck] = (),
) -> Hellinger:
    """Read the answer from the regimes."""
    unsteady = unsteady_order(model, [(b.cell, order_of(b.result)[:2]) for b in branches])
    priors: Sequence[Expr | None] = [None] * len(branches)
    if unsteady is None:
        priors = without_constant_factor(model, [Branch(b.cell, _power(b, 1)) for b in branches])
    each = [
        Branch(
            b.cell,
            (b.result.alpha, b.result.log_power, b.result.j, _power(b, 2), prior),
            order_of(b.result),
        )
        for b, prior in zip(branches, priors, strict=True)
    ]
    groups = merged(each, lambda fields: [field for field in fields if field is not None])
    # A value of a constant that has a case of its own is taken out of the other cases.
    insets = (b.cell for _, b in groups if b.cell.inset and len(b.cell.cuts) == 1)
    apart = [Ne(*place, evaluate=False) for cell in insets for place in cell.values.items()]
    cases = [
        _case(And(c, *apart) if apart and not b.cell.inset else c, *b.result) for c, b in groups
    ]
    return Hellinger(
        model=model,
        direction=dict(u),
        alpha=by_cases((case.alpha, case.condition) for case in cases),
        log_power=by_cases((case.log_power, case.condition) for case in cases),
        j=by_cases((case.j, case.condition) for case in cases),
        regimes=tuple(branch.result for branch in branches),
        cases=tuple(cases),
        exceptions=_exceptions(model, branches, len(cases) > 1),
        write_refusal=partial(with_way_out, unsteady, model) if unsteady else None,
        checks=tuple(checks),
    )


def _case(
    condition: Boolean, alpha: Expr, logs: Expr, j: Expr, information: Expr, prior: Expr | None
) -> Case:
    """The formulas as a paper prints them. A whole power of j keeps the spelling of j."""
    j, k = paper_form(j), divide(2, alpha)
    information = _whole_power(j, k) if k.is_Integer else paper_form(information)
    prior = None if prior is None else paper_form(prior)
    return Case(condition, alpha, logs, j, information, prior)


def _power(branch: Branch[Regime], numerator: int) -> Expr:
    """j^(numerator/α)."""
    j, k = branch.result.j, divide(numerator, branch.result.alpha)
    return _whole_power(j, k) if k.is_Integer else raised(j, k, branch.cell.domain)


def _whole_power(product: Expr, k: Expr) -> Expr:
    """Factor by factor, with |t|² as t²."""
    if k == 1:
        return product
    factors = (factor.as_base_exp() for factor in Mul.make_args(product))
    return multiply(*(as_product({base: multiply(n, k)}) for base, n in factors))


def _exceptions(
    model: AnyModel, branches: Sequence[Branch[Regime]], differ: bool
) -> tuple[Boolean, ...]:
    """Where j is 0 or has no value, and the cuts that no regime covers."""
    cuts = [(s, lo, hi) for branch in branches for s, (lo, hi) in branch.cell.cuts.items()]
    places = [p for b in branches for p in zeros_and_poles(b.result.j, b.cell.domain)]
    real = model.known.keys() - model.integers | (model.params.keys() if differ else set())
    places += [(symbol, lo) for symbol, lo, _ in cuts if symbol in real and lo != -oo]
    covered = {(symbol, lo) for symbol, lo, hi in cuts if lo == hi}
    return tuple(Eq(*p, evaluate=False) for p in dict.fromkeys(places) if p not in covered)
