"""Converting values, or the columns of a batch."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.roles import Step
from donkey.core.schema import Column, Schema, unnamed
from donkey.types.reader import Converted, moved

STACKED_VALUES = 50_000


class Conversion:
    """From `source`, as its `spelling` spells it, to the type and name of `target`.

    Make it once, before the rows: a wrong format, or a pair of types with no way between them, is
    a ConfigError. It may be called on several threads.

    A `json` column becomes text as it is; with `unquote`, its strings lose their quotes.
    """

    def __init__(self, source: Column, target: Column, *, unquote: bool = False) -> None:
        # A job that converts nothing is spared the import of every reader.
        from donkey.types.ways import way_between

        self.source, self.target = source, target
        self._way = way_between(source, target, unquote)
        self._is_nested = target.dtype.is_nested()
        self._unquote = unquote

    @cached_property
    def likeness(self) -> Hashable:
        """Equal for conversions that do the same work on different columns."""
        return replace(self.source, name=""), replace(self.target, name=""), self._unquote

    def __call__(self, values: pl.Series) -> Converted:
        if values.null_count() == len(values):
            nulls = pl.Series(self.target.name, dtype=self.target.dtype).clear(len(values))
            return Converted(nulls, {})
        converted, faults = self._way(values if self._is_nested else unnamed(values))
        return Converted(converted.alias(self.target.name), faults)


def convert(values: pl.Series, source: Column, target: Column) -> Converted:
    """Convert once. For a stream of batches, keep a `Conversion`."""
    return Conversion(source, target)(values)


def convert_batch(batch: Batch, conversions: Sequence[Conversion]) -> Batch:
    """Set or add each target column, and reject each row for the first of its faults."""
    if not conversions:
        return batch
    columns = batch.rows.to_dict()
    alike: dict[Hashable, list[Conversion]] = {}
    for each in conversions:
        alike.setdefault((each.likeness, columns[each.source.name].dtype), []).append(each)
    done: dict[Conversion, Converted] = {}
    together = max(STACKED_VALUES // max(len(batch), 1), 1)
    for group in alike.values():
        for start in range(0, len(group), together):
            some = group[start : start + together]
            done |= zip(some, _stacked(some, [columns[c.source.name] for c in some]), strict=True)
    faults: dict[int, Fault] = {}
    for each in reversed(conversions):
        faults |= done[each].faults
    columns |= {each.target.name: done[each].values for each in conversions}
    return batch.with_rows(pl.DataFrame(columns)).reject(faults)


def _stacked(alike: list[Conversion], columns: list[pl.Series]) -> list[Converted]:
    """Short columns are converted as one, since each call to Polars has a fixed cost."""
    if len(alike) == 1:
        return [alike[0](columns[0])]
    values, faults = alike[0](pl.concat(columns, rechunk=True))
    height = len(columns[0])
    done = [
        Converted(values.slice(n * height, height).alias(conversion.target.name), {})
        for n, conversion in enumerate(alike)
    ]
    bad: dict[int, list[int]] = {}
    for at in faults:
        bad.setdefault(at // height, []).append(at % height)
    for n, places in bad.items():
        # A fault must name its own column and keys.
        rows = pl.Series(places, dtype=pl.UInt32)
        done[n].faults.update(moved(alike[n](columns[n].gather(rows)).faults, rows))
    return done


def converting(schema: Schema, targets: Sequence[Column], *, unquote: bool = False) -> Step:
    """A step that gives the columns of these names these types, and checks them even if unused."""
    sources = {column.name: column for column in schema}
    conversions = [Conversion(sources[target.name], target, unquote=unquote) for target in targets]
    return Step(
        schema.with_columns(targets),
        lambda batch: convert_batch(batch, conversions),
        pure=True,
        needs=lambda wanted: wanted.union(target.name for target in targets),
    )
