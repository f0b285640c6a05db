"""Every root is found, or the formula is refused."""

import pytest
from sympy import (
    Abs,
    Mul,
    cos,
    lambdify,
    oo,
    sin,
    symbols,
)

import hellsym as hs
from hellsym.symbolic.regimes.pieces import pieces
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.roots import crossings

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


@pytest.mark.parametrize("height", [-6, -4, 0, 1, 6])
@pytest.mark.parametrize(("p", "q"), [(3, 4), (-3, 4), (3, -4), (-4, -3)])
def test_every_root_of_a_sum_of_waves_is_found(p, q, height):
    wave = p * cos(2 * x) + q * sin(2 * x) + height
    lead, roots = crossings(wave, x, Domain({x: (-3, 4)}))
    lines = lead * Mul(*((x - root) ** k for root, k in roots.items()))
    both = lambdify(x, wave * lines)
    assert all(both(k / 20 + 0.01) > 0 for k in range(-60, 80))


def test_roots_that_cannot_all_be_found_are_refused():
    with pytest.raises(hs.Unsupported, match="Cannot find and place every x"):
        pieces(Abs(x**5 - t * x + 1), x, -oo, oo, Domain({t: REAL}))
