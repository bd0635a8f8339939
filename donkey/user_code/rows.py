"""The mappings that a user's code sees as rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import chain, repeat
from typing import Any, ClassVar, TypeVar

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.roles import Row
from donkey.core.schema import Schema
from donkey.types.objects import values_of
from donkey.user_code.reads import names_read

REMEMBERED_SPELLINGS = 1024
# Few enough to stay in the processor's cache.
ROWS_AT_A_TIME = 2_000

AnyRow = TypeVar("AnyRow", bound="RowDict")


class NoColumn(KeyError):
    """What `row[name]` raises: the name, what is wrong with it, and a hint."""


class RowDict(dict[str, Any]):
    """A dict, so that the usual lookup costs nothing; only a miss tries other spellings."""

    __slots__ = ()
    spelt: ClassVar[Callable[[Any], str | tuple[str, ...]]]

    def __missing__(self, name: str) -> Any:
        found = type(self).spelt(name)
        if isinstance(found, tuple):
            raise NoColumn(name, *found)
        if not dict.__contains__(self, found):
            self._lacks(name)
        return self[found]

    def __contains__(self, name: object) -> bool:
        return dict.__contains__(self, self._own(name))

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def pop(self, name: str, *default: Any) -> Any:
        return dict.pop(self, self._own(name), *default)

    def __delitem__(self, name: str) -> None:
        self.pop(name)

    def copy(self) -> "RowDict":
        return type(self)(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _own(self, name: Any) -> Any:
        return name if dict.__contains__(self, name) else type(self).spelt(name)

    def _lacks(self, name: str) -> None:
        raise KeyError(name)


class PartialRow(RowDict):
    """Has only what `names_read` found. Any use that would show that stops the job."""

    __slots__ = ()
    misused: ClassVar[bool] = False

    @classmethod
    def check(cls) -> None:
        """Call it after the user's code, which may have caught the error."""
        if cls.misused:
            raise ConfigError(
                "a function's row was reached through its frame, and holds only the columns "
                "that the function itself names",
                "To get them all, name the argument whole in the function, as in: row = row",
            )

    def _lacks(self, *_: Any, **__: Any) -> Any:
        type(self).misused = True
        self.check()

    __contains__ = __iter__ = __reversed__ = __len__ = __eq__ = __ne__ = __or__ = __ror__ = _lacks
    keys = values = items = copy = pop = popitem = setdefault = __reduce__ = _lacks

    def __repr__(self) -> str:
        return f"<part of a row: {dict.__repr__(self)}>"


def row_type(base: type[AnyRow], spelt: Callable[[Any], str | tuple[str, ...]]) -> type[AnyRow]:
    return type("Row", (base,), {"__slots__": (), "spelt": spelt})


class Rows:
    """Makes the mappings that a user's code sees, for the batches of one schema."""

    def __init__(self, schema: Schema, readers: Iterable[Callable[..., Any]] = ()) -> None:
        """Given all the functions that will see them, rows lack what none of those can look at."""
        spelt = lru_cache(REMEMBERED_SPELLINGS)(partial(_spelt, schema))
        self.schema = schema
        """The columns that the rows have."""
        reads = list(map(names_read, readers))
        if reads and None not in reads:
            meant = {spelt(name) for names in reads for name in names or ()}
            self.schema = Schema(column for column in schema if column.name in meant)
        self._row = row_type(RowDict if len(self.schema) == len(schema) else PartialRow, spelt)

    def values(self, batch: Batch) -> dict[str, list[Any]]:
        """Each column's Python values."""
        return {c.name: values_of(batch.rows.get_column(c.name), c) for c in self.schema}

    def of(self, batch: Batch, values: dict[str, list[Any]] | None = None) -> Iterator[Row]:
        """A new mapping for each row, made as it is asked for."""
        if values is None:
            parts = (batch.slice(at, ROWS_AT_A_TIME) for at in range(0, len(batch), ROWS_AT_A_TIME))
            return chain.from_iterable(self.of(part, self.values(part)) for part in parts)
        columns = [values[name] for name in self.schema.names]
        cells = zip(*columns, strict=True) if columns else repeat((), len(batch))
        return chain(_maker(len(columns))(self._row, cells, *self.schema.names), self._checked())

    def _checked(self) -> Iterator[Row]:
        if issubclass(self._row, PartialRow):
            self._row.check()
        yield from ()


def _spelt(schema: Schema, name: Any) -> str | tuple[str, ...]:
    try:
        return schema.require(str(name)).name
    except ConfigError as error:
        return error.args


@cache
def _maker(width: int) -> Callable[..., Iterator[Row]]:
    """Filling one dict and copying it takes two thirds of the time of `dict(zip(names, cells))`."""
    keys = [f"key{at}" for at in range(width)]
    source = (
        f"def rows(row, cells, {', '.join(keys)}):\n"
        "    model = {}\n"
        f"    for [{', '.join(f'model[{key}]' for key in keys)}] in cells:\n"
        "        yield row(model)"
    )
    names: dict[str, Callable[..., Iterator[Row]]] = {}
    exec(source, names)
    return names["rows"]
