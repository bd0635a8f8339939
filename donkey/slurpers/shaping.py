"""What is done to any Slurper's rows: the row limit, names, nulls, types and where each is from."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError, DataError
from donkey.core.roles import Step
from donkey.core.schema import (
    NAMING,
    SOMETIMES_ABSENT,
    VALUELESS,
    Column,
    Schema,
    Spelling,
    cell,
    snake_case,
)
from donkey.core.services import Progress
from donkey.types import conversion_step, convert
from donkey.types.names import with_type
from donkey.types.number_grammar import FIXED_POINT, check_marks
from donkey.types.rounding import rounding_of
from donkey.types.zones import zone_of

NUMBER = re.compile(f"{FIXED_POINT}|NaN|-?Infinity")


def limit_rows(
    batches: Iterable[Batch | Callable[[], Batch]], limit: int, progress: Progress
) -> Iterator[Batch]:
    """The first `limit` rows, good or bad. What lies beyond them can't fail the job."""
    for item in batches if limit else ():
        batch = item if isinstance(item, Batch) else item()
        bad = batch.ledger.bad
        if len(batch) + len(bad) >= limit:
            last = sorted([*batch.ids.head(limit), *(row.id for row in bad)])[limit - 1]
            bad[:] = [row for row in bad if row.id <= last]
            progress.cut_short = True
            yield batch.slice(0, limit - len(bad))
            return
        limit -= len(batch) + len(bad)
        yield batch
    progress.cut_short |= not limit


@dataclass(frozen=True)
class SnakeNames:
    prefix: str

    def bind(self, schema: Schema) -> Step:
        old: dict[str, str] = {}
        for name in schema.names:
            if (twin := old.setdefault(snaked := snake_case(name), name)) != name:
                raise DataError(
                    f"{self.prefix}.names=snake turns both {twin} and {name} into {snaked}"
                )
        new = {name: changed for changed, name in old.items()}
        notes = {**schema.notes, NAMING: snake_case}
        notes[SOMETIMES_ABSENT] = frozenset(map(snake_case, notes.get(SOMETIMES_ABSENT, ())))
        notes[VALUELESS] = frozenset(
            tuple(map(snake_case, path)) for path in notes.get(VALUELESS, ())
        )
        return Step(
            Schema((replace(column, name=new[column.name]) for column in schema), notes),
            lambda batch: batch.with_rows(batch.rows.rename(new)),
            pure=True,
            needs=lambda wanted: frozenset(old[name] for name in wanted),
        )


@dataclass(frozen=True)
class Nulls:
    spellings: tuple[str, ...]

    def bind(self, schema: Schema) -> Step:
        nulled = [
            pl.when(~is_null).then(cell(column.name))
            for column in schema
            if (is_null := self._spells_null(column)) is not None
        ]
        return Step(
            schema,
            lambda batch: batch.with_rows(batch.rows.with_columns(nulled)),
            pure=True,
            needs=lambda wanted: wanted,
        )

    def _spells_null(self, column: Column) -> pl.Expr | None:
        """A format with types holds `-999` or `NaN` as a number, and JSON holds `NA` in quotes."""
        values = cell(column.name)
        numbers = [text for text in self.spellings if NUMBER.fullmatch(text)]
        if column.json:
            strings = [json.dumps(text, ensure_ascii=False) for text in self.spellings]
            return values.is_in([*strings, *numbers])
        if column.dtype == pl.String:
            return values.is_in(self.spellings)
        if not (numbers and column.dtype.is_numeric()):
            return None
        held, _ = convert(pl.Series(numbers), Column("_", untyped=True), Column("_", column.dtype))
        return values.is_in(held.drop_nulls().implode())


@dataclass(frozen=True)
class Provenance:
    source_column: str | None
    line_column: str | None
    folder: str
    """Left off a source's name, which then does not depend on where the job is started."""
    prefix: str

    def bind(self, schema: Schema) -> Step:
        asked = {
            "source_column": (self.source_column, pl.String()),
            "line_column": (self.line_column, pl.Int64()),
        }
        if self.source_column == self.line_column:
            raise ConfigError(f"{self.prefix}.source_column and line_column need a name each")
        for key, (name, _) in asked.items():
            if name and schema.find(name):
                raise ConfigError(f"{self.prefix}.{key}: there is already a column {name}")

        def apply(batch: Batch) -> Batch:
            sources, lines = batch.origin.locate(batch.ids)
            sources = sources.cast(pl.String).str.strip_prefix(self.folder)
            found = zip(asked.values(), (sources, lines), strict=True)
            added = [values.cast(dtype).alias(name) for (name, dtype), values in found if name]
            return batch.with_rows(batch.rows.hstack(added))

        columns = [Column(name, dtype) for name, dtype in asked.values() if name]
        return Step(
            Schema([*schema, *columns], schema.notes),
            apply,
            pure=True,
            needs=lambda wanted: wanted.intersection(schema.names),
        )


@dataclass(frozen=True)
class Types:
    types: Mapping[str, str]
    formats: Mapping[str, str]
    roundings: Mapping[str, str]
    spelling: Spelling

    def bind(self, schema: Schema) -> Step:
        check_marks(self.spelling)
        zone_of(self.spelling.timezone, f"{self.spelling.prefix}.timezone")
        prefix = self.spelling.prefix
        if schema.is_unknown:
            schema = schema.with_columns(map(schema.require, self.types))
        types = schema.by_column(self.types, f"{prefix}.type")
        formats = schema.by_column(self.formats, f"{prefix}.format")
        roundings = schema.by_column(self.roundings, f"{prefix}.round")

        def with_spelling(column: Column) -> Column:
            name = column.name
            spelling = replace(self.spelling, format=formats.get(name), round=roundings.get(name))
            rounding_of(spelling, self._key("round", name))
            return replace(column, spelling=spelling)

        schema = schema.with_columns(map(with_spelling, schema))
        targets = [
            with_type(column, types[column.name], self._key("type", column.name))
            for column in schema
            if column.name in types
        ]
        return conversion_step(schema, targets, unquote=True)

    def _key(self, option: str, column: str) -> str:
        return f"{self.spelling.prefix}.{option}.{column}"
