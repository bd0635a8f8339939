import json
import random
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from donkey import DataError
from donkey.core.stream import slurp
from donkey.formats.avro.container import Block, Container
from donkey.formats.avro.flat_records import FlatDecoder
from donkey.slurpers.avro import AvroSlurper
from tests.support.avro import header, logical, read_avro, record, write_avro

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz", "lz4"]
FLAT = record(id=["long", "null"], name="string", ok="boolean", share=["null", "double"])
ROWS = [{"id": n * 999 or None, "name": "é" * n, "ok": True, "share": 0.5} for n in range(40)]
ODD = "syncInMeta.avro"
NODE = record("Node", label="string", next=["null", "Node"])


def frame(name="in.avro"):
    with slurp(AvroSlurper(filename=Path(name).absolute())) as stream:
        return pl.concat([pl.DataFrame(schema=stream.schema.dtypes), *(b.rows for b in stream)])


def test_every_public_file_reads_as_fastavro_gives_it(public, launch):
    paths = [path for path in (public / "apache-avro").rglob("*.avro") if path.name != ODD]
    assert len(paths) >= 7
    for path in paths:
        launch({"input.filename": path, "output.filename": "out.avro"})
        assert read_avro() == read_avro(path)
        assert header() == header(path)
        launch({"input.filename": path, "output.filename": "out.jsonl"})
        assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == read_avro(path)


def test_a_header_with_bytes_that_fastavro_refuses_is_read(public):
    assert frame(public / "apache-avro" / ODD).row(1) == (
        2,
        "Randal",
        "Graves",
        "(555) 123-5678",
        30,
    )


def test_the_interop_schema_comes_through(public, launch):
    schema = json.loads((public / "apache-avro" / "interop.avsc").read_text())
    usual = {
        "intField": -1,
        "longField": 2**63 - 1,
        "stringField": "é",
        "boolField": True,
        "floatField": 0.1,
        "doubleField": -1e300,
        "bytesField": b"\xff",
        "nullField": None,
        "arrayField": [0.1],
        "mapField": {"a": {"label": "b"}},
        "enumField": "C",
        "fixedField": bytes(range(16)),
        "recordField": {"label": "a", "children": [{"label": "b", "children": []}]},
    }
    write_avro(schema, [{**usual, "unionField": value} for value in (True, 1.0, [b"\0"], [])])
    launch({"input.filename": "in.avro", "output.filename": "out.avro"})
    assert repr(read_avro()) == repr(read_avro("in.avro"))


@pytest.mark.parametrize("codec", CODECS)
def test_every_codec_is_read_and_written(launch, codec):
    write_avro(FLAT, ROWS, codec=codec, sync_interval=100)
    launch({"input.filename": "in.avro", "output.filename": "out.avro", "output.codec": codec})
    assert read_avro() == ROWS
    assert codec.encode() in Path("out.avro").read_bytes()


def test_flat_records_take_the_quick_way_up_to_its_longest_text(folder):
    rows = [{**ROWS[1], "name": "x" * size} for size in (0, 63, 64, 65, 127, 128, 5000, 8191, 8192)]
    write_avro(FLAT, rows, sync_interval=1)
    with open("in.avro", "rb") as stream:
        container = Container.read(stream, "in.avro")
        *short, long = container.blocks(stream, "in.avro")
    assert FlatDecoder(container.schema).rows(short).to_dicts() == rows[:-1]
    assert FlatDecoder(container.schema).rows([long]) is None
    assert frame().to_dicts() == rows


def test_mixed_unions_and_recursive_records_are_json(folder):
    node = {"label": "a", "next": {"label": "b", "next": None}}
    rows = [{"u": 2**53 + 1, "n": node}, {"u": "1", "n": node}, {"u": None, "n": node}]
    write_avro(record(u=["null", "long", "string"], n=NODE), rows)
    assert frame()["u"].to_list() == ["9007199254740993", '"1"', None]
    assert json.loads(frame()["n"][0]) == node


def test_a_decimal_wider_than_any_column_is_exact_text(launch):
    wide = Decimal("-" + "9" * 39 + ".25")
    write_avro(record(n=logical("bytes", "decimal", precision=41, scale=2)), [{"n": wide}])
    assert frame()["n"].to_list() == [str(wide)]
    launch({"input.filename": "in.avro", "output.filename": "out.avro"})
    assert read_avro() == [{"n": wide}]


def test_values_that_are_no_records_are_one_column(folder):
    write_avro("long", [1, 2])
    assert frame().to_dicts() == [{"value": 1}, {"value": 2}]


def test_a_glob_matches_columns_by_name(folder):
    write_avro(record(a="long", b="string"), [{"a": 1, "b": "x"}], "1.avro")
    write_avro(record(b=["null", "string"], a="long"), [{"a": 2, "b": None}], "2.avro")
    assert frame("*.avro").rows() == [(1, "x"), (2, None)]
    write_avro(record(a="long"), [], "3.avro")
    with pytest.raises(DataError, match=r"3\.avro lacks the column b"):
        frame("*.avro")


@pytest.mark.parametrize("codec", CODECS)
def test_a_cut_off_file_is_named(folder, codec):
    whole = Path(write_avro(FLAT, ROWS, codec=codec)).read_bytes()
    for size in (0, 3, 30, len(whole) - 40, len(whole) - 1):
        Path("in.avro").write_bytes(whole[:size])
        with pytest.raises(DataError, match=r"in\.avro is (cut off|not an Avro file)"):
            frame()


@pytest.mark.parametrize("codec", ["null", "snappy", "bzip2"])
def test_a_corrupt_file_is_named_or_reads_as_fastavro_gives_it(folder, codec, capfd):
    whole = Path(write_avro(FLAT, ROWS[:6], codec=codec)).read_bytes()
    chance, errors = random.Random(1), []
    for _ in range(100):
        changed = bytearray(whole)
        changed[chance.randrange(whole.index(whole[-16:]), len(whole))] = chance.randrange(256)
        Path("in.avro").write_bytes(changed)
        try:
            assert repr(frame().to_dicts()) == repr(read_avro("in.avro"))
        except DataError as error:
            errors.append(str(error))
    assert len(errors) > 20
    assert all("in.avro is cut off or corrupt" in error for error in errors)
    assert "panic" not in capfd.readouterr().err


@pytest.mark.parametrize("depth", [70, 100_000])
def test_a_record_past_the_nesting_limit_is_refused(folder, depth):
    write_avro(NODE, [])
    with open("in.avro", "r+b") as stream:
        container = Container.read(stream, "in.avro")
        stream.write(container.frame(Block(1, b"\0\2" * depth + b"\0\0")))
    with pytest.raises(DataError, match="nested more than 64 deep"):
        frame()


@pytest.mark.parametrize(
    ("type_", "count"),
    [(logical("long", "timestamp-micros"), 2**63 - 1), (logical("int", "date"), -(2**31))],
)
def test_a_moment_beyond_the_calendar_names_the_file(launch, type_, count):
    write_avro(record(at=type_), [{"at": count}])
    with pytest.raises(DataError, match=rf"in\.avro.*{count} is out of range"):
        launch({"input.filename": "in.avro", "output.filename": "out.csv"})


def test_records_whose_fields_differ_in_type_flatten_without_loss(launch):
    union = [record("A", x="long", y="double"), record("B", x="string")]
    write_avro(record(u=union), [{"u": {"x": 1, "y": 0.1}}, {"u": {"x": "01"}}])
    launch({"input.filename": "in.avro", "output.filename": "out.csv", "output.flatten": "u"})
    assert Path("out.csv").read_text() == "u_x,u_y\n1,0.1\n01,\n"
    launch({"input.filename": "in.avro", "output.filename": "out.jsonl", "garglers": "flatten"})
    assert Path("out.jsonl").read_text() == '{"u_x":1,"u_y":0.1}\n{"u_x":"01","u_y":null}\n'
