"""A model's parameters with their uncertainty, whether that is draws or the delta method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.case_control import CaseControl
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.uncertainty import COLUMNS, Uncertain
from bayesbin.errors import listing, proportion, warn
from bayesbin.inference.pressure import Pressure
from bayesbin.inference.separation import moves
from bayesbin.links import LINKS
from bayesbin.model.spec import ModelSpec

FEW_PEOPLE = 0.05  # a share of separated people that leaves an average standing


@dataclass(frozen=True, eq=False, repr=False)
class Solution(ABC):
    spec: ModelSpec
    coefficients: Uncertain
    extra_rows: DesignMatrix | None  # kept valid besides the model's own, in a refit
    _noun: ClassVar[str] = "fit"
    uses_priors: ClassVar[bool] = False

    @property
    @abstractmethod
    def figures(self) -> str:
        """What the estimate, the error and the interval of a summary are."""

    @property
    @abstractmethod
    def without_data(self) -> str:
        """What becomes of a quantity that the data do not limit."""

    @property
    @abstractmethod
    def cautions(self) -> tuple[str, ...]:
        """Notes that hold for every result of this fit."""

    @property
    def pressure(self) -> Pressure:
        """How hard the data would take some risks past 0 or 1 under this link."""
        return Pressure.NONE

    @property
    def misfit(self) -> tuple[str, ...]:
        """Notes on a link that suits the data badly. They do not warn: its check does."""
        note = (
            f"The {self._noun} presses on the boundary: under the {self.spec.link} link the data "
            "would take some risks past 0 or 1, and holding those back can pull the estimates. So "
            "effects() checks it against the logit link."
        )
        return (note,) * (self.pressure >= Pressure.MILD)

    @cached_property
    def refits(self) -> dict[Any, "Solution"]:
        """Those made for effects so far, which later calls use again."""
        return {}

    @cached_property
    def link_checks(self) -> dict[str, Any]:
        """The same for checks of the link, by the variable that was contrasted."""
        return {}

    @cached_property
    def under_logit(self) -> "Solution":
        return self.with_default_priors.refit(self.spec.with_link("logit"))

    @property
    def with_default_priors(self) -> "Solution":
        """The fit by which the link is judged, since a prior cannot be carried to another link."""
        return self

    def may_predict_worse(self, refit: "Solution", logit: "Solution") -> bool:
        """False if it is quick to see that `predicts_worse` is."""
        return True

    def predicts_worse(self, refit: "Solution", logit: "Solution") -> bool:
        """Whether this fit, or the refit behind an effect, predicts worse than the logit link's."""
        return self.may_predict_worse(refit, logit)

    def spec_for(
        self, exposure: str, estimand: Estimand | None, rows: DesignMatrix | None
    ) -> ModelSpec:
        """The model whose priors an effect rests on, with these rows' risks kept valid too."""
        return self.spec

    @property
    def in_population(self) -> Uncertain:
        """The coefficients, without the error that a case-control intercept only seems to have."""
        return self.coefficients

    @abstractmethod
    def answer(self, estimand: Estimand, work: int = 0) -> Uncertain: ...

    def paired(self, estimand: Estimand, contrasts: Contrasts, work: int = 0) -> Uncertain:
        """By cell, the averages that each contrast compares."""
        pairs = np.array(contrasts.pairs)
        averages = self.answer(estimand, work)
        return averages.map(lambda v: v[:, :, pairs].reshape(len(v), -1, pairs.shape[1]))

    @property
    @abstractmethod
    def heading(self) -> tuple[str, dict[str, str]]:
        """The printed fit's title, and facts on how it was found."""

    @abstractmethod
    def _solve(self, spec: ModelSpec, extra_rows: DesignMatrix | None) -> Self: ...

    def refit(self, spec: ModelSpec, rows: DesignMatrix | None = None) -> Self:
        """A model solved as this one was, on its seed, with these rows' risks kept valid too."""
        refitted = self._solve(spec, self.kept_valid(rows) if spec.family.link.bounded else None)
        for caution in refitted.cautions:
            warn(caution)
        return refitted

    def kept_valid(self, rows: DesignMatrix | None) -> DesignMatrix | None:
        """The `extra_rows`, and these."""
        if rows is None or self.extra_rows is None:
            return self.extra_rows if rows is None else rows
        return DesignMatrix.stack([self.extra_rows, rows])

    def notes_on(self, estimand: Estimand, averages: Uncertain) -> list[str]:
        """Why some of the averages have no figure, where this kind of solution knows a reason."""
        return []

    @property
    def case_control(self) -> CaseControl | None:
        """Where risks are weighted to a prevalence."""
        sampling = self.spec.sampling
        return None if sampling.prevalence is None else CaseControl(self.spec.data.rows, sampling)

    @property
    def _separation(self) -> Array:
        return self.spec.data.separation_directions

    def undetermined_rows(self, rows: DesignMatrix) -> Array:
        """Whether separation or an empty cell leaves each row's risk without a limit."""
        if not self._separation.size:
            return np.zeros(len(rows), dtype=bool)
        return moves(self.spec.scaling.rows(rows).matrix, self._separation)

    def separated_shares(self, estimand: Estimand) -> Array:
        """By stratum and intervention, the share of people whose risks are running to 0 or 1.

        It is 1 if anyone's risk has no limit at all, as in an empty cell.
        """
        shares = np.zeros((len(estimand.strata), len(estimand.interventions)))
        if not self._separation.size:
            return shares
        if estimand.of_log_odds:
            means = estimand.mean_rows.matrix.reshape(*shares.shape, -1)
            changes = (means - means[:, :1]).reshape(shares.size, -1) / self.spec.scaling.spread
            return 1.0 * moves(changes, self._separation).reshape(shares.shape)

        def courses(matrix: Array) -> set[bytes]:
            return {row.tobytes() for row in np.round(matrix @ self._separation, 6) + 0.0}

        # A row that moves exactly as an observed one does shares that row's limit.
        observed = self.spec.data.likelihood.rows.matrix
        known = courses(observed[moves(observed, self._separation)])
        for i, (stratum, scenarios) in enumerate(
            zip(estimand.strata, estimand.scenarios(), strict=True)
        ):
            for j, rows in enumerate(scenarios):
                moving = self.undetermined_rows(rows)
                has_limit = courses(self.spec.scaling.rows(rows[moving]).matrix) <= known
                share = np.average(moving, weights=stratum.people * stratum.weights)
                shares[i, j] = share if has_limit and not (share and estimand.of_logs) else 1
        return shares

    @property
    def for_a_few(self) -> str:
        """What becomes of a few separated people within an average."""
        return "Their risks are taken as exactly 0 or 1, and the interval leaves out their error."

    @property
    def undetermined_coefficients(self) -> list[str]:
        scaling = self.spec.scaling
        # Each coefficient is a linear function of the standardised parameters.
        functions = scaling.linear.T * scaling.spread[:, None]
        flags = moves(functions, self._separation)
        return [name for name, flag in zip(self.spec.design.names, flags, strict=True) if flag]

    @property
    def notes(self) -> tuple[str, ...]:
        """Everything about this fit that needs care."""
        return *self.alerts, *self.misfit

    @property
    def alerts(self) -> tuple[str, ...]:
        """The notes that are raised as warnings too."""
        lonely = [
            f"Everyone with {name} = {level} comes from one PSU, so the design gives no variance "
            f"for the coefficients of '{name}', and their errors are too small. Merge that level."
            for name, level in self.spec.data.levels_in_one_psu.items()
        ]
        if not (names := self.undetermined_coefficients):
            return *lonely, *self.spec.design.notes, *self.cautions
        note = (
            f"The data set no limit to {listing(names)}, because of separation, an empty cell or "
            f"an outcome that never varies. {self.without_data}"
        )
        return note, *lonely, *self.spec.design.notes, *self.cautions

    def announced(self) -> Self:
        for note in self.alerts:
            warn(note)
        return self

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        return self._by_parameter(self.reported.summary(proportion("ci_prob", ci_prob)))

    def ratios(self, ci_prob: float) -> pd.DataFrame:
        """The same for the parameters' exponentials."""
        return self._by_parameter(self.reported.map(np.exp).summary(ci_prob, LINKS["log"]))

    @property
    def reported(self) -> Uncertain:
        """The quantities of `summary`."""
        return self.coefficients.map(self.spec.data.reported)

    def _by_parameter(self, figures: Array) -> pd.DataFrame:
        return pd.DataFrame(figures, pd.Index(self.spec.data.parameter_names, name="term"), COLUMNS)
