;; Two players perform around their unknown skills, and have won a match each. Who wins the third?

(defn performance [skill]
  (sample (normal skill 2)))

(defquery trueskill []
  (let [alice (sample (normal 0 1))
        bob (sample (normal 0 1))
        bob-wins #(< (performance alice) (performance bob))]
    (condition (bob-wins))
    (condition (not (bob-wins)))
    (bob-wins)))
