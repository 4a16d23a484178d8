"""A run in which a simulator fails counts as rejected, and is reported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from ...stdlib.core.exceptions import JavaException
from ...stdlib.numeric import INF
from ...stdlib.run_state import Run
from ..compiler.query_compiler import Model
from ..posterior.algorithm_output import Answer
from ..posterior.findings import NOTES, Doubt, Notes
from ..runtime.error_positions import locate
from ..runtime.pauses import Mode, Pause, catching, dead
from ..runtime.python_values import ForeignError
from ..syntax.core_tree import Site

MOST_MESSAGES = 20


class RejectingModel(Model):
    """A run has weight zero if a Python function raises in it, or it throws. A fault of any other
    kind is a mistake in the program, and stays an error."""

    def __init__(self, model: Model) -> None:
        vars(self).update(vars(model))
        self.strict = model

    def starter(self, mode: Mode, recording: bool = False) -> Callable[[Run], Pause]:
        start = self.strict.starter(mode, recording)
        return catching(start, (ForeignError, JavaException), self._rejected)

    def _rejected(self, error: Exception) -> Pause:
        fault, failures = locate(error, self.query.position), NOTES.get(Notes()).failures
        failures[str(fault) if len(failures) < MOST_MESSAGES else next(iter(failures))] += 1
        return dead(Site("condition", fault.position or self.query.position), -INF)


def report(failures: Counter[str], answer: Answer) -> None:
    answer.statistics["failures"] = count = failures.total()
    if count:
        answer.doubt(
            Doubt.RUNS_REJECTED,
            f"{count:,} runs failed and were rejected, so this is the posterior given that a run "
            f"does not fail. One failure was at {failures.most_common(1)[0][0]}",
        )
