"""Reading a result, or a formula from elsewhere, as claims about d²."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from sympy import Expr, Float, S, oo

from hellsym.errors import HellsymError
from hellsym.model import AnyModel
from hellsym.model.reading import Names
from hellsym.results.answers import FisherMatrix, Hellinger, HellingerMatrix
from hellsym.verification.points import DeclaredRanges
from hellsym.verification.trial import Claim, along


@dataclass(frozen=True)
class Assertion:
    """What a result asserts, and where."""

    model: AnyModel
    domain: DeclaredRanges
    claims: list[Claim]
    axes: tuple[Hellinger, ...]
    """The analyses whose conditions say where to look."""
    matrix: HellingerMatrix | None = None


def read_assertion(result: Any, overrides: dict[str, Any]) -> Assertion:
    """What a result asserts, with the ``overrides`` in place of its own fields."""
    if isinstance(result, HellingerMatrix | FisherMatrix):
        return _read_matrix(result, overrides)
    axes: tuple[Hellinger, ...] = ()
    if isinstance(result, Hellinger):
        model, direction, axes = result.model, result.direction, (result,)
        overrides = {
            "alpha": result.alpha,
            "log_power": result.log_power,
            "j": result.j,
        } | overrides
    elif (
        isinstance(result, AnyModel) and len(result.params) == 1 and {"alpha", "j"} <= {*overrides}
    ):
        model, direction = result, dict.fromkeys(result.params, S.One)
        overrides = {"log_power": 0} | overrides
    else:
        raise HellsymError(
            f"verify cannot check this {type(result).__name__}. Give it the result of hellinger, "
            "hellinger_matrix or fisher, or a model with one parameter, alpha= and j=."
        )
    domain = model.domain
    extra = {symbol for e in direction.values() for symbol in e.free_symbols} - {*domain.ranges}
    for symbol in sorted(extra, key=str):
        ends = (S.Zero if symbol.is_nonnegative else -oo, S.Zero if symbol.is_nonpositive else oo)
        domain = domain.extended(symbol, *ends, integer=bool(symbol.is_integer))
    fields = [_formula(overrides[name], name, domain) for name in ("alpha", "log_power", "j")]
    return Assertion(model, domain, [Claim("j", (along(direction),), *fields)], axes)


def _read_matrix(result: HellingerMatrix | FisherMatrix, overrides: dict[str, Any]) -> Assertion:
    model, params = result.model, list(result.model.params)
    size = len(params)
    orders: dict[str, Any]
    if isinstance(result, FisherMatrix):
        name, weight, entries, orders = "I", S(4), result, {"alpha": 2, "log_power": 0}
    else:
        name, weight, entries = "D", S.One, result.distance
        orders = {"alpha": result.alpha, "log_power": result.log_power}
    entries = overrides.get("j", entries)
    table = entries.tolist() if hasattr(entries, "tolist") else entries
    rows = table if isinstance(table, list | tuple) else []
    if [len(row) if isinstance(row, list | tuple) else 0 for row in rows] != [size] * size:
        raise HellsymError(f"j is {entries!r}. Give a matrix of {size} rows and columns.")

    def per_axis(field: str) -> list[Expr]:
        values = overrides.get(field, orders[field])
        values = values if isinstance(values, list | tuple) else [values] * size
        if len(values) != size:
            raise HellsymError(f"{field} is {values!r}. Give one for each of {size} parameters.")
        return [_formula(value, field, model.domain) for value in values]

    alphas, powers = per_axis("alpha"), per_axis("log_power")
    claims = []
    for i, k in sorted(product(range(size), repeat=2), key=lambda pair: pair[0] != pair[1]):
        if i > k and table[i][k] == table[k][i]:
            continue
        first, second = {params[i]: S.One}, {params[k]: S.One}
        terms = (along(first, weight),) if i == k else (
            along(first, weight / 2),
            along(second, weight / 2),
            along({params[i]: S.One, params[k]: -S.One}, -weight / 2),
        )  # fmt: skip
        value = _formula(table[i][k], "j", model.domain)
        other = (alphas[k], powers[k])
        claims.append(Claim(f"{name}[{i}, {k}]", terms, alphas[i], powers[i], value, other))
    whole = result if isinstance(result, HellingerMatrix) and not overrides else None
    return Assertion(model, model.domain, claims, result.axes, whole)


def _formula(value: Any, name: str, domain: DeclaredRanges) -> Expr:
    """A claimed formula, in the model's symbols even if it has others of the same names."""
    exact = isinstance(value, Expr) and not value.has(Float)
    e = value if exact else Names(list(domain.ranges)).value(value, name)
    names = {symbol.name: symbol for symbol in domain.ranges}
    undeclared = e.free_symbols - {*domain.ranges}
    for symbol in sorted(undeclared, key=str):
        if symbol.name not in names:
            raise HellsymError(
                f"{name} = {e} holds {symbol}, which is not among the model's symbols "
                f"({', '.join(names)}). Give it a value."
            )
    return e.xreplace({symbol: names[symbol.name] for symbol in undeclared})
