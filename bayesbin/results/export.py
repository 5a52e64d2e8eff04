"""Tables as text that other programs open safely."""

import pandas as pd

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which no label can be run by a spreadsheet: one that could gets a leading quote."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and (
            cell[:1] in "\t\r" or cell.lstrip().startswith(_STARTS_A_FORMULA)
        )
        return f"'{cell}" if risky and cell else cell

    return (
        table.astype(object)
        .map(inert)
        .rename(columns=inert)
        .to_csv(index=False, lineterminator="\n")
    )
