"""Reading a text file, and writing any file whole or not at all."""

from __future__ import annotations

import gzip
import io
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..errors import Document, LambethError
from ..values import Value, brief

FileName = str | os.PathLike[str]
LARGEST_FILE = 500_000_000
_BLOCK = 1 << 20


def path_of(name: Value) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise LambethError(f"expected the name of a file, not {brief(name)}")
    return Path(name).expanduser()


def suffix_of(name: Value) -> str:
    """The ending that tells a file's format: .csv for both a.CSV and a.csv.gz."""
    return Path(path_of(name).name.lower().removesuffix(".gz")).suffix


def _is_packed(name: FileName) -> bool:
    return path_of(name).suffix.lower() == ".gz"


def read_bytes(name: FileName) -> io.BytesIO:
    """A file's contents, unpacked if its name ends in .gz."""
    try:
        with open(path_of(name), "rb") as file:
            return _within_limit(gzip.GzipFile(fileobj=file) if _is_packed(name) else file, name)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise LambethError(f"{name} is not a gzip file, or is damaged or cut short") from None
    except OSError as error:
        raise LambethError(f"cannot read {name}: {error.strerror}") from None


def read_text(name: FileName, newline: str | None = None) -> Document:
    """A UTF-8 file without its byte-order mark. By default every line ending is a newline."""
    data = read_bytes(name)
    if b"\0" in data.getvalue():
        raise LambethError(f"{name} is binary or UTF-16; if it is text, save it as UTF-8")
    try:
        return Document(str(name), io.TextIOWrapper(data, "utf-8-sig", newline=newline).read())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LambethError(f"line {line} of {name} is not UTF-8 text; save it as UTF-8") from None


def _within_limit(file: io.BufferedIOBase, name: FileName) -> io.BytesIO:
    """Read a file up to the size limit, counting bytes as they come, since a pipe has no size."""
    data, size = io.BytesIO(), os.fstat(file.fileno()).st_size
    while max(size, data.tell()) <= LARGEST_FILE:
        if not data.write(file.read(_BLOCK)):
            data.seek(0)
            return data
    raise LambethError(f"{name} is too large: a file may have {LARGEST_FILE // 10**6} MB")


def write_text(name: FileName, text: str) -> None:
    """Save text as UTF-8, whole or not at all, and packed if the name ends in .gz."""
    with atomic_write(name, binary=True) as file:
        file.write(gzip.compress(text.encode(), mtime=0) if _is_packed(name) else text.encode())


@contextmanager
def atomic_write(name: FileName, *, binary: bool = False) -> Iterator[IO[Any]]:
    """A file to write, which takes the place of `name` only if the block ends without a fault."""
    path = path_of(name)
    settings: dict[str, Any] = {"mode": "wb"}
    if not binary:
        settings = {"mode": "w", "encoding": "utf-8", "newline": ""}
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device is written to, never replaced.
            with open(path, **settings) as file:
                yield file
            return
        with _draft_of(path.resolve()) as draft, open(draft, **settings) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise LambethError(f"cannot write {name}: {error.strerror or error}") from None


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".lambeth-{os.urandom(6).hex()}.part")
    draft.touch(exist_ok=False)
    try:
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
