"""Runs the worksheets of probprog/anglican-examples unchanged, and compares their saved results.

    python benchmarks/worksheets.py CHECKOUT [WORD ...] [--timeout SECONDS] [--verbose]

A cell's value and what it prints are compared with what Gorilla saved. They are `same` if the text
is, `close` if the words are and each number is within Monte Carlo error of a modest run, and
otherwise `other`, which includes every cell that shows a raw random draw. `--verbose` prints those.
"""

import argparse
import contextlib
import html
import io
import json
import math
import os
import re
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import lambeth
from lambeth.repl.display import displays_in
from lambeth.stdlib.errors import Document
from lambeth.stdlib.values import show

CELL = re.compile(
    r"^;; @@\n(.*?)^;; @@\n?(?:;; ->\n(.*?)^;; <-\n?)?(?:;; =>\n(.*?)^;; <=)?", re.M | re.S
)
NUMBER = re.compile(r"-?\d+(?:/\d+|\.?\d*(?:E-?\d+)?)")
UNCOMPARED = re.compile(r"#'|#gorilla|#object|#<|#anglican|#multifn|^nil$|^$")
"""Definitions, plots and other objects whose printed form says nothing."""


def saved(block):
    return re.sub(r"(?m)^;;; ?", "", block or "")


def tidy(text):
    """Without timings, which no two runs share, or layout."""
    return " ".join(re.sub(r'"Elapsed time.*', "", text).replace(",", " ").split())


def numbers(text):
    parts = (each.partition("/") for each in NUMBER.findall(text))
    return [float(top) / float(bottom or 1) for top, _, bottom in parts]


def verdict(theirs, ours):
    if theirs == ours:
        return "same"
    if NUMBER.sub("0", theirs) != NUMBER.sub("0", ours):
        return "other"
    pairs = zip(numbers(theirs), numbers(ours), strict=True)
    return (
        "close" if all(math.isclose(a, b, rel_tol=0.1, abs_tol=0.03) for a, b in pairs) else "other"
    )


def outcomes(path):
    """For each saved result: its line, its text, and ours."""
    evaluator = lambeth.Interpreter(seed=1).evaluator
    with evaluator.active(), evaluator.loading(path) as document:
        for cell in CELL.finditer(document.text):
            line = document.text.count("\n", 0, cell.start(1))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                value = None
                for form in evaluator.read(Document(str(path), "\n" * line + cell[1])):
                    value = evaluator.evaluate(*form)
                    list(displays_in(value))
            yield line, html.unescape(saved(cell[2])), printed.getvalue()
            if cell[3]:
                yield line, json.loads(saved(cell[3])).get("value", ""), show(value, limit=1000)


def run_one(path):
    """Prints a line of JSON for each comparison, and for a fault."""
    warnings.simplefilter("ignore")
    try:
        for line, *texts in outcomes(path):
            theirs, ours = map(tidy, texts)
            if not UNCOMPARED.search(theirs):
                print(json.dumps([verdict(theirs, ours), line, theirs, ours]), flush=True)
    except lambeth.LambethError as error:
        print(json.dumps(["fault", error.line, "", error.message]))


def report(path, options):
    if not options.online and re.search(r'(reader|slurp) +"http', path.read_text("utf-8")):
        print(f"{path.stem:<52}reads from the web; allow that with --online")
        return False
    command = [sys.executable, Path(__file__).resolve(), ".", "--one", path.resolve()]
    start, ending = os.times().children_user, "runs"
    try:
        output = subprocess.run(
            command,
            cwd=options.checkout,
            stdout=subprocess.PIPE,
            timeout=options.timeout,
            check=True,
        ).stdout
    except subprocess.SubprocessError as error:
        is_late = isinstance(error, subprocess.TimeoutExpired)
        output, ending = error.stdout or b"", "out of time" if is_late else "crashed"
    rows = [json.loads(line) for line in output.splitlines()]
    if rows and rows[-1][0] == "fault":
        ending = f"line {rows[-1][1]}: {rows[-1][3][:200]}"
    counts = Counter(row[0] for row in rows)
    tally = "".join(f"{counts[kind]:>6}" for kind in ("same", "close", "other"))
    print(f"{path.stem:<24}{os.times().children_user - start:>8.1f}{tally}  {ending}", flush=True)
    for kind, line, theirs, ours in rows if options.verbose else ():
        if kind == "other":
            print(f"    line {line}\n      saved {theirs[:240]}\n      ours  {ours[:240]}")
    return ending == "runs"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("words", nargs="*", help="run only the worksheets with one in their name")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each worksheet")
    parser.add_argument("--online", action="store_true", help="let worksheets download their data")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("--one", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        return run_one(options.one)
    paths = [
        path
        for path in sorted((options.checkout / "worksheets").rglob("*.clj"))
        if "outofdate" not in path.parts
        and any(word in path.stem for word in options.words or [""])
    ]
    if not paths:
        parser.error(f"there are no such worksheets in {options.checkout}")
    print(f"{'worksheet':<24}{'CPU s':>8}{'same':>6}{'close':>6}{'other':>6}")
    print(f"{sum(report(path, options) for path in paths)} of {len(paths)} run to their end")


if __name__ == "__main__":
    main()
