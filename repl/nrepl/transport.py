"""Listening sockets, and connections that carry bencoded messages."""

from __future__ import annotations

import io
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any, NamedTuple

from bcoding import bdecode, bencode

from ...stdlib.errors import LambethError

LOOPBACK = "127.0.0.1"
LONGEST_TEXT = 64 << 20
_MOST_UNSENT = 1000


class Message(NamedTuple):
    """A request, with the connection that its responses go to."""

    fields: dict[str, Any]
    connection: Connection

    def text(self, *names: str) -> str:
        """The first of some fields that holds text. Clients send an empty list for nil."""
        given = (self.fields.get(name) for name in names)
        return next((each for each in given if isinstance(each, str)), "")

    def number(self, name: str) -> int:
        given = self.fields.get(name)
        return given if isinstance(given, int) else 0

    def respond(self, *status: str, **fields: Any) -> None:
        response = {name: each for name, each in self.fields.items() if name in ("id", "session")}
        response |= {name.replace("_", "-"): value for name, value in fields.items()}
        self.connection.send(response | ({"status": status} if status else {}))


class _BoundedReader(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= LONGEST_TEXT:
            raise ValueError("a text is too long")
        return super().read(size)


class Connection:
    """Has a thread that writes, so that an interrupt never cuts a response in two."""

    def __init__(self, stream: socket.socket, receive: Callable[[Message], None]) -> None:
        self.stream, self.receive = stream, receive
        self.unsent: Queue[bytes | None] = Queue(_MOST_UNSENT)
        self.is_open = True
        for task in (self._read, self._write):
            Thread(target=task, daemon=True).start()

    def send(self, response: dict[str, Any]) -> None:
        if self.is_open:
            self.unsent.put(bencode(response))

    def _read(self) -> None:
        try:
            for fields in self._requests():
                self.receive(Message(fields, self))
        finally:
            self.is_open = False
            self.unsent.put(None)

    def _requests(self) -> Iterator[dict[str, Any]]:
        """They end at the first bytes that are not a request, such as those of a web page."""
        faults = OSError, ValueError, TypeError, AssertionError, RecursionError
        with suppress(*faults), _BoundedReader(self.stream.makefile("rb", 0)) as reader:
            while reader.peek(1)[:1] == b"d" and isinstance(
                (fields := bdecode(reader)).get("op"), str
            ):
                yield fields

    def _write(self) -> None:
        with self.stream:
            for data in iter(self.unsent.get, None):
                with suppress(OSError):
                    self.stream.sendall(data)


def accept_connections(listener: socket.socket, receive: Callable[[Message], None]) -> None:
    def accept() -> None:
        with suppress(OSError):  # The listener has been closed.
            while True:
                stream, _ = listener.accept()
                if stream.family == socket.AF_INET:
                    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                Connection(stream, receive)

    Thread(target=accept, daemon=True).start()


@contextmanager
def listening_on_port(port: int) -> Iterator[socket.socket]:
    """A socket on loopback, whose port stands in `.nrepl-port` for as long as it is open."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise LambethError(f"cannot listen on port {port}: {error}") from error
    file, text = Path(".nrepl-port"), str(listener.getsockname()[1])
    with listener:
        with suppress(OSError):  # An editor can also be told the port.
            file.unlink(missing_ok=True)
            file.write_text(text)
        try:
            yield listener
        finally:
            with suppress(OSError):
                if file.read_text() == text:
                    file.unlink()


@contextmanager
def listening_on_path(path: Path) -> Iterator[socket.socket]:
    """A Unix socket that only its owner may open."""
    if not hasattr(socket, "AF_UNIX"):
        raise LambethError("this system has no Unix sockets; leave out --socket")
    with socket.socket(socket.AF_UNIX) as listener:
        usual = os.umask(0o177)
        try:
            listener.bind(str(path))
        except OSError as error:
            raise LambethError(f"cannot listen on {path}: {error.strerror or error}") from error
        finally:
            os.umask(usual)
        try:
            listener.listen()
            yield listener
        finally:
            path.unlink(missing_ok=True)
