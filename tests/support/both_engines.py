"""One run of a query on the trace engine, and the same choices replayed as machine code."""

import re

import numpy as np

from lambeth import LambethError
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.native import trace as arrays
from lambeth.interpreter.inference.native.chains import NativeLMH, extend_trace
from lambeth.interpreter.inference.traces.runner import Runner
from lambeth.interpreter.inference.traces.trace_snapshots import generate
from lambeth.interpreter.runtime.pauses import DISTRIBUTION, Mode
from lambeth.stdlib.random import Source
from lambeth.stdlib.values import show


def described(draws, log_joint):
    """Printing tells 1 from 1.0 and a list from a vector, and shows the order of a map."""
    text = show(draws.values[0], limit=2000), draws.predicts and show(draws.predicts[0], limit=2000)
    return re.sub(r"(\d\.\d{9})\d+", r"\1", str(text)), float(f"{float(log_joint):.9g}")


def outcomes(query, argument=None, seed=0):
    """From each engine: the result, predicts and log joint; None for no weight; or the error."""
    model, chosen = Model(query, argument), []
    python = Runner(model, Source(seed), Mode.SAMPLES)

    def choose(pause):
        chosen.append(pause[DISTRIBUTION].sample(python.source))
        return chosen[-1]

    try:
        with python.running() as run:
            made = generate(python, python.start(run), choose)
            alive = made.log_joint > -np.inf
            expected = described(python.draws([made.end]), made.log_joint) if alive else None
    except LambethError as error:
        expected = error.message, str(error.position)

    native = NativeLMH(model, Source(seed))
    try:
        with native.running():
            given = np.array([*map(native.code.constants.keep, chosen)], np.int64)
            found = None
            if native.drive(extend_trace, given, 1):
                assert native.count_choices() == len(chosen)
                draws = native.native_draws(native.machine, native.trace.ends[:1])
                found = described(draws, native.trace.numbers[arrays.LOG_JOINT])
    except LambethError as error:
        found = error.message, str(error.position)
    native.machine.close()
    return expected, found
