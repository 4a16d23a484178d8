;; Sequence functions that take functions. They are written over three forms:
;;
;;   (%walk [x xs ...] [state initial ...] body done)   a loop that takes an item from each source
;;   (%collect body), (%collect-now body)               the lazy or eager sequence of what it yields
;;   (%yield x)

(defn reduce
  "Combines the items from the left with f, starting from the initial value or the first item."
  ([f xs]
   (let [xs (seq xs)]
     (if xs (reduce f (first xs) (rest xs)) (f))))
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
