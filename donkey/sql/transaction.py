"""The one transaction that a run has on a database."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from donkey.core.commit import Commit, Turn
from donkey.core.errors import CommitError, ConfigError, DataError, PassingError
from donkey.core.report import Report, format_count
from donkey.core.schema import Column
from donkey.sql.address import Address
from donkey.sql.bulk.loader import loader_for
from donkey.sql.connection import Cause, connect
from donkey.sql.dialects import Table
from donkey.sql.emptying import emptier_for
from donkey.sql.foreign_keys import TableId, foreign_keys_for
from donkey.sql.new_tables import NewTables, new_tables_for
from donkey.sql.schema_editor import schema_editor_for
from donkey.sql.statements import read_statements
from donkey.sql.structure.model import Structure
from donkey.sql.table_set import PlannedLoad
from donkey.sql.waiting_rows import WaitingRows


class Transaction:
    """A dry run rolls it back, and sends it nothing once a rollback might leave a trace."""

    def __init__(self, address: Address, commit: Commit, report: Report) -> None:
        self.connection = connect(address, "rehearse" if commit.dry_run else "write")
        self.loader = loader_for(self.connection)
        self.editor = schema_editor_for(self.loader)
        self._planned: list[Table] = []
        self._openings: list[Callable[[], None]] = []
        self.clearings: list[Callable[[], None]] = []
        self._commit, self.report, self.cleanup = commit, report, commit.cleanup
        self.foreign_keys = foreign_keys_for(self.connection)
        self.waiting = WaitingRows(self.loader, self.foreign_keys, commit.cleanup)
        self.late_checks: list[Callable[[], None]] = []
        """Each names a row that breaks a foreign key which waits for the commit, if one does."""
        self.new_tables: NewTables | None = None
        self.placed: list[tuple[str, Table, Sequence[Column]]] = []
        """The tables that were there already, with their sources' names and columns."""
        self.cleared: set[TableId] = set()
        """The tables that `plan` has emptied, or will."""
        self.dry_run = commit.dry_run
        self._ended = False
        self.is_unused = True
        self.has_started = False
        self.live = True
        """Whether rows and statements are sent."""
        commit.cleanup.callback(self.abort)

    def add_target(self, name: str) -> None:
        self.is_unused = False
        self._commit.targets.append(name)
        self._commit.enlist(Turn.DATABASE, name, self)

    def plan(self, loads: Sequence[PlannedLoad]) -> dict[str, list[str]]:
        """Before a job of several tables. For those that exist, returns which come before them."""
        keys, find = self.foreign_keys, self.connection.catalog.find
        replaced = [load for load in loads if load.mode == "replace"]
        with self.connection.translate_errors():
            if replaced and self.is_unused:
                self.loader.isolate_replace()
            elif self.is_unused and any(load.may_add_columns for load in loads):
                self.editor.expect_new_columns()
            found = {load.name: find(load.table.schema, load.table.name) for load in loads}
            existing = {name: table for name, table in found.items() if table}
            missing = [load.table for load in loads if load.name not in existing]
            keys.read_all(list(existing.values()))
            self._planned = [*missing, *existing.values()]
        for table in missing:
            self.loader.dialect.check_names(table)
        self.waiting.to_come = {load.name: keys.identify(load.table) for load in loads}
        whole = [load.name for load in replaced if not load.table.slice]
        if emptied := [existing[name] for name in whole if name in existing]:
            self.cleared = set(map(keys.identify, emptied))
            self.clearings.append(partial(self.clear, emptied, replaced[0].prefix))
        names = {identity: name for name, identity in self.waiting.to_come.items()}
        return {
            name: [names[parent] for parent in keys.parents(table) if parent in names]
            for name, table in existing.items()
        }

    def open_new_tables(self, sources: Structure) -> NewTables:
        self.new_tables = self.new_tables or new_tables_for(self, sources, self._planned)
        self._place_tables(self.new_tables)
        return self.new_tables

    def _place_tables(self, new_tables: NewTables) -> None:
        while self.placed:
            new_tables.place(*self.placed.pop())

    def open_second(self, table: Table) -> "Transaction":
        """Another connection, for making tables where that would commit this one's rows."""
        self.editor.refuse_creation(table)
        address = replace(self.connection.address, lent=None)
        if address.has_one_connection:
            raise ConfigError(
                f"there is no table {table.name}, and making it takes a second connection",
                "Make the table first, or use an Engine whose pool has several.",
            )
        return SecondTransaction(address, self._commit, self)

    def clear(self, tables: Sequence[Table], prefix: str) -> None:
        """Empty tables or, in a dry run that sends nothing, see whether that would be refused."""
        try:
            with self.connection.translate_errors(f"{prefix}.mode=replace"):
                self._clear(tables)
        except (ConfigError, DataError) as error:
            error.add_hint(f"{prefix}.mode=upsert keeps the rows that other tables refer to.")
            raise

    def _clear(self, tables: Sequence[Table]) -> None:
        emptier = emptier_for(self.loader, self.foreign_keys)
        if not self.live:
            for table in tables:
                if self.connection.catalog.find(table.schema, table.name):
                    emptier.refuse_cascades(table, tables if len(tables) > 1 else ())
            return
        emptier.clear(tables)
        for table in tables:
            if kept := emptier.count_undeleted(table):
                self.report.note(
                    f"a trigger or a policy of {table.name}"
                    f" kept {format_count(kept, 'row')} from being deleted"
                )

    def stop_if_dry_run(self) -> None:
        """Send no more. Call it where a rollback would not undo all of what is to come."""
        if self.dry_run:
            self.live = False
            self.report.note("the database's own checks were not tried")

    def check_statements(self, statements: Sequence[str], key: str) -> None:
        """Before a user's statements, which may do anything."""
        with self.connection.translate_errors(key):
            for statement in statements:
                self.loader.check_statement(statement, key)
        if statements and not self.loader.undoes_everything:
            self.stop_if_dry_run()

    def run_before(self, before: str | None, after: str | None, prefix: str) -> Callable[[], None]:
        """Run the statements of `before`, and return what runs those of `after`.

        Where making a table would commit them, the first wait until all tables are made.
        """
        opening = self._plan_statements(before, f"{prefix}.before")
        closing = self._plan_statements(after, f"{prefix}.after")
        if self.connection.dialect.transactional_ddl:
            opening()
        else:
            self._openings.append(opening)
        return closing

    def _plan_statements(self, sql: str | None, key: str) -> Callable[[], None]:
        statements = read_statements(sql or "", key, self.connection.dialect)
        self.check_statements(statements, key)

        def step() -> None:
            with self.connection.translate_errors(key):
                for statement in statements if self.live else ():
                    self.connection.execute(statement)
                    self.connection.catalog.forget()

        return step

    def start(self) -> None:
        """Before the first row, once every Spitter is open. A later table is emptied first."""
        waiting = [*self._openings, *reversed(self.clearings)]
        self._openings, self.clearings, self.has_started = [], [], True
        for step in waiting:
            step()

    def prepare(self) -> None:
        with self.connection.translate_errors():
            if self.live:
                self._check_deferred()
            if self.new_tables:
                self._place_tables(self.new_tables)
                self.new_tables.finish()

    def _check_deferred(self) -> None:
        try:
            with self.connection.translate_errors():
                if not self.foreign_keys.check_deferred():
                    self._run_late_checks()
        except DataError as error:
            if isinstance(error.__cause__, self.connection.errors):
                self._run_late_checks()
            raise

    def _run_late_checks(self) -> None:
        for check in self.late_checks:
            check()

    def commit(self) -> None:
        if self._ended:
            return
        try:
            with self.connection.translate_errors("commit"):
                self.connection.commit()
        except PassingError as error:
            if self.connection.diagnose(error.__cause__ or error)[0] is not Cause.CONNECTION:
                raise
            self._end()
            raise CommitError(
                *error.args, "The commit may have gone through: look before you run this again."
            ) from error
        self._end()
        if self.new_tables:
            self.new_tables.publish()

    def abort(self) -> None:
        if not self._ended:
            self._end()
            self.editor.undo()

    def _end(self) -> None:
        self._ended = True
        self.connection.close()


class SecondTransaction(Transaction):
    """The first one has it committed, when its own commit has gone through."""

    def __init__(self, address: Address, commit: Commit, first: Transaction) -> None:
        super().__init__(address, commit, first.report)
        self._first = first

    def add_target(self, name: str) -> None:
        self._first.add_target(name)

    def start(self) -> None:
        self._first.start()

    def abort(self) -> None:
        self._first.abort()  # Its locks would keep the new tables from being dropped.
        super().abort()
