"""The search for a route from an integrand to the base integrals.

The density alone chooses the first substitutions, so all the functions share them and are
multiplied out once, in the last variable. What is still unsolved there chooses its own.

The whole integrand is carried through each substitution, because its terms may diverge separately
and only cancel in a common variable. Splitting it is the last resort.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from sympy import Add, Basic, Dummy, Expr, Function, Mul, S, Symbol, cos, exp, log, oo, sin, zoo

from hellsym.expressions.arithmetic import divide, multiply, negate
from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.numerics.quadrature.shapes import slope, value_at
from hellsym.symbolic.integrals.moments import Moments
from hellsym.symbolic.integrals.rules import RULES
from hellsym.symbolic.integrals.substitutions import (
    EAGER,
    LATE,
    REPEATABLE,
    Change,
    Proposer,
    Shape,
    Substitution,
    shifted,
)
from hellsym.symbolic.integrals.terms import (
    Frame,
    Monomial,
    Stuck,
    Terms,
    as_formula,
    multiplied,
    ordered,
)
from hellsym.symbolic.signs.polynomials import compact

Answers = dict[Expr, Expr]
"""The integral of the density times each function, for the functions that have been solved."""

_MOST_FRAMES = 40  # a count, not a time, so that no answer depends on the machine


class Route(NamedTuple):
    """The rules followed so far, and whether the density alone may choose the next."""

    rules: tuple[Proposer, ...]
    eager: bool


class RouteSearch:
    """One attempt, with a limit on the changes of variable that it tries."""

    def __init__(self) -> None:
        self._frames = 0

    def start(self, density: Expr, functions: Sequence[Expr], frame: Frame) -> Answers:
        """Integrate the density times each function, first in x − c if it holds x only so."""
        functions = [f for f in functions if not _is_hopeless(density, f, frame)]
        if not functions:
            return {}
        roots, route = set(origins(density, frame.u)), Route((), True)
        answers: Answers = {}
        if len(roots) == 1 and S.Zero not in roots:
            answers = self._through(shifted(frame, *roots), density, functions, frame, route)
        if rest := [f for f in functions if f not in answers]:
            answers |= self._solve(density, rest, frame, route)
        for f in [f for f in rest if f not in answers]:
            with suppress(Stuck):
                answers[f] = self._by_kernels(density, f, frame)
        return answers

    def _solve(
        self, density: Expr, functions: Sequence[Expr], frame: Frame, route: Route
    ) -> Answers:
        path = route.rules
        answers: Answers = {}
        self._frames += 1
        if self._frames > _MOST_FRAMES:
            return answers
        tried: set[Change] = set()

        def unsolved() -> list[Expr]:
            return [f for f in functions if f not in answers]

        def follow(rules: Iterable[Proposer], monomials: Iterable[Monomial], eager: bool) -> None:
            shape = Shape(frame, monomials)
            for rule in rules:
                allowed = unsolved() and path.count(rule) <= (rule in REPEATABLE)
                for change in rule(shape) if allowed else ():
                    if change not in tried:
                        tried.add(change)
                        route = Route((*path, rule), eager)
                        answers.update(self._through(change, density, unsolved(), frame, route))

        with suppress(Stuck):
            weight = frame.factored(density)
            if route.eager:
                follow(EAGER, [weight[0]], True)
            moments = Moments(frame, RULES, lambda integrand: self._afresh(integrand, frame))
            products = {}
            for f in unsolved():
                with suppress(Stuck):
                    products[f] = multiplied(dict([weight]), frame.terms(f))
                    answers[f] = moments.total(products[f])
            for f in filter(products.__contains__, unsolved()):
                with suppress(Stuck):
                    answers[f] = self._inner_function(products[f], frame)
            for rules in (EAGER, LATE):
                if left := [m for f in unsolved() for m in products.get(f, ())]:
                    follow(rules, left, route.eager and rules is LATE)
        return answers

    def _through(
        self, change: Change, density: Expr, functions: Sequence[Expr], frame: Frame, route: Route
    ) -> Answers:
        total: Answers = dict.fromkeys(functions, S.Zero)
        for branch in change:
            inner, jacobian = frame_and_jacobian(frame, branch)
            part = (
                self._solve(multiply(density, jacobian), list(total), inner, route) if total else {}
            )
            total = {f: total[f] + value for f, value in part.items()}
        return total

    def _afresh(self, integrand: Expr, frame: Frame) -> Expr:
        answers = self._solve(S.One, [integrand], frame, Route((), False))
        if not answers:
            raise Stuck
        return answers[integrand]

    def _inner_function(self, terms: Terms, frame: Frame) -> Expr:
        """∫ h(g(u)) g′(u) du = ∫ h(v) dv, for a monotone g such as a distribution function."""
        u, v = frame.u, frame.v
        for g in _inner_functions(next(iter(terms)), frame):
            rate = derivative(g, u)
            if _special_functions(rate, frame):
                continue
            divisor = dict([frame.factored(1 / rate)])
            parts = (as_formula(multiplied({m: c}, divisor)) for m, c in terms.items())
            rests = list(
                takewhile(lambda e: u not in symbols_in(e), (p.xreplace({g: v}) for p in parts))
            )
            if len(rests) == len(terms) and (sign := frame.domain.sign(rate)):
                ends = [substitute(g, {u: end}) for end in (frame.lo, frame.hi)][::sign]
                if all(z in (oo, -oo) or not z.has(oo, -oo, S.NaN, zoo) for z in ends):
                    inner = Frame(v, ends[0], ends[1], frame.constants, None, frame.depth + 1)
                    return sign * self._afresh(Add(*rests), inner)
        raise Stuck

    def _by_kernels(self, density: Expr, f: Expr, frame: Frame) -> Expr:
        """Give each part of a mixture a route of its own."""
        groups: dict[Monomial, Terms] = {}
        product = multiplied(dict([frame.factored(density)]), frame.terms(f))
        for monomial, c in frame.opened(product).items():
            groups.setdefault(_kernel(monomial), {})[monomial] = c
        if len(groups) < 2:
            raise Stuck
        return Add(*(self._afresh(as_formula(group), frame) for group in groups.values()))


def frame_and_jacobian(frame: Frame, branch: Substitution) -> tuple[Frame, Expr]:
    """The frame that a change of variable leads to, and its Jacobian."""
    inner = frame.changed(branch.u, *branch.ends[:: branch.slope])
    return inner, branch.slope * derivative(branch.u, frame.v)


def _special_functions(e: Expr, frame: Frame) -> list[Expr]:
    """The functions of the variable that no substitution turns into a power."""
    found = (f for f in e.atoms(Function) if frame.varies(f))
    return [f for f in found if not isinstance(f, (exp, log, sin, cos))]


def _is_hopeless(density: Expr, f: Expr, frame: Frame) -> bool:
    """Whether a sum of special functions stays in a denominator, as in the score of a mixture."""

    def is_mixed(total: Expr) -> bool:
        special = _special_functions(total, frame)
        outside = frame.varies(total.xreplace(dict.fromkeys(special, Dummy())))
        return len(special) + outside > 1

    if not any(part.is_Add and is_mixed(part) for part in Mul.make_args(density)):
        return False
    with suppress(Stuck):
        return any(
            base.is_Add and k.is_negative and _special_functions(base, frame)
            for monomial in multiplied(dict([frame.factored(density)]), frame.terms(f))
            for base, k in monomial
        )
    return True


def _inner_functions(monomial: Monomial, frame: Frame) -> list[Expr]:
    """The special functions in a monomial, and the sums that no other rule will take apart."""
    found = {f for base, _ in monomial for f in base.atoms(Function) if frame.varies(f)}
    found = {f for f in found if not isinstance(f, (exp, log))}
    for base, k in monomial:
        line = frame.polynomial(base)
        if base.is_Add and not k.is_Integer and (line is None or len(line) > 3):
            found.add(base)
    return sorted(found, key=Basic.sort_key)


def _kernel(monomial: Monomial) -> Monomial:
    """What is left of a monomial when whole powers of algebraic bases are ignored."""
    kept = (
        (base, k if isinstance(base, exp) else k - k.as_coeff_Add()[0] // 1)
        for base, k in ordered(monomial)
    )
    return frozenset(factor for factor in kept if factor[1] is not S.Zero)


def origins(e: Expr, x: Symbol) -> Iterator[Expr]:
    """The roots of the largest affine parts of ``e``."""
    if x not in symbols_in(e):
        return
    if (rate := slope(e, x)) is None:
        for part in e.args:
            yield from origins(part, x)
    elif rate is not S.Zero:
        yield compact(divide(negate(value_at(e, x, S.Zero)), rate))
