"""`lambeth infer` with no options, on every case and workload.

    python benchmarks/defaults.py [NAME ...]

Each is a whole process. The error is that of the mean, in posterior standard deviations.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lambeth

HERE = Path(__file__).parent


def main(names):
    print(f"{'':22} {'algorithm':13} {'seconds':>7} {'error':>6}  warnings")
    for folder in (HERE.parent / "tests" / "conformance" / "cases", HERE / "workloads"):
        for name, answer in json.loads((folder / "answers.json").read_text()).items():
            if name in names or not names:
                seconds, posterior = infer(folder / f"{name}.clj")
                error = (posterior.mean() - answer["mean"]) / (answer["sd"] or 1)
                doubts = len(posterior.diagnostics["warnings"]) or ""
                print(f"{name:22} {posterior.algorithm:13} {seconds:7.2f} {error:+6.3f}  {doubts}")


def infer(path):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "saved.posterior"
        command = [sys.executable, "-m", "lambeth", "infer", path, "--output", output]
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began, lambeth.load(output)


if __name__ == "__main__":
    main(sys.argv[1:])
