import io
from contextlib import nullcontext
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import fastavro
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import Batch, ConfigError, DataError, Schema, Source
from donkey.formats.avro.container import Container
from tests.support.avro import header, logical, read_avro, record, saved, write_avro

KEYS = {"input.filename": "in.csv", "output.filename": "out.avro"}
COPY = {**KEYS, "input.filename": "in.avro"}
COLOUR = {"type": "enum", "name": "Colour", "symbols": ["RED", "GREEN"]}
MONEY = logical("bytes", "decimal", precision=10, scale=2)


@pytest.fixture
def written(launch):
    def written(text, schema=None, **keys):
        Path("in.csv").write_text(text)
        launch(KEYS | ({"output.schema": saved(schema)} if schema else {}) | keys)
        return read_avro()

    return written


@pytest.mark.parametrize(
    ("type_", "text", "value"),
    [
        ("boolean", "false", False),
        ("long", "9007199254740993", 9007199254740993),
        (["long", "null"], "12.0", 12),
        (["long", "null"], "", None),
        (["null", "long", "string"], "007", "007"),
        (["null", "int", "long"], "3000000000", 3_000_000_000),
        (["null", "long", "double"], "2.75", 2.75),
        (("long", {"default": 7}), "", 7),
        ((["long", "null"], {"default": 7}), "", None),
        (MONEY, "-1.28", Decimal("-1.28")),
        (COLOUR, "GREEN", "GREEN"),
        (logical("int", "date"), "0001-01-01", date.min),
        (logical("int", "time-millis"), "10:30:00.5", time(10, 30, 0, 500_000)),
        (
            logical("long", "timestamp-millis"),
            "2024-03-01T12:00:00+05:30",
            datetime(2024, 3, 1, 6, 30, tzinfo=UTC),
        ),
        ({"type": "array", "items": "long"}, '"[1, 2]"', [1, 2]),
        ({"type": "map", "values": MONEY}, '"{""a"": 1.10}"', {"a": Decimal("1.10")}),
    ],
)
def test_text_takes_the_fields_type(written, type_, text, value):
    assert repr(written(f"k,v\n1,{text}\n", record(v=type_))) == repr([{"v": value}])


@pytest.mark.parametrize(
    ("type_", "text", "reason"),
    [
        ("long", "2.75", "not a whole number"),
        ("int", "3000000000", "out of range"),
        ("string", "", "there is no value"),
        (MONEY, "1.999", "more decimal places"),
        (COLOUR, "BLUE", "not one of: RED, GREEN"),
        ({"type": "fixed", "name": "F", "size": 2}, "abc", "not 2 bytes"),
        (logical("string", "uuid"), "abc", "not a uuid"),
        (logical("int", "time-millis"), "10:30:00.0005", "finer than"),
        (["long", "boolean"], "abc", "not a long or boolean"),
        ({"type": "array", "items": "long"}, '"[1, 2.5]"', "not a whole number"),
        ({"type": "array", "items": "long"}, '"[1, null]"', "there is no value"),
        (record("In", a="long"), "abc", "not JSON"),
    ],
)
def test_a_value_that_the_type_cannot_hold_is_a_bad_row(written, type_, text, reason):
    with pytest.raises(DataError, match=f"in.csv, line 2, column v.*{reason}"):
        written(f"k,v\n1,{text}\n", record(v=type_))
    assert not Path("out.avro").exists()
    assert written(f"k,v\n1,{text}\n", record(v=type_), **{"rejects.max": 1}) == []


def test_the_header_is_exactly_the_users_schema(written):
    schema = record(a=(["string", "null"], {"doc": "é", "own": 1}), b=["null", "long"])
    schema |= {"namespace": "org.example", "doc": "Rows"}
    assert written("A,other\nx,y\n", schema) == [{"a": "x", "b": None}]
    assert header() == schema
    assert written("a\n", schema) == []


def test_columns_with_no_schema_get_valid_names(written):
    rows = written("unit price,unit_price,1st,名\n1,2,3,4\n")
    assert rows == [{"unit_price_2": "1", "unit_price": "2", "_1st": "3", "_": "4"}]
    assert header()["name"] == "out"


def test_json_with_no_schema_is_written_as_its_text(written):
    rows = written('v\n"""1"""\n1\n[1]\n', **{"input.type.v": "json"})
    assert [row["v"] for row in rows] == ['"1"', "1", "[1]"]


def test_a_struct_takes_the_branch_that_holds_all_its_values(launch):
    Path("in.jsonl").write_text('{"v": {"id": 1, "a": 2}}\n{"v": {"id": 3, "b": 4}}\n')
    schema = record(
        v=[record("A", id="long", a=["null", "long"]), record("B", id="long", b="long")]
    )
    launch(KEYS | {"input.filename": "in.jsonl", "output.schema": saved(schema)})
    assert read_avro() == [{"v": {"id": 1, "a": 2}}, {"v": {"id": 3, "b": 4}}]


def test_columns_nested_up_to_the_limit_are_written(launch):
    Path("in.xml").write_text(f"<all><r>{'<d>' * 60}x{'</d>' * 60}</r></all>")
    launch(KEYS | {"input.filename": "in.xml"})
    assert repr(read_avro()) == "[" + "{'d': " * 60 + "'x'" + "}" * 60 + "]"


def test_every_column_type_has_a_derived_type(launch):
    rows = pl.DataFrame(
        {
            "big": pl.Series([2**64 - 1, None], dtype=pl.UInt64),
            "in side": [{"a b": [1, None], "long": {"x": date.max}}, None],
            "at": pl.Series([datetime(2024, 1, 1, tzinfo=UTC), None]).dt.convert_time_zone("CET"),
            "n": [Decimal("1" * 30 + ".5"), None],
            "nothing": [None, None],
        }
    )
    source = Source(Schema.of(rows.schema), [Batch.of(rows, "rows")])
    slurper = SimpleNamespace(open=lambda: nullcontext(source))
    launch({"output.filename": "out.avro"}, slurper=slurper)
    assert read_avro()[0] == {
        "big": 2**64 - 1,
        "in_side": {"a_b": [1, None], "long": {"x": date.max}},
        "at": datetime(2024, 1, 1, tzinfo=UTC),
        "n": Decimal("1" * 30 + ".5"),
        "nothing": None,
    }
    assert set(read_avro()[1].values()) == {None}


def test_types_outlive_a_step_that_drops_the_field_that_declared_them(launch):
    schema = record(a=COLOUR, b="Colour") | {"namespace": "org.example"}
    write_avro(schema, [{"a": "RED", "b": "GREEN"}])
    launch(COPY | {"garglers": "columns", "columns.drop": "a"})
    assert read_avro() == [{"b": "GREEN"}]
    assert header()["fields"][0]["type"][0]["symbols"] == COLOUR["symbols"]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(nmae="string"), "no column gives the field nmae.*\n.*Did you mean name"),
        (record(name="strng"), "there is no type strng\n.*Did you mean string"),
        (record(name="Address"), "output.nested"),
        (record(name=["long", "long"]), "repeats a type"),
        (record(name=("long", {"default": "x"})), "default of the field name"),
        (record(**{"my name": "string"}), "not an Avro name"),
        (record(other=["null", "long"]), "all would be empty"),
        ({"type": "record", "name": "R"}, 'needs "fields"'),
        ("string", "not the schema of a record"),
    ],
)
def test_a_wrong_schema_is_refused_before_any_row(written, schema, message):
    with pytest.raises(ConfigError, match=message):
        written("name\nx\n", schema)


def decimals(precision):
    digits = st.integers(1 - 10**precision, 10**precision - 1)
    return digits.map(lambda number: Decimal(f"{number}e-2"))


NAMES = (f"N{number}" for number in count())
TEXT = st.text(max_size=70)
LONG = st.integers(-(2**63), 2**63 - 1)
MILLIS = st.times().map(lambda t: t.replace(microsecond=t.microsecond // 1000 * 1000))
LEAVES = st.sampled_from(
    [
        (lambda: "boolean", st.booleans()),
        (lambda: "int", st.integers(-(2**31), 2**31 - 1)),
        (lambda: "long", LONG),
        (lambda: "float", st.floats(width=32, allow_nan=False)),
        (lambda: "double", st.floats(allow_nan=False)),
        (lambda: "bytes", st.binary()),
        (lambda: "string", TEXT),
        (lambda: COLOUR | {"name": next(NAMES)}, st.sampled_from(COLOUR["symbols"])),
        (lambda: {"type": "fixed", "name": next(NAMES), "size": 2}, st.just(b"\0\xff")),
        (lambda: logical("bytes", "decimal", precision=18, scale=2), decimals(18)),
        (lambda: logical("bytes", "decimal", precision=38, scale=2), decimals(38)),
        (
            lambda: (
                logical("fixed", "decimal", precision=9, scale=2, size=5) | {"name": next(NAMES)}
            ),
            decimals(9),
        ),
        (lambda: logical("string", "uuid"), st.uuids()),
        (lambda: logical("int", "date"), st.dates()),
        (lambda: logical("int", "time-millis"), MILLIS),
        (lambda: logical("long", "time-micros"), st.times()),
        (lambda: logical("long", "timestamp-micros"), st.datetimes(timezones=st.just(UTC))),
        (lambda: logical("long", "local-timestamp-micros"), st.datetimes()),
        (lambda: ["string", "long", "null", "boolean"], st.none() | TEXT | LONG | st.booleans()),
    ]
).map(lambda pair: (pair[0](), pair[1]))


def optional(pair, null_first):
    type_, values = pair
    if isinstance(type_, list):
        return pair
    return ["null", type_] if null_first else [type_, "null"], st.none() | values


def records(pairs):
    named = {f"f{number}": pair for number, pair in enumerate(pairs)}
    schema = record(next(NAMES), **{name: type_ for name, (type_, _) in named.items()})
    return schema, st.fixed_dictionaries({name: values for name, (_, values) in named.items()})


TYPES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(optional, inner, st.booleans()),
        inner.map(lambda p: ({"type": "array", "items": p[0]}, st.lists(p[1], max_size=3))),
        inner.map(lambda p: ({"type": "map", "values": p[0]}, st.dictionaries(TEXT, p[1]))),
        st.lists(inner, min_size=1, max_size=3).map(records),
    ),
    max_leaves=4,
)


@settings(max_examples=120)
@given(st.lists(TYPES, min_size=1, max_size=4).map(records), st.data())
def test_any_schema_is_written_as_fastavro_writes_it(launch, table, data):
    schema, values = table
    write_avro(schema, data.draw(st.lists(values, min_size=1, max_size=5)))
    launch(COPY)
    assert repr(read_avro()) == repr(read_avro("in.avro"))


def test_many_blocks_hold_the_bytes_that_fastavro_gives(launch):
    schema = record(n=["long", "null"], s=["null", "string"])
    rows = [{"n": (-3) ** (n % 39) if n % 7 else None, "s": "é" * (n % 99)} for n in range(20_000)]
    write_avro(schema, rows)
    launch(COPY)
    expected = io.BytesIO()
    for row in rows:
        fastavro.schemaless_writer(expected, schema, row)
    with open("out.avro", "rb") as stream:
        blocks = list(Container.read(stream, "").blocks(stream, ""))
    assert len(blocks) > 2
    assert b"".join(block.data for block in blocks) == expected.getvalue()
    assert read_avro() == rows


def bytes_of_records(name):
    with open(name, "rb") as file:
        return b"".join(block.bytes_.getvalue() for block in fastavro.block_reader(file))


ALIKE = ["null", "int", "long", "string", "bytes", "double", record("A", x="int")]
ALIKE += [record("B", x="int"), {"type": "enum", "name": "E", "symbols": ["a"]}]
BRANCHES = [None, ("long", 1), "\\x41", b"A", ("double", float("nan")), ("B", {"x": 1}), ("E", "a")]


@pytest.mark.parametrize(
    ("type_", "values"),
    [
        (ALIKE, BRANCHES),
        ({"type": "array", "items": ALIKE}, [BRANCHES, []]),
        ([record("In", u=ALIKE, n=["long", "null"]), "null"], [None, {"u": ("long", 1), "n": 2}]),
    ],
)
def test_avro_to_avro_keeps_the_branch_of_each_value(launch, type_, values):
    write_avro(record(u=type_), [{"u": value} for value in values])
    launch({"input.filename": "in.avro", "output.filename": "out.avro"})
    assert bytes_of_records("out.avro") == bytes_of_records("in.avro")


def test_a_union_keeps_its_branch_beside_changed_columns_but_not_a_changed_value(launch):
    class Change:
        def transform(self, row):
            return {**row, "id": row["id"] + 1, "u": "new" if row["id"] else row["u"]}

    rows = [{"id": number, "u": ("B", {"x": 1}), "gone": 0} for number in range(2)]
    write_avro(record(id="long", u=ALIKE[1:], gone="int"), rows)
    keys = {"input.filename": "in.avro", "output.filename": "out.avro"}
    launch(keys | {"garglers": "columns", "columns.drop": "gone"})
    assert [row["u"] for row in read_avro(return_record_name=True)] == [("B", {"x": 1})] * 2
    launch(keys, gargler=Change())
    assert [row["u"] for row in read_avro(return_record_name=True)] == [("B", {"x": 1}), "new"]


@pytest.mark.parametrize(
    "keys",
    [
        {"garglers": "columns", "columns.rename.u": "v", "columns.rename.v": "u"},
        {"garglers": "map", "map.from.w": "u", "map.from.v": "v"},
        {"garglers": "schema", "schema.filename": "row.avsc"},
        {"garglers": "diff", "diff.input.filename": "old.avro", "diff.keys": "id"},
        {"output.schema": "row.avsc"},
        {"input.filename": "i*.avro", "output.schema": "row.avsc"},
    ],
)
def test_a_union_keeps_its_branch_under_another_name_and_in_another_union(launch, keys):
    a, b = record("A", x="int"), record("B", x="int")
    schema = record(id="int", u=[a, b], v=["A", "B"])
    values = [("B", {"x": 1}), ("A", {"x": 1})]
    write_avro(schema, [{"id": n, "u": values[n], "v": values[1 - n]} for n in range(2)])
    write_avro(schema, [], "old.avro")
    write_avro(record(ID="int", U=[a, b], V=["A", "B"]), [], "i.avro")
    saved(record(u=["string", b, a], v=["B", "null", "A"]))
    launch(COPY | keys)
    rows = read_avro(return_record_name=True)
    assert [[v for v in row.values() if type(v) is tuple] for row in rows] == [values, values[::-1]]
