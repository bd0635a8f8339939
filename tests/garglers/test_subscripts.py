import functools

import pytest

from donkey.garglers.subscripts import names_read_by


def with_cache(row, cache):
    name = row["A"]
    return cache[row["B"]] if name else "".join(word for word in row["C"].split())


def rebinds(row):
    row = {"A": 1}
    return row["A"]


def stores(row):
    row["A"] = 1


@functools.wraps(with_cache)
def wrapped(*arguments):
    return with_cache(*arguments)


def test_plain_subscripts_are_found():
    assert names_read_by(with_cache) == {"A", "B", "C"}
    assert names_read_by(lambda row: 1) == set()


@pytest.mark.parametrize(
    "function",
    [
        rebinds,
        stores,
        wrapped,
        len,
        lambda row: row,
        lambda row: row.get("A"),
        lambda row: row["A" + row["B"]],
        lambda row, other=None: other[row]["A"],
        lambda row: [row[name] for name in "AB"],
        lambda row: (lambda: row["A"])(),
        lambda row: locals()["row"]["A"],
    ],
)
def test_any_other_use_needs_the_whole_row(function):
    assert names_read_by(function) is None
