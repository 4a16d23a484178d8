"""Saved posteriors: a zip of NumPy arrays and one JSON manifest. Reading one runs no code.

Numbers are kept as columns. Any other value is JSON, with `[tag, ...]` for what JSON lacks.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...stdlib.data.files import FileName
from ...stdlib.distributions import Distribution
from ...stdlib.errors import warn
from ...stdlib.random import Source
from ...stdlib.registry import NAMESPACES, primitive_of
from ...stdlib.values import (
    Char,
    Keyword,
    Map,
    Ratio,
    Set,
    Symbol,
    Value,
    Vector,
    brief,
    is_lazy,
    list_of,
    map_of,
    ratio,
    realize,
    set_of,
    vector_of,
)
from ...stdlib.values.maps import nested_vectors
from .algorithm_output import Answer
from .array_files import reading_arrays, write_arrays
from .draws import Columns, Draws, Path
from .findings import Doubt, Finding
from .marginal_parts import MarginalPart
from .result_parts import Array
from .sampled_parts import SampledPart, has_end

FORMAT, VERSION = "lambeth posterior", 2
_NAMED: dict[str, Any] = {"keyword": Keyword, "symbol": Symbol, "char": Char}
_TAGS = {kind: tag for tag, kind in _NAMED.items()}
_FIELDS = ("markov", "exact", "mode", "log_evidence", "statistics", "findings")
_COLLECTIONS: dict[str, Any] = {"vector": vector_of, "list": list_of, "set": set_of, "map": map_of}
_LABELS = {*_NAMED.values(), str, type(None)}
_PIECES = 500
_ARRAY = "#array"


def write(name: FileName, answer: Answer, drawn: Draws | None, facts: dict[str, Any]) -> None:
    """Save an answer. `drawn` replaces its `draw` function, and `facts` is JSON with arrays."""
    writer = _ArrayWriter()
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "facts": json.dumps(facts, default=lambda each: {_ARRAY: writer.array(each)}),
        "chains": [*map(writer.draws, answer.chains)],
        "drawn": drawn and writer.draws(drawn),
        "best": answer.best and writer.value(answer.best()),
        "marginals": [
            [[*map(writer.value, path)], writer.value(marginal)]
            for path, marginal in answer.marginals.items()
        ],
        "answer": {name: getattr(answer, name) for name in _FIELDS},
    }
    write_arrays(name, manifest, writer.arrays)
    if writer.losses:
        message = f"{name} holds data and no code, so {'; '.join(sorted(writer.losses))}"
        warn(message)


class _ArrayWriter:
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self.losses: set[str] = set()

    def array(self, array: Array) -> str:
        self.arrays[name := f"array{len(self.arrays)}"] = array
        return name

    def draws(self, draws: Draws) -> dict[str, Any]:
        return {
            "size": len(draws),
            "values": self.whole(draws.values),
            "log_weights": None if draws.log_weights is None else self.array(draws.log_weights),
            "attempts": draws.attempts,
            "hits": draws.hits,
            "predicts": draws.predicts and self.whole(draws.predicts),
            "best": draws.best and [float(draws.best[0]), self.value(draws.best[1])],
            "extras": {name: self.array(each) for name, each in draws.extras.items()},
        }

    def whole(self, values: Sequence[Value]) -> list[Any]:
        return self.column(SampledPart((), values, np.ones(len(values))))

    def column(self, part: SampledPart) -> list[Any]:
        if (
            part.numeric
            and len(part.kinds) == 1
            and _fits_array(part.column[0])
            and not part.loses_digits
        ):
            return ["array", self.array(part.numbers)]
        if len(part.column) and is_lazy(first := part.column[0]) and not has_end(first):
            self.losses.add("an endless sequence is saved as its printed form")
            return ["items", [*map(brief, part.items)]]
        if len(part.column) and not part.children and part.kinds <= _LABELS and part.codes:
            labels, places = part.codes
            return ["labels", [[*map(self.value, labels)], self.array(places)]]
        children = part.children if len(part.column) else {}
        if not children or any(child.rows is not None for child in children.values()):
            return ["items", [*map(self.value, part.items)]]
        if not part.is_vector and not isinstance(part.column[0], Map):
            self.losses.add("each function is saved as a map of the values that it closes over")
        kind = "map" if isinstance(part.column[0], Map) or not part.is_vector else "vector"
        return [kind, [[self.value(key), self.column(child)] for key, child in children.items()]]

    def value(self, value: Value) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind in _NAMED.values():
            return [_TAGS[kind], value.text]
        if kind is Ratio:
            return ["ratio", value.numerator, value.denominator]
        if isinstance(value, Distribution):
            return self.distribution(value)
        if isinstance(value, Map | Set) or has_end(value):
            tag = "map" if isinstance(value, Map) else "set" if kind is Set else "list"
            tag = "vector" if kind in (Vector, np.ndarray) else tag
            return [tag, *map(self.value, realize(value))]
        self.losses.add("what is not data, such as a function, is saved as its printed form")
        return brief(value)

    def distribution(self, own: Distribution) -> list[Any]:
        if primitive_of(type(own)):
            return ["distribution", own.name, *map(self.value, own.parameters)]
        part = MarginalPart((), {(): own})
        if table := part.table():
            return ["distribution", "categorical", self.value(vector_of(map(Vector, table)))]
        self.losses.add(f"a marginal of no built-in family is saved as {_PIECES} flat pieces")
        edges = np.unique(part.quantile(np.linspace(1e-9, 1 - 1e-9, _PIECES + 1)))
        ends = zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        pieces = [["distribution", "uniform-continuous", *each] for each in ends]
        return ["distribution", "mixture", self.value(part.masses(edges)), ["vector", *pieces]]


def _fits_array(value: Value) -> bool:
    """Whether an array holds a number, or nested sequences of them, without rounding."""
    return _fits_array(realize(value)[0]) if has_end(value) else type(value) is not Ratio


def read(name: FileName) -> tuple[Answer, dict[str, Any]]:
    with reading_arrays(name, FORMAT, VERSION, "posterior") as (manifest, arrays):
        fields = manifest["answer"]
        findings = [(Doubt.UNCLASSIFIED, message) for message in fields.pop("warnings", ())]
        findings += fields.pop("findings", ())
        answer = Answer([_draws(each, arrays) for each in manifest["chains"]], **fields)
        answer.findings = [Finding(Doubt(kind), message) for kind, message in findings]
        for path, marginal in manifest["marginals"]:
            answer.marginals[tuple(map(_value, path))] = _value(marginal)
        if manifest["best"] is not None:
            answer.best = partial(_value, manifest["best"])
        if manifest["drawn"]:
            answer.draw = partial(_one_of, _draws(manifest["drawn"], arrays))
        return answer, json.loads(
            manifest["facts"],
            object_hook=lambda each: arrays[each[_ARRAY]] if _ARRAY in each else each,
        )


def _one_of(draws: Draws, source: Source) -> Value:
    row = source.below(len(draws))
    return draws.values[row], draws.predicts and draws.predicts[row]


def _draws(saved: dict[str, Any], arrays: Any) -> Draws:
    leaves: dict[Path, Array] = {}
    build = _builder(saved["values"], (), arrays, leaves)
    return Draws(
        Columns(saved["size"], leaves, build),
        saved["log_weights"] and arrays[saved["log_weights"]],
        saved["attempts"],
        saved["hits"],
        saved["predicts"] and _predicts(saved["size"], saved["predicts"], arrays),
        saved["best"] and (saved["best"][0], _value(saved["best"][1])),
        {name: arrays[each] for name, each in saved["extras"].items()},
    )


def _predicts(size: int, saved: list[Any], arrays: Any) -> Sequence[Value]:
    """Saved predicts, which stay in arrays only if every draw has the same labels."""
    leaves: dict[Path, Array] = {}
    predicts = Columns(size, leaves, _builder(saved, (), arrays, leaves))
    pairs = [pair for _, pair in saved[1]] if saved[0] == "vector" else []
    labels = [pair[1][0][1] if pair[0] == "vector" else pair for pair in pairs]
    return (
        predicts
        if all(kind == "labels" and len(each[0]) == 1 for kind, each in labels) and labels
        else [*predicts]
    )


def _builder(
    saved: list[Any], path: Path, arrays: Any, leaves: dict[Path, Array]
) -> Callable[[int], Value]:
    kind, contents = saved
    if kind == "items":
        return [*map(_value, contents)].__getitem__
    if kind == "labels":
        labels = [*map(_value, contents[0])]
        return [*map(labels.__getitem__, arrays[contents[1]].tolist())].__getitem__
    if kind == "array":
        leaves[path] = arrays[contents]
        return partial(_row, leaves[path])
    keys = [_value(key) for key, _ in contents]
    parts = [_builder(each, (*path, _value(key)), arrays, leaves) for key, each in contents]
    return partial(_assemble_row, keys if kind == "map" else None, parts)


def _row(array: Array, row: int) -> Value:
    return array[row].item() if array.ndim == 1 else nested_vectors(array[row])


def _assemble_row(keys: list[Value] | None, parts: list[Callable[[int], Value]], row: int) -> Value:
    items = [part(row) for part in parts]
    return vector_of(items) if keys is None else map_of(zip(keys, items, strict=True))


def _value(saved: Any) -> Value:
    if not isinstance(saved, list):
        return saved
    tag, *items = saved
    if tag in _NAMED:
        return _NAMED[tag](*items)
    if tag == "ratio":
        return ratio(*items)
    if tag != "distribution":
        return _COLLECTIONS[tag](tuple(map(_value, items)))
    family = NAMESPACES["anglican.runtime"][items[0]].value
    if not issubclass(family, Distribution):
        raise ValueError
    return family(*map(_value, items[1:]))
