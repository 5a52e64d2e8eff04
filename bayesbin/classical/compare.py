"""One call that sets every method's RD, RR and OR side by side."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.blocks import tracked
from bayesbin.classical.counts import named_strata
from bayesbin.classical.regression import RobustFit
from bayesbin.classical.resampling import require_resampling
from bayesbin.classical.results import CONTRASTS
from bayesbin.classical.routes import (
    BAYESIAN,
    BOOTSTRAP,
    CASE_CONTROL_ROUTES,
    ROUTES,
    Analysis,
    Route,
)
from bayesbin.design.survey import Survey
from bayesbin.effects.interventions import choose_exposure, contrasts
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import COLUMNS
from bayesbin.errors import BayesbinError, BayesbinWarning, listing, proportion, require_option
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.io.rounding import number
from bayesbin.model import Fit, ModelSpec, Seed
from bayesbin.model.estimation.link_check import link_doubts
from bayesbin.results.display import Printable, Summary
from bayesbin.results.estimates import Estimates

_KINDS = (
    "Crude figures are not adjusted. Marginal ones compare everyone exposed with everyone "
    "unexposed. Conditional ones compare people with the same covariates, and a conditional OR "
    "differs from the marginal one even without confounding."
)
_MARKS = {
    "‡": "The link cannot describe these data, so do not rely on this row.",
    "†": "The fit presses on the boundary of valid risks.",
    "§": "The model predicts risks below 0 or above 1.",
    "*": "The result needs care for another reason.",
}


@dataclass(frozen=True, eq=False)
class Attempt:
    route: Route
    result: Estimates | None
    notes: tuple[str, ...]  # or, without a result, the reason
    mark: str = ""  # in a picture, one of `_MARKS`

    def summary(self, names: list[str], ci_prob: float) -> pd.DataFrame:
        measures = self.route.measures
        if self.result is None:
            cells = [(name, measure) for name in names for measure in measures]
            table = pd.DataFrame(cells, columns=["contrast", "measure"])
            table[COLUMNS] = np.nan
        else:
            table = self.result.summary(ci_prob)
        table = table.loc[table.measure.isin(measures), ["contrast", "measure", *COLUMNS]]
        table.insert(0, "method", self.route.method)
        table.insert(1, "kind", self.route.kind)
        return table.assign(note=" ".join(self.notes))


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison(Printable):
    """Each method's effects side by side, as `compare_methods` returns them.

    Attributes
    ----------
    contrasts : list of str
        The comparisons that were made, such as "1 vs 0".
    fits : dict of str to Fit
        The regressions behind the effects, by method.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial, methods = bb.load_data("indo_rct"), ["2x2 table", "modified Poisson"]
    >>> compared = bb.compare_methods("outcome ~ rx", trial, methods=methods, random_seed=1)
    >>> list(compared.fits), compared.failed
    (['modified Poisson'], {})
    """

    title: str
    facts: dict[str, str]
    contrasts: list[str]
    attempts: list[Attempt]
    fits: dict[str, Fit]

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate every method's effects.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns are `method`, `kind` (crude, marginal or conditional), `contrast`,
            `measure`, `estimate`, `std_error`, `ci_lower`, `ci_upper` and `note`. A method that
            failed has NaN, and the reason as its note.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial, methods = bb.load_data("indo_rct"), ["2x2 table", "modified Poisson"]
        >>> compared = bb.compare_methods("outcome ~ rx", trial, methods=methods, random_seed=1)
        >>> compared.summary().query("measure == 'RR'").estimate.round(2).tolist()
        [0.54, 0.54, 0.54]
        """
        proportion("ci_prob", ci_prob)
        tables = [attempt.summary(self.contrasts, ci_prob) for attempt in self.attempts]
        return pd.concat(tables, ignore_index=True)

    @property
    def failed(self) -> dict[str, str]:
        """Why each method that gave no result did not."""
        return {
            f"{attempt.route.method} ({attempt.route.kind})": attempt.notes[0]
            for attempt in self.attempts
            if attempt.result is None
        }

    @property
    def _numbered(self) -> dict[str, int]:
        notes = dict.fromkeys(note for attempt in self.attempts for note in attempt.notes)
        return {note: place for place, note in enumerate(notes, 1)}

    @property
    def notes(self) -> tuple[str, ...]:
        """What needs care, numbered as in the printed table."""
        return tuple(f"[{place}] {note}" for note, place in self._numbered.items())

    @property
    def _measures(self) -> dict[str, Measure]:
        # Case-control data have the OR alone.
        given = {name for attempt in self.attempts for name in attempt.route.measures}
        return {name: measure for name, measure in CONTRASTS.items() if name in given}

    def _marked(self, ci_prob: float, marks: list[str]) -> pd.DataFrame:
        """The summary, with a mark after each method's name."""
        tables = [attempt.summary(self.contrasts, ci_prob) for attempt in self.attempts]
        pairs = zip(tables, marks, strict=True)
        return pd.concat([table.assign(method=table.method + mark) for table, mark in pairs])

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """Draw a forest plot of the RD, RR and OR by each method.

        A symbol marks each method whose notes need reading.

        Parameters
        ----------
        ax : sequence of matplotlib.axes.Axes, optional
            Three axes to draw on, or one for case-control data. By default a new figure is made.
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        numpy.ndarray
            The three axes, or the one.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial, methods = bb.load_data("indo_rct"), ["2x2 table", "modified Poisson"]
        >>> compared = bb.compare_methods("outcome ~ rx", trial, methods=methods, random_seed=1)
        >>> rd, rr, odds_ratio = compared.plot()
        """
        from bayesbin.plots.classical import plot_methods

        marks = [attempt.mark for attempt in self.attempts]
        key = [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in marks]
        key += ["Print the comparison for each method's notes."] * bool(self.notes)
        table = self._marked(proportion("ci_prob", ci_prob), [f" {m}".rstrip() for m in marks])
        return plot_methods(table, self._measures, self.title, ax, "kind", key)

    def _printed(self) -> Summary:
        keys = ["contrast"] * (len(self.contrasts) > 1) + ["kind", "method"]
        lines, numbered = [], self._numbered
        marks = ["".join(f" [{numbered[note]}]" for note in one.notes) for one in self.attempts]
        for _, same in self._marked(0.95, marks).groupby("contrast", sort=False):
            for names, rows in same.groupby(keys, sort=False):
                cells = {row.measure: _cell(row) for row in rows.itertuples()}
                lines.append([*names, *(cells.get(measure, "") for measure in self._measures)])
        table = pd.DataFrame(lines, columns=[*keys, *self._measures])
        return Summary(self.title, self.facts, table, (*self.notes, _KINDS))


def _cell(row: Any) -> str:
    if np.isnan(row.estimate):
        return "-"
    return f"{number(row.estimate)} ({number(row.ci_lower)}, {number(row.ci_upper)})"


def compare_methods(
    formula: str,
    data: Any,
    exposure: str | None = None,
    *,
    methods: str | list[str] | None = None,
    values: Any = None,
    shift: float | None = None,
    strata: str | list[str] | None = None,
    cluster: str | None = None,
    priors: Mapping[str, Any] | None = None,
    resamples: int | None = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    case_control: bool = False,
    survey: Survey | None = None,
    random_seed: Seed = None,
    n_jobs: int = 1,
) -> MethodComparison:
    """Estimate the RD, RR and OR by every method, on the same rows.

    A method that fails says why in its row. Crude effects are not adjusted. Marginal ones compare
    everyone exposed with everyone unexposed. Conditional ones compare people with the same
    covariates.

    Parameters
    ----------
    formula : str
        The outcome, the exposure and any covariates, as in "y ~ treated + age".
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    exposure : str, optional
        The variable whose effect is wanted. Needed unless the formula has only one.
    methods : str or list of str, optional
        Any of "2x2 table", "Bayesian logistic", "Bayesian log-binomial",
        "Bayesian identity-binomial", "logistic", "log-binomial", "identity-binomial", "probit",
        "linear probability", "modified Poisson", "IPTW", "direct standardisation",
        "Mantel-Haenszel" and "logistic, bootstrap". By default all but the last.
    values : tuple, optional
        Two values `(a, b)` of the exposure, to compare everyone at b with everyone at a.
    shift : float, optional
        An amount to add to everyone's exposure instead. By default levels are compared with the
        reference, and a continuous exposure is shifted by 1.
    strata : str or list of str, optional
        The columns that Mantel-Haenszel and direct standardisation use in place of the covariates.
    cluster : str, optional
        The column of clusters, for cluster-robust errors. Methods that have none say so.
    priors : dict, optional
        Maps a link to its Bayesian model's priors, as in `{"log": {"treated": bb.Normal(0, 1)}}`.
    resamples : int, optional
        Adds a bootstrap with this many resamples.
    trials : str, optional
        The column of each row's number of people, where the outcome counts their events.
    weights : str, optional
        The column of frequencies: how many times each row occurs.
    event : str, number or bool, optional
        The outcome's value that counts as the event, where that is not 1, True or "yes".
    case_control : bool, default False
        Whether people were sampled by their outcome. Only the crude and conditional ORs are then
        given, by the 2x2 table, Mantel-Haenszel and the two logistic methods.
    survey : Survey, optional
        The design of a complex survey. Methods that do not allow for it say so.
    random_seed : int or numpy.random.Generator, optional
        Makes the result repeatable.
    n_jobs : int, default 1
        The number of worker processes for the bootstrap, or -1 for every core.

    Returns
    -------
    MethodComparison
        Print it, or use its `summary()` and `plot()`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> compared = bb.compare_methods(
    ...     "switch ~ assoc + arsenic", bb.load_data("wells"), "assoc", methods=["logistic", "IPTW"]
    ... )
    >>> compared.summary().query("measure == 'OR'").kind.tolist()
    ['marginal', 'marginal', 'conditional']
    """
    routes = _chosen(methods, resamples is not None)
    spec = ModelSpec.read(
        formula,
        data,
        exposure=exposure,
        trials=trials,
        weights=weights,
        event=event,
        case_control=case_control,
        survey=survey,
    )
    if not spec.sampling.has_risks:
        routes = _without_risks(methods, resamples is not None)
    exposure = choose_exposure(spec.design, exposure)
    compared = contrasts(spec.design, exposure, values, shift, False)
    spec.sampling.clustered(cluster)
    if not isinstance(priors, Mapping | None):
        raise BayesbinError("priors= maps a link to its priors: {'log': {'x': bb.Normal(0, 1)}}.")
    for link, given in (priors or {}).items():
        require_option("link in priors=", link, BAYESIAN.values())
        spec.with_priors(given)
    resamples = 1000 if resamples is None else resamples
    require_resampling(resamples, n_jobs)
    analysis = Analysis(
        specs={"logit": spec},
        exposure=exposure,
        contrasts=compared,
        asked={"exposure": exposure, "values": values, "shift": shift},
        strata=named_strata(spec, exposure, strata),
        cluster=cluster,
        priors=priors or {},
        seed=resolve_seed(random_seed),
        resampling={"resamples": resamples, "n_jobs": n_jobs},
    )
    attempts = tracked((_attempt(route, analysis) for route in routes), "Comparing", len(routes))
    facts = spec.facts | {"Figures": "estimate or posterior median (95% interval)"}
    if analysis.strata:
        facts["Strata"] = ", ".join(analysis.strata)
    if cluster is not None:
        facts["Clusters"] = cluster
    facts["Seed"] = str(analysis.seed)
    about = f", {compared.labels[0]}," if len(compared.labels) == 1 else ""
    title = f"Effects of {exposure}{about} by each method"
    return MethodComparison(title, facts, compared.labels, attempts, analysis.fits)


def _chosen(methods: Any, resampling: bool) -> list[Route]:
    known = list(dict.fromkeys(route.method for route in ROUTES))
    if methods is None:
        methods = [name for name in known if name != BOOTSTRAP]
    names = list(methods) if isinstance(methods, list | tuple) else [methods]
    if not names:
        raise BayesbinError("methods= is empty. Name at least one, or leave it out for all.")
    for name in names:
        require_option("method", name, known)
    return [route for route in ROUTES if route.method in names + [BOOTSTRAP] * resampling]


def _without_risks(methods: Any, resampling: bool) -> list[Route]:
    known = [route.method for route in CASE_CONTROL_ROUTES]
    names = known if methods is None else list(np.ravel(methods))
    if lacking := [name for name in names + [BOOTSTRAP] * resampling if name not in known]:
        raise BayesbinError(
            f"Case-control data give no risks, which {listing(lacking)} would need. Choose from "
            f"{listing(known)}."
        )
    return [route for route in CASE_CONTROL_ROUTES if route.method in names]


def _attempt(route: Route, analysis: Analysis) -> Attempt:
    # What a method would warn of goes into its row instead.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BayesbinWarning)
        try:
            result = route.follow(analysis)
            result.summary()  # finds any profile limits now, so that a failure is this row's
        except BayesbinError as error:
            return Attempt(route, None, (str(error),))
    warned = [str(one.message) for one in caught if one.category is BayesbinWarning]
    notes = tuple(dict.fromkeys([*result.notes, *warned]))
    return Attempt(route, result, notes, _mark(route, analysis) if notes else "")


def _mark(route: Route, analysis: Analysis) -> str:
    """That of the gravest thing that a method's notes say."""
    if (fit := analysis.fits.get(route.method)) is None:
        return "*"
    if isinstance(fit, RobustFit):
        return "§" if fit.people_above_1 or fit.people_below_0 else "*"
    if link_doubts(fit.solution, analysis.exposure):
        return "‡"
    return "†" if fit.solution.misfit else "*"
