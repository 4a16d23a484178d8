"""clojure.core.matrix and its companions, on NumPy. Importing this defines them in the language."""

from . import arithmetic, linear, structure, summaries
