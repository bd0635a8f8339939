from datetime import UTC, date, datetime

import pytest

from donkey import DataError
from tests.support.avro import logical, record
from tests.support.mapping import CAR, LONG, TEXT, VAN, VEHICLE, VEHICLES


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


def test_dates_follow_the_jobs_zone_and_not_the_machines(mapped, monkeypatch):
    monkeypatch.setenv("TZ", "America/Lima")
    schema = record(v=("string", {"transform": "timestampToDate(%H)"}))
    assert mapped("v\n0\n", schema, keys={"input.timezone": "Asia/Tokyo"}) == [{"v": "09"}]


def test_each_phase_sees_the_record_as_the_one_before_left_it(mapped):
    schema = record(
        a=("string", {"transform": "copyFrom(b)"}),
        b=("string", {"transform": "copyFrom(a)"}),
        c=("string", {"transform": [None, "copyFrom(a)"]}),
        d=("long", {"transform": ["get_from_custom_variable(n)", "mine.add(1)"]}),
    )
    rows = mapped("a,b,unused\n1,2,3\n", schema, keys={"schema.variable.n": "7"})
    assert rows == [{"a": "2", "b": "1", "c": "2", "d": 8}]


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


def test_to_float_gives_the_nearest_value_of_a_float_field(mapped):
    schema = record(a=(["null", "float"], {"transform": "toFloat"}))
    assert mapped("a\n40.4167754\n", schema) == [{"a": 40.41677474975586}]


def test_a_space_may_follow_the_comma_between_formats(mapped):
    schema = record(a=("string", {"transform": "toDate(%d/%m/%Y, %Y-%m-%d)"}))
    assert mapped("a\n2024-01-05\n", schema) == [{"a": "2024-01-05 00:00:00"}]
