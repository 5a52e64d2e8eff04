"""What is done to everyone's exposure, and which of the results are contrasted."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from bayesbin.design.columns import Columns, label
from bayesbin.design.expressions import quoted
from bayesbin.design.matrix import Design
from bayesbin.errors import BayesbinError, finite_number, listing, unknown

_CONTROL = re.compile(
    r"(?<![a-z])(placebo|pbo|controls?|ctrl|sham|usual|standard|soc|conventional|comparator|"
    r"untreated|unexposed|unvaccinated|observation|saline|vehicle|none|no)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Intervention:
    """Set a variable to `value` or, where there is none, turn x into `x * times + plus`."""

    name: str | None = None
    value: Any = None
    plus: float = 0.0
    times: float = 1.0

    def apply(self, design: Design, columns: Columns, length: int) -> Columns:
        if self.name is None:
            return columns
        if self.value is not None:
            return columns | {self.name: design.constant(self.name, self.value, length)}
        return columns | {self.name: columns[self.name] * self.times + self.plus}


@dataclass(frozen=True)
class Contrasts:
    interventions: list[Intervention]
    pairs: list[tuple[int, ...]]  # the changes behind risk0 and risk1, or behind a single risk
    labels: list[str]


def require_predictor(design: Design, name: object, role: str = "exposure") -> str:
    known = design.formula.variables if role == "exposure" else design.formula.predictors
    if not isinstance(name, str) or name not in known:
        raise unknown(
            role, name, known, f"The {role} must be a column on the right of the formula."
        )
    return name


def choose_exposure(design: Design, *named: str | None) -> str:
    """The first exposure that was named, or else the model's only variable."""
    for name in named:
        if name is not None:
            return require_predictor(design, name)
    variables = design.formula.contrastable
    if not variables:
        raise BayesbinError("The formula has no variable to contrast. Use predict() for the risk.")
    if len(variables) > 1:
        raise BayesbinError(
            f"Name the exposure with exposure= (--exposure on the command line): one of "
            f"{listing(variables)}."
        )
    return variables[0]


def require_control_first(design: Design, exposure: str, what: str) -> None:
    """Where it matters which arm is the control, the alphabet must not have chosen another."""
    if not design.has_alphabetical_levels(exposure):
        return
    first, *others = design.level_names(exposure)
    controls = [level for level in others if _CONTROL.search(level)]
    if controls and not _CONTROL.search(first):
        raise BayesbinError(
            f"{what} takes the first level of '{exposure}' for the control arm. That is '{first}', "
            f"by the alphabet, though '{controls[0]}' looks like the control. Say which it is, by "
            f"writing relevel({quoted(exposure)}, ref='{controls[0]}') in the formula."
        )


def each_level(design: Design, exposure: str) -> list[Intervention]:
    return [Intervention(exposure, level) for level in design.levels(exposure) or ()]


def contrasts(design: Design, exposure: str, values: Any, shift: Any, pairs: bool) -> Contrasts:
    levels = design.levels(exposure)
    if values is not None and shift is not None:
        raise BayesbinError("Give values= or shift=, not both.")
    if values is None and (shift is not None or levels is None):
        if not design.is_numeric(exposure):
            raise BayesbinError(
                f"'{exposure}' has levels and cannot be shifted. Use values=(a, b)."
            )
        if shift is None and (stepped := design.formula.stepped_by(exposure)):
            raise BayesbinError(
                f"'{exposure}' enters the model as {stepped}, so adding 1 to it would say little. "
                "Give a value from each side as values=(a, b), or make the bands a column."
            )
        step = 1.0 if shift is None else finite_number("shift", shift)
        name = f"{exposure} {'-' if step < 0 else '+'} {label(abs(step))} vs {exposure}"
        return Contrasts(
            [Intervention(exposure), Intervention(exposure, plus=step)], [(0, 1)], [name]
        )
    if values is None:
        values, names = levels, design.level_names(exposure)
    else:
        if isinstance(values, str | set | dict) or not np.iterable(values):
            raise BayesbinError(f"values= takes the values to compare, as (a, b), not {values!r}.")
        values = list(values)
        names = [label(value) for value in values]
        if len(set(names)) < max(len(names), 2):
            raise BayesbinError(f"values= needs at least two values, all different, not {values}.")
        for value in values:
            design.constant(exposure, value, 1)
    indices = range(len(values))
    compared: list[tuple[int, ...]] = (
        list(combinations(indices, 2)) if pairs else [(0, j) for j in indices[1:]]
    )
    return Contrasts(
        [Intervention(exposure, value) for value in values],
        compared,
        [f"{names[second]} vs {names[first]}" for first, second in compared],
    )
