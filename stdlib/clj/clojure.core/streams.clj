;; Readers and writers.

(defmacro with-open
  "(with-open [name reader-or-writer ...] body ...) closes each when the body ends."
  [[name stream & more :as bindings] & body]
  (if (empty? bindings)
    `(do ~@body)
    `(let [~name ~stream]
       (try (with-open ~(vec more) ~@body) (finally (.close ~name))))))

(defmacro with-out-str
  "The string of what the body prints."
  [& body]
  `(let [stream# (%string-stream)]
     (binding [*out* stream#] ~@body)
     (str stream#)))

(defmacro with-in-str
  "Evaluates the body with a string as its input."
  [text & body]
  `(binding [*in* (%string-stream ~text)] ~@body))
