;; A linear classifier with uncertain weights: who will buy, by income and age? The prediction for a
;; new customer averages over every boundary that fits. The six customers are those of the Infer.NET
;; tutorial.
;;
;;   lambeth infer programs/bayes-point-machine.clj -a ep

(require '[clojure.core.matrix :refer [dot identity-matrix]])

(def customers
  [{:income 63 :age 38 :bought true} {:income 16 :age 23 :bought false}
   {:income 28 :age 40 :bought true} {:income 55 :age 27 :bought true}
   {:income 22 :age 18 :bought false} {:income 20 :age 40 :bought false}])

(def prospects [{:income 58 :age 36} {:income 18 :age 24} {:income 22 :age 37}])

(defquery bayes-point-machine []
  (let [weights (sample (mvn [0 0 0] (identity-matrix 3)))
        buys? (fn [{:keys [income age]}]
                (pos? (sample (normal (dot weights [income age 1]) (sqrt 0.1)))))]
    (doseq [customer customers]
      (condition (= (buys? customer) (:bought customer))))
    {:weights weights :will-buy (mapv buys? prospects)}))
