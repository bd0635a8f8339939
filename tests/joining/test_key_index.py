import numpy as np
import polars as pl
import pytest

from donkey import DataError
from donkey.joining import key_index
from donkey.joining.key_index import hash_keys
from donkey.joining.keys import compact

HASHES = {
    "good": hash_keys,
    "few": lambda keys: hash_keys(keys) & np.uint64(0xE << 60),
    "low bits only": lambda keys: hash_keys(keys) & np.uint64(3),
    "greatest": lambda keys: np.full(len(keys), 2**64 - 1, np.uint64),
}


def keys_of(numbers):
    return pl.DataFrame({"a": numbers // 7, "b": [[str(n % 7)] for n in numbers]}, SCHEMA)


def index_of(numbers):
    return key_index.KeyIndex(keys_of(numbers), "row {}".format)


SCHEMA = pl.Schema({"a": pl.Int64, "b": pl.List(pl.String)})


@pytest.fixture(autouse=True, params=HASHES)
def hashes(request, monkeypatch):
    monkeypatch.setattr(key_index, "hash_keys", HASHES[request.param])
    monkeypatch.setattr(key_index, "ENTRIES_AT_ONCE", 7)
    monkeypatch.setattr(key_index, "MOST_BUCKET_BITS", 5)


@pytest.mark.parametrize("count", [0, 1, 2, 15, 16, 17, 63, 64, 100])
def test_it_finds_what_a_dict_finds(count):
    random = np.random.default_rng(count)
    known, asked = random.permutation(150)[:count], random.integers(0, 150, 200)
    positions = {number: at for at, number in enumerate(known)}
    assert index_of(known).find(keys_of(asked)).tolist() == [positions.get(n, -1) for n in asked]


@pytest.mark.parametrize("seed", range(5))
def test_it_names_the_first_key_that_comes_again(seed):
    numbers = np.random.default_rng(seed).integers(0, 200, 100)
    seen = numbers.tolist()
    second = next(at for at, number in enumerate(seen) if number in seen[:at])
    with pytest.raises(DataError, match=rf"row {second}: .* at row {seen.index(seen[second])}\b"):
        index_of(numbers)


def test_a_few_keys_do_not_keep_the_text_of_their_batch():
    rows = pl.DataFrame({"k": [f"a long key, number {n}" for n in range(10_000)] + [None]})
    few = compact(rows[[5, 10_000]])
    assert few.rows() == [("a long key, number 5",), (None,)]
    assert few.to_arrow(compat_level=pl.CompatLevel.newest()).get_total_buffer_size() < 10_000
