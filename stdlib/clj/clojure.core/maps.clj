;; Functions of maps that take functions.

(defn update
  "A map or vector with the value for a key changed to (f value args ...)."
  ([m k f] (assoc m k (f (get m k))))
  ([m k f a] (assoc m k (f (get m k) a)))
  ([m k f a b] (assoc m k (f (get m k) a b)))
  ([m k f a b & more] (assoc m k (apply f (get m k) a b more))))

(defn update-in
  "Nested collections with the value at a path of keys changed to (f value args ...)."
  ([m path f] (assoc-in m path (f (get-in m path))))
  ([m path f a] (assoc-in m path (f (get-in m path) a)))
  ([m path f a & more] (assoc-in m path (apply f (get-in m path) a more))))

(defn update-vals
  "A map with f of each value in its place."
  [m f]
  (zipmap (keys m) (mapv f (vals m))))

(defn update-keys
  "A map with f of each key in its place."
  [m f]
  (zipmap (mapv f (keys m)) (vals m)))

(defn reduce-kv
  "Like reduce, but f takes the total, a key and its value. A vector's keys are its indices."
  [f initial m]
  (%walk [k (if (vector? m) (range (count m)) (keys m)) v (if (vector? m) m (vals m))] [total initial]
    (let [total (f total k v)]
      (if (reduced? total) (unreduced total) (recur total)))
    total))

(defn merge-with
  "The entries of all the maps. The values for a key in several are combined by f."
  [f & maps]
  (when (some identity maps)
    (reduce (fn [merged m]
              (reduce-kv (fn [merged k v] (assoc merged k (if (contains? merged k) (f (get merged k) v) v)))
                         merged m))
            (or (first maps) {})
            (rest maps))))

(defn group-by
  "The map from each value that f gives to the vector of the items that it gives it for."
  [f xs]
  (%group-by-keys (mapv f xs) xs))

(defn into
  "A collection with all the items of another added by conj, perhaps through a transducer."
  ([] [])
  ([to] to)
  ([to from] (%into to from))
  ([to transducer from] (transduce transducer conj to from)))

(defn %passing [sorted test k]
  (fn [entry] (test (%compare-entry sorted entry k) 0)))

(defn %sorted-part [sorted forward? test k]
  (let [pass? (%passing sorted test k)]
    (seq (if (test (if forward? 1 -1) 0)
           (filter pass? (%sorted-from sorted forward? k))
           (take-while pass? (%sorted-from sorted forward? %missing))))))

(defn subseq
  "The entries of a sorted collection whose keys pass a test such as >= against a key, or two."
  ([sorted test k] (%sorted-part sorted true test k))
  ([sorted start-test start end-test end]
   (seq (take-while (%passing sorted end-test end) (subseq sorted start-test start)))))

(defn rsubseq
  "Like subseq, from last to first."
  ([sorted test k] (%sorted-part sorted false test k))
  ([sorted start-test start end-test end]
   (seq (take-while (%passing sorted start-test start) (rsubseq sorted end-test end)))))
