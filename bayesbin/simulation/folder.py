"""A folder of finished batches, from which an interrupted study resumes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbin.errors import BayesbinError, listing
from bayesbin.io.atomic import write_whole
from bayesbin.simulation.plan import Batch, Plan

_MANIFEST = "study.json"


class Folder:
    def __init__(self, path: Any) -> None:
        if not isinstance(path, str | PathLike):
            raise BayesbinError(f"folder takes a path, not {path!r}.")
        self.path = Path(path).expanduser()
        self._manifest: dict[str, Any] | None = None
        with self._guarded():
            if (self.path / _MANIFEST).exists():
                self._manifest = self._read_manifest()
            elif self.path.exists() and any(f.name[0] != "." for f in self.path.iterdir()):
                raise self._refusal("holds files that are not a study's")

    def _read_manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads((self.path / _MANIFEST).read_bytes())
        except ValueError:
            manifest = None
        if not isinstance(manifest, dict) or "random_seed" not in manifest:
            raise self._refusal(f"has a {_MANIFEST} that is damaged or not a study's")
        return manifest

    @property
    def seed(self) -> int | None:
        """That of the study begun here, which a call without a seed goes on with."""
        return None if self._manifest is None else self._manifest["random_seed"]

    def claim(self, identity: dict[str, Any]) -> None:
        """Make the folder this study's, unless it is another's."""
        if self._manifest is None:
            self._write(self.path / _MANIFEST, json.dumps(identity, indent=1).encode())
        elif changed := [key for key in identity if identity[key] != self._manifest.get(key)]:
            raise self._refusal(f"belongs to another study, which differs in {listing(changed)}")

    def load(self, plan: Plan, batch: Batch) -> pd.DataFrame | None:
        """A batch's results, or None if they are missing or damaged and must be made again."""
        try:
            table = pd.read_parquet(self._file(batch))
            saved = table.attrs.pop("data")
        except (OSError, ValueError, KeyError):
            return None
        # No reading of a function's code could tell all that it depends on, but its output does.
        if saved != plan.data_digest(batch):
            raise self._refusal("belongs to another study, whose data sets differ")
        return table

    def save(self, batch: Batch, table: pd.DataFrame, data_digest: str) -> None:
        stamped = table.copy(deep=False)
        stamped.attrs["data"] = data_digest
        self._write(self._file(batch), stamped.to_parquet())

    def _file(self, batch: Batch) -> Path:
        return self.path / f"n{batch.n}_replicates_{batch.start}_to_{batch.stop - 1}.parquet"

    def _write(self, path: Path, content: bytes) -> None:
        with self._guarded():
            self.path.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._refusal(f"cannot be used ({error.strerror or error})") from None

    def _refusal(self, cause: str) -> BayesbinError:
        return BayesbinError(f"The folder '{self.path}' {cause}. Choose a new or empty folder.")
