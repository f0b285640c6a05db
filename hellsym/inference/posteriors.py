"""The posterior, as users meet it."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sympy import Expr, Symbol

from hellsym.budget import DEFAULT_TIMEOUT, time_limited, within_time
from hellsym.errors import HellsymError, Unsupported
from hellsym.inference import arguments, pictures
from hellsym.inference.arguments import Quantity, read_quantity
from hellsym.inference.laws import Law
from hellsym.inference.predictive import Predictive, predictive_of
from hellsym.inference.solvers import Solver, quantity_at, solve
from hellsym.inference.summary import Summary, SummaryRow, cut_notes, in_digits
from hellsym.inference.survey.causes import abridged
from hellsym.inference.survey.verdict import in_floats
from hellsym.likelihood import Likelihood
from hellsym.likelihood.values import Array, LogPosterior
from hellsym.model import AnyModel
from hellsym.priors.reading import PriorLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")
Seed = int | np.random.Generator | None


@time_limited
def posterior(
    model: AnyModel,
    data: Any,
    prior: PriorLike = None,
    *,
    interest: Any = None,
    tolerance: float = 0.003,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> "Posterior":
    """The posterior of a model with up to eight parameters.

    Args:
        model: With a value for every known constant.
        data: Numbers, or ``Data`` if some are censored or rounded.
        prior: A formula, the name of a kind, or ``None`` for the Hellinger prior.
        interest: The order of the parameters, for a kind of prior that needs one.
        tolerance: The error allowed in a probability that is found by sampling. The marginals of
            one or two parameters are integrated, and are good to 1e-6 whatever this is.
        timeout: Seconds for this call, and for each later call on its result.

    Raises:
        InvalidData: If the data are impossible, or leave the posterior improper.
        Unsupported: If the accuracy cannot be reached.

    >>> from sympy import oo, symbols
    >>> x, theta = symbols("x theta")
    >>> model = hs.Model(1 / theta, x, support=(0, theta), params={theta: (0, oo)})
    >>> result = hs.posterior(model, [60, 19, 40, 42, 7])
    >>> [round(end, 3) for end in result.interval(0.95)]
    [60.305, 125.477]
    >>> [round(end, 3) for end in result.interval(0.95, kind="hpd")]
    [60.0, 109.234]
    """
    if not (isinstance(tolerance, Real) and 0 < float(tolerance) < 1):
        raise HellsymError(f"tolerance={tolerance!r} is not between 0 and 1. Give, say, 0.001.")
    arguments.require_few_unknowns(model)
    likelihood = Likelihood(model, prior, interest)
    with in_floats():
        solver = solve(LogPosterior.of(likelihood, likelihood.observe(data)), tolerance)
    return Posterior(solver, timeout)


class Posterior:
    """A proper posterior. ``param`` is a parameter, a formula in them, or text for either."""

    def __init__(self, solver: Solver, timeout: float | None) -> None:
        self._solver, self._timeout = solver, timeout
        self._density = solver.posterior
        self.model: AnyModel = self._density.likelihood.model
        self.prior: Expr = self._density.likelihood.prior
        self.n = int(self._density.size[0])
        """The number of observations."""
        self.cut: dict[Symbol, tuple[float, float]] = self._density.cut
        """Empty, unless a range had to be narrowed to make the posterior proper."""

    def _limited(self, work: Callable[[], T]) -> T:
        with in_floats():
            return within_time(self._timeout, work)

    def _ask(self, param: Quantity, question: Callable[[Law], T]) -> T:
        return self._limited(lambda: question(self._solver.law(read_quantity(self.model, param))))

    @property
    def error(self) -> float:
        """The estimated error of a probability, for the parameter whose marginal is least sure."""
        return max(map(self.error_of, self.model.params))

    def error_of(self, param: Quantity = None) -> float:
        """The same for one parameter or formula. If it is sampled, it is three standard errors."""
        return self._ask(param, lambda law: law.error)

    def interval(
        self, level: float = 0.95, param: Quantity = None, kind: str = "equal"
    ) -> tuple[float, float]:
        """A credible interval: with ``"equal"`` tails, or the shortest one, ``"hpd"``."""
        level, kind = arguments.read_level(level), str(kind).strip().lower()
        if kind == "equal":
            lo, hi = self.quantile([(1 - level) / 2, (1 + level) / 2], param)
        elif kind == "hpd":
            lo, hi = self._ask(param, lambda law: law.shortest(level))
        else:
            raise HellsymError(f"kind={kind!r} is no kind of interval. Give 'equal' or 'hpd'.")
        return float(lo), float(hi)

    def mean(self, param: Quantity = None) -> float:
        """The mean: ±inf if one tail is too heavy for it; ``Unsupported`` if that is unclear."""
        return self._limited(lambda: self._solver.mean(read_quantity(self.model, param)))

    def median(self, param: Quantity = None) -> float:
        """The median, which always exists."""
        return float(self.quantile(0.5, param))

    def quantile(self, p: ArrayLike, param: Quantity = None) -> Any:
        """The value below which the posterior has probability ``p``, a number or an array."""
        levels = arguments.read_probabilities(p)
        return arguments.shaped(
            self._ask(param, lambda law: law.quantile(levels.ravel())), levels.shape
        )

    def cdf(self, value: ArrayLike, param: Quantity = None) -> Any:
        """The probability that ``param`` is at most ``value``."""
        return self._at(value, param, "cdf")

    def pdf(self, value: ArrayLike, param: Quantity = None) -> Any:
        """The density at ``value``; for a whole-number parameter, the probability."""
        return self._at(value, param, "pdf")

    def _at(self, value: ArrayLike, param: Quantity, function: str) -> Any:
        t = arguments.read_numbers("value", value)
        found = self._ask(param, lambda law: getattr(law, function)(t.ravel()))
        return arguments.shaped(np.where(np.isnan(t.ravel()), np.nan, found), t.shape)

    @np.errstate(all="ignore")
    def sample(self, size: int = 1000, seed: Seed = None, param: Quantity = None) -> Array:
        """Independent draws of ``param``, or with a column for each of several parameters."""
        size, random = arguments.read_count("size", size, 0), arguments.read_seed(seed)
        draws = self._solver.draws(size, random)
        if param is None and len(draws) > 1:
            return np.column_stack([*draws.values()])
        return np.array(quantity_at(read_quantity(self.model, param), draws))

    @property
    def predictive(self) -> Predictive:
        """The law of a new observation."""
        return predictive_of(self._solver, None, self._timeout)

    def predictive_at(self, rows: Any) -> Predictive:
        """The law of a new observation at each of some new rows of a design."""
        return predictive_of(self._solver, rows, self._timeout)

    def summary(
        self,
        level: float = 0.95,
        params: Quantity | Iterable[Quantity] | Mapping[str, Quantity] = None,
        kind: str = "equal",
    ) -> Summary:
        """A table of each parameter, or of the given formulas; a mapping gives them names."""
        rows = {}
        for name, quantity in self._named(params).items():
            try:
                mean = self.mean(quantity)
            except Unsupported:
                mean = np.nan
            ends = self.interval(level, quantity, kind)
            rows[name] = SummaryRow(mean, self.median(quantity), *ends)
        return Summary(rows, float(level), self.n, self.cut)

    def _named(self, params: Any) -> dict[str, Expr]:
        params = self.model.params.keys() if params is None else params
        if isinstance(params, Mapping):
            return {str(name): read_quantity(self.model, each) for name, each in params.items()}
        many = isinstance(params, Iterable) and not isinstance(params, str)
        quantities = [read_quantity(self.model, each) for each in (params if many else [params])]
        return {str(quantity): quantity for quantity in quantities}

    @np.errstate(all="ignore")
    def to_arviz(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: Seed = 0,
        params: Quantity | Iterable[Quantity] | Mapping[str, Quantity] = (),
    ) -> Any:
        """An ``InferenceData`` of independent draws: each parameter, and any further formulas."""
        shape = arguments.read_count("chains", chains), arguments.read_count("draws", draws)
        try:
            import arviz
        except ImportError:
            raise Unsupported("to_arviz needs ArviZ. Install it: pip install arviz") from None
        values = self._solver.draws(shape[0] * shape[1], arguments.read_seed(seed))
        named = self._named(None) | self._named(params)
        return arviz.from_dict({k: quantity_at(e, values).reshape(shape) for k, e in named.items()})

    def plot(
        self,
        param: Quantity = None,
        level: float = 0.95,
        kind: str = "equal",
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the density with its interval shaded. By default, that of the first parameter."""
        param = next(iter(self.model.params)) if param is None else param
        ends = self.interval(level, param, kind)
        curve = self._ask(param, lambda law: pictures.density_curve(law, ends, level))
        name = f"{100 * level:g}% {'HPD' if 'hpd' in kind.lower() else 'equal-tailed'} interval"
        return pictures.plot_density(curve, ends, name, ax)

    def plot_fit(self, level: float = 0.9, ax: "Axes | None" = None) -> "Axes":
        """Draw the distribution function of the data over the fitted one and its credible band."""
        level = arguments.read_level(level)
        return pictures.plot_fit(self._limited(lambda: pictures.fit_of(self._solver, level)), ax)

    def __repr__(self) -> str:
        prior = abridged(self.prior)
        lines = [f"Posterior from {self.n} observation{'s' * (self.n != 1)}, prior {prior}"]
        for symbol in self.model.params:
            try:
                lo, median, hi = self.quantile([0.025, 0.5, 0.975], symbol)
            except HellsymError as error:
                lines.append(f"  {symbol}: {error}")
                continue
            digits = 5 if len(self.model.params) <= 2 else 3
            a, m, b = in_digits([lo, median, hi], median, hi - lo, digits)
            lines.append(f"  {symbol}: median {m}, 95% interval ({a}, {b})")
        return "\n".join(lines + [f"  {note}" for note in cut_notes(self.cut)])
