"""One formula for a measure over the whole of the ranges, from its value on each regime."""

from collections.abc import Callable, Iterable, Sequence

from sympy import Add, Expr, Mul, Piecewise, S, default_sort_key, expand_mul, log
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import size, symbols_in
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals.definite import diverges
from hellsym.symbolic.regimes.cases import merged
from hellsym.symbolic.regimes.degeneracies import zeros_and_poles
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Unsettled

_INDETERMINATE = "The integral is of the form ∞ − ∞, so it has no value. Truncate the distribution."


class NoSuchMeasure(Unsupported):
    """The measure does not exist on a regime, though it may on others."""


def answer(cells: Iterable[Cell], work: Callable[[Cell], Expr]) -> Expr:
    """Do ``work`` on every regime of the cells, and join the results.

    A regime on which the measure does not exist is left out, so that the ``Piecewise`` has no value
    there. If that leaves none, the call is refused.
    """
    refusals: list[Exception] = []

    def value(cell: Cell) -> Expr:
        try:
            return _without_poles(_with_few_logs(work(cell), cell.domain), cell.domain)
        except (NoSuchMeasure, InvalidModel) as refusal:
            refusals.append(refusal)
            return S.NaN

    branches = [_readable(b, cell.domain) for cell in cells for b in regimes(cell, value)]
    if all(branch.result is S.NaN for branch in branches):
        first = refusals[0] if refusals else NoSuchMeasure(_INDETERMINATE)
        raise (Unsupported if isinstance(first, NoSuchMeasure) else InvalidModel)(*first.args)
    return _as_piecewise(branches)


def _readable(branch: Branch[Expr], domain: Domain) -> Branch[Expr]:
    """The branch with its bounds tidied, as log(exp(a)) is to a."""
    cuts = {s: (tidy(lo, domain), tidy(hi, domain)) for s, (lo, hi) in branch.cell.cuts.items()}
    return Branch(Cell(branch.cell.domain, cuts), branch.result)


def _without_poles(value: Expr, domain: Domain) -> Expr:
    """A closed form may be 0/0 or 0·log 0 at some place. That gets a regime of its own."""
    for part in sorted(_nonzero_parts(value), key=default_sort_key):
        for symbol, root in zeros_and_poles(part, domain):
            if domain.sign(symbol - root) is None:
                raise Unsettled(symbol - root)
    return value


def _nonzero_parts(expr: Expr) -> set[Expr]:
    """What must not be 0 for a formula to have a value: divisors, and arguments of logarithms."""
    if isinstance(expr, ExprWithLimits):
        return set()
    singular = isinstance(expr, log) or (expr.is_Pow and expr.exp.is_negative)
    return set(expr.args[:1] if singular else ()).union(*map(_nonzero_parts, expr.args))


def _as_piecewise(branches: Sequence[Branch[Expr]]) -> Expr:
    """Join the regimes whose values agree, and leave out those that have none."""
    groups = merged(branches, lambda value: (value,))
    cases = [(b.result, condition) for condition, b in groups if b.result is not S.NaN]
    if len(cases) < len(groups):
        return Piecewise(*cases)
    # The cases cover the ranges, so the one that is hardest to state goes last, as "otherwise".
    last = max(reversed(cases), key=lambda case: (diverges(case[0]), size(case[1])))
    return Piecewise(*(case for case in cases if case is not last), (last[0], True))


def _with_few_logs(expr: Expr, domain: Domain) -> Expr:
    """The shorter of a formula and its multiplied-out form, once their logarithms are joined."""
    if not expr.has(log) or not symbols_in(expr):
        return expr
    forms = [expr] if expr.has(ExprWithLimits) else [expr, expand_mul(expr, deep=False)]
    return min((_logs_joined(form, domain) for form in forms), key=size)


def _logs_joined(expr: Expr, domain: Domain) -> Expr:
    """Write c·log a − c·log b as c·log(a/b), for positive a and b."""
    groups: dict[Expr, list[Expr]] = {}
    rest = []
    for term in Add.make_args(expr):
        logs = [factor for factor in Mul.make_args(term) if isinstance(factor, log)]
        if len(logs) != 1 or term.has(ExprWithLimits) or not symbols_in(logs[0]):
            rest.append(term)
            continue
        weight = term / logs[0]
        opposite = next((other for other in groups if weight + other == 0), None)
        groups.setdefault(opposite or weight, []).append(logs[0].args[0] ** (-1 if opposite else 1))
    for weight, factors in groups.items():
        side = -1 if weight.could_extract_minus_sign() and len(factors) > 1 else 1
        side *= -1 if (Mul(*factors) ** side).as_numer_denom()[0] == 1 else 1  # not log(1/a)
        rest.append(side * weight * log(tidy(Mul(*factors) ** side, domain)))
    return Add(*rest)


def case_by_case(values: Sequence[Expr], rule: Callable[[Sequence[Expr]], Expr]) -> Expr:
    """Apply a rule to several answers: case by case, if they have the same cases."""
    split = {tuple(c for _, c in v.args) for v in values if isinstance(v, Piecewise)}
    if len(split) != 1:
        return rule(values)
    cases = [
        (rule([v.args[k][0] if isinstance(v, Piecewise) else v for v in values]), condition)
        for k, condition in enumerate(split.pop())
    ]
    return Piecewise(*cases)


def in_each_case(value: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """The same for one answer."""
    return case_by_case([value], lambda values: rule(values[0]))
