;; Does A cause B, or do they share a hidden cause? Watching cannot tell, but intervening can:
;; a trial that sets A replaces its choice, and so cuts it off from the hidden cause.

(def trials
  (concat (repeat 4 {:a true :b true})
          (repeat 4 {:a false :b false})
          (repeat 3 {:set true :b true})
          (repeat 3 {:set false :b false})))

(defn follows [cause]
  (flip (if cause 0.9 0.1)))

(defquery causation []
  (let [a-causes-b (sample (flip 0.5))]
    (doseq [trial trials]
      (let [hidden (sample (flip 0.5))
            a (get trial :set (:a trial))]
        (when (contains? trial :a)
          (observe (follows hidden) a))
        (observe (follows (if a-causes-b a hidden)) (:b trial))))
    a-causes-b))
