"""Making sure that the pages that were read are all the pages, each once."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from donkey.core.errors import ConfigError, DataError
from donkey.core.report import Note
from donkey.formats.json.document import WHOLE_DOCUMENT
from donkey.slurpers.api.page import LAST_PAGE, LINK_HEADER, TOTAL_PAGES, TOTAL_ROWS, Page

MOST_EMPTY_PAGES = 100
USUAL_PAGE_SIZES = (10, 15, 20, 25, 30, 50, 100, 200, 250, 500, 1000, 2000, 5000, 10_000)


@dataclass
class History:
    """The pages so far. It refuses any that repeat, and an end that comes too soon."""

    prefix: str
    note: Note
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
                f"{page.name} reports a failure in its member {member}", self._ignore_hint(member)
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
            for least, counts in (
                (self._total_rows, page.counts(TOTAL_ROWS)),
                (self._total_pages, page.counts(TOTAL_PAGES, LAST_PAGE)),
            ):
                least |= {member: min(n, least.get(member, n)) for member, n in counts.items()}

    def check_next(self, page: Page, url: str) -> None:
        if earlier := self._page_by_url.get(hash(url)):
            raise DataError(f"{page.name} leads back to page {earlier}: the pages run in a circle")
        if self._empty_in_a_row >= MOST_EMPTY_PAGES:
            raise DataError(f"{page.name} is the {MOST_EMPTY_PAGES}th empty page in a row")

    def check_end(self, page: Page, *, is_paged: bool) -> None:
        """`is_paged`: a way of paging is in force, and it found this page to be the last."""
        key = f"{self.prefix}.http"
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
                self._ignore_hint(member),
            )
        if doubt := next(self._find_doubts(page, is_paged), None):
            member, reason = doubt
            raise ConfigError(
                f"{page.name}: {member} {reason}",
                f"Set {key}.next to the member that holds the next page's URL or cursor, or set"
                f" {key}.page or {key}.offset to the parameter that counts pages or rows."
                " For pages that count from 0, give the parameter that value.",
                self._ignore_hint(member),
            )
        if not is_paged and page.rows in USUAL_PAGE_SIZES and not page.tells_of_paging():
            self.note(f"{page.name} has just {page.rows:,} rows: if there are more, set {key}.page")

    def _find_doubts(self, page: Page, is_paged: bool) -> Iterator[tuple[str, str]]:
        """The members by which this may not be the last page, each with its reason."""
        for member, is_more in page.flags().items():
            if is_more:
                yield member, "says that there is more"
        for totals, read, unit in (
            (self._total_rows, self.rows, "rows"),
            (self._total_pages, self.pages, "pages"),
        ):
            for member, total in totals.items():
                if total > read:
                    yield member, f"counts {total:,} {unit}, of which {read:,} came"
        if page.rows and not (is_paged or page.tells_of_paging()):
            for member in page.links_to_other_pages():
                yield member, "leads to another page"
            for member in page.sizes_reached():
                yield member, f"is {page.rows:,}, so the page is full and there may be more"

    def _ignore_hint(self, member: str) -> str:
        return f"If it means something else, set {self.prefix}.http.ignore={member}"
