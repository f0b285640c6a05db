"""The information that one observation is expected to bring, after Walker (2016).

Each gain compares the posterior with the prior, and averages over the marginal m(x):

- Shannon's, H(Θ) − E H(Θ|X), is the mutual information, so it also equals H(X) − E H(X|θ);
- the density gain is E J(Θ|X) − J(Θ);
- the Fisher gain is ∫I(θ)π(θ)dθ.

Walker's Theorem 1 says that the last two agree. The density gain is first sought from its own
definition, which integrates the posterior in θ and then over x. Where that leaves integrals, they
are nested and cancel, so the theorem gives the answer instead.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sympy import Expr, S, Symbol, hyper, log, oo
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.engine.matrices import fisher, require_regular
from hellsym.errors import HellsymError, Undecidable, Unsupported
from hellsym.expressions.calculus import symbols_in, symbols_in_any
from hellsym.measures.answers import NoSuchMeasure
from hellsym.measures.densities import entropy_of, information_of
from hellsym.measures.joint import Joint, joint_pieces, masses_by_outcome, over_data
from hellsym.measures.proper_priors import ProperPrior, mean
from hellsym.model import AnyModel, Design, Model, require_density, require_one_variable
from hellsym.model.layout import layout, where
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.integrals import Integral, Sum
from hellsym.symbolic.integrals.definite import (
    convergent,
    diverges,
    expected,
    holds_integral,
    total,
)
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import Piece, pieces, within
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Unsettled
from hellsym.symbolic.signs.powers import logarithm

_NARROW = 4  # the width of a narrow prior, in standard errors of one observation

_Integrator = Callable[[Piece, Expr, Expr, Domain], Expr]
"""From a piece of the prior, the likelihood p on it and a function f, to ∫π·p·f dθ."""


@time_limited
def information_gain(
    model: AnyModel,
    prior: Any,
    kind: str,
    *,
    interest: Any = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Expr:
    """The expected gain in information from one observation.

    Args:
        model: A model with one parameter.
        prior: A proper prior, in any form that ``posterior`` takes. It need not be normalised.
        kind: ``"shannon"`` for H(Θ) − E H(Θ|X), ``"fisher"`` for ∫I·π, or ``"density"`` for
            E J(Θ|X) − J(Θ). The last two need a regular model.
        interest: The parameter, beside the name of a kind of prior.
        timeout: Seconds allowed.

    >>> from sympy import exp, factorial, oo, symbols
    >>> x, rate = symbols("x rate")
    >>> p = rate**x*exp(-rate)/factorial(x)
    >>> poisson = hs.Model(p, x, (0, oo), params={rate: (0, oo)}, discrete=True)
    >>> [hs.information_gain(poisson, rate**3*exp(-rate), kind) for kind in ("fisher", "density")]
    [1/3, 1/3]
    """
    name = kind.strip().lower() if isinstance(kind, str) else None
    if name not in ("shannon", "fisher", "density"):
        raise HellsymError(f"kind={kind!r} is no gain. Give 'shannon', 'fisher' or 'density'.")
    proper = ProperPrior(model, prior, interest)
    theta = proper.theta
    if name == "shannon":
        for require in (require_one_variable, require_density):
            require(model, "The 'shannon' gain (unlike the 'fisher' gain)")
        factor = _only_factor(model)
        return proper.answer(lambda cell, pi: _shannon(factor, pi, theta, cell))
    require_regular(model, f", nor does the {name!r} gain (the 'shannon' gain does)")

    def gain(cell: Cell, pi: Sequence[Piece]) -> Expr:
        if name == "density" and (closed := _density_gain(model, pi, theta, cell)) is not None:
            return closed
        return mean(pi, cell.put(fisher(model, timeout=None)[0, 0]), theta, cell.domain)

    return proper.answer(gain)


def _only_factor(model: AnyModel) -> Model:
    members = [m for m in model.members if m.observations[0].occurring]
    count = sum(sum(m.weights) if isinstance(m, Design) else 1 for m in members)
    if count > 1:
        raise Unsupported(
            f"The Shannon gain of {count:g} observations does not reduce to those of single ones; "
            "their sum is an upper bound. Pass one factor, or the model of a sufficient statistic."
        )
    return members[0].runs[0].model


def _over_x(parts: Sequence[Piece], model: Model, domain: Domain) -> Expr:
    """The integral over x. Where the tails have no known expansion, quadrature is left to judge."""
    x, discrete = model.x, model.discrete
    terms = []
    for piece in parts:
        if not holds_integral(piece.formula, x):
            with suppress(Unsupported):
                terms.append(expected([(piece, S.One)], x, domain, discrete))
                continue
        terms.append(convergent(piece, S.One, x, domain, discrete))
    return total(terms, domain)


def _over_observation(
    model: Model,
    prior: Sequence[Piece],
    theta: Symbol,
    cell: Cell,
    work: Callable[[Joint, Domain], Expr],
) -> Expr:
    """Integrate ``work`` on the joint density over all the values of the observation."""
    domain = cell.domain
    masses = masses_by_outcome(model, prior, theta, cell).values()
    atoms = (joint_pieces(mass, prior, theta, domain) for mass in masses)
    smooth = _over_x(over_data(model, prior, theta, cell, work), model, domain)
    return total([smooth, *(work(joint, domain) for joint in atoms if joint)], domain)


def _density_gain(
    model: AnyModel, prior: Sequence[Piece], theta: Symbol, cell: Cell
) -> Expr | None:
    """The gain by its definition, if that has a closed form.

    J is homogeneous, so m(x)·J(Θ|x) is J of the joint density as a function of θ.
    """
    before = information_of(prior, theta, cell.domain, S.One)
    if before is oo:
        raise NoSuchMeasure(
            f"The prior {prior[0].formula} has J = ∞{where(cell)}: it has a jump, or does not "
            "vanish fast enough at an end of its range. So the 'density' gain is ∞ − ∞. Use a "
            "smoother prior, or the 'fisher' gain, which equals it wherever it exists."
        )

    def weighted(joint: Joint, domain: Domain) -> Expr:
        posterior = [Piece(lo, hi, density * likelihood) for (lo, hi, density), likelihood in joint]
        return information_of(posterior, theta, domain)

    if not isinstance(model, Model) or model.variables[1:] or model.intensity:
        return None
    try:
        after = _over_observation(model, prior, theta, cell, weighted)
    except Unsupported:
        return None
    return None if after.has(ExprWithLimits, hyper) else total([after, -before], cell.domain)


def _shannon(model: Model, prior: Sequence[Piece], theta: Symbol, cell: Cell) -> Expr:
    if theta in symbols_in_any(masses_by_outcome(model, prior, theta, cell)):
        return oo  # the observation may give θ away exactly
    conditional = _conditional_entropy(model, prior, theta, cell)

    marginals: list[Expr] = []

    def weighted(integral: _Integrator, joint: Joint, domain: Domain) -> Expr:
        """−m log m if E H(X|θ) is known, and otherwise m·KL(posterior, prior)."""

        def integrated(f: Callable[[Piece, Expr], Expr]) -> Expr:
            return total((integral(at, p, f(at, p), domain) for at, p in joint), domain)

        def log_likelihood(at: Piece, p: Expr) -> Expr:
            return logarithm(p, within(theta, at.lo, at.hi, domain))

        marginals.append(m := integrated(lambda *_: S.One))
        log_m = log(m) if m.has(ExprWithLimits) else logarithm(m, domain)
        if conditional is not None:
            return -m * log_m
        if m.has(ExprWithLimits):
            return integrated(log_likelihood) - m * log_m
        return integrated(lambda at, p: log_likelihood(at, p) - log_m)

    def in_closed_form(at: Piece, p: Expr, f: Expr, domain: Domain) -> Expr:
        return convergent(Piece(at.lo, at.hi, at.formula * p), f, theta, domain)

    def as_integral(at: Piece, p: Expr, f: Expr, _: Domain) -> Expr:
        constant, rest = (at.formula * p * f).as_independent(theta, as_Add=False)
        return constant * Integral(rest, (theta, at.lo, at.hi), density=at.formula, mass=1)

    gain = _over_observation(model, prior, theta, cell, partial(weighted, in_closed_form))
    if gain.has(ExprWithLimits) and _is_narrow(model, prior, theta):
        # The closed form of m(x) is then a difference of nearly equal terms, so m is left as an
        # integral. Each integral is told a density of mass 1, from which quadrature takes its
        # nodes and by which it checks them: the prior for the inner one, and m for the outer.
        inside = within(model.x, *model.support, cell.domain, model.discrete)
        body = weighted(as_integral, [(prior[0], model.density)], inside)
        outer = Sum if model.discrete else Integral
        gain = outer(body, (model.x, *model.support), density=marginals[-1], mass=1)
    return gain if conditional is None else total([gain, -conditional], cell.domain)


def _is_narrow(model: Model, prior: Sequence[Piece], theta: Symbol) -> bool:
    """Whether the likelihood is smooth in θ, and the prior spans only a few standard errors."""
    (lo, hi, density), *others = prior
    numeric = not symbols_in_any([lo, hi, *model.support]) and symbols_in(density) <= {theta}
    if others or not numeric or model.known or model.atoms or (hi - lo).is_infinite:
        return False
    with suppress(Unsupported, Undecidable):
        inside = within(model.x, *model.support, Domain({}), model.discrete)
        if len(pieces(model.density, theta, lo, hi, inside)) == 1:
            information = evaluate(fisher(model, timeout=None)[0, 0], {theta: (lo + hi) / 2})
            return bool(information * float(hi - lo) ** 2 < _NARROW**2)
    return False


def _conditional_entropy(
    model: Model, prior: Sequence[Piece], theta: Symbol, cell: Cell
) -> Expr | None:
    """E H(X|θ), if H(X|θ) has a closed form and its mean is finite."""
    terms = []
    for piece in prior:
        inside = Cell(cell.domain.extended(theta, piece.lo, piece.hi), cell.cuts)
        try:
            entropy = joined(regimes(inside, lambda c: entropy_of(layout(model, c)), [theta]))
            if diverges(entropy) or entropy.has(ExprWithLimits):
                return None
            parts = joint_pieces(entropy, [piece], theta, cell.domain)
            terms.append(expected(parts, theta, cell.domain))
        except Unsettled:
            raise
        except (Unsupported, Undecidable):
            return None
    value = total(terms, cell.domain)
    return None if diverges(value) else value
