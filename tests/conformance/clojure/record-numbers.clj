;; Writes numbers.txt, with a line of arguments and then each function's results on them.
;; Run it in this folder: clojure record-numbers.clj

(def singles [0 1 -3 27 1000 9007199254740993 1/10 -5/2 0.0 -0.0 4.9E-324 1e-9 0.1 0.5 -0.5 1.0 -1.0
              0.49999999999999994 1.5 2.5 -2.5 0.125 710.2 1e200 ##Inf ##-Inf ##NaN nil []])
(def paired [0 -3 7 1/10 0.0 -0.0 0.1 0.5 1.0 -2.5 1e200 ##Inf ##-Inf ##NaN nil])

(def of-one '[+ - / inc dec abs zero? pos? neg? even? odd? long double NaN? infinite? Math/floor
              Math/ceil Math/rint Math/round Math/signum Math/sqrt Math/cbrt Math/exp Math/expm1
              Math/log Math/log1p Math/log10 Math/sin Math/cos Math/tan Math/asin Math/acos Math/atan
              Math/sinh Math/cosh Math/tanh Math/toRadians Math/toDegrees Math/ulp])
(def of-two '[+ - * / quot rem mod max min < <= > >= == = compare Math/pow Math/atan2 Math/hypot
              Math/copySign])

(defn result [op & arguments]
  ;; Java's methods are given doubles, since several have no form for a ratio.
  (let [arguments (if (namespace op) (map #(list 'double %) arguments) arguments)]
    (try (eval (cons op arguments)) (catch Throwable _ :error))))

(spit "numbers.txt"
      (with-out-str
        (prn singles)
        (prn paired)
        (doseq [op of-one] (prn [op 1 (vec (for [x singles] (result op x)))]))
        (doseq [op of-two] (prn [op 2 (vec (for [x paired y paired] (result op x y)))]))))
