"""A local file's bytes, and those bytes as UTF-8."""

import bz2
import gzip
import lzma
import mmap
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from bayesbin import limits
from bayesbin.errors import BayesbinError

type Content = bytes | mmap.mmap

BLOCK = 2**18  # bytes: a sample of a file, and as much as is scanned at a time
_NOT_A_TABLE = re.compile(
    r"(?:[\x01-\x08\x0e-\x19][^\x01-\x08\x0e-\x19]*){3}|SPSS PORT FILE"
    r'|\A\s*(?:[\[{]\s*["{\[]|<[?!]|<html|<table|%PDF|\{\\rtf|HEADER RECORD\*)'
)
_ACCENTED = "À-ÖØ-öø-ÿ"
# Any bytes decode as Windows-1252, but other scripts then give what no Western word has.
_GARBLED = re.compile(
    rf"[{_ACCENTED}]{{4}}|(?<![a-zA-Z{_ACCENTED}])(?![öÖ]ö|[þÞ])[{_ACCENTED}][¡-¬®-³µ-º¼-ÿ]+(?![a-zA-Z])"
    rf"|[a-z][À-ÖØ-ÞŸŽ]|[a-zA-Z][¡-¥§©¬®±³¶¹¼-¿†‡‰][a-z{_ACCENTED}]|[ƒˆ˜¤¦¨¬¯¸‚]|[£¥][a-z{_ACCENTED}]{{3}}"  # noqa: RUF001
)


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX", name)]
        if len(names) != 1:
            raise BayesbinError(f"It holds {len(names)} files. Unpack the one that you mean.")
        return archive.open(names[0])


_UNPACK: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def content_of(given: Any) -> tuple[Content, str]:
    """The bytes, unpacked, and the suffix that names their kind."""
    if not isinstance(given, str | os.PathLike):
        raise BayesbinError(f"Give the path of a file, not a {type(given).__name__}.")
    if re.match(r"\w\w+://", str(given)):
        raise BayesbinError("Only local files are read. Download it first.")
    path = Path(os.path.expanduser(given))
    too_large = "Bytes in the file, unpacked", "Keep only the columns that you need."
    limits.enforce(size := path.stat().st_size, limits.FILE_BYTES, *too_large)
    if path.is_file() and not size:
        raise BayesbinError("It is empty.")
    if path.suffix.lower() not in _UNPACK:
        with path.open("rb") as file:
            content = (
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                if size > BLOCK
                else file.read()
            )
        return content, path.suffix.lower()
    try:
        with _UNPACK[path.suffix.lower()](path) as file:
            content = file.read(limits.FILE_BYTES + 1)
            name = file.name if isinstance(file, zipfile.ZipExtFile) else path.stem
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error):
        raise damaged(f"{path.suffix} archive") from None
    limits.enforce(len(content), limits.FILE_BYTES, *too_large)
    return content, Path(name).suffix.lower()


def damaged(kind: str) -> BayesbinError:
    return BayesbinError(
        f"It is damaged, cut short or locked, or is not the {kind} that its name says. Get "
        "another copy, or export it again."
    )


def as_utf8(content: Content, encoding: str | None) -> Content:
    start = content[:4000].decode("latin-1")
    is_wide = start.startswith(("ÿþ", "þÿ")) or re.match("(?i)utf.?(16|32)", encoding or "")
    if _NOT_A_TABLE.search(start) and not is_wide:
        raise BayesbinError(
            "It is damaged, or of an unknown kind. Give separated text, or an Excel, Stata, SPSS, "
            "SAS or Parquet file whose name ends as usual, such as in .xlsx or .dta."
        )
    if (encoding := encoding or _encoding(content)) != "utf_8":
        content = content[:].decode(encoding).encode()
    # The encoding was told from a sample, and the rest must agree with it.
    ends = pa.array([0, len(content)]).buffers()[1]
    pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(content)).validate(full=True)
    # Fixed-width exports pad their cells with NULs.
    return content if content.find(b"\0") < 0 else content[:].replace(b"\0", b"")


def _encoding(content: Content) -> str:
    import charset_normalizer

    # Plain ASCII says nothing, so the sample is the whole lines from the first block with more.
    blocks = range(0, len(content), BLOCK)
    first = next((at for at in blocks if not content[at : at + BLOCK].isascii()), 0)
    start, end = content.rfind(b"\n", 0, first) + 1, content.find(b"\n", first + BLOCK)
    sample = content[start : None if end < 0 else end + end % 2]
    # A table is not prose, so the library is told not to judge encodings by how the text reads.
    found = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=1, threshold=1000
    ).best()
    if found is None or (found.encoding == "cp1252" and _is_garbled(str(found))):
        raise UnicodeError
    return found.encoding


def _is_garbled(text: str) -> bool:
    # Words of one letter, as for sex in Russian, show only by never standing among plain letters.
    are_lone = not re.search(rf"[a-zA-Z][{_ACCENTED}]|[{_ACCENTED}][a-zA-Z]", text)
    return bool(_GARBLED.search(text)) or (
        are_lone and len({*re.findall(f"[{_ACCENTED}]", text)}) > 1
    )
