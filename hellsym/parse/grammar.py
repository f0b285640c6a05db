"""Recursive descent over the tokens, one method to a rule, the loosest first.

    either     = both {("|" | "or") both}
    both       = comparison {("&" | "and") comparison}
    comparison = ("~" | "not") comparison | sum {("<" | "<=" | ...) sum}
    sum        = product {("+" | "-") product}
    product    = signed {["*" | "/"] signed}
    signed     = {"+" | "-"} power
    power      = atom ["!"] ["^" signed]
    atom       = number | name | name "(" list ")" | "(" list ")" | "|" sum "|" | "√" signed

A product may leave out its ``*``, except where readers disagree about the meaning: after a
denominator (1/2x), and touching a bare exponent (t^2x) or root (√2x). A space ends these two,
but not an exponent of e (e^-t x).
"""

import difflib
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from sympy import Abs, Add, And, Expr, Not, Or, Piecewise, S, Symbol
from sympy.logic.boolalg import Boolean

from hellsym.numerics.unevaluated import Sum
from hellsym.parse import limits
from hellsym.parse.tokens import Token, Unreadable, spelling, tokens
from hellsym.parse.vocabulary import (
    COMPARISONS,
    CONSTANTS,
    FUNCTIONS,
    LETTERS,
    RELATIONS,
    TRUTHS,
    hypergeometric,
)

Value = Any
"""An expression, a condition, or a list of these in brackets."""

_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_PRIMES = ("'", "′", "’")
_ADVICE = {
    "": "it ends too early.",
    ",": "a comma is out of place. Write decimals with a point.",
    "\\": "it is LaTeX. Write a/b for \\frac{a}{b}, and theta for \\theta.",
}


class Reader:
    """Reads one plain text. ``at`` is the index of the next token."""

    def __init__(self, text: str, symbols: Mapping[str, Expr]) -> None:
        self.names = {spelling(name): symbol for name, symbol in symbols.items()} | dict(symbols)
        self.tokens = tokens(
            text, lambda name: self._meaning(name) is not None or name in FUNCTIONS
        )
        self.at = self.depth = 0
        self.in_bars = False
        self.bare_ends: dict[int, Expr] = {}  # where an exponent without brackets ends: its base
        self.juxtaposed = False
        self.called_symbol = ""

    @property
    def next(self) -> Token:
        """The token to be read."""
        return self.tokens[self.at]

    def formula(self) -> Expr:
        """The whole text."""
        value = self._either()
        self._expect("")
        if self.juxtaposed and (name := self.called_symbol):
            raise Unreadable(f"{name}(...) may be a function or a product. Write every * out.")
        if _is_condition(value):
            raise Unreadable("it is an equation or a condition. Give a formula alone.")
        return _expression(value)

    def _either(self) -> Value:
        parts = [self._both()]
        while self._take("or", "|"):
            if self.tokens[self.at - 1].start + 1 == self.next.start:
                self._take("|")
            parts.append(self._both())
        return Or(*map(_condition, parts)) if parts[1:] else parts[0]

    def _both(self) -> Value:
        parts = [self._comparison()]
        while self._take("&"):
            parts.append(self._comparison())
        return And(*map(_condition, parts)) if parts[1:] else parts[0]

    def _comparison(self) -> Value:
        negations = 0
        while self._take("~"):
            negations += 1
        limits.check_depth(negations)
        if negations:
            condition = _condition(self._comparison())
            return Not(condition) if negations % 2 else condition
        sides, signs = [self._sum()], []
        while sign := self._take(*COMPARISONS):
            signs.append(COMPARISONS[sign])
            sides.append(self._sum())
        if not signs:
            return sides[0]
        pairs = pairwise(map(_expression, sides))
        return And(*(compare(*pair) for compare, pair in zip(signs, pairs, strict=True)))

    def _sum(self) -> Value:
        terms = [self._product()]
        while sign := self._take("+", "-"):
            term = _expression(self._product())
            terms.append(term if sign == "+" else -term)
        return limits.bounded(Add(*map(_expression, terms))) if terms[1:] else terms[0]

    def _product(self) -> Value:
        start, sign = self.at, "*"
        value = self._signed()
        while sign := self._take("*", "/") or self._unwritten_times(start, sign, value):
            value, factor = _expression(value), _expression(self._signed())
            value = limits.bounded(value * factor if sign == "*" else value / factor)
        return value

    def _unwritten_times(self, start: int, last_sign: str, left: Value) -> str:
        """``*`` if another factor follows with no sign before it."""
        token, before = self.next, self.tokens[self.at - 1]
        if token.text == "|":
            if self.in_bars or _is_condition(left) or not self._opens_bars():
                return ""
            if before.text != "|" and any(t.text == "|" for t in self.tokens[start : self.at]):
                raise Unreadable("its bars can be paired in two ways. Write abs(...).")
        elif token.kind == "number":
            raise Unreadable(f"a sign such as * or ^ is missing before {token.text}.")
        elif token.kind != "name" and token.text not in (*_BRACKETS, "√"):
            return ""
        if last_sign == "/":
            raise Unreadable("a/bc may mean a/(b*c) or (a/b)*c. Add brackets, or write the *.")
        spaced = token.start > before.start + len(before.text)
        apart = spaced or (before.kind == "number" and token.text in _BRACKETS)
        if self.at in self.bare_ends and (self.bare_ends[self.at] is S.Exp1 or not apart):
            raise Unreadable("it is unclear where an exponent or a root ends. Add brackets or a *.")
        self.juxtaposed = True
        return "*"

    def _opens_bars(self) -> bool:
        """Whether the next bar starts an absolute value, as in 2|x|, rather than meaning "or"."""
        ahead = self.tokens[self.at + 1 :]
        stop = next(t for t in ahead if t.text in ("|", "", *COMPARISONS))
        return stop.text == "|" and stop is not ahead[0]

    def _signed(self) -> Value:
        negative = False
        while sign := self._take("+", "-"):
            negative ^= sign == "-"
        limits.check_depth(self.depth)
        self.depth += 1
        value = self._power()
        self.depth -= 1
        return -_expression(value) if negative else value

    def _power(self) -> Value:
        value = self._atom()
        if self._take("!"):
            if self.next.text == "!":
                raise Unreadable("x!! has two meanings. Write it with factorial or gamma.")
            value = FUNCTIONS["factorial"]("factorial", [_expression(value)])
        if self._take("^"):
            value = limits.power(_expression(value), self._operand(value))
        return value

    def _operand(self, base: Expr = S.One) -> Expr:
        """An exponent, or what stands under a root."""
        value = _expression(self._signed())
        if self.tokens[self.at - 1].text not in _BRACKETS.values():
            self.bare_ends[self.at] = base
        return value

    def _atom(self) -> Value:
        token = self.next
        if token.kind in ("number", "name"):
            self.at += 1
            return limits.number(token.text) if token.kind == "number" else self._named(token.text)
        if token.text in _BRACKETS:
            items = self._list()
            return items[0] if len(items) == 1 else items
        if self._take("√"):
            if self.next.text in _BRACKETS:
                return FUNCTIONS["sqrt"]("√", [_expression(item) for item in self._list()])
            return limits.power(self._operand(), S.Half)
        if self._take("|"):
            outer, self.in_bars = self.in_bars, True
            value = _expression(self._sum())
            self._expect("|")
            self.in_bars = outer
            return Abs(value)
        raise self._unexpected()

    def _list(self) -> list[Value]:
        closing = _BRACKETS[self._take(*_BRACKETS)]
        outer, self.in_bars = self.in_bars, False
        items = [] if self.next.text == closing else [self._either()]
        while self._take(",") and self.next.text != closing:
            items.append(self._either())
        self._expect(closing)
        self.in_bars = outer
        return items

    def _named(self, name: str) -> Value:
        meaning = self._meaning(name)
        function = FUNCTIONS.get(name.lower())
        if spelling(name) == "psi" and self.next.text in _PRIMES:
            order = S.Zero
            while self._take(*_PRIMES):
                order += 1
            if self.next.text not in _BRACKETS:
                raise self._unexpected()
            return FUNCTIONS["polygamma"](name, [order, *map(_expression, self._list())])
        if self.next.text not in _BRACKETS:
            if meaning is None and name in FUNCTIONS and name not in ("beta", "gamma", "zeta"):
                raise Unreadable(f"{name} is a function. Write {name}(...), or {name}(...)^2.")
            return TRUTHS.get(name, Symbol(name)) if meaning is None else meaning
        if meaning is None and name in LETTERS:
            function = LETTERS[name]
        if function:
            if name in self.names:
                self.called_symbol = name
            return function(name, [_expression(item) for item in self._list()])
        if meaning is not None:
            return meaning
        if name.lower() == "piecewise":
            return _piecewise(self._list())
        if name.lower() == "sum":
            return _sum(self._list())
        if name == "hyper":
            return _hyper(self._list())
        if name in RELATIONS:
            return RELATIONS[name](
                *map(_expression if name in ("Eq", "Ne") else _condition, self._list())
            )
        close = difflib.get_close_matches(name.lower(), [*FUNCTIONS, "Piecewise"], 1, 0.65)
        advice = f"Did you mean {close[0]}?" if close else f"For a product, write {name}*(...)."
        raise Unreadable(f"{name} is not a function that hellsym reads. {advice}")

    def _meaning(self, name: str) -> Expr | None:
        spelt = spelling(name)
        return self.names.get(name, self.names.get(spelt, CONSTANTS.get(spelt)))

    def _take(self, *signs: str) -> str:
        if self.next.text not in signs:
            return ""
        self.at += 1
        return self.tokens[self.at - 1].text

    def _expect(self, sign: str) -> None:
        if self.next.text == sign:
            self.at += bool(sign)
        elif self.next.kind == "end":
            raise Unreadable(f"a closing {sign} is missing.")
        else:
            raise self._unexpected()

    def _unexpected(self) -> Unreadable:
        return Unreadable(_ADVICE.get(self.next.text, f"{self.next.text!r} is out of place."))


def _is_condition(value: Value) -> bool:
    return isinstance(value, Boolean) and not isinstance(value, Expr)


def _expression(value: Value) -> Expr:
    """A condition among numbers, as in (x > 0)*exp(-x), is its indicator."""
    if isinstance(value, list):
        raise Unreadable(_ADVICE[","] if value else "a pair of brackets is empty.")
    return Piecewise((1, value), (0, True)) if _is_condition(value) else value


def _condition(value: Value) -> Boolean:
    if not _is_condition(value):
        raise Unreadable("a condition such as x < t is needed, or a bar | has no partner.")
    return value


def _sum(items: list[Value]) -> Expr:
    ends = items[1] if len(items) == 2 else None
    if not (isinstance(ends, list) and len(ends) == 3 and isinstance(ends[0], Symbol)):
        raise Unreadable("Sum takes a term and a range, as in Sum(k^-s, (k, 1, n)).")
    return Sum(_expression(items[0]), tuple(map(_expression, ends)))


def _hyper(items: list[Value]) -> Expr:
    if len(items) != 3:
        raise Unreadable("hyper takes two lists and a formula, as in hyper([a, b], [c], z).")
    top, bottom = ([*map(_expression, v if isinstance(v, list) else [v])] for v in items[:2])
    return hypergeometric(top, bottom, _expression(items[2]))


def _piecewise(branches: list[Value]) -> Expr:
    if {isinstance(branch, list) and len(branch) for branch in branches} != {2}:
        raise Unreadable("Piecewise takes pairs, as in Piecewise((2*x, x < t), (1, True)).")
    if any(_condition(condition).has(Piecewise) for _, condition in branches):
        raise Unreadable("a condition holds another Piecewise. Join conditions with & and |.")
    return Piecewise(*((_expression(formula), condition) for formula, condition in branches))
