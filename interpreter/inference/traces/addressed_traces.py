"""Traces whose choices are read and set by address (after Cusumano-Towner et al., 2019).

A choice's address is its id, or else the name that `let` gives it, or else its position. Later
choices of one address are `[address 1]`, `[address 2]` and so on.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ....stdlib.errors import LambethError, suggestion
from ....stdlib.numeric import INF
from ....stdlib.values import MISSING, Keyword, Map, Value, Vector, brief, map_of
from ...runtime.pauses import ADDRESS, DISTRIBUTION, Pause, site_of
from ..core.initial_values import as_name
from .runner import Runner
from .trace import Choice, rescored
from .trace_snapshots import FrozenTrace, generate

Values = Mapping[Value, Value]
"""Values by address, as `as_name` writes it."""


class Addresses:
    """Gives the choices of one run their addresses, in turn."""

    def __init__(self) -> None:
        self.written: dict[Value, Value] = {}
        """Each address so far, as the language writes it."""
        self._repeats: Counter[Value] = Counter()

    def add(self, identifier: Value) -> Value:
        first = key = as_name(address := identifier)
        while key in self.written:
            self._repeats[first] += 1
            key = as_name(address := Vector((identifier, self._repeats[first])))
        self.written[key] = address
        return key

    def choice_map(self, values: Values) -> Map:
        return map_of((self.written[key], value) for key, value in values.items())

    def add_choice(self, pause: Pause) -> Value:
        identifier = pause[ADDRESS][0] if type(pause[ADDRESS]) is tuple else pause[ADDRESS]
        site = site_of(pause)
        is_named = site.name and type(identifier) is str and identifier == str(site.position)
        return self.add(Keyword(site.name or "") if is_named else identifier)


@dataclass
class AddressedTrace:
    frozen: FrozenTrace
    addresses: Addresses
    drawn: set[Value] = field(default_factory=set)
    """The addresses whose values were neither given nor kept."""

    @classmethod
    def of(cls, frozen: FrozenTrace) -> AddressedTrace:
        addresses = Addresses()
        for pause, _, _ in frozen.choices:
            addresses.add_choice(pause)
        return cls(frozen, addresses)

    @property
    def is_possible(self) -> bool:
        return bool(self.frozen.log_joint > -INF)

    @cached_property
    def choices(self) -> dict[Value, Choice]:
        return dict(zip(self.addresses.written, self.frozen.choices, strict=False))

    @cached_property
    def values(self) -> dict[Value, Value]:
        return {key: choice[1] for key, choice in self.choices.items()}

    def choice_map(self, values: Values | None = None) -> Map:
        """Its values, or others for its addresses, as a map of the language."""
        return self.addresses.choice_map(self.values if values is None else values)

    def log_density(self, keys: set[Value]) -> Any:
        return sum([choice[2] for key, choice in self.choices.items() if key in keys], 0.0)

    @property
    def log_weight(self) -> Any:
        """The log joint density, less that of the choices that were drawn."""
        drawn = self.log_density(self.drawn) if self.is_possible else 0.0
        return self.frozen.log_joint - drawn

    def dropped_from(self, old: AddressedTrace) -> set[Value]:
        """The addresses of an earlier trace that this one has lost, or drawn again."""
        return {key for key in old.choices if key in self.drawn or key not in self.choices}


def by_address(choices: Value, role: str) -> dict[Value, Value]:
    if not (choices is None or isinstance(choices, Map)):
        raise LambethError(f"{role} must be a map from addresses to values, not {brief(choices)}")
    return {as_name(address): value for address, value in (choices or {}).items()}


def address_text(key: Value) -> str:
    if type(key) is tuple:
        return f"[{' '.join(map(address_text, key))}]"
    return f":{key}" if type(key) is str else brief(key)


def run_with(
    runner: Runner,
    given: Values,
    old: AddressedTrace | None = None,
    redraws: Callable[[Value, Pause], bool] = lambda key, pause: False,
) -> AddressedTrace:
    """A run in which some choices are given. Another keeps its `old` value if its family is the
    same and it is not one that `redraws` picks, and is drawn otherwise."""
    addresses, drawn, earlier = Addresses(), set(), old.choices if old else {}

    def choose(pause: Pause) -> Value:
        key, distribution = addresses.add_choice(pause), pause[DISTRIBUTION]
        if key in given:
            value = given[key]
            return float(value) if type(value) is int and not distribution.discrete else value
        if key in earlier and not (redraws(key, pause) or redraws(key, earlier[key][0])):
            before, value, score = earlier[key]
            if distribution is before[DISTRIBUTION]:
                return value
            if rescored(distribution, before[DISTRIBUTION], value, score) is not None:
                return value
        drawn.add(key)
        return MISSING

    frozen = generate(runner, runner.start(runner.run), choose)
    return AddressedTrace(frozen, addresses, drawn)


def check_all_met(given: Iterable[Value], trace: AddressedTrace) -> None:
    """A value for a choice that a finished run did not make is a mistake."""
    for key in given:
        if trace.is_possible and key not in trace.choices:
            hint = suggestion(str(key), (each for each in trace.choices if type(each) is str))
            raise LambethError(f"the run has no choice at {address_text(key)}{hint}")


def log_ratio(old: AddressedTrace, new: AddressedTrace, restored: Iterable[Value] = ()) -> Any:
    """The model's part of an MH ratio. What the new run drew, and what the move back would draw
    since it is not `restored`, cancels against the prior."""
    back = old.log_density(new.dropped_from(old).difference(restored))
    return new.log_weight - old.frozen.log_joint + back
