"""The logs of probabilities on the graph, by the rules of `log_space_rules`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cache, partial, reduce
from itertools import count
from operator import add

from ...stdlib.distributions.logit_families import log_normal_cdf
from ...stdlib.distributions.tails import log_complement
from ...stdlib.log_sum_exp import log_sum_exp
from ...stdlib.numeric import INF
from ..compiler.optimiser.log_space_rules import (
    LARGEST_TERM,
    SPELLINGS,
    Term,
    has_carried,
    log_of,
    may_saturate,
    spelt,
)
from .from_python import translate, without_jumps
from .nodes import (
    Apply,
    Constant,
    Node,
    Sum,
    apply,
    constant,
    operands_of,
    real,
    select,
)
from .rewrite import pick, replacement, substitution, total
from .running_products import running_product

_READ = {"add", "sub", "mul", "div", "power", "exp", "min", "max", *SPELLINGS}
_LONGEST_SUM = 32
_ORDINARY_LOG = 200.0
_SHORT_PRODUCT = 3
_LONGEST_PRODUCT = 10_000


def from_log_tails(lower: Node, upper: Node) -> Node:
    """The probability with a given log, in a form that also keeps the log of its complement."""
    return select(upper.equals(-INF), 1.0 - apply("exp", upper), apply("exp", lower))


def _log_tails(node: Node) -> tuple[Node, Node] | None:
    arms = operands_of("select", node)
    if arms and (test := operands_of("eq", arms[0])) and (lower := operands_of("exp", arms[2])):
        return (lower[0], test[0]) if node is from_log_tails(lower[0], test[0]) else None
    return None


def log_logistic(odds: Node, happens: bool = True) -> Node:
    """The log probability that an event with these log odds happens, or that it does not."""
    likely = odds > 0.0
    lead = select(likely, 0.0, odds) if happens else select(likely, -odds, 0.0)
    return lead - apply("log1p", apply("exp", select(likely, -odds, odds)))


def precise_log(x: Node) -> Node:
    plain = apply("log", x := real(x))
    return _written(log_of(term, plain)) if may_saturate(term := _term_of(x)) else plain


def precise_log1p(x: Node) -> Node:
    plain = apply("log1p", x := real(x))
    term = _term_of(x)
    return _written(log_of(("add", 1.0, term), plain)) if may_saturate(term) else plain


def precise_logit(p: Node) -> Node:
    return precise_log(p) - precise_log1p(-real(p))


def precise_ratio(p: Node) -> Node:
    """A probability, from its logs if it is a ratio of long products, which may both underflow."""
    if operands_of("div", p) and has_carried(_term_of(p)):
        return from_log_tails(precise_log(p), precise_log1p(-p))
    return p


def with_precise_logs(density: Node, p: Node) -> Node:
    """A density in which the logs of a probability and of its complement come from its formula."""
    logs = {apply("log", p): precise_log(p), apply("log1p", -p): precise_log1p(-p)}
    changed = {plain: precise for plain, precise in logs.items() if plain is not precise}
    if not changed:
        return density
    # The density of very many trials takes the complement itself.
    return replacement({**changed, 1.0 - p: apply("exp", precise_log1p(-p))})(density)


def _factors(product: Node) -> Counter[Node]:
    """How often each factor occurs in a product. Past a limit, a part counts as one factor."""
    factors: Counter[Node] = Counter()
    pending, steps = [product], count()
    while pending:
        node = pending.pop()
        if (parts := operands_of("mul", node)) and next(steps) < _LONGEST_PRODUCT:
            pending += parts
        else:
            factors[node] += 1
    return factors


def _log_factor(factor: Node) -> Node:
    """The log of a factor, which keeps its digits near 1."""
    log = precise_log(factor)
    match operands_of("sub", factor):
        case (Constant(value=1.0), lack):
            near = apply("log1p", -lack)
            return near if operands_of("log", log) else select(lack < 0.5, near, log)
    return log


def _log_of_sum(node: Sum) -> Node:
    """The log of a long sum. A graph has no greatest term to take out, so sums of ever higher
    powers of the terms close in on it. Those have no terms unless the plain sum is extreme."""
    term, count = node.operands
    logs, shift = precise_log(term), real(0)
    plain = apply(
        "log", node if _keeps_digits(term) else total(node.axis, apply("exp", logs), count)
    )
    is_ordinary = apply("seam", apply("abs", plain), _ORDINARY_LOG)
    for scale in (1000.0, 30.0, 1.0):
        power = apply("exp", (logs - shift) / scale)
        shift += scale * apply("log", total(node.axis, power, select(is_ordinary, 0, count)))
    return select(is_ordinary, plain, shift)


def _keeps_digits(product: Node) -> bool:
    """Whether rounding can spoil a product only by overflow or underflow."""
    return all(
        operands_of("exp", each)
        or operands_of("logistic", each)
        or not may_saturate(_term_of(each))
        for each in _factors(product)
    )


def _product_term(value: Node, log: Node, *, is_complement: bool = False) -> Term:
    logs = log, ("log-complement", log)
    return "carried", value, *(logs[::-1] if is_complement else logs)


def _term_of(root: Node) -> Term:
    steps = count()

    def read(node: Node) -> Term:
        if type(node) is Constant:
            return float(node.value)
        term = operation(node) if node.kind is float and next(steps) < LARGEST_TERM else None
        # A complement is kept whole, to show that the weights of a mixture add up.
        return term if may_saturate(term) or (term and term[:2] == ("sub", 1.0)) else node

    def operation(node: Node) -> Term:
        if tails := _log_tails(node):
            return "tails", *tails
        if odds := operands_of("logistic", node):
            return "logistic", *odds
        if type(node) is Sum and node.axis.size > _LONGEST_SUM:
            if not may_saturate(read(node.operands[0])):
                return None
            return "carried", node, _log_of_sum(node), ("log", ("sub", 1.0, node))
        if type(node) is Sum and type(size := node.operands[1]) is Constant:
            places = range(size.value)
            terms = [read(substitution({node.axis: at})(node.operands[0])) for at in places]
            return reduce(partial(spelt, "add"), terms, 0.0) if terms else None
        if product := running_product(node):
            if product.is_steady:
                powered = "power", read(product.factor), real(product.passes)
                whole = "mul", read(product.start), powered
                return ("sub", 1.0, whole) if product.is_complement else whole
            logs = total(product.axis, _log_factor(product.factor), product.passes)
            log = _log_factor(product.start) + logs
            return _product_term(node, log, is_complement=product.is_complement)
        if type(node) is not Apply:
            return None
        factors = _factors(node)
        if len(factors) <= _LONGEST_SUM and max(factors.values()) > 3:
            powers = [("power", read(each), float(times)) for each, times in factors.items()]
            return reduce(partial(spelt, "mul"), powers)
        if factors.total() > _SHORT_PRODUCT:
            logs = reduce(add, (_log_factor(each) * times for each, times in factors.items()))
            return _product_term(node, logs)
        if node.op in ("select", "pick"):
            first, *options = node.operands
            return "if" if node.op == "select" else "pick", first, *map(read, options)
        return spelt(node.op, *map(read, node.operands)) if node.op in _READ else None

    return read(root)


def _smooth(function: Callable[..., float], *inputs: Node) -> Node:
    return without_jumps(translate(function, *inputs), inputs)


_WRITTEN: dict[str, Callable[..., Node]] = {
    "if": select,
    "pick": lambda place, *options: pick(place, options),
    "equal": Node.equals,
    "tails": from_log_tails,
    "log-sum": partial(translate, log_sum_exp),
    "log-complement": partial(_smooth, log_complement),
    "log-logistic": log_logistic,
    "log-normal-cdf": partial(_smooth, log_normal_cdf),
}


def _written(root: Term) -> Node:
    @cache
    def write(term: Term) -> Node:
        match term:
            case ("log-logistic", ("mul", -1.0, odds)):
                # Both outcomes of a trial then share one exponential.
                return log_logistic(write(odds), False)
            case ("carried", value, *_):
                return write(value)
            case (op, *operands):
                return _WRITTEN.get(op, partial(apply, op))(*map(write, operands))
        return constant(term) if type(term) is float else term

    return write(root)
