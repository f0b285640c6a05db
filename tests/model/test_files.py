"""Model files, as editors and people write them."""

import pytest
from sympy import Rational, Symbol, exp, oo, symbols

import hellsym as hs

x, t, s = symbols("x t s")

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
