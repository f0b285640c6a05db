"""Time the generated problems of applied_problems.py, and check each answer with SciPy's densities.

    python benchmarks/applied.py [--problems 200] [--first 0] [--write]

The check is an importance sampler. It takes its proposal from hellsym's draws, with heavier tails,
and the prior's values from ``evaluate``.
"""

import argparse
import warnings
from collections import Counter
from statistics import median

import numpy as np
from applied_problems import Problem
from harness import in_fresh_process, publish, report, table, timed
from scipy import special, stats

import hellsym as hs
from hellsym.budget import DEFAULT_TIMEOUT

LEVELS = np.array([0.05, 0.5, 0.95])
OUTCOMES = ("right", "unchecked", "improper", "refused", "out of time", "wrong")
BLOCK, VALUES = 500, 4_000_000
"""The sampler's points at one time; and its points times the rows, in all."""
FEWEST_EFFECTIVE, STANDARD_ERRORS = 300, 4.5


def solved(case):
    """What a user waits for: the model, the posterior and an interval for each parameter."""
    post = hs.posterior(case.model(), case.data(), case.prior(), timeout=None)
    return post, np.array([post.quantile(LEVELS, symbol) for symbol in case.params])


def weighted_points(case, post):
    positive = np.array([case.is_positive(symbol) for symbol in case.params])
    draws = post.sample(4000, seed=0).reshape(4000, -1)
    u = np.where(positive, np.log(draws), draws)
    proposal = stats.multivariate_t(u.mean(axis=0), np.cov(u.T), df=4, seed=0)
    blocks = np.clip(VALUES // case.size // BLOCK, 6, 6 if case.is_jeffreys else 80)
    u = proposal.rvs(blocks * BLOCK).reshape(blocks * BLOCK, -1)
    points = np.where(positive, np.exp(u), u)
    logs = np.concatenate([case.log_likelihood(block) for block in np.split(points, blocks)])
    logs += u @ positive - proposal.logpdf(u)
    ends = np.array([post.model.params[symbol] for symbol in case.params], float).T
    kept = np.isfinite(logs) & ((ends[0] < points) & (points < ends[1])).all(axis=1)
    kept &= logs > np.median(logs[kept]) - 20
    at = dict(zip(case.params, points[kept].T, strict=True))
    prior = hs.evaluate(post.prior, {s: at[s] for s in post.prior.free_symbols}, timeout=20)
    return points[kept], special.softmax(logs[kept] + np.log(prior))


def verdict(case, post, quantiles):
    """An answer is unchecked if the sampler itself is too slow or too rough."""
    try:
        points, weights = weighted_points(case, post)
    except hs.HellsymError:
        return "unchecked"
    if not 1 / (weights @ weights) > FEWEST_EFFECTIVE:
        return "unchecked"
    misses = (points[..., None] <= quantiles) - LEVELS
    gaps, variances = np.tensordot(weights, misses, 1), np.tensordot(weights**2, misses**2, 1)
    variances = np.maximum(variances, LEVELS * (1 - LEVELS) * (weights @ weights))
    agree = np.abs(gaps) <= post.error + STANDARD_ERRORS * np.sqrt(variances)
    return "right" if agree.all() else "wrong"


def child(number):
    warnings.simplefilter("ignore")
    case = Problem(number)
    try:
        (post, quantiles), seconds = timed(lambda: solved(case), DEFAULT_TIMEOUT)
    except hs.HellsymError as error:
        outcome = "improper" if isinstance(error, hs.InvalidData) else "refused"
        report(outcome=outcome, note=str(error))
    else:
        report(outcome=verdict(case, post, quantiles), seconds=seconds, note=f"{seconds:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--write", action="store_true", help="put the table in docs/benchmark.md")
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child is not None:
        return child(options.child)
    counts, seconds = Counter(), []
    for number in range(options.first, options.first + options.problems):
        run = in_fresh_process(__file__, number)
        outcome = {"time": "out of time", "error": "wrong"}.get(run.get("failure")) or run[
            "outcome"
        ]
        counts[outcome] += 1
        seconds += [run["seconds"]] if "seconds" in run else []
        print(f"{number} {outcome}: {Problem(number)}: {run.get('note', '')}", flush=True)
    row = [f"{options.problems}, numbered from {options.first}"]
    row += [*(str(counts[outcome]) for outcome in OUTCOMES), f"{median(seconds):.1f}"]
    header = ["Problems", *map(str.capitalize, OUTCOMES), "Median answer, s"]
    publish({"applied": table(header, [row])}, options.write)
    return bool(counts["wrong"])


if __name__ == "__main__":
    raise SystemExit(main())
