"""``hellsym derive``: run the analyses that the options ask for, and report them."""

import json
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from sympy import Basic, Expr, MatrixBase, S, Symbol

import hellsym as hs
from hellsym.cli.models import read_model
from hellsym.errors import BudgetExceeded, HellsymError, Undecidable, Unsupported
from hellsym.model import Model
from hellsym.model.files import formula
from hellsym.render import Latex, Line, Section, Text
from hellsym.results.answers import Hellinger, HellingerMatrix
from hellsym.results.preamble import document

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
    model = read_model(options)
    data: dict[str, Any] = {"model": _declared(model)}
    sections: list[Section] = []
    prior = None
    if options.prior and not options.direction:
        prior = hs.derive_prior(model, options.prior, options.interest, timeout=options.timeout)
        sections += prior.steps.document.sections
        data |= {"prior": prior.expr, "kind": options.prior}
    if prior is None or options.verify or options.format == "json":
        try:
            result = _analysis(model, _direction(options.direction, model), options.timeout)
        except (Unsupported, Undecidable, BudgetExceeded):
            if prior is None or options.verify:  # a prior may exist where the matrices do not
                raise
        else:
            data = _fields(result) | data
            if prior is None:
                sections += _derivation(result, options)
    if options.verify:
        check = hs.verify(result, timeout=options.timeout)
        data["verification"] = {"status": str(check.status), "report": str(check)}
        sections += check.document.sections

    whole = document(model, sections)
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


def _derivation(result: Hellinger | HellingerMatrix, options: Namespace) -> list[Section]:
    sections = [*result.steps.document.sections]
    if isinstance(result, HellingerMatrix):
        return [*sections, Section(Line("Prior"), [Line(_NO_DEFAULT)])]
    if options.prior and result.refusal:
        raise Unsupported(result.refusal)
    return sections


def _direction(words: Sequence[str] | None, model: Model) -> Any:
    """Names, or NAME=COMPONENT, given apart or with commas."""
    names, direction = {symbol.name: symbol for symbol in model.domain.ranges}, {}
    for word in filter(str.strip, ",".join(words or ()).split(",")):
        name, *component = (formula(part, names, "--direction") for part in word.split("=", 1))
        if name not in names.values() or name in direction:
            raise HellsymError(
                f"--direction cannot use {word.strip()!r}. Name each parameter that moves once, "
                "as in --direction a, or --direction a=1 b=-1."
            )
        direction[name] = component[0] if component else S.One
    return direction or None


def _declared(model: Model) -> dict[str, Any]:
    """The model with the keys of a model file."""
    table = {key: getattr(model, key) for key in ("density", "params", "known", "atoms")}
    table["integer"] = sorted(model.integers - {*model.variables}, key=str)
    if len(model.variables) == 1:
        table |= {"variable": model.x, "support": model.support, "discrete": model.discrete}
    else:
        counts = [x for x in model.variables if x in model.discrete_variables]
        table |= {"support": model.supports, "discrete": counts}
    return table | ({"intensity": True} if model.intensity else {})


def _fields(result: Hellinger | HellingerMatrix) -> dict[str, Any]:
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
