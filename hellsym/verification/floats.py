"""Formulas on arrays of floats, for the rows of a design and for several variables.

A variable is held as an *anchor*, which is a cut, and an offset from it. A linear term such as
x − a − b·z is then exactly the offset beside its own root, so that a pole keeps its digits however
near one comes. A density is evaluated by its logarithm, so that a factorial does not overflow.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from mpmath import MPContext
from scipy import special
from sympy import Add, Basic, Derivative, Dummy, Expr, Integral, Mul, Piecewise, Subs, Sum, Symbol

from hellsym.verification.cuts import Switches, root_of
from hellsym.verification.effort import Inaccurate, is_special
from hellsym.verification.formula import constant, derivative_parts, symbols_of

Array: TypeAlias = Any
_Estimates: TypeAlias = Iterator[tuple[Array, Array]]
"""Values that improve, each with whether it is good enough."""

_REACH = 6.4
"""The greatest |t|, where the distance from a cut is exp(sinh t): 130 decades either way."""
_SAME = 2e-15  # an anchor and a root that agree to rounding are one place
_MOST_POINTWISE = 2000  # values of a function that only mpmath has
_MOST_TERMS = 32  # of a sum that is multiplied out
_STEP = 1e-5  # of a central difference
_LOG_RANGE = 700  # floats end near e^±709
_MOST_NODES, _MOST_ROUNDS = 2**21, 12
_MOST_GAPS = 256  # nodes without a value, whose size is found
_TAIL = 1e-8  # of a sum, that its last terms may be
_RULE_TOLERANCE = 1e-5  # between a fixed rule and that of half the nodes, whose error is far larger


class Place(NamedTuple):
    """anchor + offset."""

    anchor: Array
    offset: Array


def placed(lo: Array, hi: Array, share: Array, scale: Array = 1.0) -> tuple[Place, Array]:
    """The double-exponential map from (0, 1) to an interval with a finite end, and log slope."""
    rise = np.exp(_REACH * (2 * share - 1))
    s, width = (rise - 1 / rise) / 2, hi - lo
    bounded, from_lo = np.isfinite(width), np.isfinite(lo)
    if bounded.any():
        from_lo = from_lo & ((s < 0) | ~bounded)
    side = 2.0 * from_lo - 1
    odds = np.exp(side * s)
    bend = 1 + odds * bounded if bounded.any() else 1.0
    distance = np.where(bounded, width, scale) / bend * odds
    log_slope = np.log(_REACH / bend * distance * (rise + 1 / rise))
    return Place(np.where(from_lo, lo, hi), side * distance), log_slope


def placed_about(centre: Array, share: Array, scale: Array) -> tuple[Place, Array]:
    """The same for the whole line: centre + scale · sinh sinh t."""
    rise = np.exp(_REACH * (2 * share - 1))
    odds = np.exp((rise - 1 / rise) / 2)
    log_slope = np.log(_REACH / 2 * scale * (odds + 1 / odds) * (rise + 1 / rise))
    return Place(centre, scale / 2 * (odds - 1 / odds)), log_slope


def exp(log: Array) -> Array:
    """A density that has no value lies in a far tail or outside the support; the mass checks it."""
    return np.exp(log, out=np.zeros(np.shape(log)), where=abs(log) < _LOG_RANGE)


class Workspace:
    """The values of some symbols, and of the formulas that have been asked for."""

    def __init__(self, values: Mapping[Symbol, Array], axes: int = 2) -> None:
        self._known: dict[Basic, Array] = dict(values)
        self._logs: dict[Basic, Array] = {}
        self._outer: tuple[Workspace, Symbol, Place] | None = None
        self._axes = axes

    def within(self, variable: Symbol, place: Place, new_axes: int = 0) -> "Workspace":
        """The workspace with one more variable. What is free of it is not computed again."""
        inner = Workspace({variable: place.anchor + place.offset}, self._axes + new_axes)
        inner._outer = self, variable, place
        return inner

    def on_rows(self, rows: Array) -> "Workspace":
        """The workspace of some of the rows. Nothing is computed again."""
        return _SomeRows(self, rows)

    def across(self, values: Array) -> Array:
        """A list of numbers along a new first axis."""
        return np.reshape(values, (-1,) + (1,) * self._axes)

    def value(self, e: Basic) -> Array:
        """The values of a formula; nan where it is not real."""
        if e not in self._known:
            if self._outer and self._outer[1] not in symbols_of(e):
                return self._outer[0].value(e)
            self._known[e] = self._value(e)
        return self._known[e]

    def log(self, e: Basic) -> Array:
        """The logarithm of its size."""
        if e not in self._logs:
            if self._outer and self._outer[1] not in symbols_of(e):
                return self._outer[0].log(e)
            self._logs[e] = self._log(e)
        return self._logs[e]

    def signed(self, e: Basic) -> Array:
        """The values of a product whose factors may overflow, as factorials do."""
        factors = (f for f in Mul.make_args(e) if type(f).__name__ != "exp")
        signs = (np.where(self.value(factor) < 0, -1, 1) for factor in factors)
        return reduce(operator.mul, signs, np.exp(self.log(e)))

    def _value(self, e: Any) -> Array:
        if e.is_Atom:
            return np.bool_(bool(e)) if e.is_Boolean else np.float64(e)
        if isinstance(e, Piecewise):
            return self._chosen(e, self.value)
        if isinstance(e, Integral | Sum):
            return self._total(e)
        if hasattr(e, "summand"):  # a sum over the rows of a design
            columns = {z: self.across(column) for z, column in e.columns.items()}
            rows = Workspace({s: self.value(s) for s in symbols_of(e)} | columns, self._axes + 1)
            return (rows.value(e.summand) * self.across(e.counts)).sum(0)
        if isinstance(e, Subs | Derivative):
            return self._derivative(e)
        if e.is_Relational:
            if self._outer and e.lhs == self._outer[1] and e.lhs not in symbols_of(e.rhs):
                anchor, offset = self._outer[2]
                return _COMPARISONS[e.rel_op](offset, self.value(e.rhs) - anchor)
            return _COMPARISONS[e.rel_op](self.value(_difference(e)), 0)
        if e.is_Add and self._outer and (line := root_of(e, self._outer[1])):
            slope, root = map(self.value, line)
            if np.isfinite(root).all():
                anchor, offset = self._outer[2]
                apart = anchor - root
                return slope * (np.where(abs(apart) > _SAME * abs(root), apart, 0) + offset)
        if e.is_Add and (terms := _multiplied_out(e)):
            return self._more_accurate_sum(e.args, terms)
        if (function := _FUNCTIONS.get(type(e).__name__)) is None:
            return self._pointwise(e)
        return function(*map(self.value, e.args))

    def _more_accurate_sum(self, first: Sequence[Expr], second: Sequence[Expr]) -> Array:
        """Of two forms of one sum, at each point the one with smaller terms, which rounds less."""
        a, b = ([*map(self.value, terms)] for terms in (first, second))
        return np.where(sum(map(abs, b)) < sum(map(abs, a)), sum(b), sum(a))

    def _log(self, e: Any) -> Array:
        if e.is_Mul:
            return sum(map(self.log, e.args))
        if e.is_Pow:
            exponent = self.value(e.exp)
            return np.where(exponent == 0, 0, exponent * self.log(e.base))
        if isinstance(e, Piecewise):
            return self._chosen(e, self.log)
        if function := _LOGARITHMS.get(type(e).__name__):
            return function(*map(self.value, e.args))
        return np.log(abs(self.value(e)))

    def _chosen(self, e: Piecewise, measure: Callable[[Basic], Array]) -> Array:
        chosen: Array = np.nan
        for value, holds in reversed(e.args):
            chosen = np.where(self.value(holds), measure(value), chosen)
        return chosen

    def _derivative(self, e: Subs | Derivative) -> Array:
        """A first derivative, by a central difference."""
        body, places, orders = derivative_parts(e)
        if sum(orders.values()) != 1:
            return self._pointwise(e)
        values = {symbol: self.value(place) for symbol, place in places.items()}
        ahead, behind = (
            Workspace(values | {s: values[s] + step for s in orders}, self._axes).value(body)
            for step in (_STEP, -_STEP)
        )
        return (ahead - behind) / (2 * _STEP)

    def _pointwise(self, e: Basic) -> Array:
        symbols, ctx = list(symbols_of(e)), MPContext()
        columns = np.broadcast_arrays(0.0, *map(self.value, symbols))
        if columns[0].size > _MOST_POINTWISE:
            raise Inaccurate(f"Quadrature cannot evaluate {e} at so many points.")

        def one(_: float, *values: float) -> float:
            return float(constant(e, dict(zip(symbols, map(ctx.mpf, values), strict=True)), ctx))

        return np.vectorize(one)(*columns)

    def _total(self, e: Integral | Sum) -> Array:
        """By rules of fixed nodes, whose small error is smooth in the parameters."""
        total, doubt = self._estimate(e)
        if np.any(np.where(np.isnan(total), 0, doubt)):
            raise Inaccurate(f"Quadrature cannot evaluate {e} on arrays.")
        return total

    def _estimate(self, e: Integral | Sum) -> tuple[Array, Array]:
        """The total; and its likely error where it has not settled, or else 0."""
        *inner, (x, lo, hi) = e.limits
        body, own = (e.func(e.function, *inner) if inner else e.function), Dummy(x.name)
        body, (lo, hi) = body.xreplace({x: own}), map(self.value, (lo, hi))
        size = np.broadcast(0.0, *map(self.value, symbols_of(e))).size
        depth = sum(len(each.limits) for each in body.atoms(Integral, Sum)) + 1
        count = 2 * int(min(256, max(32, (_MOST_NODES / size) ** (1 / depth) / 4)))
        rule = self._sums if isinstance(e, Sum) else self._integrals
        for found in itertools.islice(rule(body, own, lo, hi, count), _MOST_ROUNDS):
            if not np.any(found[1]):
                break
        return found

    def _sums(self, body: Expr, x: Symbol, lo: Array, hi: Array, count: int) -> _Estimates:
        """Ever longer partial sums."""
        total: Array = 0.0
        for done in itertools.count(count, count):
            places = lo + self.across(np.arange(done - count, done))
            values = self.within(x, Place(places, 0.0), 1).signed(body)
            terms = np.where(places <= hi, values, 0) + 0 * places
            total, rest = total + terms.sum(0), abs(terms[count // 2 :]).sum(0) * done / count
            yield total, np.where((places[-1] >= hi) | (rest < _TAIL * abs(total)), 0, np.inf)

    def _integrals(self, body: Expr, x: Symbol, lo: Array, hi: Array, count: int) -> _Estimates:
        """The means of ever more trapezoidal rules, each between the nodes of those before.

        A node with no value counts as 0. Its size and that of its neighbours count as error.
        """
        centres = Switches.of(body, x, False).centres
        middle = self.value(root_of(centres[0], x)[1]) if centres else 0.0  # type: ignore[index]
        sign, lo, hi = np.where(hi < lo, -1, 1), np.minimum(lo, hi), np.maximum(lo, hi)
        open_line = np.isinf(lo).any() and np.isinf(hi).any()

        def rule(shift: float) -> Array:
            shares = self.across((np.arange(count // 2) + shift) * 2 / count)
            terms: Array = 0.0
            doubts: Array = 0.0
            has_value: Array = False
            for a, b in ((lo, middle), (middle, hi)) if open_line else ((lo, hi),):
                place, log_slope = placed(a, b, shares)
                inside, width = self.within(x, place, 1), np.exp(log_slope) * 2 / count
                # An inner integral may fail in a corner that adds nothing to the outer one.
                nested = isinstance(body, Integral)
                values, doubt = inside._estimate(body) if nested else (inside.value(body), 0)
                weighed = np.where(width == 0, 0, values * width)
                lacking = ~np.isfinite(weighed)
                weighed[lacking] = 0
                terms = terms + weighed
                has_value = has_value | np.isfinite(values) | (a == b)
                doubts = doubts + np.where(width > 0, doubt * width, 0)
                if lacking.any():
                    own = 0 if nested else inside._sizes(body, lacking, log_slope) * 2 / count
                    doubts = doubts + own + _beside_gaps(weighed, lacking)
            return np.sum(np.broadcast_arrays(terms, np.abs(terms), doubts, has_value), 1)

        mean = rule(1)
        for parts in (2, 4, 8):
            between = np.mean([rule(k / parts) for k in range(1, parts, 2)], 0)
            gap, mean = abs(between - mean)[0] / 2, (mean + between) / 2
            total, size, inner_error, valued = mean
            total, error = np.where(valued, sign * total, np.nan), gap + inner_error
            yield total, np.where(error <= _RULE_TOLERANCE * size, 0, error)

    def _sizes(self, e: Expr, lacking: Array, log_weight: Array) -> Array:
        """The weighted size of a formula where it is ``lacking`` a value, as far as that is known.

        If there are many such places, some evenly spread ones stand for them all.
        """
        places = np.flatnonzero(lacking)
        stride = len(places) // _MOST_GAPS | 1
        index = np.unravel_index(places[::stride], lacking.shape)

        def there(values: Array) -> Array:
            return np.broadcast_to(values, lacking.shape)[index]

        logs = _complex_log(e, lambda part: there(self.value(part)), {}).real + there(log_weight)
        sizes = np.zeros(lacking.shape)
        sizes[index] = np.where(logs < np.inf, stride * np.exp(logs), 0)
        return sizes


def _complex_log(e: Any, value: Callable[[Basic], Array], known: dict[Basic, Array]) -> Array:
    """The logarithm of a formula, also where that leaves the floats or is not real; else nan."""
    if e not in known:
        plain, name = value(e), type(e).__name__
        usable = np.isfinite(plain) & ((plain != 0) | e.is_Add)  # another 0 may have underflowed
        found = np.log(abs(plain)) + 1j * np.pi * (plain < 0)
        if not usable.all():
            if isinstance(e, Piecewise):
                for branch, holds in reversed(e.args):
                    found = np.where(value(holds), _complex_log(branch, value, known), found)
            elif name in _LOGARITHMS and is_special(e):
                found = np.where(usable, found, _LOGARITHMS[name](*map(value, e.args)))
            elif name in _FUNCTIONS and not is_special(e):
                logs = np.array([_complex_log(argument, value, known) for argument in e.args])
                found = np.where(usable, found, _log_of_operation(name, logs))
        known[e] = found
    return known[e]


def _log_of_operation(name: str, logs: Array) -> Array:
    """The complex logarithm of an elementary operation, from those of its arguments."""
    if name == "Mul":  # less its rounding, which is huge where huge factors cancel
        return logs.sum(0) - _SAME * np.nan_to_num(abs(logs.real), posinf=0).sum(0)
    if name == "Add":
        largest = logs.real.max(0)
        return largest + np.log(np.exp(logs - largest).sum(0))
    if name == "Pow":
        exponent = np.exp(logs[1])
        return exponent.real * logs[0].real + 1j * (exponent * logs[0].imag).real
    if name in ("exp", "log"):
        return np.exp(logs[0].real) * np.cos(logs[0].imag) if name == "exp" else np.log(logs[0])
    try:
        return np.log(_FUNCTIONS[name](*np.exp(logs)) + 0j)
    except TypeError:  # it takes real numbers only
        return np.nan


def _beside_gaps(terms: Array, lacking: Array) -> Array:
    """The terms that border, along the first axis, on nodes that are ``lacking``."""
    bordering = np.zeros(lacking.shape, bool)
    bordering[1:] = lacking[:-1]
    bordering[:-1] |= lacking[1:]
    return abs(terms) * bordering


class _SomeRows(Workspace):
    def __init__(self, whole: Workspace, rows: Array) -> None:
        super().__init__({})
        self._whole, self._rows = whole, rows

    def _value(self, e: Any) -> Array:
        return self._part(self._whole.value(e))

    def _log(self, e: Any) -> Array:
        return self._part(self._whole.log(e))

    def _part(self, values: Array) -> Array:
        return values[self._rows] if np.size(values) > 1 else values


def in_floats(e: Any, values: Mapping[Symbol, float]) -> float:
    """The value of a multiple integral, or of a sum over the rows of a design."""
    known = {symbol: np.float64(value) for symbol, value in values.items()}
    with np.errstate(all="ignore"):
        return float(np.squeeze(Workspace(known).value(e)))


@lru_cache(maxsize=1024)
def _difference(relation: Any) -> Expr:
    return relation.lhs - relation.rhs


@lru_cache(maxsize=4096)
def _multiplied_out(e: Add) -> tuple[Expr, ...]:
    """The terms of a sum without its brackets, if one of its own then cancels; else none.

    1 − (1 − a)(1 − b) has no digits where a and b are tiny, but a + b − ab has them all.
    """
    products = [[*map(Add.make_args, Mul.make_args(term))] for term in e.args]
    if not len(e.args) < sum(math.prod(map(len, factors)) for factors in products) <= _MOST_TERMS:
        return ()
    terms = [Mul(*choice) for factors in products for choice in itertools.product(*factors)]
    return Add.make_args(Add(*terms)) if any(-term in terms for term in e.args) else ()


def _folded(operation: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *parts: reduce(operation, sorted(parts, key=np.size))


def _normal_between(a: Array, b: Array) -> Array:
    return np.where(
        a + b > 0, special.ndtr(-a) - special.ndtr(-b), special.ndtr(b) - special.ndtr(a)
    )


def _uppergamma(a: Array, z: Array) -> Array:
    """SciPy's regularised function needs a > 0. Tricomi's serves for the rest (DLMF 8.5.3)."""
    regular = special.gammaincc(a, z) * special.gamma(a)
    if np.all(a > 0):
        return regular
    return np.where(a > 0, regular, z**a * np.exp(-z) * special.hyperu(1, 1 + a, z))


def _log_binomial(n: Array, k: Array) -> Array:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
_AS_IN_NUMPY = "exp log sin cos tan sinh cosh tanh sign floor"
_AS_IN_SCIPY = "erf erfc erfi erfinv erfcinv gamma beta loggamma"
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{name: getattr(special, name) for name in _AS_IN_SCIPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
    "Add": _folded(operator.add),
    "Mul": _folded(operator.mul),
    "Pow": operator.pow,
    "Max": _folded(np.maximum),
    "Min": _folded(np.minimum),
    "And": _folded(operator.and_),
    "Or": _folded(operator.or_),
    "Not": np.logical_not,
    "ITE": np.where,
    "Abs": np.abs,
    "ceiling": np.ceil,
    "Heaviside": np.heaviside,
    "KroneckerDelta": lambda a, b: 1.0 * (a == b),
    "cot": lambda z: 1 / np.tan(z),
    "sec": lambda z: 1 / np.cos(z),
    "csc": lambda z: 1 / np.sin(z),
    "coth": lambda z: 1 / np.tanh(z),
    "sech": lambda z: 1 / np.cosh(z),
    "csch": lambda z: 1 / np.sinh(z),
    "Phi": special.ndtr,
    "PhiBetween": _normal_between,
    "pcfd": lambda order, z: special.pbdv(order, z)[0],
    "hyp1f1": special.hyp1f1,
    "betainc_regularized": lambda a, b, lo, hi: (
        special.betainc(a, b, hi) - special.betainc(a, b, lo)
    ),
    "factorial": lambda n: special.gamma(n + 1),
    "binomial": special.binom,
    "RisingFactorial": special.poch,
    "FallingFactorial": lambda a, k: special.poch(a - k + 1, k),
    "polygamma": special.polygamma,
    "gamma_p": special.gammainc,
    "gamma_q": special.gammaincc,
    "lowergamma": lambda a, z: special.gammainc(a, z) * special.gamma(a),
    "uppergamma": _uppergamma,
    "zeta": lambda s, a=1: special.zeta(s, a),
    "besseli": special.iv,
    "besselj": special.jv,
    "besselk": special.kv,
    "Ei": special.expi,
    "expint": lambda order, z: np.exp(-z) * special.hyperu(1, 2 - order, z),
    "LambertW": lambda z, branch=0: special.lambertw(z, int(branch)).real,
}
_LOGARITHMS: dict[str, Callable[..., Array]] = {
    "exp": lambda z: z,
    "gamma": special.gammaln,
    "factorial": lambda n: special.gammaln(n + 1),
    "binomial": _log_binomial,
    "beta": special.betaln,
    "Phi": special.log_ndtr,
    "besseli": lambda order, z: np.log(np.abs(special.ive(order, z))) + abs(z),
    "besselk": lambda order, z: np.log(special.kve(order, z)) - z,
}
