;; Four cards are dealt from a pack without its face cards. Are their suits and ranks all different?
;; A program describes the deal, and inference does the counting.

(def pack
  (vec (for [suit [:clubs :diamonds :hearts :spades]
             rank (range 1 11)]
         {:suit suit :rank rank})))

(defn clash? [a b]
  (or (= (:suit a) (:suit b)) (= (:rank a) (:rank b))))

(defquery cards []
  (loop [hand []
         left pack]
    (if (= (count hand) 4)
      true
      (let [card (nth left (sample (uniform-discrete 0 (count left))))]
        (and (not-any? #(clash? card %) hand)
             (recur (conj hand card) (filterv #(not= card %) left)))))))
