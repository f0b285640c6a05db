"""The parts of importance sampling, and posteriors of many rows, which use only a few of them."""

import subprocess
import sys

import numpy as np
import pytest
from inference.examples import REAL, TIME, a, b, s, x, z
from scipy import special, stats
from scipy.stats import qmc
from sympy import Symbol, exp, factorial, oo

import hellsym as hs
from hellsym.inference.sampling.sobol import sobol


def test_the_points_are_sobols():
    digits = (sobol(10, 10) * 2**30).astype(int)
    expected = qmc.Sobol(10, scramble=False).random_base2(10) * 2**30
    assert {*map(tuple, digits ^ digits[0])} == {*map(tuple, expected.astype(int))}


def test_a_sampled_posterior_loads_neither_stats_nor_optimize():
    code = (
        "import sys, hellsym as hs; "
        "hs.posterior(hs.family('t'), [1, 2, 4, 7, 9], 'exp(-df)/scale', timeout=120); "
        "sys.exit(bool({'scipy.stats', 'scipy.optimize'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("sizes", [(1500, 1500, 1500), (3000, 2000, 2)], ids=["even", "rare group"])
def test_counts_in_three_groups_with_many_exposures(random, sizes):
    """Under a flat prior on its log, the rate of a group is gamma(Σ counts, Σ exposures)."""
    c, w, v = map(Symbol, "cwv")
    mean = v * exp(a + b * z + c * w)
    known = {z: REAL, w: REAL, v: (0, oo)}
    row = hs.Model(
        mean**x * exp(-mean) / factorial(x),
        x,
        (0, oo),
        params=[a, b, c],
        known=known,
        discrete=True,
    )
    group, exposure = np.repeat([0, 1, 2], sizes), random.uniform(2, 5, sum(sizes))
    counts = random.poisson(exposure)
    design = hs.design(row, {z: 1.0 * (group == 1), w: 1.0 * (group == 2), v: exposure})
    result, levels = hs.posterior(design, counts, 1, **TIME), [0.025, 0.5, 0.9]
    for k, log_rate in enumerate([a, a + b, a + c]):
        exact = stats.gamma(counts[group == k].sum(), scale=1 / exposure[group == k].sum())
        assert result.cdf(np.log(exact.ppf(levels)), log_rate) == pytest.approx(levels, abs=0.003)


def test_a_threshold_from_many_data(random):
    """The scale of a gamma law integrates out under 1/s, which leaves a grid over two."""
    data = np.sort(3 + random.gamma(1.6, 2, 5000))
    shapes, gaps = np.linspace(1.4, 1.85, 600), np.geomspace(1e-6, 0.2, 600)
    excess, n = data - data[0] + gaps[:, None], len(data)
    logs = np.outer(np.log(excess).sum(axis=1), shapes - 1) + np.log(gaps)[:, None]
    logs += special.gammaln(n * shapes) - n * special.gammaln(shapes)
    mass = special.softmax(logs - np.outer(np.log(excess.sum(axis=1)), n * shapes))
    result = hs.posterior(hs.family("gamma"), data, "1/(scale*a^2)", **TIME)
    mass /= shapes**2
    for marginal, found in (
        (mass.sum(axis=0), result.cdf(shapes, "a")),
        (mass.sum(axis=1), 1 - result.cdf(data[0] - gaps, "loc")),
    ):
        assert found == pytest.approx((marginal.cumsum() - marginal / 2) / mass.sum(), abs=0.003)


def test_many_rows_do_not_hide_a_divergence(random):
    """One group has no event, so its log rate can fall for ever."""
    row = hs.Model(
        exp(x * (a + b * z + s) - exp(a + b * z + s)) / factorial(x),
        x,
        (0, oo),
        params=[a, b],
        known=[z, s],
        discrete=True,
    )
    group = np.repeat([0.0, 1.0], [2000, 3])
    design = hs.design(row, {z: group, s: random.normal(size=len(group))})
    with pytest.raises(hs.InvalidData, match=r"improper.*b → −∞"):
        hs.posterior(design, random.poisson(2 * (1 - group)), 1, **TIME)
