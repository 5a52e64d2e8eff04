"""Scores of a fit: accuracy, discrimination, pseudo R-squared and information criteria."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.fitted import Fitted, fitted
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.likelihoods import Maximised
from bayesbin.checks.people import sampling_facts, unit
from bayesbin.checks.result import Check, Pictured
from bayesbin.errors import BayesbinError, choose
from bayesbin.io.rounding import number
from bayesbin.model import Fit, Posterior
from bayesbin.results.display import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Roc(Pictured):
    """The ROC curve and the area under it, as `roc` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        The `sensitivity` and `specificity` at each `threshold` of the fitted risk.
    auc : float
        The area under the curve.
    std_error : float
        DeLong's standard error of that area.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> curve = bb.checks.roc(fit)
    >>> round(curve.auc, 2), round(curve.std_error, 2)
    (0.65, 0.01)
    """

    auc: float
    std_error: float  # DeLong's

    def _printed(self) -> Summary:
        rows = np.unique(np.linspace(0, len(self.table) - 1, 11).astype(int))
        return Summary(self.title, self.facts, self.table.iloc[rows])


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Check):
    """Measures of a fit's accuracy, as `scores` returns them.

    Read one score by its name, as in `scores["auc"]`.

    Attributes
    ----------
    table : pandas.DataFrame
        The `value` of each score. `scores` lists their names.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> round(bb.checks.scores(fit)["auc"], 2)
    0.65
    """

    def __getitem__(self, name: str) -> float:
        return choose("score", name, self.table.value.to_dict())

    def _printed(self) -> Summary:
        shown = [number(v, 6 if abs(v) > 10 else 3) for v in self.table.value]
        return Summary(self.title, self.facts, self.table.assign(value=shown).reset_index())


@on_one_table
@numerical_work()
def roc(fit: Fit) -> Roc:
    """Trace the ROC curve of the fitted risks, and find the area under it (AUC).

    The AUC is the chance that a person with the event has a higher fitted risk than a person
    without. Guessing gives 0.5.

    Parameters
    ----------
    fit : Fit
        A fit of a yes/no outcome, with both events and non-events.

    Returns
    -------
    Roc
        It has the `auc` and DeLong's `std_error`. Its table has `threshold`, `sensitivity` and
        `specificity`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> round(bb.checks.roc(fit).auc, 2)
    0.65
    """
    values = fitted(fit)
    people = values.people
    if not _has_both_outcomes(values):
        raise BayesbinError("An ROC curve needs a yes/no outcome, with both events and non-events.")
    # Risks that differ only by the optimiser's rounding are ties.
    _, first, place = np.unique(
        -values.mean.astype(np.float32), return_index=True, return_inverse=True
    )
    events, others = (np.bincount(place, people.count * (people.outcome == y)) for y in (1, 0))
    caught, alarmed = (np.cumsum(np.append(0, n)) / n.sum() for n in (events, others))
    # For each person, the share of those with the other outcome whom the model ranks rightly.
    event_wins, other_wins = 1 - _midpoints(alarmed), _midpoints(caught)
    auc = float(events @ event_wins / events.sum())
    error = np.sqrt(
        sum(
            n @ (wins - auc) ** 2 / (n.sum() - 1) / n.sum()
            for n, wins in ((events, event_wins), (others, other_wins))
        )
    )
    thresholds = np.append(np.inf, values.mean[first])
    table = pd.DataFrame(
        {"threshold": thresholds, "sensitivity": caught, "specificity": 1 - alarmed}
    )
    facts = sampling_facts(fit.spec) | {"AUC": f"{number(auc)} (standard error {number(error, 2)})"}
    return Roc("ROC curve", facts, table, (), auc, float(error))


def _midpoints(values: Array) -> Array:
    return (values[1:] + values[:-1]) / 2


def _has_both_outcomes(values: Fitted) -> bool:
    return values.spec.frame.is_binary and bool(np.ptp(values.people.outcome))


@on_one_table
@numerical_work()
def scores(fit: Fit) -> Scores:
    """Score a fit: Brier score, AUC, pseudo R-squared measures, AIC, AICc and BIC.

    All are counted by people, on the fitted data. A posterior's accuracy is that of its mean
    predictions. Its likelihood scores are those of the same model's maximum, and are left out where
    there is none, as with varying terms.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit()` or `model.fit_ml()`.

    Returns
    -------
    Scores
        Its table has a `value` for each score. Accuracy is `brier`, `rmse`, `log_loss`,
        `mean_prob_of_observed`, `r2_tjur`, `auc` and `auc_std_error` for a yes/no outcome, and
        `rmse` and `r2` for any other. The likelihood scores are `log_likelihood`, `deviance`,
        `null_deviance`, `aic`, `aicc`, `bic` and, unless the outcome is continuous, `r2_mcfadden`,
        `r2_cox_snell` and `r2_nagelkerke`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> round(bb.checks.scores(fit)["brier"], 2)
    0.23
    """
    values = fitted(fit)
    figures = _accuracy(values)
    facts = {
        "Model": fit.spec.formula,
        "Unit": f"{unit(fit.spec, 1)} ({values.people.total:,.0f})",
    }
    facts |= sampling_facts(fit.spec)
    if _has_both_outcomes(values):
        curve = roc(fit)
        figures |= {"auc": curve.auc, "auc_std_error": curve.std_error}
    with suppress(BayesbinError):
        figures |= _likelihood_scores(Maximised.of(fit), Maximised.null(fit.spec))
    if isinstance(fit, Posterior):
        facts["Predictions"] = "posterior means"
    facts["Likelihood scores"] = "at the maximum" if "aic" in figures else "none: no maximum"
    table = pd.DataFrame({"value": figures}, dtype=float).rename_axis("score")
    return Scores("Fit scores, on the fitted data", facts, table, ())


def _accuracy(values: Fitted) -> dict[str, float]:
    people, y, mean = values.people, values.people.outcome, values.mean
    squared = people.mean((y - mean) ** 2)
    if not values.spec.frame.is_binary:
        spread = people.mean((y - people.mean(y)) ** 2)
        return {"rmse": squared**0.5, "r2": 1 - squared / spread if spread else np.nan}
    of_observed = np.where(y == 1, mean, 1 - mean)
    figures = {
        "brier": squared,
        "rmse": squared**0.5,
        "log_loss": -people.mean(np.log(of_observed)),
        "mean_prob_of_observed": people.mean(of_observed),
    }
    if _has_both_outcomes(values):
        high, low = (np.average(mean, weights=people.count * side) for side in (y, 1 - y))
        figures["r2_tjur"] = high - low
    return figures


def _likelihood_scores(best: Maximised, null: Maximised) -> dict[str, float]:
    people, size = best.people.total, best.parameters
    height, floor = best.log_likelihood, null.log_likelihood
    aic, spare = 2 * (size - height), people - size - 1
    figures = {}
    # These are ratios of probabilities, and a density's would change with the outcome's units.
    if best.family.outcome != "continuous" and np.ptp(best.people.outcome):
        cox_snell = -special.expm1(2 * (floor - height) / people)
        figures = {
            "r2_mcfadden": 1 - height / floor,
            "r2_cox_snell": cox_snell,
            "r2_nagelkerke": cox_snell / -special.expm1(2 * floor / people),
        }
    return figures | {
        "log_likelihood": height,
        "deviance": best.deviance,
        "null_deviance": replace(null, family=best.family).deviance,
        "aic": aic,
        "aicc": aic + 2 * size * (size + 1) / spare if spare > 0 else np.nan,
        "bic": size * np.log(people) - 2 * height,
    }
