"""Running the job for each of several tables, with one snapshot and one commit."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from donkey.config.keys import Keys
from donkey.core.commit import Commit
from donkey.core.errors import DataError, DonkeyError
from donkey.core.report import Report
from donkey.core.services import Progress
from donkey.jobs.link import Jobs, Link
from donkey.jobs.tables.checks import (
    refuse_filled_targets,
    refuse_own_source,
    refuse_shared_targets,
    require_exact_case,
)
from donkey.jobs.tables.keys import TableJob, find_address, output_prefixes, replaces_unasked
from donkey.jobs.tables.order import order_tables, reflect_sources
from donkey.jobs.tables.picking import note_other_objects, split_tables
from donkey.jobs.tables.plan import plan_tables
from donkey.jobs.tables.verbatim import find_verbatim
from donkey.rejects import keeping_rejects
from donkey.sql.address import Address
from donkey.sql.service import Databases
from donkey.sql.table_set import TableSet


@dataclass(frozen=True, kw_only=True)
class Tables(Link):
    """Runs the job for each table that the key `tables` lists by name or pattern, and commits once.

    `table.NAME.KEY` sets a key for one table alone.
    """

    exclude: tuple[str, ...] = ()
    """Names or patterns of tables to leave out."""
    require_empty: bool = False
    """Refuse a target table that holds rows, unless its `mode` is stated."""
    jobs: Jobs
    delegate: Link

    def sample(self, keys: Keys) -> None:
        """Which Jobs there are is known only once the source is open, so `run` checks them."""

    def run(self, keys: Keys) -> Report:
        if any(key.endswith("incremental.column") for key in keys):
            keys = keeping_rejects(keys)
        with self.jobs.one_commit(keys) as report:
            databases, table_set = self.jobs.service(Databases), self.jobs.service(TableSet)
            with _open_snapshot(keys, databases):
                tables = self._check(split_tables(keys, databases, report.note), databases)
                _lock_sources(keys, tables, databases)
                note_other_objects(keys, tables, databases, report.note)
                plan = plan_tables(keys, {table.name: table.job for table in tables})
                table_set.structures = sources = reflect_sources(tables, databases)
                tables = order_tables(tables, sources, databases)
                table_set.verbatim = find_verbatim(tables, sources, databases)
                self._run_all(_share_before_and_after(tables), report)
                plan.finish(report)
            if not report.written:
                _refuse_emptying_all(keys)
        return report

    def _check(self, by_table: dict[str, Keys], databases: Databases) -> list[TableJob]:
        tables = []
        for name, keys in by_table.items():
            with name_table_in_errors(name, len(by_table) > 1):
                tables.append(TableJob(name, keys, self.jobs.check(keys)))
        self.jobs.refuse_unread_keys()
        refuse_shared_targets(tables)
        refuse_own_source(tables, databases)
        require_exact_case(tables, databases)
        if self.require_empty:
            refuse_filled_targets(tables, databases)
        return tables

    def _run_all(self, tables: Sequence[TableJob], report: Report) -> None:
        progress, commit = self.jobs.service(Progress), self.jobs.service(Commit)
        table_set = self.jobs.service(TableSet)
        table_set.names = [table.name for table in tables]
        for number, table in enumerate(tables, 1):
            table_set.current = table.name
            progress.start_table(table.name, number, len(tables))
            started, earlier_targets = time.perf_counter(), len(commit.targets)
            with name_table_in_errors(table.name, len(tables) > 1):
                counts = self.delegate.run(table.keys)
            report.tables[table.name] = replace(
                counts,
                seconds=time.perf_counter() - started,
                targets=commit.targets[earlier_targets:] or [s.target for s in table.job.spitters],
                dry_run=report.dry_run,
            )


@contextmanager
def _open_snapshot(keys: Keys, databases: Databases) -> Iterator[None]:
    """Inside, the source database shows all its tables as they were at one moment."""
    if (address := find_address(keys, "input")) is None:
        yield
        return
    with databases.snapshot(address, is_written=_is_written(address, keys)):
        yield


def _lock_sources(keys: Keys, tables: Sequence[TableJob], databases: Databases) -> None:
    address = find_address(keys, "input")
    # The job's own statements might wait for the snapshot's locks, and so for ever.
    if address and not _is_written(address, keys):
        sources = (table.source for table in tables if "input.table" in table.keys)
        names = ((s.schema, s.name) for s in sources if s and s.address == address)
        databases.lock_tables(address, names)


def _is_written(address: Address, keys: Keys) -> bool:
    return any(find_address(keys, prefix) == address for prefix in output_prefixes(keys))


def _share_before_and_after(tables: Sequence[TableJob]) -> list[TableJob]:
    """Of the tables that share a `before` or an `after`, only the first or the last runs it."""
    keeper: dict[str, str] = {}
    for table in tables:
        for key in _shared_statements(table.keys):
            if key.endswith(".after") or key not in keeper:
                keeper[key] = table.name
    changed = []
    for table in tables:
        others = [key for key in _shared_statements(table.keys) if keeper[key] != table.name]
        keys = table.keys.changed(dict.fromkeys(others)) if others else table.keys
        changed.append(replace(table, keys=keys))
    return changed


def _shared_statements(keys: Keys) -> list[str]:
    stated = (f"{prefix}.{end}" for prefix in output_prefixes(keys) for end in ("before", "after"))
    return [key for key in stated if key in keys.optional]


def _refuse_emptying_all(keys: Keys) -> None:
    """One table of several may well be empty. If all are, the source is likely the wrong one."""
    for prefix in output_prefixes(keys):
        if replaces_unasked(keys, prefix):
            raise DataError(
                "there are no rows, so replacing would empty every table",
                f"If that is intended, set {prefix}.allow_empty=true",
            )


@contextmanager
def name_table_in_errors(name: str, is_needed: bool) -> Iterator[None]:
    try:
        yield
    except DonkeyError as error:
        first, *hints = error.args
        if is_needed and not re.match(rf"{re.escape(name)}\b", first):
            error.args = (f"table {name}: {first}", *hints)
        raise
