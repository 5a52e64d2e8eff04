"""Where a report may be written, settled before any work is done."""

import os
from pathlib import Path
from typing import Any

from bayesbin.errors import BayesbinError
from bayesbin.results.files import as_path, cannot_write

_OPENING = b"<!doctype html>"


def destination(path: Any, source: str | None = None) -> Path:
    """The page's path, unless that is the `source` of the data or any other file but a page."""
    page = as_path(path, "report.html")
    target = Path(os.path.realpath(page))
    try:
        if not target.parent.is_dir():
            raise OSError("there is no such folder")
        if not target.exists():
            return page
        if not target.is_file():
            raise OSError("it is a folder or a device")
        with target.open("rb") as file:
            opening = file.read(len(_OPENING))
    except OSError as error:
        raise cannot_write(page, error.strerror or error) from None
    data = os.path.expanduser(source or "")
    if os.path.exists(data) and target.samefile(data):
        raise BayesbinError(f"'{page}' is the data file. Give the report a name of its own.")
    if target.suffix.lower() not in (".html", ".htm") and opening not in (b"", _OPENING):
        raise BayesbinError(
            f"'{page}' exists and is not a web page, so the report will not replace it. Choose a "
            "name such as 'report.html'."
        )
    return page
