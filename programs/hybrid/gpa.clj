;; Grades run to 4 in one country and to 8 in another, and some students have exactly the top or the
;; bottom grade. Is a student with a grade of 0 from the first? Only the point masses count.

(defn grades [top shape ordinary perfect]
  (mixture [ordinary (- 1 ordinary)]
           [(affine shape 0 top)
            (mixture [perfect (- 1 perfect)] [(dirac top) (dirac 0.0)])]))

(defquery gpa []
  (let [first-country (sample (flip 0.25))]
    (observe (if first-country
               (grades 4.0 (beta 8 2) 0.95 0.15)
               (grades 8.0 (beta 5 5) 0.99 0.1))
             0.0)
    first-country))
