"""Flattening `json` columns, whose fields are known only when the last row has been seen."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

import polars as pl

from donkey.core.batch import Batch, Ledger
from donkey.core.convert import Conversion, convert_batch
from donkey.core.flatten import refuse_clashes
from donkey.core.run import Run
from donkey.core.schema import Column, Schema
from donkey.files.spooling import ObjectSpool
from donkey.formats.json.cells import Cells
from donkey.formats.json.numbers import Digits
from donkey.garglers.flatten.json_members import FieldPath, check_width
from donkey.garglers.flatten.plan import Flat

KINDS = {'"': "text", "t": "boolean", "f": "boolean", "[": "array", "{": "object"}
"""By the first character of a value. The others start numbers."""


@dataclass
class Seen:
    """All that has stood at one path."""

    column: Column
    from_json: bool = False
    kinds: set[str] = field(default_factory=set)
    digits: Digits = field(default_factory=Digits)

    def add(self, texts: pl.Series) -> None:
        self.from_json = True
        texts = texts.drop_nulls()
        self.kinds.update(KINDS.get(start, "number") for start in texts.str.head(1).unique())
        if self.kinds == {"number"}:
            self.digits |= Cells.of(texts, "").values.digits or Digits()

    def settled(self) -> Column:
        """The one type that holds every value, or else `json`."""
        if not self.from_json:
            return self.column
        dtypes = {"text": pl.String(), "boolean": pl.Boolean(), "number": self.digits.dtype()}
        dtype = dtypes.get("+".join(self.kinds) or "text")
        if dtype is None:
            return self.column
        return replace(self.column, dtype=dtype, json=False, untyped=dtype == pl.String)


class Survey:
    """Holds the flattened rows in a temporary file until all their columns are known."""

    def __init__(self, empty: Flat, run: Run) -> None:
        self._notes = empty.schema.notes
        self._ranks: dict[FieldPath, int] = {
            (name,): rank
            for rank, name in enumerate(dict.fromkeys(p[0] for p in empty.paths.values()))
        }
        self._seen: dict[FieldPath, Seen] = {}
        self._exploded: dict[str, FieldPath] = {}
        self._spool = run.cleanup.enter_context(closing(ObjectSpool[Batch]()))
        self._holds_any = False
        self._note(empty)

    def hold(self, batch: Batch, flatten: Callable[[Batch], Flat]) -> Batch:
        ledger = batch.ledger
        arrived = len(batch) + len(ledger.bad)
        flat = flatten(batch)
        self._note(flat)
        # Rows that wait here are not filtered now, nor added when they leave.
        waiting = arrived - len(ledger.bad)
        ledger.filtered -= waiting
        self._spool.put(replace(flat.batch, ledger=Ledger(added=-waiting)))
        self._holds_any = True
        return batch.slice(0, 0)

    def schema(self) -> Schema:
        parents = {path[:end] for path in self._seen for end in range(len(path))}
        kept = [
            path
            for path, seen in self._seen.items()
            if path not in parents or seen.kinds - {"object"}
        ]
        kept.sort(key=lambda path: [self._ranks[path[: end + 1]] for end in range(len(path))])
        return Schema((self._seen[path].settled() for path in kept), self._notes)

    def release(self, check: Callable[[Schema, dict[str, FieldPath]], None]) -> Iterator[Batch]:
        schema = self.schema()
        if self._holds_any:
            check(schema, self._exploded)
        sources = {seen.column.name: seen.column for seen in self._seen.values()}
        conversions = [Conversion(sources[c.name], c, unquote=True) for c in schema]
        for batch in self._spool:
            absent = pl.Series(dtype=pl.String).clear(len(batch))
            rows = {name: batch.rows.get_column(name, default=absent) for name in schema.names}
            yield convert_batch(batch.with_rows(pl.DataFrame(rows)), conversions)

    def _note(self, flat: Flat) -> None:
        self._exploded |= flat.exploded
        for column in flat.schema:
            path = flat.paths[column.name]
            for end in range(len(path)):
                self._ranks.setdefault(path[: end + 1], len(self._ranks))
            seen = self._seen.setdefault(path, Seen(column))
            if path in flat.from_json:
                seen.add(flat.batch.rows[column.name])
        check_width(sum(seen.from_json for seen in self._seen.values()))
        refuse_clashes((seen.column.name, path) for path, seen in self._seen.items())
