"""``hellsym derive``: run the analyses that the options ask for, and report them."""

import json
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from sympy import Basic, Expr, MatrixBase, S, Symbol

import hellsym as hs
from hellsym.cli.arguments import declaration
from hellsym.errors import BudgetExceeded, HellsymError, Undecidable, Unsupported
from hellsym.model import Model
from hellsym.model.files import formula, model_from, symbols_of
from hellsym.render import Display, Latex, Line, Section, Text
from hellsym.results.answers import Hellinger, HellingerMatrix
from hellsym.results.preamble import document, math, model_section, ranges

REFUTED = 3
"""The exit status when quadrature contradicts the result."""

_FIELDS = ("alpha", "log_power", "j", "information")
_NO_DEFAULT = (
    "With several parameters there is no default prior. Choose one with --prior volume "
    "(invariant), --prior joint (for a parameter of --interest) or --prior full."
)


def derive(options: Namespace) -> tuple[str, int]:
    """The output, and the exit status."""
    if options.interest and not options.prior:
        raise HellsymError("--interest orders the parameters for a prior. Add --prior joint.")
    if options.direction and options.prior not in (None, "hellinger"):
        raise HellsymError(f"The {options.prior} prior has no direction. Leave out --direction.")
    table = declaration(options)
    model, names = model_from(table, timeout=options.timeout), symbols_of(table)
    data: dict[str, Any] = {"model": _declared(model)}

    closing = []
    if options.prior and not options.direction:
        order = [formula(name, names, "--interest") for name in _listed(options.interest)]
        interest = order if order[1:] else next(iter(order), None)
        prior = hs.prior(model, options.prior, interest, timeout=options.timeout)
        closing.append(_prior_section(model, options.prior, order, prior))
        data |= {"prior": prior, "kind": options.prior}

    try:
        result = _analysis(model, _direction(options.direction, names), options.timeout)
    except (Unsupported, Undecidable, BudgetExceeded) as refusal:
        if not closing or options.verify:
            raise
        sections = [model_section(model), Section(Line("No derivation"), [Line("{}", refusal)])]
    else:
        sections = [*result.steps.document.sections]
        if options.prior and not closing and isinstance(result, Hellinger) and result.refusal:
            raise Unsupported(result.refusal)
        if isinstance(result, HellingerMatrix) and not closing:
            closing.append(Section(Line("Prior"), [Line(_NO_DEFAULT)]))
        data = _found(result) | data
        if options.verify:
            check = hs.verify(result, timeout=options.timeout)
            data["verification"] = {"status": str(check.status), "report": str(check)}
            closing += check.document.sections

    whole = document(model, sections + closing)
    status = REFUTED if data.get("verification", {}).get("status") == "refuted" else 0
    if options.format == "json":
        data["steps"] = Text(whole).sections()
        return json.dumps(_plain(data), indent=2), status
    return str((Latex if options.format == "latex" else Text)(whole)), status


def _analysis(
    model: Model, direction: dict[Symbol, Expr] | None, timeout: float
) -> Hellinger | HellingerMatrix:
    if direction is None and len(model.params) > 1:
        return hs.hellinger_matrix(model, timeout=timeout)
    return hs.hellinger(model, direction, timeout=timeout)


def _listed(words: Sequence[str] | None) -> list[str]:
    """Names given apart, or with commas."""
    return [part for word in words or () for part in word.split(",") if part.strip()]


def _direction(words: Sequence[str] | None, names: Mapping[str, Symbol]) -> Any:
    direction = {}
    for word in _listed(words):
        name, *component = (formula(part, names, "--direction") for part in word.split("=", 1))
        if name not in names.values() or name in direction:
            raise HellsymError(
                f"--direction cannot use {word.strip()!r}. Name each parameter that moves once, "
                "as in --direction a, or --direction a=1 b=-1."
            )
        direction[name] = component[0] if component else S.One
    return direction or None


def _prior_section(model: Model, kind: str, order: Sequence[Expr], prior: Expr) -> Section:
    first = Line(", with interest in {}", Line.joined(", then ", map(math, order))) if order else ""
    blocks = [Line("For {}{}:", ranges(model), first), Display("π ∝ {}", prior)]
    name = kind.capitalize() if kind in ("hellinger", "jeffreys") else kind
    return Section(Line("The {} prior", name), blocks)


def _declared(model: Model) -> dict[str, Any]:
    """The model with the keys of a model file."""
    keys = ("density", "support", "params", "known", "discrete", "atoms")
    whole = sorted(model.integers - {model.x}, key=str)
    return {key: getattr(model, key) for key in keys} | {"variable": model.x, "integer": whole}


def _found(result: Hellinger | HellingerMatrix) -> dict[str, Any]:
    if isinstance(result, HellingerMatrix):
        keys = ("alpha", "log_power", "distance", "information")
        return {key: getattr(result, key) for key in keys} | {"prior": None}
    parts = ("kind", "place", "alpha", "log_power", "coefficient", "leading")
    return {
        **{key: getattr(result, key) for key in _FIELDS},
        "prior": None if result.refusal else result.prior,
        "refusal": result.refusal,
        "direction": result.direction,
        "cases": [
            {key: getattr(case, key) for key in ("condition", *_FIELDS, "prior")}
            for case in result.cases
        ],
        "contributions": [
            {"condition": regime.condition} | {key: getattr(term, key) for key in parts}
            for regime in result.regimes
            for term in regime.contributions
        ],
        "exceptions": result.exceptions,
    }


def _plain(value: Any) -> Any:
    """Formulas as the text that SymPy prints, within plain lists and tables."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, MatrixBase):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return str(value) if isinstance(value, Basic) else value
