"""Marginal effects: two standardised risks, and the measures that contrast them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin.effects.question import Question
from bayesbin.errors import require_option
from bayesbin.results.display import number
from bayesbin.results.estimates import Estimates

if TYPE_CHECKING:
    from bayesbin.results.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Estimates):
    """The risks `risk0` and `risk1`, and their `RD`, `RR` and `OR`, for each contrast.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.effects().probability("RR", below=1) > 0.99
    True
    """

    fit: "Fit"  # the one that answered, which is a refit if the notes say so
    exposure: str
    question: Question

    def nnt(self, ci_prob: float = 0.95, *, event: str = "harmful") -> pd.DataFrame:
        """The number needed to treat, from the risk difference and its limits.

        Positive numbers are people treated for one to benefit, and negative ones for one to be
        harmed. `event="desirable"` says that a higher risk is the benefit. Where the limits
        straddle no effect, the interval runs through infinity, as `reading` spells out.
        """
        require_option("kind of event", event, ["harmful", "desirable"])
        table = self.summary(ci_prob)
        figures = table.loc[table.measure == "RD", ["estimate", "ci_lower", "ci_upper"]].to_numpy()
        benefit = figures * (-1 if event == "harmful" else 1)
        estimate, most, least = (
            benefit[:, 0],
            benefit[:, 1:].max(axis=1),
            benefit[:, 1:].min(axis=1),
        )
        with np.errstate(divide="ignore"):
            return self.labels.assign(
                nnt=1 / estimate,
                best_case=1 / most,
                worst_case=1 / least,
                reading=list(map(_reading, estimate, most, least)),
            )

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """Draw RD, RR and OR side by side, on three axes `ax` if given. Returns the axes."""
        from bayesbin.plots.effects import plot_effects

        return plot_effects(self, ax, ci_prob)


def _reading(estimate: float, most: float, least: float) -> str:
    def said(benefit: float) -> str:
        if benefit == 0:
            return "infinity"
        return f"{'benefit' if benefit > 0 else 'harm'} {number(1 / abs(benefit))}"

    if np.isnan([estimate, most, least]).any():
        return "not estimable"
    through = " to infinity" if most > 0 > least else ""
    return f"{said(estimate)} ({said(most)}{through} to {said(least)})"
