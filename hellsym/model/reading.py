"""Reading the arguments of a model as people write them."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

from sympy import Basic, Expr, Float, I, Interval, Rational, S, Symbol, catalan, gamma, im, oo, re
from sympy.core.symbol import Str

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.expressions.decimals import exact
from hellsym.numerics.row_table import exact_entry
from hellsym.numerics.unevaluated import evaluable
from hellsym.symbolic.signs.domain import Domain, Range


class Names:
    """The symbols of one declaration. Text is read in terms of them."""

    def __init__(self, *sources: Any) -> None:
        self.symbols: dict[str, Symbol] = {}
        self._collect(sources)

    def _collect(self, source: Any) -> None:
        if source is None or type(source) in (str, int, bool, float):
            return
        if isinstance(source, Basic) and not isinstance(source, Str):
            named = (symbol for symbol in symbols_in(source) if not symbol.is_Dummy)
            for symbol in sorted(named, key=lambda s: s.name):
                if self.symbols.setdefault(symbol.name, symbol) != symbol:
                    raise InvalidModel(
                        f"Two different symbols are named {symbol.name}: they were created with "
                        "different assumptions. Create the symbol once, and use it throughout."
                    )
        elif isinstance(source, list | tuple | set | frozenset):
            for part in source:
                self._collect(part)
        elif isinstance(source, dict | Mapping):
            self._collect(list(source.items()))

    def symbol(self, value: Any, role: str) -> Symbol:
        """A symbol, or its name."""
        if isinstance(value, str) and value.strip().isidentifier():
            return self.symbols.setdefault(value.strip(), Symbol(value.strip()))
        if not isinstance(value, Symbol):
            raise InvalidModel(
                f"{role} must be a symbol, such as sympy.Symbol('t'), not {value!r}."
            )
        return value

    def formula(self, value: Any, role: str) -> Expr:
        """An exact formula. A float is the decimal that it prints as, or the fraction it rounds."""
        return self._read(value, role, exact)

    def value(self, value: Any, role: str) -> Expr:
        """As ``formula``, but each float stays the very number that it is, as a datum must."""
        return self._read(value, role, _to_the_last_bit)

    def _read(self, value: Any, role: str, made_exact: Callable[[Expr], Expr]) -> Expr:
        if type(value) is int or isinstance(value, Rational) or value is oo or value is -oo:
            return S(value)
        if getattr(value, "shape", None) == ():  # a NumPy scalar
            value = value.item()
        if isinstance(value, str):
            from hellsym.parse import parse  # SymPy input needs no parser

            return evaluable(_with_real_symbols(parse(value, self.symbols)))
        if isinstance(value, Decimal):
            value = Fraction(value) if value.is_finite() else float(value)
        if isinstance(value, bool) or not isinstance(value, Expr | Real):
            raise InvalidModel(f"{role} must be a SymPy expression or a number, not {value!r}.")
        expr = _with_real_symbols(made_exact(S(value)))
        if expr.has(catalan):  # which is how SymPy writes beta(a, a + 1)
            expr = expr.replace(catalan, lambda n: catalan(n).rewrite(gamma))
        if expr.has(S.NaN, S.ComplexInfinity, I) or not expr.is_commutative:
            raise InvalidModel(f"{role}, {expr}, is not a real number. Write it in real terms.")
        return evaluable(expr)

    def pair(self, value: Any, role: str) -> Range:
        """Two ends. ``None`` is an infinite one."""
        if isinstance(value, Interval):
            value = value.start, value.end
        if not _is_sequence(value) or len(value) != 2:
            raise InvalidModel(f"{role} must be two ends, such as (0, oo), not {value!r}.")
        lo, hi = (
            far if end is None else self.formula(end, role)
            for end, far in zip(value, (-oo, oo), strict=True)
        )
        if lo is oo or hi is -oo:
            raise InvalidModel(f"{role}, ({lo}, {hi}), is empty or reversed. Write (lower, upper).")
        return lo, hi

    def declared(self, value: Any, role: str) -> dict[Symbol, Any]:
        """A mapping, a list or one symbol, as a mapping from symbols. ``None`` marks no range."""
        if value is None:
            return {}
        if not isinstance(value, Mapping):
            many = isinstance(value, Iterable) and not isinstance(value, str)
            value = dict.fromkeys(
                sorted(value, key=str) if isinstance(value, set) else value if many else [value]
            )
        return {self.symbol(key, f"Each key of {role}"): entry for key, entry in value.items()}

    def known_values(self, known: Mapping[Symbol, Any]) -> dict[Symbol, Expr]:
        """The entries of ``known`` that are values, and not ranges."""
        return chained(
            {s: self.formula(v, f"The value of {s}") for s, v in known.items() if not is_range(v)}
        )

    def range(self, symbol: Symbol, entry: Any) -> Range:
        """A declared range, or the one that the symbol's assumptions give."""
        return assumed(symbol) if entry is None else self.pair(entry, f"The range of {symbol.name}")


def chained(values: Mapping[Symbol, Expr]) -> dict[Symbol, Expr]:
    """Values that use each other, as a = 2 and b = a + 1 do, each without the others' symbols."""
    found = dict(values)
    for symbol in values:
        if symbol in symbols_in(found[symbol]):
            raise InvalidModel(
                f"The value {values[symbol]} of {symbol} depends on {symbol} itself. Give a "
                "number, or a formula in other symbols. For new parameters, use reparametrize."
            )
        for other in (s for s in values if symbol in symbols_in(found[s])):
            found[other] = substitute(found[other], {symbol: found[symbol]})
    return found


def _to_the_last_bit(expr: Expr) -> Expr:
    """Each float as a short exact number that converts back to the same float."""
    return expr.xreplace({number: exact_entry(float(number)) for number in expr.atoms(Float)})


def _with_real_symbols(expr: Expr) -> Expr:
    """SymPy takes symbols for complex, and so writes |eᵗ| as exp(re(t))."""
    if not expr.has(re, im):
        return expr
    return expr.replace(re, lambda z: z).replace(im, lambda _: S.Zero)


def _is_sequence(value: Any) -> bool:
    if isinstance(value, tuple | list):  # the first test of a type against Mapping is slow
        return True
    sized = hasattr(value, "__len__") and getattr(value, "shape", None) != ()
    return sized and not isinstance(value, str | Mapping | set)


def is_range(entry: Any) -> bool:
    """Whether an entry of ``known`` is a range, and not a value."""
    return entry is None or isinstance(entry, Interval) or _is_sequence(entry)


def assumed(symbol: Symbol) -> Range:
    """The open range that a symbol's assumptions allow."""
    known = symbol.assumptions0
    slack = S.One if known.get("integer") and "zero" not in known else S.Zero
    return (-slack if known.get("nonnegative") else -oo, slack if known.get("nonpositive") else oo)


def implied(used: frozenset[Symbol], declared: set[Symbol]) -> dict[Symbol, Range]:
    """The undeclared symbols, which count as known constants if they have a sign."""
    ranges = {symbol: assumed(symbol) for symbol in sorted(used - declared, key=str)}
    for symbol, ends in ranges.items():
        if ends == (-oo, oo):
            raise InvalidModel(
                f"The symbol {symbol} is not declared. Add it to params= or known=, with its "
                f"range, as in known={{{symbol}: (0, oo)}}."
            )
    return ranges


def check_assumptions(symbol: Symbol, lo: Expr, hi: Expr, domain: Domain) -> None:
    """Refuse a range that contradicts the symbol: SymPy has already simplified with it."""
    least, most = assumed(symbol)
    for end, bound, side, word in ((lo, least, 1, "positive"), (hi, most, -1, "negative")):
        if bound.is_finite and not domain.nonnegative(side * (end - bound)):
            raise InvalidModel(
                f"The symbol {symbol} was created as {word}, but its range ({lo}, {hi}) is not. "
                f"Narrow the range, or create it as Symbol({symbol.name!r}, real=True)."
            )
