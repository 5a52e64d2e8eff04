"""Every estimand, as a question put to a fit. The same lines serve posteriors and likelihoods."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from bayesbin.design.columns import label
from bayesbin.effects import measures
from bayesbin.effects.interventions import (
    Contrasts,
    Intervention,
    choose_exposure,
    contrasts,
    require_predictor,
)
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import COLUMNS
from bayesbin.errors import BayesbinError, choose
from bayesbin.model.estimation.g_computation import Scope, along, g_compute
from bayesbin.model.estimation.rowwise import read_rows, summarise_rows
from bayesbin.results.curve import Curve, grid_for, observed_along
from bayesbin.results.effects import Effects
from bayesbin.results.estimates import Estimates

if TYPE_CHECKING:
    from bayesbin.model import Model
    from bayesbin.model.solutions.solution import Fit

# For each kind of slope: its title, and whether the outcome and the variable are on the log scale.
_SLOPES = {
    "dydx": ("Change for each unit", False, False),
    "eyex": ("Elasticity", True, True),
    "eydx": ("Proportional change for each unit", True, False),
    "dyex": ("Change for each unit of the log", False, True),
}
_RELATIVE_STEP = 1e-4


class Estimands:
    """The methods of a `Fit` that turn its coefficients into risks and effects."""

    model: "Model"

    @property
    def _fit(self) -> "Fit":
        return cast("Fit", self)

    def predict(self, new_data: Any = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """The risk, or the expected outcome, for each row of `new_data` or of the model's table.

        Under the log and identity links, draws that give a row an invalid risk are left out of
        that row alone. Columns `invalid_share` and `note` appear when there is something to say.
        """
        level = next(iter(self.model.measures.values()))
        rows = read_rows(self._fit, new_data)
        self._fit.warn_of_link()
        return summarise_rows(self._fit, rows, [Intervention()], [level], ci_prob)[0]

    def effects(
        self,
        exposure: str | None = None,
        *,
        values: Any = None,
        shift: float | None = None,
        by: str | list[str] | None = None,
        at: Any = None,
        population: Any = None,
        weights: str | None = None,
        covariates: str = "sampled",
        pairs: bool = False,
        new_group: bool = False,
        check_link: bool = True,
    ) -> Effects:
        """Standardised risks under each value of an exposure, and their RD, RR and OR.

        Each level is compared with the reference, or with every other if `pairs` is true.
        `values=(a, b)` sets everyone to a and then to b. `shift=d` adds d to everyone's own value,
        and a continuous exposure is shifted by 1 by default.

        `by` names columns that form subgroups. `at` holds covariates at their `"means"`, their
        `"modes"` or a dict of values, where a list makes a grid. `population` is `"exposed"`,
        `"unexposed"` or a table, and `weights` names a column to average by. With
        `covariates="sampled"` the interval is for the population that the people were drawn from,
        and with `"fixed"` for these very people. `new_group=True` moves everyone to a group that
        a clustered model has not seen.

        A log or identity fit that presses on the boundary is held against the logit link's, and is
        refused if it cannot describe the data. `check_link=False` gives the number with a warning.
        """
        design = self.model.design
        exposure = choose_exposure(design, exposure, self.model.exposure)
        compared = contrasts(design, exposure, values, shift, pairs)
        scope = Scope(by, at, population, weights, covariates, new_group)
        found = g_compute(self._fit, exposure, compared, scope, check_link=check_link)
        common = found.fields(f"Marginal effects of {exposure}", self.model.measures)
        return Effects(*common, found.fit, exposure, found.estimand, found.contrasts)

    def curve(
        self,
        variable: str,
        *,
        grid: Any = 50,
        exposure: str | None = None,
        values: Any = None,
        shift: float | None = None,
        pairs: bool = False,
        **scope: Any,
    ) -> Curve:
        """The standardised risk along a variable or, given an `exposure`, its effects along it.

        `grid` is a number of points or a list of values. Everyone is set to each in turn. Other
        arguments are those of `effects`. A curve never refits: see `predict` for invalid risks.
        """
        model = self.model
        require_predictor(model.design, variable, "variable")
        if exposure is None:
            if values is not None or shift is not None:
                raise BayesbinError("values= and shift= need an exposure=. Give points as grid=.")
            name, level = next(iter(model.measures.items()))
            table = {name[:-1]: replace(level, title=name[:-1].capitalize(), of=np.asarray)}
            title, compared = f"Standardised {name[:-1]}", Contrasts([Intervention()], [(0,)], [""])
        else:
            require_predictor(model.design, exposure)
            compared = contrasts(model.design, exposure, values, shift, pairs)
            title, table = f"Effects of {exposure}", model.measures
        points = grid_for(model.design, model.frame, variable, grid)
        found = g_compute(
            self._fit, exposure, compared, along(scope, variable, points), refit=False
        )
        observed = observed_along(model, variable, list(found.labels.columns))
        return Curve(*found.fields(f"{title} along {variable}", table), variable, observed)

    def slopes(self, variable: str | None = None, *, kind: str = "dydx", **scope: Any) -> Estimates:
        """The average marginal effect: the mean of each person's slope of risk on a variable.

        `kind` is "dydx", the elasticity "eyex", or the semi-elasticities "eydx" and "dyex".
        `at={variable: [a, b]}` gives slopes at those values. Other arguments are as in `effects`.
        """
        design = self.model.design
        variable = choose_exposure(design, variable, self.model.exposure)
        title, log_outcome, log_variable = choose("kind of slope", kind, _SLOPES)
        if not design.is_numeric(variable):
            raise BayesbinError(f"'{variable}' has levels, and so no slope. Use effects().")
        if stepped := design.formula.stepped_by(variable):
            raise BayesbinError(
                f"{stepped} can jump, and a jump has no slope. Use effects() with values= or "
                "shift=. For a bend without a jump, write pmax(x - 50, 0)."
            )
        if log_variable:
            step = _RELATIVE_STEP
            interventions = [Intervention(variable, times=np.exp(sign * step)) for sign in (-1, 1)]
        else:
            step = _RELATIVE_STEP * _typical_distance(self.model.frame.columns[variable])
            interventions = [Intervention(variable, plus=sign * step) for sign in (-1, 1)]
        try:
            columns, length = self.model.frame.columns, len(self.model.frame.people)
            design.rows(interventions[0].apply(design, columns, length), length)
        except BayesbinError:
            raise BayesbinError(
                f"The slope on '{variable}' is infinite at its lowest value, as that of sqrt is at "
                "0. Use effects() with values= or shift=."
            ) from None
        compared = Contrasts(interventions, [(0, 1)], [variable])
        kinds: dict[str, Any] = {"of_logs": log_outcome, "is_derivative": True}
        found = g_compute(self._fit, variable, compared, Scope.of(scope), refit=False, **kinds)
        slope = Measure(title, partial(measures.slope, step=step), null=0)
        return Estimates(*found.fields(f"Average slope on {variable}", {kind: slope}))

    def attributable_fraction(
        self,
        exposure: str | None = None,
        *,
        reference: Any = None,
        check_link: bool = True,
        **scope: Any,
    ) -> Estimates:
        """The share of events that would not happen if everyone had the `reference` exposure.

        That is the first level by default. Other arguments are those of `effects`.
        """
        design = self.model.design
        exposure = choose_exposure(design, exposure, self.model.exposure)
        if reference is None and (levels := design.levels(exposure)):
            reference = levels[0]
        if reference is None:
            raise BayesbinError(
                f"'{exposure}' is continuous. Give its unexposed value as reference=."
            )
        name = f"as observed vs {exposure} = {label(reference)}"
        compared = Contrasts([Intervention(exposure, reference), Intervention()], [(0, 1)], [name])
        asked = exposure, compared, Scope.of(scope)
        found = g_compute(self._fit, *asked, check_link=check_link, measures=measures.ATTRIBUTABLE)
        risks = dict(list(self.model.measures.items())[:2])
        title = f"Fraction attributable to {exposure}"
        return Estimates(*found.fields(title, risks | measures.ATTRIBUTABLE))

    def individual_effects(
        self,
        exposure: str | None = None,
        *,
        values: Any = None,
        shift: float | None = None,
        new_data: Any = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Each row's own RD and RR, as a tidy table that keeps the rows' index."""
        exposure = choose_exposure(self.model.design, exposure, self.model.exposure)
        compared = contrasts(self.model.design, exposure, values, shift, False)
        is_set = compared.interventions[0].value is not None
        rows = read_rows(self._fit, new_data, (exposure,) if is_set else ())
        self._fit.warn_of_link(exposure)
        tables, wanted = [], dict(list(self.model.measures.items())[2:4])
        for pair, contrast in zip(compared.pairs, compared.labels, strict=True):
            interventions = [compared.interventions[index] for index in pair]
            found = summarise_rows(self._fit, rows, interventions, list(wanted.values()), ci_prob)
            for name, table in zip(wanted, found, strict=True):
                tables.append(table.assign(contrast=contrast, measure=name))
        table = pd.concat(tables)
        first = ["contrast", "measure", *COLUMNS]
        return table[first + [name for name in table.columns if name not in first]]


def _typical_distance(values: np.ndarray) -> float:
    """A spread that outliers do not inflate, and that keeps a positive variable positive."""
    distinct = np.unique(values[~np.isnan(values)])
    spread = np.median(np.abs(distinct - np.median(distinct)))
    return float(min(spread, 30 * distinct[0]) if distinct[0] > 0 else spread) or 1.0
