(defn mem
  "A function that calls f once in each run for any given arguments, and remembers the value."
  [f]
  (let [table (%memo-table)]
    (fn memoised
      ([] (%remembered (%memo-key table) (f)))
      ([a] (%remembered (%memo-key table a) (f a)))
      ([a b] (%remembered (%memo-key table a b) (f a b)))
      ([a b & more] (%remembered (apply %memo-key table a b more) (apply f a b more))))))
