;; Functions of functions.

(defn apply
  "Calls f with the arguments, of which the last is a collection of further ones."
  ([f args] (if (identical? f concat) (%concat-all args) (%apply f args)))
  ([f a args] (%apply f a args))
  ([f a b args] (%apply f a b args))
  ([f a b c & more] (%apply f a b c (%spread more))))

(defn %spread [args]
  (if (next args) (cons (first args) (%spread (next args))) (first args)))

(defn identity
  "Its argument."
  [x]
  x)

(defn partial
  "A function that calls f with these arguments, then its own."
  ([f] f)
  ([f a] (fn ([x] (f a x)) ([x y] (f a x y)) ([] (f a)) ([x y & more] (apply f a x y more))))
  ([f a b] (fn ([x] (f a b x)) ([] (f a b)) ([x & more] (apply f a b x more))))
  ([f a b & more] (reduce partial (partial f a b) more)))

(defn comp
  "The composition of functions. The last is called first."
  ([] identity)
  ([f] f)
  ([f g] (fn ([x] (f (g x))) ([] (f (g))) ([x & more] (f (apply g x more)))))
  ([f g & more] (reduce comp (comp f g) more)))

(defn constantly
  "A function that takes any arguments and gives x."
  [x]
  (fn [& _] x))

(defn complement
  "A function that is true where f is false."
  [f]
  (fn ([x] (not (f x))) ([] (not (f))) ([x y] (not (f x y))) ([x y & more] (not (apply f x y more)))))

(defn juxt
  "A function that gives the vector of what each of these functions gives."
  ([f] (fn ([x] [(f x)]) ([] [(f)]) ([x & more] [(apply f x more)])))
  ([f g] (fn ([x] [(f x) (g x)]) ([] [(f) (g)]) ([x & more] [(apply f x more) (apply g x more)])))
  ([f g & more] (fn [& args] (mapv (fn [h] (apply h args)) (list* f g more)))))

(defn fnil
  "A function like f, but with defaults in place of its first arguments when they are nil."
  ([f a]
   (fn ([x] (f (if (nil? x) a x)))
       ([x y] (f (if (nil? x) a x) y))
       ([x y & more] (apply f (if (nil? x) a x) y more))))
  ([f a b] (fn [x y & more] (apply f (if (nil? x) a x) (if (nil? y) b y) more)))
  ([f a b c] (fn [x y z & more] (apply (fnil f a b) x y (if (nil? z) c z) more))))

(defn every-pred
  "A function that says whether all its arguments pass all these tests."
  [& tests]
  (fn [& xs] (every? (fn [test] (every? test xs)) tests)))

(defn some-fn
  "A function that gives the first true value of any of these functions for any of its arguments."
  [& fs]
  (fn [& xs] (reduce (fn [_ [f x]] (let [y (f x)] (if y (reduced y) y))) nil (for [f fs x xs] [f x]))))

(defn comparator
  "A function like compare, from a test like <."
  [before?]
  (fn [x y] (cond (before? x y) -1 (before? y x) 1 :else 0)))

(defn trampoline
  "Calls f, and then what it returns for as long as that is a function."
  [f & args]
  (loop [result (apply f args)]
    (if (fn? result) (recur (result)) result)))

(defn memoize
  "A function that remembers what f gave for any arguments. If f is random, each run starts afresh."
  [f]
  (let [table (atom {})]
    (fn [& args]
      (let [known (%cached table f args)]
        (if (%missing? known) (%cache table f args (apply f args)) known)))))

(defmacro memfn
  "(memfn method argument ...) is a function that calls a method of its first argument."
  [method & arguments]
  `(fn [target# ~@arguments] (. target# ~method ~@arguments)))
