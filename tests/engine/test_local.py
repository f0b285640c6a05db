"""Break points with logarithms, against expansions of √p by hand. L is log(1/|x|)."""

import pytest
from sympy import S, log, pi
from sympy.abc import x

import hellsym as hs
from hellsym.engine.local import Side, term
from hellsym.results.records import Kind
from hellsym.symbolic.asymptotics.expansion import End
from hellsym.symbolic.signs.domain import Domain

L = -log(x)


def term_at_zero(left, right):
    """Each density is given in the distance from 0."""
    domain = Domain({})
    sides = (
        None if density is None else Side(End(x, S.Zero, side, domain), density.subs(x, side * x))
        for side, density in ((-1, left), (1, right))
    )
    return term(S.Zero, (S.One,), tuple(sides), domain)


@pytest.mark.parametrize(
    ("left", "right", "kind", "alpha", "log_power", "weight"),
    [
        # √p − 2 ≈ 1/(4L) changes by log|1 − 1/s|/(4L²), and ∫ log²|1 − 1/s| ds is π².
        (4 + 1 / L, 4 + 1 / L, Kind.LOG_PEAK, 1, -4, pi**2 / 16),
        # The roots differ by 3/(4L²), which is of the same order as the peak.
        (4 + 1 / L, 4 + 1 / L + 3 / L**2, Kind.LOG_PEAK, 1, -4, (pi**2 + 9) / 16),
        # The roots differ by √L/2, which outweighs the peak.
        (L**2, L**2 + L ** (3 * S.Half), Kind.JUMP, 1, 1, S.One / 4),
        # The side that vanishes faster counts as 0.
        (9 / L, 1 / L**2, Kind.JUMP, 1, -1, 9),
        # A quarter of the Fisher integral from ε on is ∫ L/(4x) dx = L²/8.
        (None, x * L, Kind.BOUNDARY, 2, 2, S.One / 8),
        # ∫ dx/(4xL²) converges.
        (None, x / L**2, Kind.NEGLIGIBLE, 2, -1, None),
    ],
)
def test_the_term(left, right, kind, alpha, log_power, weight):
    found = term_at_zero(left, right)
    assert (found.kind, found.alpha, found.log_power) == (kind, alpha, log_power)
    assert found.weight == weight or (found.weight - weight).expand() == 0


def test_a_fisher_integral_that_diverges_like_log_log_is_refused():
    with pytest.raises(hs.Unsupported, match=r"log\(log\(1/ε\)\)"):
        term_at_zero(None, x / L)
