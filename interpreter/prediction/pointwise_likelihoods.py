"""Pointwise log likelihoods, in a variable for each thing that a query observes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ...stdlib.errors import Position, Unsupported
from ...stdlib.values import Keyword, Symbol, Value, Vector, equal
from ..compiler.query_compiler import Model
from ..inference.traces.event_recorder import EventLog, Tracer
from ..posterior.exports import ObservedVariable
from ..posterior.result_parts import Array
from ..posterior.sampled_parts import stack_numbers
from ..syntax import core_tree
from ..syntax.core_tree import Site

_WEIGHING = ("observe", "factor")
_COMPARED_DRAWS = 100


def variables_of(
    model: Model,
    sites: Sequence[Site],
    scores: Array,
    predicted: Array,
    observed: Array,
    ids: Sequence[Value],
) -> dict[str, ObservedVariable]:
    """The observed variables, from tables that have a column for each observation."""
    return {
        name: ObservedVariable(
            scores[:, columns],
            predicted[:, columns],
            observed[columns],
            columns,
            _labels(ids, columns),
        )
        for name, columns in _ObserveGroups(model).columns(sites).items()
    }


def scores_by_replay(tracer: Tracer, traces: Iterable[EventLog]) -> dict[str, ObservedVariable]:
    things, first, varies = _ObserveGroups(tracer.model), None, set[str]()
    scores: list[Array] = []
    predicted: dict[str, list[Array | None]] = {}
    for trace in traces:
        events = [each for each in trace.events if each.site.kind in _WEIGHING]
        labels = [things.label(each.site) for each in events]
        if first is None:
            first, columns = labels, things.columns([each.site for each in events])
            ids = ids_of(trace)
            observed = {name: [events[at].value for at in own] for name, own in columns.items()}
        if labels != first or not events:
            raise Unsupported(
                "the query has no fixed list of observations. If several observes score the same "
                "rows, give them one id, as in (observe :y d y)",
                tracer.model.query.position,
            )
        scores.append(np.array([float(each.score) for each in events]))
        for name, own in columns.items():
            laws = [law for at in own if (law := events[at].distribution) is not None]
            drawn = None
            if len(laws) < len(own):
                varies.add(name)
            else:
                with tracer.running():
                    drawn = stack_numbers([law.sample(tracer.source) for law in laws])
            predicted.setdefault(name, []).append(drawn)
            if len(scores) < _COMPARED_DRAWS:
                seen = Vector(tuple(events[at].value for at in own))
                varies |= set() if equal(seen, Vector(tuple(observed[name]))) else {name}
    table = np.array(scores)
    return {
        name: ObservedVariable(
            table[:, own],
            _stack_if_regular(predicted[name]),
            None if name in varies else stack_numbers(observed[name]),
            own,
            _labels(ids, own),
        )
        for name, own in columns.items()
    }


def ids_of(trace: EventLog) -> list[Value]:
    """The id of each of a run's observations. Under `mem`, an address has more than the id."""
    addresses = (each.address[0] for each in trace.events if each.site.kind in _WEIGHING)
    return [each[0] if type(each) is tuple else each for each in addresses]


def _labels(ids: Sequence[Value], places: list[int]) -> list[Value] | None:
    """The second items of some ids, if all are pairs and no two are the same."""
    pairs = [ids[at] for at in places if at < len(ids) and type(ids[at]) is Vector]
    labels = [each.items()[1] for each in pairs if len(each) == 2]
    return labels if len(set(labels)) == len(places) else None


def _stack_if_regular(rows: list[Array | None]) -> Array | None:
    shapes = {None if each is None else each.shape for each in rows}
    return np.array(rows) if len(shapes) == 1 and None not in shapes else None


class _ObserveGroups:
    """Groups the observes of one variable: those with one id, or in the arms of one branch."""

    def __init__(self, model: Model) -> None:
        self.ids: dict[Position, str] = {}
        self.leaders: dict[Position, Position] = {}
        functions = (each for each in model.reached() if isinstance(each, core_tree.Fn))
        for function in (model.query.closure.node, *functions):
            if not function.position.document.library:
                for node in function.walk():
                    self._note(node)

    def _note(self, node: core_tree.Expression) -> None:
        if isinstance(node, core_tree.Observe) and isinstance(node.identifier, core_tree.Const):
            given: Value = node.identifier.value
            name = given.text if type(given) in (Keyword, Symbol) else str(given)
            if name != str(node.site.position):
                self.ids[node.site.position] = name
        elif isinstance(node, core_tree.If) and (arms := _alternatives(node)):
            for site in arms:
                self.leaders.setdefault(site.position, arms[0].position)

    def label(self, site: Site) -> str | Position:
        leader = self.leaders.get(site.position, site.position)
        return site.label or self.ids.get(site.position) or self.ids.get(leader) or leader

    def columns(self, sites: Sequence[Site]) -> dict[str, list[int]]:
        """The places of each thing's observations, by the name of its variable."""
        labels, groups = [*map(self.label, sites)], dict[object, list[int]]()
        counts = Counter(labels)
        for at, (site, label) in enumerate(zip(sites, labels, strict=True)):
            # Rows that are written out one by one have a form each.
            single = counts[label] == 1 and type(label) is not str
            groups.setdefault((site.kind, site.family) if single else label, []).append(at)
        named: dict[str, list[int]] = {}
        for key, places in groups.items():
            site = sites[places[0]]
            name = key if type(key) is str else "observed"
            if type(key) is not str and len(groups) > 1:
                name = site.name or f"{site.kind}_line_{site.position.line}"
            while name in named:
                name += "_"
            named[name] = places
        return named


def _alternatives(node: core_tree.Expression) -> list[Site]:
    """The forms that weigh in some code, if it runs no more than one of them."""
    if isinstance(node, core_tree.Observe | core_tree.Factor):
        return [node.site] if node.site.kind in _WEIGHING else []
    found = [sites for child in node.children() if (sites := _alternatives(child))]
    if isinstance(node, core_tree.If) or len(found) == 1:
        return [site for sites in found for site in sites]
    return []
