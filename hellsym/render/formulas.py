"""SymPy's printers, adjusted to write conditions and names as a paper does.

No two things in a formula may look alike. Where a user's symbol has the letter of a constant or a
function, as a shape γ has that of Euler's constant, the symbol keeps it and the other gives way.
"""

from collections.abc import Iterable
from itertools import count
from typing import Any

import sympy as sp
from sympy import Add, And, Basic, Dummy, Function, Mul, Rational, Symbol
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from hellsym.functions import Phi
from hellsym.render.characters import distinct_in_math, letter_of, name_in_math

_CONSTANTS = {
    sp.pi: ("π", r"\arccos\left(-1\right)"),
    sp.E: ("e", r"\exp\left(1\right)"),
    sp.EulerGamma: ("γ", r"\gamma_{\mathrm{Euler}}"),
    sp.Catalan: ("G", r"G_{\mathrm{Catalan}}"),
}
"""The letter of each constant in LaTeX, and what replaces it."""
_FUNCTIONS = {
    sp.exp: ("e", "exp"),
    sp.gamma: ("Γ", "Gamma"),
    sp.polygamma: ("ψ", "polygamma"),
    sp.zeta: ("ζ", "zeta"),
    sp.LambertW: ("W", "LambertW"),
    Phi: ("Φ", "Phi"),
}
"""The same for functions. A letter before a bracket would read as a product with the symbol."""


def text(e: Basic, beside: Iterable[Symbol] = ()) -> str:
    """A formula on one line. ``beside`` are the other symbols on the page.

    >>> from sympy.abc import b
    >>> text((b > 0) & (b < 2))
    '0 < b < 2'
    >>> from sympy import gamma, polygamma
    >>> text(gamma((b + 1) / 2) * polygamma(1, b))
    'Γ((b + 1)/2)*ψ′(b)'
    """
    return str(_TextFormulas(e, beside).doprint(e))


def latex(e: Basic, beside: Iterable[Symbol] = ()) -> str:
    r"""A formula for math mode, with no package beyond amsmath.

    >>> from sympy import Symbol, polygamma
    >>> print(latex(polygamma(1, Symbol("ν"))))
    \psi'\left(\nu\right)
    """
    return str(_LatexFormulas(e, beside).doprint(e))


def _chain(both: And) -> tuple[Any, ...] | None:
    """(a, <, b, <, c), if the condition can be read so."""
    if len(both.args) == 2 and all(hasattr(part, "lts") for part in both.args):
        for low, high in (both.args, both.args[::-1]):
            if low.gts == high.lts:
                first, second = (part.rel_op.replace(">", "<") for part in (low, high))
                return low.lts, first, low.gts, second, high.gts
    return None


def _over_one_denominator(e: Add) -> Basic:
    """(b + 1)/2, which SymPy always multiplies out."""
    denominators = {term.as_coeff_Mul(rational=True)[0].q for term in e.args}
    if len(denominators) > 1 or (q := denominators.pop()) == 1:
        return e
    if all(term.could_extract_minus_sign() for term in e.args):
        q = -q
    return Mul(Rational(1, q), Add(*(term * q for term in e.args)), evaluate=False)


def _raised(exponent: str | None) -> str:
    return f"^{{{exponent}}}" if exponent else ""


class _Fractions:
    """Prints the argument of a function, and an exponent, over one denominator."""

    _parent: Any = None

    def _print(self, e: Any, **options: Any) -> str:
        parent = self._parent
        if isinstance(e, Add) and (isinstance(parent, Function) or getattr(parent, "exp", 0) is e):
            e = _over_one_denominator(e)
        self._parent = e
        printed = super()._print(e, **options)  # type: ignore[misc]
        self._parent = parent
        return str(printed)


class _Page:
    """Knows the user's names, and gives each variable of hellsym's own one that is free."""

    def __init__(self, e: Basic, beside: Iterable[Symbol]) -> None:
        super().__init__()
        self._names = {s: s.name for s in e.atoms(Symbol) if not isinstance(s, Dummy)}
        self._on_page = {*self._names.values(), *(s.name for s in beside)}
        self._letters = {*map(letter_of, self._on_page)}

    def _print_Dummy(self, dummy: Dummy) -> str:
        if dummy not in self._names:
            taken = {*map(name_in_math, self._names.values())}  # θ₁ and theta1 look the same
            names = (f"{dummy.name}{k or ''}" for k in count())
            self._names[dummy] = next(name for name in names if name_in_math(name) not in taken)
        return str(self._print(Symbol(self._names[dummy])))  # type: ignore[attr-defined]


class _TextFormulas(_Page, _Fractions, StrPrinter):  # type: ignore[misc]
    def _print_Pi(self, _: Basic) -> str:
        return "acos(-1)" if "π" in self._letters else "pi"

    def _print_Exp1(self, _: Basic) -> str:
        return "exp(1)" if "E" in self._letters else "E"

    def _print_gamma(self, e: Basic) -> str:
        return f"{'gamma' if 'Γ' in self._letters else 'Γ'}({self._print(e.args[0])})"

    def _print_Phi(self, e: Basic) -> str:
        return f"{'pnorm' if 'Φ' in self._letters else 'Φ'}({self._print(e.args[0])})"

    def _print_PhiBetween(self, e: Basic) -> str:
        lower, upper = (self._print(Phi(end, evaluate=False)) for end in e.args)
        return f"({upper} - {lower})"

    def _print_polygamma(self, e: Basic) -> str:
        name = None if "ψ" in self._letters else {0: "ψ", 1: "ψ′"}.get(e.args[0])
        return f"{name}({self._print(e.args[1])})" if name else str(self._print_Function(e))

    def _print_And(self, both: And) -> str:
        chain = _chain(both)
        return " ".join(map(self._print, chain)) if chain else str(super()._print_And(both))

    def _print_Relational(self, e: Relational) -> str:
        return f"{self._print(e.lhs)} {e.rel_op.replace('==', '=')} {self._print(e.rhs)}"


class _LatexFormulas(_Page, _Fractions, LatexPrinter):  # type: ignore[misc]
    def __init__(self, e: Basic, beside: Iterable[Symbol]) -> None:
        super().__init__(e, beside)
        self._in_math = distinct_in_math(self._on_page)

    def _print(self, e: Any, **options: Any) -> str:
        if isinstance(e, sp.NumberSymbol) and e in _CONSTANTS:
            letter, replacement = _CONSTANTS[e]
            if letter in self._letters:
                return replacement
        elif type(e) in _FUNCTIONS:
            letter, name = _FUNCTIONS[type(e)]
            if letter in self._letters:
                return self._call(f"\\operatorname{{{name}}}", e.args, options.get("exp"))
        return super()._print(e, **options)

    def _call(self, name: str, arguments: Iterable[Basic], exponent: str | None) -> str:
        return f"{name}\\left({', '.join(map(self._print, arguments))}\\right)" + _raised(exponent)

    def _print_Symbol(self, symbol: Symbol, style: str = "plain") -> str:
        return self._in_math.get(symbol.name) or name_in_math(symbol.name)

    def _print_And(self, both: And) -> str:
        if not (chain := _chain(both)):
            return str(super()._print_And(both))
        signs = {"<": "<", "<=": "\\leq"}
        return " ".join(signs[p] if isinstance(p, str) else self._print(p) for p in chain)

    def _as_ordered_terms(self, e: Basic, order: str | None = None) -> list[Basic]:
        """x − θ, not −θ + x."""
        terms = list(super()._as_ordered_terms(e, order))
        first = next((k for k, term in enumerate(terms) if not term.could_extract_minus_sign()), 0)
        return [terms.pop(first), *terms]

    def _print_AppliedUndef(self, e: AppliedUndef, exp: str | None = None) -> str:
        return self._call(name_in_math(e.name), e.args, exp)

    def _print_Heaviside(self, e: Basic, exp: str | None = None) -> str:
        """SymPy writes θ(x − θ), which reads as a product with the parameter."""
        return self._call("\\operatorname{Heaviside}", e.pargs, exp)

    def _print_log(self, e: Basic, exp: str | None = None) -> str:
        return f"\\log{_raised(exp)}\\left({self._print(e.args[0])}\\right)"

    def _print_polygamma(self, e: Basic, exp: str | None = None) -> str:
        order, z = map(self._print, e.args)
        name = "\\psi" + {"0": "", "1": "'", "2": "''"}.get(order, f"^{{({order})}}")
        return f"{name}\\left({z}\\right)" + _raised(exp)
