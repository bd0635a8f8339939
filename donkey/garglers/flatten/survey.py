"""Flattening `json` columns, whose fields are known only when the last row has been seen."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from donkey.core import pool
from donkey.core.batch import Batch, Ledger
from donkey.core.schema import Column, Schema, unnamed
from donkey.core.services import Cleanup
from donkey.files.spooling import ObjectSpool
from donkey.formats.json.cells import Cells
from donkey.formats.json.numbers import Digits
from donkey.formats.json.shapes import Shape
from donkey.formats.json.tokens import ARRAY, BOOLEAN, KINDS, NUMBER, OBJECT, STRING
from donkey.formats.json.values import nulls
from donkey.garglers.flatten.json_members import FieldPath, check_width
from donkey.garglers.flatten.plan import Flat
from donkey.types.flatten import refuse_clashes
from donkey.types.json_values import unquote_json
from donkey.types.text import as_json_or_null


@dataclass
class Seen:
    """All that has stood at one path."""

    column: Column
    from_json: bool
    kinds: int = 0
    digits: Digits = field(default_factory=Digits)

    @classmethod
    def of_json(cls, column: Column, texts: pl.Series) -> "Seen":
        firsts = unnamed(texts).drop_nulls().cast(pl.Binary).bin.get(0).unique()
        kinds = sum(set(KINDS[firsts.to_numpy()].tolist()))
        digits = Cells.of(texts, column.name).values.digits if kinds == NUMBER else None
        return cls(column, True, kinds, digits or Digits())

    def add(self, other: "Seen") -> None:
        self.from_json |= other.from_json
        self.kinds |= other.kinds
        self.digits |= other.digits

    def settled(self) -> Column:
        """The one type that holds every value, or else `json`."""
        scalar = self.from_json and not self.kinds & (ARRAY | OBJECT)
        dtype = Shape(self.kinds, digits=self.digits).dtype() if scalar else None
        if dtype is None:
            return self.column
        return replace(self.column, dtype=dtype, json=False, untyped=dtype == pl.String)

    def settle(self, values: pl.Series, column: Column, *, bare: bool) -> pl.Series:
        """A batch's values, as those of the `settled` column."""
        if bare:
            return as_json_or_null(values) if column.json else values
        if column.json or not self.from_json:
            return values
        if self.kinds == BOOLEAN:
            return values == "true"
        return values.cast(column.dtype) if self.kinds == NUMBER else unquote_json(unnamed(values))


class Waiting(NamedTuple):
    batch: Batch
    """Without its columns."""
    rows: bytes
    """As Arrow's older layout of text, which is written five times as fast as Polars pickles."""
    bare: set[FieldPath]


@dataclass(frozen=True, kw_only=True)
class Packed(Batch):
    """A flattened batch, with all that the Survey needs of it worked out on the pool."""

    seen: dict[FieldPath, Seen]
    exploded: dict[str, FieldPath]
    waiting: Waiting

    @classmethod
    def of_flat(cls, flat: Flat) -> "Packed":
        batch, seen = flat.batch, {}
        for column in flat.schema:
            if (path := flat.paths[column.name]) in flat.bare:
                seen[path] = Seen(column, from_json=True, kinds=STRING)
            elif path in flat.from_json:
                seen[path] = Seen.of_json(column, batch.rows[column.name])
            else:
                seen[path] = Seen(column, from_json=False)
        # Rows that wait are not added when they leave.
        rest = Batch(pl.DataFrame(), batch.ids, batch.origin, Ledger(added=-len(batch)))
        rows = batch.rows.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
        return cls(
            *(batch.rows, batch.ids, batch.origin, batch.ledger),
            seen=seen,
            exploded=flat.exploded,
            waiting=Waiting(rest, rows.getvalue(), flat.bare),
        )


class Survey:
    """Holds the flattened rows in a temporary file until all their columns are known."""

    def __init__(self, empty: Flat, cleanup: Cleanup) -> None:
        self._notes = empty.schema.notes
        self._ranks: dict[FieldPath, int] = {
            (name,): rank
            for rank, name in enumerate(dict.fromkeys(p[0] for p in empty.paths.values()))
        }
        self._seen: dict[FieldPath, Seen] = {}
        self._exploded: dict[str, FieldPath] = {}
        self._spool = cleanup.enter_context(closing(ObjectSpool[Waiting]()))
        self._holds_any = False
        self._note(Packed.of_flat(empty))

    def hold(self, batch: Batch) -> Batch:
        assert isinstance(batch, Packed)
        self._note(batch)
        batch.ledger.filtered -= len(batch)  # They only wait.
        self._spool.put(batch.waiting)
        self._holds_any = True
        return Batch(batch.rows.clear(), batch.ids.clear(), batch.origin, batch.ledger)

    def schema(self) -> Schema:
        return Schema((self._seen[path].settled() for path in self._kept()), self._notes)

    def release(self, check: Callable[[Schema, dict[str, FieldPath]], None]) -> Iterator[Batch]:
        schema = self.schema()
        if self._holds_any:
            check(schema, self._exploded)
        columns = list(zip(schema, self._kept(), strict=True))

        def settled(waiting: Waiting) -> Batch:
            batch, held = waiting.batch, pl.read_ipc_stream(waiting.rows)
            rows = {
                c.name: self._seen[path].settle(held[c.name], c, bare=path in waiting.bare)
                if c.name in held
                else nulls(c.dtype, len(batch))
                for c, path in columns
            }
            return batch.with_rows(pl.DataFrame(rows))

        return pool.mapped(settled, self._spool)

    def _kept(self) -> list[FieldPath]:
        parents = {path[:end] for path in self._seen for end in range(len(path))}
        kept = [
            path for path, seen in self._seen.items() if path not in parents or seen.kinds & ~OBJECT
        ]
        return sorted(kept, key=lambda p: [self._ranks[p[: end + 1]] for end in range(len(p))])

    def _note(self, batch: Packed) -> None:
        self._exploded |= batch.exploded
        for path, seen in batch.seen.items():
            for end in range(len(path)):
                self._ranks.setdefault(path[: end + 1], len(self._ranks))
            self._seen.setdefault(path, seen).add(seen)
        check_width(sum(seen.from_json for seen in self._seen.values()))
        refuse_clashes((seen.column.name, path) for path, seen in self._seen.items())
