"""Whether to use workers: at once if they are asked for, and else when that pays and is safe."""

from __future__ import annotations

from ....stdlib.run_state import RUN
from ...runtime.python_values import Foreign
from ..plans import Plan
from ..request import Request
from .pool import WorkerPool
from .serialisation import CannotTravel, PythonState
from .side_effects import reaches_out
from .subprocess_executor import cores

WORTH_WORKERS = 2.5
"""The seconds of work that must remain for it to pay to start processes."""
TRIAL_SECONDS = 0.25


class Autoscaler:
    def __init__(self, plan: Plan, request: Request) -> None:
        self.plan, self.executor = plan, request.executor
        self.asked = request.executor is not None or (request.workers or 1) > 1
        divisible = len(plan.seeds) > 1 or plan.in_pieces
        self.open = divisible or request.executor is not None
        """Whether workers may yet be started."""
        if not self.asked:
            # Inference inside a query takes one core.
            nested = (run := RUN.get(None)) and run.inferring
            # One chain's pieces may take less time than sending them does.
            alone = (
                request.workers
                or nested
                or cores() == 1
                or (plan.in_pieces and plan.factory.markov)
            )
            self.open = self.open and not alone
        self.spent = 0.0
        self.votes = 0
        self.packed: WorkerPool | None = None
        self.functions: list[Foreign] = []
        self.before = b""

    def is_worth(self, seconds: float, left: float) -> bool:
        """Judge by a slice of work here, and the time that the rest would take at its rate."""
        self.spent += seconds
        if self.packed:
            # What a Python function changes, such as a count or its own generator, must stay here.
            self.open = self.before == PythonState(self.functions).data
            return self.open
        if self.plan.in_pieces:
            # Its progress says little of its time, but workers need repeat nothing.
            worth = self.spent > WORTH_WORKERS / 2
        else:
            # One slow slice may only have been compilation.
            slow = left > WORTH_WORKERS + self.spent
            self.votes = self.votes + 1 + (seconds > WORTH_WORKERS) if slow else 0
            worth = self.votes > 1 and self.spent > TRIAL_SECONDS
        if not worth:
            return False
        try:
            self.packed = WorkerPool(self.plan, None)
        except CannotTravel:  # That is no reason to fail when nobody asked for workers.
            self.open = False
            return False
        if any(map(reaches_out, self.packed.parcel.parts)):  # Effects stay in this process.
            self.open = False
            return False
        self.functions = [part for part in self.packed.parcel.parts if type(part) is Foreign]
        self.before = PythonState(self.functions).data
        return not self.functions

    def pool(self) -> WorkerPool:
        self.open = False
        return self.packed or WorkerPool(self.plan, self.executor)
