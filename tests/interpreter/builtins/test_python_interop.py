"""Python's modules, objects, arrays and distributions in the language."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from helpers import fault, inferred
from PIL import Image
from scipy import stats

import lambeth


@pytest.fixture
def lisp():
    return lambeth.Interpreter(seed=1)


def test_installed_modules(lisp):
    lisp.eval("(require-python '[numpy :as np :refer [count-nonzero]] 'os.path '[math :pure true])")
    assert lisp.eval("(np/round 2.567 :decimals 1)") == 2.6
    assert lisp.eval('[(count-nonzero [0 1 2]) math/pi (os.path/basename "a/b")]') == [
        2,
        math.pi,
        "b",
    ]
    assert (
        inferred("(math/sqrt (sample (dirac 4)))", "(require-python '[math :pure true])").algorithm
        == "enumerate"
    )
    assert "did you mean linspace" in fault("(np/linspce 0 1)", lisp).message
    assert "no Python or Hy module absent" in fault("(require-python 'absent)").message


@pytest.mark.parametrize(
    ("suffix", "source"), [("py", "def the_answer(): return {}"), ("hy", "(defn the-answer [] {})")]
)
def test_each_program_finds_the_module_beside_it(tmp_path, suffix, source):
    for number in (1, 2):
        (folder := tmp_path / str(number)).mkdir()
        (folder / f"my_helper.{suffix}").write_text(source.format(number))
        (folder / "main.clj").write_text("(require-python '[my-helper :as h])")
        (lisp := lambeth.Interpreter()).load(folder / "main.clj")
        assert lisp.eval("(h/the-answer)") == number


def test_a_module_that_fails_is_reported(tmp_path, lisp):
    (tmp_path / "broken.py").write_text("import absent_dependency")
    (tmp_path / "main.clj").write_text("\n(require-python 'broken)")
    with pytest.raises(lambeth.LambethError, match="importing broken raised") as caught:
        lisp.load(tmp_path / "main.clj")
    assert caught.value.line == 2


class Box:
    side_length = 2

    def volume(self, *, scale_by=1):
        return scale_by * self.side_length**3


def test_attributes_and_methods(lisp):
    lisp.define("Box", Box)
    lisp.eval("(def box (Box))")
    code = "[(.-side-length box) (.volume box :scale-by 2) (. box (volume)) (-> box .volume inc)]"
    assert lisp.eval(code) == [2, 16, 8, 9]
    assert "did you mean volume" in fault("(.volum box)", lisp).message


def test_rng_is_seeded_from_the_run():
    def draws(seed):
        return inferred("(.normal (rng))", algorithm="importance", samples=300, seed=seed).values

    assert draws(1) == draws(1) != draws(2)
    assert len(set(draws(1))) == 300


class Exponential:
    def __init__(self, rate):
        self.rate = rate

    def sample(self, rng):
        return rng.exponential(1 / self.rate)

    def log_density(self, x):
        return math.log(self.rate) - self.rate * x if x > 0 else -math.inf


@pytest.mark.parametrize("algorithm", ["importance", "rmh"])
@pytest.mark.parametrize("prior", [Exponential(1), stats.expon()])
def test_python_distributions(lisp, prior, algorithm):
    lisp.define("prior", prior)
    lisp.define("Exponential", Exponential, pure=True)
    lisp.eval("(defquery q [] (let [r (sample prior)] (observe (Exponential r) 3.0) r))")
    one, other = (lisp.infer("q", algorithm=algorithm, samples=2500, seed=4) for _ in "ab")
    assert one.mean() == pytest.approx(0.5, abs=0.08)
    assert one.values == other.values
    assert lisp.eval("prior") is prior


def test_scipy_distributions_of_every_kind(lisp):
    lisp.define("dice", stats.binom(3, 0.5))
    lisp.define("pair", stats.multivariate_normal([1, 2]))
    assert lisp.eval("(probability (posterior (query (sample dice))) 1)") == pytest.approx(3 / 8)
    assert lisp.eval("(observe* pair [1 2])") == pytest.approx(-math.log(2 * math.pi))
    assert lisp.eval("(count (sample pair))") == 2
    lisp.eval("(require-python '[scipy.stats :as st])")
    assert lisp.eval("[(cdf (st/norm 1 :scale 2) 1) (mean (st/gamma 3))]") == [0.5, 3]


@pytest.mark.parametrize(
    ("distribution", "value", "density"),
    [
        (stats.dirichlet([1, 1, 2]), [0.2, 0.3, 0.5], 3.0),
        (stats.multinomial(2, [0.2, 0.3, 0.5]), [1, 0, 1], 0.2),
        (stats.multivariate_hypergeom([1, 1, 2], 2), [1, 0, 1], 1 / 3),
        (stats.vonmises_fisher([0, 0, 1], 1), [1, 0, 0], 1 / (4 * math.pi * math.sinh(1))),
    ],
)
def test_a_scipy_draw_of_a_vector_is_one_vector(lisp, distribution, value, density):
    lisp.define("d", distribution)
    lisp.define("value", value)
    assert lisp.eval("(sample d)").shape == (3,)
    assert math.isfinite(lisp.eval("(observe* d (sample d))"))
    assert lisp.eval("(observe* d value)") == pytest.approx(math.log(density))


LEVEL = "(let [m (sample (normal 0 1))] (doseq [y ys] (observe (normal m 1) y)) m)"


@pytest.mark.parametrize("engine", ["trace", "graph"])
@pytest.mark.parametrize("wrap", [np.asarray, lambda ys: pd.Series(ys, copy=False)])
def test_data_are_as_they_were_when_handed_over(lisp, engine, wrap):
    ys = np.ones(3)
    lisp.define("ys", wrap(ys))
    lisp.eval(f"(defquery defined [] {LEVEL}) (defquery given [ys] {LEVEL})")
    options = {"algorithm": "importance", "engine": engine, "samples": 4000, "seed": 1}
    before, fit = lisp.infer("defined", **options), lisp.infer("given", wrap(ys), **options)
    ys[:] = -2
    assert lisp.infer("defined", **options).values == before.values
    assert before.mean() == pytest.approx(0.75, abs=0.06)
    assert fit.extend(4000).mean() == pytest.approx(0.75, abs=0.06)
    assert fit.predict().mean() == pytest.approx(0.75, abs=0.06)


def test_an_array_is_copied_once(lisp):
    buffer = np.zeros(2)
    lisp.define("step", lambda: np.add(buffer, 1, out=buffer))
    lisp.define("same", lambda x: x)
    assert lisp.eval("(mapv first [(step) (step)])") == [1, 2]
    assert np.shares_memory(*lisp.eval("(let [x (step)] [x (same x)])"))


def test_any_data_frame_is_a_table(lisp):
    class Survey(pd.DataFrame):
        pass

    lisp.define("frame", Survey({"y": [1, 2]}, index=pd.Index(["a", "b"], name="site")))
    assert lisp.eval("[(:site frame) (vec (:y frame))]") == [["a", "b"], [1, 2]]
    with pytest.raises(lambeth.LambethError, match=r"two columns .* named 'y'"):
        lisp.define("frame", pd.DataFrame([[1, 2]], columns=["y", "y"]))


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, pd.Index])
def test_dates_in_nanoseconds_stay_dates(lisp, wrap):
    times = np.array(["2024-01-02", "2024-01-02T00:00:00.000000001", "NaT"], "M8[ns]")
    lisp.define("times", wrap(times))
    lisp.define("spans", wrap(times - times[0]))
    assert lisp.eval("times") == [datetime(2024, 1, 2), times[1], None]
    assert lisp.eval("spans") == [timedelta(0), np.timedelta64(1, "ns"), None]
    assert lisp.eval("(some number? (concat times spans))") is None


@pytest.mark.parametrize(("name", "kind"), [("a.png", "u2"), ("a.tif", "u2"), ("a.png", "u1")])
def test_a_picture_keeps_its_greys_at_any_depth(lisp, tmp_path, name, kind):
    greys = np.array([[0, 0.2, 0.6, 1]])
    Image.fromarray((greys * np.iinfo(kind).max).round().astype(kind)).save(tmp_path / name)
    lisp.define("file", str(tmp_path / name))
    assert lisp.eval("(ImageIO/read file)") == pytest.approx(greys)


def test_a_gap_in_a_column_is_nil(lisp):
    frame = pd.DataFrame({"y": np.arange(5.0), "gap": [1, None, 3, 4, 5]})
    lisp.define("frame", frame)
    assert lisp.eval("[(reduce + (:y frame)) (second (:gap frame))]") == [10, None]


def test_interpreters_in_threads():
    def mean(shift):
        body = "(let [x (sample (normal shift 1))] (observe (normal x 1) 0) x)"
        return inferred(body, f"(def shift {shift})", algorithm="rmh", samples=8000).mean()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(mean, range(4))) == [*map(mean, range(4))]


def test_a_defined_name_is_seen_from_every_namespace():
    lisp = lambeth.Interpreter()
    lisp.define("k", 3)
    assert lisp.eval("(ns other) (+ k 1)") == 4
    assert lisp.eval("(def k 5) k") == 5
    lisp.define("k", 7)
    assert lisp.eval("k") == 7


def test_a_file_opened_for_writing_stays_a_file(tmp_path):
    lisp = lambeth.Interpreter()
    lisp.define("path", str(tmp_path / "out.txt"))
    lisp.eval("""(require-python 'io) (doto (io/open path "w") (.write "kept") (.close))""")
    assert (tmp_path / "out.txt").read_text() == "kept"
