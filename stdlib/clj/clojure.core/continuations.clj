;; In Anglican a query's functions take a continuation and the run's state before their arguments,
;; and give a thunk. A process that takes or produces a function has to convert it by hand.

(defn %with-continuation
  "A function of that convention, from f."
  [f]
  (fn [continue state & args]
    (if (and (fn? continue) (%lacks-continuation? f (count args)))
      (fn [] (continue (apply f args) state))
      (apply f continue state args))))

(defn %without-continuation
  "An ordinary function, from one of that convention. It may still be given a continuation."
  [f]
  (fn [& args]
    (let [[continue state] args]
      (if (and (next args) (fn? continue) (or (nil? state) (map? state)))
        (apply f args)
        (unreduced (trampoline (fn [] (apply f (fn [value _] (reduced value)) nil args))))))))
