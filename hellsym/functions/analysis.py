"""The engine's views of the records."""

from hellsym.functions import DEFINITIONS, NORMALISERS, SMOOTH, Remainder, Smooth
from hellsym.functions.record import EndForm as Form

__all__ = ["DEFINITIONS", "NORMALISERS", "SMOOTH", "Form", "Remainder", "Smooth"]
