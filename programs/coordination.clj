;; Nested inference. Two friends want to meet and cannot talk. Each slightly prefers the pub, and
;; reasons about the other's reasoning; the deeper that goes, the surer they are to choose it.

(defquery meet [depth]
  (let [mine (sample (categorical {:pub 0.6 :cafe 0.4}))]
    (when (pos? depth)
      (observe ((conditional meet) (dec depth)) mine))
    mine))

(defquery coordination []
  (sample ((conditional meet) 6)))
