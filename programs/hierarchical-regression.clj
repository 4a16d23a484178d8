;; A hierarchical regression from a CSV: each farm has its own base yield, and farms with few plots
;; borrow strength from the rest. The yields are synthetic, made with bases from (normal 6 0.8),
;; a gain of 1.5 for each unit of nitrogen, and noise of 0.5.
;;
;;   lambeth infer programs/hierarchical-regression.clj --data plots=programs/synthetic-yields.csv \
;;     -v '[plots]' -a nuts

(defquery hierarchical-regression [plots]
  (let [typical (sample (normal 5 5))
        spread (sample (half-normal 2))
        gain (sample (normal 0 5))
        noise (sample (half-normal 2))
        farms (distinct (:farm plots))
        bases (zipmap farms (map (fn [_] (sample (normal typical spread))) farms))]
    (doseq [{:keys [farm nitrogen yield]} (table-rows plots)]
      (observe (normal (+ (bases farm) (* gain nitrogen)) noise) yield))
    {:typical typical :spread spread :gain gain :noise noise :bases bases}))
