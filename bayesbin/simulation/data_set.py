"""One simulated data set, with the work that its methods can share."""

from functools import cached_property

import numpy as np
import pandas as pd

from bayesbin.design.origin import SIMULATED
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.uncertainty import Uncertain
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit, Model
from bayesbin.simulation.methods import Method
from bayesbin.simulation.truth import Drawn, Scenario, tabled

FAILURES = BayesbinError, np.linalg.LinAlgError


class DataSet:
    def __init__(self, scenario: Scenario, source: pd.DataFrame | Drawn, seed: int = 0) -> None:
        self.scenario, self.source, self.seed = scenario, source, seed
        self._models: dict[tuple[str, str], Model] = {}
        self._estimands: dict[tuple[str, str, str], Estimand] = {}

    @cached_property
    def table(self) -> pd.DataFrame:
        table = tabled(self.source)
        table.attrs[SIMULATED] = True
        return table

    def model(self, method: Method) -> Model:
        scenario = self.scenario
        key = formula, link = method.formula or scenario.formula, method.link or scenario.link
        if key not in self._models:
            self._models[key] = Model(
                formula, self.table, link=link, exposure=scenario.exposure, **scenario.options
            )
        return self._models[key]

    def risks(self, fit: Fit, covariates: str) -> tuple[Fit, Uncertain]:
        """The two standardised risks, and the fit that gave them, which may be a refit."""
        key = fit.spec.formula, fit.spec.link, covariates
        # Where no risk can be invalid there is never a refit, so the estimand can be used again.
        if key in self._estimands and not fit.spec.family.link.bounded:
            return fit, fit.solution.answer(self._estimands[key])
        effects = fit.effects(covariates=covariates, **self.scenario.contrast)
        self._estimands[key] = effects.estimand
        return effects.fit, effects.averages
