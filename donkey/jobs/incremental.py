"""Taking only the rows beyond what the target table holds."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import MAX_PREC, Context, Decimal
from typing import Any

import polars as pl

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, quote_value
from donkey.core.report import Report
from donkey.core.schema import Column
from donkey.jobs.link import Jobs, Link
from donkey.jobs.watermark import find_watermark
from donkey.rejects import keeping_rejects
from donkey.slurpers.sql import SqlSlurper
from donkey.spitters.table import TableSpitter
from donkey.sql.service import Databases
from donkey.types.names import type_name
from donkey.types.number_grammar import UNSIGNED
from donkey.types.text import as_text

LAG = re.compile(rf"(?P<amount>{UNSIGNED}) *(?P<unit>[a-z]*)")
UNITS = ("seconds", "minutes", "hours", "days", "weeks")


@dataclass(frozen=True, kw_only=True)
class Incremental(Link):
    """Loads only the rows above the highest value in the target table. It needs no state file."""

    column: str | None = None
    """A column in both source and target that only increases, such as an id or an update time."""
    lag: str | None = None
    """With `upsert`, also reread this much: a number, or for times `90s`, `15m`, `2h` or `1d`."""
    jobs: Jobs | None = None
    delegate: Link

    def __post_init__(self) -> None:
        if self.lag:
            _parse_lag(self.lag)

    def sample(self, keys: Keys) -> Keys:
        if (own := self._with_table_keys(keys)).column:
            own._parts(keys)
        elif own.lag and "incremental.lag" not in keys.optional:
            raise ConfigError("incremental.column is missing")
        return keys

    def run(self, keys: Keys) -> Report:
        own = self._with_table_keys(keys)
        return own._load(own.column, keys) if own.column else self.delegate.run(keys)

    def _with_table_keys(self, keys: Keys) -> "Incremental":
        """Each table of a job may have these keys for itself."""
        stated = {key: keys[f"incremental.{key}"] for key in keys.under("incremental")}
        return replace(
            self, column=stated.get("column", self.column), lag=stated.get("lag", self.lag)
        )

    def _load(self, column: str, keys: Keys) -> Report:
        since: dict[str, object] = {"column": column}
        source, target = self._parts(keys)
        if source and target and (watermark := find_watermark(column, source, target)) is not None:
            watermark = _subtract_lag(watermark, self.lag) if self.lag else watermark
            since["value"] = as_text(watermark)[0]
            since["type"] = type_name(Column(column, watermark.dtype))
            since["inclusive"] = target.mode == "upsert"
        keys = keys.changed({f"input.since.{k}": v for k, v in since.items()})
        return self.delegate.run(keeping_rejects(keys))

    def _parts(self, keys: Keys) -> tuple[SqlSlurper | None, TableSpitter | None]:
        """The source and the target. One whose keys are wrong is None: the job will say why."""
        config = Config(keys)
        output, *others = config.get("spitters", tuple[str, ...], ()) or ("output",)
        if "input.db.url" not in keys:
            raise ConfigError("incremental.column needs a database to read: input.db.url")
        if f"{output}.db.url" not in keys or f"{output}.table" not in keys:
            raise ConfigError(f"incremental.column needs {output}.db.url and {output}.table")
        if "input.max_rows" in keys:
            raise ConfigError(
                "incremental.column can't go with input.max_rows",
                "The watermark could pass rows that were not read.",
            )
        for prefix in (output, *others):
            if (mode := config.get(f"{prefix}.mode", str, "").lower()) in ("replace", "changes"):
                raise ConfigError(
                    f"incremental.column can't go with {prefix}.mode={mode}",
                    "Only the new rows are read. Use append or upsert.",
                )
        databases = self.jobs.service(Databases) if self.jobs else Databases()
        target = config.fill(TableSpitter, output, databases=databases)
        if self.lag and target and target.mode != "upsert":
            raise ConfigError(
                f"incremental.lag needs {output}.mode=upsert", "Rows would be added twice."
            )
        for prefix in others if target and target.mode == "upsert" else ():
            is_table = f"{prefix}.db.url" in keys and f"{prefix}.table" in keys
            if is_table and config.get(f"{prefix}.mode", str, "").lower() != "upsert":
                raise ConfigError(
                    f"incremental.column needs {prefix}.mode=upsert, as {output} has",
                    "Rows that tie with the watermark are read again, and would be added twice.",
                )
        return config.fill(SqlSlurper, "input", databases=databases), target


def _parse_lag(lag: str) -> tuple[Decimal, str]:
    """The unit that a word such as `h`, `min` or `days` means. It is empty if none is stated."""
    if found := LAG.fullmatch(lag.lower()):
        for unit in ("", *UNITS):
            if unit.startswith(found["unit"]):
                return Decimal(found["amount"]), unit
    raise ConfigError(f"incremental.lag: {quote_value(lag)} is not like 100, 15m, 2h or 1d")


def _subtract_lag(watermark: pl.Series, lag: str) -> pl.Series:
    amount, unit = _parse_lag(lag)
    value: Any = watermark[0]
    with suppress(OverflowError, TypeError, RuntimeError):  # The type can't hold the result.
        if watermark.dtype.is_numeric() and not unit:
            lower = Context(MAX_PREC).subtract(Decimal(value), amount)
            return pl.Series([type(value)(lower)], dtype=watermark.dtype)
        if watermark.dtype == pl.Date:
            span = timedelta(**{unit or "days": float(amount)})
            return (watermark.cast(pl.Datetime) - span).cast(pl.Date)
        if watermark.dtype == pl.Datetime:
            return watermark - timedelta(**{unit or "seconds": float(amount)})
    raise ConfigError(f"incremental.lag: {lag} can't be taken from {quote_value(value)}")
