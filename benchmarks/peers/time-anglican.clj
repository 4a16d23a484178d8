;; Prints [best seconds, results, their effective number by weight] for each [algorithm draws options].
(require '[anglican.core :refer [doquery]] '[clojure.string :as string])

(defn number [result]
  (cond (number? result) (double result) (true? result) 1 :else 0))

(defn effective [log-weights]
  (let [top (apply max log-weights)
        weights (map #(if (== % top) 1.0 (Math/exp (- % top))) log-weights)]
    (/ (Math/pow (reduce + weights) 2) (reduce + (map * weights weights)))))

(let [[path name runs repeats] *command-line-args*
      _ (load-file path)
      query @(resolve (symbol name name))]
  (doseq [[algorithm draws options] (read-string runs)]
    (let [once (fn []
                 (let [start (System/nanoTime)
                       samples (mapv (juxt :result :log-weight)
                                     (take draws (apply doquery algorithm query [] options)))]
                   [(/ (- (System/nanoTime) start) 1e9) samples]))
          timings (doall (repeatedly (read-string repeats) once))
          samples (second (last timings))]
      (println (str "[" (apply min (map first timings)) ",["
                    (string/join "," (map (comp number first) samples)) "],"
                    (effective (map second samples)) "]")))))

(System/exit 0)
