"""The calls that calls.py times, each on small and large inputs.

A row is the call, its input, and a function that prepares the input and returns the call, ready to
run. Preparing is not timed.
"""

from functools import partial as ready
from pathlib import Path

from sympy import Piecewise, Rational, Symbol, exp, gamma, oo, pi, sqrt, symbols

import hellsym as hs

x, t, a, b, c, m, s, n, z = symbols("x t a b c m s n z")
REAL, POSITIVE = (-oo, oo), (0, oo)
COVARIATES = ["z1", "z2", "z3", "z4", "z5"]
DATA = Path(__file__).parents[1] / "notebooks" / "data"


def entry(name):
    return hs.catalog[name].model


def staircase(steps=50):
    """The arguments of a model with that many flat pieces, whose breaks all move with t."""
    heights = [1 + k * k % 7 for k in range(steps)]
    pieces = [(h / (sum(heights) * t), x < (k + 1) * t) for k, h in enumerate(heights)]
    return Piecewise(*pieces, (0, True)), x, (0, steps * t)


def stairs():
    return hs.Model(*staircase(), params={t: POSITIVE})


def five():
    """Three observations that share five parameters."""
    spread = exp(-((z - m) ** 2) / (2 * s**2)) / (sqrt(2 * pi) * s)
    return hs.independent(
        hs.Model(spread, z, params={m: REAL, s: POSITIVE}),
        hs.Model(a * t**a / x ** (a + 1), x, (t, oo), params={t: POSITIVE, a: POSITIVE}),
        hs.Model(b * s * exp(-b * s * x), x, POSITIVE, params={b: POSITIVE, s: POSITIVE}),
    )


def five_in_one():
    """Uniform up to t and gamma after it: one density in five parameters."""
    density = Piecewise((c / (t - m), x < t), ((1 - c) * gamma_tail(x - t), True))
    ranges = {m: REAL, t: (m, oo), c: (0, 1), a: (2, oo), b: POSITIVE}
    return hs.Model(density, x, (m, oo), params=ranges)


def gamma_tail(u):
    return b**a * u ** (a - 1) * exp(-b * u) / gamma(a)


def huber():
    """Normal within 1 of t and exponential beyond: two break points move through the data."""
    u = x - t
    density = Piecewise((exp(-(u**2) / 2), abs(u) < 1), (exp(Rational(1, 2) - abs(u)), True))
    return hs.Model(density, x, params={t: REAL}, normalize=True)


def design(points):
    """A line with exponential errors, observed at that many places."""
    ends = (a + b * Rational(k, 10) for k in range(-points // 2, points // 2))
    return hs.independent(*(hs.Model(exp(e - x), x, (e, oo), params=[a, b]) for e in ends))


def single(density, support=POSITIVE, **known):
    return hs.Model(density, x, support, params={}, known={Symbol(k): v for k, v in known.items()})


def two_points(model, first, second):
    (parameter,) = model.params
    return model, {parameter: first}, {parameter: second}


def observed(name, size):
    """A model, and seeded data like its own."""
    import numpy as np

    rng = np.random.default_rng(1)
    draw = {
        "example-1": lambda: rng.uniform(0, 3, size),
        "cauchy-location": lambda: rng.standard_cauchy(size),
        "Huber": lambda: rng.standard_t(4, size),
        "gamma": lambda: rng.gamma(2.5, 1.5, size),
        "pareto": lambda: 2 * (1 + rng.pareto(3, size)),
    }
    return huber() if name == "Huber" else entry(name), draw[name]()


def interval(name, size, prior=None):
    model, data = observed(name, size)
    posterior, first = hs.posterior, next(iter(model.params))
    return lambda: posterior(model, data, prior).interval(0.95, first)


def covering(name, size, *values, prior=None):
    model = entry(name)
    at = dict(zip(model.params, values, strict=True))
    return ready(
        hs.coverage, model, at, size, prior, param=next(iter(at)), draws=2000, progress=False
    )


def table(rows):
    import numpy as np

    return dict(zip(COVARIATES, np.random.default_rng(2).normal(size=(5, rows)), strict=True))


def row_model(kind):
    """Poisson counts or a frontier, on a plane in five covariates."""
    slopes = symbols("b1:6")
    plane = a + sum(slope * Symbol(name) for slope, name in zip(slopes, COVARIATES, strict=True))
    ranges = dict.fromkeys([a, *slopes], REAL)
    if kind == "Poisson":
        density = exp(x * plane - exp(plane)) / gamma(x + 1)
        return hs.Model(density, x, POSITIVE, params=ranges, known=COVARIATES, discrete=True)
    ranges[s] = POSITIVE
    return hs.Model(exp((plane - x) / s) / s, x, (plane, oo), params=ranges, known=COVARIATES)


def regression(kind, rows=10_000):
    return hs.design(row_model(kind), table(rows))


def curve_posterior(kind, rows):
    """The whole summary under Jeffreys' prior, with one covariate."""
    import numpy as np

    density, support, discrete, params = {
        "logistic": (exp(x * (a + b * z)) / (1 + exp(a + b * z)), (0, 1), True, [a, b]),
        "growth curve": (
            exp(-((x - a / (1 + exp(m - b * z))) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi)),
            REAL,
            False,
            {a: POSITIVE, m: REAL, b: POSITIVE, s: POSITIVE},
        ),
    }[kind]
    row = hs.Model(density, x, support, params=params, known=[z], discrete=discrete)
    model, posterior = hs.design(row, {z: np.linspace(-4, 4, rows)}), hs.posterior
    truth = {a: 0.5, b: 1} if discrete else {a: 10, m: 0, b: 1, s: 1}
    data = model.sample(1, truth, seed=1)[0]
    return lambda: posterior(model, data, "jeffreys").summary()


def normalised_posterior(size):
    """Conway and Maxwell's counts, whose normaliser is a sum."""
    import numpy as np

    ranges, posterior = {a: POSITIVE, b: POSITIVE}, hs.posterior
    model = hs.Model(
        a**x / gamma(x + 1) ** b, x, POSITIVE, params=ranges, discrete=True, normalize=True
    )
    data = np.random.default_rng(1).binomial(20, 0.2, size)
    return lambda: posterior(model, data, "jeffreys").summary()


def regression_posterior(kind, rows, prior):
    model, posterior = regression(kind, rows), hs.posterior
    data = model.sample(1, dict.fromkeys(model.params, 0.3), seed=0)
    return lambda: posterior(model, data, prior).interval(0.95, a)


def lifetimes(size, **options):
    """A Weibull threshold, and data for it."""
    model = hs.family("weibull_min")
    return model, hs.Data(model.sample(size, (1.5, 10, 5), seed=0), **options), "joint"


def threshold_posterior(size, **options):
    arguments, posterior = lifetimes(size, **options), hs.posterior
    return lambda: posterior(*arguments, interest="c").interval(0.95, "loc")


def fitted():
    return hs.posterior(*lifetimes(100), interest="c")


def on_a_grid(size):
    import numpy as np

    prior = hs.prior(hs.family("genextreme"), "joint", "c")
    return ready(hs.evaluate, prior, {"c": np.linspace(-1, 1, size), "scale": 1})


def best_design(shape, count):
    edge = a + b * z + c * z**2
    density = (x - edge) ** (shape - 1) * exp(edge - x) / gamma(shape)
    model = hs.Model(density, x, (edge, oo), params=[a, b, c], known=[z])
    return ready(hs.optimal_design, model, {"z": [2 * k / (count - 1) - 1 for k in range(count)]})


def from_sympy_stats():
    from sympy.stats import Weibull

    scale, shape = symbols("s k", positive=True)
    return ready(hs.Model.from_random_variable, Weibull("X", scale, shape), params=[scale, shape])


def pymc_model(name, size, prior=None):
    import pymc  # noqa: F401

    return ready(hs.to_pymc, *observed(name, size), prior)


def plotted(call):
    import matplotlib.pyplot  # noqa: F401

    return call


def prior_in(model, formula):
    """A model and a prior, given as a function of its one parameter."""
    return model, formula(*model.params)


# fmt: off
CALLS = [
    ("Model", "Unif(0,t)", lambda: ready(hs.Model, 1 / t, x, (0, t), params={t: POSITIVE})),
    ("Model", "50 pieces", lambda: ready(hs.Model, *staircase(), params={t: POSITIVE})),
    ("Model", "5 parameters", lambda: five_in_one),
    ("Model", "normalize, x^a/(1+x)^(a+3)", lambda: ready(
        hs.Model, x**a / (1 + x) ** (a + 3), x, POSITIVE, params={a: POSITIVE}, normalize=True)),
    ("Model.from_random_variable", "Weibull", from_sympy_stats),
    ("Model.given", "student", lambda: ready(entry("student").given, {Symbol("v"): 4})),
    ("Model.reparametrize", "50 pieces", lambda: ready(
        stairs().reparametrize, {t: exp(c)}, params={c: REAL})),
    ("Model.truncate", "normal", lambda: ready(entry("normal").truncate, lower=0)),
    ("Model.censor", "weibull", lambda: ready(entry("weibull").censor, right=3)),
    ("load", "example-7", lambda: ready(hs.load, hs.catalog["example-7"].path)),
    ("independent", "4 design points, with their models", lambda: ready(design, 4)),
    ("independent", "200 design points, with their models", lambda: ready(design, 200)),
    ("family", "weibull_min", lambda: ready(hs.family, "weibull_min")),
    *(("design", f"{rows:,} rows", lambda rows=rows: ready(
        hs.design, row_model("frontier"), table(rows))) for rows in (10**4, 10**5)),
    *((name, f"{kind}, {rows:,} rows", lambda call=call, kind=kind, rows=rows: ready(
        call, regression(kind, rows)))
      for name, call in (("hellinger_matrix", hs.hellinger_matrix),
                         ("prior, volume", ready(hs.prior, kind="volume")))
      for kind in ("Poisson", "frontier") for rows in (10**4, 10**5)),
    ("prior, jeffreys", "vector-bivariate-normal", lambda: ready(
        hs.prior, entry("vector-bivariate-normal"), "jeffreys")),
    ("derive_prior", "weibull_min, joint", lambda: ready(
        hs.derive_prior, hs.family("weibull_min"), "joint", "c")),
    *(("evaluate", f"genextreme's prior, {size:,} points", ready(on_a_grid, size))
      for size in (1001, 100_001)),
    *(("optimal_design", f"quadratic, α = {shape}, {count} candidates", ready(
        best_design, shape, count))
      for shape in (Rational(1), Rational(3, 2)) for count in (21, 201)),
    ("Model.quantile", "gamma", lambda: ready(hs.family("gamma").quantile, 0.1)),
    ("Model.sample", "gamma, 1,000,000 draws", lambda: ready(
        hs.family("gamma").sample, 10**6, (2.5, 0, 1), 0)),
    ("hellinger", "gamma-any-shape", lambda: ready(hs.hellinger, entry("gamma-any-shape"))),
    ("hellinger", "skew-normal-slant", lambda: ready(hs.hellinger, entry("skew-normal-slant"))),
    ("hellinger", "50 pieces", lambda: ready(hs.hellinger, stairs())),
    ("hellinger", "200 design points", lambda: ready(hs.hellinger, design(200), {a: 1, b: -1})),
    ("hellinger_matrix", "example-6", lambda: ready(hs.hellinger_matrix, entry("example-6"))),
    ("hellinger_matrix", "5 parameters", lambda: ready(hs.hellinger_matrix, five_in_one())),
    ("hellinger_matrix", "200 design points", lambda: ready(hs.hellinger_matrix, design(200))),
    ("fisher", "normal", lambda: ready(hs.fisher, entry("normal"))),
    ("fisher", "student", lambda: ready(hs.fisher, entry("student"))),
    ("prior, full", "example-6", lambda: ready(hs.prior, entry("example-6"), "full")),
    ("prior, full", "5 parameters", lambda: ready(hs.prior, five_in_one(), "full")),
    ("prior, joint", "example-7", lambda: ready(hs.prior, entry("example-7"), "joint")),
    ("prior, joint", "5 parameters in 3 models", lambda: ready(
        hs.prior, five(), "joint", [m, s, t, a, b])),
    ("prior, volume", "example-6", lambda: ready(hs.prior, entry("example-6"), "volume")),
    ("prior, volume", "200 design points", lambda: ready(hs.prior, design(200), "volume")),
    ("prior, jeffreys", "student", lambda: ready(hs.prior, entry("student"), "jeffreys")),
    ("prior, reference", "gamma", lambda: ready(hs.prior, entry("gamma"), "reference", a)),
    ("latex", "example-3", lambda: hs.hellinger(entry("example-3")).latex),
    ("latex", "50 pieces", lambda: hs.hellinger(stairs()).latex),
    ("latex", "5 parameters", lambda: hs.hellinger_matrix(five_in_one()).latex),
    *(("verify", name, lambda name=name: ready(hs.verify, hs.hellinger(entry(name))))
      for name in ("example-3", "example-5", "student-degrees", "poisson")),
    ("verify", "50 pieces", lambda: ready(hs.verify, hs.hellinger(stairs()))),
    ("verify", "5 parameters", lambda: ready(hs.verify, hs.hellinger_matrix(five_in_one()))),
    *(("distance_series", f"{name}, order {order}",
       lambda name=name, order=order: ready(hs.distance_series, entry(name), order))
      for name in ("example-3", "example-4", "example-5", "gamma-shape", "cauchy-location")
      for order in (4, 8)),
    ("distance_series", "50 pieces, order 3", lambda: ready(hs.distance_series, stairs(), 3)),
    ("distance2", "example-1, symbolic", lambda: ready(
        hs.distance2, *two_points(entry("example-1"), a, b), n)),
    ("distance2", "gamma-shape", lambda: ready(
        hs.distance2, *two_points(entry("gamma-shape"), 2, 5))),
    ("distance2", "50 pieces", lambda: ready(
        hs.distance2, *two_points(stairs(), 1, Rational(11, 10)))),
    *((f"divergence, {kind}", name, lambda kind=kind, model=model: ready(
        hs.divergence, *two_points(model(), 1, Rational(11, 10)), kind))
      for kind in ("kl", "chi2", "tv")
      for name, model in (("normal-scale", ready(entry, "normal-scale")), ("50 pieces", stairs))),
    ("risk_bound", "example-1", lambda: ready(
        hs.risk_bound, *prior_in(entry("example-1"), lambda p: p**2 * exp(-p)), n)),
    ("risk_bound", "50 pieces", lambda: ready(hs.risk_bound, stairs(), t**2 * exp(-t), n)),
    ("entropy", "gamma density", lambda: ready(
        hs.entropy, single(gamma_tail(x), a=POSITIVE, b=POSITIVE))),
    ("entropy", "50 pieces", lambda: ready(hs.entropy, stairs().given({t: 1}))),
    ("density_information", "gamma density", lambda: ready(
        hs.density_information, single(gamma_tail(x), a=(2, oo), b=POSITIVE))),
    ("fisher_distance", "two gamma densities", lambda: ready(
        hs.fisher_distance, single(x**3 * exp(-x) / 6), single(4 * x**2 * exp(-2 * x)))),
    *((f"information_gain, {kind}", "poisson", lambda kind=kind: ready(
        hs.information_gain, *prior_in(entry("poisson"), lambda p: p**3 * exp(-p)), kind))
      for kind in ("shannon", "fisher", "density")),
    ("is_proper", "example-3", lambda: ready(hs.is_proper, entry("example-3"), "hellinger")),
    ("is_proper", "student", lambda: ready(hs.is_proper, entry("student"), "jeffreys")),
    *(("posterior, interval", f"{name}, n = {size:,}", ready(interval, name, size, prior))
      for name, prior in (("example-1", None), ("cauchy-location", None), ("Huber", None),
                          ("gamma", "jeffreys"), ("pareto", "joint"))
      for size in (10, 10**5, 10**6)),
    ("Posterior.sample", "gamma, 100,000 draws", lambda: ready(
        hs.posterior(*observed("gamma", 100), "jeffreys").sample, 10**5, 0)),
    *(("posterior, interval", f"weibull_min, n = {size:,}", ready(threshold_posterior, size))
      for size in (100, 1000, 10**5)),
    ("posterior, interval", "weibull_min, n = 1,000, rounded", ready(
        threshold_posterior, 1000, resolution=0.1)),
    *(("posterior, interval", f"{kind}, {rows:,} rows{named}", ready(
        regression_posterior, kind, rows, prior))
      for kind, prior, named in (("Poisson", 1, ""), ("Poisson", "jeffreys", ", jeffreys"),
                                 ("frontier", 1 / s, ""))
      for rows in (1000, 10**4)),
    *(("posterior, summary", f"{kind}, {rows:,} rows, jeffreys", ready(curve_posterior, kind, rows))
      for kind in ("logistic", "growth curve") for rows in (200, 2000, 20_000)),
    *(("posterior, summary", f"Conway–Maxwell, n = {size:,}", ready(normalised_posterior, size))
      for size in (200, 2000)),
    ("Posterior.sample", "weibull_min, 100,000 draws", lambda: ready(fitted().sample, 10**5, 0)),
    ("Posterior.summary", "weibull_min", lambda: fitted().summary),
    ("Predictive.quantile", "weibull_min", lambda: ready(fitted().predictive.quantile, 0.99)),
    ("coverage", "weibull_min, n = 30, 1,000 draws", lambda: ready(
        hs.coverage, hs.family("weibull_min"), (1.5, 0, 1), 30, "joint", interest="c", param="loc",
        draws=1000, progress=False)),
    ("coverage", "gamma, n = 20, 2,000 draws", ready(
        covering, "gamma", 20, 2, 3, prior="jeffreys")),
    ("stan_data", "weibull_min, n = 1,000", lambda: ready(
        hs.stan_data, *lifetimes(1000), interest="c")),
    ("to_stan", "weibull_min", lambda: ready(
        hs.to_stan, hs.family("weibull_min"), "joint", interest="c")),
    ("coverage", "example-1, n = 5, 2,000 draws", ready(covering, "example-1", 5, 3)),
    ("coverage", "cauchy-location, n = 50, 2,000 draws", ready(covering, "cauchy-location", 50, 0)),
    ("coverage", "pareto, n = 10, 2,000 draws", ready(covering, "pareto", 10, 2, 3, prior="joint")),
    ("to_stan", "example-3", lambda: ready(hs.to_stan, entry("example-3"))),
    ("to_stan", "50 pieces", lambda: ready(hs.to_stan, stairs())),
    ("to_pymc", "example-1, n = 10", ready(pymc_model, "example-1", 10)),
    ("to_pymc", "gamma, n = 1,000,000", ready(pymc_model, "gamma", 10**6, "jeffreys")),
    ("plot_priors", "gamma-shape", lambda: plotted(ready(
        hs.plot_priors, entry("gamma-shape"), ["hellinger", "jeffreys"]))),
    ("plot_distance", "example-3", lambda: plotted(ready(
        hs.plot_distance, *two_points(entry("example-3"), 2, 2)[:2]))),
    ("plot_distance", "50 pieces", lambda: plotted(ready(hs.plot_distance, stairs(), {t: 1}))),
    ("Posterior.plot", "example-1, n = 10", lambda: plotted(
        hs.posterior(*observed("example-1", 10)).plot)),
]
# fmt: on

COMMANDS = [
    "--version",
    "catalog",
    "derive example-3",
    "derive example-3 --format latex",
    "derive example-3 --format json",
    "derive example-3 --verify",
    "derive 1/(t*(t-1)) --support t t^2 --param t 1 oo",
    "derive gamma-any-shape",
    "derive example-6 --prior joint",
    "derive student --prior jeffreys",
    "derive STAIRCASE --support 0 50*t --param t 0 oo",
    "derive scipy.stats.weibull_min --prior joint --interest c",
    "posterior scipy.stats.weibull_min glass-fibres.csv --prior joint --interest c",
    "export scipy.stats.weibull_min --prior joint --interest c",
]
"""The arguments of the command line. STAIRCASE stands for the density of 50 pieces, as text."""
