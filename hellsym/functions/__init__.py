"""What hellsym knows about each mathematical function: one record for all routes.

To add a function, call ``record`` in the module of its kin. The fields are described in
``record.py``. The engine reads the three views below, and refuses a function that is in none.
"""

from sympy import Basic

# Importing a module adds its records.
from hellsym.functions import bessel, betas, hypergeometric, lerch, rare, trigonometric  # noqa: F401
from hellsym.functions.expansions import Remainder
from hellsym.functions.normal import Phi, PhiBetween
from hellsym.functions.record import RECORDS, EndForm, Record, Smooth
from hellsym.functions.routes import is_sayable

__all__ = [
    "DEFINITIONS",
    "NORMALISERS",
    "RECORDS",
    "SMOOTH",
    "EndForm",
    "Phi",
    "PhiBetween",
    "Record",
    "Remainder",
    "Smooth",
    "is_analytic",
    "is_sayable",
]

SMOOTH = {function: r.smooth for function, r in RECORDS.items() if r.smooth}
"""The functions whose singularities the engine knows."""
DEFINITIONS = {function: r.definition for function, r in RECORDS.items() if r.definition}
"""Functions that the engine reads as formulas in the smooth ones."""
NORMALISERS = tuple(function for function, r in RECORDS.items() if r.normaliser)
"""Functions of the parameters alone that are analytic wherever they are finite and real."""


def is_analytic(call: Basic) -> bool:
    """Whether a function is known to have no step, kink or wave."""
    record = RECORDS.get(type(call))
    if record is None or (record.smooth and record.smooth.periodic):
        return False
    return bool(record.smooth or record.definition or record.normaliser)
