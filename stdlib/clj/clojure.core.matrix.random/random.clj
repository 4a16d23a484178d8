;; Arrays of draws, which inference does not see as choices. A size is a number or a shape.

(defn %drawn [distribution size]
  (clojure.core.matrix/compute-matrix (if (number? size) [size] size) (fn [& _] (sample* distribution))))

(defn sample-uniform
  "An array of draws between 0 and 1."
  [size]
  (%drawn (uniform-continuous 0 1) size))

(defn sample-normal
  "An array of standard normal draws."
  [size]
  (%drawn (normal 0 1) size))
