"""Arithmetic gives what Clojure 1.11 gives on edge values, called or copied into its caller."""

import math
from itertools import product
from pathlib import Path

import pytest

import lambeth
from lambeth.stdlib.errors import Document
from lambeth.stdlib.values import Keyword, show

EVALUATOR = lambeth.Interpreter(seed=1).evaluator


def evaluated(text):
    with EVALUATOR.active():
        return EVALUATOR.evaluate_text(Document("<test>", text))


LINES = (Path(__file__).parent / "clojure" / "numbers.txt").read_text().splitlines()
SINGLES, PAIRED, *ROWS = (evaluated(f"'{line}") for line in LINES)


def is_meant_to_differ(name, arguments):
    """Here integers have no limit, a float over zero is infinite, and nil is never a number."""
    x, y = arguments[0], arguments[-1]
    match name:
        case "long" | "Math/round":
            return type(x) in (int, float) and not abs(x) < 2**53
        case "/":
            return len(arguments) == 1 and show(x) in ("0.0", "-0.0")
        case "+":
            return len(arguments) == 1 and x is None
        case "max" | "min":
            # Of two zeros Clojure gives either, as it does or does not know them to be doubles.
            return x is None or y is None or (type(x) is type(y) is float and x == y == 0)
    return False


def matches(ours, theirs):
    if type(ours) is type(theirs) is float and math.isfinite(theirs) and theirs % 1:
        return math.isclose(ours, theirs, rel_tol=1e-15)
    if type(ours) is type(theirs) is float and 1e16 < abs(theirs) < math.inf:
        return math.isclose(ours, theirs, rel_tol=1e-15)
    return show(ours) == show(theirs)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: show(next(iter(row))))
def test_a_function_of_numbers_agrees_with_clojure(row):
    symbol, count, results = row
    name, parameters, wrong = symbol.text, "x y"[: 2 * count], []
    for function in evaluated(name), evaluated(f"(fn [{parameters}] ({name} {parameters}))"):
        cases = product(SINGLES) if count == 1 else product(PAIRED, PAIRED)
        for arguments, theirs in zip(cases, results, strict=True):
            try:
                ours = function(*arguments)
            except (lambeth.LambethError, TypeError, ArithmeticError):
                ours = Keyword("error")
            if not (matches(ours, theirs) or is_meant_to_differ(name, arguments)):
                wrong.append(f"{[*map(show, arguments)]} gave {show(ours)}, not {show(theirs)}")
    assert not wrong, "; ".join(dict.fromkeys(wrong))


def test_the_least_float_and_a_negative_zero_print_as_in_java():
    assert show(evaluated("[Double/MIN_VALUE (Math/ceil -0.5) 2e-5]")) == "[4.9E-324 -0.0 2.0E-5]"


def test_the_root_of_a_cube_is_exact():
    root = evaluated("cbrt")
    assert [n for n in range(-3000, 3000) if root((n / 8) ** 3) != n / 8] == []
