"""Hold a log or identity fit that presses on the boundary against the logit link's."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.measures import MEASURES, Measure
from bayesbin.effects.uncertainty import Uncertain
from bayesbin.errors import BayesbinWarning, LinkError
from bayesbin.inference.pressure import Pressure
from bayesbin.io.rounding import number

if TYPE_CHECKING:
    from bayesbin.model.solutions.solution import Fit

_APART = 2  # standard errors of the logit link's estimate
_NARROW, _RATHER_NARROW = 0.5, 2 / 3  # of the logit link's interval: refused, and warned of
_WAYS_OUT = (
    "Use bb.logistic, whose effects() give the same RD, RR and OR, or a more flexible formula."
)
_is_checking = ContextVar("is_checking", default=True)


@contextmanager
def unchecked() -> Iterator[None]:
    """For simulations, and for further fits of a model whose link has been checked already."""
    token = _is_checking.set(False)
    try:
        yield
    finally:
        _is_checking.reset(token)


def is_checked(*fits: "Fit") -> bool:
    return _is_checking.get() and any(fit.pressure for fit in fits)


@dataclass(frozen=True)
class LinkCheck:
    note: str
    passed: bool
    is_refused: bool = False

    @property
    def refusal(self) -> LinkError:
        return LinkError(
            f"{self.note} To have the number all the same, pass check_link=False "
            "(--no-check-link on the command line)."
        )


def against_logit(
    fit: "Fit",
    answer: Callable[["Fit"], tuple["Fit", Uncertain]],
    estimand: Estimand,
    contrasts: Contrasts,
    cells: list[str],
    measures: dict[str, Measure] = MEASURES,
) -> LinkCheck:
    """`answer` gives the averages of a fit under the same link, and the refit that they rest on."""
    judged, logit = fit.with_default_priors, fit.under_logit
    with unchecked(), warnings.catch_warnings(action="ignore", category=BayesbinWarning):
        source, ours = answer(judged)
        theirs = logit.paired(replace(estimand, link=logit.model.family.link), contrasts)
    own = "RD" if fit.model.family.link.is_linear else "RR"
    shown = own if own in measures else list(measures)[-1]
    compared = {n: measures[n] for n in (shown, "RD", "RR") if n in measures}
    figures = {name: _figures(theirs, measure) for name, measure in compared.items()}
    priors = " and default priors" * (judged is not fit)

    def said(table: Array, cell: int) -> str:
        estimate, low, high = map(number, table[cell])
        return f"{estimate} ({low} to {high})"

    def where(cell: int) -> str:
        return f" for {cells[cell]}" * (len(cells) > 1)

    # Each kind of fit has one test that is quick and one that is slow, and both must fail.
    if judged.may_predict_worse(source, logit):
        for narrow, (name, measure) in product((_NARROW, _RATHER_NARROW), compared.items()):
            mine = _figures(ours, measure)
            scaled = measure.scale.apply
            differs = _differs(scaled(mine), scaled(figures[name]), narrow)
            if differs.any() and judged.predicts_worse(source, logit):
                cell, pressures = int(differs.argmax()), [f.pressure for f in (judged, source, fit)]
                is_hard = Pressure.HARD in pressures and narrow == _NARROW
                verdict = "cannot describe these data" if is_hard else "suits these data badly"
                return LinkCheck(
                    f"The {fit.model.link} link {verdict}. It presses on the boundary, and the "
                    f"logit link predicts better. With this link{priors} the {name}{where(cell)} "
                    f"is {said(mine, cell)}, and with the logit link it is "
                    f"{said(figures[name], cell)}. {_WAYS_OUT}",
                    passed=False,
                    is_refused=is_hard,
                )
    if np.isnan(figures[shown][0, 0]):
        return LinkCheck("The logit link gives no estimate to set beside this one.", passed=True)
    note = f"With the logit link{priors}, the {shown}{where(0)} is {said(figures[shown], 0)}"
    return LinkCheck(f"{note}, and the {fit.model.link} link passes its check.", passed=True)


def _figures(averages: Uncertain, measure: Measure) -> Array:
    """By cell, the estimate and its limits."""
    return measure.across(averages).summary(0.95, measure.scale)[:, [0, 2, 3]]


def _differs(ours: Array, logit: Array, narrow: float) -> Array:
    width = logit[:, 2] - logit[:, 1]
    error = width / (2 * special.ndtri(0.975))
    is_apart = np.abs(ours[:, 0] - logit[:, 0]) > _APART * error
    return np.isfinite(width) & (is_apart | (ours[:, 2] - ours[:, 1] < narrow * width))
