"""Logs and observations of probabilities are worked out from their formulas near 0 and 1.

The result is a core tree of ordinary float primitives. Away from 0 and 1 it takes the log of the
float that the program computed, and only near them does it follow the rules of `logspace`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from ....stdlib import maths, numeric
from ....stdlib.core import collections, numbers
from ....stdlib.distributions import logit_families, primitives, underflow_checks
from ....stdlib.distributions.categorical import Categorical
from ....stdlib.distributions.integers import Geometric
from ....stdlib.numeric import INF
from ....stdlib.values import NUMBER_TYPES, Value, Vector
from ...syntax import core_tree
from ...syntax.core_tree import Binding, Call, Const, Expression, Local
from .carried_logs import LogCarrier, Logs
from .log_space_rules import (
    LARGEST_TERM,
    Term,
    has_carried,
    log_odds_of,
    log_of,
    may_saturate,
    spelt,
)
from .precise_powers import with_precise_powers
from .tree_rewriting import calling, flat_let, is_simple, mapped, named, primitive_called

_BINARY: dict[str, Value] = {
    "add": numbers.add,
    "sub": numbers.subtract,
    "mul": numbers.multiply,
    "div": numbers.divide,
    "min": numbers.minimum,
    "max": numbers.maximum,
    "power": numeric.power,
}
_UNARY: dict[str, Value] = {
    "sub": numbers.subtract,
    "div": numbers.divide,
    "inc": numbers.inc,
    "dec": numbers.dec,
    "sqrt": numeric.sqrt,
    "exp": numeric.exp,
    "expm1": numeric.expm1,
    "tanh": numeric.tanh,
    "erf": numeric.erf,
    "logistic": maths.inv_logit,
}
_READ = {
    (function, arity): op
    for arity, table in ((1, _UNARY), (2, _BINARY))
    for op, function in table.items()
} | {(primitives.cdf, 2): "cdf", (primitives.pdf, 2): "pdf"}
_WRITTEN: dict[str, Value] = {
    **_UNARY,
    **_BINARY,
    "log": numeric.log,
    "log1p": numeric.log1p,
    "equal": logit_families.are_equal,
    "log-sum": maths.log_sum_exp,
    "log-complement": logit_families.log_failure,
    "log-logistic": logit_families.log_logistic,
    "log-normal-cdf": logit_families.log_normal_cdf,
    "log-cdf": primitives.log_cdf,
    "log-survival": primitives.log_survival,
    "log-density": primitives.log_density,
}
_LOGS = (numeric.log, numeric.log1p, maths.logit)


def with_precise_logs(body: Expression) -> Expression:
    survey, logs = Formulas(body), Logs()
    if (carrier := survey.carrier()).recursions:
        body = carrier.with_loops_for_recursions(body)
        carrier = (survey := Formulas(body)).carrier()
    if carrier.wanted:
        body, logs = carrier.rewritten(body), carrier.logs
        survey = Formulas(body, logs)
    if survey.parts:
        body = survey.with_operands_named(body)
        body = Formulas(body, logs).rewritten(body)
    return with_precise_powers(body) if survey.probabilities else body


def _operands_in_log_space(node: Expression) -> Sequence[Expression]:
    operands = node.children()[1:]
    op = _READ.get((primitive_called(node), len(operands)))
    if op in ("power", "sqrt"):
        return operands[:1]
    return operands if op in ("add", "sub", "mul", "div", "min", "max", "inc", "dec") else ()


def _scored_distribution(node: Expression) -> Expression | None:
    if isinstance(node, core_tree.Observe):
        return node.distribution
    if isinstance(node, Call) and primitive_called(node) is primitives.log_density:
        return node.arguments[0] if len(node.arguments) == 2 else None
    return None


class Formulas:
    """The formulas of the probabilities in a body whose logs are taken."""

    def __init__(self, body: Expression, logs: Logs | None = None) -> None:
        nodes, pending = list[Expression](), [body]
        while pending:
            nodes.append(node := pending.pop())
            pending += () if isinstance(node, core_tree.Fn) else node.children()
        self.nodes, self.logs = nodes, logs or {}
        self.probabilities: list[Expression] = []
        self.definitions: dict[Expression, Expression] = {
            local: value
            for node in nodes
            if isinstance(node, core_tree.Let)
            for local, value in node.bindings
            if local and local not in self.logs
        }
        self.parts: set[Expression] = set()
        """The calls and tests whose operands a formula needs."""
        for node in nodes:
            if (scored := _scored_distribution(node)) is not None:
                self.note_chances(scored)
            elif isinstance(node, Call) and primitive_called(node) in _LOGS:
                self.formula(node)

    def carrier(self) -> LogCarrier:
        carrier = LogCarrier(self.nodes, self.resolved)
        for probability in self.probabilities:
            carrier.follow(probability, _operands_in_log_space)
        return carrier

    def resolved(self, node: Expression) -> Expression:
        while isinstance(node, core_tree.Let) or node in self.definitions:
            node = node.body if isinstance(node, core_tree.Let) else self.definitions[node]
        return node

    def note_chances(self, distribution: Expression) -> None:
        match self.resolved(distribution):
            case core_tree.If(_, then, otherwise) if not isinstance(distribution, Local):
                self.note_chances(then)
                self.note_chances(otherwise)
            case Call() as call if primitive_called(call) in logit_families.BY_ODDS:
                self.formula(call)
            case Call() as call:
                self.weights(call)

    def weights(self, call: Call) -> list[tuple[Expression, Expression]]:
        """The values and weights that are written out in a call, if one weight may saturate."""
        family = primitive_called(call)
        if family not in underflow_checks.WEIGHTED or len(call.arguments) != len(family.fields):
            return []
        holders = [call]

        def items(node: Expression, maker: Value = collections.vector) -> tuple[Expression, ...]:
            found = self.resolved(node)
            if isinstance(found, Const) and maker is collections.vector:
                return tuple(map(Const, found.value)) if type(found.value) is Vector else ()
            if not (isinstance(found, Call) and primitive_called(found) is maker):
                return ()
            holders.append(found)
            return found.arguments

        given = call.arguments[0]
        if family is not Categorical:
            pairs: list[Value] = [(core_tree.NIL, weight) for weight in items(given)]
        elif flat := items(given, collections.make_map):
            pairs = [flat[place : place + 2] for place in range(0, len(flat), 2)]
        else:
            pairs = [*map(items, items(given))]
        if any(len(pair) != 2 for pair in pairs):
            return []
        terms = [self.formula(calling(numeric.log, call, weight)) for _, weight in pairs]
        if not any(terms):
            return []
        self.parts.update(holders)
        return pairs

    def formula(self, user: Call) -> Term:
        """The term for a call's last argument if that may saturate, and otherwise None."""
        family = primitive_called(user)
        if len(user.arguments) != len(getattr(family, "fields", "x")):
            return None
        parts, steps = list[Expression]([user]), count()
        self.probabilities.append(user.arguments[-1])

        def read(node: Expression, hidden: frozenset[Expression] | None = None) -> Term:
            """In the arm of an `if`, `hidden` has the variables that are out of reach after it."""
            found, mark = self.resolved(node), len(parts)
            if isinstance(found, Const) and type(found.value) in NUMBER_TYPES:
                return float(found.value) if abs(found.value) < 1e308 else found
            if found in self.logs:
                lower, upper = self.logs[found]
                plain = (lower, ("log", found)), (upper, ("log", ("sub", 1.0, found)))
                return "carried", found, *(("if", ("equal", x, x), x, y) for x, y in plain)
            if isinstance(node, Local) and hidden is not None and node not in hidden:
                hidden = None
            parts.extend([found] if hidden is None else ())
            term = operation(found, hidden) if next(steps) < LARGEST_TERM else None
            # A complement is kept whole, to show that the weights of a mixture add up.
            if may_saturate(term) or (term and term[:2] == ("sub", 1.0)):
                return term
            del parts[mark:]
            return self.written_out(node, hidden)

        def operation(node: Expression, hidden: frozenset[Expression] | None) -> Term:
            if (
                isinstance(node, core_tree.If)
                and is_simple(node.then)
                and is_simple(node.otherwise)
            ):
                arms = node.then, node.otherwise
                bound = (local for arm in arms for each in arm.walk() for local in each.binds())
                inner = (hidden or frozenset()).union(bound)
                test = self.written_out(node.test, hidden)
                return "if", test, *(read(arm, inner) for arm in arms)
            if not isinstance(node, Call):
                return None
            op = _READ.get((primitive_called(node), len(node.arguments)))
            if op not in ("cdf", "pdf"):
                return op and spelt(op, *(read(each, hidden) for each in node.arguments))
            given = [self.written_out(each, hidden) for each in node.arguments]
            tails = "tails", ("log-cdf", *given), ("log-survival", *given)
            return tails if op == "cdf" else ("exp", ("log-density", *given))

        if not may_saturate(term := read(user.arguments[-1])):
            return None
        self.parts.update(parts)
        return term

    def written_out(self, node: Expression, hidden: frozenset[Expression] | None) -> Expression:
        """Code that works out a part of an arm again, without the arm's own variables."""
        if hidden is None:
            return node
        while isinstance(node, core_tree.Let) or node in hidden:
            node = node.body if isinstance(node, core_tree.Let) else self.definitions[node]
        return mapped(lambda child: self.written_out(child, hidden), node)

    def with_operands_named(self, node: Expression) -> Expression:
        steps: list[Binding] = []
        if node in self.parts and isinstance(node, Call):
            operands = [named(self.with_operands_named(each), steps) for each in node.arguments]
            return flat_let(steps, replace(node, arguments=tuple(operands)))
        made = mapped(self.with_operands_named, node)
        if node in self.parts and isinstance(made, core_tree.If):
            made = replace(made, test=named(made.test, steps))
        elif isinstance(made, core_tree.Observe) and isinstance(made.distribution, core_tree.Let):
            identifier = named(made.identifier, steps)
            steps += made.distribution.bindings
            made = replace(made, identifier=identifier, distribution=made.distribution.body)
        return flat_let(steps, made) if steps else made

    def rewritten(self, node: Expression) -> Expression:
        made = mapped(self.rewritten, node)
        if (scored := _scored_distribution(made)) is not None:
            steps: list[Binding] = []
            precise = self.by_odds(scored, steps)
            if isinstance(made, Call):
                return flat_let(steps, replace(made, arguments=(precise, made.arguments[1])))
            assert isinstance(made, core_tree.Observe)
            return flat_let(steps, replace(made, distribution=precise))
        if isinstance(node, Call) and primitive_called(node) in _LOGS:
            return _precise_log(node, term) if (term := self.formula(node)) else made
        if (
            isinstance(node, Call)
            and primitive_called(node) is underflow_checks.is_extreme
            and (term := self.formula(node))
            and not has_carried(term)  # The factors of a loop may themselves have been rounded.
        ):
            return Const(False)  # Fusion has brought its formula into sight.
        return made

    def by_odds(self, distribution: Expression, steps: list[Binding]) -> Expression:
        """The same distribution, given by its log odds if its probability may saturate."""
        match distribution:
            case core_tree.If(_, then, otherwise):
                then, otherwise = map(self.arm_by_odds, (then, otherwise))
                return replace(distribution, then=then, otherwise=otherwise)
            case core_tree.Let(bindings, body):
                return flat_let(bindings, self.arm_by_odds(body))
        call = self.resolved(distribution)
        if isinstance(call, Call) and (pairs := self.weights(call)):
            return self.by_log_weights(call, pairs)
        family = logit_families.BY_ODDS.get(primitive_called(call))
        if not (family and isinstance(call, Call) and (term := self.formula(call))):
            return distribution
        *others, chance = call.arguments
        plain = calling(logit_families.log_odds, call, chance)
        # Where the rules fail, the probability may be invalid, which is its own family's error.
        checked = core_tree.Let(((None, replace(call)),), replace(plain))
        found = log_odds_of(term)
        precise = _written(("if", ("equal", found, found), found, checked), call)
        choice = core_tree.If(
            calling(logit_families.is_moderate, call, chance), plain, precise, call.position
        )
        counts = [Const(1)] if primitive_called(call) is Geometric else others
        return calling(family, call, *counts, named(choice, steps))

    def by_log_weights(self, call: Call, pairs: list[tuple[Expression, Expression]]) -> Expression:
        """The same distribution, given by the logs of its weights if one is very small or large."""
        values, weights = zip(*pairs, strict=True)
        logs = [self.rewritten(calling(numeric.log, call, weight)) for weight in weights]
        other = call.arguments[-1]
        if primitive_called(call) is Categorical:
            other = calling(collections.vector, call, *values)
        steps: list[Binding] = []
        made = named(
            calling(underflow_checks.by_log_weights, call, call.callee, other, *logs), steps
        )
        precise = flat_let(steps, core_tree.If(made, made, replace(call), call.position))
        test: Expression = Const(True)
        for weight in weights:
            ordinary = calling(
                logit_families.is_between, call, Const(logit_families.EDGE), weight, Const(1e300)
            )
            test = core_tree.If(ordinary, test, Const(False), call.position)
        return core_tree.If(test, replace(call), precise, call.position)

    def arm_by_odds(self, distribution: Expression) -> Expression:
        steps: list[Binding] = []
        made = self.by_odds(distribution, steps)
        return flat_let(steps, made)


def _precise_log(call: Call, term: Term) -> Expression:
    function, (x,) = primitive_called(call), call.arguments
    if function is maths.logit:
        found = log_odds_of(term)
        precise = "if", ("equal", found, found), found, replace(call)
        test = calling(logit_families.is_moderate, call, x)
    else:
        shift = 1.0 if function is numeric.log1p else 0.0
        precise = log_of(("add", shift, term), replace(call))
        test = calling(
            logit_families.is_between, call, Const(logit_families.EDGE - shift), x, Const(INF)
        )
    return core_tree.If(test, call, _written(precise, call), call.position)


def _written(root: Term, like: Call) -> Expression:
    """A term as code that works out each part once."""

    def block(term: Term, outer: dict[Term, Expression]) -> Expression:
        steps: list[Binding] = []
        result = write(term, steps, dict(outer))
        return flat_let(steps, result)

    def write(term: Term, steps: list[Binding], done: dict[Term, Expression]) -> Expression:
        if type(term) is not tuple:
            return Const(term) if type(term) is float else named(term, steps)
        if term not in done:
            op, *operands = term
            if op == "if":
                test = write(operands[0], steps, done)
                then, otherwise = (block(arm, done) for arm in operands[1:])
                made: Expression = core_tree.If(test, then, otherwise, like.position)
            elif op == "carried":
                made = operands[0]
            elif op == "tails":
                made = calling(numeric.exp, like, write(operands[0], steps, done))
            else:
                made = calling(_WRITTEN[op], like, *(write(each, steps, done) for each in operands))
            done[term] = named(made, steps)
        return done[term]

    return block(root, {})
