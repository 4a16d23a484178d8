;; A time series: a hidden level that drifts back towards zero, read with noise. A Kalman filter,
;; written as a reduce, integrates the levels out, and NUTS differentiates through it.
;; The readings are synthetic, made with persistence 0.9, drift 0.5 and noise 0.3.
;;
;;   lambeth infer programs/time-series.clj -a nuts

(def readings
  [-0.02 0.11 0.14 0.8 -0.22 0.59 -0.14 0.22 -0.45 -0.13 -0.41 -1.07 -1.96 -1.54 -0.41 -1.14
   -1.13 -1.52 -1.61 -1.83 -1.65 -1.26 -1.2 -1.12 -1.68 -1.96 -1.31 -0.85 -1.33 -0.85 -1.49 -2.0
   -3.06 -1.96 -3.15 -3.25 -2.68 -2.38 -2.54 -3.26 -2.96 -3.26 -2.96 -2.11 -3.4 -3.55 -2.21 -3.11
   -2.19 -3.59 -3.6 -4.15 -4.7 -3.03 -3.41 -3.9 -3.44 -3.46 -2.86 -1.35 -2.02 -1.83 -1.87 -2.01
   -1.95 -2.13 -2.26 -2.18 -2.43 -2.19 -2.01 -2.74 -2.46 -2.5 -2.71 -2.62 -2.91 -2.66 -2.41 -3.01])

(defquery time-series []
  (let [persistence (sample (uniform-continuous 0 1))
        drift (sample (gamma 2 4))
        noise (sample (gamma 2 4))
        step (fn [[level doubt] reading]
               (let [variance (+ doubt (* noise noise))
                     trust (/ doubt variance)]
                 (observe (normal level (sqrt variance)) reading)
                 [(* persistence (+ level (* trust (- reading level))))
                  (+ (* persistence persistence (- 1 trust) doubt) (* drift drift))]))
        [forecast _] (reduce step [0.0 (* drift drift)] readings)]
    {:persistence persistence :drift drift :noise noise :forecast forecast}))
