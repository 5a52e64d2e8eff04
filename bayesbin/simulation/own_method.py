"""A user's own function as a simulation's method."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.uncertainty import COLUMNS, Draws, Uncertain
from bayesbin.errors import BayesbinError, listing
from bayesbin.model import Fit, Model, Posterior
from bayesbin.results.estimates import Estimates
from bayesbin.simulation.data_set import DataSet
from bayesbin.simulation.methods import Method
from bayesbin.simulation.truth import Scenario

type Answer = Uncertain | Array  # of one quantity; an array holds the four `COLUMNS`

_LEAST_DRAWS = 100
_TRIES = 10
_RETURNS = (
    "Return a model, a fit, its effects(), a table with `measure`, `estimate`, `ci_lower` and "
    "`ci_upper`, or a dict such as {'RR': (estimate, lower, upper)} or {'RR': draws}."
)


class UnusableAnswerError(BayesbinError):
    """A mistake in the function, which ends the study, and not a data set without an estimate."""


@dataclass(frozen=True, kw_only=True)
class OwnMethod(Method):
    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def describe(self, model: Model) -> str:
        return f"the function {self.name}"

    def fit(self, model: Model, seed: int) -> Fit:
        return model.fit(random_seed=seed)

    def answers(self, data: DataSet, targets: list[str], ci_prob: float) -> dict[str, Answer]:
        """Raises a BayesbinError where the function, for whatever reason, has none."""
        try:
            result = self._call(data.table.copy(), np.random.default_rng(data.seed))
        except BayesbinError:
            raise
        except Exception as error:
            raise BayesbinError(f"{type(error).__name__}: {error}") from error
        if result is None:
            raise BayesbinError("The function returned None.")
        if isinstance(result, Model):
            result = self.fit(result, data.seed)
        known = _of_fit(result, data.scenario, targets) if isinstance(result, Fit) else result
        known = _by_name(known, ci_prob)
        if missing := [target for target in targets if target not in known]:
            raise UnusableAnswerError(
                f"The function {self.name} gave nothing for {listing(missing)}, only for "
                f"{listing(known) or 'no name'}. Return that too, or choose among those with "
                "quantities= or in the rule."
            )
        return {target: _answer(target, known[target]) for target in targets}

    def _call(self, table: pd.DataFrame, rng: np.random.Generator) -> Any:
        try:
            others = list(inspect.signature(self.function).parameters.values())[1:]
        except ValueError:  # a compiled function may have no signature
            others = []
        if any(other.name == "rng" for other in others):
            return self.function(table, rng=rng)
        return self.function(table)

    def tried(self, scenario: Scenario, n: int, targets: list[str]) -> DataSet:
        """A data set on which the function works. Without one, the function is at fault."""
        for seed in range(_TRIES):
            data = DataSet(scenario, scenario.draw(n, seed), seed)
            try:
                self.answers(data, targets, 0.95)
            except UnusableAnswerError:
                raise
            except BayesbinError as error:
                cause = error
            else:
                return data
        raise BayesbinError(
            f"The function {self.name} failed on all of {_TRIES} data sets of {n:,} people. It is "
            f"called as f(data), or f(data, rng) if it has an argument `rng`. The reason: {cause}"
        ) from cause

    def fingerprint(self, scenario: Scenario, n: int, targets: list[str]) -> str:
        """Differs if the function's code does or, where a seed repeats them, if its answers do."""
        data = self.tried(scenario, n, targets)
        first, again = (
            [(x.points if isinstance(x, Uncertain) else x).tobytes() for x in found.values()]
            for found in (self.answers(data, targets, 0.95) for _ in range(2))
        )
        code = _code(getattr(self.function, "__code__", None))
        return sha256(repr([self.name, code, first == again and first]).encode()).hexdigest()


def as_method(method: Any) -> Any:
    """A function as a method. Anything else is left for its caller to judge."""
    is_function = callable(method) and not isinstance(method, type)
    return OwnMethod(function=method) if is_function else method


def _code(code: Any) -> Any:
    if isinstance(code, CodeType):
        return [code.co_code, code.co_names, *map(_code, code.co_consts)]
    return sorted(map(repr, code)) if isinstance(code, frozenset) else code


def _of_fit(fit: Fit, scenario: Scenario, targets: list[str]) -> dict[str, Any]:
    if isinstance(fit, Posterior) and not fit.solution.run.passed:
        raise BayesbinError("Sampling failed its diagnostics.")
    known: dict[str, Any] = {}
    for place, name in enumerate(fit.spec.design.names):
        known[name] = fit.solution.coefficients.map(lambda coef, j=place: coef[:, [j]])  # type: ignore[misc]
    if not isinstance(fit, Posterior):
        known |= dict.fromkeys(fit.solution.undetermined_coefficients, (np.nan,) * 3)
    if any(target in MEASURES for target in targets):
        effects = fit.effects(scenario.exposure, **scenario.contrast)
        known |= {name: effects.measure(name) for name in effects.measures}
    return known


def _by_name(result: Any, ci_prob: float) -> Mapping[str, Any]:
    if isinstance(result, Estimates):
        if isinstance(result.averages, Draws) and len(result.labels) == 1:
            return {name: result.measure(name) for name in result.measures}
        result = result.summary(ci_prob)
    if isinstance(result, pd.DataFrame):
        table = result.set_index("measure") if "measure" in result else result
        if not table.index.is_unique:
            raise UnusableAnswerError(
                "The function gave several contrasts or subgroups, and a study follows one. "
                "Return only that one's rows."
            )
        return table.to_dict("index")
    if not isinstance(result, Mapping):
        raise UnusableAnswerError(f"The function returned a {type(result).__name__}. {_RETURNS}")
    return result


def _answer(target: str, given: Any) -> Answer:
    if isinstance(given, Uncertain):
        return given
    try:
        if isinstance(given, Mapping):
            return np.array([({"std_error": np.nan} | dict(given))[c] for c in COLUMNS], float)
        values = np.asarray(given, dtype=float).ravel()
    except (KeyError, TypeError, ValueError):
        values = np.empty(0)
    if len(values) >= _LEAST_DRAWS:
        return Draws(values[:, None])
    if len(values) != 3 or values[1] > values[2] or values[0] < values[1] or values[0] > values[2]:
        raise UnusableAnswerError(
            f"For '{target}' the function gave neither an estimate with its lower and upper limit, "
            f"in that order, nor at least {_LEAST_DRAWS} draws. {_RETURNS}"
        )
    return np.insert(values, 1, np.nan)
