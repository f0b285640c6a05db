"""Sums over the integers: term by term near the cuts, and as integrals between them."""

from collections.abc import Callable, Iterable
from itertools import pairwise

from hellsym.verification.cuts import Cut, sharp
from hellsym.verification.operations import Context, Real
from hellsym.verification.panels import NodeValues

_TERMS = 64  # summed one by one on each side of a cut


def summed_near(
    term: NodeValues,
    cuts: list[Cut],
    also: Iterable[Real],
    is_complete: Callable[[list[Real], Real], bool],
    ctx: Context,
) -> tuple[list[Real], Real, list[tuple[Cut, Cut]]]:
    """The sums near the cuts and at other places, their error, and the intervals left to integrate.

    ``is_complete`` says, from those sums and the size of their outermost terms, that none is left.
    """
    centres = [ctx.nint(cut.place) for cut in cuts]
    near = {c + k for c in centres if ctx.isfinite(c) for k in range(-_TERMS, _TERMS + 1)}
    rows = {place: term(place) for place in near.union(also)}
    totals = [ctx.fsum(column) for column in zip(*rows.values(), strict=True)]
    gaps = [(a + _TERMS + 0.5, b - _TERMS - 0.5) for a, b in pairwise(centres)]
    gaps = [(a, b) for a, b in gaps if a < b]
    edges = [
        (e, way) for gap in gaps for e, way in zip(gap, (1, -1), strict=True) if ctx.isfinite(e)
    ]
    if is_complete(totals, ctx.fsum(rows[edge - way / 2][0] for edge, way in edges)):
        return totals, ctx.zero, []
    error = ctx.zero
    for edge, way in edges:
        corrections, doubt = _euler_maclaurin(term, edge, way)
        totals = [total + extra for total, extra in zip(totals, corrections, strict=True)]
        error += doubt
    return totals, error, [(sharp(a, ctx), sharp(b, ctx)) for a, b in gaps]


def _euler_maclaurin(term: NodeValues, edge: Real, way: int) -> tuple[list[Real], Real]:
    """What a sum that starts at edge + way/2 has beyond its integral; and the next term of that."""
    columns = zip(*(term(edge + way * (k - 1.5)) for k in range(4)), strict=True)
    differences = [(c - b, d - 3 * c + 3 * b - a) for a, b, c, d in columns]
    corrections = [first / 24 - third * 17 / 5760 for first, third in differences]
    return corrections, abs(differences[0][1]) / 5760
