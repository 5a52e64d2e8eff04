"""Regressions on the exposure alone, fitted from bare arrays.

Reading a table into a model takes several times as long as such a fit. So one data set's model
stands for all of its size, wherever the others' could differ from it only in rows and scaling.
"""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, distinct_rows
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.matrix import INTERCEPT
from bayesbin.effects.interventions import Intervention
from bayesbin.effects.uncertainty import Uncertain
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.scaling import Scaling
from bayesbin.model import Model
from bayesbin.simulation.data_set import DataSet
from bayesbin.simulation.methods import Method
from bayesbin.simulation.truth import Covariates, Drawn

_EXTREME = 1e-10  # a risk this near 0 or 1 has lost digits, which a model's effects recover


@dataclass(frozen=True, eq=False)
class _Rows:
    standardised: DesignMatrix  # the distinct ones
    people: Array
    place: Array  # of each person among them
    scaling: Scaling


@dataclass(frozen=True, eq=False)
class SimpleRegression:
    method: Method
    model: Model  # of the data set that stands for the others
    posterior: LogPosterior  # likewise
    contrasted: Array  # the rows of the two risks
    known: WeakKeyDictionary[Covariates, _Rows | None]

    @classmethod
    def of(
        cls, method: Method, first: DataSet, known: WeakKeyDictionary
    ) -> "SimpleRegression | None":
        """None where each data set needs a model of its own. Methods may share what is `known`."""
        scenario, drawn, plain = first.scenario, first.source, first.model(method)
        design, exposure, values = plain.spec.design, scenario.exposure, scenario.contrast["values"]
        if not (
            isinstance(drawn, Drawn)
            and values is not None
            and design.names == [INTERCEPT, exposure]
            and design.formula.predictors == (exposure,)
            and [part.label for part in design.formula.outcome] == [drawn.name]
            and not (design.formula.offsets or design.groups or plain.spec.family.link.bounded)
            and isinstance(drawn.covariates.columns[exposure], np.ndarray)
            and method.is_alike_for_all(plain, scenario.has_fixed_arms)
        ):
            return None
        model = method.specified(plain, scenario.contrast)
        rows = [design.rows(Intervention(exposure, x).apply(design, {}, 1), 1) for x in values]
        return cls(
            method, model, model.spec.log_posterior(), DesignMatrix.stack(rows).matrix, known
        )

    def _rows(self, covariates: Covariates) -> _Rows | None:
        """None where the exposure hardly varies, which a model may refuse."""
        if covariates not in self.known:
            values, found = covariates.columns[str(self.model.exposure)], None
            first, place = distinct_rows([values], len(values))
            values, people = values[first], 1.0 * np.bincount(place)
            if 1e-6 * abs(values[0]) < values[-1] - values[0] < 1e50:
                rows = self.model.spec.design.rows({str(self.model.exposure): values}, len(first))
                scaling = Scaling.of(rows, people, has_intercept=True)
                found = _Rows(scaling.rows(rows), people, place, scaling)
            self.known[covariates] = found
        return self.known[covariates]

    def log_posterior(self, drawn: Drawn) -> tuple[LogPosterior, Scaling] | None:
        if (rows := self._rows(drawn.covariates)) is None:
            return None
        spec, events = self.model.spec, np.bincount(rows.place, drawn.outcome)
        likelihood = Likelihood(spec.family, rows.standardised, events, rows.people)
        matrix = spec.combinations.rows_centred_at(rows.scaling.centre) / rows.scaling.spread
        prior = replace(self.posterior.prior, matrix=matrix)
        return replace(self.posterior, likelihood=likelihood, prior=prior), rows.scaling

    def fit(self, data_sets: list[DataSet]) -> list[Uncertain | None]:
        """For each: the two coefficients, then the two risks. None where it needs its own model."""
        read = {
            data: found
            for data in data_sets
            if isinstance(data.source, Drawn) and (found := self.log_posterior(data.source))
        }
        posteriors = [posterior for posterior, _ in read.values()]
        fits = self.method.parameters_of_each(posteriors, [data.seed for data in read])
        found_for = {
            data: theta and self._with_risks(theta, scaling)
            for (data, (_, scaling)), theta in zip(read.items(), fits, strict=True)
        }
        return [found_for.get(data) for data in data_sets]

    def _with_risks(self, theta: Uncertain, scaling: Scaling) -> Uncertain | None:
        # Held quantity by quantity, which NumPy works through more quickly when they are few.
        coef = scaling.linear.T @ theta.points.T
        risks = self.model.spec.family.link.inverse(self.contrasted @ coef, NUMPY)
        is_exact = risks.min() > _EXTREME and risks.max() < 1 - _EXTREME
        return replace(theta, points=np.concatenate([coef, risks]).T) if is_exact else None
