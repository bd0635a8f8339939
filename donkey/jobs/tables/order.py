"""Parents before the tables that refer to them, by the keys of the target or else of the source."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from donkey.core.schema import match_name
from donkey.jobs.tables.keys import TableJob, find_database
from donkey.jobs.tables.verbatim import mark_verbatim
from donkey.spitters.table_keys import TableKeys
from donkey.sql.address import Address, split_table_name
from donkey.sql.dialects import Table
from donkey.sql.service import Databases
from donkey.sql.structure.model import Structure, TableStructure, parents_first
from donkey.sql.table_set import PlannedLoad, TableSet, child_job


def order_tables(
    tables: Sequence[TableJob], table_set: TableSet, databases: Databases
) -> list[TableJob]:
    """It also tells each target what will come, and `table_set` the sources' structure."""
    loads: dict[Address | None, list[PlannedLoad]] = defaultdict(list)
    for table in tables:
        for spitter in table.job.spitters:
            if isinstance(spitter, TableKeys):
                database, (schema, name) = (
                    find_database(table.keys, spitter.prefix),
                    spitter.split_table(),
                )
                target = Table(name, (), schema=schema, slice=spitter.slice)
                adds = table.keys.get(f"{spitter.prefix}.new_columns", "").strip().lower() == "add"
                load = PlannedLoad(table.name, target, spitter.mode, spitter.prefix, adds)
                planned = loads[database.address(spitter.prefix) if database else None]
                planned.append(load)
                for column in spitter.children:
                    child = replace(target, name=spitter.child_table(column))
                    planned.append(replace(load, name=child_job(table.name, column), table=child))
    if not loads:
        return list(tables)
    table_set.structures = sources = _reflect_sources(tables, databases)
    parents = {t.name: sources[t.name].parents if t.name in sources else [] for t in tables}
    for address, planned in loads.items():
        if address:
            parents |= databases.transaction(address).plan(planned)
    by_name = {table.name: table for table in mark_verbatim(tables, sources, databases)}
    return [by_name[name] for name in parents_first(parents) if name in by_name]


def _reflect_sources(tables: Sequence[TableJob], databases: Databases) -> Structure:
    """By the name of the Job. One that has a query of its own goes by the table of that name."""

    @cache
    def reflect(address: Address, schema: str | None) -> Structure:
        from donkey.sql.structure.reflection import reflect_structure

        with databases.reading(address) as connection:
            return reflect_structure(connection, schema)

    sources: dict[str, TableStructure] = {}
    for table in tables:
        if not (database := find_database(table.keys, "input")):
            continue
        stated = table.keys.get("input.table")
        schema, name = split_table_name(stated, "input.table") if stated else (None, table.name)
        known = reflect(database.address("input"), schema or database.schema)
        if found := name if name in known else match_name(name, known):
            sources[table.name] = replace(known[found], name=table.name)
    return sources
