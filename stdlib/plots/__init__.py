"""Plots as immutable values, which draw as figures, in a notebook and as terminal text."""

from .charts import Style, apply_style, bars, density, histogram, image, line, lines, points
from .marks import PALETTE
from .plot import Plot, animation, compose, grid
from .table import TableView
