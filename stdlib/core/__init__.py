"""The primitives of clojure.core. Importing a module defines its names."""
