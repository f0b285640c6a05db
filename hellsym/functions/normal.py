"""The normal distribution function."""

from typing import Any

from sympy import Expr, Function, S, erf, erfc, exp, pi, sqrt


class Phi(Function):  # type: ignore[misc]
    """Φ(z), the distribution function of the standard normal law.

    SymPy turns ``erfc(-z)`` into ``2 - erfc(z)``, which cancels in a tail. ``Phi(-z)`` stays as it
    is, and keeps its digits in both tails under ``evalf`` and ``lambdify``.

    >>> from sympy.abc import z
    >>> Phi(z).diff(z), Phi(-30).evalf(6)
    (sqrt(2)*exp(-z**2/2)/(2*sqrt(pi)), 4.90671e-198)
    """

    nargs = 1

    @classmethod
    def eval(cls, z: Expr) -> Expr | None:
        return {S.Zero: S.Half, S.Infinity: S.One, S.NegativeInfinity: S.Zero, S.NaN: S.NaN}.get(z)

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(-(self.args[0] ** 2) / 2) / sqrt(2 * pi)

    def _eval_evalf(self, prec: int) -> Expr | None:
        z = self.args[0]
        if not z.is_number or not (rough := z.evalf(5)).is_Number:
            return None
        # A relative error in z is magnified z² times in the lower tail.
        extra = 10 + 2 * int(abs(rough)).bit_length()
        value = erfc(-z / sqrt(2), evaluate=False)._eval_evalf(prec + extra)
        return None if value is None else (value / 2)._eval_evalf(prec)

    def _eval_rewrite_as_erfc(self, z: Expr, **hints: Any) -> Expr:
        return erfc(-z / sqrt(2)) / 2

    def _eval_rewrite_as_erf(self, z: Expr, **hints: Any) -> Expr:
        return (1 + erf(z / sqrt(2))) / 2

    def _eval_rewrite_as_tractable(self, z: Expr, **hints: Any) -> Expr:
        return self.rewrite(erf).rewrite("tractable", **hints)

    def _eval_is_positive(self) -> bool | None:
        return self.args[0].is_real or None

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        power = f"^{{{exp}}}" if exp else ""
        return rf"\Phi{power}\left({printer.doprint(self.args[0])}\right)"

    def _pretty(self, printer: Any) -> Any:
        return printer._print_Function(self, func_name="Phi")

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(erfc(-self.args[0] / sqrt(2), evaluate=False))}/2)"

    def _numpycode(self, printer: Any) -> str:
        return f"{printer._module_format('scipy.special.ndtr')}({printer._print(self.args[0])})"

    _mpmathcode = _lambdacode = _pythoncode
