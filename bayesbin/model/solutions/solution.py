"""What every kind of fit can do, whether its uncertainty is draws or the delta method."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import COLUMNS, Uncertain
from bayesbin.errors import BayesbinError, listing, proportion, warn
from bayesbin.inference.pressure import Pressure
from bayesbin.inference.separation import moves
from bayesbin.links import LINKS
from bayesbin.model.estimation.estimands import Estimands
from bayesbin.model.estimation.g_computation import link_doubts
from bayesbin.model.estimation.link_check import LinkCheck
from bayesbin.results.display import Printable, Summary, number
from bayesbin.results.estimates import Estimates
from bayesbin.results.handover import Handover

if TYPE_CHECKING:
    from bayesbin.model import Model

_MOST_CORRECTED = 6


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Estimands, Handover, Printable):
    """A fitted model. `Model.fit`, `Model.sample_prior` and `Model.fit_ml` each return one."""

    model: "Model"
    coefficients: Uncertain
    extra_rows: DesignMatrix | None  # kept valid besides the model's own, in a refit
    _noun: ClassVar[str] = "fit"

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
            f"The {self._noun} presses on the boundary: under the {self.model.link} link the data "
            "would take some risks past 0 or 1, and holding those back can pull the estimates. So "
            "effects() checks it against the logit link."
        )
        return (note,) * bool(self.pressure)

    @cached_property
    def refits(self) -> dict[Any, "Fit"]:
        """Those made for effects so far, which later calls use again."""
        return {}

    @cached_property
    def link_checks(self) -> dict[str, LinkCheck | None]:
        return {}

    @cached_property
    def under_logit(self) -> "Fit":
        return self.model.with_link("logit").refit(self.with_default_priors)

    @property
    def with_default_priors(self) -> "Fit":
        """The fit by which the link is judged, since a prior cannot be carried to another link."""
        return self

    @property
    def given_priors(self) -> list[str]:
        """The parameters whose priors are the user's own, if the fit uses priors."""
        return []

    @property
    def refuses_links(self) -> bool:
        """A fit that was saved before links were checked keeps its numbers, with a note."""
        return self.model.default_prior.follows_estimand

    def may_predict_worse(self, refit: "Fit", logit: "Fit") -> bool:
        """False if it is quick to see that `predicts_worse` is."""
        return True

    def predicts_worse(self, refit: "Fit", logit: "Fit") -> bool:
        """Whether this fit, or the refit behind an effect, predicts worse than the logit link's."""
        return self.may_predict_worse(refit, logit)

    def warn_of_link(self, exposure: str | None = None) -> None:
        for doubt in link_doubts(self, exposure):
            warn(doubt)

    def model_for(
        self, exposure: str, estimand: Estimand | None, rows: DesignMatrix | None
    ) -> "Model":
        """The model whose priors an effect rests on, with these rows' risks kept valid too."""
        return self.model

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

    @abstractmethod
    def _heading(self) -> tuple[str, dict[str, str]]: ...

    @property
    def _separation(self) -> Array:
        return self.model.separation_directions

    def undetermined_rows(self, rows: DesignMatrix) -> Array:
        """Whether separation or an empty cell leaves each row's risk without a limit."""
        if not self._separation.size:
            return np.zeros(len(rows), dtype=bool)
        return moves(self.model.scaling.rows(rows).matrix, self._separation)

    def separated_shares(self, estimand: Estimand) -> Array:
        """By stratum and change, the share of people whose risks are running to 0 or 1.

        It is 1 if anyone's risk has no limit at all, as in an empty cell.
        """
        shares = np.zeros((len(estimand.strata), len(estimand.interventions)))
        if not self._separation.size:
            return shares

        def courses(matrix: Array) -> set[bytes]:
            return {row.tobytes() for row in np.round(matrix @ self._separation, 6) + 0.0}

        # A row that moves exactly as an observed one does shares that row's limit.
        observed = self.model.likelihood.rows.matrix
        known = courses(observed[moves(observed, self._separation)])
        for i, (stratum, scenarios) in enumerate(
            zip(estimand.strata, estimand.scenarios(), strict=True)
        ):
            for j, rows in enumerate(scenarios):
                moving = self.undetermined_rows(rows)
                has_limit = courses(self.model.scaling.rows(rows[moving]).matrix) <= known
                share = np.average(moving, weights=stratum.people * stratum.weights)
                shares[i, j] = share if has_limit and not (share and estimand.of_logs) else 1
        return shares

    @property
    def for_a_few(self) -> str:
        """What becomes of a few separated people within an average."""
        return "Their risks are taken as exactly 0 or 1, and the interval leaves out their error."

    @property
    def undetermined_coefficients(self) -> list[str]:
        scaling = self.model.scaling
        # Each coefficient is a linear function of the standardised parameters.
        functions = scaling.linear.T * scaling.spread[:, None]
        flags = moves(functions, self._separation)
        return [name for name, flag in zip(self.model.design.names, flags, strict=True) if flag]

    @property
    def notes(self) -> tuple[str, ...]:
        """Everything about this fit that needs care."""
        return *self.alerts, *self.misfit

    @property
    def alerts(self) -> tuple[str, ...]:
        """The notes that are raised as warnings too."""
        if not (names := self.undetermined_coefficients):
            return *self.model.design.notes, *self.cautions
        note = (
            f"The data set no limit to {listing(names)}, because of separation, an empty cell or "
            f"an outcome that never varies. {self.without_data}"
        )
        return note, *self.model.design.notes, *self.cautions

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The coefficients: `estimate`, `std_error`, `ci_lower` and `ci_upper`, not rounded."""
        return self._by_coefficient(self.reported.summary(proportion("ci_prob", ci_prob)))

    @property
    def reported(self) -> Uncertain:
        """The quantities of `summary`."""
        return self.coefficients.map(self.model.reported)

    def _by_coefficient(self, figures: Array) -> pd.DataFrame:
        return pd.DataFrame(figures, pd.Index(self.model.parameter_names, name="term"), COLUMNS)

    def conditional_effects(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Each slope as a conditional OR (logit link) or RR (log link), all else held equal.

        A conditional OR is not the marginal OR of `effects()`, even without confounding. Where the
        cut-off to valid risks would pull it, the named exposure's comes from a refit.
        """
        design, ratio = self.model.design, self.model.family.link.ratio
        if ratio and not self.model.frame.is_binary:
            ratio = self.model.measures[list(self.model.measures)[3]].title.lower()
        if ratio is None:
            raise BayesbinError(
                f"Coefficients of the {self.model.link} link are not log ratios. Use summary() for "
                "them, and effects() for the marginal RR and OR."
            )
        proportion("ci_prob", ci_prob)
        self.warn_of_link()

        def ratios(fit: Fit) -> pd.DataFrame:
            return self._by_coefficient(fit.reported.map(np.exp).summary(ci_prob, LINKS["log"]))

        table, (source, own) = ratios(self).loc[design.names], self._for_the_exposure
        if own:
            table.loc[own] = ratios(source).loc[own]
        kinds = dict.fromkeys(design.interactions, f"ratio of conditional {ratio}s")
        table.insert(
            0, "measure", [kinds.get(name, f"conditional {ratio}") for name in table.index]
        )
        return table.drop(index=design.baselines)

    @property
    def _for_the_exposure(self) -> tuple["Fit", list[str]]:
        """The refit that corrects the exposure's coefficients, and their names, if one does."""
        return self, []

    def _corrections(self) -> list[str]:
        source, own = self._for_the_exposure
        main = [name for name in own if name not in self.model.design.interactions] or own
        if not main:
            return []
        figures = source.summary().loc[main[:_MOST_CORRECTED]].map(number)
        said = [
            f"{n} is {x.estimate} ({x.ci_lower} to {x.ci_upper})" for n, x in figures.iterrows()
        ]
        return [
            "Cutting wide priors off to valid risks pulls this table's slopes towards none. With "
            f"the other slopes under a learnt scale, {'; '.join(said)}. effects() rests on that."
        ]

    def group_effects(self) -> Estimates:
        """How far each group lies from the average group, on the link scale."""
        design = self.model.design
        if not design.groups:
            raise BayesbinError("This model has no groups. Add a term such as (1 | site).")
        cells = [
            {"term": f"{column}|{group.name}", "group": level}
            for group in design.groups
            for column in group.columns
            for level in group.levels
        ]
        places = np.concatenate([term.effects.ravel() for term in design.layout.terms])
        measure = Measure(f"Deviation on the {self.model.link} scale", np.positive, null=0)
        return Estimates(
            "Group effects",
            {"Model": self.model.formula, "Figures": self.figures},
            pd.DataFrame(cells),
            {"deviation": measure},
            self.coefficients.map(lambda values: values[:, places, None]),
            self.cautions,
        )

    @property
    def _priors_stated(self) -> list[str]:
        return []

    def sheet(self) -> Summary:
        title, facts = self._heading()
        facts = self.model.facts | facts | {"Figures": self.figures}
        notes = [*self._priors_stated, *self._corrections(), *self.notes, *link_doubts(self)]
        return Summary(title, facts, self.summary().reset_index(), notes)
