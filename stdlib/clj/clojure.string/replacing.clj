(defn %replace-by [string pattern f count]
  (join (mapv (fn [[before match]] (str before (when match (f match))))
              (%pieces string pattern count))))

(defn replace
  "A string with every match of a string, a character or a pattern replaced. A pattern's
  replacement is a string, in which $1 is the first group, or a function of the match."
  [string sought replacement]
  (if (ifn? replacement)
    (%replace-by string sought replacement 0)
    (%replace string sought replacement)))

(defn replace-first
  "Like replace, for the first match only."
  [string sought replacement]
  (if (ifn? replacement)
    (%replace-by string sought replacement 1)
    (%replace string sought replacement 1)))

(defn escape
  "A string with each character changed to what f gives for it, unless that is nil."
  [string f]
  (join (mapv (fn [character] (or (f character) character)) string)))
