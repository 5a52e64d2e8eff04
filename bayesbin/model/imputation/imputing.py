"""From a table with gaps to a model with its imputations: which cells, for whom, and refusals."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.design import doubts
from bayesbin.design.columns import Columns, as_table, convert, is_factor, is_missing, pick, take
from bayesbin.design.expressions import Role
from bayesbin.design.formula import Formula
from bayesbin.design.frame import noted, people_in
from bayesbin.design.sampling import SamplingDesign
from bayesbin.design.survey import SurveyDesign
from bayesbin.errors import BayesbinError, listing
from bayesbin.model.imputation.chains import Incomplete
from bayesbin.model.imputation.schedule import Donors, donors
from bayesbin.model.imputation.tables import imputations_of, with_imputations
from bayesbin.model.imputed import Imputations, ImputedCells
from bayesbin.model.spec import ModelSpec

TABLES = 50
_GOLDEN = (5**0.5 - 1) / 2


def read_incomplete(
    read: Callable[[pd.DataFrame], ModelSpec],
    formula: Formula,
    data: object,
    auxiliary: list[str],
    within: Array | None = None,
) -> ModelSpec:
    """The model with observed values standing in its gaps, from which it learns its design.

    `read` makes the model of a table, and only rows `within` a survey's domain are imputed.
    """
    table = as_table(data)
    within = np.ones(len(table), dtype=bool) if within is None else within
    own = {*formula.outcome_columns, *formula.predictors}
    auxiliary = [name for name in dict.fromkeys(auxiliary) if name not in own]
    for name in (*formula.variables, *auxiliary):
        if pick(table, name)[within].isna().all():
            raise BayesbinError(
                f"'{name}' is missing in every row, so nothing shows what its values could be. "
                f"Take it out of {'auxiliary=' if name in auxiliary else 'the formula'}."
            )
    cells = {}
    for name, gap in _gaps_to_impute(formula, table, within).items():
        table[name] = (series := pick(table, name)).array
        (seen,), (rows,) = np.nonzero(series.notna().to_numpy() & within), np.nonzero(gap)
        # Evenly spread, and with no random numbers, so that a saved model is read the same again.
        chosen = seen[(np.arange(len(rows)) * _GOLDEN % 1 * len(seen)).astype(int)]
        cells[name] = _donated(series, rows, chosen[None])
    imputations = Imputations(1, cells, auxiliary=tuple(auxiliary))
    spec = read(imputations.completed(table, 0))
    imputations = replace(imputations, everyone=_everyone(spec, within))
    if not imputations.counts(spec.frame) and imputations.everyone is None:
        return read(table)
    _refuse_unsuitable(spec, imputations)
    return replace(spec, imputations=imputations)


def compatible(spec: ModelSpec, *, uses_priors: bool, count: int | None = None) -> ModelSpec:
    """The model with tables that were imputed under its own link and, if wanted, its own priors.

    Tables that ignored an informative prior would pull the posterior back towards the data.
    """
    before = imputations_of(spec)
    if before.is_supplied or not (counts := before.counts(spec.frame)):
        return spec
    model = spec if uses_priors else spec.replace(priors=spec.priors.without_given())
    if (basis := _basis(model)) == before.drawn_under:
        return spec
    people, count = _incomplete(spec, list(counts)), count or before.count
    used, cells = people.frame.used, {}
    model = model.replace(priors=replace(model.priors, learnt_for=None, widening=1.0))
    found = donors(model, people, count)
    for name, rows in found.rows.items():
        cells[name] = _donated(spec.frame.table[name], used[people.gaps[name]], used[rows])
    # Cells of the rows that are dropped all the same go on holding their stand-ins.
    for name, stand_ins in before.cells.items():
        cells[name] = _merged(cells.get(name), stand_ins, count)
    drawn = replace(before, count=count, cells=cells, drawn_under=basis)
    return with_imputations(spec, replace(drawn, cautions=tuple(_cautions(people, found))))


def _basis(spec: ModelSpec) -> str:
    """What the imputations depend on. The wide default priors have no say in them."""
    if not spec.combinations.given:
        return spec.link
    priors = spec.priors
    effects = {name: effect.row.round(10).tolist() for name, effect in priors.averaged.items()}
    said = repr([sorted(spec.combinations.given.items()), sorted(effects.items()), priors.power])
    return f"{spec.link} {sha256(said.encode()).hexdigest()[:16]}"


def _donated(series: pd.Series, rows: Array, sources: Array) -> ImputedCells:
    distinct, picks = np.unique(sources, return_inverse=True)
    values = series.iloc[distinct].reset_index(drop=True)
    return ImputedCells(rows, values, picks.reshape(sources.shape).astype(np.int32))


def _merged(drawn: ImputedCells | None, before: ImputedCells, count: int) -> ImputedCells:
    picks = np.tile(before.picks[0], (count, 1))
    if drawn is None:
        return replace(before, picks=picks)
    if len(drawn.rows) == len(before.rows):
        return drawn
    kept, picks = np.unique(picks, return_inverse=True)
    picks = picks.reshape(count, -1).astype(np.int32) + len(drawn.values)
    picks[:, np.isin(before.rows, drawn.rows)] = drawn.picks
    values = pd.concat([drawn.values, before.values.iloc[kept]], ignore_index=True)
    return ImputedCells(before.rows, values, picks)


def _gaps_to_impute(formula: Formula, table: pd.DataFrame, within: Array) -> dict[str, Array]:
    """By variable, its missing values, unless the formula does without them all."""
    grouping = {name for _, by in formula.varying for name in by}
    gaps = {name: pick(table, name).isna().to_numpy() & within for name in formula.variables}
    gaps = {name: gap for name, gap in gaps.items() if gap.any() and name not in grouping}
    columns = {
        name: convert(pick(table, name), as_levels=formula.only_labels(name))
        for name in (formula.variables if gaps else ())
    }
    inner = [part for left, _ in formula.varying for part in left.factors.values()]
    parts, needed = [*formula.factors.values(), *formula.offsets, *inner], {}
    for name, gap in gaps.items():
        lacking = np.zeros(len(table), dtype=bool)
        for part in (part for part in parts if name in part.variables):
            lacking |= part.gaps(columns) & gap
        if lacking.any() and (not lacking[gap].all() or Role.PRESENCE in formula.roles[name]):
            raise BayesbinError(
                f"The formula does without some missing values of '{name}' and needs others, so it "
                "is not clear which to impute. Make that term a column of its own, and use that."
            )
        if lacking.any():
            needed[name] = gap
    return needed


def _everyone(spec: ModelSpec, within: Array) -> SamplingDesign | None:
    """The sample with those who lack only the outcome, if any do and a population needs them."""
    frame, formula, sampling = spec.frame, spec.design.formula, spec.sampling
    if frame.missing.keys().isdisjoint(formula.outcome_columns):
        return None
    if sampling.by_outcome or len(formula.outcome) > 1:  # who they stand for is then unknown
        return None
    people = np.nan_to_num(people_in(frame.table, spec.trials, spec.weights)) * within
    (candidates,) = np.nonzero(people)
    columns, complete = spec.design.read(frame.table.iloc[candidates])
    if len(used := candidates[complete]) == len(frame.used):
        return None
    is_fitted, events = np.isin(used, frame.used), np.zeros(len(used))
    events[is_fitted] = frame.events
    dropped = frame.dropped_people - people[used[~is_fitted]].sum()
    frame = replace(
        frame,
        used=used,
        columns=columns,
        events=events,
        people=people[used],
        dropped_people=dropped,
    )
    if sampling.survey is None:
        return replace(sampling, frame=frame)
    survey = SurveyDesign.read(sampling.survey.survey, frame.table).sample(used, frame.people)
    # On the scale that the fit's scores have.
    scale = sampling.survey.weights.sum() / survey.weights[is_fitted].sum()
    return replace(sampling, frame=frame, survey=replace(survey, weights=scale * survey.weights))


def _refuse_unsuitable(spec: ModelSpec, imputations: Imputations) -> None:
    frame = (imputations.everyone or spec.sampling).frame
    for name in imputations.counts(spec.frame):
        gap = np.isin(frame.used, imputations.cells[name].rows)
        if spec.sampling.sets is not None:
            raise BayesbinError(
                "missing='impute' cannot be combined with strata(), whose likelihood ties a set's "
                "people together. Impute elsewhere, and pass the stacked tables with imputations=."
            )
        if (is_shared := gap & (frame.people > 1)).any():
            raise BayesbinError(
                f"'{name}' is missing in row {frame.index[is_shared.argmax()]}, which stands for "
                f"{frame.people[is_shared.argmax()]:,.0f} people. missing='impute' draws a value "
                "for each person, so give such people a row each, without trials= or weights=."
            )
        for group in spec.design.groups:
            codes = group.codes(frame.columns, len(gap))[~gap]
            by_group = pd.Series(frame.columns[name][~gap]).groupby(codes)
            if by_group.nunique().max() == 1 and by_group.size().median() > 2:
                raise BayesbinError(
                    f"'{name}' has one value in each level of '{group.name}', and missing='impute' "
                    "would draw one for each person. Fill it in from the rest of each group, and "
                    "drop any group that lacks it altogether."
                )


def _incomplete(spec: ModelSpec, names: list[str]) -> Incomplete:
    imputations = imputations_of(spec)
    sampling = imputations.everyone or spec.sampling
    frame, survey = sampling.frame, sampling.survey
    gaps = {name: np.isin(frame.used, imputations.cells[name].rows) for name in names}
    auxiliary: Columns = {n: convert(pick(spec.frame.table, n)) for n in imputations.auxiliary}
    auxiliary = take(auxiliary, frame.used)
    for name, column in auxiliary.items():
        if not is_factor(column):
            real = "rescale the column"
            noted([doubts.about_codes(name, column[~np.isnan(column)], real, set())], False)
    auxiliary = {name: column for name, column in auxiliary.items() if not is_missing(column).all()}
    weights, clusters = np.ones(len(frame.used)), []
    if survey is not None:
        # The models are the population's, and as uncertain as the weights' effective size says.
        weights = survey.weights * survey.weights.sum() / (survey.weights @ survey.weights)
        auxiliary[survey.survey.weights] = survey.weights
        clusters = [by for by in (survey.stratum, survey.psu) if by is not None and np.ptp(by)]
    has_outcome = np.isin(frame.used, spec.frame.used)
    return Incomplete(frame, has_outcome, gaps, auxiliary, weights, clusters)


def _cautions(people: Incomplete, found: Donors) -> Iterator[str]:
    if not found.has_settled:
        yield (
            f"The imputation of {listing(people.gaps)} had not settled at its limit of "
            f"{found.thinning} sweeps between tables, so the estimates may be biased and the "
            "intervals too narrow. The data say very little about some of the missing values. "
            "Leave out a variable that is mostly missing or nearly repeats another, or keep to "
            "the kinds of people in whom it was measured."
        )
    for name, gap in people.gaps.items():
        splits = [
            n for (v, n), shares in people.missing_shares.items() if v == name and 1 in shares
        ]
        if splits:
            yield (
                f"'{name}' is missing for everyone in a level of "
                f"{listing(filter(None, splits)) or 'the outcome'}, so the data cannot say what "
                "their values are like. The results rest on assumptions there, and the intervals "
                "may be too narrow."
            )
        elif gap.mean() > 0.9:
            yield (
                f"'{name}' is missing for {gap.mean():.0%} of the people, so the results rest "
                "largely on its imputation model, and the intervals may be too narrow."
            )
