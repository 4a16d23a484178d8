;; Command-line options in GNU's style.

(defn- %option-of
  "An option's description as a map, from a vector of its names, its text and its properties."
  [written]
  (if (map? written)
    written
    (let [[texts properties] (split-with #(or (nil? %) (string? %)) written)
          [short-opt long-form desc] texts
          properties (apply hash-map properties)
          [_ long-opt required] (re-find #"^(--[^ =]+)(?:[ =](.*))?"
                                         (or long-form (:long-opt properties) ""))
          tests (partition-all 2 (:validate properties))
          implied {:id (some-> long-opt (clojure.string/replace #"^--(\[no-\])?" "") keyword)
                   :short-opt short-opt :long-opt long-opt :required required :desc desc
                   :validate-fn (seq (map first tests)) :validate-msg (seq (map second tests))}]
      (merge (into {} (filter val implied)) (dissoc properties :validate :long-opt)))))

(defn- %check-options
  "Throws if some options cannot be told apart."
  [options]
  (when-not (every? :id options)
    (throw (ex-info "an option needs a long name or an :id" {})))
  (when (some #(and (:assoc-fn %) (:update-fn %)) options)
    (throw (ex-info "an option cannot have both :assoc-fn and :update-fn" {})))
  (doseq [[flag uses] (frequencies (mapcat (juxt :short-opt :long-opt) options))]
    (when (and flag (> uses 1))
      (throw (ex-info (str "two options are called " flag) {})))))

(defn- %options-by-flag
  "Each spelling of each option, with the value that it gives if it takes no argument."
  [options]
  (into {} (for [{:keys [short-opt long-opt] :as option} options
                 :let [[_ stem] (re-find #"^--\[no-\](.*)" (or long-opt ""))]
                 [flag value] (if stem
                                [[short-opt true] [(str "--" stem) true] [(str "--no-" stem) false]]
                                [[short-opt true] [long-opt true]])
                 :when flag]
             [flag (assoc option ::switch value)])))

(defn- %flags-in
  "The [flag attached-text] pairs of one word, such as --port=80 or -vp80."
  [word by-flag]
  (if-let [[_ flag text] (re-find #"(?s)^(--[^=]+)(?:=(.*))?" word)]
    [[flag text]]
    (let [flag (subs word 0 2)
          more (not-empty (subs word 2))]
      (if (and more (not (:required (by-flag flag))))
        (cons [flag nil] (%flags-in (str "-" more) by-flag))
        [[flag more]]))))

(defn- %split-words
  "The [flag text] pairs of a command line, and its other words."
  [words by-flag in-order]
  (loop [[word & more :as words] (seq words), given [], others []]
    (cond (nil? words) [given others]
          (= word "--") [given (into others more)]
          (re-find #"^-." word)
          (let [flags (vec (%flags-in word by-flag))
                [flag text] (peek flags)]
            (if (and (nil? text) (:required (by-flag flag)))
              (recur (next more) (conj (into given (pop flags)) [flag (first more)]) others)
              (recur more (into given flags) others)))
          in-order [given (into others words)]
          :else (recur more given (conj others word)))))

(defn- %validation-error
  "The message for the first of an option's tests that a value fails, or nil."
  [{:keys [validate-fn validate-msg]} value written]
  (let [listed #(if (sequential? %) % (when % [%]))]
    (first (for [[test message] (map vector (listed validate-fn)
                                     (concat (listed validate-msg) (repeat nil)))
                 :when (not (try (test value) (catch Throwable _ false)))]
             (str "Failed to validate " (pr-str written)
                  (when message (str ": " (if (string? message) message (message value)))))))))

(defn- %with-value
  "The options so far, and one more value."
  [values {:keys [id assoc-fn update-fn multi]} value]
  (cond (and update-fn multi) (update values id update-fn value)
        update-fn (update values id update-fn)
        :else ((or assoc-fn assoc) values id value)))

(defn- %read-option
  "{:values ...} with one more option, or {:error ...}."
  [values [flag text] by-flag strict]
  (let [{:keys [id required parse-fn post-validation] :as option} (by-flag flag)
        written (if required (str flag " " text) flag)]
    (cond
      (nil? option) {:error (str "Unknown option: " (pr-str flag))}
      (and required (or (nil? text) (and strict (by-flag text))))
      {:error (str "Missing required argument for " (pr-str (str flag " " required)))}
      :else
      (let [{:keys [value error]}
            (try {:value ((or parse-fn identity) (if required text (::switch option)))}
                 (catch Throwable thrown
                   {:error (str "Error while parsing option " (pr-str written) ": " thrown)}))]
        (if-let [error (or error (when-not post-validation
                                   (%validation-error option value written)))]
          {:error error}
          (let [values (%with-value values option value)]
            (if-let [error (and post-validation (%validation-error option (values id) written))]
              {:error error}
              {:values values})))))))

(defn- %defaults-of
  "The value of one property, by id, for the options that have it."
  [options property]
  (into {} (for [option options :when (contains? option property)]
             [(:id option) (property option)])))

(defn get-default-options
  "The map of options that an empty command line gives."
  [specs]
  (:options (parse-opts [] specs)))

(defn make-summary-part
  "The cells of an option's line of help: its names, its default if wanted, and its text."
  [show-defaults? {:keys [short-opt long-opt required desc default default-desc] :as option}]
  (let [names (str (cond (and short-opt long-opt) (str short-opt ", " long-opt)
                         long-opt (str "    " long-opt)
                         :else short-opt)
                   (when required (str " " required)))
        shown (cond (not required) ""
                    default-desc default-desc
                    (contains? option :default) (if (nil? default) "nil" (str default))
                    (:default-fn option) "<computed>"
                    :else "")]
    (if show-defaults? [names shown (or desc "")] [names (or desc "")])))

(defn format-lines
  "Rows of cells as lines, in columns of the given widths."
  [widths rows]
  (for [row rows]
    (clojure.string/trimr
     (apply str (map (fn [width cell] (apply str "  " cell (repeat (- width (count cell)) " ")))
                     widths row)))))

(defn summarize
  "The lines of help for some options, as one string."
  [options]
  (let [show-defaults? (some #(and (:required %) (or (contains? % :default) (:default-fn %)))
                             options)
        rows (map #(make-summary-part show-defaults? %) options)
        widths (when (seq rows) (apply map (fn [& cells] (apply max (map count cells))) rows))]
    (clojure.string/join "\n" (format-lines widths rows))))

(defn parse-opts
  "Reads a command line, and gives {:options :arguments :summary :errors}.

  Each spec is like [\"-p\" \"--port PORT\" \"Its text\" :default 80]. The properties are :id,
  :default, :default-desc, :default-fn, :parse-fn, :assoc-fn, :update-fn, :multi, :validate,
  :post-validation, :required and :missing. A flag called --[no-]x may be turned off by --no-x.
  After the specs may come :in-order, :strict, :no-defaults and :summary-fn."
  [words specs & {:keys [in-order strict no-defaults summary-fn]}]
  (let [options (mapv %option-of specs)
        _ (%check-options options)
        by-flag (%options-by-flag options)
        [given others] (%split-words words by-flag in-order)
        [values seen errors]
        (reduce (fn [[values seen errors] [flag :as pair]]
                  (let [outcome (%read-option values pair by-flag strict)]
                    (if-let [error (:error outcome)]
                      [values seen (conj errors error)]
                      [(:values outcome) (conj seen (:id (by-flag flag))) errors])))
                [(%defaults-of options :default) #{} []]
                given)
        missing (for [[id message] (%defaults-of options :missing) :when (not (contains? values id))]
                  message)
        computed (for [[id compute] (%defaults-of options :default-fn) :when (not (seen id))]
                   [id (compute values)])]
    {:options (if no-defaults (select-keys values (filter seen (keys values))) (into values computed))
     :arguments others
     :summary ((or summary-fn summarize) options)
     :errors (not-empty (into errors missing))}))
