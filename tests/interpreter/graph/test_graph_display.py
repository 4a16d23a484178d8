"""`lambeth graph` shows a model in the program's own names."""

import pytest

from lambeth.repl.cli import main

SCHOOLS = """
(def ys [28 8 -3 7 -1 1 18 12])
(def sigmas [15 10 16 11 9 11 10 18])
(defquery schools []
  (let [mu (sample (normal 0 5))
        tau (sample (half-cauchy 5))]
    (map (fn [y sigma]
           (let [theta (sample (normal mu tau))]
             (observe (normal theta sigma) y)))
         ys sigmas)
    (loop [h 0.0 left ys]
      (when (seq left) (let [h (sample (normal h 1))] (recur h (rest left)))))
    {:mu mu}))
"""


@pytest.fixture
def program(tmp_path):
    (path := tmp_path / "schools.clj").write_text(SCHOOLS)
    return path


def test_text(program, capsys):
    assert main(["graph", str(program)]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "schools",
        "  mu ~ (normal 0.0 5.0)",
        "  tau ~ (half-cauchy 5.0)",
        "  for i < 8",
        "    theta[i] ~ (normal mu tau)",
        "    observe ys[i] ~ (normal theta[i] sigmas[i])",
        "  for j < 8, in order",
        "    h[j] ~ (normal (if (= j 0) 0.0 h[(- j 1)]) 1.0)",
        "  result {:mu mu}",
    ]


def test_dot(program, capsys):
    assert main(["graph", str(program), "--format", "dot"]) == 0
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert 'n3 [label="y\\nnormal", style=filled, fillcolor=gray85];' in lines
    assert "subgraph cluster_i {" in lines
    edges = ["n0 -> n2;", "n1 -> n2;", "n2 -> n3;", "n4 -> n4 [style=dashed];"]
    assert [line for line in lines if "->" in line] == edges


def test_picture(program, tmp_path):
    assert main(["graph", str(program), "--plot", str(tmp_path / "model.svg")]) == 0
    picture = (tmp_path / "model.svg").read_text()
    assert all(word in picture for word in ("theta", "half-cauchy", "i &lt; 8"))


def test_a_query_with_no_graph_is_refused_at_its_form(program, capsys):
    program.write_text("(defquery noisy []\n  (+ 1 (rand)))")
    assert main(["graph", str(program)]) == 1
    assert "schools.clj:2:8" in capsys.readouterr().err
