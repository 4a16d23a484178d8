;; A reconstruction, with made-up data: only the kinds of prior and likelihood were published.
;; How much of the syllabus does a class know? Students guess, one in four, at what they do not.

(def mistakes [14 18 11 16 20 13 15 17 12 15])

(defquery exam []
  (let [mastery (sample (uniform-continuous 0.1 0.9))]
    (doseq [wrong mistakes]
      (let [known (sample (binomial 50 mastery))]
        (observe (binomial (- 50 known) 0.75) wrong)))
    mastery))
