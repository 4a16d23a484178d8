(defn walk
  "Calls outer on a collection like this one, of inner of each item, or on any other value itself."
  [inner outer form]
  (outer (cond (list? form) (apply list (mapv inner form))
               (seq? form) (doall (map inner form))
               (record? form) (into form (mapv inner form))
               (coll? form) (into (empty form) (mapv inner form))
               :else form)))

(defn postwalk
  "Nested data with each part replaced by f of it, from the leaves up."
  [f form]
  (walk (fn [part] (postwalk f part)) f form))

(defn prewalk
  "Nested data with each part replaced by f of it, from the root down."
  [f form]
  (walk (fn [part] (prewalk f part)) identity (f form)))

(defn postwalk-replace
  "Nested data with each key of a map replaced by its value there, from the leaves up."
  [replacements form]
  (postwalk #(get replacements % %) form))

(defn prewalk-replace
  "Nested data with each key of a map replaced by its value there, from the root down."
  [replacements form]
  (prewalk #(get replacements % %) form))

(defn %rekey [change? f form]
  (postwalk (fn [part] (if (map? part) (update-keys part #(if (change? %) (f %) %)) part)) form))

(defn keywordize-keys
  "Nested data with the maps' string keys made keywords."
  [form]
  (%rekey string? keyword form))

(defn stringify-keys
  "Nested data with the maps' keyword keys made strings."
  [form]
  (%rekey keyword? name form))

(defn macroexpand-all
  "A form with every macro call in it expanded."
  [form]
  (prewalk #(if (seq? %) (macroexpand %) %) form))
