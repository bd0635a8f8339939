import re
from itertools import product

import polars as pl
import pytest

from donkey.formats.plain_numbers import are_plain_numbers
from donkey.types.number_grammar import DECIMAL

PLAIN = re.compile(DECIMAL)
SHORT = ["".join(letters) for size in range(6) for letters in product("01-. ", repeat=size)]


@pytest.mark.parametrize("around", [("", ""), ("-1.5", "0")], ids=["alone", "between others"])
def test_it_agrees_with_the_pattern(around):
    before, after = (text or None for text in around)
    for text in [*SHORT, "1e5", "+1", "٣", "1/2", "1:2", "1\n", f"1.{'5' * 99}.5", "9" * 99]:
        proved = are_plain_numbers(pl.Series([before, text, after]))
        assert proved == bool(PLAIN.fullmatch(text)), text
