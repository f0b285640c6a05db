"""A value of a known constant at which the order changes, though no sign changes there."""

import mpmath
import pytest
from sympy import Piecewise, Rational, exp, gamma, oo
from sympy.abc import a, b, n, t, x

import hellsym as hs


@pytest.mark.parametrize(
    ("shape", "known", "integer"),
    [(1 + (1 + b) ** n, {n: (-1, oo)}, [n]), (3 - exp(-(a**2) * b), {a: (-oo, oo)}, [])],
)
def test_a_gamma_shape_that_only_touches_2(shape, known, integer):
    """At shape 2, √p ≈ √(x − t) gives ε²·log(1/ε)/4. Above it, the information is 1/(shape − 2)."""
    density = (x - t) ** (shape - 1) * exp(t - x) / gamma(shape)
    known, (constant,) = {**known, b: (0, oo)}, known
    h = hs.hellinger(
        hs.Model(density, x, (t, oo), params={t: (0, 1)}, known=known, integer=integer)
    )
    at = {constant: 0, b: 1}
    assert (h.alpha, h.log_power.subs(at), h.j.subs(at)) == (2, 1, Rational(1, 4))
    at = {constant: 2, b: 1}
    assert h.log_power.subs(at) == 0
    assert float(h.j.subs(at)) == pytest.approx(float(1 / (4 * (shape.subs(at) - 2))))


def test_a_jump_that_closes_at_the_least_value_of_a_whole_number():
    """At n = 0 the density is (1 + tx)/(1 + t/2), which is regular."""
    step = Piecewise((2, x < t), (1 + (1 + t) ** n, True)) * (1 + t * x)
    model = hs.Model(
        step, x, (0, 1), params={t: (0, 1)}, known={n: (-1, oo)}, integer=[n], normalize=True
    )
    h = hs.hellinger(model)
    assert (h.alpha.subs(n, 0), h.alpha.subs(n, 1)) == (2, 1)
    fisher = mpmath.quad(lambda u: (u / (1 + u / 2) - 0.4) ** 2 * (1 + u / 2) / 1.25, [0, 1])
    assert float(h.j.subs({n: 0, t: Rational(1, 2)})) == pytest.approx(float(fisher) / 4)
