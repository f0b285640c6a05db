"""Formulas from text. The text is read by a grammar of our own and is never executed."""

import re
from collections.abc import Mapping

from mpmath.libmp import NoConvergence
from sympy import Expr, S, Symbol

from hellsym.errors import InvalidModel
from hellsym.parse.grammar import Reader
from hellsym.parse.limits import MAX_LENGTH, UNDEFINED
from hellsym.parse.tokens import Unreadable, plain, tokens

__all__ = ["parse", "symbol"]

_NO_VALUE = (
    TypeError,
    ValueError,
    ArithmeticError,
    NotImplementedError,
    AttributeError,
    NoConvergence,
)
"""What SymPy and mpmath raise on arguments outside a function's domain."""


def parse(text: str, symbols: Mapping[str, Symbol] | None = None) -> Expr:
    """Read a formula. Names in ``symbols`` mean those symbols, whatever else they could mean.

    Other names become plain symbols, except ``pi``, ``e``, ``oo``, ``inf`` and ``EulerGamma``.
    ``E`` is Euler's number where it is raised to a power, or where ``symbols`` leaves it out.
    A function's name before a bracket is the function.

    >>> parse("gamma(gamma) * lambda^N")
    lambda**N*gamma(gamma)
    >>> parse("0.5 e^(−|x − θ|)")
    exp(-Abs(x - θ))/2
    >>> parse("1/2x")
    Traceback (most recent call last):
    hellsym.errors.InvalidModel: Cannot read '1/2x' at 'x': a/bc may mean a/(b*c) or (a/b)*c. ...
    """
    reader = None
    try:
        if len(text) > MAX_LENGTH:
            raise Unreadable(f"it is longer than {MAX_LENGTH:,} characters.")
        if not (text := plain(text)):
            raise Unreadable("it is empty. Give a formula, such as 1/t.")
        if symbols is None:
            symbols = {} if re.search(r"\bE\s*(\^|\*\*)", text) else {"E": Symbol("E")}
        reader = Reader(text, symbols)
        formula = reader.formula()
        if formula.has(S.NaN, S.ComplexInfinity):
            raise Unreadable(UNDEFINED)
        return formula
    except Unreadable as error:
        reason = str(error)
    except RecursionError:
        reason = "it is nested too deeply."
    except _NO_VALUE as error:
        reason = f"a part of it has no real value. {_shortened(' '.join(str(error).split()))}"
    rest = text[reader.next.start :] if reader and reader.at else ""
    place = f" at {_shortened(rest, 12)!r}" if rest else ""
    raise InvalidModel(f"Cannot read {_shortened(text)!r}{place}: {reason}")


def symbol(name: str) -> Symbol:
    """The symbol that a declared name stands for, if a formula could name it.

    >>> symbol(" 𝜃 ")
    θ
    """
    try:
        first, *rest = tokens(plain(name), lambda _: True)
        if first.kind == "name" and len(rest) == 1 and first.text not in ("oo", "inf"):
            return Symbol(first.text)
    except Unreadable:
        pass
    raise InvalidModel(
        f"{_shortened(name)!r} cannot name a symbol. Start with a letter, and go on with "
        "letters, digits or _, as in theta_1."
    )


def _shortened(text: str, length: int = 70) -> str:
    return text if len(text) <= length else text[:length] + "..."
