"""Models from models. Each transform returns what declares a new ``Model``.

``substitution`` puts values or formulas in place of symbols, and ``windows`` truncates and censors.
``inheritance`` tells whether the result needs its mass and its signs checked again.
"""
