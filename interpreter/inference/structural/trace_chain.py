"""A chain on the trace engine, whose kernels CPython runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from ....stdlib.distributions import Scalar
from ....stdlib.distributions.categorical import Categorical, Discrete
from ....stdlib.distributions.integers import Bernoulli, UniformDiscrete
from ....stdlib.distributions.mixture import Mixture
from ....stdlib.matrix.arrays import floats
from ....stdlib.random_processes import Restaurant
from ....stdlib.run_state import Run
from ....stdlib.values import Sequential, Value, Vector, as_key, is_lazy
from ....stdlib.weights import parts
from ...runtime.pauses import ADDRESS, CALLER, DISTRIBUTION, LOG_WEIGHT, RESUME, Pause
from ...syntax.core_tree import Site
from ..tempering.ladder import Ladder
from ..traces.trace import same_frames
from . import sweeps
from .array_values import count_shares
from .chain import MOST_ARGUMENTS
from .chain_arrays import HostedChain
from .dirichlet_atoms import ATOMS
from .replay import replay


def is_within(pause: Pause, node: Pause) -> bool:
    frame, goal = pause[CALLER], node[CALLER]
    while frame is not goal and frame is not None:
        frame = frame[1]
    return frame is goal


def labels_of(law: Any) -> Any:
    """The values of a distribution that lists them, in order."""
    kind = type(law)
    if kind is Discrete:
        return range(len(law.weights))
    if kind is Restaurant:
        return range(law.unused + 1 if law.table is None else 0)
    if kind is UniformDiscrete:
        return range(*map(int, law.parameters))
    if kind is Categorical:
        return law.values
    if kind is Bernoulli:
        return range(2)
    return (False, True) if isinstance(law, Scalar) and law.kind is bool else ()


def argument_leaves(pause: Pause) -> Iterator[Value]:
    """The arguments of the `mem` call around a choice, with vectors opened."""
    for argument in pause[ADDRESS][1] if type(pause[ADDRESS]) is tuple else ():
        is_opened = isinstance(argument, Sequential) and not is_lazy(argument)
        yield from argument if is_opened else (argument,)


class _Growing(Exception):
    """The chain needs longer arrays."""


class TraceChain(HostedChain):
    nothing = None
    has_hits = False
    outcome_of = float_of = int_of = from_float = from_int = staticmethod(lambda held: held)  # type: ignore[assignment]
    is_within = staticmethod(is_within)
    replay = replay

    def __init__(
        self, start: Callable[[Run], Pause], run: Run, sites: Mapping[Site, int], replicas: int
    ) -> None:
        super().__init__(replicas)
        self.start_run, self.run, self.source = start, run, run.random
        self.site_of_code = cache(lambda resume: sites.get(resume.site, 0))

    def new_array(self, kind: str, length: int) -> Any:
        return [0.0 if kind == "list[float]" else 0] * length

    def start(self) -> Pause:
        return self.start_run(self.run)

    def resume(self, pause: Pause, value: Value) -> Any:
        return pause[0](self.run, pause, value)

    def is_seating(self, pause: Pause) -> bool:
        return len(pause) > ATOMS

    def atom_at(self, pause: Pause, table: int) -> Value:
        return pause[ATOMS][table]

    def has_ended(self, pause: Pause) -> bool:
        return not pause[0]

    def weight_of(self, pause: Pause) -> float:
        return float(pause[3])

    def hits_of(self, pause: Pause, earlier: int) -> int:
        return earlier if type(pause[3]) is float else earlier + parts(pause[LOG_WEIGHT])[0]

    def address_of(self, pause: Pause) -> int:
        return hash(pause[1])

    def site_of(self, pause: Pause) -> int:
        return self.site_of_code(pause[0])

    def is_memoised(self, pause: Pause) -> bool:
        return type(pause[1]) is tuple

    def read_arguments(self, pause: Pause) -> int:
        leaves = [*argument_leaves(pause)][:MOST_ARGUMENTS]
        for place, leaf in enumerate(leaves):
            is_natural = type(leaf) is int and leaf >= 0
            self.arguments[place] = leaf if is_natural else -1 - abs(hash(as_key(leaf)))
        return len(leaves)

    def has_same_state(self, pause: Pause, other: Pause) -> bool:
        return pause[RESUME] is other[RESUME] and same_frames(pause[CALLER:], other[CALLER:], 6)

    def has_same_law(self, pause: Pause, other: Pause) -> bool:
        return pause[2] is other[2]

    def has_same_family(self, pause: Pause, other: Pause) -> bool:
        return (family := pause[2].family) is not None and bool(family == other[2].family)

    def draw(self, pause: Pause) -> Value:
        return pause[2].sample(self.source)

    def score(self, pause: Pause, value: Value) -> float:
        if type(score := pause[2].score(value)) is float:
            return score
        self.has_hits = True
        return float(score)

    def count_hits(self, pause: Pause, value: Value) -> int:
        return parts(pause[DISTRIBUTION].score(value))[0] if self.has_hits else 0

    def has_density(self, pause: Pause) -> bool:
        law = pause[DISTRIBUTION]
        return (
            law.is_plain if type(law) is Mixture else isinstance(law, Scalar) and not law.discrete
        )

    def can_step(self, pause: Pause, value: Value) -> bool:
        law = pause[DISTRIBUTION]
        if type(value) is int:
            return isinstance(law, Scalar | Discrete)
        is_real = type(value) is float and not law.discrete and law.family is not None
        return is_real and not self.count_hits(pause, value)

    def count_labels(self, pause: Pause) -> int:
        return len(labels_of(pause[2]))

    def label_at(self, pause: Pause, place: int) -> Value:
        return labels_of(pause[2])[place]

    def count_shares(self, pause: Pause) -> int:
        return count_shares(pause[DISTRIBUTION])

    def read_shares(self, value: Value) -> int:
        shares = floats(value).tolist() if len(value) <= len(self.portions) else []
        self.portions[: len(shares)] = shares
        return len(shares)

    def from_shares(self, count: int) -> Value:
        return Vector(tuple(self.portions[:count]))

    def is_float(self, value: Value) -> bool:
        return type(value) is float

    def is_int(self, value: Value) -> bool:
        return type(value) is int

    def is_compound(self, value: Value) -> bool:
        return value is not None and type(value) not in (float, int, bool)

    def is_same(self, value: Value, other: Value) -> bool:
        return value is other or (type(value) is int is type(other) and value == other)

    def call_on_law(self, function: Any, pause: Pause, value: Value, other: Value) -> Value:
        return function(pause[DISTRIBUTION], value, other)

    def start_tape(self) -> None:
        """Its runs keep no tape, so a mixture that needs one has only the general moves."""

    def stop_tape(self) -> int:
        return 0

    def checkpoint(self) -> None:
        """Python's own memory does not run out."""

    def mark_memory(self) -> int:
        return 0

    def free_memory(self, mark: int) -> None:
        """Python frees it."""

    def grow(self) -> None:
        raise _Growing

    def run_kernel(self, kernel: int, subject: int) -> bool:
        return bool(sweeps.KERNELS[kernel](self, subject))

    def _drive(self, driver: Callable[..., Any], *arguments: Any) -> Any:
        while True:
            try:
                return driver(self, *arguments)
            except _Growing:
                self.grow_arrays()

    def perform(self, kernel: int, subject: int = 0) -> bool:
        return bool(self._drive(sweeps.perform, kernel, subject))

    def take_sweeps(self, ladder: Ladder) -> None:
        self._drive(sweeps.take_sweeps, ladder)
