"""A query that does not say what its author meant gets an error or a warning, with the cause."""

import warnings

import pytest
from helpers import fault, inferred, printed

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.driver.model_lint import ModelLint

MU = "(let [mu (sample (normal 0 1))] {} mu)"
DRAWN = "(def x (sample (normal 0 1)))"


def doubts(body, definitions="", **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        inferred(body, definitions, **{"algorithm": "importance", "samples": 50} | options)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(
    "body",
    [
        "(observe (normal x 1) 2) x",
        "(condition (> x -9)) x",
        "(doseq [y [1 2]] (weigh y)) {:x x}",
        "(let [s (sample (gamma 1 1))] (observe (normal x s) 2) {:x x :s s})",
        "(let [s (sample (gamma 1 1))] (observe (normal (* 2 x) s) 2) (exp x))",
    ],
)
def test_a_draw_outside_the_query_that_observes_it(body):
    text = f"{DRAWN} (defn weigh [y] (observe (normal x 1) y)) (defquery q [] {body})"
    for call in ("(posterior q)", "(doquery :lmh q [])"):
        assert "(let [x (sample ...)]" in fault(f"{text} {call}").message


def test_data_may_be_made_up_outside_the_query():
    definitions = """(def slope (sample (normal 0 1))) (def noise (sample (gamma 9 9)))
      (def xs (vec (repeatedly 30 #(sample (normal 0 1)))))
      (def ys (mapv #(sample (normal (* slope %) noise)) xs))"""
    body = """(let [w (sample (normal 0 1))]
                (doall (map #(observe (normal (* w %1) noise) %2) xs ys))
                {:error (- w slope) :truth slope :xs xs})"""
    fit = inferred(body, definitions, algorithm="smc", samples=2000)
    assert abs(fit.mean("error")) < 4 * fit.sd("error")


@pytest.mark.parametrize(
    "made",
    [
        "(repeatedly 5 #(sample* (normal 3 1)))",
        "(let [truth (rand)] (for [i (range 5)] (+ i truth)))",
        "(make-up 5)",
        "(take 5 (wander 0))",
    ],
)
def test_data_made_up_inside_the_query(made):
    maker = "(defn make-up [n] (loop [ys []] (if (< (count ys) n) (recur (conj ys (rand))) ys)))"
    maker += "(defn wander [x] (let [y (+ x (rand))] (cons y (lazy-seq (wander y)))))"
    body = f"(let [ys {made}] {MU.format('(doseq [y ys] (observe (normal mu 1) y))')})"
    assert "move it out" in fault(f"{maker} (posterior (query [] {body}))").message


def test_a_simulators_own_noise_may_be_observed():
    body = MU.format("(observe (normal 1 1) (+ mu noise (sample* (normal 0 1))))")
    fit = inferred(f"(let [noise (sample* (normal 0 1))] {body})", algorithm="smc")
    assert fit.mean() == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize(
    "options",
    [
        *({"algorithm": each} for each in ("auto", "nuts", "ep", "pgibbs")),
        *({"algorithm": a, "engine": e} for a in ("lmh", "smc") for e in ("trace", "graph")),
    ],
    ids=str,
)
def test_an_observe_that_is_never_reached(options):
    body = MU.format("(doseq [y (:Height data)] (observe (normal mu 1) y))")
    assert "reach the observe at" in doubts(body, "(def data {:height [1 2]})", **options)


def test_an_observe_behind_a_test_that_is_constant():
    body = MU.format("(when-let [y (:Y {:y 5.0})] (observe (normal mu 1) y))")
    assert "reach the observe at" in doubts(body)


def test_a_stream_that_never_observes():
    body = MU.format("(doseq [y ys] (observe (normal mu 1) y))")
    with pytest.warns(lambeth.LambethWarning, match="reach the observe"):
        printed(f"(first (doquery :lmh (query [ys] {body}) [[]]))")


@pytest.mark.parametrize(
    "step",
    [
        "",
        "(condition (< mu 9))",
        "(when (> mu 2) (observe (normal mu 1) 2))",
        "(condition (> mu 4)) (observe (normal mu 1) 2)",
    ],
)
def test_a_query_need_not_observe_in_every_run(step):
    assert "reach" not in doubts(MU.format(step), algorithm="lmh")


def test_the_search_for_an_observe_gives_up_on_an_endless_run(clock):
    clock.tick = 9
    body = MU.format("(loop [i 0] (when (> i -1) (recur (inc i)))) (observe (normal mu 1) 2)")
    model = Model(lambeth.Interpreter().eval(f"(query [] {body})"), None)
    assert ModelLint(model).check_runs() == []


COLUMNS = """(def xs [1 2 3 4 5]) (def ys [1 2]) (def table {:x xs :y ys})
  (def groups [{:x ys :y ys} table]) (defn weigh [mu x y] (observe (normal (* mu x) 9) y))"""


@pytest.mark.parametrize(
    "step",
    [
        "(doall (map #(weigh mu %1 %2) xs ys))",
        "(doseq [[x y] (map vector xs ys)] (weigh mu x y))",
        "(doseq [[x y] (zipmap xs ys)] (weigh mu x y))",
        "(let [{:keys [x y]} table] (mapv (partial weigh mu) x y))",
        "(mapv #(observe (normal %1 9) %2) (map #(* mu %) xs) ys)",
        "(doseq [g groups] (mapv (partial weigh mu) (:x g) (:y g)))",
        "(dotimes [i (count ys)] (weigh mu (nth xs i) (nth ys i)))",
        "(doseq [i (range (count ys))] (weigh mu (get xs i) (get ys i)))",
        "(loop [a xs b ys] (when (seq b) (weigh mu (first a) (first b)) (recur (rest a) (rest b))))",
    ],
)
def test_columns_of_different_lengths(step):
    assert "lengths 5 and 2" in doubts(MU.format(step), COLUMNS)


def test_columns_that_are_arguments():
    lisp = lambeth.Interpreter(seed=1)
    step = "(mapv #(observe (normal (* mu %1) 9) %2) (:x t) (:y t))"
    lisp.eval(f"(defquery q [t] {MU.format(step)})")
    with pytest.warns(lambeth.LambethWarning, match="lengths 5 and 2"):
        lisp.infer("q", {"x": [1, 2, 3, 4, 5], "y": [1, 2]}, algorithm="smc", samples=500)


@pytest.mark.parametrize(
    "other", ["(rest xs)", "(subvec xs 1)", "(range)", "(cycle ys)", "(repeat 1)", "(map inc xs)"]
)
def test_idioms_that_walk_sequences_of_different_lengths(other):
    assert "lengths" not in doubts(MU.format(f"(mapv (partial weigh mu) xs {other})"), COLUMNS)


@pytest.mark.parametrize("algorithm", ["nuts", "importance"])
@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("(exp mu 1)", "exp takes 1 argument"),
        ("(nth [mu])", "nth needs 1 more argument"),
        ("(let [beta mu] (sample (beta 1 1)))", "your own beta hides the built-in one"),
        ("(let [gamma [mu]] (sample (gamma 1 1)))", "write anglican.runtime/gamma"),
        ("(* 2 (normal mu 1))", r"draw from it with \(sample"),
        ("(observe (normal (normal mu 1) 1) 0)", r"draw from it with \(sample"),
        ("(observe (flip (beta 1 1)) true)", r"draw from it with \(sample"),
    ],
)
def test_a_fault_names_its_cause_on_both_engines(step, message, algorithm):
    with pytest.raises(lambeth.LambethError, match=message) as caught:
        inferred(MU.format(step), algorithm=algorithm, samples=20)
    assert not isinstance(caught.value, lambeth.Unsupported)


def test_a_helper_defined_below_its_use():
    assert "until line 3" in fault("(defn f [] (g))\n; (defn g [])\n(defn g [] 1)").message


def test_options_are_suggested_as_their_user_spells_them():
    call = f"(posterior (query [] {MU.format('')}) "
    assert "mean number-of-particles?" in fault(call + ":algorithm :smc :n-of-particles 5)").message
    assert "mean reject-failures?" in fault(call + ":reject-failure true)").message
    with pytest.raises(lambeth.LambethError, match="mean number_of_particles"):
        inferred("1", algorithm="smc", n_of_particles=5)


OFFSETS = """(def os (vec (repeatedly 2 #(sample (normal 0 3))))) (defn offset [i] (nth os i))
  (def by-name {:a (sample (normal 0 3))}) (defn doubled [] (mapv #(* 2 %) os)) (def twice (doubled))"""


@pytest.mark.parametrize(
    ("term", "returned"),
    [
        ("(first os)", "os"),
        ("(offset 1)", "(offset 0)"),
        ("(:a by-name)", "by-name"),
        ("(twice 0)", "os"),
    ],
)
def test_draws_outside_the_query_beside_a_draw_inside(term, returned):
    start = f"(let [mu (sample (normal 0 1))] (observe (normal (+ mu {term}) 1) 4.0)"
    program = f"{OFFSETS} (posterior (query [] {start} {{:mu mu :o {returned}}})))"
    assert "drawn once" in fault(program).message
    assert "takes it as known" in doubts(f"{start} mu)", OFFSETS)
    fixed = OFFSETS.replace("(sample ", "(sample* ")
    assert "drawn once" not in doubts(f"{start} mu)", fixed)


@pytest.mark.parametrize(
    "rows",
    ["[o y] (map vector os [4 5])", "{:keys [o y]} (mapv (fn [o y] {:o o :y y}) os [4 5])"],
)
def test_draws_outside_the_query_that_are_zipped_with_data(rows):
    body = MU.format(f"(doseq [{rows}] (observe (normal (+ mu o) 1) y))")
    assert "takes it as known" in doubts(body, OFFSETS)


TRIAL = """(def d {:t [1 2 3] :died [1 0 0] :said ["yes" "no" "no"] :arm ["a" "b" "a"]
  :dose [1.0 2.0 1.0] :ok [true false true] :gaps [0 nil 1] :n [0 1 2]})
  (def rows (table-rows d)) (def pairs [[1 1] [2 0]])"""
ROW = "(doseq [{:keys [t died said arm dose ok gaps n]} (table-rows d)] %s)"
SEE = "(observe (normal mu 9) t)"


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (ROW % f"(if died {SEE} (factor mu))", "(not= x 0)"),
        (ROW % f"(when-not said {SEE})", '(not= x "no")'),
        (ROW % f"(when (and ok (not died)) {SEE})", "(not= x 0)"),
        (ROW % f"(cond (or died ok) {SEE})", "(not= x 0)"),
        (f"(doseq [[t died] pairs] (when died {SEE}))", "(not= x 0)"),
        (f"(doseq [[t died] (map vector (:t d) (:died d))] (when died {SEE}))", "(not= x 0)"),
        (f"(dotimes [t 3] (when (nth (:died d) t) {SEE}))", "(not= x 0)"),
        (f"(doseq [{{:keys [t]}} (filter :died rows)] {SEE})", "(not= x 0)"),
        (ROW % f"(when (not= arm :a) {SEE})", 'Write "a"'),
        (ROW % f"(case arm :a 0 {SEE})", 'Write "a"'),
        (ROW % "(factor (get {:a mu} arm 0))", 'it is given "a"'),
        (ROW % f"(when-not (#{{:a}} arm) {SEE})", 'it is given "a"'),
        (ROW % f'(when-not (= (str "treatment " arm) "treatmnet a") {SEE})', '"treatment a"'),
        (ROW % f"(when (= dose 1) 0) {SEE}", "Write 1.0"),
        (ROW % f"(when (= 1 ok) 0) {SEE}", "Write true"),
        (ROW % f'(when (= n "1") 0) {SEE}', "Write 1 "),
    ],
)
def test_a_test_on_data_that_goes_one_way(body, advice):
    assert advice in doubts(MU.format(body), TRIAL)


@pytest.mark.parametrize(
    "body",
    [
        ROW % "(when died (observe (normal mu 9) died))",
        ROW % "(when (and died t) (observe (normal (* mu died) 9) t))",
        ROW % "(observe (normal mu 9) (or died 0))",
        ROW % f'(when-not (= (str "treatment " arm) "treatment c") {SEE})',
        ROW % "(when (not= n false) (observe (normal mu 9) n))",
        ROW % f"(when (and gaps n ok) {SEE})",
        ROW % f"(when (or (= died 1) (= died true) (= t :missing) (= arm :c)) {SEE})",
        "(doseq [r rows] (when (:died r) (observe (normal mu 9) (:died r))))",
        "(doseq [r (filter :died rows)] (observe (normal mu 9) (:died r)))",
        "(doseq [r (take 2 (filter :died (table-rows d)))] (observe (normal mu 9) (:died r)))",
        "(doseq [t (filter identity (:died d))] (observe (normal mu 9) t))",
        f"(doseq [x (:died d)] (when-let [t x] {SEE}))",
    ],
)
def test_sound_tests_on_data_get_no_warning(body):
    assert "the data" not in doubts(MU.format(body), TRIAL).lower()


ENGINES = [
    *({"algorithm": each} for each in ("auto", "nuts", "ep", "advi", "pgibbs")),
    *({"algorithm": "smc", "engine": each} for each in ("trace", "native", "graph")),
]


@pytest.mark.parametrize("options", ENGINES, ids=str)
def test_flags_of_0_and_1_on_every_engine(options):
    body = MU.format(ROW % f"(if died {SEE} (observe (normal mu 1) t))")
    assert "(not= x 0)" in doubts(body, TRIAL, **options)


@pytest.mark.parametrize(
    "body",
    [
        f"(doseq [[_ rs] (group-by :arm rows) {{:keys [t died]}} rs] (when died {SEE}))",
        f"(doseq [t (:t d)] (when (mod t 2) {SEE}))",
        ROW % f"(observe (bernoulli (inv-logit mu)) died) (when died {SEE})",
        "(observe (binomial 3 (inv-logit mu)) (count (filter :died rows)))",
        "(walk mu rows)",
        "(observe (normal (effect 1) 1) mu)",
    ],
)
def test_flags_that_are_computed_regrouped_or_in_helpers(body):
    helpers = f"""(defn walk [mu [{{:keys [t died]}} & more]] (when died {SEE}) (when more (walk mu more)))
      (def effect (mem (fn [i] (if (nth (:died d) i) (sample (normal 0 1)) 0))))"""
    assert "(not= x 0)" in doubts(MU.format(body), TRIAL + helpers)


def test_flags_under_a_flat_prior_in_a_stream_that_prints(capsys):
    body = f"(let [mu (sample (flat))] {ROW % f'(when died {SEE})'} mu)"
    assert "(not= x 0)" in doubts(body, TRIAL, algorithm="nuts")
    body = MU.format(ROW % f"(println t) (when died {SEE})")
    with pytest.warns(lambeth.LambethWarning, match="true for all"):
        printed(f"{TRIAL} (do (doquery :importance (query [] {body}) []) nil)")
    assert not capsys.readouterr().out


PAIRS = "(def rows [{:x 0.1 :y 5.0 :treated true} {:x 0.2 :y 5.1 :treated false}])"
BOTH = "(doseq [r rows] (observe (normal mu 1) (:x r)) %s)"


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("(when-let [y (:Y r)] (observe (normal mu 1) y))", "did you mean :y?"),
        ("(when-let [y (:outcome r)] (observe (normal mu 1) y))", "reach the observe"),
        ("(doseq [y (:ys r)] (factor (* mu y)))", "reach the factor"),
        ("(when (:z r) (condition (> mu 0)))", "reach the condition"),
        ("(observe (normal (if (:treatd r) mu 0) 1) 1)", "did you mean :treated?"),
        ("(observe (normal mu 1) (or (get-in {:r r} [:r :Y]) 0))", "did you mean :y?"),
        ("(let [{:keys [Y] :or {Y 0}} r] (observe (normal mu 1) Y))", "did you mean :y?"),
    ],
)
def test_a_misspelt_key_beside_an_observe_that_runs(step, message):
    assert message in doubts(MU.format(BOTH % step), PAIRS)


@pytest.mark.parametrize(
    "step",
    [
        "(if (:censored r) (factor mu) (observe (normal mu 1) (:y r)))",
        "(when (> mu 9) (observe (normal mu 1) 9))",
        "(dotimes [_ (sample (poisson 1e-9))] (observe (normal mu 1) 9))",
        "(when strict (condition (> mu 0)))",
        "(observe (normal mu (get r :x2 1)) 1)",
    ],
)
def test_an_observe_or_a_key_may_be_left_out_on_purpose(step):
    found = doubts(MU.format(BOTH % step), PAIRS + "(def strict false)")
    assert "reach" not in found and "did you mean" not in found


@pytest.mark.parametrize(("pattern", "argument"), [("x", "x"), ("{:keys [x]}", "{:x x}")])
@pytest.mark.parametrize("noise", ["1", "(sample (gamma 9 9))"])
def test_a_draw_outside_the_query_that_is_an_argument(pattern, argument, noise):
    query = f"(query [{pattern} y] (observe (normal x {noise}) y) x)"
    with pytest.warns(lambeth.LambethWarning, match="x was drawn once"):
        printed(f"{DRAWN} (posterior {query} [{argument} 2.0] :algorithm :smc :samples 500)")


def test_simulated_data_and_their_known_noise_may_be_arguments():
    body = MU.format("(mapv #(observe (normal (* mu %1) s) %2) xs ys)")
    program = f"""{DRAWN} (def s (sample (gamma 9 9))) (def xs (vec (repeatedly 3 #(sample (normal 0 1)))))
      (def ys (mapv #(sample (normal (* x %) s)) xs))
      (:findings (diagnostics (posterior (query [s xs ys] {body}) [s xs ys] :algorithm :smc)))"""
    assert printed(program) == "[]"


def test_every_fit_in_a_loop_is_checked():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(
        f"(defquery q [xs ys] {MU.format('(mapv #(observe (normal (* mu %1) 1) %2) xs ys)')})"
    )
    for y in range(4):
        lisp.infer("q", [1.0, 2.0], [y, 0.5], algorithm="nuts", samples=1000)
    with pytest.warns(lambeth.LambethWarning, match="lengths 3 and 2"):
        lisp.infer("q", [1.0, 2.0, 3.0], [1.0, 0.5], algorithm="nuts", samples=1000)


def test_a_draw_by_a_let_around_the_query():
    program = "(let [x (sample (normal 0 1)) y %s] (posterior (query [] %s) :algorithm :smc))"
    with pytest.warns(lambeth.LambethWarning, match="x was drawn once"):
        printed(program % ("2.0", "(observe (normal x 1) y) x"))
    simulated = program % ("(sample (normal x 1))", MU.format("(observe (normal (* mu x) 1) y)"))
    assert printed(f"(:findings (diagnostics {simulated}))") == "[]"


def test_a_nil_argument_among_many_short_streams():
    query = f"(defquery q [ys] {MU.format('(doseq [y ys] (observe (normal mu 1) y))')})"
    with pytest.warns(lambeth.LambethWarning, match="reach the observe"):
        printed(f"{query} (doseq [ys [[1] [2] [3] [4] [5] nil]] (first (doquery :lmh q [ys])))")


def test_a_key_of_the_same_stem_and_an_outside_draw_in_a_prior_are_noticed():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(def outside {:a (sample (normal 0 1))})
                 (defquery q [rows]
                   (let [b (sample (normal (:a outside) 5))]
                     (doseq [r rows] (observe (normal (if (:treatment r) b 0) 1) (:y r)))
                     {:a (:a outside) :b b}))""")
    with pytest.warns(lambeth.LambethWarning) as caught:
        lisp.infer("q", [{"y": 5.0, "treated": True}, {"y": 0.1, "treated": False}], samples=500)
    messages = " ".join(str(each.message) for each in caught)
    assert 'did you mean "treated"' in messages
    assert "outside was drawn once" in messages


@pytest.mark.parametrize("made", ["(let [b (sample (normal 0 2))] #(+ % b))", "(scale)"])
def test_an_outside_draw_that_a_function_holds(made):
    definitions = f"(defn scale [] (let [b (sample (normal 0 2))] #(+ % b))) (def weigh {made})"
    assert "takes it as known" in doubts(
        MU.format("(observe (normal (weigh mu) 1) 1)"), definitions
    )


@pytest.mark.parametrize("define", ["(def weigh (let [%s] (fn %s)))", "(let [%s] (defn weigh %s))"])
def test_an_outside_draw_in_a_function_that_observes(define):
    definitions = define % ("s (sample (gamma 2 1))", "[mu] (observe (normal mu s) 1)")
    assert "A value that weigh holds" in doubts(MU.format("(weigh mu)"), definitions)


@pytest.mark.parametrize("test", ["(cond (= s 0) %s (= s 1) %s)", "(case s 0 %s 1 %s nil)"])
@pytest.mark.parametrize(("codes", "warns"), [("[2 1]", True), ("[1 1]", False)])
def test_rows_that_fall_through_every_arm(test, codes, warns):
    step = test % ("(observe (normal mu 1) 3)", "(factor (* 0.1 mu))")
    assert ("reach the observe" in doubts(MU.format(f"(doseq [s {codes}] {step})"))) == warns


@pytest.mark.parametrize(
    ("read", "advice"),
    [
        ("(:treated row)", 'mean "is_treated"'),
        ("(:drug row)", "they have"),
        ("(get row :drug nil)", ""),
    ],
)
@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_a_key_that_no_row_from_python_has(read, advice):
    lisp = lambeth.Interpreter(seed=1)
    step = f"(doseq [row rows] (observe (normal (if {read} mu 0) 1) (:y row)))"
    rows = [{"is_treated": True, "y": 1.0}, {"is_treated": False, "y": 0.0}]
    fit = lisp.infer(lisp.eval(f"(query [rows] {MU.format(step)})"), rows, algorithm="importance")
    found = " ".join(fit.diagnostics["warnings"])
    assert advice in found if advice else not found


@pytest.mark.parametrize("group", ['(by-arm "treatment")', '(by-arm "drug")', "(:drug by-arm)"])
def test_a_group_that_is_not_there_is_given_to_a_shared_helper(group):
    definitions = """(def by-arm {"control" [0.1 -0.2] "treated" [2.1 1.9]})
                     (defn see [mu ys] (doseq [y ys] (observe (normal mu 1) y)))"""
    body = MU.format(f'(see 0 (by-arm "control")) (see mu {group})')
    assert "No map that is read" in doubts(body, definitions)


@pytest.mark.parametrize(("label", "warns"), [("treatment", True), ("durg", True), ("drug", False)])
def test_a_label_that_one_call_of_a_helper_never_finds(label, warns):
    definitions = """(def rows [{:arm "control" :y 1.0} {:arm "drug" :y 3.0}])
      (defn see [arm mu] (doseq [r rows :when (= (:arm r) arm)] (observe (normal mu 9) (:y r))))"""
    found = doubts(MU.format(f'(see "control" 0) (see "{label}" mu)'), definitions)
    assert (f'never equal "{label}"' in found) == warns


@pytest.mark.parametrize("lookup", ["(get groups arm)", "(groups arm)"])
@pytest.mark.parametrize(("label", "warns"), [("placebo", True), ("control", False)])
def test_a_label_that_a_helper_never_finds_among_groups(lookup, label, warns):
    definitions = f"""(def groups (group-by :arm [{{:arm "control" :y 1}} {{:arm "drug" :y 3}}]))
      (defn see [arm mu] (doseq [r {lookup}] (observe (normal mu 9) (:y r))))"""
    found = doubts(MU.format(f'(see "{label}" 0) (see "drug" mu)'), definitions)
    assert (f'has the key "{label}"' in found) == warns


@pytest.mark.parametrize(("draw", "warns"), [("sample", True), ("sample*", False)])
def test_a_top_level_draw_in_a_likelihood_that_is_summed_by_hand(draw, warns):
    definitions = f"(def settings {{:noise (exp ({draw} (normal 2 1)))}})"
    body = "(factor (reduce + (map #(observe* (normal mu (:noise settings)) %) [1 2])))"
    assert ("was drawn once" in doubts(MU.format(body), definitions)) == warns


@pytest.mark.parametrize(
    ("test", "advice"),
    [
        ("(contains? [101 104] (:lab row))", "tests indexes"),
        ("(contains? row :censored)", "did you mean :censored?"),
        ("(contains? #{101 104} (:lab row))", None),
        ("(contains? [7 8] (:y row))", None),
        ("(contains? row :note)", None),
        ("(seq (select-keys row [:censored]))", "did you mean :censored?"),
    ],
)
def test_a_search_that_never_finds_what_it_is_meant_to(test, advice):
    rows = "(def rows [{:lab 101 :y 1 :censored? true} {:lab 102 :y 2}])"
    body = f"(doseq [row rows] (observe (normal mu (if {test} 1 2)) (:y row)))"
    found = doubts(MU.format(body), rows)
    assert advice in found if advice else not found


def test_a_top_level_draw_that_is_mixed_into_the_data():
    body = "(doseq [[x y] (map vector [1 2] [3 5])] (observe (normal mu 9) (- y (* slope x))))"
    assert "slope was drawn once" in doubts(MU.format(body), "(def slope (sample (normal 0 1)))")


PEOPLE = '(def people [{:y 1 :arm "drug" :dropout true :died 0} {:y 3 :arm "none" :dropout false :died 1}])'
EACH = MU.format("(doseq [row kept] (observe (normal mu 1) (:y row)))")


@pytest.mark.parametrize(
    ("definitions", "advice"),
    [
        ("(def kept (remove :drop-out people))", "did you mean :dropout"),
        ("(def a (vec (remove :drop-out people))) (def kept (reverse a))", "mean :dropout"),
        ("(defn f [x] (remove :drop-out x)) (def kept (f people))", "mean :dropout"),
        ('(def kept (filter #(not= (:arm %) "Drug") people))', 'Write "drug"'),
        ("(def kept (filterv :died people))", "(not= x 0)"),
        ("(def kept (remove :dropout people))", None),
        ("(def kept people) (def unused (remove :drop-out people))", None),
        ("(def kept (remove :drop-out people)) (def kept people)", None),
    ],
)
def test_data_that_a_definition_misreads(definitions, advice):
    found = doubts(EACH, PEOPLE + definitions, samples=500)
    assert advice in found if advice else not found


@pytest.mark.parametrize("effect", ["(swap! calls inc)", "(.append log 1)"])
def test_a_definition_with_an_effect_is_not_run_again(effect):
    lisp, log = lambeth.Interpreter(seed=1), bytearray()
    lisp.define("log", log)
    lisp.eval(f"{PEOPLE} (def calls (atom 0)) (def kept (do {effect} (filterv :dropout people)))")
    lisp.infer(lisp.eval(f"(query [] {EACH})"), algorithm="importance", samples=500)
    assert lisp.eval("@calls") + len(log) == 1
