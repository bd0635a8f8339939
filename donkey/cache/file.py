"""The cache on disk: one SQLite table of text keys and encoded values."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from donkey.core.errors import DataError
from donkey.core.paths import display

FILE_NAME = "cache.sqlite"
APPLICATION_ID = int.from_bytes(b"Dnky")
VERSION = 1
PAGE_BYTES = 16_384
PAGE_CACHE_KB = 32_000
# Many keys in each statement spare most of the cost of calling SQLite.
KEYS_AT_ONCE = 2_000


class CacheFile:
    """The stored entries as they were when it was opened, under a layer of changes.

    The changes are private until `commit`. For a new cache they are written to `draft`, which
    then becomes the cache; otherwise to a temporary file.
    """

    def __init__(self, path: Path, draft: Path | None = None) -> None:
        self._path = path
        self._draft = draft
        self._stored = path.exists()
        self._changed = False
        self._db = sqlite3.connect(
            draft.absolute().as_uri() if draft else "",
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        self._db.executescript(
            f"""
            pragma page_size = {PAGE_BYTES};
            pragma journal_mode = off;
            pragma cache_size = -{PAGE_CACHE_KB};
            pragma application_id = {APPLICATION_ID};
            pragma user_version = {VERSION};
            create table entries (key text primary key, value text not null) without rowid;
            """
        )
        try:
            self._begin()
        except BaseException:
            self.close()
            raise

    def get(self, key: str) -> str | None:
        for table in self._tables:
            query = f"select value from {table} where key = ?"
            if found := self._db.execute(query, (key,)).fetchone():
                return str(found[0])
        return None

    def find_keys(self, keys: list[str | None]) -> set[int]:
        """The positions of those keys that are there."""
        positions: set[int] = set()
        for start in range(0, len(keys), KEYS_AT_ONCE):
            some = keys[start : start + KEYS_AT_ONCE]
            for table in self._tables:
                (listed,) = self._db.execute(_find_sql(table, len(some)), [*some, start]).fetchone()
                positions.update(json.loads(listed))
        return positions

    def put(self, keys: list[str], values: list[str]) -> None:
        """Of two values for one key, the later stays."""
        if keys and not self._changed:
            self._changed = True
            self._tables.insert(0, "main.entries")
        for start in range(0, len(keys), KEYS_AT_ONCE):
            some = slice(start, start + KEYS_AT_ONCE)
            pairs = [""] * (2 * len(keys[some]))
            pairs[::2], pairs[1::2] = keys[some], values[some]
            self._db.execute(_insert_sql(len(pairs) // 2), pairs)

    def keys(self) -> Iterator[str]:
        return (key for (key,) in self._db.execute(self._all_keys))

    def count(self) -> int:
        return int(self._db.execute(f"select count(*) from ({self._all_keys})").fetchone()[0])

    def prepare(self) -> None:
        if self._stored:
            self._db.execute("insert or replace into stored.entries select * from main.entries")
        else:
            self._db.execute("commit")
            # With a write-ahead log, runs that read are not held up by a later one that writes.
            self._db.execute("pragma journal_mode = wal")

    def commit(self) -> None:
        if self._stored:
            self._db.execute("commit")
        self.close()
        if self._draft:
            for leftover in ("-wal", "-shm"):  # Of a cache that was deleted after a crash.
                Path(f"{self._path}{leftover}").unlink(missing_ok=True)
            self._draft.replace(self._path)

    def close(self) -> None:
        self._db.close()

    @property
    def _all_keys(self) -> str:
        return " union ".join(f"select key from {t}" for t in self._tables or ["main.entries"])

    def _begin(self) -> None:
        self._tables = ["stored.entries"] if self._stored else []
        if self._stored:
            self._db.execute("attach ? as stored", (_checked_uri(self._path),))
            self._db.execute(f"pragma stored.cache_size = -{PAGE_CACHE_KB}")
        self._db.execute("begin")
        self.get("")  # The first read fixes what this transaction sees.


def _checked_uri(path: Path) -> str:
    # Even a reader writes the log's index, which a read-only folder does not allow.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    uri = f"{path.absolute().as_uri()}?{'immutable=1' if frozen else 'mode=rw'}"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as db:
            query = "select * from pragma_application_id, pragma_user_version"
            application, version = db.execute(query).fetchone()
    except sqlite3.DatabaseError as error:
        raise DataError(f"{display(path)} can't be read as a cache: {error}") from error
    if application != APPLICATION_ID:
        raise DataError(f"{display(path)} is not a Donkey cache")
    if version > VERSION:
        raise DataError(
            f"{display(path)} is a cache of version {version}; this Donkey reads version {VERSION}",
            "Upgrade Donkey, or build the cache again in another folder.",
        )
    return uri


@lru_cache(8)
def _insert_sql(count: int) -> str:
    return f"insert or replace into main.entries values {','.join(['(?,?)'] * count)}"


@lru_cache(8)
def _find_sql(table: str, count: int) -> str:
    asked = ",".join(f"({position},?)" for position in range(count))
    return (
        f"with asked (position, key) as (values {asked}) "
        f"select json_group_array(position + ?) from asked cross join {table} using (key)"
    )
