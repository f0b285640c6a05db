"""Weighted points for a posterior of three or more parameters.

``importance`` takes ``sobol`` points to a ``mixture`` of Student laws, and weighs them by the
posterior. If the data have many rows, a ``stand_in`` with few rows does the weighing. ``holes`` and
``prior_error`` measure what the scatter of the points does not show.
"""
