"""Steps over nodes give what NumPy gives, at every vector width."""

from inspect import signature

import numpy as np
import pytest
from scipy import stats

from lambeth.interpreter.graph.evaluation import values_of
from lambeth.interpreter.graph.linear_algebra import known_array, summed
from lambeth.interpreter.graph.nodes import Axis, Data, apply, constant, index, read, real, select
from lambeth.interpreter.graph.rewrite import NodeArray
from lambeth.interpreter.graph.statements import DiscreteLaw, ScalarLaw, TruncatedLaw
from lambeth.interpreter.llvm import FLOATS, SOURCE, LLVMModule, NativeSource
from lambeth.interpreter.llvm.graph_emitter import GraphEmitter
from lambeth.interpreter.llvm.loop_ir import Buffer, DrawStep, LoopStep, Workspace, Write
from lambeth.stdlib.distributions.continuous import Normal
from lambeth.stdlib.distributions.positive import Gamma
from lambeth.stdlib.numeric import INF, NAN
from lambeth.stdlib.registry import OPERATIONS, operation_of

FUNCTIONS = [
    name
    for name, each in OPERATIONS.items()
    if operation_of(each.scalar) and len(signature(each.scalar).parameters) == 1
]

widths = pytest.mark.parametrize("width", [1, 2, 8])
RANDOM = np.random.default_rng(0)


def run(steps, given, width=None):
    module, workspace = LLVMModule(), Workspace(given)
    code = module.function("run", (SOURCE, FLOATS))
    source, memory = code.parameters
    GraphEmitter(code, workspace, memory, source=source, width=width).run(steps)
    memory = workspace.allocate()
    for store, entries in given.items():
        workspace.view(memory, store)[...] = entries
    module.compile()["run"](NativeSource(1), memory)
    return workspace.contents(memory)


@widths
def test_every_operation(width):
    xs, ks, row = Buffer(float, (21,)), Buffer(int, (21,)), Axis(21)
    given = {
        xs: np.array([0, -0.0, INF, -INF, NAN, *RANDOM.normal(0, 3, 16)]),
        ks: RANDOM.integers(-3, 25, 21),
    }
    i = index(row)
    x, k = read(xs, i), read(ks, i)
    y, j = read(xs, k), read(ks, 20 - i)
    nodes = [
        *(apply(name, x) for name in (*FUNCTIONS, "neg", "abs")),
        *(apply(name, x, y) for name in ("add", "sub", "mul", "div", "min", "max", "lt", "eq")),
        *(apply(name, k, j) for name in ("floordiv", "mod", "min", "le")),
        apply("power", apply("abs", x), y),
        apply("pick", k, x, y, 1.0),
        select((i > 0) & ~(k < 4), read(xs, i - 1), real(k)),
        summed(21, lambda at: read(ks, at) * k, j),
    ]
    cells = [Buffer(node.kind, (21,)) for node in nodes]
    writes = [Write(cell, (i,), node) for cell, node in zip(cells, nodes, strict=True)]
    found = run([LoopStep(row, writes)], given, width)
    for cell, node in zip(cells, nodes, strict=True):
        expected = values_of(NodeArray(node, (row,)), given)
        np.testing.assert_allclose(found[cell], expected, rtol=1e-11, err_msg=str(node))


@widths
@pytest.mark.parametrize("columns", [3, 10, 30, 600])
def test_a_regression_and_its_gradient(width, columns):
    rows = 701
    design, groups = RANDOM.normal(size=(rows, columns)), RANDOM.integers(0, 7, rows)
    table, row, column = Data(design), Axis(rows), Axis(columns)
    slopes, shifts = Buffer(float, (columns,)), Buffer(float, (7,))
    total, by_slope, by_shift = Buffer(), Buffer(float, (columns,)), Buffer(float, (7,))
    i, k = index(row), index(column)
    group = read(Data(groups), i)
    fit = read(shifts, group) + summed(columns, lambda k: read(table, i, k) * read(slopes, k))
    body = [
        Write(total, (), fit * fit, add=True),
        Write(by_shift, (group,), fit, add=True),
        LoopStep(column, [Write(by_slope, (k,), fit * read(table, i, k), add=True)]),
    ]
    given = {slopes: RANDOM.normal(size=columns), shifts: RANDOM.normal(size=7)}
    found = run([LoopStep(row, body)], given, width)
    fits = design @ given[slopes] + given[shifts][groups]
    assert found[total] == pytest.approx(fits @ fits)
    assert found[by_slope] == pytest.approx(fits @ design)
    assert found[by_shift] == pytest.approx(np.bincount(groups, fits))


@widths
def test_scans_in_both_directions(width):
    xs, forward, backward = (Buffer(float, (20,)) for _ in range(3))
    time = Axis(20)
    t = index(time)
    ahead = select(t.equals(0), 0.0, read(forward, t - 1)) + read(xs, t)
    behind = select(t.equals(19), 0.0, read(backward, t + 1)) + read(forward, t)
    steps = [
        LoopStep(time, [Write(forward, (t,), ahead)]),
        LoopStep(time, [Write(backward, (t,), behind)], reverse=True),
    ]
    found = run(steps, {xs: np.arange(20.0)}, width)
    assert found[backward].tolist() == np.arange(20).cumsum()[::-1].cumsum()[::-1].tolist()


def test_a_large_graph_without_plates():
    x, result = Buffer(), Buffer()
    node, expected = read(x), 0.3
    for step in range(3000):
        node, expected = apply("tanh", node * 0.9 + step % 3), np.tanh(expected * 0.9 + step % 3)
    assert run([Write(result, (), node)], {x: 0.3})[result] == pytest.approx(expected)


def draws_from(law, kind=float):
    draws, axis = Buffer(kind, (20_000,)), Axis(20_000)
    return run([LoopStep(axis, [DrawStep(draws, (index(axis),), law)])], {})[draws]


@pytest.mark.parametrize("ends", [(-1, INF), (0.5, 0.9), (9, INF), (-INF, -4), (-0.2, 0.3), (1, 4)])
def test_truncated_normal_draws(ends):
    law = TruncatedLaw(ScalarLaw(Normal, (real(0), real(1))), *map(real, ends), constant(NAN))
    assert stats.kstest(draws_from(law), stats.truncnorm(*ends).cdf).pvalue > 0.001


@pytest.mark.parametrize("size", [3, 20])
def test_discrete_draws(size):
    weights = np.arange(size, dtype=float)
    counts = np.bincount(draws_from(DiscreteLaw(known_array(weights)), int))
    assert counts[0] == 0
    assert stats.chisquare(counts[1:], weights[1:] * 20_000 / weights.sum()).pvalue > 0.001


def test_extreme_parameters_do_not_hang():
    far = TruncatedLaw(ScalarLaw(Normal, (real(0), real(3))), real(1e40), real(INF), constant(NAN))
    assert draws_from(far) == pytest.approx(1e40)
    assert not draws_from(ScalarLaw(Gamma, (constant(NAN), real(1)))).any()
