;; Calibrating a simulator that is written in Python (outbreak.py) to weekly cases from a CSV.
;; The simulator needs no density: what it draws from (rng), each day's infections and recoveries, is
;; inferred too. The counts are synthetic, made
;; by the same simulator with r0 2.2 and 5 infectious days.
;;
;;   lambeth infer programs/epidemic.clj --data table=programs/synthetic-cases.csv -v '[table]'

(require-python '[outbreak :refer [new-infections]])

(defn reported
  "Reports scatter around the true count, with a variance of mean + mean²/20."
  [infections]
  (negative-binomial 20 (/ 20 (+ 20.5 infections))))

(defquery epidemic [{:keys [cases]}]
  (let [r0 (sample (uniform-continuous 1 4))
        infectious-days (sample (uniform-continuous 4 7))
        curve (new-infections (rng) :r0 r0 :infectious-days infectious-days :weeks (count cases))]
    (doseq [[infections count] (map vector curve cases)]
      (observe (reported infections) count))
    {:r0 r0 :infectious-days infectious-days :infected (reduce + curve) :weekly curve}))
