"""What subsets and masks need to know of the source, worked out before any row moves."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.fields import Sql
from donkey.core.report import Report
from donkey.core.schema import Schema, match_name
from donkey.jobs.job import Job
from donkey.jobs.tables.masking import MaskedTable, plan_masks, read_columns, refuse_unused_masks
from donkey.slurpers.sql import SqlSlurper
from donkey.sql.address import split_table_name
from donkey.sql.dialects import Table
from donkey.sql.structure.model import (
    ColumnDefinition,
    ForeignKey,
    Structure,
    TableStructure,
    add_references,
)

if TYPE_CHECKING:
    from donkey.subset.selection import Selection

REFERENCE = re.compile(r"table\.(.+?)\.references\.(.+)")


@dataclass(frozen=True)
class Plan:
    tables: Sequence[MaskedTable] = ()
    selections: Mapping[str, Selection] | None = None

    def finish(self, report: Report) -> None:
        """After the last row, when the columns of all tables are known."""
        refuse_unused_masks(self.tables)
        if self.selections is not None:
            for name, counts in report.tables.items():
                selection = self.selections.get(name)
                counts.subset = dict(+selection.counts) if selection else {"whole": counts.read}


def plan_job(job: Job) -> None:
    """For a job that has a mask, and no `tables`."""
    source = schema = None
    structure: Structure = {}
    if isinstance(job.slurper, SqlSlurper) and job.slurper.table:
        source, structure = job.slurper, _reflect_table(job.slurper)
        schema = split_table_name(job.slurper.table, "input.table")[0]
    table = MaskedTable(None, next(iter(structure), ""), job)
    plan_masks([table], structure, {}, partial(_find_respellings, source, schema, {}))


def plan_tables(keys: Keys, jobs: Mapping[str, Job]) -> Plan:
    """Call it inside the source's snapshot."""
    is_masked = any(job.redaction.is_on for job in jobs.values())
    if not (is_masked or keys.under("subset") or any(map(REFERENCE.fullmatch, keys))):
        return Plan()
    readers = {n: job.slurper for n, job in jobs.items() if isinstance(job.slurper, SqlSlurper)}
    # A table may have a database of its own.
    shared = [r for name, r in readers.items() if "input.db.url" in jobs[name].keys.optional]
    source = next(iter(shared or readers.values()), None)
    structure = source.databases.read_structure(source.address, source.db.schema) if source else {}
    names = {name: _source_name(name, readers.get(name), structure) for name in jobs}
    tables = [MaskedTable(name, names[name], job) for name, job in jobs.items()]
    if is_masked:
        _refuse_lost_masks(keys, tables)
    # The mask of an only table checks its columns itself, before any row moves.
    schemas = {t.name: read_columns(t) for t in tables if t.step and len(tables) > 1}
    structure = _with_references(keys, structure, tables, schemas)
    selections = _select(keys, source, structure, names, readers) if keys.under("subset") else None
    by_source = {names[name]: selection for name, selection in (selections or {}).items()}
    plan_masks(tables, structure, schemas, partial(_find_respellings, source, None, by_source))
    return Plan(tables, selections)


def _find_respellings(
    source: SqlSlurper | None,
    schema: str | None,
    selections: Mapping[str, Selection],
    child: str,
    key: ForeignKey,
    at: int,
) -> list[tuple[str, str]]:
    """The values of the key's column `at` that differ from the parent's to which they refer."""
    from donkey.sql.equality import find_different_spellings, refers

    assert source
    with source.databases.reading(source.address) as connection:
        dialect = connection.dialect
        schema = connection.catalog.schema_named(schema or source.db.schema)
        ours, theirs = (dialect.qualify(Table(t, (), schema=schema)) for t in (child, key.parent))
        with connection.translate_errors(f"mask: {child} {key}"):
            return find_different_spellings(
                connection,
                f"c.{dialect.quote(key.columns[at])}",
                f"p.{dialect.quote(key.parent_columns[at])}",
                f"{theirs} as p join {ours} as c on {refers(dialect, key)}",
                selections[child].condition("c") if child in selections else "1 = 1",
            )


def _reflect_table(slurper: SqlSlurper) -> Structure:
    from donkey.sql.structure.reflection import reflect_structure

    with slurper.databases.reading(slurper.address) as connection:
        connection.check_exists()
        with connection.translate_errors():
            table = slurper.find_table(connection)
        return reflect_structure(connection, table.schema, table.name)


def _source_name(name: str, reader: SqlSlurper | None, structure: Structure) -> str:
    stated = split_table_name(reader.table, "input.table")[1] if reader and reader.table else name
    return stated if stated in structure else match_name(stated, structure) or stated


def _refuse_lost_masks(keys: Keys, tables: Sequence[MaskedTable]) -> None:
    """A table's own `garglers` replaces the shared list, and with it the mask."""
    shared = Config(keys).get("garglers", tuple[str, ...], ())
    if not any(table.step for table in tables):
        raise ConfigError("with tables, a mask can't be the delegate of another step")
    masks = {step.prefix for table in tables if (step := table.step)}.intersection(shared)
    for table in tables:
        if masks and not table.step:
            raise ConfigError(
                f"table.{table.name}.garglers leaves out {min(masks)}",
                f"Add it. To mask nothing there, also set table.{table.name}.{min(masks)}.keep=*",
            )


def _with_references(
    keys: Keys,
    structure: Structure,
    tables: Sequence[MaskedTable],
    schemas: Mapping[str | None, Schema | None],
) -> Structure:
    stated = [found for key in keys if (found := REFERENCE.fullmatch(key))]
    structure = dict(structure)
    for table in tables if stated else ():
        if table.source not in structure and (
            schema := schemas.get(table.name) or read_columns(table)
        ):
            columns = {name: ColumnDefinition(name, "") for name in schema.names}
            structure = {**structure, table.source: TableStructure(table.source, columns)}
    for found in stated:
        structure = add_references(structure, found[1], {found[2]: keys[found[0]]})
    return structure


def _select(
    keys: Keys,
    source: SqlSlurper | None,
    structure: Structure,
    names: Mapping[str, str],
    readers: Mapping[str, SqlSlurper],
) -> dict[str, Selection]:
    from donkey.subset.closure import select_rows

    if source is None:
        raise ConfigError("a subset is taken from a database", "Set input.db.url.")
    config, conditions = Config(keys), dict[str, str]()
    for stated in keys.under("subset"):
        if not (table := match_name(stated, structure)):
            hint = did_you_mean(stated, structure)
            raise ConfigError(f"subset.{stated}: there is no table {stated}", hint)
        if table in conditions:
            raise ConfigError(
                f"subset.{stated}: {table} already has a condition", "Join them by or."
            )
        conditions[table] = config.get(f"subset.{stated}", Sql)
    config.raise_first_fault()
    alone = [names[name] for name, reader in readers.items() if not reader.inherited]
    with source.databases.reading(source.address) as connection:
        schema = connection.catalog.schema_named(source.db.schema)
        found = select_rows(connection, schema, structure, conditions, set(names.values()), alone)
    selections = {name: found[table] for name, table in names.items() if table in found}
    for name in selections:
        reader = readers.get(name)
        if not (reader and reader.table and reader.db == source.db):
            raise ConfigError(
                f"{name} is part of the subset, so it can't have a source of its own",
                "To change its rows, give it a step.",
            )
        reader.subset.selections[reader.table] = selections[name]
    return selections
