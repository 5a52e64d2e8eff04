"""Where a report may be written, settled before any work is done."""

import os
from pathlib import Path
from typing import Any

from bayesbin.errors import BayesbinError
from bayesbin.io.atomic import as_path, cannot_write, protect_other_kinds

_SUFFIXES = (".html", ".htm")
_OPENING = b"<!doctype html>"


def destination(path: Any, source: str | None = None) -> Path:
    """The page's path, unless that is the `source` of the data or any other file but a page."""
    page = as_path(path, "report.html")
    target, data = Path(os.path.realpath(page)), os.path.expanduser(source or "")
    try:
        if not target.parent.is_dir():
            raise OSError("there is no such folder")
        if target.exists() and not target.is_file():
            raise OSError("it is a folder or a device")
        is_data = target.exists() and os.path.exists(data) and target.samefile(data)
    except OSError as error:
        raise cannot_write(page, error.strerror or error) from None
    if is_data:
        raise BayesbinError(f"'{page}' is the data file. Give the report a name of its own.")
    protect_other_kinds(page, _SUFFIXES, _OPENING)
    if page.suffix.lower() not in ("", *_SUFFIXES):
        raise BayesbinError(
            f"A report is a web page, and '{page.name}' would pass for another kind of file. End "
            "the name in .html. A browser can print the page to PDF."
        )
    return page
