"""Stan, PyMC and the likelihood layer agree with mpmath: on every function, entry and family."""

from functools import cache

import numpy as np
import pytest
from exported import needs_stan
from function_points import FUNCTIONS, SYMBOLS, call, mp, points, true_value
from posteriors_to_export import NAMES, problem
from stan_switch import Switch

from hellsym.export.names import Identifiers
from hellsym.export.stan_code import Code
from hellsym.export.stan_words import RESERVED, block
from hellsym.functions import RECORDS, is_sayable
from hellsym.functions.betas import log_beta_i
from hellsym.functions.incomplete import log_gamma_p, log_gamma_q, log_upper_gamma

pytestmark = pytest.mark.samplers

INCOMPLETE = log_beta_i, log_gamma_p, log_gamma_q, log_upper_gamma
SAYABLE = [function for function in FUNCTIONS if is_sayable(call(function))]
every_function = pytest.mark.parametrize("function", SAYABLE, ids=lambda f: f.__name__)


def symbols_of(function):
    return sorted(call(function).free_symbols, key=SYMBOLS.index)


def program_of(function):
    code, symbols = Code(Identifiers(RESERVED)), symbols_of(function)
    target = [f"target += {code(call(function), {s: s.name for s in symbols})};"]
    blocks = {
        "functions": code.functions.values(),
        "parameters": [f"real {s};" for s in symbols],
        "model": target,
    }
    return "\n".join(block(title, lines) for title, lines in blocks.items())


@pytest.fixture(scope="module")
def stan(request, tmp_path_factory):
    """The programs of all the tests that are to be run."""
    wanted = [
        item.callspec.params
        for item in request.session.items
        if "stan" in getattr(item, "fixturenames", ())
    ]
    programs = {p["function"]: program_of(p["function"]) for p in wanted if "function" in p}
    programs |= {
        p["case"]: problem(p["case"]).stan for p in wanted if "case" in p and problem(p["case"])
    }
    return Switch(programs, tmp_path_factory.mktemp("stan"))


@cache
def truths(function):
    """The points at which floats hold the value, each with the value and with the slopes."""
    found = []
    for at in points(function):
        if 1e-250 < abs(value := true_value(function, *at)) < 1e250:
            steps = np.diag([mp.mpf(1e-15) * min(abs(z) or 1, abs(1 - z) or 1) for z in at])
            slopes = [(true_value(function, *(at + h)) - value) / h.sum() for h in steps]
            found.append((at, float(value), [*map(float, slopes)]))
    return found


def assert_true(function, values, gradients):
    for (at, value, slopes), got, gradient in zip(truths(function), values, gradients, strict=True):
        assert got == pytest.approx(value, 1e-9, 1e-14), at
        if function.__name__ in ("floor", "ceiling", "gamma_sign") or RECORDS[function].exact:
            continue
        for z, slope, own in zip(at, slopes, gradient, strict=False):
            # At a whole order a function may be symmetric, and so take the slope of one side.
            if z % 1 or abs(z) > 9:
                assert own == pytest.approx(slope, 1e-5, 1e-9 * max(abs(value), 1e-4) / abs(z)), at


@needs_stan
@every_function
def test_a_function_in_stan(function, stan):
    names = [s.name for s in symbols_of(function)]
    at = [dict(zip(names, at, strict=True)) for at, *_ in truths(function)]
    values, gradients = stan.log_prob(function, {}, at)
    assert_true(function, values, np.transpose([gradients[name] for name in names]))


def evaluator(inputs, outputs):
    """A PyTensor function that runs on NumPy at once, with no compiler."""
    import pytensor

    mode = pytensor.compile.Mode(linker="py", optimizer=None)
    function = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")
    return np.errstate(all="ignore")(lambda *values: function(*values))


@every_function
def test_a_function_in_pytensor(function):
    pytest.importorskip("pymc")
    from hellsym.export.tensors import pt, tensor

    scope = {symbol: pt.dvector() for symbol in symbols_of(function)}
    inputs, value = [*scope.values()], tensor(call(function), scope)
    # Gradient graphs are slow to build, so a function that only wraps its logarithm goes without.
    wraps = RECORDS[function].formula and (RECORDS[function].log or RECORDS[function].stable)
    slopes = [] if wraps else pt.grad(value.sum(), inputs, disconnected_inputs="ignore")
    at = np.transpose([at for at, *_ in truths(function)])
    values, *gradients = evaluator(inputs, [value, *slopes])(*at)
    assert_true(function, values, np.reshape(gradients, (-1, len(values))).T)


def assert_same_up_to_a_constant(found, case):
    """The first point is the central one."""
    inside = np.isfinite(case.truth)
    assert not np.any(found[~inside] > -np.inf), "finite outside the allowed region"
    error = np.abs((found - found[0]) - np.where(inside, case.truth - case.truth[0], 0))
    tolerance = 1e-6 + 1e-9 * np.abs(case.truth)
    wrong = np.flatnonzero(inside & ~(error < tolerance))
    assert not [(case.points[k], found[k] - found[0] + case.truth[0], case.truth[k]) for k in wrong]


@pytest.fixture(params=NAMES)
def case(request):
    return problem(request.param) or pytest.skip("it is not exported")


def test_nearly_all_are_exported():
    assert sum(problem(name) is None for name in NAMES) <= 6


def test_the_likelihood_layer(case):
    assert_same_up_to_a_constant(np.array([*map(case.in_layer, case.points)]), case)


@needs_stan
def test_stan(case, stan):
    at = [{case.names[s]: value for s, value in point.items()} for point in case.points]
    values, gradients = stan.log_prob(case.name, case.stan_data, at)
    assert_same_up_to_a_constant(values, case)
    for symbol, slope in case.slopes().items():
        assert gradients[case.names[symbol]][0] == pytest.approx(slope, 1e-4, 1e-4), symbol


def test_pymc(case):
    pytest.importorskip("pymc")
    from pymc.model.transform.conditioning import remove_value_transforms

    from hellsym.export.pymc_model import build

    # A censored row's graph with an incomplete gamma or beta function takes seconds to run without
    # a compiler. Those functions are tried above, so here the layer supplies such rows.
    heavy = {t: r for t, r in case.observed.items() if t.kind != "exact" and t.log.has(*INCOMPLETE)}
    light = {term: rows for term, rows in case.observed.items() if term not in heavy}
    built = remove_value_transforms(build(case.likelihood, light, case.points[0]))
    variables = [built.rvs_to_values[rv] for rv in built.free_RVs]
    names = [v.name for v in variables]
    logp = evaluator(variables, built.logp())
    by_name = [{s.name: point[s] for s in point} for point in case.points]
    found = [float(logp(*(point[name] for name in names))) for point in by_name]
    rest = [case.of_rows(point, heavy) for point in case.points]
    assert_same_up_to_a_constant(np.add(found, rest), case)
