"""Lazy generation: what the rest of a function demands of the result that it is waiting for.

A program may generate a whole text and only then compare it with the data. So before a call is
tabled, the rest of its caller is run on vague values, in which later choices are unknown. If every
way on is rejected unless the result occurs at some place in the data, that is the call's demand.
It is passed down to the calls that this one makes, and results that fail it are dropped at once.

A demand is only a necessary condition. The results that meet it still go through the program.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from ....stdlib.numeric import INF
from ....stdlib.values import Value
from ...syntax.core_tree import Site
from .ceilings import NO_LIMITS, AtLeast, CeilingProbe, Limits
from .horizons import Horizon, HorizonProbe
from .machine import BlockProgram, Frame
from .matching import meets
from .partial_values import (
    UNKNOWN,
    Awaited,
    Demand,
    Sketch,
    Splice,
    Vague,
)
from .probe import Probe
from .value_keys import ValueKeys

PATIENCE = 24
"""A place where looking ahead has never helped is given up after so many tries."""
IDLE_HORIZONS = 500
"""Once so many horizons in a row have cut nothing, they are sought only where there is a demand."""


class Lookahead:
    def __init__(self, program: BlockProgram, keys: ValueKeys) -> None:
        self.program = program
        self.keys = keys
        self.rejection: Site | None = None
        self._failures: Counter[Hashable] = Counter()
        self._helpful: set[Hashable] = set()
        self._accumulators: dict[Hashable, bool] = {}
        self._viable: dict[Hashable, bool] = {}
        self._floors: dict[Hashable, Vague] = {}
        self._idle_horizons = 0

    def demand_of_call(
        self, call: tuple[Value, list[Value]], frame: Frame, demand: Demand
    ) -> Demand:
        """What a frame demands of a call's result, given the demand on its function's own."""
        if self._is_given_up(frame, demand):
            return None
        extended = Probe(self.program, self.keys, self._accumulators).extension(*call)
        value = Sketch((Splice(Awaited()),), extended.empty) if extended else Awaited()
        return self._demand_at(frame, demand, value)

    def _demand_at(self, frame: Frame, demand: Demand, value: Vague) -> Demand:
        place = frame.block, demand is None
        probe = Probe(self.program, self.keys, self._accumulators)
        try:
            probe.run(frame, value, demand)
        except Exception:  # A fault may lie on a way that no run takes.
            self._failures[place] += 1
            return None
        self._helpful.add(place)
        self.rejection = probe.rejection or self.rejection
        return probe.matcher.demand()

    def horizon_of_call(
        self, frame: Frame, outer: Horizon | None, demand: Demand
    ) -> Horizon | None:
        """How much a frame can see of a call's result, on which there is a certain demand."""
        place = Horizon, frame.block, outer is None
        is_idle = demand is None and self._idle_horizons > IDLE_HORIZONS
        if is_idle or (self._failures[place] >= PATIENCE and place not in self._helpful):
            return None
        self._idle_horizons += demand is None
        try:
            found = HorizonProbe(self.program, self.keys, self._accumulators).horizon_of(
                frame, outer
            )
        except Exception:  # As in `_demand_at`.
            self._failures[place] += 1
            return None
        self._helpful.add(place)
        return found

    def cut(self, horizon: Horizon, result: Value) -> Value:
        if (seen := horizon.cut(result)) is not result:
            self._idle_horizons = 0
        return seen

    def limits_of(self, frame: Frame, value: Vague, ceiling: float) -> Limits:
        """What a frame does with a number, if its function's result has a certain ceiling."""
        place = Limits, frame.block, ceiling < INF
        if place not in self._helpful:
            self._failures[place] += 1
            # A count may pass its ceiling only late, so the tries get rarer but never stop.
            if (tries := self._failures[place]) > PATIENCE and tries & (tries - 1):
                return NO_LIMITS
        probe = self._ceiling_probe()
        try:
            limits = probe.limits_of(frame, value, is_capped=ceiling < INF)
        except Exception:  # As in `_demand_at`.
            return NO_LIMITS
        if limits.ceiling(ceiling) < INF:
            self._helpful.add(place)
            self.rejection = probe.rejection or self.rejection
        return limits

    def floor_of(self, function: Value, arguments: list[Value]) -> float:
        """A number that no result of a call is below."""
        result = self._ceiling_probe().result_of(function, arguments)
        return result.low if isinstance(result, AtLeast) else -INF

    def _ceiling_probe(self) -> CeilingProbe:
        return CeilingProbe(self.program, self.keys, self._floors)

    def is_viable(self, frame: Frame, demand: Demand) -> bool:
        """Whether a frame may escape rejection, with some value."""
        if self._is_given_up(frame, demand):
            return True
        # Frames that differ only in their counts share one answer.
        values = tuple(UNKNOWN if type(each) in (int, float) else each for each in frame.values)
        key = frame.block, demand, *map(self.keys.of, values)
        if key not in self._viable:
            self._viable[key] = (
                self._demand_at(frame._replace(values=values), demand, UNKNOWN) is None
            )
        return self._viable[key]

    def _is_given_up(self, frame: Frame, demand: Demand) -> bool:
        place = frame.block, demand is None
        return self._failures[place] >= PATIENCE and place not in self._helpful

    @staticmethod
    def allows(demand: Demand, result: Value) -> bool:
        return demand is None or any(meets(each, result) for each in demand)
