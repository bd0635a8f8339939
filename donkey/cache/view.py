"""The cache as a step sees it: earlier runs' entries, and those of this run's earlier steps.

Steps work a batch at a time, so a cache step is always some rows ahead of the steps after it.
Each step therefore has a view of its own, into which it replays, row by row, what the cache steps
before it have stored. What it sees then does not depend on where the batches end.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import polars as pl

from donkey.cache.file import CacheFile
from donkey.cache.values import decode_value, key_text
from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.paths import display
from donkey.core.schema import drop_name
from donkey.files.spooling import ObjectSpool, Span
from donkey.types.text import as_text

MOST_RECENT_CHARACTERS = 8_000_000
# What an entry of a dict costs besides its text.
OVERHEAD = 150
CHANGES = pl.Schema({"id": pl.Int64(), "key": pl.String(), "value": pl.String()})


class Journal:
    """What a run's cache steps have stored, for later steps to replay. A page for each batch."""

    def __init__(self) -> None:
        self.spool = ObjectSpool[pl.DataFrame]()
        self.pages: list[list[tuple[int, Span]]] = []

    def add(self, batch: Batch, writer: int, changes: pl.DataFrame) -> None:
        if (number := self.page_of(batch)) == len(self.pages):
            batch.ledger.cache_page = number
            self.pages.append([])
        self.pages[number].append((writer, self.spool.put(changes)))

    def page_of(self, batch: Batch) -> int:
        """The batch's page. One that no cache step has seen comes after them all."""
        page = batch.ledger.cache_page
        return len(self.pages) if page is None else page

    def read(self, number: int, writers: int) -> pl.DataFrame:
        """What the first so many cache steps stored, in the order of the rows."""
        frames = (self.spool.get(span) for by, span in self.pages[number] if by < writers)
        return pl.concat([CHANGES.to_frame(), *frames]).sort("id", maintain_order=True)


class CacheView(Mapping[Any, Any]):
    """Use it on one thread, in order: through `per_row` or `contains`."""

    def __init__(
        self, file: CacheFile, journal: Journal, writers_before: int, absent_from: Path | None
    ) -> None:
        """`absent_from` is the folder, if no run has built a cache there and this one won't."""
        self._journal = journal
        self._file = file
        self._writers_before = writers_before
        self._next_page = 0
        self._left_over: pl.DataFrame | None = None
        self.row_entries: dict[str, str] = {}
        """A cache step's entries for the row in hand, which may yet prove bad."""
        self._recent: dict[str, str] = {}
        self._recent_size = 0
        # Kept up once it has been asked for: a function may number its keys by `len(cache)`.
        self._count: int | None = None
        self._absent_from = absent_from

    def require(self) -> None:
        """Refuse a cache that neither an earlier run has built nor this one builds."""
        if self._absent_from:
            raise ConfigError(
                f"there is no cache in {display(self._absent_from)}",
                "Build it with `donkey cache`, or name its folder with cache.dirname or -m.",
            )

    def per_row(self, batch: Batch) -> Iterator["CacheView"]:
        """This view once for each row, as it stands when that row has passed the earlier steps."""
        changes = self.reach(batch)
        return self._replay_changes(batch, changes) if len(changes) else repeat(self, len(batch))

    def contains(self, values: pl.Series, batch: Batch | None = None) -> pl.Series:
        """Whether each value is a key. With their `batch`, earlier steps' entries count too."""
        self.require()
        changes = CHANGES.to_frame() if batch is None else self.reach(batch)
        self._flush()
        keys = as_text(drop_name(values))
        found = pl.repeat(False, len(keys), eager=True)
        order = keys.arg_sort()  # As in `put_all`.
        hits = self._file.find_keys(keys.gather(order).to_list())
        found.scatter(order.gather(pl.Series(list(hits), dtype=pl.UInt32)), True)
        if batch is not None and len(changes):
            first = changes.unique("key", keep="first")
            since = keys.replace_strict(first["key"], first["id"], default=None)
            found |= (since <= batch.ids).fill_null(False)
            self.put_all(changes)
        return found

    def __getitem__(self, key: Any) -> Any:
        if (value := self._find_encoded(key)) is None:
            raise KeyError(key)
        return decode_value(value)

    def get(self, key: Any, default: Any = None) -> Any:
        return default if (value := self._find_encoded(key)) is None else decode_value(value)

    def __contains__(self, key: object) -> bool:
        return self._find_encoded(key) is not None

    def __iter__(self) -> Iterator[str]:
        self.require()
        self._flush()
        return chain(self._file.keys(), self._find_new_keys(self.row_entries))

    def __len__(self) -> int:
        self.require()
        if self._count is None:
            self._flush()
            self._count = self._file.count()
        return self._count + len(self._find_new_keys(self.row_entries))

    def _find_encoded(self, key: Any) -> str | None:
        """The key's encoded value, if it has one."""
        if self._absent_from:
            self.require()
        if key is None:
            return None
        text = key_text(key)
        return self.row_entries.get(text) or self._recent.get(text) or self._file.get(text)

    def put(self, key: str, value: str) -> None:
        if self._count is not None:
            self._count += len(self._find_new_keys([key]))
        self._recent[key] = value
        self._recent_size += len(key) + len(value) + OVERHEAD
        if self._recent_size > MOST_RECENT_CHARACTERS:
            self._flush()

    def keep_row_entries(self) -> None:
        for key, value in self.row_entries.items():
            self.put(key, value)
        self.row_entries.clear()

    def put_all(self, changes: pl.DataFrame) -> None:
        self._flush()
        if self._count is not None:
            keys = changes["key"].unique().to_list()
            self._count += len(keys) - len(self._file.find_keys(keys))
        # In the order of the keys, each page of the table is visited once.
        changes = changes.sort("key", maintain_order=True)
        self._file.put(changes["key"].to_list(), changes["value"].to_list())

    def _catch_up(self, page: int) -> None:
        """Take in all that the earlier steps stored before this page of the journal."""
        if self._left_over is not None:
            self.put_all(self._left_over)
            self._left_over = None
        while self._writers_before and self._next_page < page:
            self.put_all(self._journal.read(self._next_page, self._writers_before))
            self._next_page += 1

    def prepare(self) -> None:
        self._catch_up(len(self._journal.pages))
        self._flush()
        self._file.prepare()

    def commit(self) -> None:
        self._file.commit()

    def reach(self, batch: Batch) -> pl.DataFrame:
        """Catch up with the start of a batch, and return the changes that its rows made."""
        journal = self._journal
        page = journal.page_of(batch)
        self._catch_up(page)
        if not self._writers_before or not self._next_page == page < len(journal.pages):
            return CHANGES.to_frame()
        self._next_page += 1
        return journal.read(page, self._writers_before)

    def _replay_changes(self, batch: Batch, changes: pl.DataFrame) -> Iterator["CacheView"]:
        ends = changes["id"].search_sorted(batch.ids.cast(pl.Int64), "right").to_list()
        pairs = changes.select("key", "value").rows()
        # Rows at the batch's end may have been filtered out since they were stored.
        self._left_over = changes.slice(max(ends, default=0))
        start = 0
        for end in ends:
            for pair in pairs[start:end]:
                self.put(*pair)
            start = max(start, end)
            yield self

    def _find_new_keys(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if key not in self._recent and not self._file.get(key)]

    def _flush(self) -> None:
        self._file.put(list(self._recent), list(self._recent.values()))
        self._recent, self._recent_size = {}, 0
