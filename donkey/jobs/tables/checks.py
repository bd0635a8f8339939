"""What is wrong only with the Jobs of several tables taken together, or with their targets."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any

from donkey.core.errors import ConfigError, DataError, list_some
from donkey.core.schema import fold_name
from donkey.jobs.tables.keys import TableJob, find_database
from donkey.spitters.base import FileOutput
from donkey.spitters.collector import Collector
from donkey.spitters.table_keys import TableKeys
from donkey.sql.address import Address
from donkey.sql.service import Databases

# Two URLs may lead to one server. These tell it from any other, and give the default schema.
IDENTITIES = {
    "postgresql": "select extract(epoch from pg_postmaster_start_time()), current_database(),"
    " current_schema()",
    "mysql": "select @@hostname, @@port, @@datadir, uuid_short() >> 24, database()",
}


def refuse_shared_targets(tables: Sequence[TableJob]) -> None:
    """One table's rows must not take the place of another's, nor join them unasked."""
    taken: dict[Hashable, tuple[TableJob, Any]] = {}
    for table in tables:
        for spitter in table.job.spitters:
            if (slot := _slot(table, spitter)) is None:
                continue
            first, other = taken.setdefault(slot, (table, spitter))
            if first is table:
                continue
            hint = "Pick one table, or write to a folder/, a workbook, a script or a database."
            if isinstance(spitter, TableKeys):
                if spitter.table == other.table and "replace" not in (spitter.mode, other.mode):
                    continue
                hint = f"Set table.{table.name}.{spitter.prefix}.table to another name."
            raise ConfigError(
                f"the tables {first.name} and {table.name} would both go to {spitter.target}", hint
            )


def _slot(table: TableJob, spitter: object) -> Hashable:
    """What only one table can be written to."""
    path = spitter.path if isinstance(spitter, FileOutput) else None
    if isinstance(spitter, TableKeys):
        schema, name = spitter.split_table()
        database = find_database(table.keys, spitter.prefix)
        minds_case = database and database.address(spitter.prefix).dialect_name == "postgresql"
        place = path or table.keys.get(f"{spitter.prefix}.db.url")
        return place, schema, name if minds_case else fold_name(name)
    if isinstance(spitter, FileOutput):
        return path, table.keys.get(f"{spitter.prefix}.sheet", "").casefold()
    return spitter if isinstance(spitter, Collector) else None


def keep_twins_apart(tables: Sequence[TableJob], databases: Databases) -> None:
    """Of the targets `A` and `a`, neither may be taken for the other, as it would be alone."""
    first: dict[Hashable, str] = {}
    for _, spitter, target in _database_targets(tables):
        schema, name = spitter.split_table()
        if first.setdefault((target, schema, fold_name(name)), name) != name:
            databases.transaction(target).connection.catalog.twins.add(fold_name(name))


def refuse_own_source(tables: Sequence[TableJob], databases: Databases) -> None:
    """A table that is copied onto itself would have its rows twice, or lose some."""

    @cache
    def identify(address: Address) -> Sequence[object]:
        if address.dialect_name not in IDENTITIES:
            return address.file or address.engine or address.url, None
        with databases.reading(address) as connection, connection.translate_errors():
            return connection.execute(IDENTITIES[address.dialect_name])[0]

    def locate(address: Address, schema: str | None) -> tuple[object, ...]:
        *server, default = identify(address)
        return *server, fold_name(str(schema or default))

    for table, spitter, target in _database_targets(tables):
        source = find_database(table.keys, "input")
        if not source or "input.table" not in table.keys:
            continue
        address = source.address("input")
        schema, name = source.split_table(table.keys["input.table"], "input.table")
        their_schema, their_name = spitter.split_table()
        if (
            fold_name(name) == fold_name(their_name)
            and address.dialect_name == target.dialect_name
            and locate(address, schema) == locate(target, their_schema)
        ):
            raise ConfigError(f"the source and the target are the same: {name} in {address}")


def refuse_filled_targets(tables: Sequence[TableJob], databases: Databases) -> None:
    filled = []
    for table, spitter, target in _database_targets(tables):
        if f"{spitter.prefix}.mode" not in table.keys:
            connection = databases.transaction(target).connection
            with connection.translate_errors():
                found = connection.catalog.find(*spitter.split_table())
                if found and connection.catalog.has_rows(found):
                    filled.append(spitter.table)
    if filled:
        raise DataError(
            f"the target already has rows in {list_some(list(dict.fromkeys(filled)))}",
            "Choose what to do with them: --mode replace, --mode append or --mode upsert"
            " (in a job file, output.mode).",
        )


def _database_targets(tables: Sequence[TableJob]) -> Iterator[tuple[TableJob, TableKeys, Address]]:
    for table in tables:
        for spitter in table.job.spitters:
            if isinstance(spitter, TableKeys) and (db := find_database(table.keys, spitter.prefix)):
                yield table, spitter, db.address(spitter.prefix)
