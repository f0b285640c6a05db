"""The Hellinger prior j^(1/α) of Shemyakin (2014), for one parameter."""

from collections.abc import Iterator
from functools import partial

from hellsym.engine.analysis import analyse_by_cells, order_of
from hellsym.engine.directions import axis
from hellsym.engine.expand import assembled
from hellsym.model import AnyModel
from hellsym.priors.account import steps_of
from hellsym.render import Display, Line, Section
from hellsym.results.answers import Hellinger
from hellsym.results.prior import Working
from hellsym.symbolic.regimes.splitting import Branch


def hellinger_prior(model: AnyModel) -> Working:
    """The prior on the whole of the range."""
    direction = axis(*model.params)
    branches = analyse_by_cells(model, lambda at: at.regime(direction), lambda regime: [regime.j])
    result = assembled(model, direction, branches)
    orders = [Branch(b.cell, dict.fromkeys(model.params, order_of(b.result))) for b in branches]
    return Working(result.prior, orders, partial(_account, result))


def _account(result: Hellinger) -> Iterator[Section]:
    yield from steps_of(result, result.model)
    yield Section(
        Line("The prior"),
        [
            Display("α = {}", result.alpha),
            Display("j = {}", result.j),
            Line(
                "The Hellinger prior of Shemyakin (2014) is $j^(1/α)$, without its constant "
                "factors. For one parameter it is also the volume, the full and the joint prior, "
                "and where the model is regular it is Jeffreys' prior."
            ),
        ],
    )
