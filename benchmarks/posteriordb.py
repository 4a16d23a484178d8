"""The defaults against reference answers: python benchmarks/posteriordb.py POSTERIORDB [NAME...]

POSTERIORDB is a checkout of github.com/stan-dev/posteriordb, from which only data and reference
moments are read. An answer is right if it has no warning, every mean is within 0.15 posterior sd,
and every sd is within 30%. Seconds are CPU time, with staging, compiling and checking.
"""

import json
import re
import sys
import time
import warnings
from pathlib import Path
from zipfile import ZipFile

import numpy as np

import lambeth

MODELS = Path(__file__).parent / "posteriors"
MEAN_ERROR, SD_ERROR = 0.15, 0.3


def read_json(path):
    if path.suffix != ".zip":
        return json.loads(path.read_text())
    with ZipFile(path) as archive:
        return json.loads(archive.read(archive.namelist()[0]))


class Database:
    """A posterior is named by its data set and its model, with a hyphen between them."""

    def __init__(self, checkout):
        self.folder = Path(checkout) / "posterior_database"
        self.summaries = self.folder / "reference_posteriors" / "summary_statistics"

    def data(self, posterior):
        return read_json(self.folder / "data" / "data" / f"{posterior.split('-')[0]}.json.zip")

    def with_references(self):
        paths = (self.summaries / "mean_value" / "mean_value").iterdir()
        return sorted(path.name.split(".")[0] for path in paths)

    def reference(self, posterior):
        """Each parameter's mean and sd."""
        means, squares = (
            read_json(next((self.summaries / kind / kind).glob(f"{posterior}.json*")))
            for kind in ("mean_value", "mean_squared_value")
        )
        moments = zip(means["mean_value"], squares["mean_squared_value"], strict=True)
        pairs = ((mean, np.sqrt(square - mean**2)) for mean, square in moments)
        return dict(zip(means["names"], pairs, strict=True))


def program_of(model):
    """A model's query and the definitions that it uses, as a file of its own would have them."""
    text = re.sub(r";.*", "", (MODELS / "models.clj").read_text())
    requires, *definitions = re.split(r"^(?=\(def)", text, flags=re.MULTILINE)
    forms, wanted = [], {model}
    for form in reversed(definitions):
        if form.split()[1] in wanted:
            forms.append(form)
            wanted.update(re.findall(r"[\w-]+", form))
    return "\n".join([requires, *reversed(forms)])


def fit(posterior, data, seed=1, **options):
    """The fit of a posterior's model, and its warnings."""
    lisp = lambeth.Interpreter(seed=seed)
    model = posterior.split("-")[1]
    lisp.eval(program_of(model))
    with warnings.catch_warnings(record=True, action="always") as caught:
        answer = lisp.infer(model, data, **options)
    return answer, [str(each.message) for each in caught]


def by_name(values):
    """A map of numbers and vectors, with each number under a name such as beta[1]."""
    named = {}
    for name, value in values.items():
        if np.ndim(value):
            named |= {f"{name}[{at}]": each for at, each in enumerate(value, 1)}
        else:
            named[name] = value
    return named


def errors(answer, reference):
    """The worst error of a mean, in posterior sds, and the worst relative error of an sd."""
    means, sds = by_name(answer.mean()), by_name(answer.sd())
    return (
        max(abs(means[name] - mean) / sd for name, (mean, sd) in reference.items()),
        max(abs(sds[name] / sd - 1) for name, (_, sd) in reference.items()),
    )


def main(checkout, *names):
    database, right = Database(checkout), 0
    names = names or database.with_references()
    print(f"{'':44}{'algorithm':>10}{'seconds':>9}{'ESS':>8}{'mean err':>9}{'sd err':>8}")
    for name in names:
        data, began = database.data(name), time.process_time()
        answer, doubts = fit(name, data, workers=1)
        seconds, facts = time.process_time() - began, answer.diagnostics
        mean, sd = errors(answer, database.reference(name))
        right += (good := mean < MEAN_ERROR and sd < SD_ERROR and not doubts)
        figures = f"{seconds:9.2f}{facts.get('ess', 0):8.0f}{mean:9.3f}{sd:8.1%}"
        print(
            f"{name:44}{answer.algorithm:>10}{figures}",
            "" if good else "WRONG",
            *doubts,
            flush=True,
        )
    print(f"{right} of {len(names)} are right")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
