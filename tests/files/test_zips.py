import gzip
import os
import struct
import time
import zipfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import donkey
from donkey import Collector, ConfigError, DataError

PEOPLE = "ID,NAME\n1,Ann\n2,Bo\n"
ROWS = [{"ID": "1", "NAME": "Ann"}, {"ID": "2", "NAME": "Bo"}]
CLUTTER = dict.fromkeys(
    ("__MACOSX/x/._people.csv", "x/.DS_Store", "README.txt", "x/Read Me.md", "LICENSE", "x/"), ""
)


def pack(members, name="in.zip", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(name, "w", method) as archive:
        for member, data in members.items():
            archive.writestr(member, data)
    return Path(name)


def unpack(name):
    with zipfile.ZipFile(name) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def patch_directory(path, offset, data):
    packed = bytearray(path.read_bytes())
    at = packed.index(b"PK\x01\x02") + offset
    packed[at : at + len(data)] = data
    path.write_bytes(packed)


@pytest.fixture
def read(launch):
    def read(name="in.zip", **options):
        keys = {f"input.{option}": value for option, value in options.items()}
        launch({"input.filename": name, **keys}, spitter=(got := Collector()))
        return got.rows

    return read


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("x/people.csv", PEOPLE),
        ("people.txt", PEOPLE),
        ("licenses.csv", PEOPLE),
        ("./people.CSV.gz", gzip.compress(PEOPLE.encode(), mtime=0)),
        ("people.jsonl", pl.DataFrame(ROWS).write_ndjson()),
    ],
)
def test_the_only_data_file_is_read_in_its_own_format(read, name, data):
    pack({**CLUTTER, name: data})
    assert read() == ROWS


def test_member_picks_among_several(read):
    pack({**CLUTTER, "x/b.csv": PEOPLE, "a[1].csv": PEOPLE, "c.json": "[]"})
    with pytest.raises(DataError, match=r"a\[1\]\.csv, c\.json, x/b\.csv\n.*input\.member"):
        read()
    assert read(member="b.csv") == read(member="a[1].csv") == ROWS
    sources = [row["FROM"] for row in read(member="*.csv", source_column="FROM")]
    assert sources == ["in.zip/a[1].csv"] * 2 + ["in.zip/x/b.csv"] * 2
    with pytest.raises(DataError, match=r"nothing in in\.zip matches d\.json\n.*c\.json"):
        read(member="d.json")


def test_a_glob_of_zips_is_one_input(read):
    pack({"a.csv": PEOPLE}, "1.zip")
    pack({"b.csv": PEOPLE + "3\n"}, "2.zip")
    with pytest.raises(DataError, match=r"2\.zip/b\.csv, line 4"):
        read("*.zip")


def test_a_zip_is_a_place_with_tables(folder):
    pack({**CLUTTER, "x/a.csv": PEOPLE, "../b.jsonl": '{"N": 1}\n', "notes.pdf": ""})
    report = donkey.copy("in.zip", "out/")
    assert report.notes == ["not read in in.zip: notes.pdf"]
    files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.*"))
    assert files == ["in.zip", "out/a.csv", "out/b.csv"]
    assert not (folder.parent / "b.jsonl").exists()
    donkey.copy("out/", "all.zip", format="parquet")
    assert list(unpack("all.zip")) == ["a.parquet", "b.parquet"]
    assert donkey.read("all.zip", table="b").to_dicts() == [{"N": 1}]
    assert donkey.compare("in.zip", "all.zip").same
    donkey.copy("out/a.csv", "one.zip")
    assert unpack("one.zip") == {"a.csv": PEOPLE.encode()}
    assert list(donkey.copy("one.zip", "shop.db").tables) == ["a"]
    donkey.copy("all.zip", "book.xlsx.zip")
    assert list(donkey.copy("book.xlsx.zip", "again.db").tables) == ["a", "b"]


def test_a_failed_copy_leaves_the_old_zip(folder):
    pack({"a.csv": PEOPLE, "b.csv": PEOPLE + "3\n"})
    (folder / "out.zip").write_bytes(b"old")
    with pytest.raises(DataError, match="line 4"):
        donkey.copy("in.zip", "out.zip")
    assert sorted(os.listdir()) == ["in.zip", "out.zip"]
    assert (folder / "out.zip").read_bytes() == b"old"


@pytest.mark.parametrize(
    ("keys", "member", "start"),
    [
        ({"filename": "out.zip"}, "out.csv", b"ID,NAME\n"),
        ({"filename": "out.2024.zip"}, "out.2024.csv", b"ID,NAME\n"),
        ({"filename": "out.tsv.ZIP"}, "out.tsv", b"ID\tNAME\n"),
        ({"filename": "out.zip", "spitter": "parquet"}, "out.parquet", b"PAR1"),
        ({"filename": "out.zip", "member": "x/a.jsonl"}, "x/a.jsonl", b'{"ID"'),
        ({"filename": "out.zip", "table": "t", "dialect": "sqlite"}, "out.sql", b"--"),
    ],
)
def test_the_same_rows_give_the_same_zip(launch, monkeypatch, keys, member, start):
    path, keys = Path(keys["filename"]), {f"output.{key}": value for key, value in keys.items()}
    launch(keys, slurper=ROWS)
    first, later = path.read_bytes(), time.time() + 86_400
    assert [(n, data[: len(start)]) for n, data in unpack(path).items()] == [(member, start)]
    monkeypatch.setattr(time, "time", lambda: later)
    launch(keys, slurper=ROWS)
    assert path.read_bytes() == first


def test_several_outputs_share_a_zip(launch):
    keys = {"spitters": "a,b", "a.filename": "out.zip", "b.filename": "out.zip"}
    with pytest.raises(ConfigError, match="two outputs would write"):
        launch(keys, slurper=ROWS)
    launch({**keys, "b.member": "b.jsonl"}, slurper=ROWS)
    assert list(unpack("out.zip")) == ["out.csv", "b.jsonl"]


@pytest.mark.parametrize("member", ["../a.csv", "/a.csv", "x\\..\\a.csv", "C:a.csv"])
def test_no_written_member_leads_out_of_its_folder(launch, member):
    with pytest.raises(ConfigError, match="not a plain path"):
        launch({"output.filename": "a.zip", "output.member": member}, slurper=ROWS)


@pytest.mark.parametrize(
    ("offset", "data", "message"),
    [
        (24, struct.pack("<I", 4 << 29), "past the limit of 256 MB"),
        (24, struct.pack("<I", 14), "cut off or corrupt"),
        (16, b"\0\0\0\0", "cut off or corrupt"),
        (8, b"\1", "is encrypted"),
        (10, b"\x0c", "another method"),
    ],
    ids=["huge", "longer than stated", "checksum", "encrypted", "bzip2"],
)
def test_a_member_that_cannot_be_trusted_is_refused(read, offset, data, message):
    patch_directory(pack({"a.csv": PEOPLE}), offset, data)
    with pytest.raises(DataError, match=message):
        read()


@given(at=st.integers(0, 200), byte=st.integers(0, 255), is_cut=st.booleans())
def test_a_damaged_zip_gives_its_rows_or_a_clear_error(read, at, byte, is_cut):
    path = pack({zipfile.ZipInfo("people.csv"): PEOPLE})
    data = bytearray(path.read_bytes())
    data[at % len(data)] = byte
    path.write_bytes(data[: at % len(data)] if is_cut else data)
    try:
        assert read() == ROWS
    except DataError as error:
        message = str(error)
        assert "in.zip" in message
