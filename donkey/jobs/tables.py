"""Running the job for each of several tables, with one snapshot and one commit."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from glob import has_magic
from pathlib import Path

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.commit import Commit
from donkey.core.errors import ConfigError, DataError, DonkeyError, did_you_mean
from donkey.core.report import Report
from donkey.core.schema import folded
from donkey.core.services import Progress
from donkey.jobs.job import Job
from donkey.jobs.link import Jobs, Link
from donkey.jobs.table_keys import keys_by_table, output_prefixes, tables_with_own_source
from donkey.places import Note, SourceTable, list_database, list_file, list_folder
from donkey.sql.address import Address, Db
from donkey.sql.service import Databases
from donkey.sql.table_set import TableSet


@dataclass(frozen=True)
class TableJob:
    name: str
    keys: Keys
    job: Job
    """Built and checked, for a look at its parts."""


@dataclass(frozen=True, kw_only=True)
class Tables(Link):
    """Runs the job for each table that the key `tables` lists by name or pattern, and commits once.

    `table.NAME.KEY` sets a key for one table alone.
    """

    exclude: tuple[str, ...] = ()
    """Names or patterns of tables to leave out."""
    jobs: Jobs
    delegate: Link

    def sample(self, keys: Keys) -> None:
        """Which Jobs there are is known only once the source is open, so `run` checks them."""

    def run(self, keys: Keys) -> Report:
        jobs = self.jobs
        with jobs.one_commit(keys) as report:
            databases = jobs.service(Databases)
            with open_snapshot(keys, databases):
                by_table = self.split(keys, databases, report.note)
                self._run_all(self._order(self._check(by_table)), report)
        return report

    def split(self, keys: Keys, databases: Databases, note: Note) -> dict[str, Keys]:
        """The keys of each table's Job."""
        config = Config(keys)
        if not (wanted := config.get("tables", tuple[str, ...], ())):
            raise ConfigError("tables is missing", "List names or patterns, as in tables=*")
        listed = _list_tables(keys, wanted, databases, note)
        matched = _match(wanted, listed, "tables")
        excluded = _match(self.exclude, listed, "tables.exclude")
        picked = [table for name, table in matched.items() if name not in excluded]
        if not picked:
            raise ConfigError("tables.exclude leaves no table")
        _note_others([t for t in listed if t.name not in matched | excluded], wanted, note)
        picked = [
            replace(table, options={**table.options, "inherited": False})
            if any(heir in matched for heir in table.heirs)
            else table
            for table in picked
        ]
        return keys_by_table(keys, picked, [table.name for table in listed], note)

    def _check(self, by_table: dict[str, Keys]) -> list[TableJob]:
        tables = []
        for name, keys in by_table.items():
            with _naming_table(name, len(by_table) > 1):
                tables.append(TableJob(name, keys, self.jobs.check(keys)))
        self.jobs.refuse_unread_keys()
        return tables

    def _order(self, tables: list[TableJob]) -> list[TableJob]:
        """Every Job is checked and the snapshot is open, but no row has moved."""
        return tables

    def _run_all(self, tables: Sequence[TableJob], report: Report) -> None:
        progress, commit = self.jobs.service(Progress), self.jobs.service(Commit)
        table_set = self.jobs.service(TableSet)
        table_set.names = [table.name for table in tables]
        for number, table in enumerate(tables, 1):
            table_set.current = table.name
            progress.start_table(table.name, number, len(tables))
            started, earlier_targets = time.perf_counter(), len(commit.targets)
            with _naming_table(table.name, len(tables) > 1):
                counts = self.delegate.run(table.keys)
            report.tables[table.name] = replace(
                counts,
                seconds=time.perf_counter() - started,
                targets=commit.targets[earlier_targets:] or [s.target for s in table.job.spitters],
                dry_run=report.dry_run,
            )


def find_database(keys: Keys, prefix: str) -> Db | None:
    if f"{prefix}.db.url" not in keys:
        return None
    config = Config(keys)
    database: Db | None = config.fill(Db, f"{prefix}.db")
    if config.faults:
        raise config.faults[0]
    return database


@contextmanager
def open_snapshot(keys: Keys, databases: Databases) -> Iterator[None]:
    """Inside, the source database shows all its tables as they were at one moment."""
    if (source := find_database(keys, "input")) is None:
        yield
        return
    targets: list[Address] = [
        database.address(prefix)
        for prefix in output_prefixes(keys)
        if (database := find_database(keys, prefix))
    ]
    address = source.address("input")
    with databases.snapshot(address, is_written=address in targets):
        yield


def _list_tables(
    keys: Keys, wanted: Sequence[str], databases: Databases, note: Note
) -> list[SourceTable]:
    config, own = Config(keys), tables_with_own_source(keys)
    folder, ext = config.get("input.dirname", Path), config.get("input.ext")
    file = config.get("input.filename", Path)
    if config.faults:
        raise config.faults[0]
    database = find_database(keys, "input")
    if sum(map(bool, (folder, file, database))) > 1:
        raise ConfigError("set only one of input.dirname, input.filename and input.db.url")
    if database and ("input.table" in keys or "input.sql" in keys):
        raise ConfigError(
            "input.table and input.sql can't go with tables",
            "For one table's own query, set table.NAME.input.sql.",
        )
    if database:
        with databases.reading(database.address("input")) as connection:
            connection.check_exists()
            listed = list_database(connection, database.schema)
    elif folder:
        listed = list_folder(folder, ext, note)
    elif file:
        listed = list_file(file)
    else:  # The Wirer's own Slurper may read them.
        listed = [] if own else [SourceTable(name, {}) for name in wanted if not has_magic(name)]
    names = {folded(table.name) for table in listed}
    listed += [SourceTable(name, {}) for name in own if folded(name) not in names]
    if not listed:
        raise (DataError if database or folder else ConfigError)(
            "the source has no tables",
            "" if database or folder else "Set input.db.url, input.dirname or input.filename.",
        )
    return listed


def _match(
    patterns: Sequence[str], listed: Sequence[SourceTable], key: str
) -> dict[str, SourceTable]:
    """In the order of the patterns. A name fits by its exact spelling first, then in any case."""
    exact = {table.name: table for table in listed}
    matched: dict[str, SourceTable] = {}
    for pattern in patterns:
        found = [exact[pattern]] if pattern in exact and pattern != "*" else []
        found = found or [t for t in listed if _fits(t, pattern, views=key != "tables")]
        # A pattern that leaves out what may be there is no mistake.
        if not found and (key == "tables" or not has_magic(pattern)):
            raise ConfigError(
                f"{key}: no table matches {pattern}",
                did_you_mean(pattern, exact) or f"The source has {_some(list(exact))}.",
            )
        matched |= {table.name: table for table in found}
    return matched


def _fits(table: SourceTable, pattern: str, *, views: bool) -> bool:
    is_eligible = views or not table.kind or not has_magic(pattern)
    return is_eligible and fnmatchcase(folded(table.name), folded(pattern))


def _note_others(others: Sequence[SourceTable], patterns: Sequence[str], note: Note) -> None:
    """Name what a pattern would have picked, had it been a table."""
    by_kind = defaultdict(list)
    for table in others:
        # A partition's rows come with those of its table.
        if table.kind != "partition" and any(_fits(table, p, views=True) for p in patterns):
            by_kind[table.kind].append(table.name)
    for kind, names in by_kind.items():
        what = f"the {kind}{'s' * (len(names) > 1)} {', '.join(names)}"
        note(f"not copied, unless picked by name: {what}")


def _some(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


@contextmanager
def _naming_table(name: str, is_needed: bool) -> Iterator[None]:
    try:
        yield
    except DonkeyError as error:
        first, *hints = error.args
        if is_needed and not re.match(rf"{re.escape(name)}\b", first):
            error.args = (f"table {name}: {first}", *hints)
        raise
