"""A hash of a query's code and a number for each of its `sample` forms, alike in every process.

Neither depends on names of files, comments, layout or the query's arguments.
"""

from __future__ import annotations

import inspect
from collections import deque
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from typing import Any

import numpy as np

from ....stdlib.distributions.base import ParameterValue
from ....stdlib.errors import Position
from ....stdlib.registry import primitive_of
from ....stdlib.values import (
    NUMBER_TYPES,
    Char,
    Collection,
    Keyword,
    Map,
    Set,
    Value,
    is_lazy,
    show,
)
from ...runtime.functions import Query, source_of
from ...runtime.python_values import Foreign
from ...syntax.core_tree import Call, Const, Expression, Fn, Global, Local, Sample

_PRINTED = NUMBER_TYPES | {bool, str, Keyword, Char, type(None)}
_MOST_ITEMS = 100_000


class QueryOutline:
    def __init__(self, query: Query) -> None:
        self._hash = sha256()
        self._numbers: dict[int, tuple[int, object]] = {}
        self._sites: dict[str, int] = {}
        self._samples = 0
        self._pending: deque[Value] = deque([query])
        while self._pending:
            self._add_value(self._pending.popleft())
        self.fingerprint = self._hash.hexdigest()

    def site_number(self, resume: Any) -> int:
        """The number of the form at which a run has paused, and of any stream of its noise.

        Forms that only the arguments lead to all count as one.
        """
        form = self._sites.get(str(resume.site.position), 0)
        return form * 1000 + int(getattr(resume, "stream", 0))

    def _add(self, *parts: object) -> None:
        self._hash.update(repr(parts).encode(errors="replace"))

    def _is_new(self, item: object) -> bool:
        count = len(self._numbers)
        number, _ = self._numbers.setdefault(id(item), (count, item))
        self._add(number)
        return number == count

    def _add_value(self, value: Value) -> None:
        if type(value) in _PRINTED:
            self._add(show(value))
        elif isinstance(value, np.ndarray):
            self._add(value.shape, value.tobytes())
        elif isinstance(value, Map | Set):
            self._pending += sorted(value, key=lambda each: show(each, limit=20))
        elif isinstance(value, Collection) and not is_lazy(value):
            self._pending += islice(value, _MOST_ITEMS)
        elif isinstance(value, ParameterValue):
            self._add(value.name)
            self._pending += getattr(value, "parameters", ())
        elif primitive := primitive_of(value):
            self._add(primitive.name)
        elif closure := value.closure if isinstance(value, Query) else source_of(value):
            if self._is_new(value):
                self._pending += closure.captured
                if self._is_new(closure.node):
                    self._add_code(closure.node)
        elif isinstance(value, Foreign):
            with suppress(OSError, TypeError):  # A function typed at a prompt has no source.
                self._add(inspect.getsource(value.function))

    def _add_code(self, function: Fn) -> None:
        for node in function.walk():
            self._add(type(node).__name__, len(node.children()))
            for local in (node,) if isinstance(node, Local) else node.binds():
                self._is_new(local)
            if position := _position_of_choice(node):
                self._samples += 1
                self._sites.setdefault(str(position), self._samples)
            elif isinstance(node, Global):
                self._pending.append(getattr(node.var, "value", None))
            elif isinstance(node, Const) and not _names_place(node.value, function):
                self._pending.append(node.value)


def _position_of_choice(node: Expression) -> Position | None:
    match node:
        case Sample():
            return node.site.position
        case Call(Const(function), ()) if getattr(primitive_of(function), "name", "") == "rng":
            return node.position
    return None


def _names_place(value: Value, function: Fn) -> bool:
    """Whether a constant is text with a position in it, as the default id of a form is."""
    return type(value) is str and f"{function.position.document.name}:" in value
