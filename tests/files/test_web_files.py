import gzip
import io
import re
import zipfile

import polars as pl
import pytest

import donkey
from donkey import Collector, ConfigError, DataError, PassingError
from tests.support.http import Reply

pytest.importorskip("urllib3")

PEOPLE = b"ID,NAME\n1,Ann\n2,Bo\n"
ROWS = [{"ID": "1", "NAME": "Ann"}, {"ID": "2", "NAME": "Bo"}]


@pytest.fixture
def read(launch):
    def read(url, keys=None, **slots):
        launch({"input.filename": url, **(keys or {})}, spitter=(got := Collector()), **slots)
        return got.rows

    return read


def by_ranges(data, request, most=None):
    headers = {"ETag": '"1"'}
    if span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", "")):
        start, end = int(span[1]), int(span[2] or len(data) - 1)
        headers["Content-Range"] = f"bytes {start}-{end}/{len(data)}"
        data = data[start : end + 1]
    return Reply(data[:most], 206 if span else 200, {**headers, "Content-Length": len(data)})


def test_a_signed_url_is_sent_as_it_is_and_never_shown(launch, folder, serve):
    server = serve(lambda request: b'{"ID": "1"}\n{"ID": "x"}\n')
    url = f"{server.url}/in/a%20b.jsonl?sig=hunter2%2F/x.csv&e=1"
    keys = {"input.filename": url, "input.type.ID": "long", "input.source_column": "FROM"}
    report = launch({**keys, "output.filename": "out.csv", "rejects.max": "1"})
    assert server.requests[0].target == url.removeprefix(server.url)
    assert (folder / "out.csv").read_text() == "ID,FROM\n1,a%20b.jsonl\n"
    assert "/in/a%20b.jsonl" in (rejects := (folder / report.rejects_file).read_text())
    with pytest.raises(DataError, match="line 2") as raised:
        launch({**keys, "output.filename": "out.csv"})
    assert "sig" not in rejects + str(raised.value) + repr(report)


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.zip", "a.csv.gz"])
def test_a_server_need_not_have_ranges(read, launch, folder, serve, name, has_ranges):
    launch({"output.filename": name}, slurper=ROWS)
    data = (folder / name).read_bytes()
    server = serve(lambda request: by_ranges(data, request) if has_ranges else data)
    assert read(f"{server.url}/{name}?v=2") == ROWS


def test_only_the_range_follows_a_redirect_to_another_origin(read, serve):
    pl.DataFrame(ROWS).write_parquet(data := io.BytesIO())
    other = serve(lambda request: by_ranges(data.getvalue(), request))
    first = serve(lambda request: Reply(status=302, headers={"Location": other.url}))
    url = first.url.replace("//", "//ann:hunter2@") + "/a.parquet"
    assert read(url, {"input.storage.headers.X-Key": "hunter2"}) == ROWS
    assert all(r.headers["X-Key"] and r.headers["Authorization"] for r in first.requests)
    assert not any(r.headers["X-Key"] or r.headers["Authorization"] for r in other.requests)
    assert all(r.headers["Range"] for r in other.requests)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.zip"])
def test_a_body_shorter_than_its_length_is_a_transient_fault(read, serve, name):
    data = gzip.compress(PEOPLE) if name.endswith("gz") else PEOPLE
    server = serve(lambda request: Reply(data, headers={"Content-Length": len(data) + 6}))
    with pytest.raises(PassingError, match="ended before"):
        read(f"{server.url}/{name}")


def test_a_long_download_goes_on_where_it_broke_off(read, serve):
    data = b"ID,PAD\n" + b"".join(b"%d,%s\n" % (n, b"x" * 1000) for n in range(7000))
    server = serve(lambda request: by_ranges(data, request, most=5 << 20))
    assert [row["ID"] for row in read(f"{server.url}/a.csv")] == list(map(str, range(7000)))
    server = serve(lambda _: Reply(data[: 5 << 20], 200, {"Content-Length": 9 << 20, "ETag": "1"}))
    with pytest.raises(PassingError, match="cut off"):
        read(f"{server.url}/a.csv")


@pytest.mark.parametrize("is_generated", [False, True])
def test_a_stored_file_that_changes_fails_the_job(read, serve, is_generated):
    caching = {"Cache-Control": "no-store"} if is_generated else {}
    server = serve(lambda _: Reply(PEOPLE, headers={"ETag": len(server.requests), **caching}))
    if is_generated:
        assert read(f"{server.url}/a.csv") == ROWS
    else:
        with pytest.raises(DataError, match="changed while"):
            read(f"{server.url}/a.csv")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_an_encoding_is_undone_once(read, serve, name):
    server = serve(lambda _: Reply(gzip.compress(PEOPLE), headers={"Content-Encoding": "gzip"}))
    assert read(f"{server.url}/{name}") == ROWS


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(gzip.compress(PEOPLE)[:-9], headers={"Content-Encoding": "gzip"}), "whole reply"),
        (Reply(PEOPLE[:14], 206, {"Content-Range": f"bytes 0-13/{len(PEOPLE)}"}), "cut off"),
        (Reply(b"Your export\nis being prepared", 202), "202"),
        (Reply({"error": "denied"}, headers={"Content-Type": "application/json"}), "is JSON"),
    ],
)
def test_a_status_of_success_does_not_make_a_whole_file(read, serve, reply, message):
    with pytest.raises(donkey.DonkeyError, match=message):
        read(f"{serve(lambda _: reply).url}/a.csv")


def test_a_login_page_is_no_data(read, serve):
    page = Reply(b"\n<!DOCTYPE html>\n<p>Log in\n", headers={"Content-Type": "text/html"})
    with pytest.raises(DataError, match="is a web page"):
        read(f"{serve(lambda _: page).url}/a.csv")


def test_a_failed_look_into_a_zip_picks_no_wrong_format(read, serve):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("a.jsonl", '{"ID": "1"}\n{"ID": "2"}\n')
    for failures in (1, 2, 3):
        replies = [Reply(status=500)] * failures
        server = serve(lambda _, replies=replies: replies.pop() if replies else data.getvalue())
        rows = read(f"{server.url}/a.zip", {"retry.attempts": "4", "retry.wait": "0"})
        assert rows == [{"ID": "1"}, {"ID": "2"}]


def test_copy_names_the_table_after_the_file(folder, serve):
    server = serve(lambda request: PEOPLE)
    assert list(donkey.copy(f"{server.url}/people.csv?v=1.2", "a.db").tables) == ["people"]
    with pytest.raises(ConfigError, match=r"can't take storage\.key"):
        donkey.read(f"{server.url}/people.csv", set={"input.storage.key": "x"})
