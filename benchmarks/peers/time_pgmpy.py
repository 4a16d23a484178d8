"""Reads networks as JSON, and prints for each the time that pgmpy's variable elimination takes to
give every marginal, and the chance that each node is true."""

import json
import sys
import time

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork

for parents, chances, evidence in json.load(sys.stdin):
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(f"x{node}" for node in range(len(parents)))
    for node, (given, table) in enumerate(zip(parents, chances, strict=True)):
        names, true = [f"x{each}" for each in given], np.ravel(table)
        network.add_edges_from((name, f"x{node}") for name in names)
        sizes = [2] * len(names)
        network.add_cpds(TabularCPD(f"x{node}", 2, [1 - true, true], names or None, sizes or None))
    seen = {f"x{node}": int(value) for node, value in evidence.items()}
    times = []
    for _ in range(3):
        start = time.process_time()
        query = VariableElimination(network).query
        means = [
            seen[name] if name in seen else query([name], seen, show_progress=False).values[1]
            for name in (f"x{node}" for node in range(len(parents)))
        ]
        times.append(time.process_time() - start)
    print(json.dumps([min(times), means]))
