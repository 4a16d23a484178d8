;; The functions of core.matrix that are a few calls of its others.

(defmacro with-implementation
  "Evaluates the body. There is one implementation of matrices."
  [implementation & body]
  `(do ~@body))

(defn ereduce
  "Like reduce, over all the elements."
  ([f m] (reduce f (eseq m)))
  ([f initial m] (reduce f initial (eseq m))))

(defn index-seq
  "The sequence of the indexes of all the elements, row by row."
  [m]
  (reduce (fn [paths size] (for [path paths i (range size)] (conj path i))) [[]] (shape m)))

(defn emap-indexed
  "Like emap, but f first takes the vector of an element's indexes."
  [f m & more]
  (reshape (apply mapv f (index-seq m) (eseq m) (map eseq more)) (shape m)))

(defn slice-map
  "The vector of f of the matching rows of some arrays."
  [f m & more]
  (apply mapv f (slices m) (map slices more)))

(def slice-count "The same as row-count." row-count)

(def assign "The same as fill." fill)

(defn broadcast-like
  "An array repeated along leading dimensions to the shape of another, which comes first."
  [model m]
  (broadcast m (shape model)))

(defn same-shape?
  "Whether some arrays all have one shape."
  [& arrays]
  (apply = (map shape arrays)))

(defn add-scaled
  "m plus a times a number."
  [m a factor]
  (add m (mul a factor)))

(def add-product "m plus the product of a and b, element by element." add-scaled)

(defn lerp
  "The point that is a share of the way from a to b."
  [a b share]
  (add-scaled a (sub b a) share))

(defn %indicator [test]
  (fn [a b] (emap (fn [x y] (if (test x y) 1 0)) a b)))

(def lt "(lt a b) is 1 where a is less than b, and elsewhere 0." (%indicator <))

(def le "(le a b) is 1 where a is at most b, and elsewhere 0." (%indicator <=))

(def gt "(gt a b) is 1 where a is greater than b, and elsewhere 0." (%indicator >))

(def ge "(ge a b) is 1 where a is at least b, and elsewhere 0." (%indicator >=))

(def eq "(eq a b) is 1 where a equals b, and elsewhere 0." (%indicator ==))

(def ne "(ne a b) is 1 where a differs from b, and elsewhere 0." (%indicator (complement ==)))

(defn eif
  "The elements of a where those of the test are positive, and elsewhere those of b."
  [test a b]
  (emap (fn [t x y] (if (pos? t) x y)) test a b))

(defn non-zero-count
  "The number of elements that are not zero."
  [m]
  (count (remove zero? (eseq m))))

(defn order
  "The rows, or the slices along a dimension, that have some indexes."
  ([m indexes] (order m 0 indexes))
  ([m dimension indexes]
   (apply select m (assoc (vec (repeat (dimensionality m) :all)) dimension indexes))))

(defn swap-rows
  "A copy of a matrix with two rows exchanged."
  [m i j]
  (order m (assoc (vec (range (row-count m))) i j j i)))

(defn conjoin
  "An array with further rows at its end."
  [m & rows]
  (join m (vec rows)))

(defn select-indices
  "The vector of the elements at some places, each an index or a vector of them."
  [m places]
  (mapv (fn [place] (apply mget m (to-vector place))) places))

(defn set-indices
  "A copy of an array with the values, or one value, at some places."
  [m places values]
  (reduce (fn [m [place x]] (apply mset m (concat (to-vector place) [x])))
          m
          (map vector places (broadcast values [(count places)]))))

(defn block-diagonal-matrix
  "The matrix with these square blocks along its diagonal, and zeros elsewhere."
  [blocks]
  (reduce (fn [a b]
            (let [gap (zero-matrix (row-count a) (row-count b))]
              (join (join-along 1 a gap) (join-along 1 (transpose gap) b))))
          blocks))

(defn permutation-matrix
  "The identity matrix with its rows in the given order."
  [indexes]
  (order (identity-matrix (count indexes)) indexes))

(defn to-double-array
  "All the elements, row by row, as a changeable array."
  [m]
  (double-array (eseq m)))

(defn pm
  "Prints an array to three decimals, a row to a line."
  [m]
  (let [width (ereduce (fn [most x] (max most (count (format "%.3f" x)))) 1 m)
        text (fn text [part indent]
               (if (scalar? part)
                 (format (str "%" width ".3f") part)
                 (let [gap (if (vec? part) " " (str "\n" indent))]
                   (str "[" (clojure.string/join gap (map #(text % (str indent " ")) part)) "]"))))]
    (println (text m " "))))
