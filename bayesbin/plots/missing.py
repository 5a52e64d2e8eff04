"""Who lacks what, and how the imputed values compare with the observed ones."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import PercentFormatter

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Column, as_factor, convert, is_factor, is_missing, pick
from bayesbin.design.origin import variable_label
from bayesbin.errors import BayesbinError, listing, plural, require_option
from bayesbin.model import Fit, Model, ModelSpec
from bayesbin.plots.style import colour, footnote, legend, panel_grid, returned, text

_MOST_PATTERNS, _MOST_PANELS, _MOST_LINES, _MOST_LEVELS = 10, 8, 20, 8
_NOTE = (
    "Imputed and observed values may rightly differ, since those who lack a value differ in other "
    "ways. Look for differences that you cannot explain."
)


def missing_values(
    fit: Fit | Model, ax: Any = None, *, variables: str | list[str] | None = None
) -> Any:
    """Draw the pattern of missing values, and each imputed variable beside its observed values.

    Parameters
    ----------
    fit : Fit or Model
        If it drops incomplete rows, only the pattern is drawn.
    ax : Axes or sequence of Axes, optional
        Where to draw: one for the pattern, then one for each variable. By default, a new figure.
    variables : str or list of str, optional
        The imputed variables to show. By default, up to eight with the most missing values.

    Returns
    -------
    Axes or numpy.ndarray
        The axes that were drawn on, as an array if there are several.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.logistic("dead ~ hepato + log(chol)", bb.load_data("pbc"), missing="impute")
    >>> pattern, chol, hepato = bb.plots.missing_values(model)
    """
    if not isinstance(fit, Fit | Model):
        raise BayesbinError(f"This picture needs a model or a fit, not {type(fit).__name__}.")
    spec, imputations = fit.spec, fit.spec.imputations
    table = spec.frame.table if imputations is None else imputations.original(spec.frame.table)
    formula = spec.design.formula
    gaps = pd.DataFrame(
        {n: table[n].isna() for n in (*formula.outcome_columns, *formula.predictors)}
    )
    gaps = gaps[gaps.sum().loc[lambda count: count > 0].sort_values(ascending=False).index]
    if gaps.empty:
        raise BayesbinError("No value of the model's variables is missing, so nothing is drawn.")
    imputed = [n for n in gaps if imputations and n in imputations.counts(spec.frame)]
    if variables is None:
        shown = imputed[:_MOST_PANELS]
    else:
        shown = [variables] if isinstance(variables, str) else list(variables)
        for name in shown:
            require_option("imputed variable", name, imputed)
    count = len(shown) + 1
    axes = panel_grid(ax, count, ceil(count / ceil(count / 3)), (3.4, 2.9) if shown else (5, 3.2))
    _pattern(axes[0], gaps)
    for one, name in zip(axes[1:], shown, strict=True):
        entries = _compared(one, spec, table, name)
        one.set_xlabel(text(variable_label(table, name)))
        if one is axes[1]:
            legend(one, entries, loc="best")
    left_out = imputed[len(shown) :] if variables is None else []
    notes = [_NOTE] * bool(shown) + [f"Not shown: {listing(left_out)}."] * bool(left_out)
    return footnote(returned(axes), notes)


def _pattern(ax: Axes, gaps: pd.DataFrame) -> None:
    patterns, counts = np.unique(gaps.to_numpy(), axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_PATTERNS]
    shades = ListedColormap(["#DDDDDD", colour(1)])
    ax.pcolormesh(1 * patterns[order], cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=2)
    names = [text(name) for name in gaps]
    ax.set_xticks(np.arange(len(names)) + 0.5, names, rotation=0 if len(names) < 4 else 90)
    ax.set_yticks(np.arange(len(order)) + 0.5, [f"{count:,}" for count in counts[order]])
    ax.set(ylim=(len(order), 0), ylabel="Rows")
    if rest := int(counts.sum() - counts[order].sum()):
        ax.set_xlabel(f"and {plural(rest, 'row')} in rarer patterns")
    ax.set_title("Patterns, with missing values in colour", size="medium")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _compared(ax: Axes, spec: ModelSpec, table: pd.DataFrame, name: str) -> dict[str, Any]:
    assert spec.imputations is not None
    cells, used = spec.imputations.cells[name], spec.imputations.used(spec.frame)
    both = pd.concat([pick(table, name).iloc[used], cells.values], ignore_index=True)
    column = convert(both, as_levels=spec.design.formula.only_labels(name))
    observed = column[: len(used)][~is_missing(column[: len(used)])]
    picks = cells.picks[:, np.isin(cells.rows, used)]
    ax.set_title(f"{picks.shape[1]:,} imputed, {len(observed):,} observed", size="medium")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if is_factor(column) or len(np.unique(observed)) <= _MOST_LEVELS:
        return _levels(ax, column, len(used), picks)
    return _distributions(ax, observed, column[len(used) :][picks[:_MOST_LINES]])


def _levels(ax: Axes, column: Column, observed: int, picks: Array) -> dict[str, Any]:
    """`column` has that many rows of the table, and then the values that `picks` choose from."""
    factor = as_factor(column).remove_unused_categories()
    places = np.arange(len(factor.categories))

    def shares(codes: Array) -> Array:
        return np.bincount(codes[codes >= 0], minlength=len(places)) / max(
            int((codes >= 0).sum()), 1
        )

    by_table = np.array([shares(codes) for codes in factor.codes[observed:][picks]])
    mean = by_table.mean(axis=0)
    reach = np.abs(np.array([by_table.min(axis=0), by_table.max(axis=0)]) - mean)
    seen = ax.bar(places - 0.2, shares(factor.codes[:observed]), 0.4, color=colour(0))
    drawn = ax.bar(places + 0.2, mean, 0.4, color=colour(1), yerr=reach)
    labels = [text(level) for level in factor.categories]
    ax.set_xticks(places, labels, rotation=0 if sum(map(len, labels)) < 30 else 90)
    ax.set(ylabel="Share", ylim=(0, 1.3 * ax.get_ylim()[1]))
    return {"Observed": seen, "Imputed, with the tables' range": drawn}


def _distributions(ax: Axes, observed: Array, by_table: Array) -> dict[str, Any]:
    shares = np.linspace(0, 1, 201)
    lines = np.nanquantile(by_table, shares, axis=1)
    drawn = ax.plot(lines, shares, color=colour(1), alpha=0.35, linewidth=0.8)
    (seen,) = ax.plot(np.quantile(observed, shares), shares, color=colour(0), linewidth=2)
    ax.set_ylabel("Share at or below")
    return {"Observed": seen, "Imputed, by table": drawn[0]}
