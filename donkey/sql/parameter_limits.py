"""Refusing a statement's parameter that the column which it goes into would round or cut."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from donkey.core.batch import Fault
from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.sql.bulk.loader import Loader
from donkey.sql.column_limits import ColumnConversion
from donkey.sql.stored import TIME_OF_DAY, TWELVE_AM, StoredColumn
from donkey.types.names import DATETIME
from donkey.types.number_grammar import NUMBER
from donkey.types.reader import null_unless
from donkey.types.text import as_text

PARAMETER = "donkey_parameter_"
SQLGLOT_DIALECTS = {"postgresql": "postgres", "mssql": "tsql", "ansi": None}
# sqlglot stumbles over these, which don't change where a value goes.
MODIFIERS = re.compile(
    r"(?i)\b(low_priority|high_priority|overriding\s+system\s+value|(?<=update\s)ignore)\b"
)
OFFSET = r":\d\d(\.\d+)?\s*[+-][0:]*[1-9]"
HINT = "If that is intended, round or cast it in the statement."


class ParameterCheck:
    """The database still reads the parameter, so a spelling that we don't know passes."""

    def __init__(self, loader: Loader, name: str, stored: StoredColumn) -> None:
        dtype = stored.column.dtype if stored.column else pl.String()
        self._name, self._holds_numbers = name, stored.numeric or dtype.is_numeric()
        self._holds_dates = dtype == pl.Date
        # Whatever its column declares, SQLite keeps a 64-bit integer, a double or the text.
        self._is_sqlite = loader.dialect.name == "sqlite"
        if self._is_sqlite:
            double = Column(name, pl.Float64()) if self._holds_numbers else None
            stored = StoredColumn(double, stored.declared)
        elif not self._holds_numbers:
            stored = _limit_text(stored, dtype)
        self._convert = ColumnConversion(Column(name, untyped=True), stored, loader.encode)

    def find_faults(self, values: pl.Series) -> dict[int, Fault]:
        if values.dtype in (pl.Binary, pl.Boolean):
            return {}
        texts = as_text(values)
        if self._holds_numbers:
            texts = null_unless(texts, texts.str.contains(rf"^\s*{NUMBER}\s*$"))
            if self._is_sqlite:
                texts = null_unless(texts, texts.cast(pl.Int64, strict=False).is_null())
        elif self._holds_dates:
            texts = null_unless(texts, ~texts.str.contains(TWELVE_AM))
        faults = self._convert(texts.alias(self._name)).faults
        return {at: replace(fault, hint=HINT) for at, fault in faults.items()}


def _limit_text(stored: StoredColumn, dtype: pl.DataType) -> StoredColumn:
    """The limits of a column that holds no numbers, such that they apply to unconverted text."""
    refused = dict(stored.refused)
    if stored.second_digits is not None:
        refused[rf":\d\d\.\d{{{stored.second_digits}}}\d*[1-9]"] = "would be rounded"
    if dtype == pl.Date:
        refused[TIME_OF_DAY] = "would lose its time of day"
    if dtype in (DATETIME, pl.Time):
        refused[OFFSET] = "would lose its offset"
    return replace(stored, column=None, second_digits=None, exact_bytes=None, refused=refused)


def plan_checks(loader: Loader, between: Sequence[str]) -> Iterator[tuple[int, ParameterCheck]]:
    """By position, for a statement with a parameter between each two of these pieces of SQL."""
    sql = between[0] + "".join(f" {PARAMETER}{at} {sql}" for at, sql in enumerate(between[1:]))
    for write in _parse_writes(sql, loader.dialect.name):
        target, table = write.this.find(exp.Table), None
        with suppress(ConfigError):  # The database will say what is wrong with the name.
            table = target and loader.connection.catalog.find(target.db or None, target.name)
        if not table:
            continue
        stored = loader.reflect(table)
        visible = [name for name, column in stored.columns.items() if not column.is_hidden]
        for name, value in _list_assignments(write, target, visible):
            value = value.unalias().unnest()
            is_parameter = isinstance(value, exp.Column) and value.name.startswith(PARAMETER)
            if is_parameter and (found := stored.find(name)):
                at = int(value.name.removeprefix(PARAMETER))
                yield at, ParameterCheck(loader, found, stored.columns[found])


def _parse_writes(sql: str, dialect_name: str) -> list[exp.Insert | exp.Update]:
    """Empty where sqlglot can't parse the statement."""
    dialect = SQLGLOT_DIALECTS.get(dialect_name, dialect_name)
    sql = re.sub(r"(?i)^replace\b", "insert", MODIFIERS.sub("", sql))
    if re.match(r"(?i)(insert|update|with)\b", sql):
        with suppress(sqlglot.errors.SqlglotError):
            tree = sqlglot.parse_one(sql, read=dialect)
            # Elsewhere the catalog finds a name in any letter case.
            tree = normalize_identifiers(tree, dialect) if dialect == "postgres" else tree
            return [n for n in tree.walk() if isinstance(n, exp.Insert | exp.Update) and n.this]
    return []


def _list_assignments(
    write: exp.Insert | exp.Update, target: exp.Table, columns: Sequence[str]
) -> Iterator[tuple[str, exp.Expr]]:
    """Each column of the target that is given a value, and that value."""
    changes = write.expressions
    if isinstance(write, exp.Insert):
        listed = [name.name for name in write.this.expressions] or target.alias_column_names
        source = write.expression and write.expression.unnest()
        rows = source.expressions if isinstance(source, exp.Values) else [source]
        for row in rows:
            if isinstance(row, exp.Tuple | exp.Select) and not row.is_star:
                yield from zip(listed or columns, row.expressions, strict=False)
        changes = conflict.expressions if (conflict := write.args.get("conflict")) else []
    for change in changes:
        is_column = isinstance(change, exp.EQ) and isinstance(change.this, exp.Column)
        if is_column and change.this.table in ("", target.alias_or_name):
            yield change.this.name, change.expression
