"""The mass of a part of a piece, where it has no closed form.

These are an ``Integral`` and a ``Sum`` whose integrand is known to be a density: positive, and
analytic between the limits. That is what lets thousands of them be computed at once.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy
from sympy import Basic, Dummy, Expr, Function, Symbol, cos, default_sort_key, sin
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import outermost, substitute, symbols_in
from hellsym.functions import is_analytic
from hellsym.model.cumulative.predictors import standard_form
from hellsym.numerics.unevaluated import Integral, Sum
from hellsym.symbolic.regimes.pieces import Piece, within
from hellsym.symbolic.signs.domain import Domain

ArrayForm = tuple[Callable[..., Any], list[Expr], float]
"""A NumPy function, the formulas whose values it takes, and its relative error."""

ARRAY_ERROR = 1e-10


class _OnArrays(Expr):  # type: ignore[misc]
    """Only a substitution keeps this class. SymPy rebuilds a node through ``func``, as it does for
    a derivative or for one term of an expansion, and those integrands may be negative.
    """

    __slots__ = ()

    @property
    def func(self) -> type[Expr]:
        """The class of any integral or sum."""
        return Sum if isinstance(self, Sum) else Integral

    def with_weight(self, changed: Any, change: Callable[[Basic], Basic]) -> Any:
        """The result of a substitution, which is still a mass."""
        return type(self)(*changed.args) if type(changed) is self.func else changed

    def array_form(self) -> ArrayForm:
        """A NumPy function for the mass, and its arguments."""
        return self._form(as_log=False)

    def array_log_form(self) -> ArrayForm:
        """Likewise for the logarithm of the mass, which does not underflow."""
        return self._form(as_log=True)

    def _form(self, as_log: bool) -> ArrayForm:
        from hellsym.model.cumulative.areas import masses  # NumPy is slow to import

        symbols = sorted(symbols_in(self), key=default_sort_key)
        return partial(masses, self, tuple(symbols), as_log), symbols, ARRAY_ERROR


class MassIntegral(_OnArrays, Integral):
    """The integral of a density."""

    __slots__ = ()


class MassSum(_OnArrays, Sum):
    """The sum of probabilities."""

    __slots__ = ()


def unevaluated_mass(piece: Piece, x: Symbol, discrete: bool) -> Expr:
    """The mass of a piece, left as an integral or a sum."""
    standard = None if discrete else standard_form(piece.formula, x)
    lo, hi, density = standard.piece(piece) if standard else piece
    if x in symbols_in(lo) | symbols_in(hi):
        density = substitute(density, {x: (x := Dummy(x.name))})
    return (MassSum if discrete else MassIntegral)(density, (x, lo, hi))


def with_masses(formula: Expr, domain: Domain) -> Expr:
    """With each integral or sum of a positive, analytic formula as a mass.

    A normaliser that has no closed form is one. As a plain integral it would go to mpmath wherever
    floats fail, which a search far from the data cannot afford.
    """
    masses = {}
    for whole in formula.atoms(sympy.Integral, sympy.Sum):
        body, x, lo, hi = outermost(whole)
        discrete, known = isinstance(whole, sympy.Sum), symbols_in(whole) <= domain.ranges.keys()
        waves = () if lo.is_infinite or hi.is_infinite or discrete else (sin, cos)
        calls = (f for f in body.atoms(Function) if x in symbols_in(f) and type(f) not in waves)
        smooth = all(map(is_analytic, calls))
        if known and smooth and not isinstance(whole, _OnArrays) and not body.has(ExprWithLimits):
            own = Dummy(x.name)
            piece = Piece(lo, hi, substitute(body, {x: own}))
            if within(own, lo, hi, domain, discrete).sign(piece.formula) == 1:
                masses[whole] = unevaluated_mass(piece, own, discrete)
    return formula.xreplace(masses)
