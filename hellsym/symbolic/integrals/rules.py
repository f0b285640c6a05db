"""The base integrals, in the order in which they are tried. To add one, list it here."""

from hellsym.symbolic.integrals import algebraic, eulerian, exponential, parts, periodic, zetas
from hellsym.symbolic.integrals.moments import Rule

RULES: tuple[Rule, ...] = (
    algebraic.linear_power,
    eulerian.gamma_integral,
    eulerian.beta_integral,
    exponential.gaussian,
    exponential.incomplete_gamma,
    exponential.bessel,
    exponential.finite_bessel,
    exponential.stieltjes,
    exponential.reciprocal_pole,
    zetas.bose_integral,
    periodic.pythagoras,
    periodic.damped_wave,
    periodic.whole_periods,
    algebraic.whole_power,
    algebraic.quadratic_power,
    algebraic.partial_fractions,
    algebraic.poisson_kernel,
    eulerian.hypergeometric_integral,
    parts.smoothed_step,
    parts.simpler_derivative,
)
