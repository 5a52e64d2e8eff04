"""Design questions: the chance that a trial reaches its rule, and the smallest trial that does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayesbin.errors import BayesbinError, proportion, warn, whole_number
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.model import Model, Seed
from bayesbin.results.display import Printable, Summary
from bayesbin.simulation.design_prior import DesignPrior, with_design_prior
from bayesbin.simulation.folder import Folder
from bayesbin.simulation.harness import require_scenario, run_study
from bayesbin.simulation.methods import ML, Bayes, Method
from bayesbin.simulation.own_method import as_method
from bayesbin.simulation.performance import Study, mean_and_error
from bayesbin.simulation.plan import Tables, quietly
from bayesbin.simulation.rule import Rule, require_rule
from bayesbin.simulation.running import Workers
from bayesbin.simulation.truth import MOST_PEOPLE, Scenario

_SCOUTING_REPLICATES = 100
_RESOLUTION = 1.02


@dataclass(frozen=True, eq=False, repr=False)
class Chances(Printable):
    """The chance of reaching a rule at each size, as `chance_of_success` returns it.

    Attributes
    ----------
    rule : Rule
        What counts as success.
    results : pandas.DataFrame
        A row for each simulated trial, with its estimate, its posterior `probability` and whether
        it was a `success`.
    random_seed : int
        The seed that repeats the trials, also when none was given.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> trial, rule = sim.two_arm_trial(0.5, 0.1), sim.Rule("RR", below=1)
    >>> chances = sim.chance_of_success(trial, rule, sizes=300, replicates=5, random_seed=1)
    >>> int(chances.results.success.sum())
    5
    """

    facts: dict[str, str]
    rule: Rule
    results: pd.DataFrame
    random_seed: int

    def summary(self) -> pd.DataFrame:
        """Tabulate the chance of success at each size.

        Returns
        -------
        pandas.DataFrame
            For each `n`, the `chance`, its Monte Carlo error `chance_mcse`, the number of
            `replicates`, and how many `failed` to give a posterior. Those count as not reaching the
            rule.

        Examples
        --------
        >>> import bayesbin as bb
        >>> sim = bb.simulation
        >>> trial, rule = sim.two_arm_trial(0.5, 0.1), sim.Rule("RR", below=1)
        >>> chances = sim.chance_of_success(trial, rule, sizes=300, replicates=5, random_seed=1)
        >>> list(chances.summary())
        ['n', 'chance', 'chance_mcse', 'replicates', 'failed']
        """
        rows = [
            (n, *mean_and_error(cell.success.to_numpy()), len(cell), (cell.failure != "").sum())
            for n, cell in self.results.groupby("n")
        ]
        return pd.DataFrame(rows, columns=["n", "chance", "chance_mcse", "replicates", "failed"])

    @property
    def notes(self) -> tuple[str, ...]:
        """Everything about these trials that needs care."""
        reasons = self.results.failure[self.results.failure != ""]
        if reasons.empty:
            return self.rule.doubts
        return (
            *self.rule.doubts,
            f"{len(reasons):,} of the simulated trials had no posterior, and count as not reaching "
            f"the rule. The commonest reason: {reasons.mode()[0]}",
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the chance of success against the size of the trial.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import bayesbin as bb
        >>> sim = bb.simulation
        >>> trial, rule = sim.two_arm_trial(0.5, 0.1), sim.Rule("RR", below=1)
        >>> chances = sim.chance_of_success(trial, rule, sizes=300, replicates=5, random_seed=1)
        >>> ax = chances.plot()
        """
        from bayesbin.plots.simulation import plot_chances

        return plot_chances(self, ax)

    def _printed(self) -> Summary:
        return Summary(f"Chance that {self.rule}", self.facts, self.summary(), self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(Chances):
    """The smallest trial that reaches a target chance, as `smallest_n` returns it.

    `summary()` and `plot()` show the sizes that were tried.

    Attributes
    ----------
    target : float
        The chance of success that was asked for.
    n : int or None
        The smallest size whose chance reaches it, or None if no size tried does.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> trial, rule = sim.two_arm_trial(0.6, 0.1), sim.Rule("RR", below=1)
    >>> size = sim.smallest_n(trial, rule, between=(10, 80), replicates=20, random_seed=1)
    >>> size.target, 15 < size.n < 50
    (0.8, True)
    """

    target: float
    n: int | None

    @cached_property
    def n_range(self) -> tuple[int | None, int | None]:
        """95% limits for `n`, from Monte Carlo error alone. None where the trials set no limit."""
        if self.n is None:
            return None, None
        near = self.results[self.results.n.between(self.n / 2, 2 * self.n)]
        if near.n.nunique() < 2:
            return None, None
        # One smooth curve pools the sizes. Among many close ones, some would stray by chance.
        grid = pd.DataFrame({"n": np.geomspace(self.n / 2, 2 * self.n, 401).round()})
        with quietly():
            curve = Model("success ~ sqrt(n)", near, link="probit").fit_ml().predict(grid)
        short = grid.n[(curve.ci_upper < self.target) & (grid.n < self.n)].astype(int).tolist()
        ample = grid.n[(curve.ci_lower > self.target) & (grid.n > self.n)].astype(int).tolist()
        return max(short, default=None), min(ample, default=None)

    @property
    def notes(self) -> tuple[str, ...]:
        notes, tried = super().notes, self.results.n
        if self.n is None:
            return *notes, (
                f"No size up to {tried.max():,} reaches a chance of {self.target:g}. Widen "
                "between=, but note that no size succeeds more often than the rule's claim is true."
            )
        if self.n == tried.min():
            return *notes, (
                f"The first size tried, {self.n:,}, already reaches the target. Start lower with "
                "between=, and check that the prior does not meet the rule by itself."
            )
        return notes

    def _printed(self) -> Summary:
        answer = "none found" if self.n is None else f"{self.n:,}"
        ends = zip(("above", "below"), self.n_range, strict=True)
        if limits := [f"{side} {n:,}" for side, n in ends if n]:
            answer += f" (allowing for Monte Carlo error, {' and '.join(limits)})"
        title = f"Smallest n with a chance of {self.target:g} that {self.rule}"
        return replace(super()._printed(), title=title, facts={"Smallest n": answer} | self.facts)


def chance_of_success(
    scenario: Scenario,
    rule: Rule,
    *,
    sizes: int | Sequence[int],
    method: Bayes | Callable[..., Any] | None = None,
    design_prior: DesignPrior | None = None,
    replicates: int = 1000,
    random_seed: Seed = None,
    n_jobs: int = 1,
    folder: str | PathLike | None = None,
    client: Any = None,
) -> Chances:
    """Simulate the chance that a trial of each size reaches a rule.

    At the scenario's truth, that chance is the power. Under a design prior it is the assurance.

    Parameters
    ----------
    scenario : Scenario
        Where the data come from, such as `two_arm_trial(0.4, 0.2)`.
    rule : Rule
        What counts as success.
    sizes : int or sequence of int
        The numbers of people in a trial.
    method : Bayes or callable, optional
        The analysis of each trial, as for `simulate`. By default `Bayes()`.
    design_prior : dict or Posterior, optional
        Priors as for a model, stated ones included, or an earlier fit. Each trial draws its own
        truth from them. They play no part in the analysis.
    replicates : int, default 1000
        The number of trials of each size.
    random_seed : int or numpy.random.Generator, optional
        Makes the result repeatable.
    n_jobs : int, default 1
        The number of worker processes, or -1 for every core. It does not change the numbers.
    folder : str or pathlib.Path, optional
        Where finished work is kept. The same call resumes from it, with the folder's seed if none
        is given.
    client : dask.distributed.Client, optional
        A Dask client to use instead of `n_jobs`. It does not change the numbers.

    Returns
    -------
    Chances
        Its `summary()` has the `chance` at each size, with its Monte Carlo error.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> trial, rule = sim.two_arm_trial(0.5, 0.1), sim.Rule("RR", below=1)
    >>> chances = sim.chance_of_success(trial, rule, sizes=300, replicates=5, random_seed=1)
    >>> chances.summary().chance.tolist()
    [1.0]
    """
    trials = _trials(scenario, rule, method, design_prior, Workers(n_jobs, client))
    return _announced(trials(sizes, replicates, random_seed, folder))


def smallest_n(
    scenario: Scenario,
    rule: Rule,
    *,
    target: float = 0.8,
    between: tuple[int, int] = (20, 20_000),
    method: Bayes | Callable[..., Any] | None = None,
    design_prior: DesignPrior | None = None,
    replicates: int = 1000,
    random_seed: Seed = None,
    n_jobs: int = 1,
    folder: str | PathLike | None = None,
    client: Any = None,
) -> SampleSize:
    """Search for the smallest trial whose chance of reaching a rule is at least a target.

    The search doubles n, then halves the gap to 2%. It assumes that the chance rises with n.

    Parameters
    ----------
    scenario : Scenario
        Where the data come from, such as `two_arm_trial(0.4, 0.2)`.
    rule : Rule
        What counts as success.
    target : float, default 0.8
        The chance of success that is wanted: the power, or the assurance.
    between : tuple of int, default (20, 20000)
        The least and the greatest n to try.
    method : Bayes or callable, optional
        The analysis of each trial, as for `simulate`. By default `Bayes()`.
    design_prior : dict or Posterior, optional
        Priors as for a model, or an earlier fit, from which each trial draws its own truth.
    replicates : int, default 1000
        The number of trials of each size. A size far from the target gets at most 100.
    random_seed : int or numpy.random.Generator, optional
        Makes the result repeatable.
    n_jobs : int, default 1
        The number of worker processes, or -1 for every core. It does not change the numbers.
    folder : str or pathlib.Path, optional
        Where finished work is kept. The same call resumes from it, with the folder's seed if none
        is given.
    client : dask.distributed.Client, optional
        A Dask client to use instead of `n_jobs`. It does not change the numbers.

    Returns
    -------
    SampleSize
        Its `n` is the answer, and its `n_range` allows for Monte Carlo error.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> trial, rule = sim.two_arm_trial(0.6, 0.1), sim.Rule("RR", below=1)
    >>> size = sim.smallest_n(trial, rule, between=(10, 80), replicates=20, random_seed=1)
    >>> 15 < size.n < 50
    True
    """
    target, replicates = proportion("target", target), whole_number("replicates", replicates, 1)
    if not isinstance(between, Sequence) or len(between) != 2:
        raise BayesbinError(f"between takes the least and the greatest n, not {between!r}.")
    least = whole_number("The least n", between[0], 2, MOST_PEOPLE)
    most = whole_number("The greatest n", between[1], least, MOST_PEOPLE)
    trials = _trials(scenario, rule, method, design_prior, Workers(n_jobs, client))
    store = None if folder is None else Folder(folder)
    seed = resolve_seed(store.seed if store and random_seed is None else random_seed)
    if store is not None:
        search = {"target": target, "between": [least, most], "replicates": replicates}
        store.claim(search | {"random_seed": seed})
    tried: dict[int, Chances] = {}

    def reaches(n: int) -> bool:
        # A few trials settle a size that is far from the answer.
        for count in sorted({min(_SCOUTING_REPLICATES, replicates), replicates}):
            tried[n] = trials(n, count, seed, store and store.path / f"n{n}_replicates_{count}")
            chance = tried[n].results.success.mean()
            if abs(chance - target) > 4 * sqrt(target * (1 - target) / count):
                break
        return bool(chance >= target)

    def answer(n: int | None) -> SampleSize:
        results = pd.concat([tried[size].results for size in sorted(tried)], ignore_index=True)
        facts = tried[least].facts | {"Replicates": f"up to {replicates:,} a size, seed {seed}"}
        return SampleSize(facts, rule, results, seed, target, n)

    found = answer(_search(reaches, least, most))
    # A search that landed close at once has not shown how much larger the answer could be.
    if found.n is not None and found.n_range[1] is None and found.n < most:
        reaches(min(2 * found.n, most))
        found = answer(found.n)
    return _announced(found)


def _search(reaches: Callable[[int], bool], least: int, most: int) -> int | None:
    short = enough = least
    while not reaches(enough):
        if enough == most:
            return None
        short, enough = enough, min(2 * enough, most)
    while enough > max(short + 1, short * _RESOLUTION):
        middle = (short + enough) // 2
        short, enough = (short, middle) if reaches(middle) else (middle, enough)
    return enough


def _trials(
    scenario: Scenario, rule: Rule, method: Any, design_prior: Any, workers: Workers
) -> Callable[[Any, int, Seed, Any], Chances]:
    require_scenario(scenario)
    require_rule(rule)
    if isinstance(method, ML):
        raise BayesbinError("A rule needs a posterior, so the method must be a Bayes(...).")
    scenario = with_design_prior(scenario, design_prior)
    methods = {"bayes": method_for(method, rule.draws_needed)}
    tables: Tables = {}  # a search keeps to one seed

    def run(sizes: Any, replicates: int, seed: Seed, folder: Any) -> Chances:
        asked = scenario, methods, [rule.quantity], sizes, replicates, seed, workers, folder
        study = run_study(*asked, rules=(rule,), tables=tables)
        results = study.results.drop(columns="method")
        results["success"] = results.probability >= rule.probability
        return Chances(facts_of_one_method(study), rule, results, study.random_seed)

    return run


def method_for(method: Any, draws: int) -> Method:
    """A trial's analysis, with the effective draws that its rules need."""
    method = Bayes() if method is None else as_method(method)
    if not isinstance(method, Method):
        raise BayesbinError(
            f"method takes bb.simulation.Bayes(...) or a function of a data set, not {method!r}. "
            "Priors go inside it, as in Bayes({'treated': bb.Normal(0, 0.5)})."
        )
    if isinstance(method, Bayes):
        return replace(method, effective_draws=max(method.effective_draws, draws))
    return method


def facts_of_one_method(study: Study) -> dict[str, str]:
    return {key.removesuffix(" bayes"): fact for key, fact in study.facts.items()}


def _announced[C: Chances](chances: C) -> C:
    for note in chances.notes:
        warn(note)
    return chances
