"""Hellinger information and priors in closed form."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hellsym.catalog import catalog
from hellsym.engine import fisher, hellinger, hellinger_matrix
from hellsym.errors import (
    BudgetExceeded,
    HellsymError,
    InvalidData,
    InvalidModel,
    Undecidable,
    Unsupported,
)
from hellsym.families import family
from hellsym.functions import Phi
from hellsym.model import Design, Independent, Model, design, independent
from hellsym.model.files import load
from hellsym.priors import Prior, derive_prior, prior

if TYPE_CHECKING:
    from hellsym.evaluation import evaluate
    from hellsym.export import to_pymc, to_stan
    from hellsym.inference import coverage, is_proper, posterior
    from hellsym.likelihood.data import Data
    from hellsym.measures.densities import density_information, entropy, fisher_distance
    from hellsym.measures.distances import distance2, divergence
    from hellsym.measures.gains import information_gain
    from hellsym.measures.risk import risk_bound
    from hellsym.measures.series import distance_series, epsilon
    from hellsym.plots import plot_distance, plot_priors
    from hellsym.verification import verify

__version__ = "0.1.0"

__all__ = [
    "BudgetExceeded",
    "Data",
    "Design",
    "HellsymError",
    "Independent",
    "InvalidData",
    "InvalidModel",
    "Model",
    "Phi",
    "Prior",
    "Undecidable",
    "Unsupported",
    "catalog",
    "coverage",
    "density_information",
    "derive_prior",
    "design",
    "distance2",
    "distance_series",
    "divergence",
    "entropy",
    "epsilon",
    "evaluate",
    "family",
    "fisher",
    "fisher_distance",
    "hellinger",
    "hellinger_matrix",
    "independent",
    "information_gain",
    "is_proper",
    "load",
    "plot_distance",
    "plot_priors",
    "posterior",
    "prior",
    "risk_bound",
    "to_pymc",
    "to_stan",
    "verify",
]

# These are imported when first used: a derivation needs none of them, and some need NumPy.
_LAZY = {
    "evaluation": ("evaluate",),
    "likelihood.data": ("Data",),
    "export": ("stan_data", "to_pymc", "to_stan"),
    "inference": (
        "Coverage",
        "Posterior",
        "Predictive",
        "Summary",
        "coverage",
        "is_proper",
        "posterior",
    ),
    "measures.densities": ("density_information", "entropy", "fisher_distance"),
    "measures.distances": ("distance2", "divergence"),
    "measures.gains": ("information_gain",),
    "measures.risk": ("risk_bound",),
    "measures.series": ("distance_series", "epsilon"),
    "optimal": ("OptimalDesign", "optimal_design"),
    "plots": ("plot_distance", "plot_priors"),
    "verification": ("verify",),
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"hellsym.{module}"), name)
    raise AttributeError(f"module 'hellsym' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
