"""Reads a ProbLog program, and prints the least CPU time of some runs with its probabilities."""

import json
import sys
import time

from problog import get_evaluatable
from problog.program import PrologString

text, times = sys.stdin.read(), []
while len(times) < 3 and sum(times) < 1:
    start = time.process_time()
    found = get_evaluatable(sys.argv[1]).create_from(PrologString(text)).evaluate()
    times.append(time.process_time() - start)
print(json.dumps([min(times), {str(term): value for term, value in found.items()}]))
