"""`sample`, `observe` and `factor` in resumable code: each pauses, or is done in line."""

from __future__ import annotations

import ast

from ....stdlib.numeric import INF
from ....stdlib.registry import Effect
from ...runtime.pauses import DISTRIBUTION, DRAW, Mode, as_log_weight, dead, refuse_nil
from ...syntax import core_tree
from ...syntax.core_tree import Expression
from ..analysis.type_inference import kind_of
from .ast_builder import Block, call, load
from .block_layout import Transfer
from .constant_folding import Holds, holds
from .cps import Linker, Resumable
from .distribution_code import Law, Unbuilt, built, check, density, draw, shows_faults, unchecked

Form = core_tree.Sample | core_tree.Observe | core_tree.Factor


class Pausing(Resumable):
    def __init__(self, linker: Linker, function: str) -> None:
        super().__init__(linker, function)
        self.scores_runs = "log_joint" in linker.registers
        self.paused: dict[str, Form] = {}
        """The form that each pause's function follows."""
        self.last_observes: set[Expression] = set()
        """Those after which nothing is drawn, so that resampling would only add noise."""

    def tail_of(self, node: Expression) -> set[Expression]:
        """The nodes at the end of a query's body that draw nothing and call nothing that pauses."""
        effects, resolve = self.linker.effects, self.linker.resolve
        tail: set[Expression] = set()
        for step in reversed(node.children() if isinstance(node, core_tree.Let) else [node]):
            if resolve(effects.of(step)) & ~(Effect.OBSERVE | Effect.MEMORY):
                inner = [step] if isinstance(step, core_tree.Let) else []
                arms = [step.then, step.otherwise] if isinstance(step, core_tree.If) else []
                return tail.union(*map(self.tail_of, inner + arms))
            callees = [each.callee for each in step.walk() if isinstance(each, core_tree.Call)]
            if any(resolve(effects.of_calling(each)) & Effect.OBSERVE for each in callees):
                break
            tail.update(step.walk())
        return tail

    def pauses_at(self, node: Form) -> bool:
        if isinstance(node, core_tree.Sample):
            return not self.mode.draws
        if self.mode is Mode.WEIGHTS:
            return node not in self.last_observes
        return self.mode in (Mode.OBSERVES, Mode.BOTH)

    def pause(self, node: Form, *items: ast.expr) -> ast.expr:
        """End the block with a paused run, given its address, distribution, weight and so on."""
        label = self.label("pause", node.site.position, node.within)
        label.fixed = len(items)
        self.paused[label.name] = node
        self.block.append(Transfer(label, list(items)))
        self.block = label.statements
        return load(label.value)

    def address(self, node: core_tree.Sample | core_tree.Observe) -> ast.expr:
        identifier = self.atom(self.value(node.identifier))
        if "scope" not in self.linker.registers:
            return identifier
        return self.module.expression(
            "identifier if run.scope is None else (identifier, run.scope)", identifier=identifier
        )

    def gathered(self) -> ast.expr:
        return self.module.expression("run.log_weight")

    def sample(self, node: core_tree.Sample) -> ast.expr:
        if self.mode.draws:
            return super().sample(node)
        address, law = self.address(node), unchecked(self, node)
        value = self.pause(node, address, built(self, node, law), self.gathered())
        if self.mode is Mode.SAMPLES:
            self.draw_if_asked(node, law, value)
        self.record(self.run(), value)
        return law.marked(value) if isinstance(law, Unbuilt) else value

    def record(self, run: ast.expr, value: ast.expr) -> None:
        if self.mode is Mode.DEEP:
            super().record(run, value)
        elif "history" in self.linker.registers:
            self.add("run.history = value, run.history", value=value)

    def draw_if_asked(self, node: core_tree.Sample, law: Law, value: ast.expr) -> None:
        """What a run does when it is resumed with `DRAW`."""
        drawing: Block = []
        with self.setting(block=drawing), self.at(node.site.position, node.within):
            kept = self.module.expression("frame[index]", index=DISTRIBUTION)
            law = law.read_from(self, kept) if isinstance(law, Unbuilt) else kept
            drawn, score = draw(self, law, self.run())
            parts = {"value": value, "drawn": drawn, "score": score}
            self.add("value = drawn\nrun.choices.append((frame, value, score))", **parts)
        self.add("if value is DRAW: drawing", value=value, DRAW=DRAW, drawing=drawing)

    def weigh(self, node: core_tree.Observe | core_tree.Factor) -> None:
        if self.mode is Mode.DEEP:
            super().weigh(node)
        elif self.mode is not Mode.BOTH:
            self.score(node)
        elif isinstance(node, core_tree.Factor):
            place, nothing = ast.Constant(str(node.site.position)), ast.Constant(None)
            self.pause(node, place, nothing, self.gathered(), self.log_weight(node))
        else:
            address, distribution = self.address(node), built(self, node, unchecked(self, node))
            self.pause(node, address, distribution, self.gathered(), self.observed(node))

    def observed(self, node: core_tree.Observe) -> ast.expr:
        value = self.atom(self.value(node.value))
        if not kind_of(node.value) and holds(value) < Holds.NUMBER:
            with self.at(node.site.position, node.within):
                self.add("if value is None: refuse()", value=value, refuse=refuse_nil)
        return value

    def log_weight(self, node: core_tree.Factor) -> ast.expr:
        value = self.value(node.log_weight)
        with self.at(node.site.position, node.within):
            return self.atom(call(self.module.constant(as_log_weight), value))

    def score(self, node: core_tree.Observe | core_tree.Factor) -> None:
        # Operands may end the block, which `at` must not span.
        test, late = "-INF < score < INF", Block()
        if isinstance(node, core_tree.Observe):
            self.into(node.identifier, self.discarded)
            if shows_faults(law := unchecked(self, node)):
                test = "score > -INF"
                with self.setting(block=late):
                    check(self, node, law)
            else:
                check(self, node, law)
            value = self.observed(node)
            with self.at(node.site.position, node.within):
                score = self.atom(density(self, law, value))
        else:
            score = self.log_weight(node)
        with self.at(node.site.position, node.within):
            parts = {"score": score, "INF": INF, "dead": dead, "site": node.site}
            self.add(f"if not {test}: late; return dead(site, score)", late=late, **parts)
            if self.scores_runs:
                self.add("run.log_joint += score", **parts)
            if not self.pauses_at(node):
                self.add("run.log_weight += score", **parts)
        if self.pauses_at(node):
            self.pause(node, ast.Constant(None), ast.Constant(None), score)
