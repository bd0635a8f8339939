from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from donkey import ConfigError
from tests.support.avro import logical, read_avro, record, saved
from tests.support.mapping import CAR, LONG, TEXT, VAN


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


def test_the_last_alias_that_the_record_has_wins(mapped):
    schema = record(v=(TEXT, {"aliases": ["a", "unit price", "absent"]}))
    assert mapped("v,a,Unit Price\n1,2,3\n1,2,\n", schema) == [{"v": "3"}, {"v": None}]
    schema = record(v=(TEXT, {"aliases": ["a", "b"]}))
    text = "<all><r><a>1</a><b>2</b></r><r><a>3</a></r><r><v>4</v></r></all>"
    assert mapped(text, schema) == [{"v": "2"}, {"v": "3"}, {"v": "4"}]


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


@pytest.mark.parametrize(
    ("aliases", "last"),
    [(["p", "q"], "<q>3</q><q>4</q>"), (["p", "s.q"], "<s><q>3</q></s><s><q>4</q></s>")],
)
def test_an_alias_of_a_repeated_xml_child_loses_nothing(mapped, aliases, last):
    text = f"<all><r><p>1</p></r><r><q>2</q><s><q>2</q></s></r><r>{last}</r></all>"
    rows = mapped(text, record(a=(TEXT, {"aliases": aliases})), keys={"rejects.max": "1"})
    assert rows == [{"a": "1"}, {"a": "2"}]
    assert mapped.report.rejected == 1
