"""Any character in LaTeX. Users' names compile, and are never read as commands."""

import re
import unicodedata
from collections.abc import Iterable

_LOWER = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
).split()
GREEK = {chr(ord("α") + k): name for k, name in enumerate(_LOWER)}
GREEK |= {letter.upper(): name.capitalize() for letter, name in GREEK.items()}
"""The name of each Greek letter."""

_LETTERS = {name: letter for letter, name in GREEK.items()}
_LETTERS |= {"lamda": "λ", "varphi": "φ", "varepsilon": "ε", "vartheta": "θ"}
_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_COMMANDS = (
    "∝propto ∫int ∑sum ∏prod ∂partial ∇nabla ≈approx →to ≤le ≥ge ≠ne ∞infty ×times ·cdot √surd "
    "…ldots ~sim \\backslash ⟨langle ⟩rangle *ast [lbrack ]rbrack |vert ∈in"
)
_MATH = {
    **{letter: f"\\{name} " for letter, name in GREEK.items()},
    **_LATIN,
    **{word[0]: f"\\{word[1:]} " for word in _COMMANDS.split()},
    **{char: f"\\{char}" for char in "_%&#{} "},
    **{char: char for char in "+-=<>()/.,:;!?"},
    **{char: f"{{}}^{{{k}}}" for k, char in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{char: f"{{}}_{{{k}}}" for k, char in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "ε": "\\varepsilon ",
    "−": "-",
    "^": "{}^{\\wedge}",
    "′": "{}^{\\prime}",
    "'": "{}^{\\prime}",
    '"': "{}^{\\prime\\prime}",
    "½": "\\tfrac{1}{2}",
}
_ACCENTS = {
    chr(0x300 + k): name
    for k, name in enumerate(
        ["grave", "acute", "hat", "tilde", "bar", "bar", "breve", "dot", "ddot"]
    )
}


def in_math(char: str) -> str:
    """One character in math mode. One that LaTeX lacks is given by its Unicode number."""
    if char.isascii() and char.isalnum():
        return char
    return _MATH.get(char, f"\\mathrm{{(U{ord(char):04X})}}")


def word(text: str) -> str:
    """Any text in math mode, with its accents."""
    letters: list[str] = []
    for char in unicodedata.normalize("NFD", text):
        if char in _ACCENTS and letters:
            letters[-1] = f"\\{_ACCENTS[char]}{{{letters[-1]}}}"
        else:
            letters.append(in_math(char))
    return "".join(letters).strip() + " " * text.endswith(" ")


def letter_of(name: str) -> str:
    r"""The Greek letter that a name such as theta or \theta spells, or else the name."""
    name = unicodedata.normalize("NFKC", name)
    return _LETTERS.get(name.removeprefix("\\"), name)


def name_in_math(name: str) -> str:
    r"""A symbol's name, with Greek letters and a subscript.

    >>> print(name_in_math("θ₁"), name_in_math("x_min"), name_in_math("\\input{a}"))
    \theta_{1} x_{\mathit{min}} \mathit{\backslash input\{a\}}
    """

    def part(text: str) -> str:
        text = letter_of(text)
        return word(text) if len(text) == 1 or text.isdigit() else f"\\mathit{{{word(text)}}}"

    name = unicodedata.normalize("NFKC", name)
    if split := re.fullmatch(r"(\\?[^\W\d_]+)(?:_\{(\w+)\}|_(\w+)|(\d+))", name):
        return f"{part(split[1])}_{{{part(split[2] or split[3] or split[4])}}}"
    return part(name)


def distinct_in_math(names: Iterable[str]) -> dict[str, str]:
    r"""The same for several names. Of those that would look alike, all but one are spelt out.

    >>> print(*distinct_in_math(["varphi", "phi", "a1", "a_1"]).values())
    a_{1} \mathtt{a\_1} \phi \mathtt{varphi}
    """
    printed: dict[str, str] = {}
    for name in sorted({*names}, key=lambda name: (len(name), name)):
        usual = name_in_math(name)
        printed[name] = f"\\mathtt{{{word(name)}}}" if usual in printed.values() else usual
    return printed


def in_text(text: str) -> str:
    r"""Any text in text mode.

    >>> print(in_text("α < 2 for 5% of x_1"))
    $\alpha$ $<$ 2 for 5$\%$ of x$\_$1
    """
    return re.sub(r"[^A-Za-z0-9 .,:;!?()'/=+-]+", lambda run: f"${word(run[0])}$", text)
