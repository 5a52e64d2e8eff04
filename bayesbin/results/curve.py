"""Standardised risks or effects along a variable."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesbin.results.estimates import Estimates
from bayesbin.results.labels import GivenLabels


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Estimates):
    """Standardised risks or effects along a variable, as `fit.curve()` returns them.

    There is one set of measures at each point of a grid. Each point stands on its own valid draws.

    Attributes
    ----------
    variable : str
        The variable that the grid runs along.
    observed : pandas.DataFrame
        The data to draw under the curve: each row's `value`, `events` and `people`.
    reference : float, str or None
        In a dose-response curve, the value that each point is compared with.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> fit.curve("dist", grid=[0, 100, 200]).summary().estimate.round(2).tolist()
    [0.67, 0.47, 0.27]
    """

    variable: str
    observed: pd.DataFrame  # the data to draw under it
    reference: Any = None

    def plot(  # type: ignore[override]  # a curve has data to draw, where effects have a prior
        self,
        ax: Any = None,
        *,
        ci_prob: float = 0.95,
        data: str | None = "bins",
        bins: int = 10,
        measure: str | list[str] | None = None,
        labels: GivenLabels | None = None,
    ) -> Any:
        """Draw the curves with their bands, with a panel for each measure.

        The data are crude and the curve is standardised, so confounding parts them even under a
        correct model.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or sequence of Axes, optional
            Where to draw, with one for each panel. By default a new figure is made.
        ci_prob : float, default 0.95
            The probability of the bands.
        data : {"bins", "lowess", None}, default "bins"
            How to show the data under a curve of risks: in bins, as a smooth line, or not at all.
            A curve against a reference has a rug instead, unless this is None.
        bins : int, default 10
            The number of bins, of about equal numbers of people.
        measure : str or list of str, optional
            For a curve of effects, the measures to draw. By default RD, RR and OR.
        labels : dict, optional
            Maps a column to its label, to a dict of its levels' labels, or to a pair of both.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes that were drawn on, as an array if there are several.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
        >>> fit.curve("dist", grid=10).plot(data="lowess").get_xlabel()
        'dist'
        """
        from bayesbin.plots.curves import plot_curve

        return plot_curve(self, ax, ci_prob, data=data, bins=bins, measure=measure, labels=labels)
