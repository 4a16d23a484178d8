;; Did the rate of some counts change half way? A reversible jump splits one rate in two, or merges
;; two into their geometric mean. The Jacobian is worked out, and the involution is checked.
(defquery rates [before after]
  (let [changed (sample (flip 0.5))
        early (if changed (sample :early (gamma 2 0.5)) (sample :rate (gamma 2 0.5)))
        late (if changed (sample :late (gamma 2 0.5)) early)]
    (doseq [y before] (observe (poisson early) y))
    (doseq [y after] (observe (poisson late) y))
    changed))

(defquery spread [choices]
  (when-not (:changed choices) (sample :ratio (log-normal 0 0.4))))

(defn split-or-merge [{:keys [changed rate early late]} {:keys [ratio]}]
  (if changed
    [{:changed false :rate (sqrt (* early late))} {:ratio (sqrt (/ late early))}]
    [{:changed true :early (/ rate ratio) :late (* rate ratio)} {}]))

(def jump (cycle-kernels (involutive-kernel spread split-or-merge) (site-kernel)))

(defn -main []
  (println (posterior rates [[3 2 4 3 1] [5 4 7 3 6]] :algorithm :mh :kernel jump :samples 4000)))
