import json
import sqlite3
from contextlib import closing, nullcontext
from decimal import Decimal
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import Batch, Column, ConfigError, DataError, DonkeyError, Schema, Source
from donkey.formats.json.cells import Cells
from donkey.garglers.flatten import FlattenGargler
from tests.support.parts import Recorder

ORDERS = [
    {
        "id": 1,
        "to": {"city": "Pune", "at": {"x": 1}},
        "items": [{"n": 1, "tags": ["a", "b"]}, None],
    },
    {"id": 2, "to": None, "items": []},
    {"id": 3, "to": {"city": None, "at": None}, "items": None},
]


def typed(records):
    rows = pl.DataFrame(records)
    return Schema.of(rows.schema), rows


def as_json(records):
    """The same records, with each nested column as `json`."""
    schema, rows = typed(records)
    nested = [column.name for column in schema if column.dtype.is_nested()]
    texts = [pl.Series(name, [json.dumps(record[name]) for record in records]) for name in nested]
    return schema.with_columns(Column(name, json=True) for name in nested), rows.with_columns(texts)


def documents(*texts):
    return Schema([Column("p", json=True)]), pl.DataFrame({"p": texts}, schema={"p": pl.String})


@pytest.fixture(params=[1, 99], ids=["row by row", "at once"])
def flatten(launch, request):
    size = request.param

    def flatten(table, more=None, **keys):
        schema, rows = table
        batches = [
            Batch.of(rows.slice(at, size), "source", at + 1) for at in range(0, len(rows), size)
        ]
        slurper = SimpleNamespace(open=lambda: nullcontext(Source(schema, batches)))
        keys = {
            "garglers": "flatten",
            **{f"flatten.{k}": v for k, v in keys.items()},
            **(more or {}),
        }
        out = Recorder()
        out.report = launch(keys, slurper=slurper, spitter=out)
        out.values = [tuple(row.values()) for row in out.rows]
        return out

    return flatten


@pytest.mark.parametrize("kind", [typed, as_json])
class TestAlike:
    def test_fields_become_columns_in_place(self, flatten, kind):
        out = flatten(kind(ORDERS))
        assert out.schema.names == ["id", "to_city", "to_at_x", "items"]
        assert [row[:3] for row in out.values] == [(1, "Pune", 1), (2, None, None), (3, None, None)]
        assert (out.report.written, out.report.added, out.report.filtered) == (3, 0, 0)

    def test_explode_keeps_the_rows_of_empty_lists(self, flatten, kind):
        out = flatten(kind(ORDERS), columns="ITEMS", explode="items_tags,items")
        assert out.schema.names == ["id", "to", "items_n", "items_tags"]
        assert [(row[0], *row[2:]) for row in out.values] == [
            *((1, 1, "a"), (1, 1, "b"), (1, None, None)),
            *((2, None, None), (3, None, None)),
        ]
        assert (out.report.read, out.report.added, out.report.filtered) == (3, 2, 0)

    def test_a_parent_that_gives_no_column_clashes_with_none(self, flatten, kind):
        record = {"a": {"b": {"c": 1}, "d": [{"e": 1}]}, "a_b": 2}
        assert flatten(kind([record])).schema.names == ["a_b_c", "a_d", "a_b"]

    def test_one_object_is_a_list_of_one(self, flatten, kind):
        assert flatten(kind([{"item": {"n": 1}}]), explode="item").rows == [{"item_n": 1}]

    def test_wide_records(self, flatten, kind):
        record = {f"key {n}": [n] if n % 2 else "é" for n in range(200)}
        assert len(flatten(kind([{"a": record}])).schema) == 200

    def test_text_in_a_list_stays_text(self, flatten, kind):
        assert flatten(kind([{"a": ["x", '{"b":1}']}]), explode="a").values == [
            ("x",),
            ('{"b":1}',),
        ]

    @pytest.mark.parametrize(
        "record",
        [
            {"a": {"b": 1}, "a_b": 2},
            {"a": {"b": {"c": 1}, "b_c": 2}},
            {"a": {"b_c": 1}, "a_b": {"c": 2}},
        ],
    )
    def test_a_clash_is_an_error(self, flatten, kind, record):
        with pytest.raises(DonkeyError, match=r"would name both a\S+ and a\S+ a_b"):
            flatten(kind([record]))

    @pytest.mark.parametrize(
        ("keys", "said"),
        [
            ({"explode": "itmes"}, "Did you mean items"),
            ({"explode": "id"}, "not a list"),
            ({"columns": "id"}, "not nested"),
        ],
    )
    def test_wrong_columns_are_refused(self, flatten, kind, keys, said):
        with pytest.raises(ConfigError, match=said):
            flatten(kind(ORDERS), **keys)


def test_a_late_key_is_kept_and_numbers_keep_their_digits(flatten):
    out = flatten(documents('{"n":1}', "{}", '{"n":1234567890.123456789,"late":true}'))
    assert out.values == [(1, None), (None, None), (Decimal("1234567890.123456789"), True)]


def test_mixed_values_stay_json(flatten):
    out = flatten(documents('"text"', '{"a":1,"e":{}}', '{"a":"1"}', "[1.10]"))
    assert out.schema.names == ["p", "p_a", "p_e"]
    assert all(column.json for column in out.schema)
    assert out.values == [
        ('"text"', None, None),
        (None, "1", "{}"),
        (None, '"1"', None),
        ("[1.10]", None, None),
    ]


def test_strings_stay_json_if_a_later_row_holds_another_kind(flatten):
    out = flatten(documents('{"a":"x\\"","b":"\\u00e9"}', '{"a":null,"b":null}', '{"a":1}'))
    assert out.values == [('"x\\""', "é"), (None, None), ("1", None)]


def test_the_other_columns_wait_unchanged(flatten):
    others = {
        "^a.*$": pl.Series(["x"], dtype=pl.Enum(["y", "x"])),
        "*": pl.Series(["x"], dtype=pl.Categorical),
        "map": pl.Series([{"k": b"\xff"}], dtype=pl.Map(pl.String, pl.Binary)),
        "list": pl.Series([[Decimal("1.50"), None]]),
        "at": pl.Series([1], dtype=pl.Datetime("ns", "Asia/Tokyo")),
        "none": pl.Series([None]),
    }
    rows = pl.DataFrame({"p": ['{"a":1}'], **others})
    out = flatten((Schema.of(rows.schema), rows), columns="p")
    assert out.values == [(1, *rows.row(0)[1:])]
    assert list(out.schema.dtypes.values())[1:] == rows.dtypes[1:]


def test_a_lone_value_explodes_as_a_list_of_one(flatten):
    assert flatten(documents('[{"a":1},{"a":2}]', '{"a":3}'), explode="p").values == [
        (1,),
        (2,),
        (3,),
    ]


def test_named_text_is_read_as_json_and_bad_rows_add_up(flatten, folder):
    table = Schema.of_text("p"), pl.DataFrame({"p": ['{"a":[1,2]}', "{", '{"a":[]}']})
    out = flatten(table, {"rejects.max": "1"}, columns="p", explode="p.a")
    assert out.values == [(1,), (2,), (None,)]
    report = out.report
    assert (report.read, report.added, report.rejected, report.filtered) == (3, 1, 1, 0)


def test_rows_keep_their_lines_for_later_steps(flatten):
    later = {"garglers": "flatten,columns", "columns.type.p_a": "long"}
    with pytest.raises(DataError, match="source, row 2, column p_a"):
        flatten(documents('{"a":"1"}', '{"a":"x"}'), later)


def test_no_rows(flatten):
    assert flatten(documents(), explode="p_list").schema.names == ["p"]


@pytest.mark.parametrize("name", ["^p$", "*"])
def test_a_json_column_named_like_a_pattern(flatten, name):
    table = Schema([Column(name, json=True)]), pl.DataFrame({name: ['{"a":1}', "2.5", None]})
    out = flatten(table)
    assert out.schema.names == [name, f"{name}_a"]
    assert out.values == [(None, 1), (2.5, None), (None, None)]


def test_keys_come_in_the_order_first_seen(flatten):
    out = flatten(documents('{"b":1}', *['{"a":1,"c":{"y":1},"b":1}'] * 9, '{"c":{"x":1}}'))
    assert out.schema.names == ["p_b", "p_a", "p_c_y", "p_c_x"]


@pytest.mark.parametrize("around", ["%s", '{"by":%s}'])
def test_keys_that_are_data_are_refused(flatten, around):
    with pytest.raises(DataError, match="more than 1,000 columns"):
        flatten(documents(around % json.dumps(dict.fromkeys(map(str, range(2000)), 1))))


def test_it_asks_for_an_exploded_list_even_if_nobody_wants_it():
    step = FlattenGargler(explode=("items",)).bind(typed(ORDERS)[0])
    assert step.needs(frozenset({"to_city"})) == {"to", "items"}


LEAVES = st.none() | st.booleans() | st.integers() | st.text(max_size=3)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from('ab."'), inner),
    max_leaves=4,
)
RECORDS = st.fixed_dictionaries({"a": LEAVES, "b": st.fixed_dictionaries({"a": VALUES})}) | VALUES


def members(value, path=()):
    if value and isinstance(value, dict):
        for key, member in value.items():
            yield from members(member, (*path, key))
    elif value is not None:
        yield path, value


@given(st.lists(RECORDS, min_size=1), st.sampled_from([None, 1]))
def test_every_member_is_found_whether_or_not_the_cells_are_alike(records, indent):
    texts = [json.dumps(record, indent=indent) for record in records]
    cells = Cells(pl.Series([*texts, texts[0] + ","]), "p")
    assert list(cells.faults) == [len(texts)]
    found = {path: dict(zip(m.rows, m.json(), strict=True)) for path, m in cells.members()}
    for at, record in enumerate(records):
        row = {path: json.loads(texts[at]) for path, texts in found.items() if at in texts}
        assert row == dict(members(record))


def test_an_input_with_no_records_has_any_list(launch, folder):
    (folder / "in.xml").write_text("<all/>")
    keys = {"garglers": "flatten", "flatten.explode": "items", "output.filename": "out.csv"}
    assert launch({"input.filename": "in.xml", **keys}).written == 0


FULL_DAY = '{"id":1,"c":{"city":"Pune","items":[{"sku":"A","tags":["x"]}]}}'
THIN_DAYS = ["null", '{"city":null,"items":[]}', '{"city":null,"items":null}', "{}"]


@pytest.fixture(params=["in.jsonl", "in.csv"])
def day(request, launch, folder):
    """Flattens one record, which is a line of JSON or has its `c` in a cell."""

    def run(line, keys):
        record = json.loads(line or "{}")
        cell = json.dumps(record.get("c")).replace('"', '""')
        csv = "id,c\n" + (f'{record["id"]},"{cell}"\n' if line else "")
        (folder / request.param).write_text(csv if request.param == "in.csv" else line or "[]")
        job = {"input.filename": request.param, "garglers": "flatten"}
        job |= {"flatten.columns": "c"} if request.param == "in.csv" else {}
        job |= {} if line or request.param == "in.csv" else {"input.slurper": "json"}
        return launch({**job, "flatten.explode": "c_items,c.items.tags", **keys})

    return run


@pytest.mark.parametrize("thin", [*THIN_DAYS, None])
@pytest.mark.parametrize(
    ("keys", "head"),
    [
        (
            {"garglers": "flatten,columns", "columns.keep": "id,c_city,c_items_sku"},
            "id,c_city,c_items_sku\n",
        ),
        ({"output.template": "@id@,@c_city@,@c_items_sku@"}, ""),
        ({"output.jinja": "{{ id }},{{ c_city }},{{ c_items_sku }}"}, ""),
    ],
    ids=["step", "tokens", "jinja"],
)
def test_a_day_with_no_values_has_the_fields_that_the_job_names(day, folder, thin, keys, head):
    keys = {**keys, "output.filename": "out.csv" if head else "out.txt"}
    out = folder / keys["output.filename"]
    day(FULL_DAY, keys)
    assert out.read_text() == head + "1,Pune,A\n"
    day(thin and f'{{"id":2,"c":{thin}}}', keys)
    assert out.read_text() == head + ("2,,\n" if thin else "")


@pytest.mark.parametrize("thin", THIN_DAYS)
def test_a_day_with_no_values_has_the_fields_of_its_table(day, folder, thin):
    keys = {"output.db.url": "sqlite:///t.db", "output.table": "t", "output.keys": "id"}
    keys |= {"output.mode": "upsert"}
    day(FULL_DAY, keys)
    day(f'{{"id":1,"c":{thin}}}', keys)
    with closing(sqlite3.connect("t.db")) as db:
        assert db.execute("select c_city, c_items_sku, c_items_tags from t").fetchall() == [
            (None, None, None)
        ]


def test_a_field_is_still_missing_where_there_are_values(day):
    with pytest.raises(ConfigError, match="no column c_items_name"):
        day(FULL_DAY, {"output.filename": "out.txt", "output.jinja": "{{ c_items_name }}"})


@pytest.mark.parametrize("explode", ["home_address_phone_numbers", "home_address.phoneNumbers"])
@pytest.mark.parametrize("odd", ["1", "{}"], ids=["struct", "json"])
def test_snake_names_go_for_fields_too(launch, folder, explode, odd):
    line = '{"homeAddress":{"Post Code":%s,"phoneNumbers":[{"areaCode":2}]}}' % odd  # noqa: UP031
    (folder / "in.jsonl").write_text(line)
    keys = {"input.names": "snake", "garglers": "flatten", "flatten.explode": explode}
    launch({"input.filename": "in.jsonl", "output.filename": "out.csv", **keys})
    assert (folder / "out.csv").read_text() == (
        f"home_address_post_code,home_address_phone_numbers_area_code\n{odd},2\n"
    )


def test_sparse_keys_leave_in_small_batches(flatten, monkeypatch):
    monkeypatch.setattr("donkey.garglers.flatten.json_columns.MOST_CELLS", 50)
    out = flatten(documents(*(f'{{"k{n % 10}":{n}}}' for n in range(40))))
    assert [row[n % 10] for n, row in enumerate(out.values)] == list(range(40))
    assert sum(value is not None for row in out.values for value in row) == 40
    assert (out.report.written, out.report.added, out.report.filtered) == (40, 0, 0)


@pytest.mark.parametrize("rare", ["-0", "{}", "1.10", '"1"', "null", '{"c":true}', "[1]"])
def test_the_columns_do_not_depend_on_where_a_row_stands(flatten, monkeypatch, rare):
    monkeypatch.setattr("donkey.formats.json.typed.SAMPLE_BYTES", 20)
    usual, odd = ['{"a":"x","b":1}'] * 5, f'{{"a":"y","b":{rare}}}'
    first, last = flatten(documents(odd, *usual)), flatten(documents(*usual, odd))
    assert first.schema.columns == last.schema.columns
    assert first.values == [last.values[-1], *last.values[:-1]]


@pytest.mark.parametrize(("key", "gap"), [("b", ""), ('q"', ""), ("b", "\n")])
def test_doubles_and_lists_among_alike_cells_keep_their_spelling(monkeypatch, key, gap):
    monkeypatch.setattr("donkey.formats.json.typed.SAMPLE_BYTES", 20)
    text = f'{{"a":1,{json.dumps(key)}:{{"x":"y",{gap}"z":1.10}},"c":"d","e":[1, 2.50]}}'
    cells = Cells(pl.Series([text, "", None, text, text]), "p")
    assert [(path, dict(zip(m.rows, m.json(), strict=True))) for path, m in cells.members()] == [
        (path, dict.fromkeys((0, 3, 4), value))
        for path, value in {
            ("a",): "1",
            (key, "x"): '"y"',
            (key, "z"): "1.10",
            ("c",): '"d"',
            ("e",): "[1,2.50]",
        }.items()
    ]
    assert cells.at(("e", 1)).to_list() == ["2.50", None, None, "2.50", "2.50"]
