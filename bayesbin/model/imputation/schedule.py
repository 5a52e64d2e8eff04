"""How long the chains run: until they have settled, and their tables are nearly independent."""

from dataclasses import dataclass
from math import ceil, log

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work, progress
from bayesbin.model.imputation.chains import ImputationChains, Incomplete
from bayesbin.model.spec import ModelSpec

_SEED = 0  # the tables belong to the model, which takes no seed
_ROWS_AT_ONCE = 4000  # in all chains. Fewer would leave most of the time to the interpreter.
_MOST_CHAINS = 10
_LEAST_BURN_IN, _MOST_BURN_IN, _MOST_FIRST_THINNING = 12, 300, 10
_THINNING_LIMITS, _ROWS_BETWEEN_TABLES = (20, 100), 2_000_000
_TRIAL_PAIRS = 40  # of consecutive tables, from which their correlation is judged
_AIM = 0.2  # for that correlation


@dataclass(frozen=True, eq=False)
class Donors:
    rows: dict[str, Array]  # by covariate, and then by table and gap, whose value is imputed
    thinning: int
    has_settled: bool


@numerical_work()
def donors(spec: ModelSpec, people: Incomplete, tables: int) -> Donors:
    """A trial whose tables are too alike becomes burn-in for one with more sweeps between them."""
    length = len(people.weights)
    count = min(max(_ROWS_AT_ONCE // length, 1), _MOST_CHAINS)
    limit = int(np.clip(_ROWS_BETWEEN_TABLES // length, *_THINNING_LIMITS))
    chains = ImputationChains(spec, people, count, np.random.default_rng(_SEED))
    rounds, trial = ceil(tables / count), ceil(_TRIAL_PAIRS / count) + 1
    kept = {
        one.variable.name: np.empty((rounds, count, len(one.gaps)), np.int32)
        for one in chains.covariates
    }

    def run(numbers: range, first: int, thinning: int) -> Array:
        """Keep these rounds' tables. Give the summaries at each, and half way to the next."""
        summaries: list[Array] = []
        with progress("Imputing", first + thinning * (len(numbers) - 1)) as advance:
            for number in numbers:
                sweeps = thinning if summaries else first
                for part in (sweeps // 2, sweeps - sweeps // 2):
                    for _ in range(part):
                        chains.sweep()
                        advance(1)
                    if number < trial or not summaries:
                        summaries.append(chains.summaries())
                for one in chains.covariates if number < rounds else ():
                    kept[one.variable.name][number] = one.variable.donors[one.codes[:, one.gaps]]
        return np.array(summaries[1:])

    first, thinning = _first_guess(people)
    while True:
        correlation, tolerated = _likeness(run(range(trial), first, thinning))
        if correlation <= tolerated or thinning >= limit:
            break
        factor = np.clip(log(_AIM) / log(min(correlation, 0.99)), 2, 8)
        first = thinning = min(ceil(thinning * factor), limit)
    if rounds > trial:
        run(range(trial, rounds), thinning, thinning)
    rows = {name: some.reshape(rounds * count, -1)[:tables] for name, some in kept.items()}
    return Donors(rows, thinning, correlation <= tolerated)


def _likeness(summaries: Array) -> tuple[float, float]:
    """The highest correlation between consecutive tables, and the most that chance would explain.

    `summaries` are by half table, chain and summary. They are centred over all the chains, so that
    a drift, or chains that stay apart, count as correlation too.
    """
    jumps = ((summaries[2:] - summaries[:-2]) ** 2).mean(axis=(0, 1))
    variances = summaries.var(axis=(0, 1))
    correlations = 1 - jumps[variances > 0] / (2 * variances[variances > 0])
    pairs = (len(summaries) - 2) * summaries.shape[1]
    # The highest of many estimates overstates by about this much.
    chance = np.sqrt(2 * log(len(variances)) / pairs)
    return float(correlations.max()), _AIM + float(chance)


def _first_guess(people: Incomplete) -> tuple[int, int]:
    """Sweeps before the first table, and between tables.

    A chain forgets its past at the rate of the fraction of missing information, for which the
    share of missing values stands in. Its start may be as many standard errors off as root n.
    """

    def sweeps(share: float, left: float) -> int:
        return ceil(log(left) / log(min(0.2 + 0.8 * share, 0.99)))

    overall = max(gap.mean() for gap in people.gaps.values())
    worst = max([overall, *(shares.max() for shares in people.missing_shares.values())])
    burn_in = sweeps(worst, 0.1 / np.sqrt(len(people.weights)))
    thinning = min(sweeps(overall, _AIM), _MOST_FIRST_THINNING)
    return int(np.clip(burn_in, _LEAST_BURN_IN, _MOST_BURN_IN)), thinning
