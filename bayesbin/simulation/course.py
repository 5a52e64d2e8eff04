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
from bayesbin.model import Fit, Model, Seed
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
_COLUMNS = pd.Index(["x"])  # which takes longer to make than the rest of a table


def _people(rng: np.random.Generator, n: int) -> pd.DataFrame:
    return pd.DataFrame(rng.uniform(-1, 1, (n, 1)), columns=_COLUMNS)


def prior_study(
    sizes: Sequence[int] = SIZES,
    replicates: int = 1000,
    random_seed: Seed = None,
    n_jobs: int = 1,
    *,
    folder: str | PathLike | None = None,
    client: Any = None,
) -> Study:
    """Compare maximum likelihood with an informative, a weak and a confidently wrong prior.

    Data come from logit(p) = -2 + 0.8 x, with x uniform on (-1, 1). The slope's priors are
    Normal(0.5, 0.5), Normal(0, 2.5) and Normal(-0.5, 0.25). RD, RR and OR contrast x = 1 with x =
    0.

    Parameters
    ----------
    sizes : sequence of int, default (10, 100, 1000)
        The numbers of people in a data set.
    replicates : int, default 1000
        The number of data sets of each size.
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
        Each method's bias, RMSE, coverage, width and power, for the slope, RD, RR and OR.

    Examples
    --------
    >>> import bayesbin as bb
    >>> summary = bb.prior_study(sizes=[100], replicates=5, random_seed=1).summary()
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
    """One data set of each size, fitted with and without a prior, from `course_example`.

    Attributes
    ----------
    fits : dict
        `fits[n]` has the "ml" and the "informative" fit to the data set of size n.
    random_seed : int
        The seed that repeats the posteriors, also when none was given.

    Examples
    --------
    >>> import bayesbin as bb
    >>> list(bb.simulation.course_example(random_seed=1).fits)
    [10, 100, 1000]
    """

    fits: dict[int, dict[str, Fit]]
    random_seed: int

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate both coefficients of every fit.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            By `n`, `method` and `term`: `estimate`, `std_error`, `ci_lower` and `ci_upper`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> list(bb.simulation.course_example(random_seed=1).summary())
        ['n', 'method', 'term', 'estimate', 'std_error', 'ci_lower', 'ci_upper']
        """
        tables = {
            (n, method): fit.summary(ci_prob).loc[:, :"ci_upper"]
            for n, fits in self.fits.items()
            for method, fit in fits.items()
        }
        return pd.concat(tables, names=["n", "method"]).reset_index()

    def curves(self, n: int) -> pd.DataFrame:
        """Tabulate the slope's prior, likelihood and posterior for one data set.

        Parameters
        ----------
        n : {10, 100, 1000}
            The size of the data set.

        Returns
        -------
        pandas.DataFrame
            Along a grid of the `slope`, its `prior` and `posterior` densities, and its profile
            `likelihood` scaled to an area of 1.

        Examples
        --------
        >>> import bayesbin as bb
        >>> list(bb.simulation.course_example(random_seed=1).curves(100))
        ['slope', 'prior', 'likelihood', 'posterior']
        """
        require_option("size", str(n), map(str, self.fits))
        fit = self.fits[int(n)]["informative"]
        model, slopes = fit.model, np.linspace(-8, 14, 881)
        # In the standardised parameters the intercept is centred, and hardly moves with the slope.
        centred = model.spec.scaling.theta(fit.solution.coefficients.points)[:, 0]
        intercepts = centred.mean() + centred.std() * np.linspace(-7, 7, 57)
        grid = np.meshgrid(intercepts, slopes * model.spec.scaling.spread[1])
        theta, shape = np.stack(grid, axis=-1).reshape(-1, 2), grid[0].shape
        with numerical_work():
            likelihood = model.spec.data.likelihood.at_each(theta).reshape(shape)
            posterior = likelihood + model.spec.log_posterior().prior.log_density(theta).reshape(
                shape
            )
            heights = {
                "prior": np.exp(model.spec.priors.given["x"].log_density(slopes)),
                "likelihood": np.exp(likelihood - likelihood.max()).max(axis=1),
                "posterior": np.exp(posterior - posterior.max()).sum(axis=1),
            }
        densities = {name: y / np.trapezoid(y, slopes) for name, y in heights.items()}
        return pd.DataFrame({"slope": slopes} | densities)

    def plot(self, ax: Any = None) -> Any:
        """Draw the prior, likelihood and posterior of the slope at each size.

        Parameters
        ----------
        ax : sequence of matplotlib.axes.Axes, optional
            Three axes to draw on. By default a new figure is made.

        Returns
        -------
        numpy.ndarray
            The three axes.

        Examples
        --------
        >>> import bayesbin as bb
        >>> small, medium, large = bb.simulation.course_example(random_seed=1).plot()
        """
        from bayesbin.plots.simulation import plot_updating

        return plot_updating({n: self.curves(n) for n in self.fits}, TRUTH["x"], ax)

    def _printed(self) -> Summary:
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
    """Fit one data set of each size, by maximum likelihood and with Normal(0.5, 0.5) on the slope.

    The data sets ship with the package. They have 10, 100 and 1,000 people, and come from logit(p)
    = -2 + 0.8 x. They show a prior mattering less as the data grow.

    Parameters
    ----------
    random_seed : int or numpy.random.Generator, optional
        Makes the posteriors repeatable. The data do not depend on it.

    Returns
    -------
    CourseExample
        Print it, or use its `summary()` and `plot()`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> table = bb.simulation.course_example(random_seed=1).summary()
    >>> table[(table.term == "x") & (table.method == "ml")].estimate.round(1).tolist()
    [1.4, 0.1, 0.9]
    """
    seed, fits = resolve_seed(random_seed), {}
    for n in SIZES:
        model = Model("y ~ x", load_data(f"prior_study_n{n}"), priors=PRIORS["informative"])
        fits[n] = {"ml": model.fit_ml(), "informative": model.fit(draws=4000, random_seed=seed)}
    return CourseExample(fits, seed)
