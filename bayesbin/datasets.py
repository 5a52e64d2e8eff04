"""The example data sets that ship with the package."""

from pathlib import Path
from typing import TYPE_CHECKING

from bayesbin.errors import choose

if TYPE_CHECKING:
    import pandas as pd


def packaged() -> dict[str, Path]:
    # A wheel has the folder inside the package, and a checkout has it beside the package.
    package = Path(__file__).parent
    folder = package / "data" if (package / "data").is_dir() else package.parent / "data"
    return {path.stem: path for path in sorted(folder.glob("*.csv"))}


def load_data(name: str) -> "pd.DataFrame":
    """Load an example data set.

    The README in the `data` folder gives each one's columns, credits and terms.

    Parameters
    ----------
    name : {"wells", "wcgs", "titanic", "indo_rct", "heart", "aspirin", "nhanes", "infert", "pbc"}
        The data set. "heart" and "aspirin" have rows of events out of trials, and the others a row
        for each person or household.

    Returns
    -------
    pandas.DataFrame
        A fresh copy of the table.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.load_data("wells").shape
    (3020, 5)
    """
    import pandas as pd

    return pd.read_csv(choose("data set", name, packaged()))
