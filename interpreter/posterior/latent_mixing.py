"""What R-hat of the results misses: the log joint density, latent choices and far-off starts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from .draws import Draws
from .ess_and_rhat import Mixing, mixing
from .kept_choices import chosen_in
from .result_parts import Array

LOG_JOINT = "the log joint density"
_LONGEST, _MOST_LATENTS = 2000, 12
_EARLY_SHARE, _FAR_BELOW, _FEWEST_LATE = 0.1, 10, 500
_STRAY_SHARE = 0.3
_FEWEST_SETTLED, _SETTLED_ESS = 100, 30
HOPELESS_R_HAT = 1.3
"""Chains that are so far apart give no sign of when they will meet."""


def log_joint_mixing(chains: Sequence[Draws]) -> Mixing | None:
    """None if the chains do not record their log joint density, or it never varies."""
    if not all("lp" in chain.extras for chain in chains):
        return None
    rows = _stacked([chain.extras["lp"] for chain in chains])
    # A constant that is kept as a running total varies by rounding.
    return mixing(rows) if np.isfinite(rows).all() and np.ptp(rows) > 1e-6 else None


def began_far_below(chain: Draws) -> bool:
    """Whether a chain's first draws are far less likely than any of the rest."""
    joints = chain.extras.get("lp", np.zeros(0))
    if not (early := int(_EARLY_SHARE * len(joints))):
        return False
    with np.errstate(invalid="ignore"):
        return bool(joints[0] < joints[early:].min() - np.ptp(joints[early:]) - _FAR_BELOW)


def began_far_off(numbers: Array) -> bool:
    """Whether a chain's first numbers lie far outside all the later ones, and add much to the
    variance."""
    early = int(_EARLY_SHARE * numbers.shape[1])
    if numbers.dtype.kind != "f" or not early or numbers.size < 2 * _FEWEST_LATE:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        squares = (numbers - np.median(numbers[:, early :: early // 50 + 1])) ** 2
        first, late = squares[:, : early // 5 + 1], squares[:, early:]
        is_stray = first.max() > _FAR_BELOW * late.max() > 0
        return bool(is_stray and squares[:, :early].sum() > _STRAY_SHARE * late.sum())


def find_settled(chains: Sequence[Draws]) -> list[int]:
    """The chains whose log joint density mixes well, at a level near the best. A chain that is far
    below the others may only be lost."""
    if not all("lp" in chain.extras and len(chain) >= _FEWEST_SETTLED for chain in chains):
        return []
    joints = _stacked([chain.extras["lp"] for chain in chains])
    if not np.isfinite(joints).all():
        return []
    means = joints.mean(1)
    near = means >= means.max() - _FAR_BELOW - 3 * joints[means.argmax()].std()
    return [at for at in np.flatnonzero(near).tolist() if _mixes_alone(joints[at])]


def have_settled_apart(numbers: Array, chains: Sequence[Draws]) -> bool:
    """Whether chains that each mix well differ widely about a number."""
    rows = [numbers[at] for at in find_settled(chains)]
    rows = [row for row in rows if row.min() == row.max() or _mixes_alone(row)]
    together = mixing(np.stack(rows)) if rows else None
    return bool(together and (together.r_hat or 1) > HOPELESS_R_HAT)


def _mixes_alone(numbers: Array) -> bool:
    found = mixing(numbers[None])
    return bool(found and found.ess > _SETTLED_ESS)


def has_run_away(chain: Draws) -> bool:
    """Whether a chain's log joint density has grown as no proper posterior's can."""
    return "lp" in chain.extras and bool(chain.extras["lp"].max(initial=0) > 1e30)


def latent_mixing(chains: Sequence[Draws], places: Sequence[int]) -> Iterator[tuple[str, Mixing]]:
    """The diagnostics of the choices in each chain's `latent_table`."""
    kept = [chain.kept.choices for chain in chains if chain.kept and len(chain.kept.rows)]
    if len(kept) < len(chains):
        return
    for column in np.moveaxis(_stacked([latent_table(each, places) for each in kept]), 2, 0):
        if found := mixing(column):
            yield "a latent choice", found


def latent_table(choices: Array, places: Sequence[int]) -> Array:
    """A row of numbers for each of some kept runs. On a graph they are those at `places` in a row
    of choices, and on traces the first of each run."""
    if choices.dtype == object:
        return np.array([*map(_first_numbers, _thinned(choices))])
    table = choices[:, np.array(places[:: len(places) // _MOST_LATENTS + 1], int)].copy()
    # An integer is kept as its bits, which read as a float near zero or as NaN.
    is_whole = ~(np.abs(table) > 1e-300).any(0)
    return np.where(is_whole, table.view(np.int64), table)


def _first_numbers(history: object) -> list[float]:
    values = [*chosen_in(history)[:_MOST_LATENTS], *[0.0] * _MOST_LATENTS][:_MOST_LATENTS]
    return [float(each) if type(each) in (bool, int, float) else 0.0 for each in values]


def _thinned(column: Array) -> Array:
    return column[:: len(column) // _LONGEST | 1]


def _stacked(columns: Sequence[Array]) -> Array:
    shortest = min(map(len, columns))
    return np.stack([_thinned(each[:shortest]) for each in columns])
