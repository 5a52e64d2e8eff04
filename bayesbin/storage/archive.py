"""The container: a JSON record and groups of arrays in one netCDF file, written all or nothing."""

import hashlib
import json
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xarray as xr

from bayesbin import __version__
from bayesbin._numerics.arrays import Array
from bayesbin.errors import BayesbinError
from bayesbin.io.atomic import protect_other_kinds, write_whole

FORMAT = 3  # the newest. A fit that format 2 can hold is still written in it.
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MOST_COMPRESSION = 1100  # deflate cannot pack more bytes than this into one


@dataclass(frozen=True, eq=False)
class Archive:
    record: dict[str, Any]
    groups: dict[str, xr.Dataset]
    format: int = 2


def checked_array(group: xr.Dataset, name: str, *shape: int, finite: bool = True) -> Array:
    values = group[name].values
    if values.shape != shape or (finite and not np.isfinite(values).all()):
        raise BayesbinError(
            f"The saved '{name}' should be finite numbers of shape {shape}, and its shape is "
            f"{values.shape}. Use another copy, or fit and save the model again."
        )
    return values


def write(archive: Archive, path: Path) -> None:
    text = json.dumps(archive.record, allow_nan=False)
    tree = xr.DataTree.from_dict(archive.groups)
    tree.attrs = {
        "inference_library": "bayesbin",
        "inference_library_version": __version__,
        "bayesbin_format": archive.format,
        "bayesbin_record": text,
        "bayesbin_groups": " ".join(archive.groups),
        "bayesbin_sha256": _digest(text, archive.groups),
    }
    try:
        # In memory first, since HDF5 does not recover from a disk that fills up.
        content = tree.to_netcdf(engine="h5netcdf")
    except ValueError as error:
        raise BayesbinError(f"netCDF cannot hold one of the names ({error}). Rename it.") from None
    protect_other_kinds(path, (".nc", ".nc4"), b"\x89HDF")
    write_whole(path, content)


def read(path: Path) -> Archive:
    try:
        if not path.is_file():
            raise OSError("it is not a file" if path.exists() else "there is no such file")
        file = path.open("rb")
    except OSError as error:
        raise BayesbinError(
            f"Cannot read '{path}': {error.strerror or error}. Give the path of a saved fit."
        ) from None
    with file:
        if not _HDF5_SIGNATURE.startswith(start := file.read(len(_HDF5_SIGNATURE))):
            raise _foreign(path)
        try:
            return _parsed(file, path)
        except BayesbinError:
            raise
        except Exception as error:  # HDF5's readers fail in every way on a damaged file
            raise _damaged(
                path, "it is cut short or damaged" if start else "it is empty"
            ) from error


def _parsed(file: BinaryIO, path: Path) -> Archive:
    file.seek(0)
    options: dict[str, Any] = {"phony_dims": "access", "create_default_indexes": False}
    with xr.open_datatree(file, engine="h5netcdf", decode_times=False, **options) as tree:
        version = tree.attrs.get("bayesbin_format")
        if not isinstance(version, Integral) or int(version) < 1:
            raise _foreign(path)
        if int(version) > FORMAT:
            raise BayesbinError(
                f"'{path}' has format version {version}, from a newer bayesbin. This one, "
                f"{__version__}, reads up to version {FORMAT}. Upgrade bayesbin to load it."
            )
        text, names = tree.attrs["bayesbin_record"], tree.attrs["bayesbin_groups"].split()
        groups = {name: tree.children[name].to_dataset() for name in names}
        if sum(g.nbytes for g in groups.values()) > _MOST_COMPRESSION * path.stat().st_size:
            raise _damaged(path, "it claims more numbers than it could hold")
        groups = {name: group.load() for name, group in groups.items()}
        if _digest(text, groups) != tree.attrs["bayesbin_sha256"]:
            raise _damaged(path, "it was changed or damaged after it was saved")
    return Archive(json.loads(text), groups, int(version))


def _digest(text: str, groups: dict[str, xr.Dataset]) -> str:
    """Shows damage and edits. It is no signature, so what it covers is checked all the same."""
    digest = hashlib.sha256(text.encode())
    for group in sorted(groups):
        for name in sorted(map(str, groups[group].variables)):
            values = groups[group][name].values
            digest.update(json.dumps([group, name, values.shape]).encode())
            if values.dtype.kind in "biuf":
                digest.update(np.ascontiguousarray(values, "<f8").tobytes())
            else:
                digest.update(json.dumps(values.tolist()).encode())
    return digest.hexdigest()


def _foreign(path: Path) -> BayesbinError:
    return BayesbinError(
        f"'{path}' is not a fit saved by bayesbin. Give a file that fit.save() wrote. Tables are "
        "read with bb.read_data, and other netCDF files with arviz.from_netcdf."
    )


def _damaged(path: Path, how: str) -> BayesbinError:
    return BayesbinError(
        f"Cannot load '{path}': {how}. Use another copy, or fit and save the model again."
    )
