"""The study behind a fit: who was in it, who was dropped, and its effect without adjustment."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin.classical.description import MOST_LEVELS, TableOne, table_one
from bayesbin.design.columns import pick
from bayesbin.design.expressions import quoted, tokenise
from bayesbin.design.frame import people_in
from bayesbin.design.survey import Survey, SurveyDesign
from bayesbin.errors import BayesbinError
from bayesbin.families import LOGISTIC
from bayesbin.model import Fit, MaximumLikelihood, Model, ModelSpec, Posterior
from bayesbin.results.effects import Effects
from bayesbin.results.labels import GivenLabels

_FEWEST_DESCRIBED = 10  # a description of fewer would come near to listing them
_PEOPLE, _WEIGHT, _INCLUDED = "(people)", "(weight)", "(included)"
_WITHOUT_ADJUSTMENT = ("values", "shift", "by", "pairs", "covariates", "margin")


@dataclass(frozen=True)
class Flow:
    """What became of everyone in the table."""

    everyone: float
    outside: float  # a survey's domain
    incomplete: float
    missing: dict[str, float]  # among the incomplete, by column
    imputed: dict[str, int]
    without_outcome: float  # but averaged over

    @classmethod
    def of(cls, spec: ModelSpec) -> "Flow":
        imputations, fitted = spec.imputations, spec.frame
        frame = ((imputations and imputations.everyone) or spec.sampling).frame
        is_dropped = _is_dropped(spec)
        sizes = _sizes(spec)[is_dropped]
        missing = {
            n: sizes @ pick(frame.table, n).isna().to_numpy()[is_dropped] for n in frame.missing
        }
        imputed = imputations.counts(fitted) if imputations else {}
        used = {*spec.design.formula.predictors, *spec.design.formula.outcome_columns}
        return cls(
            frame.people.sum() + frame.dropped_people + frame.outside,
            frame.outside,
            frame.dropped_people,
            {name: count for name, count in missing.items() if count},
            {name: count for name, count in imputed.items() if name in used},
            frame.people.sum() - fitted.people.sum(),
        )


def _sizes(spec: ModelSpec) -> np.ndarray:
    """The people in each row of the table, where one of unknown size counts as one."""
    table, formula = spec.frame.table, spec.design.formula
    sizes = np.nan_to_num(people_in(table, spec.trials, spec.weights), nan=1)
    if len(formula.outcome) > 1:
        columns = {
            name: pick(table, name).to_numpy(float, na_value=np.nan)
            for name in formula.outcome_columns
        }
        sizes *= np.nan_to_num(sum(part.evaluate(columns, {}) for part in formula.outcome), nan=1)
    return sizes


def _is_dropped(spec: ModelSpec) -> np.ndarray:
    """For each row of the table, whether a missing value kept its people out."""
    frame, survey = spec.frame, spec.sampling.survey
    is_dropped = np.ones(len(frame.table), dtype=bool)
    is_dropped[spec.imputations.used(frame) if spec.imputations else frame.used] = False
    if survey is not None:
        is_dropped &= SurveyDesign.read(survey.survey, frame.table).weights > 0
    return is_dropped & (_sizes(spec) > 0)


def _observed(spec: ModelSpec) -> pd.DataFrame:
    return spec.imputations.original(spec.frame.table) if spec.imputations else spec.frame.table


def _described(
    spec: ModelSpec, table: pd.DataFrame, by: str | None, names: list[str], **options: Any
) -> TableOne:
    variables = spec.design.formula.variables
    with_levels = [n for n in names if n in variables and not spec.design.is_numeric(n)]
    skewed = [n for n in names if n in variables and n not in with_levels and _is_skewed(table[n])]
    return table_one(table, by, names, categorical=with_levels, skewed=skewed, **options)


def _is_skewed(column: pd.Series) -> bool:
    return column.nunique() > 2 and abs(column.astype(float).skew()) > 1.5


def first_table(spec: ModelSpec, exposure: str | None, labels: GivenLabels | None) -> TableOne:
    """Of the people analysed: by the exposure's levels or, if they were sampled so, by outcome."""
    frame, formula, survey = spec.frame, spec.design.formula, spec.sampling.survey
    table = _observed(spec).iloc[frame.used].assign(**{_PEOPLE: frame.people})
    by = exposure if exposure and spec.design.levels(exposure) else None
    given = dict(labels or {})
    if spec.sampling.by_outcome:
        cases, controls = (
            table.assign(**{_PEOPLE: count, _INCLUDED: code})
            for code, count in [(1, frame.events), (0, frame.people - frame.events)]
        )
        table, by = pd.concat([controls, cases]), _INCLUDED
        given[_INCLUDED] = "outcome", {0: "Controls", 1: "Cases"}
    names = [name for name in formula.contrastable if name != by and _is_describable(spec, name)]
    options: dict[str, Any] = {"trials": _PEOPLE, "labels": given}
    if survey is not None:
        table, options["survey"] = table.assign(**{_WEIGHT: survey.weights}), Survey(_WEIGHT)
    return _described(spec, table, by, names, **options)


def _is_describable(spec: ModelSpec, name: str) -> bool:
    return len(spec.design.levels(name) or ()) <= MOST_LEVELS


def dropped_table(spec: ModelSpec, labels: GivenLabels | None) -> TableOne:
    """Those who were dropped, beside those who were analysed."""
    is_dropped, sizes, formula = _is_dropped(spec), _sizes(spec), spec.design.formula
    if sizes @ is_dropped < _FEWEST_DESCRIBED:
        raise BayesbinError(f"Fewer than {_FEWEST_DESCRIBED} were dropped, too few to describe.")
    is_shown = is_dropped.copy()
    is_shown[spec.frame.used] = True
    table = _observed(spec).assign(**{_PEOPLE: sizes, _INCLUDED: 1 * is_dropped})[is_shown]
    is_one_each = not spec.size_columns or spec.size_columns == [spec.weights]
    names = [*formula.outcome_columns * is_one_each]
    names += [name for name in formula.contrastable if _is_describable(spec, name)]
    given = {**(labels or {}), _INCLUDED: {0: "Analysed", 1: "Dropped"}}
    title = "Those who were dropped for missing values, beside the others"
    return _described(spec, table, _INCLUDED, names, trials=_PEOPLE, labels=given, title=title)


def crude_effects(effects: Effects, options: dict[str, Any]) -> Effects:
    """Of the same people, in the same design and by the same method, with the exposure alone."""
    fit, spec, exposure = effects.fit, effects.fit.spec, effects.exposure
    sampling, survey = spec.sampling, spec.sampling.survey
    if spec.design.formula.contrastable == (exposure,):
        if survey is None or not survey.has_only_weights:
            raise BayesbinError("The model adjusts for nothing.")
        survey = None  # the weights are the adjustment
    if options.get("at") is not None or getattr(fit, "sampler", None) == "supplied":
        raise BayesbinError("These figures have no counterpart without adjustment.")
    table = _observed(spec)
    is_used = np.isin(np.arange(len(table)), spec.frame.used)
    if survey is not None:  # the others' PSUs still count
        weights = survey.survey.weights
        table = table.assign(**{weights: pick(table, weights) * is_used})
    model = Model.from_spec(
        ModelSpec.read(
            _crude_formula(spec, exposure, options.get("by")),
            table if survey else table[is_used],
            exposure,
            spec.trials,
            spec.weights,
            spec.event,
            LOGISTIC if spec.frame.is_binary else spec.family,  # which never meets a boundary
            sampling.by_outcome,
            sampling.prevalence,
            survey and survey.survey,
        )
    )
    asked = {name: options[name] for name in _WITHOUT_ADJUSTMENT if name in options}
    return _fitted_alike(model, fit).reported_effects(exposure, **asked)


def _fitted_alike(model: Model, fit: Fit) -> Fit:
    if isinstance(fit, MaximumLikelihood):
        return model.fit_ml(**vars(fit.solution.options))
    assert isinstance(fit, Posterior)
    if fit.prior_only:
        raise BayesbinError("This fit saw no outcome.")
    settings = fit.solution.run.settings
    return model.fit(draws=settings.draws, chains=settings.chains, random_seed=settings.seed)


def _crude_formula(spec: ModelSpec, exposure: str, by: Any) -> str:
    formula, tokens = spec.design.formula, tokenise(spec.formula)
    own = [part.label for part in formula.factors.values() if part.variables == (exposure,)]
    own = [quoted(exposure) if term == exposure else term for term in own]
    terms = [f"({' + '.join(own or [quoted(exposure)])})"]
    for name in [] if by is None else np.ravel(by):
        terms[0] += f" * factor({quoted(name)})"
    terms += [
        f"offset({quoted(p.label) if p.label in p.variables else p.label})" for p in formula.offsets
    ]
    terms += dict.fromkeys(f"(1 | {':'.join(map(quoted, names))})" for _, names in formula.varying)
    terms += [f"strata({', '.join(map(quoted, formula.matched_by))})"] * bool(formula.matched_by)
    return f"{' '.join(tokens[: tokens.index('~')])} ~ {' + '.join(terms)}"
