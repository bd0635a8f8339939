"""Feeding several Writers in one pass, so that they never disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from donkey.core.batch import BadRow, Batch
from donkey.core.null_fields import add_null_fields
from donkey.core.roles import EncodingWriter, Names, Spitter, Writer
from donkey.core.schema import Column, Schema
from donkey.core.services import Cleanup
from donkey.core.sizing import bytes_in
from donkey.core.stream import Stream
from donkey.types import Conversion, convert_batch


@dataclass(frozen=True)
class View:
    """The rows as one Spitter gets them."""

    schema: Schema
    conversions: Sequence[Conversion] = ()
    has_null_fields: bool = False
    """Whether the Spitter asked for fields that the rows lack."""


def survey_lists(stream: Stream, spitters: Sequence[Spitter], cleanup: Cleanup) -> None:
    if names := [name for spitter in spitters for name in spitter.child_lists]:
        from donkey.formats.json.lists import ListSurvey

        stream.through(ListSurvey(names, cleanup))


def view_for(spitter: Spitter, schema: Schema, numbers: Sequence[Column] = ()) -> View:
    """Mixed columns as text, `abc` for `"abc"`, unless the Spitter's format tells kinds apart.

    `numbers` are the `numeric` columns with their types, for a Spitter that declares types.
    """
    mixed = [] if spitter.keeps_mixed else [c for c in schema if c.json and c.mixed]
    targets = [replace(column, json=False, mixed=False, untyped=True) for column in mixed]
    targets += numbers if spitter.declares_types else ()
    conversions = [Conversion(schema.require(t.name), t, unquote=True) for t in targets]
    return View(schema.with_columns(targets), conversions)


@dataclass(frozen=True)
class Encoded:
    batch: Batch
    """The rows that every Writer has accepted so far."""
    forms: dict[int, Batch]
    """Those rows as each Writer has encoded them, by its place in the list."""

    def size(self) -> int:
        return sum(map(bytes_in, self.forms.values()))


class Outputs:
    def __init__(
        self, writers: list[Writer], views: Sequence[View] = (), *, may_reject: bool = True
    ) -> None:
        self._writers = writers
        self._views = views
        self._may_reject = may_reject

    @property
    def needs(self) -> Names | None:
        wanted = [w.needs if isinstance(w, EncodingWriter) else None for w in self._writers]
        if None in wanted or any(view.has_null_fields for view in self._views):
            return None
        return frozenset().union(*filter(None, wanted))

    @property
    def dropped(self) -> int:
        return max((w.dropped for w in self._writers if isinstance(w, EncodingWriter)), default=0)

    def rejected_late(self) -> list[BadRow]:
        late = (w.rejected_late for w in self._writers if isinstance(w, EncodingWriter))
        self._check_refused(rows := [row for found in late for row in found])
        return rows

    def _check_refused(self, rows: Sequence[BadRow], *, is_staged: bool = True) -> None:
        """`is_staged`: whether another output may have taken these rows already."""
        if rows and not self._may_reject:
            error = rows[0].error()
            error.add_hint("The output refused this row, and rejects.from_output is false.")
            raise error
        if rows and is_staged and len(self._writers) > 1:
            error = rows[0].error()
            error.add_hint("One output refused this row, so the outputs would have disagreed.")
            raise error

    def encode(self, batch: Batch) -> Encoded:
        """The part of the work that may run on the pool."""
        if len(self._writers) > 1:
            batch = batch.renumber()
        return self._encode_for_writers(Encoded(batch, {}), pure=True)

    def write(self, encoded: Encoded) -> int:
        """Stage the rows in every Writer, and count them."""
        encoded = self._encode_for_writers(encoded, pure=False)
        batch, bad = encoded.batch, encoded.batch.ledger.bad
        bad_before = len(bad)
        for place, writer in enumerate(self._writers if batch else ()):
            if isinstance(writer, EncodingWriter):
                writer.put(encoded.forms[place])
            else:
                writer.write(self._apply_view(batch, place))
            self._check_refused(bad[bad_before:])
        return len(batch) - (len(bad) - bad_before)

    def _apply_view(self, batch: Batch, place: int) -> Batch:
        if not self._views:
            return batch
        view = self._views[place]
        batch = convert_batch(batch, view.conversions)
        return add_null_fields(batch, view.schema) if view.has_null_fields else batch

    def _encode_for_writers(self, so_far: Encoded, *, pure: bool) -> Encoded:
        batch, forms = so_far.batch, dict(so_far.forms)
        bad_before = len(bad := batch.ledger.bad)
        for place, writer in enumerate(self._writers):
            if batch and isinstance(writer, EncodingWriter) and writer.pure == pure:
                form = writer.encode(self._apply_view(batch, place))
                if len(self._writers) == 1:
                    batch = form
                elif len(form) < len(batch):
                    batch = _keep_ids(batch, form.ids)
                    forms = {other: _keep_ids(rows, form.ids) for other, rows in forms.items()}
                forms[place] = form
        self._check_refused(bad[bad_before:], is_staged=False)
        return Encoded(batch, forms)


def _keep_ids(batch: Batch, ids: pl.Series) -> Batch:
    return batch.filter(batch.ids.is_in(ids.implode()))
