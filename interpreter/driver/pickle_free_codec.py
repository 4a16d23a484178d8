"""Values and pure programs as plain data, for a saved chain to go on from.

An archive is a list of records, each a kind and its parts. A part is a scalar, an array, or `[n]`
for an earlier record. Only the kinds here can be built, and no built-in that has effects can be
named, so what comes out of an archive can compute and draw, and touch nothing else.
"""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from operator import call, is_
from typing import Any

import numpy as np

from ...stdlib.core.state import Place
from ...stdlib.data.file_records import FileRecord, TextFileRecord
from ...stdlib.distributions import Distribution
from ...stdlib.errors import Document, LambethError, Position
from ...stdlib.mem_and_store import MemoTable
from ...stdlib.noise.streams import Noise
from ...stdlib.registry import primitive_of
from ...stdlib.values import (
    Char,
    ColumnMap,
    Keyword,
    Map,
    Marker,
    Ratio,
    Seq,
    Set,
    Symbol,
    TextColumnMap,
    TextMap,
    Value,
    Vector,
    brief,
    list_of,
    map_of,
    ratio,
    realize,
    set_of,
)
from ..compiler.query_compiler import factory_of
from ..expander.bootstrap import builtin_name, builtin_value
from ..posterior.sampled_parts import has_end
from ..runtime.functions import Closure, Query, source_of
from ..syntax import core_tree
from ..syntax.core_tree import Local
from ..syntax.vars import Var
from .workers.side_effects import has_effects, home_of, primitives_in

Archive = list[list[Any]]

_MODELLING = ("conditional", "%distribution", "%process")
_TREES = {
    core_tree.Const: "const",
    core_tree.Global: "global",
    core_tree.If: "if",
    core_tree.Let: "let",
    core_tree.Clause: "clause",
    core_tree.Fn: "fn",
    core_tree.Call: "call",
    core_tree.Loop: "loop",
    core_tree.Recur: "recur",
    core_tree.Collect: "collect",
    core_tree.Yield: "yield",
    core_tree.Site: "site",
    core_tree.Sample: "sample",
    core_tree.Observe: "observe",
    core_tree.Factor: "factor",
    core_tree.Try: "try",
}


def _record_parts(record: FileRecord) -> tuple[Value, ...]:
    return record.known, record.is_row, *record.items()


def _record(kind: type[FileRecord], known: Map, is_row: bool, *items: Value) -> FileRecord:
    return kind(map_of(items).flat(), known, is_row)


_KINDS: dict[type, tuple[str, Callable[[Any], Any], Callable[..., Value]]] = {
    **{kind: (name, lambda x: _fields_of(x), kind) for kind, name in _TREES.items()},
    Query: ("query", lambda x: [x.closure], Query),
    Position: ("position", tuple, Position),
    Closure: ("closure", lambda x: [*x, x.node.captures], lambda *parts: _closure(*parts)),
    Keyword: ("keyword", lambda x: [x.text], Keyword),
    Symbol: ("symbol", lambda x: [x.text], Symbol),
    Char: ("char", lambda x: [x.text], Char),
    Marker: ("marker", lambda x: [x.text], Marker),
    Local: ("local", lambda x: [x.name], Local),
    Var: ("var", lambda x: [x.namespace, x.name], Var),
    # A file's text is left out: it holds comments and definitions that the query does not use.
    Document: (
        "document",
        lambda x: [x.name, "", x.library],
        lambda a, b, c: Document(a, b, library=c),
    ),
    MemoTable: ("memo-table", lambda _: [], MemoTable),
    Noise: ("noise", lambda x: _noise_parts(x), lambda *parts: _noise(*parts)),
    Ratio: ("ratio", lambda x: [x.numerator, x.denominator], ratio),
    tuple: ("tuple", tuple, lambda *items: items),
    dict: ("dict", dict.items, lambda *items: dict(items)),
    Vector: ("vector", realize, lambda *items: Vector(items)),
    Seq: ("seq", realize, lambda *items: list_of(items)),
    Set: ("set", realize, lambda *items: set_of(items)),
    Map: ("map", Map.items, lambda *items: map_of(items)),
    TextMap: ("text-map", Map.items, lambda *items: TextMap(dict(items))),
    ColumnMap: ("column-map", Map.items, lambda *items: ColumnMap(map_of(items).flat())),
    FileRecord: ("file-record", _record_parts, partial(_record, FileRecord)),
    TextFileRecord: ("text-file-record", _record_parts, partial(_record, TextFileRecord)),
    TextColumnMap: (
        "text-column-map",
        Map.items,
        lambda *items: TextColumnMap(map_of(items).flat()),
    ),
}
"""Each kind's name in files, which must never change, how to take it apart and how to build it."""


def encode(value: Value) -> Archive:
    """A value as an archive. Raises a LambethError that names any part which is not data."""
    return _Writer().archive(value)


def upgrade_archive(archive: Archive | None) -> Archive | None:
    """Convert an archive of format 1, which spelt kinds as `TextMap` and held its files' text."""
    records = [
        [re.sub(r"\B(?=[A-Z])", "-", kind).lower(), *parts] for kind, *parts in archive or ()
    ]
    return [[*each[:2], "", each[3]] if each[0] == "document" else each for each in records] or None


def copy_with_contents(value: Value, contents: Mapping[int, Value]) -> Value:
    """A copy with its own definitions and atoms, which hold `contents` by the originals' `id`.
    It shares with the original whatever could not be archived."""
    return decode(_Copier(contents).archive(value))


class _Writer:
    def __init__(self) -> None:
        self.records: Archive = []
        self.places: dict[int, tuple[list[int], Value]] = {}
        self.unlinked: dict[type, list[Any]] = {Var: [], Local: []}
        """Recursion goes through these, so what they stand for is recorded after them."""

    def archive(self, value: Value) -> Archive:
        root = self.part(value)
        self.link(Var, 0)
        return [*self.records, ["tuple", root]]

    def content(self, holder: Var | Place) -> Value:
        return holder.value if isinstance(holder, Var) else holder.initial

    def part(self, value: Value) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is np.ndarray and value.dtype.kind in "biuf":
            return value
        if id(value) not in self.places:
            self.records.append(self.record(value))
            self.places[id(value)] = [len(self.records) - 1], value
        return self.places[id(value)][0]

    def check(self, value: Value) -> Value:
        return _check_pure(value)

    def record(self, value: Value) -> list[Any]:
        if name := builtin_name(self.check(value)):
            return ["builtin", *name]
        if closure := value.closure if type(value) is Query else source_of(value):
            earlier = len(self.unlinked[Local])
            part = self.part(closure)
            self.link(Local, earlier)
            return ["query" if type(value) is Query else "function", part]
        if isinstance(value, Distribution) and primitive_of(type(value)):
            return ["distribution", *map(self.part, (type(value), *value.parameters))]
        if type(value) is Place:
            return ["place", value.kind, self.part(self.content(value))]
        kind = Seq if isinstance(value, Seq) else type(value)
        endless = kind is Seq and not has_end(value)
        if kind not in _KINDS or endless or (kind is Var and value.builtin):
            raise LambethError(f"{brief(value)} is not data")
        self.unlinked.get(kind, []).append(value)
        tag, take_apart, _ = _KINDS[kind]
        return [tag, *map(self.part, take_apart(value))]

    def link(self, kind: type, earlier: int) -> None:
        while len(waiting := self.unlinked[kind]) > earlier:
            owner = waiting.pop()
            if kind is Local or owner.bound:
                meaning = owner.definition if kind is Local else self.content(owner)
                self.records.append(["link", self.part(owner), self.part(meaning)])


class _Copier(_Writer):
    def __init__(self, contents: Mapping[int, Value]) -> None:
        super().__init__()
        self.contents = contents

    def content(self, holder: Var | Place) -> Value:
        return self.contents.get(id(holder), super().content(holder))

    def check(self, value: Value) -> Value:
        return value

    def record(self, value: Value) -> list[Any]:
        if not (builtin_name(value) or type(value) in (Document, MemoTable)):
            with suppress(LambethError):
                return super().record(value)
        return ["shared", lambda: value]


def decode(archive: Archive) -> Value:
    builders = {tag: build for tag, _, build in _KINDS.values()}
    builders |= {"builtin": _builtin, "link": _link, "distribution": _distribution}
    builders |= {"place": Place, "shared": call}
    builders["function"] = lambda closure: factory_of(closure.node)(*closure.captured)
    made: list[Value] = []
    for kind, *parts in archive:
        made.append(builders[kind](*(made[p[0]] if type(p) is list else p for p in parts)))
    return made[-1][0]


def _closure(node: Any, captured: Any, captures: tuple[Local, ...] | None = None) -> Closure:
    """Captures are ordered by their serials, which are new. An older file does not name them."""
    values = dict(zip(captures or node.captures, captured, strict=True))
    return Closure(node, tuple(values[each] for each in node.captures))


def _noise_parts(noise: Noise) -> list[Value]:
    """Its numbers are text, since a file would hold each of thousands of arrays apart."""
    texts = [b64encode(each.astype("<f8").tobytes()).decode() for each in noise.heads.values()]
    return [noise.seed, noise.has_forked, *noise.heads, *texts]


def _noise(seed: int, has_forked: bool, *parts: str) -> Noise:
    names, texts = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    heads = [np.frombuffer(b64decode(each), "<f8") for each in texts]
    return Noise(seed, dict(zip(names, heads, strict=True)), has_forked)


def _fields_of(node: Any) -> list[Value]:
    if isinstance(node, core_tree.Fn):
        node = replace(node, form=_strip_comments(node.form))
    return [getattr(node, each.name) for each in fields(node)]


def _strip_comments(form: Value) -> Value:
    if not isinstance(form, Seq | Vector):
        return form
    items = realize(form)
    if isinstance(form, Seq) and items and type(items[0]) is Symbol and items[0].text == "comment":
        return None
    inside = tuple(map(_strip_comments, items))
    if all(map(is_, inside, items)):
        return form
    return Vector(inside) if type(form) is Vector else list_of(inside)


def _check_pure(value: Value) -> Value:
    for primitive in primitives_in(value):
        # The interpreter's own built-ins reach the namespaces and Python's objects.
        inner = ".interpreter.builtins." in home_of(primitive) and primitive.name not in _MODELLING
        if inner or primitive.macro or has_effects(primitive):
            raise LambethError(f"it uses {primitive.name.lstrip('%')}, which may have effects")
    return value


def _builtin(namespace: str, name: str) -> Value:
    return _check_pure(builtin_value(namespace, name))


def _link(owner: Var | Local, meaning: Value) -> None:
    if isinstance(owner, Local):
        owner.definition = meaning
    else:
        owner.bind(meaning)


def _distribution(family: type, *parameters: Value) -> Value:
    if not issubclass(family, Distribution):
        raise TypeError
    return family(*parameters)
