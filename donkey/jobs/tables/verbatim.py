"""Which tables go unconverted: between columns of one type, any conversion could only lose."""

from collections.abc import Sequence
from functools import cache

from donkey.jobs.tables.keys import TableJob
from donkey.slurpers.sql import SqlSlurper
from donkey.spitters.table_keys import TableKeys
from donkey.sql.address import Address
from donkey.sql.service import Databases
from donkey.sql.structure.model import Structure, TableStructure

# Any other key of the input, and any of these others, may look at the values or change them.
PLAIN_INPUT = ("input.db.", "input.table", "input.inherited", "input.order", "input.max_rows")
NEED_TYPES = ("incremental.", "cluster")


def find_verbatim(tables: Sequence[TableJob], sources: Structure, databases: Databases) -> set[str]:
    """The names of the tables whose target is new, or has the source's types."""

    @cache
    def reflect(address: Address, schema: str | None) -> Structure:
        from donkey.sql.structure.reflection import reflect_structure

        return reflect_structure(databases.transaction(address).connection, schema)

    def has_same_types(table: TableJob, source: TableStructure) -> bool:
        ((spitter, address, schema, name),) = table.targets
        if not address:
            return table.keys.get(f"{spitter.prefix}.dialect") == source.dialect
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

    plain = (table for table in tables if table.name in sources and _is_plain_load(table))
    return {table.name for table in plain if has_same_types(table, sources[table.name])}


def _is_plain_load(table: TableJob) -> bool:
    """Whether its only Spitter adds a table's rows as they come, and nothing looks into them."""
    slurper, (spitter, *others) = table.job.slurper, table.job.spitters
    if table.job.garglers or others or not isinstance(spitter, TableKeys):
        return False
    if not (isinstance(slurper, SqlSlurper) and slurper.table) or slurper.subset.selections:
        return False
    keys = (key for key in table.keys if not key.startswith(PLAIN_INPUT))
    if any(key.startswith(("input.", *NEED_TYPES)) for key in keys):
        return False
    looks_into_rows = spitter.slice or spitter.children or spitter.keys
    return spitter.mode in ("append", "replace") and not looks_into_rows


def _types(table: TableStructure) -> dict[str, str]:
    return {name: column.declared.lower() for name, column in table.columns.items()}
