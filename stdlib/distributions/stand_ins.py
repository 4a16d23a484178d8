"""Proper priors that stand in for flat ones, where an algorithm has to draw from the prior."""

from __future__ import annotations

from ..registry import Library
from ..values import Value
from .continuous import Cauchy, Flat
from .positive import HalfCauchy, HalfFlat

define = Library("clojure.core")

STAND_INS: dict[type, Value] = {Flat: Cauchy(0.0, 10.0), HalfFlat: HalfCauchy(10.0)}


@define("%flat?")
def is_flat(prior: Value) -> bool:
    return type(prior) in STAND_INS


@define("%stand-in")
def stand_in(prior: Value) -> Value:
    return STAND_INS.get(type(prior), prior)


@define("%stand-in-correction")
def correction(law: Value, drawn: float) -> float:
    return -float(law.log_density(drawn))
