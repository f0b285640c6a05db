"""What all our plots share: Matplotlib as an extra, one look, and labels that it can set."""

import unicodedata
from typing import TYPE_CHECKING

from sympy import Basic

from hellsym.errors import HellsymError, Unsupported
from hellsym.render.formulas import latex, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#333333")
"""From the palette of Okabe and Ito, which readers with colour blindness can tell apart."""
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))


def new_axes(ax: "Axes | None" = None) -> "Axes":
    """The user's axes as they are, or new ones, sized for a column and legible in grey."""
    if ax is not None:
        if not hasattr(ax, "plot"):
            raise HellsymError(
                f"ax is a {type(ax).__name__}. Give one Axes of Matplotlib, or leave it out."
            )
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise Unsupported("Plots need Matplotlib. Install it: pip install matplotlib") from None
    _, ax = pyplot.subplots(figsize=(5.2, 3.6), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_prop_cycle(color=COLOURS, linestyle=_DASHES)
    return ax


def label(e: Basic) -> str:
    r"""A formula as mathtext, or as plain text where Matplotlib cannot set it.

    >>> from sympy.abc import theta
    >>> print(label(1 / theta))
    $\frac{1}{\theta}$
    """
    from matplotlib.mathtext import MathTextParser

    math = f"${latex(e)}$"
    try:
        MathTextParser("path").parse(math)
    except ValueError:
        return unicodedata.normalize("NFC", text(e)).replace("$", r"\$")
    return math
