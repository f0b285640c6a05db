"""The squared Hellinger distance from its definition, by high-precision quadrature.

This package is the witness behind ``verify``. It reads only what a model declares and what a
result claims, and shares no evaluation, quadrature or analysis with the derivation.

- ``inquiry`` reads the ``claims``, and chooses the ``points`` and the unusual ``visits``.
- A ``trial`` compares a claim's value (``totals``) with the limit of the ``distance`` (``limits``).
- ``precise`` integrates one observation of one variable in mpmath: it evaluates by ``formula``,
  searches for the ``cuts``, and integrates between them (``panels``, ``sums``).
- ``sampled`` integrates many rows or several variables: it evaluates in ``floats`` and cuts at the
  ``faces``. One variable (``line``) goes to the ``trapezoid`` rule, and several to lattice rules
  (``cubature``).
"""

from hellsym.verification.inquiry import verify
from hellsym.verification.verdict import Check, Verification

__all__ = ["Check", "Verification", "verify"]
