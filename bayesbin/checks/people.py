"""The people whom a check is about: what to call them, and how to match them across models."""

from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array, distinct_rows
from bayesbin.design.columns import Column, convert, is_factor, label, pick
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit, ModelSpec, Posterior
from bayesbin.model.people import People


def require_fit(fit: Any) -> Fit:
    if not isinstance(fit, Fit):
        raise BayesbinError(
            f"This check needs a fit, from model.fit() or model.fit_ml(), not {type(fit).__name__}."
        )
    if isinstance(fit, Posterior) and fit.prior_only:
        raise BayesbinError(
            "This fit saw no outcome, so there is nothing to check it against. Use model.fit(), or "
            "bb.checks.prior_predictive(model)."
        )
    return fit


def noun(spec: ModelSpec) -> str:
    """What a fitted value is."""
    if spec.sampling.by_outcome:
        return "share of cases"
    return {"binary": "risk", "count": "count", "continuous": "mean"}[spec.family.outcome]


def unit(spec: ModelSpec, count: float = 2) -> str:
    """What one, or several, of `People` are called. A count may be of many people's events."""
    if spec.family.outcome == "count":
        return "observation" if count == 1 else "observations"
    return "person" if count == 1 else "people"


def sampling_facts(spec: ModelSpec) -> dict[str, str]:
    """Checks hold a model against its sample, also where a prevalence corrects its risks."""
    fact = "case-control, so fitted values are shares of cases in this sample and not risks"
    return {"Design": fact} if spec.sampling.by_outcome else {}


def used_column(spec: ModelSpec, name: str) -> Column:
    """Any column of the user's table, in the rows used."""
    return convert(pick(spec.frame.table, name).iloc[spec.frame.used])


def pair_people(specs: dict[str, ModelSpec]) -> tuple[list[Array], Array]:
    """Match the same people across models: each model's entries in one order, and their counts."""
    (first_name, first), *others = specs.items()
    for name, spec in others:
        if spec.family.outcome != first.family.outcome:
            raise BayesbinError(
                f"'{first_name}' has a {first.family.outcome} outcome and '{name}' a "
                f"{spec.family.outcome} one, so their likelihoods are not on one scale."
            )
    people = [People.of(spec) for spec in specs.values()]
    if all(same_rows(first, spec) for _, spec in others):
        return [np.arange(len(people[0].row))] * len(people), people[0].count
    if paired := _pair_by_values(list(specs.values()), people):
        return paired
    sizes = "; ".join(
        f"'{name}': {some.total:,.0f} {unit(first)}, mean outcome {some.mean(some.outcome):.4g}"
        for name, some in zip(specs, people, strict=True)
    )
    raise BayesbinError(
        f"The models were fitted to different rows or outcomes ({sizes}). Fit them all to one "
        "table and outcome, after dropping every row that has a missing value in any model."
    )


def same_rows(one: ModelSpec, other: ModelSpec) -> bool:
    a, b = one.frame, other.frame
    return (
        a.index.equals(b.index)
        and np.array_equal(a.events, b.events)
        and np.array_equal(a.people, b.people)
        and all(_alike(a.columns[n], b.columns[n]) for n in a.columns.keys() & b.columns.keys())
    )


def _alike(one: Column, other: Column) -> bool:
    """Whether two columns can be one variable, which may have been rescaled or relabelled."""
    if is_factor(one) or is_factor(other):
        return np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])
    steps = np.diff(other[np.lexsort((other, one))])
    return bool((steps >= 0).all() or (np.diff(other[np.lexsort((-other, one))]) <= 0).all())


def _pair_by_values(
    specs: list[ModelSpec], people: list[People]
) -> tuple[list[Array], Array] | None:
    """For tables that were shuffled or grouped: people match if all the shared columns do."""
    counted = {n for m in specs for n in (*m.design.formula.outcome_columns, m.trials, m.weights)}
    tables = [m.frame.table.columns.drop_duplicates(keep=False) for m in specs]
    shared = set.intersection(*map(set, tables))
    needed = {name for spec in specs for name in spec.frame.columns}
    if not needed <= shared:
        return None
    keys = [np.concatenate([some.outcome for some in people])]
    for name in sorted(shared - counted | needed):
        parts = [
            pick(m.frame.table, name).iloc[m.frame.used[some.row]]
            for m, some in zip(specs, people, strict=True)
        ]
        keys.append(pd.factorize(pd.concat(parts).astype(object).map(label))[0])
    first, place = distinct_rows(keys, len(keys[0]))
    places = np.split(place, np.cumsum([len(some.row) for some in people])[:-1])
    counts = [np.bincount(p, s.count, len(first)) for p, s in zip(places, people, strict=True)]
    if not all(np.array_equal(counts[0], count) for count in counts):
        return None
    return [np.unique(place, return_index=True)[1] for place in places], counts[0]
