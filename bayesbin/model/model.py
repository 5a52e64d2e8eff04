"""The model that users hold: a specification, and the ways to fit it."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayesbin._numerics.blocks import numerical_work
from bayesbin.families import make_family
from bayesbin.inference.samplers.run import Settings, resolve_seed
from bayesbin.model.imputation.tables import refuse_imputations, stacked_tables
from bayesbin.model.maximum_likelihood import MaximumLikelihood
from bayesbin.model.posterior import Posterior
from bayesbin.model.priors.table import JOINT
from bayesbin.model.reading import read_model
from bayesbin.model.solutions.likelihood_maximum import LikelihoodMaximum, MleOptions
from bayesbin.model.solutions.pooled import PooledMaximum, PooledSample
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.model.solutions.supplied import supplied_posterior
from bayesbin.model.spec import ModelSpec, Priors
from bayesbin.priors.distributions import Prior
from bayesbin.priors.hierarchical import HierarchicalPrior
from bayesbin.results.display import Printable, Summary

if TYPE_CHECKING:
    import pymc as pm

    from bayesbin.design.survey import Survey

type Seed = int | np.random.Generator | None


class Model(Printable):
    """A regression with its priors. It cannot be changed once built.

    Parameters
    ----------
    formula : str
        As in R, such as ``"died ~ drug + age"``.
    data : DataFrame, dict or path
        A pandas, polars or Arrow table, or a file that `read_data` reads.
    link : {"logit", "log", "identity", "probit", "cloglog"}, optional
        By default logit for a yes/no outcome, log for counts, and identity for a Gaussian one.
    family : {"binomial", "poisson", "negative_binomial", "gaussian"}, default "binomial"
        The outcome's distribution.
    exposure : str, optional
        The variable that `effects` contrasts. Under the log and identity links, everyone's
        risk is kept valid at each of its levels.
    priors : dict, optional
        From a coefficient, a term or ``"Intercept"`` to its prior. The others keep their
        wide defaults. A tuple of terms can share a `Shrinkage` or a `Horseshoe`, and
        ``"risk0"`` and ``"risk1"`` take a `Beta`.
    trials : str, optional
        For grouped rows, the column of people. The outcome then counts their events.
    weights : str, optional
        A column of frequencies: how many people each row stands for.
    event : scalar, optional
        The outcome's value that counts as the event, if it is not 1, True or "yes".
    case_control : bool, default False
        Whether people were sampled by their outcome.
    prevalence : float, optional
        For case-control data, the outcome's risk in the population. Risks need it.
    missing : {"drop", "impute"}, default "drop"
        Whether rows with a missing value are dropped and counted, or their covariates and
        exposure are imputed, by multiple imputation.
    auxiliary : list of str, optional
        Columns outside the formula that help to impute.
    imputations : str or int, optional
        For a stacked table that mice, Stata or SAS imputed, the column that numbers its tables,
        such as ``".imp"``. With ``missing="impute"``, how many tables to make, if not 50.
    survey : Survey, optional
        The design of a survey: its weights, strata, PSUs and domain.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.Model("mi ~ aspirin", bb.load_data("aspirin"), link="log", trials="total")
    >>> model.priors["aspirin"]
    Normal(mu=0, sigma=2.5)
    """

    __slots__ = ("_spec",)

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        link: str | None = None,
        family: str = "binomial",
        exposure: str | None = None,
        priors: Priors | None = None,
        trials: str | None = None,
        weights: str | None = None,
        event: Any = None,
        case_control: bool = False,
        prevalence: float | None = None,
        missing: Literal["drop", "impute"] = "drop",
        auxiliary: str | Sequence[str] | None = None,
        imputations: str | int | None = None,
        survey: "Survey | None" = None,
    ) -> None:
        options = {"exposure": exposure, "trials": trials, "weights": weights, "event": event}
        sampling = {"case_control": case_control, "prevalence": prevalence, "survey": survey}
        options |= sampling | {"family": make_family(family, link)}
        spec = read_model(formula, data, options, missing, auxiliary, imputations)
        self._spec = spec if priors is None else spec.with_priors(priors)
        if len(spec.design.formula.contrastable) > 1:  # so that another's odds ratio is at stake
            self._spec.refuse_small_levels(uses_priors=True)

    @classmethod
    def from_spec(cls, spec: ModelSpec) -> "Model":
        """Make a model of a specification, without reading the data again.

        Parameters
        ----------
        spec : ModelSpec
            Such as a model's `spec` after a change.

        Returns
        -------
        Model
            The model that it specifies.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx", trial)
        >>> bb.Model.from_spec(model.spec.with_link("log")).link
        'log'
        """
        model = cls.__new__(cls)
        model._spec = spec
        return model

    @property
    def spec(self) -> ModelSpec:
        """The specification, with the design and the likelihood. It is for extending bayesbin."""
        return self._spec

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self.spec.formula

    @property
    def family(self) -> str:
        """The name of the outcome's distribution."""
        return self.spec.family.name

    @property
    def link(self) -> str:
        """The name of the link."""
        return self.spec.link

    @property
    def exposure(self) -> str | None:
        """The variable that `effects` contrasts by default, if one was named."""
        return self.spec.exposure

    @property
    def priors(self) -> Mapping[str, Prior | HierarchicalPrior]:
        """The prior of every parameter, defaults included. A joint one's marginal is given."""
        return MappingProxyType({**self.spec.marginal_priors, **self.spec.priors.risks})

    @property
    def given_priors(self) -> Mapping[str, Prior | HierarchicalPrior]:
        """The priors that are not defaults, by the parameter whose default they replace."""
        return MappingProxyType(self.spec.combinations.given)

    @property
    def stated_priors(self) -> Mapping[str, str]:
        """For priors that were stated on an effect: what was said, and what that implies."""
        return MappingProxyType(self.spec.priors.stated)

    def with_priors(self, priors: Priors) -> "Model":
        """Make the same model with some of its priors replaced.

        Parameters
        ----------
        priors : dict
            From a coefficient, a term or ``"Intercept"`` to its prior.

        Returns
        -------
        Model
            A new model. This one is unchanged.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx", trial)
        >>> model.with_priors({"rx": bb.Normal(0, 0.5)}).priors["rx"]
        Normal(mu=0, sigma=0.5)
        """
        return self.from_spec(self.spec.with_priors(priors))

    def prior_summary(self) -> pd.DataFrame:
        """List each parameter's prior, where it came from, and what it applies to.

        A slope whose prior is joint with others' shows its marginal.

        Returns
        -------
        DataFrame
            By `term`: the `prior`, its `source`, and what it is `on`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx", trial)
        >>> model.prior_summary().source.tolist()
        ['default', 'default']
        """
        entries = self.spec.prior_entries
        rows = [(repr(entry.prior), entry.source, entry.on) for entry in entries.values()]
        return pd.DataFrame(rows, pd.Index(entries, name="term"), ["prior", "source", "on"])

    def fit(
        self, *, draws: int = 1000, chains: int = 4, sampler: str = "auto", random_seed: Seed = None
    ) -> Posterior:
        """Draw from the posterior.

        Parameters
        ----------
        draws : int, default 1000
            The draws to keep in each chain.
        chains : int, default 4
            The number of chains.
        sampler : {"auto", "nuts"}, default "auto"
            "auto" takes the quickest sampler that passes its diagnostics. NUTS compiles first.
        random_seed : int or Generator, optional
            Repeats a run. Without one, a seed is drawn and recorded.

        Returns
        -------
        Posterior
            The fit.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx", trial)
        >>> model.fit(random_seed=1).sampler
        'independence'
        """
        self.spec.refuse_small_levels(uses_priors=True)
        settings = Settings(draws, chains, sampler, resolve_seed(random_seed))
        if self.spec.imputations is not None:
            return Posterior(self, PooledSample.of_tables(self.spec, settings).announced())
        return Posterior(self, PosteriorSample.of(self.spec, settings, None, False).announced())

    def sample_prior(
        self, *, draws: int = 1000, chains: int = 4, random_seed: Seed = None
    ) -> Posterior:
        """Draw from the priors alone, without looking at the outcome.

        Parameters
        ----------
        draws : int, default 1000
            The draws to keep in each chain.
        chains : int, default 4
            The number of chains.
        random_seed : int or Generator, optional
            Repeats a run. Without one, a seed is drawn and recorded.

        Returns
        -------
        Posterior
            A fit whose `effects` show what the priors imply.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx", trial)
        >>> chance = model.sample_prior(random_seed=1).effects().probability("RR", below=1)
        >>> round(chance, 1)
        0.5
        """
        settings = Settings(draws, chains, "auto", resolve_seed(random_seed))
        return Posterior(self, PosteriorSample.of(self.spec, settings, None, True).announced())

    def fit_ml(
        self, *, firth: bool = False, covariance: str = "model", cluster: str | None = None
    ) -> MaximumLikelihood:
        """Fit by maximum likelihood, which ignores the priors and keeps every risk valid.

        Parameters
        ----------
        firth : bool, default False
            Whether to apply Firth's correction, which gives finite estimates under separation.
        covariance : {"model", "HC0", "HC1", "HC2", "HC3"}, default "model"
            Model-based standard errors, or a kind of sandwich error.
        cluster : str, optional
            A column of clusters, for cluster-robust errors.

        Returns
        -------
        MaximumLikelihood
            The fit.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx", trial)
        >>> round(float(model.fit_ml().summary().estimate["rx"]), 3)
        -0.705
        """
        self.spec.require_likelihood()
        self.spec.refuse_small_levels(uses_priors=False)
        options = MleOptions(bool(firth), covariance, cluster)
        if self.spec.imputations is not None:
            return MaximumLikelihood(self, PooledMaximum.of_tables(self.spec, options).announced())
        return MaximumLikelihood(self, LikelihoodMaximum.of(self.spec, options, None).announced())

    def completed_data(self) -> pd.DataFrame:
        """Stack the completed tables of a model with imputations, as mice does.

        Returns
        -------
        DataFrame
            The column ``.imp`` numbers the tables from 1, and ``.id`` the rows within each. Table 0
            is the original, with its gaps. A model takes it back with ``imputations=".imp"``.

        Examples
        --------
        >>> import bayesbin as bb
        >>> model = bb.logistic("dead ~ hepato + age", bb.load_data("pbc"), missing="impute")
        >>> model.completed_data().groupby(".imp").hepato.count().head(3).tolist()
        [312, 418, 418]
        """
        return stacked_tables(self.spec)

    def to_pymc(self) -> "pm.Model":
        """Write the same posterior as a PyMC model, to sample or to extend.

        Returns
        -------
        pymc.Model
            Its variable ``coef`` holds the coefficients, on the data's own scale. Any other
            parameters have the names that ``fit.idata`` gives them. To predict for new rows, give
            ``pm.set_data`` a value for each of the model's ``data_vars``, and new ``obs``.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx", trial)
        >>> model.to_pymc().coords["term"]
        ('Intercept', 'rx')
        """
        from bayesbin.inference.pymc import build_model

        spec, priors = self.spec, self.spec.combinations
        self._require_one_likelihood("to_pymc()")
        with numerical_work():
            (posterior := spec.log_posterior()).require_proper(spec.design.names)
            named = dict(zip(spec.design.names, priors.priors, strict=True)) | priors.scales
            data = spec.design, spec.data.rows, spec.frame
            names = spec.data.outcome_name, spec.data.variable_names
            return build_model(posterior, spec.scaling, named, priors.own_places, *data, *names)

    def from_draws(self, draws: Any, *, random_seed: Seed = None) -> Posterior:
        """Make a fit of your own draws, such as those of an extended `to_pymc` model.

        Parameters
        ----------
        draws : DataTree, DataFrame or array
            What ``pm.sample`` returned, a table with a column for each coefficient, or an array
            by chain, draw and coefficient. A table may hold ``sigma`` or ``dispersion`` too.
            Varying terms need a DataTree, with the variables that ``fit.idata`` has.
        random_seed : int or Generator, optional
            Repeats a run. Without one, a seed is drawn and recorded.

        Returns
        -------
        Posterior
            A fit whose effects rest on those draws.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial = bb.load_data("indo_rct")
        >>> model = bb.logistic("outcome ~ rx", trial)
        >>> model.from_draws(model.fit(random_seed=1).idata).sampler
        'supplied'
        """
        self._require_one_likelihood("from_draws()")
        return Posterior(
            self, supplied_posterior(self.spec, draws, resolve_seed(random_seed)).announced()
        )

    def _require_one_likelihood(self, what: str) -> None:
        self.spec.require_likelihood()
        self.spec.sampling.require_independent_people(what, "Use fit().")
        refuse_imputations(self.spec, what, "Use fit(), which pools them.")

    def _printed(self) -> Summary:
        spec, notes = self.spec, list(self.stated_priors.values())
        if any(entry.on.startswith(JOINT) for entry in spec.prior_entries.values()):
            notes.append(
                "Joint priors are shown by their marginals. The default ones are independent on "
                "the standardised design, so how the formula is written changes nothing."
            )
        if spec.family.link.bounded:
            notes.append("The priors are cut off, jointly, where a risk would leave 0 to 1.")
        return Summary(
            f"Model: {spec.title}", spec.facts, self.prior_summary().reset_index(), notes
        )
