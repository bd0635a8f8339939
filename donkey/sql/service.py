"""The service through which parts reach databases. It imports SQLAlchemy only when it is used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import starmap
from typing import TYPE_CHECKING

from donkey.core.commit import Commit
from donkey.core.errors import ConfigError
from donkey.core.report import Report
from donkey.core.services import Progress, Service, injected

if TYPE_CHECKING:
    from donkey.sql.address import Address
    from donkey.sql.connection import Connection
    from donkey.sql.dialects import Table
    from donkey.sql.structure.model import Structure
    from donkey.sql.transaction import Transaction


@dataclass(eq=False, kw_only=True)
class Databases(Service):
    """Hands out one transaction for each database, to all the Jobs of a commit."""

    commit: Commit = injected(Commit)
    progress: Progress = injected(Progress)
    report: Report = injected(Report)

    def __post_init__(self) -> None:
        self._transactions: dict[Address, Transaction] = {}
        self.source_table: tuple[Address, Table] | None = None
        """The table that the running Job reads, if it reads one."""
        self._snapshots: dict[Address, list[Connection]] = defaultdict(list)
        """Those that no reader is using. Each side of a comparison has its own."""
        self._had_pending_work: dict[object, bool] = {}
        """For each of the caller's Engines, as it was before we first used it."""

    def source_key(self) -> list[str]:
        """The primary key of `source_table`."""
        if self.source_table is None:
            return []
        address, table = self.source_table
        return self.read_primary_key(address, table.schema, table.name)

    def read_primary_key(self, address: Address, schema: str | None, name: str) -> list[str]:
        """Empty if the table has none, or is missing."""
        from donkey.sql.structure.reflection import reflect_primary_key

        with self.reading(address) as connection, connection.translate_errors():
            table = connection.catalog.find(schema, name)
            return reflect_primary_key(connection, table) if table else []

    def read_structure(self, address: Address, schema: str | None) -> Structure:
        from donkey.sql.structure.reflection import reflect_structure

        with self.reading(address) as connection:
            connection.check_exists()
            return reflect_structure(connection, schema)

    def transaction(self, address: Address) -> Transaction:
        from donkey.sql.transaction import Transaction

        self._refuse_pending_work(address)
        if address not in self._transactions:
            self._transactions[address] = Transaction(address, self.commit, self.report)
        return self._transactions[address]

    @contextmanager
    def snapshot(self, address: Address, *, is_written: bool = False) -> Iterator[None]:
        """Inside, readers that come one after another see the database as it is at one moment."""
        from donkey.sql.connection import connect

        self._refuse_pending_work(address)
        if is_written and (address.has_one_connection or address.dialect_name == "sqlite"):
            yield  # A reader that stayed would be in the writer's way.
            return
        with closing(connect(address, snapshot=True)) as connection:
            if not connection.has_snapshot:
                self.report.note(
                    f"the tables of {address} may be from different moments:"
                    " its transaction is not repeatable read"
                )
            self._snapshots[address].append(connection)
            try:
                yield
            finally:
                self._snapshots[address].remove(connection)

    def lock_tables(self, address: Address, names: Iterable[tuple[str | None, str]]) -> None:
        """Have a snapshot hold on to these tables, each given with its schema."""
        for snapshot in self._snapshots[address][-1:]:
            with snapshot.translate_errors():
                snapshot.lock_tables(filter(None, starmap(snapshot.catalog.find, names)))

    @contextmanager
    def reading(self, address: Address) -> Iterator[Connection]:
        """A connection to read from. Whatever is done on it is undone at the end."""
        from donkey.sql.connection import connect

        self._refuse_pending_work(address)
        if free := self._snapshots[address]:
            snapshot = free.pop()
            try:
                with snapshot.one_reader():
                    yield snapshot
            finally:
                free.append(snapshot)
            return
        writer = self._transactions.get(address)
        # The rows of an earlier table may have locked a SQLite file against all other connections.
        is_locked = address.dialect_name == "sqlite" and self.progress.table_count > 1
        must_share = address.has_one_connection or is_locked
        if writer and must_share and not (lent := writer.connection.sqlalchemy).closed:
            # Giving the same connection back to its pool would roll the writer's rows back.
            address = replace(address, engine=lent.engine, lent=lent)
        with closing(connect(address)) as connection:
            yield connection

    def _refuse_pending_work(self, address: Address) -> None:
        """Our commit or rollback would take the caller's work with it."""
        if address.engine not in self._had_pending_work:
            self._had_pending_work[address.engine] = address.shares_pending_work()
        if self._had_pending_work[address.engine] and not address.lent:
            raise ConfigError(
                f"{address}: the Engine's only connection has work that is not committed",
                "Commit it first, or give Donkey that Connection or Session.",
            )
