import csv
import gzip
import json
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import lambeth
from lambeth.repl.cli import main

LAMBETH = [sys.executable, "-m", "lambeth"]
MODELS = """
(ns models)
(defquery coin [] (sample (flip 0.25)))
(defquery location [ys]
  (let [mu (sample (normal 0 1))]
    (doseq [y ys] (observe (normal mu 1) y))
    (predict :mu mu)
    {:mu mu}))
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models.clj").write_text(MODELS)

    def run(*words, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_text(text)
        try:
            status = main(words)
        except SystemExit as leaving:
            status = leaving.code
        return Outcome(status, *capsys.readouterr())

    return run


def draws_of(outcome):
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines() if not line.startswith(";;")]


def test_eval_prints_the_last_value(command):
    assert command("eval", '(def x 2) [(/ x 3) "a" nil]') == (0, '[2/3 "a" nil]\n', "")


def test_eval_prints_all_of_a_collection_and_the_start_of_an_endless_one(command):
    assert command("eval", "(map inc (range 3000))").out.endswith(" 2999 3000)\n")
    assert command("eval", "(vec (range 20000))").out.endswith(" 19999]\n")
    assert command("eval", "(repeat (range))").out.endswith(" ...) ...)\n")


def test_eval_imports_nothing_heavy():
    code = "import sys, lambeth.repl.cli as c; c.main(['eval', '(+ 1 2)']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert modules[0] == "3"
    heavy = {"scipy", "matplotlib", "rich", "prompt_toolkit", "llvmlite", "pymunk", "pandas"}
    assert not {*heavy, "lambeth.interpreter.driver.infer"} & set(modules)


def test_an_error_shows_its_place_its_line_and_the_calls(command):
    program = "(defn down [n]\n\t(if (= n 0) (/ 1 nil) (+ 1 (down (- n 1)))))\n(down 9)"
    status, out, err = command("run", "deep.clj", deep_clj=program)
    assert (status, out) == (1, "")
    assert err.splitlines() == [
        "deep.clj:2:14: error: expected a number, but got nil",
        "  2 |  (if (= n 0) (/ 1 nil) (+ 1 (down (- n 1)))))",
        "    |              ^",
        "  in down at deep.clj:2:14",
        "  in down at deep.clj:2:29",
        "  (that call 8 more times)",
        "  in top level at deep.clj:3:1",
    ]
    assert "Traceback" in command("--debug", "run", "deep.clj").err


def test_a_cycle_of_calls_is_given_once(command):
    program = "(declare b) (defn a [n] (+ 1 (b n))) (defn b [n] (+ (/ 1 n) (a (- n 1)))) (a 40)"
    err = command("eval", program).err
    assert "(those 2 calls 39 more times)" in err
    assert len(err.splitlines()) < 12
    assert "more calls around" not in err
    assert "more calls around" in command("eval", program.replace("40", "400")).err


@pytest.mark.parametrize("before", ['"漢字"', '"\x1b[2J"', "1 " * 500])
def test_the_caret_stands_under_the_fault(command, before):
    _, line, caret = command("eval", f"[{before} oops {'2 ' * 500}]").err.splitlines()
    assert caret.index("^") == line.index("oops") + 2 * ("漢" in line)
    assert len(line) < 120
    assert "\x1b" not in line


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["run", "absent.clj"], 1, "absent.clj: No such file"),
        (["infer", "absent.clj"], 1, "absent.clj: No such file"),
        (["infer", "modls"], 1, "no file or namespace modls"),
        (["eval", "(+ 1\n 2"], 1, "<eval>:1:1: error: this ( is never closed"),
        (["infer", "models.clj", "coyn"], 1, "did you mean coin?"),
        (["infer", "models.clj", "-v", "[ys]"], 1, "<value>:1:2: error: ys is not defined"),
        (["infer", "models.clj", "coin", "-a", "rmh", "-o", ":sigm 1"], 1, "did you mean sigma"),
        (["eval", "1", "--data", "x=absent.csv"], 1, "cannot read absent.csv"),
        (["infer", "models.clj", "-a", "lmj"], 2, "did you mean lmh?"),
        (["infer", "models.clj", "-n", "0"], 2, "at least 1"),
        (["infer", "models.clj", "-o", "7"], 2, "options are keywords"),
        (["infer", "models.clj", "--timeout", "nan"], 2, "positive number"),
        (["infer", "models.clj", "--plot", "out.bmp"], 2, ".png"),
        (["infer", "models.clj", "--output", "absent/out.csv"], 2, "no folder absent"),
        (["infer", "models.clj", "--output", "models.clj"], 2, "would be overwritten"),
        (["infer", "models.clj", "-f", "json", "--chains", "2", "-n", "1"], 2, "--chains"),
        (["eval", "1", "--data", "models.clj"], 2, "NAME=FILE"),
        (["eval", "1", "--data", "a b=models.clj"], 2, "NAME=FILE"),
        (["infr"], 2, "invalid choice"),
    ],
)
def test_bad_input_gives_one_message_and_a_status(command, words, status, message):
    outcome = command(*words)
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err
    assert "Traceback" not in outcome.err


def test_run_passes_on_the_words_that_are_not_its_own(command):
    program = "(ns other) (prn *command-line-args*)"
    assert command("run", "p.clj", p_clj=program).out == "nil\n"
    words = "a", "--seed", "1", "-x", "--", "--seed"
    assert command("p.clj", *words).out == '("a" "-x" "--seed")\n'


def test_run_says_how_to_infer_a_file_of_queries(command):
    status, out, err = command("run", "models.clj")
    assert (status, out) == (0, "")
    assert "lambeth infer models.clj location -v '[ys]'" in err
    assert command("run", "p.clj", p_clj=MODELS + "(println 1)") == (0, "1\n", "")


def test_run_shows_a_posterior_but_no_plain_value(command):
    program = "(+ 40 2) (let [x (sample (discrete [1 1 2]))] (condition (> x 0)) x)"
    out = command("run", "p.clj", p_clj=program).out
    assert out.startswith("Posterior")
    assert "0.6667" in out


def test_run_shows_a_worksheets_plots_or_saves_them(command):
    sheet = (
        ";; gorilla-repl.fileformat = 1\n;; @@\n"
        "(require '[gorilla-plot.core :as plot])\n"
        '(for [name ["first" "second"]] (plot/list-plot [1 2 3] :x-title name))\n;; @@\n'
    )
    out = command("run", "sheet.clj", sheet_clj=sheet).out
    assert 0 < out.index("first") < out.index("second")
    assert "\x1b" not in out
    assert command("run", "sheet.clj", "--plots", "new/plots").out == ""
    saved = sorted(Path("new/plots").iterdir())
    assert [path.name for path in saved] == ["sheet-01.png", "sheet-02.png"]
    assert saved[1].read_bytes().startswith(b"\x89PNG")


def test_data_is_seen_in_every_namespace_and_hides_built_in_names(command):
    files = {"t_csv": "y,id\n1.5,007\n", "j_json": '{"a": [1]}', "e_edn": "{:a #{(x 1/2)}} ; note"}
    words = "--data", "count=t.csv", "--data", "j=j.json", "--data", "e=e.edn"
    out = command("eval", "(ns other) [count (:a j) e]", *words, **files).out
    assert out == '[{:y [1.5], :id ["007"]} [1] {:a #{(x 1/2)}}]\n'


@pytest.mark.parametrize(
    ("text", "message"), [("", "holds no value"), ("1\n2", "d.edn:2:1"), ("[1\n{", "d.edn:2:1")]
)
def test_a_faulty_edn_file_is_named(command, text, message):
    assert message in command("eval", '(read-edn "d.edn")', d_edn=text).err


def test_infer_gives_what_python_does_for_a_seed(command):
    words = "-v", "[(:y t)]", "--data", "t=t.csv", "-a", "lmh", "-n", "4000", "--seed", "3"
    out = command("infer", "models.clj", *words, t_csv="y\n1\n2\n").out
    lisp = lambeth.Interpreter()
    lisp.load("models.clj")
    posterior = lisp.infer("location", [1, 2], algorithm="lmh", samples=4000, seed=3)
    assert out == f"{posterior.summary(doubts=False)}\n"
    assert posterior.mean("mu") == pytest.approx(1, abs=0.1)


def test_infer_finds_its_query(command):
    assert "0.2500" in command("infer", "models.clj", "-a", "enumerate", "coin").out
    body = "(ns a) (def p 0.125) (let [m {::p p}] (sample (flip (:a/p m))))"
    assert "0.1250" in command("infer", "body.clj", body_clj=body).out
    trailing = "(defquery q [] (sample (flip 0.375))) (+ 1 2)"
    assert "0.3750" in command("infer", "q.clj", q_clj=trailing).out
    wrapped = "(with-primitive-procedures [inc] (defquery q [] (sample (flip 0.625))))"
    assert "0.6250" in command("infer", "w.clj", w_clj=wrapped).out
    assert "has no query" in command("infer", "none.clj", none_clj="(def x 1)").err


def test_a_namespace_names_a_program_as_in_anglican(command):
    Path("src/my_work").mkdir(parents=True)
    Path("src/my_work/die.clj").write_text("(ns my-work.die) (defquery die 6) (defquery other 7)")
    flags = (
        "--inference-algorithm",
        ":lmh",
        "--number-of-samples",
        "1",
        "-w",
        "false",
        "-f",
        ":json",
    )
    assert draws_of(command("infer", "my-work.die", *flags)) == [["result", 6, 0]]
    assert draws_of(command("infer", "my-work.die", "other", *flags)) == [["result", 7, 0]]


def test_a_forgotten_argument_and_hidden_data_get_a_line_of_warning(command):
    err = command("infer", "models.clj", "-a", "importance", "-n", "1000").err
    cause, effect = err.splitlines()
    assert cause == "warning: location takes [ys], which is nil unless given with -v"
    assert effect.startswith("warning: No run was seen to reach the observe")
    words = "infer", "p.clj", "--data", "d=d.edn"
    assert "hides the d of --data" in command(*words, p_clj="(def d 1) d", d_edn="2").err


def test_doubts_go_to_stderr_once(command):
    words = "-v", "[[9 9 9]]", "-a", "importance", "-n", "500", "--seed", "1"
    status, out, err = command("infer", "models.clj", *words)
    lines = err.splitlines()
    assert status == 0
    assert "arning" not in out
    assert 0 < len(lines) == len(set(lines))
    assert all(line.startswith("warning: ") for line in lines)


@pytest.mark.parametrize(
    ("format", "lines"),
    [
        ("anglican", [':x,[1 "a"],-1.5', "(+ 1 2),3,-1.5"]),
        ("clojure", ['[:x [1 "a"] -1.5]', "[(+ 1 2) 3 -1.5]"]),
        ("json", ['[":x",[1,"a"],-1.5]', '["(+ 1 2)",3,-1.5]']),
    ],
)
def test_anglicans_streams(command, format, lines):
    program = '(println "noise") (defquery q (factor -1.5) (predict :x [1 "a"]) (predict (+ 1 2)))'
    words = "infer", "q.clj", "-a", "importance", "-n", "3", "-f", format
    _, out, err = command(*words, q_clj=program)
    assert [line[:2] for line in out.splitlines()[:4]] == [";;"] * 4
    assert out.splitlines()[4:] == lines * 3
    assert err == "noise\n"


@pytest.mark.parametrize(
    ("words", "stop", "status"),
    [
        (["infer", "models.clj", "coin", "-f", "anglican"], "close", 141),
        (["eval", "(doseq [n (range)] (println n))"], "close", 141),
        (["infer", "models.clj", "coin", "-f", "anglican"], "interrupt", 130),
    ],
)
def test_endless_output_stops_quietly(command, words, stop, status):
    with subprocess.Popen([*LAMBETH, *words], stdout=-1, stderr=-1) as process:
        process.stdout.read(1000)
        if stop == "close":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        assert process.stderr.read() == (b"" if stop == "close" else b"interrupted\n")
        assert process.wait() == status


def test_piped_input_is_answered_form_by_form_and_outlives_errors():
    with subprocess.Popen(LAMBETH, stdin=-1, stdout=-1, stderr=-1, encoding="utf-8") as process:
        print("\ufeff(+ 1\r\n 2)", file=process.stdin, flush=True)
        assert process.stdout.readline() == "3\n"
        out, err = process.communicate('(oops) (* *1 2))\n(range)\n[1 (2]\n"not reached"')
    assert out == f"6\n({' '.join(map(str, range(100)))} ...)\n"
    assert [line.split(": ")[0] for line in err.splitlines()[::3]] == [
        "<stdin>:3:2",
        "<stdin>:3:16",
        "<stdin>:5:4",
    ]
    assert process.returncode == 1


def test_draws_as_tables_and_files(command):
    words = "infer", "models.clj", "-v", "[[1 2]]", "-a", "importance", "-n", "4000", "--seed", "1"
    table = command(*words, "-f", "csv").out
    rows = [{k: float(v) for k, v in row.items()} for row in csv.DictReader(table.splitlines())]
    mean = sum(row["mu"] * row["weight"] for row in rows)
    assert mean == pytest.approx(1, abs=0.06)
    assert draws_of(command(*words, "-f", "jsonl")) == rows
    assert command(*words, "--output", "d.csv", "--plot", "p.svg").out.startswith("Posterior")
    assert Path("d.csv").read_text() == table
    assert "<svg" in Path("p.svg").read_text()
    command(*words, "--output", "fit.npz")
    assert lambeth.load("fit.npz").mean("mu") == pytest.approx(mean)


def test_text_in_draws_stays_text(command):
    program = '{:name "=1+1" :kind :a :size ##Inf :share 1/4 :x (sample (normal 0 1))}'
    words = "infer", "p.clj", "-a", "lmh", "-n", "8", "--chains", "2", "-f"
    header, *rows = csv.reader(command(*words, "csv", p_clj=program).out.splitlines())
    assert header == ["name", "kind", "size", "share", "x", "chain"]
    assert rows[0][:4] == ["'=1+1", "a", "inf", "0.25"]
    assert [row[-1] for row in rows] == [*"00001111"]
    first = draws_of(command(*words, "jsonl"))[0]
    assert [*first.values()][:4] == ["=1+1", "a", "##Inf", 0.25]


def test_numbers_and_booleans_are_spelled_alike_in_every_table(command):
    words = "infer", "p.clj", "-a", "lmh", "-n", "1", "-f"
    program = '{"5%s" (sample (flip 1)) :n -3 :x 1e-9}'
    assert command(*words, "csv", p_clj=program).out == "5%s,n,x\ntrue,-3,1e-09\n"
    assert command(*words, "jsonl").out == '{"5%s": true, "n": -3, "x": 1e-09}\n'


def test_a_stream_ends_at_its_timeout(command, clock):
    clock.tick = 0.001
    assert draws_of(command("infer", "models.clj", "coin", "-f", "json", "--timeout", "0.01"))


@pytest.mark.parametrize("ending", ["", "(comment (-main))", "(apply -main *command-line-args*)"])
def test_run_calls_main_once(command, ending):
    program = f"(ns tool (:gen-class)) (defn -main [& words] (prn words)) {ending}"
    assert command("run", "tool.clj", "-n", "3", tool_clj=program) == (0, '("-n" "3")\n', "")


def test_a_stream_accepts_one_worker(command):
    words = "infer", "models.clj", "coin", "-f", "anglican", "-n", "5", "--seed", "1"
    assert command(*words, "--workers", "1") == command(*words)
    assert command(*words, "--workers", "2").status == 2


def test_a_file_that_a_program_leaves_open_is_flushed_at_exit(tmp_path):
    logger = "import gzip; log = gzip.open('out.gz', 'wt'); log.write('kept')"
    (tmp_path / "careless.py").write_text(logger)
    program = "(require-python 'careless)"
    ended = subprocess.run([*LAMBETH, "eval", program], cwd=tmp_path, capture_output=True)
    assert not ended.stderr
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == b"kept"
