"""A derivation as users meet it, in a terminal, in Jupyter and in a paper."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hellsym.render import Document


def _typeset(document: "Document", style: str) -> Any:
    """A document in one of the styles, which a program that shows nothing never imports."""
    from hellsym import render

    return getattr(render, style)(document)


class Steps(tuple[str, ...]):
    """The steps of a derivation, each as text. Printed or displayed, they read as one account."""

    document: "Document"

    @classmethod
    def of(cls, document: "Document") -> "Steps":
        """One step for each section of a document."""
        steps = cls(_typeset(document, "Text").sections())
        steps.document = document
        return steps

    def latex(self) -> str:
        """The steps as paragraphs for a paper that loads amsmath."""
        return str(_typeset(self.document, "Latex"))

    def __repr__(self) -> str:
        return "\n\n".join(self)

    def _repr_markdown_(self) -> str:
        return str(_typeset(self.document, "Markdown"))

    _repr_latex_ = latex


class Derived(ABC):
    """A result that can say how it was found. Nothing is written until it is asked for."""

    @abstractmethod
    def _derivation(self) -> "Document":
        """The model, the convention, each term, and the result."""

    @property
    def steps(self) -> Steps:
        """The derivation, step by step.

        >>> print(hs.hellinger(hs.catalog["example-1"].model).steps[-1])
        6. Result
           For theta > 0:
               α = 1
               j = 1/theta
               I_H = theta**(-2)
               π_H ∝ 1/theta
        """
        return Steps.of(self._derivation())

    def latex(self) -> str:
        r"""The derivation, with its convention and ranges, for a paper that loads amsmath.

        >>> print(hs.hellinger(hs.catalog["example-1"].model).latex())
        \medskip\noindent\textbf{1. Model.}
        ...
        \[ \pi _H \propto \frac{1}{\theta} \]
        """
        return str(_typeset(self._derivation(), "Latex"))


class Summarised(Derived):
    """A result that prints as its conclusion."""

    @abstractmethod
    def _summary(self) -> "Document":
        """The result alone."""

    def __repr__(self) -> str:
        return str(_typeset(self._summary(), "Text"))

    def _repr_markdown_(self) -> str:
        return str(_typeset(self._summary(), "Markdown"))

    def _repr_latex_(self) -> str:
        return str(_typeset(self._summary(), "Latex"))
