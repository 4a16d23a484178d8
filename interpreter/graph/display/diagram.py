"""A graph as a graphical model, in the program's own names: as text and as DOT."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from ..nodes import Node, Read, Store, index
from ..rewrite import random_nodes, stores_read
from ..statements import (
    Check,
    Choice,
    Graph,
    Observation,
    Plate,
    Statement,
    Weighting,
    nodes_in,
    statements,
)
from .notation import Notation

LONGEST_RUN = 3
"""Of statements in a row that differ only in their numbers, the text shows so many."""


@dataclass(eq=False)
class Vertex:
    """`parents` are what it depends on, each with whether that is in an earlier pass.

    It stands for `copies` statements of one kind that have the same parents.
    """

    role: Literal["latent", "observed", "factor", "state"]
    name: str
    family: str
    plates: tuple[Plate, ...]
    parents: dict[Vertex, bool] = field(default_factory=dict)
    copies: int = 1

    @property
    def caption(self) -> str:
        return self.family if self.copies == 1 else f"{self.family} × {self.copies:,}"


class PlateDiagram:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.notation = Notation(graph)
        self.vertices: list[Vertex] = []
        self._of_store: dict[Store, Vertex] = {}
        made: list[tuple[Vertex, list[Node]]] = []
        for each, plates in statements(graph.body):
            if isinstance(each, Plate):
                for store in each.recurrences:
                    vertex = Vertex("state", self.notation.name(store), "", (*plates, each))
                    self._of_store[store] = vertex
                    made.append((vertex, [store.step]))
            elif not isinstance(each, Check):
                made.append((vertex := self._vertex(each, plates), nodes_in(each)))
        alike: dict[object, Vertex] = {}
        for vertex, nodes in made:
            vertex.parents = self._parents(vertex, nodes)
            is_leaf = vertex.role in ("observed", "factor")
            key = (
                (vertex.name, vertex.family, vertex.plates, *vertex.parents) if is_leaf else vertex
            )
            if key in alike:
                alike[key].copies += 1
            else:
                self.vertices.append(alike.setdefault(key, vertex))

    def _vertex(
        self, statement: Choice | Observation | Weighting, plates: tuple[Plate, ...]
    ) -> Vertex:
        if isinstance(statement, Weighting):
            return Vertex("factor", statement.site.name or "", statement.site.kind, plates)
        family = self.notation.family(statement.law)
        if isinstance(statement, Observation):
            return Vertex("observed", self.notation.observed_name(statement), family, plates)
        vertex = Vertex("latent", self.notation.name(statement), family, plates)
        return self._of_store.setdefault(statement, vertex)

    def _parents(self, vertex: Vertex, nodes: list[Node]) -> dict[Vertex, bool]:
        parents: dict[Vertex, bool] = {}
        for node in random_nodes(nodes):
            if type(node) is Read and (parent := self._of_store.get(node.store)):
                shared = zip(parent.plates, vertex.plates, node.operands, strict=False)
                earlier = any(
                    one is other and at is not index(one.axis) for one, other, at in shared
                )
                parents[parent] = parents.get(parent, True) and earlier
        return parents

    def text(self) -> str:
        """A line for each statement but the checks, with plates indented."""
        graph, lines = self.graph, [*self._lines(self.graph.body, "  ")]
        lines.append(f"  result {self.notation.value(graph.result)}")
        return "\n".join([graph.name, *lines]) + "\n"

    def _lines(self, body: tuple[Statement, ...], indent: str) -> Iterator[str]:
        notation = self.notation
        shown = (each for each in body if not isinstance(each, Check))
        for _, group in groupby(shown, self._likeness):
            run = [*group]
            for each in run if len(run) <= LONGEST_RUN + 1 else run[:LONGEST_RUN]:
                if isinstance(each, Plate):
                    yield f"{indent}for {self.caption(each)}{', in order' * each.sequential}"
                    yield from self._lines(each.body, indent + "  ")
                    for store in each.recurrences:
                        yield f"{indent}  {notation.state(store)}"
                else:
                    yield indent + notation.statement(each)
            if len(run) > LONGEST_RUN + 1:
                yield f"{indent}... and {len(run) - LONGEST_RUN:,} more"

    def _likeness(self, statement: Statement) -> object:
        if not isinstance(statement, Observation):
            return statement
        return self.notation.family(statement.law), *stores_read(nodes_in(statement))

    def caption(self, plate: Plate) -> str:
        return f"{self.notation.counter(plate.axis)} < {plate.axis.size:,}"

    def dot(self) -> str:
        """Graphviz source. What is observed is shaded; an edge from an earlier pass is dashed."""
        numbers = {vertex: at for at, vertex in enumerate(self.vertices)}
        lines = [f"digraph {_quoted(self.graph.name)} {{", *self._cluster((), numbers)]
        for vertex, number in numbers.items():
            for parent, earlier in vertex.parents.items():
                lines.append(f"  n{numbers[parent]} -> n{number}{' [style=dashed]' * earlier};")
        return "\n".join([*lines, "}"]) + "\n"

    def _cluster(self, plates: tuple[Plate, ...], numbers: dict[Vertex, int]) -> Iterator[str]:
        indent = "  " * (len(plates) + 1)
        for vertex, number in numbers.items():
            if vertex.plates == plates:
                label = _quoted("\n".join(filter(None, (vertex.name, vertex.caption))))
                yield f"{indent}n{number} [label={label}{_STYLES[vertex.role]}];"
        for plate in self.plates_in(plates):
            yield f"{indent}subgraph cluster_{self.notation.counter(plate.axis)} {{"
            yield f"{indent}  label={_quoted(self.caption(plate))}; labelloc=b; labeljust=r;"
            yield from self._cluster((*plates, plate), numbers)
            yield f"{indent}}}"

    def plates_in(self, plates: tuple[Plate, ...]) -> list[Plate]:
        """The plates directly inside some others that have a vertex."""
        depth = len(plates)
        inside = (each.plates for each in self.vertices if each.plates[:depth] == plates)
        return [*dict.fromkeys(each[depth] for each in inside if len(each) > depth)]


_STYLES = {
    "latent": "",
    "observed": ", style=filled, fillcolor=gray85",
    "factor": ", shape=box, style=filled, fillcolor=gray85",
    "state": ", shape=diamond",
}


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
