(defn union
  "The set of the members of any of the sets."
  ([] #{})
  ([a] a)
  ([a b] (if (< (count a) (count b)) (into b a) (into a b)))
  ([a b & more] (reduce union (union a b) more)))

(defn select
  "The set of the members that pass a test."
  [keep? members]
  (when members (into (empty members) (filterv keep? members))))

(defn intersection
  "The set of the members of all the sets."
  ([a] a)
  ([a b] (if (< (count b) (count a)) (recur b a) (select #(contains? b %) a)))
  ([a b & more] (reduce intersection (intersection a b) more)))

(defn difference
  "The first set without the members of the others."
  ([a] a)
  ([a b] (if (< (count a) (count b)) (select #(not (contains? b %)) a) (reduce disj a b)))
  ([a b & more] (reduce difference (difference a b) more)))

(defn subset?
  "Whether every member of the first set is in the second."
  [a b]
  (and (<= (count a) (count b)) (every? #(contains? b %) a)))

(defn superset?
  "Whether every member of the second set is in the first."
  [a b]
  (subset? b a))

(defn map-invert
  "The map from each value to its key."
  [m]
  (zipmap (vals m) (keys m)))

(defn rename-keys
  "A map with keys renamed by a map from old to new."
  [m names]
  (into (apply dissoc m (keys names))
        (for [[old new] names :when (contains? m old)] [new (get m old)])))

(defn rename
  "A set of maps, each with keys renamed by a map from old to new."
  [rows names]
  (set (map #(rename-keys % names) rows)))

(defn project
  "A set of maps, each with only the given keys."
  [rows ks]
  (set (map #(select-keys % ks) rows)))

(defn index
  "The map from each choice of values for the given keys to the set of the maps that have it."
  [rows ks]
  (update-vals (group-by #(select-keys % ks) rows) set))

(defn join
  "The set of the merged pairs of maps that agree on their common keys, or on those that a map pairs."
  ([left right]
   (let [common (filter #(contains? (first right) %) (keys (first left)))]
     (join left right (zipmap common common))))
  ([left right pairing]
   (let [matches (index right (vals pairing))]
     (set (for [row left
                match (matches (rename-keys (select-keys row (keys pairing)) pairing))]
            (merge row match))))))
