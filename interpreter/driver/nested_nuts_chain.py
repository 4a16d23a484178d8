"""A draw or two from each of many posteriors of one nested query, whose arguments keep changing."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ..compiler.query_compiler import Model
from ..inference.core.sampler import Control
from ..posterior.draws import Draws, concatenate
from .answer_cache import shared_answers
from .job_runner import JobRunner
from .request import Request
from .shared_graphs import fit_on_graph, shared_graph

if TYPE_CHECKING:
    from ..graph import Graph
    from ..inference.mcmc.nuts import NUTS

_SAMPLES, _TARGET = 1000, 0.9
_REQUEST = Request("nuts", _SAMPLES, workers=1, options={"target_accept": _TARGET})
WARM_UP, STEPS_TO_ARRIVE, DRAWS = 150, 60, 12
FEWEST_ACCEPTED = 0.5


class RoamingChain:
    """Four chains of `nuts` must agree on the first arguments. After that one chain, on a graph
    whose arguments are inputs, moves from each posterior to the next."""

    def __init__(self) -> None:
        self.checked: Graph | None = None
        self.chain: NUTS | None = None

    def draws_of(self, model: Model, key: Any, seed: int) -> Draws | None:
        """Some draws, unless `nuts` does not suit. With a `key`, jobs share the four chains."""
        graph = shared_graph(model, _REQUEST, at_once=True)
        with suppress(LambethError):
            if graph and graph.template is self.checked and (draws := self._move_to(graph, seed)):
                return draws
            if graph:
                self.checked, self.chain = graph.template, None
                return _checked_draws(graph, model, key, seed)
        return None

    def _move_to(self, graph: Graph, seed: int) -> Draws | None:
        """None if the chain is ill at ease there, as it is if it has not yet arrived."""
        from ..inference.mcmc.nuts import NUTS

        if self.chain:
            self.chain.retarget(graph, STEPS_TO_ARRIVE)
        else:
            self.chain = NUTS(graph, Source(seed), target_accept=_TARGET)
            JobRunner(self.chain, Control(WARM_UP)).take(1)
        draws = self.chain.advance(DRAWS)
        extras, size = draws.extras, self.chain.chain.size
        is_sound = (
            not extras["diverging"].any() and extras["tree_depth"].max() < self.chain.max_depth
        )
        is_level = extras["lp"].max() - extras["lp"].min() < 8 + 4 * size**0.5
        is_moving = extras["acceptance_rate"].mean() > FEWEST_ACCEPTED
        return draws if is_sound and is_level and is_moving else None


def _checked_draws(graph: Graph, model: Model, key: Any, seed: int) -> Draws | None:
    if not key or (draws := shared_answers().find((RoamingChain, key))) is None:
        fit = fit_on_graph(graph, model, _REQUEST, Source(0 if key else seed))
        draws = Draws([]) if fit.health.findings else concatenate(fit.answer.chains)
        if key:
            shared_answers().put((RoamingChain, key), draws, _SAMPLES)
    return draws or None
