"""Statistics at the foot of a table are not read as data."""

import numpy as np
import pytest
from helpers import printed

from lambeth import LambethError

PLOTS = "plot,yield\nA,3.1\nB,2.7\nC,4.4\nD,3.8\nE,3.0\n"
WEIGHTS = "a,b\n10.5,201\n13.25,340\n19.75,118\n11.5,275\n"


def rows_read(path, text, options=""):
    path.write_text(text)
    return int(printed(f'(count (table-rows (read-table "{path}" {options})))'))


@pytest.mark.parametrize(
    ("table", "foot"),
    [
        (PLOTS, "Mean,3.4"),
        (PLOTS, "Average:,3.4"),
        (PLOTS, "Median,3.1"),
        (PLOTS, "Mittelwert,3.4\nStabw,0.69"),
        (PLOTS, "Std. dev.,0.69"),
        (PLOTS, "Total,17.0\nMean,3.4"),
        (PLOTS, "N,5\nMean,3.4\nSD,0.69\nMin,2.7\nMax,4.4"),
        ("site,y\na,1.26\nb,2.31\nc,4.44\n", "All sites,8.0"),
        (WEIGHTS, "55,934"),
        (WEIGHTS, "13.75,233.5\n55,934"),
    ],
)
def test_summary_rows_are_refused_with_the_option_that_leaves_them_out(tmp_path, table, foot):
    option = f":footer {len(foot.splitlines())}"
    with pytest.raises(LambethError, match=option):
        rows_read(tmp_path / "t.csv", table + foot)
    assert rows_read(tmp_path / "t.csv", table + foot, option) == table.count("\n") - 1


@pytest.mark.parametrize("foot", ["F,3.4", "Media,3.9", "SD,3.3", "Max,3.9", "Max,4.4\nZoe,3"])
def test_data_that_resemble_a_summary_are_read(tmp_path, foot):
    assert rows_read(tmp_path / "t.csv", PLOTS + foot) == 5 + len(foot.splitlines())


def test_random_columns_are_read(tmp_path):
    random = np.random.default_rng(1)
    for _ in range(200):
        column = random.lognormal(1, 1, random.integers(3, 40)).round(random.integers(4))
        assert rows_read(tmp_path / "t.csv", "\n".join(["x", *map(str, column)])) == len(column)


@pytest.mark.parametrize("label", ["Gesamtergebnis", "Jumla", ""])
def test_a_total_in_any_language_is_refused(tmp_path, label):
    with pytest.raises(LambethError, match=":footer 1"):
        rows_read(tmp_path / "t.csv", f"g,y\na,1\nb,2\nc,4\nd,7\n{label},14\n")


@pytest.mark.parametrize("label", ["{} Total", "Jumla {}", "Zwischensumme", ""])
@pytest.mark.parametrize("options", ["", ":footer 1"])
def test_subtotals_are_refused(tmp_path, label, options):
    text = f"g,y\na,1\na,2\n{label.format('a')},3\nb,4\nb,7\n{label.format('b')},11\nAll,14\n"
    with pytest.raises(LambethError, match=":subtotals true"):
        rows_read(tmp_path / "t.csv", text, options)
    assert rows_read(tmp_path / "t.csv", text, ":subtotals true :footer 1") == 6


def test_labelled_counts_are_seldom_refused(tmp_path):
    random, refused = np.random.default_rng(1), 0
    for _ in range(400):
        counts = random.geometric(random.choice([0.5, 0.2, 0.02]), random.integers(3, 20))
        try:
            rows_read(
                tmp_path / "t.csv", "g,y\n" + "".join(f"s{i},{y}\n" for i, y in enumerate(counts))
            )
        except LambethError:
            refused += 1
    assert refused <= 3


def test_an_integer_too_large_for_a_float_is_read(tmp_path):
    assert rows_read(tmp_path / "t.csv", f"n\n1\n{10**400}\n3\n4\n5\n6") == 6
