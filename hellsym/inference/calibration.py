"""How often a credible interval covers the truth, by simulation.

The interval with equal tails covers the truth exactly when the posterior probability below the
truth lies between (1 − level)/2 and (1 + level)/2. So no quantile is needed: the truth is made a
knot, and the mass on its left is added up. Many samples are integrated at once.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sympy import Expr, Symbol
from tqdm import tqdm

from hellsym.budget import DEFAULT_TIMEOUT, budget
from hellsym.errors import HellsymError, InvalidData, Unsupported
from hellsym.inference import inputs
from hellsym.inference.arrays import Array
from hellsym.inference.kernel import Kernel, forms_of
from hellsym.inference.marginal import Marginal
from hellsym.inference.rays import Accuracy
from hellsym.inference.simulate import quantile_function
from hellsym.model import AnyModel
from hellsym.numerics.evaluate import evaluate

# Probabilities come out to about 1e-4, far below the error of any simulation.
_ROUGH = Accuracy(tolerance=2e-3, order=12, outer_reach=23, kinks=False, landmarks=5)
_DATA_AT_ONCE = 200_000


@dataclass(frozen=True)
class Coverage:
    """The share of simulated samples whose interval held the true value."""

    param: Symbol
    prior: Expr
    level: float
    probabilities: Array = field(repr=False, compare=False)
    """The posterior probability below the truth in each sample: uniform, if coverage is exact."""
    draws: int
    estimate: float

    @property
    def standard_error(self) -> float:
        """The binomial standard error of the estimate."""
        return math.sqrt(self.estimate * (1 - self.estimate) / self.draws)

    def __repr__(self) -> str:
        return (
            f"Coverage of the {100 * self.level:g}% interval for {self.param}: "
            f"{self.estimate:.4f} ± {self.standard_error:.4f} ({self.draws} draws)"
        )


def coverage(
    model: AnyModel,
    at: Mapping[Any, Any] | Sequence[float] | float,
    n: int,
    prior: inputs.Prior = None,
    level: float = 0.95,
    param: Symbol | str | None = None,
    draws: int = 2000,
    seed: int | np.random.Generator | None = 0,
    *,
    progress: bool = True,
    timeout: float | None = None,
) -> Coverage:
    """The frequentist coverage of the interval with equal tails, for ``n`` observations at ``at``.

    ``timeout`` limits the whole call. Without it, only the derivation of the prior has the usual
    limit, and a progress bar appears once the simulation has run for two seconds.

    >>> from sympy import oo, symbols
    >>> x, theta = symbols("x theta")
    >>> model = hs.Model(1 / theta, x, support=(0, theta), params={theta: (0, oo)})
    >>> result = hs.coverage(model, {theta: 3}, n=5)
    >>> abs(result.estimate - 0.95) < 3 * result.standard_error
    True
    """
    with budget(timeout), np.errstate(all="ignore"):
        with budget(DEFAULT_TIMEOUT if timeout is None else None):
            inputs.require_values(model)
            forms, truth = forms_of(model), _read_point(model, at)
            n, draws = inputs.read_count("n", n), inputs.read_count("draws", draws)
            level, density = inputs.read_level(level), inputs.resolve_prior(model, prior)
            param = inputs.choose_parameter(model.params, param)
            quantiles = [quantile_function(form, truth) for form in forms]
        random, below = inputs.read_seed(seed), np.empty(draws)
        step = max(1, min(500 if len(truth) == 1 else 100, _DATA_AT_ONCE // (n * len(forms))))
        with tqdm(total=draws, unit="draw", delay=2, leave=False, disable=not progress) as bar:
            for start in range(0, draws, step):
                uniform = random.random((min(step, draws - start), len(forms), n))
                data = np.stack([q(uniform[:, k]) for k, q in enumerate(quantiles)])
                marginal = Marginal(Kernel(model, forms, density, data, _ROUGH), param)
                below[start : start + step] = _below(marginal, truth[param], start)
                bar.update(len(uniform))
    covered = np.abs(below - 0.5) <= level / 2
    return Coverage(param, density, level, below, draws, float(covered.mean()))


def _below(marginal: Marginal, truth: float, done: int) -> Array:
    """The posterior probability below the truth, for each sample."""
    integrals = marginal.integrals(truth)
    for sample in np.flatnonzero(~np.isfinite(integrals.total))[:1]:
        try:
            marginal.require_proper(integrals, sample)
        except InvalidData as error:
            number = done + sample + 1
            raise InvalidData(f"Simulated sample {number} has no interval. {error}") from None
    if not integrals.error.mean() < 2e-3:
        raise Unsupported(
            f"Rounding hides the posterior of {marginal.param} near {truth:g}. "
            "Simulate at values nearer to 0 or 1, or with a smaller n."
        )
    rays = integrals.rays
    return np.bincount(rays.problem, integrals.ray_masses() * rays.left_of(truth))


def _read_point(model: AnyModel, at: Any) -> dict[Symbol, float]:
    values = at if isinstance(at, list | tuple) and len(at) == len(model.params) else [at]
    given = at if isinstance(at, Mapping) else dict(zip(model.params, values, strict=False))
    named = {str(key): value for key, value in given.items()}
    if named.keys() != set(map(str, model.params)):
        wanted = ", ".join(f"{s}: ..." for s in model.params)
        raise HellsymError(f"at={at!r} is not one value for each parameter. Give {{{wanted}}}.")
    point: dict[Symbol, float] = {}
    for s, (lo, hi) in model.params.items():
        try:
            point[s] = float(named[str(s)])
        except (TypeError, ValueError):
            raise HellsymError(
                f"{s} = {named[str(s)]!r} is no true value. Give a number."
            ) from None
        if not evaluate(lo, point) < point[s] < evaluate(hi, point):
            raise HellsymError(
                f"{s} = {point[s]:g} lies outside its range ({lo}, {hi}). Give a value inside."
            )
    return point
