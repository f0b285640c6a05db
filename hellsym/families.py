"""The families of ``scipy.stats`` as models: one file each, in ``catalog/families``.

A file is a model file for the standard form of its family, with the shapes under SciPy's names.
Location and scale are added here. Nothing else in hellsym knows these families: what comes out is
an ordinary ``Model``.
"""

import difflib
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from sympy import Expr, Piecewise, S, Symbol, oo, pi

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import substitute
from hellsym.model import Model
from hellsym.model.files import read_table
from hellsym.parse import parse

_PACKAGE = Path(__file__).parent
CATALOG = _PACKAGE / "_catalog" if (_PACKAGE / "_catalog").is_dir() else _PACKAGE.parent / "catalog"
"""A wheel holds a copy of the folder; an editable install uses the checkout's own."""

NO_EXPLICIT_DENSITY = {
    "ksone": "it is a spline whose number of pieces depends on n",
    "kstwo": "it is computed by a recursion",
    "kstwobign": "it is an infinite series",
    "landau": "it is an integral",
    "levy_stable": "it is the Fourier inverse of the characteristic function",
    "nchypergeom_wallenius": "it is an integral",
    "poisson_binom": "it is a sum over all subsets of the trials",
    "studentized_range": "it is a double integral",
    "tukeylambda": "only the quantile function is explicit",
}
"""SciPy's other families of one variable, and what stands in the place of a formula."""

_SEVERAL_VARIABLES = (
    "dirichlet dirichlet_multinomial invwishart matrix_normal matrix_t multinomial "
    "multivariate_hypergeom multivariate_normal multivariate_t normal_inverse_gamma "
    "vonmises_fisher wishart"
).split()

_X, _LOC, _SCALE = Symbol("x"), Symbol("loc"), Symbol("scale")


@time_limited
def family(name: Any, *, timeout: float | None = DEFAULT_TIMEOUT) -> Model:
    """The model of a ``scipy.stats`` family, by its name or its object.

    The symbols have SciPy's names and meanings: the shapes, then ``loc`` and ``scale`` if the
    family is continuous. All are parameters, bar whole-number shapes and the scale of an angle,
    which are known. Fix some with ``Model.given``. A frozen distribution gives that one
    distribution, with no parameters.

    >>> weibull = hs.family("weibull_min")
    >>> weibull.params
    {c: (0, oo), loc: (-oo, oo), scale: (0, oo)}
    >>> weibull.given({"c": 1, "loc": 0}).density
    exp(-x/scale)/scale
    >>> hs.family("weibul")
    Traceback (most recent call last):
    hellsym.errors.InvalidModel: scipy.stats has no family 'weibul'. Did you mean weibull_m...
    """
    if isinstance(name, str):
        return _model(_known_name(name))
    if hasattr(name, "dist") and hasattr(name, "kwds"):
        return _frozen(name)
    return _model(_known_name(_name_of(name)))


@cache
def family_names() -> tuple[str, ...]:
    """The names that ``family`` takes, in alphabetical order."""
    return tuple(sorted(path.stem for path in (CATALOG / "families").glob("*.toml")))


def family_table(name: str) -> dict[str, Any]:
    """The contents of a family's file."""
    return read_table(CATALOG / "families" / f"{name}.toml")


@cache
def _model(name: str, shift: int = 0) -> Model:
    """The family of x = loc + scale·z, or of x = shift + z if it is discrete."""
    table = family_table(name)
    params, known = dict(table["params"]), dict(table.get("known", {}))
    symbols = {symbol: Symbol(symbol) for symbol in ["x", *params, *known]}
    discrete = table.get("discrete", False)
    loc, scale = (S(shift), S.One) if discrete else (_LOC, _SCALE)
    # An angle is recorded in one fixed turn of the circle: its location moves no end, and its
    # scale is the unit of the record, which is known.
    circular = table.get("group") == "circular"
    if circular:
        params["loc"], known["scale"] = (-pi * scale, pi * scale), (0, oo)
    elif not discrete:
        params |= {"loc": (-oo, oo), "scale": (0, oo)}
    return Model(
        substitute(parse(table["density"], symbols), {_X: (_X - loc) / scale}) / scale,
        _X,
        [_placed(parse(end, symbols), 0 if circular else loc, scale) for end in table["support"]],
        params=params,
        known=known,
        discrete=discrete,
        normalize=table.get("normalize", False),
        integer=table.get("integer"),
        timeout=None,
    )


def _placed(end: Expr, loc: Expr, scale: Expr) -> Expr:
    if isinstance(end, Piecewise):
        return Piecewise(*((_placed(value, loc, scale), when) for value, when in end.args))
    return end if end.is_infinite else loc + scale * end


def _known_name(text: str) -> str:
    name = text.strip().lower().removeprefix("scipy.").removeprefix("stats.")
    if name in family_names():
        return name
    if name in NO_EXPLICIT_DENSITY:
        raise Unsupported(
            f"scipy.stats.{name} has no explicit density: {NO_EXPLICIT_DENSITY[name]}. "
            "hellsym needs a formula."
        )
    if name in _SEVERAL_VARIABLES:
        raise Unsupported(
            f"scipy.stats.{name} has several variables, and family takes those of one. "
            "Declare it with hellsym.Model, for the dimension that you need."
        )
    close = _close_names(name)
    advice = f"Did you mean {' or '.join(close)}?" if close else "The atlas in the docs lists them."
    raise InvalidModel(f"scipy.stats has no family {text[:60]!r}. {advice}")


def _close_names(name: str) -> list[str]:
    """Families whose name, or whose title in words, is close to ``name``."""
    spellings = {known: known for known in (*family_names(), *NO_EXPLICIT_DENSITY)}
    spellings |= {family_table(known)["title"].lower(): known for known in family_names()}
    close = difflib.get_close_matches(name[:60], spellings, 4)
    return list(dict.fromkeys(spellings[each] for each in close))[:3]


def _name_of(distribution: Any) -> str:
    """The name of one of SciPy's own objects. A user's subclass may bear any name."""
    from scipy import stats

    name = getattr(distribution, "name", None)
    if isinstance(name, str) and type(getattr(stats, name, None)) is type(distribution):
        return name
    kind = distribution if isinstance(distribution, type) else type(distribution)
    if kind.__module__ == "scipy.stats._multivariate":
        return kind.__name__.removesuffix("_gen").removesuffix("_frozen")
    raise InvalidModel(
        f"This {kind.__name__} is not one of the named families of scipy.stats. Give one such as "
        'scipy.stats.norm or "norm", or declare the density with hellsym.Model.'
    )


def _frozen(frozen: Any) -> Model:
    name = _known_name(_name_of(frozen.dist))
    order = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    values: Mapping[str, Any] = dict(zip(order, frozen.args, strict=False)) | frozen.kwds
    if any(hasattr(value, "__len__") for value in values.values()):
        raise InvalidModel(f"This frozen {name} holds arrays. Freeze it at single numbers.")
    if not (table := family_table(name)).get("discrete"):
        placed = {"loc": 0, "scale": 1, **values}
        if (
            table.get("group") == "circular"
            and 0 < math.pi * placed["scale"] < abs(placed["loc"]) < math.inf
        ):
            placed["loc"] = math.remainder(placed["loc"], math.tau * placed["scale"])
        return _model(name).given(placed, timeout=None)
    shapes = dict(values)
    if not float(shift := shapes.pop("loc", 0)).is_integer():
        raise InvalidModel(f"A discrete model lies on whole numbers, and loc={shift} is not one.")
    return _model(name, int(shift)).given(shapes, timeout=None)
