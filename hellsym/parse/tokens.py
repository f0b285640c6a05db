"""Cut a formula into numbers, names and signs, as it is typed or pasted from a paper."""

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby
from typing import Literal, NamedTuple


class Token(NamedTuple):
    """One word of a formula."""

    kind: Literal["number", "name", "sign", "end"]
    text: str
    start: int
    """Its place in the plain text."""


class Unreadable(Exception):
    """Why a text is no formula. The parser adds the text and the place."""


_SIGNS = str.maketrans(
    {
        **dict.fromkeys("−–—‐‑‒", "-"),
        **dict.fromkeys("×·⋅∗∙•", "*"),
        **dict.fromkeys("÷⁄∕", "/"),
        **dict.fromkeys("≤⩽≦", "<="),
        **dict.fromkeys("≥⩾≧", ">="),
        **dict.fromkeys("∣│", "|"),
        "≠": "!=",
        "∞": " oo ",
        "∧": "&",
        "∨": " or ",
        "¬": "~",
        "ˆ": "^",
    }
)
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+(?:_[0-9]{3})*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"|(?P<name>[^\W\d][\w\u0300-\u036f]*)"
    r"|(?P<sign>\*\*|<=|>=|==|!=|&&|\S)"
)
_SYNONYMS = {"**": "^", "&&": "&", "and": "&", "not": "~", "==": "=", "or": "or"}
_GREEK = "α-ωΑ-Ω"
_GREEK_OR_LATIN = re.compile(rf"[{_GREEK}](?:_[^\W{_GREEK}]+|\d*)|[^{_GREEK}]+")


def plain(text: str) -> str:
    """Respell typeset signs, superscripts and styled letters, and drop invisible characters.

    >>> plain("𝑥² − ½·θ⁻¹")
    'x^(2) - (1/2)*θ^(-1)'
    """
    if text.isascii():
        return text.strip()
    visible = (char for char in text if unicodedata.category(char) != "Cf")
    parts: list[str] = []
    for style, chars in groupby(visible, lambda char: unicodedata.decomposition(char)[:7]):
        run = "".join(chars)
        if style == "<super>":
            run = f"^({run})"
        elif style == "<fracti":
            if parts and parts[-1][-1].isdigit():
                raise Unreadable(f"{parts[-1][-1]}{run} may be a sum or a product. Write + or *.")
            run = f"({run})"
        parts.append(run)
    return unicodedata.normalize("NFKC", "".join(parts).translate(_SIGNS)).translate(_SIGNS).strip()


def spelling(name: str) -> str:
    """One spelling for the ways to write a name.

    >>> spelling("θ₁"), spelling("theta_1"), spelling("Λ")
    ('theta1', 'theta1', 'Lambda')
    """

    def letter(match: re.Match[str]) -> str:
        word = unicodedata.name(match[0], match[0]).split()[-1].lower().replace("lamda", "lambda")
        return word if match[0].islower() else word.capitalize()

    spelt = re.sub(f"[{_GREEK}]", letter, unicodedata.normalize("NFKC", name))
    return re.sub(r"(?<=[^\W\d])_(?=\d)", "", spelt).replace("lamda", "lambda")


def tokens(text: str, is_known: Callable[[str], bool]) -> list[Token]:
    """The tokens of a plain text. Known names that touch at a Greek letter, as in 2πσ, are parted.

    >>> [token.text for token in tokens("2πσ**2", lambda name: name in ("π", "σ"))]
    ['2', 'π', 'σ', '^', '2', '']
    """
    found = []
    for match in _TOKEN.finditer(text):
        word, start = match[0], match.start()
        if match.lastgroup == "number":
            found.append(Token("number", word, start))
        elif match.lastgroup == "sign" or word in _SYNONYMS:
            found.append(Token("sign", _SYNONYMS.get(word, word), start))
        else:
            parts = list(_GREEK_OR_LATIN.finditer(word))
            if is_known(word) or not all(is_known(part[0]) for part in parts):
                found.append(Token("name", word, start))
            else:
                found += [Token("name", part[0], start + part.start()) for part in parts]
    return [*found, Token("end", "", len(text))]
