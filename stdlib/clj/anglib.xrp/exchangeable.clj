;; Random processes that keep their own state, in the run's store.

(defn XRP
  "A handle on a random process, which SAMPLE and OBSERVE move on with each value."
  [process]
  (let [serial (store :anglib.xrp/handles (inc (or (retrieve :anglib.xrp/handles) 0)))
        handle (symbol (str "xrp-" serial))]
    (store handle process)
    handle))

(defn %next-value [source choose]
  (if (symbol? source)
    (let [value (choose (produce (retrieve source)))]
      (store source (absorb (retrieve source) value))
      value)
    (choose source)))

(defn SAMPLE
  "A random choice from a distribution, or from an XRP, which absorbs it."
  [source]
  (%next-value source (fn [dist] (sample dist))))

(defn SAMPLE*
  "Like SAMPLE, but a draw that inference does not see as a choice."
  [source]
  (%next-value source sample*))

(defn OBSERVE
  "Observes a value from a distribution, or from an XRP, which absorbs it."
  [source value]
  (%next-value source (fn [dist] (observe dist value) value))
  nil)
