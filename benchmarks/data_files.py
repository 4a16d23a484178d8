"""Times reading a million rows, beside pandas: python benchmarks/data_files.py"""

import random
import tempfile
import time
from pathlib import Path

import pandas

from lambeth.stdlib.data import read_data

ROWS = 1_000_000


def files():
    """Each file's name, its text, and what pandas must be told of it."""
    draw = random.Random(1)
    pairs = "".join(f"{draw.gauss(0, 9):.3f},{draw.random():.5f}\n" for _ in range(ROWS))
    yield "2 numbers", "x,y\n" + pairs, {}
    mixed = "id,x,y,group\n" + "".join(
        f"{row},{draw.gauss(0, 9):.4f},{draw.random() if row % 50 else ''},g{row % 7}\n"
        for row in range(ROWS)
    )
    yield "4 mixed, with gaps", mixed, {}
    european = mixed.replace(",", ";").replace(".", ",")
    yield "the same, decimal commas", european, {"sep": ";", "decimal": ","}


def seconds(read, path, **options):
    times = []
    for _ in range(3):
        start = time.process_time()
        read(path, **options)
        times.append(time.process_time() - start)
    return min(times)


def main():
    print(f"{'CPU seconds':<26}{'Lambeth':>8}{'pandas':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        for name, text, options in files():
            path.write_text(text)
            ours, theirs = seconds(read_data, path), seconds(pandas.read_csv, path, **options)
            print(f"{name:<26}{ours:>8.2f}{theirs:>8.2f}")


if __name__ == "__main__":
    main()
