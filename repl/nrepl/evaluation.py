"""A session of an editor: its namespace, its recent values, and where its output goes."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TextIO, cast

from ...interpreter.builtins.evaluator import Evaluator
from ...interpreter.expander.namespaces import Namespace
from ...stdlib.core.exceptions import lineage
from ...stdlib.errors import Document, LambethError
from ...stdlib.values import Value, show
from ..display import is_plot
from ..loop import ReadEvalPrintLoop
from ..terminal import Terminal
from .transport import Message

_LONGEST_UNSENT, _WAKING_SECONDS = 1024, 0.1
_FURTHEST_START = 1_000_000


class _EditorOutput(io.TextIOBase):
    """Text that goes to the editor, a line at a time, as one field of responses."""

    def __init__(self, message: Message, field: str) -> None:
        self.message, self.field, self.unsent = message, field, ""

    def write(self, text: str) -> int:
        self.unsent += text
        if "\n" in text or len(self.unsent) > _LONGEST_UNSENT:
            self.flush()
        return len(text)

    def flush(self) -> None:
        text, self.unsent = self.unsent, ""
        if text:
            self.message.respond(**{self.field: text.encode(errors="backslashreplace")})


class _EditorInput(io.RawIOBase):
    """Bytes that the editor is asked for when a program reads."""

    message: Message

    def __init__(self) -> None:
        self.arrived: SimpleQueue[bytes] = SimpleQueue()
        self.unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Value) -> int:
        if not self.unread:
            self.unread = self._wait()
        taken, self.unread = self.unread[: len(buffer)], self.unread[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)

    def _wait(self) -> bytes:
        if self.arrived.empty():
            sys.stdout.flush()
            self.message.respond("need-input")
        while self.message.connection.is_open:
            with suppress(Empty):
                return self.arrived.get(timeout=_WAKING_SECONDS)
        return b""


class EditorTerminal(Terminal):
    """Sends values, output and errors as the responses to one message."""

    def __init__(self, message: Message, evaluator: Evaluator, *, debug: bool) -> None:
        results, messages = (
            cast(TextIO, _EditorOutput(message, field)) for field in ("out", "err")
        )
        super().__init__(debug=debug, streams=(results, messages))
        self.message, self.evaluator = message, evaluator

    def show(self, value: Value, *, in_full: bool = False) -> None:
        super().show(value, in_full=in_full)
        if is_plot(value):
            self.page(show(value))

    def page(self, text: str) -> None:
        self.results.flush()
        self.message.respond(value=text, ns=self.evaluator.namespace.name)

    def report(self, error: LambethError) -> None:
        self.results.flush()
        kind = f"class {lineage(error)[0]}"
        self.message.respond("eval-error", ex=kind, root_ex=kind)
        super().report(error)


class EditorSession:
    def __init__(self, evaluator: Evaluator, namespace: Namespace, terminal: Terminal) -> None:
        self.evaluator, self.namespace, self.input = evaluator, namespace, _EditorInput()
        self.lines = io.TextIOWrapper(io.BufferedReader(self.input), encoding="utf-8")
        self.loop = ReadEvalPrintLoop(evaluator, terminal)

    def evaluate(self, message: Message, terminal: Terminal) -> None:
        """Evaluate the code of an `eval`, or the file of a `load-file`."""
        evaluator, name = self.evaluator, message.text("ns")
        if not (namespace := evaluator.namespaces.own.get(name) if name else self.namespace):
            return message.respond("error", "namespace-not-found", ns=name)
        evaluator.namespace, self.loop.terminal, self.input.message = namespace, terminal, message
        is_file = message.fields["op"] == "load-file"
        document, path = _file_of(message) if is_file else _code_of(message)
        try:
            with self._redirected(terminal, path):
                self.loop.answer(evaluator.read(document), shows_each=not is_file)
        finally:
            if not is_file and (evaluator.namespace is not namespace or not name):
                self.namespace = evaluator.namespace

    @contextmanager
    def _redirected(self, terminal: Terminal, path: str) -> Iterator[None]:
        """Files that the code names are sought beside the file that it came from."""
        with ExitStack() as stack:
            for stream in (terminal.results, terminal.messages):
                stack.callback(stream.flush)
            stack.enter_context(redirect_stdout(terminal.results))
            stack.enter_context(redirect_stderr(terminal.messages))
            stack.enter_context(terminal.showing_warnings())
            stack.callback(setattr, sys, "stdin", sys.stdin)
            stack.callback(self.evaluator.files.clear)
            sys.stdin = self.lines
            self.evaluator.files += [Path(path)] if path else []
            yield


def _file_of(message: Message) -> tuple[Document, str]:
    path = message.text("file-path", "file-name")
    return Document(path or "<file>", message.text("file").removeprefix("\ufeff")), path


def _code_of(message: Message) -> tuple[Document, str]:
    """The code is padded to its place in its file, so that errors give that place."""
    line, column = (min(message.number(each), _FURTHEST_START) - 1 for each in ("line", "column"))
    path, text = message.text("file"), "\n" * line + " " * column + message.text("code")
    return Document(path or "<input>", text), path
