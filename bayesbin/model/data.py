"""The part of a model that priors do not touch: its data, design and likelihood."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from bayesbin import limits
from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.columns import Columns, as_factor, coded_table, distinct, take
from bayesbin.design.formula import parse_formula
from bayesbin.design.frame import model_frame
from bayesbin.design.matrix import Design
from bayesbin.effects.case_control import CaseControl
from bayesbin.effects.interventions import Intervention, each_level, require_predictor
from bayesbin.effects.measures import Measure, measures_for
from bayesbin.effects.population import Population
from bayesbin.errors import BayesbinError, proportion
from bayesbin.families import Family, make_family
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.density import merge
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.naming import Namer
from bayesbin.inference.redundancy import refuse_redundant
from bayesbin.inference.scaling import Scaling
from bayesbin.inference.separation import separation_directions
from bayesbin.model.priors.bulk import Bulk
from bayesbin.model.priors.indicators import Indicators, is_two_valued

_AS_OBSERVED = Intervention()
_SHUFFLED = 4000


class ModelData:
    """Reads and checks everything that `Model` is given, apart from the priors."""

    def __init__(
        self,
        formula: str,
        data: Any,
        link: str | None,
        family: str,
        exposure: str | None,
        trials: str | None,
        weights: str | None,
        event: Any,
        case_control: bool,
        prevalence: float | None,
    ) -> None:
        self.family, self.family_name = make_family(family, link), family
        table, codes = coded_table(data)
        others = tuple(name for name in table.columns if name not in (trials, weights))
        parsed = parse_formula(formula, others)
        self.formula, self.link, self.exposure = parsed.text, self.family.link.name, exposure
        self.trials, self.weights, self.event = trials, weights, event
        self.case_control, self.prevalence = bool(case_control), prevalence
        self.frame = frame = model_frame(
            parsed, table, trials, weights, event, self.family.outcome, codes
        )
        self.design = design = Design(parsed, frame, self.family.auxiliary_name is not None)
        if exposure is not None:
            require_predictor(design, exposure)
        reserved = self.parameter_names[len(design.names) :]
        if clash := set(design.names) & {self.family.auxiliary_key, *reserved}:
            raise BayesbinError(f"The model has its own '{clash.pop()}'. Rename that column.")
        self._sampling_shift = self._case_control_shift()
        with numerical_work():
            # Yes/no outcomes add up. Other people merge only if they share an outcome too.
            apart = () if self.family.outcome == "binary" else (frame.events / frame.people,)
            first, place = distinct([*frame.columns.values(), *apart], len(frame.people))
            counts = [np.bincount(place, count) for count in (frame.events, frame.people)]
            self.distinct_columns, self.distinct_people = take(frame.columns, first), counts[1]
            rows, (events, people) = merge(
                self._fitted_rows(self.distinct_columns, len(first)),
                *counts,
                apart=tuple(y[first] for y in apart),
            )
            self.scaling = Scaling.of(rows, people, design.has_intercept)
            self.likelihood = Likelihood(self.family, self.scaling.rows(rows), events, people)
            refuse_redundant(design, rows.matrix, self.likelihood.rows.matrix)
            self._region = self._valid_region([])

    @classmethod
    def under(cls, family: Family, other: "ModelData") -> Self:
        """The people and design of `other`, shared and not read again, under another family.

        Both families must have the same kind of outcome.
        """
        data, likelihood = cls.__new__(cls), replace(other.likelihood, family=family)
        for name, value in vars(other).items():
            if not isinstance(getattr(cls, name, None), cached_property):
                vars(data)[name] = value
        vars(data).update(family=family, link=family.link.name, likelihood=likelihood)
        with numerical_work():
            vars(data)["_region"] = data._valid_region([])
        return data

    def _case_control_shift(self) -> float:
        """How far sampling by outcome raises the log odds, where the prevalence tells."""
        if not self.case_control:
            if self.prevalence is not None:
                raise BayesbinError("prevalence= is for case-control data. Add case_control=True.")
            return 0.0
        if self.link != "logit" or not self.design.has_intercept or self.design.groups:
            raise BayesbinError(
                "Case-control data need the logit link, an intercept and no varying terms: only "
                "then does sampling by outcome leave the slopes as they are."
            )
        if not 0 < (share := self.frame.events.sum() / self.frame.people.sum()) < 1:
            raise BayesbinError("Case-control data need both cases and controls.")
        if self.prevalence is None:
            return 0.0
        return special.logit(share) - special.logit(proportion("prevalence", self.prevalence))

    def _fitted_rows(self, columns: Columns, length: int) -> DesignMatrix:
        rows = self.design.rows(columns, length)
        return replace(rows, offset=rows.offset + self._sampling_shift)

    @cached_property
    def rows(self) -> DesignMatrix:
        """The design whose linear predictors the likelihood sees, one row for each row used."""
        return self._fitted_rows(self.frame.columns, len(self.frame.people))

    def rows_at_each_level(self, exposure: str | None) -> Iterator[DesignMatrix]:
        """Everyone's design rows at each of an exposure's levels; none for a continuous one."""
        interventions = [] if exposure is None else each_level(self.design, exposure)
        cells = len(interventions) * len(self.distinct_people) * len(self.design.names)
        limits.enforce(cells, limits.DESIGN_CELLS, "Levels x rows x columns", "Use the logit link.")
        return map(self.rows_under, interventions)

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
            name: column[rng.choice(len(shares), _SHUFFLED, p=shares)]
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
        variables = [columns[n] for n in design.formula.contrastable if design.is_numeric(n)]
        made = design.factor_values(columns)
        terms = [made[word] for word, part in design.formula.factors.items() if not part.factored]
        return Bulk.of(
            self.distinct_people, continuous(variables), continuous(terms), self.indicators
        )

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

    @property
    def sampling_by_outcome(self) -> CaseControl | None:
        if self.prevalence is None:
            return None
        return CaseControl(self.rows, self.frame.events, self.frame.people, self.prevalence)

    def _valid_region(self, extra_rows: list[DesignMatrix]) -> ValidRegion | None:
        if self.link != "logit" and any(g.columns != ["Intercept"] for g in self.design.groups):
            raise BayesbinError("Varying slopes need the logit link. Here, write (1 | group).")
        if not self.family.link.bounded:
            return None
        rows = self.likelihood.rows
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

    def require_risks(self) -> None:
        if self.case_control and self.prevalence is None:
            raise BayesbinError(
                "Case-control data identify only the conditional odds ratio, which "
                "conditional_effects() gives. For risks, RD, RR or the marginal OR, give the "
                "outcome's prevalence= in the population."
            )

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
    def size_columns(self) -> list[str]:
        """The columns that say how many people a row stands for."""
        formula = self.design.formula
        in_cbind = formula.outcome_columns if len(formula.outcome) > 1 else ()
        return [*in_cbind, *filter(None, [self.trials, self.weights])]

    def population(self) -> Population:
        """The people whom risks are averaged over by default."""
        self.require_risks()
        return Population.of(self.frame, self.prevalence)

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
    def title(self) -> str:
        return f"{self.family.title} regression, {self.link} link"

    @property
    def facts(self) -> dict[str, str]:
        """What a printed result states about the model and its data."""
        design, references = self.design, self.design.references
        if self.exposure and design.is_numeric(self.exposure) and design.levels(self.exposure):
            references[self.exposure] = design.level_names(self.exposure)[0]
        facts = {"Formula": self.formula, **self.frame.facts}
        if references:
            facts["Reference"] = ", ".join(
                f"{name} = {level}" for name, level in references.items()
            )
        if design.groups:
            facts["Groups"] = ", ".join({f"{g.name}: {len(g.levels):,}": 0 for g in design.groups})
        if self.case_control:
            facts["Design"] = "case-control; " + (
                "the intercept reflects the sampling, not the risk"
                if self.prevalence is None
                else f"corrected to a prevalence of {self.prevalence:g}"
            )
        return facts
