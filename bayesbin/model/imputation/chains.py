"""Chained imputation that is compatible with the model of interest.

A covariate's missing value is drawn from the product of three things: its own model given the
other covariates, the likelihood of the person's outcome, and that of their auxiliary values.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil, log

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work, progress
from bayesbin.design.columns import Columns, is_factor, is_missing, take
from bayesbin.design.frame import ModelFrame
from bayesbin.model.imputation.conditionals import Conditional, Continuous, Levels
from bayesbin.model.imputation.outcome import OutcomeModel
from bayesbin.model.imputation.regressions import gram
from bayesbin.model.imputation.variables import Variable
from bayesbin.model.spec import ModelSpec

_SEED = 0  # the tables belong to the model, which takes no seed
_ROWS_AT_ONCE = 4000  # in all chains. Fewer would leave most of the time to the interpreter.
_MOST_CHAINS = 10
_LEAST_BURN_IN, _MOST_BURN_IN, _MOST_THINNING = 12, 300, 10
_LARGE_SUBGROUP = 20
_PROPOSALS, _NEIGHBOURS = 2, 3


@dataclass(frozen=True, eq=False)
class Incomplete:
    """The people whose values are imputed together, including those without an outcome."""

    frame: ModelFrame  # whose columns have any valid value in the gaps
    has_outcome: Array
    gaps: dict[str, Array]  # by covariate, whether each row's value is missing
    auxiliary: Columns
    weights: Array  # of each row in the models' fits, apart from its frequency
    clusters: list[Array]  # a survey's strata and PSUs

    @cached_property
    def missing_shares(self) -> dict[tuple[str, str], Array]:
        """For each covariate, and each variable with levels, the share missing in large levels."""
        frame = self.frame
        splits = {n: c.codes + 1 for n, c in frame.columns.items() if is_factor(c)}
        for name, column in frame.columns.items():
            if not is_factor(column) and len(np.unique(column)) == 2:
                splits[name] = 1 * (column == column.max())
        splits[""] = np.where(self.has_outcome, frame.events > 0, 2)
        found = {}
        for name, gap in self.gaps.items():
            for other, codes in splits.items():
                sizes = np.bincount(codes)
                is_large = sizes >= max(_LARGE_SUBGROUP, len(gap) / 20)
                if other not in self.gaps and is_large.any():
                    found[name, other] = (np.bincount(codes, gap) / np.maximum(sizes, 1))[is_large]
        return found


@numerical_work()
def donors(spec: ModelSpec, people: Incomplete, tables: int) -> dict[str, Array]:
    """By covariate, and then by table and gap, the row whose value is imputed."""
    count = min(max(_ROWS_AT_ONCE // len(people.weights), 1), _MOST_CHAINS, tables)
    rounds, (burn_in, thinning) = ceil(tables / count), _schedule(people)
    chains = _Chains(spec, people, count, np.random.default_rng(_SEED))
    kept = {
        one.variable.name: np.empty((rounds, count, len(one.gaps)), np.int32)
        for one in chains.covariates
    }
    with progress("Imputing", burn_in + thinning * (rounds - 1)) as advance:
        for number in range(rounds):
            for _ in range(thinning if number else burn_in):
                chains.sweep()
                advance(1)
            for one in chains.covariates:
                kept[one.variable.name][number] = one.variable.donors[one.codes[:, one.gaps]]
    return {name: rows.reshape(rounds * count, -1)[:tables] for name, rows in kept.items()}


def _schedule(people: Incomplete) -> tuple[int, int]:
    """Sweeps before the first table, and between tables.

    A chain forgets its past at the rate of the fraction of missing information, for which the
    share of missing values stands in. Its start may be as many standard errors off as root n.
    """

    def sweeps(share: float, left: float) -> int:
        return ceil(log(left) / log(min(0.2 + 0.8 * share, 0.99)))

    overall = max(gap.mean() for gap in people.gaps.values())
    worst = max([overall, *(shares.max() for shares in people.missing_shares.values())])
    burn_in = sweeps(worst, 0.1 / np.sqrt(len(people.weights)))
    thinning = min(sweeps(overall, 0.25), _MOST_THINNING)
    return int(np.clip(burn_in, _LEAST_BURN_IN, _MOST_BURN_IN)), thinning


class _Chains:
    def __init__(
        self, spec: ModelSpec, people: Incomplete, count: int, rng: np.random.Generator
    ) -> None:
        frame, design = people.frame, spec.design
        self._rng, self._count, self._columns = rng, count, frame.columns
        self._weights = people.weights * frame.people
        complete, outcome = _complete_features(spec, people), _outcome_features(spec, people)
        known = np.vstack([complete, outcome])
        covariates = [
            Variable.of(
                name, _blanked(frame.columns[name], gap), not design.is_numeric(name), known
            )
            for name, gap in people.gaps.items()
        ]
        helpers = [Variable.of(n, column, False, known) for n, column in people.auxiliary.items()]
        helpers = sorted((v for v in helpers if len(v.values) > 1), key=lambda v: len(v.gaps))
        groups = {g.name: g.codes(frame.columns, len(frame.people)) for g in design.groups}
        groupings = [*groups.values(), *people.clusters]

        # The features run: complete covariates, the others, the outcome, the auxiliary columns.
        widths = [len(complete), *(len(v.features) for v in covariates), len(outcome)]
        ends = np.cumsum([*widths, *(len(v.features) for v in helpers)])
        self._features = np.empty((count, ends[-1], len(frame.people)))
        last = ends[len(covariates)]
        self._features[:, : ends[0]], self._features[:, last : last + len(outcome)] = (
            complete,
            outcome,
        )

        def conditional(variable: Variable, place: int, reach: int) -> Conditional:
            own, kind = (
                slice(*ends[place : place + 2]),
                Levels if variable.has_levels else Continuous,
            )
            reads = np.setdiff1d(np.arange(reach), np.arange(own.start, own.stop))
            made = kind(variable, own, reads, groupings, count, rng)
            self._features[:, own] = variable.features[:, made.codes].swapaxes(0, 1)
            return made

        self.covariates = [conditional(v, j, last) for j, v in enumerate(covariates)]
        self._helpers = [conditional(v, j, ends[j]) for j, v in enumerate(helpers, len(widths) - 1)]
        counts = frame.events, frame.people * people.has_outcome, people.weights
        self._outcome = OutcomeModel(spec, *counts, people.clusters, frame.columns, count)
        self._incomplete = np.flatnonzero(np.any(list(people.gaps.values()), axis=0))
        # A yes/no outcome says little about any one value, so most proposals are accepted. A count
        # or a measurement can pin a value down, and needs short steps too.
        self._reaches = () if frame.is_binary else (0.7, 0.2, 0.05)
        self._tiled: dict[tuple[str | None, int], Columns] = {}

    def sweep(self) -> None:
        self._outcome.read(self._values(None, self._incomplete, 1), self._incomplete)
        self._outcome.update(self._rng)
        products = gram(self._features, self._weights)
        for one in (*self.covariates, *self._helpers):
            one.update(self._features, products, self._weights, self._rng)
        for one in self.covariates:
            self._redraw(one, self._helpers)
        for place, one in enumerate(self._helpers):
            if len(one.gaps):
                self._redraw(one, self._helpers[place + 1 :])

    def _values(self, name: str | None, rows: Array, copies: int) -> Columns:
        """The predictors but one, by copy, chain and row."""
        if (name, copies) not in self._tiled:
            self._tiled[name, copies] = take(self._columns, np.tile(rows, copies * self._count))
        return self._tiled[name, copies] | {
            one.variable.name: one.variable.values[np.tile(one.codes[:, rows].ravel(), copies)]
            for one in self.covariates
            if one.variable.name != name
        }

    def _redraw(self, one: Conditional, dependants: list[Conditional]) -> None:
        """New values for one variable's gaps. `dependants` are the models that read it."""
        variable, rows = one.variable, one.gaps
        features = self._features[..., rows]
        if isinstance(one, Continuous):
            chosen = self._moved(one, dependants, features)
        else:
            assert isinstance(one, Levels)
            log_odds = one.log_odds(one.eta(features, rows))
            codes = np.broadcast_to(np.arange(len(log_odds))[:, None, None], log_odds.shape)
            chosen = _drawn(log_odds + self._support(one, dependants, features, codes), self._rng)
        one.codes[:, rows] = chosen
        self._features[:, one.own, rows] = variable.features[:, chosen].swapaxes(0, 1)

    def _support(
        self, one: Conditional, dependants: list[Conditional], features: Array, codes: Array
    ) -> Array:
        """By candidate, chain and gap, the log-likelihood of the outcome and the `dependants`."""
        variable, rows, found = one.variable, one.gaps, np.zeros(codes.shape)
        if dependants:
            changes = variable.features[:, codes] - features[:, one.own].swapaxes(0, 1)[:, None]
        for other in dependants:
            moves = np.einsum("lcf,fkcr->lkcr", other.coefficients[..., one.own], changes)
            found += other.log_density(other.eta(features, rows)[:, None] + moves, rows)
        if one in self.covariates:
            columns = self._values(variable.name, rows, len(codes))
            columns[variable.name] = variable.values[codes.ravel()]
            found += self._outcome.log_likelihood(columns, rows, len(codes))
        return found

    def _moved(self, one: Continuous, dependants: list[Conditional], features: Array) -> Array:
        """Steps on the variable's normal scale, where each place stands for the nearest value."""
        rows, rng, edges = one.gaps, self._rng, one.variable.edges
        assert edges is not None
        precision, total = 1 / one.variance, one.eta(features, rows)[0] / one.variance
        # Normal auxiliary columns go into the proposal, which a close proxy would else defeat.
        folded = [d for d in dependants if isinstance(d, Continuous) and not one.variable.is_heaped]
        for other in folded:
            slope = other.coefficients[0][:, one.own]
            rest = other.eta(features, rows)[0] - slope * features[:, one.own.start]
            precision = precision + slope**2 / other.variance
            total += slope * (other.target[:, rows] - rest) / other.variance
        mean, sd = total / precision, precision**-0.5
        support = partial(self._support, one, [d for d in dependants if d not in folded], features)

        proposed = mean + sd * rng.standard_normal((_PROPOSALS, *mean.shape))
        codes = np.concatenate([one.codes[None, :, rows], edges.searchsorted(proposed)])
        places = np.concatenate([one.places[None], proposed])
        chosen = _accepted(support(codes), rng)
        for reach in self._reaches if one in self.covariates else ():
            # Scattered about a random centre, so that the present place is just one of them.
            steps = reach * sd * rng.standard_normal((1 + _NEIGHBOURS, *mean.shape))
            places = np.take_along_axis(places, chosen[None], 0) + steps - steps[0]
            codes = edges.searchsorted(places)
            chosen = _drawn(support(codes) - ((places - mean) / sd) ** 2 / 2, rng)
        one.places = np.take_along_axis(places, chosen[None], 0)[0]
        return np.take_along_axis(codes, chosen[None], 0)[0]


def _drawn(log_weights: Array, rng: np.random.Generator) -> Array:
    """A level in proportion to its weight, which runs along the first axis."""
    reached = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
    return (reached[:-1] < reached[-1] * rng.random(reached.shape[1:])).sum(axis=0)


def _accepted(log_weights: Array, rng: np.random.Generator) -> Array:
    """The candidate that Metropolis steps through them all lead to, from the first."""
    chosen, height = np.zeros(log_weights.shape[1:], dtype=int), log_weights[0]
    for number, offered in enumerate(log_weights[1:], 1):
        moves = offered + rng.standard_exponential(height.shape) > height
        chosen, height = np.where(moves, number, chosen), np.where(moves, offered, height)
    return chosen


def _blanked(column: Array, gap: Array) -> Array:
    column = column.copy()
    column[gap] = np.nan
    return column


def _standardised(features: Array) -> Array:
    """Centred, and with unit spread unless they are yes/no. Constant ones are dropped."""
    features = features[np.ptp(features, axis=1) > 0]
    is_yes_no = ((features == 0) | (features == 1)).all(axis=1)
    spread = np.where(is_yes_no, 1, features.std(axis=1))
    return (features - features.mean(axis=1, keepdims=True)) / spread[:, None]


def _complete_features(spec: ModelSpec, people: Incomplete) -> Array:
    """A constant, then the complete covariates, as the formula has them where it can."""
    design, columns, length = spec.design, people.frame.columns, len(people.weights)
    factors, rows = design.formula.factors, design.rows(columns, length)
    used = [
        {n for word in one for n in factors[word].variables} for one in design.factors_of_columns
    ]
    is_complete = [names.isdisjoint(people.gaps) for names in used]
    parts = [rows.matrix.T[is_complete]]
    covered = {n for names, kept in zip(used, is_complete, strict=True) if kept for n in names}
    in_offset = {name for part in design.formula.offsets for name in part.variables}
    if in_offset.isdisjoint(people.gaps):
        parts.append(rows.offset[None])
        covered |= in_offset
    for name in design.formula.variables:
        if name not in covered and name not in people.gaps:
            column = columns[name]
            if is_factor(column):
                parts.append(column.codes == np.unique(column.codes)[1:, None])
            else:
                parts.append(np.where(is_missing(column), np.nanmean(column), column)[None])
    return np.vstack([np.ones(length), _standardised(np.vstack(parts))])


def _outcome_features(spec: ModelSpec, people: Incomplete) -> Array:
    """For the auxiliary columns' models. A missing outcome is a category of its own."""
    outcome = people.frame.events / people.frame.people
    outcome = np.log1p(outcome) if spec.family.outcome == "count" else outcome
    filled = np.where(people.has_outcome, outcome, outcome[people.has_outcome].mean())
    return _standardised(np.array([filled, people.has_outcome]))
