"""Which tables go unconverted: between columns of one type, any conversion could only lose."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from donkey.jobs.tables.keys import TableJob, find_database
from donkey.slurpers.sql import SqlSlurper
from donkey.spitters.table_keys import TableKeys
from donkey.sql.address import Address
from donkey.sql.service import Databases
from donkey.sql.structure.model import Structure, TableStructure

# Any other key of the input, and any of these others, may look at the values or change them.
PLAIN_INPUT = ("input.db.", "input.table", "input.inherited", "input.order", "input.max_rows")
NEED_TYPES = ("incremental.", "cluster")


def mark_verbatim(
    tables: Sequence[TableJob], sources: Structure, databases: Databases
) -> list[TableJob]:
    """Set `input.verbatim` for each table whose target is new, or has the source's types."""

    @cache
    def reflect(address: Address, schema: str | None) -> Structure:
        from donkey.sql.structure.reflection import reflect_structure

        return reflect_structure(databases.transaction(address).connection, schema)

    def has_same_types(table: TableJob, spitter: TableKeys, source: TableStructure) -> bool:
        if not (database := find_database(table.keys, spitter.prefix)):
            return table.keys.get(f"{spitter.prefix}.dialect") == source.dialect
        address, (schema, name) = database.address(spitter.prefix), spitter.split_table()
        # `before` may give a table other types, and a server's may round.
        if address.dialect_name != source.dialect or (
            spitter.before and source.dialect != "sqlite"
        ):
            return False
        connection = databases.transaction(address).connection
        with connection.translate_errors():
            found = connection.catalog.find(schema, name)
            # A new column takes the type of the one that it refers to, which may be another.
            if not found and any(connection.catalog.find(schema, p) for p in source.parents):
                return False
        target = reflect(address, schema).get(found.name) if found else source
        # A type that can't be made has no name, and its column gets one by its values.
        is_known = source.dialect == "sqlite" or all(_types(source).values())
        return bool(is_known and target and _types(source).items() <= _types(target).items())

    def mark(table: TableJob) -> TableJob:
        spitter, source = _plain_load(table), sources.get(table.name)
        if spitter and source and has_same_types(table, spitter, source):
            return replace(table, keys=table.keys.changed({"input.verbatim": True}))
        return table

    return list(map(mark, tables))


def _plain_load(table: TableJob) -> TableKeys | None:
    """The only Spitter, if it adds a table's rows as they come, and nothing looks into them."""
    slurper, (spitter, *others) = table.job.slurper, table.job.spitters
    if table.job.garglers or others or not isinstance(spitter, TableKeys):
        return None
    if not (isinstance(slurper, SqlSlurper) and slurper.table) or slurper.subset.selections:
        return None
    keys = (key for key in table.keys if not key.startswith(PLAIN_INPUT))
    if any(key.startswith(("input.", *NEED_TYPES)) for key in keys):
        return None
    is_plain = spitter.mode in ("append", "replace") and not (spitter.slice or spitter.children)
    return spitter if is_plain and not spitter.keys else None


def _types(table: TableStructure) -> dict[str, str]:
    return {name: column.declared.lower() for name, column in table.columns.items()}
