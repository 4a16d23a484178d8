"""How long staging takes, and how long a query that does not stage loses by the attempt.

python benchmarks/staging.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from lambeth import Interpreter, Unsupported
from lambeth.interpreter.staging import stage

WORKLOADS = Path(__file__).parent / "workloads"
HIERARCHICAL = """
(defquery model []
  (let [sd (sample (half-cauchy 1))
        slope (sample (normal 0 1))
        effects (zipmap counties (repeatedly (count counties) #(sample (normal 0 sd))))]
    %s
    {:slope slope :effects effects}))"""
LARGE = {
    "CSV columns": HIERARCHICAL
    % """(map (fn [county x y] (when y (observe (normal (+ (effects county) (* slope x)) 1) y)))
              (:county table) (:x table) (:y table))""",
    "CSV rows": HIERARCHICAL
    % """(doseq [{:keys [county x y]} rows]
           (when y (observe (normal (+ (get effects county) (* slope x)) 1) y)))""",
    "CSV rows, mem": HIERARCHICAL
    % """(let [offset (mem (fn [county] (sample (normal 0 sd))))]
           (doseq [row rows]
             (when (:y row) (observe (normal (offset (:county row)) 1) (log (abs (:y row)))))))""",
    "CSV rows, counter": HIERARCHICAL
    % """(loop [i 0]
           (when (< i (count rows))
             (let [{:keys [county y]} (nth rows i)]
               (when-not (nil? y) (observe (normal (effects county) 1) y)))
             (recur (inc i))))""",
    "CSV rows, impure": HIERARCHICAL % "(doseq [row rows] (observe (normal (rand) 1) (:x row)))",
    "CSV rows, growing": HIERARCHICAL
    % """(reduce (fn [seen {:keys [county x]}]
                   (observe (normal (get seen county 0) 1) x)
                   (assoc seen county (sample (normal x 1))))
                 {} rows)""",
}


def report(name, lisp, query):
    query = lisp.evaluator.resolve(query).value
    start = time.process_time()
    with lisp.evaluator.active():
        try:
            outcome = f"{len(stage(query, None).choices)} arrays of choices"
        except Unsupported:
            outcome = "does not stage"
    print(f"{name:20}{1000 * (time.process_time() - start):8.1f} ms  {outcome}")


def table_of(size, groups):
    random = np.random.default_rng(0)
    columns = random.integers(groups, size=size), *random.normal(size=(2, size))
    lines = [f"c{g},{x:.3f},{y if y < 1.5 else ''}" for g, x, y in zip(*columns, strict=True)]
    return "\n".join(["county,x,y", *lines])


def main():
    for path in sorted(WORKLOADS.glob("*.clj")):
        lisp = Interpreter()
        lisp.load(path)
        report(path.stem, lisp, path.stem)
    lisp = Interpreter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        path.write_text(table_of(100_000, 1000))
        lisp.define("path", str(path))
        lisp.eval("""(def table (read-data path))
                     (def counties (vec (distinct (:county table))))
                     (def rows (mapv (fn [c x y] {:county c :x x :y y})
                                     (:county table) (:x table) (:y table)))""")
    print("On 100,000 rows in 1,000 groups:")
    for name, source in LARGE.items():
        lisp.eval(source)
        report(name, lisp, "model")


if __name__ == "__main__":
    main()
