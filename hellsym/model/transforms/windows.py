"""The part of a model between two bounds: truncated to it, or censored at them."""

from functools import cached_property
from itertools import compress
from typing import Any

from sympy import Eq, Expr, Max, Min, Piecewise, S

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import gap, with_own_variables
from hellsym.model.arguments import Arguments, Symbols
from hellsym.model.cumulative import cdf, survival
from hellsym.model.layout import Region, where
from hellsym.model.parametric import Observation, require_density, require_one_variable
from hellsym.model.ranges import rounded_inwards
from hellsym.model.reading import Names
from hellsym.model.transforms.inheritance import Transformed, arguments_of, transformed
from hellsym.model.validation import regions_of
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.regimes.splitting import Cell, regimes


class _Window(Observation):
    """A model on ranges that also hold the symbols of two bounds, and those bounds."""

    lower: Expr
    upper: Expr

    def __init__(self, model: Observation, lower: Any, upper: Any, params: Any, known: Any) -> None:
        names = Names(list(model.domain.ranges), model.x, lower, upper, params, known)
        if lower is None and upper is None:
            raise InvalidModel("Give at least one of the two bounds.")
        new = Symbols(names, model.x, params, known)
        for symbol in names.declared(known, "known").keys() - new.known.keys():
            if symbol in model.domain.ranges:
                raise InvalidModel(
                    f"known= gives a value to {symbol}, which the model holds already. Give it "
                    "the value first, with given()."
                )
        bounds = [None if end is None else names.value(end, "A bound") for end in (lower, upper)]
        lower, upper = new.put(names.pair(bounds, "The pair of bounds"))
        new.params, new.known = (
            {s: ends for s, ends in model.params.items() if s not in new.known} | new.params,
            {s: ends for s, ends in model.known.items() if s not in new.params} | new.known,
        )
        new.admit([(lower, upper)])
        counts = [s for s in new.known if model.discrete and s in (lower, upper)]
        domain = new.domain([*model.integers, *counts])
        self._declare(model.declared._replace(domain=domain, params=tuple(new.params)))
        self._set(lower=lower, upper=upper)
        self._check_overlap()

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """Where the mass of the whole model lies."""
        return regions_of(self.declared)

    def _check_overlap(self) -> None:
        """Refuse bounds that leave none of the density between them."""
        lo, hi = self.support
        lower, upper = self.lower, self.upper
        if self.discrete:
            lower, upper = rounded_inwards(lower, 1), rounded_inwards(upper, -1)
        pairs = [(lower, upper), (lo, upper), (lower, hi)]

        def obstacle(cell: Cell) -> tuple[Expr, Expr] | None:
            widths = (resolve(cell.put(gap(*pair)), cell.domain) for pair in pairs)
            slack = S.Half * int(self.discrete)
            empty = (cell.domain.decide(width + slack) <= 0 for width in widths)
            return next(compress(pairs, empty), None)

        for branch in regimes(self.domain, obstacle, self.domain.ranges):
            if branch.result is not None:
                raise InvalidModel(
                    f"None of the density lies between the bounds ({self.lower}, {self.upper})"
                    f"{where(branch.cell)}: that needs {branch.result[0]} < {branch.result[1]}. "
                    "Check the bounds, or narrow the ranges with params=."
                )

    def holds_its_atoms(self, side: int) -> bool:
        """Whether no atom lies beyond the lower (side 1) or the upper (−1) end of the support."""
        end = self.support[side < 0]
        margins = (side * (place - end) for place in self.atoms)
        return bool(end.is_infinite) or all(map(self.domain.nonnegative, margins))

    def arguments(self) -> Arguments:
        """The part of the model between the bounds, with its mass as it was."""
        lo, hi = self.support
        masses = {place: self._kept(place, mass) for place, mass in self.atoms.items()}
        return {
            **arguments_of(self.declared),
            "support": (
                self._tighter_end(lo, self.lower, 1),
                self._tighter_end(hi, self.upper, -1),
            ),
            "atoms": {place: mass for place, mass in masses.items() if mass != 0},
        }

    def _kept(self, place: Expr, mass: Expr) -> Expr:
        """An atom's mass where it lies between the bounds, and 0 where it does not."""

        def on(cell: Cell) -> Expr:
            domain = cell.domain
            pairs = ((self.lower, place), (place, self.upper))
            margins = (resolve(cell.put(gap(*pair)), domain) for pair in pairs)
            between = all(domain.nonnegative(m) or domain.decide(m) >= 0 for m in margins)
            return cell.put(mass) if between else S.Zero

        return joined(regimes(self.domain, on, self.params))

    def _tighter_end(self, end: Expr, bound: Expr, side: int) -> Expr:
        if bound.is_infinite or self.domain.nonnegative(side * (end - bound)):
            return end
        if self.domain.nonnegative(side * (bound - end)):
            return bound
        return (Max if side > 0 else Min)(end, bound)


def truncated(model: Observation, lower: Any, upper: Any, params: Any, known: Any) -> Arguments:
    """The part between the bounds, divided by its mass. A process is only watched for less long."""
    require_one_variable(model, "truncate")
    arguments = _Window(model, lower, upper, params, known).arguments()
    return {**arguments, "normalize": not model.intensity}


def censored(model: Observation, left: Any, right: Any, params: Any, known: Any) -> Transformed:
    """The part between the bounds, with the mass beyond each as an atom on it."""
    require_one_variable(model, "censor")
    require_density(model, "censor")
    window = _Window(model, left, right, params, known)
    arguments = window.arguments()
    x, atoms = model.x, arguments["atoms"]
    for bound, beyond, side in ((window.lower, cdf, 1), (window.upper, survival, -1)):
        if (mass := with_own_variables(beyond(window, bound, strict=True))) == 0:
            continue
        # A whole bound with mass beyond it lies on the support, unless that mass is an atom's.
        if model.discrete and window.domain.is_integer(bound) and window.holds_its_atoms(side):
            arguments["density"] += Piecewise((mass, Eq(x, bound)), (0, True))
        else:
            atoms[bound] = atoms.get(bound, S.Zero) + mass
    return transformed(model, arguments, {}, window.lower, window.upper)
