;; A scene of one's own, and a hard constraint. Each block is pushed out from the one below by a
;; random shift, and the tower must stand. The posterior finds the rule of overhangs: a block can
;; jut out further the fewer it carries.
;;
;;   lambeth infer programs/tower.clj -a importance -n 2000

(defn tower
  "Blocks 1 wide and 0.25 high on the ground, one more than there are shifts."
  [shifts]
  (make-world
   (cons (segment [-2 0] [3 0])
         (map-indexed (fn [level x] (box [x (* 0.25 (+ level 0.5))] 1 0.25))
                      (reductions + 0 shifts)))))

(defn stands?
  "Whether the top block has kept its height after three seconds."
  [world]
  (let [height (fn [world] (second (position (last (:boxes world)))))]
    (< (abs (- (height world) (height (simulate-world world :seconds 3)))) 0.03)))

(defquery leaning-tower []
  (let [shifts (vec (repeatedly 3 #(sample (uniform-continuous 0 0.5))))]
    (condition (stands? (tower shifts)))
    {:shifts shifts :overhang (reduce + shifts)}))
