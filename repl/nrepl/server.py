"""The operations of nREPL. Code runs on the main thread, where an interrupt reaches it as Ctrl-C
does, and each connection's own thread answers what must not wait for that."""

from __future__ import annotations

import _thread
import signal
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from queue import Empty, SimpleQueue
from uuid import uuid4

from ...interpreter.builtins.evaluator import Evaluator
from ...stdlib.errors import LambethError
from ..terminal import Terminal
from .evaluation import EditorSession, EditorTerminal
from .lookup import LOOKUPS
from .transport import Message

_EVALUATIONS = ("eval", "load-file")
_WAKING_SECONDS = 0.2
"""Windows runs no signal handler while a thread waits on a queue."""


class NreplServer:
    def __init__(self, evaluator: Evaluator, console: Terminal) -> None:
        self.evaluator, self.console = evaluator, console
        self.first_namespace = evaluator.namespace
        self.sessions: dict[str, EditorSession] = {}
        self.waiting: SimpleQueue[Message] = SimpleQueue()
        self.running: EditorTerminal | None = None
        self.to_interrupt: EditorTerminal | None = None
        """The evaluation that a signal on its way is meant for."""
        self.immediate: dict[str, Callable[[Message], None]] = {
            "clone": self._clone,
            "close": self._close,
            "describe": self._describe,
            "interrupt": self._interrupt,
            "ls-sessions": lambda message: message.respond("done", sessions=[*self.sessions]),
            "stdin": self._take_input,
        }

    def receive(self, message: Message) -> None:
        op, session = message.text("op"), message.text("session")
        if session and session not in self.sessions:
            message.respond("done", "error", "unknown-session")
        elif op in self.immediate:
            self.immediate[op](message)
        elif op in LOOKUPS and self.running:
            # An editor waits for these as its user types.
            message.respond("done", "no-info", "no-eldoc", completions=[])
        elif op in LOOKUPS or op in _EVALUATIONS:
            self.waiting.put(message)
        else:
            message.respond("done", "error", "unknown-op", op=op)

    def serve(self) -> None:
        """Answer messages until Ctrl-C is pressed while nothing is being evaluated."""
        signal.signal(signal.SIGINT, self._on_signal)
        while True:
            with suppress(Empty):
                message = self.waiting.get(timeout=_WAKING_SECONDS)
                session = self.sessions.get(message.text("session")) or self._new_session()
                if message.text("op") in LOOKUPS:
                    self._look_up(message, session)
                else:
                    self._evaluate(message, session)

    def _look_up(self, message: Message, session: EditorSession) -> None:
        evaluator = self.evaluator
        evaluator.namespace = evaluator.namespaces.own.get(message.text("ns"), session.namespace)
        try:
            with evaluator.active():
                LOOKUPS[message.text("op")](message, evaluator)
        except LambethError as error:
            message.respond("done", "error", err=str(error))

    def _evaluate(self, message: Message, session: EditorSession) -> None:
        terminal = EditorTerminal(message, self.evaluator, debug=self.console.debug)
        with suppress(KeyboardInterrupt):
            try:
                self.running = terminal
                session.evaluate(message, terminal)
            finally:
                self.running = None
        message.respond(*["interrupted"] * terminal.interrupted, "done")

    def _on_signal(self, *_: object) -> None:
        meant, self.to_interrupt = self.to_interrupt, None
        if meant in (None, self.running):
            (self.running or self.console).interrupted = True
            raise KeyboardInterrupt

    def _interrupt(self, message: Message) -> None:
        running, wanted = self.running, message.fields.get("interrupt-id")
        if not running or running.message.text("session") != message.text("session"):
            message.respond("done", "session-idle")
        elif wanted and wanted != running.message.fields.get("id"):
            message.respond("done", "error", "interrupt-id-mismatch")
        else:
            self.to_interrupt = running
            _thread.interrupt_main()
            message.respond("done")

    def _new_session(self, parent: EditorSession | None = None) -> EditorSession:
        namespace = parent.namespace if parent else self.first_namespace
        return EditorSession(self.evaluator, namespace, self.console)

    def _clone(self, message: Message) -> None:
        name = str(uuid4())
        self.sessions[name] = self._new_session(self.sessions.get(message.text("session")))
        message.respond("done", new_session=name)

    def _close(self, message: Message) -> None:
        self.sessions.pop(message.text("session"), None)
        message.respond("done", "session-closed")

    def _take_input(self, message: Message) -> None:
        if session := self.sessions.get(message.text("session")):
            session.input.arrived.put(message.text("stdin").encode())
        message.respond("done")

    def _describe(self, message: Message) -> None:
        session = self.sessions.get(message.text("session"))
        message.respond(
            "done",
            ops={op: {} for op in (*self.immediate, *_EVALUATIONS, *LOOKUPS)},
            versions={
                "lambeth": {"version-string": version("lambeth")},
                "nrepl": {"major": 1, "minor": 0, "incremental": 0, "version-string": "1.0.0"},
            },
            aux={"current-ns": (session.namespace if session else self.first_namespace).name},
        )
