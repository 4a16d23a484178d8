"""Machine code for the blocks of a function. Every transfer between regions is a tail call.

An entry takes the machine, a frame, a value and the depth. For a function these are its caller's
frame and itself, and its arguments are in the machine's registers. All regions have one prototype,
which makes a tail call a plain jump on every processor.
"""

from __future__ import annotations

import zlib
from itertools import groupby
from typing import Any

from ...stdlib.numeric import INF
from ..compiler import ir
from ..compiler.ir import BasicBlock, BlockFunction
from ..llvm import Builder, call
from ..runtime.functions import CodeOrigin
from ..runtime.pauses import Mode, as_log_weight, refuse_nil
from ..syntax import core_tree
from ..syntax.core_tree import Const, Expression
from . import words as w
from .block_analysis import RegionLayout, native_scalar
from .expressions import KINDS, ExpressionWriter, Operand, ProgramTables
from .linkage import (
    PROTOTYPE,
    allocate,
    as_bits,
    call_slot,
    from_bits,
    in_python,
    new_record,
    padded_arguments,
    rare_routine,
)
from .primitive_table import Held
from .refusals import cannot_run
from .runtime import calls, distributions, equality, memory, whole_sequences

_COPIED_TOGETHER = 8
_OBSERVED_AS = {bool: {Held.BOOL}, int: {Held.INT, Held.FLOAT}, float: {Held.INT, Held.FLOAT}}
"""By the kind of a family, the values that its density takes with no test."""


def tail_call(code: Builder, target: Any, *arguments: Any) -> None:
    """Go to a region, by its name or its address."""
    if not isinstance(target, str):
        target = code.write(f"inttoptr {code.constant(target)} to ptr")
    result = f"%{code.label()}"
    code.do(f"{result} = musttail call i64 {target}({padded_arguments(code, arguments)})")
    code.do(f"ret i64 {result}")
    code.do(f"{code.label()}:")


def emit_function(linker: ProgramTables, function: BlockFunction, name: str, captures: int) -> None:
    """Write a function whose entry has this name, and whose closure holds so many values."""

    def pauses(last: ir.Terminator) -> bool:
        if isinstance(last, ir.ObservePoint | ir.FactorPoint):
            return linker.mode is Mode.OBSERVES or (
                linker.mode is Mode.WEIGHTS and not last.is_last
            )
        return not (isinstance(last, ir.SamplePoint) and linker.mode.draws)

    layout = RegionLayout(function, pauses)
    sites = {
        last.resume: last.form.site
        for block in function.blocks
        if isinstance(last := block.terminator, ir.SamplePoint | ir.ObservePoint | ir.FactorPoint)
    }
    regions: dict[BasicBlock, list[BasicBlock]] = {}
    for block in function.blocks:
        regions.setdefault(layout.head[block], []).append(block)
    names = {
        head: linker.name_region(
            CodeOrigin(head.position, function.name, head.within, True), sites.get(head)
        )
        for head in regions
    } | {function.blocks[0]: name}
    for head, blocks in regions.items():
        linkage = "exported" if head in layout.entries else "internal"
        code = linker.module.function(names[head], PROTOTYPE, int, linkage=linkage)
        writer = RegionWriter(linker, function.name, layout, code)
        writer.names, writer.head = names, head
        if head is function.blocks[0]:
            writer.enter_function(function, captures)
        elif head in layout.entries:
            writer.enter_frame(is_pause=head in sites)
        else:
            writer.enter_by_jump()
        writer.write_blocks(blocks)


class RegionWriter(ExpressionWriter):
    names: dict[BasicBlock, str]
    head: BasicBlock

    def enter_function(self, function: BlockFunction, captures: int) -> None:
        closure, depth = self.code.parameters[2:4]
        live = set(self.head.live)
        self.registers[w.CALLING] = self.frame
        for place, local in enumerate(function.parameters):
            if local in live:
                self.assign_word(local, self.registers[w.ARGUMENTS + place])
        for place, local in enumerate(function.closure):
            if local in live:
                word = w.at(closure)[w.CAPTURES + place] if place < captures else closure
                self.assign_word(local, word)
        self.assign(ir.DEPTH, Operand(Held.INT, depth))
        if ir.DEPTH in live:
            self.burn_fuel(self.head, depth)

    def burn_fuel(self, block: BasicBlock, depth: Any) -> None:
        place = self.linker.place(CodeOrigin(block.position, self.name, block.within, True))
        self.call(calls.burn_fuel, depth, place)

    def enter_frame(self, *, is_pause: bool) -> None:
        self.entered = fields = w.at(self.frame)
        first = w.LIVE if is_pause else w.CALLER + 1
        self.frame = self.registers[w.CALLING] = fields[w.WAITING if is_pause else w.CALLER]
        for place, local in enumerate(self.layout.live(self.head), first):
            if local in self.layout.changing:
                self.assign_word(local, fields[place])
            else:
                self.unread[local] = place
        self.assign_word(self.head.parameters[0], self.code.parameters[2])

    def enter_by_jump(self) -> None:
        given = self.code.parameters[2:]
        for place, local in enumerate((*self.head.parameters, *self.layout.live(self.head))):
            bits = given[place] if place < len(given) else self.registers[w.ARGUMENTS + place]
            held = self.layout.held.get(local, Held.WORD)
            self.assign(local, Operand(held, from_bits(bits, KINDS[held])))

    def write_blocks(self, blocks: list[BasicBlock]) -> None:
        self.labels = {block: self.code.label() for block in blocks}
        for block in blocks:
            self.code.place(self.labels[block])
            self.locate(block.position, block.within)
            if block.is_loop_header:
                self.burn_fuel(block, 0)
            for step in block.instructions:
                self.instruction(step)
            self.locate(block.position, block.within)
            self.terminate(block.terminator)

    def go(self, block: BasicBlock, *given: Operand) -> None:
        layout = self.layout
        if layout.head[block] is self.head:
            for local, operand in zip(block.parameters, given, strict=True):
                self.assign(local, operand)
            self.code.jump(self.labels[block])
            return
        values = [
            each.value if each.held is layout.held.get(local) else self.box(each)
            for local, each in zip(block.parameters, given, strict=True)
        ]
        values += (self.operand(local).value for local in layout.live(block))
        if len(values) > w.MOST_LIVE:
            raise cannot_run("a function with so many variables")
        values, direct = [*map(as_bits, values)], len(PROTOTYPE) - 2
        for place in range(direct, len(values)):
            self.registers[w.ARGUMENTS + place] = values[place]
        name = f'@"{self.names[block]}"'
        tail_call(self.code, name, self.machine, self.frame, *values[:direct])

    def frame_of(
        self, block: BasicBlock, raw: tuple[Any, ...] = (), *fixed: Any, form: int = 0
    ) -> Any:
        code = self.code.value(f'ptrtoint ptr @"{self.names[block]}" to i64', int)
        known, live = (code, *raw, self.frame, *fixed), self.layout.live(block)
        frame = allocate(self.machine, w.FRAME, 1 + len(raw), 1 + len(known) + len(live), form)
        fields: Any = w.at(frame)
        for place, field in enumerate(known, 1):
            fields[place] = as_bits(field)
        # Variables that go from one frame to the next side by side are copied together.
        for shift, group in groupby(
            enumerate(live, 1 + len(known)),
            lambda each: self.unread[each[1]] - each[0] if each[1] in self.unread else None,
        ):
            (start, _), *_ = members = [*group]
            if shift is None or len(members) < _COPIED_TOGETHER:
                for place, local in members:
                    fields[place] = self.word(local)
            else:
                fields.view(start, len(members)).copy_from(self.entered.view(start + shift))
        return frame

    def give(self, frame: Any, word: Any) -> None:
        tail_call(self.code, w.at(frame)[w.CODE], self.machine, frame, word, 0)

    def terminate(self, last: ir.Terminator) -> None:
        code = self.code
        match last:
            case ir.Jump(target, arguments):
                self.go(target, *map(self.operand, arguments))
            case ir.Branch(test, then, otherwise):
                with code.when(self.convert(self.operand(test), Held.BOOL)):
                    self.go(then)
                self.go(otherwise)
            case ir.NextRow(cursor, body, done):
                counter, *sources = self.layout.cursors[cursor]
                index, items, end = self.operand(counter).value, [], code.label()
                self.note_place()
                for source in map(self.word, sources):
                    code.jump_unless(index < w.at(source)[w.COUNT], end)
                    items.append(item := self.call(whole_sequences.walked_item, source, index))
                    code.jump_unless(item.differs(w.END), end)
                self.assign(counter, Operand(Held.INT, index + 1))
                self.go(body, *(Operand(Held.WORD, item) for item in items))
                code.place(end)
                self.go(done)
            case ir.EnterTry(body, handler):
                self.call(memory.enter_try, self.frame_of(handler))
                self.go(body)
            case ir.Return(value):
                self.give(self.frame, self.word(value))
            case ir.TailCall() | ir.NonTailCall():
                self.function_call(last)
            case ir.SamplePoint(resume, form):
                self.sample(form, resume)
            case ir.ObservePoint(resume, observed):
                self.weigh(observed, self.observe(observed), resume)
            case ir.FactorPoint(resume, factor):
                self.locate(factor.site.position, factor.within)
                self.weigh(factor, self.real(self.operand(factor.log_weight), _log_weight), resume)

    def function_call(self, last: ir.TailCall | ir.NonTailCall) -> None:
        node, code = last.call, self.code
        self.locate(node.position, node.within)
        count, callee = self.pass_arguments(node), self.word(node.callee)
        frame = self.frame_of(last.resume) if isinstance(last, ir.NonTailCall) else self.frame
        depth = self.operand(ir.DEPTH).value + 1
        if last.known and not last.known[1].rest and isinstance(count, int):
            tail_call(code, self.linker.entry(*last.known), self.machine, frame, callee, depth)
            return
        self.note_place()
        target = call(code, calls.known_code, callee, count)
        with code.when(target):
            tail_call(code, target, self.machine, frame, callee, depth)
        target = self.call(calls.find_code, callee, count)
        answer = self.registers[w.ANSWER]
        target = code.select(target, target, w.at(frame)[w.CODE])
        tail_call(code, target, self.machine, frame, answer, depth)

    def distribution(self, node: Expression) -> Any:
        """A distribution as a record, checked."""
        if scalar := native_scalar(node):
            return self.scalar_record(node, scalar[0], self.parameters(node))
        origin, word = self.origin, self.box(self.value(node))
        self.origin = origin
        self.note_place()
        self.call(distributions.check_distribution, word)
        return word

    def density(self, family: Any, x: Any, parameters: list[Any]) -> Any:
        return call(self.code, family.density, x, *parameters).to(float)

    def sample(self, form: core_tree.Sample, resume: BasicBlock) -> None:
        self.locate(form.site.position, form.within)
        code, linker = self.code, self.linker
        floats: Any = w.floats_at(self.machine)
        if resume in self.layout.entries:
            law = self.distribution(form.distribution)
            if isinstance(form.identifier, Const) and type(form.identifier.value) is str:
                identifier = code.constant(zlib.crc32(form.identifier.value.encode()) << 20 | 1)
            else:
                identifier = self.call(equality.hash_of, self.word(form.identifier))
            raw = floats[w.WEIGHT], self.call(memory.scoped_address, identifier)
            self.note_place()
            number = linker.site(form.site) % w.MOST_FORMS
            code.returns(self.frame_of(resume, raw, self.registers[w.RUN], law, form=number))
            return
        if scalar := native_scalar(form.distribution):
            family: Any = scalar[0]
            parameters = self.parameters(form.distribution)
            word: Any = call_slot(
                self.machine, distributions.scalar_code(family).draw_slot, *parameters
            )
            if linker.scores:
                x = word.equals(w.TRUE) if family.kind is bool else w.to_float(word)
                floats[w.JOINT] += self.density(family, x, parameters)
        else:
            law = self.distribution(form.distribution)
            word = self.call(distributions.draw, law)
            if linker.scores:
                floats[w.JOINT] += self.call(distributions.score, law, word)
        if linker.records:
            earlier = self.registers[w.CHOICES]
            self.registers[w.CHOICES] = new_record(self.machine, w.NODE, 0, word, earlier)
        self.go(resume, self.unboxed(resume.parameters[0], word))

    def observe(self, form: core_tree.Observe) -> Any:
        self.locate(form.site.position, form.within)
        code, operand = self.code, self.operand(form.value)
        scalar: Any = native_scalar(form.distribution)
        if scalar and operand.held in _OBSERVED_AS[scalar[0].kind]:
            x = operand.value if operand.held is Held.BOOL else operand.value.to(float)
            return self.density(scalar[0], x, self.parameters(form.distribution))
        word, end = self.box(operand), code.label()
        score = code.variable(code.constant(0.0))
        if scalar:
            family: Any = scalar[0]
            parameters = self.parameters(form.distribution)
            is_boolean = family.kind is bool
            with code.when(w.below(word - w.FALSE, 2) if is_boolean else w.is_number(word)):
                x = word.equals(w.TRUE) if is_boolean else w.to_float(word)
                score.set(self.density(family, x, parameters))
                code.jump(end)
            law = self.scalar_record(form.distribution, family, parameters)
            self.note_place()
        else:
            law = self.distribution(form.distribution)
        score.set(self.call(_observed_density, law, word))
        code.place(end)
        return score.get()

    def weigh(
        self, form: core_tree.Observe | core_tree.Factor, score: Any, resume: BasicBlock
    ) -> None:
        code, registers = self.code, self.registers
        floats: Any = w.floats_at(self.machine)
        with code.when(~(abs(score) < INF)):
            self.note_place()
            code.returns(self.call(calls.die, self.linker.site(form.site) + w.ZERO, score))
        if self.linker.scores:
            floats[w.JOINT] += score
        if self.linker.mode is Mode.SAMPLES:
            with code.when(registers[w.TAPE] < registers[w.TAPE_END]):
                w.floats_at(registers[w.TAPE])[0] = score
                registers[w.TAPE] += 8
        if resume in self.layout.entries:
            raw = floats[w.WEIGHT] + score, floats[w.JOINT]
            code.returns(self.frame_of(resume, raw, registers[w.RUN], registers[w.CHOICES]))
        else:
            floats[w.WEIGHT] += score
            self.go(resume, Operand(Held.WORD, code.constant(w.NIL)))


def _observed_density(machine: int, distribution: w.Word, x: w.Word) -> float:
    if x == w.NIL:
        in_python(machine, refuse_nil)
    return distributions.log_density(machine, distribution, x)


@rare_routine
def _log_weight(machine: int, x: w.Word) -> float:
    return w.unbox_float(in_python(machine, as_log_weight, x))
