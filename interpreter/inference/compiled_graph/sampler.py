"""What every job on the graph has: machine code that it shares, and a generator of its own."""

from __future__ import annotations

from typing import Any, ClassVar, Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.random import Source
from ...graph.statements import Graph
from ...llvm import NativeSource
from ..core.initial_search import InitialSearch
from ..core.sampler import Sampler, Snapshot

Compiled = TypeVar("Compiled")

_COMPILED: WeakKeyDictionary[Graph, dict[object, Any]] = WeakKeyDictionary()


class GraphSampler(Sampler, Generic[Compiled]):
    """The code is kept beside the graph and not in the job, whose state is only arrays."""

    compiler: ClassVar[type]

    def __init__(self, graph: Graph, source: Source) -> None:
        self.graph = graph
        self.source = NativeSource(source.below(1 << 127))
        self.search = InitialSearch()
        self.width = graph.width

    @property
    def compiled(self) -> Compiled:
        self.graph.load_inputs()
        graph = self.graph.template or self.graph
        made, compiler = _COMPILED.setdefault(graph, {}), self.compiler
        if compiler not in made:
            made[compiler] = compiler(graph)
        compiled: Compiled = made[compiler]
        return compiled


class GraphChain(GraphSampler[Compiled]):
    """A Markov chain whose whole state is `chain`, a named tuple of arrays and numbers."""

    markov = True
    chain: Any

    def snapshot(self) -> Snapshot | None:
        return {name: np.array(part) for name, part in self.chain._asdict().items()}

    def restore(self, state: Snapshot) -> bool:
        # Machine code trusts these sizes.
        if not self.fits(state):
            raise LambethError("the chain's state does not fit this query; has it been redefined?")
        parts = {name: part.copy() for name, part in state.items() if part.ndim}
        self.chain = self.chain._replace(**parts)
        return True

    def fits(self, state: Snapshot) -> bool:
        own = self.chain._asdict()
        return state.keys() == own.keys() and all(
            (part.shape, part.dtype) == (np.shape(own[name]), np.asarray(own[name]).dtype)
            for name, part in state.items()
        )
