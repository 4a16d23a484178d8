"""Scoring and moving a mixture's dishes by sufficient statistics.

In an exponential family, every item's log likelihood is a fixed linear function of those of a few
items, the basis. So a run that stops after the basis scores a dish for all of them. If a dish's
floats are independent and conjugate, that takes no run, and they are drawn from conditionals.
"""

from __future__ import annotations

from ....stdlib.distributions.continuous import Beta, Normal
from ....stdlib.distributions.positive import Gamma
from ....stdlib.numeric import INF, exp, log, log1p, sqrt
from .chain import LINE, POSITIVE, Chain, Held
from .local_moves import adapt_step, draw_step, step_value
from .mixture_runs import read_mixture, serve, serve_some
from .replay import passes

_FIRST, _SECOND, _THIRD, _CHECK = 0.041873, 0.537191, -0.483077, 0.291739
"""The probes, in spreads from a site's centre."""
PASSES = 2
_LARGEST_LOG = 200.0


def _statistics(chain: Chain, place: int, x: float) -> tuple[float, float]:
    site = chain.dish_sites[place]
    if chain.supports[site] == LINE:
        offset = (x - chain.centres[site]) / chain.spreads[site]
        return offset, offset * offset
    return log(x), x if chain.supports[site] == POSITIVE else log1p(-x)


def _probe(chain: Chain, place: int, offset: float) -> float:
    site = chain.dish_sites[place]
    return chain.centres[site] + offset * chain.spreads[site]


def _run_basis(chain: Chain, table: int, draws: bool) -> bool:
    """Put in `basis_logs` the log likelihood of each item of the basis, and then the log prior."""
    if serve_some(chain, table, draws, False, chain.basis_reach) == -INF:
        return False
    for member in range(chain.basis_size):
        row = table * chain.customer_count
        chain.basis_logs[member] = chain.item_logs[row + chain.basis[member]]
    chain.basis_logs[chain.basis_size] = chain.table_priors[table]
    return True


def _add_slopes(chain: Chain, table: int, sign: float) -> None:
    """Add to `basis_logs` what the slopes say of a table's dish, apart from the constants."""
    members, width = chain.basis_size + 1, chain.table_width
    for place in range(width):
        s, t = _statistics(chain, place, chain.float_of(chain.dishes[table * width + place]))
        for member in range(members):
            at = 2 * (place * members + member)
            chain.basis_logs[member] += sign * (s * chain.slopes[at] + t * chain.slopes[at + 1])
    chain.work += width * (members + 16) / 24


def fit_slopes(chain: Chain) -> bool:
    """Find each float's two slopes for each item of the basis and for the prior, using the row
    after the tables'. Returns whether they explain another dish too."""
    table, members, width = chain.table_count, chain.basis_size + 1, chain.table_width
    slopes, logs, constants = chain.slopes, chain.basis_logs, chain.basis_constants
    for place in range(width):
        chain.dishes[table * width + place] = chain.from_float(_probe(chain, place, _FIRST))
    has_run = _run_basis(chain, table, False)
    for member in range(members):
        constants[member] = logs[member]
    for place in range(width):
        for turn in range(2):
            x = _probe(chain, place, _SECOND if turn == 0 else _THIRD)
            chain.dishes[table * width + place] = chain.from_float(x)
            has_run &= _run_basis(chain, table, False)
            for member in range(members):
                slopes[2 * (place * members + member) + turn] = logs[member] - constants[member]
        chain.dishes[table * width + place] = chain.from_float(_probe(chain, place, _FIRST))
        s0, t0 = _statistics(chain, place, _probe(chain, place, _FIRST))
        s1, t1 = _statistics(chain, place, _probe(chain, place, _SECOND))
        s2, t2 = _statistics(chain, place, _probe(chain, place, _THIRD))
        determinant = (s1 - s0) * (t2 - t0) - (s2 - s0) * (t1 - t0)
        for member in range(members):
            at = 2 * (place * members + member)
            y1, y2 = slopes[at] / determinant, slopes[at + 1] / determinant
            slopes[at] = y1 * (t2 - t0) - y2 * (t1 - t0)
            slopes[at + 1] = y2 * (s1 - s0) - y1 * (s2 - s0)
    for member in range(members):
        logs[member] = constants[member]
    _add_slopes(chain, table, -1.0)
    for member in range(members):
        constants[member] = logs[member]
    for place in range(width):
        chain.dishes[table * width + place] = chain.from_float(_probe(chain, place, _CHECK))
        has_run &= _is_proper(
            chain, place, _slope(chain, -1, place, 0), _slope(chain, -1, place, 1)
        )
    has_run &= _run_basis(chain, table, False)
    _add_slopes(chain, table, -1.0)
    for member in range(members):
        has_run &= abs(logs[member] - constants[member]) < 1e-7 * (1.0 + abs(constants[member]))
    return has_run


def _slope(chain: Chain, table: int, place: int, which: int) -> float:
    """One of a float's slopes in its conditional at a table, or for -1 in its prior."""
    size = chain.basis_size
    at, total = 2 * place * (size + 1) + which, 0.0
    for member in range(size if table >= 0 else 0):
        total += chain.basis_totals[table * size + member] * chain.slopes[at + 2 * member]
    return total + chain.slopes[at + 2 * size]


def _is_proper(chain: Chain, place: int, first: float, second: float) -> bool:
    support = chain.supports[chain.dish_sites[place]]
    is_bounded = second < 0.0 if support <= POSITIVE else second > -1.0
    return is_bounded & ((support == LINE) | (first > -1.0)) & (abs(first + second) < INF)


def _draw_floats(chain: Chain, table: int, given: int) -> None:
    """Draw a table's dish from the conditional at the `given` table, or for -1 from the prior."""
    for place in range(chain.table_width):
        first, second = _slope(chain, given, place, 0), _slope(chain, given, place, 1)
        support, source = chain.supports[chain.dish_sites[place]], chain.source
        if _is_proper(chain, place, first, second):
            if support == LINE:
                offset = -0.5 * first / second + source.normal() / sqrt(-2.0 * second)
                x = _probe(chain, place, offset)
            elif support == POSITIVE:
                x = Gamma.draw(source, first + 1.0, -second)
            else:
                x = Beta.draw(source, first + 1.0, second + 1.0)
            chain.dishes[table * chain.table_width + place] = chain.from_float(x)
    chain.work += 3 * chain.table_width


def log_prior(chain: Chain, table: int) -> float:
    """That of a dish that has been scored."""
    if not chain.is_conjugate or chain.table_priors[table] == -INF:
        return chain.table_priors[table]
    total = 0.0
    for place in range(chain.table_width):
        first, second = _slope(chain, -1, place, 0), _slope(chain, -1, place, 1)
        site = chain.dish_sites[place]
        x = chain.float_of(chain.dishes[table * chain.table_width + place])
        if chain.supports[site] == LINE:
            mean = _probe(chain, place, -0.5 * first / second)
            total += Normal.density(x, mean, chain.spreads[site] / sqrt(-2.0 * second))
        elif chain.supports[site] == POSITIVE:
            total += Gamma.density(x, first + 1.0, -second)
        else:
            total += Beta.density(x, first + 1.0, second + 1.0)
    return total


def exponentiate(chain: Chain, table: int) -> None:
    """Likelihoods are kept relative to those at the items' first tables."""
    row, logs, shifts = table * chain.customer_count, chain.item_logs, chain.shifts
    likelihoods, power = chain.likelihoods, chain.power
    for item in range(chain.customer_count):
        gain = power * (logs[row + item] - shifts[item])
        likelihoods[row + item] = exp(min(gain, _LARGEST_LOG)) if gain > -_LARGEST_LOG else 0.0
    chain.work += chain.customer_count / 4


def _extend(chain: Chain, table: int) -> None:
    """Fill in a table's row of `item_logs` from `basis_logs`."""
    count, logs, loadings = chain.customer_count, chain.item_logs, chain.loadings
    row = table * count
    for item in range(count):
        logs[row + item] = 0.0
    for member in range(chain.basis_size):
        weight, start = chain.basis_logs[member], member * count
        for item in range(count):
            logs[row + item] += weight * loadings[start + item]
    chain.work += count * chain.basis_size / 64


def score_items(chain: Chain, table: int, draws: bool) -> None:
    """Fill in a table's row of `item_logs`, for its dish or one that it draws from the prior."""
    has_run = True
    if chain.is_conjugate:
        if draws:
            _draw_floats(chain, table, -1)
        for member in range(chain.basis_size + 1):
            chain.basis_logs[member] = chain.basis_constants[member]
        _add_slopes(chain, table, 1.0)
        chain.table_priors[table] = chain.basis_logs[chain.basis_size]
        has_run = abs(chain.table_priors[table]) < INF
    elif chain.basis_size > 0:
        has_run = _run_basis(chain, table, draws)
    else:
        has_run = serve(chain, table, draws, False) > -INF
    if not has_run:
        chain.table_priors[table] = -INF
        for item in range(chain.customer_count):
            chain.item_logs[table * chain.customer_count + item] = -INF
    elif chain.basis_size > 0:
        _extend(chain, table)


def propose_choice(chain: Chain, table: int, place: int, pause: Held) -> tuple[Held, float]:
    """Another value for one of a dish's choices, and the log Jacobian, or -inf."""
    labels, site = chain.count_labels(pause), chain.dish_sites[place]
    if labels > 0:
        return chain.label_at(pause, chain.source.below(labels)), 0.0
    step = draw_step(chain, site) / sqrt(max(chain.table_weights[table], 1.0))
    return step_value(chain, pause, site, chain.dishes[table * chain.table_width + place], step)


def _log_fit(chain: Chain, table: int) -> float:
    """The log density of a table's dish and items."""
    if not _run_basis(chain, table, False):
        return -INF
    total, size = chain.table_priors[table], chain.basis_size
    for member in range(size):
        total += chain.basis_totals[table * size + member] * chain.basis_logs[member]
    return total


def _walk_dish(chain: Chain, table: int) -> None:
    width, backwards = chain.table_width, chain.source.below(2) == 1
    fit = _log_fit(chain, table)
    for turn in range(PASSES * width):
        place = width - 1 - turn % width if backwards else turn % width
        old = chain.dishes[table * width + place]
        value, stretch = propose_choice(chain, table, place, chain.dish_pauses[place])
        chain.dishes[table * width + place] = value
        new = _log_fit(chain, table) if stretch > -INF else -INF
        moved = passes(chain, new - fit + stretch)
        chain.dishes[table * width + place], fit = value if moved else old, new if moved else fit
        adapt_step(chain, chain.dish_sites[place], moved)


def move_dishes(chain: Chain) -> None:
    """Move the dish of each table that has customers, given them."""
    size, count, totals, labels = (
        chain.basis_size,
        chain.customer_count,
        chain.basis_totals,
        chain.labels,
    )
    for at in range(chain.table_count * size):
        totals[at] = 0.0
    power, loadings = chain.power, chain.loadings
    for item in range(count):
        start = labels[item] * size
        for member in range(size):
            totals[start + member] += power * loadings[member * count + item]
    chain.work += count * size / 24
    for table in range(chain.table_count):
        if chain.table_weights[table] >= 1.0:
            if chain.is_conjugate:
                _draw_floats(chain, table, table)
            else:
                _walk_dish(chain, table)
            score_items(chain, table, False)
            exponentiate(chain, table)


def try_dish(chain: Chain, index_set: int) -> bool:
    """Put in the first row of `item_logs` those of a dish from the prior."""
    return read_mixture(chain, index_set) and serve(chain, 0, True, False) > -INF
