;; Reading a noisy picture by inverting its renderer. The program says only how text becomes
;; pixels; inference finds the characters, and where they start, that best explain the picture.
;;
;;   lambeth infer programs/characters.clj -a smc
;;
;; A proposal that is learned once then reads any picture at a glance:
;;
;;   lambeth learn programs/characters.clj -v '[picture]' --output reader.npz
;;   lambeth infer programs/characters.clj -v '[(photograph "CHAT" 1)]' --proposal reader.npz
;;
;; (image-view picture) shows what it reads.

(def font
  {\A [".#." "#.#" "###" "#.#" "#.#"]  \B ["##." "#.#" "##." "#.#" "##."]
   \C [".##" "#.." "#.." "#.." ".##"]  \E ["###" "#.." "##." "#.." "###"]
   \H ["#.#" "#.#" "###" "#.#" "#.#"]  \I ["###" ".#." ".#." ".#." "###"]
   \L ["#.." "#.." "#.." "#.." "###"]  \O [".#." "#.#" "#.#" "#.#" ".#."]
   \P ["##." "#.#" "##." "#.." "#.."]  \S [".##" "#.." ".#." "..#" "##."]
   \T ["###" ".#." ".#." ".#." ".#."]  \Y ["#.#" "#.#" ".#." ".#." ".#."]})

(def noise 0.35)
(def width 19)
(def blank [0 0 0 0 0])

(def glyphs
  "Each character as four columns of pixels, the last of them blank."
  (into {} (for [[character rows] font]
             [character (conj (apply mapv (fn [& cells] (mapv #(if (= % \#) 1 0) cells)) rows)
                              blank)])))

(defn render
  "The columns of a picture of some text that starts `left` pixels in."
  [text left]
  (vec (take width (concat (repeat left blank) (mapcat glyphs text) (repeat width blank)))))

(defn transposed [rows] (apply mapv vector rows))

(defn photograph
  "A noisy picture of four characters, as rows of pixels."
  ([text left] (photograph text left (rng)))
  ([text left random]
   (transposed (for [column (render text left)] (mapv #(.normal random % noise) column)))))

(def picture (photograph "LISP" 2 (rng 7)))

(def any-character (categorical (mapv #(vector % 1) (sort (keys font)))))

(defn compare-columns
  "Observes the columns of a picture from one place on, given those that should be there."
  [rows from drawn]
  (dotimes [x (count drawn)]
    (dotimes [y 5]
      (observe (normal (get-in drawn [x y]) noise) (get-in rows [y (+ from x)])))))

(defquery characters [& [given]]
  (let [rows (or given picture)
        left (sample (uniform-discrete 0 4))]
    (compare-columns rows 0 (vec (repeat left blank)))
    ;; Each character meets its own pixels at once, so that bad guesses are dropped early.
    (loop [text "" from left]
      (if (= 4 (count text))
        (do (compare-columns rows from (vec (repeat (- width from) blank)))
            {:text text :left left})
        (let [character (sample any-character)]
          (compare-columns rows from (glyphs character))
          (recur (str text character) (+ from 4)))))))
