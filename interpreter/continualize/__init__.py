"""From a discrete or hybrid query to a continuous one (Laurel and Misailovic, 2020).

The new query is the user's own text with a few tokens changed, so it keeps its names, loops and
comments, and what is printed is what runs. `program` gathers the definitions that the query uses.
`dataflow` stages it to learn where each value goes, and `planning` decides from that which forms
change, into the `relaxations`. `fitting` chooses the offsets of the tests from `forward` draws of
both programs. `query` puts these together, and `explanation` reports on them.
"""

from .placeholder_data import example
from .relaxed_query import Continualized, Derived

__all__ = ["Continualized", "Derived", "example"]
