;; Running `str` backwards: two unknown strings, joined by a space, gave a known one.
;; There are two places to split it, so each answer has probability one half.
;;
;;   lambeth infer programs/hello-uncertain-world.clj -a ep

(defquery template [text]
  (let [name (sample (any-string))
        job (sample (any-string))
        place (sample (any-string))
        article (sample (categorical {"a" 3 "an" 1}))]
    (condition (= text (str name " is " article " " job " in " place ".")))
    {:name name :job job :place place}))

(defquery hello-uncertain-world []
  (let [a (sample (any-string))
        b (sample (any-string))]
    (condition (= (str a " " b) "Hello Uncertain World"))
    {:a a :b b}))
