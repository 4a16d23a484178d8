"""The two algorithms, as the driver calls them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from math import inf

import numpy as np

from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.keyword_options import positive, whole
from ....stdlib.random import Source
from ....stdlib.weights import log_total, systematic_resample
from ...graph.evaluation import Contents
from ...graph.faults import assignment, explain
from ...graph.rewrite import stores_read
from ...graph.statements import Graph
from ...graph.symbolic_values import nodes_of
from ...posterior.algorithm_output import Answer
from ...posterior.findings import Doubt
from ...runtime.clock import now
from ..core.initial_search import impossible
from ..exact.solver import CHEAP_EDGES, SECONDS, exact
from ..self_check.comparison import HINTS, Assessment, Claim, assess
from .affine_forms import Rows, VariableIndex
from .beliefs import JointGaussian
from .converged_beliefs import Solved
from .diagnostics import of_gates
from .elimination import eliminate
from .ep import ExpectationPropagation
from .ep_scale_correction import integrate, loosest_scale
from .exponential_families import GAUSSIAN
from .factor_construction import Entangled, ImpossibleCase, Unmatched, factors_of
from .marginals import BeliefDrawer, Marginals, mixed
from .message_terms import MessageModel, model_of, without_recurrences
from .schedule import Method, Settings, solve
from .vmp import VariationalMessagePassing


def _solver(algorithm: str, sweeps: int) -> Callable[..., Answer]:
    def solver(
        graph: Graph,
        source: Source,
        *,
        max_sweeps: int = sweeps,
        tolerance: float = 1e-6,
        restarts: int = 4,
        max_joint: int = 500,
        seconds: float = inf,
    ) -> Answer:
        settings = Settings(
            algorithm,
            whole(max_sweeps, "max_sweeps", 1),
            positive(tolerance, "tolerance"),
            whole(restarts, "restarts", 0),
            whole(max_joint, "max_joint", 0),
            now() + (seconds if seconds == inf else positive(seconds, "seconds")),
        )
        return _answer(graph, source, settings)

    solver.__name__ = solver.__qualname__ = algorithm  # So that it pickles.
    return solver


ep, vmp = _solver("ep", 500), _solver("vmp", 1000)


def _answer(graph: Graph, source: Source, settings: Settings) -> Answer:
    if all(choice.kind is not float for choice in graph.choices):
        # Messages between groups of discrete choices are exact, and that engine sends them.
        with suppress(Unsupported):
            seconds = min(SECONDS, settings.seconds_left / 2)
            return exact(graph, source, max_edges=10 * CHEAP_EDGES, seconds=max(seconds, 1e-9))
    model = model_of(graph := without_recurrences(graph))
    with np.errstate(all="ignore"):
        while True:
            try:
                return _described(graph, _cases(model, source, settings), settings)
            except Entangled as entangled:
                model = model.lifted(entangled.args[0])
            except Unmatched as error:
                message = f"{settings.algorithm} has no rule for {error.message}"
                raise Unsupported(
                    f"{message}; use {_instead(model, settings.algorithm)}", error.position
                ) from None


def _instead(model: MessageModel, failed: str) -> str:
    """The algorithm to suggest: the other of EP and VMP if it can read the model, or a sampler."""
    other = "vmp" if failed == "ep" else "ep"
    try:
        for case in model.cases():
            with suppress(ImpossibleCase):
                factors_of(case, VariableIndex(case.families), other)
    except Entangled as entangled:
        return _instead(model.lifted(entangled.args[0]), failed)
    except LambethError:
        return "rmh"
    return other


def _cases(model: MessageModel, source: Source, settings: Settings) -> list[Solved]:
    solved: list[Solved] = []
    site = None
    for case in model.cases():
        if solved and settings.seconds_left < 0:
            message = f"{settings.algorithm} ran out of time before it had tried every branch"
            raise LambethError(f"{message}; raise :timeout")
        try:
            solved.append(_solved(case, source, settings))
        except ImpossibleCase as failure:
            (site,) = failure.args
    if not solved:
        raise impossible(site)
    return solved


def _solved(
    model: MessageModel, source: Source, settings: Settings, *, corrected: bool = True
) -> Solved:
    variables = VariableIndex(model.families)
    _raise_certain_faults(model, variables)
    factors = factors_of(model, variables, settings.algorithm)
    if settings.algorithm == "ep" and GAUSSIAN in variables.pools:
        eliminate(factors, variables, model.wanted)
    make = ExpectationPropagation if settings.algorithm == "ep" else VariationalMessagePassing
    method = make(factors, variables, settings.max_joint)
    run = solve(method, source.generator, settings)
    if any(pool.improper for pool in method.pools):
        raise LambethError("the posterior is improper: the evidence does not pin down a flat prior")
    doubts = [*method.doubts]
    if settings.max_joint:
        doubts += _widen(method, model, variables, 8 * settings.max_joint)
    is_conjugate = all(
        not factor.gates and all(rule.steady for rule, _ in factor.parts) for factor in factors
    )
    suspicions = [*of_gates(factors)]
    solved = Solved(model, variables, run, doubts, suspicions, is_conjugate, bool(method.mixtures))
    if corrected and settings.seconds_left > 0 and (scale := loosest_scale(factors, variables)):
        integrate(solved, scale, lambda case: _solved(case, source, settings, corrected=False))
    return solved


def _widen(
    method: Method, model: MessageModel, variables: VariableIndex, largest: int
) -> list[str]:
    """Correct understated sds by one joint belief, whose matrix is affordable once."""
    choices = [
        each for each in stores_read(nodes_of(model.result)) if model.families[each] == GAUSSIAN
    ]
    if not choices or (joint := method.joint()) is None:
        return []
    shown = variables.numbers_of(choices)
    if (ratio := joint.understated(variables.pools[GAUSSIAN], shown)) <= 1.1:
        return []
    if joint.variables <= largest and joint.complete():
        variables.pools[GAUSSIAN] = joint
        return []
    return [
        f"{joint.variables:,} Gaussian variables are too many for one joint belief (see "
        f":max-joint), and some sds are too small by a factor of {ratio:.2g}."
    ]


def _raise_certain_faults(model: MessageModel, variables: VariableIndex) -> None:
    for check in model.checks:
        failed = check.statement.fails
        if failed.fixed and Rows.over(variables, check.axes).value(failed).any():
            # A fault counts only if the terms before it leave this case some weight.
            before = [term for term in model.terms if term.order < check.order]
            known = [term for term in before if all(node.fixed for node in term.nodes)]
            factors_of(MessageModel(known, [], None, {}), variables, "ep")
            ones: Contents = {
                store: np.ones(store.shape, store.kind) for store in stores_read(check.nodes)
            }
            explain([check], assignment(ones))


def _claim(answer: Answer, cases: list[Solved], weights: list[float], *, is_bound: bool) -> Claim:
    def draw_values() -> Contents:
        random = np.random.default_rng(0)
        counts = Counter(systematic_resample(np.array(weights), HINTS, 0.5).tolist())
        drawn = [cases[at].graph_values(random, count) for at, count in counts.items()]
        shared = (choice for choice in drawn[0] if all(choice in each for each in drawn))
        return {choice: np.concatenate([each[choice] for each in drawn]) for choice in shared}

    relabels = any(case.is_mixture for case in cases)
    return Claim(answer.marginals, answer.log_evidence, is_bound, draw_values, None, relabels)


def _described(graph: Graph, cases: list[Solved], settings: Settings) -> Answer:
    name, logs = settings.algorithm, np.array([case.run.log_evidence for case in cases])
    known = bool(np.isfinite(logs).all())
    late = settings.seconds_left < 0
    if not known and len(cases) > 1:
        advice = "give it more time" if late else "use smc or rmh"
        raise Unsupported(f"{name} could not find the evidence for each branch; {advice}")
    total = float(log_total(logs, 0))
    change = max(case.run.change for case in cases)
    shares = np.exp(logs - total) if known else np.ones(1)
    cases, weights = (
        [case for case, share in zip(cases, shares, strict=True) if share > 1e-15],
        shares[shares > 1e-15].tolist(),
    )
    for case in cases:
        case.check(name)
    marginals = [*map(Marginals, cases)]
    gaussians = [case.variables.pools.get(GAUSSIAN) for case in cases]
    statistics = {
        "sweeps": max(case.run.sweeps for case in cases),
        "change": change,
        "converged": change < settings.tolerance,
        "cases": len(logs),
        "joint": any(isinstance(pool, JointGaussian) and pool.full for pool in gaussians),
    }
    answer = Answer(
        marginals=mixed(weights, marginals),
        draw=BeliefDrawer(weights, cases),
        log_evidence=total if known else None,
        statistics=statistics,
    )
    assessment = Assessment(is_needed=False)
    if statistics["converged"] and not late and not all(case.is_conjugate for case in cases):
        assessment = assess(graph, _claim(answer, cases, weights, is_bound=name == "vmp"))
    assessment.report(answer, name, "Use a sampler, as the default algorithm does.")
    doubts = [each.doubts for each in cases]
    if not assessment.conclusive:
        doubts += [*(each.suspicions for each in cases), *(each.suspicions for each in marginals)]
    for doubt in dict.fromkeys(chain(*doubts)):
        answer.doubt(Doubt.POOR_APPROXIMATION, f"{doubt} Check this answer with a sampler.")
    if not statistics["converged"]:
        answer.doubt(
            Doubt.NOT_CONVERGED,
            f"{name} did not converge in {statistics['sweeps']} sweeps, so this answer may be far "
            f"out. Raise :{'timeout' if late else 'max-sweeps'}, or use a sampler such as rmh.",
        )
    elif late:
        answer.doubt(
            Doubt.NOT_CONVERGED, f"{name} ran out of time, and may have left out a correction."
        )
    return answer
