"""`input.url`, against servers on loopback."""

import gzip
import io
import json
import socket
import sqlite3
import ssl
import subprocess
import time
from contextlib import closing
from decimal import Decimal
from email.utils import formatdate

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import donkey
from donkey import Collector, ConfigError, DataError, DonkeyError, PassingError
from donkey.cli.main import donkey as command
from donkey.slurpers.api.paging import parse_parameters, with_parameters
from tests.support.http import Reply

ROWS = [{"id": n, "name": f"row {n}"} for n in range(1, 8)]
TOKEN = "s3cr3t/T0ken+x"
SENT = {"http.header.Authorization": f"Bearer {TOKEN}", "http.param.api_key": TOKEN}


def page_of(request):
    number = int(request.params.get("page", 1))
    return number, ROWS[3 * number - 3 : 3 * number], number < 3


def by_next(request):
    number, rows, more = page_of(request)
    return {"data": rows, "links": {"next": f"/orders?page={number + 1}" if more else None}}


def by_list_of_links(request):
    number, rows, more = page_of(request)
    links = [{"rel": "self", "href": "?x"}, {"rel": "next", "href": f"?page={number + 1}"}]
    return {"links": links[: 1 + more], "items": rows}


def by_link_header(request):
    number, rows, more = page_of(request)
    link = f'<?a=1,2>; rel="prev"; title="a, rel=next", <?page={number + 1}>; rel="next last"'
    return Reply(rows, headers={"Link": link} if more else {})


def by_cursor(request):
    """A cursor that a double would round. The last page still has one, and says that it is last."""
    at = int(request.params.get("after", 10**18)) - 10**18
    return {"data": ROWS[at : at + 3], "page": {"end": 10**18 + at + 3, "hasNextPage": at < 6}}


def by_repeated_cursor(request):
    rows = ROWS[(at := int(request.params.get("c", 0))) : at + 3]
    return {"cursor": f"{at}", "data": rows, "next_cursor": f"{at + len(rows)}"}


def by_header_cursor(request):
    number, rows, more = page_of(request)
    return Reply(rows, headers={"X-Next-Page": number + 1 if more else ""})


def by_page(request):
    return {"orders": page_of(request)[1]}


def by_page_with_no_page_past_the_end(request):
    _, rows, _ = page_of(request)
    return {"results": rows, "meta": {"total_pages": 3}} if rows else Reply(status=404)


def by_offset(request):
    at = int(request.params["skip"])
    return ROWS[at : at + 2 + at % 2]


def by_lines(request):
    lines = "\n".join(map(json.dumps, page_of(request)[1])).encode()
    return (
        Reply(gzip.compress(lines), headers={"Content-Encoding": "gzip"})
        if lines
        else Reply(status=204)
    )


@pytest.fixture
def read(launch):
    def read(url, keys=(), job=(), **options):
        keys = {f"input.{key}": value for key, value in {"url": url, **dict(keys)}.items()}
        launch({**keys, **dict(job)}, spitter=(got := Collector()), **options)
        return got.rows

    return read


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr("donkey.files.http.time.sleep", (seconds := []).append)
    return seconds


def in_turn(*replies):
    """A server's answers. The last is given for good."""
    left = list(replies)
    return lambda _: left.pop(0) if len(left) > 1 else left[0]


def run(*words):
    return CliRunner().invoke(command, [*map(str, words)])


@pytest.mark.parametrize(
    ("answer", "keys", "requests"),
    [
        (by_next, {"http.next": "links.next"}, 3),
        (by_list_of_links, {"http.next": "links.next", "record": "items"}, 3),
        (by_link_header, {}, 3),
        (by_cursor, {"http.next": "page.end", "http.cursor": "after"}, 3),
        (by_repeated_cursor, {"http.next": "next_cursor", "http.cursor": "c"}, 4),
        (by_header_cursor, {"http.next": "X-Next-Page", "http.cursor": "page"}, 3),
        (by_page, {"http.page": "page"}, 4),
        (by_next, {"http.page": "page"}, 3),
        (by_page_with_no_page_past_the_end, {"http.page": "page"}, 3),
        (by_offset, {"http.offset": "skip"}, 5),
        (by_lines, {"http.page": "page"}, 4),
    ],
)
def test_every_page_is_read_with_the_headers_and_parameters(serve, read, answer, keys, requests):
    server = serve(answer)
    assert read(f"{server.url}/orders", keys | SENT) == ROWS
    sent = [(r.headers["Authorization"], r.params["api_key"]) for r in server.requests]
    assert sent == [(f"Bearer {TOKEN}", TOKEN)] * requests


def test_an_empty_page_with_a_next_one_is_not_the_end(serve, read):
    pages = {"data": [], "next": "?p=2"}, {"data": ROWS, "next": "?p=3"}, {"data": []}
    assert read(serve(in_turn(*pages)).url, {"http.next": "next"}) == ROWS


@pytest.mark.parametrize(
    "other", [{"facets": {"has_more": False}}, {"done": True}, {"more_info": False}]
)
def test_a_flag_about_something_else_is_not_the_end(serve, read, other):
    url = serve(lambda request: by_next(request) | other).url
    assert read(url, {"http.next": "links.next"}) == read(url, {"http.page": "page"}) == ROWS
    with pytest.raises(ConfigError, match="there is more"):
        read(url)


def test_nor_is_a_null_next_of_something_else(serve, read):
    url = serve(lambda request: by_page(request) | {"job": {"next": None}}).url
    assert read(url, {"http.page": "page"}) == ROWS


def test_pages_that_count_from_0(serve, read):
    def answer(request):
        at = 3 * int(request.params["p"])
        return {"content": ROWS[at : at + 3], "totalElements": 7}

    url = serve(answer).url
    assert read(url, {"http.page": "p", "http.param.p": 0}) == ROWS
    with pytest.raises(ConfigError, match="totalElements counts 7 rows, of which 4 came"):
        read(url, {"http.page": "p"})


def test_numbers_keep_their_digits_and_all_pages_have_a_say_in_the_types(serve, read):
    pages = b'[{"n": 1}]', b'[{"n": 12345678901234567890.123456789, "new": true}]', b"[]"
    assert read(serve(in_turn(*pages)).url, {"http.page": "p"}) == [
        {"n": 1, "new": None},
        {"n": Decimal("12345678901234567890.123456789"), "new": True},
    ]


def test_a_row_limit_reads_no_further_page(serve, read):
    server = serve(by_link_header)
    assert read(server.url, {"max_rows": 4}) == ROWS[:4]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("reply", "key"),
    [
        ({"next": "/p2", "data": ROWS}, "input.http.next=next"),
        ({"data": ROWS, "paging": {"next": {"after": "x"}}}, "next=paging.next.after"),
        ({"value": ROWS, "@odata.nextLink": "/p2"}, "next=@odata.nextLink"),
        ({"items": ROWS, "nextPageToken": "x"}, "input.http.cursor"),
        ({"items": ROWS, "meta": {"cursor": "x"}}, "next=meta.cursor"),
        ({"records": ROWS, "offset": "itr1/rec2"}, "next=offset"),
        ({"data": [], "next_page": 2}, "next=next_page"),
        ({"data": ROWS, "has_more": True}, "input.http.page"),
        ({"data": ROWS, "hasMore": 1}, "input.http.next"),
        ({"data": ROWS, "next_max_id": 7}, "next=next_max_id"),
        ({"records": ROWS, "done": False}, "input.http.next"),
        ({"data": ROWS, "total": 8}, "counts 8 rows, of which 7 came"),
        ({"data": ROWS, "meta": {"total_pages": 2}}, "input.http.page"),
        (Reply(ROWS, headers={"X-Total-Count": 8}), "input.http.offset"),
        ({"hits": {"total": {"value": 8}, "hits": ROWS}}, "hits.total.value counts 8"),
        ({"result": ROWS, "result_info": {"count": 7, "total_count": 8}}, "counts 8"),
        ({"transactions": ROWS, "total_transactions": 8}, "counts 8"),
        ({"items": ROWS, "metadata": {"continue": "x"}}, "next=metadata.continue"),
        ({"Items": ROWS, "LastEvaluatedKey": {"id": {"N": "7"}}}, "there is more"),
        ({"member": ROWS, "hydra:view": {"hydra:next": "/p2"}}, "next=hydra:view.hydra:next"),
        ({"features": ROWS, "exceededTransferLimit": True}, "there is more"),
        ({"data": ROWS, "remaining": 1}, "there is more"),
        ({"data": ROWS, "weiter": "/?seite=2"}, "weiter leads to another page"),
        ({"data": ROWS, "per_page": 7}, "the page is full"),
        (Reply(ROWS, headers={"Total-Count": 8}), "counts 8"),
        (Reply(ROWS, headers={"X-Pagination": '{"HasNext": true}'}), "there is more"),
        (Reply(ROWS, headers={"OPC-Next-Page": "x"}), "next=opc-next-page"),
        (Reply(ROWS, 206, {"Content-Range": "0-6/8"}), "input.http.offset"),
    ],
)
def test_a_reply_that_says_there_is_more_names_the_key(serve, launch, folder, reply, key):
    with pytest.raises(ConfigError, match=key):
        launch({"input.url": serve(lambda _: reply).url, "output.filename": "out.csv"})
    assert not (folder / "out.csv").exists()


@pytest.mark.parametrize(
    "members",
    [
        {"next": None, "count": 7, "has_more": False, "total_pages": 1, "errors": [], "ok": True},
        {"pageInfo": {"endCursor": "x", "hasNextPage": False}, "offset": 0, "next_cursor": ""},
        {"next_update": "tomorrow", "invoice": {"total": 900}, "nextSyncToken": "x"},
        {"per_page": 7, "total": 7, "utc_offset": "+01:00", "rate_limit": {"remaining": 9}},
        {"per_page": 8, "links": {"self": "?page=1", "last": "?page=1", "help": "/help?a=1"}},
    ],
)
def test_a_reply_that_is_whole(serve, read, members):
    assert read(serve(lambda _: {"data": ROWS, **members}).url) == ROWS


def test_a_full_page_is_not_taken_for_the_whole(serve, read, launch):
    url = serve(lambda request: (ROWS * 3)[: int(request.params.get("limit", 20))]).url
    with pytest.raises(ConfigError, match="limit is 7, so the page is full"):
        read(f"{url}/?limit=7")
    assert read(f"{url}/?limit=7", {"http.ignore": "limit"}) == ROWS
    assert "has just 20 rows" in launch({"input.url": url}, spitter=Collector()).notes[0]


@pytest.mark.parametrize("last", [{"data": None}, b"null\n"])
def test_a_last_page_of_null_is_empty(serve, read, last):
    assert read(serve(in_turn({"data": ROWS}, last)).url, {"http.page": "p"}) == ROWS


def test_a_first_page_of_null_is_no_record(serve, read):
    url = serve(lambda _: {"data": None}).url
    with pytest.raises(DataError, match=r"input\.record=data"):
        read(url)
    assert read(url, {"record": "data"}) == []


def test_a_reply_may_neither_trickle_nor_go_on_for_ever(serve, read, monkeypatch):
    def spaces(size, pause):
        yield b"["
        while not time.sleep(pause):
            yield b" " * size

    with pytest.raises(PassingError, match="timed out"):
        read(serve(lambda _: spaces(1, 0.01)).url, {"http.timeout": 0.2})
    monkeypatch.setattr("donkey.slurpers.api.slurper.MOST_PAGE_BYTES", 1 << 20)
    with pytest.raises(DataError, match="past the limit of 1 MB"):
        read(serve(lambda _: spaces(1 << 16, 0)).url)


def test_a_single_record_is_no_envelope(serve, read):
    task = {"id": 1, "done": False, "total": 900}
    assert read(serve(lambda _: task).url) == [task]


def test_a_member_that_means_something_else(serve, read):
    assert read(serve(lambda _: {"data": ROWS, "total": 900}).url, {"http.ignore": "total"}) == ROWS


@pytest.mark.parametrize(
    ("answer", "keys", "message"),
    [
        (by_next, {"http.next": "next"}, "Did you mean links.next?"),
        (by_next, {"http.next": "links"}, "Did you mean links.next?"),
        (by_next, {"http.next": "following"}, "Set input.http.next=links.next"),
        (by_link_header, {"http.next": "next"}, "has a Link header"),
        (by_cursor, {"http.next": "page.end"}, "set input.http.cursor"),
        (by_cursor, {"http.cursor": "after"}, "needs input.http.next"),
        (by_page, {"http.page": "p", "http.offset": "o"}, "only one of"),
        (by_page, {"url": "file:///orders.json"}, "must be an http"),
        (by_page, {"http.header.Key": f"{TOKEN}\nHost: x"}, "holds a line break"),
    ],
)
def test_wrong_keys(serve, read, answer, keys, message):
    with pytest.raises(ConfigError, match=message):
        read(serve(answer).url, keys)


def shuffled(request):
    at = int(request.params["p"]) % 7
    return {"data": ROWS[at:] + ROWS[:at], "time": at}


def circle(request):
    number, rows, _ = page_of(request)
    return {"data": rows, "next": f"?page={number % 3 + 1}"}


@pytest.mark.parametrize(
    ("answer", "keys", "message", "requests"),
    [
        (by_page, {"http.page": "p"}, "page 2 has the same records as page 1", 2),
        (shuffled, {"http.offset": "p"}, "page 2 has the same records", 2),
        (by_cursor, {"http.next": "page.end", "http.cursor": "p"}, "the same records", 2),
        (circle, {"http.next": "next"}, "circle", 4),
        (lambda _: {"data": [], "next": "?a"}, {"http.next": "next"}, "back to page 2", 2),
        (lambda r: {"data": [], "next": f"{r.target}x"}, {"http.next": "next"}, "empty", 100),
        (lambda _: Reply(status=302, headers={"Location": "/"}), {}, "redirected", 11),
    ],
)
def test_pages_without_end(serve, read, answer, keys, message, requests):
    server = serve(answer)
    with pytest.raises(DataError, match=message):
        read(server.url, keys)
    assert len(server.requests) == requests


def test_a_busy_server_is_waited_for(serve, read, waits):
    answer = in_turn(
        Reply(status=429, headers={"Retry-After": 7}),
        Reply(status=503, headers={"Retry-After": formatdate(time.time() + 100, usegmt=True)}),
        Reply(status=429, headers={"Retry-After": "soon"}),
        ROWS,
    )
    assert read(serve(answer).url) == ROWS
    assert waits == [7, pytest.approx(100, abs=50), 2]


@pytest.mark.parametrize(("seconds", "waited"), [(1, [1] * 5), (86_400, [])])
def test_waiting_has_an_end(serve, read, waits, seconds, waited):
    with pytest.raises(PassingError, match="429"):
        read(serve(lambda _: Reply(status=429, headers={"Retry-After": seconds})).url)
    assert waits == waited


FIRST = {"data": ROWS[:3]}
TRANSIENT = [
    (Reply(status=500), "500"),
    (Reply(status=503), "503"),
    (Reply(b'{"data": []}', headers={"Content-Length": 99}), "before the whole reply came"),
    (None, "timed out"),
]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        *TRANSIENT,
        (Reply({"error": {"message": "no such page"}}, 404), "It says: no such page"),
        (Reply(b'{"data": [{"id": 4}'), "cut off"),
        (Reply(b""), "empty"),
        (Reply(b"<html>"), "not JSON"),
        (Reply(b"{}", headers={"Content-Encoding": "gzip"}), "can't be read"),
        ({"message": "try later"}, "no member data"),
        ({"data": [], "error": "try later"}, "failure"),
        ({"data": None, "errors": [{"code": 1}]}, "failure"),
        ({"data": [], "errors": [{"code": 1}]}, "failure"),
        ({"data": [], "has_more": True}, "there is more"),
    ],
)
def test_a_page_that_fails_for_good_leaves_the_target(serve, launch, folder, reply, message):
    (folder / "out.csv").write_text("old")
    keys = {"input.url": serve(in_turn(FIRST, reply)).url, "input.http.page": "p"}
    timeout = {"input.http.timeout": 0.3} if reply is None else {}
    with pytest.raises(DonkeyError, match=f"(?s)page 2.*{message}") as caught:
        launch({**keys, **timeout, "output.filename": "out.csv"})
    assert isinstance(caught.value, PassingError) == ((reply, message) in TRANSIENT)
    assert (folder / "out.csv").read_text() == "old"


@pytest.mark.parametrize(
    "first", [{"errors": [{"code": 1}]}, {"ok": False}, {"error": "no"}, {"status": "error"}]
)
def test_an_error_with_status_200_is_no_record(serve, read, first):
    with pytest.raises(DataError, match="reports a failure"):
        read(serve(lambda _: first).url)


@pytest.mark.parametrize("reply", [reply for reply, _ in TRANSIENT[:3]])
def test_retry_covers_a_transient_fault(serve, read, reply):
    url = serve(in_turn(FIRST, reply, FIRST, {"data": []})).url
    assert read(url, {"http.page": "p"}, {"retry.attempts": 2, "retry.wait": 0}) == ROWS[:3]


def test_a_refused_connection_is_transient(serve, read):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(PassingError, match="can't be reached"):
            read(f"http://127.0.0.1:{unheard.getsockname()[1]}/")


def leading_to(how, url):
    return {
        "redirect": Reply(status=302, headers={"Location": url}),
        "link": Reply({"data": []}, headers={"Link": f"<{url}>; rel=next"}),
        "next": Reply({"data": [], "next": url}),
    }[how]


@pytest.mark.parametrize("how", ["redirect", "link", "next"])
class TestLeadingElsewhere:
    @pytest.fixture
    def keys(self, how):
        return {
            **SENT,
            "http.header.X-Shop": "7",
            **({"http.next": "next"} if how == "next" else {}),
        }

    def test_no_credential_follows(self, serve, read, how, keys):
        other = serve(lambda _: {"data": ROWS})
        home = serve(lambda _: leading_to(how, f"{other.url}/more"))
        assert read(home.url.replace("//", "//me:pw@"), keys) == ROWS
        (request,) = other.requests
        assert request.target == "/more"
        assert not {"authorization", "x-shop"} & {name.lower() for name in request.headers}

    def test_nor_one_that_the_link_repeats(self, serve, read, how, keys):
        other = serve(lambda _: {"data": ROWS})
        with pytest.raises(DataError, match="would get the parameter api_key"):
            read(serve(lambda request: leading_to(how, other.url + request.target)).url, keys)
        assert other.requests == []

    def test_a_file_is_refused(self, serve, read, folder, how, keys):
        (own := folder / "own.json").write_text(json.dumps({"data": ROWS}))
        with pytest.raises(DataError, match="refused"):
            read(serve(lambda _: leading_to(how, own.as_uri())).url, keys)


def test_a_login_in_the_url_and_a_redirect_within_the_origin(serve, read):
    server = serve(in_turn(leading_to("redirect", "/new/"), ROWS))
    assert read(server.url.replace("//", "//me:p%40ss@")) == ROWS
    assert [r.headers["Authorization"] for r in server.requests] == ["Basic bWU6cEBzcw=="] * 2


def test_a_proxy(serve, read, monkeypatch):
    proxy, behind = serve(lambda _: ROWS), serve(lambda _: [])
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert read(f"{behind.url}/orders") == ROWS
    assert [request.target for request in proxy.requests] == [f"{behind.url}/orders"]


def test_tls_is_verified_and_never_left(serve, read, folder, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    plain = serve(lambda _: ROWS)
    server = serve(in_turn(ROWS, leading_to("redirect", plain.url)), tls)
    with pytest.raises(ConfigError, match="certificate is not trusted"):
        read(server.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "cert"))
    assert read(server.url) == ROWS
    with pytest.raises(DataError, match="from https to plain http"):
        read(server.url)


def test_a_bad_row_names_its_page_and_no_token(serve, folder):
    pages = (
        {"data": ROWS[:1], "next": "/orders?signature=SIGNED"},
        b'{"data": [\n{"id": 2},\n{"id": "x"}]}',
    )
    url = f"{serve(in_turn(*pages)).url}/orders"
    keys = {**SENT, "url": f"{url}?token=QUERY", "http.next": "next", "type.id": "long"}
    keys = [f"input.{key}={value}" for key, value in (keys | {"source_column": "from"}).items()]
    keys += ["output.filename=out.csv", "rejects.max=1"]
    done = run("run", "--report", "report.json", *(f"--set={key}" for key in keys))
    assert done.exit_code == 0, done.output
    assert f'2,,"{url}, page 2"' in (folder / "out.csv").read_text()
    (rejects,) = folder.glob("*.rejects.csv")
    assert f'"{url}, page 2","3",' in rejects.read_text()
    written = done.output + "".join(path.read_text() for path in folder.iterdir())
    assert [word for word in ("T0ken", "QUERY", "SIGNED") if word in written] == []


@pytest.mark.parametrize(
    "second",
    [
        lambda r: Reply({"message": f"{r.target} {r.headers['Authorization']} {r.params}"}, 401),
        lambda r: Reply(f"<p>{r.target}".encode(), 500),
        lambda r: Reply(f"no {r.params['signature']} {r.headers['Authorization']}".encode()),
        lambda r: Reply(b"[", headers={"Content-Length": 9}),
        lambda r: leading_to("redirect", r.target),
        lambda r: leading_to("redirect", f"ftp:{r.target}"),
    ],
)
def test_no_error_shows_a_token(serve, folder, second):
    first = {"data": ROWS, "next": "/?signature=SIGNED"}
    url = serve(lambda r: second(r) if "signature" in r.params else first).url
    keys = {**SENT, "url": f"{url}/?token=QUERY", "http.next": "next"}
    keys = [*(f"input.{key}={value}" for key, value in keys.items()), "output.filename=-"]
    done = run("run", "-v", "--report", "report.json", *(f"--set={key}" for key in keys))
    written = done.output + (folder / "report.json").read_text()
    assert done.exit_code
    assert "page 2" in written
    assert [word for word in ("T0ken", "QUERY", "SIGNED") if word in written] == []


@pytest.mark.parametrize("name", ["orders", "orders.jsonl"])
def test_a_token_in_the_path_or_in_a_record_is_not_shown(serve, folder, name):
    in_path = "9f8a7b6c-5d4e-3f2a-1b0c-9d8e7f6a5b4c"
    url = serve(lambda r: b'{"id": 1}\n' + json.dumps({"id": "x", "echo": r.target}).encode()).url
    words = ["copy", f"{url}/{in_path}/{name}?token=QUERY-TOKEN-1", "out.csv"]
    words += ["--set=input.type.id=long", "--report=report.json"]
    written = run(*words, "--print-job").output + run(*words).output
    written += run(*words, "--set=rejects.max=1").output
    written += "".join(path.read_text() for path in folder.iterdir())
    assert f"{url}/***/{name}" in written
    assert '""echo"": ""/***/' in written
    assert [word for word in (in_path, "QUERY") if word in written] == []


def test_copy_guess_and_preview(serve, folder, monkeypatch):
    url = f"{serve(by_next).url}/v1/orders/?token=QUERY"
    keys = ["--set=input.http.next=links.next", "--set=input.http.header.X-Key=HEADER"]
    assert "row 4" in run("preview", url, *keys).output
    assert run("copy", url, "copied.db", *keys).exit_code == 0
    monkeypatch.setenv("INPUT_URL", url)
    monkeypatch.setenv("INPUT_HTTP_HEADER_X_KEY", "HEADER")
    for words in (["guess", url, "--to", "guessed.db"], ["copy", url, "printed.db", "--print-job"]):
        (folder / "job.properties").write_text(job := run(*words, *keys).stdout)
        assert "QUERY" not in job
        assert "HEADER\n" not in job
        assert run("run", "job.properties").exit_code == 0
    for name in ("copied", "guessed", "printed"):
        with closing(sqlite3.connect(f"{name}.db")) as connection:
            rows = connection.execute("select * from orders").fetchall()
        assert rows == [tuple(row.values()) for row in ROWS]


def test_compare(serve, folder):
    url = f"{serve(by_link_header).url}/orders"
    (folder / "orders.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    assert run("compare", url, "orders.jsonl").exit_code == 0
    assert run("compare", "orders.jsonl", url).exit_code == 0
    assert "can only be read" in run("copy", "orders.jsonl", url).output
    paged = f"{serve(by_next).url}/orders"
    assert run("compare", paged, "orders.jsonl").exit_code == 2
    assert run("compare", paged, "orders.jsonl", "--set=input.http.next=links.next").exit_code == 0
    assert run("compare", url, serve(lambda _: ROWS[1:]).url).exit_code == 1


def test_as_the_other_side(serve, launch, folder):
    url = serve(by_link_header).url
    (folder / "in.csv").write_text("id\n7\n9\n")
    keys = {"input.filename": "in.csv", "input.type.id": "long"}
    lookup = {"lookup.input.url": url, "lookup.on": "id", "lookup.missing": "null"}
    launch({**keys, "garglers": "lookup", **lookup}, spitter=(got := Collector()))
    assert got.rows == [ROWS[6], {"id": 9, "name": None}]
    diff = {"garglers": "diff", "diff.input.url": url, "diff.keys": "id"}
    launch({**keys, **diff}, spitter=(got := Collector()))
    changes = {row["id"]: row["CHANGE"] for row in got.rows}
    assert changes == {**dict.fromkeys(range(1, 7), "delete"), 9: "insert"}


def test_a_cluster_is_refused(serve, read):
    with pytest.raises(ConfigError, match="a cluster needs files as its input"):
        read(serve(by_link_header).url, job={"cluster.workers": 1})


def test_the_client_is_a_service(read, launch):
    class Canned(donkey.HttpClient):
        def send(self, url, headers, timeout):
            return donkey.Reply(io.BytesIO(json.dumps([{"asked": url}]).encode()))

    assert read("http://127.0.0.1/a", http_client=Canned()) == [{"asked": "http://127.0.0.1/a"}]
    file = "http://127.0.0.1/a.json"
    launch({"input.filename": file}, http_client=Canned(), spitter=(got := Collector()))
    assert got.rows == [{"asked": file}]


@given(st.dictionaries(st.text(min_size=1), st.text()))
def test_parameters_arrive_as_they_are(values):
    url = with_parameters("http://127.0.0.1/?kept=a%20b#top", values)
    assert parse_parameters(url) == {"kept": "a b", **values}
