import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from random import Random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import ConfigError, DataError, DiffGargler, DonkeyError, wire
from donkey.joining import partitions, unchanged
from donkey.joining.key_index import hash_keys
from tests.support.keyed import Frame, rows_of

JOB = {
    "input.filename": "new.csv",
    "output.filename": "out.csv",
    "garglers": "diff",
    "diff.input.filename": "old.csv",
    "diff.keys": "id",
}


@pytest.fixture
def diff(launch):
    def diff(old, new, keys=None):
        Path("old.csv").write_text(old)
        Path("new.csv").write_text(new)
        diff.report = launch(JOB | (keys or {}))
        return Path("out.csv").read_text().splitlines()[1:]

    return diff


def changes(old, new, size=4):
    step = wire(DiffGargler, input=Frame(pl.DataFrame(old), size, "old"), keys=("K",))
    return rows_of(slurper=Frame(pl.DataFrame(new), size, "new"), gargler=step)


def numbered(count):
    return "ID\n" + "".join(f"{n}\n" for n in range(count))


def test_each_kind_of_change(diff):
    old = "v,id,SEEN\na,1,y\n,2,y\nx,3,y\nd,4,y\n,5,y\n"
    new = "ID,V\n6,f\n1,a\n2,x\n3,\n5,\n"
    assert diff(old, new) == ["6,f,insert", "2,x,update", "3,,update", "4,d,delete"]
    report = diff.report
    assert (report.read, report.added, report.written, report.filtered) == (5, 1, 4, 2)


def test_values_compare_by_type(diff):
    old, new = "ID,PAY\n1,1.5\n2,2\n", "ID,PAY\n01,1.50\n2,2.01\n"
    typed = {"diff.input.type.PAY": "decimal(9,2)", "input.type.ID": "long"}
    assert diff(old, new, typed) == ["2,2.01,update"]
    assert len(diff(old, new)) == 3


def test_each_side_has_its_own_spelling(diff):
    keys = {"diff.input.type.DAY": "date", "input.format.DAY": "%d/%m/%Y"}
    old, new = "ID,DAY\n1,2024-01-31\n2,2024-02-01\n", "ID,DAY\n1,31/01/2024\n"
    assert diff(old, new, keys) == ["2,2024-02-01,delete"]


def test_differently_typed_numbers_lose_nothing():
    old = {"K": [1, 2, 3], "V": [Decimal("1.000"), Decimal("2.001"), Decimal("3.125")]}
    found = changes(old, {"K": [1, 2], "V": [1, 2]})
    assert found == [(2, 2, "update"), (3, Decimal("3.125"), "delete")]


def test_a_short_float_equals_the_double_that_it_shows_as():
    old = {"K": [1, 2], "V": pl.Series([1.1, 2.5], dtype=pl.Float32)}
    assert changes(old, {"K": [1, 2], "V": [1.1, 2.2]}) == [(2, 2.2, "update")]


def test_json_compares_by_what_it_holds(diff):
    old = 'ID,J\n1,"{""a"": 1.0, ""b"": [2]}"\n2,[1]\n3,null\n'
    new = 'ID,J\n1,"{""b"":[2],""a"":1}"\n2,[true]\n3,\n'
    assert diff(old, new, {"diff.input.type.J": "json"}) == ["2,[true],update", "3,,update"]


def test_types_that_cant_be_compared():
    with pytest.raises(ConfigError, match="column V"):
        changes({"K": [1], "V": [time(1)]}, {"K": [1], "V": [True]})


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize(
    ("old", "new", "side"),
    [([1, 2, 1], [1], "old"), ([1], [1, 2, 1], "new"), ([2], [1, 2, 1], "new")],
)
def test_a_key_twice(old, new, side, size):
    with pytest.raises(DataError, match=f'{side}, row 3: the key "1" .* first at {side}, row 1'):
        changes({"K": old}, {"K": new}, size)


def test_a_null_key(diff):
    with pytest.raises(DataError, match=r"new.csv, line 3, column ID: a key can't be null"):
        diff("ID,V\n1,a\n", "ID,V\n1,a\n,b\n")
    with pytest.raises(DataError, match=r"old.csv, line 2, column ID: a key can't be null"):
        diff("ID,V\n,a\n", "ID,V\n1,a\n", {"rejects.max": 5})


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"rejects.max": 1, "input.type.V": "long"}, "a row was rejected"),
        ({"rejects.max": 1, "diff.input.type.V": "long"}, "a row was rejected"),
        ({"input.max_rows": 1}, "not all the input was read"),
    ],
)
def test_rows_that_may_still_exist_are_not_deleted(diff, keys, reason):
    assert diff("ID,V\n1,1\n2,2\n3,3\n", "ID,V\n1,9\n2,x\n", keys) == ["1,9,update"]
    assert f"2 absent rows were not deleted, since {reason}" in diff.report.notes


def test_a_limit_on_a_lookup_does_not_hold_back_deletes(diff):
    keys = {"garglers": "lookup,diff", "lookup.input.filename": "old.csv", "lookup.on": "ID"}
    assert diff(numbered(3), numbered(1), keys | {"lookup.input.max_rows": 1}) == [
        "1,delete",
        "2,delete",
    ]


def test_max_deletes(diff):
    assert len(diff(numbered(100), numbered(0))) == 100
    assert len(diff(numbered(102), numbered(51))) == 51
    with pytest.raises(DataError, match=r"52 of 102 rows would be deleted.*diff.max_deletes=50%"):
        diff(numbered(102), numbered(50))
    assert len(diff(numbered(102), numbered(0), {"diff.max_deletes": "100%"})) == 102
    with pytest.raises(DataError, match="2 of 3 rows"):
        diff(numbered(3), numbered(1), {"diff.max_deletes": 1})


@pytest.mark.parametrize(
    ("new", "keys", "message"),
    [
        ("ID\n", {"diff.input.max_rows": 5}, "would be taken for inserts"),
        ("ID\n", {"diff.max_deletes": "half"}, "not like 10"),
        ("ID,Change\n", {}, "already a column CHANGE"),
        ("ID,NEW\n", {}, "in old.csv, there is no column NEW"),
    ],
)
def test_wrong_jobs(diff, new, keys, message):
    with pytest.raises(ConfigError, match=message):
        diff("ID\n", new, keys)


def test_a_later_step_names_each_rows_own_line(diff):
    keys = {"garglers": "diff,filter", "filter.where": "V > 0", "rejects.max": 2}
    diff(
        'ID,V\n1,1\n"a\nb",2\n3,gone\n',
        'ID,V\n"a\nb",2\n1,new\n',
        keys | {"rejects.filename": "r.csv"},
    )
    rejects = pl.read_csv("r.csv")
    assert rejects["source", "line"].rows() == [("new.csv", 4), ("old.csv", 5)]
    assert rejects["row"][0] == "1,new"


def put_on_disk(patch, held_bytes=8, partition_bytes=600):
    patch.setattr(unchanged, "MOST_ROWS", 9)
    patch.setattr(partitions, "PARTITIONS", 2)
    patch.setattr(partitions, "HELD_BYTES", held_bytes)
    patch.setattr(partitions, "READ_BYTES", 100)
    patch.setattr(partitions, "MOST_PARTITION_BYTES", partition_bytes)


@settings(max_examples=15)
@given(order=st.permutations(range(40)), changed=st.sets(st.integers(0, 39)))
def test_rows_on_disk_are_compared_exactly_in_any_order(order, changed):
    old = {"K": range(5, 45), "V": [f"value {n}" * 3 for n in range(5, 45)]}
    new = {"K": order, "V": [None if n in changed else f"value {n}" * 3 for n in order]}
    expected = changes(old, new)
    with pytest.MonkeyPatch.context() as patch:
        put_on_disk(patch, held_bytes=500)
        assert changes(old, new) == expected


def test_json_on_disk_compares_by_value_and_keeps_its_line(diff, monkeypatch):
    put_on_disk(monkeypatch)
    keys = {"input.type.doc": "json", "garglers": "diff,columns", "columns.type.id": "long"}
    old, new = "id,doc\n1,[1]\n2,[2]\nx,[3]\n", "id,doc\nx,[4]\n2,[ 2 ]\n1,[5]\n"
    assert diff(old, new, keys | {"rejects.max": 1, "rejects.filename": "r.csv"}) == [
        "1,[5],update"
    ]
    assert pl.read_csv("r.csv")["source", "line"].rows() == [("new.csv", 2)]


@pytest.mark.parametrize("on_disk", [False, True])
def test_columns_named_like_patterns(diff, monkeypatch, on_disk):
    if on_disk:
        put_on_disk(monkeypatch)
    old, new = "^k$,*,^.*$\n1,a,b\n2,c,d\n3,e,f\n", "^k$,*,^.*$\n2,c,x\n1,a,b\n"
    assert diff(old, new, {"diff.keys": "^k$"}) == ["2,c,x,update", "3,e,f,delete"]
    assert diff(old, "^k$,*,^.*$\n4,g,h\n", {"diff.keys": "^k$"})[0] == "4,g,h,insert"


def test_a_table_of_keys_alone(monkeypatch):
    expected = [(3, "insert"), (1, "delete")]
    assert changes({"K": [1, 2]}, {"K": [3, 2]}) == expected
    put_on_disk(monkeypatch)
    assert changes({"K": [1, 2]}, {"K": [3, 2]}) == expected


def test_rows_on_disk_keep_every_type(monkeypatch):
    put_on_disk(monkeypatch)
    values = [2**63 - 1, 0.1, Decimal("1.50"), True, b"\0\xff", "", "é\0", date(1, 1, 1), time(1)]
    values += [datetime(2024, 1, 1, tzinfo=UTC), timedelta(1), [1, None], {"a": [{"b": "c"}]}]
    old = pl.DataFrame(
        {"K": [1, 2, 3, 4]} | {str(n): [v, None, v, None] for n, v in enumerate(values)}
    )
    old = old.with_columns(
        pl.Series("^wide$", [2**100, None] * 2, pl.Int128),
        pl.Series(
            "wides", [[{"^a$": -(2**100)}], None] * 2, pl.List(pl.Struct({"^a$": pl.Int128}))
        ),
        pl.Series("pair", [["x", "y"], None] * 2, pl.Array(pl.Enum(["y", "x"]), 2)),
    )
    assert changes(old, old[:2]) == [(*row, "delete") for row in old[2:].rows()]
    assert changes(old, old[[3, 2, 1, 0]]) == []


@pytest.mark.parametrize("value", [Decimal("1.5"), float("nan"), date.min, time(1), b"a", True])
def test_typed_columns_named_like_patterns(value):
    assert changes({"K": [1], "^a$": [value]}, {"K": [1], "^a$": [value]}) == []


TABLES = st.dictionaries(st.integers(0, 20), st.sampled_from([None, "", "a", "b" * 3000]))


@pytest.mark.parametrize("on_disk", [False, True])
@given(old=TABLES, new=TABLES)
def test_it_gives_just_what_changed(on_disk, old, new):
    schema = {"K": pl.Int64, "V": pl.String}
    with pytest.MonkeyPatch.context() as patch:
        if on_disk:
            put_on_disk(patch, held_bytes=2000, partition_bytes=8000)
        found = changes(*(pl.DataFrame(list(t.items()), schema, orient="row") for t in (old, new)))
    expected = [
        (k, v, "update" if k in old else "insert")
        for k, v in new.items()
        if (k, v) not in old.items()
    ]
    assert found == expected + [(k, v, "delete") for k, v in old.items() if k not in new]


def test_a_side_with_no_records_takes_the_others_columns(diff):
    Path("none.xml").write_text("<all/>")
    rows = "ID,V\n1,a\n"
    assert diff(rows, rows, {"input.filename": "none.xml"}) == ["1,a,delete"]
    assert diff(rows, rows, {"diff.input.filename": "none.xml"}) == ["1,a,insert"]
    assert diff(rows, rows, {"input.filename": "none.xml", "diff.input.filename": "none.xml"}) == []


def test_a_full_temporary_folder_is_named(diff, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError("No space")

    put_on_disk(monkeypatch)
    monkeypatch.setattr("tempfile.SpooledTemporaryFile", lambda _: io.BufferedRandom(Full()))
    with pytest.raises(DonkeyError, match="a temporary file in TMPDIR can't be written: No space"):
        diff("ID,V\n1,a\n", "ID,V\n1,b\n")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("inserted", [False, True])
@pytest.mark.parametrize("on_disk", [False, True])
def test_the_first_key_to_come_again_is_named(monkeypatch, inserted, on_disk):
    if on_disk:
        put_on_disk(monkeypatch)
    twice, once = {"K": [5, 1, 2, 3, 4, 2, 1]}, {"K": [9]}
    with pytest.raises(DataError, match=r'row 6: the key "2" .* row 3'):
        changes(*((once, twice) if inserted else (twice, once)))


@pytest.mark.parametrize("key_hashes", [1, 3, 2**20])
@pytest.mark.parametrize("seed", range(8))
def test_a_repeated_key_is_found_among_unchanged_rows(monkeypatch, seed, key_hashes):
    """Whether its first row was set aside or not, and whichever keys share a hash."""
    monkeypatch.setattr(unchanged, "MOST_ROWS", 9)
    monkeypatch.setattr(unchanged, "hash_keys", lambda keys: hash_keys(keys) % key_hashes << 44)
    dice = Random(seed)
    old, new = ([(key, "same") for key in dice.sample(range(14), 14)] for _ in range(2))
    columns = partial(pl.DataFrame, schema=["K", "V"], orient="row")
    new[seed] = (new[seed][0], "changed")
    assert changes(columns(old), columns(new)) == [(*new[seed], "update")]
    name, rows = dice.choice([("old", old), ("new", new)])
    first, second = sorted(dice.sample(range(14), 2))
    rows[second] = (rows[first][0], dice.choice(["same", "other"]))
    with pytest.raises(DataError, match=rf"{name}, row {second + 1}: .* row {first + 1}\b"):
        changes(columns(old), columns(new))


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([None, "", "\0", "null"]),
        pl.Series([None, True, False]),
        pl.Series([None, 0.0, float("nan"), float("inf")]),
        pl.Series([None, 0, 1, 2**64, 2**64 + 1], dtype=pl.Int128),
        pl.Series([None, [], [None], [""], ["a", ""], ["", "a"]], dtype=pl.List(pl.String)),
        pl.Series([None, {"a": None, "b": None}, {"a": "", "b": None}, {"a": None, "b": ""}]),
    ],
    ids=lambda values: str(values.dtype),
)
def test_hashes_tell_apart_values_that_are_close_or_swapped(values):
    rows = values.to_frame("A").join(values.to_frame("B"), how="cross")
    pairs = rows.with_row_index().join(rows.with_row_index(), how="cross").with_row_index("K")
    new = pairs.select("K", A="A_right", B="B_right")
    found = changes(pairs["K", "A", "B"], new, size=2000)
    assert [row[0] for row in found] == pairs.filter(pl.col("index") != pl.col("index_right"))[
        "K"
    ].to_list()


def test_one_change_among_many_rows_keeps_its_line_and_text(diff):
    old = "ID,V\n" + "".join(f"{n},1\n" for n in range(50))
    keys = {"garglers": "diff,filter", "filter.where": "V > 0", "rejects.max": 1}
    new = old.replace("\n7,1", "\n7,2").replace("\n30,1", '\n\n30,"x"')
    assert diff(old, new, keys | {"rejects.filename": "r.csv"}) == ["7,2,update"]
    assert pl.read_csv("r.csv")["source", "line", "row"].rows() == [("new.csv", 33, '30,"x"')]
    assert (diff.report.read, diff.report.filtered, diff.report.written) == (50, 48, 1)
