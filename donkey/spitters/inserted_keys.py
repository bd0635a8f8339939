"""Making sure that a diff's deletes leave the rows that it has just inserted.

To the diff they had different keys. Only the table knows whether it takes the two for one.
"""

from contextlib import closing
from dataclasses import replace

import polars as pl

from donkey.core.errors import DataError, quote_value
from donkey.files.spooling import ObjectSpool, Span
from donkey.sql.bulk.loader import POSITION
from donkey.sql.dialects import Table
from donkey.sql.results import make_readable
from donkey.sql.stored import StoredTable
from donkey.sql.transaction import Transaction


class InsertedKeys:
    """`add` the keys that were sent, `expect_deletes` ahead of any, and `refuse_lost_rows` last."""

    def __init__(self, transaction: Transaction, stored: StoredTable, table: Table) -> None:
        self._loader, self._stored = transaction.loader, stored
        self._table = replace(table, columns=table.keys)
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
            self._found.append(self._keys.put(keys[self._find_rows(keys, "exists")]))
            self._sent.pop()

    def refuse_lost_rows(self) -> None:
        for keys in map(self._keys.get, self._found):
            if keys.height and (lost := self._find_rows(keys, "not exists")):
                key = ", ".join(map(quote_value, make_readable(keys[lost]).row(0)))
                raise DataError(
                    f"a delete would also remove the new row {key} from {self._table.name}",
                    "If the table takes two spellings for one key, make it the diff's older side.",
                )

    def _find_rows(self, keys: pl.DataFrame, test: str) -> list[int]:
        loader, table = self._loader, self._table
        same = f"from {loader.dialect.qualify(table)} t where {loader.same_keys(table)}"
        with loader.stage_with_positions(self._stored, table, keys) as stage:
            sql = f"select {POSITION} from {stage} s where {test} (select 1 {same}) order by 1"
            found = loader.connection.execute(sql)
        return [at for (at,) in found]
