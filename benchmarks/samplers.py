"""Time posteriors with 3 to 5 parameters against Stan, PyMC and emcee, and check that they agree.

    python benchmarks/samplers.py [--problems WORD ...] [--systems NAME ...] [--write]

Stan needs CMDSTAN, and CXX if it came from conda-forge.
The exit status is 1 if a sampler that mixed well disagrees with hellsym.
docs/benchmark.md has the method.
"""

import argparse
import os
import sys
import tempfile
import warnings
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from harness import chosen, in_fresh_process, publish, report, table
from posteriors import PROBLEMS

import hellsym as hs

LEVELS = np.array([0.05, 0.5, 0.95])
NEEDED = 0.05 * 0.95 / 0.0015**2
"""The effective draws that put the ends of a 90% interval within 0.003, at two standard errors."""
CHAINS, WARM_UP, DRAWS = 2, 1000, 2000


def clock() -> float:
    """CPU seconds, with those of child processes that have ended."""
    return sum(os.times()[:4])


def by_hellsym(problem):
    from hellsym import posterior  # before the clock starts, as every peer's import is

    start = clock()
    post = posterior(problem.declare(), problem.data, **problem.prior)
    quantiles = {name: post.quantile(LEVELS, name).tolist() for name in problem.names}
    seconds = clock() - start
    # This many independent draws would have, at the median, post.error as three standard errors.
    effective = 0.25 / (post.error / 3) ** 2
    return {"seconds": seconds, "rate": effective / seconds, "quantiles": quantiles}


def by_stan(problem):
    import cmdstanpy

    start, model = clock(), problem.declare()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.stan"
        path.write_text(hs.to_stan(model, censoring=False, **problem.prior))
        data = hs.stan_data(model, problem.data, **problem.prior)
        program = cmdstanpy.CmdStanModel(stan_file=path, stanc_options={"O1": True})

        def run(draws):
            before = clock()
            fit = program.sample(
                data,
                chains=CHAINS,
                parallel_chains=1,
                seed=0,
                iter_warmup=WARM_UP,
                iter_sampling=draws,
                show_progress=False,
            )
            seconds = clock() - before
            return seconds, {n: fit.stan_variable(n).reshape(CHAINS, -1) for n in problem.names}

        prepared = clock() - start
        (warm_up, _), (seconds, draws) = run(1), run(DRAWS)
    return summary(prepared + warm_up, seconds - warm_up, draws)


def by_pymc(problem):
    import pymc

    def run(draws):
        start = clock()
        built = hs.to_pymc(problem.declare(), problem.data, **problem.prior)
        trace = pymc.sample(
            draws,
            tune=WARM_UP,
            chains=CHAINS,
            cores=1,
            random_seed=0,
            model=built,
            progressbar=False,
            compute_convergence_checks=False,
        )
        return clock() - start, trace

    run(1)  # which fills PyTensor's cache of compiled code
    seconds, trace = run(DRAWS)
    # The difference between two runs would be mostly noise, where the draws are quick.
    sampling = float(trace.sample_stats["process_time_diff"].sum())
    draws = {name: trace.posterior[name].values for name in problem.names}
    return summary(seconds - sampling, sampling, draws)


def by_emcee(problem):
    import emcee

    walkers, model = 64, problem.declare()
    start = hs.posterior(model, problem.data, **problem.prior).sample(walkers, seed=0)
    sampler = emcee.EnsembleSampler(
        walkers, len(problem.names), problem.log_density, vectorize=True
    )
    sampler.random_state = np.random.RandomState(0).get_state()
    before = clock()
    with np.errstate(all="ignore"):
        sampler.run_mcmc(start, DRAWS)
    seconds, chains = clock() - before, sampler.get_chain().T
    return summary(None, seconds, dict(zip(problem.names, chains, strict=True)))


def summary(prepared, seconds, draws):
    """The time to reach NEEDED at the measured rate, and the draws' quantiles with their errors."""
    import arviz

    effective = {
        name: [float(arviz.ess(chains, method="quantile", prob=p)) for p in LEVELS]
        for name, chains in draws.items()
    }
    rate = min(map(min, effective.values())) / seconds
    return {
        "seconds": None if prepared is None else prepared + NEEDED / rate,
        "rate": rate,
        "effective": effective,
        "quantiles": {name: np.quantile(draws[name], LEVELS).tolist() for name in draws},
    }


SYSTEMS = {"hellsym": by_hellsym, "Stan": by_stan, "PyMC": by_pymc, "emcee": by_emcee}


def disagreement(post, run) -> float:
    """The largest gap between a sampler's quantiles and hellsym's, in standard errors."""
    return max(
        np.max(
            np.abs(post.cdf(quantiles, name) - LEVELS)
            / np.sqrt(LEVELS * (1 - LEVELS) / run["effective"][name] + (post.error / 3) ** 2)
        )
        for name, quantiles in run["quantiles"].items()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", nargs="+", metavar="WORD")
    parser.add_argument("--systems", nargs="+", metavar="NAME", help=", ".join(SYSTEMS))
    parser.add_argument("--write", action="store_true", help="put the tables in the docs")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        warnings.simplefilter("ignore")
        report(**SYSTEMS[options.child[0]](PROBLEMS[options.child[1]]))
        return 0
    peers = [name for name in chosen(SYSTEMS, options.systems) if name != "hellsym"]
    rows, sooner, faster, agreed = [], [], [], True
    for name in chosen(PROBLEMS, options.problems):
        problem = PROBLEMS[name]
        post = hs.posterior(problem.declare(), problem.data, **problem.prior)
        runs = {system: in_fresh_process(__file__, system, name) for system in ["hellsym", *peers]}
        if failed := [system for system, run in runs.items() if "failure" in run]:
            sys.exit(f"{' and '.join(failed)} failed on {name}.")
        for system, run in runs.items():
            gap = None if system == "hellsym" else disagreement(post, run)
            agreed &= gap is None or gap < 5 or min(map(min, run["effective"].values())) < 400
            seconds = "–" if run["seconds"] is None else f"{run['seconds']:.2f}"
            gap = "" if gap is None else f"{gap:.1f}"
            rows.append([name, system, seconds, f"{run['rate']:,.0f}", gap])
            print(*rows[-1], sep=" | ", file=sys.stderr)
        ours = runs.pop("hellsym")
        if times := [run["seconds"] for run in runs.values() if run["seconds"]]:
            sooner.append(min(times) / ours["seconds"])
            faster.append(ours["rate"] / max(run["rate"] for run in runs.values()))
    header = ["Problem", "System", "To intervals, s", "Effective draws a second", "Gap, s.e."]
    tables = {"samplers": table(header, rows)}
    if sooner:
        measures = {
            "Time to intervals, against the faster of Stan and PyMC": (sooner, "10×"),
            "Effective draws a second, against the best of Stan, PyMC and emcee": (faster, "2×"),
        }
        tables["samplers-summary"] = table(
            ["Measure", "Geometric mean", "Least", "Aim"],
            [
                [measure, f"{geometric_mean(ratios):.0f}×", f"{min(ratios):.1f}×", aim]
                for measure, (ratios, aim) in measures.items()
            ],
        )
    publish(tables, options.write)
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main())
