"""What hellsym knows about each mathematical function."""

from hellsym.functions.normal import Phi

__all__ = ["Phi"]
