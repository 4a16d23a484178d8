;; Two players of unknown strength pull against each other, and each is lazy in a third of the
;; matches. They have won two each. Does the second win the next?

(defn pull [strength]
  (if (sample (flip 1/3)) (- strength 2) strength))

(defquery tug-of-war []
  (let [alice (sample (normal 5 1))
        bob (sample (normal 5 1))
        bob-wins #(< (pull alice) (pull bob))]
    (doseq [won [true false true false]]
      (condition (= (bob-wins) won)))
    (bob-wins)))
