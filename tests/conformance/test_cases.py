"""Every case under every algorithm and engine, against its exact answer.

A new algorithm or engine joins unasked, and must get every case right unless the tables here say
otherwise. The default run takes a share of the pairs, and `-m slow` the rest.
"""

import pytest
from cases import ANSWERS, FOLDER, assert_within, assert_within_error, infer_case

import lambeth
from lambeth.interpreter.driver.algorithms import ALGORITHMS
from lambeth.interpreter.inference.traces import trace

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

CASES = set(ANSWERS)
OPEN_ENDED = {
    "unbounded-loop", "throw-from-call",
    "score-crp-labels", "hidden-draw",
}  # fmt: skip
FINITE = {
    "evidence-chain", "start-dice", "mixed-atom-wins", "shape-types", "truthy-zero", "keys-map",
    "shadow-core", "locked-pair", "nested-conditional", "deep-recursion",
}  # fmt: skip
DISCRETE = FINITE | {"large-poisson"} | OPEN_ENDED - {"hidden-draw", "unbounded-loop"}
JUMPING = {"weights-dead-trace", "tiny-gamma", "jump-likelihood", "untaken-parameter"}
NO_MESSAGE_RULE = {"address-family", "large-poisson", "weights-dead-trace", "untaken-parameter"}
NORMAL = {"mem-per-particle", "resume-loop-closures", "deep-observes"}

TABLED = {"large-poisson", "unbounded-loop", "score-crp-labels"}

REFUSED_BY_ENGINE = {"graph": OPEN_ENDED}
REFUSED = {
    "rejection": {"mixed-atom-wins"},
    "enumerate": CASES - DISCRETE - {"unbounded-loop"},
    "exact": CASES - FINITE,
    ("exact", "trace"): CASES - FINITE - TABLED | {"mixed-atom-wins"},
    "abc": CASES,
    "logic-sampling": CASES,
    "nuts": DISCRETE,
    "advi": DISCRETE | {"address-family"},
    "mode": DISCRETE | JUMPING | {"address-family"},
    "ep": NO_MESSAGE_RULE,
    "vmp": NO_MESSAGE_RULE | JUMPING | {"support-interval"},
    "rejuvenated-smc": {"mixed-atom-wins"},
}
DOUBTED = {
    "bitblast": {"tiny-gamma"},
    "advi": {"weights-dead-trace", "tiny-gamma", "untaken-parameter"},
}
"""Where an approximation is far off, and must say so."""
OUT_OF_REACH = {"rejection": {"evidence-chain", "large-poisson", "deep-observes", "deep-recursion"}}
"""Where enough draws would take from minutes to for ever. These are not run."""

TOLERANCES = {
    "bitblast": 1e-7,
    ("bitblast", "resume-loop-closures"): 1e-4,
    ("ep", "tiny-gamma"): 5e-3,
}
"""For answers that have no draws. Any other is held to 1e-8."""
SEARCHES = {"mode", "siman", "bamc"}
APPROXIMATE_DRAWS = {"advi"}
NEVER_WARN = {"auto", "importance", "smc", "lmh"}

OPTIONS = {
    "auto": {"samples": None},
    "ais": {"number_of_steps": 3},
    "bitblast": {"max_edges": 600_000},
    "rejuvenated-smc": {"algorithm": "smc", "rejuvenation_steps": 2},
}
METHODS = [
    *((name, engine) for name, engines in ALGORITHMS.items() for engine in engines),
    ("rejuvenated-smc", "trace"),
    ("auto", None),
]

ALWAYS_RUN = {
    "importance",
    "smc",
    "lmh",
    "rmh",
    "gibbs",
    "nuts",
    "enumerate",
    "exact",
    "bitblast",
    "ep",
    "vmp",
}
COSTLY = {"deep-recursion", "deep-observes"}
STRIDE = 5
"""Other methods take one in so many of the cases by default, each beginning at a different one."""


def is_quick(row, column, method, engine, case):
    if (method, case) == ("enumerate", "unbounded-loop"):
        return False
    if case in COSTLY:
        return method == "importance"
    return method in ALWAYS_RUN or (row + column) % STRIDE == 0


TABLE = [
    pytest.param(*each, case, marks=() if is_quick(row, column, *each, case) else pytest.mark.slow)
    for row, each in enumerate(METHODS)
    for column, case in enumerate(ANSWERS)
    if case not in OUT_OF_REACH.get(each[0], ())
]


def run(method, engine, case):
    burn = {"burn": 2} if case == "deep-recursion" else {}
    if (method, case) == ("pmmh", "deep-recursion"):
        burn["number_of_particles"] = 2
    return infer_case(
        case, **{"algorithm": method, "engine": engine} | burn | OPTIONS.get(method, {})
    )


@pytest.mark.parametrize(("method", "engine", "case"), TABLE)
def test_case(method, engine, case):
    refused = REFUSED.get((method, engine), REFUSED.get(method, ()))
    if case in {*refused, *REFUSED_BY_ENGINE.get(engine, ())}:
        with pytest.raises(lambeth.Unsupported) as refusal:
            run(method, engine, case)
        assert refusal.value.line
        if method in ("ep", "vmp"):
            assert "; use " in refusal.value.message or "trace engine" in refusal.value.message
        return
    posterior, answer = run(method, engine, case), ANSWERS[case]
    assert engine in (None, posterior.engine)
    if method in NEVER_WARN:
        # That case tests 0 and compares it with 0.0 on purpose.
        expected = ["mistake"] * 2 * (case == "truthy-zero")
        # Five steps of a chain are too few, even though the result never varies. A graph
        # shows that it cannot vary.
        is_short = case == "deep-recursion" and posterior.answer.markov and engine != "graph"
        expected += ["low_ess"] * is_short
        assert posterior.diagnostics["findings"] == expected
    if case in DOUBTED.get(method, ()):
        assert posterior.diagnostics["warnings"]
    elif method in SEARCHES:
        # Only a normal posterior has its mode at its mean.
        allowed = (0.1 if case in NORMAL else 2) * answer["sd"]
        assert posterior.best == pytest.approx(answer["mean"], abs=allowed)
    elif method in APPROXIMATE_DRAWS:
        sd = answer["sd"]
        assert_within(posterior, answer, mean=0.2 * sd, sd=0.3 * sd, log_evidence=1)
    elif "ess" in posterior.diagnostics:
        assert_within_error(posterior, answer)
    else:
        allowed = TOLERANCES.get((method, case), TOLERANCES.get(method, 1e-8))
        assert_within(posterior, answer, mean=allowed, sd=allowed, log_evidence=allowed)


def test_the_default_run_has_every_method_and_every_case():
    quick = [each.values for each in TABLE if not each.marks]
    assert {each[:2] for each in quick} == set(METHODS)
    assert {each[2] for each in quick} == CASES == {path.stem for path in FOLDER.glob("*.clj")}


def test_a_wrong_acceptance_ratio_fails(monkeypatch):
    log1p = trace.log1p
    monkeypatch.setattr(trace, "log1p", lambda growth: -log1p(growth))
    posterior = run("lmh", "trace", "transdim-sum")
    with pytest.raises(AssertionError):
        assert_within_error(posterior, ANSWERS["transdim-sum"])


@pytest.mark.parametrize(
    "wrong",
    ["(factor (* 0.25 x))", "(factor (* -0.2 x x))", "(factor 0.2)"],
    ids=["mean", "sd", "evidence"],
)
def test_a_wrong_weight_fails(wrong):
    """Each weight spoils chiefly one figure of a standard normal, and only that one is judged."""
    answer = {"mean": 0, "sd": 1, "log_evidence": None if "x" in wrong else 0}
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"(defquery q [spoil] (let [x (sample (normal 0 1))] (when spoil {wrong}) x))")
    right, spoilt = (
        lisp.infer("q", on, algorithm="importance", samples=1600) for on in (False, True)
    )
    assert_within_error(right, answer)
    with pytest.raises(AssertionError):
        assert_within_error(spoilt, answer)
