"""The REPL and the commands, through a pseudo-terminal and an emulator of its screen."""

import os
import re
import sys
import time

import pexpect
import pyte
import pytest

from lambeth.repl.progress import Progress

PATIENCE = 180
"""The seconds after which a screen that has not come right is shown as a failure."""
PROMPT_STARTS = "\x1b[?2004h"
UP, RIGHT, CTRL_C, CTRL_D = "\x1b[A", "\x1b[C", "\x03", "\x04"
SLOW = "(defquery slow [] (let [x (sample (normal 0 1))] (observe (normal x 1) 1) x))"


class Session:
    def __init__(self, home, *words):
        environment = {**os.environ, "HOME": str(home), "PYTHONUTF8": "1"}
        for name in ("COLUMNS", "LINES"):
            del environment[name]
        self.process = pexpect.spawn(
            sys.executable, ["-m", "lambeth", *words], PATIENCE, cwd=home, env=environment,
            encoding="utf-8", dimensions=(60, 100),
        )  # fmt: skip
        self.process.delaybeforesend = None
        self.screen = pyte.Screen(100, 60)
        self.screen.write_process_input = self.process.send
        self.stream = pyte.Stream(self.screen)
        self.raw = ""

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def until(self, holds, wanted):
        deadline = time.monotonic() + PATIENCE
        while not holds():
            assert time.monotonic() < deadline, f"no {wanted} in\n{self.text}"
            self.read()
        return self.text

    def wait(self, pattern):
        return self.until(lambda: re.search(pattern, self.text), repr(pattern))

    def read(self):
        try:
            output = self.process.read_nonblocking(65536, 0.1)
        except pexpect.TIMEOUT:
            return
        self.raw += output
        self.stream.feed(output)

    def type(self, keys, pattern):
        self.process.send(keys)
        return self.wait(pattern)

    def finish(self, keys, pattern=""):
        """End the input or the work, and wait for the next prompt: keys sent sooner are echoed."""
        start = len(self.raw)
        self.process.send(keys)
        self.until(lambda: "=>" in self.raw[start:].partition(PROMPT_STARTS)[2], "new prompt")
        return self.wait(rf"(?s){pattern}.*\n\w+=>$")

    def enter(self, keys, pattern=""):
        return self.finish(keys + "\r", pattern)

    def clear(self):
        self.finish(CTRL_C)
        self.type("\x0c", r"^user=>$")

    def cell(self, text):
        [(row, line)] = [each for each in enumerate(self.screen.display) if text in each[1]][:1]
        return self.screen.buffer[row][line.index(text)]

    def status(self):
        self.process.expect(pexpect.EOF)
        self.stream.feed(self.process.before)
        self.process.close()
        return self.process.exitstatus


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "cases.csv").write_text('weekday,note\n1,"\x1b]0;title\x07\x1b[31m"\n')
    session = Session(home, "--data", "cases=cases.csv")
    session.wait("user=>")
    yield session
    session.process.close(force=True)


@pytest.fixture
def repl(shared):
    shared.clear()
    return shared


def test_enter_continues_an_open_form_and_indents_it(repl):
    text = repl.enter('(defn f [x]\r(let [y ")"\rz 2]\r(+ x\rz)))', "#'user/f")
    assert text.splitlines()[:5] == [
        "user=> (defn f [x]",
        '   ...   (let [y ")"',
        "   ...         z 2]",
        "   ...     (+ x",
        "   ...        z)))",
    ]
    repl.enter("(f 1) (f 2) [*1 *2]", r"\[4 3\]")


def test_a_pasted_file_keeps_its_layout_and_runs_as_one_input(repl):
    pasted = '\x1b[200~;; note\r(def s "a\r\tb")\r\r(defn g []\r      (count s))\r(g)\r\x1b[201~'
    assert "   ...       (count s))" in repl.enter(pasted, "#'user/s\n#'user/g\n4")


def test_highlighting_and_matching_brackets(repl):
    repl.type('[(when :key "(text" 42) ; remark\x02\x02\x02\x02\x02\x02\x02\x02\x02', "remark")
    repl.until(lambda: repl.cell("(when").reverse and repl.cell(") ;").reverse, "marked brackets")
    assert not repl.cell("(text").reverse
    assert len({repl.cell(text).fg for text in ("when", ":key", "text", "42", "remark")}) == 5


def test_completion_and_signatures(repl):
    repl.type("(uniform-con\t", r"=> \(uniform-continuous")
    repl.type(" 0 ", r"\(uniform-continuous min max\)  \w")
    repl.type("(:week\t", ":weekday")
    repl.type(' "cas\t', '"cases.csv')
    repl.type('" (doquery :sm\t', ":smc")
    repl.type(" q [] :\t", r":number-of-particles +of smc")


def test_history_suggests_and_recalls(repl):
    repl.enter("(* 111 111)", "12321")
    repl.type("(* 11", r"12321\nuser=> \(\* 111 111\)")
    repl.enter(RIGHT, "12321.*12321")
    repl.enter(UP, "12321.*12321.*12321")


def test_errors_leave_the_repl_usable(repl):
    repl.enter("(+ 1 2]", r"<input \d+>:1:1: error: this \( is closed by \]")
    repl.enter("(reduse + [])", r"did you mean reduce\?")
    repl.enter("(ex-message *e)", '"reduse is not defined')


def test_ctrl_c_keeps_definitions(repl):
    repl.type(
        '(def kept 7) (do (println "spinning") (loop [] (recur))) (def kept 8)\r', "\nspinning"
    )
    repl.wait(r"\nspinning\nworking  \d+:\d\d")
    assert re.search(r"\nspinning\n(\^C)?interrupted\nuser=>$", repl.finish(CTRL_C))
    repl.enter("(inc kept)", r"\n8")


def test_progress_appears_late(clock, tmp_path):
    with open(screen := tmp_path / "screen", "w", encoding="utf-8") as stream:
        progress = Progress(stream)
        clock.now += 0.9
        progress("lmh", 0.25)
        assert not screen.read_bytes()
        clock.now += 0.2
        progress("lmh", 0.5)
        assert b" 50% " in screen.read_bytes()


def test_ctrl_c_gives_the_draws_so_far(repl):
    repl.enter(SLOW, "#'user/slow")
    endless = "(posterior slow :algorithm :lmh :samples 100000000 :burn 0 :thin 5000)\r"
    repl.type(endless, r"lmh .* \d+%")
    text = repl.finish(CTRL_C, "Partial")
    assert "┄" not in text


def test_values_fit_the_screen_and_plots_are_drawn(repl):
    repl.enter("{:all (range) :few [1 2]}", r"\n\{:all \(0 1 .*\n {7}\d+ .* 99 \.\.\.\),\n :few")
    repl.enter("(histogram [1 2 2 3])", "█")


def test_data_never_reaches_the_terminal_as_escapes(repl):
    for code in ("note", "(println note)", "(inc note)", "(throw (ex-info note {}))"):
        repl.enter(f"(let [note (first (:note cases))] {code})")
    assert "\\u001b]0;title\\u0007" in repl.text
    assert "\x1b]0;" not in repl.raw


def test_history_is_private_and_outlasts_the_session(tmp_path):
    first = Session(tmp_path)
    first.wait("user=>")
    assert not list(tmp_path.iterdir())
    first.enter("(+ 20\r22)", "42")
    first.enter("(oops)", "error")
    first.process.send(CTRL_D)
    assert first.status() == 0
    [history] = tmp_path.rglob("history")
    assert history.stat().st_mode & 0o777 == 0o600
    second = Session(tmp_path)
    second.wait("user=>")
    second.type(UP, "oops")
    second.enter(UP, "42")
    second.process.send("exit\r")
    assert second.status() == 0


def test_an_interrupted_command_shows_what_it_has(tmp_path):
    (tmp_path / "slow.clj").write_text(SLOW)
    words = "infer", "slow.clj", "-a", "lmh", "-n", "100000000", "-b", "0", "-t", "5000"
    session = Session(tmp_path, *words)
    session.wait(r"\d+%")
    session.process.send(CTRL_C)
    assert session.status() == 130
    assert "Partial" in session.text


def test_only_what_is_longer_than_the_screen_is_paged(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGER", "sh -c 'echo paged $(wc -l)'")
    session = Session(tmp_path)
    session.wait("user=>")
    assert "paged" not in session.enter("(mapv #(vec (range % 50)) (range 3))")
    session.enter("(mapv #(vector % (str %)) (range 90))", "paged 90")
    session.enter("(dir clojure.core)", r"paged \d\d\d")
    session.process.close(force=True)
