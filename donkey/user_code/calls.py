"""Running a user's function over a batch's rows."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from itertools import repeat
from pathlib import Path
from types import NoneType
from typing import Any

from donkey.cache.service import Cache
from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, DataError, DonkeyError, describe
from donkey.core.roles import Row
from donkey.core.schema import Schema
from donkey.user_code.rows import NoColumn, Rows

IMMUTABLE = frozenset({str, int, float, bool, NoneType, Decimal, date, datetime})
IMPORT_HINT = "If it lies beside the job file, put an import statement at the top of your module."


class Call:
    """A user's function of `(row)` or `(row, cache)`. `key` is the key that names it."""

    def __init__(self, function: Callable[..., Any], key: str, *, may_yield: bool = False) -> None:
        self.function = function
        self.name: str = _name_of(function)
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigError(f"{key}: {self.name} must return its result: no async")
        if inspect.isgeneratorfunction(function) and not may_yield:
            raise ConfigError(f"{key}: {self.name} must return its result: no yield")
        self.takes_cache = self._takes_cache(key)

    def rows(self, schema: Schema, owner: object = None) -> Rows:
        """What it is called with: whole rows, unless it or its `owner` declares `reads`."""
        reads = getattr(owner or self.function, "reads", None)
        if not isinstance(reads, list | tuple | set | frozenset | None):
            raise ConfigError(f"{self.name}: reads must be a list of the columns' names")
        return Rows(schema, reads, f"{self.name}: reads")

    def over(
        self,
        rows: Iterable[Row],
        keep: Callable[[Any], Any],
        caches: Iterable[Mapping[Any, Any]] | None = None,
    ) -> tuple[list[Any], dict[int, Fault]]:
        """What it returns for each row, which is None where it raised; and those rows' faults.

        `keep` makes a result safe to hold: the next call may change the object that this one gave.
        """
        function, takes_cache = self.function, self.takes_cache
        results: list[Any] = []
        faults = {}
        for row, cache in zip(rows, caches or repeat({}), strict=False):
            try:
                result = function(row, cache) if takes_cache else function(row)
                results.append(result if type(result) in IMMUTABLE else keep(result))
            except (Exception, SystemExit) as error:
                faults[len(results)] = fault_of(function, error)
                results.append(None)
        return results, faults

    def caches(self, cache: Cache) -> Callable[[Batch], Iterable[Mapping[Any, Any]] | None]:
        """What gives `over` its caches for a batch. Ask for it when the step is bound."""
        if not self.takes_cache:
            return lambda _: None
        return cache.view().per_row

    def _takes_cache(self, key: str) -> bool:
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


def fault_of(
    function: Callable[..., Any], error: BaseException, column: str | None = None
) -> Fault:
    """The bad row that a function's exception makes. One that is no row's fault is raised again."""
    if isinstance(error, DonkeyError) and not isinstance(error, DataError):
        raise error
    where = _name_of(function) + _last_line(function, error)
    if isinstance(error, NoColumn):
        return Fault(f"{where}: {error.args[1]}", column, error.args[2], error)
    hint = IMPORT_HINT if isinstance(error, ModuleNotFoundError) else ""
    return Fault(f"{where} raised {describe(error)}", column, hint, error)


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__qualname__", type(function).__name__)


def _last_line(function: Callable[..., Any], error: BaseException) -> str:
    """The last line that ran in the function's own file."""
    frames = list(traceback.walk_tb(error.__traceback__))[1:]
    home = getattr(inspect.unwrap(function), "__globals__", None)
    own = [place for place in frames if place[0].f_globals is home] or frames[:1]
    if not own:
        return ""
    frame, line = own[-1]
    # On a cluster's worker, the code has lost its file's name, and the globals have kept it.
    filename = frame.f_globals.get("__file__") or frame.f_code.co_filename
    return f" ({Path(filename).name}, line {line})"
