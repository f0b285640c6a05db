"""The reference prior of Berger, Bernardo and Sun (2009) for one parameter, where it is known.

At a jump to zero, observations arrive at the rate λ = p(c)|c′| per unit of the parameter. Ends
that give way as θ grows bound θ from below, and the others from above. With total rates λ₁ ≤ λ₂
on the two sides, the prior is (λ₂ − λ₁) exp ψ(λ₂/(λ₂ − λ₁)). That is proportional to λ₂ where
the support only grows or only shrinks, and tends to λ where the rates meet.
"""

from sympy import Add, Expr, S, exp, polygamma

from hellsym.engine.analysis import REGULAR, LocalAnalysis, axis
from hellsym.errors import Unsupported
from hellsym.model.layout import where
from hellsym.priors.volume import Density, volume
from hellsym.results.records import Kind
from hellsym.symbolic.forms.tidy import tidy


def reference(analysis: LocalAnalysis) -> Density:
    """The prior on one cell."""
    domain, direction = analysis.domain, axis(*analysis.params)
    if analysis.order(direction)[0] == REGULAR:
        return volume(analysis)
    rates: dict[int, list[Expr]] = {1: [], -1: []}
    for term in analysis.regime(direction).contributions:
        if not term.leading:
            continue
        assert term.point is not None
        left, right = term.point.left.exponent, term.point.right.exponent
        one_sided = domain.sign(left) == 1 or domain.sign(right) == 1
        if domain.decide(term.alpha - 1) or term.log_power != 0 or not one_sided:
            what = (
                "a jump inside the support"
                if term.kind is Kind.JUMP and not term.log_power
                else f"a break point of order α = {term.alpha}"
            )
            raise Unsupported(
                f"No formula for the reference prior is known: at {term.place} there is {what}"
                f"{where(analysis.cell)}. It is known for regular models, and for jumps at the "
                "ends of the support. Use prior(model, 'hellinger')."
            )
        outward = 1 if domain.sign(right) == 1 else -1
        rates[outward * domain.decide(term.speed)].append(term.coefficient)
    low, high = (tidy(Add(*each), domain) for each in rates.values())
    side = domain.decide(high - low)
    gap, larger = tidy(side * (high - low), domain), high if side > 0 else low
    value = larger if side == 0 else gap * exp(polygamma(0, tidy(larger / gap, domain)))
    return Density(value, (S.One, S.Zero))
