"""The service through which parts reach databases. It imports SQLAlchemy only when it is used."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from donkey.core.commit import Commit
from donkey.core.report import Report
from donkey.core.services import Service, injected

if TYPE_CHECKING:
    from donkey.sql.address import Address
    from donkey.sql.connection import Connection
    from donkey.sql.transaction import Transaction


@dataclass(eq=False, kw_only=True)
class Databases(Service):
    """Hands out one transaction for each database, to all the Jobs of a commit."""

    commit: Commit = injected(Commit)
    report: Report = injected(Report)

    def __post_init__(self) -> None:
        self._transactions: dict[Address, Transaction] = {}

    def transaction(self, address: Address) -> Transaction:
        from donkey.sql.transaction import Transaction

        if address not in self._transactions:
            self._transactions[address] = Transaction(address, self.commit, self.report)
        return self._transactions[address]

    @contextmanager
    def reading(self, address: Address) -> Iterator[Connection]:
        """A connection to read from. Whatever is done on it is undone at the end."""
        from donkey.sql.connection import connect

        writer = self._transactions.get(address)
        if writer and address.has_one_connection and not writer.connection.sqlalchemy.closed:
            # Giving the same connection back to its pool would roll the writer's rows back.
            address = replace(address, lent=writer.connection.sqlalchemy)
        with closing(connect(address)) as connection:
            yield connection
