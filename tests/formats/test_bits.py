import numpy as np
import pytest

from donkey.formats.csv import bits


@pytest.mark.parametrize("share", [0, 0.001, 0.02, 0.1, 1])
def test_positions_of_sparse_and_dense_sets(share):
    flags = np.random.default_rng(0).random(2_500_001) < share
    (found,) = bits.find(flags.view(np.uint8), 1)
    assert np.array_equal(bits.positions(found), np.flatnonzero(flags))
