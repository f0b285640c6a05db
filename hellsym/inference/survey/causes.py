"""The messages for impossible data and for improper posteriors, with their causes."""

import numpy as np
from sympy import Expr, Symbol

from hellsym.expressions.calculus import symbols_in
from hellsym.inference.survey.divergence import VALLEY, DivergentRay
from hellsym.likelihood.possible import describe
from hellsym.likelihood.terms import LogTerm
from hellsym.likelihood.values import ONLY, LogPosterior
from hellsym.likelihood.values.sums import Stacked

_SLIGHT = 0.02
"""A smaller rise of a log density may be rounding."""
_TIES_EXAMINED = 20
_LONGEST_QUOTE = 80


def abridged(formula: Expr) -> str:
    """The text of a formula, cut short if it is long."""
    text = str(formula)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE // 2]}..."


def impossible(posterior: LogPosterior) -> str:
    """The message for a posterior with no mass."""
    model, needs = posterior.likelihood.model, []
    for term, rows in posterior.rows.items():
        for y in term.values if term.kind == "exact" and not term.covariates else ():
            (lo, hi), values = term.block.model.supports[y], rows.columns[y]
            needs += [f"{lo} ≤ {values.min():.15g}"] if symbols_in(lo) else []
            needs += [f"{hi} ≥ {values.max():.15g}"] if symbols_in(hi) else []
    ranges = ", ".join(f"{s} in {ends}" for s, ends in model.params.items())
    names = ", ".join(map(str, model.params))
    cause = f"they need {' and '.join(needs[:6])}{' and more' * (len(needs) > 6)}, with {ranges}"
    return (
        f"The data are impossible under the model: no values of {names} give them a positive "
        f"density, where the prior {abridged(posterior.likelihood.prior)} is positive"
        f"{f' ({cause})' * bool(needs)}. Check the data, the support and the ranges."
    )


def improper(ray: DivergentRay, by_ties: bool) -> str:
    """The message for an improper posterior."""
    posterior = ray.chart.posterior
    cause = _tie(ray) if by_ties else _lack_of_data(posterior)
    return (
        f"The posterior is improper under the prior {abridged(posterior.likelihood.prior)}: its "
        f"integral diverges as {_heading(ray)}. {f'{cause}, or choose' if cause else 'Choose'} "
        "a prior or a range under which it converges."
    )


def cut_short(ray: DivergentRay, cut: dict[Symbol, tuple[float, float]]) -> str:
    """The warning for a range that was cut in a valley."""
    ((s, (lo, hi)),) = cut.items()
    return (
        f"On the declared range of {s} the posterior is improper: its integral diverges as "
        f"{_heading(ray)}, beyond a valley in which the density falls by a factor of "
        f"exp(−{VALLEY:g}). With {s} in ({lo:g}, {hi:g}) it is proper, and the results are for "
        "that range. An exported model keeps the declared one. Declare the narrower range to be "
        "rid of this warning."
    )


def is_lifted_by_ties(ray: DivergentRay) -> bool:
    """Whether the repeats of tied values make the posterior rise along a ray."""
    return _lift(ray, ray.chart.posterior.untied()) > _SLIGHT


def _lift(ray: DivergentRay, fewer: LogPosterior) -> float:
    """How much more the log posterior rises along a ray than that of ``fewer`` data does."""
    places = ray.chart.places(ONLY, np.array([[ray.near, ray.far]]))[0]
    rise = np.diff(ray.chart.posterior(ONLY, places) - fewer(ONLY, places))
    return float(np.nan_to_num(rise.item()))


def _tie(ray: DivergentRay) -> str:
    """The tie that lifts the ray most, among the first, the last and the largest ties."""
    posterior, lifts = ray.chart.posterior, {}
    for term, rows in posterior.continuous_rows.items():
        (counts,) = rows.counts
        tied = np.flatnonzero(counts > 1)
        for row in {*tied[:1], *tied[-1:], *tied[np.argsort(-counts[tied])[:_TIES_EXAMINED]]}:
            once = Stacked(rows.columns, np.where(np.arange(len(counts)) == row, 1, rows.counts))
            words = f"{counts[row]:g} data tie at {_row(term, rows, row)}"
            lifts[words] = _lift(ray, posterior.with_rows({**posterior.rows, term: once}))
    tie = max(sorted(lifts), key=lifts.__getitem__)
    return f"{tie}. If they were rounded, give the step as hs.Data(values, resolution=...)"


def _lack_of_data(posterior: LogPosterior) -> str:
    """What the data plainly lack, if anything."""
    kinds = {term.kind for term in posterior.rows}
    if kinds == {"atom"}:
        return "Every datum lies on an atom, as censored ones do. Give one that does not"
    if kinds in ({"right"}, {"left"}):
        return "Every datum is censored. Give one that is not"
    if len(posterior.rows) == posterior.longest == 1 and len(posterior.params) > 1:
        for term, rows in posterior.continuous_rows.items():
            if not term.covariates:
                return f"The data hold one distinct value, {_row(term, rows, 0)}. Give at least two"
    return ""


def _heading(ray: DivergentRay) -> str:
    """Where a ray leads: its own parameter first, then those that go to an end with it."""
    chart, limits = ray.chart, []
    places = chart.places(ONLY, np.array([[ray.near, ray.far]]))[0]
    moving = np.flatnonzero(np.abs(ray.far - ray.near) > 0.5)
    for s in (chart.order[k] for k in dict.fromkeys([ray.axis, *moving])):
        place = places[s].each(lambda a: np.broadcast_to(a, (1, 2))[0])
        if place.log_distance[1] > place.log_distance[0]:
            limits.append(f"{s} → {'∞' if place.side[1] > 0 else '−∞'}")
        elif np.isclose(place.anchor[0], place.anchor[1], rtol=1e-9, atol=0):
            limits.append(f"{s} → {place.anchor[1] + 0:.15g}")
        else:
            limits.append(f"{s} → the edge of the region")
    first, *others = limits
    return first + f", with {' and '.join(others)}" * bool(others)


def _row(term: LogTerm, rows: Stacked, row: int) -> str:
    return describe(term, {z: column[0] for z, column in rows.columns.items()}, row)
