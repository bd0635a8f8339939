"""Reads every page of an API, and makes sure that it was every page."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from io import BufferedReader

from donkey.core.errors import ConfigError, DataError
from donkey.core.roles import Source
from donkey.core.secrets import hide_secrets
from donkey.core.services import injected
from donkey.files.http import TIMEOUT_SECONDS, HttpClient, check_header, is_same_site, origin_of
from donkey.formats.json.document import WHOLE_DOCUMENT, Envelope
from donkey.formats.lines import BLOCK_BYTES, Block
from donkey.slurpers.api import paging
from donkey.slurpers.api.page import ERRORS, LINK_HEADER, TOTAL_PAGES, TOTAL_ROWS, Page
from donkey.slurpers.json import JsonInput

USUAL_HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip"}
NO_CONTENT = 204
MOST_EMPTY_PAGES = 100


@dataclass(frozen=True, kw_only=True)
class Http:
    header: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A header to send with each request, such as `Authorization`."""
    param: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A query parameter to send with each request."""
    next: str | None = None
    """The member that holds the next page's URL, such as `links.next`; or else its cursor."""
    cursor: str | None = None
    """The parameter that takes the cursor in the member `next`."""
    page: str | None = None
    """The parameter that counts pages from 1, until one is empty."""
    offset: str | None = None
    """The parameter that counts rows from 0, until a page is empty."""
    ignore: tuple[str, ...] = ()
    """Members that only look as if they told of more pages or an error, such as a sum `total`."""
    timeout: float = TIMEOUT_SECONDS
    """Seconds for which the server may be silent."""


@dataclass(frozen=True, kw_only=True)
class ApiSlurper(JsonInput):
    """Reads all pages of a JSON API. A `Link` header is followed with no key."""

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

    def _paging(self) -> paging.Paging:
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
        way, http = self._paging(), self.http
        home = way.first(paging.with_parameters(self.url, dict(http.param)))
        history = History(self.prefix)
        url: str | None = home
        while url:
            page, content = yield from self._read_page(url, home, history)
            history.add(page, url, content)
            if (url := way.after(page, url)) and is_same_site(url, home):
                stated = paging.parameters_of(url)
                missing = {k: v for k, v in http.param.items() if k not in stated}
                url = paging.with_parameters(url, missing)
            if url:
                history.check_next(page, url)
            else:
                is_keyed = bool(http.page or http.offset) or http.next in page.members
                history.check_end(page, is_paged=is_keyed or page.number > 1)

    def _read_page(
        self, url: str, home: str, history: "History"
    ) -> Generator[Block, None, tuple[Page, int]]:
        """Yields its records. Returns the rest of it, and a hash of the records in any order."""
        number = history.pages + 1
        name, envelope = f"{self._name()}, page {number}", Envelope()
        # Else an error's object would pass for a page of one record.
        record = self.record or (history.record if history.record != WHOLE_DOCUMENT else None)
        headers, rows, content = USUAL_HEADERS | dict(self.http.header), 0, 0
        with self.http_client.get(
            url, headers, home=home, name=name, timeout=self.http.timeout
        ) as reply:
            body = BufferedReader(reply.body)
            if body.peek().lstrip().startswith(b"<"):
                raise DataError(f"{name} is HTML or XML, not JSON", "Is it a page to log in on?")
            if reply.status != NO_CONTENT:
                for block in self.blocks(body, name, record, envelope):
                    records = [line for line in block.data.split(b"\n") if line.strip()]
                    rows, content = rows + len(records), content + sum(map(hash, records))
                    yield block
        if envelope.record in ERRORS and not self.record:
            envelope.members[envelope.record] = b"true"
        return Page(
            name, number, reply.url, rows, envelope, reply.headers, self.http.ignore
        ), content


@dataclass
class History:
    """The pages so far. It refuses any that repeat, and an end that comes too soon."""

    prefix: str
    pages: int = 0
    rows: int = 0
    record: str | None = None
    """Where the first page had its records."""
    _empty_in_a_row: int = 0
    _page_by_url: dict[int, int] = field(default_factory=dict)
    _page_by_content: dict[int, int] = field(default_factory=dict)
    _total_rows: dict[str, int] = field(default_factory=dict)
    """The least that each member has stated, since rows may come and go during the reading."""
    _total_pages: dict[str, int] = field(default_factory=dict)

    def add(self, page: Page, url: str, content: int) -> None:
        if member := page.failure():
            raise DataError(
                f"{page.name} reports a failure in its member {member}", self._ignoring(member)
            )
        self.pages, self.rows = page.number, self.rows + page.rows
        self._page_by_url[hash(url)] = page.number
        self._empty_in_a_row = 0 if page.rows else self._empty_in_a_row + 1
        if self.record is None and (page.rows or page.envelope.record != WHOLE_DOCUMENT):
            self.record = page.envelope.record
        if page.rows and page.envelope.record != self.record:
            raise DataError(f"{page.name} does not hold its records as the first page does")
        if (
            page.rows
            and (first := self._page_by_content.setdefault(content, self.pages)) < self.pages
        ):
            raise DataError(
                f"{page.name} has the same records as page {first}",
                f"The server may ignore the parameter that {self.prefix}.http.page, .offset or"
                " .cursor names, or its pages run in a circle.",
            )
        for least, kind in ((self._total_rows, TOTAL_ROWS), (self._total_pages, TOTAL_PAGES)):
            least |= {m: min(n, least.get(m, n)) for m, n in page.totals(kind).items()}

    def check_next(self, page: Page, url: str) -> None:
        if earlier := self._page_by_url.get(hash(url)):
            raise DataError(f"{page.name} leads back to page {earlier}: the pages run in a circle")
        if self._empty_in_a_row >= MOST_EMPTY_PAGES:
            raise DataError(f"{page.name} is the {MOST_EMPTY_PAGES}th empty page in a row")

    def check_end(self, page: Page, *, is_paged: bool) -> None:
        """`is_paged`: a way of paging is in force, and it found this page to be the last."""
        key = f"{self.prefix}.http"
        counters = f"{key}.page or {key}.offset to the parameter that counts pages or rows"
        pointers = page.pointers()
        if is_paged:  # Past their end, many APIs still offer a next page.
            pointers = page.next_pointers() if page.rows else {}
        member = next((name for name, is_filled in pointers.items() if is_filled), None)
        if member == LINK_HEADER:
            raise ConfigError(
                f"{page.name} has a Link header to a next page",
                f"To follow that, leave out {key}.next, {key}.page and {key}.offset.",
            )
        if member and not page.denies_more():
            raise ConfigError(
                f"{page.name} says in {member} that there is more",
                f"Set {key}.next={member}. If that holds a cursor and not a URL, also set"
                f" {key}.cursor to the parameter that takes it.",
                self._ignoring(member),
            )
        doubts = [(m, "says that there is more") for m, more in page.flags().items() if more]
        for totals, read, unit in (
            (self._total_rows, self.rows, "rows"),
            (self._total_pages, self.pages, "pages"),
        ):
            doubts += [
                (m, f"counts {n:,} {unit}, of which {read:,} came")
                for m, n in totals.items()
                if n > read
            ]
        for member, doubt in doubts:
            raise ConfigError(
                f"{page.name}: {member} {doubt}",
                f"Set {key}.next to the member that holds the next page's URL or cursor, or set"
                f" {counters}. For pages that count from 0, give the parameter that value.",
                self._ignoring(member),
            )

    def _ignoring(self, member: str) -> str:
        return f"If it means something else, set {self.prefix}.http.ignore={member}"
