"""Models compared by how well each predicts a person who was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.leave_one_out import LeaveOneOut, leave_one_out, left_out, total_and_error
from bayesbin.checks.people import pair_people, require_fit, unit
from bayesbin.checks.result import Pictured
from bayesbin.errors import BayesbinError, listing, warn
from bayesbin.model.solutions.solution import Fit

_SMALL_DIFFERENCE = 4


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Pictured):
    """A table of the models, best first. `loo` holds each model's own result."""

    loo: dict[str, LeaveOneOut]

    @property
    def best(self) -> str:
        return self.table.index[0]


@numerical_work()
def compare(fits: Mapping[str, Fit] | Sequence[Fit]) -> ModelComparison:
    """Rank posteriors for the same people by leave-one-person-out cross-validation.

    `fits` is a dict of named fits, or a list, and their links may differ. `elpd_diff` is each
    model's `elpd` less the best's, `dse` its standard error, and `weight` its stacking weight.

    >>> import bayesbin as bb
    >>> wells = bb.load_data("wells")
    >>> models = [bb.logistic(f"switch ~ {x}", wells) for x in ("dist", "assoc")]
    >>> bb.compare([model.fit(random_seed=1) for model in models]).best
    'switch ~ dist'
    """
    named = _named(fits)
    entries, people = pair_people({name: fit.model for name, fit in named.items()})
    results = {name: leave_one_out(fit, smoothed=20) for name, fit in named.items()}
    elpd = np.array(
        [r.pointwise.elpd.to_numpy()[e] for r, e in zip(results.values(), entries, strict=True)]
    )
    best = elpd[(elpd @ people).argmax()]
    table = pd.concat([result.table for result in results.values()])
    table.index = pd.Index(named, name="model")
    table[["elpd_diff", "dse"]] = [total_and_error(values - best, people) for values in elpd]
    table["weight"] = _stacking_weights(elpd, people / people.sum())
    table = table.sort_values("elpd_diff", ascending=False, kind="stable")
    table["rank"] = range(len(table))
    table = table[["rank", "elpd", "se", "p", "elpd_diff", "dse", "weight", "high_pareto_k"]]
    problems = tuple(
        f"In '{name}': {problem}"
        for name, result in results.items()
        for problem in (*named[name].cautions, *result.problems)
    )
    for problem in problems:
        warn(problem)
    grouped_first = max((fit.model for fit in named.values()), key=lambda m: len(m.design.groups))
    facts = {"Unit": left_out(grouped_first), "Reading": _reading(table)}
    title = f"Leave-one-{unit(grouped_first, 1)}-out comparison"
    return ModelComparison(title, facts, table, problems, results)


def _named(fits: Mapping[str, Fit] | Sequence[Fit]) -> dict[str, Fit]:
    if not isinstance(fits, Mapping | list | tuple) or len(fits) < 2:
        raise BayesbinError(
            "Give two or more fits, as in bb.compare({'simple': fit1, 'full': fit2}). For one, "
            "use bb.checks.loo(fit)."
        )
    given = [require_fit(fit) for fit in (fits.values() if isinstance(fits, Mapping) else fits)]
    if isinstance(fits, Mapping):
        names = list(map(str, fits))
    else:
        names = [fit.model.formula for fit in given]
        if len({fit.model.title for fit in given}) > 1:
            names = [f"{fit.model.formula} ({fit.model.title})" for fit in given]
    if len(set(names)) < len(names):
        names = [f"{place}: {name}" for place, name in enumerate(names, 1)]
    return dict(zip(names, given, strict=True))


def _stacking_weights(elpd: Array, shares: Array) -> Array:
    """The mixture that predicts best. ArviZ's own would need a separate entry for every person."""
    density, count = special.softmax(elpd, axis=0), len(elpd)

    def loss(weights: Array) -> tuple[float, Array]:
        mixed = weights @ density + 1e-300
        return -shares @ np.log(mixed), -density @ (shares / mixed)

    found = optimize.minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(np.ones(count), 1, 1),
        options={"ftol": 1e-14, "maxiter": 500},
    )
    return np.round(found.x, 8)


def _reading(table: pd.DataFrame) -> str:
    rest = table.iloc[1:]
    close = rest.index[-rest.elpd_diff < np.maximum(2 * rest.dse, _SMALL_DIFFERENCE)]
    if not len(close):
        return f"'{table.index[0]}' predicts clearly best"
    return f"'{table.index[0]}' predicts best, but not clearly better than {listing(close)}"
