"""Random-walk steps for every back end, in the subset of Python that compiles."""

from __future__ import annotations

from ....stdlib.numeric import exp, power


def adapted_step_size(size: float, moved: bool, tries: float) -> float:
    """A size nudged towards an acceptance rate of 0.44, the best in one dimension (Roberts and
    Rosenthal, 2009). The nudges fade as the number of earlier `tries` grows."""
    return min(max(size * exp((moved - 0.44) * 2 / power(1 + tries / 10, 0.6)), 1e-100), 1e100)


def whole_step(step: float) -> int:
    """A step for an integer: rounded away from zero, so that it is symmetric and always moves."""
    return int(step) + (1 if step > 0 else -1)
