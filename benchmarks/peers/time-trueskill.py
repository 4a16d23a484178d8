"""Rate the games on standard input with trueskillthroughtime, as programs/trueskill.clj does."""

import json
import sys
import time
from math import erf

from trueskillthroughtime import History

table = json.load(sys.stdin)
teams = [[[white], [black]] for white, black in zip(table["white"], table["black"], strict=True)]
results = [{"white": [1, 0], "black": [0, 1], "draw": [0, 0]}[each] for each in table["result"]]
start = time.process_time()
# One date for all games gives each player one skill. Equals draw within a margin of 0.75.
history = History(
    teams, results, [1] * len(teams), mu=25, sigma=8, beta=4, gamma=0, p_draw=erf(0.75 / 8)
)
history.batches[0].convergence(iterations=int(sys.argv[1]))
skills = {name: curve[-1][1].mu for name, curve in history.learning_curves().items()}
json.dump({"seconds": time.process_time() - start, "skills": skills}, sys.stdout)
