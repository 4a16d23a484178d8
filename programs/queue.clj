;; A simulator that is written in Hy (counter.hy). Customers arrive one a minute, and on a day of
;; 400 they waited 0.9 minutes on average. How long does it take to serve one? In a long queue of
;; this kind the wait is s² / (1 - s) for a service time s, which is 0.9 at s = 0.6.
;;
;;   lambeth infer programs/queue.clj

(require-python '[counter :as counter])

(defquery service-time []
  (let [minutes (sample (uniform-continuous 0.1 1))
        wait (counter/mean-wait (rng) 1 minutes 400)]
    (observe (normal wait 0.1) 0.9)
    minutes))
