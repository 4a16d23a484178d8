(def infer "The same as doquery." doquery)

(defn warmup
  "The query itself: the compiler already does once what every run would repeat."
  ([query] query)
  ([query value] query))
