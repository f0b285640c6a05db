"""What ``verify`` returns: a status, and the numbers behind it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from sympy import Expr, Symbol

from hellsym.render import Block, Document, Line, Markdown, Section, Table, Text

Status: TypeAlias = Literal["confirmed", "refuted", "inconclusive"]


@dataclass(frozen=True)
class Check:
    """One claim at one point, beside the quadrature of d²."""

    quantity: str
    """``"j"``, or an entry of a matrix such as ``"D[0, 1]"``."""
    at: dict[Symbol, Expr]
    status: Status
    reason: str = ""
    """Why it is not confirmed."""
    alpha: float | None = None
    log_power: float | None = None
    claimed: float | None = None
    measured: float | None = None
    """The limit of the ratios as ε → 0, where they have one."""
    error: float | None = None
    """An estimate of how far off ``measured`` may be."""
    epsilons: tuple[float, ...] = ()
    ratios: tuple[float, ...] = ()
    """d² / (ε^alpha · log(1/ε)^log_power) at each ε."""


@dataclass(frozen=True, repr=False)
class Verification:
    """The outcome of ``verify``. It is true only if the status is ``"confirmed"``."""

    status: Status
    checks: tuple[Check, ...]
    note: str = ""
    """What stopped the checks early, if anything did."""

    def __bool__(self) -> bool:
        return self.status == "confirmed"

    def __repr__(self) -> str:
        return str(Text(self.document))

    def _repr_markdown_(self) -> str:
        return str(Markdown(self.document))

    @property
    def document(self) -> Document:
        """The checks as a table, to be set in any style."""
        header = ("", "at", "$α$", "log power", "claimed", "quadrature", "")
        rows = [
            [
                Line("{}", cell)
                for cell in (
                    check.quantity,
                    _place(check.at),
                    *map(_number, (check.alpha, check.log_power, check.claimed, check.measured)),
                    check.status,
                )
            ]
            for check in self.checks
        ]
        blocks: list[Block] = [Table([*map(Line, header)], rows)] if rows else []
        reasons = [check.reason for check in self.checks] + [self.note]
        blocks += [Line("{}", reason) for reason in dict.fromkeys(reasons) if reason]
        symbols = frozenset(symbol for check in self.checks for symbol in check.at)
        heading = Line(f"{self.status.capitalize()} by quadrature")
        return Document([Section(heading, blocks)], symbols)


def _place(point: dict[Symbol, Expr]) -> Line:
    values = (Line("${}$ = {}", s, f"{float(value):.10g}") for s, value in point.items())
    return Line.joined(", ", values)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.7g}"
