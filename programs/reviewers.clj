;; Calibrating reviewers. A review sees a paper's quality through noise, which is less for an expert.
;; Each reviewer turns that score into a rating from 1 to 6 by thresholds of their own, so a 4 from a
;; harsh one counts for more. The reviews in synthetic-reviews.csv are simulated from this model.
;;
;;   lambeth infer programs/reviewers.clj --data reviews=programs/synthetic-reviews.csv -v '[reviews]' -a ep

(def usual-thresholds [1.5 2.5 3.5 4.5 5.5])

(defn noisy [mean precision]
  (sample (normal mean (/ 1 (sqrt precision)))))

(defn one-for-each
  "A vector that numbers from 0 can index."
  [numbers f]
  (vec (repeatedly (inc (reduce max numbers)) f)))

(defquery reviewers [{:keys [paper reviewer expertise rating]}]
  (let [quality (one-for-each paper #(sample (normal 3.5 1)))
        precision (one-for-each expertise #(sample (gamma 10 10)))
        thresholds (one-for-each reviewer
                                 #(let [accuracy (sample (gamma 10 10))]
                                    (mapv (fn [usual] (noisy usual accuracy)) usual-thresholds)))]
    (doseq [[paper reviewer expertise rating] (map vector paper reviewer expertise rating)]
      (let [score (noisy (quality paper) (precision expertise))]
        (doseq [level (range (count usual-thresholds))]
          (condition (= (> score (get-in thresholds [reviewer level]))
                        (> rating (inc level)))))))
    {:precision precision :quality quality}))
