"""`python -m lambeth`."""

import sys

from .repl.cli import run_process

if __name__ == "__main__":
    sys.exit(run_process())
