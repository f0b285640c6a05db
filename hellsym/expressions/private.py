"""Every use of SymPy's private interface, so that a new SymPy can break this file only.

SymPy lets a class take part in ``evalf``, printing and ``lambdify`` through methods whose names
begin with an underscore. The mixins here map those to public names.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cmp_to_key, lru_cache
from typing import Any, Self, TypeVar

from sympy import (
    Basic,
    Expr,
    FiniteSet,
    Float,
    Function,
    ImmutableDenseMatrix,
    Integer,
    Mul,
    Pow,
    Rational,
    Symbol,
)
from sympy.core.evalf import evalf, evalf_table

T = TypeVar("T")

_LOW_ROOT = 12  # SymPy's own form of such a root stays short
_LARGEST_PRIME = 2**15  # that is taken out of a base, as in SymPy


def guard_fractional_powers() -> None:
    """Keep SymPy from hanging on a power such as 12^(123456789/10⁹).

    To take roots out of n^(p/q) it forms numbers near n^q, in one call that nothing interrupts. Any
    fitted shape has such a q, and any product or ``subs`` may form the power, in hellsym or on its
    results. So this is changed for the whole process: those powers become powers of primes.
    """
    simplified = Integer._eval_power

    def power(base: Integer, exponent: Expr) -> Expr | None:
        if not (exponent.is_Rational and exponent.p > 0 and exponent.q > _LOW_ROOT and base.p > 1):
            return simplified(base, exponent)
        whole, roots = 1, dict[int, int]()
        for prime, count in base.factors(limit=_LARGEST_PRIME).items():
            out, part = divmod(count * exponent.p, exponent.q)
            whole *= prime**out
            if part:  # primes that share an exponent are joined, as ``Mul`` would join them
                roots[part] = roots.get(part, 1) * prime
        if roots == {exponent.p: base.p}:
            return None
        return Mul(whole, *(Pow(b, Rational(k, exponent.q)) for k, b in roots.items()))

    Integer._eval_power = power


def to_mpmath(number: Expr, bits: int) -> Any:
    """A SymPy number, or a formula without symbols, as an mpf or mpc."""
    return number._to_mpmath(bits, allow_ints=False)


def from_mpmath(value: Any, bits: int) -> Expr:
    """An mpf or mpc of any context as a SymPy number."""
    return Expr._from_mpmath(value, bits)


def bits_of(number: Float) -> int:
    """The precision of a SymPy float."""
    return int(number._prec)


def mantissa_and_exponent(number: Float) -> Any:
    """A SymPy float as the tuple that ``mpmath.libmp`` works on."""
    return number._mpf_


def printed(printer: Any, e: Basic) -> Any:
    """A part of a formula, from inside one of SymPy's printers."""
    return printer._print(e)


def imported(printer: Any, name: str) -> str:
    """How the code that ``lambdify`` writes may call ``module.function``."""
    return str(printer._module_format(name))


@lru_cache(maxsize=16384)
def first_met(value: T) -> T:
    """One object for equal values, which caches then recognise without comparing their parts."""
    return value


def sorted_operation(operation: Any, number: Expr, others: Iterable[Expr]) -> Expr:
    """An ``Add`` or a ``Mul`` in SymPy's order, of parts that commute and do not combine."""
    parts = sorted(others, key=_ORDER)
    args = parts if number is operation.identity else [number, *parts]
    return first_met(operation._from_args(args, True))


_ORDER = cmp_to_key(lru_cache(maxsize=8192)(Basic.compare))


def raw_power(base: Expr, exponent: Expr) -> Expr:
    """A ``Pow`` of parts that commute, with nothing evaluated."""
    power = Expr.__new__(Pow, base, exponent)
    power.is_commutative = True
    return first_met(power)


def raw_call(function: Any, *arguments: Expr) -> Expr:
    """A function of one or two arguments, with nothing evaluated."""
    call = Expr.__new__(function, *arguments)
    call.nargs = _ARITIES[len(arguments)]
    return first_met(call)


_ARITIES = {count: FiniteSet(count) for count in (1, 2)}


def has_rules_for_powers(base: Expr) -> bool:
    """Whether SymPy may rewrite a power of this base, as it does |x|²."""
    return type(base)._eval_power is not Expr._eval_power


class OwnFunction(Function):  # type: ignore[misc]
    """A function that SymPy lacks."""

    def value(self, bits: int) -> Expr | None:
        """The value for ``evalf``, or ``None`` if there is none."""
        raise NotImplementedError

    def rewritten(self, target: Any, *args: Expr) -> Expr | None:
        """The function of ``args`` in terms of a class, or ``"tractable"`` for limits."""
        return None

    def is_known_positive(self) -> bool:
        """Whether SymPy may take the value to be positive."""
        return False

    def latex_name(self, *args: str) -> tuple[str, tuple[str, ...]]:
        """Given the LaTeX of the arguments, that of the name and of those left in brackets."""
        return rf"\operatorname{{{type(self).__name__}}}".replace("_", r"\_"), args

    def code(self, printer: Any, library: str) -> str:
        """Python for ``lambdify``, on the numbers of ``"math"``, ``"mpmath"`` or ``"numpy"``."""
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> Expr | None:
        return self.value(prec)

    def _eval_rewrite(self, rule: Any, args: tuple[Expr, ...], **hints: Any) -> Expr | None:
        return self.rewritten(rule, *args)

    def _eval_is_positive(self) -> bool | None:
        return self.is_known_positive() or None

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        name, args = self.latex_name(*map(printer._print, self.args))
        call = rf"\left({', '.join(args)}\right)"
        if exp is None:
            return name + call
        return f"{{{name}{call}}}^{{{exp}}}" if "^" in name else f"{name}^{{{exp}}}{call}"

    def _pythoncode(self, printer: Any) -> str:
        return self.code(printer, "math")

    def _mpmathcode(self, printer: Any) -> str:
        return self.code(printer, "mpmath")

    def _numpycode(self, printer: Any) -> str:
        return self.code(printer, "numpy")

    _lambdacode = _pythoncode


class DataFunction(Function):  # type: ignore[misc]
    """A function with data, or with a layout of its own. ``lambdify`` calls ``on_arrays``."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._imp_ = staticmethod(cls.on_arrays)

    def value(self, bits: int) -> Expr | None:
        """The value for ``evalf``, or ``None`` if there is none."""
        raise NotImplementedError

    def is_known_nonnegative(self) -> bool:
        """Whether SymPy may take the value to be at least 0."""
        return False

    def text(self, show: Callable[[Basic], str]) -> str:
        """The node as plain text; ``show`` prints a part."""
        raise NotImplementedError

    def tex(self, show: Callable[[Basic], str]) -> str:
        """The node in LaTeX; ``show`` prints a part."""
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> Expr | None:
        return self.value(prec)

    def _eval_is_extended_real(self) -> bool:
        return True

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.is_known_nonnegative() or None

    def _sympystr(self, printer: Any) -> str:
        return self.text(printer._print)

    def _pretty(self, printer: Any) -> Any:
        return printer._print(Symbol(self.text(str)))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return self.tex(printer._print) + (f"^{{{exp}}}" if exp else "")


class OwnBinder(Expr):  # type: ignore[misc]
    """Comes before SymPy's class in an integral, a sum or a derivative of our own."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        evalf_table[cls] = _evalf_of_binder

    def approximation(self, bits: int, memo: dict[str, Any]) -> tuple[Any, int] | None:
        """An mpf and how many of its bits are right. ``memo`` lasts for one call of ``evalf``."""
        raise NotImplementedError

    def code(self, printer: Any) -> str:
        """Python for ``lambdify``."""
        raise NotImplementedError

    def hidden_parts(self) -> tuple[Basic, ...]:
        """What tells two apart besides their arguments."""
        return ()

    def substituted(self, old: Basic, new: Basic, plainly: Callable[[Basic, Basic], Any]) -> Any:
        """One step of ``subs``; ``plainly`` is SymPy's own."""
        return plainly(old, new)

    def replaced(self, rule: Mapping[Basic, Any], plainly: Callable[[Any], Any]) -> Any:
        """``xreplace``, where the rule does not hold the whole; ``plainly`` is SymPy's own."""
        return plainly(rule)

    def differentiated(self, slope: Expr) -> Expr:
        """The derivative, given SymPy's own."""
        return slope

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), *self.hidden_parts())

    def _eval_subs(self, old: Basic, new: Basic) -> Any:
        return self.substituted(old, new, super()._eval_subs)

    def _xreplace(self, rule: Mapping[Basic, Any]) -> tuple[Any, bool]:
        plain = super()._xreplace
        changed = rule[self] if self in rule else self.replaced(rule, lambda r: plain(r)[0])
        return changed, changed is not self

    def _eval_derivative(self, symbol: Basic) -> Expr | None:
        slope = super()._eval_derivative(symbol)
        return None if slope is None else self.differentiated(slope)

    def _eval_evalf(self, prec: int) -> Expr | None:
        found = self.approximation(prec, {})
        return None if found is None else from_mpmath(found[0], max(min(found[1], prec), 1))

    def _pythoncode(self, printer: Any) -> str:
        return self.code(printer)

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


def _evalf_of_binder(e: Any, bits: int, options: dict[str, Any]) -> tuple[Any, ...]:
    """By this route SymPy learns the accuracy too, and so prints no digit that was not found."""
    if (given := e.subs(options.get("subs", {}))) != e:
        return tuple(evalf(given, bits, options))
    if (found := e.approximation(bits, options)) is None:
        raise NotImplementedError
    value, accuracy = found
    return (value._mpf_, None, min(accuracy, bits), None) if value else (None,) * 4


class AnnotatedMatrix(ImmutableDenseMatrix):  # type: ignore[misc]
    """A matrix that carries more. Whatever is computed from it is a plain matrix."""

    @classmethod
    def with_entries(cls, entries: Any) -> Self:
        """An instance of this very class."""
        return super()._fromrep(ImmutableDenseMatrix(entries)._rep)  # type: ignore[no-any-return]

    @classmethod
    def _fromrep(cls, rep: Any) -> ImmutableDenseMatrix:
        return ImmutableDenseMatrix._fromrep(rep)
