;; A map as state: jobs arrive and are served, and the queue is roughly counted. Result: the rate.
(defn until [{:keys [now waiting] :as state} end rate]
  (let [total (if (pos? waiting) (+ rate 1.0) rate)
        later (+ now (sample (exponential total)))]
    (if (> later end)
      (assoc state :now end)
      (let [arrives (sample (flip (/ rate total)))]
        (recur (-> state (assoc :now later) (update :waiting (if arrives inc dec))) end rate)))))

(defquery backlog []
  (let [rate (sample (gamma 4 4))]
    (reduce (fn [state [end seen]]
              (let [state (until state end rate)]
                (observe (normal (:waiting state) 1) seen)
                state))
            {:now 0.0 :waiting 0} [[2.0 1.0] [4.0 2.5] [6.0 2.0] [8.0 4.5]])
    rate))
