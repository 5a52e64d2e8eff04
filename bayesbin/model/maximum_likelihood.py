"""A fit by maximum likelihood."""

from dataclasses import dataclass

import pandas as pd

from bayesbin.model.fit import Fit
from bayesbin.model.solutions.likelihood_maximum import LikelihoodMaximum


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood(Fit):
    """A maximum-likelihood fit, with the same `predict` and `effects` as a posterior.

    Attributes
    ----------
    model : Model
        The model that was fitted.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ assoc + arsenic", bb.load_data("wells")).fit_ml()
    >>> round(fit.aic, 1), fit.on_boundary
    (4011.7, False)
    """

    solution: LikelihoodMaximum

    @property
    def on_boundary(self) -> bool:
        """Whether the maximum gives someone a risk of exactly 0 or 1."""
        return self.solution.on_boundary

    @property
    def separated(self) -> bool:
        """Whether some coefficient has no estimate, from separation or an empty cell."""
        return bool(self.solution.maximum.separation.size)

    @property
    def log_likelihood(self) -> float:
        """With the binomial coefficients of the rows as they were given, as in R."""
        return self.solution.log_likelihood

    @property
    def deviance(self) -> float:
        """Twice the fall in log-likelihood from a model that fits each given row exactly."""
        return self.solution.deviance

    @property
    def aic(self) -> float:
        """Akaike's information criterion, from `log_likelihood`."""
        return self.solution.aic

    def summary(self, ci_prob: float = 0.95, *, interval: str = "auto") -> pd.DataFrame:
        """Tabulate the coefficients, not rounded.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the interval.
        interval : {"auto", "wald", "profile"}, default "auto"
            "auto" gives Wald limits, but profile-likelihood ones on the boundary and after
            Firth's correction.

        Returns
        -------
        DataFrame
            By `term`: `estimate`, `std_error`, `ci_lower`, `ci_upper` and `p_value`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit_ml()
        >>> round(float(fit.summary().p_value["rx"]), 3)
        0.005
        """
        return self.solution.summary(ci_prob, interval=interval)
