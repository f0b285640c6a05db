"""The engine's views of the records."""

from hellsym.functions import DEFINITIONS, NORMALISERS, SMOOTH, Remainder

__all__ = ["DEFINITIONS", "NORMALISERS", "SMOOTH", "Remainder"]
