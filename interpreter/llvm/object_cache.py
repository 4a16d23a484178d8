"""Object code kept between processes in the user's cache folder, as Python keeps bytecode.

An entry is named by the hash of all that its code was made from. It begins with a checksum of that
name and the code, so a damaged or misplaced entry is made again and never run.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_cache_path

MOST_BYTES = 32 << 20
"""A process drops the oldest entries past this size before it adds any."""
_CHECKSUM_BYTES = sha256().digest_size


def cached_object(inputs: str, generate: Callable[[], bytes]) -> bytes:
    """The object code that `generate` makes, which `inputs` must determine."""
    name = sha256(inputs.encode()).hexdigest()
    with suppress(OSError):
        entry = (_private_folder() / name).read_bytes()
        if entry[:_CHECKSUM_BYTES] == _checksum(name, code := entry[_CHECKSUM_BYTES:]):
            return code
    code = generate()
    with suppress(OSError):
        _drop_oldest(folder := _private_folder())
        with NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(_checksum(name, code) + code)
        os.replace(file.name, folder / name)
    return code


def _checksum(name: str, code: bytes) -> bytes:
    return sha256(name.encode() + code).digest()


@cache
def _private_folder() -> Path:
    folder = user_cache_path("lambeth") / "machine-code"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o077):
        raise PermissionError(f"other users can reach {folder}")
    return folder


@cache
def _drop_oldest(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.iterdir()]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
