"""Whether `nuts` suits a graph, judged without compiling it."""

from __future__ import annotations

from math import prod

from ....stdlib.errors import Unsupported
from ...graph.factors import flatten, of_kind
from ...graph.nodes import Recurrence
from ...graph.rewrite import stores_read
from ...graph.statements import Choice, Graph
from .log_joint import LogJoint
from .marginalisation import marginalise

MANY_VALUES, LONGEST_SUM = 50, 100_000
LONG_CHAIN = 50


def objection(graph: Graph) -> str | None:
    """Why `nuts` would be a poor choice, or None if it is a good one."""
    if all(choice.kind is not float for choice in graph.choices):
        return "no choice is continuous"
    try:
        joint = LogJoint(graph)
    except Unsupported:
        return "point masses compete with densities"
    if joint.jumps.statements:
        return "the density may jump"
    if slow := next((each for each in joint.discrete if _is_slow_to_sum(each, joint)), None):
        return f"summing out a discrete choice would be slow ({slow.site.position})"
    if left := marginalise(joint)[1]:
        return f"a discrete choice cannot be summed out ({left[-1].site.position})"
    return None


def steps_a_state(graph: Graph) -> bool:
    """Whether a long loop's discrete choices step a state, so that each affects all after it."""
    states = (each.statement for each in of_kind(flatten(graph.body), Recurrence))
    return any(
        isinstance(store, Choice) and store.kind is not float and store.plates == state.axes
        for state in states
        if state.shape[-1] > LONG_CHAIN
        for store in stores_read([state.step])
    )


def _is_slow_to_sum(choice: Choice, joint: LogJoint) -> bool:
    """As for a change point in a long series, where each value needs a pass over all the data."""
    work = most_values = 0.0
    for term in joint.terms:
        if choice in (stores := stores_read([term.node])):
            # Choices that every row shares are summed one inside another.
            shared = (x for x in joint.discrete if x in stores and x is not choice and not x.shape)
            values = choice.count * prod(each.count for each in shared)
            work += values * prod(axis.size for axis in term.axes) / prod(choice.shape)
            most_values = max(most_values, values)
    return most_values >= MANY_VALUES and work > LONGEST_SUM
