"""Runs the worksheets of probprog/anglican-examples unchanged, and compares their saved results.

    python benchmarks/worksheets.py CHECKOUT [WORD ...] [--timeout SECONDS] [--verbose]

A cell's value and what it prints are compared with what Gorilla saved. They are `same` if the text
is, and `close` if the words are and the numbers are within 10%. A histogram is `close` if its mean
and sd are within a quarter of the saved sd, and a bar chart if each bar is within a tenth of the
tallest. The rest is `other`, which includes every raw random draw. `--verbose` prints those.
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

import numpy as np

import lambeth
from lambeth.repl.display import displays_in, is_plot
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


def compare_texts(theirs, ours):
    theirs, ours = tidy(theirs), tidy(ours)
    if UNCOMPARED.search(theirs):
        return
    pairs = zip(numbers(theirs), numbers(ours), strict=False)
    close = NUMBER.sub("0", theirs) == NUMBER.sub("0", ours) and all(
        math.isclose(a, b, rel_tol=0.1, abs_tol=0.03) for a, b in pairs
    )
    yield "same" if theirs == ours else "close" if close else "other", theirs, ours


def moments(edges, heights):
    centres = (np.array(edges[:-1]) + edges[1:]) / 2
    mean = np.average(centres, weights=heights)
    return np.array([mean, np.average((centres - mean) ** 2, weights=heights) ** 0.5])


def compare_plots(vega, plot):
    """Histograms and bar charts. Other marks mostly show single draws."""
    panel = plot.panels[0]
    for drawn, data, mark in zip(vega["marks"], vega["data"], panel.marks, strict=False):
        xs, ys = ([point.get(axis) for point in data["values"]] for axis in "xy")
        if mark.kind != "bars" or not (heights := mark.paths[0][::2, 1]).any():
            continue
        if drawn["type"] == "rect":
            theirs = dict(zip((json.dumps(x).strip('":') for x in xs), ys, strict=True))
            names = (name.strip(":") for name in panel.categories)
            ours = dict(zip(names, heights.tolist(), strict=False))
            gap = max(abs(theirs.get(name, 0) - ours.get(name, 0)) for name in theirs | ours)
            yield "close" if gap <= 0.1 * max(ys) else "other", str(theirs), str(ours)
        elif "step-before" in str(drawn):
            theirs = moments(xs, ys[1:])
            ours = moments([mark.paths[0][0, 0], *mark.paths[0][1::2, 0]], heights)
            close = (abs(theirs - ours) <= 0.25 * theirs[1]).all()
            yield "close" if close else "other", f"mean, sd {theirs}", f"mean, sd {ours}"


def outcomes(path):
    """For each saved result: the verdict, its line, its text, and ours."""
    evaluator = lambeth.Interpreter(seed=1).evaluator
    with evaluator.active(), evaluator.loading(path) as document:
        for cell in CELL.finditer(document.text):
            line = document.text.count("\n", 0, cell.start(1))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                value = None
                for form in evaluator.read(Document(str(path), "\n" * line + cell[1])):
                    value = evaluator.evaluate(*form)
                    list(displays_in(value))
            found = [*compare_texts(html.unescape(saved(cell[2])), printed.getvalue())]
            output = json.loads(saved(cell[3]) or "{}")
            if output.get("type") == "vega" and is_plot(value):
                found += compare_plots(output["content"], value)
            else:
                found += compare_texts(output.get("value", ""), show(value, limit=1000))
            yield from ((kind, line, theirs, ours) for kind, theirs, ours in found)


def run_one(path):
    """Prints a line of JSON for each comparison, and for a fault."""
    warnings.simplefilter("ignore")
    try:
        for row in outcomes(path):
            print(json.dumps(row), flush=True)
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
