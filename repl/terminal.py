"""Everything that a command prints goes through here."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from ..interpreter.driver.progress import PROGRESS
from ..stdlib.errors import LambethError, LambethWarning
from ..stdlib.values import Value
from .display import displays_in, is_plot, is_posterior
from .progress import Progress
from .value_text import full_text, wrapped_text

PLOT_WIDTH = 120
RED, YELLOW = "1;31", "1;33"
_CONTROLS = re.compile(
    "\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escape_controls(text: str) -> str:
    """Text with each character that a terminal would obey written as the language's escape."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class Terminal:
    """Results go to stdout, and errors, warnings and progress to stderr."""

    def __init__(
        self, *, debug: bool = False, streams: tuple[TextIO, TextIO] | None = None
    ) -> None:
        self.results, self.messages = streams or (sys.stdout, sys.stderr)
        self.debug = debug
        self.interrupted = False
        """Whether Ctrl-C was pressed. Inference catches it, to give the draws so far."""
        self.failed = self.pages = False
        self.warned: set[str] = set()
        self.progress = Progress(self.messages)
        self.guarded_results = self._guard(self.results)
        """A pipe or a file gets text unchanged, but a terminal gets none that it would obey."""

    def _guard(self, stream: TextIO) -> TextIO:
        return cast(TextIO, _EscapingStream(stream, self.progress)) if stream.isatty() else stream

    def start_afresh(self) -> None:
        self.interrupted = self.failed = False
        self.warned.clear()

    @contextmanager
    def attached(self) -> Iterator[Terminal]:
        """Take over warnings, progress, Ctrl-C, and what programs print to a terminal."""
        with ExitStack() as stack:
            stack.enter_context(self.showing_warnings())
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, self._stop))
            stack.enter_context(redirect_stdout(self.guarded_results))
            stack.enter_context(redirect_stderr(self._guard(self.messages)))
            if self.messages.isatty() and os.environ.get("TERM") != "dumb":
                stack.callback(self.progress.give_way)
                stack.callback(PROGRESS.reset, PROGRESS.set(self.progress))
                # A pipe may lead to a program that is itself writing to the screen.
                if os.name == "posix" and (self.results.isatty() or self.results.seekable()):
                    stack.enter_context(self.progress.ticking())
            yield self

    @contextmanager
    def showing_warnings(self) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.simplefilter("always", LambethWarning)
            warnings.showwarning = lambda message, *_: self.warn(str(message))
            yield

    def _stop(self, *_: object) -> None:
        self.interrupted = True
        raise KeyboardInterrupt

    def stop_if_interrupted(self) -> None:
        if self.interrupted:
            raise KeyboardInterrupt

    def show(self, value: Value, *, in_full: bool = False) -> None:
        """Print a value, and draw the plots in it."""
        columns = shutil.get_terminal_size().columns
        if is_posterior(value):
            self.page(value.summary(doubts=False))
            value.warn()
        elif not is_plot(value):
            width = columns if self.results.isatty() else sys.maxsize
            self.page(escape_controls(full_text(value) if in_full else wrapped_text(value, width)))
        for plot in filter(is_plot, displays_in(value)):
            text = plot.text(min(columns, PLOT_WIDTH), color=has_colour(self.results))
            self.progress.give_way()
            print(text, file=self.results, flush=True)

    def page(self, text: str) -> None:
        """At the prompt, text that would scroll off the screen goes to the user's pager."""
        text += "\n"
        pager = shlex.split(os.environ.get("PAGER", "less"))
        too_long = text.count("\n") >= shutil.get_terminal_size().lines
        if not (self.pages and too_long and pager and shutil.which(pager[0])):
            self.write(text)
            return
        import subprocess

        self.results.flush()
        self.progress.give_way()
        # Ctrl-C is the pager's, which must put the terminal back as it was.
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            environment = {"LESS": "FX", **os.environ}
            subprocess.run(
                pager, input=escape_controls(text), text=True, env=environment, check=False
            )
        finally:
            signal.signal(signal.SIGINT, handler)
        self.progress.give_way()

    def write(self, text: str) -> None:
        self.progress.give_way()
        self.guarded_results.write(text)
        self.results.flush()

    def note(self, text: str) -> None:
        self._say(escape_controls(text))

    def warn(self, text: str) -> None:
        if text not in self.warned:
            self.warned.add(text)
            self._say(
                f"{self._colour('warning:', YELLOW)} {escape_controls(' '.join(text.split()))}"
            )

    def report(self, error: LambethError) -> None:
        from .error_display import describe

        if isinstance(error.__cause__, BrokenPipeError):
            raise error.__cause__
        self.failed = True
        if self.debug:
            self.note("".join(traceback.format_exception(error)))
        where = escape_controls(f"{error.position}: ") if error.position else ""
        self._say(f"{where}{self._colour('error:', RED)} {escape_controls(error.message)}")
        for line in describe(error):
            self.note(line)

    def _colour(self, text: str, colour: str) -> str:
        return f"\x1b[{colour}m{text}\x1b[0m" if has_colour(self.messages) else text

    def _say(self, line: str) -> None:
        self.results.flush()
        self.progress.give_way()
        print(line, file=self.messages, flush=True)


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class _EscapingStream:
    """A terminal's stream that escapes control characters in whatever a program prints."""

    def __init__(self, stream: TextIO, progress: Progress) -> None:
        self._stream = stream
        self._progress = progress

    def write(self, text: str) -> int:
        if text:
            self._progress.give_way(ends_line=text.endswith("\n"))
        self._stream.write(escape_controls(text))
        return len(text)

    def isatty(self) -> bool:
        """So that Python libraries do not try to colour what they print."""
        return False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
