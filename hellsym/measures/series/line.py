"""The line θ + εu, Taylor coefficients along it, and series that reach a given power."""

from collections.abc import Iterator
from itertools import count

from sympy import Add, Dummy, Expr, Mul, S, Symbol, oo

from hellsym.engine.directions import Direction, along
from hellsym.expressions.calculus import log_derivative, size, substitute, symbols_in
from hellsym.symbolic.asymptotics.expansion import End
from hellsym.symbolic.asymptotics.scales import Scale, Series, TooShallow, largest, settled
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain

_MOST_TERMS = 64  # of any one Taylor series
_MOST_CANCELLATIONS = 12  # leading terms that cancel before a series is given up


class OutOfReach(Exception):
    """The series is established only for orders below ``limit``, or up to it if ``included``."""

    def __init__(self, limit: Expr, reason: str, advice: str, included: bool = False) -> None:
        super().__init__(reason)
        self.limit, self.reason, self.advice, self.included = limit, reason, advice, included


class Displacement:
    """A direction on one cell of the ranges, and the order up to which d² is wanted along it."""

    def __init__(self, direction: Direction, order: Expr, domain: Domain) -> None:
        self.direction, self.order, self.domain = direction, order, domain
        self.moving = frozenset(symbol for symbol, _ in direction)
        # The line is straight: a component that holds a parameter is not to be differentiated.
        names = {u: Dummy() for _, u in direction if self.moves(u)}
        self._frozen = tuple((symbol, names.get(u, u)) for symbol, u in direction)
        self._values = {name: u for u, name in names.items()}
        self._wider = domain
        for name in self._values:
            self._wider = self._wider.extended(name, -oo, oo)

    def moves(self, expr: Expr) -> bool:
        """Whether a formula holds a parameter that changes along the line."""
        return not self.moving.isdisjoint(symbols_in(expr))

    def room(self, power: Expr) -> int:
        """How many of ε^power, ε^(power+1), … are at least as large as ε^order."""
        return next(n for n in count() if self.domain.decide(power + n - self.order) > 0)

    def taylor(self, expr: Expr) -> Iterator[Expr]:
        """The coefficients of 1, ε, ε², … in a formula at θ + εu."""
        for n in count(1):
            yield substitute(expr, self._values)
            expr = tidy(along(expr, self._frozen) / n, self._wider)

    def log_ratio(
        self, density: Expr, x: Symbol, origin: Expr = S.Zero, shortened: bool = True
    ) -> Iterator[Expr]:
        """The coefficients of ε, ε², … in log(q/p), where x is measured from the origin."""
        moves = (*self._frozen, (x, -along(origin, self._frozen)))
        parts = [
            Add(*(u * log_derivative(factor, symbol) for symbol, u in moves))
            for factor in Mul.make_args(density)
        ]
        for n in count(2):
            if shortened:
                parts = [min(part, tidy(part, self._wider), key=size) for part in parts]
            yield substitute(Add(*parts), self._values)
            parts = [along(part, moves) / n for part in parts]


def exceeds(scale: Scale, power: Expr, domain: Domain) -> bool:
    """Whether a scale is proved smaller than u^power by more than logarithms."""
    if scale.growth:
        return settled(scale, Scale(power + 1), domain) == -1
    return domain.sign(scale.power - power) == 1


def series_past(end: End, expr: Expr, *powers: Expr) -> Series:
    """The series at an end, deep enough for its errors to exceed all the powers.

    Where no depth within reason will do, it is returned with the errors that stand in the way.
    """
    domain, depth, failures = end.domain, 2, 0

    def short(error: Scale) -> bool:
        return not all(exceeds(error, power, domain) for power in powers)

    while True:
        try:
            series = end.series(expr, depth)
        except TooShallow:
            if (failures := failures + 1) > _MOST_CANCELLATIONS:
                end.leading(expr)  # refuses
            depth += 1
            continue
        steps = [1] if any(map(short, series.errors)) else []
        for error in filter(short, series.errors):
            # Each further term gains about as much as the earlier ones did.
            gains = [(error.power - top.power) / depth for top in largest(series.terms, domain)]
            reach = (error._replace(power=error.power + (_MOST_TERMS - depth) * g) for g in gains)
            if depth >= _MOST_TERMS or (gains and all(map(short, reach))):
                return series
            ratios = ((power - error.power) / gain for gain in gains[:1] for power in powers)
            steps += [min(depth, int(ratio) + 1) for ratio in ratios if ratio.is_Rational]
        if not steps:
            return series
        depth += max(steps)


def is_plain(scale: Scale) -> bool:
    """Whether a scale is a power times a whole power of the logarithm."""
    whole = scale.logs.is_Integer and scale.logs >= 0
    return bool(whole and scale.loglogs is S.Zero and not scale.growth)
