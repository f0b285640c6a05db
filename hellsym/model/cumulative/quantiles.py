"""Quantiles: the distribution function undone step by step, or a node that is found numerically."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from sympy import Add, Basic, Dummy, Expr, Float, Le, Mul, S, Symbol, erfcinv, erfinv, log
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.expressions.decimals import as_printed
from hellsym.expressions.private import DataFunction
from hellsym.functions import SMOOTH
from hellsym.model.cumulative.masses import ARRAY_ERROR, ArrayForm
from hellsym.model.cumulative.special_tails import VALUE
from hellsym.model.cumulative.stairs import (
    LaidOut,
    Option,
    Stair,
    cdf,
    first_that_holds,
    read_formula,
    stairs,
    survival,
    with_symbols_of,
)
from hellsym.numerics.arithmetic import context
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import within
from hellsym.symbolic.regimes.splitting import Branch, Cell
from hellsym.symbolic.signs.domain import Domain

_FAR_TAIL = 1e-4
_LEVEL = Dummy("p")
_SECANT_STEPS = 12  # floats give eight digits, and each step multiplies them by 1.6
_GUARD_DIGITS = 5


def quantile(model: LaidOut, p: Any) -> Expr:
    """The least v with P(X ≤ v) ≥ p, for 0 < p < 1.

    >>> from sympy import exp, oo
    >>> from sympy.abc import k, p, s, x
    >>> density = k / s * (x / s)**(k - 1) * exp(-(x / s)**k)
    >>> quantile(hs.Model(density, x, (0, oo), params={k: (0, oo), s: (0, oo)}), p)
    s*(-log(1 - p))**(1/k)
    """
    level = read_formula(model, p, "The probability")
    domain = with_symbols_of(level, Cell(model.domain))
    if domain.nonnegative(-level) or domain.nonnegative(level - 1):
        raise InvalidModel(f"p = {p} has no quantile. Give a probability between 0 and 1.")
    if (inverses := _inverses(model)) is None:
        return _node_of(model)(level, *model.domain.ranges)

    def on_cell(cell: Cell, steps: list[Stair], places: list[Expr]) -> Expr:
        here = cell.put(level)
        formulas = [partial(substitute, place, {_LEVEL: here}) for place in places]
        options: list[Option] = [
            (formula, Le, later.before) for formula, later in zip(formulas, steps[1:], strict=False)
        ]
        return first_that_holds(here, options, formulas[-1], with_symbols_of(level, cell))

    pairs = zip(stairs(model), inverses, strict=True)
    found = joined([Branch(b.cell, on_cell(b.cell, b.result, places)) for b, places in pairs])
    return found.replace(erfcinv, _by_erfinv)


def _by_erfinv(z: Expr) -> Expr:
    """SymPy's ``evalf`` knows only erfinv, which keeps its digits unless z is far in a tail."""
    return erfinv(1 - z) if z.is_Number and abs(1 - z) < 1 - _FAR_TAIL else erfcinv(z)


@remembered(maxsize=64)
def _inverses(model: LaidOut) -> list[list[Expr]] | None:
    """On each cell, the quantile within each stair; ``None`` unless all are closed."""
    found = [[_inverse(stair, b.cell.domain) for stair in b.result] for b in stairs(model)]
    return None if any(None in row for row in found) else found


def _inverse(stair: Stair, domain: Domain) -> Expr | None:
    lo, hi, _ = stair.piece
    if stair.is_atom:
        return lo
    if stair.discrete:  # a ceiling would turn the least rounding into a whole step
        return None
    inside = within(VALUE, lo, hi, domain)
    for tail, level in zip(stair.closed, (_LEVEL, 1 - _LEVEL), strict=True):
        if tail is not None and (place := _solved_for_value(tail, level, inside)) is not None:
            return place
    return None


def _solved_for_value(formula: Expr, level: Expr, domain: Domain) -> Expr | None:
    """The ``VALUE`` at which a formula has a level, if it occurs once and each step inverts."""
    while formula != VALUE:
        inner = [arg for arg in formula.args if VALUE in symbols_in(arg)]
        if len(inner) != 1 or isinstance(formula, ExprWithLimits):
            return None
        others = [arg for arg in formula.args if arg != inner[0]]
        if formula.is_Add:
            level -= Add(*others)
        elif formula.is_Mul:
            level /= Mul(*others)
        elif formula.is_Pow and inner[0] == formula.exp:
            level = log(level) / log(formula.base)
        elif formula.is_Pow and formula.exp == -1:
            level = 1 / level
        elif formula.is_Pow:
            side = 1 if not formula.exp.is_Integer else domain.sign(formula.base)
            if not side:
                return None
            positive = level if side > 0 or formula.exp.is_even else -level
            level = side * positive ** (1 / formula.exp)
        elif type(formula) in SMOOTH and (inverse := SMOOTH[type(formula)].inverse) is not None:
            level = inverse(level)
        else:
            return None
        (formula,) = inner
    return level


class Quantile(DataFunction):
    """``Quantile(p, …)``: a quantile with no closed form, at the values of a model's symbols.

    Each model has a subclass of its own, so the arguments are plain formulas.
    """

    model: ClassVar[LaidOut]

    @classmethod
    def on_arrays(cls, *arrays: Any) -> Any:
        """The quantiles at arrays of the arguments."""
        from hellsym.model.cumulative.inversion import quantiles  # NumPy is slow to import

        return quantiles(cls.model, *arrays)

    def array_form(self) -> ArrayForm:
        """For ``numerics.arrays``."""
        return self.on_arrays, list(self.args), ARRAY_ERROR

    def value(self, bits: int) -> Expr | None:
        """The value for ``evalf``."""
        if symbols_in(self):
            return None
        level, *values = map(as_printed, self.args)
        rough = float(self.on_arrays(*map(float, self.args)))
        point = dict(zip(self.model.domain.ranges, values, strict=True))
        found = _polished(self.model, point, level, rough, bits)
        return Float(found, precision=bits) if found == found else S.NaN

    def text(self, show: Callable[[Basic], str]) -> str:
        """As plain text."""
        return f"Quantile({', '.join(map(show, self.args))})"

    def tex(self, show: Callable[[Basic], str]) -> str:
        """In LaTeX."""
        level, *values = map(show, self.args)
        given = r" \mid " + ", ".join(values) if values else ""
        return rf"Q\left({level}{given}\right)"

    def __reduce_ex__(self, protocol: Any) -> tuple[Callable[..., Expr], tuple[Any, ...]]:
        return _rebuilt, (self.model, *self.args)


_nodes: WeakValueDictionary[LaidOut, type[Quantile]] = WeakValueDictionary()


def _node_of(model: LaidOut) -> type[Quantile]:
    node = _nodes.get(model)
    return node or _nodes.setdefault(model, type("Quantile", (Quantile,), {"model": model}))


def _rebuilt(model: LaidOut, *args: Expr) -> Expr:
    return _node_of(model)(*args)


def _polished(
    model: LaidOut, point: dict[Symbol, Expr], level: Expr, rough: float, bits: int
) -> Any:
    """A quantile to ``bits`` bits from one in floats, by the secant method; else nan."""
    digits = bits * 3 // 10 + _GUARD_DIGITS
    for branch in stairs(model):
        for stair in branch.result:
            lo = stair.piece.lo
            if stair.is_atom and rough == evaluate(lo, point):
                return evaluate(lo, point, digits)
    if rough != rough or model.regions[0].discrete:
        return rough
    miss = cdf(model, VALUE) - level if level < S.Half else 1 - level - survival(model, VALUE)
    numbers = context(4 * digits)

    def missed_by(value: Any) -> Any:
        return numbers.convert(evaluate(miss, {**point, VALUE: value}, digits))

    a, b = numbers.mpf(rough), numbers.mpf(rough) + (abs(rough) * 1e-9 or 1e-12)
    at_a = missed_by(a)
    for _ in range(_SECANT_STEPS):
        if at_a == 0:
            return a
        if (at_b := missed_by(b)) == at_a:
            break
        a, at_a, b = b, at_b, b - (b - a) * at_b / (at_b - at_a)
        if abs(b - a) * 2**bits <= abs(b):
            return b
    return float("nan")
