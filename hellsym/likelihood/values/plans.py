"""A log term, sorted by how each of its parts is best added up over the rows of the data."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from sympy import Abs, Add, And, Expr, Integral, Mul, Piecewise, S, Sum, Symbol, Tuple, oo
from sympy.logic.boolalg import Boolean

from hellsym.expressions.calculus import constant_and_rest, derivative, size, symbols_in
from hellsym.likelihood.terms import LogTerm
from hellsym.likelihood.values.sums import as_quadratic

_TABLE, _RULE = 20_000, 1000


class SumOfProducts(NamedTuple):
    """Σ factor·summand, where the factors hold no column."""

    factors: tuple[Expr, ...]
    summands: tuple[Expr, ...]


class Cost(NamedTuple):
    """Of a term at one point. The unit is a leaf of a formula, which takes about a nanosecond."""

    of_a_row: float
    """0 if the moments of the rows are enough."""
    fixed: float

    def rows_for(self, allowance: float) -> float:
        """How many rows it pays for."""
        return (allowance - self.fixed) / max(self.of_a_row, 1e-9)


class SummingPlan(NamedTuple):
    """A log term, sorted by how its parts are added up over the rows."""

    fixed: Expr
    """The same in every row."""
    quadratic: SumOfProducts
    statistics: Mapping[Expr, Symbol]
    """The functions of the columns in which those summands are written."""
    general: SumOfProducts
    at_extremes: Expr
    """0 inside the support, else −∞. It holds in all rows if it does in the least and greatest."""
    in_every_row: Expr
    """The same for the other conditions."""

    @property
    def cost(self) -> Cost:
        """An integral takes one table, and then a short rule for each row."""
        summands = Tuple(*self.general.summands)
        has_table = Tuple(self.fixed, *self.general, *self.quadratic).has(Integral, Sum)
        of_a_row = size(summands) + _RULE * summands.has(Integral, Sum) if summands else 0
        return Cost(of_a_row, _TABLE * has_table)


@lru_cache(maxsize=256)
def plan_of(term: LogTerm, params: frozenset[Symbol]) -> SummingPlan:
    logarithm, conditions = _peeled(term.log) if term.kind == "exact" else (term.log, [])
    columns = {*term.columns}
    fixed = []
    statistics: dict[Expr, Symbol] = {}
    quadratic: dict[Expr, Expr] = {}
    general: dict[Expr, Expr] = {}
    for part in Add.make_args(logarithm):
        if symbols_in(part).isdisjoint(params) and part is not -oo:
            continue
        factor, summand = constant_and_rest(_with_moduli_apart(part), *columns)
        if summand == 1:
            fixed.append(part)
        elif (plain := as_quadratic(summand, term.columns, statistics)) is not None:
            quadratic[plain] = quadratic.get(plain, S.Zero) + factor
        else:
            general[summand] = general.get(summand, S.Zero) + factor
    support = [c for c in (*And.make_args(term.inside), *conditions) if symbols_in(c) & params]
    general |= {_or_impossible(c): S.One for c in support if not hasattr(c, "gts")}
    support = [c for c in support if hasattr(c, "gts")]
    straight = [c for c in support if _is_straight(c, columns)]
    return SummingPlan(
        Add(*fixed),
        SumOfProducts(tuple(quadratic.values()), tuple(quadratic)),
        statistics,
        SumOfProducts(tuple(general.values()), tuple(general)),
        _or_impossible(And(*straight)),
        _or_impossible(And(*(c for c in support if c not in straight))),
    )


def _with_moduli_apart(product: Expr) -> Expr:
    """|(x − m)/s| as |x − m|/|s|, so that a sum over the rows serves every s."""
    moduli = (f for f in Mul.make_args(product) if isinstance(f, Abs))
    return product.xreplace({f: Mul(*map(_modulus, Mul.make_args(f.args[0]))) for f in moduli})


def _modulus(factor: Expr) -> Expr:
    return Abs(factor, evaluate=factor.is_Number)


def _peeled(logarithm: Expr) -> tuple[Expr, list[Boolean]]:
    """A log without its cases of −∞, and the conditions under which it holds."""
    parts, conditions = [], []
    for part in Add.make_args(logarithm):
        cases = list(part.args) if isinstance(part, Piecewise) else []
        if len(cases) == 2 and cases[1].cond is S.true and -oo in (cases[0].expr, cases[1].expr):
            first = cases[1].expr is -oo
            part, more = _peeled(cases[0 if first else 1].expr)
            conditions += [
                *And.make_args((cases[0].cond if first else ~cases[0].cond).to_nnf()),
                *more,
            ]
        parts.append(part)
    return Add(*parts), conditions


def _is_straight(condition: Boolean, columns: set[Symbol]) -> bool:
    """Whether an inequality is linear in the only column."""
    if len(columns) != 1:
        return symbols_in(condition).isdisjoint(columns)
    return symbols_in(derivative(condition.gts - condition.lts, *columns)).isdisjoint(columns)


def _or_impossible(condition: Boolean) -> Expr:
    return Piecewise((0, condition), (-oo, True))
