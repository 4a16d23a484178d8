(defn categorical-crp
  "The distribution of the next table in a Chinese restaurant, from the map of each table's count."
  [counts alpha]
  (produce (CRP alpha counts)))

(defn categorical-dp
  "The distribution of the next value of a Dirichlet process, from the map of each value's count."
  [counts base alpha]
  (produce (DP alpha base counts)))
