;; TrueSkill: rating players from who beat whom. Each plays around their skill, the better
;; performance wins, and a close game is a draw. The games in synthetic-games.csv are simulated, among
;; players whose skills fall in alphabetical order.
;;
;;   lambeth infer programs/trueskill.clj --data games=programs/synthetic-games.csv -v '[games]' -a ep

(def draw-margin 0.75)

(defquery trueskill [{:keys [white black result]}]
  (let [players (distinct (concat white black))
        skills (zipmap players (repeatedly (count players) #(sample (normal 25 8))))
        performance (fn [player] (sample (normal (skills player) 4)))]
    (doseq [[white black result] (map vector white black result)]
      (let [lead (- (performance white) (performance black))]
        (condition (case result
                     "white" (> lead draw-margin)
                     "black" (< lead (- draw-margin))
                     "draw" (< (abs lead) draw-margin)))))
    skills))
