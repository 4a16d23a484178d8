"""A query's machine code, and the data of one model of it."""

from __future__ import annotations

import sys
import threading
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...stdlib.errors import Position
from ...stdlib.registry import Effect, primitive_of
from ...stdlib.tabled_goals import open_goal
from ..compiler.analysis.effects import EAGER, join
from ..compiler.analysis.suspension import CompleteSuspension
from ..compiler.query_compiler import Model
from ..llvm import Ints, LLVMModule
from ..llvm.machine_code import load
from ..runtime.functions import CodeOrigin
from ..runtime.pauses import Mode
from ..runtime.stack_depth import seldom_collecting
from ..syntax.core_tree import Clause, Const, Fn, Site
from ..syntax.vars import code_cache
from . import words as w
from .arenas import ConstantArena
from .emitter import emit_function
from .expressions import CALLERS_POSITION
from .linkage import PROTOTYPE
from .lowering import adapter, lower
from .refusals import cannot_run
from .runtime import calls
from .word_access import write_field
from .words import Word

_POOL_SIZE, _MOST_INVARIANTS = 1 << 16, 1 << 12
_LARGE_MODULE = 12_000
"""Past so many instructions, compiling quickly matters more than the speed of the code."""


class NativeProgram:
    """The code of a query for one mode. A function is compiled with the first that names it, or
    else when it is first called. Constants are read from `pool`, so they are not in the code."""

    def __init__(self, query: Fn, mode: Mode, unknown: Effect, scores: bool, records: bool) -> None:
        self.mode, self.scores, self.records = mode, scores, records
        self.position = query.position
        self.analysis = CompleteSuspension(mode, unknown)
        self.constants = ConstantArena(self)
        self.pool = np.zeros(_POOL_SIZE, np.int64)
        self.places = [CodeOrigin(query.position, query.name)]
        self.sites: list[Site] = []
        self._blow_ups: dict[Position, int] = {}
        self.functions: dict[int, Any] = {}
        self._slots: dict[int, tuple[int, object]] = {}
        self._invariants: dict[object, int] = {}
        self._descriptors: dict[int, Ints] = {}
        self._primitives: dict[int, Word] = {}
        self._entries: dict[Clause, str | int] = {}
        self._pending: list[tuple[Fn, Clause]] = []
        self._regions: dict[str, tuple[CodeOrigin, Site | None]] = {}
        self._engines: list[tuple[Any, list[str]]] = []
        self._by_address: dict[int, tuple[CodeOrigin, Site | None]] = {}
        self._lock = threading.RLock()
        self.module = LLVMModule()
        code = self.module.function("finish", PROTOTYPE, int)
        machine, _, result, *_ = code.parameters
        code.returns(calls.finish(machine, result, w.floats_at(machine)[w.WEIGHT]))
        self.query_code = self._compile(query, query.clauses[0])
        finish = self._engines[0][0].get_function_address("finish")
        self.bottom = self.constants.lasting_word(
            lambda: self.constants.record(w.FRAME, 1, finish, w.NIL)
        )

    def _compile(self, node: Fn, clause: Clause) -> int:
        with self._lock, seldom_collecting():
            before, module = dict(self._entries), self.module
            try:
                self.entry(node, clause)
                while self._pending:
                    function, each = self._pending.pop()
                    blocks = lower(function, each, self.analysis, self._invariant_slot)
                    name = str(self._entries[each])[2:-1]
                    emit_function(self, blocks, name, len(function.captures))
                engine = load(str(module), quick=sum(map(len, module.functions)) > _LARGE_MODULE)
            except BaseException:
                self._entries, self._pending = before, []
                raise
            finally:
                self.module = LLVMModule()
            exported = [each.name for each in module.functions if each.name in self._regions]
            self._engines.append((engine, exported))
            for each, entry in self._entries.items():
                if isinstance(entry, str):
                    self._entries[each] = engine.get_function_address(entry[2:-1])
            return int(self._entries[clause])

    def entry(self, node: Fn, clause: Clause) -> str | int:
        """The name of a clause's code in the module that is being written, or its address."""
        if clause not in self._entries:
            self._entries[clause] = f'@"function.{len(self._entries)}"'
            self._pending.append((node, clause))
        return self._entries[clause]

    def link(self, descriptor: int, count: int) -> int:
        """Compile a function for so many arguments."""
        node, clause = adapter(self.functions[descriptor], count, CALLERS_POSITION)
        known = self._entries.get(clause)
        code = known if isinstance(known, int) else self._compile(node, clause)
        write_field(descriptor, count, code)
        return code

    def name_region(self, origin: CodeOrigin, site: Site | None) -> str:
        self._regions[name := f"region.{len(self._regions)}"] = origin, site
        return name

    def _region_at(self, code: int) -> tuple[CodeOrigin, Site | None]:
        if code not in self._by_address:
            for engine, names in self._engines:
                self._by_address |= {
                    engine.get_function_address(n): self._regions[n] for n in names
                }
        return self._by_address[code]

    def origin_of(self, code: int) -> CodeOrigin:
        """Where a frame with this code waits."""
        return self._region_at(code)[0]

    def site_of(self, code: int) -> Site:
        """The form at which a run with this code is paused."""
        site = self._region_at(code)[1]
        assert site
        return site

    def place(self, origin: CodeOrigin) -> int:
        if self.places[-1] != origin:
            self.places.append(origin)
        return len(self.places) - 1

    def site(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def blow_up_site(self, position: Position) -> int:
        """The site at which runs end when the `solve-ode` at a position blows up."""
        if position not in self._blow_ups:
            self._blow_ups[position] = self.site(Site("condition", position))
        return self._blow_ups[position]

    def _pool_slot(self, owner: object, word: int) -> int:
        if len(self._slots) == _POOL_SIZE:
            raise cannot_run("a query with so many constants")
        slot, _ = self._slots.setdefault(id(owner), (len(self._slots), owner))
        self.pool[slot] = word
        return slot

    def constant_slot(self, value: Any) -> int:
        return self._pool_slot(value, self.constants.keep(value))

    def descriptor_slot(self, node: Fn) -> int:
        return self._pool_slot(node, self.descriptor(node))

    def _invariant_slot(self, key: object) -> int:
        if len(self._invariants) == _MOST_INVARIANTS:
            raise cannot_run("a query with so many sequences")
        return self._invariants.setdefault(key, len(self._invariants))

    def descriptor(self, function: Any) -> int:
        """The address of the table of the code of a tree or a primitive."""
        if id(function) not in self._descriptors:
            table = self._descriptors[id(function)] = np.zeros(w.PRIMITIVE + 1, np.int64)
            self.functions[table.ctypes.data] = function
            is_tree = isinstance(function, Fn)
            table[w.EAGERNESS] = self._eagerness(function if is_tree else Const(function))
            table[w.PRIMITIVE] = 0 if is_tree else w.named(function)
        return int(self._descriptors[id(function)].ctypes.data)

    def _eagerness(self, function: Fn | Const) -> int:
        effects = self.analysis.effects
        if isinstance(function, Const):
            return w.EAGER if effects.of_calling(function).effect & EAGER else w.PURE
        summary, captures = join(map(effects.of, function.children())), function.captures[:60]
        if summary.effect & EAGER or not summary.called <= {*captures}:
            return w.EAGER
        called = sum(4 << place for place, each in enumerate(captures) if each in summary.called)
        return called + w.LIKE_CAPTURES if called else w.PURE

    def primitive_closure(self, function: Any) -> Word:
        if id(function) not in self._primitives:
            constants, descriptor = self.constants, self.descriptor(function)
            word = constants.lasting_word(lambda: constants.record(w.CLOSURE, 2, descriptor, 0))
            self._primitives[id(function)] = word
        return self._primitives[id(function)]


_program_of = code_cache(NativeProgram)
_OPEN_GOAL = primitive_of(open_goal)


class NativeModel:
    """A program with the argument and the captured values of one model."""

    def __init__(self, model: Model, mode: Mode, records: bool) -> None:
        if model.effect & Effect.MEMORY and any(x is _OPEN_GOAL for x in model.reached()):
            raise cannot_run("a tabled predicate")
        (node, captured), self.position = model.closure, model.query.position
        self.solves_odes = model.solves_odes
        self.catches = model.solves_odes or bool(model.effect & Effect.EFFECTFUL)
        """Whether its runs must be ready for an exception that does not end them."""
        self.refusals: list[Exception] = []
        """What its runs have met that only the trace engine can do."""
        scores = model.scored and mode.draws
        program = self.program = _program_of(node, mode, model.escaping, scores, records)
        constants = self.constants = ConstantArena(program, program.constants)
        self.argument = constants.keep(model.argument)
        self.query = constants.lasting_word(
            lambda: constants.record(w.CLOSURE, 2, 0, 0, *map(constants.encode, captured))
        )
        self.invariants = np.full(_MOST_INVARIANTS, w.ABSENT)


_MODELS: WeakKeyDictionary[Model, dict[object, NativeModel]] = WeakKeyDictionary()


def native_refusal(model: Model) -> str | None:
    """Why a model cannot run as machine code, as far as can be told without compiling it."""
    if sys.platform == "win32":
        return "on Windows"
    if type(model) is not Model:
        return "a query whose failures or weights are changed"
    if model.has_objects:
        return "a query that makes Python objects"
    return "a query that shares an outer run's memory" if len(model.memory) else None


def compile_model(model: Model, mode: Mode, *, records: bool = False) -> NativeModel:
    """A model as machine code. With `records`, runs that draw their choices keep a history."""
    if refusal := native_refusal(model):
        raise cannot_run(refusal)
    made, key = _MODELS.setdefault(model, {}), (mode, records and mode.draws, model.scored)
    if refusals := [refusal for each in made.values() for refusal in each.refusals]:
        raise refusals[0]
    if key not in made:
        made[key] = NativeModel(model, mode, key[1])
    return made[key]
