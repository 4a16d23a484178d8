;; Writes printed.txt from expressions.clj. Run it in this folder, with tools.cli on the class path:
;; clojure record.clj
(require '[clojure.string :as string] '[clojure.set :as set] '[clojure.walk :as walk]
         '[clojure.pprint :as pprint] '[clojure.test :as test] 'clojure.edn)

(spit "printed.txt"
      (with-out-str
        (doseq [line (string/split-lines (slurp "expressions.clj"))]
          (println (if (string/starts-with? line ";")
                     line
                     (try (pr-str (load-string line)) (catch Throwable _ "error")))))))
(shutdown-agents)
