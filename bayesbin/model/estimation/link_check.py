"""Hold a log or identity fit that presses on the boundary against the logit link's."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.interventions import contrasts as contrasts_of
from bayesbin.effects.measures import MEASURES, Measure
from bayesbin.effects.uncertainty import Uncertain
from bayesbin.errors import BayesbinError, BayesbinWarning, LinkError, warn
from bayesbin.inference.pressure import Pressure
from bayesbin.io.rounding import number
from bayesbin.model.estimation.scope import Scope, pose_estimand
from bayesbin.model.solutions.solution import Solution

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


def is_checked(*fits: Solution) -> bool:
    return _is_checking.get() and any(solution.pressure for solution in fits)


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
    solution: Solution,
    answer: Callable[[Solution], tuple[Solution, Uncertain]],
    estimand: Estimand,
    contrasts: Contrasts,
    cells: list[str],
    measures: dict[str, Measure] = MEASURES,
) -> LinkCheck:
    """`answer` gives the averages of a fit under the same link, and the refit that they rest on."""
    judged, logit = solution.with_default_priors, solution.under_logit
    with unchecked(), warnings.catch_warnings(action="ignore", category=BayesbinWarning):
        source, ours = answer(judged)
        theirs = logit.paired(replace(estimand, link=logit.spec.family.link), contrasts)
    own = "RD" if solution.spec.family.link.is_linear else "RR"
    shown = own if own in measures else "PAF"
    compared = {n: measures[n] for n in (shown, "RD", "RR") if n in measures}
    figures = {name: _figures(theirs, measure) for name, measure in compared.items()}
    priors = " and default priors" * (judged is not solution)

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
                cell, pressures = (
                    int(differs.argmax()),
                    [f.pressure for f in (judged, source, solution)],
                )
                is_hard = Pressure.HARD in pressures and narrow == _NARROW
                verdict = "cannot describe these data" if is_hard else "suits these data badly"
                why = "It presses on the boundary"
                if max(pressures) < Pressure.MILD:
                    why = "The people whose risks are nearest 0 or 1 rule its estimate"
                return LinkCheck(
                    f"The {solution.spec.link} link {verdict}. {why}, and the "
                    f"logit link predicts better. With this link{priors} the {name}{where(cell)} "
                    f"is {said(mine, cell)}, and with the logit link it is "
                    f"{said(figures[name], cell)}. {_WAYS_OUT}",
                    passed=False,
                    is_refused=is_hard,
                )
    if max(source.pressure, solution.pressure) < Pressure.MILD:
        return LinkCheck("", passed=True)  # the fit raised no doubt that needs an answer
    if np.isnan(figures[shown][0, 0]):
        return LinkCheck("The logit link gives no estimate to set beside this one.", passed=True)
    note = f"With the logit link{priors}, the {shown}{where(0)} is {said(figures[shown], 0)}"
    return LinkCheck(f"{note}, and the {solution.spec.link} link passes its check.", passed=True)


def _figures(averages: Uncertain, measure: Measure) -> Array:
    """By cell, the estimate and its limits."""
    return measure.across(averages).summary(0.95, measure.scale)[:, [0, 2, 3]]


def _differs(ours: Array, logit: Array, narrow: float) -> Array:
    width = logit[:, 2] - logit[:, 1]
    error = width / (2 * special.ndtri(0.975))
    is_apart = np.abs(ours[:, 0] - logit[:, 0]) > _APART * error
    return np.isfinite(width) & (is_apart | (ours[:, 2] - ours[:, 1] < narrow * width))


@numerical_work()
def link_doubts(solution: Solution, exposure: str | None = None) -> list[str]:
    """For calls that give their numbers regardless: why effects would be refused, if they would.

    Without an exposure, named here or in the model, each variable is tried in turn.
    """
    if not is_checked(solution) or solution.pressure < Pressure.HARD:
        return []
    design = solution.spec.design
    named = [name for name in dict.fromkeys([exposure, solution.spec.exposure]) if name]
    for name in named or design.formula.contrastable:
        if name not in solution.link_checks:
            solution.link_checks[name] = _check_as_it_is(solution, name)
        if (checked := solution.link_checks[name]) and checked.is_refused:
            return [checked.note]
    return []


def _check_as_it_is(solution: Solution, name: str) -> LinkCheck | None:
    """With no refit, since the figures in doubt are this fit's own."""
    design, values = solution.spec.design, solution.spec.frame.columns[name]
    try:
        ends = None if design.levels(name) else np.quantile(np.unique(values), [0.25, 0.75])
        compared = contrasts_of(design, name, ends, None, False)
        estimand = pose_estimand(solution, name, compared.interventions, Scope(covariates="fixed"))[
            0
        ]
        cells = [f"{name} ({label})" for label in compared.labels]
        checked = against_logit(
            solution, lambda one: (one, one.paired(estimand, compared)), estimand, compared, cells
        )
    except BayesbinError:  # a variable that cannot be contrasted says nothing of the link
        return None
    return replace(checked, note=f"Judged by the effect of '{name}': {checked.note}")


def warn_of_link(solution: Solution, exposure: str | None = None) -> None:
    for doubt in link_doubts(solution, exposure):
        warn(doubt)
