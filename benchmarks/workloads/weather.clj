;; Weather from umbrella counts, by recursion over keywords. Result: the number of rainy days.
(ns weather
  (:use [anglican core emit runtime]))

(def umbrellas
  [3 2 11 7 1 0 3 6 12 13 9 7 3 3 3 0 13 0 0 0 1 1 5 6 10 6 1 0 3 1 1 1 2 1 0 0 3 1 5 10 2 0
   6 2 0 3 4 4 7 10 8 1 0 2 0 6 12 3 2 3])

(defm tomorrow [today]
  (sample (case today
            :sun (categorical {:sun 0.7 :cloud 0.2 :rain 0.1})
            :cloud (categorical {:sun 0.3 :cloud 0.4 :rain 0.3})
            :rain (categorical {:sun 0.2 :cloud 0.3 :rain 0.5}))))

(defm rainy-days [yesterday counts so-far]
  (if (seq counts)
    (let [today (tomorrow yesterday)]
      (observe (poisson (get {:sun 1 :cloud 4 :rain 9} today)) (first counts))
      (rainy-days today (rest counts) (if (= today :rain) (inc so-far) so-far)))
    so-far))

(defquery weather []
  (rainy-days :sun umbrellas 0))
