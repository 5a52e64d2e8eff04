"""Solutions of a model with imputations: each completed table is fitted, and the answers pooled."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work, tracked
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.pooling import Rubin, missing_information, pooled_draws, pooled_estimates
from bayesbin.effects.uncertainty import Draws, Uncertain
from bayesbin.errors import BayesbinError, require_option
from bayesbin.inference.pressure import Pressure
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.inference.sandwich import InfluenceFunctions
from bayesbin.links import LINKS, Link
from bayesbin.model.imputation.imputing import compatible
from bayesbin.model.imputation.tables import imputations_of, table_spec, with_everyone
from bayesbin.model.solutions.likelihood_maximum import LikelihoodMaximum, MleOptions
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.model.solutions.solution import Solution
from bayesbin.model.solutions.table_draws import sample_tables, table_seed
from bayesbin.model.spec import ModelSpec

# From one table's solution, of which only the model is read, rows whose risks must be valid.
type Need = Callable[[Solution], list[DesignMatrix]]

_LEAST_DRAWS = 4  # from each table


@dataclass(frozen=True, eq=False)
class EstimandOfTables(Estimand):
    """That of the first completed table, which can be posed again for the people of any other."""

    pose: Callable[[Solution], Estimand] = field(kw_only=True)

    @classmethod
    def of(cls, first: Estimand, pose: Callable[[Solution], Estimand]) -> "EstimandOfTables":
        return cls(**_fields_of(first, Estimand), pose=pose)

    def in_table(self, table: Solution) -> Estimand:
        own = self.pose(table)
        if [s.labels for s in own.strata] != [s.labels for s in self.strata]:
            raise BayesbinError(
                "Some of these subgroups are empty in some of the completed tables, so they cannot "
                "be pooled. Ask for larger subgroups."
            )
        return replace(own, link=self.link, origin=None if self.origin is None else own.origin)


def in_table(estimand: Estimand, table: Solution) -> Estimand:
    """A plain estimand is about the same people whichever table answers."""
    return estimand.in_table(table) if isinstance(estimand, EstimandOfTables) else estimand


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Solution):
    """Its `spec` holds the first completed table, and its `extra_rows` are that table's."""

    needs: tuple[Need, ...] = field(default=(), kw_only=True)

    @property
    @abstractmethod
    def numbers(self) -> list[int]:
        """Of the tables that have a say."""

    @abstractmethod
    def _of_table(self, number: int, spec: ModelSpec, rows: DesignMatrix | None) -> Solution: ...

    @abstractmethod
    def pool(self, answers: list[Uncertain]) -> Uncertain:
        """From the answer of each of the `numbers`."""

    @abstractmethod
    def split(self, pooled: Uncertain) -> Sequence[Uncertain]:
        """The inverse of `pool`."""

    @abstractmethod
    def missing_information(self, values: Uncertain, scale: Link = LINKS["identity"]) -> Array:
        """The fraction of each pooled quantity's variance that is owed to the missing values."""

    @property
    @abstractmethod
    def first_table(self) -> Solution:
        """A whole fit of that table alone, for checks, which need known covariates."""

    @abstractmethod
    def _refitted(self, spec: ModelSpec) -> Self: ...

    def _solve(self, spec: ModelSpec, extra_rows: DesignMatrix | None) -> Self:
        return (self if spec.family.link.bounded else replace(self, needs=()))._refitted(spec)

    def refit(self, spec: ModelSpec, rows: DesignMatrix | None = None) -> Self:
        needing = self if rows is None else self.needing(partial(_same_rows, rows))
        return Solution.refit(needing, spec)

    def needing(self, need: Need) -> Self:
        """The same, but for the further rows that a `refit` will keep valid in each table."""
        return replace(self, needs=(*self.needs, need))

    def _kept_valid(self, everyone: ModelSpec) -> DesignMatrix | None:
        if not self.needs:
            return None
        posed_on = replace(self, spec=everyone, extra_rows=None)
        rows = [some for need in self.needs for some in need(posed_on)]
        return DesignMatrix.stack(rows) if rows else None

    def _to_fit(self, spec: ModelSpec, number: int) -> tuple[ModelSpec, DesignMatrix | None]:
        own = table_spec(spec, number, to_pose=bool(self.needs))
        return own, self._kept_valid(with_everyone(spec, own, number)) if self.needs else None

    def _table(self, number: int) -> Solution:
        own = table_spec(self.spec, number, to_fit=bool(self._separation.size))
        everyone = with_everyone(self.spec, own, number)
        return self._of_table(number, everyone, self._kept_valid(everyone))

    def tables(self) -> Iterator[Solution]:
        """Each table's own solution, for averaging over its people. None is kept."""
        return map(self._table, self.numbers)

    @property
    def with_everyone(self) -> Self:
        """For posing an estimand, whose population includes those without an outcome."""
        return replace(self, spec=with_everyone(self.spec, self.spec, 0))

    def over_tables(
        self, estimand: Estimand, answer: Callable[[Solution, Estimand], Uncertain]
    ) -> Uncertain:
        """Each table answers with its own coefficients, for its own people."""

        def of(table: Solution) -> Uncertain:
            return answer(table, in_table(estimand, table))

        return self.pool(tracked(map(of, self.tables()), "Averaging", len(self.numbers)))

    def answer(self, estimand: Estimand, work: int = 0) -> Uncertain:
        return self.over_tables(estimand, lambda table, own: table.answer(own, work))

    @cached_property
    def in_population(self) -> Any:
        if self.case_control is None:
            return self.coefficients
        return self.pool([table.in_population for table in self.tables()])

    def _with_missing_information(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(fmi=self.missing_information(self.reported))


def _same_rows(rows: DesignMatrix, table: Solution) -> list[DesignMatrix]:
    return [rows]


def _fields_of(record: object, kind: type) -> dict[str, Any]:
    return {one.name: getattr(record, one.name) for one in fields(kind)}


@dataclass(frozen=True, eq=False, repr=False)
class PooledSample(Pooled, PosteriorSample):
    """The posterior is the mixture of the tables' posteriors."""

    # By a draw's first coefficient, so that the draws may be resampled as any posterior's are.
    table_of: Mapping[float, int] = field(default_factory=dict, kw_only=True)

    @classmethod
    def of_tables(cls, spec: ModelSpec, settings: Settings) -> "PooledSample":
        unjudged: Any = None
        return cls(spec, Draws(np.empty(0)), None, Run(settings, unjudged, {}))._refitted(spec)

    @numerical_work()
    def _refitted(self, spec: ModelSpec) -> Self:
        spec, settings = compatible(spec, uses_priors=True), self.run.settings
        count, (first, rows) = imputations_of(spec).count, self._to_fit(spec, 0)
        if settings.total < _LEAST_DRAWS * count:
            raise BayesbinError(
                f"{settings.total:,} draws are too few to share among {count:,} completed tables. "
                "Ask for more draws=."
            )
        stored = settings.total * spec.design.layout.size
        limits.enforce(
            stored, limits.DRAWS_TIMES_COEFFICIENTS, "Draws x parameters", "Ask for fewer."
        )
        owners = np.arange(settings.total) * count // settings.total
        if count == 1:
            alone = PosteriorSample.of(first, settings, rows, False)
            points, run = alone.coefficients.points, alone.run
        else:
            points, run = sample_tables(spec, partial(self._to_fit, spec), owners, settings)
        points.flags.writeable = False
        found: dict[str, Any] = {
            "coefficients": Draws(points, settings.chains),
            "run": run,
            "extra_rows": rows,
        }
        return replace(self, spec=spec, table_of=owners_by_draw(points, owners), **found)

    @cached_property
    def owners(self) -> Array:
        """Each draw's table."""
        return np.array([self.table_of[key] for key in self.coefficients.points[:, 0].tolist()])

    @property
    def numbers(self) -> list[int]:
        return np.unique(self.owners).tolist()

    def _of_table(self, number: int, spec: ModelSpec, rows: DesignMatrix | None) -> PosteriorSample:
        settings = replace(self.run.settings, seed=table_seed(self.random_seed, number))
        draws = Draws(self.coefficients.points[self.owners == number])
        return PosteriorSample(spec, draws, rows, replace(self.run, settings=settings))

    def pool(self, answers: list[Uncertain]) -> Draws:
        return pooled_draws(answers, self.owners, self.run.settings.chains)

    def split(self, pooled: Uncertain) -> list[Draws]:
        return [Draws(pooled.points[self.owners == number]) for number in self.numbers]

    def missing_information(self, values: Uncertain, scale: Link = LINKS["identity"]) -> Array:
        return missing_information(values, self.owners, scale)

    @cached_property
    def first_table(self) -> PosteriorSample:
        return PosteriorSample.of(
            table_spec(self.spec, 0), self.run.settings, self.extra_rows, False
        )

    @cached_property
    def pressure(self) -> Pressure:
        if not self.spec.family.link.bounded:
            return Pressure.NONE
        number = self.numbers[0]
        return self._of_table(number, *self._to_fit(self.spec, number)).pressure

    def predicts_worse(self, refit: Solution, logit: Solution) -> bool:
        """On one table, since tables that were imputed under two links hold different data."""
        assert isinstance(refit, PooledSample)
        return self.first_table.predicts_worse(refit.first_table, self.first_table.under_logit)

    @property
    def cautions(self) -> tuple[str, ...]:
        return *super().cautions, *imputations_of(self.spec).cautions

    def notes_on(self, estimand: Estimand, averages: Uncertain) -> list[str]:
        note = (
            "The tables were imputed without your priors, which therefore have somewhat less say "
            "than they would with missing='impute'."
        )
        return [note] * bool(imputations_of(self.spec).is_supplied and self.spec.combinations.given)

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        return self._with_missing_information(super().summary(ci_prob))

    @property
    def heading(self) -> tuple[str, dict[str, str]]:
        title, facts = super().heading
        if (count := imputations_of(self.spec).count) > 1:
            facts["Pooling"] = f"the draws are shared among {count:,} completed tables; {_FMI}"
        return title, facts


_FMI = "fmi is the fraction of missing information"


def owners_by_draw(points: Array, owners: Array) -> dict[float, int]:
    return dict(zip(points[:, 0].tolist(), owners.tolist(), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class _MaximumWithEveryone(LikelihoodMaximum):
    """Its sample includes people without an outcome, who have no effect on the coefficients."""

    has_outcome: Array = field(kw_only=True)

    @cached_property
    def _influence(self) -> InfluenceFunctions:
        units = super()._influence
        if units.effect is None:
            return units
        return replace(units, effect=units.effect * self.has_outcome[units.row, None])


@dataclass(frozen=True, eq=False, repr=False)
class PooledMaximum(Pooled, LikelihoodMaximum):
    """Pooled by Rubin's rules. The fields that describe one maximum are the first table's."""

    # Each holds the first table's data in place of its own, which would fill the memory.
    maxima: tuple[LikelihoodMaximum, ...] = field(default=(), kw_only=True)

    @classmethod
    def of_tables(cls, spec: ModelSpec, options: MleOptions) -> "PooledMaximum":
        unknown: Any = None
        return cls(spec, unknown, None, unknown, options, unknown, unknown, unknown)._refitted(spec)

    def _refitted(self, spec: ModelSpec) -> Self:
        spec = compatible(spec, uses_priors=False)
        count, maxima = imputations_of(spec).count, list[LikelihoodMaximum]()

        def solve(number: int) -> None:
            own, rows = self._to_fit(spec, number)
            found = LikelihoodMaximum.of(own, self.options, rows)
            if found.on_boundary and count > 1:
                raise BayesbinError(
                    f"In completed table {number + 1}, the maximum lies on the boundary, with a "
                    "risk of exactly 0 or 1, where Rubin's rules do not hold. Use fit(), or the "
                    "logit link with effects(), which gives the same measures."
                )
            if maxima:
                shared = {n: getattr(maxima[0], n) for n in ("spec", "sampling", "extra_rows")}
                maximum = replace(found.maximum, posterior=maxima[0].maximum.posterior)
                found = replace(found, maximum=maximum, **shared)
            maxima.append(found)

        tracked(map(solve, range(count)), "Fitting each table", count)
        first = _fields_of(maxima[0], LikelihoodMaximum)
        first["spec"] = spec
        pooled = replace(self, **first, maxima=tuple(maxima))
        # What has no estimate in one table has none when they are pooled.
        separation = np.hstack([one.maximum.separation for one in maxima])
        maximum = replace(pooled.maximum, separation=linalg.orth(separation, 1e-8))
        coefficients: Any = pooled.pool([one.coefficients for one in maxima])
        return replace(pooled, coefficients=coefficients, maximum=maximum)

    @property
    def numbers(self) -> list[int]:
        return list(range(len(self.maxima)))

    def _of_table(self, number: int, spec: ModelSpec, rows: DesignMatrix | None) -> Solution:
        sampling = spec.sampling.clustered(self.options.cluster)
        own = replace(self.maxima[number], spec=spec, sampling=sampling, extra_rows=rows)
        if imputations_of(self.spec).everyone is None:
            return own
        has_outcome = np.isin(spec.frame.used, self.spec.frame.used)
        return _MaximumWithEveryone(**_fields_of(own, LikelihoodMaximum), has_outcome=has_outcome)

    def pool(self, answers: list[Uncertain]) -> Uncertain:
        residual = self.spec.frame.people.sum() - len(self.spec.design.names)
        return pooled_estimates(answers, max(residual, 1))

    def split(self, pooled: Uncertain) -> Sequence[Uncertain]:
        return pooled.tables if isinstance(pooled, Rubin) else [pooled]

    def missing_information(self, values: Uncertain, scale: Link = LINKS["identity"]) -> Array:
        return missing_information(values, None, scale)

    @property
    def first_table(self) -> LikelihoodMaximum:
        return self.maxima[0]

    def may_predict_worse(self, refit: Solution, logit: Solution) -> bool:
        """On one table, since tables that were imputed under two links hold different data."""
        assert isinstance(refit, PooledMaximum)
        return self.first_table.may_predict_worse(refit.first_table, self.first_table.under_logit)

    def _require_one_table(self, what: str) -> None:
        if len(self.maxima) > 1:
            raise BayesbinError(
                f"{what} belongs to one table, and this fit pools {len(self.maxima):,} imputed "
                "ones. Use the Wald tests and intervals of summary(), which follow Rubin's rules."
            )

    @property
    def log_likelihood(self) -> float:
        self._require_one_table("A likelihood, or an AIC,")
        return self.first_table.log_likelihood

    @property
    def deviance(self) -> float:
        self._require_one_table("A deviance")
        return self.first_table.deviance

    @property
    def cautions(self) -> tuple[str, ...]:
        return *super().cautions, *imputations_of(self.spec).cautions

    @property
    def figures(self) -> str:
        if len(self.maxima) == 1:
            return super().figures
        plain = replace(self.first_table, options=replace(self.options, firth=False)).figures
        return f"{plain.replace('Wald', 't')}, by Rubin's rules"

    def summary(self, ci_prob: float = 0.95, *, interval: str = "auto") -> pd.DataFrame:
        require_option("interval", interval, ["auto", "wald", "profile"])
        if interval == "profile":
            self._require_one_table("A profile likelihood")
        interval = interval if len(self.maxima) == 1 else "wald"
        return self._with_missing_information(super().summary(ci_prob, interval=interval))

    @property
    def heading(self) -> tuple[str, dict[str, str]]:
        title, facts = self.first_table.heading
        if len(self.maxima) == 1:
            return title, facts
        return title, {
            "Pooling": f"Rubin's rules, over {len(self.maxima):,} completed tables; {_FMI}"
        }
