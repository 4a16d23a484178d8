"""The job of `gibbs`, which reads from the graph how best to update each choice."""

from __future__ import annotations

from collections.abc import Sequence

from ....stdlib.distributions.domains import Simplex
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value
from ...graph.densities import outer_bounds
from ...graph.factors import GraphFactor, scored
from ...graph.nodes import Apply, Node, Read, Sum
from ...graph.rewrite import random_nodes
from ...graph.statements import ArrayLaw, Choice, Graph
from ...posterior.draws import Draws
from ..compiled_graph.markov_blankets import MarkovBlanket
from ..core.sampler import Statistics
from . import gibbs_updates
from .graph_mh import GraphLMH
from .graph_mh_steps import SWEEPING, MHRoutines

SCORES_AN_UPDATE = 7


class Gibbs(GraphLMH):
    """A step is a sweep through all the choices."""

    step = staticmethod(gibbs_updates.gibbs_step)
    hides_faults = True

    def __init__(self, graph: Graph, source: Source, *, initial: Value = None) -> None:
        super().__init__(graph, source, initial=initial)
        kernel = self.compiled
        self.chain.counts[SWEEPING] = 1
        self.calls = len(kernel.sites.owners)
        self.lows, self.highs = kernel.sites.lows.copy(), kernel.sites.highs.copy()
        for at, (choice, blanket) in enumerate(zip(kernel.choices, kernel.blankets, strict=True)):
            self.lows[at], self.highs[at] = ends = _ends(choice)
            self.methods[at] = _method(kernel.priors[choice], blanket, *ends)

    def model(self) -> MHRoutines:
        model = super().model()
        return model._replace(sites=model.sites._replace(lows=self.lows, highs=self.highs))

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Statistics]) -> float:
        return SCORES_AN_UPDATE * self.compiled.runs_per_sweep

    def statistics(self) -> Statistics:
        """Gibbs updates are never refused, so there is no rate to give."""
        return Statistics()


def _ends(choice: Choice) -> tuple[float, float]:
    """Constant bounds on a choice's values."""
    if choice.kind is not float:
        return (0, 1) if choice.kind is bool else (choice.low, choice.high)
    return outer_bounds(choice.law)


def has_full_dimension(choice: Choice) -> bool:
    """Whether each number of a choice can move by itself and stay in the support."""
    if not isinstance(law := choice.law, ArrayLaw):
        return True
    return bool(law.family.domain.free_size(law.size) >= law.size**law.family.domain.rank)


def _method(prior: GraphFactor[Choice], blanket: MarkovBlanket, low: float, high: float) -> int:
    choice = prior.statement
    if blanket.switched:
        return gibbs_updates.PROPOSED
    if choice.kind is not float:
        return (
            gibbs_updates.LISTED
            if high - low < gibbs_updates.MOST_LISTED
            else gibbs_updates.COUNTED
        )
    if isinstance(law := choice.law, ArrayLaw) and isinstance(law.family.domain, Simplex):
        return gibbs_updates.SIMPLEX
    if not has_full_dimension(choice):
        return gibbs_updates.PROPOSED
    if low > -INF:
        return gibbs_updates.INTERVAL if high < INF else gibbs_updates.POSITIVE
    terms = [each.term for each in scored((prior, *blanket.reaches))]
    if not blanket.states and _degree(choice, terms) <= 2:
        return gibbs_updates.GAUSSIAN
    return gibbs_updates.UNBOUNDED


def _degree(choice: Choice, roots: list[Node]) -> float:
    """The highest degree of some nodes as polynomials in a choice, or infinity if they are not."""
    degrees: dict[Node, float] = {}
    for node in random_nodes(roots):
        parts = [degrees.get(each, 0) for each in node.operands]
        op = node.op if type(node) is Apply else None
        if not any(parts):
            degrees[node] = type(node) is Read and node.store is choice
        elif op == "mul":
            degrees[node] = sum(parts)
        elif (
            op in ("add", "sub", "neg")
            or (op in ("select", "pick") and not parts[0])
            or ((op == "div" or type(node) is Sum) and not parts[1])
        ):
            degrees[node] = max(parts)
        else:
            degrees[node] = INF
    return max(degrees.get(root, 0) for root in roots)
