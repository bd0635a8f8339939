import numpy as np
import polars as pl
import pytest

from donkey.formats.pieces import concatenate_cells


def lines(random, count, shortest):
    sizes = random.integers(shortest, 60, count)
    return pl.Series(["é" * (size // 2) + str(at % 10) for at, size in enumerate(sizes)])


CHANGES = {
    "as made": lambda texts, random: texts,
    "sliced": lambda texts, random: texts.slice(7, len(texts) - 20),
    "in chunks": lambda texts, random: pl.concat([texts, texts.clear(), texts.tail(1500)]),
    "a few left out": lambda texts, random: texts.filter(random.random(len(texts)) > 0.002),
    "a few replaced": lambda texts, random: texts.scatter([0, 900], "another line altogether"),
    "a short one": lambda texts, random: texts.scatter(900, "twelve bytes"),
    "a null": lambda texts, random: texts.scatter(900, None),
    "all null": lambda texts, random: texts.clear(6000),
    "few": lambda texts, random: texts.head(9),
    "repeated": lambda texts, random: texts.gather(np.sort(random.integers(0, 3000, 6000))),
    "shuffled": lambda texts, random: texts.shuffle(1),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("shortest", [0, 14])
def test_cells_are_written_end_to_end(change, shortest):
    random = np.random.default_rng(shortest)
    texts = CHANGES[change](lines(random, 6000, shortest), random)
    assert bytes(concatenate_cells(texts)) == "".join(filter(None, texts)).encode()
