"""The record of a function: all that any part of hellsym knows about it.

A *route* is one use of a function: analysis, text, floats, mpmath, NumPy, logarithms, Stan and
PyTensor. A record names the function on each route that has it. The array routes (NumPy, Stan and
PyTensor) that lack it use its ``formula`` in other recorded functions.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mpmath import MPContext
from sympy import Basic, Dummy, Expr, Piecewise, S, StrictLessThan, oo
from sympy.core.function import ArgumentIndexError

from hellsym.expressions.calculus import derivative, symbols_in
from hellsym.expressions.private import OwnFunction, from_mpmath, imported, printed, to_mpmath

Rewrite = Callable[..., Any]
"""From the arguments of a function to a formula."""
EndForm = Callable[..., Expr]
"""(number of terms, *arguments) -> the function near a point, ending in a ``Remainder``."""

POSITIVE = (S.Zero, oo)


@dataclass(frozen=True)
class Smooth:
    """A function that is analytic in its last argument z on an open interval."""

    domain: tuple[Expr, Expr] = (-oo, oo)
    values: tuple[Expr, Expr] = (-oo, oo)
    """Bounds on the function, never reached unless it is ``periodic``."""
    slope: int = 0
    """+1 or −1 if it is monotone."""
    inverse: Callable[[Expr], Expr] | None = None
    periodic: bool = False
    near: Mapping[Expr, EndForm] = field(default_factory=dict)
    """Its form as z tends to an end of the domain."""
    orders: Callable[..., Sequence[Expr]] = lambda *others: ()
    """What must be positive, among the other arguments, for ``values`` to hold."""
    large_order: EndForm | None = None
    """Its form as the first argument tends to +∞."""


@dataclass(frozen=True, eq=False)
class Record:
    """One function on every route."""

    function: type

    # Analysis. The engine refuses a function that has none of these, unless it is a switch.
    smooth: Smooth | None = None
    definition: Rewrite | None = None
    """The function in the smooth ones, exactly."""
    normaliser: bool = False
    """Whether it is analytic wherever it is finite and real; it may hold parameters only."""
    margins: Callable[..., Sequence[Expr]] = lambda *arguments: ()
    """What is positive away from the poles and branch points that SymPy leaves standing."""
    slope_at_zero: Callable[..., Expr] | None = None
    """(n, *other arguments) -> the nth derivative at z = 0, where SymPy's formula is 0/0."""

    # Text. A function with no names and no letters cannot be typed.
    names: str = ""
    """Its names in any case of letters, parted by spaces."""
    letters: str = ""
    """Names that mean the function unless they are declared as symbols."""
    arities: range = range(1, 2)
    largest: tuple[float, ...] = ()
    """For each argument, the largest number at which SymPy evaluates the function quickly."""

    # Single numbers.
    floats: Callable[..., Any] | None = None
    """By the standard library. It may raise, and mpmath then takes over."""
    precise: Callable[..., Any] = NotImplemented
    """(mpmath context, *arguments) -> value."""
    exact: bool = False
    """Whether it only chooses or compares, and so rounds nothing."""
    sensitive: bool = False
    """Whether a large last argument magnifies its own rounding error."""
    has_zeros: bool = False
    steep_at_one: bool = False

    # Arrays.
    numpy: str | Callable[..., Any] | None = None
    """A name in NumPy, ``special.name`` in SciPy, or (numpy, *arguments) -> values."""
    numpy_error: float = 4e-15
    """The relative error of that, beyond what a rounding of the arguments would cause."""
    numpy_bound: Callable[..., Any] | None = None
    """Where that is infinite: (numpy, *arguments) -> the absolute error, by another method."""
    is_logarithm: bool = False
    """Whether the function is found as the log of a value, so that its error is also absolute."""
    stan: str | None = None
    """A name, or a template such as ``f({1}, {0})``."""
    pytensor: str | Callable[..., Any] | None = None
    """A name in ``pytensor.tensor``, or (that module, *arguments) -> tensor."""
    formula: Rewrite | None = None
    """The function in other recorded ones, good in floats, and nan where it does not hold.

    It is ``None`` for ``literal`` arguments that it lacks.
    """
    partial: bool = False
    """Whether floats give nan for some arguments, where its formula, then mpmath, stand in."""
    literal: tuple[int, ...] = ()
    """Arguments that select the formula if they are numbers; a sampler needs whole ones."""

    # Logarithms.
    log: Rewrite | None = None
    """(stable logarithm, *arguments) -> log |f|, for a function that leaves the range of floats."""
    positive: bool = False
    """Whether it is never negative where a density would use it."""
    sign: Rewrite | None = None
    """Otherwise its sign, if that is known where its value is out of range."""
    stable: Rewrite | None = None
    """The form in which the stable logarithm reads it, if that is another."""
    tails: Rewrite | None = None
    """The function as a linear form in distribution functions, for sums that may cancel."""
    complement: Rewrite | None = None
    """For a distribution function F, 1 − F as another."""
    centred: Rewrite | None = None
    """For a distribution function F, F − ½ in a form that keeps its digits near 0."""


RECORDS: dict[type, Record] = {}
"""Every function that hellsym knows. It is filled as this package is imported, and never later."""


def record(function: type, precise: str | Callable[..., Any] = "", **fields: Any) -> None:
    """Add a record. ``precise`` may be mpmath's name, which by default is SymPy's.

    The name in text is by default SymPy's too, and the ``formula`` is the definition.
    """
    if isinstance(precise, str):
        precise = _in_mpmath(precise or function.__name__)
    fields.setdefault("names", "" if issubclass(function, Recorded) else function.__name__)
    if not fields.keys() >= {"numpy", "stan", "pytensor"}:
        fields.setdefault("formula", fields.get("definition"))
    RECORDS[function] = Record(function, precise=precise, **fields)


def _in_mpmath(name: str) -> Callable[..., Any]:
    return lambda ctx, *arguments: getattr(ctx, name)(*arguments)


def choose(*cases: tuple[Any, Any], otherwise: Any) -> Expr:
    """A ``Piecewise`` that SymPy does not try to simplify."""
    return Piecewise(*cases, (otherwise, S.true), evaluate=False)


def only_where(condition: Basic, value: Any) -> Expr:
    """The value where a formula holds, and nan elsewhere."""
    return choose((value, condition), otherwise=S.NaN)


def below(a: Any, b: Any) -> Basic:
    """a < b, decided only between numbers. A ``Piecewise`` fails on an undecided 0 < √2."""
    return StrictLessThan(a, b, evaluate=all(e.is_number and e.is_comparable for e in S((a, b))))


def scipy_special() -> Any:
    """``scipy.special``, which takes long to import."""
    from scipy import special

    return special


def whole(n: Any) -> int:
    """An order that must be a whole number."""
    if n != int(n):
        raise ValueError
    return int(n)


class Recorded(OwnFunction):
    """A function of our own. SymPy leaves it alone, and takes its value from its record."""

    def fdiff(self, argindex: int = 1) -> Expr:
        definition = RECORDS[type(self)].definition
        if definition is None:
            raise ArgumentIndexError(self, argindex)
        symbols = [Dummy(positive=True) for _ in self.args]
        slope = derivative(definition(*symbols), symbols[argindex - 1])
        return slope.xreplace(dict(zip(symbols, self.args, strict=True)))

    def value(self, bits: int) -> Expr | None:
        if symbols_in(self):
            return None
        try:
            ctx = _IDLE.pop()
        except IndexError:
            ctx = MPContext()
        try:
            # A large argument magnifies its own rounding error, by z² in a normal tail.
            size = max(ctx.mag(to_mpmath(a, 10)) if a.is_finite else 0 for a in self.args)
            ctx.prec = bits + 30 + 2 * min(max(size, 0), 2000)
            arguments = [ctx.convert(to_mpmath(a, ctx.prec)) for a in self.args]
            return from_mpmath(ctx.convert(RECORDS[type(self)].precise(ctx, *arguments)), bits)
        except (ValueError, ArithmeticError, TypeError):
            return None
        finally:
            _IDLE.append(ctx)

    def code(self, printer: Any, library: str) -> str:
        arguments = ", ".join(printed(printer, a) for a in self.args)
        call = imported(printer, f"{__name__}.{lambdified.__name__}")
        return f"{call}({type(self).__name__!r}, {library!r}, {arguments})"


_IDLE: list[Any] = []
"""mpmath contexts that no thread is using: one takes a millisecond to make."""


def lambdified(name: str, library: str, *arguments: Any) -> Any:
    """What ``lambdify`` calls for a function of our own."""
    import mpmath
    import numpy

    function = next(f for f in RECORDS if f.__name__ == name)
    if library == "mpmath":
        return RECORDS[function].precise(mpmath.mp, *map(mpmath.mpmathify, arguments))
    return numpy.vectorize(lambda *point: float(function(*point).evalf(17)))(*arguments)[()]
