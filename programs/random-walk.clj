;; A random walk, seen through a gauge that always reads too high by a gamma-distributed amount.
;; A step that lands above its reading has weight zero, and its run stops there.

(def readings [1.2 2.0 3.4 3.9 5.3 5.0])

(defquery random-walk []
  (let [path (reduce (fn [path reading]
                       (let [position (sample (normal (peek path) 1))]
                         (observe (gamma 2 2) (- reading position))
                         (conj path position)))
                     [0.0]
                     readings)]
    {:position (peek path)
     :above-four (mapv #(> % 4) (rest path))}))
