"""Hellinger information and priors in closed form."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Importing makes many objects and next to no garbage, so one search for it at the end will do.
_collecting = gc.isenabled()
gc.disable()
try:
    from hellsym.catalog import Entry, catalog
    from hellsym.engine import hellinger
    from hellsym.errors import (
        BudgetExceeded,
        HellsymError,
        InvalidData,
        InvalidModel,
        Undecidable,
        Unsupported,
    )
    from hellsym.functions import Phi, PhiBetween
    from hellsym.model import Design, Independent, Model, design, independent
    from hellsym.results.answers import FisherMatrix, Hellinger, HellingerMatrix
    from hellsym.results.records import Case, Contribution, Regime
    from hellsym.results.steps import Steps
    from hellsym.symbolic.evidence import NumericalCheck
finally:
    if _collecting:
        gc.enable()
        gc.collect(1)

if TYPE_CHECKING:
    from hellsym.engine.matrices import fisher, hellinger_matrix
    from hellsym.evaluation import evaluate
    from hellsym.export import stan_data, to_pymc, to_stan
    from hellsym.families import family
    from hellsym.inference import (
        Coverage,
        Posterior,
        Predictive,
        Summary,
        coverage,
        is_proper,
        posterior,
    )
    from hellsym.likelihood import Data
    from hellsym.measures.densities import density_information, entropy, fisher_distance
    from hellsym.measures.distances import distance2, divergence
    from hellsym.measures.gains import information_gain
    from hellsym.measures.risk import risk_bound
    from hellsym.measures.series import distance_series, epsilon
    from hellsym.model.cumulative import Quantile
    from hellsym.model.files import load
    from hellsym.numerics.determinants import Determinant
    from hellsym.numerics.rows import RowSum
    from hellsym.optimal import OptimalDesign, optimal_design
    from hellsym.plots import plot_distance, plot_priors
    from hellsym.priors import Prior, derive_prior, prior
    from hellsym.verification import Check, Verification, verify

__version__ = "0.2.0"

__all__ = [
    "BudgetExceeded",
    "Case",
    "Check",
    "Contribution",
    "Coverage",
    "Data",
    "Design",
    "Determinant",
    "Entry",
    "FisherMatrix",
    "Hellinger",
    "HellingerMatrix",
    "HellsymError",
    "Independent",
    "InvalidData",
    "InvalidModel",
    "Model",
    "NumericalCheck",
    "OptimalDesign",
    "Phi",
    "PhiBetween",
    "Posterior",
    "Predictive",
    "Prior",
    "Quantile",
    "Regime",
    "RowSum",
    "Steps",
    "Summary",
    "Undecidable",
    "Unsupported",
    "Verification",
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
    "optimal_design",
    "plot_distance",
    "plot_priors",
    "posterior",
    "prior",
    "risk_bound",
    "stan_data",
    "to_pymc",
    "to_stan",
    "verify",
]

# These are imported when first used: a derivation needs none of them, and some need NumPy.
_LAZY = {
    "engine.matrices": "fisher hellinger_matrix",
    "evaluation": "evaluate",
    "export": "stan_data to_pymc to_stan",
    "families": "family",
    "inference": "Coverage Posterior Predictive Summary coverage is_proper posterior",
    "likelihood": "Data",
    "measures.densities": "density_information entropy fisher_distance",
    "measures.distances": "distance2 divergence",
    "measures.gains": "information_gain",
    "measures.risk": "risk_bound",
    "measures.series": "distance_series epsilon",
    "model.cumulative": "Quantile",
    "model.files": "load",
    "numerics.determinants": "Determinant",
    "numerics.rows": "RowSum",
    "optimal": "OptimalDesign optimal_design",
    "plots": "plot_distance plot_priors",
    "priors": "Prior derive_prior prior",
    "verification": "Check Verification verify",
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names.split():
            return getattr(import_module(f"hellsym.{module}"), name)
    raise AttributeError(f"module 'hellsym' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
