import numpy as np
import polars as pl
import pytest

from donkey.core.views import Cutter, runs_of
from donkey.formats import bits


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
    "repeated": lambda texts, random: texts.gather(np.sort(random.integers(0, 3000, 3000))),
    "shuffled": lambda texts, random: texts.shuffle(1),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("shortest", [0, 14])
def test_runs_are_the_cells_end_to_end(change, shortest):
    random = np.random.default_rng(shortest)
    texts = CHANGES[change](lines(random, 5000, shortest), random)
    assert b"".join(runs_of(texts)) == "".join(filter(None, texts)).encode()


def test_new_lines_are_not_copied():
    texts = lines(np.random.default_rng(0), 5000, 14) + "\n"
    assert all(isinstance(run, memoryview) for run in runs_of(texts))


def test_cut_cells_equal_those_that_polars_makes():
    random = np.random.default_rng(0)
    text = random.integers(0, 128, 200, np.uint8).tobytes()
    starts = np.append(random.integers(0, 201, 3000), [0, 200])
    sizes = np.minimum(random.integers(0, 20, len(starts)), 200 - starts)
    expected = [
        text[at : at + size].decode() or None for at, size in zip(starts, sizes, strict=True)
    ]
    assert Cutter(text).cut(starts, sizes, sizes > 0).equals(pl.Series(expected))


@pytest.mark.parametrize("share", [0, 0.001, 0.02, 0.1, 1])
def test_positions_of_sparse_and_dense_sets(share):
    flags = np.random.default_rng(0).random(2_500_001) < share
    (found,) = bits.find(flags.view(np.uint8), 1)
    assert np.array_equal(bits.positions(found), np.flatnonzero(flags))
