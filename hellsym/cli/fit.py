"""``hellsym posterior`` and ``hellsym export``: a model, a prior and the data in a CSV file."""

import json
import re
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

import hellsym as hs
from hellsym.cli.models import read_model
from hellsym.cli.spreadsheet import Spreadsheet
from hellsym.errors import HellsymError, InvalidData
from hellsym.likelihood import Data
from hellsym.model import AnyModel, Model
from hellsym.model.files import formula

_MOST_LISTED = 8


class _Problem(NamedTuple):
    model: AnyModel
    """A design, if the file has covariates."""
    data: Data
    source: str
    """What was read, and which lines were not."""


def posterior(options: Namespace) -> str:
    """The median and an interval for each parameter, and for each formula that was asked for."""
    declared = read_model(options)
    level = _number(options.level, "--level")
    model, data, source = _read_problem(declared, options)
    wanted: dict[str, Any] = {symbol.name: symbol for symbol in model.params}
    wanted |= {text.strip(): text for text in options.of}
    for p in options.quantile:
        wanted[f"quantile({p.strip()})"] = declared.quantile(p, timeout=options.timeout)
    post = hs.posterior(
        model, data, options.prior, interest=options.interest, timeout=options.timeout
    )
    rows: dict[str, dict[str, Any]] = {
        name: {"median": float(post.median(param)), "interval": post.interval(level, param)}
        for name, param in wanted.items()
    }
    if options.format == "json":
        head = {"data": source, "n": len(data), "prior": str(post.prior), "level": level}
        return json.dumps({**head, "error": post.error, "summary": rows}, indent=2, default=float)
    width = max(map(len, rows))
    lines = [f"{'':{width}}  {'median':>16}  {100 * level:g}% interval"]
    for name, row in rows.items():
        median, lo, hi = _formatted(row["median"], *row["interval"])
        lines.append(f"{name:{width}}  {median:>16}  ({lo}, {hi})")
    error = f"A probability is good to about {post.error:.1g}."
    return "\n".join([source, f"Prior: {post.prior}", "", *lines, "", error])


def export(options: Namespace) -> str:
    """A Stan program, or the data that it reads as JSON."""
    declared = read_model(options)
    model: AnyModel = declared
    prior = {"prior": options.prior, "interest": options.interest, "timeout": options.timeout}
    if options.file is not None:
        model, data, _ = _read_problem(declared, options)
        if options.no_censoring and np.any(data.lo != data.hi):
            raise HellsymError("The data are censored or rounded. Leave out --no-censoring.")
        table = hs.stan_data(model, data, **prior)  # which also refuses an improper posterior
        if options.format == "json":
            return json.dumps(table, default=np.ndarray.tolist)
    elif options.format == "json":
        raise HellsymError("--format json writes Stan's data. Name a CSV file after the model.")
    return hs.to_stan(model, censoring=not options.no_censoring, **prior).rstrip()


def _read_problem(model: Model, options: Namespace) -> _Problem:
    variables = [x.name for x in model.variables]
    sheet = Spreadsheet(options.file, (options.column or variables)[0], options.decimal)
    covariates = [z.name for z in model.known if sheet.has(z.name)]
    marks = {side: getattr(options, side) for side in ("right_censored", "left_censored")}
    marks = {side: column for side, column in marks.items() if column}
    columns = options.column or _default_columns(sheet, variables, [*covariates, *marks.values()])
    if len(columns) != len(variables):
        raise InvalidData(f"--column needs one name for each variable: {', '.join(variables)}.")
    sheet.require_apart([*columns, *covariates, *marks.values()])
    step = None if options.resolution is None else _number(options.resolution, "--resolution")
    data = Data(
        {x: sheet.numbers(column) for x, column in zip(variables, columns, strict=True)},
        **{side: sheet.numbers(column) for side, column in marks.items()},
        resolution=step,
    )
    source = f"{data!r}, from {', '.join(columns)} in {options.file}."
    if sheet.passed_over:
        shown = ", ".join(map(str, sheet.passed_over[:_MOST_LISTED]))
        unlisted = len(sheet.passed_over) - _MOST_LISTED
        more = f" and {unlisted} more" if unlisted > 0 else ""
        source += f" Lines with no data: {shown}{more}."
    if not covariates:
        return _Problem(model, data, source)
    rows = {name: sheet.numbers(name) for name in covariates}
    shared = [z for z in model.known if z.name not in rows]
    return _Problem(hs.design(model, rows, shared=shared, timeout=options.timeout), data, source)


def _default_columns(sheet: Spreadsheet, variables: list[str], taken: list[str]) -> list[str]:
    """The columns that bear the variables' names, or else the only one that has no other role."""
    others = sheet.others(taken)
    # R calls its column of row numbers X when it reads it back, so the case must agree here.
    if all(x in others for x in variables) or (variables[1:] and all(map(sheet.has, variables))):
        return variables
    if len(others) == len(variables) == 1:
        return others
    raise InvalidData(
        f"{sheet.path} has the columns {', '.join(sheet.header):.200}. Name the one for "
        f"{', '.join(variables)} with --column."
    )


def _number(text: str, option: str) -> float:
    """As typed: 0.9, 0,9, 9/10 or 90%."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text := text.strip()):
        thousands, decimals = text.replace(",", ""), text.replace(",", ".")
        raise HellsymError(f"{option} {text} may be {thousands} or {decimals}. Write one of these.")
    value = formula(text.replace(",", ".").replace("%", "/100"), {}, option)
    if not (value.is_number and value.is_extended_real):
        raise HellsymError(f"{option} {text} is not a real number.")
    return float(value)


def _formatted(median: float, lo: float, hi: float) -> list[str]:
    """With three digits beyond those that the ends of the interval share, and at least five."""
    spread = min(median - lo, hi - median)
    shared = np.log10(abs(median) / spread) if 0 < spread < abs(median) else 0
    return [f"{value:.{min(17, max(5, int(shared) + 4))}g}" for value in (median, lo, hi)]
