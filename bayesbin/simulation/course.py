"""How much does a prior matter at this sample size? Data are from logit(p) = -2 + 0.8 x."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.blocks import numerical_work
from bayesbin.datasets import load_data
from bayesbin.errors import require_option
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.model import Model, Seed
from bayesbin.model.solutions.solution import Fit
from bayesbin.priors.distributions import Normal, Prior
from bayesbin.results.display import Printable, Summary
from bayesbin.simulation.harness import simulate
from bayesbin.simulation.methods import ML, Bayes
from bayesbin.simulation.performance import Study
from bayesbin.simulation.scenarios import modelled

SIZES = (10, 100, 1000)
TRUTH = {"Intercept": -2.0, "x": 0.8}
PRIORS: dict[str, dict[str, Prior]] = {
    name: {"Intercept": Normal(0, 2.5), "x": slope}
    for name, slope in [
        ("informative", Normal(0.5, 0.5)),
        ("weak", Normal(0, 2.5)),
        ("wrong", Normal(-0.5, 0.25)),
    ]
}
_TITLE = "logit(p) = -2 + 0.8 x, with x uniform on (-1, 1)"


def _people(rng: np.random.Generator, n: int) -> pd.DataFrame:
    return pd.DataFrame({"x": rng.uniform(-1, 1, n)})


def prior_study(
    sizes: Sequence[int] = SIZES,
    replicates: int = 1000,
    random_seed: Seed = None,
    n_jobs: int = 1,
    *,
    folder: str | PathLike | None = None,
    client: Any = None,
) -> Study:
    """Maximum likelihood against an informative, a weak and a confidently wrong prior.

    The slope's priors are Normal(0.5, 0.5), Normal(0, 2.5) and Normal(-0.5, 0.25), and its true
    value is 0.8. RD, RR and OR contrast x = 1 with x = 0. The arguments are those of `simulate`.

    >>> summary = prior_study(sizes=[100], replicates=5, random_seed=1).summary()
    >>> summary.method.unique().tolist(), summary.quantity.unique().tolist()
    (['ml', 'informative', 'weak', 'wrong'], ['slope', 'RD', 'RR', 'OR'])
    """
    population = partial(pd.DataFrame, {"x": np.linspace(-1, 1, 101)})
    return simulate(
        modelled(_TITLE, "y ~ x", "logit", TRUTH, _people, population, values=(0, 1)),
        {"ml": ML()} | {name: Bayes(priors) for name, priors in PRIORS.items()},
        sizes=sizes,
        replicates=replicates,
        quantities={"slope": "x", "RD": "RD", "RR": "RR", "OR": "OR"},
        random_seed=random_seed,
        n_jobs=n_jobs,
        folder=folder,
        client=client,
    )


@dataclass(frozen=True, eq=False, repr=False)
class CourseExample(Printable):
    """One data set of each size. `fits[n]` has its "ml" and its "informative" fit."""

    fits: dict[int, dict[str, Fit]]
    random_seed: int

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """A tidy table of both coefficients, by `n`, `method` and `term`."""
        tables = {
            (n, method): fit.summary(ci_prob).loc[:, :"ci_upper"]
            for n, fits in self.fits.items()
            for method, fit in fits.items()
        }
        return pd.concat(tables, names=["n", "method"]).reset_index()

    def curves(self, n: int) -> pd.DataFrame:
        """The slope's prior and posterior densities, and its profile likelihood with area 1."""
        require_option("size", str(n), map(str, self.fits))
        fit = self.fits[int(n)]["informative"]
        model, slopes = fit.model, np.linspace(-8, 14, 881)
        # In the standardised parameters the intercept is centred, and hardly moves with the slope.
        centred = model.scaling.theta(fit.coefficients.points)[:, 0]
        intercepts = centred.mean() + centred.std() * np.linspace(-7, 7, 57)
        grid = np.meshgrid(intercepts, slopes * model.scaling.spread[1])
        theta, shape = np.stack(grid, axis=-1).reshape(-1, 2), grid[0].shape
        with numerical_work():
            likelihood = model.likelihood.at_each(theta).reshape(shape)
            posterior = likelihood + model.log_posterior().prior.log_density(theta).reshape(shape)
            heights = {
                "prior": np.exp(model.priors["x"].log_density(slopes)),
                "likelihood": np.exp(likelihood - likelihood.max()).max(axis=1),
                "posterior": np.exp(posterior - posterior.max()).sum(axis=1),
            }
        densities = {name: y / np.trapezoid(y, slopes) for name, y in heights.items()}
        return pd.DataFrame({"slope": slopes} | densities)

    def plot(self, ax: Any = None) -> Any:
        """The prior, likelihood and posterior of the slope at each size. Returns the axes."""
        from bayesbin.plots.simulation import plot_updating

        return plot_updating({n: self.curves(n) for n in self.fits}, TRUTH["x"], ax)

    def sheet(self) -> Summary:
        tidy = self.summary()
        ml, bayes = (tidy[tidy.method == m].reset_index() for m in ("ml", "informative"))
        table = ml[["n", "term"]].assign(truth=ml.term.map(TRUTH))
        table[["ML estimate", "SE"]] = ml[["estimate", "std_error"]]
        table[["posterior median", "MAD_SD"]] = bayes[["estimate", "std_error"]]
        priors = PRIORS["informative"]
        facts = {
            "Truth": _TITLE,
            "Priors": f"slope {priors['x']}, centred intercept {priors['Intercept']}",
            "Seed": str(self.random_seed),
        }
        return Summary("One data set of each size, with and without a prior", facts, table)


def course_example(random_seed: Seed = None) -> CourseExample:
    """One data set of each size, by maximum likelihood and with Normal(0.5, 0.5) on the slope.

    >>> table = course_example(random_seed=1).summary()
    >>> table[(table.term == "x") & (table.method == "ml")].estimate.round(1).tolist()
    [1.4, 0.1, 0.9]
    """
    seed, fits = resolve_seed(random_seed), {}
    for n in SIZES:
        model = Model("y ~ x", load_data(f"prior_study_n{n}"), priors=PRIORS["informative"])
        fits[n] = {"ml": model.fit_ml(), "informative": model.fit(draws=4000, random_seed=seed)}
    return CourseExample(fits, seed)
