"""Functions that cannot be typed, but that a formula from SymPy may hold."""

import sympy as sp

from hellsym.functions.record import record

record(sp.re, names="", numpy="real", exact=True)  # SymPy writes |2ᵃ| with it

# mpmath alone evaluates these.
for _function, _name in {
    sp.elliptic_k: "ellipk",
    sp.elliptic_e: "ellipe",
    sp.exp_polar: "exp",
    **dict.fromkeys([sp.li, sp.airyai, sp.airybi, sp.meijerg, sp.im, sp.arg], ""),
}.items():
    record(_function, _name, names="")
