"""The default options, on generated models whose answers are known by quadrature.

    python benchmarks/default_trials.py [COUNT] [--first SEED] [--kind KIND]
    python benchmarks/default_trials.py --show SEED

An answer is right if its mean is within 0.15 posterior sd, its sd within 30%, and any log evidence
within 1. Where the sd rests on an event rarer than 0.002, it is not judged, and the model is also
counted under `rare results`. `covered` is the share of unwarned, sampled answers whose mean is
within two of their stated errors of the truth, which should be about 95%. Times are CPU seconds in
one process.
Each trial that is not right and unwarned is listed as it ends.
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
from trial_kinds import KINDS
from trial_models import generate_model, kind_of

import lambeth

RIGHT, WARNED, SILENT, FAILED = OUTCOMES = "right", "warned", "silently wrong", "failed"
HIGHEST_KURTOSIS = 500
"""That of an event with probability 0.002."""


class TrialResult(NamedTuple):
    seed: int
    kind: str
    open_ended: bool
    outcome: str
    seconds: float
    details: str
    covered: bool | None = None
    is_rare: bool = False


def run_trial(seed, **options):
    model, lisp = generate_model(seed), lambeth.Interpreter(seed=seed)
    lisp.eval(model.program())
    began = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore", category=lambeth.LambethWarning):
            posterior = lisp.infer("model", **options)
    except lambeth.LambethError as error:
        seconds = time.process_time() - began
        return TrialResult(seed, model.kind, model.open_ended, FAILED, seconds, str(error))
    seconds = time.process_time() - began
    return TrialResult(
        seed, model.kind, model.open_ended, seconds=seconds, **judge(posterior, model.answer)
    )


def judge(posterior, truth):
    miss, ratio = (posterior.mean() - truth.mean) / truth.sd, posterior.sd() / truth.sd
    gap = 0 if posterior.log_evidence is None else posterior.log_evidence - truth.log_evidence
    is_rare = truth.kurtosis > HIGHEST_KURTOSIS
    right = abs(miss) <= 0.15 and (is_rare or abs(ratio - 1) <= 0.3) and abs(gap) <= 1
    findings = posterior.diagnostics["findings"]
    details = (
        f"{posterior.algorithm}: mean {miss:+.2f} sd, sd x {ratio:.2f}, log evidence {gap:+.2f} "
        + " ".join(findings)
    )
    if findings:
        return {"outcome": WARNED, "details": details, "is_rare": is_rare}
    error = stated_error(posterior)
    covered = None if error is None else abs(miss) * truth.sd <= 2 * error
    outcome = RIGHT if right else SILENT
    return {"outcome": outcome, "details": details, "covered": covered, "is_rare": is_rare}


def stated_error(posterior):
    """The error of the mean as the summary prints it, if it prints one."""
    for block in posterior.summary().blocks:
        if not isinstance(block, str) and "error" in block.header:
            cell = block.rows[0][block.header.index("error")]
            return float(cell.replace(",", "")) if cell else None
    return None


def print_report(results):
    groups = {kind: [each for each in results if each.kind == kind] for kind in KINDS}
    groups["open-ended"] = [each for each in results if each.open_ended]
    groups["rare results"] = [each for each in results if each.is_rare]
    groups["all"] = results
    columns = "models", *OUTCOMES, "covered", "median s", "worst s", "total s"
    print(f"\n{'':14}", *(f"{name:>8}" for name in columns))
    for name, group in groups.items():
        if group:
            counts = [sum(each.outcome == outcome for each in group) for outcome in OUTCOMES]
            covered = [each.covered for each in group if each.covered is not None]
            seconds = [each.seconds for each in group]
            times = (f"{figure(seconds):.2f}" for figure in (np.median, max, sum))
            cells = len(group), *counts, f"{np.mean(covered):.1%}" if covered else "", *times
            widths = (max(8, len(column)) for column in columns)
            print(f"{name:14}", *(f"{c:>{w}}" for c, w in zip(cells, widths, strict=True)))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", nargs="?", type=int, default=1000, help="how many seeds")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--kind", choices=KINDS, help="skip the seeds of other kinds")
    parser.add_argument("--show", type=int, metavar="SEED", help="print a program and its answer")
    arguments = parser.parse_args()
    if arguments.show is not None:
        model = generate_model(arguments.show)
        truth = model.answer
        print(f";; {model.kind}: mean {truth.mean:.8g}, sd {truth.sd:.6g}, ", end="")
        print(f"log evidence {truth.log_evidence:.4f}\n{model.program()}")
        return
    results = []
    for seed in range(arguments.first, arguments.first + arguments.count):
        if arguments.kind in (None, kind_of(seed)):
            results.append(result := run_trial(seed))
            if result.outcome != RIGHT:
                print(f"{seed:5} {result.kind:14} {result.outcome:15} {result.details}", flush=True)
    print_report(results)


if __name__ == "__main__":
    main()
