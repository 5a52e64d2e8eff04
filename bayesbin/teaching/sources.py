"""What the explorer shows: the course's simulated study, or a user's own model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin.datasets import load_data
from bayesbin.effects.measures import MEASURES
from bayesbin.links import LINKS
from bayesbin.model import Model
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.model.priors.average_effect import average_effects
from bayesbin.priors.distributions import Normal
from bayesbin.sensitivity.updating import Subject, Updating, contrasting_measures
from bayesbin.simulation import course
from bayesbin.teaching.lesson import Lesson

SIZES = (10, 20, 30, 40, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000)
_LINKS = ("logit", "log", "identity")
_SEED = 1  # of the draws, so that the same settings give the same figures
_COURSE_VIEWS = {"RD": (-0.4, 0.7), "RR": (-2.0, 3.0), "OR": (-2.0, 4.0)}


@dataclass(frozen=True)
class Choices:
    """Where the controls stand."""

    link: str
    measure: str
    contrast: int
    n: int
    data_seed: int  # 0 for the course's own data


@dataclass(frozen=True)
class Scene:
    updating: Updating
    view: Any  # held still, so that only the curves move
    truth: float | None
    data: str


def _link_slope(link: str, risk: float) -> float:
    """How far the link's scale moves for a small change in the risk."""
    return float(np.exp(-LINKS[link].log_slope(np.array(LINKS[link].apply(risk)))))


@dataclass(eq=False)
class CourseSource:
    links, measures, measure, contrasts = _LINKS, ("RD", "RR", "OR"), "OR", ("1 vs 0",)
    link, prior, is_simulated = "logit", course.SLOPE_PRIORS["informative"], True
    subject = "the slope"
    _latest: dict[tuple[str, int, int], Lesson] = field(default_factory=dict)

    def reach(self, link: str, contrast: int) -> float:
        """How far from no effect the prior's mean may go."""
        risk = special.expit(course.TRUTH["Intercept"])
        return 3 * _link_slope(link, risk) / _link_slope("logit", risk)

    @cached_property
    def _own_data(self) -> pd.DataFrame:
        """Its first hundred people are the course's middle data set."""
        return pd.concat([load_data(f"prior_study_n{n}") for n in (100, 1000)], ignore_index=True)

    def scene(self, prior: Normal, choices: Choices) -> Scene:
        link, n, seed = key = choices.link, choices.n, choices.data_seed
        data = course.fresh_data(n, seed) if seed else self._own_data[:n]
        if key not in self._latest:
            intercept = {"Intercept": course.INTERCEPT_PRIOR} if link == "logit" else None
            model = Model("y ~ x", data, link=link, priors=intercept)
            self._latest = {key: Lesson(model, ("x", course.CONTRAST, None), _SEED)}
        with unchecked():  # as in any simulation
            updating = self._latest[key].updating(prior, choices.measure)
        risks = special.expit(course.TRUTH["Intercept"] + course.TRUTH["x"] * np.arange(2))
        measure = MEASURES[choices.measure]
        truth = float(measure.scale.apply(measure.of(*risks)))
        said = f"Data set {seed + 1}: {data.y.sum():,} of {n:,} people had the event."
        return Scene(updating, _COURSE_VIEWS[choices.measure], truth, said)


@dataclass(eq=False)
class ModelSource:
    model: Model
    is_simulated, subject = False, "the average effect"
    _lessons: dict[tuple[str, int], tuple[Lesson, float]] = field(default_factory=dict)

    @property
    def link(self) -> str:
        return self.model.link

    @property
    def links(self) -> tuple[str, ...]:
        spec = self.model.spec
        may_change = spec.frame.is_binary and spec.sampling.has_risks
        others = _LINKS if may_change and not spec.sampling.by_outcome else ()
        return tuple(dict.fromkeys([*others, self.link]))

    @property
    def measures(self) -> tuple[str, ...]:
        return tuple(contrasting_measures(self.model.spec))

    @cached_property
    def _subjects(self) -> list[Subject]:
        spec = self.model.spec
        return Subject.each(spec, "RR" if spec.sampling.has_risks else "OR", None, None, None)

    @property
    def measure(self) -> str:
        return self._subjects[0].name

    @property
    def contrasts(self) -> tuple[str, ...]:
        return tuple(subject.label for subject in self._subjects)

    @property
    def prior(self) -> Normal:
        """The model's own, if it has a normal one. Otherwise a sceptic's."""
        spec, first = self.model.spec, self._subjects[0]
        (effect,) = average_effects(spec.data, first.exposure, first.values, first.shift)
        given = spec.priors.given.get(effect.coefficient)
        is_on_effect = effect.is_coefficient or effect.coefficient in spec.priors.averaged
        if isinstance(given, Normal) and is_on_effect:
            return Normal(given.mu * effect.step, given.sigma * abs(effect.step))
        return Normal(0, float(f"{self.reach(self.link, 0) / 5:.1g}"))

    def reach(self, link: str, contrast: int) -> float:
        return self._lesson(link, contrast)[1]

    def _lesson(self, link: str, contrast: int) -> tuple[Lesson, float]:
        if (link, contrast) not in self._lessons:
            spec, subject = self.model.spec, self._subjects[contrast]
            model = self.model if link == self.link else Model.from_spec(spec.with_link(link))
            plain = Model.from_spec(model.spec.replace(priors=model.spec.priors.without_given()))
            low, centre, high = np.quantile(
                subject.on_link_scale(plain.fit(random_seed=_SEED)), [0.16, 0.5, 0.84]
            )
            reach = float(abs(centre) + 2 * (high - low))
            lesson = Lesson(model, (subject.exposure, subject.values, subject.shift), _SEED)
            lesson.updating(Normal(0, 2 * reach), self.measure)  # whose draws serve most priors
            self._lessons[link, contrast] = lesson, reach
        return self._lessons[link, contrast]

    def scene(self, prior: Normal, choices: Choices) -> Scene:
        lesson, reach = self._lesson(choices.link, choices.contrast)
        updating = lesson.updating(prior, choices.measure)
        reached = [*lesson.converted([-reach, reach], choices.measure)]
        reached += [*updating.posterior.quantile([0.005, 0.995])]
        said = f"{self.model.formula}."
        if choices.link != self.link and self.model.given_priors:
            said += f" Under the {choices.link} link, the other priors are the default ones."
        return Scene(updating, (min(reached), max(reached)), None, said)
