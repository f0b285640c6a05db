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


def test_the_fisher_information_is_0_where_a_constant_hides_a_parameter():
    """At a = 0 the two outcomes of a·Bernoulli(t) are one, so nothing is observed."""
    model = hs.Model(0, x, params={t: (0, 1)}, known={a: (-oo, oo)}, atoms={0: 1 - t, a: t})
    information, half = hs.fisher(model)[0], Rational(1, 2)
    assert [information.subs({a: value, t: half}) for value in (-1, 0, 2)] == [4, 0, 4]
    gain = hs.information_gain(model, t * (1 - t), "fisher")
    assert [gain.subs(a, value) for value in (0, 2)] == [0, 6]
    waiting = hs.Model(b * exp(-b * x), x, (0, oo), params={b: (0, oo)})
    both = hs.fisher(hs.independent(model, waiting))
    assert both.subs({a: 0, b: 2, t: half}).tolist() == [[0, 0], [0, Rational(1, 4)]]
