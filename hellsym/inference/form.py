"""What quadrature needs to know about a density: its logarithm, and where it is not smooth.

A *switch* is an expression whose sign changes at a break point: a condition of a ``Piecewise``, the
argument of an ``Abs`` or a ``log``, the base of a power. Its zeros in θ, for x at a datum, are the
knots of the likelihood.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sympy import (
    Abs,
    Add,
    And,
    Expr,
    Function,
    Heaviside,
    Id,
    Max,
    Min,
    Mul,
    Not,
    Piecewise,
    Pow,
    S,
    Symbol,
    degree,
    exp,
    expand,
    log,
    sign,
)
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import log_derivative, symbols_in
from hellsym.inference.arrays import LogAbs, Points
from hellsym.inference.knots import zeros
from hellsym.model import Model
from hellsym.symbolic.signs.domain import Domain


def log_terms(e: Expr) -> list[Expr]:
    """Terms that add up to log |e|. A linear sum stays whole, since x − θ is best found at once."""
    e = e.replace(_is_polynomial_sum, lambda g: f if (f := g.factor()).is_Pow else g)
    if e.is_Mul:
        return [term for factor in e.args for term in log_terms(factor)]
    if isinstance(e, exp):
        z = e.args[0]
        return [z] if _is_affine(z) else list(Add.make_args(z))
    if e.is_Pow:
        return [e.exp * term for term in log_terms(e.base)]
    return [LogAbs(e)]


def _is_polynomial_sum(e: Expr) -> bool:
    """Whether ``e`` is a polynomial that may have factors: a sum, and not a linear one."""
    return bool(e.is_Add and not _is_affine(e) and e.is_polynomial())


def _is_affine(e: Expr) -> bool:
    return all(term.as_coeff_Mul()[1].is_Atom for term in Add.make_args(e))


def edges_of(s: Symbol, lo: Expr, hi: Expr) -> tuple[Expr, Expr]:
    """The two expressions that are not negative while ``s`` lies in [lo, hi]."""
    return S.One if lo.is_infinite else s - lo, S.One if hi.is_infinite else hi - s


def switches(e: Expr, domain: Domain) -> list[Expr]:
    """The switches of a density that may vanish inside the domain."""
    found = (part for term in log_terms(e) for g in _switches(term) for part in _factors(g))
    return [g for g in dict.fromkeys(found) if domain.sign(g) is None]


def _switches(e: Expr) -> Iterator[Expr]:
    if isinstance(e, Relational) and not (e.lhs.is_infinite or e.rhs.is_infinite):
        yield e.lhs - e.rhs
    elif isinstance(e, Abs | sign | Heaviside | log | LogAbs):
        yield e.args[0]
    elif isinstance(e, Max | Min):
        yield from (a - b for a, b in combinations(e.args, 2))
    elif e.is_Pow and not (e.exp.is_Integer and e.exp > 0):
        yield e.base
    if not hasattr(e, "limits"):
        for arg in e.args:
            yield from _switches(arg)


def _factors(g: Expr) -> Iterator[Expr]:
    """The factors at whose zeros ``g`` vanishes, each once, up to sign."""
    for corner in sorted(g.atoms(Abs, Max, Min), key=str)[:1]:
        sides = (corner.args[0], -corner.args[0]) if isinstance(corner, Abs) else corner.args
        for side in sides:
            yield from _factors(g.xreplace({corner: side}))
        return
    g = g.factor() if _is_polynomial_sum(g) else g.primitive()[1] if g.is_Add else g
    for factor in Mul.make_args(g):
        base = factor.base if factor.is_Pow else factor
        if base.is_Mul or base.is_Pow:
            yield from _factors(base)
        elif base.is_Add or base.is_Symbol or isinstance(base, log):
            yield -base if base.could_extract_minus_sign() else base


def summits(e: Expr, params: Iterable[Symbol]) -> list[Expr]:
    """The slopes of the logarithms of the terms of a mixture: each peaks where its own is 0."""
    terms = {term for g in e.atoms(Add) if not g.is_polynomial() for term in g.args}
    plain = [t for t in terms if all(isinstance(f, exp | log) for f in t.atoms(Function))]
    slopes = {log_derivative(t, s) for t in plain for s in params if not t.has(ExprWithLimits)}
    return sorted((g for g in slopes if symbols_in(g)), key=str)


class Term(NamedTuple):
    """A term of a log density: a factor ``free`` of x times one ``bound`` to it, ``where`` true."""

    free: Expr
    bound: Expr
    where: Boolean


class Form:
    """One factor of a model, taken apart."""

    def __init__(self, model: Model) -> None:
        self.model, x = model, model.x
        lo, hi = model.support
        for place in model.atoms:
            if symbols_in(place):
                raise Unsupported(
                    f"The atom at {place} moves with the parameters, so there is no likelihood "
                    "to integrate. Give it a fixed place."
                )
        inside = model.domain.extended(x, lo, hi)
        terms = [
            term for term in log_terms(model.density) if symbols_in(term) or model.density == 0
        ]
        self.switches = switches(model.density, inside)
        self.constants = [term for term in terms if symbols_in(term) <= {x}]
        """Terms of the log density that hold no parameter."""
        straight = all(g.is_polynomial(x) and degree(g, x) <= 1 for g in self.switches)
        varying = (term for term in terms if term not in self.constants)
        self.terms = [part for term in varying for part in _separated(term, x, S.true, straight)]
        """The other terms. A condition that holds at two data holds between them."""
        self.edges = edges_of(x, lo, hi)
        """What must not be negative at the least datum, and at the greatest."""
        self.switches += [g for m in model.atoms.values() for g in switches(m, model.domain)]
        sums = {g: t for _, t, _ in self.terms for g in _meetings(t, x) if inside.sign(g) is None}
        for bound in (t for _, t, _ in self.terms if isinstance(t, LogAbs)):
            for g in summits(bound.args[0], model.params):
                new = x in symbols_in(g) and len(symbols_in(g)) > 1 and not g.has(*sums)
                sums |= {g: bound} if new and inside.sign(g) is None else {}
        self.centres = list(sums)
        """Sums such as x − θ, near whose zeros a smooth likelihood may peak."""
        self.spikes = [g for g, term in sums.items() if not term.is_polynomial(x)]
        """Those centres at which each datum may raise a peak of its own."""
        self.hidden = [g for g in self.spikes if not sums[g].replace(LogAbs, Id).is_polynomial(x)]
        """Those spikes that may leave no trace a little way off, as in a mixture."""
        moving = [g for g in self.switches if x in symbols_in(g) and len(symbols_in(g)) > 1]
        mixed = any(isinstance(t, LogAbs) and t.args[0].is_Add for _, t, _ in self.terms)
        window = any(symbols_in(g) & symbols_in(h) != {x} for g, h in combinations(moving, 2))
        self.bumps = moving if mixed or window else []
        """The switches that may raise such a spike: in a mixture, or at the sides of a window."""

    def is_idle(self, g: Expr) -> bool:
        """Whether a switch ``g`` in x vanishes strictly inside a branch with a polynomial log."""
        x, conditions = self.model.x, {where for _, _, where in self.terms}
        if conditions <= {S.true}:
            return False
        root = {x: expand(x - g / g.diff(x))}  # where there are conditions, switches are straight
        borders = {r.lhs - r.rhs for where in conditions for r in where.atoms(Relational)}
        return all(border.xreplace(root).is_nonzero for border in borders) and all(
            bound.is_polynomial(x) or where.xreplace(root) is S.false
            for _, bound, where in self.terms
        )

    def is_kink(self, g: Expr) -> bool:
        """Whether the density is continuous and positive where the switch ``g`` vanishes."""
        x, seen = self.model.x, False
        for base, power in (p.args for p in self.model.density.atoms(Pow)):
            if symbols_in(power) and g in _factors(base) and self.model.domain.sign(power) is None:
                return False  # a cusp at the points tried may be a pole at others
        for point in self.model.domain.samples(4):
            values = {s: np.array([float(v)]) for s, v in point.items()}
            lo, hi = (Points(values).value(end) for end in self.model.support)
            for root in zeros(g, x, values, lo, hi)[0]:
                if lo < root < hi:
                    offsets = np.array([-1e-40, -1e-80, 1e-80, 1e-40])
                    near = Points(values, {x: (np.array([root]), offsets)})
                    if not np.ptp(near.log(self.model.density)) < 1e-9:
                        return False
                    seen = True
        return seen


def _separated(term: Expr, x: Symbol, where: Boolean, by_cases: bool) -> Iterator[Term]:
    free = Mul(*(f for f in Mul.make_args(term) if x not in symbols_in(f)))
    bound = Mul(*(f for f in Mul.make_args(term) if x in symbols_in(f)))
    if not (by_cases and isinstance(bound, LogAbs) and isinstance(bound.args[0], Piecewise)):
        yield Term(free, bound, where)
        return
    for formula, condition in (*bound.args[0].args, (S.Zero, S.true)):
        if (case := And(where, condition)) is not S.false:
            for part in log_terms(formula):
                yield from _separated(free * part, x, case, by_cases)
        where = And(where, Not(condition))


def _meetings(e: Expr, x: Symbol) -> list[Expr]:
    """The smallest sums in which x meets a parameter."""
    if x not in symbols_in(e) or len(symbols_in(e)) < 2:
        return []
    inner = [g for arg in e.args for g in _meetings(arg, x)]
    return inner or ([-e if e.could_extract_minus_sign() else e] if e.is_Add else [])
