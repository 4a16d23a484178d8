;; The Kalman filter (Kalman, "A New Approach to Linear Filtering and Prediction Problems", 1960).

(defn %through
  "The mean and covariance of A x + noise, where x has this mean and covariance."
  [[mean covariance] A noise]
  [(clojure.core.matrix/mmul A mean)
   (clojure.core.matrix/add
     noise (clojure.core.matrix/mmul A covariance (clojure.core.matrix/transpose A)))])

(defn %given
  "The mean and covariance of x, once y = C x + noise has been seen."
  [[mean covariance :as belief] C noise y]
  (let [mmul clojure.core.matrix/mmul
        sub clojure.core.matrix/sub
        [expected spread] (%through belief C noise)
        gain (mmul covariance (clojure.core.matrix/transpose C) (clojure.core.matrix/inverse spread))]
    [(clojure.core.matrix/add mean (mmul gain (sub y expected)))
     (sub covariance (mmul gain C covariance))]))

(defproc LDS
  "A linear dynamical system with its state summed out. It produces the next observation's
  distribution. :mu and :V are the mean and covariance of the state that was last observed."
  [init-mean init-cov obs-matrix obs-cov trans-matrix trans-cov]
  [mu nil V nil]
  (produce [this]
    (apply mvn (%through (%coming-state this) obs-matrix obs-cov)))
  (absorb [this y]
    (apply LDS init-mean init-cov obs-matrix obs-cov trans-matrix trans-cov
           (%given (%coming-state this) obs-matrix obs-cov y))))

(defn %coming-state [{:keys [init-mean init-cov trans-matrix trans-cov mu V]}]
  (if V (%through [mu V] trans-matrix trans-cov) [init-mean init-cov]))
