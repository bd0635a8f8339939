"""The second source of a lookup or a diff."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError
from donkey.core.roles import EQUALITIES, Equalities, Slurper, Step
from donkey.core.schema import Column, Schema
from donkey.core.services import Progress
from donkey.core.stream import Stream, slurp
from donkey.joining.common_types import convert_columns
from donkey.joining.keys import any_null
from donkey.types import Conversion


class OtherSide:
    def __init__(self, stream: Stream, name: str) -> None:
        self.schema = stream.schema
        self.equalities: Equalities | None = stream.schema.notes.get(EQUALITIES)
        self.is_limited = stream.source.is_limited
        self.name = name
        self._stream = stream

    def require(self, name: str, asked_by: str) -> Column:
        try:
            return self.schema.require(name)
        except ConfigError as error:
            raise ColumnError(
                f"{asked_by}: in {self.name}, {error.args[0]}", *error.args[1:]
            ) from None

    def read_batches(
        self,
        columns: Mapping[str, Conversion],
        keys: Sequence[str],
        *,
        skip_null_keys: bool = False,
    ) -> Iterator[Batch]:
        """All the rows, with these columns under these names. Any bad row is an error."""
        self._stream.through(_ConvertColumns(columns, keys, skip_null_keys))
        return iter(self._stream)


@contextmanager
def open_other_side(slurper: Slurper, progress: Progress, prefix: str) -> Iterator[OtherSide]:
    cut_short = progress.cut_short
    with slurp(slurper) as stream:
        yield OtherSide(stream, stream.source.name or prefix)
    if stream.source.is_limited:  # That says nothing about the job's own input.
        progress.cut_short = cut_short


@dataclass(frozen=True)
class _ConvertColumns:
    columns: Mapping[str, Conversion]
    keys: Sequence[str]
    skip_null_keys: bool

    def bind(self, schema: Schema) -> Step:
        conversions = list(self.columns.values())
        key_names = [self.columns[key].source.name for key in self.keys]

        def apply(batch: Batch) -> Batch:
            if not self.skip_null_keys:
                batch = reject_null_keys(batch, key_names)
            batch, values = convert_columns(batch, conversions)
            batch = batch.with_rows(pl.DataFrame(dict(zip(self.columns, values, strict=True))))
            nulls = any_null([batch.rows.get_column(key) for key in self.keys])
            return batch.filter(~nulls) if nulls.any() else batch

        return Step(
            Schema(Column(name, c.target.dtype) for name, c in self.columns.items()),
            apply,
            pure=True,
            needs=lambda _: frozenset(conversion.source.name for conversion in conversions),
        )


def reject_null_keys(batch: Batch, keys: Sequence[str]) -> Batch:
    """Reject the rows whose key is null in any part: no statement could find them."""
    for key in keys:
        if (values := batch.rows.get_column(key)).has_nulls():
            fault = Fault("a key can't be null", key)
            batch = batch.reject(dict.fromkeys(any_null([values]).arg_true(), fault))
    return batch
