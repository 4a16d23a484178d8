"""Seeded open-ended programs. A rule's holes are numbers, booleans, keys, functions, sequences and maps."""

import random

PRELUDE = """
(defn tree [p] (if (sample (flip p)) [(tree (/ p 2)) (tree (/ p 2))] (sample (poisson 2))))
(defn leaves [t] (if (vector? t) (mapcat leaves t) [t]))
(defn total ([] 0) ([x] x) ([x & more] (+ x (apply total more))))
(defrecord Point [x y])
(defproc urn [n] (produce [_] (discrete [1 n])) (absorb [_ x] (urn (+ n x))))
(defmulti size (fn [x] (if (vector? x) :many :one)))
(defmethod size :many [x] (reduce + (map size x)))
(defmethod size :one [x] (sample (poisson 1)))
(def shared (mem (fn [key] (sample (uniform-discrete 0 9)))))
(defn depth [n] (if (pos? n) (inc (depth (dec n))) (sample (normal 0 1))))
(defdist shifted [low] (sample* [_] (+ low (sample* (exponential 1)))) (observe* [_ x] (observe* (exponential 1) (- x low))))
"""
RULES = {
    "N": """x|k|2|0.5|1/3|(sample (normal <N> 1))|(sample (poisson 2))|(sample (discrete [1 2 3]))|(+ <N> <N>)
      |(- <N> <N>)|(* <N> <N>)|(/ <N> (inc (abs <N>)))|(max <N> <N>)|(count <S>)|(count <M>)|(if <B> <N> <N>)|(<F> <N>)
      |(reduce + 0 <S>)|(apply total <S>)|(nth <S> k 7)|(get <M> <K> 1)|(:a <M> 2)|(let [x <N>] <N>)|(let [[x k] (concat <S> [1 2])] <N>)
      |(let [{x :a :or {x 1}} <M>] <N>)|(do (observe (normal <N> 2) 1) <N>)|(do (factor (- (abs <N>))) <N>)|(do (store :s <K> <N>) <N>)
      |(or (retrieve :s <K>) 3)|(do (predict :p <S>) <N>)|(loop [i 0 x <N>] (if (< i 3) (recur (inc i) <N>) x))
      |(catch :out (+ <N> (if <B> (throw :out <N>) 1)))|(try (+ <N> (nth <S> 2)) (catch Exception e -1))
      |(let [a (atom <N>)] (doseq [x <S>] (swap! a + x)) @a)|(:y (->Point <N> <N>))|(sample (shifted <N>))|(sqrt (abs <N>))
      |(sample (produce (absorb (CRP 1) 0)))|(* 99999999999 k k 99999999999)|(first <S>)|(do (condition (or <B> <B>)) <N>)
      |(shared <K>)|(sample (censored (normal <N> 1) 0 nil))|(size (tree 0.6))|(depth 300)|(sample (produce (absorb (urn 1) 1)))|(first (sample (dirichlet [1 2])))
      |(case <K> :a <N> (:b 1) <N> "s" 5 6)|(let [a (atom {}) f (fn [key] (swap! a update key (fnil inc 0)))] (f <K>) (f <K>) (count @a))
      |(let [a (atom <F>)] (reset! a <F>) (@a <N>))|(let [d (delay <N>)] (+ @d @d))|((get {:f <F>} :f) <N>)|(quot (reduce * (range 1 (+ 17 k))) 7)
      |(mod (- (* 562949953421311 k) k) 1000003)|(letfn [(f [n] (if (zero? n) <N> (g (dec n)))) (g [n] (f n))] (f k))
      |(reduce (fn [x y] (if <B> (reduced x) (+ x y))) 0 <S>)|(try (if <B> (throw (ex-info "no" {:n <N>})) 1) (catch Exception e (:n (ex-data e))))
      |(try <N> (finally (store :done k)))|(catch :a (catch :b (reduce + (map (fn [x] (if <B> (throw :a x) (if <B> (throw :b 1) x))) <S>))))
      |(do (doseq [x <S>] (observe (normal 0 (+ 5 (abs x))) 1)) 1)|(sample (mixture [1 2] [(normal <N> 1) (gamma 2 1)]))
      |(sample (if <B> (normal 0 1) (poisson 3)))|(sample :id (normal 0 1))|(sample [:id k] (binomial 3 0.5))|(apply max 0 <S>)
      |(do (observe (censored (normal <N> 3) nil 1) 1) 2)|(reduce-kv (fn [x _ y] (+ x y)) 0 <M>)|(transduce (comp (map <F>) (take 2)) + <S>)""",
    "B": """(sample (flip 0.5))|(< <N> <N>)|(empty? <S>)|(= <S> <S>)|(contains? <M> <K>)|(and <B> <B>)|(not <B>)|(every? pos? <S>)
      |(let [f <F>] (= f (first [f])))|(let [f <F> a (atom f)] (= f @a))|(= <M> <M>)|(contains? (set [<S> <M>]) <S>)|(some? (some #{1 2} <S>))""",
    "K": """:a|:b|k|"s"|[k 1]|(sample (categorical {:a 1 :b 2 :c 1}))|(str "s" (int k))|<B>|(* k 99999999999999999)|(/ k 2)|(set [k 1])|(->Point k 1)|(list k 1)|nil""",
    "F": """inc|remembered|(fn [x] <N>)|(mem (fn [x] <N>))|(partial + <N>)|(comp <F> <F>)|(if <B> <F> -)|(constantly <N>)
      |(fn [x] (let [y <N>] (+ x y)))|(fn [& all] (count all))|(memoize inc)|(fnil <F> 0)|(:x (->Point <F> 1))|(first (sort-by (constantly 1) [<F> -]))""",
    "S": """[1 2 3]|(range k)|[<N> <N>]|(list <N> <N>)|(map <F> <S>)|(mapv + <S> (range))|(filter (fn [x] <B>) <S>)|(conj (vec <S>) <N>)
      |(cons <N> <S>)|(rest <S>)|(concat <S> <S>)|(take 3 (let [all (iterate inc <N>)] all))|(repeatedly 3 (fn [] <N>))|(sort <S>)
      |(leaves (tree 0.7))|(vals <M>)|(for [x <S> k [0 1] :when <B>] <N>)|(reductions + <S>)|(distinct <S>)|(into [] (set <S>))
      |(reduce conj [] (range 40))|(take-while pos? <S>)|(sort-by - <S>)|(take 4 (cycle (cons 1 <S>)))|(interleave <S> <S>)|(flatten [<S> [<S>]])|(map count (partition-by pos? <S>))
      |(keep-indexed (fn [k x] (when <B> x)) <S>)|(assoc (vec (range 70)) (* k 20) <N>)|(subvec (into [1 2 3] <S>) k)|(pop (into [1] <S>))
      |(take 3 ((fn more [x] (lazy-seq (cons x (more (inc x))))) <N>))|(sort (fn [a b] (compare b a)) <S>)|(drop-last <S>)""",
    "M": """{:a 1}|{:a <N> :b <N>}|(assoc <M> <K> <N>)|(dissoc <M> <K>)|(frequencies <S>)|(merge <M> <M>)|(zipmap (range 15) (repeat <N>))
      |(update <M> <K> (fnil inc 0))|(reduce (fn [m x] (assoc m x <N>)) {} <S>)|(select-keys <M> [:a 1])|(merge-with + <M> <M>)|(into (sorted-map) (frequencies <S>))
      |(reduce dissoc (zipmap (range 40) (range)) (range k 35))|(into {} (->Point <N> <N>))""",
}
RULES = {kind: [each.strip() for each in text.split("|")] for kind, text in RULES.items()}


def expression(rng, kind, depth):
    if rng.random() < 0.01:
        kind = rng.choice([*RULES])  # Most often a fault.
    text = rng.choice(RULES[kind] if depth > 0 else [r for r in RULES[kind] if ">" not in r])
    for hole in RULES:
        while f"<{hole}>" in text:
            text = text.replace(f"<{hole}>", expression(rng, hole, depth - 1).replace("<", "\0"), 1)
    return text.replace("\0", "<")


def program(seed, *, catching=False):
    """With `catching`, a fault's message takes the place of a value."""
    rng = random.Random(seed)
    wrapped = "(try {} (catch Exception e (ex-message e)))" if catching else "{}"
    parts = "\n".join(wrapped.format(expression(rng, kind, 3)) for kind in "NSM")
    return f"""(query [] (let [x (sample (normal 0 1)) k (sample (uniform-discrete 0 4))
      remembered (mem (fn [x] (sample (normal 0 1))))] [{parts}]))"""
