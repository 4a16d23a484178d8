;; Two clusters in the plane, each with an unknown centre and shape. The clusters are alike before
;; the data are seen, so the seed decides which gets which number. The points are simulated: three
;; in five around [2 3], and the rest around [7 5].
;;
;;   lambeth infer programs/gaussian-mixture.clj --data points=programs/synthetic-points.json -v '[points]' -a vmp

(require '[clojure.core.matrix :refer [inverse]])

(defquery gaussian-mixture [points]
  (let [shares (sample (dirichlet [1 1]))
        centres (vec (repeatedly 2 #(sample (mvn [0 0] [[100 0] [0 100]]))))
        precisions (vec (repeatedly 2 #(sample (wishart 200 [[0.005 0] [0 0.005]]))))]
    (doseq [point points]
      (let [cluster (sample (discrete shares))]
        (observe (mvn (centres cluster) (inverse (precisions cluster))) point)))
    {:shares shares :centres centres :precisions precisions}))
