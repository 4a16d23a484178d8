"""The job of `gibbs`, which reads from the graph how best to update each choice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from statistics import fmean
from typing import Any

from ....stdlib.distributions.domains import Simplex
from ....stdlib.distributions.integers import Binomial
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value
from ...graph.densities import outer_bounds
from ...graph.factors import GraphFactor, scored
from ...graph.nodes import Apply, Node, Read, Sum
from ...graph.rewrite import random_nodes
from ...graph.statements import ArrayLaw, Choice, Graph, ScalarLaw
from ...posterior.draws import Draws
from ..compiled_graph.markov_blankets import MarkovBlanket
from ..core.sampler import Statistics
from . import gibbs_updates
from .gibbs_updates import MOST_LISTED
from .graph_mh import GraphLMH
from .graph_mh_steps import MADE, SWEEPING, MHRoutines

SCORES_A_SLICE = 7
_FEW_VALUES, _MOST_SCORES = 32, 2000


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

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        # An entry that is not made is neither updated nor scored in the blankets of others.
        share = fmean(each.share_made for each in statistics)
        return 1 + share**2 * runs_per_sweep(self.graph.choices, self.compiled.blanket_runs)

    def statistics(self) -> Statistics:
        made = int(self.chain.counts[MADE]) + 1
        return GibbsStatistics(made / len(self.compiled.sites.owners))


@dataclass(frozen=True)
class GibbsStatistics(Statistics):
    """Gibbs updates are never refused, so there is no rate to give."""

    share_made: float
    """The share of the graph's entries that the present run makes."""


def runs_per_sweep(choices: Sequence[Choice], blanket_runs: Sequence[float]) -> float:
    """The work of a sweep in whole runs, given that of scoring each choice's blankets once."""
    scores = (each.count if _is_listed(each) else SCORES_A_SLICE for each in choices)
    return sum(count * runs for count, runs in zip(scores, blanket_runs, strict=True))


def _is_listed(choice: Choice) -> bool:
    """Whether an update scores each value. A long series of wide binomials is sliced instead, as
    other counts are, since each has its mass in a few neighbouring values."""
    is_count = isinstance(choice.law, ScalarLaw) and choice.law.family is Binomial
    if is_count and choice.count > _FEW_VALUES and choice.count * prod(choice.shape) > _MOST_SCORES:
        return False
    return choice.kind is not float and choice.count <= MOST_LISTED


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
        return gibbs_updates.LISTED if _is_listed(choice) else gibbs_updates.COUNTED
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
