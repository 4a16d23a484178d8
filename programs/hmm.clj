;; A hidden Markov model: the weather of each day, from how many umbrellas were sold.

(def tomorrow
  {:sun (categorical {:sun 0.8 :rain 0.2})
   :rain (categorical {:sun 0.4 :rain 0.6})})

(def sales {:sun (poisson 1) :rain (poisson 5)})

(def umbrellas [0 1 4 6 3 0 2 7 5 2])

(defquery hmm []
  (let [days (reduce (fn [days sold]
                       (let [weather (sample (tomorrow (peek days)))]
                         (observe (sales weather) sold)
                         (conj days weather)))
                     [:sun]
                     umbrellas)]
    {:rain (mapv #(= % :rain) (rest days))}))
