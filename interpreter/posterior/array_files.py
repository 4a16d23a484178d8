"""Files of named arrays with a JSON manifest and a checksum. They hold no code."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...stdlib.data.files import FileName, atomic_write, path_of
from ...stdlib.errors import LambethError


def write_arrays(name: FileName, manifest: dict[str, Any], arrays: dict[str, Any]) -> None:
    text = json.dumps(manifest, default=lambda each: np.asarray(each).tolist())
    arrays = {"manifest": np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_write(name, binary=True) as file:
        np.savez(file, checksum=_checksum(arrays), **arrays)


@contextmanager
def reading_arrays(
    name: FileName, form: str, version: int, noun: str
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """A file's manifest and arrays. Any failure to make sense of them is reported as damage."""
    try:
        with open(path_of(name), "rb") as file, np.load(file, allow_pickle=False) as zipped:
            arrays = dict(zipped)
        manifest = json.loads(arrays["manifest"].tobytes())
        if manifest["format"] != form:
            raise ValueError
        if manifest["version"] > version:
            raise LambethError(f"{name} was saved by a newer Lambeth; upgrade to read it")
        if arrays.pop("checksum") != _checksum(arrays):
            raise ValueError
        del arrays["manifest"]
        yield manifest, arrays
    except OSError as error:
        raise LambethError(f"cannot read {name}: {error.strerror}") from None
    except LambethError:
        raise
    except Exception as error:  # zipfile and NumPy have a different one for each kind of damage.
        raise LambethError(f"{name} is not a saved {noun}, or is damaged") from error


def _checksum(arrays: dict[str, Any]) -> int:
    """A checksum of the contents, as the zip's own would pass a file that a program had edited."""
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total
