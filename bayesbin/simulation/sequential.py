"""Trials that look at their data as people accrue, and may stop for success or for futility."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import ceil, floor, sqrt
from os import PathLike
from typing import Any, cast

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.errors import BayesbinError, proportion, warn, whole_number
from bayesbin.model import Seed
from bayesbin.simulation.design_prior import DesignPrior, with_design_prior
from bayesbin.simulation.harness import require_scenario, run_study
from bayesbin.simulation.looks import SequentialPlan
from bayesbin.simulation.methods import Method
from bayesbin.simulation.planning import facts_of_one_method, method_for
from bayesbin.simulation.rule import STRICTEST, Rule, require_rule
from bayesbin.simulation.running import Workers
from bayesbin.simulation.stopping import SequentialTrial, SuccessThreshold
from bayesbin.simulation.truth import MOST_PEOPLE, Scenario

_MOST_LOOKS = 1000
_LEAST_ERRORS = 10  # simulated type I errors, on which a threshold may rest


def sequential_trial(
    scenario: Scenario,
    *,
    looks: Sequence[int],
    success: Rule,
    futility: Rule | None = None,
    method: Method | Callable[..., Any] | None = None,
    design_prior: DesignPrior | None = None,
    replicates: int = 10_000,
    random_seed: Seed = None,
    n_jobs: int = 1,
    folder: str | PathLike | None = None,
    client: Any = None,
) -> SequentialTrial:
    """Simulate a trial with interim looks, which stops when it meets a rule.

    Each look analyses everyone so far. Success is judged first, and futility only before the last
    look.

    Parameters
    ----------
    scenario : Scenario
        Where the data come from, such as `two_arm_trial(0.3, 0.18)`.
    looks : sequence of int
        The total number of people at each look, rising to the trial's full size.
    success : Rule
        When to stop for success, such as `Rule("RR", below=1, probability=0.99)`.
    futility : Rule, optional
        When to give up, such as `Rule("RR", above=1, probability=0.8)`.
    method : Method or callable, optional
        The analysis at each look, as for `simulate`. By default `Bayes()`. For a method without a
        posterior, a rule's probability is one less the one-sided p-value that its interval implies.
    design_prior : dict or Posterior, optional
        Priors as for a model, stated ones included, or an earlier fit. Each trial draws its own
        truth from them. They play no part in the analysis.
    replicates : int, default 10000
        The number of simulated trials.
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
    SequentialTrial
        The `chance` of success, the `expected_n`, the `bias` of the final estimate, and in
        `summary()` the chance of stopping at each look.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> found = sim.sequential_trial(
    ...     sim.two_arm_trial(0.3, 0.18),
    ...     looks=[200, 400],
    ...     success=sim.Rule("RR", below=1, probability=0.975),
    ...     futility=sim.Rule("RR", above=1, probability=0.8),
    ...     replicates=500,
    ...     random_seed=1,
    ... )
    >>> found.chance_name, round(found.chance, 1)
    ('Power', 0.8)
    """
    require_scenario(scenario)
    scenario, rules = with_design_prior(scenario, design_prior), _rules(success, futility)
    running = replicates, random_seed, Workers(n_jobs, client), folder
    return _announced(_simulated(scenario, _checked_looks(looks), rules, method, running, True))


def success_threshold(
    scenario: Scenario,
    *,
    looks: Sequence[int],
    success: Rule,
    alpha: float = 0.025,
    futility: Rule | None = None,
    method: Method | Callable[..., Any] | None = None,
    replicates: int = 10_000,
    random_seed: Seed = None,
    n_jobs: int = 1,
    folder: str | PathLike | None = None,
    client: Any = None,
) -> SuccessThreshold:
    """Find the probability that a success rule needs, for a stated type I error over all looks.

    One set of trials serves every threshold, so this costs little more than `sequential_trial`.

    Parameters
    ----------
    scenario : Scenario
        One in which success would be an error: no effect, or an effect equal to the margin.
    looks : sequence of int
        The total number of people at each look, rising to the trial's full size.
    success : Rule
        What success claims. Its own `probability` is not used.
    alpha : float, default 0.025
        The greatest chance of a false success.
    futility : Rule, optional
        When to give up. The threshold then holds only if the trial always obeys this rule.
    method : Method or callable, optional
        The analysis at each look, as for `sequential_trial`.
    replicates : int, default 10000
        The number of simulated trials.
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
    SuccessThreshold
        Its `threshold` is the answer, and its `success` is the rule with that probability.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> null, rule = sim.two_arm_trial(0.3, 0.3), sim.Rule("RR", below=1)
    >>> found = sim.success_threshold(
    ...     null, looks=[100, 200, 300], success=rule, replicates=2000, random_seed=1
    ... )
    >>> round(found.threshold, 2)
    0.99
    """
    require_scenario(scenario)
    sizes, alpha, rules = (
        _checked_looks(looks),
        proportion("alpha", alpha),
        _rules(success, futility),
    )
    if alpha > 0.5:
        raise BayesbinError(f"alpha is the type I error, such as 0.025, and {alpha:g} is too high.")
    if success.is_true_of(truth := scenario.truth.get(success.quantity, np.nan)):
        raise BayesbinError(
            f"In this scenario the {success.quantity} is {truth:.3g}, so '{success.claim}' is true "
            "and a success is no error. Give a scenario with no effect, or one at the margin."
        )
    if whole_number("replicates", replicates, 1) < (needed := ceil(_LEAST_ERRORS / alpha)):
        raise BayesbinError(f"A type I error of {alpha:g} needs at least {needed:,} replicates.")
    # The threshold will be no stricter than Bonferroni's, which therefore sets the draws.
    strict = replace(success, probability=min(1 - alpha / len(sizes), STRICTEST))
    running = replicates, random_seed, Workers(n_jobs, client), folder
    trials = _simulated(scenario, sizes, (strict, *rules[1:]), method, running, False)
    best = trials._paths.probability.fillna(0).groupby(trials._paths.replicate).max()
    ordered = np.sort(best.to_numpy())[::-1]
    threshold = _least_threshold(ordered, floor(alpha * replicates + 1e-9))
    if threshold > STRICTEST:
        raise BayesbinError(
            f"No threshold up to {STRICTEST} holds the type I error at {alpha:g}. Raise alpha, "
            "take fewer looks, or check that the prior or a bias does not meet the rule by itself."
        )
    errors = alpha * replicates + np.array([1.96, -1.96]) * sqrt(replicates * alpha * (1 - alpha))
    low, high = (_least_threshold(ordered, floor(count)) for count in errors)
    rule = replace(success, probability=threshold)
    found = trials.plan, trials.facts, rule, futility, trials._paths, trials._cautions
    return _announced(SuccessThreshold(*found, alpha, (low, high)))


def _least_threshold(descending: Array, successes: int) -> float:
    """The least one, of five decimals, that no more than so many of the probabilities reach."""
    # Half a step clear, so that no table's fate hangs on the last digits of its probability.
    return min(floor(descending[successes] * 1e5 + 1.5) / 1e5, 1.0)


def _rules(success: Rule, futility: Rule | None) -> tuple[Rule, ...]:
    require_rule(success, "success")
    if futility is None:
        return (success,)
    require_rule(futility, "futility")
    if (futility.quantity, futility.span) == (success.quantity, success.span):
        raise BayesbinError(
            f"The futility rule makes the same claim as the success rule, {success.claim}. A trial "
            "stops when a rule's probability is high, so state the opposite claim, as in "
            "Rule('RR', above=1, probability=0.8)."
        )
    return success, futility


def _checked_looks(looks: Any) -> tuple[int, ...]:
    listed = looks if np.iterable(looks) and not isinstance(looks, str) else [looks]
    found = tuple(whole_number("A look's number of people", n, 2, MOST_PEOPLE) for n in listed)
    if not 0 < len(found) <= _MOST_LOOKS:
        raise BayesbinError(f"Give from 1 to {_MOST_LOOKS:,} looks, as in looks=[100, 200, 300].")
    for earlier, later in pairwise(found):
        if later <= earlier:
            raise BayesbinError(
                f"The looks must increase, and {later:,} follows {earlier:,}. Each is the total "
                "number of people so far, as in looks=[100, 200, 300]."
            )
    return found


def _simulated(
    scenario: Scenario,
    looks: tuple[int, ...],
    rules: tuple[Rule, ...],
    method: Any,
    running: tuple[int, Seed, Workers, Any],
    stops_for_success: bool,
) -> SequentialTrial:
    methods = {"bayes": method_for(method, max(rule.draws_needed for rule in rules))}
    kind = partial(SequentialPlan, looks=looks, stops_for_success=stops_for_success)
    quantities = [rule.quantity for rule in rules]
    study = run_study(scenario, methods, quantities, looks[-1], *running, rules=rules, kind=kind)
    facts = facts_of_one_method(study)
    facts["Replicates"] = f"{study.plan.replicates:,} trials, seed {study.random_seed}"
    plan = cast(SequentialPlan, study.plan)
    return SequentialTrial(plan, facts, rules[0], plan.futility, study.results, study.cautions)


def _announced[T: SequentialTrial](trials: T) -> T:
    for note in trials.notes:
        warn(note)
    return trials
