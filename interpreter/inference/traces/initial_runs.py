"""A first run on traces, in which the choices that `initial` names have its values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from ....stdlib.distributions import Scalar
from ....stdlib.distributions.categorical import Discrete
from ....stdlib.distributions.transformed import Affine, Truncated
from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.values import MISSING, Value, brief, realize
from ...posterior.sampled_parts import has_end
from ...runtime.pauses import ADDRESS, DISTRIBUTION, RESULT, RESUME, Mode, Pause, site_of
from ..core.initial_values import INITIAL_TRIES, as_name, impossible_start, unknown_name
from .mode_adapter import Relay
from .runner import Runner
from .trace_snapshots import FrozenTrace, generate

_LOOKS = 100
"""A name that so many runs do not meet is taken for a mistake."""


def names_of(pause: Pause) -> tuple[Value, ...]:
    """What a choice answers to: its id, the first item of an id like `[:x 3]`, and the name that
    `let` gives its value. Most particular first."""
    identifier = pause[ADDRESS][0] if type(pause[ADDRESS]) is tuple else pause[ADDRESS]
    name = as_name(identifier)
    return name, *(name[:1] if type(name) is tuple else ()), site_of(pause).name


def initial_trace(runner: Runner, initial: Mapping[Value, Value], *, strict: bool) -> FrozenTrace:
    """A run with weight, by a runner in mode SAMPLES. If `strict`, every name must be met."""
    met: set[Value] = set()
    found = None
    for attempt in range(INITIAL_TRIES):
        choose = partial(_initial_value, initial, Counter(), met)
        trace = generate(runner, runner.start(runner.run), choose)
        found = trace if trace.log_joint > -INF else found
        if found and (not strict or met.issuperset(initial)):
            return found
        if found and attempt > _LOOKS:
            raise LambethError(unknown_name(next(each for each in initial if each not in met), met))
    raise impossible_start(trace.end[RESULT])


def _initial_value(
    initial: Mapping[Value, Value], used: Counter[Value], met: set[Value], pause: Pause
) -> Value:
    """A sequence for a choice of one number gives its items to the choices of that name in turn."""
    met.update(names := names_of(pause))
    if (name := next((each for each in names if each in initial), MISSING)) is MISSING:
        return MISSING
    value, distribution = initial[name], pause[DISTRIBUTION]
    if has_end(value) and isinstance(distribution, Scalar | Truncated | Affine | Discrete):
        if used[name] >= len(items := realize(value)):
            message = f"initial has too few values for {name}: {brief(value)}"
            raise LambethError(message, site_of(pause).position)
        value, used[name] = items[used[name]], used[name] + 1
    return float(value) if type(value) is int and not distribution.discrete else value


def initial_choices(runner: Runner, initial: Mapping[Value, Value]) -> list[Value]:
    """The values of all the choices of such a run, for a runner in any mode."""
    finder = Runner(runner.model, runner.source, Mode.SAMPLES)
    with finder.running():
        return [value for _, value, _ in initial_trace(finder, initial, strict=True).choices]


def initial_path(runner: Runner, initial: Mapping[Value, Value], mode: Mode) -> list[Pause]:
    """Every pause of such a run, in a mode that draws its choices, for a particle to retrace."""
    relay = Relay(runner.model.starter(Mode.BOTH), mode, values=initial_choices(runner, initial))
    return path_from(relay.start(runner.run), lambda pause: pause[RESUME](runner.run, pause, None))


def path_from(first: Pause, resume: Callable[[Pause], Pause]) -> list[Pause]:
    path = [first]
    while path[-1][RESUME]:
        path.append(resume(path[-1]))
    return path
