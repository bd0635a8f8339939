"""Running a statement for each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError
from donkey.core.fields import Prefix, Sql, Template
from donkey.core.roles import Spitter
from donkey.core.schema import Schema, cell
from donkey.core.services import injected
from donkey.files.services import OutputFiles
from donkey.rejects import Rejects
from donkey.spitters.database_writer import DatabaseWriter
from donkey.sql.address import Db
from donkey.sql.dialects import Dialect
from donkey.sql.parameter_limits import ParameterCheck, plan_checks
from donkey.sql.service import Databases
from donkey.sql.statements import read_statements
from donkey.sql.transaction import Transaction
from donkey.templates.sql_places import Quoted, sql_places
from donkey.templates.tokens import HOLE, Token, parse_tokens, refuse_tokens, tokens_in
from donkey.types.text import text_of

TYPED_LITERAL = re.compile(r"(date|time|timestamp|interval)\s*'", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class StatementSpitter(Spitter):
    """Runs SQL for each row, with its tokens bound as parameters, all in one transaction."""

    db: Db
    """The database."""
    template: Template
    """One statement or several. `'@NAME@'` and `@NAME@` are both parameters."""
    before: Sql | None = None
    """SQL to run before the rows are written, in the same transaction."""
    after: Sql | None = None
    """SQL to run after the rows are written, in the same transaction."""
    prefix: Prefix = "output"
    databases: Databases = injected(Databases)
    output_files: OutputFiles = injected(OutputFiles)
    rejects: Rejects = injected(Rejects)

    def __post_init__(self) -> None:
        self.db.address(self.prefix)
        refuse_tokens(self.before, f"{self.prefix}.before")
        refuse_tokens(self.after, f"{self.prefix}.after")

    @property
    def target(self) -> str:
        return str(self.db.address(self.prefix))

    def stand_in(self) -> Spitter:
        """A Spitter that shows what would run, with no connection."""
        from donkey.spitters.file import FileSpitter

        dialect = self.db.address(self.prefix).dialect_name
        return FileSpitter(
            filename=Path("-"),
            template=self.template,
            dialect=dialect,
            prefix=self.prefix,
            output_files=self.output_files,
        )

    def open(self, schema: Schema) -> "StatementWriter":
        key = f"{self.prefix}.template"
        parts = parse_tokens(self.template, schema, key)
        transaction = self.databases.transaction(self.db.address(self.prefix))
        dialect = transaction.connection.dialect
        sql = ""
        parameters: list[pl.Expr] = []
        for place in sql_places(parts, dialect, key):
            if isinstance(place, str):
                sql += place
            elif isinstance(place, Quoted) and place.kind == "comment":
                sql += " \n"
            else:
                sql += _format_placeholder(place, dialect, key)
                parameters.append(_select_value(place).alias(str(len(parameters))))
        statements = read_statements(sql, key, dialect)
        if not statements:
            raise ConfigError(f"{key} holds no statement")
        writer = StatementWriter(self, transaction, statements, parameters)
        writer.needs = frozenset(token.column.name for token in tokens_in(parts))
        return writer


class StatementWriter(DatabaseWriter):
    def __init__(
        self,
        spitter: StatementSpitter,
        transaction: Transaction,
        statements: Sequence[str],
        parameters: Sequence[pl.Expr],
    ) -> None:
        self._parameters, key = parameters, f"{spitter.prefix}.template"
        self._after = transaction.run_before(spitter.before, spitter.after, spitter.prefix)
        super().__init__(transaction, spitter.rejects, spitter.target, key)
        transaction.check_statements(statements, key)
        self._statements: list[tuple[str, slice]] = []
        """Each with the places of its own parameters."""
        self._checks: list[tuple[int, ParameterCheck]] = []
        first = 0
        with self.connection.translate_errors(key):
            for between in (statement.split(HOLE) for statement in statements):
                last = first + len(between) - 1
                self._statements.append((self.loader.add_placeholders(between), slice(first, last)))
                self._checks += [(first + at, c) for at, c in plan_checks(self.loader, between)]
                first = last

    def encode(self, batch: Batch) -> Batch:
        values = list(map(self.loader.encode_parameters, batch.rows.select(self._parameters)))
        faults: dict[int, Fault] = {}
        for at, check in self._checks:
            faults = check.find_faults(values[at]) | faults
        # The ids keep the rows apart where there are no parameters.
        return batch.with_rows(pl.DataFrame([*values, batch.ids.alias("id")])).reject(faults)

    def send(self, rows: pl.DataFrame) -> None:
        *columns, ids = (column.to_list() for column in rows)
        values = zip(*columns, strict=True) if columns else [()] * len(ids)
        if len(self._statements) == 1:
            self.loader.execute_each(self._statements[0][0], values)
        else:
            self.loader.execute_in_turn(
                (sql, row[cells]) for row in values for sql, cells in self._statements
            )

    def prepare(self) -> None:
        super().prepare()
        self._after()


def _format_placeholder(place: Token | Quoted, dialect: Dialect, key: str) -> str:
    if isinstance(place, Token):
        return HOLE
    if place.kind == "string" and place.opening.lower() in ("'", '"', "n'", "e'"):
        return HOLE
    if typed := TYPED_LITERAL.fullmatch(place.opening):
        kind = typed[1].lower()
        kind = "datetime(6)" if (dialect.name, kind) == ("mysql", "timestamp") else kind
        return HOLE if dialect.name == "sqlite" else f"cast({HOLE} as {kind})"
    raise ConfigError(
        f"{key}: a token in {place.opening}…{place.closing} can't be bound as a parameter",
        "Only values can be. Write the statements to a .sql file instead.",
    )


def _select_value(place: Token | Quoted) -> pl.Expr:
    token = place if isinstance(place, Token) else place.only_token
    if token and (token is place or token.column.dtype in (pl.Binary, pl.Datetime, pl.Boolean)):
        return cell(token.column.name)
    if token:
        return text_of(token.column)
    assert isinstance(place, Quoted)
    pieces = (pl.lit(p) if isinstance(p, str) else text_of(p.column) for p in place.parts)
    return pl.concat_str(pieces, ignore_nulls=True)
