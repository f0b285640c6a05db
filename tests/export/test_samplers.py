"""The real samplers, run on the exports, agree with the quadrature of ``posterior``."""

import numpy as np
import pytest
from exported import CMDSTAN, SAMPLED, needs_stan

import hellsym as hs

pytestmark = [pytest.mark.samplers, pytest.mark.parametrize("name", SAMPLED)]

DRAWS = 6000


def assert_agreement(name, draws_of):
    """The share of the draws below each quantile is its level, within four standard errors."""
    model, prior, data = SAMPLED[name]()
    exact = hs.posterior(model, data, prior, timeout=None)
    for parameter in model.params:
        draws = np.ravel(draws_of(parameter.name))
        for level in (0.5, 0.9):
            tail = (1 - level) / 2
            shares = [np.mean(draws < end) for end in exact.interval(level, parameter)]
            error = np.sqrt(tail * (1 - tail) / (DRAWS / 4))  # a quarter of the draws count in full
            assert shares == pytest.approx([tail, 1 - tail], abs=4 * error)


@needs_stan
def test_stan(name, tmp_path, monkeypatch):
    cmdstanpy = pytest.importorskip("cmdstanpy", reason="cmdstanpy is absent")
    for compiler in CMDSTAN.parent.glob("*-conda-*-c++"):  # what activating the environment sets
        monkeypatch.setenv("CXX", str(compiler))
    model, prior, data = SAMPLED[name]()
    path = tmp_path / "model.stan"
    path.write_text(hs.to_stan(model, prior))
    program = cmdstanpy.CmdStanModel(stan_file=path, cpp_options={"O": "0"})
    fit = program.sample(
        hs.stan_data(model, data, prior), chains=1, seed=1, iter_sampling=DRAWS, show_progress=False
    )
    assert_agreement(name, fit.stan_variable)


def test_pymc(name):
    pymc = pytest.importorskip("pymc", reason="PyMC is absent: pip install pymc")
    model, prior, data = SAMPLED[name]()
    with hs.to_pymc(model, data, prior):
        trace = pymc.sample(
            DRAWS,
            tune=500,
            chains=1,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
    assert_agreement(name, lambda parameter: trace.posterior[parameter])
