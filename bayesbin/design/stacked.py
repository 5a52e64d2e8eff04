"""The columns by which other programs number the tables in a stack of multiple imputations."""

import pandas as pd

from bayesbin.errors import BayesbinError

# Of mice, Stata, SAS and SPSS. R's read.csv puts an X before a leading underscore.
_TABLE_NUMBERS = {".imp", "_mi_m", "x_mi_m", "_imputation_", "x_imputation_", "imputation_"}
_ROW_NUMBERS = {".id", "_mi_id", "x_mi_id"}
_FLAGS = {"_mi_miss", "x_mi_miss"}


def row_numbers(table: pd.DataFrame) -> str | None:
    """The column that says which person a row of the stack is, if there is one."""
    return next((name for name in table.columns if name.lower() in _ROW_NUMBERS), None)


def is_bookkeeping(name: str) -> bool:
    return name.lower() in _ROW_NUMBERS | _FLAGS


def refuse_stacked(table: pd.DataFrame) -> None:
    """Fitted as one table, a stack would count every person once for each imputation."""
    for place, name in enumerate(table.columns):
        if str(name).lower() in _TABLE_NUMBERS and (count := table.iloc[:, place].nunique()) > 1:
            raise BayesbinError(
                f"The column '{name}' numbers {count:,} tables of a multiple imputation. Taken as "
                "one table they would count everyone many times, and the intervals would be far "
                f"too narrow. Give bb.logistic or bb.Model imputations='{name}' (--imputations on "
                "the command line), which fits each table and pools them. The classical methods "
                "take one table only. If the column means something else, rename it."
            )
