"""The corner of Java that Clojure programs commonly reach for. Nothing here runs Java."""
