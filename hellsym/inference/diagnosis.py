"""Why some data have no posterior, in words."""

import numpy as np
from sympy import S, Symbol

from hellsym.errors import InvalidData
from hellsym.expressions.calculus import symbols_in
from hellsym.inference.arrays import Points
from hellsym.inference.kernel import Kernel


def require_possible(kernel: Kernel) -> None:
    """Refuse a datum that lies outside a fixed support, or where the density is 0 or infinite."""
    for samples in kernel.samples:
        model, data = samples.form.model, samples.values[~np.isnan(samples.values)]
        if (size := np.abs(data).max(initial=0)) and not 1e-100 <= size <= 1e100:
            raise InvalidData(
                f"The largest datum has size {size:g}, outside 1e-100 to 1e100. Change the units."
            )
        at = Points({model.x: data})
        for edge in samples.form.edges:
            if symbols_in(edge) == {model.x} and (outside := data[at.value(edge) < 0]).size:
                raise InvalidData(
                    f"The datum {outside[0]:.15g} is impossible: it lies outside the support "
                    f"{model.support}. Check the data and their units."
                    + " Record a censored value as the place of its atom."
                    * bool(model.atoms)
                )
        for part in [
            *samples.form.constants,
            *(t.bound for t in samples.form.terms if t.where is S.true),
        ]:
            if not symbols_in(part) <= {model.x}:
                continue
            # A pole that no parameter touches cancels from the posterior.
            harmless = np.inf if part in samples.form.constants else np.nan
            values = np.broadcast_to(at.value(part), data.shape)
            if (bad := data[~np.isfinite(values) & (values != harmless)]).size:
                raise InvalidData(
                    f"The datum {bad[0]:.15g} is impossible: the density {model.density} is 0 or "
                    "infinite there. If it was rounded, give more digits or use model.censor()."
                )


def impossible(kernel: Kernel, sample: int) -> str:
    """The message for a posterior with no mass."""
    names = " and ".join(map(str, kernel.model.params))
    needs = []
    for samples in kernel.samples:
        (lo, hi), values = samples.form.model.support, samples.values[sample]
        if not np.isnan(values[0]):
            needs += [f"{lo} ≤ {values[0]:.15g}"] if symbols_in(lo) else []
            needs += [f"{hi} ≥ {values[-1]:.15g}"] if symbols_in(hi) else []
    ranges = ", ".join(f"{s} in {span}" for s, span in kernel.model.params.items())
    cause = f"they need {' and '.join(needs[:6])}{' and more' * (len(needs) > 6)}, with {ranges}"
    return (
        f"The data are impossible under the model: no interval of {names} gives them a positive "
        f"density, where the prior {kernel.prior} is positive"
        f"{f' ({cause})' * bool(needs)}. Check the data, the support and the ranges."
    )


def improper(kernel: Kernel, sample: int, param: Symbol, end: float | None) -> str:
    """The message for a posterior whose integral diverges, at ``end`` if that is known."""
    samples = kernel.samples[0]
    values, weights = samples.values[sample], samples.weights[sample]
    where = f"over {param}" if end is None else f"as {param} → {end:.15g}".replace("inf", "∞")
    distinct, tie = np.unique(values, return_inverse=True)
    counts = np.bincount(tie, weights)
    one = len(kernel.model.params) == 1
    at_end = np.flatnonzero((distinct == end) & (counts > 1))
    if len(kernel.samples) > 1:
        cause = "Give more data"
    elif not counts.any():
        cause = "Every datum lies on an atom, as censored ones do. Give one that does not"
    elif at_end.size and end not in kernel.hull(param) and (len(distinct) > 1 or one):
        cause = f"{counts[at_end[0]]:g} data tie at {end:.15g}. Give them with more digits"
    elif len(distinct) == 1:
        cause = f"The data hold one distinct value, {distinct[0]:.15g}. Give at least two"
    elif counts.max() > 1 and not samples.form.model.discrete and not one:
        tied = f"{counts.max():g} data tie at {distinct[counts.argmax()]:.15g}"
        cause = f"{tied}, which may be the cause. Give more data or more digits"
    else:
        cause = "Give more data"
    return (
        f"The posterior is improper under the prior {kernel.prior}: its integral diverges {where}. "
        f"{cause}, or choose a prior or a range under which it converges."
    )
