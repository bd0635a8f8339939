import gzip
import threading
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from donkey import DataError, DonkeyError
from donkey.core.stream import slurp
from donkey.slurpers.parquet import ParquetSlurper
from tests.support.reading import read, write

pytestmark = pytest.mark.usefixtures("folder")


def as_pyarrow_reads(path):
    """In microseconds: where pandas is installed, pyarrow gives its class for nanoseconds."""
    table = pq.read_table(path)
    fields = (
        f.with_type(pa.timestamp("us")) if f.type == "timestamp[ns]" else f for f in table.schema
    )
    return repr(table.cast(pa.schema(fields)).to_pylist())


def test_the_public_files_read_as_pyarrow_reads_them(public):
    paths = sorted((public / "parquet-testing").glob("*.parquet"))
    assert paths
    for path in paths:
        wanted = as_pyarrow_reads(path)
        assert repr(read(path).frame.to_dicts()) == wanted, path.name
        write("copy.parquet", read(path).frame)
        assert as_pyarrow_reads("copy.parquet") == wanted, path.name


@pytest.mark.parametrize(
    ("array", "value"),
    [
        (pa.array([uuid.UUID(int=255).bytes], pa.uuid()), str(uuid.UUID(int=255))),
        (pa.array([Decimal(10**50)], pa.decimal256(60, 2)), f"{10**50}.00"),
        (pa.array([1], pa.timestamp("s", "+05:30")), datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)),
        (pa.array(["a"]).dictionary_encode(), "a"),
        (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())), {"a": 1}),
        (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), [1, 2]),
        (pa.array([1.5], pa.float16()), 1.5),
        (pa.array([2**64 - 1], pa.uint64()), 2**64 - 1),
        (pa.nulls(1), None),
    ],
)
def test_rare_types(launch, array, value):
    pq.write_table(pa.table({"v": array}), "in.parquet")
    assert read("in.parquet").rows == [(value,)]
    for name in ("out.jsonl", "out.xlsx", "out.parquet"):
        assert launch({"input.filename": "in.parquet", "output.filename": name}).written == 1
    assert read("out.parquet").rows == [(value,)]


@pytest.mark.parametrize("seed", range(8))
def test_text_in_dictionaries_reads_as_it_was_written(seed):
    random, count = np.random.default_rng(seed), 9_000
    words = pa.array([None, "", "é", *(f"long word number {n}" for n in range(10 ** (seed % 4)))])
    cells = words.take(random.integers(0, len(words), count))
    empty_at_first = pa.concat_arrays([pa.nulls(5_000, pa.string()), cells[5_000:]])
    listed = pa.array([[cell] for cell in cells.to_pylist()])
    table = pa.table(
        {"l": listed, "^a.b$": cells, "c": empty_at_first, "d": cells.cast("large_utf8")}
    )
    options = {"row_group_size": 4_000, "dictionary_pagesize_limit": 1 << 6 + seed}
    if seed == 7:
        options |= {"use_dictionary": False, "column_encoding": {"c": "DELTA_BYTE_ARRAY"}}
    pq.write_table(table, "in.parquet", **options)
    assert read("in.parquet").frame.to_dicts() == table.to_pylist()


def test_a_dictionary_that_is_not_utf8_is_an_error():
    pq.write_table(pa.table({"a": ["good"] * 5_000}), "whole.parquet", compression="none")
    with pytest.raises(DataError, match=r"in\.parquet is cut off, corrupt"):
        read("in.parquet", Path("whole.parquet").read_bytes().replace(b"good", b"go\xffd"))


def test_row_groups_are_written_in_order_with_checksums(launch, monkeypatch):
    monkeypatch.setattr("donkey.spitters.parquet.GROUP_ROWS", 1)
    monkeypatch.setattr("donkey.formats.parquet.reading.BATCH_ROWS", 100)
    table = pa.table({"a": [f"text {n}" for n in range(1_000)]})
    pq.write_table(table, "in.parquet")
    launch({"input.filename": "in.parquet", "output.filename": "o.parquet", "output.codec": "none"})
    assert pq.read_metadata("o.parquet").num_row_groups == 10
    assert pq.read_table("o.parquet").to_pylist() == table.to_pylist()
    with pytest.raises(DataError, match="CRC"):
        read("changed.parquet", Path("o.parquet").read_bytes().replace(b"text 555", b"text 556"))


def test_int96_keeps_far_years_or_nanoseconds():
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"t": [[datetime(9999, 12, 31)]]}), "far.parquet", **options)
    assert read("far.parquet").rows == [([datetime(9999, 12, 31)],)]
    pq.write_table(pa.table({"t": pa.array([1], pa.timestamp("ns"))}), "fine.parquet", **options)
    assert read("fine.parquet").frame["t"].dt.nanosecond().to_list() == [1]


def test_a_dot_in_a_name_is_no_path(launch):
    pq.write_table(pa.table({"a.b": [1], "a": [{"b": 2, "c": 3}]}), "in.parquet")
    assert read("in.parquet").rows == [(1, {"b": 2, "c": 3})]
    launch({"input.filename": "in.parquet", "output.filename": "o.txt", "output.template": "@a.b@"})
    assert Path("o.txt").read_text() == "1\n"


def test_a_glob_is_matched_by_name():
    pq.write_table(pa.table({"a": [1], "b": ["x"]}), "1.parquet")
    pq.write_table(pa.table({"B": ["y"], "a": pa.array([2], pa.int32())}), "2.parquet")
    assert read("*.parquet").rows == [(1, "x"), (2, "y")]
    pq.write_table(pa.table({"a": [2.5], "b": ["z"]}), "3.parquet")
    with pytest.raises(DataError, match=r"3\.parquet: its column a is double"):
        read("*.parquet")
    pq.write_table(pa.table({"a": [3]}), "3.parquet")
    with pytest.raises(DataError, match=r"3\.parquet lacks the column b"):
        read("*.parquet")


def test_compressed_and_through_pipes(donkey):
    write("in.parquet.gz", pl.DataFrame({"a": [1, 2]}), codec="zstd")
    assert read("in.parquet.gz").rows == [(1,), (2,)]
    Path("job.properties").write_text(
        "input.filename=-\ninput.slurper=parquet\noutput.filename=-\noutput.spitter=parquet\n"
    )
    sent = gzip.decompress(Path("in.parquet.gz").read_bytes())
    done = donkey("run", "job.properties", input=sent, text=False)
    assert pl.read_parquet(done.stdout).rows() == [(1,), (2,)]


def test_a_cut_or_changed_file_is_an_error_or_reads_the_same(capfd):
    rows = pl.DataFrame({"a": range(500), "b": [f"text {n}" for n in range(500)]})
    write("whole.parquet", rows)
    whole = Path("whole.parquet").read_bytes()
    for size in range(0, len(whole), 331):
        with pytest.raises(DataError, match=r"in\.parquet is cut off"):
            read("in.parquet", whole[:size])
    for at in range(4, len(whole), 67):
        try:
            got = read("in.parquet", whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]).rows
        except DataError as error:
            got = rows.rows() if "in.parquet" in str(error) else None
        assert got == rows.rows(), at
    assert not capfd.readouterr().err


def test_a_glob_whose_first_file_has_the_narrower_types():
    pq.write_table(pa.table({"a": pa.array([1], pa.int8()), "b": pa.nulls(1)}), "1.parquet")
    pq.write_table(pa.table({"a": [2**40], "B": ["x"]}), "2.parquet")
    pq.write_table(pa.table({"a": pa.array([3], pa.int32()), "b": pa.nulls(1)}), "3.parquet")
    assert read("*.parquet").rows == [(1, None), (2**40, "x"), (3, None)]


def test_the_columns_in_the_names_of_folders_are_kept(launch):
    rows = pa.table({"v": [1, 2], "city": ["New York/NY", None], "zip": ["007", "1"]})
    pq.write_to_dataset(rows, "sales", partition_cols=["city", "zip"])
    assert read("sales/**/*.parquet").frame.to_dicts() == rows.to_pylist()
    keys = {"output.filename": "o.txt", "output.template": "@zip@"}
    launch({"input.filename": "sales/*/*/*.parquet", **keys})
    assert Path("o.txt").read_text() == "007\n1\n"


@pytest.mark.parametrize(
    ("kind", "far"),
    [(pa.date32(), 2**31 - 1), (pa.timestamp("us"), 1 - 2**63), (pa.timestamp("ms", "UTC"), 2**62)],
)
def test_an_infinite_date_is_a_bad_row(launch, kind, far):
    pq.write_table(pa.table({"^t$": pa.array([0, far, None], kind)}), "in.parquet")
    job = {"input.filename": "in.parquet", "output.filename": "out.csv"}
    with pytest.raises(DataError, match=r"in\.parquet, row 2, column \^t\$: the date is infinite"):
        launch(job)
    assert launch({**job, "rejects.max": 1}).written == 2
    pq.write_table(pa.table({"t": pa.array([[far]], pa.list_(kind))}), "in.parquet")
    with pytest.raises(DataError, match="column t: the date is infinite"):
        launch(job)


@pytest.mark.parametrize("most", ["1", "50%"])
def test_a_rejected_row_keeps_the_columns_that_no_step_reads(folder, launch, most):
    pl.DataFrame({"ID": [0, 1], "NAME": ["Fred", "Wilma"]}).write_parquet(folder / "in.parquet")
    keys = {"input.filename": "in.parquet", "output.filename": "out.csv", "garglers": "map"}
    launch(keys | {"map.sql.N": "1 / ID", "rejects.max": most, "rejects.filename": "bad.csv"})
    assert pl.read_csv(folder / "bad.csv")["row"].to_list() == ['{"ID": 0, "NAME": "Fred"}']


@pytest.mark.parametrize("failing", [1, 10])
def test_a_row_group_that_fails_leaves_the_target_as_it_was(launch, monkeypatch, failing):
    monkeypatch.setattr("donkey.spitters.parquet.GROUP_ROWS", 1)
    monkeypatch.setattr("donkey.formats.parquet.reading.BATCH_ROWS", 1)
    pq.write_table(pa.table({"a": range(1, 11)}), "in.parquet")
    write_table = pq.ParquetWriter.write_table

    def or_fail(writer, table):
        if table["a"][0].as_py() == failing:
            raise OSError("no room")
        write_table(writer, table)

    monkeypatch.setattr(pq.ParquetWriter, "write_table", or_fail)
    Path("o.parquet").write_text("before")
    with pytest.raises(DonkeyError, match=r"o\.parquet can't be written: no room"):
        launch({"input.filename": "in.parquet", "output.filename": "o.parquet"})
    assert Path("o.parquet").read_text() == "before"
    assert not [thread for thread in threading.enumerate() if "parquet" in thread.name]


def test_many_columns_that_pack_well_still_come_in_small_batches(folder):
    table = pa.table({f"C{n}": np.zeros(30_000, np.int8) for n in range(200)})
    pq.write_table(table, folder / "in.parquet")
    with slurp(ParquetSlurper(filename=folder / "in.parquet")) as stream:
        heights = [len(batch) for batch in stream]
    assert sum(heights) == 30_000
    assert max(heights) < 11_000
