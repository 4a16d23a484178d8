"""A lazy sequence that is walked once, by code that cannot pause, need not remember its items.

If a plain loop makes them and another takes them, the two become one. Either way each item is
still made once, and only when it is wanted.
"""

from __future__ import annotations

from dataclasses import replace

from ....stdlib.core import associative, collections, control, sequences
from ....stdlib.registry import Library
from ....stdlib.values import MISSING, Seq, Stream, Value, Vector
from ...syntax import core_tree
from ...syntax.core_tree import Call, Collect, Const, Expression, If, Let, Local, Loop, Recur
from ..analysis.effects import NOTHING, Effects
from .loop_recognition import as_walk
from .tree_rewriting import (
    Pauses,
    bound,
    calling,
    flat_let,
    mapped,
    named,
    primitive_called,
    tails,
    with_children,
    with_tails,
    yields,
)

_STAGES = {
    sequences.take, sequences.drop, sequences.take_nth, sequences.partition,
    sequences.partition_all, sequences.distinct, sequences.dedupe, sequences.interpose,
}  # fmt: skip
_MAKERS = _STAGES | {sequences.cycle, sequences.flatten, sequences.partition_by_keys}
"""A `Stream` that one of these gives is new."""
_WALKERS = _STAGES | {
    collections.count, collections.first, collections.last, collections.vec, collections.as_set,
    associative.into, associative.frequencies, associative.zipmap, sequences.reverse,
}  # fmt: skip
"""Primitives that walk their last argument once, and keep no reference to it."""
_LARGEST = 300
"""The most nodes in a sequence that is moved, since each move goes over all of it again."""


@Library("clojure.core", cheap=False)("%unshared")
def unshared(items: Seq) -> Seq:
    if type(items) is Stream:
        items.shared = False
    return items


class _UnfitError(Exception):
    """Two loops cannot become one."""


class SequenceFusion:
    def __init__(self, pauses: Pauses) -> None:
        self.pauses = pauses
        self.effects = Effects()

    def __call__(self, node: Expression) -> Expression:
        return self.rewrite(mapped(self, node))

    def rewrite(self, node: Expression) -> Expression:
        """A node whose children have been rewritten already."""
        if isinstance(node, If) and (loop := whole_reduction(node)) and not self.pauses(node):
            return loop
        if isinstance(node, Let):
            return self.let(node)
        if isinstance(node, Loop) and not node.sources:
            walk = as_walk(node)
            # A walk that pauses keeps all that it has read, which an endless source must not.
            return self(walk) if walk and (_is_of_data(walk) or not self.pauses(node)) else node
        places = [at for at in _walked_children(node) if _is_new(node.children()[at])]
        if not places or self.pauses(node):
            return node
        if isinstance(node, Loop) and len(node.sources) == 1 and (fused := self.fuse_loops(node)):
            return fused
        parts = [
            _mark_unshared(part) if at in places else part
            for at, part in enumerate(node.children())
        ]
        return with_children(node, parts)

    def is_pure(self, node: Expression) -> bool:
        """Whether it is a sequence that is lazy even in inference, whatever is defined later."""
        return (
            isinstance(node, Collect)
            and not node.eager
            and node.size <= _LARGEST
            and self.effects.of(node.body) is NOTHING
            and not any(isinstance(each, core_tree.Global) for each in node.walk())
            and not self.pauses(node.body)
        )

    def let(self, node: Let) -> Expression:
        """A pure sequence moves to the one place that walks it. Any other is marked where it is."""
        names, parts = [local for local, _ in node.bindings], [*node.children()]
        for at, local in enumerate(names):
            if local is None or not _is_new(parts[at]):
                continue
            users = [later for later in range(at + 1, len(parts)) if local in parts[later].free]
            if len(users) != 1 or not _walks_once(parts[users[0]], local):
                continue
            if any(map(self.pauses, parts[at + 1 : users[0] + 1])):
                continue
            if self.is_pure(parts[at]):
                parts[users[0]] = self.substitute(parts[users[0]], local, parts[at])
                parts[at] = core_tree.NIL
                names[at] = None
            else:
                parts[at] = _mark_unshared(parts[at])
        if parts == [*node.children()]:
            return node
        return flat_let([*zip(names, parts, strict=False)], parts[-1])

    def substitute(self, node: Expression, local: Local, value: Expression) -> Expression:
        if node is local or local not in node.free:
            return value if node is local else node
        return self.rewrite(mapped(lambda child: self.substitute(child, local, value), node))

    def fuse_loops(self, consumer: Loop) -> Expression | None:
        source = consumer.sources[0][1]
        before, source = (source.bindings, source.body) if isinstance(source, Let) else ((), source)
        if not self.is_pure(source := _strip_unshared(source)):
            return None
        match bound(None, source.children()[0], core_tree.NIL):
            case Let([*steps, (None, Loop() as producer)]) as making:
                if not yields(making) == yields(producer.body) == 1:
                    return None
            case _:
                return None
        try:
            step = _splice_consumer(producer.body, consumer)
        except _UnfitError:
            return None
        starts: list[core_tree.Binding] = []  # The consumer's state is still worked out first.
        state = [(local, named(start, starts)) for local, start in consumer.state]
        done = bound(None, producer.done, consumer.done)
        loop = replace(producer, state=(*state, *producer.state), body=step, done=done)
        return self.rewrite(flat_let([*starts, *before, *steps], self.rewrite(loop)))


def _splice_consumer(node: Expression, consumer: Loop) -> Expression:
    """A producer's body with the consumer's in place of its `Yield`."""
    if not yields(node):
        return with_tails(node, lambda last: _passed_over(last, consumer))
    match node:
        case Let([(None, core_tree.Yield(item))], Recur(own)):
            body = with_tails(
                consumer.body,
                lambda last: Recur((*last.arguments, *own)) if isinstance(last, Recur) else last,
            )
            return bound(consumer.sources[0][0], item, body)
        case Let([(None, If(test, then, otherwise, position))], Recur() as rest) if yields(node):
            arms = bound(None, then, rest), bound(None, otherwise, rest)
            return _splice_consumer(If(test, *arms, position), consumer)
        case Let([(local, value), *others], rest) if not yields(value):
            return bound(local, value, _splice_consumer(core_tree.let(others, rest), consumer))
        # An eager consumer's limit on endless input would count the items that were left out.
        case If(test, then, otherwise, position) if not yields(test) and not yields(consumer.body):
            return If(
                test,
                _splice_consumer(then, consumer),
                _splice_consumer(otherwise, consumer),
                position,
            )
    raise _UnfitError


def _passed_over(last: Expression, consumer: Loop) -> Expression:
    if isinstance(last, Recur):
        return Recur((*(local for local, _ in consumer.state), *last.arguments))
    return bound(None, last, consumer.done)


def whole_reduction(node: If) -> Loop | None:
    """`(reduce f xs)` starts from the first item and walks the rest. This walks xs just once."""
    match node:
        case If(
            Call(Const(collections.as_sequence), [Local() as items]),
            Let(
                [
                    (start, Call(Const(collections.first), [first_of])),
                    (others, Call(Const(collections.rest), [rest_of])),
                ],
                Loop([(total, initial)], [(item, source)], body, done) as loop,
            ),
        ) if (first_of, rest_of, initial, source) == (items, items, start, others):
            jumps = any(isinstance(last, Recur) for last in tails(node.otherwise))
            if not jumps and not (body.free | done.free) & {start, others}:
                unstarted = calling(control.is_missing, loop, total)
                body = If(unstarted, Recur((item,)), body, node.position)
                done = If(unstarted, node.otherwise, done, node.position)
                state, sources = ((total, Const(MISSING)),), ((item, items),)
                return replace(loop, state=state, sources=sources, body=body, done=done)
    return None


def _walked_children(node: Expression) -> range:
    """The places of the children that a node walks once and then forgets."""
    if isinstance(node, Loop):
        return range(len(node.state), len(node.state) + len(node.sources))
    if isinstance(node, Call) and (last := len(node.arguments)):
        called = primitive_called(node)
        if node.spread or called in _WALKERS or (called is sequences.doall and last == 1):
            return range(last, last + 1)
    return range(0)


def _walks_once(node: Expression, local: Local) -> bool:
    """Whether a variable has one use in a node, which walks it and is reached at most once."""
    parts = node.children()
    places = [at for at, part in enumerate(parts) if local in part.free]
    if len(places) != 1 or isinstance(node, core_tree.Fn):
        return False
    part = parts[places[0]]
    if part is local:
        return places[0] in _walked_children(node)
    return not (isinstance(node, Loop) and part is node.body) and _walks_once(part, local)


def _is_of_data(walk: Expression) -> bool:
    loop = next(tails(walk))
    source = loop.sources[0][1] if isinstance(loop, Loop) else None
    return isinstance(source, Const) and type(source.value) is Vector


def _is_new(node: Expression) -> bool:
    """Whether its value may be a lazy sequence that nothing else has yet."""
    if isinstance(node, Let):
        return _is_new(node.body)
    if isinstance(node, Collect):
        return not node.eager
    called = primitive_called(node)
    if called is unshared:
        return True
    return called in _MAKERS or (called is collections.make_range and len(node.children()) == 1)


def _mark_unshared(node: Value) -> Expression:
    if isinstance(node, Let):
        return Let(node.bindings, _mark_unshared(node.body))
    return calling(unshared, node, _strip_unshared(node))


def _strip_unshared(node: Expression) -> Expression:
    return node.children()[1] if primitive_called(node) is unshared else node
