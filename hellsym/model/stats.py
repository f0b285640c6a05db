"""From an expression in one ``sympy.stats`` variable to the arguments of a ``Model``.

``distributions`` reads the variable's own law, and ``pushforward`` carries it through the
expression. ``sympy.stats.density`` is not used: it loses the support of a shifted variable.
"""

from itertools import chain, count, groupby
from typing import Any

from sympy import Basic, Dummy, Eq, Expr, Float, MatrixBase, Piecewise, S, Symbol
from sympy.stats import CentralMoment, Covariance, Expectation, Moment, Probability, Variance
from sympy.stats.crv import SingleContinuousPSpace
from sympy.stats.drv import SingleDiscretePSpace
from sympy.stats.frv import SingleFinitePSpace
from sympy.stats.rv import Distribution, RandomSymbol

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model.declaration import Model
from hellsym.model.distributions import law_of, whole_numbers
from hellsym.model.pushforward import Law, Table, image
from hellsym.model.reading import Names, implied, is_range
from hellsym.model.transforms import Arguments
from hellsym.symbolic.signs.domain import Domain

_UNIVARIATE = (SingleContinuousPSpace, SingleDiscretePSpace, SingleFinitePSpace)
_SUMMARIES = (CentralMoment, Covariance, Expectation, Moment, Probability, Variance)
_MOST_BRANCHES = 20


def declaration(variable: Any, params: Any, known: Any, x: Symbol | str | None) -> Arguments:
    """The keyword arguments of ``Model`` for a function of one random variable.

    >>> from sympy import oo, symbols
    >>> from sympy.stats import Pareto
    >>> t = symbols("t")
    >>> arguments = declaration(1 / Pareto("X", t, 2), {t: (0, oo)}, None, None)
    >>> arguments["density"], arguments["support"]
    (2*t**2*x, (0, 1/t))
    """
    random = _random_symbol(variable)
    stand_in = _StandIn(random.symbol.name)
    g, distribution = variable.xreplace({random: stand_in}), random.pspace.distribution
    names = Names(_free(g) - {stand_in}, _free(distribution), params, known, x)
    params, known = names.declared(params, "params"), names.declared(known, "known")
    values = {s: names.formula(v, f"The value of {s}") for s, v in known.items() if not is_range(v)}
    g = substitute(names.formula(g, "The formula"), values)
    distribution = _exact(distribution, names).xreplace(values)
    if stand_in not in symbols_in(g):
        raise InvalidModel(f"{variable} is constant at the known values. Give other values.")
    declared = {*params, *known}
    g, distribution = _counting(g, stand_in, distribution, declared)

    x = _fresh(names) if x is None else names.symbol(x, "The variable")
    used = (_free(g) | _free(distribution)) - {stand_in}
    if x in used | declared:
        raise InvalidModel(f"{x} is already a symbol of {variable}. Give x= another name.")
    integer = whole_numbers(distribution)
    domain = _domain({**implied(used, declared), **known, **params}, integer)
    law = image(law_of(distribution, domain), g, stand_in, domain, params)
    parts = _formula(law, x) if isinstance(law, Law) else _listed(law, x)
    return {**parts, "x": x, "params": params, "known": known, "integer": integer}


class _StandIn(Dummy):  # type: ignore[misc]
    """The random variable as a plain symbol, which messages print under the user's name."""

    def _sympystr(self, printer: object) -> str:
        return str(self.name)


def _random_symbol(variable: Any) -> RandomSymbol:
    found = (
        sorted(variable.atoms(RandomSymbol), key=str)
        if isinstance(variable, Basic | MatrixBase)
        else []
    )
    if not found:
        raise InvalidModel(
            f"{variable!r} is not a random variable. Create one with sympy.stats, as in "
            "Normal('X', mu, 1), or give a density to Model."
        )
    for random in found:
        if not isinstance(random.pspace, _UNIVARIATE):
            raise Unsupported(
                f"{random} is not a single univariate variable: it is joint, matrix-valued, "
                "compound, conditioned or part of a process. Give its density to Model or, for a "
                "condition such as X > 0, use truncate on the model of X."
            )
    if len(found) > 1:
        raise Unsupported(
            f"{variable} holds several random variables ({', '.join(map(str, found))}). Give its "
            "density to Model or, for separate observations, join their models with independent."
        )
    if not isinstance(variable, Expr) or variable.is_Matrix:
        raise Unsupported(f"{variable} is not a number. Give a formula in {found[0]}.")
    for summary in variable.atoms(*_SUMMARIES):
        raise Unsupported(f"{summary} is unevaluated. Replace it by its value, with doit().")
    return found[0]


def _free(e: Basic) -> frozenset[Symbol]:
    return frozenset(symbol for symbol in e.free_symbols if isinstance(symbol, Symbol))


def _exact(e: Basic, names: Names) -> Basic:
    """Read floats as decimals now: once a constant such as 1/√(2π·0.1) is rounded, it is late."""
    return e.xreplace({f: names.formula(f, "A number") for f in e.atoms(Float)})


def _counting(
    g: Expr, x: Symbol, distribution: Distribution, declared: set[Symbol]
) -> tuple[Expr, Distribution]:
    """The same variable, from a distribution whose outcomes are counts.

    Trials count their successes, and what a success or a failure is worth moves into g: SymPy
    forgets these values when the number of trials is a symbol. Other labels are numbered.
    """

    def are_labels(outcomes: Any) -> bool:
        plain = (o.is_Symbol and o not in declared and o.is_real is None for o in outcomes)
        return g == x and all(plain)

    if hasattr(distribution, "succ"):
        *others, success, failure = distribution.args
        if not are_labels((success, failure)):
            trials = getattr(distribution, "n", 1)
            g = substitute(g, {x: trials * failure + (success - failure) * x})
        return g, distribution.func(*others, S.One, S.Zero)
    if hasattr(distribution, "pmf") and not hasattr(distribution, "high"):
        outcomes = sorted(map(S, distribution.set), key=str)
        if are_labels(outcomes):
            return g, distribution.xreplace({label: S(k) for k, label in enumerate(outcomes)})
    return g, distribution


def _fresh(names: Names) -> Symbol:
    choices = chain("xyz", (f"x_{k}" for k in count(1)))
    return Symbol(next(name for name in choices if name not in names.symbols))


def _domain(entries: dict[Symbol, Any], integer: list[Symbol]) -> Domain:
    """The ranges as ``Model`` reads them, from a model that has nothing else."""
    x = Dummy()
    return Model(1, x, (0, 1), params={}, known=entries, integer=integer, timeout=None).domain


def _formula(law: Law, x: Symbol) -> Arguments:
    return {"density": law.at(x), "support": (law.lo, law.hi), "discrete": law.discrete}


def _listed(table: Table, x: Symbol) -> Arguments:
    """A few runs of whole outcomes make a discrete density; anything else is atoms."""
    atoms = {"density": S.Zero, "atoms": table}
    if not all(place.is_Integer for place in table):
        return atoms
    places = sorted(table)
    runs = groupby(enumerate(places), key=lambda entry: (entry[1] - entry[0], table[entry[1]]))
    spans = [(mass, [place for _, place in run]) for (_, mass), run in runs]
    if len(spans) > _MOST_BRANCHES:
        return atoms
    branches = (
        (mass, Eq(x, run[0]) if len(run) == 1 else (x >= run[0]) & (x <= run[-1]))
        for mass, run in spans
    )
    density = spans[0][0] if len(spans) == 1 else Piecewise(*branches, (0, True))
    return {"density": density, "support": (places[0], places[-1]), "discrete": True}
