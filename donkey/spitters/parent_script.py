"""Writing a script's rows together with their children."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from donkey.core.batch import Batch, Fault, positions
from donkey.core.roles import EncodingWriter
from donkey.core.schema import drop_name
from donkey.formats.pieces import Refusals
from donkey.spitters.children import Child, nest_rows, unnest_rows
from donkey.spitters.table_keys import Load
from donkey.sql.literals import Literals
from donkey.sql.scripts.rows import RowTexts

if TYPE_CHECKING:
    from donkey.spitters.script import ScriptWriter

TEXTS = ("text", "whole")


class ParentScriptWriter(EncodingWriter):
    """Each child's table follows the parent's. Its rows are those of each parent in turn, after
    a delete of the old ones: so the last row for a key wins, however the table compares keys.
    """

    def __init__(
        self,
        load: Load,
        parent: ScriptWriter,
        children: list[tuple[Child, ScriptWriter]],
        clearers: list[ScriptWriter],
    ) -> None:
        """`clearers` come before the parent, to delete the children of the rows that it deletes."""
        self._load, self._parent, self._children, self._clearers = load, parent, children, clearers

    def encode(self, batch: Batch) -> Batch:
        load = self._load
        batch = load.with_whole_keys(load.with_known_changes(batch))
        nested, faults = [], dict[int, Fault]()
        for at, (child, writer) in enumerate(self._children):
            rows, parents, found = child.encode(batch, load, writer.encode)
            rows, faults = rows.with_columns(whole=False), found | faults
            if writer.section.mode == "changes":
                deletes = self._render_deletes(child, writer, batch)
                nested.append(self._only_leaving(deletes["text"], batch).alias(f"\0before {at}"))
                parents = pl.concat([positions(len(batch)).cast(parents.dtype), parents])
                order = parents.to_frame("_").with_row_index().sort("_", maintain_order=True)
                rows = pl.concat([deletes, rows]).gather(order["index"])
            nested.append(nest_rows(rows, parents, len(batch)).alias(f"\0{at}"))
        own = self._parent.encode(batch.renumber().reject(faults))
        lists = pl.DataFrame(nested).gather(own.ids)
        return batch.take(own.ids).with_rows(own.rows.hstack(lists))

    def put(self, encoded: Batch) -> None:
        rows = encoded.rows
        self._parent.put(encoded.with_rows(rows.select(n for n in rows.columns if n[0] != "\0")))
        for at, (_, writer) in enumerate(self._children):
            writer.put(Batch.of(unnest_rows(rows[f"\0{at}"], TEXTS), ""))
        for at, writer in enumerate(self._clearers):
            deletes = rows[f"\0before {at}"].drop_nulls().to_frame("text")
            writer.put(Batch.of(deletes.with_columns(whole=True), ""))

    def prepare(self) -> None:
        """The parent is last, since it ends the script."""
        for writer in (*self._clearers, *(writer for _, writer in self._children), self._parent):
            writer.prepare()

    def commit(self) -> None:
        self._parent.commit()

    def abort(self) -> None:
        self._parent.abort()

    def _render_deletes(self, child: Child, writer: ScriptWriter, batch: Batch) -> pl.DataFrame:
        """A key that has no literal makes a bad row when the parent is encoded."""
        names, dialect = child.key.columns, writer.dialect
        table = replace(writer.section.alias.table, columns=names, keys=names, updated=())
        texts = RowTexts(table, child.schema.columns[: len(names)], dialect.insert(table), "\0")
        keys = (drop_name(batch.rows[name]) for name in self._load.table.keys)
        rows = pl.DataFrame(dict(zip(names, keys, strict=True)))
        rows = rows.with_columns(pl.lit("delete").alias("\0"))
        return texts.render(rows, Literals(dialect, Refusals()))

    def _only_leaving(self, texts: pl.Series, batch: Batch) -> pl.Series:
        """Null, but for the rows whose keys are deleted or respelt."""
        load = self._load
        if not load.change:
            return texts.clear(len(texts))
        respells = not set(load.table.keys).isdisjoint(load.table.updated)
        leaves = batch.rows[load.change].is_in(["delete", "update"] if respells else ["delete"])
        return pl.select(pl.when(leaves).then(texts)).to_series()
