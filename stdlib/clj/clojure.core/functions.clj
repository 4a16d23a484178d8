;; Functions of functions.

(defn apply
  "Calls f with the arguments, of which the last is a collection of further ones."
  ([f args] (%apply f args))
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
