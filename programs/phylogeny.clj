;; How fast do species arise and die out? The tree, [age left right], holds only living species,
;; so the model simulates the side branches that died out. The tree was simulated with a birth rate
;; of 0.2 and a death rate of 0.1.
(def tree
  [15.0 [7.31 [3.39 [0.0] [0.0]] [5.33 [0.0] [1.45 [0.0] [0.0]]]] [12.5 [7.24 [0.0] [4.74 [0.0]
   [0.0]]] [5.72 [5.24 [3.76 [0.35 [0.0] [0.0]] [0.0]] [0.0]] [0.0]]]])

(defn extinct? [age birth death]
  (let [age (- age (sample (exponential (+ birth death))))]
    (and (pos? age)
         (or (sample (flip (/ death (+ birth death))))
             (and (extinct? age birth death) (extinct? age birth death))))))

(defn follow-branch [start [end left right] birth death]
  (let [span (- start end)]
    (dotimes [_ (sample (poisson (* birth span)))]
      (condition (extinct? (sample (uniform-continuous end start)) birth death))
      (factor (log 2))) ; Either daughter could be the one that died out.
    (factor (- (if left (log birth) 0.0) (* death span)))
    (when left
      (follow-branch end left birth death)
      (follow-branch end right birth death))))

(defquery phylogeny []
  (let [birth (sample (exponential 2))
        death (sample (exponential 2))
        [age left right] tree]
    (follow-branch age left birth death)
    (follow-branch age right birth death)
    {:birth birth :death death}))
