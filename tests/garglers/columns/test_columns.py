from datetime import UTC, datetime

import polars as pl
import pytest

from donkey import Batch, Column, ConfigError, DataError, Schema
from donkey.garglers.columns import ColumnsGargler
from tests.support.parts import Recorder

SCORES = "time,id,key,score\n2015-07-13,0,Vqjht6YE,1370\n,1,,3962\n"
PAYLOAD = '{"a":1.10,"b":{"c":12345678901234567890123,"a.b":null},"list":[{"k":1,"v":2},{"k":3}]}'


def keys_of(lines):
    pairs = (line.split("=", 1) for line in lines.split(";"))
    return {k if k.startswith(("input.", "output.")) else f"columns.{k}": v for k, v in pairs}


@pytest.fixture
def run(launch, folder):
    """Gives the lines that come out for the lines of a step's keys."""

    def run(keys, text=SCORES, **options):
        (folder / "in.csv").write_text(text)
        job = {"input.filename": "in.csv", "garglers": "columns", **keys_of(keys)}
        if options:
            return launch(job, **options)
        launch({**job, "output.filename": "out.csv"})
        return (folder / "out.csv").read_text().splitlines()

    return run


@pytest.fixture
def rows(run):
    def rows(keys, text=SCORES):
        run(keys, text, spitter=(recorder := Recorder()))
        return recorder.rows

    return rows


@pytest.fixture
def edited(rows):
    def edited(keys, payload=PAYLOAD):
        quoted = payload.replace('"', '""')
        first, empty = rows(keys, f'id,p\n7,"{quoted}"\n8,\n')
        assert empty["p"] is None
        return first["p"]

    return edited


def test_the_manuals_example_of_keep(run):
    keys = "keep=time,id,key;default.time=2015-07-13;format.time=%Y-%m-%d;default.key=foo"
    wanted = ["time,id,key", "2015-07-13,0,Vqjht6YE", "2015-07-13,1,foo"]
    assert run(keys) == wanted
    assert run(f"{keys};input.type.time=timestamp;output.format.time=%Y-%m-%d") == wanted


def test_the_manuals_example_of_add(run):
    keys = "add=d,copy_id;type.d=timestamp;default.d=2015-07-13;format.d=%Y-%m-%d;src.copy_id=id"
    assert run(f"{keys};output.format.d=%Y-%m-%d") == [
        "time,id,key,score,d,copy_id",
        "2015-07-13,0,Vqjht6YE,1370,2015-07-13,0",
        ",1,,3962,2015-07-13,1",
    ]


def test_the_manuals_example_of_drop(run):
    assert run("drop=time,id") == ["key,score", "Vqjht6YE,1370", ",3962"]


def test_keep_orders_renames_and_makes_columns(run):
    keys = "keep=SCORE,name,n;src.Name=key;default.name=-;default.n=1.0;type.n=long;add=i;src.i=id"
    assert run(keys) == ["score,name,n,i", "1370,Vqjht6YE,1,0", "3962,-,1,1"]


def test_a_default_replaces_only_null(rows):
    assert [row["b"] for row in rows("default.b=x", 'a,b\n1,""\n2,\n')] == ["", "x"]


@pytest.mark.parametrize(
    "keys",
    [
        "default.d=2015-07-13;default_timezone=Asia/Tokyo",
        "default.d=13.07.2015;default_timestamp_format=%d.%m.%Y;timezone.d=+09:00",
        "default.d=07/13/15;format.d=%D;default_timestamp_format=%F;timezone.d=Asia/Tokyo;default_timezone=UTC",
        "default.d=2015-07-13 00:00:00.000000000 +0900",
        "default.d=2015-07-13 00:00:00.0 +0900;format.d=%Y-%m-%d %H:%M:%S.%N %z",
    ],
)
def test_timestamp_defaults(rows, keys):
    assert rows(f"add=d;type.d=timestamp;{keys}")[0]["d"] == datetime(2015, 7, 12, 15, tzinfo=UTC)


def test_a_type_converts_the_cells_exactly(rows):
    assert [row["score"] for row in rows("keep=score;type.score=long")] == [1370, 3962]
    with pytest.raises(DataError, match=r'line 2, column key: "Vqjht6YE" is not a number'):
        rows("keep=n;src.n=key;type.n=long;default.n=0")


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ("keep=$.p.b.c,$.p.a", '{"b":{"c":12345678901234567890123},"a":1.10}'),
        ("keep=p,$.p.list[1]", '{"list":[{"k":3}]}'),
        (
            "keep=$.p.list[*].v;default.$.p.list[*].v=0;type.$.p.list[*].v=long",
            '{"list":[{"v":2},{"v":0}]}',
        ),
        ("keep=$['p']['b']['a.b'];default.$.p.b['a.b']=x", '{"b":{"a.b":"x"}}'),
        ("keep=$.p.z,$.p.none;src.$.p.z=$.p.a", '{"z":1.10,"none":null}'),
        ("drop=$.p.b,$.p.list[0],$.p.none.x", '{"a":1.10,"list":[{"k":3}]}'),
        ("drop=$.p.b.*,$.p.list[*].k", '{"a":1.10,"b":{},"list":[{"v":2},{}]}'),
        ("drop=$.p.b,$.p.list;add=$.p.x.id;src.$.p.x.id=id", '{"a":1.10,"x":{"id":"7"}}'),
        (
            "keep=$.p.list[*].k;add=$.p.list[*].w;src.$.p.list[*].w=$.p.list[*].v",
            '{"list":[{"k":1,"w":2},{"k":3,"w":null}]}',
        ),
        (
            "keep=$.p.a;add=$.p.j[1];type.$.p.j[1]=json;default.$.p.j[1]=[2.50]",
            '{"a":1.10,"j":[null,[2.50]]}',
        ),
    ],
)
def test_paths(edited, keys, wanted):
    assert edited(keys) == wanted


def test_a_column_from_a_path(rows):
    keys = "keep=n,s;src.n=$.p.n;type.n=long;default.n=0;src.s=$.p.s[0]"
    text = 'id,p\n1,"{""n"":9007199254740993,""s"":[""é\\n""]}"\n2,{}\n'
    assert rows(keys, text) == [{"n": 9007199254740993, "s": "é\n"}, {"n": 0, "s": None}]


def test_a_hint_names_a_key_that_works(rows):
    keys, text = "keep=n;src.n=$.p.n;type.n=long", 'id,p\n1,"{""n"":2.5}"\n'
    with pytest.raises(DataError, match=r"columns\.round\.n=half_up"):
        rows(keys, text)
    assert rows(f"{keys};round.n=half_up", text) == [{"n": 3}]


@pytest.mark.parametrize(
    "first", ["src.n=$.p.n", "src.n=a;type.n=string;input.type.a=decimal(4,3)"]
)
def test_a_number_that_becomes_text_is_not_misread_by_the_inputs_marks(launch, folder, first):
    (folder / "in.csv").write_text('a;p\n1,250;"{""n"":1.250}"\n')
    keys = {"input.filename": "in.csv", "input.decimal": ",", "input.thousands": "."}
    keys |= {"garglers": "columns,next", "columns.keep": "n"}
    keys |= {"next.gargler": "columns", "next.type.n": "double"}
    launch(keys | keys_of(first), spitter=(recorder := Recorder()))
    assert recorder.rows == [{"n": 1.25}]


def test_a_path_reaches_into_a_struct():
    given = pl.DataFrame({"p": [{"a": 1, "b": "x"}]})
    step = ColumnsGargler(drop=("$.p.b",)).bind(Schema.of(given.schema))
    assert step.schema.columns == (Column("p", json=True),)
    assert step.apply(Batch.of(given, "")).rows.item() == '{"a":1}'


@pytest.mark.parametrize(
    ("keys", "payload", "said"),
    [
        ("drop=$.p.a", '{"a":', "is not JSON"),
        ("drop=$.p.a", '{"b":1,"b":2}', "twice"),
        ("add=$.p.a;src.$.p.a=id", '{"a":1}', "already has another value"),
        ("add=$.p.a.b;default.$.p.a.b=1", '{"a":1}', "is not inside an object"),
    ],
)
def test_no_value_inside_json_is_lost(edited, keys, payload, said):
    with pytest.raises(DataError, match=f"line 2, column p: .*{said}"):
        edited(keys, payload)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("keep=id;drop=key", "exclude each other"),
        ("keep=scor", "Did you mean score"),
        ("drop=scor", "Did you mean score"),
        ("keep=id,ID", "twice"),
        ("keep=new;default.new=1", r"columns\.type\.new"),
        ("add=new", r"columns\.src\.new or columns\.default\.new"),
        ("add=ID;default.ID=1", "already a column id"),
        ("drop=key;src.id=score", "already a column id"),
        ("keep=id;default.key=x", "gives no column key"),
        ("drop=time,id,key,score", "leaves no column"),
        ("add=n;type.n=long;default.n=2.5", r'columns\.default\.n: "2\.5" is not a whole'),
        ("add=d;type.d=date;default.d=31/01/2024", r"columns\.format\.d=%d/%m/%Y"),
        ("keep=id;default_timezone=Tokyo", r"columns\.default_timezone"),
        ("keep=$.key[1:2]", "is not a path"),
        ("keep=$.id.a;input.type.id=long", "holds no JSON"),
        ("add=n;src.n=$.key[*]", r"\[\*\]"),
    ],
)
def test_wrong_keys_are_refused(run, keys, said):
    with pytest.raises(ConfigError, match=said):
        run(keys)


def test_it_asks_only_for_the_columns_that_it_uses():
    gargler = ColumnsGargler(keep=("a", "b", "x"), src={"x": "c"})
    assert gargler.bind(Schema.of_text("abcd")).needs(frozenset("ax")) == {"a", "c"}
