"""What a file keeps of a fit, in this format and the last."""

import json
from pathlib import Path

import numpy as np
import pytest

import lambeth

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

OLD = Path(__file__).parent / "formats" / "1"
PROGRAM = """
  (def shift (atom 0.0))
  (defquery line [xs ys]
    (comment "a private remark")
    (let [kind (sample (categorical [[:flat 1] [:sloped 1]]))
          slope (if (= kind :sloped) (sample (normal 0 1)) 0.0)]
      (doseq [[x y] (map vector xs ys)] (observe (normal (* slope x) 1) y))
      {:slope slope}))
  (defquery level [ys]
    (let [mu (sample (normal 0 1))] (doseq [y ys] (observe (normal mu 1) y)) mu))
  (defquery shifted [ys]
    (let [mu (sample (normal 0 1))] (doseq [y ys] (observe (normal (+ mu @shift) 1) y)) mu))
  (defquery coin [ys]
    (let [p (if (sample (flip 0.5)) 0.9 0.1)] (doseq [y ys] (observe (flip p) y)) p))"""
LINE = "line", [1.0, 2.0], [0.4, 1.1]


@pytest.fixture
def lisp():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(PROGRAM)
    return lisp


def reloaded(posterior, folder):
    posterior.save(folder / "fit.npz")
    return lambeth.load(folder / "fit.npz")


def manifest_of(path):
    with np.load(path) as file:
        return file["manifest"].tobytes().decode()


@pytest.mark.parametrize(("name", "answer"), json.loads((OLD / "answers.json").read_text()).items())
def test_a_file_of_format_1_opens_whole_and_extends(tmp_path, name, answer):
    key = answer["key"]
    for fit in (old := lambeth.load(OLD / name), reloaded(old, tmp_path)):
        assert (fit.mean(key), fit.sd(key)) == pytest.approx((answer["mean"], answer["sd"]))
        assert fit.log_evidence == pytest.approx(answer["log_evidence"])
        with pytest.raises(lambeth.LambethError, match="infer again"):
            fit.predict()
        if answer["extends"]:
            longer = fit.extend(2000)
            assert len(longer.values) == len(fit.values) + 2000
            for each in (longer, longer.predict()):
                assert each.mean(key) == pytest.approx(answer["mean"], abs=0.5 * answer["sd"])


@pytest.mark.parametrize(
    ("problem", "algorithm", "engine"),
    [
        (LINE, "lmh", "trace"),
        (LINE, "smc", "trace"),
        (LINE, "rmh", "graph"),
        (LINE, "importance", "graph"),
        (("level", [1.0, 2.0]), "nuts", "graph"),
        (("level", [1.0, 2.0]), "ep", "graph"),
        (("level", [1.0, 2.0]), "mode", "graph"),
        (("coin", [True]), "enumerate", "trace"),
        (("coin", [True]), "exact", "graph"),
    ],
)
def test_a_loaded_fit_predicts_as_it_did(lisp, tmp_path, problem, algorithm, engine):
    fit = lisp.infer(*problem, algorithm=algorithm, engine=engine, samples=200)
    loaded = reloaded(reloaded(fit, tmp_path), tmp_path)
    for new in ((), ([3.0],) if problem is LINE else ([None] * 3,)):
        assert loaded.predict(*new).mean("observed") == pytest.approx(
            fit.predict(*new).mean("observed")
        )
    one, other = (each.replayer.pointwise().variables["observed"] for each in (fit, loaded))
    assert one.log_likelihood == pytest.approx(other.log_likelihood)
    if fit.answer.markov:
        assert loaded.extend(40).predict().values == fit.extend(40).values


def test_a_file_holds_the_atoms_that_the_fit_saw(lisp, tmp_path):
    fit = lisp.infer("shifted", [1.0, 2.0], algorithm="importance", samples=2000)
    lisp.eval("(reset! shift 50.0)")
    assert reloaded(fit, tmp_path).predict().mean("observed") == pytest.approx([1, 1], abs=0.2)


def test_a_file_names_nothing_of_python_and_holds_no_comment(lisp, tmp_path):
    fit = lisp.infer(*LINE, algorithm="rmh", engine="trace", samples=200)
    fit.save(tmp_path / "fit.npz")
    manifest = json.loads(manifest_of(tmp_path / "fit.npz"))
    kinds = {each[0] for each in json.loads(manifest["facts"])["fit"]["model"]["program"]}
    assert manifest["version"] == 2
    assert {"query", "sample"} <= kinds
    assert all(kind.islower() for kind in kinds)
    for word in ("interpreter", "stdlib.", "private remark", "coin"):
        assert word not in manifest["facts"]


def test_findings_go_with_a_fit_into_files_predictions_and_arviz(lisp, tmp_path):
    pytest.importorskip("arviz")
    fit = lisp.infer("level", [4.0] * 20, algorithm="importance", samples=300)
    kinds = fit.diagnostics["findings"]
    assert "low_ess" in kinds
    loaded = reloaded(fit, tmp_path)
    assert loaded.diagnostics["findings"] == kinds
    assert loaded.to_arviz().posterior.attrs["findings"] == kinds
    assert reloaded(loaded.predict(), tmp_path).diagnostics["findings"][: len(kinds)] == kinds


def test_a_fit_whose_query_was_left_out_says_why_it_cannot_predict(lisp, tmp_path):
    lisp.define("noise", lambda: 1, pure=True)
    lisp.eval("(defquery q [] (observe (normal (sample (normal 0 1)) (noise)) 1))")
    with pytest.raises(lambeth.LambethError, match="python noise"):
        reloaded(lisp.infer("q", algorithm="smc", samples=100), tmp_path).predict()
