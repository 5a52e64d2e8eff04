"""The Wald test of whole terms, which holds under any sampling design."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.people import require_fit
from bayesbin.checks.result import Check
from bayesbin.effects.pooling import Rubin
from bayesbin.errors import BayesbinError, choose, listing, plural
from bayesbin.model import Fit, MaximumLikelihood


@dataclass(frozen=True, eq=False, repr=False)
class WaldTest(Check):
    """A test that some terms' coefficients are all 0, as `wald_test` returns it.

    Attributes
    ----------
    statistic : float
        The F statistic: the chi-squared one over `df`.
    df : int
        The number of coefficients tested.
    p_value : float
        The chance of so large a statistic if they are all 0.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx + site", bb.load_data("indo_rct")).fit_ml()
    >>> bb.checks.wald_test(fit, "rx").df
    1
    """

    statistic: float
    df: int
    p_value: float


@numerical_work()
def wald_test(fit: Fit, terms: str | list[str]) -> WaldTest:
    """Test whether some terms can be left out, by the fit's own standard errors.

    It serves where a likelihood-ratio test does not: for surveys, and robust or clustered errors.
    With few degrees of freedom it is the adjusted Wald test, as in Stata's survey commands.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit_ml()`.
    terms : str or list of str
        As the formula writes them, such as ``"factor(race)"`` or ``"drug:sex"``.

    Returns
    -------
    WaldTest
        Its table has the F `statistic`, `df`, `df_denominator` and `p_value`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> nhanes, design = bb.load_data("nhanes"), bb.Survey("weight", "stratum", "psu")
    >>> fit = bb.logistic("high_chol ~ factor(age_group)", nhanes, survey=design).fit_ml()
    >>> bb.checks.wald_test(fit, "factor(age_group)").p_value < 0.001
    True
    """
    if not isinstance(require_fit(fit), MaximumLikelihood):
        raise BayesbinError("A Wald test is for maximum likelihood. Use model.fit_ml().")
    assert isinstance(fit, MaximumLikelihood)
    design, asked = fit.spec.design, list(dict.fromkeys(map(str, np.ravel(terms))))
    names = [name for term in asked for name in choose("term", term, design.terms)]
    tested = fit.solution.reported.map(lambda c: c[:, list(map(design.names.index, names))])
    if not names or fit.on_boundary or np.isnan(tested.points).any():
        raise BayesbinError(
            "A Wald test needs terms whose estimates exist, away from the boundary. Merge sparse "
            "levels, or use the logit link."
        )
    df, of_variance = len(names), tested.joint_df if isinstance(tested, Rubin) else tested.df
    if of_variance < df:
        raise BayesbinError(
            f"The design has {plural(int(of_variance), 'degree')} of freedom, too few to test "
            f"{df} coefficients at once. Test fewer."
        )
    loadings = tested.loadings / tested.std_error
    scaled = tested.points[0] / tested.std_error
    statistic = scaled @ np.linalg.solve(loadings.T @ loadings, scaled) / df
    if np.isinf(of_variance):
        p_value = special.chdtrc(df, df * statistic)
    else:
        if np.isfinite(fit.solution.sampling.df):  # Hotelling's factor, for an estimated covariance
            statistic, of_variance = statistic * (1 - (df - 1) / of_variance), of_variance - df + 1
        p_value = special.fdtrc(df, of_variance, statistic)
    figures = {"statistic": statistic, "df": df, "df_denominator": of_variance, "p_value": p_value}
    facts = {"Model": fit.spec.formula, "Tested": listing(asked)}
    table = pd.DataFrame([figures])
    return WaldTest("Wald test", facts, table, (), float(statistic), df, float(p_value))
