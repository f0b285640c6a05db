"""Numbers from formulas: evaluation, stable logarithms and quadrature.

There are three evaluators, for three needs:

- `evaluate` gives one number quickly, without NumPy, for hellsym's own searches and checks.
- `arrays` gives many, in floats, with bounds on their errors if wanted. `logarithm` first rewrites
  a formula that would overflow or cancel there.
- `checked` gives users their 8 digits: from `arrays` where the bounds allow it, and elsewhere from
  `certain`, which evaluates in `balls` with ever more bits.
"""
