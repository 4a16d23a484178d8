"""A key that no record of a file has is an error."""

import pytest
from helpers import fault, printed

from lambeth.interpreter.driver.pickle_free_codec import decode, encode
from lambeth.stdlib.data.reading import read_data
from lambeth.stdlib.errors import LambethError

FILES = {
    "a.json": '[{"treated": true, "y": 1}, {"age": 3, "y": 2}]',
    "a.jsonl": '{"treated": true, "y": 1}\n{"treated": false, "age": 3, "y": 2}',
    "a.edn": "[{:treated true :y 1} {:age 3 :y 2}]",
}


@pytest.mark.parametrize("name", FILES)
def test_a_misspelt_key_is_an_error_and_an_occasional_one_is_nil(tmp_path, name):
    (path := tmp_path / name).write_text(FILES[name])
    rows = f'(def rows ({"read-edn" if "edn" in name else "read-data"} "{path}"))'
    assert printed(f"{rows} [(mapv :age rows) (:z (first rows) 0)]") == "[[nil 3] 0]"
    for use in (
        "(let [{:keys [treatment]} (assoc (first rows) :z 1)] treatment)",
        """(posterior (query [] (let [m (sample (normal 0 1))]
             (doseq [r rows] (observe (normal (if (:treatment r) m 0) 1) (:y r))) m)))""",
    ):
        assert "treated" in fault(f"{rows} {use}").message


def test_objects_that_are_not_rows_check_keywords_alone(tmp_path):
    (path := tmp_path / "a.json").write_text('{"counts": {"cat": 1}}')
    assert "counts" in fault(f'(:count (read-json "{path}"))').message
    assert printed(f'(get (:counts (read-json "{path}")) "dog")') == "nil"


def test_records_are_saved_with_their_keys(tmp_path):
    (path := tmp_path / "a.json").write_text(FILES["a.json"])
    record = decode(encode(read_data(str(path))))[0]
    assert record("age") is None
    with pytest.raises(LambethError, match="treated"):
        record("treatment")
