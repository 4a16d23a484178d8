;; Transducers. The expander turns a call such as (map f), which has no collection, into
;; (%map-transducer f), so the sequence functions themselves carry none of this state.

(defn completing
  "A reducing function like f whose last step is finish, or identity."
  ([f] (completing f identity))
  ([f finish] (fn ([] (f)) ([total] (finish total)) ([total x] (f total x)))))

(defn transduce
  "Like reduce, but each item goes through a transducer, such as (map inc), on its way to f."
  ([transducer f xs] (transduce transducer f (f) xs))
  ([transducer f initial xs]
   (let [f (transducer f)]
     (f (reduce f initial xs)))))

(defn sequence
  "A collection as a sequence, which may be empty, or the lazy one that a transducer makes of it."
  ([xs] (%as-sequence xs))
  ([transducer xs]
   (let [f (transducer conj)]
     (%collect
       (do (%walk [x xs] []
             (let [made (f [] x)]
               (doseq [y (unreduced made)] (%yield y))
               (when-not (reduced? made) (recur)))
             nil)
           (doseq [y (f [])] (%yield y))))))
  ([transducer xs & more]
   (sequence (fn [f] (let [f (transducer f)] (%stepping f (fn [total row] (apply f total row)))))
             (apply map vector xs more))))

(defn eduction
  "(eduction transducer ... xs) is the sequence that the transducers, in turn, make of the items."
  [& arguments]
  (sequence (apply comp (butlast arguments)) (last arguments)))

(defn ensure-reduced
  "A value wrapped by reduced, unless it is already."
  [x]
  (if (reduced? x) x (reduced x)))

(defn %stepping
  "A reducing function that starts and ends as f does."
  [f step]
  (fn ([] (f)) ([total] (f total)) ([total x] (step total x))))

(defn cat
  "The transducer that passes on the items of each collection."
  [f]
  (%stepping f (fn [total xs]
                 (%walk [x xs] [total total]
                   (let [total (f total x)] (if (reduced? total) total (recur total)))
                   total))))

(defn halt-when
  "The transducer that stops at an item that passes a test. The result is then that item, or
  (finish result item)."
  ([halt?] (halt-when halt? nil))
  ([halt? finish]
   (fn [f]
     (fn ([] (f))
         ([total] (if (and (map? total) (contains? total ::halted)) (::halted total) (f total)))
         ([total x]
          (if (halt? x) (reduced {::halted (if finish (finish (f total) x) x)}) (f total x)))))))

(defn %map-transducer [g]
  (fn [f]
    (fn ([] (f))
        ([total] (f total))
        ([total x] (f total (g x)))
        ([total x & more] (f total (apply g x more))))))

(defn %filter-transducer [keep?]
  (fn [f] (%stepping f (fn [total x] (if (keep? x) (f total x) total)))))

(defn %remove-transducer [drop?] (filter (complement drop?)))

(defn %keep-transducer [g] (comp (map g) (filter some?)))

(defn %mapcat-transducer [g] (comp (map g) cat))

(defn %replace-transducer [replacements] (map (fn [x] (get replacements x x))))

(defn %random-sample-transducer [probability] (filter (fn [_] (< (rand) probability))))

(defn %take-while-transducer [keep?]
  (fn [f] (%stepping f (fn [total x] (if (keep? x) (f total x) (reduced total))))))

(defn %counting
  "The transducer whose step is (step f total index item)."
  [step]
  (fn [f]
    (let [index (volatile! -1)]
      (%stepping f (fn [total x] (step f total (vswap! index inc) x))))))

(defn %map-indexed-transducer [g] (%counting (fn [f total i x] (f total (g i x)))))

(defn %keep-indexed-transducer [g] (comp (map-indexed g) (filter some?)))

(defn %take-transducer [n]
  (%counting (fn [f total i x]
               (let [total (if (< i n) (f total x) total)]
                 (if (< (inc i) n) total (ensure-reduced total))))))

(defn %drop-transducer [n] (%counting (fn [f total i x] (if (< i n) total (f total x)))))

(defn %take-nth-transducer [n] (%counting (fn [f total i x] (if (zero? (rem i n)) (f total x) total))))

(defn %interpose-transducer [separator]
  (comp (map-indexed (fn [i x] (if (zero? i) [x] [separator x]))) cat))

(defn %sifting
  "The transducer that keeps an item if (sift state item) gives a new state rather than nil."
  [initial sift]
  (fn [f]
    (let [state (volatile! initial)]
      (%stepping f (fn [total x]
                     (if-let [after (sift @state x)]
                       (do (vreset! state after) (f total x))
                       total))))))

(defn %drop-while-transducer [drop?] (%sifting false (fn [begun x] (or begun (not (drop? x))))))

(defn %distinct-transducer [] (%sifting #{} (fn [seen x] (when-not (contains? seen x) (conj seen x)))))

(defn %dedupe-transducer [] (%sifting [] (fn [before x] (when (not= before [x]) [x]))))

(defn %flushing
  "Like %stepping, but the end first passes on the items that a volatile still holds."
  [f held step]
  (fn ([] (f))
      ([total] (f (if (seq @held) (unreduced (f total (first (reset-vals! held [])))) total)))
      ([total x] (step total x))))

(defn %partition-all-transducer [n]
  (fn [f]
    (let [held (volatile! [])]
      (%flushing f held (fn [total x]
                          (if (< (count (vswap! held conj x)) n)
                            total
                            (f total (first (reset-vals! held [])))))))))

(defn %partition-by-transducer [g]
  (fn [f]
    (let [held (volatile! []) latest (volatile! nil)]
      (%flushing f held (fn [total x]
                          (let [[before now] (reset-vals! latest (g x))
                                total (if (or (empty? @held) (= before now))
                                        total
                                        (f total (first (reset-vals! held []))))]
                            (when-not (reduced? total) (vswap! held conj x))
                            total))))))
