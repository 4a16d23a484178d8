"""A local worker: one process, as an executor.

It is a fresh interpreter that never imports the user's script, so that needs no main guard. Unlike
a pool, it has no helper processes that outlive it, and its death breaks no other worker.
"""

from __future__ import annotations

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from ...runtime.stack_depth import seldom_collecting

_START = f"""import json, sys
sys.path, sys.argv = json.loads(sys.argv[1])
from {__name__} import serve
serve()"""


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class SubprocessExecutor(Executor):
    def __init__(self) -> None:
        # In a session of its own, it does not hear a Ctrl-C that is meant for its parent.
        self.child = subprocess.Popen(
            [sys.executable, "-c", _START, json.dumps([sys.path, sys.argv], default=str)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.waiter = ThreadPoolExecutor(1)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        return self.waiter.submit(self._call, function, arguments)

    def _call(self, *call: Any) -> Any:
        assert self.child.stdin and self.child.stdout
        try:
            _send(call, self.child.stdin)
            return pickle.load(self.child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.child.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise ChildProcessError(cause) from None

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End it at once, with any programs that a simulator has started."""
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.child.pid, signal.SIGKILL)
        self.child.kill()
        self.waiter.shutdown(cancel_futures=True)
        with suppress(BrokenPipeError), self.child:
            pass  # This closes the pipes and reaps it.
        self.child.wait()


def serve() -> None:
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A simulator may read and print without getting into the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    waiting: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(calls, waiting), daemon=True).start()
    with seldom_collecting():  # Between tasks too, or each would end by rescanning its particles.
        while True:
            function, arguments = waiting.get()
            _send(function(*arguments), replies)


def _listen(calls: IO[bytes], waiting: SimpleQueue[Any]) -> None:
    """The pipe closes when the parent dies, however it dies. Then so does the worker."""
    try:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                waiting.put(pickle.load(calls))
    finally:
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
