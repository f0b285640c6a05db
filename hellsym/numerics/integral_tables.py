"""Integrals and sums that are read from a ``Lattice``, for ``numerics.arrays`` only."""

from functools import lru_cache

import numpy as np
from sympy import Expr, Mul, S, Symbol, default_sort_key, exp

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.arrays import array_function, on_distinct_rows, with_errors
from hellsym.numerics.lattice import Lattice
from hellsym.numerics.logarithm import stable_value
from hellsym.numerics.logarithm.knowledge import positive_among
from hellsym.numerics.quadrature import batch
from hellsym.numerics.quadrature.batch.totals import Floats, Totals
from hellsym.numerics.unevaluated import Integral, Sum

_IN_ONE = 1e-12  # the formula about the integral may cancel
_OF_A_MEAN = 1e-7


@lru_cache(maxsize=256)
def in_one_symbol(e: Integral, argument: Expr) -> Expr:
    """From the lattice wherever it is positive, and elsewhere from the quadrature."""

    def logarithms(nodes: Floats) -> tuple[Floats, Floats]:
        size, ratio, error = batch.totals((e,), e.inputs, [np.sinh(nodes[:, 0])])
        share = np.where(ratio > error, ratio, np.nan)[0]
        return size[0] + np.log(share), error[0] / share

    lattice = Lattice(logarithms)

    def find(places: Floats) -> Totals:
        logs, errors, served = lattice(np.arcsinh(places), _IN_ONE)
        found = Totals(logs[None], np.ones((1, len(logs))), errors[None])
        if len(rest := np.flatnonzero(~served | np.isnan(logs))):
            found.put(rest, batch.totals((e,), e.inputs, [places[rest, 0]]))
        return found

    return batch.as_formulas((e,), on_distinct_rows(find), [argument], "from a lattice")[0]


@lru_cache(maxsize=64)
def as_a_mean(e: Integral | Sum, positive: frozenset[Symbol]) -> Expr:
    """In one or two symbols: the mass of its density, times a mean that varies far less.

    The lattice holds the logarithm of the mean of a square, and the arcsinh of any other. With no
    mass to say how small an integral is, it holds the logarithm too, where there is one.
    """
    symbols = sorted(symbols_in(e), key=default_sort_key)
    is_logged = np.array([s in positive for s in symbols])
    known = (e.weight or ())[1:]
    mass = known[0] if known else _of_its_powers(e)
    has_no_mass = not known and mass == 1
    direct = batch.with_batches(e / mass, hasty=True)
    mean = with_errors(stable_value(direct, positive_among(positive)), symbols)
    is_square = any(f.is_Pow and f.exp == 2 for f in Mul.make_args(e.function))
    by_logs = is_square or has_no_mass
    forth, back, slope = (np.log, np.exp, np.exp) if by_logs else (np.arcsinh, np.sinh, np.cosh)

    def at_nodes(nodes: Floats) -> tuple[Floats, Floats]:
        values, errors = mean(*np.where(is_logged, np.exp(nodes), nodes).T)
        return forth(values), errors / slope(forth(values))

    lattice = Lattice(at_nodes)

    def find(points: Floats) -> Floats:
        coordinates = np.where(is_logged, np.log(points), points)
        values, errors, served = lattice.closely(coordinates, _OF_A_MEAN)
        found = np.array([back(values), slope(values) * errors])
        if has_no_mass and not is_square:  # where it has no logarithm, it may be negative
            served &= ~np.isnan(values)
        if (rest := ~served & np.isfinite(coordinates).all(axis=1)).any():
            found[:, rest] = mean(*points[rest].T)
        # A bound is asked for at fewer points than a value, and must hold for the lattice too.
        found[1] = np.maximum(found[1], _OF_A_MEAN * slope(forth(np.abs(found[0]))))
        return found

    read = on_distinct_rows(find)
    key = f"mean {is_logged} {direct}"
    unit = mass if known or has_no_mass else as_a_mean(mass, positive)
    return unit * array_function(key, lambda *at: read(*at)[0], lambda *at: read(*at)[1])(*symbols)


def _of_its_powers(e: Integral | Sum) -> Expr:
    """The integral of the factors that set the size of an integrand; 1 if it has no others."""
    powers = Mul(*(f for f in Mul.make_args(e.function) if f.is_Pow or isinstance(f, exp)))
    whole = e.func(powers, *e.limits)
    return whole if powers not in (1, e.function) and symbols_in(whole) == symbols_in(e) else S.One
