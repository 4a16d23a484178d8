"""Runs the worksheets of probprog/anglican-examples unchanged, and compares their saved results.

    python benchmarks/worksheets.py CHECKOUT [WORD ...] [--timeout SECONDS] [--verbose]

Each cell's value and what it prints are compared with what Gorilla saved, as are a histogram's mean
and sd and a bar chart's bars. A saved result is one random outcome, so a worksheet is run with many
seeds to measure its Monte Carlo error. A result is then:

    same      if every seed gives the saved text, to six digits
    within    if the saved numbers lie in the 99.9% prediction interval of the seeds' (Student's t)
    draws     if it has no numbers to compare, and its words change with the seed
    differs   otherwise. `--verbose` prints these
"""

import argparse
import contextlib
import html
import io
import json
import math
import re
import subprocess
import sys
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.stats

import lambeth
from lambeth.interpreter.syntax.reader import Reader
from lambeth.repl.display import displays_in, is_plot
from lambeth.stdlib.errors import Document
from lambeth.stdlib.values import NUMBER_TYPES, Collection, Map, show

CELL = re.compile(
    r"^;; @@\n(.*?)^;; @@\n?(?:;; ->\n(.*?)^;; <-\n?)?(?:;; =>\n(.*?)^;; <=)?", re.M | re.S
)
UNCOMPARED = re.compile(r"#'|#gorilla|#object|#<|#anglican|#multifn|#vectorz|^nil$|^$")
"""Definitions, plots and other objects whose printed form says nothing."""
VERDICTS = ("same", "within", "draws", "differs")
FEWEST_SEEDS, MOST_SEEDS = 5, 30
LONG = 8
"""The numbers in a sequence of more items than this are compared by their mean."""


class Reading(NamedTuple):
    """A result's words, and its numbers by their places in it."""

    text: str
    words: list
    numbers: dict


def saved(block):
    return re.sub(r"(?m)^;;; ?", "", block or "")


def leaves(value, place=""):
    """The items of a long sequence, such as a list of draws, all have one place."""
    if isinstance(value, Map):
        for key, item in value.items():
            yield from leaves(item, f"{place} {show(key)}")
    elif isinstance(value, Collection):
        items = list(value)
        for index, item in enumerate(items):
            yield from leaves(item, f"{place} {'*' if len(items) > LONG else index}")
    else:
        yield place, value


def read_text(text):
    text = " ".join(re.sub(r'"Elapsed time.*', "", text).replace(",", " ").split())
    try:
        data = [form for form, _ in Reader(Document("", re.sub(r":( |$)", " ", text))).forms()]
    except lambeth.LambethError:
        data = text.split()
    words, numbers = [], defaultdict(list)
    for place, leaf in (each for n, form in enumerate(data) for each in leaves(form, str(n))):
        if type(leaf) in NUMBER_TYPES and math.isfinite(leaf):
            numbers[place].append(float(leaf))
        else:
            words.append(show(leaf))
    return Reading(text, sorted(words), {place: np.mean(each) for place, each in numbers.items()})


def read_numbers(numbers):
    return Reading(" ".join(f"{name} {x:.4g}" for name, x in numbers.items()), [], numbers)


def read_histogram(edges, heights):
    centres = (np.array(edges[:-1]) + edges[1:]) / 2
    mean = np.average(centres, weights=heights)
    sd = np.average((centres - mean) ** 2, weights=heights) ** 0.5
    return read_numbers({"mean": mean, "sd": sd})


def read_plots(vega, plot):
    """Histograms and bar charts, saved and ours. Other marks mostly show single draws."""
    panel = plot.panels[0]
    for drawn, data, mark in zip(vega["marks"], vega["data"], panel.marks, strict=False):
        xs, ys = ([point.get(axis) for point in data["values"]] for axis in "xy")
        if mark.kind != "bars" or not (heights := mark.paths[0][::2, 1]).any():
            continue
        if drawn["type"] == "rect":
            theirs = dict(zip((json.dumps(x).strip('":') for x in xs), ys, strict=True))
            ours = dict(zip((name.strip(":") for name in panel.categories), heights, strict=False))
            yield read_numbers(theirs), read_numbers(dict.fromkeys(theirs, 0) | ours)
        elif "step-before" in str(drawn):
            edges = [mark.paths[0][0, 0], *mark.paths[0][1::2, 0]]
            yield read_histogram(xs, ys[1:]), read_histogram(edges, heights)


def readings(path, seed):
    """For each saved result: its line and its number there, its reading, and ours."""
    evaluator = lambeth.Interpreter(seed=seed).evaluator
    with evaluator.active(), evaluator.loading(path) as document:
        for cell in CELL.finditer(document.text):
            line = document.text.count("\n", 0, cell.start(1))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                value = None
                for form in evaluator.read(Document(str(path), "\n" * line + cell[1])):
                    value = evaluator.evaluate(*form)
                    list(displays_in(value))
            texts, found = [(html.unescape(saved(cell[2])), printed.getvalue())], []
            output = json.loads(saved(cell[3]) or "{}")
            if output.get("type") == "vega" and is_plot(value):
                found += read_plots(output["content"], value)
            else:
                texts.append((output.get("value", ""), show(value, limit=1000)))
            for theirs, ours in texts:
                if not UNCOMPARED.search((reading := read_text(theirs)).text):
                    found.append((reading, read_text(ours)))
            yield from (((line, index), *pair) for index, pair in enumerate(found))


def judge(theirs, ours):
    """The verdict on a saved reading, given one of ours for each seed, and what differs."""
    fixed_words = all(each.words == ours[0].words for each in ours)
    if fixed_words and theirs.words != ours[0].words:
        return "differs", ours[0].text
    if len({each.text for each in ours}) == 1:
        texts = (re.sub(r"(\.\d{6})\d+", r"\1", each.text) for each in (theirs, ours[0]))
        if len(set(texts)) == 1:
            return "same", ""
        if any("*" in place for place in theirs.numbers):
            return "differs", ours[0].text
    places = [place for place in theirs.numbers if all(place in each.numbers for each in ours)]
    if not places:
        alike = all(each.numbers.keys() == ours[0].numbers.keys() for each in ours)
        return ("differs" if fixed_words and alike and theirs.numbers else "draws"), ours[0].text
    outliers, count = [], len(ours)
    width = scipy.stats.t.isf(0.0005 / len(places), count - 1) * math.sqrt(1 + 1 / count)
    for place in places:
        values, given = [each.numbers[place] for each in ours], theirs.numbers[place]
        mean, sd = np.mean(values), np.std(values, ddof=1)
        if not math.isclose(given, mean, rel_tol=1e-6, abs_tol=width * sd + 1e-12):
            outliers.append(f"{mean:.4g} ± {sd:.2g}, not {given:.4g}")
    return ("differs" if outliers else "within"), "; ".join(outliers)


def run_one(path, seconds):
    """Prints a line of JSON after each seed: its time, any fault, and the verdicts so far."""
    warnings.simplefilter("ignore")
    results, ending = {}, "runs"
    for seed in range(1, MOST_SEEDS + 1):
        try:
            for key, theirs, ours in readings(path, seed):
                results.setdefault(key, (theirs, []))[1].append(ours)
        except lambeth.LambethError as error:
            ending = f"line {error.line}: {error.message[:200]}"
        if seed == 1:
            first = time.process_time()
        rows = [
            (line, theirs.text, *judge(theirs, ours))
            for (line, _), (theirs, ours) in results.items()
            if len(ours) > 1
        ]
        print(json.dumps([first, seed, ending, rows]), flush=True)
        if not results or (seed >= FEWEST_SEEDS and time.process_time() > seconds):
            break


def report(path, options):
    if not options.online and re.search(r'(reader|slurp) +"http', path.read_text("utf-8")):
        print(f"{path.stem:<68}reads from the web; allow that with --online")
        return False
    command = [sys.executable, Path(__file__).resolve(), ".", "--one", path.resolve()]
    try:
        output = subprocess.run(
            [*command, "--seconds", str(options.seconds)],
            cwd=options.checkout,
            stdout=subprocess.PIPE,
            timeout=options.timeout,
            check=True,
        ).stdout
    except subprocess.CalledProcessError:
        output = json.dumps([math.nan, 0, "crashed", []])
    except subprocess.TimeoutExpired as error:
        output = error.stdout or json.dumps([math.nan, 0, "out of time", []])
    seconds, seeds, ending, rows = json.loads(output.splitlines()[-1])
    counts = Counter(row[2] for row in rows)
    tally = "".join(f"{counts[verdict]:>7}" for verdict in VERDICTS)
    print(f"{path.stem:<24}{seconds:>7.1f}{seeds:>7}{tally}  {ending}", flush=True)
    for line, theirs, verdict, ours in rows if options.verbose else ():
        if verdict == "differs":
            print(f"    line {line}\n      saved {theirs[:240]}\n      ours  {ours[:240]}")
    return ending == "runs"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("words", nargs="*", help="run only the worksheets with one in their name")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each worksheet")
    parser.add_argument("--seconds", type=float, default=20, help="start no more seeds after this")
    parser.add_argument("--online", action="store_true", help="let worksheets download their data")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("--one", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        return run_one(options.one, options.seconds)
    paths = [
        path
        for path in sorted((options.checkout / "worksheets").rglob("*.clj"))
        if "outofdate" not in path.parts
        and any(word in path.stem for word in options.words or [""])
    ]
    if not paths:
        parser.error(f"there are no such worksheets in {options.checkout}")
    print(f"{'worksheet':<24}{'CPU s':>7}{'seeds':>7}", *(f"{each:>6}" for each in VERDICTS))
    print(f"{sum(report(path, options) for path in paths)} of {len(paths)} run to their end")


if __name__ == "__main__":
    main()
