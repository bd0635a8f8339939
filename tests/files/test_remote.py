"""What holds on every store, then what is particular to S3 and to SFTP."""

import gzip
import io
import re
import shlex
import socket
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import donkey
from donkey import Collector, ConfigError, DataError, DonkeyError, PassingError
from donkey.cli.main import donkey as command_line
from donkey.guessing.guess import guess_job
from tests.support.remote import SECRET

PEOPLE = b"ID,NAME\n1,Ann\n2,Bo\n"
ROWS = [{"ID": "1", "NAME": "Ann"}, {"ID": "2", "NAME": "Bo"}]
MANY = b"ID,NAME\n" + b"".join(b"%d,%s\n" % (n, b"x" * 1000) for n in range(18_000))


@pytest.fixture
def read(launch):
    def read(keys, **slots):
        launch(keys, spitter=(got := Collector()), **slots)
        return got.rows

    return read


def test_a_large_file_comes_and_goes_unchanged(launch, remote):
    remote.put("in.csv", MANY)
    report = launch(remote.source("in.csv") | remote.target("new/folder/out.csv"))
    assert remote.contents() == {"in.csv": MANY, "new/folder/out.csv": MANY}
    assert report.targets == [re.sub(r"//.*@", "//", remote.url) + "new/folder/out.csv"]


@pytest.mark.parametrize("name", ["a b#%20é[1].jsonl.gz", "a.parquet", "a.xlsx", "a.avro.zip"])
def test_a_remote_file_has_the_bytes_of_a_local_one(launch, read, folder, s3, name):
    launch({"output.filename": name}, slurper=ROWS)
    launch(s3.target(name), slurper=ROWS)
    assert "avro" in name or s3.contents() == {name: (folder / name).read_bytes()}
    assert read(s3.source(name)) == ROWS


def test_a_glob_follows_the_local_rules(read, remote):
    for name in ("d/b.csv", "d/a.csv", "d/x/c.csv", "d/.hidden.csv", "d/.x/e.csv", "d/f.txt"):
        remote.put(name, b"ID\n1\n")

    def sources(pattern):
        return [r["FROM"] for r in read({**remote.source(pattern), "input.source_column": "FROM"})]

    assert sources("d/**/*.csv") == ["a.csv", "b.csv", "x/c.csv"]
    assert sources("*/?.csv") == ["d/a.csv", "d/b.csv"]
    with pytest.raises(DataError, match="no file matches"):
        sources("e/*.csv")
    with pytest.raises(DataError, match=r"there is no file .*\n.*Did you mean a\.csv"):
        sources("d/aa.csv")
    with pytest.raises(ConfigError, match=r"is a folder\n.*/d/\*\.csv"):
        sources("d")


def test_an_output_is_never_an_input(launch, s3):
    s3.put("a.csv", PEOPLE)
    s3.put("all.csv", PEOPLE)
    assert launch(s3.source("*.csv") | s3.target("all.csv")).written == 2
    with pytest.raises(ConfigError, match="both the input and an output"):
        launch(s3.source("a.csv") | s3.target("a.csv"))


def test_a_folder_is_a_place_with_tables(folder, remote):
    donkey.copy(pl.DataFrame({"ID": [1]}), "shop.db", table="a")
    donkey.copy(pl.DataFrame({"ID": [2]}), "shop.db", table="b")
    donkey.copy("shop.db", f"{remote.url}dump/", format="parquet", set=remote.keys("output"))
    assert sorted(remote.contents()) == ["dump/a.parquet", "dump/b.parquet"]
    report = donkey.copy(f"{remote.url}dump", "back/", set=remote.keys())
    assert list(report.tables) == ["a", "b"]
    assert (folder / "back" / "b.csv").read_text() == "ID\n2\n"
    assert donkey.compare("shop.db", f"{remote.url}dump", set=remote.keys("output")).same


def test_the_other_side_of_a_diff_may_be_remote(read, remote):
    remote.put("people.csv", PEOPLE)
    keys = {"garglers": "diff", "diff.input.filename": f"{remote.url}people.csv"}
    keys |= {"diff.keys": "ID", **remote.keys("diff.input")}
    assert read(keys, slurper=ROWS[1:]) == [ROWS[0] | {"CHANGE": "delete"}]


def test_a_remote_zip_is_a_place_with_tables(folder, remote):
    for number, table in enumerate("ab"):
        donkey.copy(pl.DataFrame({"ID": [number]}), "shop.db", table=table)
    url = f"{remote.url}shop.zip"
    donkey.copy("shop.db", url, set=remote.keys("output"))
    assert list(donkey.copy(url, "back.db", set=remote.keys()).tables) == ["a", "b"]
    assert donkey.compare(url, "back.db", set=remote.keys()).same
    assert donkey.compare("back.db", url, set=remote.keys("output")).same
    donkey.copy(pl.DataFrame({"ID": [7]}), "back.db", table="b", mode="append")
    assert not donkey.compare("back.db", url, set=remote.keys("output")).same


def test_the_other_side_of_a_lookup_may_be_remote(read, s3):
    s3.put("people.csv", PEOPLE)
    keys = {"garglers": "lookup", "lookup.input.filename": f"{s3.url}people.csv"}
    keys |= {"lookup.on": "ID", **s3.keys("lookup.input")}
    assert read(keys, slurper=[{"ID": "2"}]) == ROWS[1:]


def test_the_commands_take_urls_and_print_no_secret(folder, s3):
    s3.put("people.csv", PEOPLE)
    url = f"{s3.url}people.csv"
    for command in (["preview", url], ["guess", url], ["copy", url, "a.db", "--print-job"]):
        result = CliRunner().invoke(command_line, [*command, *s3.options()])
        assert result.exit_code == 0, result.output
        assert SECRET not in result.output
        assert ("Ann" if command[0] == "preview" else "${INPUT_STORAGE_SECRET}") in result.output
    result = CliRunner().invoke(command_line, ["copy", url, "a.db", "--report", f"{s3.url}r.json"])
    assert "must be on this machine" in result.output
    assert "output.table=people" in guess_job(url, "a.db", s3.keys()).text


@pytest.mark.parametrize("name", ["old.csv", "new/folder/a.csv", "old.zip"])
def test_a_run_that_fails_after_its_upload_leaves_no_trace(launch, remote, name):
    class FailsLast(Collector):
        def open(self, schema):
            writer = super().open(schema)
            writer.prepare = lambda: 1 / 0
            return writer

    before = {"old.csv": b"old", "old.zip": b"old"}
    for each in before:
        remote.put(each, b"old")
    options = {"storage": remote.storage, "filename": remote.url + name}
    with pytest.raises(DonkeyError, match="ZeroDivisionError"):
        launch({}, slurper=ROWS, spitter=[donkey.CsvSpitter(**options), FailsLast()])
    assert remote.contents() == before


def test_a_remote_output_may_be_split(launch, s3):
    launch(s3.target("by/@NAME@.csv.gz"), slurper=ROWS)
    found = {name: gzip.decompress(data) for name, data in s3.contents().items()}
    assert found == {"by/Ann.csv.gz": b"ID,NAME\n1,Ann\n", "by/Bo.csv.gz": b"ID,NAME\n2,Bo\n"}


def test_an_empty_file_comes_and_goes(launch, read, remote):
    launch(
        {**remote.target("a.jsonl"), "garglers": "filter", "filter.where": "false"}, slurper=ROWS
    )
    assert remote.contents() == {"a.jsonl": b""}
    with pytest.raises(DataError, match="is empty"):
        read(remote.source("a.jsonl"))


def test_a_dry_run_sends_nothing(launch, s3):
    assert launch(s3.target("a.zip"), slurper=ROWS, dry_run=True).written == 2
    assert s3.contents() == {}


def test_a_file_that_changes_while_it_is_read_fails_the_job(read, remote):
    remote.put("a.csv", PEOPLE)
    with pytest.raises(DataError, match=r"a\.csv changed while it was being read"):
        read(remote.source("a.csv"), gargler=lambda row: remote.put("a.csv", b"ID\n1\n") or row)


def test_a_launch_leaves_no_connection_and_no_cache(read, remote):
    import s3fs

    remote.put("a.csv", PEOPLE)
    assert len(read(remote.source("*.csv"))) == 2
    remote.put("b.csv", PEOPLE)
    assert len(read(remote.source("*.csv"))) == 4
    assert not s3fs.S3FileSystem._cache
    assert not [t for t in threading.enumerate() if "paramiko" in repr(t) and t.is_active()]


def test_a_launch_leaves_no_session_with_azure(read, az, monkeypatch):
    import aiohttp

    sessions, enter = [], aiohttp.ClientSession.__aenter__
    monkeypatch.setattr(
        aiohttp.ClientSession, "__aenter__", lambda s: sessions.append(s) or enter(s)
    )
    az.put("a.csv", PEOPLE)
    assert read(az.source("a.csv")) == ROWS
    assert {session.closed for session in sessions} == {True}


def test_each_watched_file_gets_its_own_remote_output(launch, folder, s3):
    (folder / "in").mkdir()
    for _ in range(2):
        (folder / "in" / "day.csv").write_bytes(PEOPLE)
        launch({"watch.dirname": "in", "watch.settle": "0", **s3.target("load.csv")})
    assert s3.contents() == {"load-day.csv": PEOPLE, "load-day-2.csv": PEOPLE}


def test_workers_read_remote_files_themselves(read, s3):
    pytest.importorskip("distributed")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("b.csv", PEOPLE)
    s3.put("d/a.csv.gz", gzip.compress(PEOPLE))
    s3.put("d/b.zip", packed.getvalue())
    rows = read({**s3.source("d/*"), "input.source_column": "FROM", "cluster.workers": "1"})
    assert [row["FROM"] for row in rows] == ["a.csv.gz"] * 2 + ["b.zip/b.csv"] * 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"watch.dirname": "s3://b/in"}, "a path on this machine"),
        (
            {"cache.dirname": "s3://b/c", "garglers": "cache", "cache.seen.key": "ID"},
            "a path on this machine",
        ),
        ({"rejects.filename": "s3://b/r.csv"}, "a path on this machine"),
        ({"input.filename": "s3://b/shop.db"}, "SQLite database"),
        ({"output.filename": "s3://b/shop.db"}, "SQLite database"),
        ({"output.filename": "http://HOST/a.csv?sig=hunter2"}, "only for reading"),
        ({"output.filename": "sftp://ann:hunter2@HOST/a/"}, "is a folder"),
        ({"input.filename": "s3://ann:hunter2@b/a.csv"}, "can't hold credentials"),
        ({"input.filename": "s3://b/a.csv?sig=hunter2"}, "can't hold credentials"),
        ({"input.filename": "sftp://ann:hun/ter2@HOST/a.csv"}, "write / as %2F"),
        ({"output.filename": Path("s3://b/a.csv")}, "lost a slash"),
        ({"input.filename": "ftp://HOST/a.csv"}, "can't reach files by ftp://"),
    ],
)
def test_what_cannot_be_remote_is_refused(launch, folder, s3, keys, message):
    (folder / "a.csv").write_bytes(PEOPLE)
    host = s3.server.url.removeprefix("http://")
    keys = {key: str(value).replace("HOST", host) for key, value in keys.items()}
    source = {} if "watch.dirname" in keys else {"input.filename": "a.csv"}
    with pytest.raises(ConfigError, match=message) as raised:
        launch({**source, "output.filename": "out.csv", **keys})
    assert "ter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("scheme", "module", "extra"),
    [("s3", "s3fs", "s3"), ("gs", "gcsfs", "gcs"), ("az", "adlfs", "azure")],
)
def test_a_missing_library_gives_its_install_command(read, monkeypatch, s3, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=rf"pip install '\.\[{extra}\]'"):
        read({"input.filename": f"{scheme}://b/a.csv"})


def test_a_local_job_imports_no_remote_library(folder):
    (folder / "a.csv").write_bytes(PEOPLE)
    script = (
        "import sys, donkey; donkey.copy('a.csv', 'a.zip')\n"
        "assert not {'fsspec', 'paramiko', 'urllib3', 'botocore'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def refuse(method, status, times):
    """Have the S3 server answer the next requests of one method with this status."""
    left = [status] * times

    def meddle(environ, start_response):
        if environ["REQUEST_METHOD"] != method or not left:
            return None
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        start_response(left.pop(), [("Content-Length", "0")])
        return []

    return meddle


@pytest.mark.parametrize("method", ["HEAD", "GET", "PUT", "POST"])
def test_a_busy_server_is_a_fault_that_retry_covers(launch, s3, method):
    s3.put("a.csv", PEOPLE)
    keys = s3.source("a.csv") | s3.target("b.csv")
    s3.server.meddle = refuse(method, "503 Busy", 1)
    with pytest.raises(PassingError):
        launch(keys)
    assert s3.contents() == {"a.csv": PEOPLE}
    s3.server.meddle = refuse(method, "503 Busy", 1)
    launch({**keys, "retry.attempts": "2", "retry.wait": "0"})
    assert s3.contents() == {"a.csv": PEOPLE, "b.csv": PEOPLE}


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.avro", "a.json.gz", "a.zip"])
def test_no_format_takes_a_transient_fault_for_a_corrupt_file(launch, read, folder, s3, name):
    launch({"output.filename": name}, slurper=ROWS)
    s3.put(name, (folder / name).read_bytes())
    s3.server.meddle = refuse("GET", "503 Busy", 99)
    with pytest.raises(PassingError):
        read(s3.source(name))


def test_a_folder_that_cannot_be_listed_fails_a_glob(read, s3):
    s3.put("a/1.csv", PEOPLE)
    s3.put("b/1.csv", PEOPLE)
    forbid = refuse("GET", "403 Forbidden", 9)
    s3.server.meddle = lambda e, start: (
        forbid(e, start) if "prefix=b" in e["QUERY_STRING"] else None
    )
    with pytest.raises(DonkeyError, match=r"/b can't be read") as raised:
        read(s3.source("*/*.csv"))
    assert not isinstance(raised.value, PassingError)


def test_one_may_write_without_the_right_to_read(launch, s3):
    s3.server.meddle = refuse("HEAD", "403 Forbidden", 9)
    launch(s3.target("a.csv"), slurper=ROWS)
    assert s3.contents() == {"a.csv": PEOPLE}


@pytest.mark.parametrize(("most", "is_resumed"), [(12, False), (17 << 20, True)])
def test_a_short_body_is_never_taken_for_the_whole(read, s3, most, is_resumed):
    def cut_off(environ, start_response):
        if environ["REQUEST_METHOD"] != "GET":
            return None
        return [b"".join(s3.server.moto(environ, start_response))[:most]]

    s3.put("a.csv", MANY)
    s3.server.meddle = cut_off
    if is_resumed:
        assert [row["ID"] for row in read(s3.source("a.csv"))] == list(map(str, range(18_000)))
    else:
        with pytest.raises(PassingError, match=r"a\.csv can't be read"):
            read(s3.source("a.csv"))


def test_parquet_is_read_by_ranges(read, s3):
    noise = pl.int_range(200_000, eager=True).hash()
    pl.DataFrame({"ID": 1, "NOISE": noise}).write_parquet(data := io.BytesIO())
    s3.put("d/year=2024/a.parquet", data.getvalue())
    keys = {**s3.source("d/**/*.parquet"), "garglers": "columns", "columns.keep": "ID,year"}
    assert read({**keys, "input.max_rows": "1"}) == [{"ID": 1, "year": "2024"}]
    spans = [re.findall(r"\d+", span) for _, span in s3.server.requests if span]
    assert sum(int(end) - int(start) for start, end in spans) < data.tell() / 4


def test_partitions_below_the_working_directory_are_columns(read, folder):
    (folder / "year=2024").mkdir()
    pl.DataFrame({"ID": [1]}).write_parquet(folder / "year=2024" / "a.parquet")
    assert read({"input.filename": "*/*.parquet"}) == [{"ID": 1, "year": "2024"}]


def test_s3_takes_its_credentials_from_the_usual_chain(read, monkeypatch, s3):
    s3.put("a.csv", PEOPLE)
    keys = {"input.filename": f"{s3.url}a.csv"}
    with pytest.raises(ConfigError, match="no credentials were found"):
        read(keys)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    assert read({**keys, "input.storage.region_name": "eu-west-1"}) == ROWS
    with pytest.raises(ConfigError, match=r"no option storage\.endpoint"):
        read({**keys, "input.storage.endpoint": "x"})


def test_no_credential_follows_a_redirect_of_s3(read, s3, serve):
    other = serve(lambda request: PEOPLE)
    s3.server.meddle = lambda _, start: start("307 Moved", [("Location", other.url)]) and []
    with pytest.raises(DonkeyError):
        read({**s3.source("a.csv"), "input.storage.token": "made-up-token"})
    assert other.requests == []


def test_an_unknown_host_is_refused_with_the_command_that_adds_it(read, sftp):
    sftp.put("a.csv", PEOPLE)
    (Path.home() / ".ssh" / "known_hosts").unlink()
    with pytest.raises(ConfigError, match=r"is not in .*known_hosts") as raised:
        read(sftp.source("a.csv"))
    subprocess.run(
        str(raised.value).partition("add it: ")[2].splitlines()[0], shell=True, check=True
    )
    assert read(sftp.source("a.csv")) == ROWS


def test_known_hosts_is_read_as_ssh_writes_it(read, sftp):
    sftp.put("a.csv", PEOPLE)
    known, line = Path.home() / ".ssh" / "known_hosts", sftp.server.known_host("ecdsa")
    known.write_text(line)
    subprocess.run(["ssh-keygen", "-q", "-H", "-f", known], check=True, capture_output=True)
    known.write_text(f"# note\n@cert-authority {line}\nother ssh-rsa ???\n{known.read_text()}")
    assert read(sftp.source("a.csv")) == ROWS
    known.write_text(f"{line}@revoked {line}")
    with pytest.raises(ConfigError, match="is not in"):
        read(sftp.source("a.csv"))
    known.write_text(sftp.server.known_host("user"))
    with pytest.raises(ConfigError, match=f"is not the one.*\n.*-f {shlex.quote(str(known))}"):
        read(sftp.source("a.csv"))


def test_a_refused_login_is_final_and_a_closed_port_is_not(read, sftp):
    with pytest.raises(ConfigError, match="refused the login") as raised:
        read({"input.filename": sftp.url.replace("@", ":hunter2@") + "a.csv"})
    assert "hunter2" not in str(raised.value)
    wrong_key = {"input.storage.key_filename": sftp.server.folder / "ecdsa"}
    for keys in (sftp.source("a.csv") | wrong_key, {"input.filename": f"{sftp.url}a.csv"}):
        with pytest.raises(ConfigError, match="refused the login"):
            read(keys)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(PassingError):
            read({"input.filename": f"sftp://127.0.0.1:{deaf.getsockname()[1]}/a.csv"})


def test_a_replaced_file_keeps_its_permissions(launch, sftp):
    sftp.put("a.csv", b"old")
    (sftp.folder / "a.csv").chmod(0o600)
    launch(sftp.target("a.csv"), slurper=ROWS)
    assert sftp.contents() == {"a.csv": PEOPLE}
    assert (sftp.folder / "a.csv").stat().st_mode & 0o777 == 0o600
