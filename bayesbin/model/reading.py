"""From what a user gives as data, a file or a table with gaps or a stack, to a specification."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from bayesbin.design.columns import as_table
from bayesbin.design.formula import parse_formula
from bayesbin.design.stacked import refuse_stacked
from bayesbin.design.survey import Survey, SurveyDesign
from bayesbin.errors import BayesbinError, require_option, whole_number
from bayesbin.model.imputation.imputing import TABLES, compatible, read_incomplete
from bayesbin.model.imputation.supplied import read_stack
from bayesbin.model.imputed import MOST_TABLES
from bayesbin.model.spec import ModelSpec


def read_model(
    formula: str,
    data: Any,
    options: dict[str, Any],
    missing: str,
    auxiliary: str | Sequence[str] | None,
    imputations: str | int | None,
) -> ModelSpec:
    """`options` are those of `ModelSpec.read`."""
    require_option("choice for missing values", missing, ["drop", "impute"])
    given: Any = auxiliary if pd.api.types.is_list_like(auxiliary) else [auxiliary]
    helpers = [name for name in given if name is not None]
    _refuse_mixtures(missing, helpers, imputations)
    if isinstance(data, str | os.PathLike):
        from bayesbin.io.reading import read_data

        others = [*_design_columns(options), *helpers, imputations]
        data = read_data(data, formula=formula, columns=[n for n in others if isinstance(n, str)])
    read = _reader(formula, options)
    if isinstance(imputations, str):
        return read_stack(read, data, imputations)
    if missing == "drop":
        return read(data)
    count = (
        TABLES if imputations is None else whole_number("imputations", imputations, 2, MOST_TABLES)
    )
    refuse_stacked(table := as_table(data))
    spec = with_stand_ins(formula, table, options, helpers)
    return spec if spec.imputations is None else compatible(spec, uses_priors=False, count=count)


def with_stand_ins(
    formula: str,
    table: pd.DataFrame,
    options: dict[str, Any],
    auxiliary: list[str],
) -> ModelSpec:
    """The model of a table with gaps, before anything is drawn for them."""
    survey, apart = options["survey"], _design_columns(options)
    within = None if survey is None else SurveyDesign.read(survey, table).weights > 0
    parsed = parse_formula(formula, tuple(name for name in table.columns if name not in apart))
    return read_incomplete(_reader(formula, options), parsed, table, auxiliary, within)


def _reader(formula: str, options: dict[str, Any]) -> Callable[[Any], ModelSpec]:
    return lambda table: ModelSpec.read(formula, table, **options)


def _design_columns(options: dict[str, Any]) -> list[str | None]:
    survey = options["survey"]
    return [
        options["trials"],
        options["weights"],
        *(survey.columns if isinstance(survey, Survey) else ()),
    ]


def _refuse_mixtures(missing: str, auxiliary: list[Any], imputations: Any) -> None:
    if wrong := [name for name in auxiliary if not isinstance(name, str)]:
        raise BayesbinError(f"auxiliary= takes the names of columns, not {wrong[0]!r}.")
    if missing == "impute" and isinstance(imputations, str):
        raise BayesbinError(
            "imputations= names the column of tables that are imputed already, and "
            "missing='impute' (--impute) would impute afresh. Choose one of the two."
        )
    if missing == "drop" and auxiliary:
        raise BayesbinError("auxiliary= helps to impute. Add missing='impute' (--impute).")
    if missing == "drop" and not isinstance(imputations, str | None):
        raise BayesbinError(
            "imputations= takes the name of the column that numbers a stack's tables, such as "
            "'.imp'. It takes a number of tables only with missing='impute'."
        )
