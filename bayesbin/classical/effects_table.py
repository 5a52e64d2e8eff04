"""A paper's Table 2: events and people at each level, and a column for each fit and measure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesbin.classical.participants import (
    Participants,
    Tally,
    counts_notes,
    different_people,
    interval_kind,
    named_effects,
)
from bayesbin.effects.measures import name_for_role, with_roles
from bayesbin.errors import BayesbinError, listing, proportion, unknown
from bayesbin.io.rounding import for_a_paper
from bayesbin.io.typesetting import INDENT
from bayesbin.model import Fit
from bayesbin.results.estimates import Estimates, notes_by_name
from bayesbin.results.labels import GivenLabels, Labels, in_words
from bayesbin.results.paper import PaperTable

_RISK = "risk"  # each level's standardised risk, which is risk0 in one row and risk1 in the others
_MEANINGS = {
    "RR": "RR, risk ratio",
    "RD": "RD, risk difference in percentage points",
    "OR": "OR, odds ratio",
    "CrI": "CrI, credible interval",
    "CI": "CI, confidence interval",
}

type Subgroup = tuple[tuple[str, Any], ...]
type Row = tuple[Subgroup, str]


@dataclass(frozen=True, eq=False, repr=False)
class EffectsTable(PaperTable):
    """Several fits' effects side by side, as `bb.table` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        Text laid out for a paper. `summary()` has the same figures as numbers.
    footnotes : tuple of str
        How to read the table.
    notes : tuple of str
        The footnotes, and then everything about the results that needs care.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
    >>> list(bb.table({"Crude": fit}, measures="RR").table)
    ['rx', 'Events/people (%)', 'Crude RR (95% CI)']
    """

    footnotes: tuple[str, ...]

    def summary(self) -> pd.DataFrame:
        """Return the effects as numbers, not rounded, with risks and differences as proportions.

        Returns
        -------
        pandas.DataFrame
            The name of the `fit`, any subgroup, then `contrast`, `measure`, `estimate`,
            `std_error`, `ci_lower` and `ci_upper`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> bb.table(fit).summary().set_index("measure").estimate.round(2).to_dict()
        {'RD': -0.08, 'RR': 0.54}
        """
        return self.figures.copy()


@dataclass(frozen=True, eq=False)
class _Analysis:
    """One named result, and its place in the table."""

    name: str
    result: Estimates
    people: Participants

    @property
    def reference(self) -> str | None:
        return None if self.people.is_shift else self.people.value_name(0)

    def rows(self) -> Iterator[tuple[Row, int, int]]:
        """Each row, with its cell of the result and its place among the exposure's values."""
        pairs = self.people.contrasts.pairs
        for cell, labels in enumerate(self.result.labels.to_dict("records")):
            subgroup = tuple((str(k), v) for k, v in labels.items() if k != "contrast")
            is_first = cell % len(pairs) == 0 and not self.people.is_shift
            for place in [0] * is_first + [pairs[cell % len(pairs)][1]]:
                yield (subgroup, self.people.value_name(place)), cell, place

    def column(self, measure: str, ci_prob: float) -> dict[Row, str]:
        by_measure = dict(list(self.result.summary(ci_prob).groupby("measure")))
        cells = {}
        for row, cell, place in self.rows():
            name = f"risk{min(place, 1)}" if measure == _RISK else measure
            if place or measure == _RISK:
                cells[row] = for_a_paper(by_measure[name].iloc[cell], name)
            else:
                cells[row] = f"{self.result.measures[name].null:g} (reference)"
        return cells

    def counts(self) -> dict[str, dict[Row, str]]:
        """Columns of them. Where the values are no groups, a heading's row has everyone's."""
        people, columns = self.people, dict[str, dict[Row, str]]()
        values = [
            step.value if people.has_levels else None for step in people.contrasts.interventions
        ]
        for (subgroup, level), _, place in self.rows():
            row = subgroup, level if self.people.is_shift or values[place] is not None else ""
            if (tally := people.tally(dict(subgroup), values[place])) is not None:
                for heading, cell in self._counted(tally).items():
                    columns.setdefault(heading, {})[row] = cell
        return columns

    def _counted(self, tally: Tally) -> dict[str, str]:
        """Cases and controls get a column each, since a spreadsheet would read 3/12 as a date."""
        if self.people.is_case_control:
            controls = tally.people - tally.events
            return {"Cases": f"{tally.events:,.0f}", "Controls": f"{controls:,.0f}"}
        return {self.people.count_heading: self.people.counted(tally)}

    def method(self, labels: Labels) -> str:
        """What the figures are adjusted for, and whom they are about."""
        result, exposure = self.result, self.people.exposure
        spec = self.people.spec
        sets = spec.design.formula.matched_by
        groups = [
            name
            for name in spec.design.formula.predictors
            if name not in (*spec.design.formula.variables, *sets)
        ]
        apart = exposure, *sets, *groups, *result.labels  # nobody differs in those of a subgroup
        others = [labels.variable(name) for name in self.people.adjusted_for if name not in apart]
        parts = [f"adjusted for {in_words(others)}" if others else "not adjusted"]
        if (survey := spec.sampling.survey) is not None:
            weighted = f"weighted by {labels.variable(survey.survey.weights)}"
            parts = [weighted, *(parts if others else ["not otherwise adjusted"])]
        parts += ["within matched sets"] * bool(sets)
        if groups:
            parts.append(f"with random effects for {in_words([*map(labels.variable, groups)])}")
        whom = result.facts.get("Averaged over", "everyone").partition(";")[0]
        if others and not with_roles(result.measures, "reference"):
            parts.append("conditional, comparing people who are alike in these")
        elif "At" in result.facts:
            parts.append(f"at {result.facts['At']}")
        elif others or not whom.startswith("everyone"):
            parts.append(
                f"marginal, averaged over {whom}"
                + " in each subgroup" * (result.labels.shape[1] > 1)
            )
        if spec.imputations is not None:
            parts.append("missing values multiply imputed")
        elif dropped := spec.frame.dropped_people:
            parts.append(f"{dropped:,.0f} left out for missing values")
        return "; ".join(parts)


def table(
    fits: Mapping[str, Fit | Estimates] | Fit | Estimates,
    measures: str | Sequence[str] | None = None,
    *,
    exposure: str | None = None,
    labels: GivenLabels | None = None,
    title: str | None = None,
    ci_prob: float = 0.95,
) -> EffectsTable:
    """Lay out the effects of one exposure under several fits, as a paper's Table 2 does.

    Each level has a row with its events and people, and each fit and measure has a column. Ratios
    have two decimals, and risk differences are in percentage points.

    Parameters
    ----------
    fits : dict of str to Fit or Estimates
        The results, by the names to show, or a single result. A fit stands for its `effects()`,
        or its `odds_ratios()` if it has no risks.
        For other values, subgroups or populations, give the effects themselves. The results of
        `two_by_two`, `mantel_haenszel`, `direct_standardisation`, `iptw` and `bootstrap` serve too.
    measures : str or list of str, optional
        Any of "RR", "RD", "OR" and "risk", which is each level's standardised risk. By default
        ``["RR", "RD"]``: the ratio and difference of rates or means, or the OR where there are no
        risks.
    exposure : str, optional
        The variable to contrast. Needed only if none of the fits names one, or has only one.
    labels : dict, optional
        Maps a column to its label, to a dict of its levels' labels, or to a pair of both, as in
        ``{"rx": ("Treatment", {0: "Placebo", 1: "Indomethacin"})}``.
    title : str, optional
        The caption. By default it names the outcome and the exposure.
    ci_prob : float, default 0.95
        The probability of the intervals.

    Returns
    -------
    EffectsTable
        It shows in a notebook, and has `to_markdown`, `to_csv`, `to_latex` and `to_html`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = bb.load_data("indo_rct")
    >>> crude = bb.logistic("outcome ~ rx", trial).fit_ml()
    >>> adjusted = bb.logistic("outcome ~ rx + risk", trial).fit_ml()
    >>> bb.table({"Crude": crude, "Adjusted": adjusted}).table.iloc[1].tolist()[:4]
    ['1', '27/295 (9.2)', '0.54 (0.35 to 0.84)', '-7.8 (-13.1 to -2.5)']
    """
    proportion("ci_prob", ci_prob)
    found = named_effects({"": fits} if isinstance(fits, Fit | Estimates) else fits, exposure)
    analyses = _comparable(found, exposure)
    named = Labels.of(labels, *(one.people.spec.frame.table for one in analyses))
    chosen, exposure = _measures(found, measures), analyses[0].people.exposure
    apart = different_people(found)
    columns, used = _count_columns(analyses), list(chosen)
    for one in analyses:
        used.append(interval := interval_kind(one.result))
        for measure in chosen:
            words = {"RD": "RD, % points", _RISK: "risk, %"}.get(measure, measure.replace("_", " "))
            heading = f"{one.name} {words} ({100 * ci_prob:g}% {interval})".strip()
            columns.append(
                (
                    heading if one.name else heading[0].upper() + heading[1:],
                    one.column(measure, ci_prob),
                )
            )
    meanings = [_MEANINGS[short] for short in dict.fromkeys(used) if short in _MEANINGS]
    footnotes = [
        "; ".join(meanings) + ".",
        *(f"{one.name or 'Estimates'}: {one.method(named)}." for one in analyses),
        *counts_notes(found),
        *apart,
    ]
    outcomes = dict.fromkeys(one.people.outcome(named) for one in analyses)
    return EffectsTable(
        f"{in_words(list(outcomes))}, by {named.variable(exposure)}"
        if title is None
        else str(title),
        _laid_out(analyses, columns, named),
        _figures(found, chosen, ci_prob),
        (*footnotes, *notes_by_name(found)),
        tuple(footnotes),
    )


def _comparable(found: dict[str, Estimates], exposure: str | None) -> list[_Analysis]:
    analyses = []
    for name, result in found.items():
        if (people := Participants.of(result)) is None:
            raise BayesbinError(
                f"'{name or result.title}' does not contrast an exposure's values in a table of "
                "people. Give a fit, or its effects()."
            )
        if any(first for first, _ in people.contrasts.pairs):
            raise BayesbinError("A table has one reference row. Leave out pairs=True.")
        analyses.append(_Analysis(name, result, people))
    exposures = dict.fromkeys(filter(None, [exposure, *(one.people.exposure for one in analyses)]))
    if len(exposures) > 1:
        raise BayesbinError(
            f"A table is for one exposure, and these are for {listing(exposures)}. "
            "Name one with exposure=, or make a table for each."
        )
    if len({one.reference for one in analyses}) > 1:
        raise BayesbinError(
            "These results are not against the same reference. Give each fit's effects(values=...) "
            "with the same first value."
        )
    return analyses


def _measures(found: dict[str, Estimates], wanted: str | Sequence[str] | None) -> list[str]:
    offered = {
        name: [key for key, measure in result.measures.items() if measure.null is not None]
        + [_RISK] * ("risk0" in result.measures)
        for name, result in found.items()
    }
    if wanted is None:
        first = next(iter(found.values())).measures
        if any(keys == ["OR"] for keys in offered.values()):
            wanted = "OR"
        else:
            wanted = [name_for_role(first, role) for role in ("ratio", "difference")]
    chosen = list(dict.fromkeys(wanted if pd.api.types.is_list_like(wanted) else [wanted]))
    if not chosen:
        raise BayesbinError("measures= is empty. Name one, such as 'RR', or leave it out.")
    for name, keys in offered.items():
        if absent := [measure for measure in chosen if measure not in keys]:
            why = "These data give no risks." * (keys == ["OR"])
            raise unknown(f"measure for '{name}':" if name else "measure", absent[0], keys, why)
    return [str(measure) for measure in chosen]


def _count_columns(analyses: list[_Analysis]) -> list[tuple[str, dict[Row, str]]]:
    """Once if every result has the same counts, and otherwise under each result's name."""
    counts = [one.counts() for one in analyses]
    if all(own == counts[0] for own in counts):
        return list(counts[0].items())
    return [
        (f"{one.name} {heading.lower()}", cells)
        for one, own in zip(analyses, counts, strict=True)
        for heading, cells in own.items()
    ]


def _laid_out(
    analyses: list[_Analysis], columns: list[tuple[str, dict[Row, str]]], labels: Labels
) -> pd.DataFrame:
    exposure, levels = analyses[0].people.exposure, dict[Subgroup, dict[str, None]]()
    for one in analyses:
        for (subgroup, level), *_ in one.rows():
            levels.setdefault(subgroup, {})[level] = None
    lines = []
    for subgroup, names in levels.items():
        rows = [(level, labels.level(exposure, level)) for level in names]
        if subgroup or len(levels) > 1 or any((subgroup, "") in cells for _, cells in columns):
            heading = ", ".join(labels.group(*part) for part in subgroup) or "Everyone"
            rows = [("", heading), *((level, INDENT + text) for level, text in rows)]
        for level, text in rows:
            lines.append([text, *(cells.get((subgroup, level), "") for _, cells in columns)])
    return pd.DataFrame(lines, columns=[labels.variable(exposure), *(name for name, _ in columns)])


def _figures(found: dict[str, Estimates], chosen: list[str], ci_prob: float) -> pd.DataFrame:
    wanted = chosen + ["risk0", "risk1"] * (_RISK in chosen)
    tidy = pd.concat(
        {name: result.summary(ci_prob) for name, result in found.items()}, names=["fit"]
    )
    kept = tidy[tidy.measure.isin(wanted)]
    return kept.reset_index("fit", allow_duplicates=True).reset_index(drop=True)
