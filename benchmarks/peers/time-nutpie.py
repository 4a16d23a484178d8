"""nutpie on a compiled Stan program: time-nutpie.py LIBRARY DATA SEED CHAINS OUTPUT"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import nutpie
from nutpie.compile_stan import CompiledStanModel

path, data, seed, chains, output = sys.argv[1:]
library = nutpie._lib.StanLibrary(path)
model = CompiledStanModel(
    code="", library=library, dims={}, _coords={}, model_name="model", model=None, data=None
).with_data(**json.loads(Path(data).read_text()))
began = time.process_time()
trace = nutpie.sample(model, chains=int(chains), cores=1, seed=int(seed), progress_bar=False)
seconds = time.process_time() - began
np.savez(output, seconds=seconds, **{name: x.values for name, x in trace.posterior.items()})
