"""The prompt, put together."""

from __future__ import annotations

from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.output import create_output

from ...interpreter.builtins.evaluator import Evaluator
from .completion import LispCompleter
from .highlighting import STYLE, Highlighter
from .history import PrivateHistory
from .keys import bindings


class Editor:
    def __init__(self, evaluator: Evaluator, screen: TextIO) -> None:
        self.evaluator = evaluator
        self.helper = LispCompleter(evaluator)
        self.session: PromptSession[str] = PromptSession(
            multiline=True,
            prompt_continuation=_continuation,
            lexer=Highlighter(evaluator),
            style=STYLE,
            include_default_pygments_style=False,
            completer=self.helper,
            complete_while_typing=False,
            bottom_toolbar=self._hint,
            key_bindings=bindings(),
            history=PrivateHistory(),
            auto_suggest=AutoSuggestFromHistory(),
            enable_history_search=True,
            enable_open_in_editor=True,
            enable_suspend=True,
            tempfile_suffix=".clj",
            output=create_output(screen),
        )

    def read(self) -> str:
        """One input. Raises KeyboardInterrupt for Ctrl-C, and EOFError for Ctrl-D."""
        text = self.session.prompt([("class:prompt", f"{self.evaluator.namespace.name}=> ")])
        self.helper.remember(text)
        return text

    def _hint(self) -> StyleAndTextTuples:
        """The enclosing call's signature, cut to one line so that the prompt stays still."""
        room = self.session.output.get_size().columns - 1
        line: StyleAndTextTuples = []
        for style, text, *_ in self.helper.hint(
            self.session.default_buffer.document.text_before_cursor
        ):
            line.append(
                (style, text if len(text) <= room else text[: room - 1] + "…" if room else "")
            )
            room = max(room - len(text), 0)
        return line


def _continuation(width: int, line: int, wraps: int) -> StyleAndTextTuples:
    return [("class:continuation", ("" if wraps else "... ").rjust(width))]
