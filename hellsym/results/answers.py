"""The results that the analyses return. What writes them is imported when one is first shown."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sympy import Expr

from hellsym.errors import Unsupported
from hellsym.expressions.private import AnnotatedMatrix
from hellsym.model import AnyModel
from hellsym.results.records import AxisMatrices, Expansion
from hellsym.results.steps import Derived, Summarised
from hellsym.symbolic.regimes.cases import by_cases

if TYPE_CHECKING:
    from hellsym.render import Document


class Hellinger(Expansion, Summarised):
    """The leading term ``d²(θ, θ+εu) ~ j |ε|^alpha log(1/|ε|)^log_power``, and how it was found.

    With several cases the fields are ``Piecewise``.
    """

    @property
    def information(self) -> Expr:
        """The Hellinger information j^(2/α)."""
        return by_cases((case.information, case.condition) for case in self.cases)

    @property
    def prior(self) -> Expr:
        """The Hellinger prior j^(1/α), free of constant factors."""
        if self.refusal is not None:
            raise Unsupported(self.refusal)
        return by_cases((case.prior, case.condition) for case in self.cases)

    def _derivation(self) -> "Document":
        from hellsym.results import derivation

        return derivation.of_hellinger(self)

    def _summary(self) -> "Document":
        from hellsym.results import derivation

        return derivation.summary_of_hellinger(self)


@dataclass(frozen=True, repr=False)
class HellingerMatrix(AxisMatrices, Summarised):
    """The matrices of section 5 of Shemyakin (2014), in the order of the model's parameters."""

    axes: tuple[Hellinger, ...]

    def _derivation(self) -> "Document":
        from hellsym.results import derivation

        return derivation.of_matrix(self)

    def _summary(self) -> "Document":
        from hellsym.results import derivation

        return derivation.summary_of_matrix(self)


class FisherMatrix(AnnotatedMatrix, Derived):
    """The Fisher information: a SymPy matrix that remembers its model and its derivation.

    Whatever is computed from it is a plain matrix.
    """

    model: AnyModel
    axes: tuple[Hellinger, ...]
    """The analysis along each parameter, which shows that the model is regular."""

    @classmethod
    def of(cls, entries: Any, model: AnyModel, axes: tuple[Hellinger, ...]) -> "FisherMatrix":
        """Attach a model and its analyses to a matrix."""
        matrix: FisherMatrix = cls.with_entries(entries)
        matrix.model, matrix.axes = model, axes
        return matrix

    def _derivation(self) -> "Document":
        from hellsym.results import derivation

        return derivation.of_fisher(self, self.model, self.axes)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return FisherMatrix.of, (self.tolist(), self.model, self.axes)
