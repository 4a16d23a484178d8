"""Files, readers and writers."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO

from ..data.files import atomic_write, path_of
from ..errors import LambethError
from ..keyword_options import read_options
from ..registry import Effect, Library
from ..values import Cell, Value, lazily, truthy
from ..values.interfaces import HasText
from .exceptions import JavaException
from .output import as_stream, standard_input
from .text import as_text

core, io = Library("clojure.core", cheap=False), Library("clojure.java.io", cheap=False)


@dataclass(frozen=True, repr=False)
class File(HasText):
    """The name of a file, which need not exist."""

    path: str
    class_name = "java.io.File"

    def __fspath__(self) -> str:
        return self.path

    as_text = __fspath__

    def __repr__(self) -> str:
        return f"#<file {self.path}>"


def _is_address(name: Value) -> bool:
    return isinstance(name, str) and name.startswith(("http://", "https://"))


def _download(address: str) -> TextIO:
    from urllib.request import urlopen

    try:
        return TextIOWrapper(urlopen(address, timeout=60), encoding="utf-8-sig")
    except OSError as error:
        raise JavaException("java.io.IOException", f"cannot read {address}: {error}") from None


def local_path(name: Value) -> Path:
    if _is_address(name):
        raise LambethError(f"{name} is not a local file; slurp or io/reader can read it")
    return path_of(name)


def _appends(options: tuple[Value, ...]) -> bool:
    given = read_options(options, ("append", "encoding"))
    if given.get("encoding", "utf8").lower().replace("-", "") != "utf8":
        raise LambethError("text files are read and written as UTF-8")
    return truthy(given.get("append"))


@io("file", "as-file")
def file(name: Value, *children: Value) -> File:
    """The file that has a name, or that lies under a folder by further names."""
    local_path(name)
    return File(os.path.join(name, *map(local_path, children)))


@io("reader", "input-stream", effect=Effect.EFFECTFUL)
def reader(source: Value, *options: Value) -> TextIO:
    """Opens a text file, or an http or https address, for reading. `with-open` closes it."""
    _appends(options)
    if _is_address(source):
        return _download(source)
    if isinstance(source, str | File) or source is None:
        return open(local_path(source), encoding="utf-8-sig")
    return as_stream(source)


@io("writer", "output-stream", effect=Effect.EFFECTFUL)
def writer(target: Value, *options: Value) -> TextIO:
    """Opens a text file for writing, from its start or with `:append true` from its end."""
    if isinstance(target, str | File):
        return open(
            local_path(target), "a" if _appends(options) else "w", encoding="utf-8", newline=""
        )
    return as_stream(target)


@io("make-parents", effect=Effect.EFFECTFUL)
def make_parents(name: Value, *children: Value) -> bool:
    """Makes the folders that a file is to lie in, and says whether any were missing."""
    folder = local_path(file(name, *children)).parent
    missing = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    return missing


@io("delete-file", effect=Effect.EFFECTFUL)
def delete_file(name: Value, silently: Value = False) -> bool:
    """Deletes a file. One that is missing is an error, unless `silently` is true."""
    local_path(name).unlink(missing_ok=truthy(silently))
    return True


@core("slurp", effect=Effect.EFFECTFUL)
def slurp(source: Value, *options: Value) -> str:
    """All the text of a file, a web address or a reader."""
    try:
        stream = reader(source, *options)
        if not isinstance(source, str | File):
            return stream.read()
        with stream:
            return stream.read()
    except UnicodeDecodeError:
        raise LambethError(f"{as_text(source)} is not UTF-8 text; save it as UTF-8") from None


@core("spit", effect=Effect.EFFECTFUL)
def spit(target: Value, content: Value, *options: Value) -> None:
    """Writes a value's text as the whole of a file, or with `:append true` at its end."""
    written = as_text(content)
    if not isinstance(target, str | File):
        as_stream(target).write(written)
        return
    with writer(target, *options) if _appends(options) else atomic_write(local_path(target)) as out:
        out.write(written)


@core("line-seq", effect=Effect.EFFECTFUL)
def line_seq(source: Value) -> Cell | None:
    """The lazy sequence of a reader's lines."""
    return lazily(line.removesuffix("\n") for line in as_stream(source)).cell()


def next_line(source: Value) -> str | None:
    line = as_stream(source).readline()
    return line.removesuffix("\n") if line else None


@core("read-line", effect=Effect.EFFECTFUL)
def read_line() -> str | None:
    """The next line of input, or nil at its end."""
    return next_line(standard_input())


@core("file-seq", effect=Effect.EFFECTFUL)
def file_seq(folder: Value) -> Value:
    """A folder, and every file and folder under it."""
    root = local_path(folder)
    return lazily(File(str(each)) for each in (root, *sorted(root.rglob("*"))))


@io("copy", effect=Effect.EFFECTFUL)
def copy(source: Value, target: Value) -> None:
    """Copies a file, a reader's text or a string itself to a file or a writer."""
    if type(source) is type(target) is File:
        shutil.copyfile(local_path(source), local_path(target))
    else:
        spit(target, source if isinstance(source, str) else slurp(source))
