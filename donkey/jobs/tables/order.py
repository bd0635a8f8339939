"""Parents before the tables that refer to them, by the keys of the target or else of the source."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from donkey.core.schema import match_name
from donkey.jobs.tables.keys import TableJob, TableTarget
from donkey.sql.address import Address
from donkey.sql.dialects import Table
from donkey.sql.service import Databases
from donkey.sql.structure.model import Structure, parents_first
from donkey.sql.table_set import PlannedLoad, child_job


def reflect_sources(tables: Sequence[TableJob], databases: Databases) -> Structure:
    """By the name of the Job. Only SQL targets have a use for them."""
    if not any(table.targets for table in tables):
        return {}
    read_structure, sources = cache(databases.read_structure), {}
    for table in tables:
        if source := table.source:
            known = read_structure(source.address, source.schema)
            if found := source.name if source.name in known else match_name(source.name, known):
                sources[table.name] = replace(known[found], name=table.name)
    return sources


def order_tables(
    tables: Sequence[TableJob], sources: Structure, databases: Databases
) -> list[TableJob]:
    """It also tells each target database what will come."""
    loads: dict[Address, list[PlannedLoad]] = defaultdict(list)
    for table in tables:
        for target in table.targets:
            if target.address:
                loads[target.address] += _plan_loads(table, target)
    parents = {t.name: sources[t.name].parents if t.name in sources else [] for t in tables}
    for address, planned in loads.items():
        parents |= databases.transaction(address).plan(planned)
    by_name = {table.name: table for table in tables}
    return [by_name[name] for name in parents_first(parents) if name in by_name]


def _plan_loads(table: TableJob, target: TableTarget) -> Iterator[PlannedLoad]:
    """That of the table, and those of its child tables."""
    spitter = target.spitter
    filled = Table(target.name, (), schema=target.schema, slice=spitter.slice)
    adds = table.keys.get(f"{spitter.prefix}.new_columns", "").strip().lower() == "add"
    yield (load := PlannedLoad(table.name, filled, spitter.mode, spitter.prefix, adds))
    for column in spitter.children:
        child = replace(filled, name=spitter.child_table(column))
        yield replace(load, name=child_job(table.name, column), table=child)
