"""What a masked key needs: that it still tells rows apart, and that their order hides it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.roles import Step
from donkey.core.schema import Schema
from donkey.files.spooling import ObjectSpool
from donkey.joining.key_set import KeySet

REAL_KEYS = "\0real keys"


def refuse_collisions(
    schema: Schema, mask_rows: Callable[[Batch], Batch], keys: Sequence[Sequence[str]]
) -> Step:
    """Masks the rows, and rejects one whose key gets the result of another key.

    A file has no constraint that would notice, and an upsert would merge the two rows.
    """
    seen = [(KeySet(), KeySet()) for _ in keys]

    def mask(batch: Batch) -> Batch:
        real = {str(at): _pick(batch.rows, names).hash_rows() for at, names in enumerate(keys)}
        rows = batch.rows.with_columns(pl.DataFrame(real).to_struct(REAL_KEYS))
        return mask_rows(batch.with_rows(rows))

    def refuse(batch: Batch) -> Batch:
        for at, (names, (real_seen, masked_seen)) in enumerate(zip(keys, seen, strict=True)):
            key = _pick(batch.rows, names)
            real, masked = batch.rows[REAL_KEYS].struct[at], key.hash_rows()
            is_whole = key.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
            is_new = is_whole & ~masked_seen.contains(masked) & masked.is_first_distinct()
            masked_seen.add_new(masked.filter(is_new))
            real_seen.add_new(real.filter(is_new))
            repeats = (is_whole & ~is_new).arg_true()
            fault = Fault(
                "it must be unique, and an earlier row has the same masked value",
                ", ".join(names),
                "The mask hash has the most results.",
            )
            collisions = repeats.filter(~real_seen.contains(real.gather(repeats)))
            batch = batch.reject(dict.fromkeys(collisions, fault))
        return batch.with_rows(batch.rows.select(pl.nth(range(len(schema.names)))))

    return Step(schema, refuse, before=Step(schema, mask, pure=True))


class KeyOrder:
    """Sorts rows by their masked key, since the source's order would tell each real key's rank.

    The rows wait on disk. The first key of each batch bounds a partition that fits in memory.
    """

    def __init__(self, schema: Schema, key: Sequence[str], cleanup: ExitStack) -> None:
        self._schema, self._cleanup = schema, cleanup
        self._by = [str(schema.names.index(name)) for name in key]
        self._rows = cleanup.enter_context(closing(ObjectSpool[pl.DataFrame]()))
        self._bounds = cleanup.enter_context(closing(ObjectSpool[pl.DataFrame]()))
        self._source = self._unit = ""

    def hold(self, batch: Batch) -> Batch:
        sources, lines = batch.origin.locate(batch.ids)
        self._source, self._unit = sources[0], batch.origin.unit
        rows = _pick(batch.rows, self._schema.names).with_columns(line=lines.cast(pl.Int64))
        self._rows.put(rows)
        self._bounds.put(rows.select(self._by).head(1))
        batch.ledger.filtered -= len(batch)  # Rows that wait are neither filtered nor added.
        return batch.slice(0, 0)

    def release(self, _rejected: int) -> Iterator[Batch]:
        from donkey.joining.partitions import Partitions

        if not (bounds := list(self._bounds)):
            return
        number_rows = partial(self._count_bounds_below, pl.concat(bounds))
        parts = Partitions(next(iter(self._rows)).schema, len(bounds) + 1, number_rows)
        self._cleanup.callback(parts.close)
        for rows in self._rows:
            parts.add(rows)
        self._rows.close()
        for numbers in parts.groups(parts.size):
            *columns, lines = parts.read(numbers).sort(self._by, maintain_order=True)
            rows = pl.DataFrame(dict(zip(self._schema.names, columns, strict=True)))
            batch = Batch.of(rows, self._source, lines, self._unit)
            batch.ledger.added -= len(batch)
            yield batch

    def _count_bounds_below(self, bounds: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
        keys = pl.concat([bounds, rows.select(self._by)])
        order = keys.select(pl.arg_sort_by(self._by, maintain_order=True)).to_series()
        return (order < bounds.height).cum_sum().gather(order.arg_sort()).slice(bounds.height)


def _pick(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Numbered, since Polars takes some names for patterns."""
    return pl.DataFrame({str(at): rows.get_column(name) for at, name in enumerate(names)})
