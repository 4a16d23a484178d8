;; Sales in twelve shops, from rows as maps, with each shop's effect memoised by its name.
;; Result: the typical log rate.
(ns shops
  (:use [anglican core emit runtime]))

(def rows
  (map (fn [[shop hours sales]] {:shop shop :hours hours :sales sales})
       [["s7" 1 2] ["s0" 3 11] ["s1" 1 4] ["s3" 4 7] ["s6" 4 5] ["s6" 1 1] ["s5" 3 5] ["s0" 1 3]
        ["s6" 3 2] ["s3" 2 0] ["s5" 3 7] ["s3" 2 4] ["s0" 3 19] ["s1" 2 6] ["s4" 2 5]
        ["s9" 1 1] ["s9" 1 0] ["s11" 3 7] ["s3" 4 3] ["s10" 4 11] ["s5" 3 6] ["s5" 1 2]
        ["s2" 4 13] ["s0" 4 14] ["s9" 2 4] ["s4" 1 2] ["s7" 1 3] ["s6" 2 3] ["s5" 2 4]
        ["s4" 2 7] ["s1" 2 6] ["s8" 2 1] ["s10" 2 1] ["s8" 1 2] ["s5" 3 8] ["s10" 3 7]
        ["s11" 3 6] ["s5" 4 4] ["s1" 1 7] ["s2" 1 4] ["s7" 1 1] ["s10" 1 1] ["s5" 2 3]
        ["s10" 3 9] ["s1" 1 4] ["s1" 1 5] ["s5" 1 2] ["s2" 4 16] ["s3" 2 1] ["s7" 4 2]
        ["s11" 3 7] ["s9" 4 3] ["s3" 1 0] ["s11" 2 4] ["s0" 4 20] ["s0" 4 15] ["s10" 1 2]
        ["s2" 2 6] ["s9" 4 5] ["s5" 2 1] ["s6" 4 1] ["s6" 1 2] ["s6" 3 3] ["s9" 1 1]
        ["s8" 3 1] ["s6" 3 4] ["s10" 1 2] ["s6" 1 1] ["s1" 1 9] ["s2" 4 11] ["s0" 4 15]
        ["s7" 3 6]]))

(defquery shops []
  (let [typical (sample (normal 0 1))
        spread (sample (gamma 2 4))
        effect (mem (fn [shop] (sample (normal typical spread))))]
    (reduce (fn [_ row]
              (observe (poisson (* (:hours row) (exp (effect (:shop row))))) (:sales row)))
            nil
            rows)
    typical))
