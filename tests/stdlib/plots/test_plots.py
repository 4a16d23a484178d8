import io
import pickle
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from rich.cells import cell_len

from lambeth.stdlib import plots
from lambeth.stdlib.errors import LambethError
from lambeth.stdlib.plots import library
from lambeth.stdlib.plots.marks import ticks
from lambeth.stdlib.values import Keyword, Ratio, Vector, keyword_map, map_of, vector_of

DRAWS = np.random.default_rng(1).normal(size=5000)
AWKWARD = "_$x^$ <b>\x1b[2J"
KINDS = {
    "histogram": plots.histogram(DRAWS, title="A title that is longer than a narrow terminal"),
    "constant": plots.density([2.5] * 3),
    "empty": plots.points([], []),
    "gaps": plots.line(range(5), [1, None, 2, np.inf, Ratio(1, 2)], x_title="x", y_title="y"),
    "curves": plots.lines([0, 1], DRAWS[:40].reshape(-1, 2), y_range=(-0.1, 0.1), label="fit"),
    "cloud": plots.points(DRAWS * 1e-9, 1e12 + DRAWS**2),
    "bars": plots.bars([Keyword("a"), "b", 3], [1, -2, 0]),
    "image": plots.image(DRAWS[:35].reshape(5, 7)),
}


def path_of(plot, mark=0):
    return plot.panels[0].marks[mark].paths[0]


def area(plot):
    return np.trapezoid(*path_of(plot).T[::-1])


def test_a_weighted_histogram_gives_each_whole_number_its_share():
    plot = plots.histogram([1, 2, 2, 4, None], [1, 2, 3, 4, 5], normalize="probability")
    assert path_of(plot)[::2].tolist() == [[0.5, 0.1], [1.5, 0.5], [2.5, 0], [3.5, 0.4]]


def test_values_out_of_range_still_count_towards_a_density():
    plot = plots.histogram(DRAWS, normalize="probability-density", x_range=(0, 9))
    assert area(plot) == pytest.approx((DRAWS >= 0).mean())


def test_a_weighted_density_is_that_of_the_weighted_distribution():
    plot = plots.density(DRAWS, np.exp(DRAWS / 2))
    xs, ys = path_of(plot).T
    assert ys == pytest.approx(np.exp(-((xs - 0.5) ** 2) / 2) / np.sqrt(2 * np.pi), abs=0.035)
    assert area(plot) == pytest.approx(1, abs=0.01)


def test_composed_bars_stand_over_their_own_names():
    plot = plots.compose(plots.bars("ab", [1, 2]), plots.bars("cb", [3, 4], title="second"))
    assert (plot.panels[0].categories, plot.panels[0].title) == (("a", "b", "c"), "second")
    assert path_of(plot, 1).reshape(2, 2, 2).mean(axis=1).tolist() == [[2, 3], [1, 4]]


def test_gorillas_options_are_understood():
    given = keyword_map(
        joined=Keyword("true"),
        colour=Keyword("green"),
        plot_size=350,
        plot_range=Vector((Keyword("all"), Vector((0, 1)))),
    )
    pairs = vector_of([Vector((1, 2)), Vector((3, 4))])
    plot = library.list_plot(pairs, *(part for entry in given for part in entry))
    [panel] = plot.panels
    assert (panel.marks[0].kind, panel.marks[0].color) == ("lines", (0, 128, 0))
    assert (plot.width, panel.limits()[1], path_of(plot).tolist()) == (
        350,
        (0, 1),
        [[1, 2], [3, 4]],
    )
    squares = library.plot_function(lambda x: x * x, Vector((0, 2)), Keyword("plot-points"), 3)
    assert path_of(squares).tolist() == [[0, 0], [1, 1], [2, 4]]


def test_a_plot_does_not_change_with_its_data():
    ys = np.ones(2)
    plot = plots.line([0, 1], ys)
    ys[0] = 5
    assert path_of(pickle.loads(pickle.dumps(plot))).tolist() == [[0, 1], [1, 1]]


def test_text_puts_bars_at_their_heights():
    assert plots.bars("ab", [2, 4], y_range=(0, 4)).text(24, 7, color=False).split("\n") == [
        "4 ┤            ████████",
        "  │            ████████",
        "2 ┤ ▄▄▄▄▄▄▄▄   ████████",
        "  │ ████████   ████████",
        "0 ┤ ████████   ████████",
        "  └─────┬─────────┬─────",
        "        a         b",
    ]


@pytest.mark.parametrize("size", [(24, 8), (80, 24), (200, 50)])
@pytest.mark.parametrize("kind", KINDS)
def test_text_keeps_within_its_size(kind, size):
    lines = re.sub(r"\x1b\[[0-9;]*m", "", KINDS[kind].text(*size)).split("\n")
    assert 0 < max(map(cell_len, lines)) <= size[0]
    assert len(lines) <= size[1]
    assert "\x1b" not in KINDS[kind].text(*size, color=False)


@pytest.mark.parametrize("seed", range(50))
def test_ticks_are_in_range_and_say_where_they_are(seed):
    draw = np.random.default_rng(seed)
    low = draw.normal() * 10.0 ** draw.integers(-20, 20)
    width = abs(low) * 10 ** draw.uniform(-6, 2)
    places = ticks((low, low + width), int(draw.integers(1, 12)))
    assert len(places) >= 2
    for place, label in places:
        assert low <= place <= low + width
        assert abs(float(label) - place) < width / 1000


def test_every_kind_saves_as_a_picture(tmp_path):
    plots.grid(KINDS.values(), title="All").save(tmp_path / "all.png")
    with Image.open(tmp_path / "all.png") as picture:
        assert (59, 125, 216) in {color for _, color in picture.convert("RGB").getcolors(1 << 20)}


def test_an_animation_saves_every_frame():
    film = plots.animation([plots.points([x], [x], width=200) for x in range(4)], 0.05)
    with Image.open(io.BytesIO(film.encode("gif"))) as picture:
        assert (picture.n_frames, picture.info["duration"]) == (4, 50)
    assert film._repr_html_().startswith('<img src="data:image/gif')


def test_users_text_stays_text():
    texts = dict.fromkeys(["title", "x_title", "y_title", "label"], AWKWARD)
    plot = plots.bars([AWKWARD], [1], **texts)
    assert plot.text(color=False).count("_$x^$ <b>\\x1b[2J") == 5
    assert ElementTree.fromstring(plot.encode("svg")).tag.endswith("svg")
    table = library.table_view(map_of([(AWKWARD, vector_of([AWKWARD]))]))
    assert "<b>" not in table._repr_html_()
    assert "\x1b" not in repr(table)


def test_a_table_lines_up():
    rows = vector_of([keyword_map(city="東京", n=1), keyword_map(city="Leeds", n=None)])
    assert repr(library.table_view(rows)) == "city   n\n─────  ───\n東京   1\nLeeds  nil"


def test_text_needs_no_matplotlib_and_figures_no_pyplot():
    code = (
        "import sys; from lambeth.stdlib.plots import line; plot = line([0, 1], [0, 1]);"
        "plot.text(); print('matplotlib' in sys.modules);"
        "plot._repr_png_(); print('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"False"]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: plots.histogram([]), "no finite values"),
        (lambda: plots.histogram(["007"]), "only numbers"),
        (lambda: plots.histogram([1], [-3.2]), "log weights"),
        (lambda: plots.histogram([1, 2], bins=0), "bins"),
        (lambda: plots.line([1], [1, 2]), "1 xs but 2 ys"),
        (lambda: plots.line([1], [1], color="blurple"), "not a colour"),
        (lambda: plots.line([1], [1], x_range=(2, 1)), "a low end"),
        (lambda: plots.image([[1], [1, 2]]), "one length"),
        (lambda: plots.compose(3), "expected a plot"),
        (lambda: KINDS["bars"].save("plot.bmp"), "must end in"),
        (lambda: library.histogram(DRAWS, Keyword("bin"), 3), "did you mean :bins"),
    ],
)
def test_bad_input_is_explained(attempt, message):
    with pytest.raises(LambethError, match=message):
        attempt()
