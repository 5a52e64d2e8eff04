"""Read a user's file into a table."""

from pathlib import Path

import pandas as pd

from bayesbin.errors import BayesbinError


def read_data(path: str | Path, *, formula: str | None = None) -> pd.DataFrame:
    try:
        return pd.read_csv(Path(path), index_col=False, keep_default_na=False, na_values=["", "NA"])
    except (OSError, ValueError) as error:
        raise BayesbinError(f"Cannot read '{path}': {error}") from None
