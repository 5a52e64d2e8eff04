"""Chained imputation that is compatible with the model of interest.

The incomplete covariates are put in order, and each is modelled given those before it. Then come
the outcome and the auxiliary columns. A missing value is drawn from the product of these models.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Columns, is_factor, is_missing, take
from bayesbin.design.frame import ModelFrame
from bayesbin.model.imputation.conditionals import Conditional, Continuous, Levels, drawn_level
from bayesbin.model.imputation.outcome import OutcomeModel
from bayesbin.model.imputation.regressions import gram
from bayesbin.model.imputation.variables import Variable
from bayesbin.model.spec import ModelSpec

_LARGE_SUBGROUP = 20
_PROPOSALS, _NEIGHBOURS = 2, 3
_FIRST_FITS = 4  # enough for a model's variance and priors to catch up with its coefficients
_CASES_PER_FEATURE = 10
_SLIGHT = 0.3  # of a standard error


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


class ImputationChains:
    """Several chains, which advance together."""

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
        covariates.sort(key=lambda v: len(v.gaps))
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

        def conditional(variable: Variable, place: int) -> Conditional:
            own, kind = (
                slice(*ends[place : place + 2]),
                Levels if variable.has_levels else Continuous,
            )
            made = kind(variable, own, np.arange(own.start), groupings, count, rng)
            self._features[:, own] = variable.features[:, made.codes].swapaxes(0, 1)
            return made

        self.covariates = [conditional(v, j) for j, v in enumerate(covariates)]
        self._models = self.covariates + [
            conditional(v, j) for j, v in enumerate(helpers, len(widths) - 1)
        ]
        self._watched = np.arange(ends[0], last), np.arange(last + len(outcome))
        self._is_gap = np.array([one.variable.codes < 0 for one in self._models])
        self._lack_several = np.flatnonzero(self._is_gap.sum(axis=0) > 1)
        counts = frame.events, frame.people * people.has_outcome, people.weights
        self._outcome = OutcomeModel(spec, *counts, people.clusters, frame.columns, count)
        self._incomplete = np.flatnonzero(np.any(list(people.gaps.values()), axis=0))
        # A yes/no outcome says little about any one value, so most proposals are accepted. A count
        # or a measurement can pin a value down, and needs short steps too.
        self._reaches = () if frame.is_binary else (0.7, 0.2, 0.05)
        self._tiled: dict[tuple[str | None, int, int], Columns] = {}
        self._start()

    def _start(self) -> None:
        """Fill the gaps in order, from regressions on the complete cases."""
        for place, one in enumerate(self._models):
            is_case = ~self._is_gap[: place + 1].any(axis=0)
            if is_case.sum() < _CASES_PER_FEATURE * len(one.reads):
                is_case = ~self._is_gap[place]
            weights = self._weights * is_case
            products = gram(self._features, weights)
            for _ in range(_FIRST_FITS):
                one.update(self._features, products, weights, self._rng)
            eta = one.eta(self._features[..., one.gaps], one.gaps)
            one.move_to(one.drawn(eta, self._rng), self._features)
        self._products = gram(self._features, self._weights)

    def sweep(self) -> None:
        self._outcome.read(self._values(None, self._incomplete, 1), self._incomplete)
        self._outcome.update(self._rng)
        for one in self._models:
            one.update(self._features, self._products, self._weights, self._rng)
        for place, one in enumerate(self._models):
            if len(one.gaps):
                self._redraw(one, self._models[place + 1 :])
        if len(self._lack_several):
            self._redraw_together()
        self._products = gram(self._features, self._weights)

    def summaries(self) -> Array:
        """By chain, the outcome's parameters and the imputed covariates' means and correlations.

        The last two carry a little noise, which hides any movement that is slight beside their
        standard errors. A contrast of each continuous covariate's imputed values has none, so that
        it shows values that only creep.
        """
        imputed, others = self._watched
        sizes = np.sqrt(self._products.diagonal(axis1=1, axis2=2)) + 1e-9
        scaled = self._products[:, imputed[:, None], others] * np.sqrt(self._weights.sum())
        scaled = (scaled / sizes[:, imputed, None] / sizes[:, None, others]).reshape(
            self._count, -1
        )
        contrasts = [
            one.states @ (-1.0) ** np.arange(len(one.gaps))[:, None]
            for one in self.covariates
            if isinstance(one, Continuous)
        ]
        return np.hstack([self._outcome.theta, self._rng.normal(scaled, _SLIGHT), *contrasts])

    def _values(self, name: str | None, rows: Array, copies: int) -> Columns:
        """The predictors but one, by copy, chain and row."""
        if (key := (name, len(rows), copies)) not in self._tiled:
            self._tiled[key] = take(self._columns, np.tile(rows, copies * self._count))
        return self._tiled[key] | {
            one.variable.name: one.variable.values[np.tile(one.codes[:, rows].ravel(), copies)]
            for one in self.covariates
            if one.variable.name != name
        }

    def _redraw(self, one: Conditional, dependants: list[Conditional]) -> None:
        """New values for one variable's gaps. `dependants` are the models that read it."""
        rows = one.gaps
        features = self._features[..., rows]
        if isinstance(one, Continuous):
            chosen = self._moved(one, dependants, features)
        else:
            assert isinstance(one, Levels)
            log_odds = one.log_odds(one.eta(features, rows))
            codes = np.broadcast_to(np.arange(len(log_odds))[:, None, None], log_odds.shape)
            support = self._support(one, dependants, features, codes)
            chosen = drawn_level(log_odds + support, self._rng)
        one.move_to(chosen, self._features)

    def _redraw_together(self) -> None:
        """Offer each person new values for all their gaps, drawn in order from the models.

        One at a time, values that nearly determine each other would hold each other still. What is
        known of the person decides whether the offer is taken.
        """
        rows = self._lack_several
        present = self._features[..., rows]
        offered, support = present.copy(), np.zeros((2, self._count, len(rows)))
        offers: list[tuple[Conditional, Array, Array]] = []
        columns = self._values(None, rows, 2)
        for one, is_gap in zip(self._models, self._is_gap[:, rows], strict=True):
            eta = one.eta(offered, rows)
            if offers and not is_gap.all():
                both = np.stack([one.eta(present, rows), eta], axis=1)
                support += np.where(is_gap, 0, one.log_density(both, rows))
            states = one.drawn(eta[..., is_gap], self._rng)
            offered[:, one.own, is_gap] = one.features_at(states).swapaxes(0, 1)
            offers.append((one, is_gap, states))
            if one in self.covariates:
                codes = np.tile(one.codes[:, rows], (2, 1, 1))
                codes[1][:, is_gap] = one.codes_at(states)
                columns[one.variable.name] = one.variable.values[codes.ravel()]
        support += self._outcome.log_likelihood(columns, rows, 2)
        is_taken = _accepted(support, self._rng) == 1
        for one, is_gap, states in offers:
            places, chosen = one.gaps.searchsorted(rows[is_gap]), one.states.copy()
            chosen[:, places] = np.where(is_taken[:, is_gap], states, chosen[:, places])
            one.move_to(chosen, self._features)

    def _support(
        self, one: Conditional, dependants: list[Conditional], features: Array, states: Array
    ) -> Array:
        """By candidate, chain and gap, the log-likelihood of the outcome and the `dependants`."""
        variable, rows, found = one.variable, one.gaps, np.zeros(states.shape)
        if dependants:
            changes = one.features_at(states) - features[:, one.own].swapaxes(0, 1)[:, None]
        for other in dependants:
            moves = np.einsum("lcf,fkcr->lkcr", other.coefficients[..., one.own], changes)
            found += other.log_density(other.eta(features, rows)[:, None] + moves, rows)
        if one in self.covariates:
            columns = self._values(variable.name, rows, len(states))
            columns[variable.name] = variable.values[one.codes_at(states).ravel()]
            found += self._outcome.log_likelihood(columns, rows, len(states))
        return found

    def _moved(self, one: Continuous, dependants: list[Conditional], features: Array) -> Array:
        """Steps on the variable's normal scale, where each place stands for the nearest value."""
        rows, rng = one.gaps, self._rng
        precision, total = 1 / one.variance, one.eta(features, rows)[0] / one.variance
        # Normal dependants go into the proposal, which a close proxy would else defeat.
        folded = [d for d in dependants if isinstance(d, Continuous) and not one.variable.is_heaped]
        for other in folded:
            slope = other.coefficients[0][:, one.own]
            rest = other.eta(features, rows)[0] - slope * features[:, one.own.start]
            precision = precision + slope**2 / other.variance
            total += slope * (other.target[:, rows] - rest) / other.variance
        mean, sd = total / precision, precision**-0.5
        support = partial(self._support, one, [d for d in dependants if d not in folded], features)

        proposed = mean + sd * rng.standard_normal((_PROPOSALS, *mean.shape))
        places = np.concatenate([one.states[None], proposed])
        chosen = _accepted(support(places), rng)
        for reach in self._reaches if one in self.covariates else ():
            # Scattered about a random centre, so that the present place is just one of them.
            steps = reach * sd * rng.standard_normal((1 + _NEIGHBOURS, *mean.shape))
            places = np.take_along_axis(places, chosen[None], 0) + steps - steps[0]
            chosen = drawn_level(support(places) - ((places - mean) / sd) ** 2 / 2, rng)
        return np.take_along_axis(places, chosen[None], 0)[0]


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
