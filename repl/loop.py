"""The read-eval-print loop, at a prompt or over a pipe."""

from __future__ import annotations

import io
from collections.abc import Iterable
from itertools import count
from typing import TextIO

from ..interpreter.builtins.evaluator import Evaluator
from ..interpreter.builtins.help import PAGER
from ..interpreter.runtime.error_positions import located
from ..stdlib.errors import Document, LambethError, Position
from ..stdlib.values import Value
from .terminal import Terminal

BANNER = "Lambeth. Tab completes, (doc name) explains, help says more, and Ctrl-D leaves."
HELP = """\
(doc name)  (source name)  (doc :smc)      how a definition or an algorithm works
(apropos "text")  (find-doc "text")        search names, or documentation
(load-file "model.clj")                    evaluate a file
(posterior query [arguments])              infer; Ctrl-C gives the draws so far
(trace query [arguments])                  one run's choices and observations
*1  *2  *3  *e                             the last three values, and the last error

Enter submits a finished form, and Alt-Enter submits from anywhere. Tab completes or indents.
Up and Ctrl-R search the history, Right takes its suggestion, and Ctrl-X Ctrl-E opens $EDITOR."""


class ReadEvalPrintLoop:
    def __init__(self, evaluator: Evaluator, terminal: Terminal) -> None:
        self.evaluator = evaluator
        self.terminal = terminal
        self.recent: dict[str, Value] = dict.fromkeys(("*1", "*2", "*3", "*e"))

    def at_prompt(self) -> None:
        from .prompt.editor import Editor

        terminal = self.terminal
        editor = Editor(
            self.evaluator, terminal.results if terminal.results.isatty() else terminal.messages
        )
        terminal.pages = terminal.results.isatty()
        PAGER.set(terminal.page)
        terminal.note(BANNER)
        self._remember({})
        numbers = count(1)
        while True:
            terminal.start_afresh()
            try:
                terminal.progress.give_way(ends_line=False)
                text = editor.read()
                terminal.progress.give_way()
                word = text.strip().removeprefix("(").removesuffix(")")
                if word not in ("exit", "quit", "help") or self.evaluator.namespace.resolve(word):
                    self.answer(self.evaluator.read(Document(f"<input {next(numbers)}>", text)))
                elif word == "help":
                    terminal.note(HELP)
                else:
                    return
            except KeyboardInterrupt:
                if terminal.interrupted:
                    terminal.note("interrupted")
            except EOFError:
                return

    def over_pipe(self, stream: TextIO) -> None:
        """Answer each form as soon as it has arrived. An error does not stop the later ones."""
        document = Document("<stdin>", "")
        reader = self.evaluator.reader(document)
        forms = reader.parse(_LineStream(stream, document), document.name)
        # After a fault inside brackets, there is no telling where the next form starts.
        while not self.answer(forms) and not reader.openers:
            forms = reader.parse_forms_until("")

    def answer(self, forms: Iterable[tuple[Value, Position]], *, shows_each: bool = True) -> bool:
        """Print the value of each form, or of the last, until one fails. Tells if none did."""
        try:
            with self.evaluator.active():
                self._remember({})
                value, place = None, None
                for form, place in forms:
                    value = self.evaluator.evaluate(form, place)
                    if shows_each:
                        self._show(value, place)
                    self.terminal.stop_if_interrupted()
                if not shows_each:
                    self._show(value, place)
        except LambethError as error:
            self._remember({"*e": error})
            self.terminal.report(error)
            return False
        return True

    def _show(self, value: Value, place: Position | None) -> None:
        self._remember({"*1": value, "*2": self.recent["*1"], "*3": self.recent["*2"]})
        with located(place):
            self.terminal.show(value)

    def _remember(self, changes: dict[str, Value]) -> None:
        """Bind the recent values. Another loop on the same evaluator may have bound its own."""
        self.recent |= changes
        for name, value in self.recent.items():
            self.evaluator.give(name, value)


class _LineStream(io.StringIO):
    """A stream that takes in a line only when the reader wants it, and adds it to a document."""

    def __init__(self, lines: TextIO, document: Document) -> None:
        super().__init__()
        self.lines = lines
        self.document = document

    def read(self, size: int | None = -1) -> str:
        # Hy first asks for the whole text, which it needs only for its own messages.
        if (text := super().read(size)) or size != 1:
            return text
        try:
            line = self.lines.readline()
        except UnicodeDecodeError:
            self.lines = io.StringIO()
            raise LambethError("the input is not UTF-8 text") from None
        self.document.text += line
        super().__init__(line)
        return super().read(size)
