"""Keeps every test's outcome apart from the machine: its clock, entropy, cores, terminal and home.

Time stands still for Lambeth, so no budget runs out and no workers start unasked. A test of a
timeout sets `clock.tick`. No test has a deadline of its own; pytest ends one that hangs.
"""

import itertools
import os
import re
import tempfile

import pytest

pytest.register_assert_rewrite("cases")

SETTINGS = re.compile(r"(XDG|MPL|MATPLOTLIB|DASK|JUPYTER|IPYTHON|PROMPT_TOOLKIT).*|.*COLOR.*")
HOME = tempfile.TemporaryDirectory()
for name in [*filter(SETTINGS.fullmatch, os.environ)]:
    del os.environ[name]
os.environ.update(HOME=HOME.name, OPENBLAS_NUM_THREADS="1")
os.environ.update(TERM="xterm", COLUMNS="80", LINES="24", PAGER="cat")


class Clock:
    """Each reading that Lambeth takes is `tick` seconds later than the last."""

    tick = 0.0
    now = 1.0

    def __call__(self):
        self.now += self.tick
        return self.now


@pytest.fixture(autouse=True, scope="session")
def session_clock():
    from lambeth.interpreter.runtime.clock import CLOCK

    CLOCK.set(clock := Clock())
    return clock


@pytest.fixture(autouse=True)
def clock(session_clock):
    yield session_clock
    vars(session_clock).clear()


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    """A source that is given no seed gets the next of a count."""
    from lambeth.stdlib.random import Source

    seeds, start = itertools.count(1 << 100), Source.__init__

    def start_seeded(source, seed=None):
        start(source, next(seeds) if seed is None else seed)

    monkeypatch.setattr(Source, "__init__", start_seeded)
