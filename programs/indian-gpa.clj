;; The Indian GPA problem. American grades stop at 4 and Indian ones at 10, and some students have
;; exactly the top grade. Such a point mass outweighs any density, so a 4.0 is surely American.

(defn grades [top]
  (mixture [0.01 0.99] [(dirac top) (uniform-continuous 0 top)]))

(defn country-given [gpa]
  (let [country (sample (categorical {:usa 0.5 :india 0.5}))]
    (observe (grades (if (= country :usa) 4.0 10.0)) gpa)
    country))

(defquery indian-gpa []
  {:american-if-4.0 (= (country-given 4.0) :usa)
   :american-if-3.9 (= (country-given 3.9) :usa)})
