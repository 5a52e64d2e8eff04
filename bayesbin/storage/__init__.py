"""A fit as one netCDF file, and back. docs/storage.md sets out the layout."""

from pathlib import Path
from typing import Any

from bayesbin.errors import BayesbinError
from bayesbin.io.atomic import as_path
from bayesbin.model import Fit
from bayesbin.storage.archive import read, write
from bayesbin.storage.fits import archive_of, fit_from

__all__ = ["load", "save"]


def save(fit: Fit, path: str | Path) -> None:
    """Write `fit` to one netCDF file. A file already there stays whole if the save fails."""
    write(archive_of(fit), as_path(path, "fit.nc"))


def load(path: str | Path, data: Any = None) -> Fit:
    """Read the fit that `fit.save(path)` wrote.

    Nothing in the file is run as code. It holds only the columns that the model uses.

    Parameters
    ----------
    path : str or pathlib.Path
        The netCDF file.
    data : pandas.DataFrame or dict, optional
        The fitted table, to have its other columns, for `by=` or `weights=`, and its index again.

    Returns
    -------
    Fit
        A `Posterior` or a `MaximumLikelihood`, as was saved. Tell a type checker which with
        `isinstance`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> import pathlib, tempfile
    >>> fit = bb.logistic("switch ~ assoc + arsenic", bb.load_data("wells")).fit_ml()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(pathlib.Path(folder, "wells.nc"))
    ...     bb.load(pathlib.Path(folder, "wells.nc")).aic == fit.aic
    True
    """
    archive = read(as_path(path, "fit.nc"))
    try:
        return fit_from(archive, data)
    except BayesbinError as error:
        raise BayesbinError(f"Cannot load '{path}'. {error}") from None
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise BayesbinError(
            f"Cannot load '{path}': its parts do not fit together ({type(error).__name__}: "
            f"{error}). Use another copy, or fit and save the model again."
        ) from error
