"""Formulas that keep their digits beside an end of the region.

At shape 0.1, a threshold θ lies within 1e-30 of the least datum x with probability 0.001, and a
float cannot tell the two apart. So a value is kept as an *anchor* and the log of its distance from
it. A sum such as x − θ, which may vanish at an anchor, is a *margin*. Where its terms cancel, it is
taken at the anchor, where rounding is read as 0, and its slope times the distance is added.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sympy import (
    Abs,
    Add,
    Basic,
    Dummy,
    Expr,
    Function,
    Mul,
    Ne,
    Piecewise,
    Pow,
    S,
    Symbol,
    exp,
    log,
    oo,
)
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import derivative, symbols_in
from hellsym.functions.logarithms import log1p, log1p_ratio, log_abs, log_abs1p
from hellsym.functions.record import choose
from hellsym.numerics.arrays import on_arrays, with_errors

Array: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)
ONLY = np.zeros(1, int)
"""The index of the samples, where there is only one."""
_TINY, _HUGE = float(np.finfo(float).tiny), float(np.finfo(float).max)
_CANCELS, _CANCELS_IF_SAMPLED = 1e-5, 1e-9
"""A margin that is a smaller share of its terms has too few digits left. Quadrature needs 11. With
three parameters a posterior is sampled and needs 7, which spares the rows that cancel by chance."""
_SHORT = 6
"""A sum with more symbols is a regression's plane, which is a margin only if it is an edge."""
_GAUSS = (0.5 - 12**-0.5, 0.5 + 12**-0.5)
"""The mean of the slopes at these shares of a short step gives its rise to within rounding."""
_ROUNDING = 4 * EPSILON
"""An anchor is a rounded root: a margin that is a smaller share of its terms there is 0."""


@dataclass(frozen=True)
class Anchored:
    """The values anchor + side·exp(log_distance). The three arrays broadcast."""

    anchor: Array
    side: Array
    log_distance: Array

    @classmethod
    def at(cls, anchor: Array, offset: Array | float = 0.0) -> "Anchored":
        """The values anchor + offset."""
        offset = offset + np.zeros(np.shape(anchor))
        return cls(np.asarray(anchor), np.copysign(1, offset), np.log(np.abs(offset)))

    @cached_property
    def offset(self) -> Array:
        """The signed distance from the anchor."""
        return np.asarray(self.side * np.exp(self.log_distance))

    @cached_property
    def value(self) -> Array:
        """The nearest floats."""
        return np.asarray(self.anchor + self.offset)

    @cached_property
    def log_size(self) -> Array:
        """log |value|. It is right even where the value itself rounds to 0, to 1 or to infinity."""
        plain, share = np.log(np.abs(self.value)), self.offset / self.anchor
        if (beside_one := (np.abs(self.anchor) == 1) & (np.abs(share) < 0.5)).any():
            plain = np.where(beside_one, np.log1p(share), plain)
        return np.where((self.anchor == 0) | (plain == np.inf), self.log_distance, plain)

    @cached_property
    def column(self) -> "Anchored":
        """With a new last axis, to broadcast against the rows of the data."""
        return self.each(lambda a: a[..., None])

    def log_distance_from(self, origin: Array | float) -> Array:
        """Also where the values overflow."""
        plain = np.log(np.abs(self.anchor - origin + self.offset))
        return np.where(plain < np.inf, plain, self.log_distance)

    def __getitem__(self, rows: Array | slice) -> "Anchored":
        return self.each(lambda a: a[rows])

    def each(self, change: Callable[[Array], Array]) -> "Anchored":
        """With every array indexed or reshaped alike."""
        return Anchored(change(self.anchor), change(self.side), change(self.log_distance))


AnchoredPoint: TypeAlias = Mapping[Symbol, Anchored]


@lru_cache(maxsize=512)
def formulas(
    exprs: tuple[Basic, ...], params: frozenset[Symbol], edges: frozenset[Expr] = frozenset()
) -> "Formulas":
    """Compile formulas in some parameters and some columns, whose last axis runs over rows.

    Every short algebraic sum that holds a parameter is a margin, and so is each of the ``edges``.

    >>> from sympy.abc import t, x
    >>> near = {t: Anchored(np.array([3.0]), np.array([-1]), np.array([-5000.0]))}
    >>> with np.errstate(all="ignore"):
    ...     formulas((log(x - t),), frozenset([t]))(near, {x: np.array([3.0, 4.0])})
    [array([-5000.,     0.])]
    """
    return Formulas(exprs, params, edges)


class Formulas:
    """Formulas in which each margin, its log and the log of each parameter are inputs."""

    def __init__(
        self, exprs: Sequence[Basic], params: Collection[Symbol], edges: Collection[Expr]
    ) -> None:
        self._params, self._edges = frozenset(params), frozenset(edges)
        self._inputs: dict[Expr, tuple[Symbol, Symbol]] = {}
        """For a margin or a parameter, the symbols that stand for it and for its log."""
        self._rewritten = cache(self._rewrite)
        self._exprs = [self._rewritten(e) for e in exprs]
        used = {symbol for e in self._exprs for symbol in symbols_in(e)}
        of_params = {
            s for e, pair in self._inputs.items() if symbols_in(e) <= self._params for s in pair
        }
        short = of_params | self._params
        self._symbols = sorted(used, key=lambda s: (s not in short, s.sort_key()))
        self._sources = {
            e: None if e.is_Symbol else _Margin(e, self._params, self._edges)
            for e, symbols in self._inputs.items()
            if used.intersection(symbols[e.is_Symbol :])
        }
        self._bare = used & self._params
        self._plain = on_arrays(self._exprs, self._symbols)

    def __call__(self, places: AnchoredPoint, columns: Mapping[Symbol, Array]) -> list[Array]:
        """The value of each formula."""
        return list(self._plain(*self._arguments(places, columns)))

    def evaluate(
        self, places: AnchoredPoint, columns: Mapping[Symbol, Array], errors: bool
    ) -> list[tuple[Array, Array]]:
        """Each value, with a bound on its rounding error if ``errors``, which is far slower."""
        if not errors:
            return [(values, np.zeros(())) for values in self(places, columns)]
        arguments = self._arguments(places, columns)
        return [function(*arguments) for function in self._bounded]

    def by_point(self, places: AnchoredPoint, errors: bool) -> list[Any]:
        """The same for formulas that hold no column. A constant comes as a lone number."""
        pairs = self.evaluate({s: place.column for s, place in places.items()}, {}, errors)
        return [[a[..., 0] if np.ndim(a) else a for a in pair] for pair in pairs]

    @cached_property
    def _bounded(self) -> list[Callable[..., Any]]:
        return [with_errors(e, self._symbols) for e in self._exprs]

    def _arguments(self, places: AnchoredPoint, columns: Mapping[Symbol, Array]) -> list[Array]:
        known = {**columns, **{s: places[s].value for s in self._bare}}
        for e, margin in self._sources.items():
            value, logarithm = self._inputs[e]
            if margin is not None:
                known[value], known[logarithm] = margin(places, columns, logarithm in self._symbols)
            else:
                known[logarithm] = places[e].log_size
        return [known[symbol] for symbol in self._symbols]

    def _rewrite(self, e: Basic) -> Any:
        opaque = hasattr(e, "limits") or hasattr(e, "array_form")
        if symbols_in(e).isdisjoint(self._params) or e.is_Symbol or opaque:
            return e
        if self._is_margin(e):
            return self._input(e)[0]
        if e.is_Relational and not e.has(oo, -oo):
            return e.func(self._rewritten(e.lhs - e.rhs), 0, evaluate=False)
        if isinstance(e, log | log_abs) and self._is_monomial(e.args[0]):
            return self._log(e.args[0])
        if isinstance(e, log1p | log_abs1p | log1p_ratio) and self._is_margin(1 + e.args[0]):
            logarithm, z = self._log(1 + e.args[0]), self._rewritten(e.args[0])
            if isinstance(e, log1p_ratio):
                return choose((logarithm / z, Ne(z, 0, evaluate=False)), otherwise=1)
            return logarithm
        if e.is_Pow and not e.exp.is_integer and self._is_monomial(e.base):
            return exp(self._rewritten(e.exp) * self._log(e.base), evaluate=False)
        args = [*map(self._rewritten, e.args)]
        if isinstance(e, Function | Piecewise) or e.is_Relational:
            return e.func(*args, evaluate=False)
        return e.func(*args)

    def _log(self, monomial: Expr) -> Expr:
        """The log of its size."""
        if symbols_in(monomial).isdisjoint(self._params):
            return log_abs(monomial)
        if monomial.is_Mul or isinstance(monomial, Abs):
            return Add(*map(self._log, monomial.args))
        if monomial.is_Pow:
            return self._rewritten(monomial.exp) * self._log(monomial.base)
        return self._input(monomial)[1]

    def _input(self, e: Expr) -> tuple[Symbol, Symbol]:
        name = f"g{len(self._inputs)}"
        return self._inputs.setdefault(e, (e if e.is_Symbol else Dummy(name), Dummy(f"log {name}")))

    def _is_margin(self, e: Basic) -> bool:
        if not e.is_Add or e.has(oo, -oo):
            return False
        short = len(symbols_in(e)) <= _SHORT and is_algebraic(e, self._params)
        return short or e in self._edges or -e in self._edges

    def _is_monomial(self, e: Expr) -> bool:
        """Whether a formula is a product of powers of parameters and margins, and of data."""
        if e.is_Mul or e.is_Pow or isinstance(e, Abs):
            bases = e.args[:1] if e.is_Pow else e.args
            moving = [base for base in bases if symbols_in(base) & self._params]
            return bool(moving) and all(map(self._is_monomial, moving))
        return e in self._params or (bool(symbols_in(e) & self._params) and self._is_margin(e))


def is_algebraic(e: Expr, params: Collection[Symbol]) -> bool:
    """Whether the parameters stand in no function, and in no exponent."""
    return _in_functions_or_exponents(e).isdisjoint(params)


@lru_cache(maxsize=4096)
def _in_functions_or_exponents(e: Basic) -> frozenset[Symbol]:
    if isinstance(e, Function | ExprWithLimits):
        return frozenset(symbols_in(e))
    own = frozenset(symbols_in(e.exp) if isinstance(e, Pow) else ())
    return own.union(*map(_in_functions_or_exponents, e.args))


class _Margin:
    """A sum, and the log of its size, without cancellation beside an anchor."""

    def __init__(self, e: Expr, params: frozenset[Symbol], edges: frozenset[Expr]) -> None:
        self._e, self._params, self._edges = e, symbols_in(e) & params, edges
        self._terms = formulas(e.args, params, edges)
        self._share = _CANCELS if len(self._params) < 3 else _CANCELS_IF_SAMPLED
        bare = all(term.is_Symbol or (-term).is_Symbol for term in e.args) and len(e.args) == 2
        self._rounding = 0.0 if bare else _ROUNDING  # a difference of two floats is exact

    @cached_property
    def _slopes(self) -> tuple[list[Symbol], dict[Symbol, Callable[..., Any]]]:
        symbols = sorted(symbols_in(self._e), key=Symbol.sort_key)
        return symbols, {s: on_arrays(derivative(self._e, s), symbols) for s in self._params}

    @cached_property
    def _logs_of_terms(self) -> Formulas:
        sums = (
            Add(*(f.exp if isinstance(f, exp) else log_abs(f) for f in Mul.make_args(term)))
            for term in self._e.args
        )
        return formulas(tuple(sums), frozenset(self._params), self._edges)

    def __call__(
        self, places: AnchoredPoint, columns: Mapping[Symbol, Array], logs_too: bool
    ) -> tuple[Array, Array]:
        terms = self._terms(places, columns)
        if np.isinf(size := _size(terms)).any():  # a product may be small though a factor overflows
            terms = [
                np.where(np.isinf(term) & (logs < np.inf), np.sign(term) * np.exp(logs), term)
                for term, logs in zip(terms, self._logs_of_terms(places, columns), strict=True)
            ]
            size = _size(terms)
        rest = reduce(np.add, terms[1:])
        total = np.asarray(terms[0] + rest)
        magnitude = logs = np.abs(total)
        cancels = magnitude <= np.minimum(self._share * size, _HUGE)
        if logs_too and self._e.args[0] is S.One:
            logs = np.log1p(np.where(rest < -1, -2 - rest, rest) if (rest < -1).any() else rest)
        elif logs_too:
            logs = np.log(magnitude)
        if cancels.any():  # the size so far is that of all the rows
            cancels &= np.abs(total) <= self._share * sum(map(np.abs, terms))
        if cancels.any():
            entries = np.flatnonzero(cancels)
            total.flat[entries], logs.flat[entries] = self._mended(places, columns, total, entries)
        if not np.isfinite(size).all():
            logs[logs == np.inf] = np.nan  # the log of a sum that overflows is unknown
        return total, logs

    def _mended(
        self, places: AnchoredPoint, columns: Mapping[Symbol, Array], total: Array, entries: Array
    ) -> Array:
        """The value and the log at some entries of the flattened ``total``."""
        index = np.unravel_index(entries, total.shape)

        def chosen(array: Array) -> Array:
            return np.asarray(np.broadcast_to(array, total.shape)[index][:, None])

        own = {s: place.each(chosen) for s, place in places.items() if s in self._params}
        rows = {z: chosen(column) for z, column in columns.items() if z in symbols_in(self._e)}
        value, logs, at_root = (part[:, 0] for part in self._from_anchors(own, rows))
        mended = np.array([value, logs])
        if rows and at_root.sum() > 1:
            mended[:, _false_ties(entries // total.shape[-1], at_root, rows)] = np.nan
        return mended

    def _from_anchors(self, places: AnchoredPoint, columns: Mapping[Symbol, Array]) -> list[Array]:
        """The value, its log, and whether it vanishes at the anchors.

        Each parameter that is close to its anchor is put on it. Then they are moved back one by
        one, and each adds its slope times its distance. A later anchor is a root given the earlier
        parameters, so the sum may vanish before any one of these steps.
        """
        size = sum(np.abs(term) for term in self._terms(places, columns))
        values = {**columns, **{s: place.value for s, place in places.items()}}
        symbols, slopes = self._slopes
        rates = {s: np.abs(slopes[s](*map(values.get, symbols))) for s in places}
        close = {s: rates[s] * np.abs(p.offset) <= 10 * _CANCELS * size for s, p in places.items()}
        # In 1 − (x − m)/s the terms are small, but m was rounded when the anchor of s was found.
        rounded = np.fmax(size, sum(rates[s] * np.abs(values[s]) for s in places))
        on_anchors = {
            s: Anchored(p.anchor, p.side, np.where(close[s], -np.inf, p.log_distance))
            for s, p in places.items()
        }
        here = values | {s: np.where(close[s], p.anchor, p.value) for s, p in places.items()}
        total, vanished = sum(self._terms(on_anchors, columns)), np.zeros((1, 1), bool)
        sign, logs = np.zeros((1, 1)), np.full((1, 1), -np.inf)  # of the largest step
        for later, (s, place) in zip(range(len(places))[::-1], places.items(), strict=True):
            nodes = (here | {s: place.anchor + t * place.offset} for t in _GAUSS if close[s].any())
            slope = np.where(close[s], sum(slopes[s](*map(n.get, symbols)) for n in nodes) / 2, 0)
            here[s] = place.value
            rise = np.where(close[s], slope * place.offset, 0)
            vanishes = ~vanished & (np.abs(total) <= self._rounding * rounded)
            if later:  # a sum that this step undoes is the root of a later anchor
                vanishes &= ~(np.abs(total + rise) < np.abs(total) / 2)
            total, vanished = np.where(vanishes, 0, total) + rise, vanished | vanishes
            step = np.log(np.abs(slope)) + place.log_distance
            sign = np.where(step > logs, np.sign(slope) * place.side, sign)
            logs = np.fmax(step, logs)
        underflows = (np.abs(total) < _TINY) & (logs < np.log(_TINY))
        logs = np.where(underflows, logs, np.log(np.abs(total)))
        return [np.where(underflows, sign * np.nextafter(0, 1), total), logs, vanished]


def _size(terms: Sequence[Array]) -> Any:
    """The sum of the sizes of some terms, over all rows. NumPy is slow to find the largest."""
    sizes = (np.abs(np.atleast_1d(term)) for term in terms)
    return sum(
        size if size.shape[-1] == 1 else size @ np.ones((size.shape[-1], 1)) for size in sizes
    )


def _false_ties(point: Array, at_root: Array, columns: Mapping[Symbol, Array]) -> Array:
    """The entries of the points at which rounding has put different data on one root."""
    table, rooted = np.hstack([*columns.values()])[at_root], point[at_root]
    clash = (rooted[1:] == rooted[:-1]) & (table[1:] != table[:-1]).any(axis=1)
    return np.isin(point, rooted[1:][clash])
