import random

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from lambeth import Interpreter
from lambeth.interpreter.syntax.reader import read_all
from lambeth.repl.prompt.completion import LispCompleter
from lambeth.repl.prompt.form_spans import is_incomplete
from lambeth.repl.prompt.highlighting import Highlighter
from lambeth.repl.prompt.history import PrivateHistory
from lambeth.repl.prompt.keys import indentation
from lambeth.repl.terminal import escape_controls
from lambeth.repl.value_text import full_text, wrapped_text
from lambeth.stdlib.errors import Incomplete, LambethError, LambethWarning

PIECES = [
    *"()[]{}\"';\\#@^`~: \n/%",
    "#(",
    "#_",
    "#{",
    "map",
    ":k",
    "1",
    "1x",
    "(doquery ",
    "::a/b",
]


@pytest.fixture(scope="module")
def evaluator():
    lisp = Interpreter()
    lisp.eval("(require '[clojure.core.matrix :as m]) (defn my-model [a & more] a)")
    return lisp.evaluator


def completions(evaluator, text):
    return [
        each.text
        for each in LispCompleter(evaluator).get_completions(Document(text), CompleteEvent())
    ]


@pytest.mark.parametrize(
    ("before", "column"),
    [
        ("(defn f [x]", 2),
        ("(f 1 2", 3),
        ("(f", 1),
        ("(f ; why\n 1", 1),
        ("(let [a 1", 6),
        ("(let [a 1]\n  (map #(inc", 9),
        ("'#{1", 3),
        ('(f \\( ")" [1]', 3),
        ("(f 1)", 0),
    ],
)
def test_indentation(before, column):
    assert indentation(before) == column


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("(my-m", "my-model"),
        ("(m/mm", "m/mmul"),
        ("(require 'clojure.core.m", "clojure.core.matrix"),
        ("(let [rate-of-decay 1] (* rate-", "rate-of-decay"),
        ("(histogram xs :bi", ":bins"),
        ("[{:slope 1} :sl", ":slope"),
        ("(posterior q [] :algorithm :rm", ":rmh"),
        ("(posterior q [] :algorithm :rmh :si", ":sigma"),
        ("(conditional q :imp", ":importance"),
    ],
)
def test_completion(evaluator, text, wanted):
    assert completions(evaluator, text)[0] == wanted


def test_the_editor_agrees_with_the_reader_on_any_text(evaluator):
    source, highlighter = random.Random(1), Highlighter(evaluator)
    for _ in range(600):
        text = "".join(source.choices(PIECES, k=source.randrange(9)))
        try:
            read_all(text)
            unfinished = False
        except LambethError as error:
            unfinished = isinstance(error, Incomplete)
        assert is_incomplete(text) == unfinished, text
        line = highlighter.lex_document(Document(text))
        shown = ("".join(part for _, part in line(n)) for n in range(text.count("\n") + 1))
        assert "\n".join(shown) == text
        assert indentation(text) <= len(text) + 1
        assert all(completions(evaluator, text))
        assert len(LispCompleter(evaluator).hint(text)) in (0, 2)


def test_printed_values_read_back_the_same():
    source = random.Random(2)

    def value(depth):
        if not depth or source.random() < 0.3:
            return source.choice(["12.5", ":key", '"a \\u001b[0m\\u009b\\n b"', "nil"])
        items = [value(depth - 1) for _ in range(source.randrange(7))]
        entries = " ".join(f":k{index} {item}" for index, item in enumerate(items))
        return source.choice([f"[{' '.join(items)}]", f"({' '.join(items)})", f"{{{entries}}}"])

    for _ in range(60):
        [original] = read_all(value(3))
        assert max(map(len, wrapped_text(original, 60).splitlines())) <= 60
        text = escape_controls(wrapped_text(original, 60))
        assert text.replace("\n", "").isprintable()
        assert full_text(read_all(text)[0]) == full_text(original)


def test_history_that_cannot_be_saved_is_kept_for_the_session(tmp_path):
    (tmp_path / "file").touch()
    history = PrivateHistory()
    history.filename = history.path = tmp_path / "file" / "history"
    with pytest.warns(LambethWarning, match="will not be saved") as caught:
        history.append_string("1")
        history.append_string("2")
    assert (len(caught), history.get_strings()) == (1, ["1", "2"])
