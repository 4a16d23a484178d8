"""Distributions of an index whose log probabilities come from a formula, and so never underflow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import ClassVar

from ..errors import LambethError
from ..log_sum_exp import log_sum_exp
from ..numeric import INF, LOG_SQRT_2PI, exp, log, log1p
from ..values import NUMBER_TYPES, Value, Vector, realize
from .base import define
from .categorical import Discrete
from .sampling import softplus
from .tails import log_complement, log_normal_tail


class _ByLogs(Discrete):
    __slots__ = ()
    requires: ClassVar[str]

    def _weigh(self, logs: Sequence[float]) -> None:
        parameters = self.parameters
        Discrete.__init__(self, Vector(tuple(map(exp, logs))))
        self.parameters, self.logs = parameters, dict(enumerate(logs))

    def _numbers(self, items: Value) -> list[float]:
        try:
            numbers = realize(items)
        except LambethError:
            numbers = ()
        if not numbers or not all(type(each) in NUMBER_TYPES for each in numbers):
            raise self.refusal(self.requires)
        return [*map(float, numbers)]

    def support(self) -> list[int]:
        return [index for index, each in self.logs.items() if each > -INF]


@define("categorical-logit")
class CategoricalLogit(_ByLogs):
    """An index from 0, drawn in proportion to the exponentials of some logits."""

    __slots__ = ()
    name = "categorical-logit"
    fields = ("logits",)
    requires = "a sequence of logits below infinity, not all -Inf"

    def __init__(self, logits: Value) -> None:
        self.parameters = (logits,)
        numbers = self._numbers(logits)
        if not -INF < (total := log_sum_exp(*numbers)) < INF:
            raise self.refusal(self.requires)
        self._weigh([each - total for each in numbers])


class Ordinal(_ByLogs):
    """How many of some rising cutpoints lie below eta plus symmetric noise.

    `log_above(x)` is the noise's log survival function, and `log_between(start, width)` its log
    mass in an interval. Both are in the subset that `Scalar` describes.
    """

    __slots__ = ()
    fields: tuple[str, ...] = ("eta", "cutpoints")
    requires = "a finite eta and a sequence of finite cutpoints that do not fall"
    log_above: ClassVar[Callable[..., float]]
    log_between: ClassVar[Callable[..., float]]

    def __init__(self, eta: Value, cutpoints: Value) -> None:
        self.parameters = (eta, cutpoints)
        (eta,), cuts, family = self._numbers(Vector((eta,))), self._numbers(cutpoints), type(self)
        if not all(abs(each) < INF for each in (eta, *cuts)) or cuts != sorted(cuts):
            raise self.refusal(self.requires)
        inner = (family.log_between(low - eta, high - low) for low, high in pairwise(cuts))
        self._weigh([family.log_above(eta - cuts[0]), *inner, family.log_above(cuts[-1] - eta)])


@define("ordered-logistic")
class OrderedLogistic(Ordinal):
    """An index from 0: how many of some rising cutpoints lie below eta plus logistic noise."""

    __slots__ = ()
    name = "ordered-logistic"

    @staticmethod
    def log_above(x: float) -> float:
        return -softplus(x)

    @staticmethod
    def log_between(start: float, width: float) -> float:
        return log_complement(-width) - softplus(start) - softplus(-start - width)


@define("ordered-probit")
class OrderedProbit(Ordinal):
    """An index from 0: how many of some rising cutpoints lie below eta plus normal noise."""

    __slots__ = ()
    name = "ordered-probit"
    log_above = staticmethod(log_normal_tail)

    @staticmethod
    def log_between(start: float, width: float) -> float:
        middle = abs(start + 0.5 * width)
        if width * (1.0 + middle) < 1e-3:  # The tails at the two ends would cancel.
            curvature = log1p(width * width * (middle * middle - 1.0) / 24.0)
            return log(width) + curvature - 0.5 * middle * middle - LOG_SQRT_2PI
        near = log_normal_tail(middle - 0.5 * width)
        drop = log_normal_tail(middle + 0.5 * width) - near
        return near + log_complement(min(drop, -width * middle))
