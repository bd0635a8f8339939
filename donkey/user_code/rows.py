"""The mappings that a user's code sees as rows."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain, repeat
from typing import Any, ClassVar

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.roles import Row
from donkey.core.schema import Schema
from donkey.types.objects import values_of

REMEMBERED_SPELLINGS = 1024
# Few enough to stay in the processor's cache.
ROWS_AT_A_TIME = 2_000


class NoColumn(KeyError):
    """What `row[name]` raises: the name, what is wrong with it, and a hint."""


class RowDict(dict[str, Any]):
    """A dict, so that the usual lookup costs nothing; only a miss tries other spellings."""

    __slots__ = ()
    resolve: ClassVar[Callable[[Any], str | tuple[str, ...]]]
    """The column's exact name, or else the lines of an error. Each schema has a subclass."""

    def __missing__(self, name: str) -> Any:
        found = type(self).resolve(name)
        if isinstance(found, tuple):
            raise NoColumn(name, *found)
        if not dict.__contains__(self, found):
            raise KeyError(name)
        return self[found]

    def __contains__(self, name: object) -> bool:
        return dict.__contains__(self, self._key_for(name))

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def pop(self, name: str, *default: Any) -> Any:
        return dict.pop(self, self._key_for(name), *default)

    def __delitem__(self, name: str) -> None:
        self.pop(name)

    def copy(self) -> "RowDict":
        return type(self)(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _key_for(self, name: Any) -> Any:
        return name if dict.__contains__(self, name) else type(self).resolve(name)


class Rows:
    """Makes the mappings that a user's code sees, for the batches of one schema."""

    def __init__(self, schema: Schema, reads: Collection[str] | None = None, key: str = "") -> None:
        """With `reads`, the rows have only those columns. `key` names what declared them."""
        self.schema = schema
        """The columns that the rows have."""
        if reads is not None:
            names = {schema.require(name, key).name for name in reads}
            self.schema = Schema(column for column in schema if column.name in names)
        resolve = lru_cache(REMEMBERED_SPELLINGS)(partial(_resolve, schema, self.schema, key))
        self._row = type("Row", (RowDict,), {"__slots__": (), "resolve": resolve})

    def of(self, batch: Batch, values: Mapping[str, list[Any]] | None = None) -> Iterator[Row]:
        """A new mapping for each row, made as it is asked for.

        `values` has the columns whose Python values the caller has already made.
        """
        starts = range(0, len(batch), ROWS_AT_A_TIME)
        return chain.from_iterable(self._rows_from(at, batch, values or {}) for at in starts)

    def _rows_from(self, at: int, batch: Batch, values: Mapping[str, list[Any]]) -> Iterator[Row]:
        part = batch.slice(at, ROWS_AT_A_TIME)
        columns = [
            values[column.name][at : at + ROWS_AT_A_TIME]
            if column.name in values
            else values_of(part.rows.get_column(column.name), column)
            for column in self.schema
        ]
        cells = zip(*columns, strict=True) if columns else repeat((), len(part))
        return map(self._row, map(zip, repeat(self.schema.names), cells))


def _resolve(whole: Schema, read: Schema, key: str, name: Any) -> str | tuple[str, ...]:
    try:
        exact = whole.require(str(name)).name
    except ConfigError as error:
        return error.args
    if exact not in read.names:
        # Not a KeyError, or `row.get` would hide the mistake behind a null.
        raise ConfigError(f"{key} lacks {exact}, which the function reads", "Add it to that list.")
    return exact
