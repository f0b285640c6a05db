"""How often a posterior interval holds the truth, by simulation.

The draws are made and analysed in *chunks*. The size and the seed of each depend only on the
study, so the result is the same wherever the chunks run.
"""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr, Symbol
from tqdm import tqdm

from hellsym.budget import DEFAULT_TIMEOUT, time_limited, within_time
from hellsym.errors import HellsymError, InvalidData, Unsupported
from hellsym.inference import arguments
from hellsym.inference.batches import DOUBT, Question, answers
from hellsym.inference.solvers import solve
from hellsym.inference.survey.verdict import in_floats, survey
from hellsym.likelihood import Data, Likelihood, Observations
from hellsym.likelihood.needs import occupied
from hellsym.likelihood.values import EPSILON, Array, LogPosterior
from hellsym.model import AnyModel, sampling
from hellsym.model.points import read_point
from hellsym.priors.reading import PriorLike

_CHUNK = {1: 1000, 2: 500}
_CHUNK_OF_MANY_PARAMETERS = 100
_DATA_IN_A_CHUNK = 200_000
_CHUNKS_AHEAD = 256
"""How many wait at an executor."""


@dataclass(frozen=True)
class Coverage:
    """The share of simulated samples whose interval held the true value."""

    param: Expr
    prior: Expr
    level: float
    probabilities: Array = field(repr=False, compare=False)
    """The posterior probability below the truth in each sample: uniform, if coverage is exact."""
    draws: int
    estimate: float
    lengths: Array = field(repr=False, compare=False)
    """Of the interval in each sample."""

    @property
    def standard_error(self) -> float:
        """The binomial standard error of the estimate."""
        return math.sqrt(self.estimate * (1 - self.estimate) / self.draws)

    @property
    def length(self) -> float:
        """The median length of the intervals."""
        return float(np.median(self.lengths))

    def __repr__(self) -> str:
        return (
            f"Coverage of the {100 * self.level:g}% interval for {self.param}: "
            f"{self.estimate:.4f} ± {self.standard_error:.4f} ({self.draws} draws), "
            f"median length {self.length:.3g}"
        )


class _Chunk(NamedTuple):
    """Some draws of a study. This is all that an executor is sent."""

    likelihood: Likelihood
    question: Question
    n: int
    seed: tuple[int, int]
    start: int
    size: int


@time_limited
def coverage(
    model: AnyModel,
    at: Any,
    n: int,
    prior: PriorLike = None,
    level: float = 0.95,
    param: arguments.Quantity = None,
    draws: int = 2000,
    seed: int | np.random.Generator | None = 0,
    *,
    interest: Any = None,
    executor: Executor | None = None,
    progress: bool = True,
    timeout: float | None = None,
) -> Coverage:
    """The frequentist coverage of the interval with equal tails, for ``n`` observations at ``at``.

    ``param`` may be a formula in the parameters. An ``executor`` from ``concurrent.futures``, or
    Dask's, shares out the work and leaves the result as it is.

    ``timeout`` limits the whole call. Without it, only the derivation of the prior has the usual
    limit, and a progress bar appears once the simulation has run for two seconds.

    >>> from sympy import oo, symbols
    >>> x, theta = symbols("x theta")
    >>> model = hs.Model(1 / theta, x, support=(0, theta), params={theta: (0, oo)})
    >>> result = hs.coverage(model, {theta: 3}, n=5)
    >>> abs(result.estimate - 0.95) < 3 * result.standard_error
    True
    """
    arguments.require_few_unknowns(model)
    truth = {symbol: float(value) for symbol, value in read_point(model, at).items()}
    n, draws = arguments.read_count("n", n), arguments.read_count("draws", draws)
    level, entropy = arguments.read_level(level), int(arguments.read_seed(seed).integers(2**63))
    if not (executor is None or hasattr(executor, "submit")):
        raise HellsymError(
            f"executor={executor!r} is no executor. Give one from concurrent.futures, such as "
            "ProcessPoolExecutor(), or a Dask client's get_executor()."
        )
    limit = DEFAULT_TIMEOUT if timeout is None else None
    likelihood = within_time(limit, lambda: Likelihood(model, prior, interest))
    question = Question(arguments.read_quantity(model, param), truth, level)
    if not math.isfinite(question.value):
        raise HellsymError(f"{question.quantity} has no finite value at the true parameters.")
    size = _CHUNK.get(len(truth), _CHUNK_OF_MANY_PARAMETERS)
    size = max(1, min(size, _DATA_IN_A_CHUNK // (n * model.row_count)))
    chunks = (
        _Chunk(likelihood, question, n, (entropy, start), start, min(size, draws - start))
        for start in range(0, draws, size)
    )
    found = []
    audited: set[Any] = set()
    with tqdm(total=draws, unit="draw", delay=2, leave=False, disable=not progress) as bar:
        for table, examples in _in_order(chunks, executor):
            for pattern in (new for new in examples if new not in audited):
                _audit(*examples[pattern])
            audited |= examples.keys()
            found.append(table)
            bar.update(len(table))
    below, up_to, lengths = np.concatenate(found).T
    covered = (below < question.tails[1]) & (up_to >= question.tails[0])
    probabilities, estimate = (below + up_to) / 2, float(covered.mean())
    return Coverage(
        question.quantity, likelihood.prior, level, probabilities, draws, estimate, lengths
    )


Analysed = tuple[Array, dict[Any, tuple[int, LogPosterior]]]
"""The answers for a chunk; and for each pattern of rows, the first such sample and its number."""


def _in_order(chunks: Iterator[_Chunk], executor: Executor | None) -> Iterator[Analysed]:
    if executor is None:
        yield from map(_analyse, chunks)
        return
    waiting: deque[Future[Analysed]] = deque()
    try:
        while True:
            waiting += (
                executor.submit(_analyse, c) for c in islice(chunks, _CHUNKS_AHEAD - len(waiting))
            )
            if not waiting:
                return
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


@in_floats()
def _analyse(chunk: _Chunk) -> Analysed:
    likelihood, question = chunk.likelihood, chunk.question
    samples = _simulate(chunk)
    kinds: dict[Any, list[int]] = {}
    for k, observed in enumerate(samples):
        kinds.setdefault(tuple(observed), []).append(k)
    table, examples = np.empty((chunk.size, 3)), {}
    for members in kinds.values():
        batch = LogPosterior.of(likelihood, *(samples[k] for k in members))
        table[members] = answers(batch, question)
        for pattern, first in _patterns(batch).items():
            examples[pattern] = chunk.start + members[first], batch.only(np.array([first]))
    for k in np.flatnonzero(np.isnan(table[:, 0])).tolist():
        with _naming_the_sample(chunk.start + k):
            law = solve(LogPosterior.of(likelihood, samples[k]), 3 * DOUBT).law(question.quantity)
        truth = np.array([np.nextafter(question.value, -np.inf), question.value])
        table[k] = *law.cdf(truth), *np.diff(law.quantile(question.tails))
    return table, examples


def _patterns(batch: LogPosterior) -> dict[Any, int]:
    """The first sample with each set of kinds of rows, and of ties in continuous data.

    A divergence that holds no visible mass comes from these, and not from the values of the data.
    """
    kinds = tuple(map(batch.likelihood.terms.index, batch.rows))
    ties = [np.zeros(batch.count)]
    for term, rows in batch.rows.items():
        if term.is_continuous:
            last = rows.counts[np.arange(batch.count), (rows.counts > 0).sum(axis=1) - 1]
            ties += [rows.counts[:, 0], last, rows.counts.max(axis=1)]
    patterns, first = np.unique(np.column_stack(ties), axis=0, return_index=True)
    return {(kinds, *pattern): int(k) for pattern, k in zip(patterns, first, strict=True)}


@in_floats()
def _audit(number: int, posterior: LogPosterior) -> None:
    with _naming_the_sample(number):
        survey(posterior)


@contextmanager
def _naming_the_sample(number: int) -> Iterator[None]:
    """To leave out a sample that has no interval would bias the estimate."""
    try:
        yield
    except (InvalidData, Unsupported) as error:
        raise type(error)(f"Simulated sample {number + 1} has no interval. {error}") from None


def _simulate(chunk: _Chunk) -> list[Observations]:
    likelihood, model, truth = chunk.likelihood, chunk.likelihood.model, chunk.question.truth
    draws = sampling.sample(model, (chunk.size, chunk.n), truth, chunk.seed)
    if not model.blocks[0].model.intensity:
        return [*map(likelihood.observe, _as_recorded(model, truth, draws))]
    # n copies of a process are one process, which is watched n times as long.
    pooled = (np.concatenate(draws[k : k + chunk.n]) for k in range(0, len(draws), chunk.n))
    return [
        {
            t: replace(rows, counts=rows.counts * chunk.n) if t.kind == "exposure" else rows
            for t, rows in likelihood.observe(events).items()
        }
        for events in pooled
    ]


def _as_recorded(model: AnyModel, truth: dict[Symbol, float], draws: Array) -> list[Any]:
    """Draws that floats cannot tell from an end of the support count as censored there.

    Under a pole they are common, and as exact values they would tie.
    """
    bounds = np.full((2, model.row_count), np.nan)
    for block in model.blocks:
        own = block.model
        if len(own.variables) > 1 or own.discrete:
            return list(draws)
        for k, end in enumerate(occupied(own)):
            place = sampling.values_of(own, end, truth | dict(block.columns))
            bounds[k, np.asarray(block.rows)] = place + (1 - 2 * k) * (
                16 * EPSILON * np.abs(place) + 1e-300
            )
    lo, hi = bounds.reshape(2, *draws.shape[2:])
    places = [
        float(place) for block in model.blocks for place in block.model.atoms if place.is_number
    ]
    left, right = (part & ~np.isin(draws, places) for part in (draws < lo, draws > hi))
    values = np.where(left, lo, np.where(right, hi, draws))
    return [
        Data(y, above, below) if below.any() or above.any() else y
        for y, below, above in zip(values, left, right, strict=True)
    ]
