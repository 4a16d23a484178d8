;; Each line is one expression. printed.txt has what Clojure prints for it, on the same line number.
;; Numbers
(+)
(+ 1 2.0)
(str (+ 1/2 1/2))
(- 5)
(- 0.0)
(* 2 1/3)
(/ 6 4)
(/ 6 3)
(/ 1 3.0)
(/ 2)
(/ 1.0 0.0)
(/ 0.0 0.0)
(/ 1 0)
(+ 0.1 0.2)
(+ 1 nil)
(+ "a" "b")
(* 1e200 1e200)
[1e7 9999999.0 1e-3 9.99e-4 1.0E10 123456789.125 -1e-7 1e21 100.0]
[1. 0x1F 017 2r101 36rZ -3/6 +4]
[(quot 7 2) (quot -7 2) (quot 7 -2) (quot -7 -2)]
[(rem 7 2) (rem -7 2) (rem 7 -2) (rem -7 -2)]
[(mod 7 2) (mod -7 2) (mod 7 -2) (mod -7 -2)]
[(quot 7.5 2) (rem 7.5 2) (mod -7.5 2) (quot -0.5 2) (rem -7.5 2)]
[(rem 7/2 2) (mod -7/2 2)]
(quot 1 0)
(mod 1 0)
(rem 1.0 0)
[(int 2.9) (int -2.9) (long 7/2) (int \a) (int ##NaN)]
(int "1")
(int ##Inf)
[(double 1/4) (double 3) (float 0.5)]
(double nil)
[(max 1 2.0) (max 2 1.0) (min 1/2 0.75) (max 1 ##NaN 3) (min 3)]
[(inc 1.5) (dec 1/2) (inc' 1) (+' 1 2) (-' 1 2) (*' 2 3)]
[(= 1 1.0) (== 1 1.0) (= 1/2 0.5) (== 1/2 0.5) (= 0.0 -0.0) (= true 1)]
[(< 1 2 3) (< 1 3 2) (<= 1 1 2) (> 3 2 1) (>= 1 2) (< 1)]
(< "a" "b")
[(even? 0) (odd? -3) (even? -3) (zero? 0.0) (pos? 1/2) (neg? -0.0)]
(even? 2.0)
[(integer? 1) (integer? 1.0) (float? 1.0) (ratio? 1/2) (rational? 0.5) (number? "1") (nat-int? 0) (pos-int? 0)]
[(int (numerator 6/4)) (int (denominator 6/4)) (rationalize 0.125) (rationalize 1.1)]
[(bit-and 12 10) (bit-or 12 10) (bit-xor 12 10) (bit-not 0) (bit-and-not 12 10)]
[(bit-shift-left 1 10) (bit-shift-left 1 63) (bit-shift-right -16 2) (unsigned-bit-shift-right -1 60)]
[(bit-test 5 2) (bit-set 0 3) (bit-clear 15 0) (bit-flip 5 1)]
(str (reduce *' (range 1 26)))
[(parse-long "42") (parse-long "4.2") (parse-double "1e3") (parse-double "x") (parse-boolean "true")]
[(NaN? ##NaN) (infinite? ##-Inf) (abs -3) (abs -1/2) (abs -0.0)]
[(compare 1 2) (compare 2.0 2) (compare nil 1) (compare "a" "c") (compare "ab" "a") (compare :b :a) (compare false true)]
[(compare [1 2] [1 3]) (compare [2] [1 1]) (compare \a \b) (compare 'a 'a) (compare nil nil)]
(compare 1 "a")
[(boolean 0) (boolean nil) (not 0) (true? 1) (false? nil) (some? false) (nil? ())]
;; Java's statics
[(Math/abs -2) (Math/abs -2.5) (Math/round 2.5) (Math/round -2.5) (Math/floor -0.5) (Math/ceil 1.2) (Math/rint 2.5)]
[(Math/sqrt 2) (Math/sqrt -1) (Math/pow 2 10) (Math/exp 0) (Math/log 0) (Math/log10 1000) (Math/cbrt 27)]
[Math/PI Math/E (Math/atan2 1 1) (Math/hypot 3 4) (Math/signum -2.0) (Math/toDegrees Math/PI) (Math/max 1 2)]
[(Math/floorDiv -7 2) (Math/floorMod -7 2) (java.lang.Math/sqrt 4) (. Math sqrt 9) (. Math PI) (. Math (pow 2 2))]
(Math/PI)
[Double/POSITIVE_INFINITY Double/NEGATIVE_INFINITY Double/NaN Double/MAX_VALUE Long/MAX_VALUE Integer/MIN_VALUE]
(/ Double/MIN_VALUE 2)
[(Double/isNaN Double/NaN) (Double/isInfinite 1.0) (Double/parseDouble " 1.5 ") (Float/parseFloat "2.5") (Integer/parseInt "-12") (Long/parseLong "ff" 16)]
(try (Integer/parseInt "1.5") (catch NumberFormatException e (.getMessage e)))
[(Integer/toBinaryString 10) (Integer/toHexString 255) (Long/toString 35 36) (Integer. "7") (Double. "7")]
[(Character/isDigit \1) (Character/isLetter \1) (Character/toUpperCase \a) (Character/isWhitespace \space)]
[(.toString 12) (.toUpperCase "ab") (.length "abc") (.substring "hello" 1 3) (.charAt "abc" 1) (.trim " a ")]
[(.indexOf [1 2 3] 3) (.indexOf [1 2] 5) (.indexOf "hello" "l") (.lastIndexOf [1 2 1] 1) (.contains "abc" "bc") (.contains [1] 2)]
[(.startsWith "abc" "ab") (.endsWith "abc" "b") (.replace "aba" "a" "c") (.replaceAll "a1b22" "\\d+" "-") (.equals 1 1)]
(.. " ab " trim toUpperCase (substring 1))
(.toString (BigInteger. 1 (.digest (java.security.MessageDigest/getInstance "MD5") (.getBytes "abc"))) 16)
[(class 1) (class 1.0) (class "a") (class :a) (class 1/2) (class []) (class nil) (type true) (class '(1)) (class {}) (class #{}) (class \a) (class 'a)]
[(instance? Number 1/2) (instance? String "a") (instance? Long 1.0) (instance? clojure.lang.IFn :a) (instance? java.util.Map {})]
[(= (class 1) Long) (= (type 1.0) java.lang.Double) (isa? Long Number) (isa? String Number)]
;; Printing and strings
(str)
(str nil 1 2.5 1/2 :a 'b \c "d" true)
(str [1 "a" \b nil] {:a "b"} '(1 2) #{1})
(str ##Inf ##-Inf ##NaN [##Inf] 1e10)
(str #"a\d")
(pr-str "a\nb\t\"c\"\\" \newline \space \a nil)
(print-str "a" \b ["c" \d] nil {:e "f"})
(with-out-str (println 1 "a") (prn "b") (print 'c) (pr \d) (newline) (printf "%d!" 5))
(with-out-str (println))
[(prn-str 1 2) (println-str "a")]
(binding [*print-length* 3] (pr-str (range) [1 2 3 4] [1 2 3]))
['a/b :a/b ''a '(quote a) () '(()) [[]] {} #{}]
(format "%d|%5d|%-5d|%05d|%,d|%+d|%(d" 1 2 3 -4 1234567 5 -6)
(format "%f|%.2f|%8.3f|%-8.1f|%08.2f|%,.1f|%.0f" 1.5 0.125 3.14159 2.25 -1.5 12345.67 2.5)
(format "%.2f %.1f %.2f %.3f" 1.005 0.05 -0.001 1e10)
(format "%e|%.2e|%.1E|%e" 12345.678 0.00012345 9.99 0.0)
(format "%g|%.3g|%g|%.2g" 12345.678 0.00012345 1e-7 99.9)
(format "%s|%10s|%-4s|%.2s|%S|%s|%s" :a "b" "c" "xyz" "up" nil [1 "a"])
(format "%x|%X|%o|%04x|%#x|%x" 255 255 8 10 255 -1)
(format "%b|%b|%b|%c|%%|%n" nil 0 false \a)
(format "%2$s %1$s %s" "a" "b")
(format "%f %.1f %5.1f" ##NaN ##Inf ##-Inf)
(format "%d" 1.5)
(format "%s")
[(subs "hello" 1) (subs "hello" 1 3) (subs "" 0)]
(subs "hello" 4 9)
[(name :a/b) (namespace :a/b) (namespace :a) (name 'x) (name "s") (keyword "a") (keyword "a" "b") (keyword 'c) (keyword nil) (symbol "a" "b") (symbol :k)]
[(char 97) (seq "ab") (count "héllo") (first "") (nth "abc" 1) (get "abc" 5) (reverse "ab") (apply str (reverse "abc"))]
[(re-find #"\d+" "ab12c345") (re-find #"(\w)(\d)?" "a") (re-find #"x" "a") (re-matches #"a+" "aab") (re-matches #"(a)(b)" "ab")]
[(re-seq #"\d" "1a2") (re-seq #"x" "a") (re-seq #"(\w)=(\d)" "a=1 b=2") (re-pattern "a.b")]
[(re-find #"(?i)AB" "ab") (re-find #"\p{Alpha}+" "12ab") (re-find #"[\p{Digit}x]+" "ax12") (re-find #"(?<y>\d)\k<y>" "122") (re-find #"\Qa.b\E" "axb a.b") (re-find #"\w+" "é")]
[(read-string "(+ 1 2)") (read-string "{:a [1 2.5 \"s\"]} ignored") (read-string "1/2") (read-string "nil")]
(read-string "")
(read-string "(1 2")
[(clojure.edn/read-string "#{1}") (clojure.edn/read-string "") (clojure.edn/read-string {:eof :end} " ")]
(with-in-str "a\nb" [(read-line) (read-line) (read-line)])
(with-in-str "1 [2]" [(read) (read) (read *in* false :end)])
(with-open [r (java.io.BufferedReader. (java.io.StringReader. "a\nb\n"))] (vec (line-seq r)))
(let [w (java.io.StringWriter.)] (.write w "a") (binding [*out* w] (print 1)) (str w))
(eval '(let [x 2] (* x x)))
(load-string "(def loaded 3) (inc loaded)")
;; clojure.string
[(string/join [1 2]) (string/join ", " [1 nil :a]) (string/join \- "abc") (string/join "," [])]
[(string/split "a,b,,c,," #",") (string/split "a b c" #" " 2) (string/split "a,," #"," -1) (string/split "" #",") (string/split ",a" #",")]
[(string/split "abc" #"") (string/split "a1b" #"(\d)") (string/split " a  b" #"\s+") (string/split "," #",")]
(string/split-lines "a\r\nb\n\nc\n")
[(string/trim " a ") (string/triml " a ") (string/trimr " a ") (string/trim-newline "a\r\n") (string/blank? " ") (string/blank? nil)]
[(string/upper-case "aB") (string/lower-case "aB") (string/capitalize "hELLO x") (string/reverse "abc")]
[(string/includes? "abc" "b") (string/starts-with? "abc" "b") (string/ends-with? "abc" "c") (string/index-of "abab" "b" 2) (string/index-of "a" "x") (string/last-index-of "abab" \a)]
[(string/replace "a.b.c" "." "-") (string/replace "aba" \a \c) (string/replace "a1b22" #"\d+" "<$0>") (string/replace "ab" #"(a)(b)" "$2$1\\$")]
[(string/replace "a1b2" #"\d" #(str (inc (parse-long %)))) (string/replace-first "aa" "a" "b") (string/replace-first "a1b2" #"(\d)" second) (string/replace "ab" #"." {"a" "1" "b" "2"})]
(string/escape "a<b" {\< "&lt;"})
;; Sequences
[(first nil) (rest nil) (next [1]) (second [1]) (last []) (butlast [1]) (butlast [1 2 3]) (ffirst [[1]]) (nnext [1 2 3]) (fnext [1 2]) (nfirst [[1 2]])]
[(range 3) (range 1 10 4) (range 3 0 -1) (range 0) (range 0 1 0.25) (range 0.5 2) (range 0 1 1/3) (take 2 (range 1 5 0))]
(range 0 1 0.1)
[(take 2 [1 2 3]) (take 0 [1]) (take -1 [1]) (take 5 nil) (take 1.5 [1 2 3]) (take 2 "abc") (take 1 {:a 1})]
[(drop 2 [1 2 3]) (drop 5 [1]) (drop -1 [1]) (drop 1 nil) (drop 1.5 [1 2 3]) (take 2 (drop 100 (range)))]
[(take-last 2 [1 2 3]) (take-last 0 [1]) (take-last 5 (map inc [1])) (drop-last [1 2 3]) (drop-last 2 [1 2 3]) (take 2 (drop-last 3 (range)))]
[(take-nth 2 (range 7)) (nthrest [1 2 3] 1) (nthrest [1] 0) (nthnext [1 2] 2) (split-at 1 [1 2 3])]
[(take-while neg? [-1 0 -1]) (drop-while neg? [-1 0 -1]) (split-with odd? [1 3 4 5]) (drop-while odd? [])]
[(concat) (concat nil) (concat [1] '(2) nil "a" {:b 1}) (take 3 (concat [1] (range)))]
(take 5 (apply concat (map list (range 100))))
(take 5 (apply concat (map list (range))))
[(cons 1 nil) (cons 1 [2]) (conj nil 1) (conj '(1) 2 3) (conj [1] 2 3) (conj (map inc [1]) 0) (conj) (list* 1 2 [3]) (list* nil)]
[(repeat 3 :a) (repeat -1 :a) (repeat 2.5 :a) (take 2 (repeat nil)) (take 5 (cycle [1 2])) (cycle []) (take 4 (iterate #(* 2 %) 1))]
[(repeatedly 2 (constantly 1)) (take 2 (repeatedly list))]
[(reverse nil) (reverse [1 2]) (rseq [1 2]) (rseq []) (interleave [1 2] [:a :b :c]) (interleave) (interpose 0 [1 2 3]) (interpose 0 [])]
[(partition 2 (range 5)) (partition 2 1 [1 2 3]) (partition 2 3 (range 8)) (partition 3 3 [:p] (range 4)) (partition 3 1 [] [1 2 3])]
[(partition-all 2 (range 5)) (partition-all 3 2 (range 5)) (partition-all 1 3 (range 5)) (take 2 (partition 2 (range)))]
[(partition-by odd? [1 3 2 4 5]) (partition-by identity [1 1.0 true]) (take 2 (partition-by #(quot % 3) (range)))]
[(distinct [1 2 1 1.0 true]) (dedupe [1 1 2 1]) (distinct? 1 2 1) (take 2 (distinct (range)))]
[(flatten [1 [2 '(3 [])] "ab" {:a [1]} nil]) (flatten 1) (flatten nil)]
[(map + [1 2] [10 20 30]) (map vector "ab" (range)) (map inc nil) (map + [1] [2] [3] [4] [5]) (mapv :a [{:a 1} {}]) (map {:a 1} [:a :b])]
[(map-indexed vector [:a :b]) (keep #(when (odd? %) (* % %)) (range 5)) (keep identity [false nil]) (keep-indexed #(when (odd? %1) %2) "abcd")]
[(mapcat reverse [[1 2] [3]]) (mapcat list [1 2] [3 4]) (take 3 (mapcat #(list % %) (range))) (pmap inc [1 2])]
[(filter odd? (range 5)) (filterv even? [1 2]) (remove nil? [1 nil false]) (filter #{2} [1 2])]
[(reduce + []) (reduce + [1]) (reduce + 1 []) (reduce conj [] "ab") (reduce #(if (> %2 2) (reduced %1) (+ %1 %2)) (range))]
[(reductions + [1 2 3]) (reductions + 10 [1]) (reductions + []) (take 3 (reductions + (range))) (reductions #(if (> %2 1) (reduced :stop) %2) 0 [1 2 3])]
[(some even? [1 3]) (some #{2} [1 2]) (every? odd? []) (every? odd? [1 2]) (not-any? odd? [2]) (not-every? odd? [1])]
[(sort [3 1.5 1/2]) (sort > [1 3 2]) (sort ["b" "A" "a"]) (sort [:b :a/z :a]) (sort [[2] [1 2] [1 1]]) (sort [1 nil]) (sort nil) (sort "cab")]
(sort [1 "a"])
(sort [{:a 1} {:a 2}])
[(sort-by count ["bb" "a" "cc" "d"]) (sort-by first > [[1 :a] [2 :b] [1 :c]]) (sort-by val {:a 2 :b 1}) (sort-by (juxt :a :b) [{:a 1 :b 2} {:a 1 :b 1}])]
[(sort #(compare %2 %1) [1 3 2]) (sort (comparator <) [2 1]) (sort-by - #(< %1 %2) [1 2 3]) (sort #(- %1 %2) []) (sort >= [1 2])]
[(max-key count "a" "bb" "cc") (min-key count "a" "b" "cc") (apply max-key val {:a 1 :b 2}) (max-key :x 1)]
[(nth [1 2] 1) (nth '(1 2) 5 :none) (nth nil 0) (nth (range) 100) (nth [1 2] 1.0) (nth (map inc [1]) 0)]
(nth [1] 1)
(nth {:a 1} 0)
[(count nil) (count (range 5)) (count {:a 1}) (count (filter odd? (range 9))) (bounded-count 3 (range)) (empty? "") (not-empty []) (not-empty [1]) (seq {})]
[(doall (map inc [1 2])) (dorun (map inc [1])) (run! inc [1]) (doall [1]) (doall nil)]
(tree-seq sequential? seq [1 [2 [3]] 4])
(take 6 ((fn fibs [a b] (lazy-seq (cons a (fibs b (+ a b))))) 0 1))
(take 3 (lazy-cat [1] [2 3] (throw (Exception. "too far"))))
(for [x (range 4) y (range x) :let [z (* x y)] :when (odd? x) :while (< y 2)] [x y z])
(for [[k v] {:a 1 :b 2}] [v k])
(with-out-str (doseq [x [1 2] y "ab" :when (odd? x)] (print x y)) (dotimes [i 2] (print i)))
[(replace {1 :a} [1 2]) (replace [:a :b] '(1 0 5))]
[(= [1 2] '(1 2) (range 1 3) (map inc [0 1])) (= [] ()) (= [] nil) (= [1] [1.0]) (= {:a [1]} {:a '(1)}) (= #{1} [1]) (not= 1 2)]
[(seq? [1]) (seq? (map inc [])) (list? '(1)) (list? [1]) (coll? "a") (sequential? #{}) (associative? []) (counted? [1]) (seqable? nil) (vector? (first {:a 1}))]
[(fn? inc) (fn? :a) (ifn? :a) (ifn? 1) (keyword? :a) (symbol? 'a) (string? \a) (char? \a) (boolean? nil) (set? #{}) (map? [])]
;; Vectors, maps and sets
[(vec nil) (vec "ab") (vector) (vec {:a 1}) (peek [1 2]) (pop [1 2]) (peek '(1 2)) (pop '(1 2)) (peek nil) (pop nil) ([1 2] 0)]
(pop [])
[(subvec [1 2 3] 1) (subvec [1 2 3] 1 2) (subvec [1] 1) (conj (subvec [1 2 3] 0 1) 9)]
(subvec [1 2] 1 3)
[(assoc [1 2] 0 :a 2 :b) (assoc nil :a 1) (update [1 2] 1 inc) (get [1] 1) (get [1] -1 :d) (get nil :a) (get 5 :a) (get #{1} 1)]
(assoc [1] 3 :a)
[(into [] '(1 2)) (into '(1) [2 3]) (into {} [[:a 1] [:b 2]]) (into {:a 1} {:a 2}) (into #{} [1 1]) (into nil [1 2]) (into [1] nil) (into {} [nil {:a 1}]) (into)]
[(keys {:a 1 :b 2}) (vals {:a 1 :b 2}) (keys {}) (vals nil) (key (first {:a 1})) (val (first {:a 1})) (keys (filter (comp odd? val) {:a 1 :b 2}))]
[(contains? {:a nil} :a) (contains? [5] 0) (contains? [5] 5) (contains? #{nil} nil) (contains? nil 1) (find {:a nil} :a) (find {} :a)]
(contains? '(1) 1)
[(get-in {:a [{:b 1}]} [:a 0 :b]) (get-in {:a nil} [:a] :d) (get-in {:a 1} [:x :y] :d) (get-in {:a 1} [])]
[(assoc-in {} [:a :b] 1) (assoc-in [[1 2]] [0 1] :x) (update-in {:a {:b 1}} [:a :b] + 1 2) (update-in {} [:a] (fnil conj []) 1) (update {} :a (fnil + 0) 1 2 3 4)]
[(dissoc {:a 1 :b 2} :a :c) (dissoc nil :a) (select-keys {:a 1 :b 2} [:b :c]) (select-keys nil [:a]) (select-keys [:x :y] [1])]
[(merge) (merge nil) (merge {:a 1} nil {:a 2 :b 3}) (merge nil {:a 1}) (merge-with + {:a 1} {:a 2 :b 1} nil {:a 3}) (merge-with +)]
[(zipmap [:a :b] (range)) (zipmap [] []) (frequencies "aba") (frequencies [1 1.0 true 1]) (group-by odd? (range 5)) (group-by count [])]
[(reduce-kv (fn [m k v] (assoc m v k)) {} {:a 1}) (reduce-kv (fn [s i x] (+ s (* i x))) 0 [5 6 7]) (update-vals {:a 1} inc) (update-keys {:a 1} name)]
[(:a {:a 1}) (:b {:a 1} 2) ({:a 1} :a) ({} :a 2) (#{1} 2) (:a nil) (:a [1]) ({[1 2] :v} '(1 2)) ({1 :int} 1.0)]
[(conj {:a 1} [:b 2] {:c 3}) (array-map :a 1 :b 2) (hash-map :a 1) (empty [1]) (empty {:a 1}) (empty '(1)) (empty #{1}) (empty "a")]
[(disj #{1 2} 1 3) (disj nil 1) (set nil) (count (set [1 1.0 true 1])) (hash-set 1 1) (= #{1 2} #{2 1})]
(persistent! (reduce conj! (transient []) (range 3)))
(persistent! (dissoc! (assoc! (transient {}) :a 1 :b 2) :a))
[(sorted-map :c 1 :a 2 :b 3) (assoc (sorted-map 2 :b) 1 :a 2 :c) (dissoc (sorted-map 1 1 2 2) 1) (sorted-map-by > 1 :a 2 :b) (into (sorted-map) {"b" 1 "a" 2})]
[(first (sorted-map 2 :b 1 :a)) (keys (sorted-map 2 :b 1 :a)) (get (sorted-map 1 :a) 1.0) (= (sorted-map 1 2) {1 2}) (rseq (sorted-map 1 2 3 4)) (sorted? (empty (sorted-map))) (map? (sorted-map))]
[(sorted-set 3 1 2) (conj (sorted-set 1) 0) (disj (sorted-set 1 2) 1) (sorted-set-by > 1 2 3) (sorted-set-by #(compare (count %1) (count %2)) "a" "b" "cc") (= (sorted-set 1) #{1})]
[(subseq (sorted-set 1 2 3 4) > 2) (subseq (sorted-map 1 :a 2 :b 3 :c) >= 2 < 3) (rsubseq (sorted-set 1 2 3) <= 2) (subseq (sorted-set 1) > 1)]
(merge-with + (sorted-map :b 1) {:a 1 :b 1})
(sorted-set 1 "a")
(map sort [(set/union #{1} #{2} #{3}) (set/intersection #{1 2} #{2 3}) (set/difference #{1 2 3} #{2}) (set/select odd? #{1 2 3}) (set/union)])
[(set/subset? #{1} #{1 2}) (set/superset? #{1} #{1 2}) (set/map-invert {:a 1}) (set/rename-keys {:a 1 :b 2} {:a :c})]
[(set/project #{{:a 1 :b 2}} [:a]) (set/index #{{:a 1 :b 2}} [:a]) (set/join #{{:a 1 :b 2}} #{{:a 1 :c 3} {:a 2 :c 4}}) (set/rename #{{:a 1}} {:a :b})]
[(walk/postwalk #(if (number? %) (inc %) %) {:a [1 '(2)] 3 #{4}}) (walk/prewalk-replace {:a :b} [:a [:a]]) (walk/keywordize-keys {"a" {"b" 1}}) (walk/stringify-keys {:a 1})]
[(meta (with-meta [1] {:a 1})) (meta [1]) (meta (assoc (with-meta {} {:a 1}) :k 2)) (meta (vary-meta 'x assoc :b 2)) (= (with-meta {:a 1} {:m 1}) {:a 1}) (type (with-meta {} {:type :t}))]
[(meta (with-meta (fn []) {:a 1})) ((with-meta (fn [x] (inc x)) {:a 1}) 1) (meta (with-meta '(1) {:a 1})) (meta (with-meta #{} {:a 1})) (meta (with-meta (map inc [1]) {:a 1}))]
(with-meta 1 {})
(do (defn ^:private documented "Its doc." [] 1) (map (meta #'documented) [:name :doc :private]))
;; Functions, binding and control
[((comp) 1) ((comp inc *) 2 3) ((comp str inc inc) 1) ((partial + 1 2 3) 4) ((juxt inc dec str) 1) ((complement odd?) 1) ((constantly 1) 2 3)]
[((fnil + 1 2) nil nil 3) ((every-pred odd? pos?) 1 3) ((some-fn :a :b) {:b 2}) ((some-fn odd?) 2) (apply + 1 2 [3 4]) (apply max [1]) (identity nil)]
(let [calls (atom 0) f (memoize (fn [x] (swap! calls inc) nil))] [(f 1) (f 1) (f 1.0) @calls])
(letfn [(e? [n] (if (zero? n) true #(o? (dec n)))) (o? [n] (if (zero? n) false #(e? (dec n))))] (trampoline e? 10001))
[((fn ([] 0) ([a] 1) ([a & r] r)) 1 2 3) ((fn [& r] r)) (#(vector %2 %1 %&) 1 2 3)]
((fn [a] a))
((fn [x] {:pre [(pos? x)]} x) -1)
(let [[a [b] & r :as all] [1 [2] 3 4] [c d] "x" [e] nil] [a b r all c d e])
(let [{:keys [a b] :or {b 2} {c :c} :n :strs [s] :as m} {:a 1 :n {:c 3} "s" 4}] [a b c s (count m)])
((fn [x & {:keys [y] :or {y 5}}] [x y]) 1 :y 2)
(let [{:keys [a/b] :c/keys [d] :syms [e]} {:a/b 1 :c/d 2 'e 3}] [b d e])
(let [{a 0 b 1} [5 6]] [a b])
(loop [[x & xs] [1 2 3] total 0] (if x (recur xs (+ total x)) total))
[(if 0 1 2) (if () 1 2) (when false 1) (if-not nil 1 2) (when-not 1 2) (and) (or) (and 1 nil 2) (or false nil) (comment 1)]
[(if-let [x nil] x :no) (if-let [[a] [1]] a) (when-let [x false] 1) (if-some [x false] [x] :no) (when-some [x nil] 1) (when-first [x [7]] x)]
[(cond) (cond false 1 :else 2) (case 2 1 :a (2 3) :b :c) (case 'x x 1 2) (case [1] [1] :v :d) (case nil nil :n :d) (case "z" "a" 1 :d)]
(case 5 1 :a)
[(condp = 2 1 :a 2 :b) (condp < 5 10 :big 1 :small :none) (condp some [1 2] #{2} :>> inc :none) (condp = 1 :default)]
(condp = 3 1 :a)
[(-> 1 inc (- 5) vector) (->> 1 inc (- 5)) (as-> 1 x (inc x) [x x]) (some-> {:a 1} :b inc) (some->> [1] first (- 5)) (cond-> 1 true inc false (* 9)) (cond->> [1] true (map inc))]
(let [a (atom 0)] (while (< @a 3) (swap! a inc)) @(doto a (swap! + 10)))
[(macroexpand-1 '(-> a (b c))) (macroexpand '(not-a-macro 1))]
(do (defmacro unless [test & body] `(if ~test nil (do ~@body))) [(eval '(unless false 1 2)) (macroexpand '(unless a b))])
(let [x 1 xs [2 3]] [`(a ~x ~@xs) `[~@xs] `{:k ~x} `inc `if])
(do (defonce once 1) (defonce once 2) once)
(do (def ^:dynamic *depth* 0) (defn depth [] *depth*) [(binding [*depth* 1] [(depth) (binding [*depth* 2] (set! *depth* 3) (depth)) (depth)]) (depth)])
(do (def fixed 1) (binding [fixed 2] fixed))
(do (defn original [] 1) [(with-redefs [original (fn [] 2)] (original)) (original)])
(do (def root 1) [(alter-var-root #'root + 2) root @#'root (var? #'root) (bound? #'root) (#'inc 1)])
[(resolve 'inc) (resolve 'not-defined) (ns-name *ns*) (str *ns*) ::here]
;; Longer collections, which are stored and walked in other ways
(->> (range 1000) (map #(* % %)) (filter odd?) (take-nth 7) (drop 60) (reduce +))
(->> (range 500) (partition 3 2) (map #(apply + %)) (take-last 3))
(->> (range 300) (map #(mod (* % 37) 11)) frequencies (sort-by (juxt val key)) (take 4))
(->> (range 200) (group-by #(mod % 3)) (map (fn [[k v]] [k (count v) (peek v)])) sort)
(->> (range 200) (interleave (cycle [:a :b])) (drop 395))
(->> (range 200) (map #(quot % 70)) (partition-by identity) (map count))
(->> (range 200) (map #(mod % 90)) distinct count)
(->> (range 200) (interpose :x) (drop-last 396))
(->> (concat (range 100) (map - (range 100)) [:end]) (drop 199))
(let [v (vec (range 5000)) s (subvec v 1000 4500)] [(count s) (s 0) (peek s) (nth (assoc s 5 :x) 5) (peek (conj s :y)) (peek (pop s)) (reduce + s) (first (subvec s 2000))])
(let [v (reduce conj [] (range 2000))] [(take 2 (rseq v)) (last v) (count (nth (iterate pop v) 1990)) (= v (range 2000))])
(let [m (zipmap (range 1000) (range 1000 2000)) n (apply dissoc m (range 0 1000 2))] [(count n) (n 1) (n 2) (reduce + (vals n)) (count (merge m n {:a 1}))])
(let [s (into (sorted-set) (map #(mod (* % 7919) 2003) (range 2003))) t (reduce disj s (range 5 2000))] [(count s) (= (seq s) (range 2003)) t])
(let [m (into (sorted-map-by >) (map (juxt identity -) (range 1500)))] [(first m) (m 700) (last m) (count (dissoc m 3 -1))])
(sort #(compare (mod %1 10) (mod %2 10)) (range 25))
(loop [queue (list 0) seen 0] (if (< seen 500) (recur (concat (rest queue) [(inc seen) seen]) (inc seen)) [(first queue) (count queue)]))
(loop [xs (map inc (range 1000)) total 0] (if (seq xs) (recur (drop 3 xs) (+ total (first xs))) total))
(loop [xs (map inc (range 300)) runs []] (if-let [x (first xs)] (recur (drop-while #(< % (* 3 x)) xs) (conj runs x)) runs))
(let [n (atom 0) xs (map (fn [x] (swap! n inc) x) (iterate inc 0))] [@n (doall (take 3 xs)) @n (nth xs 1) @n (first (drop 5 xs)) @n])
(let [n (atom 0) xs (iterate (fn [x] (swap! n inc) (inc x)) 0)] [(first xs) @n (nth xs 3) @n])
(apply map vector (partition 3 (range 9)))
(reduce (fn [m [k v]] (update m k (fnil conj []) v)) {} [[:a 1] [:b 2] [:a 3]])
(let [xs [1.5 2.5 4.0] mean (/ (reduce + xs) (count xs))] [mean (/ (reduce + (map #(Math/pow (- % mean) 2) xs)) (dec (count xs)))])
;; State
(let [a (atom 1)] [(swap! a + 1 2) (reset! a 0) (swap-vals! a inc) (reset-vals! a 5) (compare-and-set! a 4 0) (compare-and-set! a 5 6) @a])
(let [a (atom 1 :validator pos?)] [(try (reset! a -1) (catch Exception e :refused)) @a])
(let [a (atom 1) seen (atom [])] (add-watch a :w (fn [k _ old new] (swap! seen conj [k old new]))) (swap! a inc) (remove-watch a :w) (swap! a inc) @seen)
(let [r (ref 1)] (dosync (alter r inc) (ref-set r (inc @r)) (commute r * 3)) @r)
(let [v (volatile! 1)] (vswap! v + 2) [@v (vreset! v 0)])
(let [n (atom 0) d (delay (swap! n inc))] [(realized? d) @d (force d) (realized? d) (force 5) @(future 1)])
(let [a (int-array 3) b (double-array [1 2])] (aset a 1 5) [(vec a) (alength a) (aget b 1) (seq b) (count a) (nth a 1) (reduce + a) (vec (aclone a))])
[(vec (char-array "ab")) (vec (long-array 3 7)) (vec (object-array 1)) (String. (char-array [\a \b])) (vec (int-array 3 [1]))]
(aget (int-array 1) 1)
;; Exceptions
(try (throw (ex-info "boom" {:a 1})) (catch clojure.lang.ExceptionInfo e [(ex-message e) (ex-data e) (.getMessage e) (str e)]))
(try (/ 1 0) (catch IllegalArgumentException e :wrong) (catch ArithmeticException e (.getMessage e)))
(try (nth [] 0) (catch IndexOutOfBoundsException e :index))
(try (inc nil) (catch NullPointerException e :nil))
(try (slurp "no-such-file") (catch java.io.FileNotFoundException e :missing))
(try (throw (IllegalStateException. "s")) (catch RuntimeException e [(class e) (str e) (ex-data e) (instance? Exception e)]))
(try (try (assert (= 1 2) "why") (catch Exception e :exception)) (catch AssertionError e (ex-message e)))
(try (throw (new Exception "outer" (Exception. "inner"))) (catch Throwable e (ex-message (ex-cause e))))
(with-out-str (try (print 1) (throw (Exception.)) (catch Exception e (print (ex-message e))) (finally (print 3))))
(throw (Exception. "uncaught"))
(throw 1)
;; Records, protocols and multimethods
(defprotocol Shape "Shapes." (area [s]) (scaled [s] [s k] "Bigger."))
(defrecord Rect [w h] Shape (area [_] (* w h)) (scaled [s] (scaled s 2)) (scaled [s k] (Rect. (* k w) (* k h))))
(let [r (->Rect 2 3)] [r (area r) (scaled r) (:w r) (.h r) (.-w r) (.area r) (keys r) (record? r) (map? r) (class r) (instance? Rect r)])
(let [r (Rect. 2 3)] [(assoc r :w 5 :c 1) (area (update r :w inc)) (dissoc r :w) (dissoc (assoc r :c 1) :c) (into {} r) (merge r {:h 0})])
[(= (Rect. 1 2) (->Rect 1 2)) (= (Rect. 1 2) {:w 1 :h 2}) (= {:w 1 :h 2} (Rect. 1 2)) (map->Rect {:w 1 :z 2}) (count (set [(Rect. 1 2) (new Rect 1 2)])) (let [{:keys [w]} (Rect. 1 2)] w)]
(->Rect 1)
(do (extend-protocol Shape Number (area [n] n) nil (area [_] 0) String (area [s] (count s)) (scaled ([s] s) ([s k] k))) [(area 2.5) (area nil) (area "abc") (scaled "a" 3)])
(area :keyword)
[(satisfies? Shape 1) (satisfies? Shape :a) (satisfies? Shape (Rect. 1 1)) (extends? Shape Rect)]
(do (extend-type clojure.lang.IPersistentVector Shape (area [v] (reduce + (map area v)))) (area [1 (Rect. 2 2) [nil]]))
(do (extend clojure.lang.Symbol Shape {:area (fn [_] :symbolic)}) (area 'a))
(let [k 3 s (reify Shape (area [_] k) Object (toString [_] "mine"))] [(area s) (str s) (satisfies? Shape s)])
(do (deftype Box [v] Shape (area [_] v) (scaled [s k] (if (pos? k) (recur (dec k)) v))) [(area (Box. 4)) (.v (->Box 5)) (scaled (Box. 1) 3) (= (Box. 1) (Box. 1)) (:v (Box. 1))])
(do (defrecord Named [n] Object (toString [_] (str "<" n ">"))) [(str (Named. 1)) (Named. 1)])
(do (defmulti speak "Speaks." :kind) (defmethod speak :dog [_] "woof") (defmethod speak :default [x] (:kind x)) (map speak [{:kind :dog} {:kind :cat}]))
(do (defmulti meet (fn [a b] [a b]) :default :other) (derive ::cat ::animal) (defmethod meet [::animal ::animal] [_ _] :sniff) (defmethod meet [::cat ::cat] [_ _] :hiss) [(meet ::cat ::cat) (meet ::cat ::animal)])
(meet 1 2)
(do (derive ::kitten ::cat) [(isa? ::kitten ::animal) (isa? ::animal ::cat) (parents ::kitten) (sort (ancestors ::kitten)) (sort (descendants ::animal)) (isa? [::cat 1] [::animal 1])])
(do (defmulti kind-of class) (defmethod kind-of Number [_] :number) (defmethod kind-of String [_] :string) (defmethod kind-of nil [_] :nil) (map kind-of [1 2.0 "a" nil]))
(do (derive ::cat ::pet) (defmulti role identity) (defmethod role ::animal [_] 1) (defmethod role ::pet [_] 2) (role ::cat))
(do (prefer-method role ::pet ::animal) [(role ::cat) (count (methods role)) (do (remove-method role ::pet) (role ::cat))])
;; clojure.pprint and clojure.test
(with-out-str (pprint/pprint {:a 1 :b [1 "two"]}))
(with-out-str (pprint/pprint (vec (range 1000 1020))))
(with-out-str (pprint/pprint {:first (vec (range 20)) :second {:inner (vec (range 100 118)) :k 1}}))
(with-out-str (pprint/print-table [{:a 1 :bb "x"} {:a 100 :bb nil}]))
(do (test/deftest passing (test/testing "sums" (test/is (= 2 (+ 1 1))) (test/are [x y] (= x y) 1 1 2 2) (test/is (thrown? ArithmeticException (/ 1 0))))) (test/deftest failing (test/is (= 1 2)) (test/is (nth [] 0)) (test/is (thrown-with-msg? Exception #"a" (throw (Exception. "b"))))) nil)
(let [summary (atom nil)] (with-out-str (binding [test/*test-out* *out*] (reset! summary (test/run-tests)))) (into (sorted-map) @summary))
;; Transducers
(transduce (comp (filter odd?) (map inc) (take 3)) + (range))
[(transduce (map inc) + 10 [1 2]) (transduce (map inc) conj []) (transduce (map inc) (completing - str) 0 [1 2])]
(mapv #(into [] % [1 1 2 3 3 4 1]) [(map inc) (filter odd?) (remove odd?) (keep #(when (odd? %) (- %))) (mapcat range) (replace {1 :a})])
(mapv #(into [] % [1 1 2 3 3 4 1]) [(take 0) (take 2) (take 9) (drop 5) (take-nth 3) (take-while odd?) (drop-while odd?) (random-sample 1)])
(mapv #(into [] % [1 1 2 3 3 4 1]) [(distinct) (dedupe) (interpose :x) (map-indexed vector) (keep-indexed #(when (odd? %1) %2))])
(mapv #(into [] % [1 1 2 3 3 4 1]) [(partition-all 3) (partition-by odd?) (comp (partition-all 2) cat) (comp (partition-by odd?) (take 2)) (comp (take 3) (partition-all 2))])
[(into [] (dedupe) [nil nil false false 1]) (into [] (distinct) [nil nil false 1 1.0]) (into [] (partition-by identity) [nil nil 1]) (into [] (partition-all 2) [])]
[(into {} (map (fn [[k v]] [v k])) {:a 1}) (into () (map inc) [1 2]) (into (sorted-set) cat [[2 1] [1]]) (into [] (comp cat (take 3)) (repeat [1 2]))]
[(sequence (map inc) [1 2]) (sequence (filter odd?) [2]) (sequence (map +) [1 2] [3 4 5]) (take 3 (sequence (comp (mapcat range) (partition-all 2)) (range)))]
[(sequence (comp (take 3) (partition-all 2)) (range)) (sequence nil) (sequence [1]) (eduction (filter odd?) (map inc) (range 5)) (reduce + (eduction (map inc) [1 2]))]
[(transduce (halt-when neg?) conj [1 -2 3]) (transduce (halt-when neg? conj) conj [1 -2 3]) (transduce (halt-when neg?) conj [1])]
(let [twice (take 2)] [(into [] twice (range)) (into [] twice (range))])
(let [sums (fn [f] (let [total (volatile! 0)] (fn ([] (f)) ([r] (f r)) ([r x] (f r (vswap! total + x))))))] (into [] (comp sums (drop 1)) [1 2 3]))
;; Macros that see their call
(do (defmacro called [& _] (list 'quote &form)) (called 1 [x]))
(do (defmacro locals [] (list 'quote (sort (keys &env)))) [(locals) (let [b 1 a 2] (locals)) ((fn [x] (locals)) 1)])
(do (defmacro lined "Doc." ([] (integer? (:line (meta &form)))) ([x] `(list ~@(map (fn [_] (count &form)) x)))) [(lined) (lined [1 2])])
;; Printing one's own types
(do (defrecord Coin [p]) (defmethod print-method Coin [c ^java.io.Writer w] (.write w "<coin ") (print-method (:p c) w) (.write w ">")) [(->Coin "a") {:k (->Coin 1/2)} (print-str (->Coin 1))])
(do (deftype Boxed [x]) (defmethod print-method Boxed [b w] (binding [*out* w] (print "box" (.x b)))) (list (Boxed. 1)))
(do (remove-method print-method Coin) (->Coin 1))
;; Promises and agents
(let [p (promise)] [(realized? p) (deref p 1 :late) (some? (deliver p 1)) (deliver p 2) @p (deref p 1 :late)])
(let [a (agent 1)] (send a + 2) (await a) (send-off a * 5) (await a) @a)
[(pcalls #(+ 1 1) list) (pvalues 1 (inc 1)) @(future-call #(+ 1 2)) ((memfn toUpperCase) "a") ((memfn substring n) "abc" 1)]
[(unchecked-add Long/MAX_VALUE 1) (unchecked-multiply 6364136223846793005 7) (unchecked-subtract 1.5 1) (unchecked-inc 1)]
;; Queues
(let [q (into clojure.lang.PersistentQueue/EMPTY [1 2 3])] [(peek q) (seq (conj (pop q) 4)) (count (pop q)) (= q [1 2 3]) (vec q) (empty? (empty q)) (map inc q)])
(let [q clojure.lang.PersistentQueue/EMPTY] [(peek q) (seq q) (count (pop q)) (peek (conj (pop (conj q 1)) 2)) (last (conj q 1 2))])
(loop [q (conj clojure.lang.PersistentQueue/EMPTY 1) seen []] (if-let [x (peek q)] (recur (into (pop q) (when (< x 6) [(* 2 x) (inc (* 2 x))])) (conj seen x)) seen))
;; More of Java
[(Character/getNumericValue \7) (Character/digit \f 16) (Character/digit \f 10) (String/join "," ["a" "b"]) (Math/ulp 1.0) (System/getProperty "no.such" "x")]
[(str (doto (StringBuilder. "x") (.append "a") (.append 1))) (str (StringBuilder. 9)) (.containsKey {:a 1} :a) (.matches "ab" "a") (seq (.toCharArray "ab")) (.length "abc") (.getParent (java.io.File. "a/b"))]
(do (require 'clojure.math) [(clojure.math/sqrt 4) clojure.math/PI (clojure.math/floor-div -7 2) (clojure.math/to-degrees clojure.math/PI) (clojure.math/round 2.5)])
[(macroexpand '(when a b)) (first (macroexpand '(cond a b))) (requiring-resolve 'clojure.string/join)]
; Command lines
(do (require '[clojure.tools.cli :as cli]) (def specs [["-p" "--port PORT" "Port number" :default 80 :parse-fn #(Integer/parseInt %) :validate [#(< 0 % 65536) "Must be a port" even? "Must be even"]] ["-v" nil "Verbosity" :id :level :default 0 :update-fn inc] ["-f" "--file NAME" "Files" :default [] :assoc-fn #(update %1 %2 conj %3)] [nil "--[no-]daemon" "Detach" :default true] ["-h" "--help"]]) nil)
(do (defn parsed [words & more] (let [found (apply cli/parse-opts words specs more)] [(into (sorted-map) (:options found)) (:arguments found) (:errors found)])) nil)
(parsed [])
(parsed ["-vvvp8080" "a" "--help" "b" "--no-daemon"])
(parsed ["--port=22" "-f" "x" "--file" "y" "--daemon" "-" "--" "-v"])
(parsed ["-p"])
(parsed ["-p" "seven" "-x" "--what"])
(parsed ["-p" "0" "--port" "7"])
(parsed ["-v" "go" "-p" "2"] :in-order true)
(parsed ["-v"] :no-defaults true)
(parsed ["-f" "-v"])
(parsed ["-f" "-v"] :strict true)
(parsed ["--file=" "z"])
(:summary (cli/parse-opts [] specs))
(:summary (cli/parse-opts [] [["-a" "--all" "Everything" :default false] ["-n" nil "Count" :id :n :required "N"]]))
(:summary (cli/parse-opts [] [["-a" "--a A" "One" :default nil] ["-b" "--b B" :default-fn :a] ["-c" "--c=C" "Three" :default 1 :default-desc "one"]]))
(:summary (cli/parse-opts [] []))
(:summary (cli/parse-opts [] specs :summary-fn #(mapv :id %)))
(:options (cli/parse-opts ["-k" "a" "-k" "b"] [["-k" "--key K" :assoc-fn (fn [m k v] (update m k str v))]]))
(:options (cli/parse-opts ["-a" "2"] [["-a" "--a A" :parse-fn read-string] ["-b" "--b B" :default-fn #(* 2 (:a %))]]))
(:errors (cli/parse-opts [] [["-a" "--a A" :missing "Give a"] ["-b" "--b B" :default 1 :missing "Give b"]]))
(:options (cli/parse-opts ["-n" "-3"] [{:id :n :short-opt "-n" :required "N" :parse-fn read-string}]))
(:options (cli/parse-opts ["--no-plot"] [[nil "--no-plot"]]))
(into (sorted-map) (cli/get-default-options specs))
(cli/parse-opts [] [["-a" nil "No id"]])
(cli/parse-opts [] [["-a" "--one"] ["-a" "--two"]])
; Transactions
(let [a (ref 1) b (ref 2)] (try (dosync (alter a + 5) (dosync (ref-set b 0) (commute a inc)) (/ 1 0)) (catch ArithmeticException _ [@a @b])))
(let [a (ref 1)] [(dosync (alter a + 5) (alter a * 2)) @a])
