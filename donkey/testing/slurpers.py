"""What every Slurper must do."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from donkey.core.report import Report
from donkey.core.roles import Step
from donkey.core.schema import Schema
from donkey.testing.launching import Failing, failure_of, launch
from donkey.testing.samples import MANY, RowsSpitter, sample


class SlurperContract(ABC):
    """Inherit it in a class named `Test…`, and define `source`."""

    @abstractmethod
    def source(self, rows: pl.DataFrame, folder: Path) -> Mapping[str, Any]:
        """Store the rows by some other means than Donkey's, and return the keys that read them."""

    def expected(self, rows: pl.DataFrame) -> list[tuple[Any, ...]]:
        """The first two columns as they are read, if that is not the rows themselves."""
        return rows.rows()

    def test_gives_every_value_unchanged_and_in_order(self, tmp_path: Path) -> None:
        report, got = _run(self.source(sample(MANY), tmp_path))
        assert [row[:2] for row in got.rows] == self.expected(sample(MANY))
        assert (report.read, report.rejected) == (MANY, 0)

    def test_each_batch_has_the_schema(self, tmp_path: Path) -> None:
        _, got = _run(self.source(sample(), tmp_path))
        assert got.batches
        for batch in got.batches:
            assert list(batch.rows.schema.items()) == list(got.schema.dtypes.items())
            assert batch.rows.height == len(batch.ids)

    def test_each_row_can_be_traced_even_in_another_process(self, tmp_path: Path) -> None:
        _, got = _run(self.source(sample(), tmp_path))
        assert got.batches
        for batch in got.batches:
            origin = pickle.loads(pickle.dumps(batch.origin))
            sources, lines = origin.locate(batch.ids)
            assert len(sources) == len(origin.texts(batch.ids)) == len(batch)
            assert lines.is_sorted()
            assert (lines > 0).all()

    def test_can_be_run_again(self, tmp_path: Path) -> None:
        keys = self.source(sample(), tmp_path)
        assert _run(keys)[1].rows == _run(keys)[1].rows != []

    def test_stops_at_max_rows(self, tmp_path: Path) -> None:
        report, got = _run({**self.source(sample(), tmp_path), "input.max_rows": 2})
        assert [row[:2] for row in got.rows] == self.expected(sample())[:2]
        assert report.read == 2

    def test_gives_every_row_when_one_column_or_none_is_wanted(self, tmp_path: Path) -> None:
        keys = self.source(sample(), tmp_path)
        _, got = _run(keys, gargler=_Wanting(1))
        assert [row[1] for row in got.rows] == [row[1] for row in self.expected(sample())]
        assert _run(keys, gargler=_Wanting(None))[0].read == len(sample())

    def test_lets_a_later_failure_through(self, tmp_path: Path) -> None:
        keys = self.source(sample(), tmp_path)
        assert "a later step failed" in failure_of(keys, gargler=Failing(0), spitter=RowsSpitter())


@dataclass(frozen=True)
class _Wanting:
    position: int | None

    def bind(self, schema: Schema) -> Step:
        wanted = frozenset(() if self.position is None else [schema.names[self.position]])
        return Step(schema, lambda batch: batch, pure=True, needs=lambda _: wanted)


def _run(keys: Mapping[str, Any], **slots: Any) -> tuple[Report, RowsSpitter]:
    got = RowsSpitter()
    return launch(keys, spitter=got, **slots), got
