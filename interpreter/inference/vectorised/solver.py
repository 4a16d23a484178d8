"""`enumerate` for a query that nests others."""

from __future__ import annotations

from weakref import WeakSet

from ....stdlib.run_state import RUN, Run
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...runtime.stack_depth import seldom_collecting
from ...runtime.time_limit import OutOfTime
from ..exact.depth_first import Obstructed
from ..exact.enumeration import Barren
from ..tabling.result_tables import tabulated
from .columns import Composite, log_totals
from .evaluator import LaneEvaluator
from .lockstep import make_vector, peaks_of

_REFUSED: WeakSet[Model] = WeakSet()
"""`auto` asks several times for one model."""


def enumerate_in_arrays(model: Model) -> Answer | None:
    """The exact answer, or None if the runs must be listed one by one. So must they after any
    fault, which then gets its position and its call stack."""
    if model.memory or model.has_objects or model in _REFUSED:
        return None
    token = RUN.set(run := Run(Barren()))
    try:
        with seldom_collecting():
            return _answer(LaneEvaluator(run, model.escaping), model)
    except OutOfTime:
        raise
    except (Exception, Obstructed):
        _REFUSED.add(model)
        return None
    finally:
        RUN.reset(token)


def _answer(evaluator: LaneEvaluator, model: Model) -> Answer:
    result = evaluator.run_query(model.query, model.argument)
    logs, predicts = evaluator.lanes.logs, evaluator.lanes.gathered.parts[1]
    pairs, codes = evaluator.listed(Composite(make_vector, (result, predicts)))
    answer = tabulated(zip(pairs, log_totals(codes, logs, len(pairs)).tolist(), strict=True))
    peaks = peaks_of(evaluator.lanes)
    answer.chains[0].best = float(peaks.max()), pairs[codes[peaks.argmax()]][0]
    answer.statistics |= {"runs": len(logs), "left_out": 0.0}
    return answer
