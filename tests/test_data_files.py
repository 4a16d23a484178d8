import io
import os
import random
import re

import pytest

from lambeth.stdlib.data import atomic_write, library, plain_text, read_data, write_csv
from lambeth.stdlib.errors import LambethError, LambethWarning
from lambeth.stdlib.values import Char, Keyword, Ratio, keyword_map, show, vector_of

pytestmark = pytest.mark.filterwarnings("error::lambeth.stdlib.errors.LambethWarning")

CLEAN = '{:id ["007" "12"], :dose [1.5 1234.25], :n [3 nil]}'


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(path)

    return save


@pytest.mark.parametrize(
    "text",
    [
        "id,dose,n\n007,1.5,3\n12,1234.25,\n",
        "\ufeffid,dose,n\r\n007,1.5,3\r\n12,1234.25,NA",
        "id,dose,n\r007,1.5,3\r12,1234.25,NaN\r",
        "id;dose;n\n007;1,5;3\n12;1234,25;\n",
        "sep=;\nid;dose;n\n007;1,5;3\n12;1.234,25;#N/A\n",
        "id\tdose\tn\n007\t1.5\t3\n12\t1,234.25\t\n",
        ' id , dose , n \n007, "1.5", 3\n 12 ,1 234.25 , \n',
        "\nid,dose,n\n\n007,1.5,3\n,,\n  \n12,1234.25,\n\n",
        "Trial two,,\nid,dose,n\n007,1.5,3\n12,1234.25,\n",
        "Trial two, spring\n\n# mg\nid,dose,n\n007,1.5,3\n12,1234.25,\n",
        "Trial, two, spring\n\nid,dose,n\n007,1.5,3\n12,1234.25,\n",
        "id,dose,n,,\n007,1.5,3,,\n12,1234.25,,,\n",
        "id,dose,n\n007,1.5,3,\n12,1234.25,,\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, text):
    assert show(read_data(saved(text))) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1\n  \n2\n", "{:x [1 2]}"),
        ('x\n1\n""\n2\n', "{:x [1 nil 2]}"),
        ("Heights\n\nx\n1\n2.5\n", "{:x [1.0 2.5]}"),
        (",body mass\n0,1e3\n1,−2\n", "{:column-1 [0 1], :body-mass [1000.0 -2.0]}"),
        ("a,b\nTRUE,1_0\nfalse,x\nNA,y\n", '{:a [true false nil], :b ["1_0" "x" "y"]}'),
        ("a,b\n1.234,9007199254740993\n", "{:a [1.234], :b [9007199254740993]}"),
        ("a;b\n1.234;2,5\n", "{:a [1234], :b [2.5]}"),
        ("a;b\n1.234;2.5\n", "{:a [1.234], :b [2.5]}"),
        ("a;b\n1,234;2\n", "{:a [1.234], :b [2]}"),
        ("Title,,\na,b,c\n1,,\n2,,\n", "{:a [1 2], :b [nil nil], :c [nil nil]}"),
        ("a,b\n", "{:a [], :b []}"),
        ("a,b", "{:a [], :b []}"),
    ],
)
def test_cells_get_their_meaning(saved, text, expected):
    assert show(read_data(saved(text))) == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a,b\n1,2\n\n3\n4,5\n", 4, "2 columns, but this row has 1"),
        ("a,b\n1,2\n3,4,5\n6,7\n", 3, "quote a cell"),
        ('a,b\n1,2\n3,"4\n5,6\n', 3, "quote in this row"),
        ("Title\na,a\n1,2\n", 2, "two columns are named 'a'"),
        ("1,2\n3,4\n", 1, "add a header"),
        ('a,b\n"x\ny",5\nz,"1,234"\n', 4, "thousands separator"),
    ],
)
def test_a_fault_names_its_cause_and_line(saved, text, line, cause):
    with pytest.raises(LambethError, match=cause) as caught:
        read_data(saved(text))
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4o\n5,6\n", "3:1: '4o' is not a number"),
        ("ann,1.5\nbo,2.5\n", "1:1: 1.5 is read as a column's name"),
        ("a,b\n1,20%\n", "2:1: '20%' is not a number"),
        ("a,b\nx,2\ny,3\nTotal,5\n", "4:1: the row 'Total'"),
    ],
)
def test_a_doubtful_cell_is_pointed_out(saved, text, message):
    with pytest.warns(LambethWarning, match=re.escape(message)):
        read_data(saved(text))


def test_unreadable_files_say_why(saved):
    for path, cause in [
        ("no-such-file.csv", "No such file"),
        (saved("a\nZoë\n".encode("cp1252"), "old.csv"), "line 2 .* save it as UTF-8"),
        (saved("\n", "blank.csv"), "is empty"),
        (saved("", "book.xlsx"), "save it as CSV"),
        (saved('{"a": 1,\n}', "a.json"), r"a.json:(2:1|1:8): this is not JSON"),
        (saved('1\n\n{"a"}', "a.jsonl"), "a.jsonl:3:5"),
        (saved('{"a": 1, "a": 2}', "b.json"), "twice"),
    ]:
        with pytest.raises(LambethError, match=cause):
            read_data(path)


def test_options_override_what_the_file_suggests(saved):
    path = saved("1;1.234\n2;2.345\n")
    options = keyword_map(header=False, decimal=".", text=vector_of([Keyword("column-1")]))
    table = library.read_table(path, *(part for entry in options for part in entry))
    assert show(table) == '{:column-1 ["1" "2"], :column-2 [1.234 2.345]}'


def test_json_objects_answer_to_keywords_and_strings(saved):
    value = read_data(saved('\ufeff{"xs": [[1, NaN], {"a": [true]}]}', "a.JSON"))
    assert show(value(Keyword("xs"))) == show(value("xs")) == '[[1 nil] {"a" [true]}]'


def test_json_text_round_trips_with_key_functions():
    text = library.write_str(keyword_map(a=vector_of([Ratio(1, 2), None]), b=Keyword("c")))
    assert text == '{"a":[0.5,null],"b":"c"}'
    assert show(library.read_str(text, Keyword("key-fn"), Keyword)) == '{:a [0.5 nil], :b "c"}'


def test_raw_csv_is_left_as_strings():
    rows = library.read_csv('a;"b;c"\n007; 1\n', Keyword("separator"), Char(";"))
    assert show(rows) == '(["a" "b;c"] ["007" " 1"])'


def test_text_is_never_a_formula_or_an_escape_code():
    file = io.StringIO()
    write_csv(file, [["=1+1", "@a", "-1.5", -2, None, Keyword("k"), "a\rb"]])
    assert file.getvalue() == "'=1+1,'@a,-1.5,-2,,k,\"a\rb\"\n"
    assert plain_text("a\x1b[2J\n") == "a\\x1b[2J\\n"


@pytest.mark.parametrize("seed", range(20))
def test_a_written_table_reads_back(tmp_path, seed):
    draw = random.Random(seed)
    words = ["a,b", 'say "hi"', "=SUM(A1)", "x;y", "two\nlines", "Zoë", "-x", None]
    table = keyword_map(
        n=vector_of(draw.randint(-99, 10**18) for _ in range(9)),
        x=vector_of(draw.choice([None, draw.gauss(0, 1e-5), draw.random()]) for _ in range(9)),
        word=vector_of(draw.choices(words, k=9)),
    )
    path = str(tmp_path / draw.choice(["t.csv", "t.tsv"]))
    library.write_table(path, library.table_rows(table))
    assert read_data(path) == table


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "draws.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    with atomic_write(path) as file:
        file.write("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert os.listdir(tmp_path) == ["draws.csv"]


def test_a_long_file_reads_the_same_across_its_blocks(tmp_path):
    rows = [f"{n},{n / 4 if n % 7 else 'NA'}, w{n}" for n in range(30_000)]
    rows[20_000] = '20000,,"two\nlines"'
    (path := tmp_path / "long.csv").write_text("\n".join(["n,x,word", *rows]))
    n, x, word = (list(column) for _, column in read_data(path).items())
    assert n == [*range(30_000)]
    assert x == [at / 4 if at % 7 and at != 20_000 else None for at in n]
    assert word == ["two\nlines" if at == 20_000 else f"w{at}" for at in n]
    for at, line in ((15_000, 15_002), (25_000, 25_003)):
        path.write_text("\n".join(["n,x,word", *rows[:at], "1,2", *rows[at:]]))
        with pytest.raises(LambethError, match=f"long.csv:{line}:"):
            read_data(path)


def test_a_file_of_no_json_lines_is_refused(saved):
    with pytest.raises(LambethError, match="is empty"):
        read_data(saved("\n", "data.jsonl"))
