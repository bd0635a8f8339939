"""What is wrong only with the Jobs of several tables taken together, or with their targets."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any

from donkey.core.errors import ConfigError, DataError, list_some
from donkey.core.schema import fold_name
from donkey.jobs.tables.keys import TableJob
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
        for output, spitter in _identify_outputs(table):
            first, other = taken.setdefault(output, (table, spitter))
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


def _identify_outputs(table: TableJob) -> Iterator[tuple[Hashable, Any]]:
    """Each thing that only one table can be written to, with its Spitter."""
    for target, address, schema, name in table.targets:
        minds_case = address and address.dialect_name == "postgresql"
        place = target.path if isinstance(target, FileOutput) else address
        yield (place, schema, name if minds_case else fold_name(name)), target
    for spitter in table.job.spitters:
        if isinstance(spitter, FileOutput) and not isinstance(spitter, TableKeys):
            yield (spitter.path, table.keys.get(f"{spitter.prefix}.sheet", "").casefold()), spitter
        elif isinstance(spitter, Collector):
            yield spitter, spitter


def require_exact_case(tables: Sequence[TableJob], databases: Databases) -> None:
    """Of the targets `A` and `a`, neither may be taken for the other, as it would be alone."""
    first: dict[Hashable, str] = {}
    for table in tables:
        for _, address, schema, name in table.targets:
            if address and first.setdefault((address, schema, fold_name(name)), name) != name:
                databases.transaction(address).connection.catalog.case_sensitive.add(
                    fold_name(name)
                )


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

    for table in tables:
        if not (source := table.source) or "input.table" not in table.keys:
            continue
        for _, address, schema, name in table.targets:
            if (
                address
                and fold_name(name) == fold_name(source.name)
                and address.dialect_name == source.address.dialect_name
                and locate(address, schema) == locate(source.address, source.schema)
            ):
                raise ConfigError(
                    f"the source and the target are the same: {source.name} in {source.address}"
                )


def refuse_filled_targets(tables: Sequence[TableJob], databases: Databases) -> None:
    filled = []
    for table in tables:
        for spitter, address, schema, name in table.targets:
            if address and f"{spitter.prefix}.mode" not in table.keys:
                connection = databases.transaction(address).connection
                with connection.translate_errors():
                    found = connection.catalog.find(schema, name)
                    if found and connection.catalog.has_rows(found):
                        filled.append(spitter.table)
    if filled:
        raise DataError(
            f"the target already has rows in {list_some(list(dict.fromkeys(filled)))}",
            "Choose what to do with them: --mode replace, --mode append or --mode upsert"
            " (in a job file, output.mode).",
        )
