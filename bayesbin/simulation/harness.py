"""`simulate`: check a study, run it, and hand back its results."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from bayesbin import limits
from bayesbin.effects.interventions import contrasts
from bayesbin.effects.measures import MEASURES
from bayesbin.errors import BayesbinError, proportion, unknown, warn, whole_number
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.model import Model, Seed
from bayesbin.simulation.data_set import DataSet
from bayesbin.simulation.folder import Folder
from bayesbin.simulation.methods import ML, Bayes, Method
from bayesbin.simulation.own_method import OwnMethod, as_method
from bayesbin.simulation.performance import Study
from bayesbin.simulation.plan import Plan, Tables, quietly
from bayesbin.simulation.rule import Rule
from bayesbin.simulation.running import Workers, run_plan
from bayesbin.simulation.truth import MOST_PEOPLE, Regression, Scenario

_MOST_RESULTS = 50_000_000


def simulate(
    scenario: Scenario,
    methods: Mapping[str, Method | Callable[..., Any]] | None = None,
    *,
    sizes: int | Sequence[int],
    replicates: int = 1000,
    quantities: Sequence[str] | Mapping[str, str] | None = None,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
    n_jobs: int = 1,
    folder: str | PathLike | None = None,
    client: Any = None,
) -> Study:
    """Run a simulation study: draw data sets from a scenario, and give each to every method.

    Scenarios and methods are in `bayesbin.simulation`.

    Parameters
    ----------
    scenario : Scenario
        Where the data come from, such as `bb.simulation.two_arm_trial(0.4, 0.2)`.
    methods : dict of str to Method or callable, optional
        The analyses, by name. By default maximum likelihood ("ml") and the default priors
        ("bayes"). A function of your own takes a data set, and a seeded generator if it has an
        argument `rng`. It returns a model, a fit, its effects, or a dict such as
        ``{"RR": (estimate, lower, upper)}`` or ``{"RR": draws}``.
    sizes : int or sequence of int
        The numbers of people in a data set.
    replicates : int, default 1000
        The number of data sets of each size.
    quantities : list of str or dict of str to str, optional
        The measures and true coefficients to follow, by default RD, RR and OR. A dict maps labels
        to them.
    ci_prob : float, default 0.95
        The probability of the intervals.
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
    Study
        Each method's bias, RMSE, coverage, width and power, with their Monte Carlo errors.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = bb.simulation.two_arm_trial(0.4, 0.2)
    >>> study = bb.simulate(trial, sizes=200, replicates=10, random_seed=1)
    >>> study.summary().method.unique().tolist()
    ['ml', 'bayes']
    """
    study = run_study(
        scenario,
        {"ml": ML(), "bayes": Bayes()} if methods is None else methods,
        quantities,
        sizes,
        replicates,
        random_seed,
        Workers(n_jobs, client),
        folder,
        ci_prob=ci_prob,
    )
    for note in study.notes:
        warn(note)
    return study


def run_study(
    scenario: Scenario,
    methods: Any,
    quantities: Any,
    sizes: Any,
    replicates: int,
    random_seed: Seed,
    workers: Workers,
    folder: Any,
    *,
    ci_prob: float = 0.95,
    rules: tuple[Rule, ...] = (),
    tables: Tables | None = None,
    kind: Callable[..., Plan] = Plan,
) -> Study:
    """Studies that differ only in their sizes and replicates may share the `tables` fitted."""
    require_scenario(scenario)
    sizes, replicates = checked_sizes(sizes), whole_number("replicates", replicates, 1)
    ci_prob, labelled = proportion("ci_prob", ci_prob), _checked_quantities(quantities, scenario)
    if isinstance(methods, Mapping):
        methods = {name: as_method(method) for name, method in methods.items()}
    models = _example_models(scenario, methods)
    with quietly():
        for name in [name for name in models if isinstance(methods[name], OwnMethod)]:
            methods[name].tried(scenario, max(sizes), list(labelled.values()))
    rows = len(sizes) * replicates * len(models) * len(labelled)
    limits.enforce(rows, _MOST_RESULTS, "Rows of results", "Ask for fewer replicates.")
    described = {
        f"Method {name}": _described(scenario, methods[name], model)
        for name, model in models.items()
    }
    ours = {name: one for name, one in models.items() if not isinstance(methods[name], OwnMethod)}
    cautions = _check_coefficients(scenario, ours, labelled)
    store = None if folder is None else Folder(folder)
    seed = resolve_seed(store.seed if store and random_seed is None else random_seed)
    terms = {name: model.spec.design.names for name, model in models.items()}
    asked = scenario, dict(methods), labelled, sizes, replicates, ci_prob, seed, rules, terms
    plan = kind(*asked, {} if tables is None else tables)
    facts = scenario.facts | described | {"Replicates": f"{replicates:,} a size, seed {seed}"}
    return Study(plan, facts, cautions, run_plan(plan, workers, store))


def require_scenario(scenario: object) -> None:
    if not isinstance(scenario, Scenario):
        raise BayesbinError(
            f"Expected a scenario, such as bb.simulation.two_arm_trial(0.2, 0.1), not "
            f"{type(scenario).__name__}. For a function, use bb.simulation.from_function()."
        )


def checked_sizes(sizes: Any) -> tuple[int, ...]:
    listed = sizes if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]
    found = tuple(whole_number("A sample size", n, 2, MOST_PEOPLE) for n in listed)
    if not found or len(set(found)) < len(found):
        raise BayesbinError(f"Give at least one sample size, and none twice, not {list(found)}.")
    return found


def _checked_quantities(quantities: Any, scenario: Scenario) -> dict[str, str]:
    truth = scenario.truth
    if quantities is None:
        quantities = [name for name in ("RD", "RR", "OR") if name in truth] or list(truth)
    if isinstance(quantities, str) or not np.iterable(quantities):
        quantities = [quantities]
    if not isinstance(quantities, Mapping):
        quantities = {str(name): name for name in quantities}
    if not quantities:
        raise BayesbinError("Give at least one quantity, such as quantities=['RR'].")
    for name in quantities.values():
        if not isinstance(name, str) or name not in truth:
            raise unknown("quantity", name, truth, "The scenario must know its true value.")
        if name in MEASURES and MEASURES[name].log_scale and not 0 < truth[name] < np.inf:
            raise BayesbinError(f"The true {name} is {truth[name]:g}. Give the ratio, not its log.")
    return {str(label): name for label, name in quantities.items()}


def _example_models(scenario: Scenario, methods: Any) -> dict[str, Model]:
    """Each method's model of a full data set, so that a mistake is not counted as failed fits."""
    if not (
        isinstance(methods, Mapping)
        and methods
        and all(isinstance(k, str) and isinstance(m, Method) for k, m in methods.items())
    ):
        raise BayesbinError(
            "methods takes a dict of names and methods, such as {'ml': bb.simulation.ML(), "
            "'sceptical': bb.simulation.Bayes({'treated': bb.Normal(0, 0.3)})}. A function of a "
            "data set can be a method too."
        )
    with quietly():
        example = DataSet(scenario, scenario.example())
        models = {name: example.model(method) for name, method in methods.items()}
        for model in models.values():
            contrasts(model.spec.design, scenario.exposure, **scenario.contrast, pairs=False)
    return models


def _described(scenario: Scenario, method: Method, model: Model) -> str:
    parts = [method.aimed(model, scenario.contrast).describe(model)]
    is_unstated = not isinstance(scenario, Regression) or method.formula or method.link
    if is_unstated and not isinstance(method, OwnMethod):
        parts.append(f"{model.formula} ({model.link} link)")
    return "; ".join(parts + ["covariates fixed"] * (method.covariates == "fixed"))


def _check_coefficients(
    scenario: Scenario, models: dict[str, Model], quantities: dict[str, str]
) -> tuple[str, ...]:
    """Refuse a coefficient that a method lacks, and note one that means something else in it."""
    cautions = []
    true_terms = set(scenario.truth) - set(MEASURES)
    for name, model in models.items():
        for target in sorted(set(quantities.values()) - set(MEASURES)):
            if target not in model.spec.design.names:
                raise unknown(
                    f"coefficient, for the method '{name}',", target, model.spec.design.names
                )
            other_terms = isinstance(scenario, Regression) and true_terms != set(
                model.spec.design.names
            )
            if other_terms or model.link != scenario.link:
                cautions.append(
                    f"'{name}' does not fit the true model, so its coefficient '{target}' has "
                    "another meaning than the true one. Marginal effects compare like with like."
                )
    return tuple(cautions)
