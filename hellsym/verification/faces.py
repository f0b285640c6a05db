"""Where to cut the range of each of several variables, given the variables before it.

The switches of the last variable are those of the density. An earlier variable has its own, and
those at which the cuts of a later one meet or appear: their differences and discriminants.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sympy import Expr, Function, Max, Min, Mul, Poly, PolynomialError, Pow, S, Symbol, Tuple, sqrt

from hellsym.model import Model
from hellsym.verification.cuts import Switches, root_of
from hellsym.verification.effort import Meter
from hellsym.verification.floats import Array, Place, Workspace, placed
from hellsym.verification.formula import symbols_of

_MOST_ZEROS = 2  # of a switch that is no quadratic; any more show in the error
_MOST_PAIRED = 8  # cuts, whose pairs are searched for meetings
_SCAN = np.linspace(0.15, 0.85, 25)
_BISECTIONS = 56
_UNITS_A_PASS, _UNITS_A_VALUE = 5, 0.005  # of a ``Meter``, for a switch on an array
_BRANCHING = {"Piecewise", "Heaviside", "sign", "Abs", "Max", "Min", "KroneckerDelta"}


class VariableCuts(NamedTuple):
    """The cuts in the range of one variable, as formulas in the earlier ones."""

    variable: Symbol
    lo: Expr
    hi: Expr
    discrete: bool
    breaks: tuple[Expr, ...]
    curves: tuple[Expr, ...]
    """Switches whose zeros must be searched for."""
    centres: tuple[Expr, ...]


def faces_of(model: Model) -> list[VariableCuts]:
    """The faces of each variable, in the order of the support."""
    found: list[VariableCuts] = []
    meetings: list[Expr] = []
    for x, (lo, hi) in reversed(model.supports.items()):
        later, discrete = {each.variable for each in found}, x in model.discrete_variables
        switches = Switches.of(Tuple(model.density, *meetings), x, discrete)
        own, centres = (
            [g for g in group if later.isdisjoint(symbols_of(g))]
            for group in ((*switches.linear, *switches.curved), switches.centres)
        )
        stepped = discrete and len(model.supports) > 1  # every whole number is a break there
        solved = {g: _solved(g, x) for g in ([] if stepped else own) if not _is_positive(g)}
        roots = [root for each in solved.values() if each for root in each[0]]
        breaks = tuple(root for root in dict.fromkeys(roots) if root not in (lo, hi))
        curves = tuple(g for g, each in solved.items() if each is None)
        middles = dict.fromkeys(line[1] for g in centres if (line := root_of(g, x)))
        # A later variable's curves are searched at every point, at many times the density's cost.
        one_signed = _of_one_sign(model, x) if x != model.variables[0] else set()
        searched = tuple(g for g in curves if g not in one_signed)
        found.append(VariableCuts(x, lo, hi, discrete, breaks, searched, tuple(middles)))
        places = [place for place in (lo, hi, *breaks) if place.is_finite is not False]
        meetings += [a - b for a, b in combinations(places[:_MOST_PAIRED], 2)]
        # A curve meets the ends; and it is likely to turn back at a centre, or at 0.
        met = (g.xreplace({x: at}) for g in curves for at in (*places, *middles, S.Zero))
        meetings += [g for g in met if not g.has(S.ComplexInfinity, S.NaN)]  # not at a pole
        meetings += [each[1] for each in solved.values() if each]
    return found[::-1]


def _solved(switch: Expr, x: Symbol) -> tuple[list[Expr], Expr] | None:
    """The roots of a line or a quadratic, and what is zero where they appear."""
    if line := root_of(switch, x):
        return [line[1]], line[0]
    try:
        terms = Poly(switch, x).all_coeffs()
    except PolynomialError:
        return None
    if len(terms) != 3:
        return None
    a, b, c = terms
    discriminant = (b**2 - 4 * a * c).expand()
    return [(-b + side * sqrt(discriminant)) / (2 * a) for side in (1, -1)], discriminant


def _of_one_sign(model: Model, x: Symbol) -> set[Expr]:
    """Parts of a density that cannot change sign as x runs over the support.

    A density is real, so the base of a fractional power is never negative. Nor is the density
    itself, so a factor can change sign only together with another. Neither holds under a branch.
    """
    density = model.density
    if any(type(call).__name__ in _BRANCHING for call in density.atoms(Function, Max, Min)):
        return set()

    def is_fractional(power: Expr) -> bool:
        """Whether an exponent is a fraction, or varies continuously and so is mostly one."""
        if power.is_number:
            return power.is_integer is False
        counts = {*model.integers, *model.discrete_variables}
        return counts.isdisjoint(symbols_of(power)) and not power.has(Function)

    def turns_at_ends(factor: Expr) -> bool:
        """Whether a factor has no zero and no break but at the ends, as log x on (0, 1)."""
        switches = Switches.of(factor, x, x in model.discrete_variables)
        lines = (root_of(line, x) for line in switches.linear)
        return not switches.curved and all(line and line[1] in model.supports[x] for line in lines)

    bases = {part.base for part in density.atoms(Pow) if is_fractional(part.exp)}
    factors = (f for f in Mul.make_args(density) if x in symbols_of(f) and not _is_nonnegative(f))
    powers = (f.as_base_exp() for f in factors)
    match [(base, power) for base, power in powers if not (base in bases or turns_at_ends(base))]:
        case [(base, power)] if power.is_odd:
            return bases | {base}
    return bases


def _is_positive(e: Expr) -> bool:
    """Whether a formula plainly has no zero, as 1 + x² has none."""
    if e.is_Add:
        return any(map(_is_positive, e.args)) and all(map(_is_nonnegative, e.args))
    if e.is_Mul:
        return all(map(_is_positive, e.args))
    return type(e).__name__ in ("exp", "cosh") or bool(e.is_number and e.is_positive)


def _is_nonnegative(e: Expr) -> bool:
    if e.is_Mul:
        return all(map(_is_nonnegative, e.args))
    return bool(e.is_Pow and e.exp.is_even) or _is_positive(e)


def cuts_of(
    faces: VariableCuts,
    laws: list[Workspace],
    moving: frozenset[Symbol],
    meter: Meter,
    mode: Array = None,
) -> Array:
    """The cuts of both laws, in order along the first axis. Their number is always the same."""
    first, second = laws

    def moves(formula: Expr) -> bool:
        return not moving.isdisjoint(symbols_of(formula))

    lo, hi = (
        extreme(first.value(end), second.value(end))
        for extreme, end in ((np.fmin, faces.lo), (np.fmax, faces.hi))
    )
    inner = [first.value(place) for place in (*faces.breaks, *faces.centres)]
    inner += [second.value(place) for place in faces.breaks if moves(place)]
    for narrower, end in ((np.fmax, faces.lo), (np.fmin, faces.hi)):
        inner += [narrower(first.value(end), second.value(end))] * moves(end)
    for curve in faces.curves:
        for law in laws[: 1 + moves(curve)]:
            inner += _zeros(curve, faces.variable, lo, hi, law, meter)
    inner += [] if mode is None else [mode]
    if not inner and not (faces.lo.is_number and faces.lo.is_finite):
        inner.append(np.nan)  # the whole line needs a cut
    if faces.discrete:
        lo, hi = np.ceil(lo) - 0.5, np.floor(hi) + 0.5
    spare = np.where(np.isfinite(lo), lo, np.where(np.isfinite(hi), hi, 0))
    inner = [np.clip(np.where(np.isfinite(cut), cut, spare), lo, hi) for cut in inner]
    return np.sort(np.broadcast_arrays(np.atleast_2d(lo), *inner, hi), axis=0)


def mapped(cuts: Array, v: Array, discrete: bool) -> tuple[Place, Array]:
    """The place that a coordinate stands for, and the logarithm of the slope of the map."""
    interval, count = v.astype(np.intp), cuts[0].size
    flat = interval * count + np.arange(count).reshape(cuts.shape[1:])
    place, log_slope = placed(cuts.take(flat), cuts.take(flat + count), v - interval)
    return Place(np.floor(place.anchor + place.offset + 0.5), 0.0) if discrete else place, log_slope


def is_inside(faces: VariableCuts, place: Place, law: Workspace) -> Array:
    """Whether a place is within the ends of a variable's range under one law."""
    above = place.anchor - law.value(faces.lo) + place.offset
    below = law.value(faces.hi) - place.anchor - place.offset
    return (above >= 0) & (below >= 0)


def _zeros(
    curve: Expr, x: Symbol, lo: Array, hi: Array, workspace: Workspace, meter: Meter
) -> Iterator[Array]:
    """The first changes of sign on a grid, refined by bisection; nan where there is none."""
    middle = np.where(np.isfinite(hi - lo), (lo + hi) / 2, np.clip(0, lo + 1, hi - 1))
    halves = (placed(*ends, workspace.across(_SCAN))[0] for ends in ((lo, middle), (middle, hi)))
    grid = np.concatenate(np.broadcast_arrays(*(anchor + offset for anchor, offset in halves)))

    def signs(places: Array, new_axes: int = 0) -> Array:
        values = workspace.within(x, Place(places, 0.0), new_axes).value(curve)
        meter.spend(_UNITS_A_PASS + _UNITS_A_VALUE * np.size(values))
        return np.sign(values)

    grid, seen = np.broadcast_arrays(grid, signs(grid, 1))
    changes = np.cumsum(seen[1:] * seen[:-1] < 0, 0)
    for number in range(1, _MOST_ZEROS + 1):
        index = np.argmax(changes >= number, 0)[None]
        a, b, side = (np.take_along_axis(v, index, 0)[0] for v in (grid, grid[1:], seen))
        exists = changes[-1] >= number
        for _ in range(_BISECTIONS if exists.any() else 0):
            before = signs(between := (a + b) / 2) == side
            a, b = np.where(before, between, a), np.where(before, b, between)
        yield np.where(exists, a, np.nan)
