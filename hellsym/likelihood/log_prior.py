"""The log of a prior, in a form that floats and samplers can evaluate.

A factor in one parameter is replaced by a table if it holds an integral or a sum, or if floats lose
its digits, as they do beside a removable 0/0.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from sympy import (
    Abs,
    Expr,
    Integral,
    Max,
    Min,
    Mul,
    Piecewise,
    Pow,
    Sum,
    Symbol,
    factor_terms,
    log,
    oo,
)
from sympy.core.relational import Relational

from hellsym.errors import HellsymError, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.functions import is_sayable
from hellsym.likelihood.interpolant import TOLERANCE, Interpolant, interpolate
from hellsym.likelihood.needs import indicated
from hellsym.likelihood.tables import Floats
from hellsym.numerics.arrays import with_errors
from hellsym.numerics.checked import checked_value, checked_values
from hellsym.numerics.logarithm import stable_log
from hellsym.numerics.rows import RowSum
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.regimes.degeneracies import zeros_and_poles
from hellsym.symbolic.signs.domain import Domain

_PROBES = 10.0 ** np.arange(-11, 12.0)
"""The distances from each cut at which the floats' rounding error is examined."""
_MOST_INTEGRATED = 2
"""With more parameters a posterior is sampled, and is good to three digits rather than six."""


class LogPrior(NamedTuple):
    """The log of the prior is ``formula`` plus each of the ``interpolants`` at its parameter."""

    formula: Expr
    interpolants: tuple[Interpolant, ...] = ()


@remembered(maxsize=64)
def log_prior_of(prior: Expr, domain: Domain, params: tuple[Symbol, ...]) -> LogPrior:
    """Take the log, with a table for each parameter whose own factor needs one."""
    factors, tables = list(_factors(prior)), []
    for symbol in (s for s in params if s not in domain.integers):
        own = [factor for factor in factors if symbols_in(factor) == {symbol}]
        if (table := _tabulated(Mul(*own), symbol, domain)) is not None:
            tables.append(table)
            factors = [factor for factor in factors if factor not in own]
    rest = Mul(*factors) if tables else prior
    return LogPrior(stable_log(rest, domain.nonnegative), tuple(tables))


@remembered(maxsize=64)
def without_costly(
    prior: Expr, domain: Domain, params: tuple[Symbol, ...]
) -> tuple[LogPrior, Expr]:
    """The log of a prior without its costly factors; and their product, or 1.

    A factor in one parameter has its table. But several integrals may cancel, and a table then
    needs them to many digits, which a sampled posterior does not.
    """
    cheap: list[Expr] = []
    costly: list[Expr] = []
    for factor in _factors(prior):
        count, symbols = len(factor.atoms(Integral, Sum)), symbols_in(factor)
        if len(symbols) > 1:
            is_costly = count > 0 or factor.has(RowSum)
        else:
            is_costly = bool(symbols) and count > 1 and len(params) > _MOST_INTEGRATED
        (costly if is_costly else cheap).append(factor)
    return log_prior_of(Mul(*cheap) if costly else prior, domain, params), Mul(*costly)


def _factors(e: Expr) -> Iterator[Expr]:
    """The factors of a product, with those that all the cases of a Piecewise share taken out."""
    for factor in Mul.make_args(e):
        if isinstance(factor, Piecewise):
            values = [factor_terms(value) for value, _ in factor.args]
            shared = set.intersection(*({*Mul.make_args(value)} for value in values))
            rests = (Mul(*(f for f in Mul.make_args(value) if f not in shared)) for value in values)
            yield from sorted(shared, key=str)
            yield Piecewise(*zip(rests, (case for _, case in factor.args), strict=True))
        else:
            yield factor


def _tabulated(factor: Expr, symbol: Symbol, domain: Domain) -> Interpolant | None:
    """The table of a factor's log; ``None`` if the formula will do, or if no table can be made."""
    if factor.is_rational_function(symbol) or any(indicated(factor)):
        return None
    ends = zip(domain.ranges[symbol], (-oo, oo), strict=True)
    alone = Domain({symbol: tuple(far if symbols_in(end) else end for end, far in ends)})
    with suppress(HellsymError):
        cuts, removable = _cuts(factor, symbol, alone)
        if (
            factor.has(Integral, Sum)
            or not is_sayable(factor)
            or _cancels(stable_log(factor, alone.nonnegative), symbol, sorted(cuts + removable))
        ):
            logarithm = log(abs(factor) if alone.sign(factor) == -1 else factor, evaluate=False)
            return interpolate(lambda at: checked_values(logarithm, {symbol: at}), symbol, cuts)
    return None


def _cuts(factor: Expr, symbol: Symbol, alone: Domain) -> tuple[list[float], list[float]]:
    """The ends of the stretches on which a factor is smooth; and where it is only 0/0."""

    def roots(formulas: Iterable[Expr]) -> set[Expr]:
        return {place for e in formulas for _, place in zeros_and_poles(e, alone)}

    switches = [e.lhs - e.rhs for e in factor.atoms(Relational)]
    switches += [e.args[0] for e in factor.atoms(Abs)]
    switches += [a - b for e in factor.atoms(Max, Min) for a, b in combinations(e.args, 2)]
    cuts = {*alone.ranges[symbol], *roots(switches)}
    inner = roots([factor, *(power.base for power in factor.atoms(Pow))]) - cuts
    removable = {place for place in inner if _has_value(factor, symbol, place)}
    return sorted(map(float, cuts | inner - removable)), sorted(map(float, removable))


def _has_value(factor: Expr, symbol: Symbol, place: Expr) -> bool:
    try:
        return checked_value(factor, {symbol: place}) != 0
    except Unsupported:
        return False


def _cancels(logarithm: Expr, symbol: Symbol, cuts: list[float]) -> bool:
    """Whether floats lose the digits of a log somewhere between the cuts."""
    places = np.concatenate([_probes(lo, hi) for lo, hi in pairwise(cuts)])
    values, errors = with_errors(logarithm, [symbol])(places)
    return not np.all(np.isfinite(values) & (errors < TOLERANCE * np.maximum(1, np.abs(values))))


def _probes(lo: float, hi: float) -> Floats:
    origins = [end for end in (lo, hi) if np.isfinite(end)] or [0.0]
    places = np.add.outer(origins, np.r_[-_PROBES, _PROBES] * min(1, hi - lo)).ravel()
    # Nearer to an end than this, the rounding of the parameter itself is all that would show.
    clear = np.abs(np.subtract.outer(places, origins)) >= 1e-6 * np.abs(origins)
    return np.asarray(places[(lo < places) & (places < hi) & clear.all(axis=1)])
