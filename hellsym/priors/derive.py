"""``prior`` and ``derive_prior``: from the name of a kind to its rule."""

from typing import Any

from sympy import Expr

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.engine.analysis import check_parameters
from hellsym.engine.rates import way_out
from hellsym.errors import Unsupported
from hellsym.model import AnyModel
from hellsym.priors.kinds import KINDS
from hellsym.priors.order import read_order
from hellsym.results.prior import Prior
from hellsym.symbolic.evidence import recording


def prior(
    model: AnyModel,
    kind: str = "hellinger",
    interest: Any = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Expr:
    """A non-informative prior, free of constant factors.

    Args:
        model: The model.
        kind: ``hellinger``, ``full``, ``joint``, ``volume``, ``jeffreys`` or ``reference``. With
            several parameters one must be named.
        interest: For ``joint`` and ``reference``: a parameter, or an order with the most
            important first. A tuple inside the order is a group, as in ``[(a, b), s]`` or
            ``"(a,b),s"``. Parameters left out follow one at a time, in their declared order. It
            may be omitted where all orders agree.
        timeout: Seconds allowed.

    >>> from sympy import oo, symbols
    >>> x, m, a = symbols("x m a")
    >>> pareto = hs.Model(a*m**a/x**(a + 1), x, (m, oo), params={m: (0, oo), a: (0, oo)})
    >>> hs.prior(pareto, "full"), hs.prior(pareto, "joint")
    (1/m, 1/(a*m))
    """
    return derive_prior(model, kind, interest, timeout=timeout).expr


@time_limited
def derive_prior(
    model: AnyModel,
    kind: str = "hellinger",
    interest: Any = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Prior:
    """A prior with its derivation. The arguments are those of ``prior``.

    >>> found = derive_prior(hs.catalog["pareto"].model, "joint", interest="a")
    >>> found.expr, found.alpha
    (1/(a*m), {m: 1, a: 2})
    """
    check_parameters(model)
    name = kind.strip().lower() if isinstance(kind, str) else ""
    if name not in KINDS:
        raise _choose_a_kind(f"{kind!r:.60} is not a kind of prior", name, "")
    order, (_, several, one) = read_order(model, interest), KINDS[name]
    with recording() as checks:
        if len(model.params) == 1:
            working = one(model)
        elif several is not None:
            working = several(model, order)
        else:
            names = ", ".join(map(str, model.params))
            problem = (
                f"With several parameters ({names}) the priors differ, and none is the default"
            )
            raise _choose_a_kind(problem, name, way_out(model))
    return Prior(model, name, working.expr, working, tuple(checks))


def _choose_a_kind(problem: str, refused: str, advice: str | None) -> Unsupported:
    choices = "".join(f"\n  {name}: {kind.use}" for name, kind in KINDS.items() if name != refused)
    ending = f"\nHere the order α depends on an unknown parameter. {advice}" if advice else ""
    return Unsupported(f"{problem}. Name one, as in prior(model, 'joint'):{choices}{ending}")
