"""How much does a prior matter at this sample size? Data are from logit(p) = -2 + 0.8 x."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin.datasets import load_data
from bayesbin.errors import BayesbinError, require_option, whole_number
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.model import Fit, Model, Seed
from bayesbin.model.priors.choice import Statement, aimed
from bayesbin.model.spec import Priors
from bayesbin.priors.distributions import Normal, Prior
from bayesbin.results.display import Printable, Summary
from bayesbin.sensitivity.updating import Subject, Updating
from bayesbin.simulation.harness import simulate
from bayesbin.simulation.methods import ML, Bayes
from bayesbin.simulation.performance import Study
from bayesbin.simulation.scenarios import modelled

SIZES = (10, 100, 1000)
TRUTH = {"Intercept": -2.0, "x": 0.8}
CONTRAST = (0, 1)
INTERCEPT_PRIOR = Normal(0, 2.5)
SLOPE_PRIORS: dict[str, Normal] = {
    "informative": Normal(0.5, 0.5),
    "weak": Normal(0, 2.5),
    "wrong": Normal(-0.5, 0.25),
}
_MOST_SIZES, _MOST_PEOPLE = 8, 1_000_000  # of an example
_TITLE = "logit(p) = -2 + 0.8 x, with x uniform on (-1, 1)"
_COLUMNS = pd.Index(["x"])  # which takes longer to make than the rest of a table


def _people(rng: np.random.Generator, n: int) -> pd.DataFrame:
    return pd.DataFrame(rng.uniform(-1, 1, (n, 1)), columns=_COLUMNS)


def fresh_data(n: int, seed: int) -> pd.DataFrame:
    """The first n people of one endless study, so that more people only add to the data."""
    position, chance = np.random.default_rng([seed, 5]).random((n, 2)).T
    x = 2 * position - 1
    risk = special.expit(TRUTH["Intercept"] + TRUTH["x"] * x)
    return pd.DataFrame({"x": x, "y": (chance < risk).astype(int)})


def _with_intercept(given: Any) -> dict[Any, Any]:
    """A model's priors, from one for the slope or from some of them."""
    if isinstance(given, Prior | Statement):
        given = {"x": given}
    if not isinstance(given, Mapping):
        raise BayesbinError(f"Give the slope a prior such as bb.Normal(0, 1), not {given!r}.")
    return {"Intercept": INTERCEPT_PRIOR, **given}


def prior_study(
    sizes: Sequence[int] = SIZES,
    replicates: int = 1000,
    random_seed: Seed = None,
    n_jobs: int = 1,
    *,
    priors: Mapping[str, Prior | Statement | Priors] | None = None,
    folder: str | PathLike | None = None,
    client: Any = None,
) -> Study:
    """Compare maximum likelihood with several priors, over many data sets of each size.

    Data come from logit(p) = -2 + 0.8 x, with x uniform on (-1, 1). RD, RR and OR contrast x = 1
    with x = 0.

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
    priors : dict, optional
        By name, a prior for the slope, or a dict like a model's `priors`. By default they are
        "informative", Normal(0.5, 0.5), "weak", Normal(0, 2.5), and "wrong", Normal(-0.5, 0.25).
        The centred intercept has Normal(0, 2.5) unless you give it another.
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
    >>> mine = {"sceptical": bb.sceptical("RR", 2), "mine": bb.StudentT(3, 1, 0.5)}
    >>> bb.prior_study([100], 5, 1, priors=mine).summary().method.unique().tolist()
    ['ml', 'sceptical', 'mine']
    """
    named = SLOPE_PRIORS if priors is None else priors
    if not isinstance(named, Mapping) or not named or named.keys() & TRUTH.keys():
        raise BayesbinError("Give each prior a name, as priors={'mine': bb.Normal(0, 1)}.")
    if "ml" in named:
        raise BayesbinError("The name 'ml' is for maximum likelihood. Give that prior another.")
    population = partial(pd.DataFrame, {"x": np.linspace(-1, 1, 101)})
    return simulate(
        modelled(_TITLE, "y ~ x", "logit", TRUTH, _people, population, values=CONTRAST),
        {"ml": ML()} | {name: Bayes(_with_intercept(given)) for name, given in named.items()},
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
        `fits[n]` has the "ml" and the "informative" fit to the data set of size n. The second is
        the posterior, whichever prior was given.
    random_seed : int
        The seed that repeats the posteriors and any fresh data, also when none was given.
    fresh : tuple of int
        The sizes whose data were drawn from that seed. The others are the course's own.

    Examples
    --------
    >>> import bayesbin as bb
    >>> list(bb.simulation.course_example(random_seed=1).fits)
    [10, 100, 1000]
    """

    fits: dict[int, dict[str, Fit]]
    random_seed: int
    fresh: tuple[int, ...] = ()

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
        n : int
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
        found, slopes = self._updatings[int(n)], np.linspace(-8, 14, 881)
        curves = {
            "prior": found.prior,
            "likelihood": found.likelihood,
            "posterior": found.posterior,
        }
        heights = {name: curve.at(slopes) for name, curve in curves.items()}
        heights["likelihood"] /= np.trapezoid(heights["likelihood"], slopes)
        return pd.DataFrame({"slope": slopes} | heights)

    @cached_property
    def _updatings(self) -> dict[int, Updating]:
        posteriors = {n: fits["informative"] for n, fits in self.fits.items()}
        return {
            n: Updating.of(fit, *Subject.each(fit.spec, "OR", "x", CONTRAST, None))
            for n, fit in posteriors.items()
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw the prior, likelihood and posterior of the slope at each size.

        Parameters
        ----------
        ax : sequence of matplotlib.axes.Axes, optional
            One axes for each size. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes that were drawn on, as an array if there are several.

        Examples
        --------
        >>> import bayesbin as bb
        >>> small, medium, large = bb.simulation.course_example(random_seed=1).plot()
        """
        from bayesbin.plots.updating import plot_by_size

        return plot_by_size(self._updatings, TRUTH["x"], ax)

    def _printed(self) -> Summary:
        tidy = self.summary()
        ml, bayes = (tidy[tidy.method == m].reset_index() for m in ("ml", "informative"))
        table = ml[["n", "term"]].assign(truth=ml.term.map(TRUTH))
        table[["ML estimate", "SE"]] = ml[["estimate", "std_error"]]
        table[["posterior median", "MAD_SD"]] = bayes[["estimate", "std_error"]]
        model = next(iter(self.fits.values()))["informative"].model
        # A stated prior is converted at each data set's own risk, so only its words hold for all.
        slope = model.stated_priors.get("x", "").partition(". ")[0] or model.priors["x"]
        if not self.fresh:
            data = "the course's own; fresh=True draws new ones"
        elif len(self.fresh) < len(self.fits):
            sizes = ", ".join(map(str, self.fresh))
            data = f"drawn from the seed for n = {sizes}, and otherwise the course's own"
        else:
            data = "drawn from the seed"
        facts = {
            "Truth": _TITLE,
            "Data": data,
            "Priors": f"slope {slope}, centred intercept {model.priors['Intercept']}",
            "Seed": f"{self.random_seed}" + ", of the posteriors' draws alone" * (not self.fresh),
        }
        notes = [
            f"At n = {n:,} there is no maximum-likelihood estimate: the data set no limit to it."
            for n in ml.n[ml.estimate.isna()].unique()
        ]
        return Summary("One data set of each size, with and without a prior", facts, table, notes)


def course_example(
    random_seed: Seed = None,
    *,
    sizes: int | Sequence[int] = SIZES,
    prior: Prior | Statement | Priors = SLOPE_PRIORS["informative"],
    fresh: bool = False,
) -> CourseExample:
    """Fit one data set of each size, by maximum likelihood and with a prior on the slope.

    The data come from logit(p) = -2 + 0.8 x. They show a prior mattering less as they grow. The
    course's own data sets, of 10, 100 and 1,000 people, ship with the package.

    Parameters
    ----------
    random_seed : int or numpy.random.Generator, optional
        Makes the posteriors, and any fresh data, repeatable.
    sizes : int or sequence of int, default (10, 100, 1000)
        The numbers of people, for up to 8 data sets. Any other size than these has fresh data.
    prior : distribution or statement or dict, default Normal(0.5, 0.5)
        The slope's prior, or a dict like a model's `priors`. The centred intercept has
        Normal(0, 2.5) unless you give it another.
    fresh : bool, default False
        Whether to draw new data at every size. Each larger set then extends the smaller ones.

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
    >>> bb.simulation.course_example(1, sizes=[50, 500], prior=bb.Normal(0, 1)).fresh
    (50, 500)
    """
    asked = list(sizes) if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]
    sizes = sorted({whole_number("A size", n, 2, _MOST_PEOPLE) for n in asked})
    whole_number("The number of sizes", len(sizes), 1, _MOST_SIZES)
    seed, priors, fits = resolve_seed(random_seed), _with_intercept(prior), {}
    drawn = tuple(n for n in sizes if fresh or n not in SIZES)
    for n in sizes:
        model = Model(
            "y ~ x", fresh_data(n, seed) if n in drawn else load_data(f"prior_study_n{n}")
        )
        model = model.with_priors(aimed(model.spec.design, priors, "x", {"values": CONTRAST}))
        fits[n] = {"ml": model.fit_ml(), "informative": model.fit(draws=4000, random_seed=seed)}
    return CourseExample(fits, seed, drawn)
