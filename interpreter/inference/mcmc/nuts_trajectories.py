"""The No-U-Turn sampler's transitions, in the native subset.

After Hoffman and Gelman (2014), with the multinomial choice of Betancourt (2017). The tree is built
leaf by leaf, and finished subtrees wait on a stack, as the digits of a binary counter do. The chain
moves in whitened coordinates, where the metric is the identity. A step that changes the energy too
much is taken again in smaller pieces, after Bou-Rabee, Carpenter, Kleppe and Liu, "The
Within-Orbit Adaptive Leapfrog No-U-Turn Sampler", 2025.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ....stdlib.numeric import INF, exp, log, sqrt
from ...llvm import Floats, Ints, NativeSource, jit
from ..gradient.simd_vectors import add_scaled, copy, dot, joined_straight, multiply

DIVERGENCE = 1000.0
"""An error in the energy that ends a trajectory."""
_MOST_PIECES = 256

# The chain's `numbers`.
LOG_DENSITY, STEP, LEAST_STEP, TARGET, TUNED, SHORTFALL, LOG_ANCHOR, LOG_AVERAGE, RANK = range(9)
NUMBERS = RANK + 1
STATISTICS = {
    "lp": float, "energy": float, "acceptance_rate": float,
    "tree_depth": int, "n_steps": int, "diverging": bool,
}  # fmt: skip
"""Of each draw, by the names that ArviZ looks for."""
_ACCEPTANCE, _DIVERGENT = map([*STATISTICS].index, ("acceptance_rate", "diverging"))


class NUTSState(NamedTuple):
    """A point is a whitened position followed by its gradient. Vectors are padded with zeros."""

    size: int
    max_depth: int
    numbers: Floats
    point: Floats
    scales: Floats
    directions: Floats
    stretches: Floats
    """The position is `scales` times the whitened one, stretched along `RANK` directions."""
    position: Floats
    gradient: Floats
    ends: Floats
    """Room for three points, each followed by a momentum."""
    stack: Floats
    """Room for the first, last and total momentum of a subtree of each depth."""
    memory: Floats


class NUTSRoutines(NamedTuple):
    density: Callable[[Floats, Floats, Floats], float]
    record: Callable[[Floats, Floats, NativeSource, Floats], float]
    sweep: Callable[[Floats, Floats, NativeSource], bool]
    """Updates the discrete choices, and says whether there are any."""
    walks: int
    """How many random-walk steps go with each trajectory."""
    watched: Ints
    """Places in the memory that warm-up learns from."""
    tolerance: float
    """How far the energy may range within a step before the step is split."""
    spare: Floats
    """Room for a point and its momentum."""


def _stretch(chain: NUTSState, target: Floats, source: Floats) -> None:
    width = len(target)
    copy(target, source)
    for each in range(int(chain.numbers[RANK])):
        direction = chain.directions[each * width : (each + 1) * width]
        add_scaled(target, chain.stretches[each] * dot(direction, source), direction)


def _locate(chain: NUTSState, point: Floats) -> None:
    _stretch(chain, chain.position, point)
    multiply(chain.position, chain.position, chain.scales)


def _evaluate(chain: NUTSState, model: NUTSRoutines, point: Floats) -> float:
    width = len(chain.position)
    _locate(chain, point)
    value = model.density(chain.position, chain.gradient, chain.memory)
    if not dot(chain.gradient, chain.gradient) < INF:
        # Any force that depends on the position alone keeps the sampler exact.
        for place in range(chain.size):
            if not abs(chain.gradient[place]) < INF:
                chain.gradient[place] = 0.0
    multiply(chain.position, chain.gradient, chain.scales)
    _stretch(chain, point[width : 2 * width], chain.position)
    return value


def _leapfrog(
    chain: NUTSState, model: NUTSRoutines, end: Floats, step: float
) -> tuple[float, float]:
    """The log density and the energy after one step."""
    width = len(chain.position)
    slope, momentum = end[width : 2 * width], end[2 * width : 3 * width]
    add_scaled(momentum, 0.5 * step, slope)
    add_scaled(end[:width], step, momentum)
    value = _evaluate(chain, model, end)
    add_scaled(momentum, 0.5 * step, slope)
    energy = 0.5 * dot(momentum, momentum) - value
    return value, energy if abs(energy) < INF else INF


def _in_pieces(
    chain: NUTSState, model: NUTSRoutines, end: Floats, step: float, pieces: int, energy: float
) -> tuple[float, float, int, bool]:
    """The log density and the energy after a step in equal pieces, how many were taken, and whether
    the energy kept within the tolerance."""
    value, lowest, highest, taken = 0.0, energy, energy, 0
    while taken < pieces and highest - lowest <= model.tolerance:
        value, energy = _leapfrog(chain, model, end, step / pieces)
        lowest, highest, taken = min(lowest, energy), max(highest, energy), taken + 1
    return value, energy, taken, highest - lowest <= model.tolerance


def _step(
    chain: NUTSState, model: NUTSRoutines, end: Floats, step: float, before: float
) -> tuple[float, float, int, bool]:
    """A step in the fewest pieces that keep the energy. Gives the log density, the energy
    (infinite if no pieces will do), the count of gradients, and whether the step is reversible."""
    copy(model.spare, end)
    value, energy, gradients, pieces, kept = 0.0, INF, 0, 1, False
    while not kept:
        value, energy, taken, kept = _in_pieces(chain, model, end, step, pieces, before)
        gradients += taken
        if not kept:
            if pieces == _MOST_PIECES:
                return value, INF, gradients, False
            copy(end, model.spare)
            pieces *= 2
    kept = False
    while pieces > 1 and not kept:
        pieces //= 2
        copy(model.spare, end)
        _, _, taken, kept = _in_pieces(chain, model, model.spare, -step, pieces, energy)
        gradients += taken
    return value, energy, gradients, not kept


def _launch(chain: NUTSState, source: NativeSource) -> float:
    """Put the first end at the chain's point with a fresh momentum, and give the energy."""
    width = len(chain.position)
    momentum = chain.ends[2 * width : 3 * width]
    momentum[:] = 0.0
    for place in range(chain.size):
        momentum[place] = source.normal()
    copy(chain.ends[: 2 * width], chain.point)
    return float(0.5 * dot(momentum, momentum) - chain.numbers[LOG_DENSITY])


def _subtree(chain: NUTSState, depth: int) -> tuple[Floats, Floats, Floats]:
    width = len(chain.position)
    row = chain.stack[3 * depth * width :]
    return row[:width], row[width : 2 * width], row[2 * width : 3 * width]


def _pushed(chain: NUTSState, momentum: Floats, leaf: int) -> int:
    """Add a leaf to the stack, joining subtrees of equal depth. Gives the depth of two that make
    a U-turn, or else -1."""
    first, total, depth = momentum, momentum, 0
    while leaf >> depth & 1:
        waiting = _subtree(chain, depth)
        if not joined_straight(waiting, (first, momentum, total)):
            return depth
        first, total, depth = waiting[0], waiting[2], depth + 1
    made = _subtree(chain, depth)
    copy(made[0], first)
    copy(made[1], momentum)
    copy(made[2], total)
    return -1


def _transition(
    chain: NUTSState, model: NUTSRoutines, source: NativeSource, statistics: Floats
) -> None:
    width, numbers = len(chain.position), chain.numbers
    start = _launch(chain, source)
    near, far = chain.ends[: 3 * width], chain.ends[3 * width : 6 * width]
    candidate = chain.ends[6 * width : 8 * width]
    copy(far, near)
    _pushed(chain, near[2 * width :], 0)
    step, energy, weight, acceptance = numbers[STEP], start, 1.0, 0.0
    depth, leaves, gradients, turn, divergent, reversible = 0, 1, 0, -1, False, True
    reached, far_energy = start, start
    while turn < 0 and depth < chain.max_depth:
        if source.uniform() < 0.5:
            near, far, step = far, near, -step
            reached, far_energy = far_energy, reached
            whole = _subtree(chain, depth)
            copy(whole[0], far[2 * width :])
            copy(whole[1], near[2 * width :])
        added, chosen_value, chosen_energy = 0.0, 0.0, 0.0
        while turn < 0 and leaves < 2 << depth and reversible and not divergent:
            value, reached, taken, reversible = _step(chain, model, near, step, reached)
            gradients += taken
            share = exp(min(start - reached, 600.0))
            added += share
            acceptance += min(share, 1.0)
            if source.uniform() * added < share:
                chosen_value, chosen_energy = value, reached
                copy(candidate, near)
            divergent = reached - start > DIVERGENCE
            turn = _pushed(chain, near[2 * width :], leaves)
            leaves += 1
        if divergent or not reversible or 0 <= turn < depth:
            break
        if source.uniform() * weight < added:
            numbers[LOG_DENSITY], energy = chosen_value, chosen_energy
            copy(chain.point, candidate)
        weight += added
        depth += 1
    if divergent and model.walks:
        # A jump changes the energy but not the speed, which soars when the integrator fails.
        divergent = not dot(near[2 * width :], near[2 * width :]) < DIVERGENCE + 2 * chain.size
    statistics[0], statistics[1] = numbers[LOG_DENSITY], energy
    statistics[2], statistics[3] = acceptance / (leaves - 1), depth
    statistics[4], statistics[5] = gradients, divergent


def _walk(chain: NUTSState, model: NUTSRoutines, source: NativeSource) -> None:
    """A Metropolis step along one axis, which can cross a jump that trajectories bounce off."""
    proposal = chain.ends[: len(chain.point)]
    copy(proposal, chain.point)
    proposal[source.below(chain.size)] += source.normal() * exp(1.0 + source.normal())
    value = _evaluate(chain, model, proposal)
    if log(source.uniform()) + chain.numbers[LOG_DENSITY] < value < INF:
        chain.numbers[LOG_DENSITY] = value
        copy(chain.point, proposal)


def _tune(numbers: Floats, acceptance: float) -> None:
    """Nesterov's dual averaging, of the log step size."""
    count = numbers[TUNED] = numbers[TUNED] + 1.0
    numbers[SHORTFALL] += (numbers[TARGET] - acceptance - numbers[SHORTFALL]) / (count + 10.0)
    log_step = numbers[LOG_ANCHOR] - 10.0 * sqrt(count) * numbers[SHORTFALL]
    numbers[STEP] = max(exp(log_step), numbers[LEAST_STEP])
    numbers[LOG_AVERAGE] += (log(numbers[STEP]) - numbers[LOG_AVERAGE]) * count**-0.75


def _restart(chain: NUTSState, model: NUTSRoutines, source: NativeSource) -> None:
    """Under a new metric, find a step size at which half of all single steps are accepted."""
    numbers, step, growing = chain.numbers, chain.numbers[STEP], False
    for attempt in range(60):
        start = _launch(chain, source)
        easy = _leapfrog(chain, model, chain.ends, step)[1] - start < 0.7
        growing = easy if attempt == 0 else growing
        if easy != growing:
            break
        step *= 2.0 if easy else 0.5
    numbers[STEP] = max(0.5 * step if growing else step, numbers[LEAST_STEP])
    numbers[LOG_ANCHOR] = numbers[LOG_AVERAGE] = log(numbers[STEP])
    numbers[SHORTFALL] = 0.0


@jit
def run(
    chain: NUTSState,
    model: NUTSRoutines,
    source: NativeSource,
    count: int,
    thin: int,
    tuning: bool,
    rows: Floats,
) -> None:
    """Fill a row for each of `count` draws with the `STATISTICS`. Then come the position, its
    gradient and what is watched, if `tuning`, and else the log Jacobian and the model's record."""
    width, length = len(chain.position), len(rows) // count
    if tuning and chain.numbers[TUNED] == 0:
        chain.numbers[LOG_DENSITY] = _evaluate(chain, model, chain.point)
        _restart(chain, model, source)
    for draw in range(count):
        row, divergent = rows[draw * length : (draw + 1) * length], 0.0
        for _ in range(thin):
            _locate(chain, chain.point)
            if model.sweep(chain.position, chain.memory, source):
                chain.numbers[LOG_DENSITY] = _evaluate(chain, model, chain.point)
            for _ in range(model.walks):
                _walk(chain, model, source)
            _transition(chain, model, source, row)
            divergent = row[_DIVERGENT] = max(divergent, row[_DIVERGENT])
        _locate(chain, chain.point)
        rest = row[_DIVERGENT + 1 :]
        if tuning:
            _tune(chain.numbers, row[_ACCEPTANCE])
            model.density(chain.position, rest[width:], chain.memory)
            copy(rest[:width], chain.position)
            for place in range(len(model.watched)):
                rest[2 * width + place] = chain.memory[model.watched[place]]
        else:
            rest[0] = model.record(chain.position, chain.memory, source, rest[1:])
