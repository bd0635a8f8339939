"""The columns of a glob's files, matched by name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from donkey.core.errors import DataError, quote_value
from donkey.core.schema import SOMETIMES_ABSENT, Schema, fold_name


class GlobColumns:
    """Those of the first file and, with `union`, those that later files add."""

    def __init__(self, prefix: str, *, union: bool) -> None:
        self._prefix, self._union = prefix, union
        self._counts = Counter[str]()
        self._files, self._first = 0, ""

    @property
    def names(self) -> list[str]:
        return list(self._counts)

    @property
    def notes(self) -> dict[str, Any]:
        """For the Schema, so that an upsert does not take a missing column for nulls."""
        absent = [name for name, count in self._counts.items() if count < self._files]
        return {SOMETIMES_ABSENT: absent} if absent else {}

    def add(self, names: Sequence[str], source: str) -> list[str]:
        """A file's names in its own order, spelt as by the first file that had each."""
        spelt = self.respell(names)
        if self._files and not self._union:
            self._require_same(spelt, source)
        self._counts.update(spelt)
        self._files, self._first = self._files + 1, self._first or source
        return spelt

    def respell(self, names: Sequence[str]) -> list[str]:
        exact = self._counts.keys() & names
        left: dict[str, list[str]] = {}
        for name in self._counts.keys() - exact:
            left.setdefault(fold_name(name), []).append(name)
        return [
            left.pop(fold_name(name))[0]
            if name not in exact and len(left.get(fold_name(name), ())) == 1
            else name
            for name in names
        ]

    def _require_same(self, names: Sequence[str], source: str) -> None:
        own, hint = set(names), f"To read files whose columns differ, set {self._prefix}.union=true"
        extra = [name for name in names if name not in self._counts]
        if lacking := [name for name in self._counts if name not in own]:
            raise DataError(
                f"{source} lacks the column {lacking[0]}, which {self._first} has",
                f"It has {quote_value(extra[0])} instead." if extra else "",
                hint,
            )
        if extra:
            raise DataError(f"{source} has a column {extra[0]}, which {self._first} lacks", hint)


def fill_columns(own: Mapping[str, pl.Series], schema: Schema, height: int) -> pl.DataFrame:
    """One file's columns in the glob's order and types, with nulls for those that it lacks."""
    return pl.DataFrame(
        {
            name: own[name].cast(dtype) if name in own else pl.Series(dtype=dtype).clear(height)
            for name, dtype in schema.dtypes.items()
        }
    )
