"""Every benchmark, beside the peers that are present: python benchmarks/all.py [POSTERIORDB]

It takes over an hour. Each script's docstring says what it measures and how it finds its peers.
"""

import subprocess
import sys
from pathlib import Path

SCRIPTS = """interfaces traces native graph staging algorithms deterministic gradients exact
    recursion messages continualization nested defaults default_trials parallel bumpers wide
    posteriordb large_models sweeps learning simulators mixing"""
NEED_POSTERIORDB = ("posteriordb", "gradients")


def main(checkout):
    failed = []
    for name in SCRIPTS.split():
        print(f"\n# {name}\n", flush=True)
        if name in NEED_POSTERIORDB and not checkout:
            print("Skipped: give the path of a posteriordb checkout.")
            continue
        script = Path(__file__).with_name(f"{name}.py")
        arguments = checkout if name in NEED_POSTERIORDB else []
        if subprocess.run([sys.executable, script, *arguments], check=False).returncode:
            failed.append(name)
    return f"These failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
