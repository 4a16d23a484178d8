;; A ball's mass and speed, from ten blurred positions along its path. Gravity treats all masses
;; alike, so the mass shows only in how the ball rebounds from a crate of 2 kg.
;;
;;   lambeth learn programs/thrown-ball.clj -v '[path]' --output thrower.npz
;;   lambeth infer programs/thrown-ball.clj -v '[(film 3 7)]' --proposal thrower.npz
;;
;; (plot-world (flight 1.5 6)) shows the throw that made `path`.

(def radius 0.2)
(def blur 0.1)

(defn flight [mass speed]
  (-> (make-world [(segment [-4 0] [10 0] :friction 0.3)
                   (box [2.5 0.75] 1 1.5 :name :crate :density 4/3 :color "tan")
                   (circle [0 1] radius :name :ball :velocity [speed 2] :restitution 0.6
                           :density (/ mass (* Math/PI radius radius)))]
                  :time-step 1/60 :iterations 10)
      (simulate-world :seconds 1 :record true)))

(defn positions [mass speed]
  (take 10 (take-nth 3 (drop 3 (trajectory (flight mass speed) :ball)))))

(defn film
  "What a camera sees of a throw."
  [mass speed]
  (mapv (fn [point] (mapv #(sample (normal % blur)) point)) (positions mass speed)))

(def path
  (let [random (rng 3)]
    (mapv (fn [point] (mapv #(.normal random % blur) point)) (positions 1.5 6))))

(defquery thrown-ball [& [given]]
  (let [mass (sample (uniform-continuous 0.2 5))
        speed (sample (uniform-continuous 4 9))]
    (doseq [[[x y] [seen-x seen-y]] (map vector (positions mass speed) (or given path))]
      (observe (normal x blur) seen-x)
      (observe (normal y blur) seen-y))
    {:mass mass :speed speed}))
