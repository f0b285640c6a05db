"""d²(θ, θ + εu) = ∫(√p − √q)², straight from the definition.

A few observations of one variable are integrated at high precision (``precise``), which lets ε be
as small as 10⁻²⁰⁰. Many rows, several variables and slow functions are integrated in floats
(``sampled``, ``line``).
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from mpmath import MPContext
from sympy import Expr, Rational, Symbol

from hellsym.model import AnyModel, Design, Model
from hellsym.verification.effort import Meter
from hellsym.verification.formula import constant, numbers
from hellsym.verification.operations import Context, is_slow
from hellsym.verification.panels import Approximation
from hellsym.verification.precise import PreciseRow, decades_of

_Row = tuple[Model, tuple[tuple[Symbol, float], ...]]

_ROWS_AT_ONCE = 1024
_MOST_PRECISE_ROWS = 12
_MOST_PRECISE_INTEGRALS = 80  # rows times directions; each takes up to a twelfth of a second
_MOST_PLOTTED_CUTS, _MOST_PLOTTED_COST = 6, 100  # for mpmath; that cost allows one special function


class Distance:
    """The squared distance along a line through one point of a model.

    ``rough`` is for many steps of moderate size, as in a plot: floats then serve for all but the
    simplest densities. ``directions`` is the number of lines that will be asked for. If
    ``patient``, neither they nor a slow function lead to floats.

    >>> from sympy import Rational, oo, symbols
    >>> x, t = symbols("x t")
    >>> uniform = hs.Model(1 / t, x, support=(0, t), params={t: (0, oo)})
    >>> d2 = Distance(uniform, {t: Rational(1)})
    >>> round(float(d2({t: Rational(1)}, Rational(3)).value), 8)  # 2 − 2√(1/4)
    1.0
    """

    def __init__(
        self,
        model: AnyModel,
        point: Mapping[Symbol, Expr],
        rough: bool = False,
        meter: Meter | None = None,
        directions: int = 1,
        patient: bool = False,
    ) -> None:
        self.ctx: Context = MPContext()
        self._point, meter = point, meter or Meter()
        rows = _few_rows(model)
        costly = len(rows) * directions > _MOST_PRECISE_INTEGRALS and len(rows) > 1
        costly |= any(is_slow(law.density, law.x) for law, _ in rows)
        self.hurried = costly and not patient
        """Whether floats stand in for a high precision that is slow, but within reach."""
        self._parts: list[Any] = [
            PreciseRow(law, {**point, **{z: Rational(repr(v)) for z, v in at}}, n, meter, self.ctx)
            for (law, at), n in rows.items()
            if n and not self.hurried
        ]
        cuts = sum(part.cut_count for part in self._parts)
        cost = max((part.cost for part in self._parts), default=0)
        simple = cuts <= _MOST_PLOTTED_CUTS and cost <= _MOST_PLOTTED_COST
        self.sampled = not self._parts or (rough and not simple)
        """Whether the work is done in floats."""
        if self.sampled:
            self._parts = _float_rows(model, point, meter, rough and cuts > _MOST_PLOTTED_CUTS)
        self.decades = 0 if self.sampled else decades_of(model, self._parts, self.ctx)
        """How many powers of ten lie between 1 and the most extreme scale of the problem."""

    def __call__(
        self, direction: Mapping[Symbol, Expr], epsilon: Rational, tolerance: float = 1e-8
    ) -> Approximation:
        """d² between the point and the point plus ε times the direction."""
        # 1 − d²/2 is the affinity, which multiplies over independent observations.
        exponent, error = self._total(direction, epsilon, tolerance, compound=True)
        return Approximation(-2 * self.ctx.expm1(-exponent / 2), error)

    def summed(
        self, direction: Mapping[Symbol, Expr], epsilon: Rational, tolerance: float
    ) -> Approximation:
        """The sum of the observations' own d², which has the same leading term."""
        return self._total(direction, epsilon, tolerance, compound=False)

    def _total(
        self, direction: Mapping[Symbol, Expr], epsilon: Rational, tolerance: float, compound: bool
    ) -> Approximation:
        ctx = self.ctx
        if self.sampled:
            here = numbers(self._point, ctx)
            step = {s: float(constant(epsilon * u, here, ctx)) for s, u in direction.items()}
            found = [part.measure(step, tolerance, compound) for part in self._parts]
        else:
            line = (direction, epsilon, self.decades)
            found = [part.measure(*line, tolerance, compound) for part in self._parts]
        return Approximation(*map(ctx.fsum, zip(*found, strict=True)))


def _few_rows(model: AnyModel) -> Mapping[_Row, float]:
    """Each distinct observation, with its weight; none if they must be left to floats."""
    rows: Counter[_Row] = Counter()
    for member in model.members:
        if not isinstance(member, Design):
            rows[member, ()] += 1
            continue
        for weight, *values in zip(member.weights, *member.columns.values(), strict=True):
            rows[member.model, tuple(zip(member.columns, values, strict=True))] += weight
            if len(rows) > _MOST_PRECISE_ROWS:
                return {}
    few = len(rows) <= _MOST_PRECISE_ROWS and all(len(law.variables) == 1 for law, _ in rows)
    return rows if few else {}


def _float_rows(
    model: AnyModel, point: Mapping[Symbol, Expr], meter: Meter, in_pieces: bool
) -> list[Any]:
    """A plot of a density ``in_pieces`` takes the rougher rule, which does them all at once."""
    from hellsym.verification.line import LineRows  # SciPy is slow to import
    from hellsym.verification.sampled import NestedRows, distinct_rows

    floats = {symbol: float(value) for symbol, value in point.items()}
    parts: list[Any] = []
    for block in model.blocks:
        on_a_line = len(block.model.variables) == 1 and not in_pieces
        rule, most = (LineRows, _ROWS_AT_ONCE) if on_a_line else (NestedRows, len(block.rows) + 1)
        parts += [rule(block.model, *rows, floats, meter) for rows in distinct_rows(block, most)]
    return parts
