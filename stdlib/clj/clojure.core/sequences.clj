;; Sequence functions that take functions. They are written over three forms:
;;
;;   (%walk [x xs ...] [state initial ...] body done)   a loop that takes an item from each source
;;   (%collect body), (%collect-now body)               the lazy or eager sequence of what it yields
;;   (%yield x)

(defn reduce
  "Combines the items from the left with f, starting from the initial value or the first item."
  ([f xs] (if (seq xs) (reduce f (first xs) (rest xs)) (f)))
  ([f initial xs]
   (%walk [x xs] [total initial]
     (let [total (f total x)]
       (if (reduced? total) (unreduced total) (recur total)))
     total)))

(defn map
  "The sequence of f of each item, or of the items of several collections taken in step."
  ([f xs] (%collect (%walk [x xs] [] (do (%yield (f x)) (recur)) nil)))
  ([f xs ys] (%collect (%walk [x xs y ys] [] (do (%yield (f x y)) (recur)) nil)))
  ([f xs ys zs] (%collect (%walk [x xs y ys z zs] [] (do (%yield (f x y z)) (recur)) nil)))
  ([f xs ys zs & more]
   (map (fn [row] (apply f row))
        (reduce (fn [rows column] (map conj rows column)) (map vector xs ys zs) more))))

(defn mapv
  "Like map, but eager, and gives a vector."
  ([f xs] (vec (%collect-now (%walk [x xs] [] (do (%yield (f x)) (recur)) nil))))
  ([f xs ys] (vec (%collect-now (%walk [x xs y ys] [] (do (%yield (f x y)) (recur)) nil))))
  ([f xs ys & more] (vec (apply map f xs ys more))))

(defn filter
  "The sequence of items that pass a test."
  [keep? xs]
  (%collect (%walk [x xs] [] (do (when (keep? x) (%yield x)) (recur)) nil)))

(defn some
  "The first true value that f gives for an item, or nil."
  [f xs]
  (%walk [x xs] [] (or (f x) (recur)) nil))

(defn repeatedly
  "The sequence of n calls to f, or an endless one."
  ([f] (map (fn [_] (f)) (range)))
  ([n f] (map (fn [_] (f)) (range n))))

(defn %lazy-sequence [thunk]
  (if (%must-call-eagerly? thunk) (%as-sequence (thunk)) (%delayed-sequence thunk)))

(defmacro lazy-seq
  "The sequence that the body gives, worked out when it is first needed."
  [& body]
  `(%lazy-sequence (fn [] ~@body)))

(defmacro lazy-cat
  "The items of each collection in turn. Each is evaluated only when it is reached."
  [& collections]
  `(concat ~@(map (fn [xs] `(lazy-seq ~xs)) collections)))

(defn pmap
  "The same as map. To use several cores, give inference :workers."
  [f xs & more]
  (apply map f xs more))

(defn map-indexed
  "The sequence of f of each index and item."
  [f xs]
  (%collect (%walk [x xs] [i 0] (do (%yield (f i x)) (recur (inc i))) nil)))

(defn mapcat
  "The items of all the collections that f gives, as one sequence."
  ([f xs] (for [x xs y (f x)] y))
  ([f xs & more] (%concat-all (apply map f xs more))))

(defn filterv
  "Like filter, but eager, and gives a vector."
  [keep? xs]
  (vec (%collect-now (%walk [x xs] [] (do (when (keep? x) (%yield x)) (recur)) nil))))

(defn remove
  "The sequence of items that fail a test."
  [drop? xs]
  (filter (fn [x] (not (drop? x))) xs))

(defn keep
  "The sequence of f of each item, without the nils."
  [f xs]
  (for [x xs :let [y (f x)] :when (some? y)] y))

(defn keep-indexed
  "The sequence of f of each index and item, without the nils."
  [f xs]
  (filter some? (map-indexed f xs)))

(defn take-while
  "The items before the first that fails a test."
  [keep? xs]
  (%collect (%walk [x xs] [] (when (keep? x) (%yield x) (recur)) nil)))

(defn drop-while
  "The items from the first that fails a test."
  [drop? xs]
  (%sequence-in
    (%collect (loop [xs (seq xs)] (if (and xs (drop? (first xs))) (recur (next xs)) (%yield xs))))))

(defn split-with
  "The items before the first that fails a test, and the rest, as a vector of two sequences."
  [keep? xs]
  [(take-while keep? xs) (drop-while keep? xs)])

(defn partition-by
  "The runs of items for which f gives equal values."
  [f xs]
  (%partition-by-keys (map f xs) xs))

(defn every?
  "Whether all the items pass a test."
  [pass? xs]
  (%walk [x xs] [] (if (pass? x) (recur) false) true))

(defn not-every?
  "Whether some item fails a test."
  [pass? xs]
  (not (every? pass? xs)))

(defn not-any?
  "Whether no item passes a test."
  [pass? xs]
  (not (some pass? xs)))

(defn run!
  "Calls f on each item, for its effects."
  [f xs]
  (%walk [x xs] [] (if (reduced? (f x)) nil (recur)) nil))

(defn iterate
  "The endless sequence of x, (f x), (f (f x)) and so on."
  [f x]
  (%collect (%walk [_ (range)] [x x] (do (%yield x) (recur (f x))) nil)))

(defn reductions
  "The sequence of the values that reduce goes through."
  ([f xs] (reductions f %missing xs))
  ([f initial xs]
   (%collect
     (do (when-not (%missing? initial) (%yield initial))
         (%walk [x xs] [total initial]
           (let [total (if (and (%missing? initial) (%missing? total)) x (f total x))]
             (%yield (unreduced total))
             (when-not (reduced? total) (recur total)))
           (when (and (%missing? initial) (%missing? total)) (%yield (f))))))))

(defn %take-iterated [n f x]
  (if (pos? n) (reductions (fn [x _] (f x)) x (range (dec n))) ()))

(defn %nth-iterated [f x n]
  (if (neg? n) (nth () n) (reduce (fn [x _] (f x)) x (range (int n)))))

(defn tree-seq
  "The nodes of a tree, each before its children."
  [branch? children root]
  (%collect
    (loop [nodes (list root) later ()]
      (cond (seq nodes) (let [node (first nodes)]
                          (%yield node)
                          (if (branch? node)
                            (recur (children node) (conj later (rest nodes)))
                            (recur (rest nodes) later)))
            (seq later) (recur (peek later) (pop later))))))

(defn random-sample
  "The sequence of items, each kept with a probability."
  [probability xs]
  (filter (fn [_] (< (rand) probability)) xs))

(defn %best [better? f x more]
  (%walk [y more] [best x score (f x)]
    (let [other (f y)]
      (if (better? other score) (recur y other) (recur best score)))
    best))

(defn max-key
  "The argument for which f gives the greatest number. Of several, it is the last."
  ([f x] x)
  ([f x & more] (%best >= f x more)))

(defn min-key
  "The argument for which f gives the least number. Of several, it is the last."
  ([f x] x)
  ([f x & more] (%best <= f x more)))

(defn sort
  "The items in order, by compare or by a comparator such as >. Equal items keep their order."
  ([xs] (%sort-by-keys xs compare xs))
  ([order xs]
   (cond (%natural-order? order) (%sort-by-keys xs order xs)
         (%must-call-eagerly? order) (%merge-sort order (vec xs))
         :else (%sort-with order xs))))

(defn sort-by
  "The items in the order of what f gives for them. It is called once for each."
  ([f xs] (%sort-by-keys (mapv f xs) compare xs))
  ([f order xs]
   (if (%natural-order? order)
     (%sort-by-keys (mapv f xs) order xs)
     (map second (sort (fn [[a] [b]] (order a b)) (mapv (fn [x] [(f x) x]) xs))))))

(defn %merge-sort
  "For a comparator that may sample or observe."
  [order xs]
  (if (< (count xs) 2)
    (%as-sequence xs)
    (let [half (quot (count xs) 2)]
      (loop [left (seq (%merge-sort order (subvec xs 0 half)))
             right (seq (%merge-sort order (subvec xs half)))
             merged []]
        (cond (not (and left right)) (seq (%into merged (or left right)))
              (%before? (order (first right) (first left)))
              (recur left (next right) (conj merged (first right)))
              :else (recur (next left) right (conj merged (first left))))))))
