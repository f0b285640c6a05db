"""The one reader of priors: whatever a user passes as ``prior=``, as a density."""

from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

from sympy import And, Expr, I, Mul, Piecewise, S, nan, oo, zoo

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model import AnyModel, Model, require_density
from hellsym.model.checks import check_sign
from hellsym.model.declaration import require_model
from hellsym.model.parametric import require_parametric
from hellsym.model.reading import Names, assumed
from hellsym.priors.derive import derive_prior
from hellsym.priors.kinds import KINDS
from hellsym.priors.realness import require_real
from hellsym.results.prior import Prior
from hellsym.symbolic.signs.domain import Domain

PriorLike: TypeAlias = Prior | Expr | Model | str | float | None
"""What a call takes as a prior."""


def read_prior(model: AnyModel, prior: PriorLike, interest: Any = None) -> Expr:
    """The prior as a formula in the model's own symbols, up to a constant factor.

    Args:
        model: The model.
        prior: ``None`` for the Hellinger prior, the name of a kind, a ``Prior``, a formula or its
            text, a number for a flat prior, or a distribution as a ``Model``.
        interest: The order of the parameters, beside the name of a kind.

    >>> waiting = hs.Model("t*exp(-t*x)", "x", (0, None), params={"t": (0, None)})
    >>> [read_prior(waiting, each) for each in (None, "Jeffreys", "exp(-t)", 1)]
    [1/t, 1/t, exp(-t), 1]
    """
    source, _ = read_prior_with_constants(model, prior, interest)
    density = _density_of(source, model) if isinstance(source, Model) else source
    declared = [*model.params, *model.known]
    for symbol in sorted(symbols_in(density) - {*declared}, key=str):
        raise InvalidModel(
            f"The prior {density} holds {symbol}, which is not a parameter of the model. "
            f"Write it in the model's own symbols: {', '.join(map(str, declared))}."
        )
    if density == 0:
        raise InvalidModel("The prior is 0 everywhere. Give 1 for a flat prior.")
    if not _is_checked_already(prior, model):
        require_real(density, model.domain)
        check_sign(_without_roots(density), model.domain, "The prior")
    return density


def read_prior_with_constants(
    model: AnyModel, prior: PriorLike, interest: Any = None
) -> tuple[Expr | Model, Domain]:
    """The same for a symbolic answer, in which a prior may have constants of its own.

    Returns the formula, or the distribution as it was given, and the ranges of those constants.
    The sign of a formula may depend on them, and is left for the caller to check.
    """
    require_parametric(model)
    if kind := _kind(prior):
        return derive_prior(model, kind, interest, timeout=None).expr, Domain({})
    if interest is not None:
        raise InvalidModel(
            f"interest={interest!r} orders the parameters for a kind of prior, and this prior is "
            "given already. Leave interest= out, or name a kind, as in prior='joint'."
        )
    source: Expr | Model
    if isinstance(prior, Model):
        require_model(prior)
        require_density(prior, "A prior")
        source, own = prior, prior.domain
    else:
        source = _formula(model, prior.expr if isinstance(prior, Prior) else prior)
        new = sorted(symbols_in(source).difference(model.domain.ranges), key=str)
        own = Domain({s: assumed(s) for s in new}, [s for s in new if s.is_integer])
    taken = {*model.params, *model.data_symbols}
    for symbol in sorted(taken.intersection(own.ranges), key=str):
        role = "parameter" if symbol in model.params else "variable or covariate"
        raise InvalidModel(
            f"The prior holds {symbol} as a constant, which is the model's {role}. Write the "
            f"prior as a density in {', '.join(map(str, model.params))}."
        )
    return source, own


def _kind(prior: PriorLike) -> str | None:
    """The kind that is named, if one is."""
    if prior is None:
        return "hellinger"
    return name if isinstance(prior, str) and (name := prior.strip().lower()) in KINDS else None


def _is_checked_already(prior: PriorLike, model: AnyModel) -> bool:
    """Whether a prior was derived or declared on the very ranges that the model gives it."""
    if not isinstance(prior, Prior | Model):
        return _kind(prior) is not None
    own = prior.model.domain if isinstance(prior, Prior) else prior.domain
    return all(
        model.domain.ranges[s] == own.ranges[s] and (s in model.integers or s not in own.integers)
        for s in own.ranges.keys() & model.domain.ranges.keys()
    )


def _formula(model: AnyModel, prior: Any) -> Expr:
    if isinstance(prior, bool) or not isinstance(prior, str | Expr | Real | Decimal):
        raise InvalidModel(
            f"prior={prior!r:.60} is no prior. Give a formula in the parameters, 1 for a flat "
            "prior, or the name of a kind, such as 'hellinger'."
        )
    names = Names(list(model.domain.ranges), model.data_symbols)
    if isinstance(prior, str):
        word = prior.strip()
        if word.isidentifier() and word not in names.symbols:
            raise Unsupported(
                f"{word!r} is not a kind of prior. Name one of {', '.join(KINDS)}, or give a "
                "formula in the parameters; 1 is a flat prior."
            )
    elif S(prior).has(nan, zoo, I):
        raise InvalidModel(f"The prior {prior} is not real and finite. Give a density.")
    density = names.formula(prior, "The prior")
    if density in (oo, -oo):
        raise InvalidModel(f"The prior {density} is not real and finite. Give a density.")
    for symbol in sorted(symbols_in(density), key=str):
        if names.symbols.get(symbol.name, symbol) != symbol:
            raise InvalidModel(
                f"The prior {density} holds {symbol}, which is not a parameter of the model. It "
                "has the name of one of its symbols, but other assumptions. Use the model's own."
            )
    return density


def _density_of(prior: Model, model: AnyModel) -> Expr:
    """A distribution as a density in the parameters. Several variables go by their names."""
    places = dict(zip(prior.variables, model.params, strict=False))
    if len(model.params) > 1 or len(prior.variables) > 1:
        params = {param.name: param for param in model.params}
        if params.keys() != {x.name for x in prior.variables}:
            raise InvalidModel(
                f"A distribution of {', '.join(map(str, prior.variables))} is no prior for "
                f"{', '.join(params)}. Name its variables after the parameters, or give a formula."
            )
        places = {x: params[x.name] for x in prior.variables}
    inside = []
    for x, theta in places.items():
        whole = x in prior.discrete_variables
        if prior.atoms or (whole and theta not in model.integers):
            raise InvalidModel(
                f"A distribution that {'has an atom' if prior.atoms else 'is discrete'} is no "
                f"prior for {theta}. Give one that has a density."
            )
        lo, hi = (substitute(end, places) for end in prior.supports[x])
        least, most = model.params[theta]
        inside += [theta >= lo if whole else theta > lo] if lo not in (least, -oo) else []
        inside += [theta <= hi if whole else theta < hi] if hi not in (most, oo) else []
    return Piecewise((substitute(prior.density, places), And(*inside)), (0, True))


def _without_roots(density: Expr) -> Expr:
    """The formula without its factors that are roots: where those are real, none is negative."""
    if isinstance(density, Piecewise):
        return Piecewise(*((_without_roots(value), case) for value, case in density.args))
    if density.is_Mul:
        return Mul(*map(_without_roots, density.args))
    is_root = density.is_Pow and density.exp.is_Rational and not density.exp.is_Integer
    return S.One if is_root else density
