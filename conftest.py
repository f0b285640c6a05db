"""Settings shared by the tests and the doctests."""

from importlib import import_module
from importlib.util import find_spec

import pytest
from hypothesis import settings

import hellsym
from hellsym import budget

# Looking for doctests imports a module, and these two import PyMC.
collect_ignore = (
    [] if find_spec("pymc") else ["hellsym/export/pymc_model.py", "hellsym/export/tensors.py"]
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """ArviZ writes a file at its first import each day, and workers that race to do so fail."""
    if config.getoption("numprocesses", None) and find_spec("arviz"):
        import_module("arviz")


@pytest.fixture(autouse=True, scope="session")
def _patient_default_limit():
    """No test is timed: on a slow machine, the default time limit must not decide one."""
    limit = budget._Limit
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            budget, "_Limit", lambda s: limit(30 * s if s == budget.DEFAULT_TIMEOUT else s)
        )
        yield


@pytest.fixture(autouse=True)
def _hs_in_doctests(doctest_namespace):
    doctest_namespace["hs"] = hellsym
