import gzip
import json
import random
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import DataError
from tests.support.reading import read

pytestmark = pytest.mark.usefixtures("folder")
PLAIN = '{"a":1,"b":"x"}\n'


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("donkey.slurpers.json.BLOCK_BYTES", 150)
    monkeypatch.setattr("donkey.formats.json.typed.SAMPLE_BYTES", 20)


def exactly(text):
    return json.loads(text, parse_float=Decimal)


@pytest.mark.parametrize(
    ("usual", "rare", "dtype"),
    [
        ("null", "9007199254740993", pl.Int64),
        ("1", "-9223372036854775808", pl.Int64),
        ("1000000000000000000", "9223372036854775808", pl.Decimal(38, 0)),
        ("1", "123456789012345678901234567890", pl.Decimal(38, 0)),
        ("1", "2.75", pl.Float64),
        ("0.5", "1234567890.123456789", pl.Decimal(38, 9)),
        ("0.5", "9007199254740993", pl.Decimal(38, 1)),
        ("0.8444218515250481", "0.8444218515250482", pl.Float64),
        ("0.30000000000000004", "0.30000000000000005", pl.Decimal(38, 17)),
        ("[0.30000000000000004]", "[1,0.30000000000000005]", pl.List(pl.Decimal(38, 17))),
        ("[1,2]", "[123456789012345678901]", pl.List(pl.Decimal(38, 0))),
        ('{"n":1}', '{"n":0.12345678901234567891}', pl.Struct({"n": pl.Decimal(38, 20)})),
        ("[1]", "[9007199254740993,null]", pl.List(pl.Int64)),
        ("[0.5]", "[1000000000000000000,1e-320]", pl.List(pl.Float64)),
        ("1e5", "1e-12", pl.Float64),
        ("1e5", "1e400", pl.String),
        ("1", "1" * 5000, pl.String),
        ("1", '"1"', pl.String),
        ("[1]", '{"a":1}', pl.String),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_rare_number_keeps_every_digit(launch, usual, rare, dtype):
    lines = [f'{{"v":{value}}}' for value in [usual] * 200 + [rare, usual]]
    assert read("in.jsonl", "\n".join(lines)).schema.dtypes == {"v": dtype}
    launch({"input.filename": "in.jsonl", "output.filename": "out.jsonl"})
    parse = json.JSONDecoder(parse_int=Decimal, parse_float=Decimal).decode
    assert list(map(parse, Path("out.jsonl").read_text().splitlines())) == list(map(parse, lines))


def test_a_key_first_seen_on_line_5000_is_kept():
    got = read("in.jsonl", PLAIN * 4999 + '{"a":2,"late":true}\n')
    assert got.rows[-2:] == [(1, "x", None), (2, None, True)]
    assert got.schema.notes["sometimes_absent"] == {"b", "late"}


def test_a_null_is_not_an_absent_key():
    assert read("in.jsonl", PLAIN + '{"b":null,"a":2}').schema.notes["sometimes_absent"] == set()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"a":1,"a":2,"b":"x"}', 'the key "a" twice'),
        ('{"a":1,"\\u0061":2}', 'the key "a" twice'),
        ('{"a":1"b":"x"}', "not JSON"),
        ('{"a":1,"b":"x",}', "not JSON"),
        ('{"a":01,"b":"x"}', "not JSON"),
        ('{"a":1,"b":"x', "not JSON"),
        ('{"a":1,"b":"x"}{"a":1,"b":"x"}', "not JSON"),
        ('{"a":1,"b":"\\ud800"}', "half of a character"),
        ("[1]", "not an object"),
        ('{"a":' + "[" * 65 + "]" * 65 + "}", "more than 64 deep"),
        ('{"a":' + "[" * 100_000, "more than 64 deep"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_line_is_a_bad_row(launch, line, reason):
    with pytest.raises(DataError, match=f"in.jsonl, line 301: .*{reason}"):
        read("in.jsonl", PLAIN * 300 + line + "\n" + PLAIN)
    only_b = {"output.filename": "out.txt", "output.template": "@b@", "rejects.max": 1}
    report = launch({"input.filename": "in.jsonl", **only_b})
    assert (report.written, report.rejected) == (301, 1)


def test_blank_lines_are_counted_and_keep_the_numbering():
    got = read("in.jsonl", '\ufeff{"a":1}\r\n\r\n  \r\n{"a":2}', line_column="at")
    assert (got.rows, got.report.skipped) == ([(1, 1), (2, 4)], 2)


def test_the_deepest_nesting_allowed_is_read():
    got = read("in.jsonl", ('{"a":' + "[" * 63 + "1" + "]" * 63 + "}\n") * 70)
    assert json.dumps(got.rows[-1][0]) == "[" * 63 + "1" + "]" * 63


def test_an_object_keyed_by_data_stays_json():
    got = read("in.jsonl", "".join(f'{{"by":{{"k{n}":1.10}}}}\n' for n in range(1100)))
    assert got.schema.columns[0].json
    assert got.rows[-1] == ('{"k1099":1.10}',)


@pytest.mark.parametrize("blocks", ["folder", "small_blocks"])
def test_maps_within_maps_stay_json(request, blocks):
    request.getfixturevalue(blocks)
    maps = [f'{{"day{n % 40}":{{"user{n}":1}}}}' for n in range(1100)]
    got = read("in.jsonl", "".join(f'{{"by":{each}}}\n' for each in maps))
    assert got.schema.columns[0].json
    assert got.rows == [(each,) for each in maps]


def test_as_many_keys_that_records_do_have_make_a_struct():
    record = {"by": {f"a{a}": {f"b{b}": b for b in range(40)} for a in range(30)}}
    assert read("in.jsonl", json.dumps(record)).rows == [(record["by"],)]


def test_the_members_of_a_map_are_checked():
    lines = [f'{{"by":{{"k{n}":{{"a":{"01" if n == 7 else 1}}}}}}}\n' for n in range(1100)]
    with pytest.raises(DataError, match="line 8"):
        read("in.jsonl", "".join(lines))


def test_limits_are_refused():
    with pytest.raises(DataError, match="line 1: the records have more than 10,000"):
        read("in.jsonl", json.dumps({f"k{n}": 1 for n in range(10_001)}))
    for name, start in (("in.jsonl", '{"a":"'), ("in.json", '[{"a":"')):
        with pytest.raises(DataError, match="line 1: the record is longer than the limit of 32"):
            read(name, start + "x" * (35 << 20))


def test_many_keys_in_short_records_come_in_small_batches(monkeypatch):
    monkeypatch.setattr("donkey.formats.lines.MOST_CELLS", 100)
    got = read("in.jsonl", "".join(f'{{"k{n % 9}":{n}}}\n' for n in range(50)), line_column="at")
    assert len(got.batches) > 1
    assert [(row[n % 9], row[-1]) for n, row in enumerate(got.rows)] == [
        (n, n + 1) for n in range(50)
    ]


def test_a_glob_has_the_keys_of_all_its_files():
    Path("1.jsonl.gz").write_bytes(gzip.compress(b'{"a":1,"b":"x"}'))
    Path("2.jsonl.gz").write_bytes(gzip.compress(b'{"c":true,"a":2.5}'))
    assert read("*.jsonl.gz").rows == [(1.0, "x", None), (2.5, None, True)]


def test_stdin(donkey):
    Path("job.properties").write_text("input.filename=-\ninput.slurper=json\noutput.filename=-\n")
    assert donkey("run", "job.properties", input='[{"a":1},{"b":"x"}]').stdout == "a,b\n1,\n,x\n"


def test_encodings():
    assert read("in.json", '[{"a":"ë"}]'.encode("utf-16"), encoding="utf-16").rows == [("ë",)]
    for name, text in (("in.jsonl", b'{}\n{"a":"\xeb"}'), ("in.json", b'[\n{"a":"\xeb"}]')):
        with pytest.raises(DataError, match=r"(?s)line 2: .*input.encoding"):
            read(name, text)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("name", "text"), [("in.jsonl", PLAIN * 400), ("in.json", "[" + f"{PLAIN}," * 400)], ids="la"
)
def test_max_rows_reads_no_further(name, text):
    assert read(name, text.encode() + b"\xff{{{", max_rows=3).rows == [(1, "x")] * 3


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('[{"a":1},{"a":2}]', {}),
        ('{"a":1}\n{"a":2}\n', {}),
        ('{"tags":["x"],"errors":[],"data":[{"a":1},{"a":2}],"next":{"n":null}}', {}),
        ('{"result":{"items":[{"a":1},{"a":2}]}}', {}),
        ('{"x":[{"b":1}],"r":{"y":[{"a":1},{"a":2}]}}', {"record": "r.y"}),
    ],
)
def test_the_records_are_found(text, keys):
    assert read("in.json", text, **keys).frame.to_dicts() == [{"a": 1}, {"a": 2}]


def test_one_object_is_one_record():
    assert read("in.json", '{\n"a": 1,\n"b": ["x"]\n}').rows == [(1, ["x"])]
    assert read("in.json", '{"a":1,"b":[{"c":2}]}', record=".").rows == [(1, [{"c": 2}])]


@pytest.mark.parametrize("text", ["[]", "[ \n]", '{"data":[],"count":0}'])
def test_no_records_is_a_success(text):
    got = read("in.json", text, type__a="long")
    assert (got.rows, got.schema.dtypes) == ([], {"a": pl.Int64})


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (" \n", {}, "in.json is empty"),
        ('{"x":[{"a":1}],"y":[{"a":2}]}', {}, r"(?s)both x and y.*input.record=x"),
        ('{"x":[{"a":1}],"x":[{"a":2}]}', {"record": "x"}, "the member x twice"),
        ('{"data":[{"a":1}]}', {"record": "dta"}, "Did you mean data"),
        ('[{"a":1},\n{"a":1,\n"b":x}]', {"rejects": 5}, "line 3: it is not JSON"),
        ('[{"a":1},\n{"a":"x\ny"}]', {"rejects": 5}, "line 2: it is not JSON"),
        ('[{"a":1},\n]', {}, "line 2: it is not JSON: an extra comma"),
        ('[{"a":1}]\n[{"a":1}]', {}, "line 2: .*expected the end of the file"),
        ('[{"a":1}}', {}, "a bracket has no match"),
        ('{"id":1,"tags":[]}', {}, "may be one record, or an envelope"),
        ('{"data":[],"errors":[{"code":1}]}', {}, "both data and errors"),
        ("[1,2]", {}, "not an object"),
        ('{"a":' * 100 + "1" + "}" * 100, {}, "more than 64 deep"),
    ],
)
def test_a_broken_document_is_an_error(text, keys, message):
    with pytest.raises(DataError, match=message):
        read("in.json", text, **keys)


def test_a_document_cut_off_anywhere_is_an_error():
    text = '{"n":12,"data":[{"a":"x\\"]"},{"a":"y"}],"end":true}'
    for size in range(1, len(text)):
        with pytest.raises(DataError, match=r"in\.json"):
            read("in.json", text[:size], rejects=9)


@pytest.mark.usefixtures("small_blocks")
def test_a_record_in_a_document_has_the_line_that_it_starts_on():
    text = json.dumps([{"a": n} for n in range(300)], indent=2).replace("\n", "\r\n")
    assert read("in.json", text, line_column="at").rows == [(n, 2 + 3 * n) for n in range(300)]


KEYS = st.sampled_from(["a", "b", "é", "*", 'q"', "", "^a.*$"])
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text('a\\"],{é🐴\n\0', max_size=4)
)
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v, max_size=3), max_leaves=5
)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


@pytest.mark.usefixtures("small_blocks")
@settings(max_examples=120)
@given(
    st.lists(st.dictionaries(KEYS, VALUES, min_size=1, max_size=3), min_size=1, max_size=4),
    st.sampled_from([None, 1, "lines"]),
    st.booleans(),
)
def test_any_records_come_out_as_they_went_in(launch, records, layout, ascii):
    records *= 3
    if layout == "lines":
        text = "\n".join(json.dumps(record, ensure_ascii=ascii) for record in records)
    else:
        text = json.dumps(records, ensure_ascii=ascii, indent=layout)
    Path("in.json").write_text(text)
    launch({"input.filename": "in.json", "output.filename": "out.json"})
    got = exactly(Path("out.json").read_text())
    assert without_nulls(got) == without_nulls(exactly(json.dumps(records)))


@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
def test_nan_and_infinity_as_python_writes_them(launch, name):
    nan, far = float("nan"), float("inf")
    records = [
        {"f": 1, "in": [0.1], "o": {"f": 2.5}, "any": [], "s": 'NaN \\" Infinity'},
        {"f": nan, "in": [far, -far], "o": {"f": -far}, "any": [nan, "NaN", {}], "s": "x"},
    ] * 100
    lines = "\n".join(map(json.dumps, records))
    got = read(name, json.dumps(records) if name == "in.json" else lines)
    last = (nan, [far, -far], {"f": -far}, '["NaN","NaN",{}]', "x")
    assert repr(got.rows[-2:]) == repr([(1.0, [0.1], {"f": 2.5}, "[]", records[0]["s"]), last])
    for column, value in (("f", "NaN"), ("in", '["inf","-inf"]'), ("s", "x")):
        keys = {"output.filename": "out.txt", "output.template": f"@{column}@"}
        launch({"input.filename": name, **keys})
        assert Path("out.txt").read_text().splitlines()[-1] == value


@pytest.mark.parametrize("word", ["1NaN", "-NaN", "NaN1", "NaN.5", "nan", "+Infinity"])
def test_what_is_nearly_nan_is_a_bad_row(word):
    with pytest.raises(DataError, match="line 2: it is not JSON"):
        read("in.jsonl", f'{{"a":NaN}}\n{{"a":{word}}}')


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
def test_objects_one_after_another_as_jq_writes_them(name):
    records = [{"a": "}" * (400 if n == 7 else n), "b": []} for n in range(40)]
    text = "".join(json.dumps(record, indent=2) + "\n" for record in records)
    wanted = [(record["a"], [], 1 + 4 * n) for n, record in enumerate(records)]
    assert read(name, text, line_column="at").rows == wanted
    for broken in (text[:-3], text + "x", text + "}{}", text.replace("}\n{", "}\n1{", 9)):
        with pytest.raises(DataError, match=name):
            read(name, broken, rejects=99)


@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
def test_pages_of_records(name):
    pages = [{"data": [{"a": 1}, {"a": 2}]}, {"data": []}, {"data": [{"a": 3}]}]
    assert read(name, "\n".join(map(json.dumps, pages)), record="data").rows == [(1,), (2,), (3,)]
    spread = "".join(json.dumps(page, indent=1) for page in pages)
    with pytest.raises(DataError, match=r"input\.record=\. or input\.record=data"):
        read(name, spread)
    assert len(read(name, record=".").rows) == 3


def test_numbers_typed_as_text_stay_as_they_are_spelt():
    text = '[{"Part No":1.10},{"Part No":10},{"Part No":1e2}]'
    got = read("in.json", text, names="snake", type__part_no="string")
    assert got.rows == [("1.10",), ("10",), ("1e2",)]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "rare",
    [
        '{"n":1,"f":0.12345678901234567891,"s":null}',
        '{"n":1,"f":1234567890123456789,"s":null}',
        '{"n":1,"f":1e-400,"s":null}',
        '{"n":1,"f":"1.5","s":null}',
        '{"n":1.0,"f":1.5,"s":[]}',
        '{"n":9007199254740993,"f":NaN,"s":true}',
        '{"n":1,"f":1.5}',
        '{"n":1,"f":1.5,"s":null,"late":{"s":null}}',
    ],
)
def test_the_schema_does_not_depend_on_where_a_record_stands(rare):
    usual = ['{"n":2,"f":2.500000000000000000000,"s":null}', '{"n":3,"f":0.25,"s":"x"}'] * 30
    results = []
    for at in (0, 31, 60):
        got = read("in.jsonl", "\n".join([*usual[:at], rare, *usual[at:]]))
        rows = list(map(repr, got.rows))
        notes = got.schema.notes["sometimes_absent"]
        results.append((got.schema.columns, notes, rows.pop(at), rows))
    assert results[0] == results[1] == results[2]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "rare",
    [
        '{"n":1,"s":null,"odd":1,"odd":2}',
        '{"n":1,"n":2,"s":null,"odd":1}',
        '{"n":1,"s":null,"odd":{"k":1,"k":2}}',
        '{"n":1,"s":null,"odd":1,"odd":2,"a\\u003ab":1}',
        '{"n":1,"s":null,"odd":"\\ud800"}',
        '{"n":1,"s":null,"odd":1}{"n":1,"s":null,"odd":1}',
        '{"n":1,"s":null,"odd":1,"late":true}',
        '{"n":1.5,"s":null,"odd":NaN}',
        '{"n":1,"odd":[]}',
        '{"s":null,"n":1}',
        '{"n":1,"in":{"s":null},"odd":-0}',
        "",
    ],
)
@pytest.mark.parametrize("odd", ['"x"', "0.12345678901234567891"])
def test_a_column_that_pyarrow_lacks_hides_nothing(monkeypatch, rare, odd):
    usual = [f'{{"n":2,"s":null,"odd":{v},"in":{{"s":"y"}},"a:b":1}}' for v in (odd, "1.10")] * 20

    def outcome():
        got = read("in.jsonl", "\n".join([*usual, rare, *usual]), rejects=1, line_column="at")
        return got.schema.columns, got.schema.notes, repr(got.rows)

    in_parts = outcome()
    monkeypatch.setattr("donkey.formats.json.reading.read_records", lambda *_: None)
    assert in_parts == outcome()


def test_keys_that_are_left_out_are_known_by_their_snake_names():
    got = read("in.jsonl", '{"id":1,"lastName":"x"}\n{"id":2}', names="snake")
    assert got.schema.notes["sometimes_absent"] == {"last_name"}


@pytest.mark.parametrize("indent", [None, 1])
def test_what_stands_between_records_may_stand_within_them(indent):
    inner = [{"a": "},{"}, {"a": '}, {"a"'}]
    records = [{"a": str(n), "in": inner[: n % 3]} for n in range(200)]
    text = json.dumps({"data": records, "after": records}, indent=indent)
    got = read("in.json", text, record="data", line_column="at")
    assert got.frame.drop("at").to_dicts() == records
    starts = [n + 1 for n, line in enumerate(text.splitlines()) if line == "  {"]
    assert got.frame["at"].to_list() == (starts[:200] if indent else [1] * 200)


@pytest.mark.parametrize("seed", range(30))
def test_rare_values_of_another_type_give_the_same_in_any_blocks(launch, request, seed):
    chance = random.Random(seed)
    plain = ["7", "true", '"x"', r'"\u00e9\b\u001f\/\"7"', "null"]
    rare = [*plain, "-0", "1.10", "1e2", "0.12345678901234567891", "9" * 20, "[1]", '{"v":null}']
    values = chance.choices([*chance.sample(plain, 2), chance.choice(plain)], [50, 1, 1], k=60)
    for at in chance.sample(range(60), 2):
        values[at] = chance.choice(rare)
    lines = ['{"n":1}' if chance.random() < 0.01 else f'{{"n":1,"v":{v}}}' for v in values]
    Path("in.jsonl").write_text("\n".join(lines))
    launch({"input.filename": "in.jsonl", "output.filename": "whole.jsonl"})
    request.getfixturevalue("small_blocks")
    launch({"input.filename": "in.jsonl", "output.filename": "in-blocks.jsonl"})
    assert Path("in-blocks.jsonl").read_text() == Path("whole.jsonl").read_text()
