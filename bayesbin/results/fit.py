"""What every kind of fit can do, whether its uncertainty is draws or the delta method."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin.arrays import Array
from bayesbin.design.matrix import Rows
from bayesbin.effects.changes import Change, choose_exposure, contrasts
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.question import Question
from bayesbin.errors import BayesbinError, listing, proportion
from bayesbin.inference.identification import moves
from bayesbin.links import LINKS
from bayesbin.results.asking import Scope, ask
from bayesbin.results.display import Sheet, Shown
from bayesbin.results.effects import Effects
from bayesbin.results.rowwise import read_rows, summarise_rows
from bayesbin.uncertainty import COLUMNS, Uncertain

if TYPE_CHECKING:
    from bayesbin.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Shown):
    """A fitted model. `Model.fit`, `Model.sample_prior` and `Model.fit_ml` each return one."""

    model: "Model"
    coefficients: Uncertain
    extra_rows: Rows | None  # kept valid besides the model's own, in a refit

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

    @abstractmethod
    def answer(self, question: Question, work: int = 0) -> Uncertain: ...

    @abstractmethod
    def _heading(self) -> tuple[str, dict[str, str]]: ...

    @property
    def _unlimited(self) -> Array:
        return self.model.unlimited_directions

    def undetermined_rows(self, rows: Rows) -> Array:
        """Whether separation or an empty cell leaves each row's risk without a limit."""
        if not self._unlimited.size:
            return np.zeros(len(rows), dtype=bool)
        return moves(self.model.scaling.rows(rows).matrix, self._unlimited)

    def undetermined(self, question: Question) -> Array:
        """The same for each of a question's averages, by stratum and change."""
        if not self._unlimited.size:
            return np.zeros((len(question.strata), len(question.changes)), dtype=bool)
        return np.array(
            [[self.undetermined_rows(r).any() for r in s] for s in question.scenarios()]
        )

    @property
    def undetermined_coefficients(self) -> list[str]:
        scaling = self.model.scaling
        # Each coefficient is a linear function of the standardised parameters.
        functions = scaling.linear.T * scaling.spread[:, None]
        flags = moves(functions, self._unlimited)
        return [name for name, flag in zip(self.model.design.names, flags, strict=True) if flag]

    @property
    def notes(self) -> tuple[str, ...]:
        """Everything about this fit that needs care."""
        if not (names := self.undetermined_coefficients):
            return self.cautions
        note = (
            f"The data set no limit to {listing(names)}, because of separation, an empty cell or "
            f"an outcome that never varies. {self.without_data}"
        )
        return note, *self.cautions

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The coefficients: `estimate`, `std_error`, `ci_lower` and `ci_upper`, not rounded."""
        return self._by_coefficient(self._reported.summary(proportion("ci_prob", ci_prob)))

    @property
    def _reported(self) -> Uncertain:
        return self.coefficients

    def _by_coefficient(self, figures: Array) -> pd.DataFrame:
        return pd.DataFrame(figures, pd.Index(self.model.design.names, name="term"), COLUMNS)

    def conditional_effects(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Each slope as a conditional OR (logit link) or RR (log link), all else held equal.

        A conditional OR is not the marginal OR of `effects()`, even without confounding.
        """
        design, ratio = self.model.design, self.model.family.link.ratio
        if ratio is None:
            raise BayesbinError(
                f"Coefficients of the {self.model.link} link are not log ratios. Use summary() for "
                "them, and effects() for the marginal RR and OR."
            )
        figures = self._reported.map(np.exp).summary(proportion("ci_prob", ci_prob), LINKS["log"])
        table = self._by_coefficient(figures)
        kinds = dict.fromkeys(design.interactions, f"ratio of conditional {ratio}s")
        table.insert(
            0, "measure", [kinds.get(name, f"conditional {ratio}") for name in table.index]
        )
        return table.drop(index=design.baselines)

    def predict(self, new_data: Any = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """The risk for each row of `new_data`, or of the model's own table.

        Under the log and identity links, draws that give a row an invalid risk are left out of
        that row alone. Columns `invalid_share` and `note` then say so.
        """
        self.model.population()
        link, rows = self.model.family.link, read_rows(self, new_data)
        table = summarise_rows(self, rows, [Change()], lambda risk: risk, link, ci_prob)
        table[COLUMNS[2:]] = table[COLUMNS[2:]].clip(*MEASURES["risk0"].bounds)
        return table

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
    ) -> Effects:
        """Standardised risks under each value of an exposure, and their RD, RR and OR.

        Each level is compared with the reference, or with every other if `pairs` is true.
        `values=(a, b)` sets everyone to a and then to b. `shift=d` adds d to everyone's own value,
        and a continuous exposure is shifted by 1 by default.

        `by` names columns that form subgroups. `at` holds covariates at their `"means"`, their
        `"modes"` or a dict of values, where a list makes a grid. `population` is `"exposed"`,
        `"unexposed"` or a table, and `weights` names a column to average by. With
        `covariates="sampled"` the interval is for the population that the people were drawn from,
        and with `"fixed"` for these very people.
        """
        design = self.model.design
        exposure = choose_exposure(design, exposure, self.model.exposure)
        compared = contrasts(design, exposure, values, shift, pairs)
        found = ask(self, exposure, compared, Scope(by, at, population, weights, covariates))
        return Effects(
            f"Marginal effects of {exposure}",
            found.facts,
            found.labels,
            MEASURES,
            found.averages,
            found.notes,
            found.fit,
            exposure,
            found.question,
        )

    def sheet(self) -> Sheet:
        title, facts = self._heading()
        facts = self.model.facts | facts | {"Figures": self.figures}
        return Sheet(title, facts, self.summary().reset_index(), self.notes)
