"""The keys of an API, and the walk through its pages."""

import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from io import BufferedReader
from typing import cast

from donkey.core.errors import ConfigError, DataError, printable
from donkey.core.roles import Source
from donkey.core.secrets import hide_secrets
from donkey.core.services import injected
from donkey.files.http import TIMEOUT_SECONDS, HttpClient, check_header, is_same_site, origin_of
from donkey.formats.json.document import WHOLE_DOCUMENT, Envelope
from donkey.formats.lines import BLOCK_BYTES, Block
from donkey.slurpers.api import paging
from donkey.slurpers.api.history import History
from donkey.slurpers.api.page import ERRORS, Page
from donkey.slurpers.json import JsonInput

USUAL_HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip"}
NOT_JSON = re.compile(rb'\s*[\w<"]')
NO_CONTENT = 204
MOST_PAGE_BYTES = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Http:
    header: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A header to send with each request, such as `Authorization`."""
    param: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A query parameter to send with each request."""
    next: str | None = None
    """The path in the response to the next page's URL or cursor, such as `links.next`."""
    cursor: str | None = None
    """The query parameter in which to send the cursor that `next` finds."""
    page: str | None = None
    """The query parameter for the page number. It counts from 1 until a page is empty."""
    offset: str | None = None
    """The query parameter for the row offset. It counts from 0 until a page is empty."""
    ignore: tuple[str, ...] = ()
    """Members of the response that should not be taken to mean more pages or an error."""
    timeout: float = TIMEOUT_SECONDS
    """How many seconds to wait for the server to send something."""


@dataclass(frozen=True, kw_only=True)
class ApiSlurper(JsonInput):
    """Reads all pages of a JSON API. It follows a `Link` header automatically."""

    url: str = field(repr=False)
    """The URL of the first page."""
    http: Http = field(default_factory=Http)
    http_client: HttpClient = injected(HttpClient)

    def __post_init__(self) -> None:
        super().__post_init__()
        key, http = f"{self.prefix}.http", self.http
        if not origin_of(self.url):
            raise ConfigError(
                f"{self.prefix}.url must be an http:// or https:// URL",
                f"A file goes in {self.prefix}.filename, and a database in {self.prefix}.db.url.",
            )
        if http.cursor and not http.next:
            raise ConfigError(f"{key}.cursor needs {key}.next, the member that holds the cursor")
        if sum(map(bool, (http.next, http.page, http.offset))) > 1:
            raise ConfigError(f"set only one of {key}.next, {key}.page and {key}.offset")
        if not 0 < http.timeout <= 86_400:
            raise ConfigError(f"{key}.timeout must be more than 0 seconds, and at most a day")
        for name, value in http.header.items():
            check_header(name, value, f"{key}.header.{name}")

    @contextmanager
    def read(self) -> Iterator[Source]:
        with super().read() as source:
            yield replace(source, name=self._name())

    def _name(self) -> str:
        return hide_secrets(self.url)

    def _pick_paging(self) -> paging.Paging:
        http, key = self.http, f"{self.prefix}.http"
        if http.next and http.cursor:
            return paging.Cursor(http.next, http.cursor, key)
        if http.next:
            return paging.NextUrl(http.next, key)
        if http.page:
            return paging.PageNumber(http.page)
        return paging.Offset(http.offset) if http.offset else paging.LinkHeader()

    def _all_blocks(self) -> Generator[Block, None, None]:
        """Pages are joined, since each batch has its price. A row limit must not read ahead."""
        held: list[Block] = []
        size = 0
        with closing(self.http_client):
            for block in self._blocks_of_pages():
                held.append(block)
                size += len(block.data)
                if size >= BLOCK_BYTES or self.max_rows is not None:
                    yield Block.join(*held)
                    held, size = [], 0
        if held:
            yield Block.join(*held)

    def _blocks_of_pages(self) -> Iterator[Block]:
        pager, http = self._pick_paging(), self.http
        home = pager.first(paging.with_parameters(self.url, dict(http.param)))
        history = History(self.prefix, self.report.note)
        url: str | None = home
        while url:
            page, content = yield from self._read_page(url, home, history)
            history.add(page, url, content)
            if (url := pager.after(page, url)) and is_same_site(url, home):
                stated = paging.parse_parameters(url)
                missing = {k: v for k, v in http.param.items() if k not in stated}
                url = paging.with_parameters(url, missing)
            if url:
                history.check_next(page, url)
            else:
                is_keyed = bool(http.page or http.offset) or http.next in page.members
                history.check_end(page, is_paged=is_keyed or page.number > 1)

    def _read_page(
        self, url: str, home: str, history: History
    ) -> Generator[Block, None, tuple[Page, int]]:
        """Yields its records. Returns the rest of it, and a hash of the records in any order."""
        number = history.pages + 1
        name, envelope = f"{self._name()}, page {number}", Envelope()
        # Else an error's object would pass for a page of one record.
        record = self.record or (history.record if history.record != WHOLE_DOCUMENT else None)
        headers, rows, content = USUAL_HEADERS | dict(self.http.header), 0, 0
        with self.http_client.get(
            url,
            headers,
            home=home,
            name=name,
            timeout=self.http.timeout,
            most_bytes=MOST_PAGE_BYTES,
        ) as reply:
            body = cast(BufferedReader, reply.body)
            is_empty = reply.status == NO_CONTENT or (number > 1 and body.peek().strip() == b"null")
            # It is not quoted, since it may echo a token.
            if not is_empty and NOT_JSON.match(body.peek()):
                kind = printable(reply.headers.get("content-type", "of no stated type"))
                raise DataError(
                    f"{name} is not JSON's array or object, but {kind}",
                    f"A file in another format goes in {self.prefix}.filename.",
                )
            if not is_empty:
                for block in self.blocks(body, name, record, envelope):
                    records = [line for line in block.data.split(b"\n") if line.strip()]
                    rows, content = rows + len(records), content + sum(map(hash, records))
                    yield block
        if envelope.record in ERRORS and not self.record:
            envelope.members[envelope.record] = b"true"
        page = Page(name, number, reply.url, rows, envelope, reply.headers, self.http.ignore)
        return page, content
