"""What every Gargler must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from donkey.core.errors import DonkeyError
from donkey.core.report import Report
from donkey.testing.launching import failure_of, launch
from donkey.testing.samples import MANY, FrameSlurper, RowsSpitter, sample


class GarglerContract(ABC):
    """Inherit it in a class named `Test…`, and define `step` and `expected`."""

    @abstractmethod
    def step(self, folder: Path) -> Mapping[str, Any]:
        """`garglers`, and the keys of a step that takes two columns of text, ID and NAME."""

    @abstractmethod
    def expected(self, rows: pl.DataFrame) -> list[tuple[Any, ...]]:
        """What it makes of these rows, worked out by some other means than the step."""

    def test_gives_the_expected_rows_and_counts_them(self, tmp_path: Path) -> None:
        report, got = _run(self.step(tmp_path), FrameSlurper(sample(MANY)))
        assert got.rows == self.expected(sample(MANY))
        assert report.read + report.added == report.written + report.filtered + report.rejected

    def test_does_not_depend_on_how_the_rows_are_batched(self, tmp_path: Path) -> None:
        _, got = _run(self.step(tmp_path), FrameSlurper(sample(), batch_rows=1))
        assert got.rows == self.expected(sample())

    def test_each_batch_has_the_schema_and_an_id_for_each_row(self, tmp_path: Path) -> None:
        _, got = _run(self.step(tmp_path), FrameSlurper(sample()))
        assert got.batches
        for batch in got.batches:
            assert list(batch.rows.schema.items()) == list(got.schema.dtypes.items())
            assert batch.rows.height == len(batch.origin.locate(batch.ids)[1])

    def test_takes_an_input_with_no_rows(self, tmp_path: Path) -> None:
        _, got = _run(self.step(tmp_path), FrameSlurper(sample(0)))
        assert got.rows == self.expected(sample(0))

    def test_a_dry_run_and_a_failed_run_leave_no_file(self, tmp_path: Path) -> None:
        keys, rows = self.step(tmp_path), FrameSlurper(sample())
        files = set(tmp_path.rglob("*"))
        _run(keys, rows, dry_run=True)
        assert "the target failed" in failure_of(keys, slurper=rows, spitter=_FailingSpitter())
        assert set(tmp_path.rglob("*")) == files


class _FailingSpitter(RowsSpitter):
    def prepare(self) -> None:
        raise DonkeyError("the target failed")


def _run(keys: Mapping[str, Any], rows: FrameSlurper, **more: Any) -> tuple[Report, RowsSpitter]:
    got = RowsSpitter()
    return launch(keys, slurper=rows, spitter=got, **more), got
