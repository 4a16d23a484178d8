"""Classes, constructors (`Exception.`) and methods (`.toString`), as names in `java.lang`."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

from .. import strings
from ..core import (
    associative,
    collections,
    conversions,
    exceptions,
    files,
    ordering,
    output,
    rand,
    text,
)
from ..core.classes import KNOWN, class_of
from ..core.exceptions import PARENTS, JavaException
from ..core.files import File, local_path
from ..errors import LambethError
from ..registry import Effect, Library
from ..values import MISSING, Value, Vector, brief, equal, iterate, realize, vector_of
from .statics import in_radix, parse_float, parse_integer

define = Library("java.lang", cheap=False)
_OUTSIDE = Effect.EFFECTFUL

for _name, _class in KNOWN.items():
    define.constant(_name, _class, f"The class {_class}.")


def _member(
    names: str, function: Callable[..., Value], doc: str = "", effect: Effect = Effect.PURE
) -> None:
    function.__doc__ = function.__doc__ or doc
    define(*names.split(), effect=effect)(function)


def _exception(name: str) -> None:
    def make(message: Value = None, cause: Value = None) -> JavaException:
        return JavaException(name, None if message is None else text.as_text(message), None, cause)

    _member(
        f"{name.rpartition('.')[2]}.", make, "An exception with a message, and perhaps a cause."
    )


for _name in PARENTS:
    _exception(_name)


def _bytes(items: Value) -> bytes:
    return bytes(byte % 256 for byte in iterate(items))


def _signed_bytes(data: bytes) -> Vector:
    return vector_of(memoryview(data).cast("b"))


@define("BigInteger.")
def big_integer(first: Value, second: Value = 10) -> int:
    """The integer that digits spell in a base, or that has a sign and the given bytes."""
    return (
        parse_integer(first, second)
        if isinstance(first, str)
        else first * int.from_bytes(_bytes(second))
    )


@define("String.")
def string(source: Value = "", encoding: Value = "utf-8") -> str:
    """The string of some characters or bytes."""
    items = realize(source)
    is_bytes = items and type(items[0]) is int
    return _bytes(items).decode(encoding) if is_bytes else text.join_texts(*items)


_member("Double. Float.", parse_float)
_member("Long. Integer.", parse_integer)
_member("File.", files.file)
_member("FileReader. BufferedReader. PushbackReader.", files.reader, effect=_OUTSIDE)
_member(
    "FileWriter. BufferedWriter. PrintWriter.",
    lambda target, append=False: files.writer(target, text.keyword("append"), append),
    "Opens a text file for writing, from its start or its end.",
    _OUTSIDE,
)
_member(
    "StringReader.",
    lambda contents: output.StringStream(contents),
    "A reader of a string.",
    _OUTSIDE,
)


@define("StringWriter.", "StringBuilder.", effect=_OUTSIDE)
def string_writer(start: Value = "") -> output.StringStream:
    """A writer of a string, which `str` gives. It may begin with some text."""
    return write(output.StringStream(), start if isinstance(start, str) else "")  # type: ignore[no-any-return]


@define(".toString")
def to_string(x: Value, radix: Value = MISSING) -> str:
    """A value's text, or an integer's digits in a base."""
    return text.as_text(x) if radix is MISSING else in_radix(x, radix)


@define(".indexOf")
def index_of(items: Value, sought: Value, *start: Value) -> int:
    """Where something first appears in a string or a collection, or -1."""
    if isinstance(items, str):
        return -1 if (index := strings.index_of(items, sought, *start)) is None else index
    return next((index for index, item in enumerate(iterate(items)) if equal(item, sought)), -1)


@define(".lastIndexOf")
def last_index_of(items: Value, sought: Value) -> int:
    """Where something last appears in a string or a collection, or -1."""
    if isinstance(items, str):
        return -1 if (index := strings.last_index_of(items, sought)) is None else index
    return max((at for at, item in enumerate(realize(items)) if equal(item, sought)), default=-1)


_member(".contains", lambda items, x: index_of(items, x) >= 0, "Whether something is inside.")
_member(".equals", lambda x, y: equal(x, y), "Whether two values are equal.")
_member(".compareTo", ordering.compare)
_member(".getClass", class_of)
_member(".size .count", collections.count)
_member(".containsKey", associative.contains)
_member(".isEmpty", collections.is_empty)
_member(".get", collections.get)
_member(".charAt .nth", collections.nth)
_member(".substring", text.substring)
_member(".toCharArray", lambda s: vector_of(iterate(s)), "A string's characters.")
_member(".matches", lambda s, pattern: text.re_matches(pattern, s) is not None, "Whether all fits.")
_member(".toUpperCase", strings.upper_case)
_member(".toLowerCase", strings.lower_case)
_member(".trim", strings.trim)
_member(".startsWith", strings.starts_with)
_member(".endsWith", strings.ends_with)
_member(".split", strings.split)
_member(".concat", text.join_texts)
_member(".replace", lambda s, old, new: strings.replace(s, old, new), "Replaces all of a part.")
_member(
    ".replaceAll",
    lambda s, pattern, new: strings.replace(s, text.as_pattern(pattern), new),
    "Replaces every match of a pattern.",
)
_member(
    ".getBytes", lambda s, encoding="utf-8": _signed_bytes(s.encode(encoding)), "A string's bytes."
)
_member(".doubleValue .floatValue", conversions.as_float)
_member(".intValue .longValue", conversions.as_integer)
_member(".isNaN", lambda x: math.isnan(x), "Whether it is NaN.")
_member(".isInfinite", lambda x: math.isinf(x), "Whether it is infinite.")
_member(".getMessage", exceptions.message_of)
_member(".getCause", exceptions.cause_of)
_member(".getData", exceptions.data_of)


@define(".printStackTrace", effect=_OUTSIDE)
def print_exception(error: Exception) -> None:
    """Writes an exception's class and message to the standard error stream."""
    print(exceptions.describe(error), file=sys.stderr)


@define(".length")
def length(x: Value) -> int:
    """The number of characters in a string, or of bytes in a file."""
    return local_path(x).stat().st_size if type(x) is File else collections.count(x)


@define(".listFiles", effect=_OUTSIDE)
def list_files(folder: Value) -> Vector:
    """The files and folders in a folder, in order."""
    return vector_of(File(str(each)) for each in sorted(local_path(folder).iterdir()))


@define(".getName")
def get_name(x: Value) -> str:
    """The name of a file without its folder, or of a class or a namespace."""
    return local_path(x).name if type(x) is File else x.name


@define(".write", ".append", effect=_OUTSIDE)
def write(writer: Value, content: Value) -> Value:
    """Writes a value's text, and gives the writer."""
    output.as_stream(writer).write(text.as_text(content))
    return writer


@define(".mkdirs", ".mkdir", effect=_OUTSIDE)
def make_folder(folder: Value) -> bool:
    """Makes a folder, and says whether it was missing."""
    return files.make_parents(folder, "inside")


_member(".setSeed", rand.set_seed, effect=_OUTSIDE)
_member(".close", lambda x: output.as_stream(x).close(), "Closes a reader or a writer.", _OUTSIDE)
_member(".flush", lambda x: output.as_stream(x).flush(), "Sends on what was written.", _OUTSIDE)
_member(".newLine", lambda x: write(x, "\n") and None, "Ends a writer's line.", _OUTSIDE)
_member(
    ".delete",
    lambda x: local_path(x).exists() and files.delete_file(x),
    "Deletes a file.",
    _OUTSIDE,
)
_member(".getParent", lambda x: os.path.dirname(x) or None, "The name of a file's folder, or nil.")
_member(".availableProcessors", lambda _: os.cpu_count(), "The number of cores.", _OUTSIDE)
_member(".readLine", files.next_line, "A reader's next line, or nil.", _OUTSIDE)
_member(".exists", lambda x: local_path(x).exists(), "Whether a file exists.", _OUTSIDE)
_member(".isDirectory", lambda x: local_path(x).is_dir(), "Whether it is a folder.", _OUTSIDE)
_member(".isFile", lambda x: local_path(x).is_file(), "Whether it is a plain file.", _OUTSIDE)
_member(".getPath .getFile", lambda x: str(local_path(x)), "A file's name, with its folder.")
_member(
    ".getAbsolutePath", lambda x: str(local_path(x).absolute()), "A file's full name.", _OUTSIDE
)


@dataclass(frozen=True)
class Digest:
    algorithm: str

    def of(self, data: bytes) -> bytes:
        import hashlib

        return hashlib.new(self.algorithm, data).digest()


@Library("MessageDigest")("getInstance")
def get_instance(algorithm: Value) -> Digest:
    """A hash function, such as "MD5" or "SHA-256", for `.digest`."""
    name = conversions.text(algorithm).lower().replace("-", "")
    if name not in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
        raise LambethError(f"there is no hash function {brief(algorithm)}")
    return Digest(name)


_member(
    ".digest",
    lambda digest, data: _signed_bytes(digest.of(_bytes(data))),
    "The hash of some bytes.",
)
_member(".getDigestLength", lambda digest: len(digest.of(b"")), "How many bytes a hash has.")
