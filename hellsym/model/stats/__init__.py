"""From ``sympy.stats`` variables to the arguments of a ``Model``.

``distributions`` reads a variable's own law, and ``pushforward`` carries it through an expression;
``joint`` reads a joint law. ``sympy.stats.density`` is not used: it loses the support of a
shifted variable.
"""

from collections.abc import Mapping, Sequence
from itertools import chain, count, groupby, islice
from typing import Any

from sympy import Basic, Dummy, Eq, Expr, Float, MatrixBase, Piecewise, S, Symbol, Tuple
from sympy.stats import CentralMoment, Covariance, Expectation, Moment, Probability, Variance
from sympy.stats.compound_rv import CompoundDistribution, CompoundPSpace
from sympy.stats.crv import SingleContinuousPSpace
from sympy.stats.drv import SingleDiscretePSpace
from sympy.stats.frv import SingleFinitePSpace
from sympy.stats.joint_rv import JointPSpace
from sympy.stats.rv import Distribution, RandomSymbol

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model.arguments import Arguments, Symbols
from hellsym.model.reading import Names, implied
from hellsym.model.stats.distributions import law_of, whole_numbers
from hellsym.model.stats.joint import joint_law
from hellsym.model.stats.pushforward import LawOnLine, Outcomes, image

_UNIVARIATE = (SingleContinuousPSpace, SingleDiscretePSpace, SingleFinitePSpace)
_SUMMARIES = (CentralMoment, Covariance, Expectation, Moment, Probability, Variance)
_MOST_BRANCHES = 20  # of the Piecewise for a table of outcomes; a longer table is given as atoms


def declaration(variable: Any, params: Any, known: Any, x: Any) -> Arguments:
    """The keyword arguments of ``Model`` for a joint variable, a formula, or a tuple of formulas.

    >>> from sympy import oo, symbols
    >>> from sympy.stats import Pareto
    >>> t = symbols("t")
    >>> arguments = declaration(1 / Pareto("X", t, 2), {t: (0, oo)}, None, None)
    >>> arguments["density"], arguments["support"]
    (2*t**2*x, (0, 1/t))
    """
    if isinstance(variable, list | tuple | Tuple) and len(variable) > 0:
        return _of_tuple(list(variable), params, known, x)
    if isinstance(variable, RandomSymbol) and isinstance(variable.pspace, JointPSpace):
        distribution = variable.pspace.distribution
        names = Names(_free(distribution) - {variable.symbol}, params, known, x)
        parts = joint_law(variable.pspace, lambda count: _variables(names, x, count))
        return {**parts, "params": params, "known": known}
    return _of_formula(variable, params, known, x, {})


def _of_tuple(formulas: list[Any], params: Any, known: Any, x: Any) -> Arguments:
    """Each formula brings one new random variable, and may use those that earlier ones are."""
    own = {random.symbol for f in formulas for random in _randoms(f)}
    held = (_free(part) for f in formulas for part in [f, *(r.pspace for r in _randoms(f))])
    names = Names(frozenset().union(*held) - own, params, known, x)
    params, known = names.declared(params, "params"), names.declared(known, "known")
    density, supports = S.One, dict[Symbol, Any]()
    discrete, integer = list[Symbol](), list[Symbol]()
    earlier: dict[RandomSymbol, Symbol] = {}
    used: set[RandomSymbol] = set()
    for formula, y in zip(formulas, _variables(names, x, len(formulas)), strict=True):
        unobserved = used - earlier.keys()
        for again in (_randoms(formula) & unobserved) | ({formula} & used):
            raise Unsupported(
                f"{formula} uses {again} again. Only a variable that is itself an earlier entry "
                "may be, beside a new one, as in (X, t*X + E)."
            )
        spans = {
            v: (lo - int(v in discrete), hi + int(v in discrete))
            for v, (lo, hi) in supports.items()
        }
        part = _of_formula(formula, {**params, **spans}, known, y, earlier, discrete)
        if "atoms" in part:
            raise Unsupported(f"{formula} has scattered outcomes. Number them 0, 1, 2, and so on.")
        density *= part["density"]
        supports[y] = part["support"]
        discrete += [y] * part["discrete"]
        integer += [symbol for symbol in part["integer"] if symbol not in supports]
        used |= _randoms(formula)
        earlier |= {formula: y} if isinstance(formula, RandomSymbol) else {}
    return {
        "density": density,
        "x": tuple(supports),
        "support": supports,
        "discrete": discrete,
        "params": params,
        "known": known,
        "integer": integer,
    }


def _of_formula(
    variable: Any,
    params: Any,
    known: Any,
    x: Any,
    earlier: Mapping[RandomSymbol, Symbol],
    counts: Sequence[Symbol] = (),
) -> Arguments:
    """A formula in one random variable, given the values of some earlier ones."""
    random, distribution = _random_symbol(variable, earlier)
    stand_in = _StandIn(random.symbol.name)
    g = variable.xreplace({**earlier, random: stand_in})
    names = Names(_free(g) - {stand_in}, _free(distribution), params, known, x)
    params, known = names.declared(params, "params"), names.declared(known, "known")
    values = names.known_values(known)
    g = substitute(names.formula(g, "The formula"), values)
    distribution = _exact(distribution, names).xreplace(values)
    if stand_in not in symbols_in(g):
        raise InvalidModel(f"{variable} is constant at the known values. Give other values.")
    declared = {*params, *known}
    g, distribution = _as_counts(g, stand_in, distribution, declared)

    (x,) = _variables(names, x, 1)
    used = (_free(g) | _free(distribution)) - {stand_in}
    if x in used | declared:
        raise InvalidModel(f"{x} is already a symbol of {variable}. Give x= another name.")
    integer = whole_numbers(distribution)
    ranges = {**implied(used, declared), **known, **params}
    domain = Symbols(names, x, None, ranges).domain([*integer, *counts])
    law = image(law_of(distribution, domain), g, stand_in, domain, params)
    parts = _law_arguments(law, x) if isinstance(law, LawOnLine) else _table_arguments(law, x)
    return {**parts, "x": x, "params": params, "known": known, "integer": integer}


class _StandIn(Dummy):  # type: ignore[misc]
    """The random variable as a plain symbol, which messages print under the user's name."""

    def _sympystr(self, printer: object) -> str:
        return str(self.name)


def _randoms(variable: Any) -> set[RandomSymbol]:
    """The random variables of a formula, and those on which their laws depend."""
    if not isinstance(variable, Basic | MatrixBase):
        return set()
    return set(variable.atoms(RandomSymbol))


def _random_symbol(
    variable: Any, earlier: Mapping[RandomSymbol, Symbol]
) -> tuple[RandomSymbol, Distribution]:
    """The one new random variable of a formula, and its distribution given the earlier ones."""
    found = sorted(_randoms(variable).difference(earlier), key=str)
    if not found:
        raise InvalidModel(
            f"{variable!r} is not a random variable. Create one with sympy.stats, as in "
            "Normal('X', mu, 1), or give a density to Model."
        )
    for random in found:
        mixed = isinstance(random.pspace, CompoundPSpace) and _randoms(random.pspace) <= {*earlier}
        if not (mixed or isinstance(random.pspace, _UNIVARIATE)):
            raise Unsupported(
                f"{random} is not a single univariate variable: it is joint, matrix-valued, "
                "compound, conditioned or part of a process. Pass a joint variable whole, and a "
                "compound one after those it depends on, as in (X, Y). For a condition such as "
                "X > 0, use truncate on the model of X."
            )
    if len(found) > 1:
        raise Unsupported(
            f"{variable} holds several random variables ({', '.join(map(str, found))}). Give its "
            "density to Model, or pass them as a tuple to observe each."
        )
    if not isinstance(variable, Expr) or variable.is_Matrix:
        raise Unsupported(f"{variable} is not a number. Give a formula in {found[0]}.")
    for summary in variable.atoms(*_SUMMARIES):
        raise Unsupported(f"{summary} is unevaluated. Replace it by its value, with doit().")
    distribution = found[0].pspace.distribution
    if isinstance(distribution, CompoundDistribution):
        distribution = distribution.args[0]
    return found[0], distribution.xreplace(earlier)


def _free(e: Basic) -> frozenset[Symbol]:
    return frozenset(symbol for symbol in e.free_symbols if isinstance(symbol, Symbol))


def _exact(e: Basic, names: Names) -> Basic:
    """Read floats as decimals now: once a constant such as 1/√(2π·0.1) is rounded, it is late."""
    return e.xreplace({f: names.formula(f, "A number") for f in e.atoms(Float)})


def _as_counts(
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


def _variables(names: Names, x: Any, number: int) -> list[Symbol]:
    """The variables that the user names, or else the first names that are free."""
    if x is None:
        choices = chain("xyzw" if number > 1 else "xyz", (f"x_{k}" for k in count(1)))
        return [*islice((Symbol(name) for name in choices if name not in names.symbols), number)]
    given = x.split(",") if isinstance(x, str) else x if isinstance(x, list | tuple) else [x]
    if len(given) != number:
        raise InvalidModel(f"x= names {len(given)} variables, and the model has {number}.")
    return [names.symbol(each, "The variable") for each in given]


def _law_arguments(law: LawOnLine, x: Symbol) -> Arguments:
    return {"density": law.at(x), "support": (law.lo, law.hi), "discrete": law.discrete}


def _table_arguments(table: Outcomes, x: Symbol) -> Arguments:
    """A few runs of whole outcomes make a discrete density; anything else is atoms."""
    atoms = {"density": S.Zero, "atoms": table}
    if not all(place.is_Integer for place in table):
        return atoms
    places = sorted(table)
    runs = groupby(enumerate(places), key=lambda entry: (entry[1] - entry[0], table[entry[1]]))
    groups = [(mass, [place for _, place in run]) for (_, mass), run in runs]
    if len(groups) > _MOST_BRANCHES:
        return atoms
    branches = (
        (mass, Eq(x, run[0]) if len(run) == 1 else (x >= run[0]) & (x <= run[-1]))
        for mass, run in groups
    )
    density = groups[0][0] if len(groups) == 1 else Piecewise(*branches, (0, True))
    return {"density": density, "support": (places[0], places[-1]), "discrete": True}
