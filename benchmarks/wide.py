"""Every feature, at a usual size and at ten times it: python benchmarks/wide.py [WORD ...]

Figures are CPU seconds on one worker. The command line and the REPL are whole processes; the rest
are timed in this one, after a small run that loads what they need. Words pick rows by their names.
"""

import io
import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir, redirect_stdout
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas

import lambeth
from lambeth import Posterior

MODELS = """
(defquery line [xs ys]
  (let [slope (sample (normal 0 5)) intercept (sample (normal 0 5)) noise (sample (gamma 2 2))]
    (doseq [[x y] (map vector xs ys)] (observe (normal (+ (* slope x) intercept) noise) y))
    {:slope slope :intercept intercept :noise noise}))

(defquery records [rows]
  (let [effect (mem (fn [group] (sample (normal 0 1)))) slope (sample (normal 0 5))]
    (doseq [{:keys [x y group]} rows] (observe (normal (+ (* slope x) (effect group)) 1) y))
    slope))

(defquery many [n] (vec (repeatedly n #(sample (normal 0 1)))))

(defquery level [y]
  (let [mu (sample (normal 0 5))] (observe (normal mu 1) y) mu))

(defquery tosses []
  (let [n (loop [n 0] (if (sample (flip 0.7)) (recur (inc n)) n))
        size (sample (normal n 1))]
    (observe (normal size 1) 3)
    (predict :n n)
    {:n n :size size :kind (if (odd? n) :odd :even)}))

(def xs (mapv #(/ % 10.0) (range 20)))
(def ys (mapv #(+ (* 2 %) (sin (* 40 %))) xs))
"""
LISP = lambeth.Interpreter(seed=1)


@cache
def frame(rows):
    rng = np.random.default_rng(1)
    x, group = rng.normal(size=rows).round(4), rng.integers(7, size=rows)
    y = (2 * x + group / 7 + rng.normal(size=rows)).round(4)
    return pandas.DataFrame({"x": x, "y": y, "group": [f"g{each}" for each in group.tolist()]})


@cache
def data(kind, rows):
    """The name of a file of so many rows."""
    table, path = frame(rows), f"{rows}-{kind}"
    if kind == "numbers.csv":
        table[["x", "y"]].to_csv(path, index=False)
    elif kind == "mixed.csv":
        table.assign(y=table.y.where(table.index % 50 > 0)).to_csv(path, index_label="id")
    else:
        table.to_json(path, orient="records")
    return path


@cache
def fit(query, samples, size=20):
    arguments = {"line": columns(size), "many": [size], "tosses": []}[query]
    return LISP.infer(query, *arguments, algorithm="rmh", samples=samples, workers=1)


def fresh(*key):
    """A posterior of which nothing has been worked out."""
    known = fit(*key)
    posterior = Posterior(known.answer, known.algorithm, known.engine, model=known.model)
    posterior.context, posterior.replayer = known.context, known.replayer
    return posterior


def definitions(count):
    return "".join(
        f'(defn f{n} "A step." [x] (let [y (* x {n})] (if (odd? y) {{:y y}} (map inc [x y]))))\n'
        f"(f{n} 3)\n"
        for n in range(count)
    )


def literal(count):
    return f"(def data {json.dumps(frame(count).x.tolist())})"


def literal_maps(count):
    rows = (f'{{:x {x} :y {y} :group "{g}"}}\n' for x, y, g in frame(count).to_numpy())
    return f"(def data [{''.join(rows)}])"


# Each of these takes a size, prepares, and gives the action to time.


def command(words, text=lambda n: MODELS, *, piped=False):
    def prepare(n):
        Path("program.clj").write_text(source := text(n))
        table = data("numbers.csv", n) if "{table}" in words else None
        line = [sys.executable, "-m", "lambeth", *shlex.split(words.format(n=n, table=table))]
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return lambda: subprocess.run(line, input=source * piped, text=True, check=True, **streams)

    return prepare


def lisp(text, given=lambda n: None):
    def prepare(n):
        LISP.define("n", n)
        LISP.define("given", given(n))
        return lambda: LISP.eval(f"(do {text} nil)")

    return prepare


def python(action, given=lambda n: n):
    return lambda n: partial(action, given(n))


def on_draws(action, query="line"):
    return python(action, partial(fresh, query))


def on_parts(action):
    return python(action, partial(fresh, "many", 4000))


def on_rows(action):
    return python(action, lambda n: fresh("line", 1000, n))


def infer(options, query="line -v '[xs ys]'"):
    return command(f"infer program.clj {query} -a rmh -n {{n}} {options}")


def columns(rows):
    return frame(rows).x, frame(rows).y


def lists(rows):
    return [column.tolist() for column in columns(rows)]


def mode(query):
    return lambda given: LISP.infer(query, *given, algorithm="mode")


def prior(given):
    return LISP.infer("line", *given, prior=True, samples=1000, workers=1).sd("observed")


def streamed(count):
    return [*islice(LISP.stream("level", 1.5, algorithm="lmh"), count)]


def reloaded(posterior):
    posterior.save("saved.npz")
    return lambeth.load("saved.npz").summary()


NUMBERS, MIXED, RECORDS = (partial(data, each) for each in ("numbers.csv", "mixed.csv", "a.json"))
LINE, TOSSES = "(doquery :lmh line [xs ys])", "(doquery :lmh tosses [])"
WEIGHTED = "(doquery :importance level [1.5])"
EACH = "(dotimes [y n] (posterior level [(* y 0.1)] {}))"
ON_TABLE = "infer program.clj line -a mode --data t={table} -v '[(:x t) (:y t)]'"
ALONE = "--workers 1"
ROWS = {
    "command": [
        ("definitions, each called", 100, command("run program.clj", definitions)),
        ("literal numbers", 20_000, command("run program.clj", literal)),
        ("literal maps", 2000, command("run program.clj", literal_maps)),
        ("printed numbers", 50_000, command("eval '(vec (range {n}))'")),
        ("regression on CSV rows", 20_000, command(ON_TABLE)),
        *((f"-f {f}", 20_000, infer(f"-f {f} {ALONE}")) for f in ("summary", "csv", "jsonl")),
        *((f"-f {f}", 10_000, infer(f"-f {f}")) for f in ("anglican", "clojure", "json")),
        ("-f csv, open-ended", 10_000, infer(f"-f csv {ALONE}", "tosses")),
        ("--output, --plot", 20_000, infer(f"--output out.csv --plot out.png {ALONE}")),
    ],
    "REPL": [
        ("definitions, each called", 100, command("", definitions, piped=True)),
        ("literal numbers", 20_000, command("", literal, piped=True)),
    ],
    "language": [
        ("CSV rows of two numbers", 100_000, lisp("(read-data given)", NUMBERS)),
        ("CSV rows, mixed, with gaps", 100_000, lisp("(read-data given)", MIXED)),
        ("JSON records", 20_000, lisp("(read-data given)", RECORDS)),
        ("write-table rows", 20_000, lisp('(write-table "out.csv" given)', frame)),
        ("small posteriors, smc", 10, lisp(EACH.format(":algorithm :smc :samples 1000"))),
        ("small posteriors, auto", 2, lisp(EACH.format(""))),
        ("histogram", 100_000, lisp("(histogram (first given))", lists)),
        ("list-plot", 20_000, lisp("(list-plot (apply map vector given))", lists)),
    ],
    "pandas": [
        ("CSV rows of two numbers", 100_000, python(pandas.read_csv, NUMBERS)),
        ("CSV rows, mixed, with gaps", 100_000, python(pandas.read_csv, MIXED)),
    ],
    "doquery": [
        ("take, map :result", 20_000, lisp(f"(mean (map (comp :slope :result) (take n {LINE})))")),
        ("drop, take-nth", 50_000, lisp(f"(nth (take-nth 2 (drop (/ n 2) {LINE})) (/ n 4))")),
        (
            "collect-results",
            20_000,
            lisp(f"(empirical-mean (collect-results (take n {WEIGHTED})))"),
        ),
        (
            "collect-by, open-ended",
            10_000,
            lisp(f"(collect-by (comp :n :result) (take n {TOSSES}))"),
        ),
        ("get-predicts", 10_000, lisp(f"(frequencies (map get-predicts (take n {TOSSES})))")),
    ],
    "Python": [
        ("regression on pandas columns", 100_000, python(mode("line"), columns)),
        ("regression on lists", 20_000, python(mode("line"), lists)),
        (
            "regression on records",
            2000,
            python(mode("records"), lambda n: [frame(n).to_dict("records")]),
        ),
        ("stream", 20_000, python(streamed)),
        ("summary of draws", 100_000, on_draws(Posterior.summary)),
        ("summary, open-ended", 20_000, on_draws(Posterior.summary, "tosses")),
        ("summary of parts", 200, on_parts(Posterior.summary)),
        ("mean, sd, quantile", 100_000, on_draws(lambda p: (p.mean(), p.sd(), p.quantile(0.1)))),
        ("probability", 100_000, on_draws(lambda p: p.probability(lambda x: x > 2, "slope"))),
        ("marginal", 20_000, on_draws(lambda p: p.marginal("slope"))),
        ("values", 20_000, on_draws(lambda p: p.values)),
        ("plot as text", 100_000, on_draws(lambda p: p.plot().text(100, 30))),
        ("plot as PNG", 100_000, on_draws(lambda p: p.plot().encode("png"))),
        ("trace plot as PNG", 100_000, on_draws(lambda p: p.plot(kind="trace").encode("png"))),
        ("save, load", 100_000, on_draws(reloaded)),
        ("save, load, open-ended", 20_000, on_draws(reloaded, "tosses")),
        ("to_pandas", 100_000, on_draws(Posterior.to_pandas)),
        ("to_pandas, open-ended", 20_000, on_draws(Posterior.to_pandas, "tosses")),
        ("to_pandas of parts", 200, on_parts(Posterior.to_pandas)),
        ("1,000 draws: prior of rows", 300, python(prior, columns)),
        ("1,000 draws: predict rows", 300, on_rows(lambda p: p.predict().sd("observed"))),
        (
            "1,000 draws: predict new rows",
            50,
            python(lambda given: fresh("line", 1000).predict(given[0]), columns),
        ),
        ("1,000 draws: to_arviz of rows", 300, on_rows(Posterior.to_arviz)),
    ],
}


def seconds(action):
    def used():
        both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(each.ru_utime + each.ru_stime for each in both)

    began = used()
    with redirect_stdout(io.StringIO()):
        action()
    return used() - began


def main(words):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    LISP.eval(MODELS + "(use 'anglican.stat 'anglican.state)")
    print(f"{'':31}{'interface':9}{'size':>8}{'1x':>7}{'10x':>7}")
    for interface, rows in ROWS.items():
        for name, size, prepare in rows:
            if not words or any(word in f"{name} {interface}" for word in words):
                if interface not in ("command", "REPL"):
                    seconds(prepare(max(size // 10, 1)))
                usual, large = seconds(prepare(size)), seconds(prepare(10 * size))
                print(f"{name:31}{interface:9}{size:8,}{usual:7.2f}{large:7.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        warnings.simplefilter("ignore")
        main(sys.argv[1:])
