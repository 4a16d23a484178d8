"""Mangled programs give a value or a LambethError in the language's own terms."""

import random
import re
from pathlib import Path

import pytest

import lambeth

SOURCES = [
    path.read_text()
    for path in sorted((Path(__file__).parent / "cases").glob("*.clj"))
    if not re.search(r"deep|loop|recur|conditional", path.name + path.read_text())
]
TOKEN = re.compile(r";[^\n]*|\"[^\"]*\"|[()\[\]{}]|[^\s()\[\]{}]+")
WORDS = r"""( ) [ ] { } () [] {} #{ #( ' ` ~ ~@ @ ^ #_ & :as :keys :or % nil true 0 -1 0.5 1/2 "s" \c :k x
    fn let if do def defn defmacro quote var try catch finally throw case cond for doseq letfn -> query
    sample observe factor predict mem defdist defproc ns apply map reduce nth ##NaN ##Inf""".split()  # noqa: SIM905
INTERNAL = re.compile(r"ast|compile|lambeth\.|Local|UnboundLocal|NameError|AssertionError")


def mangled(rng):
    tokens = [token for token in TOKEN.findall(rng.choice(SOURCES)) if token[0] != ";"]
    for _ in range(rng.randint(1, 3)):
        index = rng.randrange(len(tokens))
        if tokens[index] not in "()[]{}" or rng.random() < 0.1:
            word = rng.choice(rng.choice([WORDS, tokens]))
            tokens[index : index + 1] = rng.choice([[], [word], [word, tokens[index]]])
    return " ".join(tokens).replace("( range )", "( range 3 )")  # Counting that would never end.


def try_out(seed, monkeypatch):
    monkeypatch.setattr("lambeth.interpreter.inference.core.initial_search.SEARCH_RUNS", 100)
    monkeypatch.setattr("lambeth.interpreter.runtime.loop_support.EAGER_LIMIT", 1000)
    rng, lisp = random.Random(seed), lambeth.Interpreter(seed=1)
    text = mangled(rng)
    try:
        lisp.eval(text)
        if query := lisp.evaluator.last_query:
            algorithm = rng.choice(["importance", "lmh", "smc"])
            lisp.infer(query, algorithm=algorithm, samples=8, burn=0, engine="trace")
    except lambeth.LambethError as error:
        assert error.line is not None, text
        assert not (re.match(r"\w+Error", error.message) and INTERNAL.search(error.message)), text


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize(
    "seeds", [range(200), pytest.param(range(200, 4000), marks=pytest.mark.slow)]
)
def test_mangled_programs(seeds, monkeypatch):
    for seed in seeds:
        try_out(seed, monkeypatch)
