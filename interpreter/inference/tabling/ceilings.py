"""How large a count may be before every run that has it is rejected.

If the size of a tree must equal 12, and no subtree has a negative size, then no call need go on
once its total has passed 12. The rest of a function is run on lower bounds to find that out. Later
calls are bounded by induction, so a term that may be negative leaves the sum with no ceiling.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import floor
from typing import Any, NamedTuple

from ....stdlib.core import collections, control
from ....stdlib.distributions.base import Distribution
from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.registry import primitive_of
from ....stdlib.values import Ratio, Sequential, Value, iterate
from ...compiler import ir
from ...runtime.functions import node_of
from .abstract_interpretation import Unconstrained
from .machine import BlockProgram, Frame, Scope
from .partial_values import GAP, UNKNOWN, Sketch, Vague, leading_items
from .probe import Probe
from .value_keys import ValueKeys

LONGEST_RANGE = 200
"""So many passes of a loop of unknown length are followed at most."""
_LARGEST, _ROUNDING = 1 << 30, 1e-6
_COUNT_LAWS = {
    *("bernoulli", "beta-binomial", "binomial", "discrete", "geometric"),
    *("negative-binomial", "negative-binomial-mean", "poisson", "poisson-log"),
}
_COUNT_LAW = Vague()
"""Any distribution of whole numbers from 0 on."""


@dataclass(frozen=True)
class AtLeast(Vague):
    """A number no less than `low`, plus the result that a frame `awaits` if it does."""

    low: int
    awaits: bool = False


class Limits(NamedTuple):
    """What the rest of a function does with a number that it is given."""

    compared: float = -INF
    """The greatest number that its own comparisons may let through."""
    added: float = INF
    """The least that it adds to the number, where it returns such a sum."""
    least: float = INF
    """The least of its other results, or infinity if it has none."""

    def ceiling(self, outer: float) -> float:
        """The greatest number that is of use, given that for the function's own result."""
        if self.least < INF and self.least <= outer:
            return INF
        return self.compared if self.added == INF else max(self.compared, outer - self.added)


NO_LIMITS = Limits(least=-INF)


def _is_number(value: Value) -> bool:
    return type(value) in (int, float, Ratio) and -_LARGEST < value < _LARGEST


def exceeds(value: Value, ceiling: float) -> bool:
    return type(value) in (int, float, Ratio) and value > ceiling + _ROUNDING


def _bound(value: Value) -> AtLeast | None:
    if isinstance(value, AtLeast):
        return value
    return AtLeast(floor(value)) if _is_number(value) else None


def _low(value: Value) -> float:
    return bound.low if (bound := _bound(value)) and not bound.awaits else -INF


def is_count_law(law: Value) -> bool:
    """Whether a distribution, or a family, has only whole numbers from 0 on."""
    return getattr(getattr(law, "example", law), "name", None) in _COUNT_LAWS


def draw_of(law: Value) -> Vague:
    """What is known of any value of a distribution."""
    if law is _COUNT_LAW or is_count_law(law):
        return AtLeast(0)
    if isinstance(law, Distribution) and getattr(law, "kind", None) is not bool:
        with suppress(LambethError):
            return _bound(law.bounds()[0]) or UNKNOWN
    return UNKNOWN


def _arithmetic(name: str, arguments: list[Value]) -> Vague | None:
    if name == "count":
        return AtLeast(0)
    if name == "sum" and len(arguments) == 1 and isinstance(arguments[0], Sketch):
        name, arguments = "+", [*arguments[0].items]
    elif name in ("inc", "dec"):
        name, arguments = "+", [*arguments, 1 if name == "inc" else -1]
    elif name == "-" and len(arguments) > 1 and all(map(_is_number, arguments[1:])):
        name, arguments = "+", [arguments[0], *(-each for each in arguments[1:])]
    bounds = [*filter(None, map(_bound, arguments))]
    if len(bounds) < len(arguments):
        return None
    awaiting = sum(each.awaits for each in bounds)
    if name == "+" and awaiting < 2:
        return AtLeast(sum(each.low for each in bounds), bool(awaiting))
    if name == "max":
        return max(bounds, key=lambda each: (each.awaits, each.low))
    if name == "min" and not awaiting:
        return min(bounds, key=lambda each: each.low)
    if name == "*" and len(bounds) == 2 and min(map(_low, bounds)) >= 0:
        return AtLeast(bounds[0].low * bounds[1].low)
    return None


class CeilingProbe(Probe):
    """An abstract run on lower bounds, which supposes that the awaited result is too large.

    `floors` holds what is known or assumed of the least result of each function.
    """

    def __init__(
        self, program: BlockProgram, keys: ValueKeys, floors: dict[Hashable, Vague]
    ) -> None:
        super().__init__(program, keys, {})
        self.floors = floors
        self.compared = -INF

    def limits_of(self, frame: Frame, value: Vague, *, is_capped: bool) -> Limits:
        """Unless the function's own result `is_capped`, any return ends the search."""
        names, values = (*frame.variables, *frame.block.parameters), (*frame.values, value)
        added = least = INF
        for result in self.returns(frame.block, dict(zip(names, values, strict=True))):
            bound = _bound(result)
            # A sum that falls would raise the ceiling of a recursive call without end.
            if not (is_capped and bound) or (bound.awaits and bound.low < 0):
                raise Unconstrained
            if bound.awaits:
                added = min(added, bound.low)
            else:
                least = min(least, bound.low)
        return Limits(self.compared, added, least)

    def result_of(self, callee: Value, arguments: list[Value]) -> Vague:
        """What is known of any result of a call that makes choices."""
        given = [x if node_of(x) else AtLeast(0) if _low(x) >= 0 else UNKNOWN for x in arguments]
        if (key := (*map(self.key, (callee, *given)),)) not in self.floors:
            # By induction: calls further down are assumed to give nothing negative.
            inner = CeilingProbe(self.program, self.keys, self.floors | {key: AtLeast(0)})
            inner.steps, low = self.steps, -INF
            with suppress(Exception):  # A fault may lie on a way that no run takes.
                low = min(map(_low, inner.returns(*inner.entry(callee, given))))
            self.floors[key], self.steps = AtLeast(int(low)) if low >= 0 else UNKNOWN, inner.steps
        return self.floors[key]

    def call(self, callee: Value, arguments: list[Value]) -> list[Value]:
        if self.is_impure(callee, arguments):
            return [self.result_of(callee, arguments)]
        if isinstance(callee, Vague) or not any(isinstance(each, Vague) for each in arguments):
            return super().call(callee, arguments)
        if (node := node_of(callee)) and callee not in self.program.generators:
            return [UNKNOWN] if node in self.calls else self.follow(callee, arguments)
        if callee in (control.is_missing, control.is_reduced) and type(arguments[0]) is AtLeast:
            return [False]
        if isinstance(callee, type) and is_count_law(callee):
            return [_COUNT_LAW]
        if callee is collections.make_range and len(arguments) == 1 and _low(*arguments) > 0:
            return [Sketch((UNKNOWN,) * min(arguments[0].low, LONGEST_RANGE) + (GAP,))]
        name = primitive.name if (primitive := primitive_of(callee)) else ""
        if name in ("==", "<", "<=", ">", ">=") and len(arguments) == 2:
            for place, true_of in enumerate(((">", ">="), ("<", "<="))):
                if self._is_above(arguments[place], arguments[1 - place]):
                    return [name in true_of]
        if bound := _arithmetic(name, arguments):
            return [bound]
        return super().call(callee, arguments)

    def equalities(self, one: Value, other: Value) -> list[bool]:
        if self._is_above(one, other) or self._is_above(other, one):
            return [False]
        return [False, True]

    def _is_above(self, total: Value, data: Value) -> bool:
        """Whether a number, or some item of a sequence, is too large for the data."""
        if isinstance(total, Sketch) and isinstance(data, Sequential):
            return any(map(self._is_above, leading_items(total), iterate(data)))
        if not (isinstance(total, AtLeast) and _is_number(data)):
            return False
        if total.awaits:
            self.compared = max(self.compared, float(data) - total.low)
        return total.awaits or total.low > data

    def successors(self, end: Any, scope: Scope) -> Iterator[tuple[ir.BasicBlock, Sequence[Value]]]:
        if isinstance(end, ir.SamplePoint):
            laws = self.evaluate(end.form.distribution, scope)
            return ((end.resume, [draw_of(each)]) for each in laws)
        return super().successors(end, scope)

    def covering(self, old: Value, new: Value) -> Value:
        one, other = _bound(old), _bound(new)
        if not (one and other) or self.same(old, new):
            return super().covering(old, new)
        if one.awaits != other.awaits or other.low < min(one.low, 0):
            return UNKNOWN
        return AtLeast(min(one.low, other.low), one.awaits)
