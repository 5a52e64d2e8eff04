"""Files that are written whole or not at all."""

import os
import secrets
import shutil
import stat
import sys
import time
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from bayesbin.errors import BayesbinError

_DRAFT = ".bayesbin-{}.part"


def as_path(path: Any, example: str) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise BayesbinError(f"Expected a file's path, such as '{example}', not {path!r:.60}.")
    return Path(os.path.expanduser(os.fsdecode(path)))


def cannot_write(path: Path, reason: object) -> BayesbinError:
    return BayesbinError(
        f"Cannot write '{path}': {reason}. Choose a file in a folder that exists, has room and "
        "can be written to."
    )


def protect_other_kinds(path: Path, suffixes: tuple[str, ...], opening: bytes = b"") -> None:
    """Refuse to replace a file, such as the data, that neither name nor content marks as ours."""
    try:
        with path.open("rb") if path.is_file() else BytesIO() as file:
            start = file.read(len(opening) or 1)
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from None
    if start not in (b"", opening) and Path(os.path.realpath(path)).suffix.lower() not in suffixes:
        raise BayesbinError(
            f"'{path}' exists and is another kind of file, so it will not be replaced. Choose a "
            f"name that ends in {suffixes[0]}."
        )


def write_whole(path: Path, content: bytes | memoryview) -> None:
    """A file that is already there stays as it was if the write fails."""
    try:
        _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from None


def _replace(path: Path, content: bytes | memoryview) -> None:
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise OSError("it is a folder, a device or a read-only file")
    _remove_abandoned_drafts(path.parent)
    draft = path.parent / _DRAFT.format(secrets.token_hex(8))
    try:
        with ExitStack() as held:
            with draft.open("xb") as file:
                _lock(file, held)
                if path.exists():
                    shutil.copymode(path, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _lock(file: BinaryIO, held: ExitStack, wait: bool = True) -> None:
    """Until `held` closes or the process dies. Windows itself protects a file that is open."""
    if sys.platform != "win32":
        import fcntl

        held.callback(os.close, descriptor := os.dup(file.fileno()))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB * (not wait))
        except BlockingIOError:
            raise
        except OSError:  # some network drives have no locks
            pass


def _remove_abandoned_drafts(folder: Path) -> None:
    """A process that was killed while it wrote leaves one, which may hold people's data."""
    for draft in folder.glob(_DRAFT.format("[0-9a-f]" * 16)):
        with suppress(OSError), ExitStack() as held:
            # A new and empty one may be another writer's, in the moment before it takes its lock.
            status = draft.lstat()
            if stat.S_ISREG(status.st_mode) and (
                status.st_size or time.time() > status.st_mtime + 60
            ):
                with draft.open("rb") as file:
                    _lock(file, held, wait=False)
                draft.unlink()
