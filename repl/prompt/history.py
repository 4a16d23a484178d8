"""Earlier inputs, in a file that only their author can read."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_state_path
from prompt_toolkit.history import FileHistory

from ...stdlib.errors import warn


class PrivateHistory(FileHistory):
    """The file is made by the first input. Without it, history lasts for the session."""

    def __init__(self) -> None:
        self.path: Path | None = user_state_path("lambeth", appauthor=False) / "history"
        super().__init__(self.path)

    def load_history_strings(self) -> Iterable[str]:
        try:
            return super().load_history_strings()
        except OSError:
            return ()

    def store_string(self, string: str) -> None:
        try:
            if self.path:
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.path.touch(0o600)
                super().store_string(string)
        except (OSError, UnicodeError) as error:
            self.path = None
            warn(f"history will not be saved: {error}")
