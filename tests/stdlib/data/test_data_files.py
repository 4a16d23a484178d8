import csv
import gzip
import io
import os
import random
import re
import sys
import warnings
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import printed

from lambeth.stdlib.data import atomic_write, library, plain_text, read_data, write_csv
from lambeth.stdlib.errors import LambethError, LambethWarning
from lambeth.stdlib.values import Char, Keyword, Ratio, keyword_map, map_of, show, vector_of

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
        "\nid,dose,n\n\n007,1.5,3\n  \n12,1234.25,\n,,\n\n",
        "Trial two,,\nid,dose,n\n007,1.5,3\n12,1234.25,\n",
        "Trial two, spring\n\n# mg\nid,dose,n\n007,1.5,3\n12,1234.25,\n",
        "Trial, two, spring\n\nid,dose,n\n007,1.5,3\n12,1234.25,\n",
        "id dose n\n007 1.5 3\n12 1234.25 NA\n",
        "  id     dose\t n \n 007      1.5  3\n\n  12  1234.25  NA",
        "Trial two of the spring\nid dose n\n007 1.5 3\n12 1234.25 NA\n",
        '"id" "dose" "n"\n"1" "007" 1.5 3\n"2" "12" 1234.25 NA\n',
        '"id","dose","n"\n"1","007",1.5,3\n"2","12",1234.25,NA\n',
        "id\tdose\tn\n1\t007\t1.5\t3\n2\t12\t1234.25\tNA\n",
        '"id","dose","n"\r\n"007"," 1.5","3"\r\n"12","1,234.25",""\r\n',
        '# a, "b, c\n#seed=4\nid,dose,n\n# 1, 2, 3\n007,1.5,3\n#\n#step\n12,1234.25,\n# end',
        "#x=1\n" * 300 + "id;dose;n\n007;1,5;3\n12;1234,25;\n",
        "# in mg\nid dose n\n007 1.5 3\n# 8 2\n12 1234.25 NA\n",
        "id,dose,n,,\n007,1.5,3,,\n12,1234.25,,,\n",
        "id,dose,n\n007,1.5,3,\n12,1234.25,,\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, text):
    assert show(read_data(saved(text))) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,2\nNA,NA\n5,6\n", "{:a [1 nil 5], :b [2 nil 6]}"),
        ("Height (cm),a;b [%],::c\n1,2,3\n", "{:Height-cm [1], :a-b-% [2], :c [3]}"),
        ("#,name\n1,ann\n", '{:# [1], :name ["ann"]}'),
        ("# of cats,town\n1,Kew\n", '{:#-of-cats [1], :town ["Kew"]}'),
        ("hex,n\n#fff,1\n#000,2\n#N/A,3\n", '{:hex ["#fff" "#000" nil], :n [1 2 3]}'),
        ("land,2019,2020\nZA,1,2\n", '{:land ["ZA"], :2019 [1], :2020 [2]}'),
        ("land,1/22/20\nZA,1\n", '{:land ["ZA"], :1/22/20 [1]}'),
        ("sex\nmale\nNA\n", '{:sex ["male" nil]}'),
        ("full name\nAnn Lee\nBo Ek\n", '{:full-name ["Ann Lee" "Bo Ek"]}'),
        ("home address\n12 High St\n3 Elm\n", '{:home-address ["12 High St" "3 Elm"]}'),
        ("x\n1 234\n2 345\n", "{:x [1234 2345]}"),
        ('size,n\n5" pipe,1\n" a ",2\n', '{:size ["5\\" pipe" " a "], :n [1 2]}'),
        ('"x"\n"1" 0.5\n"2" 1.5\n', "{:x [0.5 1.5]}"),
        ('"x"\n"1" "a b"\n"2" "c,d"\n', '{:x ["a b" "c,d"]}'),
        ('"x" "y"\n"Kew" 1 2\n"Bow" 3 4\n', '{:column-1 ["Kew" "Bow"], :x [1 3], :y [2 4]}'),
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
        ("1.5,\n2.5,3\n", 1, "add a header"),
        ("ann,1.5\nbo,2.5\n", 1, "add a header"),
        ("ann,1990\nbo,1985\n", 1, "add a header"),
        ("2024-01-01,rain\n2024-01-02,sun\n", 1, "add a header"),
        ("2024-01-01,12,30\n2024-01-02,15,31\n", 1, "add a header"),
        ("1 120\n2 135\n", 1, "add a header"),
        ("genres\nA|B\nC|D\n", 1, ":skip 1, or :separator"),
        ("name\nLee, Ann\nEk, Bo\n", 1, ":skip 1, or :separator"),
        ("product name\nPixel 7\nPixel 8\n", 1, "spaces may separate"),
        ("day count\n1 120\n2\n3 135\n", 3, "but this row has 1"),
        ("name,town\nann,Kew\n# bo,Bow\n", 3, "a comment or a row"),
        ("# one, two\nname,town\nann,Kew\n", 1, "a comment or the header"),
        ("a,b\nx,2\ny,3\nTotal,5\n", 4, "sums the others; give read-table :footer 1"),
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
        ("dose,1.5\n1,2.5\n", "1:1: 1.5 is read as a column's name"),
        ("red\nblue\nred\n", "1:1: red is read as a column's name"),
        ("x\n1\n  \n2\n", "3:1: this empty row is left out"),
        ("a,b\n1,2\n,\n5,6\n", "3:1: this empty row is left out"),
        ("region\nEMEA\nNA\n", "3:1: NA is read as nil"),
        ("a,b\n1,20%\n", "2:1: '20%' is not a number"),
        ("a,b\nx,2\ny,3\nTotal,9\n", "4:1: the row 'Total'"),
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
        (saved("", "book.ods"), "save it as CSV"),
        (saved("a,b", "book.xlsx"), "as an Excel workbook"),
        (saved("a,b", "a.parquet"), "as a Parquet file"),
        (saved("a,b", "a.npy"), "as a NumPy array"),
        (saved("a,b", "a.csv.gz"), "not a gzip file"),
        (saved(gzip.compress(b"a\n1\n")[:-5], "b.csv.gz"), "cut short"),
        (saved("a,b\n1,2".encode("utf-16-le"), "wide.csv"), "binary or UTF-16"),
        (saved('{"a": 1,\n}', "a.json"), r"a.json:(2:1|1:8): this is not JSON"),
        (saved("", "c.json"), "is empty"),
        (saved("// note\n1", "d.json"), "cannot have comments"),
        (saved("[1,\n]", "e.json"), "comma"),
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


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1.5,\n2.5,3\n", ":header false", "{:column-1 [1.5 2.5], :column-2 [nil 3]}"),
        ("ann,\nbo,3\n", ":header false", '{:column-1 ["ann" "bo"], :column-2 [nil 3]}'),
        ("# x y\n1 2\n", ":header false", "{:column-1 [1], :column-2 [2]}"),
        ("0,1\n5,6\n", ":header true", "{:0 [5], :1 [6]}"),
        ("genres\nA|B\nC|D\n", ':separator ","', '{:genres ["A|B" "C|D"]}'),
        ("Towns\na|b\nC|D\n", ":skip 1", '{:a ["C"], :b ["D"]}'),
        ("a b\nc  d\n", ':separator " "', '{:a ["c"], :b ["d"]}'),
        ("a,b\nx,2\nTotal,2\nby me\n\n", ":footer 2", '{:a ["x"], :b [2]}'),
        ("a,b\nx,2\nTotal,2\n", ":footer 0", '{:a ["x" "Total"], :b [2 2]}'),
        ("% a,b\nc,d\n%e,f\ng,h\n", ':comment "%"', '{:c ["g"], :d ["h"]}'),
        ("a,b\n# c,d\n", ":comment false", '{:a ["# c"], :b ["d"]}'),
        ("a,b\nZA,-999\nNA,.\n", ':missing [-999 "."]', '{:a ["ZA" "NA"], :b [nil nil]}'),
        ("a\n-999.00\n-9990\n-999.5\n", ":missing -999", "{:a [nil -9990.0 -999.5]}"),
        ("a;b\n9,90;1\n9,09;2\n", ":missing 9.9", "{:a [nil 9.09], :b [1 2]}"),
        ("a\nZA\nNA\n", ':missing ["NA"]', '{:a ["ZA" nil]}'),
    ],
)
def test_an_option_settles_what_is_in_doubt(saved, text, options, expected):
    assert printed(f"(read-table {show(saved(text))} {options})") == expected


def test_namibia_is_not_a_gap(saved):
    with pytest.warns(LambethWarning, match="3:1: NA is read as text"):
        assert show(read_data(saved("code\nZA\nNA\n"))) == '{:code ["ZA" "NA"]}'


def test_gzip_is_read_and_written(saved):
    path = saved(gzip.compress(b"x,y\n1,2.5\n"), "a.csv.gz")
    table = read_data(path)
    assert show(table) == "{:x [1], :y [2.5]}"
    library.write_json(path := saved("", "a.json.gz"), table)
    assert show(read_data(path)) == '{"x" [1], "y" [2.5]}'


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_pandas_reads_what_is_not_text(tmp_path, monkeypatch, suffix):
    frame = pd.DataFrame(
        {
            "Height (cm)": [1.234, None],
            "n": pd.array([None, 3], "Int64"),
            "id": ["007", 'a,"b"'],
            "day": [date(2024, 1, 2), None],
            "seen": [True, False],
        }
    )
    path = tmp_path / f"a.{suffix}"
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path, index=False)
    assert show(read_data(path)) == (
        '{:Height-cm [1.234 nil], :n [nil 3], :id ["007" "a,\\"b\\""], :day ["2024-01-02" nil], '
        ":seen [true false]}"
    )
    with pytest.raises(LambethError, match="writes CSV or TSV"):
        library.write_table(path, read_data(path))
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(LambethError, match="pip install pandas"):
        read_data(path)


def test_damaged_text_in_a_parquet_file_names_the_file(tmp_path):
    path = tmp_path / "a.parquet"
    pd.DataFrame({"name": ["Zoe"]}).to_parquet(path, compression=None, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"Zoe", b"Zo\xff"))
    with pytest.raises(LambethError, match="as a Parquet file"):
        read_data(path)


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for name in "ab":
            pd.DataFrame({name: [1]}).to_excel(book, sheet_name=name, index=False, startrow=2)
    with pytest.raises(LambethError, match=r':sheet.*"a", "b"'):
        read_data(path)
    assert show(library.read_table(path, Keyword("sheet"), "b")) == "{:b [1]}"


def workbook(path, rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    book.save(path)
    return path


def test_a_merged_label_belongs_to_each_of_its_rows(tmp_path):
    rows = [["arm", "y"], ["drug", 1.5], [None, 4.5], [None, 2.5], ["placebo", None]]
    table = read_data(workbook(tmp_path / "a.xlsx", rows, "A2:A3"))
    assert show(table) == '{:arm ["drug" "drug" nil "placebo"], :y [1.5 4.5 2.5 nil]}'


def test_a_formula_with_no_saved_value_is_not_a_gap(tmp_path):
    with pytest.raises(LambethError, match=r"cell B3 .* no saved value"):
        read_data(workbook(tmp_path / "a.xlsx", [["x", "y"], [1, 2], [2, "=6/2"], [3, 5]]))


def test_runs_parse_a_file_again_only_if_it_has_changed(tmp_path, monkeypatch):
    paths, path = [], tmp_path / "a.csv"
    monkeypatch.setattr(library.reading, "read_data", lambda p: paths.append(p) or read_data(p))
    text = f"""(defquery q [n] (let [k (sample (uniform-discrete 0 n))]
                 (spit "{path}" (str "x\\n" k)) (= [k] (:x (read-data "{path}")))))
               (every? :result (take 30 (doquery :importance q [%d])))"""
    assert printed(text % 1) == "true"
    assert len(paths) == 1
    assert printed(text % 9) == "true"


def test_an_array_file_is_a_matrix_and_is_never_unpickled(tmp_path):
    np.save(path := tmp_path / "a.npy", np.array([[1, 2.5]], ">f8"))
    assert read_data(path).tolist() == [[1, 2.5]]
    np.save(path, np.array([{}]))
    with pytest.raises(LambethError, match="Object arrays"):
        read_data(path)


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


PIECES = [
    *"'\"=+-@#,;|\t\r\n .a1é\u00a0\ufeff",
    *("NA", "007", "true", "1.5", "1,234", "+44 20", "sep=", "2024", "2024-01-02", "inf", "ZA"),
]


def awkward_text(draw):
    return "".join(draw.choices(PIECES, k=draw.choice([0, 1, 1, 1, 2, 2, 3, 5])))


def is_safe_in_a_spreadsheet(text, separator):
    cells = (cell for row in csv.reader(io.StringIO(text, ""), delimiter=separator) for cell in row)
    return not any(re.match(r" *[-+=@\t\r]", c) and re.search(r"[^-+.e\d]", c) for c in cells)


@pytest.mark.parametrize("seed", range(5))
def test_any_table_reads_back_exactly(tmp_path, seed):
    warnings.filterwarnings("ignore", ".* is (read as a column's name|not a number)")
    draw = random.Random(seed)
    makers = [
        *[lambda: awkward_text(draw)] * 4,
        lambda: draw.randint(-3, 3000),
        lambda: round(draw.gauss(0, 9), 3),
        lambda: draw.random() < 0.5,
    ]
    names = [
        "a",
        "-x",
        "=y",
        "#",
        "#n",
        "1",
        "2024",
        "1.5",
        "NA",
        "true",
        "'z",
        "a|b",
        "2024-01-02",
    ]
    for _ in range(200):
        height, gaps = draw.randint(0, 4), draw.choice([0, 0.2, 0.7])
        table = map_of(
            (
                Keyword(name),
                vector_of(None if draw.random() < gaps else make() for _ in range(height)),
            )
            for name in draw.sample(names, draw.randint(1, 3))
            for make in [draw.choice(makers)]
        )
        path = tmp_path / draw.choice(["t.csv", "t.tsv", "t.txt"])
        library.write_table(path, table)
        text = path.read_bytes().decode()
        assert show(read_data(path)) == show(table), text
        assert is_safe_in_a_spreadsheet(text, "\t" if path.suffix == ".tsv" else ","), text


def test_any_rows_of_strings_read_back_exactly():
    draw = random.Random(0)
    rows = [["-", "@bob", "+44 20"], *([awkward_text(draw) for _ in "abc"] for _ in range(2000))]
    library.write_csv(file := io.StringIO(), vector_of(map(vector_of, rows)))
    assert [[*row] for row in library.read_csv(file.getvalue())] == rows
    assert is_safe_in_a_spreadsheet(file.getvalue(), ",")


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
