;; Prints [best seconds, results] for each [algorithm draws options].
(require '[anglican.core :refer [doquery]] '[clojure.string :as string])

(defn number [result]
  (cond (number? result) (double result) (true? result) 1 :else 0))

(let [[path name runs repeats] *command-line-args*
      _ (load-file path)
      query @(resolve (symbol name name))]
  (doseq [[algorithm draws options] (read-string runs)]
    (let [once (fn []
                 (let [start (System/nanoTime)
                       results (mapv :result (take draws (apply doquery algorithm query [] options)))]
                   [(/ (- (System/nanoTime) start) 1e9) results]))
          timings (doall (repeatedly (read-string repeats) once))]
      (println (str "[" (apply min (map first timings)) ",["
                    (string/join "," (map number (second (last timings)))) "]]")))))

(System/exit 0)
