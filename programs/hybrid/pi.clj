;; Is the integer nearest to the ratio of two uniform numbers even? The chance is (5 - pi) / 4.

(defquery pi []
  (let [x (sample (uniform-continuous 0 1))
        y (sample (uniform-continuous 0 1))]
    (even? (round (/ x y)))))
