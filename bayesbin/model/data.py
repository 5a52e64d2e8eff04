"""What a table gives under a formula and a family: its rows, likelihood and valid region."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bayesbin import limits
from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.columns import Column, Columns, as_factor, distinct, is_missing, take
from bayesbin.design.frame import ModelFrame
from bayesbin.design.matrix import Design
from bayesbin.design.sampling import SamplingDesign
from bayesbin.effects.interventions import Intervention, each_level
from bayesbin.effects.measures import Measure, measures_for
from bayesbin.errors import BayesbinError
from bayesbin.families import Family
from bayesbin.inference.conditional_likelihood import ConditionalLikelihood
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.density import LogPosterior, merge
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.mle import maximise_likelihood
from bayesbin.inference.naming import Namer, VariableNames
from bayesbin.inference.redundancy import refuse_redundant
from bayesbin.inference.sandwich import InfluenceFunctions, scores
from bayesbin.inference.scaling import Scaling
from bayesbin.inference.separation import separation_directions
from bayesbin.inference.survey_likelihood import adjusted_likelihood
from bayesbin.model.bulk import Bulk
from bayesbin.model.indicators import Indicators, is_two_valued
from bayesbin.priors.joint import JointPrior

_AS_OBSERVED = Intervention()
_SHUFFLED = 4000
_MOST_SLOPE_VALUES = 2000  # each is a bound on a new group's effects, in every draw


@dataclass(frozen=True, eq=False)
class ModelData:
    sampling: SamplingDesign
    design: Design
    exposure: str | None  # at each of whose levels the risks are kept valid
    distinct_columns: Columns  # one row for each distinct kind of person
    distinct_people: Array
    scaling: Scaling
    likelihood: Likelihood

    def __post_init__(self) -> None:
        reserved = {self.family.auxiliary_key, *self.parameter_names[len(self.design.names) :]}
        if clash := reserved.intersection(self.design.names):
            raise BayesbinError(f"The model has its own '{clash.pop()}'. Rename that column.")
        self.region()  # so that a model without one is refused at once

    @classmethod
    @numerical_work()
    def of(
        cls,
        sampling: SamplingDesign,
        design: Design,
        family: Family,
        exposure: str | None,
        scaling: Scaling | None = None,
    ) -> "ModelData":
        """The `scaling` is learnt from these rows, unless it is given."""
        frame, is_first = sampling.frame, scaling is None
        # Yes/no outcomes add up. Other people merge only if they share an outcome too.
        apart = () if family.outcome == "binary" else (frame.events / frame.people,)
        first, place = distinct([*frame.columns.values(), *apart], len(frame.people))
        counts = [np.bincount(place, count) for count in sampling.weighted_counts]
        columns = take(frame.columns, first)
        rows = design.rows(columns, len(first)).affine(plus=sampling.log_odds_shift)
        if sampling.sets is None:
            rows, (events, people) = merge(rows, *counts, apart=tuple(y[first] for y in apart))
            scaling = scaling or Scaling.of(rows, people, design.has_intercept)
            likelihood = Likelihood(family, scaling.rows(rows), events, people)
        else:
            scaling = scaling or Scaling.of(rows, counts[1], False)
            (events, people), sets = counts, sampling.sets[first]
            likelihood = ConditionalLikelihood.of(family, scaling.rows(rows), events, people, sets)
        if is_first:
            refuse_redundant(design, rows.matrix, likelihood.rows.matrix)
        return cls(sampling, design, exposure, columns, counts[1], scaling, likelihood)

    def under(self, family: Family) -> "ModelData":
        return replace(self, likelihood=replace(self.likelihood, family=family))

    @property
    def frame(self) -> ModelFrame:
        return self.sampling.frame

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @cached_property
    def rows(self) -> DesignMatrix:
        """The design whose linear predictors the likelihood sees, one row for each row used."""
        rows = self.design.rows(self.frame.columns, len(self.frame.people))
        return rows.affine(plus=self.sampling.log_odds_shift)

    def rows_at_each_level(self, exposure: str | None) -> Iterator[DesignMatrix]:
        """Everyone's design rows at each of an exposure's levels; none for a continuous one.

        Nor any for one that is given to whole groups. To keep each group valid in the arm that it
        never had would let the group nearest the boundary decide the effect.
        """
        interventions = []
        if exposure is not None and not any(self.is_given_to_groups(exposure)):
            interventions = each_level(self.design, exposure)
        cells = len(interventions) * len(self.distinct_people) * len(self.design.names)
        limits.enforce(cells, limits.DESIGN_CELLS, "Levels x rows x columns", "Use the logit link.")
        return map(self.rows_under, interventions)

    def is_given_to_groups(self, name: str) -> list[bool]:
        """For each varying term, whether everyone in a group has one value of this variable."""
        columns, length = self.distinct_columns, len(self.distinct_people)
        return [
            len(distinct([columns[n] for n in (*group.variables, name)], length)[0])
            == len(group.levels)
            for group in self.design.groups
        ]

    def rows_under(self, intervention: Intervention) -> DesignMatrix:
        """The design of each distinct kind of person, after a change."""
        length = len(self.distinct_people)
        return self.design.rows(
            intervention.apply(self.design, self.distinct_columns, length), length
        )

    @property
    def distinct_rows(self) -> DesignMatrix:
        return self.rows_under(_AS_OBSERVED)

    def shuffled_rows(self) -> DesignMatrix:
        """People whose variables are drawn independently, which fills the empty cells."""
        rng, shares = np.random.default_rng(0), self.distinct_people / self.distinct_people.sum()
        drawn = {
            name: _filled(column)[rng.choice(len(shares), _SHUFFLED, p=shares)]
            for name, column in sorted(self.distinct_columns.items())
        }
        return self.design.rows(drawn, _SHUFFLED)

    def mean_row(self, intervention: Intervention = _AS_OBSERVED) -> Array:
        """The design's column means over the fitted people, after a change."""
        return self.rows_under(intervention).mean(self.distinct_people).matrix[0]

    def standardised_mean_row(self, intervention: Intervention) -> Array:
        """The same for all the standardised parameters, the groups' effects included."""
        rows, row = self.rows_under(intervention), np.zeros(self.design.layout.size)
        mean = self.scaling.rows(rows.mean(self.distinct_people)).matrix[0]
        row[: len(mean)], shares = mean, self.distinct_people / self.distinct_people.sum()
        for place, loading in rows.groups:
            row += np.bincount(place, shares * loading, len(row))
        return row

    def uncentred(self, interventions: Array) -> Array:
        """Changes of the coefficients, from ones whose intercept is at the columns' means."""
        return (interventions * self.scaling.spread) @ self.scaling.linear

    def level_codes(self, name: str) -> Array:
        """For each distinct kind of person, the place of their level among a variable's."""
        return as_factor(self.distinct_columns[name]).set_categories(self.design.levels(name)).codes

    def level_shares(self, name: str, weights: Array) -> Array:
        return np.bincount(self.level_codes(name), weights) / weights.sum()

    def columns_of(self, name: str) -> tuple[Array, Array]:
        """Which columns a variable enters alone, and which with other variables."""
        factors = self.design.formula.factors
        variables = [
            {variable for word in column for variable in factors[word].variables}
            for column in self.design.factors_of_columns
        ]
        enters = np.array([name in some for some in variables])
        alone = np.array([len(some) == 1 for some in variables])
        return enters & alone, enters & ~alone

    @cached_property
    def constant(self) -> Array | None:
        """The coefficients that give everyone a linear predictor of 1, if any do."""
        if self.design.has_intercept:
            return np.eye(len(self.design.names))[0]
        if self.sampling.sets is not None:
            return None
        if self.design.baselines:
            return 1.0 * np.isin(self.design.names, self.design.baselines)
        matrix = self.likelihood.rows.matrix
        found = np.linalg.lstsq(matrix, np.ones(len(matrix)))[0]
        is_spanned = np.abs(matrix @ found - 1).max() < 1e-8
        return found * (np.abs(found) > 1e-8) / self.scaling.spread if is_spanned else None

    @property
    def slopes(self) -> Array:
        """The columns other than the intercept, or than one that stands in for it."""
        places = np.arange(len(self.design.names))
        return places if self.constant is None else np.delete(places, self.constant.nonzero()[0][0])

    @cached_property
    def indicators(self) -> Indicators:
        columns = [self.design.factors_of_columns[place] for place in self.slopes]
        return Indicators(columns, self.design.factor_values(self.distinct_columns))

    @cached_property
    def bulk(self) -> Bulk:
        def continuous(columns: Iterable[Any]) -> list[Array]:
            numbers = (c for c in columns if c.dtype.kind == "f" and c.ndim == 1)
            return [column for column in numbers if not is_two_valued(column) and np.ptp(column)]

        design, columns = self.design, self.distinct_columns
        variables = [
            _filled(columns[n]) for n in design.formula.contrastable if design.is_numeric(n)
        ]
        made = design.factor_values(columns)
        terms = [made[word] for word, part in design.formula.factors.items() if not part.factored]
        return Bulk.of(
            self.distinct_people, continuous(variables), continuous(terms), self.indicators
        )

    def log_likelihood(self, extra_rows: DesignMatrix | None = None) -> LogPosterior:
        """As a log posterior under flat priors."""
        design, flat = self.design, JointPrior.flat_on(self.design.layout.with_priors)
        region = self.region(extra_rows)
        return LogPosterior(self.likelihood, flat, region, design.has_intercept, design.layout)

    @cached_property
    def levels_in_one_psu(self) -> dict[str, str]:
        """By variable, a level whose people all come from one of a survey's clusters."""
        survey, found = self.sampling.survey, {}
        for name in (
            () if survey is None or survey.psu is None else self.design.formula.contrastable
        ):
            if (levels := self.design.levels(name)) is not None:
                assert survey is not None and survey.psu is not None
                codes = as_factor(self.frame.columns[name]).set_categories(levels).codes + 1
                psus = np.bincount(codes[distinct([codes, survey.psu], len(codes))[0]])[1:]
                if (psus == 1).any():
                    found[name] = self.design.level_names(name)[(psus == 1).argmax()]
        return found

    @cached_property
    def likelihood_for_posterior(self) -> Likelihood:
        """A survey's weighted likelihood must have its design's spread before it meets a prior."""
        if (survey := self.sampling.survey) is None:
            return self.likelihood
        with numerical_work():
            maximum = maximise_likelihood(self.log_likelihood(), self.separation_directions)
            unchanged = np.eye(len(maximum.theta))[:, : len(self.design.names)]
            covariance = self.scores(self.sampling, maximum.theta, unchanged, "model").covariance
            kish = np.average(survey.weights**2, weights=self.frame.people)
            # A likelihood with t's tails would let a prior on other slopes narrow every interval.
            widening = (special.stdtrit(survey.df, 0.975) / special.ndtri(0.975)) ** 2
            return adjusted_likelihood(maximum, covariance, kish, widening)

    def scores(
        self, sampling: SamplingDesign, theta: Array, root: Array, covariance: str
    ) -> InfluenceFunctions:
        rows, family = self.scaling.rows(self.rows), self.likelihood.family_at(theta)
        return scores(sampling, rows, family, theta, root, covariance)

    @cached_property
    def _region(self) -> ValidRegion | None:
        return self._valid_region([])

    def region(self, extra_rows: DesignMatrix | None = None) -> ValidRegion | None:
        """Where the observed rows, the exposure's and any others all have valid risks."""
        return self._region if extra_rows is None else self._valid_region([extra_rows])

    def constrains_more(self, rows: DesignMatrix | None) -> bool:
        """Whether any of these rows is not among those that the model keeps valid anyway."""
        own, wider = self.region(), self.region(rows)
        return own is not None and wider is not None and len(wider.rows) > len(own.rows)

    def valid_rows(self, extra_rows: DesignMatrix | None) -> DesignMatrix | None:
        """The rows of `region`, on the data's own scale."""
        region = self.region(extra_rows)
        return None if region is None else self.scaling.unscaled(region.rows)

    @numerical_work()
    def _valid_region(self, extra_rows: list[DesignMatrix]) -> ValidRegion | None:
        if not self.family.link.bounded:
            return None
        rows = self.likelihood.rows
        if rows.groups:
            patterns = np.unique(np.column_stack([x for _, x in rows.groups]), axis=0)
            if len(patterns) > _MOST_SLOPE_VALUES:
                raise BayesbinError(
                    f"Under the {self.family.link.name} link, the variables with varying slopes "
                    f"may take {_MOST_SLOPE_VALUES:,} different values, and here they take "
                    f"{len(patterns):,}. Round them, or use the logit link."
                )
        # Everyone at each level of the exposure includes everyone as observed.
        parts = list(map(self.scaling.rows, self.rows_at_each_level(self.exposure))) or [rows]
        parts += map(self.scaling.rows, extra_rows)
        if len(parts) > 1:
            rows = DesignMatrix.stack(parts)
            parts.clear()  # a million rows leave no memory to spare
            rows, _ = merge(rows)
        return ValidRegion.of(self.family.link, rows, self.design.has_intercept, self.design.layout)

    @cached_property
    def separation_directions(self) -> Array:
        with numerical_work():
            return separation_directions(self.likelihood)

    @property
    def gives_rates(self) -> bool:
        """Whether effects are for each unit of the person-time whose log is the offset."""
        return self.family.outcome == "count" and bool(self.design.formula.offsets)

    @property
    def measures(self) -> dict[str, Measure]:
        """What `effects()` reports: two levels, their difference, then their ratios."""
        return measures_for(
            self.family.outcome, self.gives_rates, bool(self.frame.events.min() < 0)
        )

    @property
    def parameter_names(self) -> list[str]:
        """The coefficients, the family's second parameter, the group SDs and their correlations."""
        groups, auxiliary = self.design.groups, filter(None, [self.family.auxiliary_name])
        sds = [name for group in groups for name in group.sd_names]
        return [
            *self.design.names,
            *auxiliary,
            *sds,
            *(n for g in groups for n in g.correlation_names),
        ]

    def reported(self, parameters: Array) -> Array:
        """The values of `parameter_names`, from rows of the parameters as they are held."""
        layout = self.design.layout
        values = parameters[:, : layout.with_priors].copy()
        auxiliary = slice(layout.coefficients, layout.ungrouped)
        values[:, auxiliary] = self.family.reported_auxiliary(np.exp(values[:, auxiliary]))
        for term in layout.terms:
            values[:, term.log_sd] = np.exp(values[:, term.log_sd])
            for place, correlation in zip(
                term.correlation, term.correlations(parameters), strict=True
            ):
                values[:, place] = correlation
        return values

    def pointwise_log_likelihood(self, parameters: Array, rows: Array | slice) -> Array:
        """For rows of the parameters, the log-likelihood of some of the rows used."""
        family = self.likelihood.family_at(parameters)
        counts = self.frame.events[rows], self.frame.people[rows]
        eta = self.rows[rows].eta(parameters)
        return family.kernel(eta, *counts, NUMPY) + family.constant(*counts)

    @property
    def outcome_name(self) -> str:
        """A name for the outcome that PyMC and netCDF accept."""
        return Namer()(self.design.formula.outcome_columns[0])

    @property
    def variable_names(self) -> VariableNames:
        scalars = self.parameter_names[len(self.design.names) :]
        return VariableNames.of(scalars, self.design.groups, self.outcome_name)


def _filled(column: Column) -> Column:
    """With a typical value wherever the formula does without one, as ifelse() may."""
    if not (gaps := is_missing(column)).any() or gaps.all():
        return column
    (known,) = np.nonzero(~gaps)
    typical = known[column[known].argsort()[len(known) // 2]]
    return column[np.where(gaps, typical, np.arange(len(column)))]
