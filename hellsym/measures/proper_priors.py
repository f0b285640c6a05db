"""A proper prior on the one parameter of a model, from a formula or from a distribution."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from sympy import Expr, S, Symbol

from hellsym.engine.analysis import check_parameters
from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.measures.answers import NoSuchMeasure, answer
from hellsym.measures.joint import on_prior
from hellsym.measures.overlay import positive_pieces
from hellsym.model import AnyModel, Model, require_one_variable
from hellsym.model.checks import check_sign
from hellsym.model.layout import Region, layout_in, where
from hellsym.model.ranges import common_ranges
from hellsym.priors.reading import PriorLike, read_prior_with_constants
from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.integrals.definite import (
    diverges,
    expected,
    holds_integral,
    total,
    unevaluated,
)
from hellsym.symbolic.regimes.pieces import Piece, pieces, resolve
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import powers


class ProperPrior:
    """A prior. Its own symbols, such as the shape of a gamma prior, join the model's constants."""

    def __init__(self, model: AnyModel, prior: PriorLike, interest: Any = None) -> None:
        check_parameters(model)
        if len(model.params) > 1:
            raise Unsupported(
                "This is defined for one parameter, and the model has "
                f"{', '.join(map(str, model.params))}. Give the others values with model.given, "
                "or declare them in known=."
            )
        ((self.theta, self.range),) = model.params.items()
        self.source, own = read_prior_with_constants(model, prior, interest)
        if isinstance(self.source, Model):
            _require_continuous(self.source, self.theta)
        elif self.theta not in symbols_in(self.source) and own.ranges:
            raise InvalidModel(
                f"The prior {self.source} does not hold the parameter {self.theta}. Write it as a "
                f"density in {self.theta}; 1 is a flat prior."
            )
        self.domain = common_ranges(model.domain.replaced(ranges=model.known, facts=()), own)

    def answer(self, work: Callable[[Cell, Sequence[Piece]], Expr]) -> Expr:
        """Do ``work`` with the pieces of the normalised prior, on every regime of the constants."""
        return paper_form(answer([Cell(self.domain)], lambda cell: work(cell, self._pieces(cell))))

    def _pieces(self, cell: Cell) -> list[Piece]:
        theta, domain = self.theta, cell.domain
        lo, hi = map(cell.put, self.range)
        if isinstance(self.source, Model):
            found = positive_pieces(layout_in(theta, self.source, cell))
            start, end = found[0].lo, found[-1].hi
            for margin in ([] if start == lo else [start - lo]) + ([] if end == hi else [hi - end]):
                if not domain.nonnegative(margin) and domain.decide(margin) < 0:
                    raise InvalidModel(
                        f"The prior has mass on ({start}, {end}){where(cell)}, beyond the range "
                        f"({lo}, {hi}) of {theta}. Cut it to that range with prior.truncate."
                    )
            return found
        if cell.put(self.source).has(S.NaN, S.ComplexInfinity):
            raise InvalidModel(f"The prior {self.source} has no value{where(cell)}.")
        parts = [p for p in pieces(cell.put(self.source), theta, lo, hi, domain) if p.formula != 0]
        if not parts:
            raise InvalidModel(
                f"The prior {self.source} is 0 on the whole range of {theta}{where(cell)}. "
                "Give a density; 1 is a flat prior."
            )
        region = Region(cell, theta, False, tuple(parts), {})
        for start, end, formula in parts:
            _require_positive(formula, theta, domain.extended(theta, start, end))
        mass = expected([(part, S.One) for part in parts], theta, domain)
        if diverges(mass):
            raise NoSuchMeasure(
                f"The prior {self.source} is improper on ({lo}, {hi}){where(cell)}, so nothing can "
                "be averaged over it. Give a proper prior, or cut this one to a narrower range "
                "with Piecewise."
            )
        return [Piece(a, b, p / mass) for a, b, p in positive_pieces(region)]


def _require_continuous(prior: Model, theta: Symbol) -> None:
    require_one_variable(prior, "A prior for one parameter")
    if prior.discrete or prior.atoms:
        raise Unsupported(
            f"The prior {'is discrete' if prior.discrete else 'has an atom'}. Give one that has a "
            f"density in {theta}."
        )


def _require_positive(formula: Expr, theta: Symbol, inside: Domain) -> None:
    """Refuse a negative prior, but let its own constants be split by sign first."""
    if not inside.nonnegative(formula):
        for base in powers(formula, inside):
            if theta not in symbols_in(base):
                inside.decide(base)
        check_sign(formula, inside, "The prior")


def mean(prior: Sequence[Piece], f: Expr, theta: Symbol, domain: Domain) -> Expr:
    """∫ f·π; ±oo or nan where it diverges. If f cannot be analysed, quadrature judges that."""
    if theta not in symbols_in(f):
        return resolve(f, domain)
    if not holds_integral(f, theta):
        with suppress(Unsupported):
            parts = on_prior(f, prior, theta, domain)
            return expected(parts, theta, domain, mass=S.One if len(parts) == 1 else None)
    return total((unevaluated(p * f, theta, lo, hi) for lo, hi, p in prior), domain)
