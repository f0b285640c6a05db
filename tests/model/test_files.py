"""Model files, as editors and people write them."""

import tomllib
from pathlib import Path

import pytest
from sympy import Rational, Symbol, exp, oo, symbols

import hellsym as hs

x, t, s = symbols("x t s")

RELEASED = Path(__file__).parent / "files"
"""Files as the first release had them. They are never to be edited."""

CLEAN = """density = "exp(-(x-t)/s)/s"
support = ["t", "oo"]
params = { t = ["1/10", "oo"] }
known = { s = ["0", "oo"] }
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "model.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return hs.load(path)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "```toml\n" + CLEAN.replace(" ", "\u00a0") + "```\n",
        CLEAN.replace('"0"', "0").replace('"1/10"', "0.1").replace('"oo"', "inf"),
        CLEAN.replace("-", "−").replace("oo", " ∞ "),
        CLEAN.replace("params = { t = ", "[params]\nt = ")
        .replace("] }", "]")
        .replace("known = { ", "[known]\n"),
        '[[case]]\nname = "a"\ngroup = "jump"\nat = { t = "2/5" }\nj = "1/s"\nvalue = 0.7\n'
        + CLEAN,
        CLEAN + 'discrete = "false"\n[expected]\nalpha = 1',
    ],
    ids="clean bom crlf cr pasted numbers typeset tables case expected".split(),
)
def test_every_form_of_a_file_gives_the_same_model(load, content):
    model = load(content)
    assert model.density == exp(-(x - t) / s) / s
    assert model.support == (t, oo)
    assert (model.params, model.known) == ({t: (Rational(1, 10), oo)}, {s: (0, oo)})


def test_a_known_value_is_substituted_exactly(load):
    assert load(CLEAN.replace('["0", "oo"]', "0.1")).density == 10 * exp(10 * t - 10 * x)


def test_a_greek_letter_is_the_name_that_was_declared(load):
    model = load('density = "1/θ"\nvariable = "y"\nsupport = [0, "ϑ"]\nparams.theta = [0, inf]')
    assert (model.x, model.support) == (Symbol("y"), (0, Symbol("theta")))


def test_normalize(load):
    assert (
        load('density = 1\nsupport = [0, "t"]\nparams.t = [0, inf]\nnormalize = true').density
        == 1 / t
    )


@pytest.mark.parametrize("key", ["0.5", '"0.5"', '"1/2"'])
def test_the_place_of_an_atom_may_be_a_bare_decimal(load, key):
    model = load(f'density = "t"\nsupport = [1, 2]\nparams.t = [0, 1]\natoms = {{ {key} = "1-t" }}')
    assert model.atoms == {Rational(1, 2): 1 - t}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("support", "suport"), "'suport'.*Did you mean 'support'"),
        (CLEAN.replace("params", "parameters"), "Did you mean 'params'"),
        (CLEAN + "normalise = true", "Did you mean 'normalize'"),
        ("", "'density' is missing"),
        ('density = "1/t"', "'params' is missing"),
        ('density = "1/t"\n[params]\nt = [0, inf]\nsupport = [0, "t"]', "Move it above"),
        (CLEAN.replace('["t", "oo"]', '"t, oo"'), "support must be two ends"),
        (CLEAN.replace('"1/10"', "0,1"), "decimals with a point"),
        (CLEAN.replace('"1/10"', "nan"), "params.t must be a number"),
        (CLEAN.replace('"1/10"', "true"), "params.t must be a number"),
        (CLEAN.replace('"1/10"', "1e999999999"), "digits"),
        (CLEAN.replace("/s)", "/s"), r"density: Cannot read.*closing \)"),
        (CLEAN.replace('"oo"', "oo"), "line 2.*quotes"),
        (CLEAN.replace("{ s", "{ t"), "t is declared twice"),
        (CLEAN.replace("{ s", "{ x"), "x is declared twice"),
        (CLEAN + 'integer = ["n"]', "declared names"),
        (CLEAN + 'discrete = "perhaps"', "true or false"),
        (CLEAN + "atoms = [1, 2]", "must be a table"),
        (CLEAN + 'atoms = { "1" = 0.1, "2/2" = 0.1 }', "Two atoms"),
        (f"[[case]]\n{CLEAN}" * 2, "2 models"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("a = " + "[" * 5000, "not TOML"),
        ("#" * 10**6 + "#", "more than"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_mistake_is_named_with_its_file(load, content, cause):
    with pytest.raises(hs.InvalidModel, match=f"model.toml.*{cause}"):
        load(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(hs.InvalidModel, match="Cannot open"):
        hs.load(tmp_path / "absent.toml")


@pytest.mark.parametrize(
    "key",
    "name title description group source note notes expected published at value breaks closed "
    "may_refuse alpha log_power j prior volume full joint distance_matrix author interest".split(),
)
def test_a_key_that_is_not_the_models_is_a_note(load, key):
    assert load(f'{CLEAN}{key} = ["0", "t"]') == load(CLEAN)


@pytest.mark.parametrize(
    "key",
    "Support supprot domain range knwon constants atom norm descrete variables intensty".split(),
)
def test_a_slip_is_no_note(load, key):
    with pytest.raises(hs.InvalidModel, match=f"{key!r} is not a key.*Did you mean"):
        load(f"{CLEAN}{key} = true")


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.toml")), ids=lambda path: path.stem)
def test_files_of_the_first_release_open(path):
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    table = table.get("case", [table])[0]
    model = hs.load(path)
    assert [symbol.name for symbol in model.params] == list(table["params"]) and model.regions


def test_a_parameter_may_be_named_intensity(load):
    model = load('density = "1/intensity"\nsupport = [0, "intensity"]\nparams.intensity = [0, inf]')
    assert not model.intensity


@pytest.mark.parametrize(
    "lines",
    [
        'support = { k = [0, inf], y = [0, "k + 1"] }\ndiscrete = ["k"]',
        'variable = ["k", "y"]\ndiscrete = "k"\n[support]\ny = [0, "k + 1"]\nk = [0, "∞"]',
    ],
)
def test_several_variables(load, lines):
    model = load(f'density = "t^k*exp(-t)/(k + 1)!"\nparams.t = [0, inf]\n{lines}')
    k, y = symbols("k y")
    assert (model.supports, model.discrete_variables) == ({k: (0, oo), y: (0, k + 1)}, {k})


def test_a_condition_as_the_support(load):
    model = load(
        'density = "1/(π θ²)"\nvariable = "x, y"\nsupport = "x² + y² < θ²"\nparams.theta = [0, inf]'
    )
    assert hs.hellinger(model).j == 2 / Symbol("theta")


def test_an_intensity(load):
    model = load('density = "t"\nsupport = [0, 5]\nparams.t = [0, inf]\nintensity = true')
    assert hs.fisher(model)[0] == 5 / t


def test_a_file_may_list_its_variable_under_integer(load):
    assert load(CLEAN + 'integer = ["x"]') == load(CLEAN)
