import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from donkey import ConfigError, DataError
from tests.support.avro import header, logical, read_avro, record, saved

FUNCTIONS = """
def add(number):
    return lambda value, record, schema, variables: value and int(value) + int(number)

def by(column):
    return lambda key, record, variables: record[(column,)]

def split():
    def function(value, record, schema, variables):
        first, last = value.split()
        return first, {("last",): last, ("inner", "last"): last}
    return function

def show():
    return lambda value, record, schema, variables: repr((record, list(schema), variables))

def one_of():
    return lambda value, *_: {"a": 1, "b": 2.75, "c": "3", "d": 2**70, "e": [1], "f": (1,)}[value]

def count():
    def function(value, record, schema, variables):
        variables["n"] = variables.get("n", 0) + 1
        return variables["n"]
    return function
"""
TEXT, LONG = ["null", "string"], ["null", "long"]
CAR = record("Car", seats=("long", {"aliases": ["n"]}), make=(TEXT, {"transform": "copyFrom(m)"}))
VAN = record("Van", load=("long", {"aliases": ["n"], "transform": "mine.add(100)"}))
VEHICLE = record(
    id="long", details=(["null", "Car", "Van"], {"nestedSchemaSelector": "mine.by(kind)"})
)
VEHICLES = "id,kind,n,m\n1,Car,4,Fiat\n2,Van,5,Ford\n3,,6,\n4,Car,2,\n"


@pytest.fixture
def mapped(launch):
    Path("mine.py").write_text(FUNCTIONS)

    def mapped(text, schema, *nested, keys=None):
        name = {"<": "in.xml", "{": "in.jsonl"}.get(text[0], "in.csv")
        Path(name).write_text(text)
        job = {"input.filename": name, "garglers": "schema", "schema.filename": saved(schema)}
        if nested:
            job["schema.nested"] = ",".join(saved(n, f"{n['name']}.avsc") for n in nested)
        mapped.report = launch(job | {"output.filename": "out.avro"} | (keys or {}))
        return read_avro()

    return mapped


@pytest.mark.parametrize(
    ("transform", "type_", "text", "value"),
    [
        ("toInt", "long", "9007199254740993", 9007199254740993),
        ("toInt", "long", "9007199254740993.5", 9007199254740993),
        ("toInt", "long", '"12,75"', 12),
        ("toInt", "long", "-2.5", -3),
        ("toInt", "long", "-.5", -1),
        ("toInt", "long", "-2.00", -2),
        ("toInt()", "long", "1.55e1", 15),
        ("toRoundedInt(True)", "long", "2.5", 2),
        ("toRoundedInt(False)", "long", "2.1", 3),
        ("toRoundedInt(False)", "long", "-2.9", -2),
        ("toFloat", "double", "0.12345678901234567890123", 0.12345678901234568),
        (["toFloat", "toInt", "toString"], "string", "2.5", "2"),
        ("toBool(S)", "boolean", "S", True),
        ("toBool(S)", "boolean", "true", False),
        (["toBool(S)", "toString"], "string", "S", "True"),
        ("toNull", "string", "x", None),
        ("toDate(%Y-%m-%d,%d/%m/%Y)", "string", "31/01/2024", "2024-01-31 00:00:00"),
        ("toDate(%m/%d/%Y,%d/%m/%Y)", "string", "03/04/2024", "2024-03-04 00:00:00"),
        ("toDate(%m/%d/%Y,%d/%m/%Y)", "string", "13/04/2024", "2024-04-13 00:00:00"),
        ("toDate(%Y%m%d %H:%M:%S.%f)", "string", "20240131 1:2:3.5", "2024-01-31 01:02:03.500000"),
        ("toDate(%Y-%m-%dT%H%z)", "string", "2024-01-31T05+0530", "2024-01-31 05:00:00+05:30"),
        ("toDate(%d/%m/%Y)", logical("int", "date"), "31/01/2024", date(2024, 1, 31)),
        ("timestampToDate(%Y-%m-%d %H:%M)", "string", "1700000000123", "2023-11-14 22:13"),
        ("transform_date_between_formats(%d/%m/%Y,%Y%m%d)", "string", "31/01/2024", "20240131"),
        ("transform_date_between_formats(ignore,%Y%m%d)", "string", "31 Jan 2024", "20240131"),
        (
            "toInt",
            logical("long", "timestamp-millis"),
            "86400000",
            datetime(1970, 1, 2, tzinfo=UTC),
        ),
        ("mine.add(2)", "long", "40", 42),
        ("mine:add(2)", "string", "40", "42"),
    ],
)
def test_functions_give_their_values_and_pass_null(mapped, transform, type_, text, value):
    rows = mapped(f"k,v\n1,{text}\n2,\n", record(v=([type_, "null"], {"transform": transform})))
    assert repr(rows) == repr([{"v": value}, {"v": None}])


@pytest.mark.parametrize(
    ("transform", "text"),
    [
        ("toInt", "abc"),
        ("toInt", "9" * 20),
        ("toFloat", "1x"),
        ("toRoundedInt(True)", "1,234"),
        ("toDate(%d/%m/%Y)", "03/04/24"),
        ("toDate(%d/%m/%Y)", "30/02/2024"),
        ("timestampToDate(%Y)", "soon"),
        ("transform_date_between_formats(%Y,%Y)", "03/04/2024"),
        (None, "2.75"),
    ],
)
def test_a_failed_conversion_is_a_bad_row_unless_null_is_asked_for(mapped, transform, text):
    schema = record(v=(LONG, {"transform": transform}))
    with pytest.raises(DataError, match=f'line 3, column v: "{text}"'):
        mapped(f'k,v\n1,\n2,"{text}"\n', schema)
    assert mapped(f'k,v\n2,"{text}"\n', schema, keys={"schema.on_bad_value": "null"}) == [
        {"v": None}
    ]
    assert "bad values of v" in mapped.report.notes[-1]
    required = record(v=("long", {"transform": transform}))
    with pytest.raises(DataError, match=f'"{text}"'):
        mapped(f'k,v\n2,"{text}"\n', required, keys={"schema.on_bad_value": "null"})


def test_numbers_follow_the_inputs_marks(mapped):
    schema = record(a=("long", {"transform": "toInt"}), b="double")
    keys = {"input.decimal": ",", "input.thousands": "."}
    assert mapped("a;b\n1.234,5;2,5\n", schema, keys=keys) == [{"a": 1234, "b": 2.5}]
    with pytest.raises(DataError, match="not a number"):
        mapped("a;b\n1.234;2,5\n", schema, keys={"input.decimal": ","})


def test_json_records_map_exactly(mapped):
    money = logical("bytes", "decimal", precision=19, scale=9)
    inner = record("In", a=["null", "long", "string"], A=LONG)
    schema = record(n=money, inner=["null", inner], counts={"type": "map", "values": "long"})
    text = (
        '{"n": 1234567890.123456789, "inner": {"a": "1"}, "counts": {"x": 1}}\n'
        '{"n": 1, "inner": {"a": 9007199254740993}, "counts": {"y": 2}}\n'
    )
    assert mapped(text, schema) == [
        {"n": Decimal("1234567890.123456789"), "inner": {"a": "1", "A": None}, "counts": {"x": 1}},
        {"n": 1, "inner": {"a": 9007199254740993, "A": None}, "counts": {"y": 2}},
    ]


def test_dates_follow_the_jobs_zone_and_not_the_machines(mapped, monkeypatch):
    monkeypatch.setenv("TZ", "America/Lima")
    schema = record(v=("string", {"transform": "timestampToDate(%H)"}))
    assert mapped("v\n0\n", schema, keys={"input.timezone": "Asia/Tokyo"}) == [{"v": "09"}]


def test_the_last_alias_that_the_record_has_wins(mapped):
    schema = record(v=(TEXT, {"aliases": ["a", "unit price", "absent"]}))
    assert mapped("v,a,Unit Price\n1,2,3\n1,2,\n", schema) == [{"v": "3"}, {"v": None}]
    schema = record(v=(TEXT, {"aliases": ["a", "b"]}))
    text = "<all><r><a>1</a><b>2</b></r><r><a>3</a></r><r><v>4</v></r></all>"
    assert mapped(text, schema) == [{"v": "2"}, {"v": "3"}, {"v": "4"}]


def test_each_phase_sees_the_record_as_the_one_before_left_it(mapped):
    schema = record(
        a=("string", {"transform": "copyFrom(b)"}),
        b=("string", {"transform": "copyFrom(a)"}),
        c=("string", {"transform": [None, "copyFrom(a)"]}),
        d=("long", {"transform": ["get_from_custom_variable(n)", "mine.add(1)"]}),
    )
    rows = mapped("a,b,unused\n1,2,3\n", schema, keys={"schema.variable.n": "7"})
    assert rows == [{"a": "2", "b": "1", "c": "2", "d": 8}]


def test_a_default_fills_a_missing_value(mapped):
    schema = record(
        a=("long", {"default": 7}),
        b=(["string", "null"], {"default": "x"}),
        c=(["string", "null"], {"default": "x", "transform": "toNull"}),
        d=(logical("int", "date"), {"default": 1}),
        e=({"type": "array", "items": "long"}, {"default": []}),
        f=("bytes", {"default": "ÿ"}),
    )
    rest = {"c": None, "d": date(1970, 1, 2), "e": [], "f": b"\xff"}
    rows = mapped("k,a,b\n1,,\n2,1,y\n", schema)
    assert rows == [{"a": 7, "b": "x", **rest}, {"a": 1, "b": "y", **rest}]


def test_the_selector_picks_a_nested_schema_for_each_record(mapped):
    keys = {"spitters": "output,copy", "copy.filename": "out.csv"}
    details = [{"seats": 4, "make": "Fiat"}, {"load": 105}, None, {"seats": 2, "make": None}]
    assert [row["details"] for row in mapped(VEHICLES, VEHICLE, CAR, VAN, keys=keys)] == details
    assert header()["fields"][1]["type"] == ["null", CAR, VAN]
    cells = [row["details"] for row in csv.DictReader(Path("out.csv").read_text().splitlines())]
    assert [json.loads(cell or "null") for cell in cells] == details


def test_nested_schemas_with_the_same_fields_keep_their_types(mapped):
    car, van = (
        record(n, v=(t, {"aliases": ["n"]})) for n, t in [("Car", "long"), ("Van", "string")]
    )
    mapped(VEHICLES, VEHICLE, car, van)
    details = [row["details"] for row in read_avro(return_record_name=True)]
    assert details[:2] == [("Car", {"v": 4}), ("Van", {"v": "5"})]


def test_faults_in_nested_records_name_their_rows(mapped):
    text = VEHICLES + "5,Bus,1,\n6,Car,x,\n7,Van,x,\n8,Van,1,\n"
    rows = mapped(text, VEHICLE, CAR, VAN, keys={"rejects.max": 3, "rejects.filename": "bad.csv"})
    assert [row["id"] for row in rows] == [1, 2, 3, 4, 8]
    bad = list(csv.DictReader(Path("bad.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["line"] for row in bad] == ["6", "7", "8"]
    for row, part in zip(
        bad, ['gave "Bus"', '"x" is not a number', "mine.py, line 3"], strict=True
    ):
        assert part in row["reason"]


def test_the_schema_written_may_differ(mapped):
    other = record(details=["Car", "null"], added=TEXT)
    keys = {"output.schema": saved(other, "other.avsc")}
    text = "id,kind,n,m\n1,Car,4,Fiat\n"
    rows = mapped(text, VEHICLE, CAR, VAN, keys=keys)
    assert rows == [{"details": {"seats": 4, "make": "Fiat"}, "added": None}]
    keys["output.nested"] = saved(record("Car", seats="string", doors=LONG), "car2.avsc")
    rows = mapped(text, VEHICLE, CAR, VAN, keys=keys)
    assert rows == [{"details": {"seats": "4", "doors": None}, "added": None}]


def test_a_later_step_may_change_the_columns(mapped):
    keys = {"garglers": "schema,columns", "columns.type.id": "string"}
    rows = mapped(VEHICLES, VEHICLE, CAR, VAN, keys=keys)
    assert rows[1] == {"id": "2", "details": {"load": 105}}


def test_a_nested_record_needs_no_selector(mapped):
    place = record("Place", town=(TEXT, {"aliases": ["city"]}), zip=(LONG, {"transform": "toInt"}))
    schema = record(
        place=["null", place],
        tags=["null", {"type": "array", "items": "long"}],
        zip=(TEXT, {"aliases": ["place.zip"]}),
    )
    text = (
        "<all><r><place><zip>01</zip><x>1</x></place><tags><t>1</t><t>2</t></tags></r>"
        "<r/><r><city>Leeds</city></r></all>"
    )
    assert mapped(text, schema) == [
        {"place": {"town": None, "zip": 1}, "tags": [1, 2], "zip": "01"},
        {"place": None, "tags": None, "zip": None},
        {"place": {"town": "Leeds", "zip": None}, "tags": None, "zip": None},
    ]


def test_a_function_may_set_other_fields(mapped):
    inner = (record("Inner", last=TEXT), {"nestedSchemaSelector": "mine.by(kind)"})
    schema = record(name=("string", {"transform": "mine.split"}), last="string", inner=inner)
    rows = mapped("name,kind\nFred Flint,Inner\n", schema)
    assert rows == [{"name": "Fred", "last": "Flint", "inner": {"last": "Flint"}}]


def test_a_function_sees_a_flat_record_the_schema_and_the_variables(mapped):
    schema = record(v=("string", {"aliases": ["a"], "transform": "mine.show"}))
    rows = mapped(
        "<all><r><a>1</a><b><c>2</c></b></r></all>", schema, keys={"schema.variable.x": 1}
    )
    seen = {("a",): "1", ("b", "c"): "2", ("v",): "1"}, [("v",)], {"x": "1"}
    assert rows == [{"v": repr(seen)}]


def test_functions_run_in_the_order_of_the_rows(mapped):
    schema = {**VEHICLE, "fields": [*VEHICLE["fields"], {"name": "at", "type": "long"}]}
    schema["fields"][-1]["transform"] = "mine.count"
    assert [row["at"] for row in mapped(VEHICLES, schema, CAR, VAN)] == [1, 2, 3, 4]


def test_results_of_mixed_types_are_exact_or_bad(mapped):
    schema = record(v=("long", {"transform": "mine.one_of"}))
    assert mapped("v\na\nb\nc\nd\ne\nf\n", schema, keys={"rejects.max": 4}) == [{"v": 1}, {"v": 3}]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (("long", {"transform": "toint"}), "no built-in toint\n.*Did you mean toInt"),
        (("long", {"transform": "toBool"}), r"should be toBool\(text\)"),
        (("long", {"transform": "toRoundedInt(maybe)"}), "not True"),
        (("long", {"transform": "1 + 1"}), "not like name"),
        (("long", {"transform": "mine.absent"}), "can't be imported"),
        (("long", {"transform": "mine.by(a)"}), r"function of \(value, record"),
        (("long", {"transform": "get_from_custom_variable(n)"}), "schema.variable.n is missing"),
        (("long", {"nestedSchemaSelector": "mine.by(a)"}), "names no nested schema"),
        ({"type": "array", "items": VAN}, "can't run inside"),
        ([CAR, VAN], "needs a nestedSchemaSelector"),
        ("Car", "schema.nested"),
        ("long", "no column gives the field w"),
    ],
)
def test_a_wrong_schema_is_refused_before_any_row(mapped, field, message):
    with pytest.raises(ConfigError, match=message):
        mapped("v\n1\n", record(v="long", w=field))


TWIN = record("Twin", seats=("long", {"aliases": ["n"]}), make=(TEXT, {"aliases": ["m"]}))
TWINS = record(
    id="long", details=(["null", "Car", "Twin"], {"nestedSchemaSelector": "mine.by(kind)"})
)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"spitters": "output,csv", "csv.filename": "out.csv"},
        {"garglers": "schema,filter", "filter.where": "id > 1"},
        {"output.schema": "row.avsc"},
    ],
)
def test_the_file_holds_the_schema_that_the_selector_chose(mapped, keys):
    mapped("id,kind,n,m\n1,Car,4,Fiat\n2,Twin,4,Fiat\n3,Car,2,\n", TWINS, CAR, TWIN, keys=keys)
    chosen = {row["id"]: row["details"][0] for row in read_avro(return_record_name=True)}
    assert chosen == {2: "Twin", 3: "Car"} | ({} if "filter.where" in keys else {1: "Car"})


@pytest.mark.parametrize("way", ["details", "*", "step"])
def test_several_nested_schemas_flatten_to_the_columns_of_them_all(mapped, way):
    keys = {"garglers": "schema,flatten"} if way == "step" else {"csv.flatten": way}
    keys |= {"spitters": "output,csv", "csv.filename": "out.csv"}
    mapped("id,kind,n,m\n1,Car,9007199254740993,007\n2,,6,\n", VEHICLE, CAR, VAN, keys=keys)
    assert Path("out.csv").read_text().splitlines() == [
        "id,details_seats,details_make,details_load",
        "1,9007199254740993,007,",
        "2,,,",
    ]


@pytest.mark.parametrize("key", ["schema.filename", "output.schema"])
def test_one_xml_record_that_repeats_a_child_spoils_no_other(launch, key):
    records = [
        "<t>x</t><n u='1'>1</n><p><q>5</q></p><tags>[draft] a</tags>",
        "<t>y</t><t>z</t><n>2</n><n>3</n><p><q>6</q></p><p><q>7</q></p>",
        "<t>w</t>",
    ]
    Path("in.xml").write_text(f"<all><r>{'</r><r>'.join(records)}</r></all>")
    tags, inner = {"type": "array", "items": "string"}, ["null", record("P", q="int")]
    job = {key: saved(record(t="string", n=LONG, p=inner, tags=tags)), "rejects.max": "1"}
    job |= {"garglers": "schema"} if key == "schema.filename" else {}
    launch(job | {"input.filename": "in.xml", "output.filename": "out.avro"})
    assert read_avro() == [
        {"t": "x", "n": 1, "p": {"q": 5}, "tags": ["[draft] a"]},
        {"t": "w", "n": None, "p": None, "tags": []},
    ]
    assert "the element is repeated" in next(Path().glob("*rejects.csv")).read_text()


def test_text_is_a_json_array_or_a_lone_value_whatever_the_other_rows_are(mapped):
    schema = record(a={"type": "array", "items": "long"})
    assert mapped('a\n"[1,2]"\n3\n', schema) == [{"a": [1, 2]}, {"a": [3]}]


def test_to_float_gives_the_nearest_value_of_a_float_field(mapped):
    schema = record(a=(["null", "float"], {"transform": "toFloat"}))
    assert mapped("a\n40.4167754\n", schema) == [{"a": 40.41677474975586}]


def test_a_space_may_follow_the_comma_between_formats(mapped):
    schema = record(a=("string", {"transform": "toDate(%d/%m/%Y, %Y-%m-%d)"}))
    assert mapped("a\n2024-01-05\n", schema) == [{"a": "2024-01-05 00:00:00"}]


@pytest.mark.parametrize(
    ("aliases", "last"),
    [(["p", "q"], "<q>3</q><q>4</q>"), (["p", "s.q"], "<s><q>3</q></s><s><q>4</q></s>")],
)
def test_an_alias_of_a_repeated_xml_child_loses_nothing(mapped, aliases, last):
    text = f"<all><r><p>1</p></r><r><q>2</q><s><q>2</q></s></r><r>{last}</r></all>"
    rows = mapped(text, record(a=(TEXT, {"aliases": aliases})), keys={"rejects.max": "1"})
    assert rows == [{"a": "1"}, {"a": "2"}]
    assert mapped.report.rejected == 1
