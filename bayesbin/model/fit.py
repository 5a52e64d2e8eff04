"""What every kind of fit can be asked."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from bayesbin.effects.interventions import choose_exposure, contrasts
from bayesbin.effects.margin import Margin
from bayesbin.effects.measures import CONDITIONAL
from bayesbin.model.estimation.attribution import attributed
from bayesbin.model.estimation.coefficients import (
    conditional_ratios,
    correction_notes,
    group_deviations,
)
from bayesbin.model.estimation.curves import average_slopes, standardised_curve
from bayesbin.model.estimation.g_computation import g_compute
from bayesbin.model.estimation.link_check import link_doubts
from bayesbin.model.estimation.odds_ratios import average_log_odds
from bayesbin.model.estimation.rowwise import effects_by_row, predictions
from bayesbin.model.estimation.scope import Scope, effect_options
from bayesbin.model.solutions.solution import Solution
from bayesbin.model.spec import ModelSpec
from bayesbin.results.curve import Curve
from bayesbin.results.display import Printable, Summary
from bayesbin.results.effects import Effects
from bayesbin.results.estimates import Estimates
from bayesbin.results.labels import GivenLabels

if TYPE_CHECKING:
    from bayesbin.checks.review import Review
    from bayesbin.model.model import Model, Seed
    from bayesbin.sensitivity.comparison import PriorComparison
    from bayesbin.sensitivity.grid import PriorGrid
    from bayesbin.sensitivity.power import PowerScaling
    from bayesbin.sensitivity.tipping import TippingPoint
    from bayesbin.simulation.rule import Rule


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Printable):
    """A fitted model, from `Model.fit`, `Model.sample_prior` or `Model.fit_ml`.

    Attributes
    ----------
    model : Model
        The model that was fitted.
    solution : Solution
        The parameters with their uncertainty, as arrays. It is for extending bayesbin.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = bb.load_data("indo_rct")
    >>> fit = bb.logistic("outcome ~ rx", trial).fit(random_seed=1)
    >>> fit.effects().summary().measure.tolist()
    ['risk0', 'risk1', 'RD', 'RR', 'OR']
    """

    model: "Model"
    solution: Solution

    @property
    def spec(self) -> ModelSpec:
        """The model's specification. It is for extending bayesbin."""
        return self.solution.spec

    @property
    def notes(self) -> tuple[str, ...]:
        """What needs care in every result of this fit. A single table may add notes of its own."""
        return self.solution.notes

    def with_solution(self, solution: Solution) -> Self:
        """Make a fit of the same kind around another solution, such as a refit's.

        Parameters
        ----------
        solution : Solution
            Of the same kind as this fit's.

        Returns
        -------
        Fit
            Of the model that it solves.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit_ml()
        >>> fit.with_solution(fit.solution.refit(fit.spec.with_link("log"))).model.link
        'log'
        """
        if solution is self.solution:
            return self
        return type(self)(self.model.from_spec(solution.spec), solution)

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate the coefficients, not rounded.

        A posterior gives the median, the scaled median absolute deviation (MAD_SD) and the
        equal-tailed credible interval.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the interval.

        Returns
        -------
        DataFrame
            By `term`: `estimate`, `std_error`, `ci_lower` and `ci_upper`. A posterior adds
            `ess` and `r_hat`, and other fits add `p_value`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit(random_seed=1)
        >>> round(float(fit.summary().estimate["rx"]), 1)
        -0.7
        """
        return self.solution.summary(ci_prob)

    def effects(
        self,
        exposure: str | None = None,
        *,
        values: Any = None,
        shift: float | None = None,
        by: str | list[str] | None = None,
        at: Any = None,
        population: Any = None,
        weights: str | None = None,
        covariates: str = "sampled",
        pairs: bool = False,
        new_group: bool = False,
        check_link: bool = True,
        margin: tuple[str, float] | None = None,
    ) -> Effects[Self]:
        """Estimate the marginal risk difference, risk ratio and odds ratio, by g-computation.

        Everyone's risk is predicted under each value of the exposure, and averaged. The averages
        are then contrasted.

        Parameters
        ----------
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        values : sequence, optional
            ``(a, b)`` sets everyone to a, and then to b. By default each level is compared
            with the reference.
        shift : float, optional
            Adds this to everyone's own value. A continuous exposure is shifted by 1 by default.
        by : str or list of str, optional
            Columns that form subgroups.
        at : {"means", "modes"} or dict, optional
            Values at which to hold the covariates. A list in the dict makes a grid.
        population : {"everyone", "exposed", "unexposed"} or DataFrame, optional
            Whom to average over. Everyone, the default, gives the average treatment effect
            (ATE), and "exposed" that among the treated (ATT).
        weights : str, optional
            A column of weights for the average.
        covariates : {"sampled", "fixed"}, default "sampled"
            Whether the interval is for the population that the people and groups came from, or
            for these very people.
        pairs : bool, default False
            Whether to compare every level with every other.
        new_group : bool, default False
            Whether to move everyone to a group that a multilevel model has not seen.
        check_link : bool, default True
            Whether to refuse a log or identity link that cannot describe the data. With
            False, the number comes with a warning.
        margin : (str, float), optional
            A non-inferiority margin such as ``("RD", 0.05)``, which takes the place of "no effect".

        Returns
        -------
        Effects
            `risk0`, `risk1`, `RD`, `RR` and `OR`, for each contrast and subgroup.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit_ml()
        >>> fit.effects().summary().estimate.round(2).tolist()
        [0.17, 0.09, -0.08, 0.54, 0.49]
        """
        exposure = choose_exposure(self.spec.design, exposure, self.spec.exposure)
        compared = contrasts(self.spec.design, exposure, values, shift, pairs)
        scope = Scope(by, at, population, weights, covariates, new_group)
        against = Margin.of(margin, self.spec.data.measures)
        found = g_compute(self.solution, exposure, compared, scope, check_link=check_link)
        common = found.fields(f"Marginal effects of {exposure}", self.spec.data.measures)
        fit = self.with_solution(found.solution)
        return Effects(*common, fit, exposure, found.estimand, compared, margin=against)

    def odds_ratios(
        self,
        exposure: str | None = None,
        *,
        values: Any = None,
        shift: float | None = None,
        by: str | list[str] | None = None,
        at: Any = None,
        pairs: bool = False,
        margin: tuple[str, float] | None = None,
    ) -> Effects[Self]:
        """Estimate an exposure's conditional odds ratio, overall or by subgroup.

        It needs no risks, so it serves case-control data and matched sets. Where the model lets
        the odds ratio differ between people, its log is averaged over them.

        Parameters
        ----------
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        values, shift, by, at, pairs, margin : Any
            As for `effects`.

        Returns
        -------
        Effects
            The conditional `OR`, for each contrast and subgroup.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("case ~ spontaneous + strata(set)", bb.load_data("infert")).fit_ml()
        >>> round(fit.odds_ratios().summary().estimate.item(), 1)
        3.2
        """
        exposure = choose_exposure(self.spec.design, exposure, self.spec.exposure)
        compared = contrasts(self.spec.design, exposure, values, shift, pairs)
        against = Margin.of(margin, CONDITIONAL)
        found = average_log_odds(self.solution, exposure, compared, Scope(by, at))
        common = found.fields(f"Conditional odds ratios of {exposure}", CONDITIONAL)
        return Effects(*common, self, exposure, found.estimand, compared, margin=against)

    def reported_effects(self, exposure: str | None = None, **options: Any) -> Effects[Self]:
        """Give `effects` where the design has risks, and `odds_ratios` where it has none.

        :meta private:
        """
        if self.spec.sampling.has_risks:
            return self.effects(exposure, **options)
        # Without risks, there is no link to check and no population to hold fixed.
        options = {
            n: value for n, value in options.items() if n not in ("check_link", "covariates")
        }
        if any(options.pop(name, None) is not None for name in ("population", "weights")):
            self.spec.sampling.require_risks()
        options.pop("new_group", None)
        return self.odds_ratios(exposure, **options)

    def conditional_effects(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Give each slope as a conditional OR (logit link) or RR (log link), all else equal.

        A conditional OR is not the marginal OR of `effects`, even without confounding. Where the
        cut-off to valid risks would pull it, the named exposure's comes from a refit.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the interval.

        Returns
        -------
        DataFrame
            By `term`: `measure`, `estimate`, `std_error`, `ci_lower` and `ci_upper`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit_ml()
        >>> round(float(fit.conditional_effects().estimate["rx"]), 2)
        0.49
        """
        return conditional_ratios(self.solution, ci_prob)

    def group_effects(self) -> Estimates:
        """Give the random effects: how far each group lies from the average, on the link's scale.

        Returns
        -------
        Estimates
            A `deviation` for each varying term and group.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx + (1 | site)", trial)
        >>> len(model.sample_prior(random_seed=1).group_effects().summary())
        4
        """
        return group_deviations(self.solution)

    def predict(self, new_data: Any = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Predict each row's risk, or its expected outcome.

        Under the log and identity links, draws that give a row an invalid risk are left out of
        that row alone.

        Parameters
        ----------
        new_data : DataFrame or dict, optional
            The rows to use. By default, those of the model's table.
        ci_prob : float, default 0.95
            The probability of the interval.

        Returns
        -------
        DataFrame
            By row: `estimate`, `std_error`, `ci_lower` and `ci_upper`. `invalid_share` and
            `note` appear when there is something to say.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit_ml()
        >>> fit.predict({"rx": [0, 1]}).estimate.round(2).tolist()
        [0.17, 0.09]
        """
        return predictions(self.solution, new_data, ci_prob)

    def individual_effects(
        self,
        exposure: str | None = None,
        *,
        values: Any = None,
        shift: float | None = None,
        new_data: Any = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate each row's own risk difference and risk ratio.

        Parameters
        ----------
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        values : sequence, optional
            ``(a, b)`` sets everyone to a, and then to b. By default each level is compared
            with the reference.
        shift : float, optional
            Adds this to everyone's own value. A continuous exposure is shifted by 1 by default.
        new_data : DataFrame or dict, optional
            The rows to use. By default, those of the model's table.
        ci_prob : float, default 0.95
            The probability of the interval.

        Returns
        -------
        DataFrame
            Under the rows' index: `contrast`, `measure`, `estimate`, `std_error`, `ci_lower` and
            `ci_upper`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx + age", trial).fit_ml()
        >>> fit.individual_effects("rx", new_data={"age": [40]}).measure.tolist()
        ['RD', 'RR']
        """
        return effects_by_row(self.solution, exposure, values, shift, new_data, ci_prob)

    def curve(
        self,
        variable: str,
        *,
        grid: Any = 50,
        exposure: str | None = None,
        values: Any = None,
        shift: float | None = None,
        pairs: bool = False,
        by: str | list[str] | None = None,
        at: Any = None,
        population: Any = None,
        weights: str | None = None,
        covariates: str = "sampled",
        new_group: bool = False,
        reference: float | None = None,
    ) -> Curve:
        """Trace the standardised risk along a variable, or an exposure's effects along it.

        Everyone is set to each point in turn. A curve never refits: as in `predict`, draws with
        an invalid risk are left out.

        Parameters
        ----------
        variable : str
            The variable to run along.
        grid : int or list, default 50
            The number of points across its range, or the points themselves.
        exposure : str, optional
            A variable to contrast at each point.
        values, shift, pairs : optional
            Its contrasts, as for `effects`.
        by, at, population, weights, covariates, new_group : optional
            Whom to average over, as for `effects`.
        reference : float, optional
            A value of `variable`. The curve is then of the RD, RR and OR against that value.

        Returns
        -------
        Curve
            The risk, or the effects, at each point.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx + age", trial).fit_ml()
        >>> fit.curve("age", grid=[30, 60]).summary().estimate.round(2).tolist()
        [0.15, 0.11]
        """
        scope = Scope(by, at, population, weights, covariates, new_group)
        return standardised_curve(
            self.solution, variable, grid, exposure, values, shift, pairs, scope, reference
        )

    def slopes(
        self,
        variable: str | None = None,
        *,
        kind: str = "dydx",
        by: str | list[str] | None = None,
        at: Any = None,
        population: Any = None,
        weights: str | None = None,
        covariates: str = "sampled",
        new_group: bool = False,
    ) -> Estimates:
        """Estimate the average marginal effect: the mean of each person's slope of risk.

        ``at={variable: [a, b]}`` gives the slopes at those values.

        Parameters
        ----------
        variable : str, optional
            A numeric variable: by default the model's exposure, or its only variable.
        kind : {"dydx", "eyex", "eydx", "dyex"}, default "dydx"
            The plain slope, the elasticity, or one of the semi-elasticities.
        by, at, population, weights, covariates, new_group : optional
            Whom to average over, as for `effects`.

        Returns
        -------
        Estimates
            The slope, under the name of its `kind`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx + age", trial).fit_ml()
        >>> round(fit.slopes("age").summary().estimate.item(), 3)
        -0.001
        """
        scope = Scope(by, at, population, weights, covariates, new_group)
        return average_slopes(self.solution, variable, kind, scope)

    def attributable_fraction(
        self,
        exposure: str | None = None,
        *,
        reference: Any = None,
        check_link: bool = True,
        by: str | list[str] | None = None,
        at: Any = None,
        population: Any = None,
        weights: str | None = None,
        covariates: str = "sampled",
        new_group: bool = False,
    ) -> Estimates:
        """Estimate the share of events that would not happen if nobody were exposed.

        Parameters
        ----------
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        reference : scalar, optional
            The value that counts as unexposed: by default, the first level.
        check_link : bool, default True
            Whether to refuse a log or identity link that cannot describe the data. With
            False, the number comes with a warning.
        by, at, population, weights, covariates, new_group : optional
            Whom to average over, as for `effects`.

        Returns
        -------
        Estimates
            The risk if nobody were exposed, that observed, and the population attributable
            fraction, `PAF`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("chd69 ~ dibpat", bb.load_data("wcgs")).fit_ml()
        >>> round(float(fit.attributable_fraction().summary().estimate.iloc[-1]), 1)
        0.4
        """
        scope = Scope(by, at, population, weights, covariates, new_group)
        return attributed(self.solution, exposure, reference, scope, check_link)

    def plot(
        self,
        ax: Any = None,
        *,
        terms: str | list[str] | None = None,
        kind: str = "auto",
        prior: bool = True,
        ratios: bool = False,
        ci_prob: float = 0.95,
    ) -> Any:
        """Draw the coefficients.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Where to draw. By default, on a new figure.
        terms : str or list of str, optional
            The terms or coefficients to draw. By default, all.
        kind : {"auto", "density", "forest"}, default "auto"
            "auto" draws densities for up to 12 parameters of a posterior.
        prior : bool, default True
            Whether to draw each prior beside its density.
        ratios : bool, default False
            Whether to draw conditional ORs or RRs instead, as a forest.
        ci_prob : float, default 0.95
            The probability of the interval.

        Returns
        -------
        Axes or array of Axes
            What was drawn on.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit_ml()
        >>> fit.plot(ratios=True).get_xscale()
        'log'
        """
        from bayesbin.plots.coefficients import plot_coefficients

        return plot_coefficients(self, ax, terms, kind, prior, ratios, ci_prob)

    def plot_updating(
        self,
        ax: Any = None,
        *,
        measure: str = "RR",
        exposure: str | None = None,
        values: Any = None,
        shift: float | None = None,
    ) -> Any:
        """Draw the prior, the likelihood and the posterior of an exposure's effect.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.
        measure : str, default "RR"
            The measure, such as "RD", "RR" or "OR".
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        values, shift : optional
            Its contrast, as for `effects`.

        Returns
        -------
        Axes
            What was drawn on.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit(random_seed=1)
        >>> fit.plot_updating(measure="RR").get_xscale()
        'log'
        """
        from bayesbin.plots.updating import plot_updating

        return plot_updating(self, ax, measure, exposure, values, shift)

    def check(
        self,
        *,
        exposure: str | None = None,
        by: str | list[str] | None = None,
        random_seed: "Seed" = None,
    ) -> "Review":
        """Run the model checks that apply, and say in plain words what is wrong.

        Parameters
        ----------
        exposure : str, optional
            For the checks of overlap and of the priors: by default, the model's.
        by : str or list of str, optional
            Columns that form the predictive check's subgroups.
        random_seed : int or Generator, optional
            Repeats a run. Without one, a seed is drawn and recorded.

        Returns
        -------
        Review
            The verdict, and each check by its name.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
        >>> fit.check()["linearity"].passed
        False
        """
        from bayesbin.checks.review import review

        return review(self, exposure, by, random_seed)

    def compare_priors(
        self,
        priors: Mapping[str, Any],
        exposure: str | None = None,
        *,
        values: Any = None,
        shift: float | None = None,
        by: str | list[str] | None = None,
        at: Any = None,
        population: Any = None,
        weights: str | None = None,
        covariates: str = "sampled",
        pairs: bool = False,
        new_group: bool = False,
        check_link: bool = True,
        margin: tuple[str, float] | None = None,
    ) -> "PriorComparison":
        """Give a posterior's effects under each of several named priors.

        Parameters
        ----------
        priors : dict
            By name: a prior for the exposure's average effect, a dict like the model's `priors`,
            or None for the fit's own.
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        values, shift, by, at, population, weights, covariates, pairs, new_group, check_link : Any
            As for `effects`.
        margin : (str, float), optional
            A non-inferiority margin such as ``("RD", 0.05)``, which takes the place of "no effect".

        Returns
        -------
        PriorComparison
            The effects, by prior.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit(random_seed=1)
        >>> list(fit.compare_priors({"default": None, "sceptic": bb.sceptical("RR", 0.7)}).effects)
        ['default', 'sceptic']
        """
        from bayesbin.sensitivity.comparison import compare_priors

        contrast, whom = (values, shift), (by, at, population, weights, covariates)
        options = effect_options(*contrast, *whom, pairs, new_group, check_link, margin)
        return compare_priors(self, priors, exposure, **options)

    def power_scale(
        self,
        exposure: str | None = None,
        *,
        values: Any = None,
        shift: float | None = None,
        by: str | list[str] | None = None,
        at: Any = None,
        population: Any = None,
        weights: str | None = None,
        covariates: str = "sampled",
        pairs: bool = False,
        new_group: bool = False,
        check_link: bool = True,
        margin: tuple[str, float] | None = None,
    ) -> "PowerScaling":
        """Say how much the priors matter to a posterior, and whether they conflict with the data.

        Parameters
        ----------
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        values, shift, by, at, population, weights, covariates, pairs, new_group, check_link : Any
            As for `effects`.
        margin : (str, float), optional
            A non-inferiority margin such as ``("RD", 0.05)``, which takes the place of "no effect".

        Returns
        -------
        PowerScaling
            What the priors did to each effect and coefficient, and a `verdict`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit(random_seed=1)
        >>> fit.power_scale().verdict
        'The data decide: no marginal effect is sensitive to the priors.'
        """
        from bayesbin.sensitivity.power import power_scale

        contrast, whom = (values, shift), (by, at, population, weights, covariates)
        options = effect_options(*contrast, *whom, pairs, new_group, check_link, margin)
        return power_scale(self, exposure, **options)

    def tipping_point(
        self,
        exposure: str | None = None,
        *,
        values: Any = None,
        shift: float | None = None,
        ci_prob: float = 0.95,
        check_link: bool = True,
        margin: tuple[str, float] | None = None,
    ) -> "TippingPoint":
        """Find how sceptical a prior must be for the credible interval to reach no effect.

        Parameters
        ----------
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        values : sequence, optional
            ``(a, b)`` sets everyone to a, and then to b. By default each level is compared
            with the reference.
        shift : float, optional
            Adds this to everyone's own value. A continuous exposure is shifted by 1 by default.
        ci_prob : float, default 0.95
            The probability of the interval.
        check_link : bool, default True
            Whether to refuse a log or identity link that cannot describe the data. With
            False, the number comes with a warning.
        margin : (str, float), optional
            A non-inferiority margin such as ``("RD", 0.05)``, which takes the place of "no effect".

        Returns
        -------
        TippingPoint
            That prior, and its worth in `people`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit(random_seed=1)
        >>> 400 < fit.tipping_point().people < 900
        True
        """
        from bayesbin.sensitivity.tipping import tipping_point

        options: dict[str, Any] = {"ci_prob": ci_prob, "check_link": check_link, "margin": margin}
        return tipping_point(self, exposure, values=values, shift=shift, **options)

    def prior_grid(
        self,
        measure: str,
        exposure: str | None = None,
        *,
        means: Any,
        sds: Any,
        values: Any = None,
        shift: float | None = None,
        check_link: bool = True,
        margin: tuple[str, float] | None = None,
    ) -> "PriorGrid":
        """Map the conclusion over normal priors on the effect, by their means and SDs.

        Parameters
        ----------
        measure : str
            The measure that the priors are on, such as "RR".
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        means, sds : sequence of float
            The priors' means and standard deviations. For a ratio, both are on its log.
        values, shift, check_link, margin : Any
            As for `effects`.

        Returns
        -------
        PriorGrid
            The effect and the probability of benefit under each prior, with a `plot`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit(random_seed=1)
        >>> len(fit.prior_grid("RR", means=[-0.2, 0, 0.2], sds=[0.1, 0.5]).summary())
        6
        """
        from bayesbin.sensitivity.grid import prior_grid

        options = {"values": values, "shift": shift, "check_link": check_link, "margin": margin}
        return prior_grid(self, measure, exposure, means=means, sds=sds, **options)

    def predictive_success(self, rule: "Rule", n: int, *, random_seed: "Seed" = None) -> float:
        """Find the chance that a trial's rule will hold once it has `n` people in all.

        Parameters
        ----------
        rule : Rule
            What counts as success, as `bb.simulation.Rule` states it.
        n : int
            The trial's final size, the people seen so far included.
        random_seed : int or Generator, optional
            Repeats a run.

        Returns
        -------
        float
            The predictive probability of success.

        Examples
        --------
        >>> import bayesbin as bb
        >>> so_far = {"treated": [0, 1], "y": [30, 21], "n": [100, 100]}
        >>> fit = bb.logistic("y ~ treated", so_far, trials="n").fit(random_seed=1)
        >>> rule = bb.simulation.Rule("RR", below=1, probability=0.975)
        >>> round(fit.predictive_success(rule, 400, random_seed=1), 1)
        0.5
        """
        from bayesbin.simulation.interim import predictive_success

        return predictive_success(self, rule, n, random_seed)

    def report(
        self,
        path: str | Path,
        exposure: str | None = None,
        *,
        title: str | None = None,
        labels: GivenLabels | None = None,
        priors: Mapping[str, Any] | None = None,
        thresholds: Mapping[str, Any] | None = None,
        rope: tuple[str, float, float] | None = None,
        values: Any = None,
        shift: float | None = None,
        by: str | list[str] | None = None,
        at: Any = None,
        population: Any = None,
        weights: str | None = None,
        covariates: str = "sampled",
        pairs: bool = False,
        new_group: bool = False,
        check_link: bool = True,
        margin: tuple[str, float] | None = None,
    ) -> Path:
        """Write one self-contained HTML page on the whole analysis.

        Parameters
        ----------
        path : str or Path
            The file to write.
        exposure : str, optional
            The variable to contrast: by default the model's exposure, or its only variable.
        title : str, optional
            The page's title. By default it names the outcome and the exposure.
        labels : dict, optional
            What to call the columns and their levels, as for `bb.table`.
        priors : dict, optional
            Named priors to report the effect under, as for `compare_priors`.
        thresholds : dict, optional
            For the table of probabilities, values by measure, such as ``{"RR": [1, 0.9]}``.
        rope : (str, float, float), optional
            A region of practical equivalence for that table, such as ``("OR", 1 / 1.1, 1.1)``.
        values, shift, by, at, population, weights, covariates, pairs, new_group, check_link : Any
            As for `effects`.
        margin : (str, float), optional
            A non-inferiority margin such as ``("RD", 0.05)``, which takes the place of "no effect".

        Returns
        -------
        Path
            The file that was written.

        Examples
        --------
        >>> import bayesbin as bb
        >>> import pathlib, tempfile
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit_ml()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     page = fit.report(pathlib.Path(folder, "trial.html")).read_text("utf-8")
        >>> "the risk ratio was 0.54 (95% confidence interval" in page
        True
        """
        from bayesbin.report.findings import Request
        from bayesbin.report.page import write_report

        contrast, whom = (values, shift), (by, at, population, weights, covariates)
        options = effect_options(*contrast, *whom, pairs, new_group, check_link, margin)
        return write_report(
            self, path, exposure, options, Request(title, labels, priors, thresholds, rope)
        )

    def save(self, path: str | Path) -> None:
        """Write the fit to one netCDF file, which `load` opens.

        The file holds the columns that the model uses, and no others. A file already there stays
        whole if the save fails.

        Parameters
        ----------
        path : str or Path
            The file to write.

        Examples
        --------
        >>> import bayesbin as bb
        >>> import pathlib, tempfile
        >>> trial = bb.load_data("indo_rct")
        >>> fit = bb.logistic("outcome ~ rx", trial).fit_ml()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(pathlib.Path(folder, "trial.nc"))
        ...     bb.load(pathlib.Path(folder, "trial.nc")).model.formula
        'outcome ~ rx'
        """
        from bayesbin.storage import save

        save(self, path)

    def _printed(self) -> Summary:
        solution, (title, facts) = self.solution, self.solution.heading
        facts = self.spec.facts | facts | {"Figures": solution.figures}
        stated = self.spec.priors.stated.values() if solution.uses_priors else ()
        notes = [*stated, *correction_notes(solution), *self.notes, *link_doubts(solution)]
        return Summary(title, facts, self.summary().reset_index(), notes)
