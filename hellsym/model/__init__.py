"""Declaring, checking and transforming models."""

from hellsym.model.declaration import Model, RowBlock
from hellsym.model.designs import Design, design
from hellsym.model.independent import Independent, independent
from hellsym.model.parametric import require_density, require_one_variable

AnyModel = Model | Design | Independent

__all__ = [
    "AnyModel",
    "Design",
    "Independent",
    "Model",
    "RowBlock",
    "design",
    "independent",
    "require_density",
    "require_one_variable",
]
