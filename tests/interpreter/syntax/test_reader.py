import pytest

from lambeth.interpreter.syntax.reader import read_all
from lambeth.stdlib.errors import Incomplete, LambethError
from lambeth.stdlib.values import show


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 -2 +3 0x1F 017 2r101 36rZ 7N", "1 -2 3 31 15 5 35 7"),
        ("1. .5 -.5 1e-3 2.5M 1E7 6/4 4/2", "1.0 0.5 -0.5 0.001 2.5 1.0E7 3/2 2"),
        ("##Inf ##-Inf ##NaN nil true", "##Inf ##-Inf ##NaN nil true"),
        (r"\a \space \( \u03b1 \o101", r"\a \space \( \α \A"),
        (r'"a\n\"b\" \u00e9"', r'"a\n\"b\" é"'),
        (":a :a/b ::c x' +' a.b/c / - -> .foo", ":a :a/b :user/c x' +' a.b/c / - -> .foo"),
        ("[1, 2] {:a 1} #{1} () (a (b))", "[1 2] {:a 1} #{1} () (a (b))"),
        ("'a @b #'c", "(quote a) (clojure.core/deref b) (var c)"),
        ("#_ #_ 1 2 3 ; four\n [5 #_6]", "3 [5]"),
        (r'#"\d+\""', r'#"\d+\""'),
        ("^:private ^String x", "x"),
        ("#?(:cljs 1 :clj 2) #?(:cljs 3)", "2"),
        ("#!/usr/bin/env lambeth\n1\r\n2", "1 2"),
    ],
)
def test_syntax(text, expected):
    assert " ".join(map(show, read_all(text))) == expected


def test_forms_know_their_positions():
    (form,) = read_all("\n  (f\r\n\t(g x))")
    inner = form.more.first
    positions = form.position, inner.position, inner.more.first.position
    assert [position[1:] for position in positions] == [(2, 3), (3, 2), (3, 5)]


@pytest.mark.parametrize(
    ("text", "message", "place", "incomplete"),
    [
        ("(let [x 1]\n  (f x)", "never closed", (1, 1), True),
        ("(f [1 2)", "closed by ) at line 1, column 8", (1, 4), False),
        ("(f))", "closes nothing", (1, 4), False),
        ('(f "abc', "string is never closed", (1, 4), True),
        ("(f ')", "a form must follow", (1, 4), False),
        ("{:a}", "a value for each key", (1, 1), False),
        ("{:a 1 :a 2}", "same key twice", (1, 1), False),
        ("[1x]", "not a number", (1, 2), False),
        ("1/0", "not a number", (1, 1), False),
        (r'"C:\data"', "not an escape", (1, 1), False),
        ("#(#(%))", "cannot nest", (1, 3), False),
        ("[" * 500, "nest more than", (1, 401), False),
    ],
)
def test_faults_point_at_their_cause(text, message, place, incomplete):
    from lambeth.interpreter.runtime.stack_depth import make_room

    make_room()
    with pytest.raises(LambethError) as caught:
        read_all(text)
    assert message in caught.value.message
    assert (caught.value.line, caught.value.column) == place
    assert isinstance(caught.value, Incomplete) == incomplete
