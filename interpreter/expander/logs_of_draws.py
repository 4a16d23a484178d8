"""The log of a draw of tiny shape takes one more choice: how far beyond the floats it lay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from ...stdlib.core import numbers
from ...stdlib.distributions.clamped_draws import log_complement_of_draw, log_of_draw
from ...stdlib.distributions.continuous import Beta
from ...stdlib.distributions.positive import Exponential, Gamma, InverseGamma
from ...stdlib.values import NUMBER_TYPES
from ..syntax.core_tree import Binding, Call, Const, Expression, Global, Local, Sample
from .call_rewrites import builtin_called, origin_of

_TINY_SHAPES = 0.02, 0.4
"""Above these, under a millionth of the mass is beyond the floats near 0, and near 1."""
_depths: WeakKeyDictionary[Expression, dict[bool, Local]] = WeakKeyDictionary()
"""For each draw that a `let` names, the depths that its logs have asked for, by their end."""


def offer_depths(draw: Expression) -> None:
    """Let the logs of a named draw ask for depths, which `with_depths` then binds."""
    if isinstance(draw, Sample):
        _depths[draw] = {}


def with_depths(steps: Sequence[Binding]) -> list[Binding]:
    bound: list[Binding] = []
    for local, value in steps:
        bound.append((local, value))
        if isinstance(value, Sample):
            asked = _depths.pop(value, {}).items()
            bound += ((depth, _depth_choice(value, near_one)) for near_one, depth in asked)
    return bound


def rewrite_log(call: Call) -> Expression | None:
    """`(log x)`, `(log (- 1 x))`, `(log1p (- x))` or `(logit x)`, if x is such a draw."""
    if len(call.arguments) != 1 or call.spread:
        return None
    name, (x,) = builtin_called(call), call.arguments
    match name, x:
        case "log", Call(Const(numbers.subtract), (Const(1), draw), spread=False):
            return _log(call, draw, near_one=True)
        case "log1p", Call(Const(numbers.subtract), (draw,), spread=False):
            return _log(call, draw, near_one=True)
        case "log", _:
            return _log(call, x, near_one=False)
        case "logit", Local():
            logs = [_log(call, x, near_one=each) for each in (False, True)]
            if any(logs):
                plain = (
                    replace(call, callee=Const(function), arguments=(x, Const(0.0)))
                    for function in (log_of_draw, log_complement_of_draw)
                )
                parts = tuple(log or other for log, other in zip(logs, plain, strict=True))
                return replace(call, callee=Const(numbers.subtract), arguments=parts)
    return None


def _log(call: Call, x: Expression, *, near_one: bool) -> Expression | None:
    draw = origin_of(x)
    if not isinstance(draw, Sample) or not _tiny_shape(draw, near_one):
        return None
    depth: Expression
    if draw is x:
        depth = _depth_choice(draw, near_one)
    elif draw in _depths:
        depth = _depths[draw].setdefault(near_one, Local("depth"))
    else:
        return None
    function = log_complement_of_draw if near_one else log_of_draw
    return replace(call, callee=Const(function), arguments=(x, depth))


def _tiny_shape(draw: Sample, near_one: bool) -> Const | Global | None:
    """The shape that rules one end of a draw, if it is known to be tiny."""
    families = (Beta,) if near_one else (Beta, Gamma, InverseGamma)
    match origin_of(draw.distribution):
        case Call(Const(family), (_, _) as parameters, spread=False) if any(
            family is each for each in families
        ):
            match shape := origin_of(parameters[near_one]):
                case Const(value):
                    pass
                case Global(var) if var.bound:
                    value = var.value
                case _:
                    return None
            if type(value) in NUMBER_TYPES and 0 < value < _TINY_SHAPES[near_one]:
                return shape
    return None


def _depth_choice(draw: Sample, near_one: bool) -> Sample:
    shape, position = _tiny_shape(draw, near_one), draw.site.position
    assert shape
    site = replace(draw.site, name=None, label=None)
    law = Call(Const(Exponential), (replace(shape),), position)
    return Sample(site, Const(f"{position} depth {near_one:d}"), law)
