"""The squared Hellinger distance from its definition, by high-precision quadrature.

This package is the witness behind ``verify``. It reads only what a model declares, and shares
no code with the derivation: it has its own evaluator (``formula``), finds the break points by
its own search (``cuts``), integrates between them (``panels``, ``distance``), and takes the limit
ε → 0 by extrapolation (``limits``), at points that it chooses itself (``points``).
"""

from hellsym.verification.inquiry import verify
from hellsym.verification.verdict import Verification

__all__ = ["Verification", "verify"]
