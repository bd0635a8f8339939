"""Running a user's function over a batch's rows."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from itertools import chain, repeat
from pathlib import Path
from types import NoneType
from typing import Any, ClassVar

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, DataError, DonkeyError, describe
from donkey.core.objects import values_of
from donkey.core.roles import Row
from donkey.core.run import Run
from donkey.core.schema import Schema

REMEMBERED_SPELLINGS = 1024
UNCHANGING = frozenset({str, int, float, bool, NoneType, Decimal, date, datetime})
# Few enough to stay in the processor's cache.
ROWS_AT_A_TIME = 2_000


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
            raise KeyError(name)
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


class Rows:
    """Makes the mappings that a user's code sees, for the batches of one schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        spelt = lru_cache(REMEMBERED_SPELLINGS)(self._spelt)
        self._row = type("Row", (RowDict,), {"__slots__": (), "spelt": spelt})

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
        return map(self._row, map(zip, repeat(self.schema.names), cells))

    def _spelt(self, name: Any) -> str | tuple[str, ...]:
        try:
            return self.schema.require(str(name)).name
        except ConfigError as error:
            return error.args


class Call:
    """A user's function of `(row)` or `(row, cache)`. `key` is the key that names it."""

    def __init__(self, function: Callable[..., Any], key: str) -> None:
        self.function = function
        self.name: str = getattr(function, "__qualname__", type(function).__name__)
        self.takes_cache = self._takes_cache(key)

    def over(
        self,
        rows: Iterable[Row],
        keep: Callable[[Any], Any],
        caches: Iterable[Mapping[Any, Any]] | None = None,
    ) -> tuple[list[Any], dict[int, Fault]]:
        """What it gives for each row, which is None where it raised; and those rows' faults.

        `keep` makes a result safe to hold: the next call may change the object that this one gave.
        """
        function, takes_cache = self.function, self.takes_cache
        results: list[Any] = []
        faults = {}
        for row, cache in zip(rows, caches or repeat({}), strict=False):
            try:
                result = function(row, cache) if takes_cache else function(row)
                results.append(result if type(result) in UNCHANGING else keep(result))
            except (Exception, SystemExit) as error:
                faults[len(results)] = self.fault(error)
                results.append(None)
        return results, faults

    def caches(self, run: Run) -> Callable[[Batch], Iterable[Mapping[Any, Any]] | None]:
        """What gives `over` its caches for a batch. Ask for it when the step is bound."""
        if not self.takes_cache:
            return lambda _: None
        from donkey.garglers.cache.store import open_cache

        return open_cache(run).per_row

    def fault(self, error: BaseException) -> Fault:
        """The bad row that an exception makes. One that is no row's fault is raised again."""
        if isinstance(error, DonkeyError) and not isinstance(error, DataError):
            raise error
        where = f"{self.name}{self._place(error)}"
        if isinstance(error, NoColumn):
            return Fault(f"{where}: {error.args[1]}", hint=error.args[2], cause=error)
        return Fault(f"{where} raised {describe(error)}", cause=error)

    def _place(self, error: BaseException) -> str:
        """The last line that ran in the function's own file."""
        frames = list(traceback.walk_tb(error.__traceback__))[1:]
        home = getattr(inspect.unwrap(self.function), "__globals__", None)
        own = [place for place in frames if place[0].f_globals is home] or frames[:1]
        if not own:
            return ""
        frame, line = own[-1]
        # On a cluster's worker, the code has lost its file's name, and the globals have kept it.
        filename = frame.f_globals.get("__file__") or frame.f_code.co_filename
        return f" ({Path(filename).name}, line {line})"

    def _takes_cache(self, key: str) -> bool:
        if inspect.iscoroutinefunction(self.function) or inspect.isgeneratorfunction(self.function):
            raise ConfigError(f"{key}: {self.name} must return its result: no async, no yield")
        try:
            signature = inspect.signature(self.function)
        except ValueError:  # some built-ins don't tell
            return False
        # A second parameter with a default is the function's own, unless its name says otherwise.
        counts = (2, 1) if list(signature.parameters)[1:2] == ["cache"] else (1, 2)
        for count in counts:
            try:
                signature.bind(*[None] * count)
            except TypeError:
                continue
            return count == 2
        raise ConfigError(f"{key}: {self.name} must take (row) or (row, cache), not {signature}")
