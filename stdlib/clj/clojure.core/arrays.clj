;; Arrays, and the hints about machine types that mean nothing here.

(defn make-array
  "Nested arrays of the given sizes. They hold zeros for a class of numbers, and otherwise nil."
  [kind size & sizes]
  (cond sizes (into-array (mapv (fn [_] (apply make-array kind sizes)) (range size)))
        (#{Double Float} kind) (double-array size)
        (#{Long Integer} kind) (long-array size)
        :else (object-array size)))

(defn to-array-2d
  "An array of arrays of the items of nested collections."
  [rows]
  (into-array (mapv to-array rows)))

(defmacro amap
  "(amap array i result form) is a copy of an array with the form's value at each index."
  [array index result form]
  `(let [~result (aclone ~array)]
     (dotimes [~index (alength ~result)] (aset ~result ~index ~form))
     ~result))

(defmacro areduce
  "(areduce array i result initial form) gives result the form's value at each index in turn."
  [array index result initial form]
  `(reduce (fn [~result ~index] ~form) ~initial (range (alength ~array))))

(def doubles "An array as it is." identity)

(def longs "An array as it is." identity)

(def ints "An array as it is." identity)

(defn vector-of
  "A vector of the items. The type, such as :double, is ignored."
  [type & items]
  (vec items))
