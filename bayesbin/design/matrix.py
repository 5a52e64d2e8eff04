"""A formula fitted to a sample, which then turns any rows into a design matrix."""

import ast
import itertools
from collections.abc import Container
from contextlib import suppress
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.parameters import Layout
from bayesbin.design.columns import (
    Column,
    Columns,
    as_factor,
    convert,
    distinct,
    has_long_numbers,
    identifiers,
    is_factor,
    is_missing,
    is_text,
    label,
    pick,
    take,
    used_levels,
    with_levels,
)
from bayesbin.design.expressions import Expression
from bayesbin.design.formula import Formula
from bayesbin.design.frame import ModelFrame, noted
from bayesbin.design.groups import Grouping, group_levels
from bayesbin.design.matching import (
    MANY_LEVELS,
    follows_from_earlier,
    looks_matched,
    matched_sets,
    within_sets,
)
from bayesbin.design.transforms import TransformState
from bayesbin.errors import BayesbinError, finite_number

INTERCEPT = "Intercept"
_TRUTH = {"false": 0, "true": 1}
# The factors that multiply into a run of columns, each with whether it drops its first level.
type Product = tuple[tuple[str, bool], ...]


class Design:
    """Everything that a formula learnt from the fitted rows: levels, knots, means and names."""

    def __init__(self, formula: Formula, frame: ModelFrame, has_auxiliary: bool = False) -> None:
        self.formula = formula
        self._fitted = frame.columns
        self._table = frame.table
        self._is_format_1 = frame.is_format_1
        self._constants: dict[tuple[str, str], Column] = {}
        self._states: dict[ast.AST, TransformState] = {}
        # A spline's or polynomial's columns are counted before any of them is computed.
        least = {word: part.least_columns for word, part in formula.factors.items()}
        at_least = sum(prod(least.get(f.expr, 1) for f in term.factors) for term in formula.terms)
        _limit_width(at_least, len(frame.people))
        values: Columns = {}
        self._levels: dict[str, list[str]] = {}
        for word, part in formula.factors.items():
            values[word] = self._evaluate(part, frame.columns, frame.people, frame.index)
            if is_factor(values[word]):
                self._levels[word] = _checked_levels(values[word], part.label)
                _limit_crossing(formula, self._levels)
        for part in formula.offsets:
            self._evaluate(part, frame.columns, frame.people, frame.index)
        # As in R, a condition is a factor, and gets both its columns where no other term has one.
        self._conditions = {
            word
            for word, part in formula.factors.items()
            if word not in self._levels and self._is_truth(part)
        }
        categorical = frozenset([*self._levels, *self._conditions])
        _limit_crossing(formula, categorical)
        layout = _layout(formula, categorical)
        self._products = [product for products in layout.values() for product in products]
        pieces = {
            (word, reduced): self._suffixes(word, reduced, values[word])
            for product in self._products
            for word, reduced in product
        }
        width = sum(prod(len(pieces[key]) for key in product) for product in self._products)
        _limit_width(width, len(frame.people))

        # For each column, the factors that multiply into it, each with its level or its column.
        self.factors_of_columns: list[dict[str, int]] = []
        for product in self._products:
            places = [
                [(word, j + reduced) for j in range(len(pieces[word, reduced]))]
                for word, reduced in product
            ]
            self.factors_of_columns += map(dict, itertools.product(*reversed(places)))
        self.terms: dict[str, list[str]] = {}  # each term's coefficients
        self.interactions: set[str] = set()
        for words, products in layout.items():
            term = ":".join(formula.factors[word].label for word in words) or INTERCEPT
            names = [name for product in products for name in _names(product, pieces)]
            self.terms.setdefault(term, []).extend(names)
            self.interactions.update(names if len(words) > 1 else ())
        self.names = [name for names in self.terms.values() for name in names]
        self.has_intercept = () in layout
        # The intercept or, without one, the levels that stand in for it.
        whole = [p for p in self._products if all(w in categorical and not r for w, r in p)]
        self.baselines = [name for product in whole for name in _names(product, pieces)]
        if len(set(self.names)) < width or (INTERCEPT in self.names and not self.has_intercept):
            clash = max([INTERCEPT, *self.names], key=self.names.count)
            raise BayesbinError(f"The name '{clash}' would have two meanings. Rename that column.")

        self.matched_on: list[str] = []  # the variables whose own terms the sets take up
        self._kept: Array | slice = slice(None)
        self._width = width
        if (sets := matched_sets(formula, frame)) is not None:
            self._drop_what_sets_share(frame, sets)

        self._varying = [Design(left, frame) for left, _ in formula.varying]
        self.groups = [
            left._grouping(by, frame)
            for left, (_, by) in zip(self._varying, formula.varying, strict=True)
        ]
        questions = [state.estimand for state in self._states.values()]
        inner = [note for left in self._varying for note in left.notes]
        # What would be refused, but for a fit saved in format 1.
        self.notes: tuple[str, ...] = tuple(
            dict.fromkeys([*frame.notes, *noted(questions, frame.is_format_1), *inner])
        )
        sd_names = [name for group in self.groups for name in group.sd_names]
        if len(set(sd_names)) < len(sd_names):
            raise BayesbinError(
                f"{max(sd_names, key=sd_names.count)} is in two varying terms. Keep one."
            )
        shapes = tuple((len(group.columns), len(group.levels)) for group in self.groups)
        self.layout = Layout(len(self.names), has_auxiliary, shapes)

    def _drop_what_sets_share(self, frame: ModelFrame, sets: Array) -> None:
        """The intercept cancels out of a conditional likelihood, as does what was matched on."""
        matrix = self._matrix(frame.columns, len(sets))
        within = within_sets(matrix, sets)
        # As the slopes of a matching variable in every level do, which add up to that variable.
        is_aliased = follows_from_earlier(within) & ~follows_from_earlier(matrix)
        is_kept = within.any(axis=0) & ~(is_aliased & np.isin(self.names, list(self.interactions)))
        factors, columns = self.formula.factors, self.factors_of_columns
        variables = [{n for word in column for n in factors[word].variables} for column in columns]
        kept = set().union(*itertools.compress(variables, is_kept))
        if idle := [name for name in self.formula.contrastable if name not in kept]:
            raise BayesbinError(
                f"'{idle[0]}' is constant within every matched set, so the sets say nothing about "
                "its effect, and adjust for it already. Remove it, or cross it with the exposure."
            )
        lost = [some for some, flag in zip(variables, is_kept, strict=True) if not flag]
        self.matched_on = list(dict.fromkeys(min(some) for some in lost if len(some) == 1))
        self._kept, self.has_intercept, self.baselines = np.flatnonzero(is_kept), False, []
        self.factors_of_columns = list(itertools.compress(columns, is_kept))
        self.names = list(itertools.compress(self.names, is_kept))
        left = {term: [n for n in own if n in self.names] for term, own in self.terms.items()}
        self.terms = {term: own for term, own in left.items() if own}
        self.interactions &= set(self.names)

    def small_level_terms(self, frame: ModelFrame) -> list[str]:
        """The terms whose cells are many and small, as matched sets are."""
        if not self._levels or self._width < MANY_LEVELS:
            return []
        found, values = [], self.factor_values(frame.columns)
        for product in self._products:
            words = [word for word, _ in product]
            if words and all(word in self._levels for word in words):
                cells = distinct([values[word] for word in words], len(frame.people))[1]
                term = ":".join(self.formula.factors[word].label for word in words)
                found += [term] * (term in self.terms and looks_matched(cells, frame.people))
        return found

    def _is_truth(self, part: Expression) -> bool:
        if self._is_format_1:  # which took what came out of I() or ifelse() for a number
            return part.is_condition or bool(part.factored and self._is_boolean(part.factored))
        return part.hands_on_truth(self._is_boolean)

    def _grouping(self, by: tuple[str, ...], frame: ModelFrame) -> Grouping:
        """This design's columns as effects that vary between groups."""
        length = len(frame.people)
        limits.enforce(
            len(self.names), limits.VARYING_COLUMNS, "Effects in one varying term", "Vary fewer."
        )
        matrix = self.rows(frame.columns, length).matrix
        spread = np.sqrt(np.atleast_2d(np.cov(matrix.T, aweights=frame.people, ddof=0)).diagonal())
        spans = np.where(np.isin(matrix, (0, 1)).all(axis=0) | (spread == 0), 1, 2 * spread)
        return Grouping(by, group_levels(frame.columns, by, length), self.names, spans)

    def _suffixes(self, word: str, reduced: bool, value: Column) -> list[str]:
        name = self.formula.factors[word].label
        if word in self._levels:
            mark = "T." if reduced else ""
            return [f"{name}[{mark}{level}]" for level in self._levels[word][reduced:]]
        if word in self._conditions and not reduced:
            return [f"{name}[False]", f"{name}[True]"]
        return [name] if value.ndim == 1 else [f"{name}[{j + 1}]" for j in range(value.shape[1])]

    def _evaluate(
        self,
        part: Expression,
        columns: Columns,
        people: Array | None = None,
        index: pd.Index | None = None,
    ) -> Column:
        value = part.evaluate(columns, self._states, people)
        is_offset = part in self.formula.offsets
        if is_factor(value) and not is_offset:
            return value
        if not isinstance(value, np.ndarray) or value.ndim > 2 - is_offset or value.ndim == 0:
            raise BayesbinError(f"{part.label} must give one number for each row.")
        if not -1e100 < value.min(initial=0) <= value.max(initial=0) < 1e100:
            first = np.argwhere(~(np.abs(value) < 1e100))[0][0]
            lacking = [name for name in part.variables if is_missing(columns[name])[first]]
            if lacking and np.broadcast_to(part.gaps(columns), len(value))[first]:
                raise BayesbinError(
                    f"{part.label} needs '{lacking[0]}' for people in whom it is missing, once "
                    f"their other values are changed. Give them a value of '{lacking[0]}', or set "
                    "it for everyone with at=."
                )
            where = "" if index is None else f"in row {index[first]}, "
            advice = " Person-time must be above 0." * is_offset
            inputs = ", ".join(f"{name} = {label(columns[name][first])}" for name in part.variables)
            raise BayesbinError(
                f"{part.label} is infinite, undefined or too large {where}where {inputs}. Change "
                f"the term or that value.{advice}"
            )
        return value

    def _matrix(self, columns: Columns, length: int) -> Array:
        values = {w: self._evaluate(part, columns) for w, part in self.formula.factors.items()}
        matrix = np.empty((length, self._width), order="F")
        filled = 0
        for product in self._products:
            block: Array | None = None
            for word, reduced in product:
                value = values[word]
                if word in self._levels:
                    levels = self._levels[word]
                    codes = with_levels(value, levels, self.formula.factors[word].label).codes
                    value = (codes == np.arange(reduced, len(levels))[:, None]).T
                elif word in self._conditions and not reduced:
                    value = np.column_stack([1 - value, value])
                factor = np.atleast_2d(value.T)
                block = factor if block is None else np.vstack([block * x for x in factor])
            width = 1 if block is None else len(block)
            matrix[:, filled : filled + width] = 1 if block is None else block.T
            filled += width
        return matrix[:, self._kept]

    def rows(self, columns: Columns, length: int, new_group: bool = False) -> DesignMatrix:
        """The design for `length` complete rows whose columns have been through `conform`."""
        matrix = self._matrix(columns, length)
        groups: list[tuple[Array, Array]] = []
        for left, group, term in zip(self._varying, self.groups, self.layout.terms, strict=True):
            codes = np.full(length, -1) if new_group else group.codes(columns, length)
            places = np.column_stack([term.effects, term.new])[:, codes]
            groups += zip(places, left.rows(columns, length).matrix.T, strict=True)
        return DesignMatrix(matrix, self.offset(columns, length), tuple(groups))

    def factor_values(self, columns: Columns) -> dict[str, Array]:
        """By factor of the formula, its numbers or, if it has levels, their integer codes."""
        values = {w: self._evaluate(part, columns) for w, part in self.formula.factors.items()}
        return {
            word: with_levels(value, self._levels[word], word).codes.astype(int)
            if word in self._levels
            else value.astype(int if word in self._conditions else float)
            for word, value in values.items()
        }

    def offset(self, columns: Columns, length: int) -> Array:
        return sum((self._evaluate(p, columns) for p in self.formula.offsets), np.zeros(length))

    def in_new_group(self, rows: DesignMatrix) -> Array:
        """Whether each row belongs to a group that the model has not seen."""
        places = [place >= self.layout.size for place, _ in rows.groups]
        return np.any([np.zeros(len(rows), dtype=bool), *places], axis=0)

    def levels(self, name: str) -> list[str] | None:
        """A variable's levels, the reference first, or None if it is continuous."""
        for word, levels in self._levels.items():
            if self.formula.factors[word].factored == name:
                return levels
        column = self._fitted[name]
        if is_factor(column):
            return list(used_levels(column).categories)
        ends = np.fmin.reduce(column), np.fmax.reduce(column)
        is_binary = not ((column > ends[0]) & (column < ends[1])).any()
        return [label(end) for end in ends] if is_binary else None

    def has_alphabetical_levels(self, name: str) -> bool:
        """Whether a column of text has levels in an order that nobody chose."""
        own = [part.label for part in self.formula.factors.values() if part.factored == name]
        is_chosen = any("relevel" in label or "levels" in label for label in own)
        return is_text(self._table[name]) and not is_chosen

    def require_known(self, name: str) -> None:
        """People cannot be sorted by a variable that the formula lets some of them lack."""
        if is_missing(self._fitted[name]).any():
            raise BayesbinError(
                f"'{name}' is missing for some of the people fitted, so they belong to none of its "
                "groups. Make the term a column of its own, and use that."
            )

    def terms_of(self, name: str) -> list[str]:
        """The terms that a variable enters, other than interactions."""
        labels = [part.label for part in self.formula.factors.values() if name in part.variables]
        return [term for term in self.terms if term in labels]

    def level_names(self, name: str) -> list[str]:
        """The levels as the user's table spells them."""
        spelling = {"0": "False", "1": "True"} if self._is_boolean(name) else {}
        return [spelling.get(level, level) for level in self.levels(name) or ()]

    def _is_boolean(self, name: str) -> bool:
        return infer_dtype(self._table[name]) == "boolean"

    def is_numeric(self, name: str) -> bool:
        """Whether the model can take any number for this variable, not only those it has seen."""
        factored = {self.formula.factors[word].factored for word in self._levels}
        return not is_factor(self._fitted[name]) and name not in factored

    @property
    def references(self) -> dict[str, str]:
        dropped = {word for product in self._products for word, reduced in product if reduced}
        factors = self.formula.factors
        return {factors[w].label: levels[0] for w, levels in self._levels.items() if w in dropped}

    def conform(self, name: str, series: pd.Series) -> Column:
        """New values of a variable, coded as the fitted ones were."""
        fitted = self._fitted[name]
        if is_factor(fitted) and has_long_numbers(series):
            series = identifiers(series, rounded=self._is_format_1)
        if name not in self.formula.variables:
            return as_factor(series)  # it only groups, and new groups are welcome
        if is_factor(fitted):
            seen = with_levels(as_factor(series), used_levels(fitted).categories, name)
            return seen.set_categories(fitted.categories)
        column = convert(series)
        if not is_factor(column):
            return column
        numbers = pd.to_numeric(column.categories, errors="coerce")
        if numbers.isna().any():
            raise BayesbinError(
                f"'{name}' was numeric in the fitted data, but here has the value "
                f"'{column.categories[numbers.isna()][0]}'. Give a number."
            )
        return np.append(numbers.to_numpy(dtype=float), np.nan)[column.codes]

    def constant(self, name: str, value: Any, length: int) -> Column:
        """A column that gives everyone the same value."""
        if not pd.api.types.is_scalar(value) and not isinstance(value, pd.Interval):
            raise BayesbinError(f"'{name}' needs a single value, not {value!r}.")
        if pd.isna(value):
            raise BayesbinError(f"'{name}' cannot be set to a missing value. Give a real one.")
        fitted = self._fitted[name]
        if isinstance(value, str) and value.casefold() in _TRUTH and self._is_boolean(name):
            value = _TRUTH[value.casefold()]
        if not is_factor(fitted):
            with suppress(TypeError, ValueError):
                value = float(value)
        if not is_factor(fitted) and isinstance(value, float):
            return np.full(length, finite_number(f"The value of '{name}'", value))
        if (key := (name, label(value))) not in self._constants:
            self._constants[key] = self.conform(name, pd.Series([value], name=name))
        return self._constants[key][np.zeros(length, dtype=int)]

    def read(self, table: pd.DataFrame, skip: tuple[str, ...] = ()) -> tuple[Columns, Array]:
        """The predictors of a new table's complete rows, and which rows those are."""
        advice = "New data need every variable on the right of the formula."
        advice += " For a new group, give a label that the model has not seen." * bool(self.groups)
        names = [name for name in self.formula.predictors if name not in skip]
        columns = {name: self.conform(name, pick(table, name, advice)) for name in names}
        complete = np.ones(len(table), dtype=bool)
        complete &= ~self.formula.gaps(columns, needed=columns if self._is_format_1 else ())
        return take(columns, complete), complete


def _limit_width(width: int, length: int) -> None:
    advice = "Use fewer terms, interactions or levels. For matched sets, use strata(set)."
    limits.enforce(width, limits.DESIGN_COLUMNS, "Coefficients", advice)
    limits.enforce(width * length, limits.DESIGN_CELLS, "Rows x columns", advice)


def _limit_crossing(formula: Formula, categorical: Container[str]) -> None:
    crossed = max(sum(f.expr in categorical for f in term.factors) for term in formula.terms)
    limits.enforce(2**crossed, limits.DESIGN_COLUMNS, "Cells of one interaction", "Cross fewer.")


def _checked_levels(factor: pd.Categorical, name: str) -> list[str]:
    levels = used_levels(factor).categories
    if len(levels) < 2:
        raise BayesbinError(
            f"'{name}' is constant: every row used has the level '{levels[0]}'. Remove it from "
            "the formula."
        )
    advice = (
        "Is it an identifier, or a number held as text? Remove it, or convert it. For matched "
        "sets, use strata(set), and for clusters, (1 | set)."
    )
    limits.enforce(len(levels), limits.FACTOR_LEVELS, f"Levels of '{name}'", advice)
    return list(levels)


def _names(product: Product, pieces: dict[tuple[str, bool], list[str]]) -> list[str]:
    names = [""]
    for key in product:
        names = [f"{name}:{piece}" if name else piece for piece in pieces[key] for name in names]
    return names if product else [INTERCEPT]


@lru_cache(maxsize=128)
def _layout(formula: Formula, categorical: frozenset[str]) -> dict[tuple[str, ...], list[Product]]:
    """Which factors drop a level in which term. formulaic works that out on a two-row stand-in."""
    stand_in = pd.DataFrame(
        {
            w: pd.Categorical(["a", "b"]) if w in categorical else [1.0, 2.0]
            for w in formula.factors
        },
        index=[0, 1],
    )
    spec: Any = formula.terms.get_model_matrix(stand_in, context={}, output="numpy").model_spec
    return {
        tuple(f.expr for f in entry.term.factors if f.expr != "1"): [
            tuple((part.factor.expr, part.reduced) for part in scoped.factors)
            for scoped in entry.scoped_terms
        ]
        for entry in spec.structure
    }
