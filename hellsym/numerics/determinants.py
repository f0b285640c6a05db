"""The determinant of a positive definite matrix, kept unexpanded.

The information of a regression on five covariates has 21 different sums, and its determinant has
388 terms that nearly cancel. Elimination on the numbers is both shorter and more accurate.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from sympy import Basic, Expr, Float, ImmutableDenseMatrix, S

from hellsym.expressions.private import DataFunction
from hellsym.numerics.arithmetic import context
from hellsym.numerics.evaluate import evaluate

_EXTRA_BITS = (48, 192, 768)
_FLOAT_TOLERANCE = 1e-10


def _square(upper: Sequence[Any]) -> list[list[Any]]:
    """The symmetric matrix with an upper triangle, given row by row."""
    size = range(math.isqrt(2 * len(upper)))
    entries = dict(zip(((i, k) for i in size for k in size[i:]), upper, strict=True))
    return [[entries[min(i, k), max(i, k)] for k in size] for i in size]


def _matrices(upper: Sequence[Any]) -> Any:
    """From arrays of entries that broadcast: an array whose last two axes run over a matrix."""
    import numpy as np

    entries = np.broadcast_arrays(*(np.asarray(entry, float) for entry in upper))
    return np.moveaxis(np.array(_square(entries)), (0, 1), (-2, -1))


def _over_diagonal(matrices: Any, others: Any) -> Any:
    """Each entry (i, k) over the root of the product of the entries (i, i) and (k, k) of others."""
    roots = others.diagonal(0, -2, -1) ** 0.5
    return matrices / roots[..., None] / roots[..., None, :]


class Determinant(DataFunction):
    """The determinant of a positive definite matrix. Its arguments are the upper triangle.

    >>> from sympy.abc import t
    >>> spread = Determinant.of([[2, t], [t, 3]])
    >>> spread, spread.doit(), spread.diff(t), spread.subs(t, 1).evalf(5)
    (det([[2, t], [t, 3]]), 6 - t**2, -2*t, 5.0000)
    """

    @classmethod
    def of(cls, rows: Sequence[Sequence[Expr]]) -> "Determinant":
        """From all the rows of the matrix."""
        return cls(*(entry for k, row in enumerate(rows) for entry in row[k:]))

    @property
    def matrix(self) -> ImmutableDenseMatrix:
        """The whole matrix."""
        return ImmutableDenseMatrix(_square(self.args))

    def doit(self, **hints: Any) -> Expr:
        """The determinant, expanded by minors."""
        matrix = self.matrix.doit(**hints) if hints.get("deep", True) else self.matrix
        return matrix.det(method="laplace")

    def fdiff(self, argindex: int = 1) -> Expr:
        """The cofactors of the places at which an entry stands."""
        matrix, places = self.matrix, _square(range(1, len(self.args) + 1))
        i, k = next((i, row.index(argindex)) for i, row in enumerate(places) if argindex in row)
        return matrix.cofactor(i, k, method="laplace") * (1 if i == k else 2)

    def is_known_nonnegative(self) -> bool:
        """It is positive on the ranges for which it was made."""
        return True

    @staticmethod
    def _scaled(*upper: Any) -> tuple[Any, Any]:
        """The logarithm of the diagonal's product, and the determinant with that divided out."""
        import numpy as np

        matrix = _matrices(upper)
        with np.errstate(all="ignore"):
            logs = np.log(np.diagonal(matrix, axis1=-2, axis2=-1))
            return logs.sum(axis=-1), np.linalg.det(_over_diagonal(matrix, matrix))

    @classmethod
    def on_arrays(cls, *upper: Any) -> Any:
        """The values at arrays of entries that broadcast."""
        import numpy as np

        scale, rest = cls._scaled(*upper)
        return np.exp(scale) * rest

    @classmethod
    def log_on_arrays(cls, *upper: Any) -> Any:
        """Their logarithms."""
        import numpy as np

        scale, rest = cls._scaled(*upper)
        return scale + np.log(np.maximum(rest, 0))

    @classmethod
    def array_error(cls, *upper: Any) -> Any:
        """A bound on their rounding errors. No cofactor of a correlation matrix exceeds e."""
        import numpy as np

        scale, rest = cls._scaled(*upper)
        return np.exp(scale) * 2.0**-52 * (8 * len(upper) + abs(scale * rest))

    @staticmethod
    def array_log_change(values: Sequence[Any], errors: Sequence[Any]) -> Any:
        """The most by which errors in the entries can move the logarithm.

        With M = A⁻¹·ΔA, that is tr M to within tr M², as long as the latter is small. So an entry
        near 0 needs no digits of its own.
        """
        import numpy as np

        matrix, moves = np.broadcast_arrays(_matrices(values), _matrices(errors))
        correlations, moves = _over_diagonal(matrix, matrix), _over_diagonal(moves, matrix)
        is_regular = np.linalg.det(correlations) > 0
        regular = np.where(is_regular[..., None, None], correlations, np.eye(matrix.shape[-1]))
        m = np.abs(np.linalg.inv(regular)) @ moves
        first, second = np.einsum("...ii", m), np.einsum("...ik,...ki", m, m)
        return np.where(is_regular & (second < 1 / 4), first + second, np.inf)

    def array_form(self) -> tuple[Callable[..., Any], list[Expr], float]:
        """For ``numerics.arrays``."""
        return self.on_arrays, list(self.args), math.inf

    def array_log_form(self) -> tuple[Callable[..., Any], list[Expr], float]:
        """The same for the logarithm."""
        return self.log_on_arrays, list(self.args), math.inf

    @classmethod
    def in_floats(cls, *upper: float) -> float:
        """The value in floats, or an ``ArithmeticError``."""
        value = float(cls.on_arrays(*upper))
        if not 0 < cls.array_error(*upper) <= _FLOAT_TOLERANCE * value < math.inf:
            raise ArithmeticError
        return value

    @staticmethod
    def precisely(ctx: Any, *upper: Any) -> Any:
        """The value for entries in mpmath, with more bits until the cancellation leaves enough."""
        rows = _square([*map(ctx.mpf, upper)])
        roots = [ctx.sqrt(abs(row[k])) for k, row in enumerate(rows)]
        for extra in _EXTRA_BITS if all(roots) else ():
            with ctx.extraprec(extra):
                scaling = ctx.diag([1 / root for root in roots])
                if abs(rest := ctx.det(scaling * ctx.matrix(rows) * scaling)) > 2.0 ** (12 - extra):
                    return rest * ctx.fprod(roots) ** 2
        return ctx.zero

    def value(self, bits: int) -> Expr | None:
        """For ``evalf``. The entries too need the bits that cancel."""
        if self.free_symbols:
            return None
        for extra in _EXTRA_BITS:
            digits = math.ceil((bits + extra) * math.log10(2))
            entries = [evaluate(entry, {}, digits) for entry in self.args]
            if not all(abs(entry) < math.inf for entry in entries):
                return S.NaN
            found = self.precisely(ctx := context(bits + extra), *entries)
            diagonal = ctx.fprod(row[k] for k, row in enumerate(_square(entries)))
            if abs(found) > abs(diagonal) * 2.0 ** (12 - extra):
                return Float(found, precision=bits)
        return S.Zero

    def text(self, show: Callable[[Basic], str]) -> str:
        """As plain text."""
        rows = (f"[{', '.join(map(show, row))}]" for row in _square(self.args))
        return f"det([{', '.join(rows)}])"

    def tex(self, show: Callable[[Basic], str]) -> str:
        """As LaTeX."""
        rows = r" \\ ".join(" & ".join(map(show, row)) for row in _square(self.args))
        return rf"\left|\begin{{matrix}} {rows} \end{{matrix}}\right|"
