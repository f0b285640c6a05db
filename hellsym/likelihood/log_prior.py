"""The log of a prior, in a form that floats and samplers can evaluate.

A factor in one parameter is replaced by a table if floats lose its digits, as they do beside a
removable 0/0, or if it holds an integral or a sum, which no sampler has.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from sympy import (
    Abs,
    Add,
    Derivative,
    Dummy,
    Expr,
    Function,
    Integral,
    Max,
    Min,
    Mul,
    Piecewise,
    Pow,
    S,
    Sum,
    Symbol,
    default_sort_key,
    factor_terms,
    log,
    oo,
    sift,
)
from sympy.core.relational import Relational

from hellsym.errors import HellsymError, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.functions import is_sayable
from hellsym.likelihood.interpolant import Interpolant, interpolate
from hellsym.likelihood.needs import indicated
from hellsym.likelihood.switches import spikes
from hellsym.likelihood.tables import Floats
from hellsym.numerics.arrays import with_errors
from hellsym.numerics.checked import checked_value, checked_values
from hellsym.numerics.hurried import hurried
from hellsym.numerics.logarithm import stable_log
from hellsym.numerics.logarithm.knowledge import is_steep
from hellsym.numerics.rows import RowSum
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.regimes.degeneracies import zeros_and_poles
from hellsym.symbolic.signs.domain import Domain

_PROBES = 10.0 ** np.arange(-11, 12.0)
"""The distances from each cut at which the floats' rounding error is examined."""
_FINE, _ROUGH = 1e-7, 1e-3
"""The relative errors of tables. A sampler's own error is larger than either."""


class LogPrior(NamedTuple):
    """The log of the prior is ``formula`` plus each of the ``interpolants`` at its parameter."""

    formula: Expr
    interpolants: tuple[Interpolant, ...] = ()


@remembered(maxsize=64)
def log_prior_of(prior: Expr, domain: Domain, params: tuple[Symbol, ...]) -> LogPrior:
    """Take the log, with a table for each parameter whose own factor needs one."""
    factors, tables = list(_factors(prior)), []
    for symbol in (s for s in params if s not in domain.integers):
        own = [f for f in factors if symbols_in(f) == {symbol}]
        own = [f for f in own if f.has(Integral, Sum) or not _sums_over_rows(f)]
        if (table := _tabulated(Mul(*own), symbol, domain)) is not None:
            tables.append(table)
            factors = [factor for factor in factors if factor not in own]
    rest = Mul(*factors) if tables else prior
    return LogPrior(stable_log(rest, domain.nonnegative), tuple(tables))


@remembered(maxsize=64)
def without_costly(
    prior: Expr, domain: Domain, params: tuple[Symbol, ...], precise: bool = False
) -> tuple[LogPrior, Expr]:
    """The log of a prior without its costly factors; and their product, or 1.

    They are those with integrals or sums, which a posterior evaluates only where it has mass. If it
    must be ``precise``, so are those with functions of several parameters, whose terms may cancel.
    """

    def is_costly(factor: Expr) -> bool:
        symbols = symbols_in(factor)
        long = _sums_over_rows(factor) or (precise and len(symbols) > 1 and factor.has(Function))
        long &= isinstance(factor, Piecewise) or not any(indicated(factor))
        return long or bool(symbols and factor.has(Integral, Sum, Derivative))

    costly, others = sift(_factors(prior), is_costly, binary=True)
    if not costly:
        return log_prior_of(prior, domain, params), S.One

    def smooths(factor: Expr) -> bool:
        """As 1/Γ(n) does a sum of Γ(n + x). A new steep sum may have a spike between nodes."""
        new_sums = factor.atoms(Add) - Mul(*costly).atoms(Add)
        plain = is_steep(factor) and not any(map(is_steep, new_sums))
        return plain and symbols_in(factor) <= symbols_in(Mul(*costly))

    beside, cheap = sift(others, smooths, binary=True)
    cheap += (_where_positive(factor) for factor in costly if isinstance(factor, Piecewise))
    return log_prior_of(Mul(*cheap), domain, params), Mul(*costly, *beside)


def _sums_over_rows(factor: Expr) -> bool:
    """Whether each value takes all the rows of a design. mpmath would take minutes for a table."""
    return any(map(symbols_in, factor.atoms(RowSum)))


def _where_positive(cases: Piecewise) -> Expr:
    """1 or 0. A lattice would take a case of 0 for a failure, and bridge it."""
    return Piecewise(*((int(value != 0), case) for value, case in cases.args))


def _factors(e: Expr) -> Iterator[Expr]:
    """The factors of a product, with those that all the cases of a Piecewise share taken out."""
    for factor in Mul.make_args(e):
        if isinstance(factor, Piecewise):
            values = [_factored(value) for value, _ in factor.args]
            shared = set.intersection(*({*Mul.make_args(value)} for value in values))
            rests = (Mul(*(f for f in Mul.make_args(value) if f not in shared)) for value in values)
            yield from sorted(shared, key=str)
            yield Piecewise(*zip(rests, (case for _, case in factor.args), strict=True))
        else:
            yield factor


def _factored(e: Expr) -> Expr:
    """SymPy would build each integral anew, without the density that it carries."""
    names = {whole: Dummy() for whole in sorted(e.atoms(Integral, Sum), key=default_sort_key)}
    return factor_terms(e.xreplace(names)).xreplace({name: whole for whole, name in names.items()})


def _tabulated(factor: Expr, symbol: Symbol, domain: Domain) -> Interpolant | None:
    """The table of a factor's log; ``None`` if the formula must do."""
    if factor.is_rational_function(symbol) or any(indicated(factor)):
        return None
    ends = zip(domain.ranges[symbol], (-oo, oo), strict=True)
    alone = Domain({symbol: tuple(far if symbols_in(end) else end for end, far in ends)})
    size = abs(factor) if alone.sign(factor) == -1 else factor
    if factor.has(Integral, Sum):
        return _table_of_integrals(size, symbol, alone)
    with suppress(HellsymError):
        cuts, suspects = _cuts(factor, symbol, alone)
        logarithm = stable_log(factor, alone.nonnegative)
        if not is_sayable(factor) or _cancels(logarithm, symbol, _floats(cuts | suspects)):
            cuts |= {place for place in suspects if not _has_value(factor, symbol, place)}
            exact = log(size, evaluate=False)
            return interpolate(
                lambda at: checked_values(exact, {symbol: at}), symbol, _floats(cuts), _FINE
            )
    return None


def _table_of_integrals(factor: Expr, symbol: Symbol, alone: Domain) -> Interpolant:
    """From floats, since mpmath takes a thousand times as long for an integral."""
    (lo, hi), (cuts, suspects) = alone.ranges[symbol], _cuts(factor, symbol, alone)
    # A determinant of integrals may vanish, unseen, where a shape of 0 gives a simpler law.
    places = _floats(cuts | suspects | {Max(lo, Min(hi, 0))})

    positive = frozenset(filter(alone.nonnegative, [symbol]))
    in_floats = with_errors(stable_log(hurried(factor, positive), alone.nonnegative), [symbol])

    def table(tolerance: float) -> Interpolant:
        def logs(at: Floats) -> Floats:
            values, errors = in_floats(at)
            if (lost := at[~(errors < tolerance)]).size:
                raise Unsupported(f"floats lose its digits near {lost[0]:.6g}")
            return np.asarray(values)

        return interpolate(logs, symbol, places, tolerance)

    with suppress(Unsupported):
        return table(_FINE)
    try:
        return table(_ROUGH)
    except Unsupported as error:
        raise Unsupported(
            f"The prior's factor in {symbol} has no closed form, and a sampler can have no table "
            f"of it: {error}. Narrow the range of {symbol}, or use posterior."
        ) from None


def _floats(places: set[Expr]) -> list[float]:
    return sorted(map(float, places))


def _cuts(factor: Expr, symbol: Symbol, alone: Domain) -> tuple[set[Expr], set[Expr]]:
    """The ends of a factor's range and cases, and its spikes; and its zeros, poles and 0/0s."""

    def roots(formulas: Iterable[Expr]) -> set[Expr]:
        return {place for e in formulas for _, place in zeros_and_poles(e, alone)}

    switches = [e.lhs - e.rhs for e in factor.atoms(Relational)]
    switches += [e.args[0] for e in factor.atoms(Abs)]
    switches += [a - b for e in factor.atoms(Max, Min) for a, b in combinations(e.args, 2)]
    cuts = {*alone.ranges[symbol], *roots([*switches, *spikes(factor)])}
    return cuts, roots([factor, *(power.base for power in factor.atoms(Pow))]) - cuts


def _has_value(factor: Expr, symbol: Symbol, place: Expr) -> bool:
    try:
        return checked_value(factor, {symbol: place}) != 0
    except Unsupported:
        return False


def _cancels(logarithm: Expr, symbol: Symbol, cuts: list[float]) -> bool:
    """Whether floats lose the digits of a log somewhere between the cuts."""
    places = np.concatenate([_probes(lo, hi) for lo, hi in pairwise(cuts)])
    values, errors = with_errors(logarithm, [symbol])(places)
    return not np.all(np.isfinite(values) & (errors < _FINE * np.maximum(1, np.abs(values))))


def _probes(lo: float, hi: float) -> Floats:
    origins = [end for end in (lo, hi) if np.isfinite(end)] or [0.0]
    places = np.add.outer(origins, np.r_[-_PROBES, _PROBES] * min(1, hi - lo)).ravel()
    # Nearer to an end than this, the rounding of the parameter itself is all that would show.
    clear = np.abs(np.subtract.outer(places, origins)) >= 1e-6 * np.abs(origins)
    return np.asarray(places[(lo < places) & (places < hi) & clear.all(axis=1)])
