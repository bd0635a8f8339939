"""Taking only the rows beyond what the target table holds."""

import re
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.convert import convert
from donkey.core.errors import ConfigError, DataError, did_you_mean, shown
from donkey.core.report import Report
from donkey.core.run import Run
from donkey.core.schema import Column, Spelling
from donkey.core.stream import slurp
from donkey.core.text import as_text
from donkey.core.types import MOST_DIGITS, TIMESTAMP, type_name
from donkey.jobs.link import Link
from donkey.slurpers.sql import SqlSlurper
from donkey.spitters.table import TableSpitter
from donkey.sql.connection import connect
from donkey.sql.stored import meant

LAG = re.compile(r"(?P<amount>\d+(\.\d+)?) *(?P<unit>[a-z]*)")
UNITS = ("seconds", "minutes", "hours", "days", "weeks")
NUMBER = re.compile(r"-?\d+(\.\d+)?")
ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
ANY_NUMBER = pl.Decimal(MOST_DIGITS, 10)


@dataclass(frozen=True, kw_only=True)
class Incremental:
    """Loads only the rows beyond the target table's highest value, so there is no state to lose."""

    column: str
    """A column of both source and target that only rises, such as an id or a time of change."""
    lag: str | None = None
    """With `upsert`, reach this far back: a number, or for times `90s`, `15m`, `2h` or `1d`."""
    delegate: Link

    def __post_init__(self) -> None:
        found = LAG.fullmatch(self.lag.lower()) if self.lag else None
        if self.lag and not (found and _unit(found["unit"] or "s")):
            raise ConfigError(f"incremental.lag: {shown(self.lag)} is not like 100, 15m, 2h or 1d")

    def sample(self, keys: Keys) -> Keys:
        self._parts(keys)
        return keys

    def run(self, keys: Keys) -> Report:
        since: dict[str, object] = {"column": self.column}
        source, target = self._parts(keys)
        if source and target and (mark := self._mark(source, target)) is not None:
            mark = self._lagged(mark) if self.lag else mark
            since["value"] = as_text(mark)[0]
            since["type"] = type_name(Column(self.column, mark.dtype))
            since["inclusive"] = target.mode == "upsert"
        return self.delegate.run(keys.changed({f"input.since.{k}": v for k, v in since.items()}))

    def _parts(self, keys: Keys) -> tuple[SqlSlurper | None, TableSpitter | None]:
        """The source and the target. One whose keys are wrong is None: the job will say why."""
        config = Config(keys, Run(keys.name))
        output, *others = config.get("spitters", tuple[str, ...], ()) or ("output",)
        if "input.db.url" not in keys:
            raise ConfigError("incremental.column needs a database to read: input.db.url")
        if f"{output}.db.url" not in keys or f"{output}.table" not in keys:
            raise ConfigError(f"incremental.column needs {output}.db.url and {output}.table")
        if "input.max_rows" in keys:
            raise ConfigError(
                "incremental.column can't go with input.max_rows",
                "The mark could pass rows that were not read.",
            )
        for prefix in (output, *others):
            if (mode := config.get(f"{prefix}.mode", str, "").lower()) in ("replace", "changes"):
                raise ConfigError(
                    f"incremental.column can't go with {prefix}.mode={mode}",
                    "Only the new rows are read. Use append or upsert.",
                )
        target = config.fill(TableSpitter, output)
        if self.lag and target and target.mode != "upsert":
            raise ConfigError(
                f"incremental.lag needs {output}.mode=upsert", "Rows would be added twice."
            )
        for prefix in others if target and target.mode == "upsert" else ():
            is_table = f"{prefix}.db.url" in keys and f"{prefix}.table" in keys
            if is_table and config.get(f"{prefix}.mode", str, "").lower() != "upsert":
                raise ConfigError(
                    f"incremental.column needs {prefix}.mode=upsert, as {output} has",
                    "Rows that tie with the mark are read again, and would be added twice.",
                )
        return config.fill(SqlSlurper, "input"), target

    def _mark(self, source: SqlSlurper, target: TableSpitter) -> pl.Series | None:
        """The highest value in the target, as the type by which it is to be compared."""
        if (values := self._values(target)) is None:
            return None
        highest = _highest(
            SqlSlurper(db=target.db, sql=values[1], max_rows=1, prefix=target.prefix)
        )
        if highest is None:
            return None
        if highest.dtype != pl.String:
            return highest.cast(pl.Int64) if highest.dtype.is_integer() else highest
        # Text sorts 9 after 10, so what the text spells decides.
        dtype = self._source_type(source)
        if dtype == pl.String and NUMBER.fullmatch(highest[0]):
            dtype = ANY_NUMBER
        elif dtype == pl.String and ISO_MOMENT.fullmatch(highest[0]):
            dtype = TIMESTAMP
        if dtype.is_numeric():
            with suppress(_Unfit):
                return _highest(
                    SqlSlurper(db=target.db, sql=values[0], prefix=target.prefix), dtype
                )
        with suppress(_Unfit):
            return _as(highest, dtype if dtype.is_temporal() else pl.String(), source.timezone)
        return highest

    def _values(self, target: TableSpitter) -> tuple[str, str] | None:
        """Queries for the column's values, in no order and highest first. None: no table yet."""
        address = target.db.address(target.prefix)
        with closing(connect(address)) as connection, connection.faults("incremental.column"):
            table = connection.find(*target.split_table())
            stored = connection.reflect(table) if table else None
        name = meant(self.column, stored.columns) if stored else self.column
        if stored and name is None:
            raise ConfigError(
                f"incremental.column: the table {target.table} has no column {self.column}",
                did_you_mean(self.column, stored.columns),
            )
        assert name
        will_be_key = len(target.keys) == 1 and meant(name, target.keys)
        if target.mode == "append" and not (stored.is_unique([name]) if stored else will_be_key):
            key = target.prefix
            raise ConfigError(
                f"incremental.column: {self.column} is not unique in {target.table},"
                " so rows that tie with the mark would be lost",
                f"Set {key}.mode=upsert and {key}.keys, or "
                + ("add a unique key." if stored else f"make it the key: {key}.keys={name}"),
            )
        if table is None:
            return None
        cell = connection.dialect.quoted(name)
        rows = f"from {connection.dialect.qualified(table)} where {cell} is not null"
        return (
            f"select {cell} {rows}",
            f"select {cell} {rows} and {cell} = (select max({cell}) {rows})",
        )

    def _source_type(self, source: SqlSlurper) -> pl.DataType:
        with slurp(replace(source, max_rows=0)) as stream:
            return stream.schema.require(self.column, "incremental.column").dtype

    def _lagged(self, mark: pl.Series) -> pl.Series:
        found = LAG.fullmatch((self.lag or "").lower())
        assert found
        amount, unit = Decimal(found["amount"]), found["unit"]
        value: Any = mark[0]
        if mark.dtype.is_numeric() and not unit:
            lowered = type(value)(Decimal(value) - amount)
            return pl.Series([lowered], dtype=pl.Int64 if mark.dtype.is_integer() else mark.dtype)
        if mark.dtype in (pl.Date, pl.Datetime):
            span = timedelta(
                **{_unit(unit or ("d" if mark.dtype == pl.Date else "s")): float(amount)}
            )
            return (
                (mark.cast(pl.Datetime) - span).cast(pl.Date)
                if mark.dtype == pl.Date
                else mark - span
            )
        raise ConfigError(f"incremental.lag: {self.lag} can't be taken from {shown(value)}")


class _Unfit(DataError):
    """The target holds text that is not of the type tried."""


def _unit(stated: str) -> str:
    """The unit that a word such as `h`, `min` or `days` means, if any."""
    return next((unit for unit in UNITS if unit.startswith(stated)), "")


def _as(values: pl.Series, dtype: pl.DataType, zone: str = "UTC") -> pl.Series:
    held = Column("mark", values.dtype, spelling=Spelling(timezone=zone))
    converted, faults = convert(values, held, Column("mark", dtype))
    if faults:
        raise _Unfit
    return converted


def _highest(slurper: SqlSlurper, dtype: pl.DataType | None = None) -> pl.Series | None:
    with slurp(slurper) as stream:
        columns = (batch.rows.to_series() for batch in stream)
        tops = [_as(values, dtype or values.dtype).top_k(1) for values in columns]
    return pl.concat(tops).top_k(1) if tops else None
