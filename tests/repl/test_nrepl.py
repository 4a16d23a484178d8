"""The nREPL server, as a process that each test talks to over a socket."""

import os
import shutil
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
from bcoding import bdecode, bencode

COIN = "(defquery coin [] (let [p (sample (beta 1 1))] (observe (flip p) true) p))"
ENDLESS = "(do (println :begun) (posterior coin :algorithm :lmh :samples 1000 :thin 1000000000))"
JARS = [Path(f"/usr/share/java/{name}.jar") for name in ("clojure", "nrepl")]
CLIENTS = Path(__file__).with_name("nrepl_clients")


@contextmanager
def serving(folder, *options):
    command = [sys.executable, "-m", "lambeth", "nrepl", "--seed", "1", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline()
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with serving(folder := tmp_path_factory.mktemp("server")) as greeting:
        number = int((folder / ".nrepl-port").read_text())
        assert greeting.endswith(f"nrepl://127.0.0.1:{number}\n")
        yield number
    assert not (folder / ".nrepl-port").exists()


class Client:
    def __init__(self, stream):
        self.stream, self.reader, self.ids = stream, stream.makefile("rb"), map(str, count())
        self.early, self.session = [], {}
        self.session = {"session": self.ask("clone")["new-session"]}

    def send(self, op, **fields):
        fields = {name.replace("_", "-"): each for name, each in fields.items()}
        self.stream.sendall(
            bencode({"op": op, "id": (id := next(self.ids))} | self.session | fields)
        )
        return id

    def next(self, id):
        while not (own := [each for each in self.early if each["id"] == id]):
            self.early.append(bdecode(self.reader))
        self.early.remove(own[0])
        return own[0]

    def answer(self, id):
        """The responses to a request as one, with the values in a list."""
        whole = {"status": [], "value": [], "out": "", "err": ""}
        while "done" not in whole["status"]:
            response = self.next(id)
            response["value"] = [response["value"]] if "value" in response else []
            whole |= {
                name: whole[name] + each if name in ("status", "value", "out", "err") else each
                for name, each in response.items()
            }
        return whole

    def ask(self, op, **fields):
        return self.answer(self.send(op, **fields))

    def values(self, code, **fields):
        return self.ask("eval", code=code, **fields)["value"]


@pytest.fixture
def connect(port):
    streams = []

    def connected():
        streams.append(socket.create_connection(("127.0.0.1", port), timeout=120))
        return streams[-1]

    yield connected
    for stream in streams:
        stream.close()


@pytest.fixture
def client(connect):
    return Client(connect())


def test_values_and_output(client):
    answer = client.ask("eval", code='(print "π") (+ 1 2) [*1 "é"]')
    assert (answer["out"], answer["value"]) == ("π", ["nil", "3", '[3 "é"]'])
    assert (answer["ns"], answer["status"]) == ("user", ["done"])


def test_a_posterior_is_its_summary_and_a_plot_is_drawn(client):
    assert client.values(f"{COIN} (posterior coin :samples 500)")[1].startswith("Posterior by ")
    answer = client.ask("eval", code="(histogram [1 2 2 3])")
    assert answer["out"].count("\n") > 3
    assert len(answer["value"]) == 1


def test_an_error_has_its_place_in_the_editors_file(client):
    answer = client.ask("eval", code="(+ 1\n  (oops))", file="m.clj", line=7, column=3)
    assert answer["err"].startswith("m.clj:8:4: error: oops is not defined")
    assert "eval-error" in answer["status"]
    assert "oops" in client.values("(ex-message *e)")[0]
    assert client.ask("eval", code="(inc nil)", file="m.clj", line=7, column=3)["err"].startswith(
        "m.clj:7:3:"
    )


def test_sessions_share_definitions_but_not_namespaces_or_recent_values(client, connect):
    other = Client(connect())
    client.values("(ns mine) (def x 5) :first")
    assert other.values("*1 mine/x (str *ns*)") == ["nil", "5", '"user"']
    assert client.values("*1 x") == [":first", "5"]
    assert other.values("x", ns="mine") + other.values("(str *ns*)") == ["5", '"user"']
    assert "namespace-not-found" in other.ask("eval", code="1", ns="nowhere")["status"]
    assert client.session["session"] in other.ask("ls-sessions")["sessions"]
    assert "session-closed" in client.ask("close")["status"]
    assert "unknown-session" in client.ask("eval", code="1")["status"]
    assert "unknown-op" in other.ask("dance")["status"]


def test_load_file_reads_the_editors_text_and_files_beside_it(client, tmp_path):
    (tmp_path / "part.clj").write_text("(ns part) (def size 2)")
    (path := tmp_path / "whole.clj").write_text("unsaved")
    text = '(ns whole (:require part))\n(defn twice "Doubles." [x] (* part/size x))'
    assert client.ask("load-file", file=text, file_path=str(path))["value"] == ["#'whole/twice"]
    assert client.values("(whole/twice 4) (str *ns*)") == ["8", '"user"']
    info = client.ask("lookup", sym="twice", ns="whole")["info"]
    assert (info["doc"], info["arglists"]) == ("Doubles.", "([x])")
    assert (info["file"], info["line"]) == (path.as_uri(), 2)


def test_completion_and_documentation(client):
    def candidates(op, **fields):
        return [each["candidate"] for each in client.ask(op, **fields)["completions"]]

    assert candidates("completions", prefix="uniform-c") == ["uniform-continuous"]
    assert candidates("complete", symbol=":nu", context="(posterior q :algorithm __prefix__)") == [
        ":nuts"
    ]
    assert client.ask("eldoc", sym="normal")["eldoc"] == [["mean", "sd"]]
    assert "no-info" in client.ask("lookup", sym="no/such")["status"]


def test_an_interrupt_ends_an_evaluation_and_leaves_the_session_whole(client):
    client.values(COIN)
    assert "session-idle" in client.ask("interrupt")["status"]
    for code in (ENDLESS, "(do (println 1) (try (loop [] (recur)) (catch Throwable e 0)))"):
        client.next(running := client.send("eval", code=f"{code} :not-reached"))
        assert client.ask("completions", prefix="ma")["completions"] == []
        assert "interrupt-id-mismatch" in client.ask("interrupt", interrupt_id="other")["status"]
        assert client.ask("interrupt", interrupt_id=running)["status"] == ["done"]
        answer = client.answer(running)
        assert "interrupted" in answer["status"]
        assert ":not-reached" not in answer["value"]
        assert client.values("(+ 1 1)") == ["2"]


def test_a_program_reads_from_the_editor(client):
    reading = client.send("eval", code="(read-line)")
    assert client.next(reading)["status"] == ["need-input"]
    client.ask("stdin", stdin="yes\n")
    assert client.answer(reading)["value"] == ['"yes"']


@pytest.mark.parametrize(
    "before",
    [
        b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"de",
        b"d4 /:",
        b"li1ee",
        b"d2:op99999999999:",
        b"d1:a" + b"l" * 5000,
    ],
    ids=["web page", "no op", "odd method", "list", "too long", "too deep"],
)
def test_a_connection_is_dropped_at_the_first_bytes_that_are_no_message(client, connect, before):
    (stream := connect()).sendall(before + bencode({"op": "eval", "code": "(def driven true)"}))
    with pytest.raises((ConnectionResetError, IndexError)):
        stream.recv(1)[0]
    assert "driven is not defined" in client.ask("eval", code="driven")["err"]


@pytest.mark.skipif(os.name != "posix", reason="needs Unix sockets")
def test_a_unix_socket_is_its_owners_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's whole path may be too long.
    with serving(tmp_path, "--socket", "s"), socket.socket(socket.AF_UNIX) as stream:
        assert stat.S_IMODE(os.stat("s").st_mode) == 0o600
        stream.connect("s")
        assert Client(stream).values("(+ 1 2)") == ["3"]
    assert not [*tmp_path.iterdir()]


def check_transcript(command, port):
    given = {"PORT": str(port), "QUERY": COIN, "ENDLESS": ENDLESS}
    ended = subprocess.run(
        command, env=os.environ | given, capture_output=True, text=True, timeout=300
    )
    for expected in ("Posterior by ", "uniform-continuous", "interrupted", "afterwards 42"):
        assert expected in ended.stdout, ended.stdout + ended.stderr


@pytest.mark.skipif(not all(map(Path.exists, JARS)), reason="needs Debian's libnrepl-clojure")
def test_nrepls_own_client(port):
    classes = os.pathsep.join(map(str, JARS))
    check_transcript(["java", "-cp", classes, "clojure.main", CLIENTS / "client.clj"], port)


@pytest.mark.skipif(not shutil.which("emacs"), reason="needs Emacs")
def test_cider(port):
    emacs = ["emacs", "--batch", "--eval", "(package-initialize)"]
    if subprocess.run([*emacs, "-l", "cider"], capture_output=True).returncode:
        pytest.skip("needs CIDER, as a package or on EMACSLOADPATH")
    check_transcript([*emacs, "-l", CLIENTS / "cider-client.el"], port)
