;; A mixture with an unknown number of clusters, by the Chinese restaurant process.
;; `mem` draws a cluster's mean when it is first needed, so each run has only those that it uses.

(def points [-4.2 -3.6 0.3 4.1 3.7 -3.9 4.6])

(defquery crp-mixture []
  (let [centre (mem (fn [cluster] (sample (normal 0 5))))]
    (loop [points points
           restaurant (CRP 1.0)
           clusters []]
      (if (empty? points)
        {:clusters (count (set clusters))
         :first-two-together (= (clusters 0) (clusters 1))}
        (let [cluster (sample (produce restaurant))]
          (observe (normal (centre cluster) 1) (first points))
          (recur (rest points) (absorb restaurant cluster) (conj clusters cluster)))))))
