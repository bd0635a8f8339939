"""Making sure that the pages that were read are all the pages, each once."""

from dataclasses import dataclass, field

from donkey.core.errors import ConfigError, DataError
from donkey.formats.json.document import WHOLE_DOCUMENT
from donkey.slurpers.api.page import LINK_HEADER, TOTAL_PAGES, TOTAL_ROWS, Page

MOST_EMPTY_PAGES = 100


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
        if page.rows or page.number == 1:  # Past their end, some APIs count 0.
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
