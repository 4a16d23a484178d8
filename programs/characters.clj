;; Reading a noisy picture by inverting its renderer. The program says only how text becomes
;; pixels; inference finds the characters, and where they start, that best explain the picture.
;;
;;   lambeth infer programs/characters.clj -a smc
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

(def picture
  (let [random (rng 7)]
    (transposed (for [column (render "LISP" 2)] (mapv #(.normal random % noise) column)))))

(def columns (transposed picture))

(defn compare-with-picture [text left from to]
  (doseq [[drawn seen] (subvec (mapv vector (render text left) columns) from to)]
    (factor (reduce + (map #(observe* (normal %1 noise) %2) drawn seen)))))

(defquery characters []
  (let [left (sample (uniform-discrete 0 4))]
    (compare-with-picture "" left 0 left)
    ;; Each character meets its own pixels at once, so that bad guesses are dropped early.
    (loop [text "" from left]
      (if (= 4 (count text))
        (do (compare-with-picture text left from width)
            {:text text :left left})
        (let [text (str text (sample (categorical (for [character (keys font)] [character 1]))))]
          (compare-with-picture text left from (+ from 4))
          (recur text (+ from 4)))))))
