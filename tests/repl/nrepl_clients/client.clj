;; Drives a server through nREPL's own client library, and prints what comes back.
(require '[nrepl.core :as nrepl])

(with-open [connection (nrepl/connect :port (Long/parseLong (System/getenv "PORT")))]
  (let [session (nrepl/client-session (nrepl/client connection 120000))
        ask #(nrepl/combine-responses (nrepl/message session %))]
    (println (ask {:op "eval" :code (str (System/getenv "QUERY") "(posterior coin)")}))
    (println (ask {:op "completions" :prefix "uniform-c"}))
    (let [responses (nrepl/message session {:op "eval" :code (System/getenv "ENDLESS")})]
      (ask {:op "interrupt" :interrupt-id (:id (first responses))})
      (println (nrepl/combine-responses responses)))
    (println "afterwards" (first (:value (ask {:op "eval" :code "(* 6 7)"}))))))
