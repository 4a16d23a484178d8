"""The REPL and the commands, through a pseudo-terminal and an emulator of its screen."""

import os
import re
import sys
import time

import pyte
import pytest

pexpect = pytest.importorskip("pexpect")
UP, RIGHT, CTRL_C, CTRL_D = "\x1b[A", "\x1b[C", "\x03", "\x04"
SLOW = "(defquery slow [] (let [x (sample (normal 0 1))] (observe (normal x 1) 1) x))"


class Session:
    def __init__(self, home, *words):
        environment = {**os.environ, "HOME": str(home), "TERM": "xterm", "PYTHONUTF8": "1"}
        for name in ("XDG_STATE_HOME", "NO_COLOR", "COLUMNS", "LINES"):
            environment.pop(name, None)
        self.process = pexpect.spawn(
            sys.executable, ["-m", "lambeth", *words], 30, cwd=home, env=environment,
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

    def wait(self, pattern):
        deadline = time.monotonic() + 30
        while not re.search(pattern, self.text):
            assert time.monotonic() < deadline, f"no {pattern!r} in\n{self.text}"
            self.read()
        return self.text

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

    def enter(self, keys, pattern):
        """Submit some input, and wait for its answer and the next prompt."""
        return self.type(keys + "\r", rf"(?s){pattern}.*\n\w+=>$")

    def clear(self):
        self.process.send(CTRL_C)
        self.enter(":ready", r"=> :ready\n:ready")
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
    while not repl.cell("(when").reverse:
        repl.read()
    assert repl.cell(") ;").reverse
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
    repl.wait(r"\nspinning\nworking  0:0")
    repl.type(CTRL_C, r"\nspinning\n(\^C)?interrupted\nuser=>$")
    repl.enter("(inc kept)", r"\n8")


def test_progress_appears_late_and_ctrl_c_gives_the_draws_so_far(repl):
    repl.enter(SLOW, "#'user/slow")
    start = len(repl.raw)
    repl.enter("(def quick (posterior slow :samples 1000))", "#'user/quick")
    assert "%" not in repl.raw[start:]
    repl.type(
        "(posterior slow :algorithm :lmh :samples 100000000 :burn 0 :thin 50)\r", r"lmh .* 0%"
    )
    text = repl.type(CTRL_C, r"(?s)Partial.*user=>$")
    assert "┄" not in text


def test_values_fit_the_screen_and_plots_are_drawn(repl):
    repl.enter("{:all (range) :few [1 2]}", r"\n\{:all \(0 1 .*\n {7}\d+ .* 99 \.\.\.\),\n :few")
    repl.enter("(histogram [1 2 2 3])", "█")


def test_data_never_reaches_the_terminal_as_escapes(repl):
    for code in ("note", "(println note)", "(inc note)", "(throw (ex-info note {}))"):
        repl.enter(f"(let [note (first (:note cases))] {code})", "")
    repl.enter(":done", "\n:done")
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
    words = "infer", "slow.clj", "-a", "lmh", "-n", "100000000", "-b", "0", "-t", "50"
    session = Session(tmp_path, *words)
    session.wait("0%")
    session.process.send(CTRL_C)
    assert session.status() == 130
    assert "Partial" in session.text
