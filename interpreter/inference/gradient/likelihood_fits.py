"""What the rest of a model says of a standardised choice, fitted to the slopes seen in warm-up."""

from __future__ import annotations

import numpy as np

from ...llvm import Floats

_DRAWS_AN_ANCHOR = 2
_CLEAR = 3.0
"""A correlation counts for as much as it exceeds so many standard errors."""
_DEPENDENCE = 3
"""About how many draws of a chain are worth one independent draw."""
_FEWEST_DRAWS, _FEWEST_ENTRIES = 50, 3
"""With fewer, no weighting is fitted."""


class AnchorRegression:
    """Least squares on the anchors, for columns that have a row for each draw."""

    def __init__(self, anchors: Floats) -> None:
        self.count, self.size = anchors.shape
        self.centre = anchors.mean(0)
        self.design = np.nan_to_num(anchors - self.centre)
        self._solver = np.zeros((self.size, self.count))
        if self.size and self.count > _DRAWS_AN_ANCHOR * (self.size + 2):
            units = np.where(self.design.any(0), abs(self.design).max(0), 1.0)
            self._solver = np.linalg.pinv(self.design / units) / units[:, None]

    def residuals(self, columns: Floats) -> Floats:
        centred = columns - columns.mean(0)
        return np.asarray(centred - self.design @ (self._solver @ centred))

    def slopes(self, columns: Floats) -> Floats:
        """Each column's slopes, shrunk by the share of its fit that chance would give."""
        left = self.residuals(columns).var(0)
        chance = _DEPENDENCE * self.size / self.count * left / (columns.var(0) - left)
        kept = np.where((chance >= 0) & (chance < 1), 1 - chance, 0.0)
        return np.asarray(self._solver @ (columns - columns.mean(0)) * kept)


def fitted_likelihoods(
    regression: AnchorRegression, entries: Floats, slopes: Floats, is_chain: bool
) -> tuple[Floats, ...]:
    """`Standardised.fitted` and `weighting`, by a line through each entry's slopes.

    The ratio of sds also counts the information that is shared with other choices. In a chain that
    would be all the later entries, so there the line is a regression.
    """
    xs, growth = regression.residuals(entries), np.zeros(regression.size)
    if regression.count >= _FEWEST_DRAWS and (moving := slopes.std(0) > 0).sum() >= _FEWEST_ENTRIES:
        pair = regression.residuals(slopes[:, moving]), xs[:, moving]
        steepness, spread = (((each / each.std(0)) ** 2).mean(1, keepdims=True) for each in pair)
        growth = regression.slopes(0.5 * np.log(steepness / spread))[:, 0]
    slopes = slopes / np.exp(regression.design @ growth)[:, None]
    ys = regression.residuals(slopes)
    ratio, correlation = ys.std(0) / xs.std(0), -(xs * ys).mean(0) / ys.std(0) / xs.std(0)
    if is_chain:
        ratio *= np.maximum(correlation, 0)
    else:
        clear = np.maximum(correlation - _CLEAR / regression.count**0.5 * (1 - correlation**2), 0)
        # No more than the curvature, which an entry with heavy tails would otherwise get.
        ratio = np.minimum(ratio, ys.var(0) + clear * ratio)
    precision = np.where(slopes.any(0) & np.isfinite(ratio), ratio, 0.0)
    pulls = slopes + precision * entries
    leaning = regression.slopes(pulls)
    fitted = np.vstack([precision, pulls.mean(0) - regression.centre @ leaning, leaning])
    return fitted, np.append(-regression.centre @ growth, growth)
