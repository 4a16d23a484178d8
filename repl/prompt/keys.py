"""Enter and Tab: the reader decides whether the input is finished, and how far to indent."""

from __future__ import annotations

import re

from prompt_toolkit.application import get_app
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import Condition, completion_is_selected, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from .form_spans import is_incomplete, outline

_HAS_BODY = re.compile(
    r"(def|do|if-|let|when|with-).*|if|fn|fm|loop|for|query|cond.?|case|binding|try|catch|finally|ns"
)


def indentation(before: str) -> int:
    """The column for a new line that follows some text."""
    *_, inner = [None, *outline(before).unclosed()]
    if inner is None or inner.is_string:
        return 0
    inside = _column(before, inner.start) + len(inner.opener)
    if _HAS_BODY.fullmatch(inner.head):
        return inside + 1
    arguments = inner.items[1:] if inner.head else []
    if arguments and "\n" not in before[inner.start : arguments[0].start]:
        return _column(before, arguments[0].start)
    return inside


def _column(text: str, index: int) -> int:
    return index - text.rfind("\n", 0, index) - 1


@Condition
def _at_margin() -> bool:
    document = get_app().current_buffer.document
    return bool(document.text) and not document.current_line_before_cursor.strip()


def bindings() -> KeyBindings:
    keys, editing = KeyBindings(), has_focus(DEFAULT_BUFFER)

    @keys.add("enter", filter=editing & ~completion_is_selected)
    def submit_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        document = buffer.document
        is_mid_edit = document.line_count > 1 and document.text_after_cursor.strip()
        if is_incomplete(document.text) or is_mid_edit:
            buffer.insert_text("\n")
            indent(event)
        else:
            buffer.validate_and_handle()

    @keys.add("enter", filter=editing & completion_is_selected)
    def accept_completion(event: KeyPressEvent) -> None:
        event.current_buffer.complete_state = None

    @keys.add("escape", "enter", filter=editing)
    def submit(event: KeyPressEvent) -> None:
        event.current_buffer.validate_and_handle()

    @keys.add("tab", filter=editing & _at_margin)
    def indent(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if any(span.is_string for span in outline(buffer.document.text_before_cursor).unclosed()):
            return
        after = buffer.document.current_line_after_cursor
        buffer.delete(len(after) - len(after.lstrip()))
        buffer.delete_before_cursor(buffer.document.cursor_position_col)
        buffer.insert_text(" " * indentation(buffer.document.text_before_cursor))

    return keys
