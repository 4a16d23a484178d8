"""`sample`, `observe` and `factor` in the code of a run: each pauses, or is done in line."""

from __future__ import annotations

import ast

from ....stdlib.numeric import INF
from ...runtime.pauses import Mode, as_log_weight, dead, refuse_nil
from ...syntax import core_tree
from ..analysis.suspension import SuspensionAnalysis
from ..analysis.type_inference import kind_of
from .ast_builder import Shortcut, call, load
from .block_layout import Label, Transfer
from .closures import Closures
from .constant_folding import Holds, holds
from .direct_style import DirectEmitter
from .distribution_code import (
    InlineScalar,
    build_object,
    check_parameters,
    density,
    emit_distribution,
)


class RunEmitter(DirectEmitter):
    """Emits code that has the current run at hand. `registers` are as for `BlockLayout`."""

    resumable = True

    def __init__(
        self, closures: Closures, function: str, analysis: SuspensionAnalysis, registers: list[str]
    ) -> None:
        super().__init__(closures.module, function, closures)
        self.analysis = analysis
        self.mode = analysis.mode
        self.registers = registers
        self.scores_runs = "log_joint" in registers
        self.shortcuts = {"current_run": Shortcut(load("run"))}

    def run(self) -> ast.expr:
        return load("run")

    def collect(self, node: core_tree.Collect, *, wanted: bool) -> ast.expr:
        if self.analysis.eagerness(node) is True:
            return self.gather(node, wanted=wanted)
        return super().collect(node, wanted=wanted)

    def pause(self, label: Label, site: core_tree.Site, *items: ast.expr) -> None:
        """End the block with a paused run, given its address, distribution, weight and so on."""
        label.site, label.fixed = site, len(items)
        self.block.append(Transfer(label, list(items)))

    def address(self, node: core_tree.Sample | core_tree.Observe) -> ast.expr:
        identifier = self.atom(self.value(node.identifier))
        if "scope" not in self.registers:
            return identifier
        return self.module.expression(
            "identifier if run.scope is None else (identifier, run.scope)", identifier=identifier
        )

    def pending_weight(self) -> ast.expr:
        return self.module.expression("run.log_weight")

    def pause_to_sample(self, node: core_tree.Sample, label: Label) -> None:
        address, dist = self.address(node), emit_distribution(self, node)
        self.pause(label, node.site, address, build_object(self, node, dist), self.pending_weight())
        self.block, value = label.statements, load(label.value)
        self.record(self.run(), value)
        self.mark(label.value, dist.marked(value) if isinstance(dist, InlineScalar) else value)

    def record(self, run: ast.expr, value: ast.expr) -> None:
        if self.mode is Mode.DEEP:
            super().record(run, value)
        elif "history" in self.registers:
            self.add("run.history = value, run.history", value=value)

    def weigh(self, node: core_tree.Observe | core_tree.Factor) -> None:
        if self.mode is Mode.DEEP:
            super().weigh(node)
        else:
            score = self.score(node)
            self.add("run.log_weight += score", score=score)

    def pause_to_weigh(self, node: core_tree.Observe | core_tree.Factor, label: Label) -> None:
        nothing = ast.Constant(None)
        if self.mode is not Mode.BOTH:
            score = self.score(node)
            if self.analysis.alignment and self.analysis.alignment.deferred:
                score = self.module.expression("run.log_weight + score", score=score)
            self.pause(label, node.site, nothing, nothing, score)
        elif isinstance(node, core_tree.Factor):
            place = ast.Constant(str(node.site.position))
            self.pause(
                label, node.site, place, nothing, self.pending_weight(), self.log_weight(node)
            )
        else:
            address, distribution = (
                self.address(node),
                build_object(self, node, emit_distribution(self, node)),
            )
            self.pause(
                label,
                node.site,
                address,
                distribution,
                self.pending_weight(),
                self.observed_value(node),
            )

    def observed_value(self, node: core_tree.Observe) -> ast.expr:
        value = self.atom(self.value(node.value))
        if not kind_of(node.value) and holds(value) < Holds.NUMBER:
            with self.at(node.site.position, node.within):
                self.add("if value is None: refuse()", value=value, refuse=refuse_nil)
        return value

    def log_weight(self, node: core_tree.Factor) -> ast.expr:
        value = self.value(node.log_weight)
        with self.at(node.site.position, node.within):
            return self.atom(call(self.module.constant(as_log_weight), value))

    def score(self, node: core_tree.Observe | core_tree.Factor) -> ast.expr:
        """The log weight of a form, after statements that end the run if the weight is zero."""
        if isinstance(node, core_tree.Observe):
            self.into(node.identifier, self.discarded)
            dist = emit_distribution(self, node)
            check_parameters(self, node, dist)
            value = self.observed_value(node)
            with self.at(node.site.position, node.within):
                score = self.atom(density(self, dist, value))
        else:
            score = self.log_weight(node)
        with self.at(node.site.position, node.within):
            parts = {"score": score, "INF": INF, "dead": dead, "site": node.site}
            self.add("if not -INF < score < INF: return dead(site, score)", **parts)
            if self.scores_runs:
                self.add("run.log_joint += score", **parts)
        return score
