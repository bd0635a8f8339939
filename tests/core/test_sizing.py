"""Batches are cut by what they become, and no result depends on where."""

from contextlib import nullcontext
from dataclasses import dataclass

import polars as pl
import pytest

from donkey import Batch, Column, DataError, Schema, Source, Step
from donkey.core import sizing
from donkey.core.stream import slurp
from donkey.files.spooling import BatchSpool
from tests.support.parts import Recorder

IDS = Schema.of({"id": pl.Int64()})
LIMIT = 1 << 20


@dataclass
class Ids:
    count: int

    def open(self):
        rows = pl.DataFrame({"id": range(self.count)})
        return nullcontext(Source(IDS, [Batch.of(rows, "ids")]))


@dataclass
class Growing:
    apply: object
    pure: bool = True

    def bind(self, schema):
        text = [Column("text")] if self.apply is widen else []
        return Step(schema.with_columns(text), self.apply, pure=self.pure)


def widen(batch):
    return batch.with_rows(batch.rows.with_columns(text=pl.lit("x" * 500)))


def repeat(batch):
    return batch.take(pl.int_range(len(batch) * 20, eager=True) // 20)


@pytest.mark.parametrize("pure", [True, False])
@pytest.mark.parametrize("steps", [[widen], [repeat], [repeat, widen], [widen, repeat, widen]])
def test_batches_stay_small_and_in_order_however_they_grow(steps, pure, monkeypatch):
    monkeypatch.setattr(sizing, "MOST_BYTES", LIMIT)
    ledgers, times = [], 20 if repeat in steps else 1
    with slurp(Ids(10_000), [Growing(step, pure) for step in steps], ledgers.append) as stream:
        batches = list(stream)
    assert max(map(sizing.bytes_in, batches)) <= LIMIT * 1.1
    ids = pl.concat(batch.rows["id"] for batch in batches)
    assert ids.to_list() == [at // times for at in range(10_000 * times)]
    assert sum(ledger.read for ledger in ledgers) == 10_000
    assert sum(ledger.added for ledger in ledgers) == 10_000 * (times - 1)


@pytest.fixture
def run(launch, folder):
    """Launches a job on 300 rows, some with a word for a number and some with a cell too many."""
    lines = [f"{n},{'x' if n % 37 == 5 else n}{',?' * (n % 41 == 40)}" for n in range(300)]
    (folder / "in.csv").write_text("\n".join(["id,n", *lines]))
    return lambda keys: launch({"input.filename": "in.csv", "output.filename": "out.txt", **keys})


def test_rows_counts_and_rejects_are_the_same_wherever_batches_are_cut(run, folder, monkeypatch):
    keys = {
        "garglers": "filter,map",
        "filter.where": "id % 5 <> 0",
        "map.sql.twice": "n * 2",
        "output.template": "@twice@",
        "rejects.max": "100",
        "rejects.filename": "rejects.csv",
    }

    def outcome():
        report = run(keys)
        counts = report.read, report.added, report.filtered, report.rejected, report.written
        return counts, (folder / "out.txt").read_text(), (folder / "rejects.csv").read_text()

    whole = outcome()
    monkeypatch.setattr(sizing, "FIRST_ROWS", 3)
    monkeypatch.setattr(sizing, "MOST_ROWS", 7)
    assert outcome() == whole


def test_the_first_bad_row_is_named_though_a_later_one_was_found_first(run, monkeypatch):
    monkeypatch.setattr(sizing, "FIRST_ROWS", 3)
    with pytest.raises(DataError, match="line 7, column n"):
        run({"input.type.n": "long", "output.template": "@n@"})


def test_rows_that_grow_and_wait_on_disk_come_back_in_small_batches(launch, monkeypatch):
    monkeypatch.setattr(sizing, "MOST_BYTES", LIMIT)
    held, heights, spitter = [], [], Recorder()
    spitter.write = lambda batch: heights.append(len(batch))
    hold = BatchSpool.hold
    monkeypatch.setattr(BatchSpool, "hold", lambda *a: held.append(len(a[1])) or hold(*a))
    launch({}, slurper=Ids(10_000), gargler=lambda row: {"t": f"{row['id']:500}"}, spitter=spitter)
    assert sum(held) == sum(heights) == 10_000
    assert max(held) * 500 <= LIMIT
