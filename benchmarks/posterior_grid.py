"""Generated posteriors of two and three parameters, against a grid on SciPy's densities.

    python benchmarks/posterior_grid.py [--problems 500] [--first 0]

Problem k is always the same. It takes a family, true values, a sample size and a *disguise*: the
data shifted or scaled, the parameters reordered, or the scale replaced by a rate or by its log. The
grid never sees the disguise, so a right answer also shows that the disguise changes nothing.

The prior is 1/scale, flat in the location, and proper in a shape. The grid runs over the shape and
over the probabilities below two of the data, in which every such posterior is a plain hill. If F is
hellsym's distribution function of a parameter, F(θ) must be uniform on the grid. The Fourier
coefficients of its law are smooth integrals, and give the largest error of F.
"""

import argparse
import time
import warnings
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from sympy import Rational, Symbol, exp, oo

import hellsym as hs

WITHOUT_SHAPE = """cauchy expon gumbel_l gumbel_r halfcauchy halflogistic halfnorm hypsecant laplace
levy logistic maxwell moyal norm rayleigh uniform arcsine gibrat""".split()
POSITIVE_SHAPE = {
    "weibull_min": (0.4, 6), "weibull_max": (0.6, 4), "gamma": (0.4, 8), "lognorm": (0.3, 1.5),
    "fisk": (1, 6), "invweibull": (1, 5), "invgamma": (2, 6), "lomax": (1, 5), "chi": (0.7, 5),
    "nakagami": (0.5, 3), "fatiguelife": (0.3, 1.5), "gompertz": (0.3, 2), "exponpow": (0.6, 3),
    "genlogistic": (0.5, 3), "loggamma": (0.5, 4), "powerlaw": (0.5, 3), "t": (2, 8),
    "pareto": (1, 5), "loglaplace": (1.5, 5), "gennorm": (1.2, 4),
}  # fmt: skip
"""The range of the true shape."""
REAL_SHAPE = {"genextreme": (-0.4, 0.4), "genpareto": (-0.4, 0.6)}
DISGUISES = ("plain", "shifted", "scaled", "reordered", "rate", "log scale")
ALLOWED = {2: 1e-6, 3: 0.003}
"""The error of a probability, by the number of parameters."""
SLOPES = (0.7548776662, 0.5698402910)
"""Their multiples spread evenly, modulo 1."""
WAVES = np.arange(1, 9) * np.pi


class Problem(NamedTuple):
    family: str
    shape: float | None
    """The true one, on which the prior is centred."""
    located: bool
    """Whether the location is unknown."""
    disguise: str
    data: np.ndarray

    def __str__(self):
        unknowns = "shape " * (self.shape is not None) + "loc " * self.located + "scale"
        return f"{self.family} ({unknowns}), n = {len(self.data)}, {self.disguise}"


def problem(number):
    random = np.random.default_rng(number)
    shapes = POSITIVE_SHAPE | REAL_SHAPE
    family = str(random.choice(WITHOUT_SHAPE if random.random() < 0.25 else [*shapes]))
    shape = round(random.uniform(*shapes[family]), 1) if family in shapes else None
    law = getattr(stats, family)(*[shape] * (shape is not None))
    located = shape is None or law.support()[0] not in (0, 1) or random.random() < 0.7
    data = np.sort(law.rvs(random.choice([8, 15, 30, 60]), random_state=random))
    disguise = str(random.choice(DISGUISES[: 1 + located] + DISGUISES[2:]))
    if disguise == "shifted":  # so that shifting rounds nothing, and makes no tie
        data = np.unique(np.round(data * 2**30)) / 2**30
    return Problem(family, shape, bool(located), disguise, data)


@cache
def declared(family, located, disguise):
    model = hs.family(family)
    scale, rate, log_scale = Symbol("scale"), Symbol("rate"), Symbol("log_scale")
    model = model if located else model.given({"loc": 0})
    kept = {s: ends for s, ends in model.params.items() if s != scale}
    if disguise == "reordered":
        backwards = dict(reversed([*model.params.items()]))
        return hs.Model(model.density, model.x, model.support, params=backwards), 1 / scale
    if disguise == "rate":
        return model.reparametrize({scale: 1 / rate}, kept | {rate: (0, oo)}), 1 / rate
    if disguise == "log scale":
        return model.reparametrize({scale: exp(log_scale)}, kept | {log_scale: (-oo, oo)}), 1
    return model, 1 / scale


def by_hellsym(case):
    """The distribution function of the shape, the location and the scale, without the disguise."""
    model, prior = declared(case.family, case.located, case.disguise)
    shift, unit = 2.0**20 * (case.disguise == "shifted"), 2.0 ** (-70 * (case.disguise == "scaled"))
    if case.shape is not None:
        c, centre = Symbol(getattr(stats, case.family).shapes), Rational(str(case.shape))
        prior *= (
            exp(-2 * (c - centre) ** 2)
            if case.family in REAL_SHAPE
            else c**2 / (c**3 + centre**3) ** 2
        )
    found = hs.posterior(model, case.data * unit + shift, prior, timeout=120)
    laws = {"scale": lambda t: found.cdf(t * unit, "scale")}
    if case.disguise == "rate":
        laws["scale"] = lambda t: 1 - found.cdf(1 / t, "rate")
    if case.disguise == "log scale":
        laws["scale"] = lambda t: found.cdf(np.log(t), "log_scale")
    if case.located:
        laws["loc"] = lambda t: found.cdf(t * unit + shift, "loc")
    if case.shape is not None:
        laws["shape"] = lambda t: found.cdf(t, c)
    return laws


def sheared(axes):
    """A grid whose lines are each slid a little, so that no wave keeps step with its spacing."""
    index = np.indices([len(axis) for axis in axes], sparse=True)
    slides = [
        sum(k * slope for k, slope in zip(index[first + 1 :], SLOPES, strict=False)) % 1
        for first in range(len(axes))
    ]
    return [a[k] + (a[1] - a[0]) * s for a, k, s in zip(axes, index, slides, strict=True)]


def on_grid(case, grid):
    """The log posterior at arrays of the grid's coordinates, and the parameters there."""
    x, values = case.data, {}
    shapes, logs = [], 0.0
    if case.family in REAL_SHAPE:
        shapes, logs = [grid[0]], -2 * (grid[0] - case.shape) ** 2
    elif case.shape is not None:
        shapes, logs = (
            [case.shape * np.exp(grid[0])],
            -2 * np.logaddexp(1.5 * grid[0], -1.5 * grid[0]),
        )
    law = getattr(stats, case.family)
    lo, hi = law.support(*[case.shape] * len(shapes))
    moves = case.family in REAL_SHAPE
    first = 0 if lo > -np.inf or moves else len(x) // 5
    last = len(x) - 1 - (0 if hi < np.inf or moves else len(x) // 5)

    def standard(logit):
        lower, upper = (
            law.ppf(special.expit(logit), *shapes),
            law.isf(special.expit(-logit), *shapes),
        )
        return np.where(logit < 0, lower, upper)

    # The densities of the data that serve as coordinates cancel against the Jacobian.
    if case.located:
        second = grid[-2] + np.exp(grid[-1])
        low, high = standard(grid[-2]), standard(second)
        scale = (x[last] - x[first]) / (high - low)
        logs = logs + stats.logistic.logpdf(grid[-2]) + stats.logistic.logpdf(second) + grid[-1]
        logs = logs + (2 - len(x)) * np.log(scale)
        values["loc"], others = x[first] - scale * low, np.delete(x, [first, last])
    else:
        first = last if moves or hi < np.inf else first
        low = standard(grid[-1])
        scale, others = x[first] / low, np.delete(x, first)
        logs = logs + stats.logistic.logpdf(grid[-1]) + (1 - len(x)) * np.log(scale)
    for datum in others:
        logs = logs + law.logpdf(low + (datum - x[first]) / scale, *shapes)
    values |= {"scale": scale} | ({"shape": shapes[0]} if shapes else {})
    logs = np.where(logs < np.inf, logs, -np.inf)
    return logs, {name: np.broadcast_to(v, logs.shape) for name, v in values.items()}


def around(axis, high):
    """Ends that enclose the high points. One that they touch was cut too short, and moves out."""
    first, last = high.min(), high.max()
    margins = np.array([-5 if first == 0 else -1, 5 if last == len(axis) - 1 else 2])
    return axis[[first, last]] + margins * (axis[1] - axis[0])


def hill(case, depth):
    """The ends of a box that encloses the posterior down to ``depth``, in logs."""
    shape = [] if case.shape is None else [(-4, 4) if case.family in REAL_SHAPE else (-8, 8)]
    box = widest = [*shape, (-26, 26), (-6, 4)] if case.located else [*shape, (-26, 26)]
    for turn in range(30):
        axes = [np.linspace(*ends, 61 if len(box) == 2 else 21) for ends in box]
        logs, _ = on_grid(case, sheared(axes))
        high = np.nonzero(logs > logs.max() - depth)
        box = [np.clip(around(a, k), *ends) for a, k, ends in zip(axes, high, widest, strict=True)]
        # The first grids may cut the tip off a thin hill, and it takes a few more to win that back.
        grown = np.diff(box).ravel() > 1.04 * np.ptp(axes, axis=1)
        if turn >= 4 and not grown.any():
            break
    return np.array(box)


def plane(case, fine):
    """For two parameters: their values on an even grid, its weights, and those of its halves."""
    axes = [np.linspace(*ends, 721 if fine else 241) for ends in hill(case, 22)]
    logs, values = on_grid(case, sheared(axes))
    kept = logs > logs.max() - 28
    weights, index = np.exp(logs[kept] - logs.max()), np.nonzero(kept)
    halves = [weights * (k % 2) for k in (*index, sum(index))]
    return {name: v[kept] for name, v in values.items()}, weights, halves


def space(case, fine):
    """The same for three. An even grid would waste most of its points, so these are Sobol's.

    They are spread as a Student law that is fitted to the hill, and fitted again to its own points.
    """
    lo, hi = hill(case, 13).T
    centre, frame = (lo + hi) / 2, np.diag(hi - lo) / 10
    for power in (13, 13, 19 if fine else 16):
        z = stats.t.ppf(stats.qmc.Sobol(3, seed=power).random_base2(power) + 2.0**-31, 4)
        points = centre + z @ frame.T
        inside = ((lo <= points) & (points <= hi)).all(axis=1)
        logs, values = on_grid(case, points[inside].T)
        weights = special.softmax(logs - stats.t.logpdf(z[inside], 4).sum(axis=1))
        centre = weights @ points[inside]
        frame = np.linalg.cholesky(np.cov(points[inside].T, aweights=weights))
    kept = weights > 0
    quarter, weights = np.flatnonzero(inside)[kept] >> power - 2, weights[kept]
    halves = [weights * np.isin(quarter, [0, k]) for k in (1, 2, 3)]
    return {name: v[kept] for name, v in values.items()}, weights, halves


def errors(case, laws, fine):
    """The largest error of each distribution function, and how much of that may be the grid's."""
    values, weights, halves = (plane if len(laws) == 2 else space)(case, fine)
    sines = 2 * np.sin(np.outer(WAVES, np.linspace(0, 1, 101))) / WAVES[:, None]
    for name, cdf in laws.items():
        waves = np.cos(np.outer(cdf(values[name]), WAVES))
        whole, *coarse = (w @ waves @ sines / w.sum() for w in (weights, *halves))
        yield name, np.abs(whole).max(), np.abs(whole - coarse).max()


def verdict(number):
    """'right', 'refused' or 'wrong', and a line that says why."""
    case = problem(number)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("error", "On the declared range")
            laws = by_hellsym(case)
            for fine in (False, True):  # a disagreement may be the fault of a coarse grid
                found = list(errors(case, laws, fine))
                if max(error for _, error, _ in found) <= ALLOWED[len(found)]:
                    break
    except (hs.InvalidData, UserWarning) as error:  # every one of these posteriors is proper
        return "wrong", f"{case}: {error}"
    except hs.HellsymError as error:
        return "refused", f"{case}: {error}"
    right = all(error <= ALLOWED[len(found)] + doubt for _, error, doubt in found)
    details = ", ".join(f"{name} {error:.1e} (grid {doubt:.0e})" for name, error, doubt in found)
    return "right" if right else "wrong", f"{case}: {details}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=500)
    parser.add_argument("--first", type=int, default=0)
    options, counts = parser.parse_args(), Counter()
    for number in range(options.first, options.first + options.problems):
        start = time.process_time()
        outcome, line = verdict(number)
        counts[outcome] += 1
        print(f"{number} {outcome} {time.process_time() - start:.1f} s {line}", flush=True)
    print(*(f"{counts[outcome]} {outcome}" for outcome in ("right", "refused", "wrong")), sep=", ")
    return bool(counts["wrong"])


if __name__ == "__main__":
    raise SystemExit(main())
