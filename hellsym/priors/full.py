"""The full Hellinger prior √|det I_H| of Shemyakin (2014), section 5."""

from sympy import S

from hellsym.engine.analysis import REGULAR, LocalAnalysis, axis
from hellsym.engine.matrices import matrices, sites_of_order
from hellsym.errors import Unsupported
from hellsym.priors.volume import Density, volume
from hellsym.symbolic.asymptotics.scales import compare
from hellsym.symbolic.forms.linear import determinant, eliminate, unit_vectors
from hellsym.symbolic.forms.tidy import raised, tidy
from hellsym.symbolic.signs.powers import magnitude


def full(analysis: LocalAnalysis) -> Density:
    """The prior on one cell, unless the axes miss a smoother direction."""
    domain, params = analysis.domain, analysis.params
    orders = [analysis.order(axis(symbol))[0] for symbol in params]
    for order in dict.fromkeys(order for order in orders if order != REGULAR):
        block = [k for k, other in enumerate(orders) if compare(order, other, domain) == 0]
        gradients = [site.gradient for site in sites_of_order(analysis, order)]
        if hidden := eliminate(gradients, unit_vectors(len(params), block), domain)[1]:
            volume(analysis)  # which says so if that direction is not identifiable at all
            direction = {s: c for s, c in zip(params, hidden[0], strict=True) if c != 0}
            raise Unsupported(
                f"The full prior is not meaningful here. The direction {direction} holds the "
                "leading break points still, so it is smoother than the axes that it lies "
                "between, and det I_H can be 0 or depend on the units. Use prior(model, "
                "'volume'), or reparametrize so that a break point is a parameter."
            )
    spread = determinant(matrices(analysis).information, domain)
    if domain.is_zero(spread):
        volume(analysis)
        raise Unsupported(
            "The full prior is 0 in these coordinates: det I_H vanishes. "
            "Use prior(model, 'volume')."
        )
    if any(order != REGULAR for order in orders):
        spread = tidy(magnitude(spread), domain)
    return Density(raised(spread, S.Half, domain), tuple(e for o in orders for e in o[:2]))
