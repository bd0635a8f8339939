from collections import Counter
from contextlib import ExitStack

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import Batch
from donkey.core.schema import Column
from donkey.joining import differences, partitions

COLUMNS = [Column("^a$"), Column("doc", json=True)]
JSON = {None: None, "[1]": 1, "[ 1.0 ]": 1, "[true]": 2, '{"a":1,"b":2}': 3, '{"b":2,"a":1}': 3}
ROWS = st.lists(st.tuples(st.sampled_from([None, "", "a"]), st.sampled_from(list(JSON))))


def counted(rows):
    return Counter((text, JSON[doc]) for text, doc in rows)


@pytest.mark.parametrize("held_bytes", [50, 10_000])
@settings(max_examples=20)
@given(new=ROWS, old=ROWS)
def test_with_no_keys_whole_rows_are_counted(held_bytes, new, old):
    schema = {column.name: column.dtype for column in COLUMNS}
    inserted, deleted = [], []
    with pytest.MonkeyPatch.context() as patch, ExitStack() as cleanup:
        patch.setattr(differences, "PARTITIONS", 2)
        patch.setattr(partitions, "HELD_BYTES", held_bytes)
        comparer = differences.Comparer(COLUMNS, [], cleanup)
        for side, rows in ((comparer.new, new), (comparer.old, old)):
            if rows:
                side.add(Batch.of(pl.DataFrame(rows, schema, orient="row"), "rows"))
        for match in comparer.matches():
            assert not match.updated.any()
            inserted += comparer.named(match.new.filter(match.inserted)).rows()
            deleted += comparer.named(match.old.filter(match.deleted)).rows()
    assert counted(inserted) == counted(new) - counted(old)
    assert counted(deleted) == counted(old) - counted(new)
