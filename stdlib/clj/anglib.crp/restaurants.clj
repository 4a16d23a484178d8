(defn crp
  "A function that seats the next customer of a Chinese restaurant, and gives the table's number."
  [alpha]
  (let [restaurant (anglican.emit/%memo-table)]
    (fn []
      (let [process (or (retrieve restaurant) (CRP alpha))
            table (sample (produce process))]
        (store restaurant (absorb process table))
        table))))

(defn DPmem
  "A stochastic memoiser. Each call takes a table of one restaurant, and calls that share a table
  and their arguments share one value of f."
  [alpha f]
  (let [seat (crp alpha)
        dish (mem (fn [table arguments] (apply f arguments)))]
    (fn [& arguments] (dish (seat) arguments))))
