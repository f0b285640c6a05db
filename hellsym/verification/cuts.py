"""Where a density may fail to be smooth, found by a numerical search.

A formula can only break where one of its *switches* is zero: the two sides of a condition meet,
the argument of ``Abs`` or ``log`` or the base of a power vanishes, or a factor of the density
does. A linear switch gives its zero at once. The others are scanned on a grid that crowds round
the points already found; changes of sign are refined to the working precision, and so are minima
that touch zero, as in (x² − 2tx + t²)^(1/8). One cut too many costs time and does no harm.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from sympy import Basic, Expr, Function, Max, Min, Piecewise, S, Symbol, Tuple

from hellsym.verification.effort import Inaccurate
from hellsym.verification.formula import Formula, Numbers, formula, symbols_of
from hellsym.verification.operations import Context, Real

_SMOOTH = {*"exp sin cos sinh cosh tanh sech atan asinh erf erfc Phi PhiBetween".split()}
_NEVER_ZERO = {*"Phi exp cosh sech erfc gamma factorial besselk Heaviside sign".split()}
_BREAK_AT_ONE = {"asin", "acos", "atanh", "acosh", "erfinv", "hyper", "polylog", "elliptic_k"}
_STEPS = {"floor", "ceiling", "frac", "Mod"}
_GUARD_DIGITS = 12
_LEAST_DIP = 1e-9  # the share by which a value must lie below both neighbours to be a minimum


class Cut(NamedTuple):
    """A point between two intervals of integration."""

    place: Real
    blur: Real
    """Nearer to the place than this, the density is rounding noise."""


@dataclass(frozen=True)
class Switches:
    """The functions of x whose zeros a search has to find."""

    x: Symbol
    linear: tuple[Expr, ...]
    curved: tuple[Expr, ...]
    centres: tuple[Expr, ...]
    """Linear terms such as x − μ in a smooth place: no break, but the mass may gather there."""

    @classmethod
    def of(cls, density: Basic, x: Symbol, discrete: bool) -> "Switches":
        """Read them from a formula or a ``Tuple`` of formulas, innermost first."""
        nodes = list(dict.fromkeys(_nodes(density, x)))
        for node in nodes:
            if type(node).__name__ in _STEPS and not discrete:
                raise Inaccurate(f"Quadrature cannot list the steps of {node}.")
        arguments = [argument for node in nodes for argument in _critical(node)]
        whole = density.args if isinstance(density, Tuple) else [density]
        found = dict.fromkeys(g for e in (*arguments, *whole) for g in _factors(e, x))
        linear = tuple(g for g in found if _is_linear(g, x))
        centres = {e: None for e in nodes if e.is_Add and e not in found and _is_linear(e, x)}
        return cls(x, linear, tuple(g for g in found if g not in linear), tuple(centres))

    def breaks(self, lo: Real, hi: Real, values: Numbers, ctx: Context) -> list[Cut]:
        """The zeros of the switches inside (lo, hi)."""
        cuts = self._roots(self.linear, lo, hi, values, ctx)
        for switch in self.curved:
            anchors = cuts + self.landmarks(lo, hi, values, ctx)
            ends = sorted({lo, hi, *(cut.place for cut in anchors)})
            g = formula(switch, self.x, values, ctx)
            cuts += [cut for a, b in pairwise(ends) for cut in _zeros(g, _grid(a, b, ctx), ctx)]
        return cuts

    def landmarks(self, lo: Real, hi: Real, values: Numbers, ctx: Context) -> list[Cut]:
        """The centres inside (lo, hi); the origin, if there is nothing else to start from."""
        cuts = self._roots(self.centres, lo, hi, values, ctx)
        if not cuts and ctx.isinf(lo) and ctx.isinf(hi) and not self.linear:
            return [sharp(ctx.zero, ctx)]
        return cuts

    def _roots(
        self, lines: tuple[Expr, ...], lo: Real, hi: Real, values: Numbers, ctx: Context
    ) -> list[Cut]:
        functions = [formula(line, self.x, values, ctx) for line in lines]
        ends = [(g(ctx.zero), g(ctx.one)) for g in functions]
        roots = [a / (a - b) for a, b in ends if a != b]
        return [sharp(root, ctx) for root in roots if lo < root < hi]


def sharp(place: Real, ctx: Context) -> Cut:
    """A cut that is known to the working precision."""
    return Cut(place, abs(place) * ctx.eps * 10**_GUARD_DIGITS if ctx.isfinite(place) else 0)


def merged(cuts: list[Cut]) -> list[Cut]:
    """In order, with those that cannot be told apart made one."""
    kept: list[Cut] = []
    for cut in sorted(cuts):
        if kept and (
            cut.place == kept[-1].place or cut.place - kept[-1].place <= cut.blur + kept[-1].blur
        ):
            kept[-1] = Cut(kept[-1].place, max(cut.blur, kept[-1].blur))
        else:
            kept.append(cut)
    return kept


def _nodes(e: Basic, x: Symbol) -> Iterator[Basic]:
    """The parts of a formula that hold x, innermost first. An integral counts by its limits."""
    if x in symbols_of(e):
        for arg in (
            [end for each in e.limits for end in each[1:]] if hasattr(e, "limits") else e.args
        ):
            yield from _nodes(arg, x)
        yield e


def _critical(node: Basic) -> list[Expr]:
    """The expressions at whose zeros this node may not be smooth."""
    name = type(node).__name__
    if node.is_Relational:
        return [node.lhs - node.rhs]
    if isinstance(node, Max | Min):
        return [a - b for a, b in combinations(node.args, 2)]
    if node.is_Pow:
        return [] if node.exp.is_Integer and node.exp > 0 else [node.base]
    if not isinstance(node, Function) or isinstance(node, Piecewise) or name in _SMOOTH:
        return []
    if name == "KroneckerDelta":
        return [node.args[0] - node.args[1]]
    shifts = (0, 1, -1) if name in _BREAK_AT_ONE else (0,)
    return [e + shift for e in node.args if isinstance(e, Expr) for shift in shifts]


def _factors(e: Expr, x: Symbol) -> Iterator[Expr]:
    """Simpler expressions whose zeros include those of ``e``."""
    name = type(e).__name__
    if x not in symbols_of(e) or name in _NEVER_ZERO:
        return
    if isinstance(e, Piecewise):
        parts = [branch.expr for branch in e.args]
    elif e.is_Mul or isinstance(e, Max | Min):
        parts = list(e.args)
    elif e.is_Pow or name == "Abs":
        parts = [e.args[0]]
    elif name == "log":
        parts = [e.args[0] - 1]
    else:
        yield e
        return
    for part in parts:
        yield from _factors(part, x)


@lru_cache(maxsize=4096)
def root_of(e: Expr, x: Symbol) -> tuple[Expr, Expr] | None:
    """The slope and the root of a formula that is linear in x."""
    if not _is_linear(e, x) or (slope := e.diff(x)) == 0:
        return None
    return slope, -e.xreplace({x: S.Zero}) / slope


def _is_linear(e: Expr, x: Symbol) -> bool:
    varying = [argument for argument in e.args if x in symbols_of(argument)]
    if e.is_Add or (e.is_Mul and len(varying) == 1):
        return all(_is_linear(argument, x) for argument in varying)
    return bool(e == x)


def _grid(a: Real, b: Real, ctx: Context) -> list[Real]:
    """Points of (a, b), spaced by factors near its ends and evenly between them.

    The odd constants keep them off round numbers, where a formula may be 0/0.
    """
    if ctx.isinf(a) and ctx.isinf(b):
        return _grid(a, ctx.zero, ctx) + _grid(ctx.zero, b, ctx)
    powers = [-60, -30, -20, -14, -10, *range(-8, 0)]
    if ctx.isinf(a) or ctx.isinf(b):
        powers += [*range(12), 14, 17, 20, 25, 30, 40, 60]
        steps = [ctx.ldexp(1.0173, power) for power in powers]
        return [a + step for step in steps] if ctx.isinf(b) else [b - step for step in steps[::-1]]
    steps = [ctx.ldexp(b - a, power - 4) for power in powers]
    middle = [a + (b - a) * (k - 0.4827) / 20 for k in range(2, 20)]
    return [a + step for step in steps] + middle + [b - step for step in steps[::-1]]


def _zeros(g: Formula, grid: list[Real], ctx: Context) -> Iterator[Cut]:
    """First the minima of |g| that touch or cross 0 between nodes; then the changes of sign."""
    samples = [(x, y) for x in grid if ctx.isfinite(y := g(x))]
    for (a, before), (_, y), (b, after) in zip(samples, samples[1:], samples[2:], strict=False):
        dips = abs(y) < min(abs(before), abs(after)) * (1 - _LEAST_DIP)
        if not (dips and before * y > 0 < y * after):
            continue
        step = (b - a) * ctx.cbrt(ctx.eps)

        def slope(x: Real, step: Real = step) -> Real:
            return g(x + step) - g(x - step)

        if not slope(a) * slope(b) < 0:
            continue
        bottom = _root(slope, a, b, step**2 / (b - a) * 10**6, ctx)
        if abs(g(bottom)) <= ctx.sqrt(ctx.eps) * abs(y):
            yield Cut(bottom, max(abs(bottom), b - a) * ctx.sqrt(ctx.eps) * 10**3)
        elif g(bottom) * y < 0:
            yield from (_crossing(g, *ends, ctx) for ends in ((a, bottom), (bottom, b)))
    for (a, before), (b, after) in pairwise(samples):
        if before * after < 0 or (before == 0) != (after == 0):
            yield _crossing(g, a, b, ctx)


def _crossing(g: Formula, a: Real, b: Real, ctx: Context) -> Cut:
    cut = sharp(max(abs(a), abs(b)), ctx)
    return Cut(_root(g, a, b, cut.blur / 10**8, ctx), cut.blur)


def _root(g: Formula, a: Real, b: Real, tolerance: Real, ctx: Context) -> Real:
    """A zero between points of opposite sign, by Ridders' method, which at least bisects."""
    ya, yb = g(a), g(b)
    previous = ctx.inf
    while ya and yb and abs(b - a) > tolerance:
        middle = (a + b) / 2
        ym = g(middle)
        if not ctx.isfinite(ym):
            return middle
        x = middle + (middle - a) * ctx.sign(ya - yb) * ym / ctx.sqrt(ym**2 - ya * yb)
        y = g(x)
        if not ctx.isfinite(y) or abs(x - previous) <= tolerance:
            return x
        previous = x
        if ym * y < 0:
            a, ya, b, yb = middle, ym, x, y
        elif ya * y < 0:
            b, yb = x, y
        else:
            a, ya = x, y
    return a if abs(ya) < abs(yb) else b
