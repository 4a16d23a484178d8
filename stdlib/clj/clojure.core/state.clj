;; Places whose value changes. There is one thread, so a transaction is only its body.

(defn deref
  "The value of an atom, a ref, a delay or a var. @x is (deref x)."
  ([place] (if-let [thunk (%pending place)] (%fulfil place (thunk)) (%read place)))
  ([place milliseconds late] (if (realized? place) (%read place) late)))

(defn reset!
  "Gives an atom a new value, and returns that."
  [place value]
  (%write place value))

(defn swap!
  "Gives an atom the value (f value args ...), and returns that."
  ([place f] (%write place (f (%read place)) (%passed-on place f)))
  ([place f a] (%write place (f (%read place) a) (%passed-on place f a)))
  ([place f a b] (%write place (f (%read place) a b) (%passed-on place f a b)))
  ([place f a b & more] (swap! place (fn [value] (apply f value a b more)))))

(defn reset-vals!
  "Like reset!, but returns [old new]."
  [place value]
  [(%read place) (%write place value)])

(defn swap-vals!
  "Like swap!, but returns [old new]."
  [place f & args]
  [(%read place) (apply swap! place f args)])

(defn compare-and-set!
  "Gives an atom a new value if it has the old one, and says whether it did."
  [place old value]
  (and (= (%read place) old) (do (%write place value) true)))

(def vreset! "The same as reset!, for a volatile." reset!)

(def vswap! "The same as swap!, for a volatile." swap!)

(def ^:dynamic %changes nil)

(defn ref-set
  "Gives a ref a new value."
  [place value]
  (when %changes (vswap! %changes conj [place @place]))
  (reset! place value))

(defn alter
  "Gives a ref the value (f value args ...)."
  [place f & args]
  (ref-set place (apply f @place args)))

(def commute "The same as alter." alter)

(def ensure "The same as deref, for a ref." deref)

(defn %transact
  "Calls f, and undoes its changes to refs if it throws. An inner transaction joins the outer one."
  [f]
  (if %changes
    (f)
    (let [changes (volatile! ())]
      (try (binding [%changes changes] (f))
           (catch Throwable thrown
             (doseq [[place value] @changes] (reset! place value))
             (throw thrown))))))

(defmacro dosync
  "Evaluates the body. An exception undoes the changes that it has made to refs."
  [& body]
  `(%transact (fn [] ~@body)))

(defmacro locking
  "Evaluates the body. There is one thread, so nothing needs a lock."
  [lock & body]
  `(do ~lock ~@body))

(defmacro delay
  "A place whose value is the body's, worked out when it is first read."
  [& body]
  `(%delay (fn [] ~@body)))

(defn force
  "The value of a delay, or any other value as it is."
  [x]
  (if (delay? x) @x x))

(defmacro future
  "Evaluates the body at once, and gives a place that holds its value."
  [& body]
  `(doto (delay ~@body) deref))

(defn future-call
  "Calls f at once, and gives a place that holds its value."
  [f]
  (future (f)))

(def future-done? "Whether a future has its value, as each does at once." realized?)

(defn pcalls
  "The sequence of what the functions give, called in turn."
  [& fs]
  (map (fn [f] (f)) fs))

(defmacro pvalues
  "The sequence of the forms' values."
  [& forms]
  `(list ~@forms))

(defn promise
  "A place that deliver fills once. There is one thread, so to read it sooner is an error."
  []
  (delay (throw (IllegalStateException. "nothing has been delivered to this promise"))))

(defn deliver
  "Gives a promise its value and returns it, or nil if it has one already."
  [place value]
  (when-not (realized? place) (%fulfil place value) place))

(def agent "The same as atom, for send." atom)

(defn send
  "Gives an agent the value (f value args ...) at once, and returns the agent."
  [place f & args]
  (apply swap! place f args)
  place)

(def send-off "The same as send." send)

(defn await
  "Does nothing, since all that was sent to the agents has been done."
  [& agents]
  nil)

(defn shutdown-agents
  "Does nothing, since no other threads keep a program alive."
  []
  nil)
