"""What the user said of a model, and the log posterior that follows from it."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.columns import coded_table
from bayesbin.design.formula import Formula, parse_formula
from bayesbin.design.frame import ModelFrame
from bayesbin.design.matrix import Design
from bayesbin.design.sampling import SamplingDesign
from bayesbin.design.stacked import refuse_stacked
from bayesbin.design.survey import Survey, SurveyDesign
from bayesbin.effects.interventions import require_predictor
from bayesbin.errors import BayesbinError, listing
from bayesbin.families import LOGISTIC, Family, make_family
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.scaling import Scaling
from bayesbin.model.data import ModelData
from bayesbin.model.priors.assignment import Priors, assigned_priors
from bayesbin.model.priors.combinations import Combinations, PriorSpec
from bayesbin.model.priors.default import DefaultPrior
from bayesbin.model.priors.table import Entry, prior_table
from bayesbin.priors.distributions import Prior
from bayesbin.priors.hierarchical import HierarchicalPrior

if TYPE_CHECKING:
    from bayesbin.model.imputed import Imputations


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """The formula, options and priors. What the table gave under them is apart, in `data`."""

    formula: str
    family: Family
    exposure: str | None
    trials: str | None
    weights: str | None
    event: Any
    data: ModelData
    priors: PriorSpec = field(default_factory=PriorSpec)
    likelihood_power: float = 1.0
    learnt_default: DefaultPrior | None = None  # from other data, or from an earlier release
    imputations: "Imputations | None" = None  # the cells in which its completed tables differ

    @classmethod
    def read(
        cls,
        formula: str,
        data: Any,
        exposure: str | None = None,
        trials: str | None = None,
        weights: str | None = None,
        event: Any = None,
        family: Family = LOGISTIC,
        case_control: bool = False,
        prevalence: float | None = None,
        survey: Survey | None = None,
    ) -> "ModelSpec":
        table, codes = coded_table(data)
        refuse_stacked(table)
        surveyed = None if survey is None else SurveyDesign.read(survey, table)
        apart = (trials, weights, *(survey.columns if survey else ()))
        parsed = parse_formula(formula, tuple(n for n in table.columns if n not in apart))
        _refuse_pairings(parsed, family, weights, case_control, survey)
        options = trials, weights, event, family.outcome, codes
        sampling = SamplingDesign.read(parsed, table, options, surveyed, case_control, prevalence)
        design = Design(parsed, sampling.frame, family.auxiliary_name is not None)
        if exposure is not None:
            require_predictor(design, exposure)
        is_plain = family.link.name == "logit" and design.has_intercept and not design.groups
        if case_control and not (is_plain or parsed.matched_by):
            raise BayesbinError(
                "Case-control data need the logit link, an intercept and no varying terms: only "
                "then does sampling by outcome leave the slopes as they are."
            )
        derived = ModelData.of(sampling, design, family, exposure)
        return cls(parsed.text, family, exposure, trials, weights, event, derived)

    def replace(self, **changes: Any) -> "ModelSpec":
        """With other `priors`, a `likelihood_power` or a `family`. The table is not read again.

        Another family, which must have the same kind of outcome, brings its own default priors.
        """
        if "family" in changes:
            data = self.data.under(changes["family"])
            return replace(self, data=data, priors=PriorSpec(), learnt_default=None, **changes)
        default = changes.pop("learnt_default", None) or self.default_prior
        return replace(self, **changes, learnt_default=default)

    def with_data(self, data: Any) -> "ModelSpec":
        """On another table, with the knots, levels, scales and priors that this one gave."""
        table, codes = coded_table(data)
        options, was = (
            (self.trials, self.weights, self.event, self.family.outcome, codes),
            self.sampling,
        )
        surveyed = None if was.survey is None else SurveyDesign.read(was.survey.survey, table)
        sampled = surveyed, was.by_outcome, was.prevalence
        sampling = SamplingDesign.read(self.design.formula, table, options, *sampled)
        columns = self.design.read(table.iloc[sampling.frame.used])[0]
        sampling = replace(sampling, frame=replace(sampling.frame, columns=columns))
        derived = ModelData.of(sampling, self.design, self.family, self.exposure, self.scaling)
        if self.design.in_new_group(derived.likelihood.rows).any():
            raise BayesbinError("The table has a group that the model lacks. Build a new model.")
        return self.replace(data=derived)

    def with_link(self, link: str) -> "ModelSpec":
        return self.replace(family=make_family(self.family.name, link))

    def with_priors(self, priors: Priors) -> "ModelSpec":
        return self.replace(priors=assigned_priors(self, self._prior_names, priors))

    def tempered(self, prior: float, likelihood: float) -> "ModelSpec":
        """With the priors and the likelihood raised to powers, for power-scaling."""
        priors = replace(self.priors, power=prior * self.priors.power)
        return self.replace(priors=priors, likelihood_power=likelihood * self.likelihood_power)

    @property
    def link(self) -> str:
        return self.family.link.name

    @property
    def design(self) -> Design:
        return self.data.design

    @property
    def frame(self) -> ModelFrame:
        return self.data.frame

    @property
    def sampling(self) -> SamplingDesign:
        return self.data.sampling

    @property
    def scaling(self) -> Scaling:
        return self.data.scaling

    @cached_property
    def default_prior(self) -> DefaultPrior:
        return self.learnt_default or DefaultPrior.of(self.data)

    @cached_property
    def combinations(self) -> Combinations:
        return Combinations(self.data, self.default_prior, self.priors)

    @cached_property
    def prior_entries(self) -> dict[str, Entry]:
        return prior_table(self.combinations)

    @property
    def _prior_names(self) -> list[str]:
        return [*self.design.names, *self.default_prior.scales]

    @property
    def marginal_priors(self) -> dict[str, Prior | HierarchicalPrior]:
        return {name: self.prior_entries[name].prior for name in self._prior_names}

    @numerical_work()
    def log_posterior(self, extra_rows: DesignMatrix | None = None) -> LogPosterior:
        """With the risks of `extra_rows` kept valid too."""
        flat = self.data.log_likelihood(extra_rows)
        likelihood = self.data.likelihood_for_posterior.tempered(self.likelihood_power)
        return replace(flat, likelihood=likelihood, prior=self.combinations.joint)

    def require_likelihood(self) -> None:
        if not self.family.has_likelihood:
            raise BayesbinError(
                f"{self.family.title} has no true likelihood. Build a bb.Model with "
                f"link='{self.link}' for that."
            )

    def refuse_small_levels(self, uses_priors: bool) -> None:
        """A free coefficient for each of many small sets can square an odds ratio."""
        if not self.frame.is_binary or self.frame.is_format_1:
            return
        for term in self.design.small_level_terms(self.frame):
            if not (uses_priors and self.combinations.given.keys() >= {*self.design.terms[term]}):
                name = re.sub(r"^(?:as\.)?(?:factor|C)\((.*)\)$", r"\1", term)
                raise BayesbinError(
                    f"'{term}' has many levels with few people in each. A coefficient for each "
                    "level inflates the other odds ratios, however large the study. For matched "
                    f"sets, write strata({name.replace(':', ', ')}), and for small clusters, "
                    f"(1 | {name}). fit() also takes the term if it has a prior of its own."
                )

    @property
    def size_columns(self) -> list[str]:
        """The columns that say how many people a row stands for."""
        formula = self.design.formula
        in_cbind = formula.outcome_columns if len(formula.outcome) > 1 else ()
        return [*in_cbind, *filter(None, [self.trials, self.weights])]

    @property
    def title(self) -> str:
        if self.sampling.sets is not None:
            return "conditional logistic regression"
        return f"{self.family.title} regression, {self.link} link"

    @property
    def facts(self) -> dict[str, str]:
        """What a printed result states about the model and its data."""
        design, references = self.design, self.design.references
        if self.exposure and design.is_numeric(self.exposure) and design.levels(self.exposure):
            references[self.exposure] = design.level_names(self.exposure)[0]
        facts = {"Formula": self.formula, **self.frame.facts}
        if references:
            facts["Reference"] = ", ".join(f"{n} = {level}" for n, level in references.items())
        if design.groups:
            facts["Groups"] = ", ".join({f"{g.name}: {len(g.levels):,}": 0 for g in design.groups})
        if self.imputations is not None:
            facts |= self.imputations.facts(self.frame, design.formula)
        if design.matched_on:
            facts["Matched on"] = f"{listing(design.matched_on)}, which the sets take up"
        return facts | self.sampling.facts


def _refuse_pairings(
    formula: Formula, family: Family, weights: str | None, case_control: bool, survey: Survey | None
) -> None:
    faults = {}
    if formula.matched_by:
        faults = {
            "strata() is conditional logistic regression, so it needs a yes/no outcome and the "
            "logit link. For another link or family, use (1 | set).": family.link.name != "logit",
            "strata() cannot be combined with varying terms. Keep one of the two.": formula.varying,
            "With strata(), weights= could count either people or whole sets. Repeat the sets "
            "under labels of their own, or count a set's alike people with trials=.": weights,
            "strata() is for matched sets, and cannot be combined with survey=. A survey's strata "
            "go in bb.Survey(strata=).": survey,
        }
    elif survey:
        faults = {
            "survey= cannot be combined with varying terms. Name the clusters as the survey's "
            "psu=, and drop the term.": formula.varying,
            "survey= cannot be combined with case_control=True. Weights that allow for sampling "
            "by outcome give risks without it.": case_control,
            "survey= cannot be combined with weights=, which counts people. Name the sampling "
            "weights in the survey alone.": weights,
        }
    if fault := next((message for message, found in faults.items() if found), None):
        raise BayesbinError(fault)
