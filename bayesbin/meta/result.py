"""The result of a meta-analysis."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.uncertainty import COLUMNS, Draws, span
from bayesbin.errors import choose, proportion
from bayesbin.meta.hierarchy import Hierarchy
from bayesbin.meta.studies import Studies
from bayesbin.priors.distributions import Prior
from bayesbin.results.display import Printable, Summary
from bayesbin.results.probability import Probability, monte_carlo_error

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class MetaAnalysis(Printable):
    """The posterior of a random-effects meta-analysis, as `meta_analysis` returns it.

    Attributes
    ----------
    formula : str
        The formula, as it was given.
    measure : str
        "OR", "RR" or "RD".
    priors : dict
        The priors of "pooled" and "tau", defaults included.
    random_seed : int
        The seed that repeats this analysis, also when none was given.
    notes : tuple of str
        Everything about the result that needs care.

    Examples
    --------
    >>> import bayesbin as bb
    >>> table = {"id": [1, 2, 3], "log_or": [-0.7, -0.2, -0.5], "se": [0.2, 0.3, 0.1]}
    >>> meta = bb.meta_analysis("log_or ~ 1", table, study="id", std_error="se", random_seed=1)
    >>> meta.priors["pooled"]
    Normal(mu=0, sigma=2.5)
    """

    formula: str
    measure: str
    priors: Mapping[str, Prior]
    random_seed: int
    notes: tuple[str, ...]
    _studies: Studies
    _drawn: Hierarchy
    _new_study: Array

    def _back_transformed(self, values: Array) -> Array:
        measure = MEASURES[self.measure]
        with np.errstate(over="ignore"):
            return np.exp(values) if measure.log_scale else np.clip(values, *measure.bounds)

    @cached_property
    def _quantities(self) -> dict[str, Array]:
        return {
            "pooled": self._back_transformed(self._drawn.pooled),
            "new_study": self._back_transformed(self._new_study),
            "tau": self._drawn.tau,
        }

    @property
    def _coefficients(self) -> Array:
        return self._studies.moderators.coefficients(self._drawn.slopes)

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate the pooled effect, the effect in a new study, and tau.

        `pooled` is the mean of the distribution of effects on the link's scale, with any moderators
        at their means over the studies. `new_study` is one more draw from that distribution, so its
        interval is the prediction interval. Both are back-transformed. `tau` is the distribution's
        SD, which for a ratio stays on the log scale.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the equal-tailed credible intervals.

        Returns
        -------
        pandas.DataFrame
            The median `estimate`, its MAD_SD as `std_error`, `ci_lower` and `ci_upper`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = {"id": [1, 2, 3], "log_or": [-0.7, -0.2, -0.5], "se": [0.2, 0.3, 0.1]}
        >>> meta = bb.meta_analysis("log_or ~ 1", table, study="id", std_error="se", random_seed=1)
        >>> round(float(meta.summary().estimate["pooled"]), 1)
        0.6
        """
        draws = np.column_stack(list(self._quantities.values()))
        return _table(draws, pd.Index(list(self._quantities), name="term"), ci_prob)

    def coefficients(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate the moderators' coefficients, which are empty without a meta-regression.

        Each is the change in the log ratio, or in the RD, for one unit of its moderator.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            By `term`, the columns of `summary`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = {"id": [1, 2, 3], "log_or": [-0.7, -0.2, -0.5], "se": [0.2, 0.3, 0.1]}
        >>> table["dose"] = [30, 10, 20]
        >>> meta = bb.meta_analysis("log_or ~ dose", table, study="id", std_error="se")
        >>> meta.coefficients().index.tolist()
        ['dose']
        """
        names = pd.Index(self._studies.moderators.names, name="term")
        return _table(self._coefficients, names, ci_prob)

    def studies(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate each study's own estimate and its shrunken one, on the measure's scale.

        Its own is from its data alone, with a Wald interval. The shrunken one is the posterior of
        its true effect, which borrows from the other studies.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            By study: `own`, `own_lower` and `own_upper`, then the columns of `summary` for the
            shrunken effect.

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = {"id": [1, 2, 3], "log_or": [-0.7, -0.2, -0.5], "se": [0.2, 0.3, 0.1]}
        >>> meta = bb.meta_analysis("log_or ~ 1", table, study="id", std_error="se", random_seed=1)
        >>> meta.studies().own.round(2).tolist()
        [0.5, 0.82, 0.61]
        """
        studies = self._studies
        shrunken = _table(self._back_transformed(self._drawn.effects), studies.names, ci_prob)
        reach = np.outer(studies.std_error, [0, -1, 1]) * special.ndtri((1 + ci_prob) / 2)
        own = self._back_transformed(studies.estimate[:, None] + reach)
        columns = ["own", "own_lower", "own_upper"]
        return pd.concat([pd.DataFrame(own, studies.names, columns), shrunken], axis=1)

    def probability(
        self, term: str = "pooled", *, below: float | None = None, above: float | None = None
    ) -> Probability:
        """Find the posterior probability of being below a value, above one, or between two.

        Parameters
        ----------
        term : {"pooled", "new_study", "tau"}, default "pooled"
            The row of `summary`.
        below, above : float, optional
            The upper and the lower bound, on that row's scale. Give one or both.

        Returns
        -------
        Probability
            A float that shows its Monte Carlo error.

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = {"id": [1, 2, 3], "log_or": [-0.7, -0.2, -0.5], "se": [0.2, 0.3, 0.1]}
        >>> meta = bb.meta_analysis("log_or ~ 1", table, study="id", std_error="se", random_seed=1)
        >>> meta.probability("pooled", below=1) > meta.probability("new_study", below=1)
        True
        """
        inside = Draws(choose("term", term, self._quantities)).within(*span(below, above))
        inside = inside.reshape(self._drawn.chains, -1)
        return Probability(inside.mean(), monte_carlo_error(inside, np.ones_like(inside)))

    @cached_property
    def draws(self) -> "xr.Dataset":
        """The draws of `pooled`, `new_study`, `tau`, each study's `effect` and each `coefficient`.

        They are by `chain` and `draw`, and on the scales of the tables.
        """
        import xarray as xr

        def by_chain(values: Array, *dims: str) -> tuple[tuple[str, ...], Array]:
            return ("chain", "draw", *dims), np.stack(np.split(values, self._drawn.chains))

        variables = {name: by_chain(values) for name, values in self._quantities.items()}
        variables["effect"] = by_chain(self._back_transformed(self._drawn.effects), "study")
        coords: dict[str, Any] = {"study": self._studies.names.to_numpy()}
        if names := self._studies.moderators.names:
            variables["coefficient"], coords["term"] = by_chain(self._coefficients, "term"), names
        return xr.Dataset(variables, coords)

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """Draw the forest plot: each study's two estimates, the pooled effect and a new study's.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = {"id": [1, 2, 3], "log_or": [-0.7, -0.2, -0.5], "se": [0.2, 0.3, 0.1]}
        >>> meta = bb.meta_analysis("log_or ~ 1", table, study="id", std_error="se", random_seed=1)
        >>> meta.plot().get_xscale()
        'log'
        """
        from bayesbin.plots.meta import plot_meta_analysis

        tables = self.studies(ci_prob), self.summary(ci_prob)
        at_means = self._studies.moderators.names
        about = [f"The last two rows are at the mean of {', '.join(at_means)}."] * bool(at_means)
        notes = [*about, *self.notes]
        contrast = arms.contrast if (arms := self._studies.arms) else ""
        return plot_meta_analysis(*tables, MEASURES[self.measure], ci_prob, notes, ax, contrast)

    def _exported(self) -> pd.DataFrame:
        table = pd.concat([self.summary(), self.coefficients()]).reset_index()
        link_scale = f"log {self.measure}" if MEASURES[self.measure].log_scale else self.measure
        table.insert(1, "measure", [self.measure] * 2 + [link_scale] * (len(table) - 2))
        return table

    def _printed(self) -> Summary:
        studies, arms, moderators = self._studies, self._studies.arms, self._studies.moderators
        facts = {"Formula": self.formula, "Studies": f"{len(studies.names):,}, from estimates"}
        if arms is not None:
            facts["Studies"] = (
                f"{len(studies.names):,}, from arms, with {arms.events.sum():,.0f} events in "
                f"{arms.trials.sum():,.0f} people"
            )
            facts["Contrast"] = arms.contrast
        if moderators.references:
            facts["Reference"] = ", ".join(f"{n} = {v}" for n, v in moderators.references.items())
        facts["Priors"] = ", ".join(f"{name} ~ {prior}" for name, prior in self.priors.items())
        facts["Sampler"] = f"{self._drawn.sampler}, seed {self.random_seed}"
        facts["Figures"] = "posterior median, MAD_SD and 95% interval"
        if moderators.names:
            facts["Figures"] += "; pooled and new_study at the moderators' means"
        kind = "meta-regression" if moderators.names else "meta-analysis"
        title = f"Random-effects {kind} of the {MEASURES[self.measure].title.lower()}"
        return Summary(title, facts, self._exported(), self.notes)


def _table(draws: Array, index: pd.Index, ci_prob: float) -> pd.DataFrame:
    return pd.DataFrame(Draws(draws).summary(proportion("ci_prob", ci_prob)), index, COLUMNS)
