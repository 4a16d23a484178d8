import os
import subprocess
import sys

import numpy as np
import pytest

from lambeth.interpreter.llvm import NativeSource, jit, object_cache
from lambeth.interpreter.llvm.object_cache import cached_object

INFERENCE = """
import sys, lambeth
lisp = lambeth.Interpreter(seed=1)
lisp.eval(f"(defquery q [] (let [x (sample (normal 0 1))] (observe (normal x 1) {sys.argv[1]}) x))")
print(lisp.infer("q", algorithm="nuts", samples=400, workers=1).mean())
print(lisp.infer("q", algorithm="importance", engine="native", samples=400, workers=1).mean())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    object_cache._private_folder.cache_clear()
    yield object_cache._private_folder()
    object_cache._private_folder.cache_clear()


def test_later_processes_reuse_the_code_and_draw_the_same(folder):
    def infer(observed):
        command = [sys.executable, "-c", INFERENCE, observed]
        printed = subprocess.run(command, check=True, capture_output=True).stdout
        return printed, {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}

    cold, entries = infer("0.5")
    assert entries
    assert infer("0.5") == (cold, entries)
    other, after = infer("1.75")
    assert other != cold
    assert after == entries


def test_a_function_from_outside_the_package_is_not_kept(folder):
    def shifted(source):
        return source.uniform() + 3.0

    assert 3 < jit(shifted)(NativeSource(1)) < 4
    assert not [*folder.iterdir()]


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(folder, damage):
    cached_object("inputs", lambda: b"first")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached_object("inputs", lambda: b"second") == b"second"
    assert cached_object("inputs", lambda: b"third") == b"second"


def test_an_entry_under_the_name_of_another_is_made_again(folder):
    cached_object("one", lambda: b"one")
    cached_object("two", lambda: b"two")
    first, second = folder.iterdir()
    first.replace(second)
    assert [cached_object(name, name.encode) for name in ("one", "two")] == [b"one", b"two"]


def test_a_folder_that_others_can_write_is_not_read(folder):
    cached_object("inputs", lambda: b"first")
    folder.chmod(0o777)
    object_cache._private_folder.cache_clear()
    assert cached_object("inputs", lambda: b"second") == b"second"


def test_a_home_that_cannot_be_written_is_no_error(folder, monkeypatch):
    monkeypatch.setenv("HOME", os.devnull)
    object_cache._private_folder.cache_clear()
    assert cached_object("inputs", lambda: b"code") == b"code"


def test_the_oldest_entries_are_dropped(folder, monkeypatch):
    monkeypatch.setattr(object_cache, "MOST_BYTES", 250)
    for age in range(5):
        (path := folder / f"age{age}").write_bytes(np.zeros(100, np.int8))
        os.utime(path, (100 - age, 100 - age))
    cached_object("inputs", lambda: b"code")
    assert sorted(path.name for path in folder.glob("age*")) == ["age0", "age1"]
