"""evaluate forms for an editor, as an nREPL server on this machine"""

from __future__ import annotations

import signal
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..terminal import Terminal
from .options import add_common, at_least, start


def configure(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--port", type=at_least(0), default=0, metavar="N", help="by default, any that is free")
    add("--socket", type=Path, metavar="FILE", help="use a Unix socket that only you may open")
    add_common(parser)


def execute(options: Namespace, terminal: Terminal) -> None:
    from ..nrepl.server import NreplServer
    from ..nrepl.transport import accept_connections, listening_on_path, listening_on_port

    server, path = NreplServer(start(options), terminal), options.socket
    # An editor that stops its server must not leave the port's file or the socket behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with listening_on_path(path) if path else listening_on_port(options.port) as listener:
        accept_connections(listener, server.receive)
        # Editors read these lines, so their form is nREPL's.
        if path:
            terminal.write(f"nREPL server listening on nrepl+unix:{path}\n")
        else:
            host, port = listener.getsockname()
            address = f"nrepl://{host}:{port}"
            terminal.write(f"nREPL server started on port {port} on host {host} - {address}\n")
        server.serve()
