"""Plots as immutable values, which draw as figures, in a notebook and as terminal text."""

from .charts import (
    Style,
    apply_style,
    band,
    bars,
    density,
    forest,
    histogram,
    image,
    line,
    lines,
    points,
    segments,
)
from .marks import PALETTE
from .plot import Plot, animation, compose, grid
from .table import TableView
