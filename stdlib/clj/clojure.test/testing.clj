(def ^:dynamic *test-out* "Where reports go, if not to *out*." nil)

(def ^:dynamic %counts nil)

(def ^:dynamic %test nil)

(def ^:dynamic %contexts [])

(defn %count! [outcome]
  (when %counts (swap! %counts update outcome inc)))

(defn %report [outcome form actual message]
  (%count! outcome)
  (when-not (= outcome :pass)
    (println (str "\n" (if (= outcome :fail) "FAIL" "ERROR") " in (" %test ")"))
    (when (seq %contexts) (apply println %contexts))
    (when message (println message))
    (println "expected:" (pr-str form))
    (println "  actual:" (pr-str actual))))

(defn %check [form message]
  (let [[head kind pattern] (when (seq? form) form)
        throws? (and (symbol? head) (#{"thrown?" "thrown-with-msg?"} (name head)))
        report (fn [passed actual] `(%report (if ~passed :pass :fail) '~form ~actual ~message))
        [value values] [(gensym) (gensym)]]
    (cond throws?
          `(try ~@(drop (if (= throws? "thrown?") 2 3) form)
                ~(report false nil)
                (catch ~kind ~value
                  ~(report (or (= throws? "thrown?") `(re-find ~pattern (ex-message ~value))) value)
                  ~value))
          (and (symbol? head) (resolve head) (not (:macro (meta (resolve head)))))
          `(let [~values (list ~@(rest form)) ~value (apply ~head ~values)]
             ~(report value `(list '~'not (cons '~head ~values)))
             ~value)
          :else `(let [~value ~form] ~(report value value) ~value))))

(defmacro is
  "Reports a failure, with the message if there is one, unless the form is true.
  (is (thrown? Class body)) and (is (thrown-with-msg? Class pattern body)) expect an exception."
  ([form] `(is ~form nil))
  ([form message]
   `(try ~(%check form message)
         (catch Throwable error# (%report :error '~form error# ~message)))))

(defmacro are
  "(are [a b] template value ...) checks the template with each row of values in place of the names."
  [names template & values]
  (assert (zero? (mod (count values) (count names))) "the values do not fill whole rows")
  `(do ~@(for [row (partition (count names) values)]
           `(is ~(clojure.walk/postwalk-replace (zipmap names row) template)))))

(defmacro testing
  "Adds a description to the reports of the checks in its body."
  [description & body]
  `(binding [%contexts (conj %contexts ~description)] ~@body))

(defn %run-test [name body]
  (%count! :test)
  (binding [%test name]
    (try (body)
         (catch Throwable error (%report :error nil error "Uncaught exception, not in assertion."))))
  nil)

(defmacro deftest
  "Defines a test: a function of no arguments that run-tests will call."
  [name & body]
  `(defn ~(vary-meta name assoc :test true) [] (%run-test '~name (fn [] ~@body))))

(defn use-fixtures
  "Wraps :each of this namespace's tests, or all :once, in functions that take what they should call."
  [scope & fixtures]
  (intern *ns* (symbol (str "%fixtures-" (name scope))) fixtures)
  nil)

(defn %with-fixtures [space scope body]
  (let [fixtures (some-> (ns-resolve space (symbol (str "%fixtures-" (name scope)))) deref)]
    ((reduce (fn [inner fixture] #(fixture inner)) body (reverse fixtures)))))

(defn run-tests
  "Runs the tests of some namespaces, or of the current one, prints a summary and returns it."
  [& spaces]
  (binding [%counts (atom {:test 0 :pass 0 :fail 0 :error 0}) *out* (or *test-out* *out*)]
    (doseq [space (or spaces [*ns*])]
      (println "\nTesting" (ns-name space))
      (%with-fixtures space :once
        #(doseq [definition (vals (ns-interns space)) :when (:test (meta definition))]
           (%with-fixtures space :each definition))))
    (let [{:keys [test pass fail error] :as counts} @%counts]
      (println "\nRan" test "tests containing" (+ pass fail error) "assertions.")
      (println fail "failures," error "errors.")
      (assoc counts :type :summary))))

(defn run-all-tests
  "Runs the tests of all the program's namespaces that have any, or of those that match a pattern."
  ([] (run-all-tests #".*"))
  ([pattern]
   (apply run-tests (for [space (all-ns)
                          :when (re-matches pattern (str space))
                          :when (some (comp :test meta) (vals (ns-interns space)))]
                      space))))

(defn successful?
  "Whether a summary from run-tests has no failures and no errors."
  [summary]
  (= 0 (:fail summary 0) (:error summary 0)))
