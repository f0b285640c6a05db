"""Write docs/atlas.md by deriving every family in catalog/families. It takes a minute or two."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sympy import Derivative, Expr, Integral, Piecewise, Sum, count_ops, piecewise_fold, true

import hellsym as hs
from hellsym.families import NO_EXPLICIT_DENSITY, family_names, family_table
from hellsym.render.formulas import text
from hellsym.results.answers import Hellinger

PAGE = Path(__file__).resolve().parents[1] / "docs" / "atlas.md"
LONGEST = 280  # characters; a longer formula is described, and left to the call that prints it
EXAMPLES = {"irwinhall": {"n": 3}}
"""Symbols that need a value, since they set the number of pieces."""

INTRODUCTION = """\
<!-- Written by scripts/atlas_page.py. Edit that, or the files in catalog/families/. -->
# Atlas of SciPy's families

`family` gives the model of a `scipy.stats` family, from its name or its object. The symbols have
SciPy's names and meanings. All are parameters, bar whole-number shapes and the scale of an angle,
which are known. Fix some with `given`. A frozen distribution, such as `scipy.stats.gamma(2)`, gives
that one distribution.

```python
>>> import hellsym as hs
>>> pareto = hs.family("genpareto")
>>> hs.hellinger(pareto, "scale").alpha
Piecewise((-1/c, c < -1/2), (2, ...))
>>> hs.prior(pareto.given({{"loc": 0}}), "joint", interest="c")
Piecewise((-1/c, c < -1/2), (1/(c + 1), True))/scale

```

Each of the {count} families is a [model file](model-files.md) in `catalog/families/`, in standard
form: a continuous one has the density p((x − loc)/scale)/scale. The engine recognises none of them.
These have no explicit density, and are refused: {absent}.

A row gives d² ~ j·|ε|^α for one parameter, with the others held; "2, log" stands for
ε²·log(1/|ε|). The [joint prior](priors.md) takes all parameters as unknown, with the shapes as its
first group, then `loc`, then `scale`. Where an entry has no closed form, or a long one,
`hs.hellinger(hs.family(name), parameter)` and `hs.derive_prior` print it, and
[`evaluate`](formulas.md) gives its values. The tests derive every entry again, and compare it in
each regime with quadrature of SciPy's own density.
"""


@dataclass(frozen=True)
class FamilyResults:
    """What the atlas says of one family."""

    model: hs.Model
    expansions: dict[str, Hellinger]
    prior: Expr | None
    """``None`` if there is no parameter, or if they are not identifiable."""


def model_of(name: str) -> hs.Model:
    """The family, as the atlas takes it."""
    model = hs.family(name, timeout=None)
    return model.given(EXAMPLES[name], timeout=None) if name in EXAMPLES else model


def joint_prior(model: hs.Model) -> Expr | None:
    """With the shapes as the first group; ``None`` if the model is not identifiable."""
    shapes = tuple(s for s in model.params if s.name not in ("loc", "scale"))
    try:
        return hs.prior(model, "joint", [shapes] if shapes else [*model.params], timeout=None)
    except hs.InvalidModel as error:
        if "identifiable" not in str(error):
            raise
        return None


def derived(name: str) -> FamilyResults:
    """Derive one family."""
    model = model_of(name)
    expansions = {s.name: hs.hellinger(model, s, timeout=None) for s in model.params}
    return FamilyResults(model, expansions, joint_prior(model) if model.params else None)


def shown(formula: Expr) -> str:
    """A formula as a cell of a table."""
    if formula.has(Integral, Sum):
        return "by quadrature" if formula.has(Integral) else "by summation"
    if formula.has(Derivative):
        return "by differentiation of a special function"
    if len(printed := text(formula)) > LONGEST:
        return f"a closed form of {float(f'{count_ops(formula):.1g}'):.0f} operations or so"
    return f"`{printed}`"


def rows(results: FamilyResults) -> Iterator[tuple[str, str, str, str]]:
    """The parameter, the regime, α and the formula. The first regime that holds applies."""

    def where(condition: Expr) -> str:
        words = text(condition).replace(" | ", " or ").replace(" & ", " and ")
        return "" if condition is true else f"`{words}`"

    for name, expansion in results.expansions.items():
        for case in expansion.cases:
            order = f"`{text(case.alpha)}`" + ", log" * (case.log_power != 0)
            yield name, where(case.condition), order, shown(case.j)
    if results.prior is not None:
        prior = piecewise_fold(results.prior)
        for formula, condition in prior.args if isinstance(prior, Piecewise) else [(prior, true)]:
            otherwise = "otherwise" * isinstance(prior, Piecewise)
            yield "joint prior", where(condition) or otherwise, "", shown(formula)


def section(name: str, results: FamilyResults) -> str:
    """One family."""
    table, (lo, hi) = family_table(name), family_table(name)["support"]
    ranges = table.get("known", {}) | table["params"]
    shapes = "".join(f"; `{s}` in `({a}, {b})`" for s, (a, b) in ranges.items())
    support = f"the integers of `[{lo}, {hi}]`" if table.get("discrete") else f"`({lo}, {hi})`"
    notes = [
        f"`{s}` sets the number of pieces, so it needs a value from `given`; here it is {value}."
        for s, value in EXAMPLES.get(name, {}).items()
    ]
    if table.get("group") == "circular":
        notes.append("The support stays where it is as `loc` turns the density round the circle.")
        notes.append("`scale` is known: it is 1 for radians, and 180/π for degrees.")
    if not results.model.params:
        notes.append("It has no parameter.")
    elif results.prior is None:
        notes.append("The parameters are not identifiable together: fix one to get a joint prior.")
    summary = " ".join([f"{table['title']}: `{table['density']}` on {support}{shapes}.", *notes])
    lines = [f"| {' | '.join(row)} |" for row in rows(results)]
    header = ["", "| | where | α | j |", "|---|---|---|---|"] if lines else []
    return "\n".join([f"## {name}", "", summary, *header, *lines]) + "\n"


def introduction() -> str:
    """The text above the first family."""
    absent = ", ".join(f"`{name}`" for name in NO_EXPLICIT_DENSITY)
    return INTRODUCTION.format(count=len(family_names()), absent=absent)


if __name__ == "__main__":
    sections = (section(name, derived(name)) for name in family_names())
    PAGE.write_text("\n".join([introduction(), *sections]), encoding="utf-8")
