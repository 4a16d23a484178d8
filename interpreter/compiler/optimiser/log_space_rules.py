"""The rules that give the log of a probability, and of its complement, from its formula.

They work on terms, so that the core tree and the graph share them. A term is a float, a tuple of an
operation and its operands, or a leaf of the caller's own. These operations are read:

    add sub mul div power exp min max
    logistic        the probability with some log odds
    tails           the probability with one log, whose complement has the other
    carried         a value that a loop built, its log and its complement's, which may be NaN
    if pick         one of the other operands, by a leaf that is a test or a place

The rules write those too, and `log`, `log1p`, `equal`, and four more that stay in log space:
`log-sum`, `log-complement`, `log-logistic` and `log-normal-cdf`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import islice, product
from typing import Any

from ....stdlib.numeric import INF, SQRT_2, log

Term = Any
Linear = dict[Term, float]
"""A sum, as the factor of each of its terms. The constant is the factor of 1.0."""

LARGEST_TERM = 200
"""How many operations of a formula are read. What lies deeper is a leaf."""
_SLACK = 1e-15

SPELLINGS: dict[str, Callable[..., Term]] = {
    "neg": lambda x: ("mul", -1.0, x),
    "inc": lambda x: ("add", x, 1.0),
    "dec": lambda x: ("sub", x, 1.0),
    "sqrt": lambda x: ("power", x, 0.5),
    "expm1": lambda x: ("sub", ("exp", x), 1.0),
    "tanh": lambda x: ("sub", ("mul", 2.0, ("logistic", ("mul", 2.0, x))), 1.0),
    "erf": lambda x: ("sub", ("mul", 2.0, _normal_cdf(("mul", SQRT_2, x))), 1.0),
}
"""Other operations, in terms of those that are read."""


def _normal_cdf(z: Term) -> Term:
    return "tails", ("log-normal-cdf", z), ("log-normal-cdf", ("mul", -1.0, z))


def spelt(op: str, *operands: Term) -> Term:
    """The term for an operation. A difference or quotient of one operand is as in Clojure."""
    if len(operands) == 1 and op in ("sub", "div"):
        return spelt("neg", *operands) if op == "sub" else ("div", 1.0, *operands)
    return SPELLINGS[op](*operands) if op in SPELLINGS else (op, *operands)


def may_saturate(term: Term) -> bool:
    """Whether a term may round to 0 or 1, or overflow, when its leaves are ordinary."""
    match term:
        case ("exp" | "logistic" | "tails" | "carried", *_):
            return True
        case ("power", base, exponent):
            return type(exponent) is not float or abs(exponent) > 3 or may_saturate(base)
        case (_, *operands):
            return any(map(may_saturate, operands))
    return False


def has_carried(term: Term) -> bool:
    return type(term) is tuple and (term[0] == "carried" or any(map(has_carried, term[1:])))


def log_of(term: Term, otherwise: Term) -> Term:
    """The log of a term. Where a negative part makes the rules fail, the value is `otherwise`."""
    rules = _Rules()
    found = rules.log(term)
    return ("if", ("equal", found, found), found, otherwise) if rules.doubtful else found


def log_odds_of(term: Term) -> Term:
    """The log odds of a probability, or NaN where a negative part makes the rules fail."""
    rules = _Rules()
    return "sub", rules.log(term), rules.failure(term)


def _log_sum(logs: Sequence[Term]) -> Term:
    return reduce(lambda left, right: ("log-sum", left, right), logs) if logs else -INF


def _plus(left: Term, right: Term) -> Term:
    return right if left == 0.0 else left if right == 0.0 else ("add", left, right)


def _linear(*parts: tuple[Term, float]) -> Linear:
    """A sum of terms, each with a factor, with its sums and constant factors multiplied out."""
    terms: Linear = {}
    pending = [*reversed(parts)]
    while pending:
        term, factor = pending.pop()
        match term:
            case float() if abs(term) < INF:
                terms[1.0] = terms.get(1.0, 0.0) + factor * term
            case ("add" | "sub" as op, left, right):
                pending += (right, factor if op == "add" else -factor), (left, factor)
            case ("mul", float(scale), inner) | ("mul", inner, float(scale)) if _is_scale(scale):
                pending.append((inner, factor * scale))
            case ("div", inner, float(scale)) if _is_scale(scale):
                pending.append((inner, factor / scale))
            case _:
                terms[term] = terms.get(term, 0.0) + factor
    return {term: factor for term, factor in terms.items() if factor}


def _is_scale(factor: float) -> bool:
    return 0 < abs(factor) < INF


def _carried_factors(term: Term) -> list[Term]:
    match term:
        case ("carried", *_):
            return [term]
        case ("add" | "sub" | "mul", left, right):
            return _carried_factors(left) + _carried_factors(right)
    return []


def _degree(term: Term) -> int:
    """The degree of a term as a polynomial in its carried factors."""
    match term:
        case ("mul", left, right):
            return _degree(left) + _degree(right)
        case ("add" | "sub", left, right):
            return max(_degree(left), _degree(right))
    return len(_carried_factors(term))


def _given(term: Term, value: float) -> Term:
    """A term with a number in the place of its carried factors."""
    match term:
        case ("carried", *_):
            return value
        case ("add" | "sub" | "mul" as op, left, right):
            left, right = _given(left, value), _given(right, value)
            if op == "mul" and (0.0 in (left, right) or 1.0 in (left, right)):
                return 0.0 if 0.0 in (left, right) else right if left == 1.0 else left
            whole = _linear(((op, left, right), 1.0))
            return whole.get(1.0, 0.0) if whole.keys() <= {1.0} else (op, left, right)
    return term


def _log_difference(high: Term, low: Term) -> Term:
    return "if", ("equal", low, -INF), high, _plus(high, ("log-complement", ("sub", low, high)))


class _Rules:
    """They hold where no part is negative. Elsewhere they give NaN, never a wrong number."""

    def __init__(self) -> None:
        self.doubtful = False
        """Whether the log has been taken of something that may be negative."""

    def doubted(self, term: Term) -> Term:
        self.doubtful = True
        return term

    def log(self, term: Term) -> Term:
        if type(term) is float and term >= 0:
            return log(term)
        if not may_saturate(term):
            return self.doubted(("log", term))
        return self.of_sum(_linear((term, 1.0)))

    def failure(self, term: Term) -> Term:
        return self.log(1.0 - term if type(term) is float else ("sub", 1.0, term))

    def of_sum(self, terms: Linear) -> Term:
        if (split := self.of_cases(terms)) is not None:
            return split
        own = terms.pop(1.0, 0.0)
        gains = {term: factor for term, factor in terms.items() if factor > 0}
        losses = {term: -factor for term, factor in terms.items() if factor < 0}
        spare = own - sum(losses.values())
        if spare >= -_SLACK * own:
            # Each loss is taken from its own share of the constant.
            rest = [log(spare)] if spare > _SLACK * own else []
            return _log_sum(rest + self.scaled(gains, True) + self.scaled(losses, False))
        if own > 0 and not gains and (mixed := self.of_mixture(own, losses)) is not None:
            return mixed
        self.doubtful = True
        if not own and len(gains) == len(losses) == 1 and {*gains.values()} == {*losses.values()}:
            ((high, factor),), (low,) = gains.items(), losses
            # a - b is a (1 - b) - b (1 - a), whose terms are far apart in either tail.
            crossed = [
                _plus(self.of_term(one, True), self.of_term(other, False))
                for one, other in ((high, low), (low, high))
            ]
            return _plus(log(factor), _log_difference(*crossed))
        if own:
            (gains if own > 0 else losses)[1.0] = abs(own)
        return _log_difference(*(_log_sum(self.scaled(each, True)) for each in (gains, losses)))

    def of_cases(self, terms: Linear) -> Term:
        """The log of a sum in which a carried p recurs, as of p f(1) + (1 - p) f(0)."""
        shared = [each for term in terms for each in _carried_factors(term)]
        if len(shared) < 2 or len(set(shared)) > 1 or max(map(_degree, terms)) > 1:
            return None
        cases = []
        for value in (1.0, 0.0):
            case = _linear(*((_given(term, value), factor) for term, factor in terms.items()))
            if case:
                cases.append(_plus(self.of_term(shared[0], bool(value)), self.of_sum(case)))
        return _log_sum(cases)

    def scaled(self, terms: Linear, happens: bool) -> list[Term]:
        return [_plus(log(factor), self.of_term(term, happens)) for term, factor in terms.items()]

    def of_mixture(self, whole: float, terms: Linear) -> Term:
        """The log of what a mixture lacks, if its weights can be found and add up to the whole."""

        def splits(term: Term) -> list[tuple[Term, Term]]:
            match term:
                case ("mul", left, right):
                    return [(left, right), (right, left), (term, 1.0)]
            return [(term, 1.0)]

        for choice in islice(product(*map(splits, terms)), 100):
            parts = [*zip(choice, terms.values(), strict=True)]
            if not _linear(*((weight, factor) for (weight, _), factor in parts), (1.0, -whole)):
                return _log_sum([
                    _plus(log(factor), _plus(self.log(weight), self.failure(part)))
                    for (weight, part), factor in parts
                    if part != 1.0
                ])  # fmt: skip
        return None

    def of_term(self, term: Term, happens: bool) -> Term:
        """The log of a term that is not a sum, or else of its complement."""
        side = self.log if happens else self.failure
        match term if may_saturate(term) else None:
            case ("tails", lower, upper):
                return lower if happens else upper
            case ("carried", _, lower, upper):
                return self.doubted(lower if happens else upper)
            case ("logistic", odds):
                return "log-logistic", odds if happens else ("mul", -1.0, odds)
            case ("if" | "pick" as op, test, *options):
                return op, test, *map(side, options)
            case ("min" | "max" as op, left, right):
                return "min" if (op == "min") == happens else "max", side(left), side(right)
            case ("mul", left, right) if happens:
                return _plus(self.log(left), self.log(right))
            case ("mul", left, right):
                return _log_sum([self.failure(left), _plus(self.log(left), self.failure(right))])
            case ("div", top, bottom):
                return self.of_quotient(top, bottom, happens)
            case ("power", base, -1.0):
                return self.of_quotient(1.0, base, happens)
            case ("exp", power) if happens:
                return power
            case ("exp", power) if may_saturate(power):
                return self.of_complement(power, self.log(("mul", -1.0, power)))
            case ("exp", power):
                return self.doubted(("log-complement", power))
            case ("power", base, exponent):
                found = "if", ("equal", exponent, 0.0), 0.0, ("mul", exponent, self.of_base(base))
                if happens:
                    return found
                return self.of_complement(found, _plus(self.log(exponent), self.failure(base)))
        return self.log(term) if happens else self.doubted(("log", ("sub", 1.0, term)))

    def of_base(self, base: Term) -> Term:
        """The log of a base, which keeps the digits near 1 that a huge exponent magnifies."""
        match base:
            case ("sub", 1.0, lack):
                near = self.doubted(("log1p", ("mul", -1.0, lack)))
                if not may_saturate(lack):
                    return near
                return "if", ("equal", ("min", lack, 0.5), lack), near, self.log(base)
        return self.log(base)

    def of_complement(self, log_p: Term, tiny: Term) -> Term:
        """The log of 1 - p from the log of p, or `tiny` where that nearly underflows."""
        vanishes = "equal", ("mul", log_p, 1e-30), 0.0
        return self.doubted(("if", vanishes, tiny, ("log-complement", log_p)))

    def of_quotient(self, top: Term, bottom: Term, happens: bool) -> Term:
        rest = _linear((bottom, 1.0), (top, -1.0))
        if all(factor > 0 for factor in rest.values()) and not (happens and len(rest) > 2):
            odds = "sub", self.log(top), self.of_sum(rest)
            return self.of_term(("logistic", odds), happens)
        return "sub", self.log(top) if happens else self.of_sum(rest), self.log(bottom)
