"""The analysis: break points → local forms → contributions → the leading term."""

from hellsym.engine.expand import hellinger

__all__ = ["hellinger"]
