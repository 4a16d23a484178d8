;; Definitions, bindings and multimethods.

(defmacro defonce
  "Like def, but does nothing if the name already has a value."
  [name value]
  `(do (def ~name) (when-not (bound? (var ~name)) (def ~name ~value))))

(defn %multimethod [table dispatch]
  (fn multimethod
    ([a] ((%chosen-method table (dispatch a)) a))
    ([] ((%chosen-method table (dispatch))))
    ([a b] ((%chosen-method table (dispatch a b)) a b))
    ([a b & more] (apply (%chosen-method table (apply dispatch a b more)) a b more))))

(defmacro defmulti
  "(defmulti name doc? dispatch :default key?) defines a function that calls the method for
  whatever dispatch gives for its arguments."
  [name & forms]
  (let [doc (take-while string? forms)
        [dispatch & {default :default :or {default :default}}] (drop-while map? (drop (count doc) forms))]
    `(def ~name ~@doc (%multimethod (%method-table ~(str name) ~default) ~dispatch))))

(defmacro defmethod
  "(defmethod name dispatch-value [parameters] body ...) gives a multimethod a method."
  [name key & forms]
  `(%add-method ~name ~key (fn ~@forms)))

(defn %with-vars [bindings]
  (assert (and (vector? bindings) (even? (count bindings))) "bindings are a vector of names and values")
  (mapcat (fn [[name value]] [`(var ~name) value]) (partition 2 bindings)))

(defmacro binding
  "(binding [*name* value ...] body ...) gives ^:dynamic definitions other values while the body runs."
  [bindings & body]
  `(let [outer# (%bind ~@(%with-vars bindings))]
     (try ~@body (finally (%unbind outer#)))))

(defmacro set!
  "Gives a ^:dynamic definition a new value, until its binding ends."
  [name value]
  (assert (and (symbol? name) (resolve name)) "set! changes only dynamic definitions; use an atom")
  `(%rebind (var ~name) ~value))

(defmacro with-redefs
  "Like binding, for any definitions of the program's own. It cannot be used in a query."
  [bindings & body]
  `(let [old# (%redefine ~@(%with-vars bindings))]
     (try ~@body (finally (apply %redefine old#)))))

(defn alter-var-root
  "Gives a definition the value (f value args ...), and returns that."
  [definition f & args]
  (%redefine definition (apply f @definition args))
  @definition)

(defn vary-meta
  "An equal value whose metadata is (f metadata args ...)."
  [x f & args]
  (with-meta x (apply f (meta x) args)))

(defn alter-meta!
  "Gives a definition or an atom the metadata (f metadata args ...)."
  [place f & args]
  (reset-meta! place (apply f (meta place) args)))
