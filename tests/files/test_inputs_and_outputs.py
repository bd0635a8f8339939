"""What all formats share: compression, names, and inputs that change."""

import bz2
import lzma
import os
import stat
from pathlib import Path

import pytest

from donkey import ConfigError, DataError, Step

ROWS = [{"ID": "1", "NAME": "Fred"}, {"ID": "2", "NAME": "Wilma"}]
TEXT = b"ID,NAME\n1,Fred\n2,Wilma\n"


@pytest.mark.parametrize(("suffix", "module"), [("bz2", bz2), ("XZ", lzma)])
def test_compression(launch, suffix, module):
    packed = module.compress(TEXT[:11]) + module.compress(TEXT[11:])
    keys = {"input.filename": f"in.csv.{suffix}", "output.filename": f"out.csv.{suffix}"}
    Path(keys["input.filename"]).write_bytes(packed)
    launch(keys)
    assert module.decompress(Path(keys["output.filename"]).read_bytes()) == TEXT
    Path(keys["input.filename"]).write_bytes(packed[:-9])
    with pytest.raises(DataError, match="cut off or corrupt"):
        launch(keys)


@pytest.mark.parametrize(
    "keys",
    [
        *({"filename": f"x.{e}"} for e in ("7z", "tar.ZIP", "arrow", "duckdb", "tar.gz", "gz.xz")),
        {"name": "x", "ext": "feather"},
        {"filename": "x.parquet", "template": "@ID@"},
        {"filename": "x.rar", "spitter": "parquet"},
    ],
)
def test_a_name_that_would_mislead_is_refused(launch, folder, keys):
    with pytest.raises(ConfigError, match=r"output\.filename: .*(can't be a \.|would stay)"):
        launch({f"output.{key}": value for key, value in keys.items()}, slurper=ROWS)
    assert not list(folder.iterdir())


def rewrite_unseen(path):
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"Fred", b"Greg"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def append(path):
    with path.open("ab") as file:
        file.write(b"\n")


class Changing:
    def __init__(self, change, path):
        self.change, self.path = change, path

    def bind(self, schema):
        self.change(self.path)
        return Step(schema, lambda batch: batch)


@pytest.mark.parametrize("change", [rewrite_unseen, append, lambda path: os.truncate(path, 20)])
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "json", "jsonl", "avro", "parquet", "xlsx"])
def test_an_input_that_changes_fails_the_job(launch, suffix, change):
    path = Path(f"in.{suffix}")
    launch({"output.filename": path}, slurper=ROWS)
    keys = {"input.filename": path, "output.filename": "out.csv"}
    with pytest.raises(DataError, match=f"in.{suffix} changed while it was being read"):
        launch(keys, gargler=Changing(change, path))
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(("umask", "mode"), [(0o077, 0o600), (0o002, 0o664)])
def test_a_lock_file_follows_the_umask(launch, umask, mode):
    modes = []
    look = Changing(lambda path: modes.append(stat.S_IMODE(path.stat().st_mode)), Path("job.lock"))
    before = os.umask(umask)
    try:
        launch(
            {"lock.filename": "job.lock", "output.filename": "o.csv"}, slurper=ROWS, gargler=look
        )
    finally:
        os.umask(before)
    assert modes == [mode]


@pytest.mark.parametrize("option", ["before", "after"])
@pytest.mark.parametrize("keys", [{"table": "T"}, {"template": "insert into T values (@ID@)"}])
def test_a_token_around_the_rows_is_refused(launch, keys, option):
    keys = keys | {"db.url": "sqlite:///a.db", option: "delete from T where ID = '@ID@'"}
    with pytest.raises(ConfigError, match=f"output.{option}: @ID@ would stay"):
        launch({f"output.{key}": value for key, value in keys.items()}, slurper=ROWS)


@pytest.mark.parametrize(("suffix", "module"), [("bz2", bz2), ("xz", lzma)])
def test_no_later_stream_is_lost(launch, folder, suffix, module):
    first, second = module.compress(b"ID\n" + b"1\n" * 99_999), module.compress(b"2\n")
    keys = {"input.filename": f"in.csv.{suffix}", "output.filename": "out.csv"}
    (folder / f"in.csv.{suffix}").write_bytes(first + bytes(4) + second + bytes(4))
    assert launch(keys).written == 100_000
    for damaged in (b"?" + second[1:], second[:-1]):
        (folder / f"in.csv.{suffix}").write_bytes(first + damaged)
        with pytest.raises(DataError, match="cut off or corrupt"):
            launch(keys)
