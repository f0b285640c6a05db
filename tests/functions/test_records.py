"""Every recorded function, by every route, against mpmath."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from function_points import FUNCTIONS, SYMBOLS, call, points, true_value

import hellsym as hs
from hellsym.expressions.calculus import derivative
from hellsym.functions import RECORDS, Phi, PhiBetween, Remainder, is_sayable
from hellsym.functions.gammas import log_gamma
from hellsym.functions.hypergeometric import hyp2f1, pcfd
from hellsym.functions.incomplete import gamma_p, gamma_q
from hellsym.functions.routes import in_other_functions
from hellsym.numerics.arrays import on_arrays, with_errors
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.logarithm import stable_log, stable_value
from hellsym.parse import parse

every_function = pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f.__name__)


def routes(function):
    """For each route that gives values, a function of the arguments."""
    e, record = call(function), RECORDS[function]
    symbols = sorted(e.free_symbols, key=SYMBOLS.index)
    found = {
        "scalars": lambda *at: float(evaluate(e, dict(zip(symbols, at, strict=True)))),
        "NumPy": on_arrays(e, symbols),
        "stable value": on_arrays(stable_value(e), symbols),
    }
    if record.formula and (formula := in_other_functions(e)):
        body = on_arrays(formula[0], formula[1])
        arguments = on_arrays(formula[2], symbols)
        found["formula"] = lambda *at: body(*arguments(*at))
    if record.definition:
        plain = record.definition(*e.args)
        found["definition"] = lambda *at: float(
            evaluate(plain, dict(zip(symbols, at, strict=True)))
        )
    return symbols, found


@every_function
def test_every_route_gives_the_true_value(function):
    symbols, found = routes(function)
    logarithm = on_arrays(stable_log(call(function)), symbols)
    bounded = with_errors(call(function), symbols)
    for at in points(function):
        true = true_value(function, *at)
        if true:
            assert logarithm(*at) == pytest.approx(float(mpmath.log(abs(true))), 1e-10, 1e-10), at
        if true == 0 or 1e-280 < abs(true) < 1e280:
            for route, value in found.items():
                if route != "definition" or abs(true) > 1e-100:  # else it cancels entirely
                    assert value(*at) == pytest.approx(float(true), 2e-10, 0), (route, at)
            value, error = bounded(*at)
            assert error == np.inf or abs(value - true) <= error, at


@every_function
def test_every_function_that_the_engine_knows_can_be_typed_and_printed_back(function):
    record = RECORDS[function]
    own = function.__module__.startswith("hellsym")
    if record.smooth or record.normaliser or (record.definition and not own):
        assert parse(str(call(function)), {s.name: s for s in SYMBOLS}) == call(function)
    for name in (*record.names.split(), *record.letters.split()):
        assert parse(f"{name}({', '.join(map(str, call(function).args))})") == call(function)


@pytest.mark.parametrize("function", [f for f in FUNCTIONS if RECORDS[f].smooth], ids=str)
def test_the_analysis_is_true(function):
    """The range, the slope, the inverse and the forms at the ends."""
    smooth, e = RECORDS[function].smooth, call(function)
    z, *others = sorted(e.free_symbols, key=SYMBOLS.index, reverse=True)
    for *orders, at in points(function):
        fixed = dict(zip(others[::-1], map(sp.Rational, orders), strict=True))
        positive = all(c > 0 for c in smooth.orders(*(a.subs(fixed) for a in e.args[:-1])))
        if smooth.domain[0] < at < smooth.domain[1] and positive and 0.01 < abs(at) < 5:
            value = true_value(function, *orders, at)
            assert smooth.values[0] < value < smooth.values[1]
            if smooth.slope:
                assert smooth.slope * evaluate(derivative(e, z), {z: at}) > 0
            if smooth.inverse:
                assert evaluate(smooth.inverse(z), {z: float(value)}) == pytest.approx(at, 1e-6)
    *orders, _ = points(function)[0]
    fixed = dict(zip(others[::-1], map(sp.Rational, orders), strict=True))
    for end, form in smooth.near.items():
        inward = 1 if end == smooth.domain[0] else -1
        at = -60 * inward if end.is_infinite else end + sp.Rational(inward, 100)
        series = form(6, *(a.subs(fixed) for a in e.args)).replace(Remainder, lambda _: 0)
        ratio = evaluate(series, {z: at}) / true_value(function, *orders, float(at))
        assert ratio == pytest.approx(1, abs=1e-5), end


def test_the_samplers_have_the_functions_of_the_engine():
    known = [f for f in FUNCTIONS if RECORDS[f].smooth or RECORDS[f].definition]
    assert [f for f in known if not is_sayable(call(f))] == []


@pytest.mark.parametrize("module", [None, "numpy", "math", "mpmath"])
@pytest.mark.parametrize("z", [-30.0, 30.0])
def test_phi_keeps_its_digits_under_lambdify_and_evalf(module, z):
    a = sp.Symbol("a")
    tail = math.erfc(30 / math.sqrt(2)) / 2
    assert sp.lambdify(a, Phi(-a * a / 30), module)(z) == pytest.approx(tail, 1e-12, 0)
    between = PhiBetween(a, 2 * a)
    assert abs(sp.lambdify(a, between, module)(z)) == pytest.approx(tail, 1e-12, 0)
    assert float((1 - Phi(a)).evalf(subs={a: 10})) == pytest.approx(7.619853024160527e-24, 1e-14, 0)
    assert Phi(a).rewrite(sp.erfc) == sp.erfc(-a / sp.sqrt(2)) / 2
    assert sp.latex(Phi(a) ** 2) == r"\Phi^{2}\left(a\right)"


@pytest.mark.parametrize(
    ("function", "name", "points", "bits"),
    [
        (sp.besselk, "besselk", [(0, 0.01), (1, 22.5), (-2.3, 40), (7 + 1e-9, 3), (0.5, 1)], 100),
        (pcfd, "pcfd", [(-1, 9.5), (-0.3, -12), (-20.5, 7), (-2, 0)], 100),
        (sp.gamma, "gamma", [(0.7,), (-3.2,), (1e-30,)], 750),
        (sp.polygamma, "psi", [(0, 0.7), (1, -3.2), (2, 41.1)], 750),
    ],
)
def test_our_own_series_in_mpmath_have_all_their_bits(function, name, points, bits):
    ours, theirs = mpmath.MPContext(), mpmath.MPContext()
    ours.prec, theirs.prec = bits, bits + 30
    for at in points:
        found, true = RECORDS[function].precise(ours, *at), getattr(theirs, name)(*at)
        assert abs(theirs.convert(found) / true - 1) < theirs.ldexp(1, 4 - bits), at


def test_a_hypergeometric_function_beyond_the_reach_of_the_series_of_mpmath():
    ours, theirs = mpmath.MPContext(), mpmath.MPContext()
    ours.prec, theirs.prec = 100, 130
    gauss = theirs.gammaprod([3.25, 0.25], [2.75, 0.75])  # ₂F₁(1/2, 5/2; 13/4; 1)
    for top, bottom, z, true in [
        ([1, 1, 1], [2, 2], 1, theirs.zeta(2)),
        ([0.5, 2.5, 7], [3.25, 7], 1, gauss),
        ([1, 1], [2], 0.875, theirs.log(8) / 0.875),
        ([2.5, 10**5], [10**5], -5, theirs.mpf(6) ** -2.5),
    ]:
        found = RECORDS[sp.hyper].precise(ours, top, bottom, z)
        assert abs(theirs.convert(found) / true - 1) < 1e-29, top


@pytest.mark.parametrize(
    ("formula", "integrand", "lo", "hi"),
    [
        ("uppergamma(-949.3, z)", lambda t: t**-950.3 * mpmath.exp(-t), 317, 330),
        ("expint(101, z)", lambda t: t**-101 * mpmath.exp(-t) * 317**100, 317, 400),
        ("betainc(949.3, -300.5, 0, z)", lambda t: t**948.3 * (1 - t) ** -301.5, 0.9, 0.85),
    ],
)
def test_a_series_is_not_cut_short_in_a_dip_of_its_terms(formula, integrand, lo, hi):
    """mpmath's own values are wrong here, at every ordinary precision."""
    z = sp.Symbol("z")
    e = sp.log(sp.sympify(formula, {"z": z}, rational=True, evaluate=False))
    with mpmath.workdps(25):
        unit, cuts = integrand(mpmath.mpf(lo)), mpmath.linspace(lo, hi, 40)
        true = mpmath.log(abs(unit * mpmath.quad(lambda t: integrand(t) / unit, cuts)))
    assert float(evaluate(e, {z: sp.Rational(str(lo))}, 15)) == pytest.approx(float(true), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "true", "at"),
    [
        ("uppergamma", "gammainc", (0.5, 1e-286)),
        ("uppergamma", "gammainc", (0.0, 1e-100)),
        ("uppergamma", "gammainc", (-0.3, 1e-100)),
        ("hyp1f1", "hyp1f1", (0.6, 460.0, 622.0)),
        ("hyp1f1", "hyp1f1", (1.5, 1e4, 1.01e4)),
        ("hyp1f1", "hyp1f1", (3.0, 1e4, 1.6e4)),
        ("pcfd", "pcfd", (-250.5, -2.0)),
        ("pcfd", "pcfd", (-15.0, 0.3)),
    ],
)
def test_a_logarithm_is_within_its_bound_where_its_terms_are_widely_spread(name, true, at):
    symbols = SYMBOLS[-len(at) :]
    e = parse(f"{name}{symbols}", {s.name: s for s in symbols})
    value, error = with_errors(stable_log(e), symbols)(*at)
    with mpmath.workdps(30):
        assert abs(value - mpmath.log(getattr(mpmath, true)(*at))) <= error < 1e-8


@pytest.mark.parametrize(
    ("at", "largest"),
    [
        ((2.5, 13.8, 16.9, -5.2), 1e-10),
        ((0.3, -1.5, 0.35, 0.99), 1e-8),
        ((-4.6, 24.8, 48.0, -3.0), np.inf),  # where SciPy may have no right digit
    ],
)
def test_the_error_of_the_hypergeometric_function_is_bounded(at, largest):
    value, error = with_errors(hyp2f1(*SYMBOLS), SYMBOLS)(*at)
    true = mpmath.hyp2f1(*at)
    assert abs(value - true) <= error < largest * true


@pytest.mark.parametrize("order", [-50.5, -20.5, -3.3, 0.4, 2.5])
def test_a_polylogarithm_on_arrays_from_small_arguments_up_to_one(order):
    s, z = SYMBOLS[-2:]
    found = on_arrays(sp.polylog(s, z), [s, z])
    with mpmath.workdps(30):
        for at in (0.06, 0.07, 0.9):
            true = mpmath.fsum(
                mpmath.mpf(at) ** k * mpmath.mpf(k) ** -order for k in range(1, 3000)
            )
            assert found(order, at) == pytest.approx(float(true), rel=1e-11)
        rate = -mpmath.log(1 - 1e-11)  # DLMF 25.12.12
        true = mpmath.gamma(1 - order) * rate ** (order - 1) + mpmath.zeta(order)
        assert found(order, 1 - 1e-11) == pytest.approx(float(true), rel=1e-10)


def _series_of_lerch(z, s):
    with mpmath.workdps(100):
        return mpmath.fsum(mpmath.mpf(z) ** k * mpmath.mpf(k) ** -s for k in range(1, 700))


BEYOND = [
    ("hyp1f1(a, b, z)", mpmath.hyp1f1, [(-75.5, 1, 1), (-2, 2.5, 2.5), (0, 3, 0.9), (3, 2, 0)]),
    ("besseli(a, z)", mpmath.besseli, [(-3.3, 0.9), (-75.5, 70.3), (0.9, -0.4), (3, -0.4)]),
    ("pcfd(a, z)", mpmath.pcfd, [(0, -24.3), (0.5, 2), (2.5, -3.3)]),
    (
        "lowergamma(a, z)",
        lambda a, z: mpmath.gamma(a) - mpmath.gammainc(a, z),
        [(-0.4, 6), (-0.4, 14.2), (-0.4, 0.3)],
    ),
    ("betainc(a, b, 0, z)", lambda a, b, z: mpmath.betainc(a, b, 0, z), [(2.5, -0.4, 0.3)]),
    ("zeta(z)", mpmath.zeta, [(-24.3,), (-12.6,), (-1.5,)]),
    ("polygamma(1, z)", lambda z: mpmath.psi(1, z), [(-12.6,), (-24.3,), (-0.4,)]),
    ("zeta_derivative(1, z)", lambda s: mpmath.zeta(s, 1, 1), [(-75.5,), (-12.6,)]),
    ("polylog(a, z)", lambda s, z: _series_of_lerch(z, s), [(-20.5, -0.4), (-20.5, -0.7)]),
]
"""Arguments beyond those for which the formulas were derived."""


@pytest.mark.parametrize("route", ["NumPy", "logarithm", "PyTensor"])
@pytest.mark.parametrize(("text", "true", "places"), BEYOND, ids=[case[0] for case in BEYOND])
def test_beyond_its_range_a_formula_is_right_or_nan(text, true, places, route):
    e = parse(text, {s.name: s for s in SYMBOLS})
    symbols, columns = sorted(e.free_symbols, key=SYMBOLS.index), np.array(places, float).T
    due = np.array([complex(true(*at)) for at in places])
    with np.errstate(all="ignore"):
        if route == "PyTensor":
            pytensor = pytest.importorskip("pytensor")
            from hellsym.export.tensors import tensor

            graph = tensor(e, dict(zip(symbols, columns, strict=True)))
            found = graph.eval(mode=pytensor.compile.Mode(linker="py", optimizer=None))
        elif route == "NumPy":
            found = on_arrays(e, symbols)(*columns)
        else:
            found, due = np.exp(on_arrays(stable_log(e), symbols)(*columns)), abs(due)
    given = ~np.isnan(found)
    assert found[given] == pytest.approx(due[given], rel=1e-8, abs=0)


def test_a_value_beyond_the_range_of_a_formula_comes_from_mpmath():
    for text, true in [
        ("zeta_derivative(1, -z)", mpmath.zeta(-75.5, 1, 1)),
        ("polylog(-z, -2/5)", _series_of_lerch("-0.4", -75.5)),
        ("hyp1f1(-z, 1, 1)", mpmath.hyp1f1(-75.5, 1, 1)),
    ]:
        assert hs.evaluate(text, {"z": 75.5}) == pytest.approx(float(true), rel=1e-8), text


@pytest.mark.parametrize("shape", [0.04, 0.06, 0.35, 1.0, 1.24])
def test_the_gamma_law_about_the_corner_in_which_scipy_is_slow(shape):
    a, z = sp.symbols("a z")
    places = np.array([1e-9, 0.4, 0.99, 1.05, 1.1, 1.11])
    for function, ends in ((gamma_p, lambda y: (0, y)), (gamma_q, lambda y: (y, mpmath.inf))):
        true = [float(mpmath.gammainc(shape, *ends(y), regularized=True)) for y in places]
        assert on_arrays(function(a, z), [a, z])(shape, places) == pytest.approx(true, rel=2e-13)


@pytest.mark.parametrize("z", [-0.5, -1.5, "-1/2", [2.5, -0.5]])
def test_loggamma_is_not_real_below_zero(z):
    with pytest.raises(hs.Unsupported, match="not a real number"):
        hs.evaluate("loggamma(z)", {"z": z})


def test_only_our_own_log_gamma_drops_the_sign():
    z, size = SYMBOLS[-1], 2 * math.sqrt(math.pi)  # Γ(−½) = −2√π
    for e in (sp.loggamma(z), stable_value(sp.loggamma(z)), stable_log(sp.loggamma(z))):
        assert np.isnan(on_arrays(e, [z])(-0.5))
    assert hs.evaluate("exp(loggamma(z))", {"z": -0.5}) == pytest.approx(-size)
    assert on_arrays(log_gamma(z), [z])(-0.5) == pytest.approx(math.log(size))


@pytest.mark.parametrize(
    ("text", "coefficients"),
    [
        ("hyp1f1(-2, -2, z)", [1, 1, 1 / 2]),
        ("hyp1f1(-n, -n, z)", [1, 1, 1 / 2]),
        ("hyp1f1(2 - n, 2 - n, z)", [1]),
        ("hyper([-2], [-2], z)", [1, 1, 1 / 2]),
        ("hyp2f1(-2, 1, -2, z)", [1, 1, 1]),
        ("hyp2f1(-n, 1, -2, z)", [1, 1, 1]),
        ("hyp2f1(-1, -2, -2, z)", [1, -1]),
        ("hyp2f1(0, 1, 0, z)", [1]),
        ("hyper([-2, 1, 1], [-2, 3], z)", [1, 1 / 3, 1 / 6]),
    ],
)
def test_equal_parameters_that_end_a_series_do_not_cancel(text, coefficients):
    n, z = sp.symbols("n z")
    places = np.array([0.5, -0.9])
    true = np.polynomial.polynomial.polyval(places, coefficients)
    assert hs.evaluate(text, {"n": 2, "z": places}) == pytest.approx(true)
    assert on_arrays(parse(text), [n, z])(2.0, places) == pytest.approx(true)


def test_other_equal_parameters_cancel_or_are_refused():
    assert parse("hyp1f1(-5/2, -5/2, z)") == parse("hyp1f1(2, 2, z)") == parse("exp(z)")
    assert hs.evaluate("hyp2f1(3, 1, 3, z)", {"z": 0.5}) == pytest.approx(2)
    for text in ("hyp2f1(-n, 1, -n, z)", "hyper([-500], [-500], z)"):
        with pytest.raises(hs.InvalidModel, match="do not cancel"):
            parse(text)


@pytest.mark.parametrize("order", [0, -1, -2, -5])
@pytest.mark.parametrize("terms", [1, 2, 6])
def test_the_upper_gamma_function_near_zero_at_a_pole_of_the_complete_one(order, terms):
    z = sp.Rational(1, 1000)
    form = RECORDS[sp.uppergamma].smooth.near[0](terms, sp.S(order), z)
    (remainder,) = form.atoms(Remainder)
    with mpmath.workdps(50):
        miss = form.xreplace({remainder: 0}).evalf(50) - mpmath.gammainc(
            order, mpmath.mpf(1) / 1000
        )
        assert abs(miss) < abs(remainder.args[0]) * z**order


@pytest.mark.parametrize(
    ("density", "j"),
    [
        ("2*expint(2, x - t)", 2),
        ("3*expint(3, x - t)", sp.Rational(3, 2)),
        ("2*(x - t)*uppergamma(-1, x - t)", 2),
        ("3/2*expint(2, sqrt(x - t))", sp.Rational(3, 2)),
    ],
)
def test_an_exponential_integral_of_whole_order_in_a_density(density, j):
    """A jump from 0 has j equal to its height, and Eₙ(0) = 1/(n − 1)."""
    result = hs.hellinger(hs.Model(density, "x", ("t", None), params="t"))
    assert (result.alpha, result.log_power, result.j) == (1, 0, j)


@every_function
def test_a_call_on_numbers_alone_has_its_value_on_arrays(function):
    e = call(function)
    symbols = sorted(e.free_symbols, key=SYMBOLS.index)
    for at in points(function)[::7]:
        if 1e-100 < abs(true := true_value(function, *at)) < 1e100:
            with sp.evaluate(False):
                constant = e.xreplace(dict(zip(symbols, map(sp.Rational, at), strict=True)))
            assert on_arrays(constant, [])() == pytest.approx(float(true), 2e-10, 0), at
