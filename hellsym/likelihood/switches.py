"""The formulas whose zeros matter to quadrature: where a density bends, and where it peaks.

A *switch* changes sign at a break point: it is a condition of a ``Piecewise``, the argument of an
``Abs`` or a ``log``, or the base of a power. A *centre* vanishes where a datum pulls hardest, as
x − θ does in Cauchy's density. A *summit* is the centre of one part of a mixture, which may be so
narrow that it leaves no trace a little way off. A *spike* is such a part of a prior.
"""

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import combinations

from sympy import (
    Abs,
    Add,
    Basic,
    Derivative,
    Expr,
    Function,
    Heaviside,
    Max,
    Min,
    Mul,
    Number,
    Piecewise,
    Pow,
    Symbol,
    asinh,
    atan,
    beta,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    gamma,
    log,
    numer,
    sign,
    sin,
    sinh,
    tan,
    tanh,
    together,
    total_degree,
)
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import log_derivative, symbols_in
from hellsym.expressions.private import DataFunction
from hellsym.functions import Phi

_ELEMENTARY = (exp, log, Abs, sign, sin, cos, tan, atan, sinh, cosh, tanh, asinh)
_LARGE = 10
"""A formula needs a number so large, or so small, to change within a tenth of its argument."""


@lru_cache(maxsize=512)
def switches(e: Basic) -> tuple[Expr, ...]:
    """The switches of a formula, factor by factor and up to sign.

    >>> from sympy.abc import t, x
    >>> switches(t * exp(-Abs(x - t)))
    (t - x,)
    """
    found = (part for g in _switches(e) for part in _factors(g))
    return tuple(dict.fromkeys(filter(_is_elementary, found)))


def _is_elementary(g: Expr) -> bool:
    """A sum of special functions, as under the root of a prior, is costly and has no zeros."""
    functions = [f for f in g.atoms(Function) if symbols_in(f)]
    return not g.has(ExprWithLimits) and all(isinstance(f, _ELEMENTARY) for f in functions)


def _switches(e: Basic) -> Iterator[Expr]:
    if e.is_Relational and not (e.lhs.is_infinite or e.rhs.is_infinite):
        yield e.lhs - e.rhs
    elif isinstance(e, Abs | sign | Heaviside | log):
        yield e.args[0]
    elif isinstance(e, Max | Min):
        yield from (a - b for a, b in combinations(e.args, 2))
    elif e.is_Pow and not (e.exp.is_Integer and e.exp > 0):
        yield e.base
    if not isinstance(e, ExprWithLimits):
        for arg in e.args:
            yield from _switches(arg)


def _factors(g: Expr) -> Iterator[Expr]:
    """The smooth factors at whose zeros ``g`` may vanish."""
    for corner in sorted(g.atoms(Abs, Max, Min, Piecewise), key=str)[:1]:
        if isinstance(corner, Piecewise):
            sides = [e for e, _ in corner.args if not e.is_infinite]
        else:
            sides = [corner.args[0], -corner.args[0]] if isinstance(corner, Abs) else corner.args
        for side in sides:
            yield from _factors(g.xreplace({corner: side}))
        return
    for factor in Mul.make_args(g):
        base = factor.base if factor.is_Pow else factor
        if base.is_Mul or base.is_Pow:
            yield from _factors(base)
        elif symbols_in(base) and (base.is_Add or base.is_Symbol or isinstance(base, log)):
            yield -base if base.could_extract_minus_sign() else base


@lru_cache(maxsize=512)
def centres(e: Basic, columns: frozenset[Symbol]) -> tuple[Expr, ...]:
    """The smallest sums in which a column meets a parameter."""
    held = symbols_in(e)
    if held <= columns or held.isdisjoint(columns) or isinstance(e, ExprWithLimits):
        return ()
    inner = tuple(dict.fromkeys(g for arg in e.args for g in centres(arg, columns)))
    if inner or not (e.is_Add and _is_elementary(e)):
        return inner
    return (-e if e.could_extract_minus_sign() else e,)


@lru_cache(maxsize=512)
def summits(e: Basic, params: Collection[Symbol]) -> tuple[Expr, ...]:
    """For each term of each mixture in a formula, what vanishes where that term peaks."""
    found: list[Expr] = []
    # An exponent, a shape and a smooth denominator, such as the logistic law's, are no mixtures.
    denominators = {f.base for f in e.atoms(Pow) if _is_written_negative(f.exp)}
    shapes = {z for f in e.atoms(exp, gamma, beta) for z in f.args}
    sums = e.atoms(Add) - shapes - {power.exp for power in e.atoms(Pow)}
    mixtures = (g for g in sums if g.has(Piecewise, Abs) or (_fades(g) and g not in denominators))
    factors = {factor.as_base_exp()[0] for factor in Mul.make_args(e)}
    for mixture in sorted(mixtures, key=str):
        if not any(_has_a_place(t, params, mixture not in factors) for t in mixture.args):
            continue
        for term in mixture.args:
            if own := centres(term, symbols_in(term) - {*params}):
                found += own
            elif not term.has(ExprWithLimits, DataFunction, Piecewise):
                found += [log_derivative(term, s) for s in params]
    found += spikes(e) if symbols_in(e) <= {*params} else ()
    free = (g for g in found if symbols_in(g) <= symbols_in(e))  # not from inside an integral
    return tuple(dict.fromkeys(g for g in free if symbols_in(g) & {*params} and _is_elementary(g)))


def _has_a_place(term: Expr, params: Collection[Symbol], is_inside: bool) -> bool:
    """Whether a term of a sum may peak in some parameter, as x·exp(−a − bz) does not.

    A step counts too if the sum ``is_inside`` a function, as a mean is: the data pull it both ways.
    """
    if not _is_elementary(term) or term.has(Piecewise, Abs, sign, Heaviside, Max, Min):
        return True
    for s in params:
        slope = log_derivative(term, s)
        turns = any(s in symbols_in(g) for g in _factors(numer(together(slope))))
        if turns or (is_inside and _fades(slope)):
            return True
    return False


def _is_written_negative(exponent: Expr) -> bool:
    """As −2 and −k − x are, but not 1 − k."""
    return all(term.as_coeff_Mul()[0].is_negative for term in Add.make_args(exponent))


@lru_cache(maxsize=512)
def spikes(prior: Basic) -> tuple[Expr, ...]:
    """What vanishes at each term of a sum that may be too narrow for a table to see.

    >>> from sympy.abc import t
    >>> spikes(exp(-t) + 1 / cosh(900 * t - 7))
    (900*t - 7,)
    """
    held, found = symbols_in(prior), set()
    terms = (term for g in prior.atoms(Add) for term in g.args)
    for factor in {f for term in terms for f in Mul.make_args(term) if symbols_in(f) <= held}:
        if _is_narrow(factor):
            alone = len(symbols_in(factor)) == 1
            lines = {g for g in factor.atoms(Add) if g.is_polynomial() and total_degree(g) == 1}
            slopes = {s: log_derivative(factor, s) for s in symbols_in(factor)}
            tops = {g for s, g in slopes.items() if s in symbols_in(numer(together(g)))}
            found |= lines if lines and alone else tops
    return tuple(sorted((g for g in found if symbols_in(g) and not g.has(Derivative)), key=str))


def _is_narrow(factor: Expr) -> bool:
    """A sum of functions is not asked about, since each of its own terms is."""
    base = factor.base if factor.is_Pow else factor
    if factor.has(ExprWithLimits, DataFunction) or (base.is_Add and base.has(Function)):
        return False
    numbers = (abs(number) for number in factor.atoms(Number) if number and number.is_finite)
    return _fades(factor) and any(max(n, 1 / n) >= _LARGE for n in numbers)


def _fades(e: Expr) -> bool:
    """Whether a formula has a part that may rise or fall within a short stretch, and then be flat.

    One over a square does, as in Student's density. One over a line has a pole instead.
    """
    below = (power.base for power in e.atoms(Pow) if power.exp.could_extract_minus_sign())
    squares = (p.exp.is_even for base in below if base.is_Add for p in base.atoms(Pow))
    return e.has(exp, cosh, tanh, atan, erf, erfc, Phi) or any(squares)
