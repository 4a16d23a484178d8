;; Macros for choosing, looping and threading.

(defmacro comment
  "Ignores its body, and is nil."
  [& body]
  nil)

(defmacro if-not
  "Like if, with the test reversed."
  ([test then] `(if ~test nil ~then))
  ([test then else] `(if ~test ~else ~then)))

(defmacro when-not
  "Evaluates the body if the test is false, and is otherwise nil."
  [test & body]
  `(if ~test nil (do ~@body)))

(defmacro if-let
  "(if-let [pattern test] then else?) binds the test's value for the first branch, if it is true."
  ([binding then] `(if-let ~binding ~then nil))
  ([binding then else]
   (let [[pattern test] (%one-binding binding)]
     `(let [value# ~test] (if value# (let [~pattern value#] ~then) ~else)))))

(defmacro when-let
  "(when-let [pattern test] body ...) evaluates the body with the test's value, if it is true."
  [binding & body]
  `(if-let ~binding (do ~@body)))

(defmacro if-some
  "Like if-let, but false counts as a value: only nil does not."
  ([binding then] `(if-some ~binding ~then nil))
  ([binding then else]
   (let [[pattern test] (%one-binding binding)]
     `(let [value# ~test] (if (nil? value#) ~else (let [~pattern value#] ~then))))))

(defmacro when-some
  "Like when-let, but false counts as a value: only nil does not."
  [binding & body]
  `(if-some ~binding (do ~@body)))

(defmacro when-first
  "(when-first [pattern xs] body ...) evaluates the body with the first item, if there is one."
  [binding & body]
  (let [[pattern xs] (%one-binding binding)]
    `(when-let [[~pattern] (seq ~xs)] ~@body)))

(defmacro condp
  "(condp test x option value ... default?) is the value after the first option for which
  (test option x) is true. With option :>> f, it is f of the test's result."
  [test x & clauses]
  (let [f (gensym) value (gensym)
        choose (fn choose [[option result then :as clauses]]
                 (cond (empty? clauses) `(%no-match ~value)
                       (empty? (rest clauses)) option
                       (= result :>>)
                       `(if-let [found# (~f ~option ~value)] (~then found#) ~(choose (drop 3 clauses)))
                       :else `(if (~f ~option ~value) ~result ~(choose (drop 2 clauses)))))]
    `(let [~f ~test ~value ~x] ~(choose clauses))))

(defmacro dotimes
  "(dotimes [i n] body ...) runs the body with i from 0 up to n."
  [binding & body]
  (let [[index n] (%one-binding binding)]
    `(doseq [~index (range (long ~n))] ~@body)))

(defmacro while
  "Runs the body for as long as the test is true."
  [test & body]
  `(loop [] (when ~test ~@body (recur))))

(defmacro doto
  "Gives x to each form as its first argument, and then returns x."
  [x & forms]
  (let [value (gensym)]
    `(let [~value ~x] ~@(map (fn [form] `(-> ~value ~form)) forms) ~value)))

(defmacro as->
  "Binds the name to x, and then to the value of each form in turn."
  [x name & forms]
  `(let [~name ~x ~@(interleave (repeat name) (butlast forms))] ~(if forms (last forms) name)))

(defn %thread-if [arrow x clauses]
  (let [value (gensym)
        step (fn [[test form]] `(if ~test (~arrow ~value ~form) ~value))]
    (assert (even? (count clauses)) "each test needs a form")
    `(as-> ~x ~value ~@(map step (partition 2 clauses)))))

(defmacro cond->
  "Like ->, but each form follows a test, and is skipped if that is false."
  [x & clauses]
  (%thread-if `-> x clauses))

(defmacro cond->>
  "Like ->>, but each form follows a test, and is skipped if that is false."
  [x & clauses]
  (%thread-if `->> x clauses))

(defn %thread-some [arrow x forms]
  (let [value (gensym)]
    `(as-> ~x ~value ~@(map (fn [form] `(if (nil? ~value) nil (~arrow ~value ~form))) forms))))

(defmacro some->
  "Like ->, but stops at the first nil."
  [x & forms]
  (%thread-some `-> x forms))

(defmacro some->>
  "Like ->>, but stops at the first nil."
  [x & forms]
  (%thread-some `->> x forms))

(defmacro assert
  "Raises an error, with the message if there is one, unless the test is true."
  ([test] `(if ~test nil (%assertion-failed '~test)))
  ([test message] `(if ~test nil (%assertion-failed '~test ~message))))

(defmacro time
  "Evaluates a form, prints how long that took, and gives its value."
  [form]
  `(let [start# (%milliseconds) value# ~form]
     (prn (format "Elapsed time: %f msecs" (- (%milliseconds) start#)))
     value#))
