"""Making sure that a diff's deletes leave the rows that it has just inserted.

To the diff they had different keys. Only the table knows whether it takes the two for one.
"""

from contextlib import closing
from dataclasses import replace
from functools import partial

import polars as pl

from donkey.core.errors import DataError, quote_value
from donkey.files.spooling import ObjectSpool, Span
from donkey.sql.dialects import Table
from donkey.sql.results import make_readable
from donkey.sql.stored import StoredTable
from donkey.sql.transaction import Transaction


class InsertedKeys:
    """`add` the keys that were sent, `expect_deletes` ahead of any, and `refuse_lost_rows` last."""

    def __init__(self, transaction: Transaction, stored: StoredTable, table: Table) -> None:
        self._table = replace(table, columns=table.keys)
        self._find_stored = partial(transaction.loader.find_stored_keys, stored, self._table)
        self._keys = transaction.cleanup.enter_context(closing(ObjectSpool[pl.DataFrame]()))
        self._sent: list[Span] = []
        self._found: list[Span] = []

    def add(self, keys: pl.DataFrame) -> None:
        if keys.height:
            self._sent.append(self._keys.put(keys))

    def expect_deletes(self) -> None:
        """Note which keys the table has now. A trigger may have skipped or changed others."""
        while self._sent:
            keys = self._keys.get(self._sent[-1])
            self._found.append(self._keys.put(keys[self._find_stored(keys)]))
            self._sent.pop()

    def refuse_lost_rows(self) -> None:
        for keys in map(self._keys.get, self._found):
            if keys.height and (lost := set(range(keys.height)) - set(self._find_stored(keys))):
                key = ", ".join(map(quote_value, make_readable(keys[min(lost)]).row(0)))
                raise DataError(
                    f"a delete would also remove the new row {key} from {self._table.name}",
                    "If the table takes two spellings for one key, make it the diff's older side.",
                )
