"""Weighted points for a posterior of three or more parameters.

``importance`` takes ``sobol`` points to a ``mixture`` of Student laws, and weighs them by the
posterior. If the data have many rows, a ``stand_in`` with few rows does the weighing.
"""
