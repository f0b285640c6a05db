"""The command line, in this process and, for its streams, in a process of its own."""

import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from scipy import stats
from sympy import cancel

import hellsym as hs
from hellsym.cli import main
from hellsym.parse import parse

COMMAND = [sys.executable, "-m", "hellsym"]
MANUAL = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text("utf-8")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.toml").write_bytes(hs.catalog["example-1"].path.read_bytes())
    for data in (Path(__file__).parents[2] / "notebooks" / "data").iterdir():
        shutil.copy(data, tmp_path)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "key", "expected"),
    [
        ('"1/(t*(t-1))" --support t "t^2" --param t 1 oo', "prior", "(2*t+1)/(t*(t-1))"),
        ("1/(2*t) --support -t t --param t 0 oo", "j", "1/t"),
        ("1/(2*h) --support -h h --param h 0 inf", "j", "1/h"),
        ("-1/t --support t 0 --param t -oo 0", "j", "-1/t"),
        ("--param θ 0 ∞ --support 0 theta 1/θ", "j", "1/θ"),
        (
            "lambda^N*exp(-lambda)/N! --variable N --discrete --support 0 oo --param lambda 0 oo",
            "j",
            "1/(4*lambda)",
        ),
        (
            "beta*exp(-beta*(x-gamma)) --support gamma oo --param gamma -oo oo --known beta 0 oo",
            "j",
            "beta",
        ),
        ("exp(-(x-t)/s)/s --support t oo --param t -oo oo --known s=0.5", "j", "2"),
        ("x --normalize --support 0 t --param t 0 oo", "j", "2/t"),
        ("t --support 1 2 --atom -1 1-t --param t 0 1", "j", "1/(4*t*(1-t))"),
        ("model.toml", "prior", "1/theta"),
        ("'Example 1'", "prior", "1/theta"),
        ("example-6 --known τ 2", "j", "4/3"),
        ("example-6 --prior joint", "prior", "(tau^2+1)/(tau*(tau^2-1))"),
        ("example-7 --prior joint --interest phi,tau", "prior", "tau^(beta-1)/phi"),
        ("uniform-both-ends --direction a=2 b=-1", "j", "3/(b-a)"),
        ("pareto --direction a --prior hellinger", "prior", "1/a"),
        ("poisson --prior Jeffreys", "prior", "1/sqrt(t)"),
        ("shifted-exponential-by-mean --prior volume", "prior", "1/s^2"),
        ("scipy.stats.expon --prior joint", "prior", "1/scale"),
        ("scipy.stats.pareto --known loc 0 --known b 2", "j", "2/scale"),
        ("scipy.stats.gamma --known scale 1 --known a 2 oo", "j", "1/(4*(a-2))"),
        ("2/t^2 --extent x 0 t --extent y 0 x --param t 0 oo", "j", "2/t"),
        ("t --intensity --support 0 8 --param t 0 oo", "j", "2/t"),
    ],
)
def test_derive(run, line, key, expected):
    status, out, err = run(f"derive {line} --format json")
    assert (status, err) == (0, "")
    assert cancel(parse(json.loads(out)[key]) / parse(expected)) == 1


@pytest.mark.parametrize("line", re.findall(r"^hellsym (.*)", MANUAL, re.MULTILINE))
def test_the_commands_in_the_manual_work(run, line):
    status, out, err = run(line)
    assert (status, err) == (0, "")
    assert out.strip()


def test_text_has_the_derivation_and_ends_with_the_prior(run):
    _, out, _ = run("derive example-3")
    assert "Break point x = theta**2" in out
    assert out.endswith("π_H ∝ (2*theta + 1)/(theta*(theta - 1))\n")


def test_latex_is_that_of_the_result(run):
    _, out, _ = run("derive example-5 --format latex")
    assert out == hs.hellinger(hs.catalog["example-5"].model).latex() + "\n"


def test_several_parameters_give_the_matrices_and_no_default_prior(run):
    found = json.loads(run("derive uniform-both-ends --format json")[1])
    assert (found["alpha"], found["distance"][0][1], found["prior"]) == (["1", "1"], "0", None)
    assert "--prior volume" in " ".join(found["steps"][-1].split())


def test_the_model_in_json_is_a_model_file(run):
    table = json.loads(run("derive binomial --format json")[1])["model"]
    assert hs.model.files.model_from(table) == hs.catalog["binomial"].model


def test_a_refuted_result_fails(run, monkeypatch):
    assert "confirmed" in run("derive example-1 --verify")[1]
    right = hs.hellinger(hs.catalog["example-1"].model)
    monkeypatch.setattr(hs, "hellinger", lambda *_, **__: replace(right, j=2 * right.j))
    status, out, _ = run("derive example-1 --verify")
    assert status == 3
    assert "refuted" in out


def test_a_posterior_from_censored_data(run):
    """Under 1/scale, the rate is a gamma variable: 12 failures in 344,440 hours."""
    status, out, _ = run(
        "posterior scipy.stats.expon generator-fans.csv --known loc 0 --right-censored censored "
        "--of 1/scale --quantile 0.5 --level 90% --format json"
    )
    found, rate = json.loads(out)["summary"], stats.gamma(12, scale=1 / 344440)
    assert status == 0
    assert rate.cdf(1 / found["scale"]["median"]) == pytest.approx(0.5, abs=1e-6)
    assert rate.cdf(found["1/scale"]["interval"]) == pytest.approx([0.05, 0.95], abs=0.003)
    median_life = found["quantile(0.5)"]["median"]
    assert rate.cdf(math.log(2) / median_life) == pytest.approx(0.5, abs=0.003)


def test_covariates_come_from_the_columns_that_bear_their_names(run):
    """Poisson counts with exposures, under 1/t: the rate is Gamma(9, 6)."""
    Path("counts.csv").write_text("Claims;Z\n2;1,5\n3;0,5\n4;4\n")
    model = (
        "(t*z)^x*exp(-t*z)/x! counts.csv --discrete --support 0 oo --param t 0 oo --known z 0 oo"
    )
    _, out, _ = run(f"posterior {model} --prior 1/t")
    assert f"{stats.gamma(9, scale=1 / 6).median():.5g}" in out
    data = json.loads(run(f"export {model} --prior 1/t --format json")[1])
    assert [1.5, 0.5, 4] in data.values()


def test_export_writes_the_program_of_to_stan(run):
    assert run("export example-3")[1] == hs.to_stan(hs.catalog["example-3"].model)


def test_catalog_and_version(run):
    assert len(run("catalog")[1].splitlines()) == len(hs.catalog)
    assert 'density = "1/theta"' in run("catalog example-1")[1]
    assert json.loads(run("catalog --format json")[1])[0]["name"] == "example-1"
    assert run("--version")[1] == f"hellsym {hs.__version__}\n"
    assert "--support" in run("derive -h")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("derive exmple-3", "Did you mean example-3"),
        ("catalog nothing", "no 'nothing'"),
        ("derive absent.toml", "Cannot open absent.toml"),
        ("derive .", "Cannot open"),
        ("derive 1/t", "--param t 0 oo"),
        ("derive 1/t --param t 0", "expected 3 arguments"),
        ("derive 1/(t --param t 0 oo", "closing"),
        ("derive 2/t --support 0 t --param t 0 oo", "mass.*with --normalize"),
        ("derive gamma --prior joint", "--interest r"),
        ("derive 1/s --support 0 t --param t 0 oo", r"\bs\b"),
        ("derive 1/t --param t 0 1 --param t 0 2", "twice"),
        ("derive 9^9^9^9 --param t 0 1", "digits"),
        ("derive example-5 --known beta", "needs a value"),
        ("derive example-1 --prior jeffreys", "(?i)regular"),
        ("derive example-1 --prior flat", "invalid choice"),
        ("derive example-1 --timeout 0", "timeout"),
        ("derive example-1 --timeout nan", "timeout"),
        ("derive example-6 --direction z", "--direction"),
        ("derive example-6 --interest mu", "--prior"),
        ("derive example-6 --prior joint --interest z", "z"),
        ("derive example-6 --prior joint --direction mu", "--direction"),
        ("derive weibull-three-parameter --prior volume", r"--prior joint --interest '?k"),
        ("derive scipy.stats.weibul", "weibull_min"),
        ("derive scipy.stats.norm --known mean 0", "loc, scale"),
        ("derive scipy.stats.norm --normalize", "cannot amend"),
        ("posterior example-1 absent.csv", "Cannot open absent.csv"),
        ("posterior example-1 port-pirie.csv", "year, level.*--column"),
        ("posterior example-1 glass-fibres.csv --level 95", "0.95"),
        ("posterior example-1 glass-fibres.csv --level sqrt(-1)", "not a real number"),
        ("posterior example-1 glass-fibres.csv --resolution 1,000", "1000 or 1.000"),
        ("posterior example-1 glass-fibres.csv --column strength --known Strength 0 oo", "twice"),
        ("posterior example-5 glass-fibres.csv", "--known beta"),
        ("export example-1 --format json", "CSV file"),
    ],
)
def test_a_mistake_gives_a_short_message_and_fails(run, line, cause):
    status, out, err = run(line)
    assert status in (1, 2)
    assert out == ""
    assert re.search(cause, err)
    assert len(err) < 600


def test_the_output_is_utf8_in_any_locale():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([*COMMAND, "derive", "example-5"], env=environment)
    assert "α = beta" in out.decode("utf-8")


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as another error")
def test_a_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "catalog"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
