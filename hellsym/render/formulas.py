"""SymPy's printers, adjusted to write conditions and names as a paper does."""

from itertools import count
from typing import Any

from sympy import Add, And, Basic, Dummy, Function, Mul, Rational, Symbol
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from hellsym.render.characters import name_in_math


def text(e: Basic) -> str:
    """A formula on one line.

    >>> from sympy.abc import b
    >>> text((b > 0) & (b < 2))
    '0 < b < 2'
    >>> from sympy import gamma, polygamma
    >>> text(gamma((b + 1) / 2) * polygamma(1, b))
    'Γ((b + 1)/2)*ψ′(b)'
    """
    return str(_TextFormulas().doprint(e))


def latex(e: Basic) -> str:
    r"""A formula for math mode, with no package beyond amsmath.

    >>> from sympy import Symbol, polygamma
    >>> print(latex(polygamma(1, Symbol("ν"))))
    \psi'\left(\nu\right)
    """
    return str(_LatexFormulas().doprint(e))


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


class _Dummies:
    """Prints each variable of hellsym's own under a name that no other in the formula has."""

    def doprint(self, e: Any) -> str:
        symbols = e.atoms(Symbol) if isinstance(e, Basic) else ()
        self._names = {s: s.name for s in symbols if not isinstance(s, Dummy)}
        return str(super().doprint(e))  # type: ignore[misc]

    def _print_Dummy(self, dummy: Dummy) -> str:
        if dummy not in self._names:
            taken = {*map(name_in_math, self._names.values())}  # θ₁ and theta1 look the same
            names = (f"{dummy.name}{k or ''}" for k in count())
            self._names[dummy] = next(name for name in names if name_in_math(name) not in taken)
        return str(self._print(Symbol(self._names[dummy])))  # type: ignore[attr-defined]


class _TextFormulas(_Dummies, _Fractions, StrPrinter):  # type: ignore[misc]
    def _print_gamma(self, e: Basic) -> str:
        return f"Γ({self._print(e.args[0])})"

    def _print_Phi(self, e: Basic) -> str:
        return f"Φ({self._print(e.args[0])})"

    def _print_PhiBetween(self, e: Basic) -> str:
        lower, upper = map(self._print, e.args)
        return f"(Φ({upper}) - Φ({lower}))"

    def _print_polygamma(self, e: Basic) -> str:
        name = {0: "ψ", 1: "ψ′"}.get(e.args[0])
        return f"{name}({self._print(e.args[1])})" if name else str(self._print_Function(e))

    def _print_And(self, both: And) -> str:
        chain = _chain(both)
        return " ".join(map(self._print, chain)) if chain else str(super()._print_And(both))

    def _print_Relational(self, e: Relational) -> str:
        return f"{self._print(e.lhs)} {e.rel_op.replace('==', '=')} {self._print(e.rhs)}"


class _LatexFormulas(_Dummies, _Fractions, LatexPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: Symbol, style: str = "plain") -> str:
        return name_in_math(symbol.name)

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
        arguments = ", ".join(map(self._print, e.args))
        return f"{name_in_math(e.name)}\\left({arguments}\\right)" + _raised(exp)

    def _print_Heaviside(self, e: Basic, exp: str | None = None) -> str:
        """SymPy writes θ(x − θ), which reads as a product with the parameter."""
        arguments = ", ".join(map(self._print, e.pargs))
        return f"\\operatorname{{Heaviside}}\\left({arguments}\\right)" + _raised(exp)

    def _print_log(self, e: Basic, exp: str | None = None) -> str:
        return f"\\log{_raised(exp)}\\left({self._print(e.args[0])}\\right)"

    def _print_polygamma(self, e: Basic, exp: str | None = None) -> str:
        order, z = map(self._print, e.args)
        name = "\\psi" + {"0": "", "1": "'", "2": "''"}.get(order, f"^{{({order})}}")
        return f"{name}\\left({z}\\right)" + _raised(exp)
