"""An interpreter of the block IR in complete form, which holds the IR to its documentation.

It refuses any operand that is not an atom, and a block sees only its live variables.
"""

from functools import cache

from lambeth.interpreter.compiler import ir
from lambeth.interpreter.compiler.analysis.suspension import CompleteSuspension
from lambeth.interpreter.compiler.analysis.type_inference import scalar_parts
from lambeth.interpreter.compiler.cps import convert_function, convert_generator
from lambeth.interpreter.compiler.query_compiler import factory_of
from lambeth.interpreter.runtime.functions import node_of, source_of
from lambeth.interpreter.runtime.pauses import Mode
from lambeth.interpreter.syntax.core_tree import Call, Collect, Const, Fn, Global, Local
from lambeth.stdlib.values import iterate, lazily, realize, sequence_of, truthy


def atom(node, scope):
    assert isinstance(node, Const | Local), node
    return node.value if isinstance(node, Const) else scope[node]


def call_parts(call, scope):
    callee, *arguments = (atom(each, scope) for each in call.children())
    return callee, [*arguments[:-1], *realize(arguments[-1])] if call.spread else arguments


def frame_of(block, scope, caller):
    return block, {local: scope[local] for local in block.live}, caller


def resumed(frame, *values):
    block, scope, caller = frame
    return block, scope | dict(zip(block.parameters, values, strict=True)), caller


class BlockMachine:
    def __init__(self, model, run):
        self.model, self.run, self.log_weight, self.result = model, run, 0.0, None
        self.analysis = CompleteSuspension(Mode.NEVER, model.escaping)
        self.blocks_of = cache(lambda node, clause: convert_function(node, clause, self.analysis))

    def outcome(self):
        """The result and log weight of one run."""
        state = self.entered(self.model.closure, None, [self.model.argument], 0, None)
        assert not list(self.execute(state))
        return self.result, self.log_weight

    def entered(self, closure, itself, arguments, depth, caller):
        clause = closure.node.clause_for(len(arguments))
        function, fixed = self.blocks_of(closure.node, clause), len(clause.parameters)
        if clause.rest:
            arguments = [*arguments[:fixed], sequence_of(tuple(arguments[fixed:])).cell()]
        scope = dict(zip(function.parameters, arguments, strict=True)) | {ir.DEPTH: depth}
        scope.update(zip(function.closure, (*closure.captured, itself), strict=False))
        return frame_of(function.blocks[0], scope, caller)

    def value(self, node, scope):
        match node:
            case Global(var):
                return var.value
            case Fn():
                return factory_of(node)(*(scope[local] for local in node.captures))
            case Collect():
                function = convert_generator(node, self.analysis)
                given = {local: scope[local] for local in function.parameters} | {ir.DEPTH: 0}
                return lazily(self.execute(frame_of(function.blocks[0], given, None)))
            case Call(Const(function)):
                assert not node_of(function)
                return function(*call_parts(node, scope)[1])
        return atom(node, scope)

    def distribution(self, node, scope):
        return self.value(node, scope) if scalar_parts(node) else atom(node, scope)

    def execute(self, state):
        """Run to the end, and yield what the blocks yield."""
        handlers = []
        while state:
            block, scope, caller = state
            try:
                for instruction in block.instructions:
                    self.step(instruction, scope, handlers)
                if isinstance(block.terminator, ir.YieldPoint):
                    yield atom(block.terminator.value, scope)
                state = self.successor(block.terminator, scope, caller, handlers)
            except Exception as error:
                if not handlers or isinstance(error, AssertionError | KeyError):
                    raise
                state = resumed(handlers.pop(), error)

    def step(self, instruction, scope, handlers):
        match instruction:
            case ir.Assign(target, value):
                scope[target] = self.value(value, scope)
            case ir.OpenCursor(cursor, sources):
                scope[cursor] = zip(*(iterate(atom(each, scope)) for each in sources), strict=False)
            case ir.Append(items, value):
                scope[items] = atom(value, scope), scope[items]
            case ir.LeaveTry():
                handlers.pop()

    def returned(self, value, caller):
        self.result = value
        return caller and resumed(caller, value)

    def successor(self, terminator, scope, caller, handlers):
        def go(block, *values):
            return resumed(frame_of(block, scope, caller), *values)

        match terminator:
            case ir.Jump(target, arguments):
                return go(target, *(atom(each, scope) for each in arguments))
            case ir.Branch(test, then, otherwise):
                return go(then if truthy(atom(test, scope)) else otherwise)
            case ir.NextRow(cursor, body, done):
                return go(body, *row) if (row := next(scope[cursor], None)) else go(done)
            case ir.EnterTry(body, handler):
                handlers.append(frame_of(handler, scope, caller))
                return go(body)
            case ir.Return(value):
                return self.returned(atom(value, scope), caller)
            case ir.TailCall() | ir.NonTailCall():
                callee, arguments = call_parts(terminator.call, scope)
                if isinstance(terminator, ir.NonTailCall):
                    caller = frame_of(terminator.resume, scope, caller)
                if closure := source_of(callee):
                    return self.entered(closure, callee, arguments, scope[ir.DEPTH] + 1, caller)
                return self.returned(callee(*arguments), caller)
            case ir.SamplePoint(resume, form):
                return go(
                    resume, self.distribution(form.distribution, scope).sample(self.run.random)
                )
            case ir.ObservePoint(_, form):
                distribution = self.distribution(form.distribution, scope)
                self.log_weight += distribution.log_density(atom(form.value, scope))
            case ir.FactorPoint(_, form):
                self.log_weight += atom(form.log_weight, scope)
        return go(terminator.resume, None)
