"""The defaults beside Stan and nutpie: python benchmarks/gradients.py POSTERIORDB [NAME...]

POSTERIORDB is a checkout of github.com/stan-dev/posteriordb, of which only the data are read. The
programs are in posteriors/, and stan.py says how the peers are found. A rate is the least bulk ESS
of any parameter, for each second of CPU. Lambeth's time has its staging, compiling and checking,
and the peers' times have no compiling. Where the better peer takes under 2 s, whole processes are
compared. If a peer's chains settle in different modes, it gets the sum of their own ESS. A peer's
figures are kept beside its program, so it runs once.
"""

import json
import re
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import stan
from posteriordb import MODELS, Database, fit

SEED, SHORT_SECONDS = 1, 2


def design(ys, *columns):
    rows = np.column_stack([np.ones(len(ys)), *columns])
    return {"N": len(ys), "D": rows.shape[1], "X": rows, "y": ys}


def columns(data, names):
    return [np.array(data[name]) for name in names.split()]


def earnings(data):
    earned, height, male = columns(data, "earn height male")
    return design(np.log(earned), height, male, height * male)


def party(data):
    ys, ideology, race, age, *others = columns(
        data, "partyid7 real_ideo race_adj age_discrete educ1 gender income"
    )
    return design(ys, ideology, race, age == 2, age == 3, age == 4, *others)


def wells(data):
    return design(*columns(data, "switched dist arsenic assoc educ"))


def mesquite(data):
    sizes = columns(data, "weight diam1 diam2 canopy_height total_height density")
    return design(*np.log(sizes), data["group"])


# A Stan program that serves several posteriors is named here, with a function that makes its data.
POSTERIORS = {
    "nes1992-nes": ("regression", party),
    "earnings-logearn_interaction": ("regression", earnings),
    "mesquite-logmesquite": ("regression", mesquite),
    "hudson_lynx_hare-lotka_volterra": None,
    "gp_pois_regr-gp_pois_regr": None,
    "irt_2pl-irt": None,
    "low_dim_gauss_mix-low_dim_gauss_mix": None,
    "garch-garch11": None,
    "radon_mn-radon": None,
    "bball_drive_event_0-hmm_drive_0": None,
    "wells_data-wells": ("logistic", wells),
    "one_comp_mm_elim_abs-one_comp_mm_elim_abs": None,
    "mcycle_gp-accel_gp": None,
    "diamonds-diamonds": None,
    "traffic_accident_nyc-traffic": None,
}


def save_fit(checkout, name, output):
    """Lambeth's own process."""
    data, began = Database(checkout).data(name), time.process_time()
    answer, doubts = fit(name, data, SEED, workers=1)
    seconds, chains = time.process_time() - began, len(answer.answer.chains)
    length = min(map(len, answer.answer.chains))
    starts = np.cumsum([0, *map(len, answer.answer.chains)])[:chains]
    places = starts[:, None] + np.arange(length)
    arrays = {
        re.sub(r"(?<=\[)\d+", lambda at: str(int(at[0]) + 1), key): np.asarray(column)[places]
        for key, column in answer.columns().items()
    }
    np.savez(output, seconds=seconds, doubts=np.full((1, 1), len(doubts)), **arrays)


def figures(run, names, *, is_peer=False):
    from lambeth.interpreter.posterior.ess_and_rhat import mixing

    def least_ess(chains):
        return min(np.nan_to_num(mixing(run.draws[name][chains]).ess) for name in names)

    apart = (
        sum(least_ess([at]) for at in range(len(run.draws[next(iter(names))]))) if is_peer else 0
    )
    return float(max(least_ess(slice(None)), apart)), run.seconds, run.whole


def peers_figures(database, name, names):
    program, prepare = POSTERIORS[name] or (name.split("-")[1], dict)
    source = MODELS / f"{program}.stan"
    kept = Path(f"{stan.built(source)}-{name}.json")
    if not kept.exists():
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(prepare(database.data(name)), file, default=np.ndarray.tolist)
            file.flush()
            first = stan.run_stan(source, file.name, SEED)
            second = stan.run_nutpie(source, file.name, SEED, len(first.draws["lp__"]))
        kept.write_text(
            json.dumps([figures(each, names, is_peer=True) for each in (first, second)])
        )
    return json.loads(kept.read_text())


def main(checkout, *names):
    if not stan.present():
        sys.exit(f"Set {', '.join(stan.VARIABLES)}.")
    print("| Posterior | Lambeth | Stan | nutpie | Gain |\n|---|---|---|---|---|")
    gains = []
    for name in names or POSTERIORS:
        ours = stan.run_script(sys.executable, __file__, "--fit", checkout, name)
        notes = ", with a warning" if ours.draws.pop("doubts").any() else ""
        peers = peers_figures(Database(checkout), name, ours.draws)
        whole = max(peers, key=lambda each: each[0] / each[1])[1] < SHORT_SECONDS
        rates = [each[0] / each[1 + whole] for each in (figures(ours, ours.draws), *peers)]
        gains.append(rates[0] / max(rates[1:]))
        cells = [name + ", whole" * whole + notes, *(f"{rate:,.0f}" for rate in rates)]
        print("|", " | ".join(cells), f"| {gains[-1]:.1f}x |", flush=True)
    print(f"geometric mean {geometric_mean(gains):.1f}x, least {min(gains):.1f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        save_fit(*sys.argv[2:])
    else:
        main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
