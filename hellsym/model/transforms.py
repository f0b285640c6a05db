"""Models from models. Each function returns the arguments of a new ``Model``, checked afresh."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any

from sympy import Add, Expr, Heaviside, Max, Min, S, Symbol, oo

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import gap, substitute, symbols_in, with_own_variables
from hellsym.model.arguments import Symbols, by_place
from hellsym.model.layout import layout, where
from hellsym.model.points import read_values
from hellsym.model.ranges import sliced
from hellsym.model.reading import Names
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals.definite import definite
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Range

if TYPE_CHECKING:
    from hellsym.model.declaration import Model

Arguments = dict[str, Any]


def _arguments(model: Model, values: Mapping[Symbol, Expr] | None = None) -> Arguments:
    def put(expr: Expr) -> Expr:
        return substitute(expr, values or {})

    def ranges(entries: Mapping[Symbol, Range]) -> dict[Symbol, Range]:
        kept = {s: ends for s, ends in entries.items() if s not in (values or {})}
        return {s: (put(lo), put(hi)) for s, (lo, hi) in kept.items()}

    return {
        "density": put(model.density),
        "x": model.x,
        "support": tuple(map(put, model.support)),
        "params": ranges(model.params),
        "known": ranges(model.known),
        "discrete": model.discrete,
        "atoms": by_place((put(place), put(mass)) for place, mass in model.atoms.items()),
        "integer": list(model.integers.difference(values or {})),
    }


def given(model: Model, values: Mapping[Any, Any]) -> Arguments:
    """Values for some symbols. Their ranges pass on to the symbols that were linked to them."""
    values = read_values(model, values)
    for symbol in model.integers.intersection(values):
        if not symbols_in(values[symbol]) and not values[symbol].is_Integer:
            raise InvalidModel(f"{symbol} is a whole number, and {values[symbol]} is not.")
    ranges = sliced(model.domain, values).ranges
    arguments = _arguments(model, values)
    for role in ("params", "known"):
        arguments[role] = {symbol: ranges[symbol] for symbol in arguments[role]}
    return arguments


def reparametrized(model: Model, old: Mapping[Any, Any], params: Any, known: Any) -> Arguments:
    """New parameters stand where the first of those that they replace stood."""
    names = Names(list(model.domain.ranges), model.x, old, params, known)
    new = names.declared(params, "params")
    values = read_values(model, old, names)
    arguments = _arguments(model, values)
    kept = {s: ends for s, ends in arguments["params"].items() if s not in new}
    order = [t for s in model.params for t in ([s] if s in kept else new)]
    arguments["params"] = {symbol: {**kept, **new}[symbol] for symbol in [*order, *new]}
    known = {**arguments["known"], **names.declared(known, "known")}
    arguments["known"] = {s: ends for s, ends in known.items() if s not in new}
    return arguments


class _Window:
    """A model seen between two bounds, with the symbols that the bounds bring."""

    def __init__(self, model: Model, lower: Any, upper: Any, params: Any, known: Any) -> None:
        names = Names(list(model.domain.ranges), model.x, lower, upper, params, known)
        if lower is None and upper is None:
            raise InvalidModel("Give at least one of the two bounds.")
        new = Symbols(names, model.x, params, known)
        bounds = [None if end is None else names.value(end, "A bound") for end in (lower, upper)]
        self.lower, self.upper = new.put(names.pair(bounds, "The pair of bounds"))
        new.params, new.known = (
            {s: ends for s, ends in model.params.items() if s not in new.known} | new.params,
            {s: ends for s, ends in model.known.items() if s not in new.params} | new.known,
        )
        new.admit([(self.lower, self.upper)])
        self.model, self.params, self.known = model, new.params, new.known
        self.domain = new.domain(model.integers)
        self._check_overlap()

    def _check_overlap(self) -> None:
        """Refuse bounds that leave none of the density between them."""
        lo, hi = self.model.support
        pairs = [(self.lower, self.upper), (lo, self.upper), (self.lower, hi)]

        def obstacle(cell: Cell) -> tuple[Expr, Expr] | None:
            widths = (resolve(cell.put(gap(*pair)), cell.domain) for pair in pairs)
            slack = S.Half * int(self.model.discrete)
            empty = (cell.domain.decide(width + slack) <= 0 for width in widths)
            return next(compress(pairs, empty), None)

        for branch in regimes(self.domain, obstacle, self.domain.ranges):
            if branch.result is not None:
                raise InvalidModel(
                    f"None of the density lies between the bounds ({self.lower}, {self.upper})"
                    f"{where(branch.cell)}: that needs {branch.result[0]} < {branch.result[1]}. "
                    "Check the bounds, or narrow the ranges with params=."
                )

    def arguments(self) -> Arguments:
        """The part of the model between the bounds, with its mass as it was."""
        lo, hi = self.model.support
        atoms = {
            place: mass
            for place, mass in self.model.atoms.items()
            if not self.beyond(place, self.lower, -1) and not self.beyond(place, self.upper, 1)
        }
        return {
            **_arguments(self.model),
            "support": (self._inner(lo, self.lower, 1), self._inner(hi, self.upper, -1)),
            "params": self.params,
            "known": self.known,
            "atoms": atoms,
        }

    def beyond(self, place: Expr, bound: Expr, side: int) -> bool:
        """Whether a place lies strictly above (side 1) or below (side −1) a bound."""
        return not self.domain.nonnegative(side * (bound - place)) and (
            self.domain.decide(side * (place - bound)) > 0
        )

    def _inner(self, end: Expr, bound: Expr, side: int) -> Expr:
        if bound.is_infinite or self.domain.nonnegative(side * (end - bound)):
            return end
        if self.domain.nonnegative(side * (bound - end)):
            return bound
        return (Max if side > 0 else Min)(end, bound)

    def tail(self, bound: Expr, side: int) -> Expr:
        """The mass strictly above (side 1) or below (side −1) a bound."""
        model = self.model

        def mass(cell: Cell) -> Expr:
            domain, edge, region = cell.domain, cell.put(bound), layout(model, cell)
            beyond = Heaviside(side * (model.x - edge), 0)
            parts = [w for at, w in region.atoms.items() if domain.decide(side * (at - edge)) > 0]
            for lo, hi, formula in region.pieces:
                parts.append(definite(formula * beyond, model.x, lo, hi, domain, model.discrete))
            return with_own_variables(tidy(Add(*parts), domain))

        return joined(regimes(self.domain, mass, self.params))


def truncated(model: Model, lower: Any, upper: Any, params: Any, known: Any) -> Arguments:
    """The part between the bounds, divided by its mass."""
    return {**_Window(model, lower, upper, params, known).arguments(), "normalize": True}


def censored(model: Model, left: Any, right: Any, params: Any, known: Any) -> Arguments:
    """The part between the bounds, with the mass beyond each as an atom on it."""
    window = _Window(model, left, right, params, known)
    arguments = window.arguments()
    atoms = arguments["atoms"]
    for bound, side in ((window.lower, -1), (window.upper, 1)):
        if bound not in (oo, -oo) and (mass := window.tail(bound, side)) != 0:
            atoms[bound] = atoms.get(bound, S.Zero) + mass
    return arguments
