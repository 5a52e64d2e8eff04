"""Where a report may be written, settled before any work is done."""

import os
from pathlib import Path
from typing import Any

from bayesbin.errors import BayesbinError
from bayesbin.results.files import as_path, cannot_write, protect_other_kinds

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
    except OSError as error:
        raise cannot_write(page, error.strerror or error) from None
    data = os.path.expanduser(source or "")
    if os.path.exists(data) and target.samefile(data):
        raise BayesbinError(f"'{page}' is the data file. Give the report a name of its own.")
    protect_other_kinds(page, (".html", ".htm"), _OPENING)
    return page
