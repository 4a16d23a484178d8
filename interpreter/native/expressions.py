"""Machine code for the operands and instructions of one region."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from ...stdlib.core import collections
from ...stdlib.errors import Document, Position
from ...stdlib.mem_and_store import enter_memo
from ...stdlib.registry import primitive_of
from ...stdlib.values import Keyword
from ..compiler import ir
from ..compiler.optimiser import scalar_replacement
from ..compiler.optimiser.tree_rewriting import primitive_called
from ..llvm import Builder, Value, Variable, call
from ..llvm.builder import LLVMModule
from ..runtime.functions import CodeOrigin
from ..runtime.pauses import Mode
from ..syntax import core_tree
from ..syntax.core_tree import Call, Clause, Const, Expression, Fn, Inlined, Local, Site
from . import words as w
from .block_analysis import RegionLayout, held_constant, native_scalar
from .linkage import in_python, new_record
from .primitive_table import Held, builtin, form_for
from .runtime import arithmetic, calls, distributions, maps, memory, vectors, whole_sequences
from .word_access import immediate_word

KINDS = {Held.WORD: int, Held.INT: int, Held.FLOAT: float, Held.BOOL: bool}
CALLERS_POSITION = Position(Document("library", "", library=True), 1, 1)
"""That of a primitive that is called as a value. Its faults are placed at the call."""
_EQUALS = builtin("=")


class Operand(NamedTuple):
    held: Held
    value: Any


class ProgramTables(Protocol):
    """What the code of a function needs of its program."""

    mode: Mode
    records: bool
    scores: bool
    module: LLVMModule

    def constant_slot(self, value: Any) -> int: ...
    def descriptor_slot(self, node: Fn) -> int: ...
    def place(self, origin: CodeOrigin) -> int: ...
    def site(self, site: Site) -> int: ...
    def entry(self, node: Fn, clause: Clause) -> str | int: ...
    def name_region(self, origin: CodeOrigin, site: Site | None) -> str: ...


def _read_global(var: Any) -> Any:
    return var.value


class ExpressionWriter:
    def __init__(
        self, linker: ProgramTables, name: str, layout: RegionLayout, code: Builder
    ) -> None:
        self.linker, self.name, self.layout, self.code = linker, name, layout, code
        self.machine, self.frame = code.parameters[:2]
        self.registers: Any = w.at(self.machine)
        self.fixed: dict[Local, Value] = {}
        self.variables: dict[Local, Variable] = {}
        self.entered: Any = None
        self.unread: dict[Local, int] = {}
        """The variables that are left in the frame that was `entered`, with their places."""
        self.origin: CodeOrigin | None = None
        """Where the code that is being written comes from."""

    def call(self, function: Any, *arguments: Any) -> Any:
        return call(self.code, function, self.machine, *arguments)

    def locate(self, position: Position, within: tuple[Inlined, ...] = ()) -> None:
        self.origin = CodeOrigin(position, self.name, within, resumable=True)

    def note_place(self) -> None:
        """Say where a fault would be."""
        assert self.origin
        if self.origin.position is not CALLERS_POSITION:
            self.registers[w.PLACE] = self.linker.place(self.origin)

    # Variables and operands

    def assign(self, local: Local, operand: Operand) -> None:
        held = self.layout.held.get(local, Held.WORD)
        value = operand.value if held is operand.held else self.box(operand)
        self.unread.pop(local, None)
        if local not in self.layout.changing:
            self.fixed[local] = value
        else:
            if local not in self.variables:
                self.variables[local] = Variable(self.code, KINDS[held])
            self.variables[local].set(value)

    def unboxed(self, local: Local, word: Any) -> Operand:
        """A word that is known to be of a variable's type, as that variable holds it."""
        held = self.layout.held.get(local, Held.WORD)
        if held is Held.FLOAT:
            word = w.unbox_float(word)
        elif held is not Held.WORD:
            word = word - w.ZERO if held is Held.INT else word.equals(w.TRUE)
        return Operand(held, word)

    def assign_word(self, local: Local, word: Any) -> None:
        self.assign(local, self.unboxed(local, word))

    def pooled(self, slot: int) -> Any:
        return w.at(self.registers[w.POOL])[slot]

    def operand(self, node: Expression) -> Operand:
        if isinstance(node, Local):
            if node in self.unread:
                return self.unboxed(node, self.entered[self.unread[node]])
            value = self.fixed[node] if node in self.fixed else self.variables[node].get()
            return Operand(self.layout.held.get(node, Held.WORD), value)
        assert isinstance(node, Const), node
        if (held := held_constant(node)) is not Held.WORD:
            return Operand(held, self.code.constant(node.value))
        if (word := immediate_word(node.value)) is not None:
            return Operand(held, self.code.constant(word))
        return Operand(held, self.pooled(self.linker.constant_slot(node.value)))

    def box(self, operand: Operand) -> Any:
        held, value = operand
        if held is not Held.WORD and value.known is not None:
            return self.code.constant(immediate_word(value.known) or 0)
        if held is Held.FLOAT:
            return w.box_float(value)
        return (
            value
            if held is Held.WORD
            else value + w.ZERO
            if held is Held.INT
            else w.box_bool(value)
        )

    def word(self, node: Expression) -> Any:
        if isinstance(node, Local) and node in self.unread:
            return self.entered[self.unread[node]]
        return self.box(self.operand(node))

    def convert(self, operand: Operand, wanted: Held) -> Any:
        held, value = operand
        if held is wanted:
            return value
        if wanted is Held.FLOAT:
            return self.real(operand, arithmetic.unusual_float)
        return w.is_true(self.box(operand)) if wanted is Held.BOOL else self.box(operand)

    def real(self, operand: Operand, otherwise: Any) -> Any:
        """An operand as a float. A routine deals with any word that is not plainly a number."""
        if operand.held in (Held.FLOAT, Held.INT):
            return operand.value.to(float)
        word = self.box(operand)
        number = self.code.variable(w.to_float(word))
        with self.code.when(w.below(word, w.INTEGERS)):
            self.note_place()
            number.set(otherwise(self.machine, word))
        return number.get()

    # Expressions

    def value(self, node: Expression) -> Operand:
        match node:
            case Call():
                return self.primitive_call(node)
            case Fn():
                descriptor = self.pooled(self.linker.descriptor_slot(node))
                captured = map(self.word, node.captures)
                closure = new_record(self.machine, w.CLOSURE, 2, descriptor, 0, *captured)
                return Operand(Held.WORD, closure)
            case core_tree.Global(var, position):
                self.locate(position)
                self.note_place()
                return Operand(
                    Held.WORD, in_python(self.machine, _read_global, self.word(Const(var)))
                )
        return self.operand(node)

    def packed(self, arguments: Sequence[Expression], *, spread: bool = False) -> Any:
        """The flat vector of a call's arguments."""
        words = [*map(self.word, arguments)]
        if spread and len(words) == 1:
            return self.call(calls.spread, w.EMPTY_VECTOR, words[0])
        if spread:
            return self.call(calls.spread, vectors.new_vector(self.machine, *words[:-1]), words[-1])
        return vectors.new_vector(self.machine, *words) if words else w.EMPTY_VECTOR

    def primitive_call(self, node: Call) -> Operand:
        assert isinstance(node.callee, Const)
        self.locate(node.position, node.within)
        function = node.callee.value
        if scalar := native_scalar(node):
            return Operand(Held.WORD, self.scalar_record(node, scalar[0], self.parameters(node)))
        if function is enter_memo and self.linker.mode.draws:  # Only addresses need the scope.
            return Operand(Held.WORD, self.code.constant(w.NIL))
        if function is collections.make_map and (made := self.map_literal(node)):
            return made
        operands = [*map(self.operand, node.arguments)]
        form = form_for(function, None if node.spread else [each.held for each in operands])
        if form is None:
            return Operand(Held.WORD, self.object_call(node))
        if function is _EQUALS and not form.packed and any(map(_is_keyword, node.arguments)):
            return Operand(Held.BOOL, self.box(operands[0]).equals(self.box(operands[1])))
        if function is scalar_replacement.item_of and _is_leading(node.arguments[0]):
            index = self.convert(operands[1], Held.INT)
            return Operand(Held.WORD, w.items_of(operands[0].value)[index])
        if form.takes_machine:
            self.note_place()
        if form.function is maps.get and _is_keyword(node.arguments[1]):
            form = form._replace(function=maps.get_keyword)
        if form.packed:
            given = [self.packed(node.arguments, spread=node.spread)]
        else:
            given = [*map(self.convert, operands, form.parameters)]
        result = call(self.code, form.function, *[self.machine] * form.takes_machine, *given)
        return Operand(form.result, self.code.constant(result).to(KINDS[form.result]))

    def map_literal(self, node: Call) -> Operand | None:
        """A map whose keys are distinct keywords shares their node with others made here."""
        names, count = node.arguments[::2], len(node.arguments) // 2
        if node.spread or len(names) != count or count > maps.UNINDEXED:
            return None
        keys = [each.value for each in names if isinstance(each, Const) and _is_keyword(each)]
        if len(set(keys)) < count:
            return None
        node_of_keys = w.at(self.word(Const(collections.vector(*keys))))[w.ROOT]
        held = new_record(self.machine, w.NODE, 0, *map(self.word, node.arguments[1::2]))
        fields = count, count, node_of_keys, held, w.NIL
        return Operand(Held.WORD, new_record(self.machine, w.MAP, 2, *fields))

    def object_call(self, node: Call) -> Any:
        """A call of a constant that has no native form: a Python function, or a map, say."""
        assert isinstance(node.callee, Const)
        self.note_place()
        callee = self.word(node.callee)
        if primitive_of(node.callee.value):
            given = self.packed(node.arguments, spread=node.spread)
            return in_python(self.machine, "apply", callee, self.code.constant(given))
        return self.call(calls.call_value, callee, self.pass_arguments(node))

    def pass_arguments(self, node: Call) -> Any:
        """Put a call's arguments in the machine's registers, and return their number."""
        if node.spread or len(node.arguments) > w.MOST_ARGUMENTS:
            self.note_place()
            return self.call(calls.pass_arguments, self.packed(node.arguments, spread=node.spread))
        for place, argument in enumerate(node.arguments):
            self.registers[w.ARGUMENTS + place] = self.word(argument)
        return len(node.arguments)

    def parameters(self, node: Expression) -> list[Any]:
        """The parameters of a scalar distribution that is written in place, checked, as floats."""
        scalar: Any = native_scalar(node)
        family, given = scalar
        origin = self.origin
        if isinstance(node, Call):
            self.locate(node.position, node.within)
        reals = [self.real(self.operand(each), arithmetic.ratio_or_nan) for each in given]
        if isinstance(node, Call):
            with self.code.when(~call(self.code, family.valid, *reals).to(bool)):
                self.note_place()
                parts = self.code.constant(w.named(family)), self.packed(given)
                in_python(self.machine, "refuse_parameters", *parts)
        self.origin = origin
        return reals

    def scalar_record(self, node: Expression, family: Any, _checked: object) -> Any:
        if not isinstance(node, Call):
            return self.word(node)
        codes = distributions.family_code(family.family), distributions.scalar_code(family).methods
        return new_record(self.machine, w.SCALAR, 2, *codes, *map(self.word, node.arguments))

    def instruction(self, step: ir.Instruction) -> None:
        match step:
            case ir.Assign(target, source):
                operand = self.value(source)
                if target:
                    self.assign(target, operand)
            case ir.OpenCursor(cursor, sources, position, within):
                self.locate(position, within)
                self.note_place()
                index, *walked = self.layout.cursors[cursor]
                self.assign(index, Operand(Held.INT, self.code.constant(0)))
                for local, source in zip(walked, sources, strict=True):
                    self.assign_word(local, self.call(whole_sequences.open_walk, self.word(source)))
            case ir.Append(items, item):
                pair = new_record(self.machine, w.NODE, 0, self.word(item), self.word(items))
                self.assign_word(items, pair)
            case ir.LeaveTry():
                self.call(memory.leave_try)


def _is_leading(node: Expression) -> bool:
    """Whether it is a flat vector that is known to be long enough for a pattern."""
    source = node.definition if isinstance(node, Local) else None
    return source is not None and primitive_called(source) is scalar_replacement.leading


def _is_keyword(node: Expression) -> bool:
    return isinstance(node, Const) and type(node.value) is Keyword
