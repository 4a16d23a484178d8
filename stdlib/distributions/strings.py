"""Distributions of strings."""

from __future__ import annotations

from ..errors import Unsupported
from ..numeric import INF
from ..random import Source
from ..values import Value
from .base import Distribution, define


@define("any-string")
class AnyString(Distribution):
    """The improper prior that gives every string a weight of 1. Join such strings with `str`, and
    pin them down by `=` with a known string."""

    __slots__ = ()
    name = "any-string"
    proper = False
    discrete = True

    def __init__(self) -> None:
        self.parameters = ()

    def sample(self, source: Source) -> Value:
        raise Unsupported("any-string is improper and cannot be sampled; use :ep")

    def log_density(self, value: Value) -> float:
        return 0.0 if type(value) is str else -INF
