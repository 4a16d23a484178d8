"""Sweeps of a restaurant mixture, at a cost for each customer that does not grow with them.

A sweep works on a surrogate: a partition, and for each table its dish and the likelihood of every
item there. Its moves are reversible, so one run of the program then accepts or rejects them all, by
how much the surrogate's error has changed (Liu, 2001, section 9.4). For a plain mixture that is 0.
"""

from __future__ import annotations

from ....stdlib.distributions.continuous import Beta
from ....stdlib.numeric import INF, exp, lgamma, log, sqrt
from .chain import MOST_ITEMS, Chain
from .local_moves import adapt_step, draw_step, step_value
from .matching import NO_KEY
from .mixture_runs import NOT_OWNED, SEATED, read_mixture, reserve_tables, serve
from .replay import accept, consider, passes

SPARES = 3
"""So many tables with dishes from the prior stand for the new ones (Favaro and Teh, 2013)."""
INNER_MOVES = 20
_LARGEST_LOG = 200.0


def concentration(chain: Chain) -> float:
    second = chain.pauses[chain.customers[1]]
    return exp(chain.score(second, chain.from_int(1)) - chain.score(second, chain.from_int(0)))


def _score_items(chain: Chain, table: int, draws: bool) -> None:
    """Fill in a table's rows. Likelihoods are kept relative to those at the items' first tables."""
    row = table * chain.customer_count
    if serve(chain, table, draws, False) == -INF:
        chain.table_priors[table] = -INF
        for item in range(chain.customer_count):
            chain.item_logs[row + item] = -INF
    if draws:
        _exponentiate(chain, table)


def _exponentiate(chain: Chain, table: int) -> None:
    row = table * chain.customer_count
    for item in range(chain.customer_count):
        gain = chain.power * (chain.item_logs[row + item] - chain.shifts[item])
        chain.likelihoods[row + item] = (
            exp(min(gain, _LARGEST_LOG)) if gain > -_LARGEST_LOG else 0.0
        )


def draw_spare(chain: Chain, spare: int, alpha: float) -> None:
    """Give a spare's place to an unused table, with a fresh dish."""
    table = 0
    while table < chain.table_count and chain.table_weights[table] > 0.0:
        table += 1
    if table == chain.table_count:
        chain.table_count += 1
        reserve_tables(chain, chain.table_count)
    chain.spares[spare], chain.table_weights[table] = table, alpha / SPARES
    _score_items(chain, table, True)


def make_spare(chain: Chain, table: int, alpha: float) -> None:
    spare = chain.source.below(SPARES)
    chain.table_weights[chain.spares[spare]] = 0.0
    chain.spares[spare], chain.table_weights[table] = table, alpha / SPARES


def _reseat_all(chain: Chain, alpha: float) -> None:
    """Draw each customer's table given the others, in an order or its reverse."""
    source, count, weights = chain.source, chain.customer_count, chain.table_weights
    backwards, totals, likelihoods = source.below(2) == 1, chain.table_fits, chain.likelihoods
    for turn in range(count):
        item = count - 1 - turn if backwards else turn
        old, total = chain.labels[item], 0.0
        weights[old] -= 1.0
        if weights[old] == 0.0:
            make_spare(chain, old, alpha)
        for table in range(chain.table_count):
            totals[table] = total = total + weights[table] * likelihoods[table * count + item]
        point, new = source.uniform() * total, 0
        for table in range(chain.table_count - 1):
            new += totals[table] < point
        chain.labels[item] = new = new if total > 0.0 else old
        weights[new] += 1.0
        for spare in range(SPARES):
            if chain.spares[spare] == new:
                weights[new] = 1.0
                draw_spare(chain, spare, alpha)
    chain.work += count * (2 + chain.table_count) / 16


def _split_or_merge(chain: Chain, alpha: float) -> None:
    """Pick two customers. If they share a table, the second leaves for a spare with a uniform share
    of the others, who choose by likelihood. If not, the second's table joins the first's. The
    others' choices are summed out of the ratio (after Jain and Neal, 2007)."""
    source, count, weights = chain.source, chain.customer_count, chain.table_weights
    stayer, spare = source.below(count), source.below(SPARES)
    leaver = (stayer + 1 + source.below(count - 1)) % count
    home, away, share = chain.labels[stayer], chain.labels[leaver], source.uniform()
    splits = home == away
    if splits:
        away = chain.spares[spare]
    else:
        share = Beta.draw(source, weights[away], weights[home])
    here, there = home * count, away * count
    log_ratio = log(alpha) + chain.power * (
        chain.item_logs[there + leaver] - chain.item_logs[here + leaver]
    )
    product = 1.0
    for item in range(count):
        table = chain.labels[item]
        if ((table == home) | (table == away)) & (item != stayer) & (item != leaver):
            if chain.likelihoods[here + item] == 0.0:
                return
            product *= (
                1.0
                - share
                + share * chain.likelihoods[there + item] / chain.likelihoods[here + item]
            )
            if not 1e-100 < product < 1e100:
                log_ratio, product = log_ratio + log(product), 1.0
    chain.work += count / 8
    log_ratio += log(product)
    if not passes(chain, log_ratio if splits else -log_ratio):
        return
    weights[away] = 0.0 if splits else weights[away]
    for item in range(count):
        if splits & (chain.labels[item] == home) & (item != stayer):
            going = share * chain.likelihoods[there + item]
            either = going + (1.0 - share) * chain.likelihoods[here + item]
            if item == leaver or source.uniform() * either < going:
                chain.labels[item] = away
                weights[home], weights[away] = weights[home] - 1.0, weights[away] + 1.0
        elif (not splits) & (chain.labels[item] == away):
            chain.labels[item] = home
            weights[home] += 1.0
    if splits:
        draw_spare(chain, spare, alpha)
    else:
        make_spare(chain, away, alpha)


def _log_density(chain: Chain, alpha: float) -> float:
    """That of the surrogate, with no spares."""
    total, count = 0.0, chain.customer_count
    for table in range(chain.table_count):
        if chain.table_weights[table] > 0.0:
            total += log(alpha) + lgamma(chain.table_weights[table]) + chain.table_priors[table]
    for item in range(count):
        total += chain.power * chain.item_logs[chain.labels[item] * count + item]
    return total


def count_customers(chain: Chain) -> None:
    chain.sizes[0] = chain.table_count
    for table in range(chain.table_count):
        chain.table_weights[table] = 0.0
    for item in range(chain.customer_count):
        chain.table_weights[chain.labels[item]] += 1.0


def score_tables(chain: Chain) -> None:
    for table in range(chain.table_count):
        _score_items(chain, table, False)


def offer_spares(chain: Chain, alpha: float) -> None:
    """Fill in the tables' likelihoods, and add the spares."""
    count = chain.customer_count
    for item in range(count):
        chain.shifts[item] = chain.item_logs[chain.labels[item] * count + item]
    for table in range(chain.table_count):
        _exponentiate(chain, table)
    for spare in range(SPARES):
        draw_spare(chain, spare, alpha)


def replace_spare(chain: Chain, alpha: float) -> None:
    spare = chain.source.below(SPARES)
    chain.table_weights[chain.spares[spare]] = 0.0
    draw_spare(chain, spare, alpha)


def number_tables(chain: Chain) -> None:
    """Number them by their first customers, as a run will."""
    count, tables = chain.customer_count, 0
    for table in range(chain.table_count):
        chain.numbers[table] = NO_KEY
    for item in range(count):
        table = chain.labels[item]
        if chain.numbers[table] == NO_KEY:
            chain.numbers[table], chain.table_order[tables] = tables, table
            tables += 1
        chain.labels[item] = chain.numbers[table]
    chain.table_count = tables


def seat_all(chain: Chain, index_set: int) -> bool:
    """Reseat every customer several times, and split and merge tables."""
    if not read_mixture(chain, index_set) or chain.table_count > MOST_ITEMS // 2:
        return False
    source, alpha = chain.source, concentration(chain)
    count_customers(chain)
    score_tables(chain)
    before = _log_density(chain, alpha)
    if not abs(before) < INF:
        return False
    offer_spares(chain, alpha)
    for _ in range(INNER_MOVES):
        way = source.uniform()
        if way < 0.4:
            _reseat_all(chain, alpha)
        elif way < 0.85:
            _split_or_merge(chain, alpha)
        else:
            replace_spare(chain, alpha)
    for spare in range(SPARES):
        chain.table_weights[chain.spares[spare]] = 0.0
    gain = _log_density(chain, alpha) - before
    number_tables(chain)
    return consider(chain, serve(chain, SEATED, False, True) - gain)


def _fit_tables(chain: Chain) -> bool:
    """Add the likelihood of each table's customers to its entry in `table_priors`."""
    if serve(chain, SEATED, False, False) == -INF:
        return False
    row = chain.table_count * chain.customer_count
    for item in range(chain.customer_count):
        chain.table_priors[chain.labels[item]] += chain.power * chain.item_logs[row + item]
    return True


def _step_dishes(chain: Chain, place: int) -> float:
    """Propose one choice of every dish anew in one run, and accept or reject each on its own."""
    site, width, gain = 0, chain.table_width, 0.0
    while not 0 <= place - chain.offsets[site] < chain.widths[chain.row + site] or (
        chain.offsets[site] == NOT_OWNED
    ):
        site += 1
    for table in range(chain.table_count):
        at = table * width + place
        chain.old_dishes[table], pause = chain.dishes[at], chain.dish_pauses[at]
        labels, value, stretch = chain.count_labels(pause), chain.dishes[at], 0.0
        if labels > 0:
            value = chain.label_at(pause, chain.source.below(labels))
        else:
            step = draw_step(chain, site) / sqrt(chain.table_weights[table])
            value, stretch = step_value(chain, pause, site, value, step)
        chain.table_steps[table] = stretch
        chain.dishes[at] = value if stretch > -INF else chain.dishes[at]
    chain.last_edit = place
    has_run = _fit_tables(chain)
    chain.last_edit = -1
    for table in range(chain.table_count):
        change = chain.table_priors[table] - chain.table_fits[table]
        moved = has_run and passes(chain, change + chain.table_steps[table])
        if moved:
            chain.table_fits[table], gain = chain.table_priors[table], gain + change
        else:
            chain.dishes[table * width + place] = chain.old_dishes[table]
        adapt_step(chain, site, moved)
    return gain


def step_tables(chain: Chain, index_set: int) -> bool:
    """Move the dishes. That is sound if the tables' densities add up, which the last run checks."""
    if not (read_mixture(chain, index_set) and _fit_tables(chain)):
        return False
    count_customers(chain)
    for table in range(chain.table_count):
        chain.table_fits[table] = chain.table_priors[table]
    gain, backwards, width = 0.0, chain.source.below(2) == 1, chain.table_width
    for turn in range(max(2 * width, 4)):
        gain += _step_dishes(chain, width - 1 - turn % width if backwards else turn % width)
    error = serve(chain, SEATED, False, True) - gain
    return abs(error) < 1e-6 * (1.0 + abs(gain)) and accept(chain)
