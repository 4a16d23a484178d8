"""infer a query's posterior"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from ...interpreter.builtins.evaluator import Evaluator
from ...interpreter.builtins.inference import keyword_options, source_for_seed
from ...stdlib.errors import Document, LambethError
from ...stdlib.values import Value
from ..terminal import Terminal
from .options import Usage, add_plot, at_least, start
from .query_lookup import add_program, load_model

if TYPE_CHECKING:
    from ...interpreter.driver.infer import Request
    from ...interpreter.posterior.posterior import Posterior

STREAMS = ("anglican", "clojure", "json")
CONNECT_SECONDS = 10


def configure(parser: ArgumentParser) -> None:
    add_program(parser)
    add = parser.add_argument_group("inference").add_argument
    add(
        *("-a", "--algorithm", "--inference-algorithm"),
        type=lambda name: name.removeprefix(":"),
        metavar="NAME",
        help="such as lmh, smc or nuts; by default, one is chosen to suit the query",
    )
    add(
        *("-n", "--samples", "--number-of-samples"),
        type=at_least(1),
        metavar="N",
        help="draws to keep, over all chains",
    )
    add("-b", "--burn", type=at_least(0), metavar="N", help="steps to drop from each chain")
    add("-t", "--thin", type=at_least(1), metavar="N", help="steps for each draw kept")
    add(
        *("-o", "--algorithm-options"),
        default="",
        metavar="OPTIONS",
        help="such as ':number-of-particles 1000'",
    )
    add("--chains", type=at_least(1), metavar="N", help="chains to run")
    add("--workers", type=at_least(1), metavar="N", help="local processes to run them in")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run them on")
    add(
        "--engine",
        choices=("trace", "native", "graph"),
        help="by default, the fastest that can run it",
    )
    add("--timeout", type=seconds, metavar="SECONDS", help="stop then, with the draws so far")
    add("--proposal", type=Path, metavar="FILE", help="a proposal that lambeth learn saved")
    add("--prior", action="store_true", default=None, help="ignore the observations")
    add(
        "--reject-failures",
        action="store_true",
        default=None,
        help="give no weight to a run in which a simulator fails",
    )
    add("-w", "--warmup", choices=("true", "false"), help="Anglican's; it changes nothing")
    add = parser.add_argument_group("results").add_argument
    add(
        *("-f", "--format", "--output-format"),
        type=lambda name: name.removeprefix(":"),
        choices=("summary", "csv", "jsonl", *STREAMS),
        default="summary",
        help="the last three are Anglican's streams, which are endless without -n",
    )
    add(
        "--output",
        type=Path,
        metavar="FILE",
        help="save the draws: as .csv, .tsv or .jsonl, or for lambeth.load",
    )
    add_plot(add)


def seconds(text: str) -> float:
    if not float(text) > 0:
        raise ArgumentTypeError(f"expected a positive number of seconds, not {text!r}")
    return float(text)


def execute(options: Namespace, terminal: Terminal) -> None:
    from ...interpreter.driver.infer import infer, stream
    from ..anglican_output import print_stream
    from ..draw_files import save_draws
    from ..incremental_output import writing_incrementally

    _check(options)
    evaluator = start(options)
    with ExitStack() as stack:
        stack.enter_context(evaluator.active())
        if options.format != "summary":
            # What the program prints must not land among the draws.
            stack.enter_context(redirect_stdout(sys.stderr))
        request = _request(evaluator, options, stack)
        model = load_model(evaluator, options)
        terminal.stop_if_interrupted()
        if options.format in STREAMS:
            batches = stream(model, request, source_for_seed(options.seed))
            print_stream(batches, model, request, options.format, terminal)
            return
        try:
            with (
                writing_incrementally(model, options.output, options.format)
                if options.output
                else nullcontext()
            ):
                posterior = infer(model, request, source_for_seed(options.seed))
        except LambethError as error:
            if error.partial and options.output:
                save_draws(error.partial, options.output, options.format)
                terminal.warn(f"the draws made before this error are in {options.output}")
            raise
        _deliver(posterior, options, terminal)
    terminal.stop_if_interrupted()


def _check(options: Namespace) -> None:
    """Refuse now what would otherwise fail, or be ignored, after the work was done."""
    if options.format in STREAMS:
        for name in ("chains", "workers", "scheduler", "output", "plot"):
            if getattr(options, name) not in (None, 1):
                raise Usage(f"-f {options.format} prints one stream, so it cannot take --{name}")
    check_outputs(options, [options.output, options.plot], options.proposal)


def check_outputs(options: Namespace, paths: list[Path | None], read: Path | None = None) -> None:
    inputs = [Path(options.file), *(path for _, path in options.data), *filter(None, [read])]
    for path in filter(None, paths):
        if not path.parent.is_dir():
            raise Usage(f"there is no folder {path.parent}")
        if path.is_dir():
            raise Usage(f"{path} is a folder")
        if path.is_file() and any(each.exists() and path.samefile(each) for each in inputs):
            raise Usage(f"{path} is an input, and would be overwritten")


def _deliver(posterior: Posterior, options: Namespace, terminal: Terminal) -> None:
    from ..draw_files import save_draws, write_draws

    # Files come first, so that a closed pipe loses none; if one fails, the answer is still shown.
    try:
        if options.output:
            save_draws(posterior, options.output, options.format)
        if options.plot:
            posterior.plot().save(options.plot)
    finally:
        if options.output or options.format == "summary":
            terminal.show(posterior)
        else:
            write_draws(posterior, terminal.guarded_results, options.format)
            if posterior.partial:
                terminal.warn("inference was stopped early, and these are the draws so far")


def _request(evaluator: Evaluator, options: Namespace, stack: ExitStack) -> Request:
    from ...interpreter.driver.algorithms import engines_of
    from ...interpreter.driver.infer import Request

    given: dict[str, Value] = {
        name: each for name, each in vars(options).items() if name in Request.__dataclass_fields__
    }
    try:
        forms = evaluator.read(Document("<options>", options.algorithm_options))
        given |= keyword_options(tuple(evaluator.evaluate(*each) for each in forms))
        if given["algorithm"] not in (None, "auto"):
            engines_of(given["algorithm"])
    except LambethError as error:
        raise Usage(error.message) from error
    if options.proposal:
        from ...interpreter.inference.learned.proposal import load_proposal

        given["proposal"] = load_proposal(options.proposal)
    if options.scheduler:
        given["executor"] = stack.enter_context(_client(options.scheduler))
    return Request.of(**given)


def _client(address: str) -> Value:
    try:
        from distributed import Client
    except ImportError:
        raise LambethError("--scheduler needs Dask: pip install 'lambeth[cluster]'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise LambethError(f"cannot reach a Dask scheduler at {address}: {error}") from None
