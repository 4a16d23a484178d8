"""Sweeps of the derived moves, for one run or for a ladder of them at different powers.

A sweep keeps its progress in the chain, as it is begun again if memory or an array runs out.
"""

from __future__ import annotations

from ....stdlib.numeric import INF, power
from ..tempering.ladder import Ladder, swap_rungs
from .block_runs import find_links
from .chain import COLUMN, GHOST, JOINT, REFRESH, TRADE, Chain
from .choices import note_lowest_scores
from .collection_moves import resize, shift
from .dishes import try_dish
from .feature_sweeps import move_features
from .franchise_sweeps import assign_all
from .local_moves import (
    follow,
    move_column,
    move_jointly,
    move_one,
    move_pair,
    probe,
    redraw,
    refresh,
    remember_floats,
    seek,
    trade,
)
from .mixture_sweeps import seat_all, step_tables
from .relational_sweeps import seat_related
from .renumbering import credit_tosses
from .replay import begin_move, copy_entries
from .reseating import reseat, split_or_merge
from .subtrees import move_subtree

KERNELS = (
    redraw, move_one, move_pair, move_jointly, resize, reseat, split_or_merge, seat_all,
    step_tables, move_subtree, shift, move_column, refresh, follow, probe, seek, find_links,
    seat_related, move_features, assign_all, try_dish, trade,
)  # fmt: skip
MOVE_WORK = 6.0
"""What proposing and judging a move costs, in the choices of a run."""
GOOD_ACCEPTANCE, LEAST_SHARE = 0.12, 0.25
FIRST_POWER = 0.015
NOT_BEGUN = -1


def perform(chain: Chain, kernel: int, subject: int) -> bool:
    """Run a kernel, and free what it made unless it was accepted."""
    chain.checkpoint()
    mark = chain.mark_memory()
    begin_move(chain)
    moved = chain.run_kernel(kernel, subject)
    if not moved:
        chain.free_memory(mark)
    return moved


def _take_moves(chain: Chain) -> None:
    """Try each move about as often as its rate says."""
    while chain.move < len(chain.kernels):
        move = chain.move
        if chain.left == NOT_BEGUN:
            chain.left = int(chain.rates[move] + chain.source.uniform())
        while chain.left > 0:
            chain.work, chain.first = MOVE_WORK, NOT_BEGUN
            moved = perform(chain, chain.kernels[move], chain.subjects[move])
            chain.total_work += chain.work
            chain.tries[move] += 1.0
            chain.successes[move] += moved
            chain.moves += moved
            chain.left -= 1
            if chain.is_adapting:
                credit_tosses(chain, moved)
            # A move that has never had anything to work on is not thereby cheap.
            if chain.is_adapting & ((chain.first != NOT_BEGUN) | (chain.costs[move] > 0.0)):
                rate = max(1.0 / chain.tries[move], 0.01) if chain.costs[move] > 0.0 else 1.0
                chain.costs[move] += rate * (chain.work - chain.costs[move])
        chain.move, chain.left = move + 1, NOT_BEGUN


def _share_time(chain: Chain) -> None:
    """Give each move its share of a sweep's work, whatever one try of it costs."""
    dearest = MOVE_WORK
    for move in range(len(chain.kernels)):
        dearest = max(dearest, chain.costs[move])
    for move in range(len(chain.kernels)):
        tries, kernel = chain.shares[move] * chain.sweep_length, chain.kernels[move]
        # A jump is worth trying however seldom it is accepted, and a local move is not.
        if (kernel <= JOINT) | (kernel == COLUMN) | (kernel == TRADE):
            acceptance = (chain.successes[move] + 1.0) / (chain.tries[move] + 5.0)
            tries *= min(max(acceptance / GOOD_ACCEPTANCE, LEAST_SHARE), 1.0)
        gain = dearest / chain.costs[move] if chain.costs[move] > 0.0 else 1.0
        chain.rates[move] = tries * min(gain, 10.0 + chain.tries[move])


def log_densities(chain: Chain) -> tuple[float, float]:
    """The present run's log prior density and log likelihood."""
    prior, likelihood = 0.0, 0.0
    for at in range(chain.count + 1):
        prior += 0.0 if chain.roles[at] == GHOST else chain.scores[at]
        likelihood += chain.weights[at]
    return prior, likelihood


def store_replica(chain: Chain, replica: int) -> None:
    copy_entries(chain, (2 + replica) * chain.room, 0, chain.count + 1)
    chain.replica_counts[replica], chain.replica_powers[replica] = chain.count, chain.weighed_power


def _enter_rung(chain: Chain, ladder: Ladder) -> None:
    """Rung 0 is the top one, whose power is 1 once the annealing is over."""
    step = len(ladder.powers) - 1 - chain.rung
    chain.power = float(ladder.powers[step])
    if chain.sweeps < chain.annealing:
        chain.power *= power(FIRST_POWER, 1.0 - chain.sweeps / chain.annealing)
    if len(ladder.powers) > 1:
        replica = ladder.replicas[step]
        chain.count = chain.replica_counts[replica]
        chain.weighed_power = chain.replica_powers[replica]
        copy_entries(chain, 0, (2 + replica) * chain.room, chain.count + 1)
    if chain.has_collapsed & (chain.weighed_power != chain.power):
        chain.work = 0.0
        perform(chain, REFRESH, 1)
        chain.total_work += chain.work
    note_lowest_scores(chain)
    chain.weighed_power, chain.move, chain.left = chain.power, 0, NOT_BEGUN


def _leave_rung(chain: Chain, ladder: Ladder) -> None:
    prior, likelihood = log_densities(chain)
    if chain.rung == 0:
        chain.log_joint = prior + likelihood
        if chain.is_adapting:
            remember_floats(chain)
        if not chain.log_joint <= chain.best or chain.best == -INF:
            chain.best, chain.best_ends[0] = chain.log_joint, chain.pauses[chain.count]
    if len(ladder.powers) > 1:
        step = len(ladder.powers) - 1 - chain.rung
        ladder.likelihoods[step], ladder.hits[step] = likelihood, chain.hits[chain.count]
        store_replica(chain, ladder.replicas[step])
    chain.rung, chain.move = chain.rung - 1, NOT_BEGUN


def _write_draw(chain: Chain) -> None:
    row = chain.draw_count
    if chain.marks[chain.marked] == row:
        if chain.written + chain.count > len(chain.histories):
            chain.needed_histories = chain.written + chain.count
            chain.grow()
        for at in range(chain.count):
            pause, value, is_real = chain.pauses[at], chain.values[at], chain.roles[at] != GHOST
            if chain.has_atoms and chain.is_seating(pause):
                is_real &= chain.int_of(value) + 1 < chain.count_labels(pause)
                value = chain.atom_at(pause, value) if is_real else value
            if is_real:
                chain.histories[chain.written] = value
                chain.written += 1
        chain.stops[chain.marked] = chain.written
        chain.marked += 1
    chain.outcomes[row] = chain.outcome_of(chain.pauses[chain.count])
    chain.log_joints[row], chain.draw_count, chain.taken = chain.log_joint, row + 1, 0


def take_sweeps(chain: Chain, ladder: Ladder) -> None:
    """Take `thin` sweeps for each of the `outcomes`. A sweep ends with the top rung."""
    while chain.draw_count < len(chain.outcomes):
        while chain.taken < chain.thin:
            if chain.rung < 0:
                chain.rung = len(ladder.powers) - 1
            while chain.rung >= 0:
                if chain.move == NOT_BEGUN:
                    _enter_rung(chain, ladder)
                _take_moves(chain)
                _leave_rung(chain, ladder)
            if len(ladder.powers) > 1:
                swap_rungs(chain.source, ladder)
            if chain.is_adapting:
                _share_time(chain)
            chain.sweeps += 1
            chain.taken += 1
        chain.checkpoint()
        _write_draw(chain)
