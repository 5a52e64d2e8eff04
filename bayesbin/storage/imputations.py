"""A model's imputed cells, which are saved rather than drawn again."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from bayesbin.errors import BayesbinError, whole_number
from bayesbin.model import ModelSpec
from bayesbin.model.imputation.supplied import unstacked
from bayesbin.model.imputation.tables import with_imputations
from bayesbin.model.imputed import MOST_TABLES, Imputations, ImputedCells
from bayesbin.storage.archive import Archive, checked_array
from bayesbin.storage.tables import pack, reunited, unpack


def table_as_given(spec: ModelSpec) -> pd.DataFrame:
    """The one from which the design was learnt: the original, or the first of a stack."""
    imputations, table = spec.imputations, spec.frame.table
    return table if imputations is None or imputations.is_supplied else imputations.original(table)


def archive_imputations(imputations: Imputations | None, used: Container[Any]) -> Archive:
    if imputations is None:
        return Archive({}, {})
    entries, groups = [], {}
    for number, name in enumerate(name for name in imputations.cells if name in used):
        cells = imputations.cells[name]
        (entry,), values = pack(cells.values.to_frame(name), set())
        places = {"rows": ("cell", cells.rows), "picks": (("table", "cell"), cells.picks)}
        entries.append(entry)
        groups[f"imputed{number}"] = xr.merge([values, xr.Dataset(places)])
    record = {
        "count": int(imputations.count),
        "column": imputations.column,
        "auxiliary": list(imputations.auxiliary),
        "drawn_under": imputations.drawn_under,
        "cautions": list(imputations.cautions),
        "cells": entries,
    }
    return Archive({"imputations": record}, groups)


def with_saved_imputations(archive: Archive, spec: ModelSpec) -> ModelSpec:
    """`spec` is that of the table as it was given."""
    record, table = archive.record["model"]["imputations"], spec.frame.table
    count, cells = whole_number("The saved tables", record["count"], 1, MOST_TABLES), {}
    for number, entry in enumerate(record["cells"]):
        group, name = archive.groups[f"imputed{number}"], entry["name"]
        values = unpack([entry], group)[name].astype(object).astype(table[name].dtype)
        rows = checked_array(group, "rows", group.sizes["cell"])
        picks = checked_array(group, "picks", count, len(rows))
        if min(rows.min(), picks.min()) < 0 or picks.max() >= len(values):
            raise BayesbinError(f"The saved imputations of '{name}' are damaged. Fit it again.")
        cells[name] = ImputedCells(rows, values, picks)
    said: dict[str, Any] = {
        "drawn_under": str(record["drawn_under"]),
        "cautions": tuple(map(str, record["cautions"])),
    }
    before = spec.imputations or Imputations(count, {}, str(record["column"]))
    if not before.is_supplied and any(
        name not in cells or cells[name].rows.tolist() != gaps.rows.tolist()
        for name, gaps in before.cells.items()
    ):
        raise BayesbinError("The saved imputations do not fill the table's gaps. Fit it again.")
    return with_imputations(spec, replace(before, count=count, cells=cells, **said))


def with_all_columns(
    imputations: Imputations, stored: pd.DataFrame, data: Any
) -> tuple[pd.DataFrame, Imputations]:
    """The first completed table and the imputations, once the user's data are passed again."""
    if imputations.column is None:
        return imputations.completed(reunited(stored, data), 0), imputations
    first, count, cells = unstacked(data, imputations.column)
    if count != imputations.count:
        raise BayesbinError(
            f"The data hold {count:,} completed tables, and the fitted data held "
            f"{imputations.count:,}. Pass the stack that the model was fitted to."
        )
    others = {name: some for name, some in cells.items() if name not in stored}
    return reunited(stored, first), replace(imputations, cells={**imputations.cells, **others})
