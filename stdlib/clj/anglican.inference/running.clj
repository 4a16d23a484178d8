(defn warmup
  "A query together with its argument, for infer."
  ([query] [query nil])
  ([query value] [query value]))

(defn infer
  "Like doquery. It also takes what warmup gives, in place of the query and its argument."
  [algorithm query value & options]
  (apply doquery algorithm (concat (if (vector? query) query [query value]) options)))
