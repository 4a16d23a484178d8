"""A posterior's accessors, summary, plots and files, for every form that an answer takes."""

import contextlib
import pickle
import zipfile

import numpy as np
import pytest
from helpers import fault, inferred, printed
from scipy import stats

import lambeth
from lambeth.interpreter.posterior.algorithm_output import Answer
from lambeth.interpreter.posterior.draws import Columns, Draws
from lambeth.stdlib.distributions.categorical import Categorical
from lambeth.stdlib.distributions.continuous import Normal
from lambeth.stdlib.distributions.integers import Poisson
from lambeth.stdlib.distributions.multivariate import Dirichlet
from lambeth.stdlib.values import Keyword, Vector, keyword_map, map_of, vector_of

RICH = """(let [x (sample (normal 0 1)) b (sample (flip 0.3))]
            (observe (normal x 1) 2.0)
            (predict :twice (* 2 x)) (predict (+ x 1)) (when b (predict :sometimes x))
            {:x x :b b :v [x (- x)] :side (if b :heads "<b>$tails$") :third 1/3
             :rows [{:a x} {:a 1}] :ragged (if b [1] [1 2])})"""
SD = 0.5**0.5


@pytest.fixture(scope="module", params=["importance", "rmh"])
def rich(request):
    return inferred(RICH, algorithm=request.param, samples=4000, engine="trace")


def columnar(size=4000):
    rng = np.random.default_rng(1)
    mu, theta = rng.normal(1, 2, size), rng.normal(np.arange(500), 1, (size, 500))

    def build(row):
        vector = vector_of(theta[row].tolist())
        return keyword_map(theta=vector, mu=mu[row].item(), tag=Keyword("ab"[row % 2]))

    def chain(rows):
        leaves = {(Keyword("theta"),): theta[rows], (Keyword("mu"),): mu[rows]}
        return Draws(Columns(size // 2, leaves, lambda row: build(rows.start + row)))

    chains = [chain(slice(0, size // 2)), chain(slice(size // 2, size))]
    return lambeth.Posterior(Answer(chains, markov=True), "nuts", "graph")


def closed():
    marginals = {
        (Keyword("skill"), 0): Normal(1, 2),
        (Keyword("skill"), 1): Normal(3, 1),
        (Keyword("goals"),): Poisson(4),
        (Keyword("side"),): Categorical(map_of([(Keyword("home"), 3), (Keyword("away"), 1)])),
        (Keyword("shares"),): Dirichlet(Vector((1, 3))),
    }
    return lambeth.Posterior(Answer(marginals=marginals, log_evidence=-2.5), "ep", "graph")


def test_keys_are_map_keys_indices_labels_and_paths(rich):
    x = rich.mean("x")
    assert x == pytest.approx(1, abs=0.1)
    assert rich.sd("x") == pytest.approx(SD, abs=0.06)
    assert rich.quantile(0.9, "x") == pytest.approx(stats.norm(1, SD).ppf(0.9), abs=0.15)
    assert rich.mean("b") == pytest.approx(0.3, abs=0.04)
    assert rich.mean(("v", 1)) == rich.mean(("v", -1)) == pytest.approx(-x)
    assert rich.mean("twice") == pytest.approx(2 * x)
    assert rich.mean("(+ x 1)") == pytest.approx(x + 1)
    assert rich.mean("v") == pytest.approx([x, -x])
    assert rich.mean("rows") == [{"a": pytest.approx(x)}, {"a": 1}]
    assert rich.quantile([0.1, 0.5, 0.9], "v").shape == (3, 2)


def test_probabilities(rich):
    heads = pytest.approx(rich.mean("b"))
    assert rich.probability(True, "b") == rich.probability("heads", "side") == heads
    assert rich.probability([1], "ragged") == heads
    assert rich.probability(lambda x: x > 1, "x") == pytest.approx(0.5, abs=0.05)
    assert np.exp(rich.marginal("side").log_density(Keyword("heads"))) == heads


def test_predicts_on_the_graph_engine():
    body = "(let [x (sample (normal 3 1))] (predict :a 0.5) (predict :a x) (predict :v [x x]) nil)"
    for each in (body, body.replace("0.5", "(- x)")):
        means = inferred(each, algorithm="importance", engine="graph").mean()
        assert [means["a"], *means["v"]] == pytest.approx([3, 3, 3], abs=0.05)


def test_true_and_one_are_told_apart_when_both_occur():
    posterior = inferred("(sample (categorical [[true 1] [1 2] [1.0 5]]))")
    assert [posterior.probability(each) for each in (True, 1, 1.0)] == pytest.approx(
        [1 / 8, 2 / 8, 5 / 8]
    )


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("twise", "did you mean twice"),
        (("v", 2), "indices run from 0 to 1"),
        (("x", 0), "has no parts"),
        ("side", "side is not a number"),
        ("sometimes", "of the posterior has sometimes"),
    ],
)
def test_wrong_keys(rich, key, message):
    with pytest.raises(lambeth.LambethError, match=message):
        rich.mean(key)


def test_summary_names_parts_and_keeps_text_as_text(rich):
    text, page = repr(rich), rich._repr_html_()
    for expected in (
        rich.algorithm,
        "v[1]",
        "rows[0].a",
        "count(ragged)",
        ":heads",
        "sometimes (in",
    ):
        assert expected in text
    assert ("R-hat" in text) == (rich.algorithm == "rmh")
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert "\x1b" not in repr(inferred('{"\\u001b[2J" (if (sample (flip 0.5)) "\\u001b[H" 1)}'))


def test_summary_gives_the_reason_and_says_when_it_is_partial():
    answer = Answer([Draws([1.0, 2.0])], statistics={"reason": "Chosen for a reason."})
    text = repr(lambeth.Posterior(answer, "smc", "trace", partial=True))
    assert "Chosen for a reason." in text
    assert "Partial" in text


@pytest.mark.parametrize(
    "body",
    ["nil", "[]", "{}", "(range)", "+", "##NaN", "[##Inf (sample (normal 0 1))]", "(normal x 1)",
     "{x 1}", "#{x}", "(* 1e300 x)", "(+ 1e15 x)", "(reduce * (repeat 30 1000))", "(str x)",
     "(repeatedly (sample (poisson 2)) #(sample (normal 0 1)))", "(if (> x 0) x [x])"],
)  # fmt: skip
@pytest.mark.parametrize("algorithm", ["importance", "lmh"])
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::lambeth.LambethWarning")
def test_any_result_prints_briefly_and_saves(body, algorithm, tmp_path):
    posterior = inferred(
        f"(let [x (sample (normal 0 1))] {body})", algorithm=algorithm, samples=200
    )
    assert len(repr(posterior)) < 2000
    posterior.save(tmp_path / "saved")
    assert len(lambeth.load(tmp_path / "saved").values) == 200


def test_columns_answer_from_their_arrays():
    posterior = columnar()
    assert posterior.mean("theta") == pytest.approx(np.arange(500), abs=0.08)
    assert posterior.sd("mu") == pytest.approx(2, abs=0.1)
    assert posterior.probability("a", "tag") == pytest.approx(0.5)
    text = repr(posterior)
    assert "\nmu " in text
    assert "more parts" in text
    assert len(text.splitlines()) < 60
    assert posterior.to_pandas().shape == (4000, 502)


def test_closed_forms_answer_without_draws():
    posterior = closed()
    assert posterior.mean("skill") == pytest.approx([1, 3])
    assert posterior.mean("shares") == pytest.approx([0.25, 0.75])
    assert posterior.quantile(0.975, ("skill", 0)) == pytest.approx(stats.norm(1, 2).ppf(0.975))
    assert posterior.quantile(0.3, "goals") == stats.poisson(4).ppf(0.3)
    assert posterior.probability(2, "goals") == pytest.approx(stats.poisson(4).pmf(2))
    assert posterior.probability("home", "side") == pytest.approx(0.75)
    assert posterior.marginal(("skill", 1)) == Normal(3, 1)
    assert posterior.to_pandas()["skill[1]"].mean() == pytest.approx(3, abs=0.1)
    assert "skill[0]" in repr(posterior)


def test_saving_keeps_draws_and_diagnostics(rich, tmp_path):
    rich.save(path := tmp_path / "fit.lambeth")
    loaded = lambeth.load(path)
    assert loaded.values == rich.values
    assert loaded.best == rich.best
    assert loaded.diagnostics == rich.diagnostics
    assert repr(loaded) == repr(rich) == repr(pickle.loads(pickle.dumps(rich)))


@pytest.mark.parametrize("make", [columnar, closed])
def test_saving_other_answers(make, tmp_path):
    posterior = make()
    posterior.save(tmp_path / "fit")
    assert repr(lambeth.load(tmp_path / "fit")) == repr(posterior)


def test_a_saved_mode_is_still_no_sample(tmp_path):
    inferred("(sample (flip 0.9))", algorithm="siman", samples=100).save(tmp_path / "fit")
    assert "likeliest run" in repr(lambeth.load(tmp_path / "fit"))


def test_a_saved_function_keeps_its_numbers(tmp_path):
    posterior = inferred("(let [a (sample (normal 3 1))] (fn [x] (* a x)))", algorithm="importance")
    with pytest.warns(lambeth.LambethWarning, match="closes over"):
        posterior.save(tmp_path / "fit")
    assert lambeth.load(tmp_path / "fit").mean("a") == posterior.mean("a")


def test_files_that_cannot_be_read(tmp_path):
    closed().save(good := tmp_path / "good")
    with zipfile.ZipFile(good) as archive:
        manifest = np.load(archive.open("manifest.npy")).tobytes()
    newer = np.frombuffer(manifest.replace(b'"version": 2', b'"version": 9'), np.uint8)
    np.savez(tmp_path / "newer.npz", manifest=newer)
    np.savez(tmp_path / "pickled.npz", manifest=np.array([{}]))
    (tmp_path / "cut").write_bytes(good.read_bytes()[:-40])
    (tmp_path / "text").write_text("a,b\n")
    messages = {"newer.npz": "newer Lambeth", "absent": "cannot read"}
    for name in ("pickled.npz", "cut", "text", *messages):
        with pytest.raises(lambeth.LambethError, match=messages.get(name, "not a saved posterior")):
            lambeth.load(tmp_path / name)


def test_a_changed_file_is_refused_unless_its_draws_are_whole(tmp_path):
    posterior = inferred("(sample (normal 0 1))", algorithm="importance", samples=500)
    posterior.save(good := tmp_path / "good.npz")
    with np.load(good) as arrays:
        np.savez(bad := tmp_path / "bad.npz", **{**arrays, "array0": arrays["array0"][:1]})
    with pytest.raises(lambeth.LambethError, match="damaged"):
        lambeth.load(bad)
    whole = good.read_bytes()
    for place in [*range(100), *range(-150, 0)]:
        data = bytearray(whole)
        data[place] ^= 0x61
        bad.write_bytes(data)
        with contextlib.suppress(lambeth.LambethError):
            assert lambeth.load(bad).values == posterior.values


def test_to_pandas(rich):
    frame = rich.to_pandas()
    assert np.average(frame["v[0]"], weights=frame.get("weight")) == pytest.approx(rich.mean("x"))
    assert (frame["sometimes"].notna() == frame["b"]).all()
    assert frame.index.get_level_values("chain").nunique() == (4 if rich.algorithm == "rmh" else 1)


def test_plots(rich):
    assert [panel.title for panel in rich.plot("v").panels] == ["v[0]", "v[1]"]
    assert len(closed().plot().panels) == 6
    assert len(columnar().plot("mu", kind="trace").panels[0].marks) == 2
    line = inferred("(let [a (sample (normal 3 0.01))] (fn [x] (* a x)))", algorithm="importance")
    curves, points = line.plot(xs=[0, 2], ys=[0, 6]).panels[0].marks
    assert curves.paths[0][-1] == pytest.approx([2, 6], abs=0.2)
    assert len(points.paths[0]) == 2


def test_the_same_accessors_in_the_language(tmp_path):
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("path", str(tmp_path / "fit"))
    lisp.eval(
        """(def p (posterior (query (let [b (sample (flip 0.25))] {:b b :v [(if b 4 0) 1]}))))"""
    )
    for code, expected in {
        "(:b (mean p))": 0.25,
        "(first (mean p :v))": 1,
        "(variance p [:v 0])": 3,
        "(- (sd p :b) (std p :b))": 0,
        "(quantile p 0.8 [:v 0])": 4,
        "(quantile [1 2 3 4 5] 0.5)": 3,
        "(quantile (normal 2 1) 0.5)": 2,
        "(probability p #(not (:b %)))": 0.75,
        "(pdf (marginal p :b) true)": 0.25,
        "(pdf p {:b true :v [4 1]})": 0.25,
        "(reduce + (map #(if (:b %1) %2 0) (values p) (weights p)))": 0.25,
        "(log-evidence p)": 0,
        "(count (:warnings (diagnostics p)))": 0,
        "(first (:v (best p)))": 0,
        "(do (save p path) (mean (load-posterior path) :b))": 0.25,
    }.items():
        assert lisp.eval(code) == pytest.approx(expected), code
    assert printed("(summary p)", lisp) == printed("p", lisp)
    assert printed("(plot p :b)", lisp) == "#<plot>"
    assert "is not a posterior" in fault("(best 3)").message


def test_a_trace_shows_each_event():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery q [y]
                   (let [x (sample (normal 0 1))]
                     (observe (normal x 1) y) (condition (< y 5)) x))
                 (def run (trace q [2.0] :seed 3))""")
    x, events = lisp.eval("[(:result run) (:events run)]")
    assert [(each["kind"], each["line"], each["value"]) for each in events] == [
        ("sample", 2, x),
        ("observe", 3, 2.0),
    ]
    assert lisp.eval("(:log-joint run)") == pytest.approx(stats.norm.logpdf([x, 2 - x]).sum())
    assert "(let [x (sample (normal 0 1))]" in printed("run", lisp)
    assert "weight zero" in printed("(trace q [9.0])", lisp)


@pytest.mark.parametrize("engine", ["trace", "graph"])
@pytest.mark.parametrize("label", [":x", "(if (pos? x) :up :down)"])
def test_predicts_survive_a_file(tmp_path, engine, label):
    body = f"(let [x (sample (normal 0 1))] (predict {label} x) (predict :odd (if (< x 1) :a nil)))"
    posterior = inferred(body, algorithm="importance", samples=200, engine=engine)
    posterior.save(tmp_path / "saved")
    loaded = lambeth.load(tmp_path / "saved")
    assert list(loaded.draws.predicts) == list(posterior.draws.predicts)
    assert loaded.to_pandas().equals(posterior.to_pandas())


@pytest.mark.parametrize("algorithm", ["enumerate", "importance"])
@pytest.mark.parametrize("read", [lambda p: p.mean(), lambda p: p.values, lambda p: p.summary()])
def test_a_fault_in_a_lazy_result_has_its_position(algorithm, read):
    body = "(let [k (sample (uniform-discrete 0 3))] (map #(quot % k) [1 2]))"
    with pytest.raises(lambeth.LambethError, match=r"1:\d+: division by zero"):
        read(inferred(body, algorithm=algorithm, engine="trace"))
