"""Models compared by how well each predicts a person who was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.imputed import require_own_data
from bayesbin.checks.leave_one_out import LeaveOneOut, leave_one_out, left_out, total_and_error
from bayesbin.checks.people import pair_people, unit
from bayesbin.checks.result import Pictured
from bayesbin.errors import BayesbinError, listing, warn
from bayesbin.model import Fit

_SMALL_DIFFERENCE = 4


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Pictured):
    """Models ranked by leave-one-out cross-validation, as `compare` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each model, best first. `compare` describes the columns.
    loo : dict of str to LeaveOneOut
        Each model's own result.

    Examples
    --------
    >>> import bayesbin as bb
    >>> wells = bb.load_data("wells")
    >>> names = ["assoc", "dist"]
    >>> fits = {x: bb.logistic(f"switch ~ {x}", wells).fit(random_seed=1) for x in names}
    >>> bb.compare(fits).table["rank"].to_dict()
    {'dist': 0, 'assoc': 1}
    """

    loo: dict[str, LeaveOneOut]

    @property
    def best(self) -> str:
        """The name of the model that predicts best."""
        return self.table.index[0]


@numerical_work()
def compare(fits: Mapping[str, Fit] | Sequence[Fit]) -> ModelComparison:
    """Rank posteriors for the same people by leave-one-person-out cross-validation.

    A model scores by its expected log predictive density (elpd) for people who were left out.
    Higher is better. A difference under 4, or under twice its standard error, is not a clear one.

    Parameters
    ----------
    fits : dict of str to Fit, or list of Fit
        Two or more posteriors for the same people and outcome. Their links may differ. Those in a
        list are named by their formulas.

    Returns
    -------
    ModelComparison
        Its table has a row for each model, best first: `rank`, `elpd`, its standard error `se`, the
        effective number of parameters `p`, `elpd_diff` (its `elpd` less the best's), that
        difference's standard error `dse`, the stacking `weight`, and `high_pareto_k`, the number of
        people whose figures are unreliable.

    Examples
    --------
    >>> import bayesbin as bb
    >>> wells = bb.load_data("wells")
    >>> models = [bb.logistic(f"switch ~ {x}", wells) for x in ("dist", "assoc")]
    >>> bb.compare([model.fit(random_seed=1) for model in models]).best
    'switch ~ dist'
    """
    named = _named(fits)
    entries, people = pair_people({name: fit.spec for name, fit in named.items()})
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
        for problem in (*named[name].solution.cautions, *result.problems)
    )
    for problem in problems:
        warn(problem)
    grouped_first = max((fit.spec for fit in named.values()), key=lambda m: len(m.design.groups))
    facts = {"Unit": left_out(grouped_first), "Reading": _reading(table)}
    title = f"Leave-one-{unit(grouped_first, 1)}-out comparison"
    return ModelComparison(title, facts, table, problems, results)


def _named(fits: Mapping[str, Fit] | Sequence[Fit]) -> dict[str, Fit]:
    if not isinstance(fits, Mapping | list | tuple) or len(fits) < 2:
        raise BayesbinError(
            "Give two or more fits, as in bb.compare({'simple': fit1, 'full': fit2}). For one, "
            "use bb.checks.loo(fit)."
        )
    given = [
        require_own_data(fit, "compare()")
        for fit in (fits.values() if isinstance(fits, Mapping) else fits)
    ]
    if isinstance(fits, Mapping):
        names = list(map(str, fits))
    else:
        names = [fit.spec.formula for fit in given]
        if len({fit.spec.title for fit in given}) > 1:
            names = [f"{fit.spec.formula} ({fit.spec.title})" for fit in given]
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
