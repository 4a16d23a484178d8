(defn mem
  "A function that calls f once in each run for any given arguments, and remembers the value."
  [f]
  (let [table (%memo-table)]
    (fn memoised
      ([] (%remembered (%memo-key table) (f)))
      ([a] (%remembered (%memo-key table a) (f a)))
      ([a b] (%remembered (%memo-key table a b) (f a b)))
      ([a b & more] (%remembered (apply %memo-key table a b more) (apply f a b more))))))

(defn tabled
  "Like mem, for a predicate that may call itself in a cycle. It is true only where that can be
  shown without assuming it: the least fixed point."
  [f]
  (let [table (%memo-table)]
    (fn tabled-predicate [& arguments]
      (let [goal (apply %memo-key table arguments)
            known (%open-goal goal)]
        (if (%missing? known)
          (let [body (%grounded f)
                value (apply body tabled-predicate goal arguments)
                assumed (%goal-assumed? goal)
                holds (%close-goal goal value)]
            (when (and holds assumed) (%confirm-goal (apply body tabled-predicate goal arguments)))
            holds)
          known)))))
