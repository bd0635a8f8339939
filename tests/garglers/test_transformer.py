from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import (
    Batch,
    Column,
    ConfigError,
    DataError,
    DiffGargler,
    Schema,
    Source,
    Specification,
    Trebuchet,
    Wirer,
    strand,
    wire,
)
from donkey.core.schema import Spelling
from donkey.core.stream import slurp
from donkey.garglers.transformer import TransformerGargler

FILES = {"input.filename": "in.csv", "output.filename": "out.csv"}
NUMBERS = pl.DataFrame({"N": ["1", "2", "3", "4"]})


def transformer(function, columns=None):
    return type("Mine", (), {"transform": staticmethod(function), "columns": columns})()


@dataclass
class Frames:
    frame: pl.DataFrame
    size: int
    schema: Schema | None

    def open(self):
        starts = range(0, self.frame.height, self.size)
        batches = [Batch.of(self.frame.slice(at, self.size), "in", at + 1) for at in starts]
        return nullcontext(Source(self.schema or Schema.of_text(self.frame.columns), batches))


def through(function, columns=None, frame=NUMBERS, size=2, schema=None):
    gargler = TransformerGargler(transformer(function, columns))
    with slurp(Frames(frame, size, schema), [gargler]) as stream:
        rows = pl.concat(batch.rows for batch in stream)
        assert rows.schema == stream.schema.dtypes
        return list(stream.schema), rows


@pytest.fixture
def people(folder):
    (folder / "in.csv").write_text("ID,NAME\n007,Fred\n2,Wilma\n3,\n")
    return folder / "out.csv"


def test_rows_are_changed_dropped_and_counted(people, launch):
    def shout(row):
        return {**row, "NAME": row["name"].upper(), "N": int(row[" id"])} if row["NAME"] else None

    report = launch(FILES, gargler=transformer(shout))
    assert people.read_text() == "ID,NAME,N\n007,FRED,7\n2,WILMA,2\n"
    assert (report.read, report.written, report.filtered) == (3, 2, 1)


def test_an_exception_names_the_row_and_the_line_of_code(people, launch):
    def shout(row):
        return {"NAME": row["NAME"].upper()}

    with pytest.raises(DataError) as caught:
        launch(FILES, gargler=transformer(shout))
    assert str(caught.value).startswith("in.csv, line 4: ")
    line = shout.__code__.co_firstlineno + 1
    assert f"test_transformer.py, line {line}) raised AttributeError" in str(caught.value)
    assert isinstance(caught.value.__cause__, AttributeError)
    assert not people.exists()
    report = launch({**FILES, "rejects.max": 1}, gargler=transformer(shout))
    assert (report.written, report.rejected, report.filtered) == (2, 1, 0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda row: {"X": row["NN"]}, "there is no column NN\n  Did you mean N?"),
        (lambda row: next(iter(())), "StopIteration"),
        (lambda row: [row, 1], "gave the int"),
        (lambda row: "text", "gave the str"),
        (lambda row: {}, "gave the dict"),
        (lambda row: {1: 2}, "as a column's name"),
        (lambda row: {"X": object() if row["N"] == "4" else 1}, "row 4, column X: the object"),
        (lambda row: {"X": b"a" if row["N"] == "1" else "a"}, "row 1, column X: the bytes"),
    ],
)
def test_nothing_is_lost_without_a_word(function, message):
    with pytest.raises(DataError, match=message):
        through(function)


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize(
    ("values", "dtype", "stored"),
    [
        ([1, 2, 3, 2.75], pl.Float64, None),
        ([None, None, 1, 2], pl.Int64, None),
        ([None, None, 2**70, 2.75], pl.Decimal(38, 2), None),
        ([1, Decimal("1.5"), 0.125, Decimal("2.75")], pl.Decimal(38, 3), None),
        ([None, [], [1], [2.5]], pl.List(pl.Float64), None),
        ([{"a": None}, None, {"a": 1}, {"a": 2.5}], pl.Struct({"a": pl.Float64}), None),
        ([{"a": 1}, None, None, {"b": 2}], pl.String, ['{"a":1}', None, None, '{"b":2}']),
        (["a", None, Decimal("1.50"), True], pl.String, ['"a"', None, "1.50", "true"]),
        (["n/a", "", date(2024, 1, 31), True], pl.String, ["n/a", "", "2024-01-31", "true"]),
    ],
)
def test_a_type_fits_all_rows(values, dtype, stored, size):
    (column,), rows = through(lambda row: {"X": values[int(row["N"]) - 1]}, size=size)
    assert (column.dtype, rows["X"].to_list()) == (dtype, stored or values)


VALUES = st.sampled_from(
    [None, "N", "a", 1, 2**60, 2.75, Decimal("1.5"), True, date(2024, 1, 1), [1], [0.5], {"a": 1}]
)


@given(st.lists(st.dictionaries(st.sampled_from("NnXY"), VALUES), min_size=4, max_size=4))
def test_no_result_depends_on_where_a_batch_ends(results):
    def function(row):
        result = results[int(row["N"]) - 1]
        return {key: row["N"] if value == "N" else value for key, value in result.items()} or None

    def outcome(size):
        bad = []
        gargler = TransformerGargler(function)
        with slurp(Frames(NUMBERS, size, None), [gargler], lambda x: bad.extend(x.bad)) as stream:
            rows = [row for batch in stream for row in batch.rows.rows()]
        return list(stream.schema), rows, sorted((row.line, row.reason) for row in bad)

    assert outcome(1) == outcome(3) == outcome(4)


def test_a_key_may_first_come_in_the_last_row():
    _, rows = through(lambda row: {"X": 1, **({"Y": 1} if row["N"] == "4" else {})})
    assert rows.to_dict(as_series=False) == {"X": [1] * 4, "Y": [None, None, None, 1]}


def repeat(row):
    result = {}
    for n in range({"007": 3, "2": 0, "3": 1}[row["ID"]]):
        result.update(ID=row["ID"], N=n)
        yield result


@pytest.mark.parametrize("columns", [None, {"ID": "string", "N": "long"}])
@pytest.mark.parametrize("function", [repeat, lambda row: [dict(each) for each in repeat(row)]])
def test_several_rows_for_one(people, launch, function, columns):
    report = launch(FILES, gargler=transformer(function, columns))
    assert people.read_text() == "ID,N\n007,0\n007,1\n007,2\n3,0\n"
    assert (report.read, report.added, report.filtered, report.written) == (3, 2, 1, 4)


def test_a_generator_that_raises_leaves_none_of_its_rows(people, launch):
    def twice(row):
        yield row
        yield {**row, "NAME": row["NAME"].upper()}

    report = launch(FILES | {"rejects.max": 1}, gargler=transformer(twice))
    assert (report.added, report.filtered, report.rejected, report.written) == (2, 0, 1, 4)
    assert "3," not in people.read_text()


def test_declared_reads(people, launch):
    reading = transformer(lambda row: {**row, "N": row.get("nothing")})
    reading.reads = ["name"]
    launch(FILES, gargler=reading)
    assert people.read_text() == "NAME,N\nFred,\nWilma,\n,\n"
    reading.transform = lambda row: {"N": row.get("id")}
    with pytest.raises(ConfigError, match="reads lacks ID"):
        launch(FILES, gargler=reading)


def test_a_later_diff_hears_of_rows_rejected_while_the_others_waited(people, launch):
    people.with_name("old.csv").write_text("ID,NAME\n007,Fred\n2,Wilma\n3,Betty\n")
    shout = transformer(lambda row: {**row, "NAME": row["NAME"].upper()})
    keys = FILES | {"diff.input.filename": "old.csv", "diff.keys": "ID", "rejects.max": 1}
    report = launch(keys, gargler=[shout, wire(DiffGargler, "diff")])
    assert "delete" not in people.read_text()
    assert "since a row was rejected" in report.summary()


def test_a_row_or_a_list_that_is_used_again_is_taken_as_it_stood():
    state = {"SEEN": []}

    def remember(row):
        state["N"] = row["N"]
        state["SEEN"].append(int(row["N"]))
        return state

    assert through(remember)[1].rows() == [([*range(1, n + 1)], str(n)) for n in range(1, 5)]


def test_a_value_that_holds_itself_is_a_bad_row():
    loop = []
    loop.append(loop)
    with pytest.raises(DataError, match="row 1"):
        through(lambda row: {"X": loop})


def test_numbers_beside_text_stay_numbers_where_the_target_can_tell(people, launch):
    mixing = transformer(lambda row: {"X": {"007": 7, "2": "n/a", "3": 2.75}[row["ID"]]})
    launch(FILES, gargler=mixing)
    assert people.read_text() == "X\n7\nn/a\n2.75\n"
    launch(FILES | {"output.filename": "out.jsonl"}, gargler=mixing)
    assert people.with_suffix(".jsonl").read_text() == '{"X":7}\n{"X":"n/a"}\n{"X":2.75}\n'


def test_a_number_never_joins_text_that_has_a_decimal_comma():
    german = Column("N", untyped=True, spelling=Spelling(decimal=",", thousands="."))
    with pytest.raises(DataError, match=r"1\.234"):
        through(lambda row: {"N": 1.234} if row["N"] == "4" else row, schema=Schema([german]))


@pytest.mark.parametrize("size", [1, 3])
def test_declared_types_do_not_depend_on_the_first_rows(size):
    values = [None, 1, 2.75, "3.5"]
    columns, rows = through(
        lambda row: {"x": values[int(row["N"]) - 1], "N": row["N"], "T": values[int(row["N"]) - 1]},
        {"N": "long", "X": "decimal(5,2)", "T": "string", "ABSENT": "date"},
        size=size,
    )
    assert [column.dtype for column in columns] == [pl.Int64, pl.Decimal(5, 2), pl.String, pl.Date]
    assert rows["X"].to_list() == [None, 1, Decimal("2.75"), Decimal("3.5")]
    assert rows["T"].to_list() == [None, "1", "2.75", "3.5"]


def test_declared_names_allow_late_keys_and_refuse_others():
    def late(row):
        return defaultdict(str, {**row, "Y": "y"} if row["N"] == "4" else row)

    assert through(late, ["Y", "N"])[1]["Y"].to_list() == [None, None, None, "y"]
    with pytest.raises(DataError, match="the key Y, which is not in its columns"):
        through(late, ["N"])


@pytest.mark.parametrize("columns", ["N", {"N": int}, {"N": "lung"}])
def test_wrong_declarations(columns):
    with pytest.raises(ConfigError, match=r"Mine\.columns"):
        through(dict, columns)


def test_what_passes_through_keeps_its_column_and_every_bit():
    frame = pl.DataFrame(
        {
            "TEXT": ["1,5", "2,5", None],
            "SMALL": pl.Series([None, None, 3], dtype=pl.Int8),
            "PRICE": pl.Series(["1", "2", "3"]).cast(pl.Decimal(5, 2)),
            "AT": pl.Series([1, 2, 3]).cast(pl.Datetime("ns")),
            "JSON": ['{"a": 1e2}', "null", "[1]"],
            "LIST": [[1], [], None],
        }
    )
    schema = Schema.of(frame.schema).with_columns(
        [Column("TEXT", untyped=True, spelling=Spelling(decimal=",")), Column("JSON", json=True)]
    )
    columns, rows = through(lambda row: row, frame=frame, schema=schema)
    assert columns == list(schema)
    assert rows.equals(frame)
    columns, _ = through(lambda row: {"NEW": row["TEXT"]}, frame=frame, schema=schema)
    assert columns == [Column("NEW", untyped=True, spelling=Spelling(decimal=","))]


def test_json_and_lists_may_be_changed_in_place():
    def grow(row):
        row["J"]["b"] = row["J"]["a"] * 2
        row["L"].append(2)
        return row

    frame = pl.DataFrame({"J": ['{"a": 0.10}'], "L": [[1]]})
    schema = Schema([Column("J", json=True), Column("L", pl.List(pl.Int64))])
    assert through(grow, frame=frame, schema=schema)[1].row(0) == ('{"a":0.10,"b":0.20}', [1, 2])


def test_a_row_takes_any_spelling_of_a_name():
    def use(row):
        assert "n" in row
        assert "m" not in row
        assert row.get("m", 5) == 5
        row["n"] = row.get("n") + row.copy().pop("n")
        return row

    assert through(use)[1].to_dict(as_series=False) == {"N": ["11", "22", "33", "44"]}


def test_a_changed_column_takes_its_new_type():
    _, rows = through(lambda row: {"N": date(2024, 1, int(row["N"]))})
    assert rows["N"].to_list() == [date(2024, 1, day) for day in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    "keys",
    [
        {"output.template": "insert into T values (@NEW@);"},
        {"output.jinja": "insert into T values ({{ NEW }}, {{ row['a b'] }});"},
        {"output.template": "insert into T values (@NEW@, @NEW@, '@OTHER@');"},
    ],
)
def test_with_no_rows_a_template_may_name_any_column(people, launch, keys):
    keys = {**FILES, "output.filename": "out.sql", **keys}
    report = launch(keys, gargler=transformer(lambda row: None))
    assert (report.written, report.filtered) == (0, 3)
    assert people.with_suffix(".sql").read_text() == ""


def test_with_no_rows_a_table_need_not_have_the_columns_of_the_input(people, launch):
    keys = {"input.filename": FILES["input.filename"]}
    keys |= {"output.db.url": "sqlite:///t.db", "output.table": "t"}
    for result in (None, {"NEW": 1}, None):
        report = launch(keys, gargler=transformer(lambda row, result=result: result))
        assert report.written == (3 if result else 0)


RULES = """
from dataclasses import dataclass
import polars as pl
from donkey import Step

@dataclass
class Suffix:
    text: str
    times: int = 1

    def transform(self, row):
        return {**row, "ID": row["ID"] + self.text * self.times}

class Named:
    def __init__(self, column: str):
        self.column = column

    def bind(self, schema):
        name = schema.require(self.column).name
        return Step(schema, lambda batch: batch.filter(batch.rows[name].is_not_null()), pure=True)
"""
OWN_KEYS = {**FILES, "a.text": "!", "a.times": "2", "b.column": "name"}


def test_users_parts_from_keys(people, launch):
    people.with_name("own_parts.py").write_text(RULES)
    parts = {"garglers": "a,b", "a.gargler": "own_parts:Suffix", "b.gargler": "own_parts:Named"}
    launch(OWN_KEYS | parts)
    assert people.read_text() == "ID,NAME\n007!!,Fred\n2!!,Wilma\n"


def test_users_parts_from_a_wirer(people):
    parts = {"__name__": "builtins"}
    exec(RULES, parts)

    class Own(Wirer):
        gargler = strand(wire(parts["Suffix"], "a"), wire(parts["Named"], "b"))

    assert Trebuchet().launch(Specification(OWN_KEYS, Own)).filtered == 1
    assert people.read_text() == "ID,NAME\n007!!,Fred\n2!!,Wilma\n"


def test_rows_keep_their_order_and_their_lines_across_large_batches():
    def picky(row):
        return None if 5_000 <= int(row["N"]) < 8_000 else {"N": 1 // (9_500 - int(row["N"]))}

    frame = pl.DataFrame({"N": map(str, range(10_000))})
    with pytest.raises(DataError, match="row 9501: "):
        through(picky, frame=frame, size=5_000)
    _, rows = through(lambda row: row if int(row["N"]) % 3 else None, frame=frame, size=5_000)
    assert rows["N"].to_list() == [str(n) for n in range(10_000) if n % 3]
