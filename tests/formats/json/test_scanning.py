"""The NumPy scanner, against Python's own parser."""

import json
import random
from decimal import Decimal

import polars as pl
import pytest

from donkey.core.json_values import BadJson, parsed
from donkey.formats.json.cells import Cells
from donkey.formats.json.numbers import Digits
from donkey.formats.json.scanning import scanned
from donkey.garglers.columns.json_paths import found_at

KEYS = ["a", "b", "é", 'q"', "", "a key of more than twelve bytes"]
SCALARS = [None, True, False, 0, -12, 1.5, 1e-7, 10**20, "", "x\\", '\\"', "é🐴\n", "], {:" * 3]
SLIPS = [*'"\\,:[]{} \t\r\n\x01-+.0e1u', "", "", "null", '"a":', "\\ud83d", "\\udc34", "NaN", "é"]


def any_value(chance, depth=0):
    size, kind = chance.randrange(4), chance.randrange(depth, 6)
    if kind < 2:
        return {key: any_value(chance, depth + 1) for key in chance.sample(KEYS, size)}
    if kind < 4:
        return [any_value(chance, depth + 1) for _ in range(size)]
    return chance.choice(SCALARS)


def any_cell(chance, spaced):
    gaps = ["", " ", "\t \r\n" * 20] if spaced else [""]
    separators = [f"{chance.choice(gaps)}{mark}{chance.choice(gaps)}" for mark in ",:"]
    text = json.dumps(any_value(chance), separators=separators, ensure_ascii=chance.random() < 0.5)
    for _ in range(chance.choice([0, 0, 1, 1, 2])):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(SLIPS) + text[at + chance.randrange(2) :]
    return text


@pytest.mark.parametrize("seed", range(6))
def test_it_takes_and_refuses_what_python_does(seed):
    chance = random.Random(seed)
    texts = [any_cell(chance, spaced=seed % 2) for _ in range(600)]
    values, bad = [], []
    for at, text in enumerate(texts):
        try:
            values.append(parsed(text) if text else None)
        except BadJson:
            values.append(None)
            bad.append(at)
    for path in [(), ("a",), (1,), ("é", 0), (0, 'q"', "")]:
        cells = Cells.of(pl.Series(texts), "p", path if seed % 3 else None)
        assert list(cells.faults) == bad
        found = [text and parsed(text) for text in cells.at(path)]
        assert found == [found_at(value, path) for value in values]


@pytest.mark.parametrize("line", ['{"a":1,"a":2}', '{"k7":{"a":1,"a":2}}', '{"k1500":tru}'])
def test_what_stands_past_the_limit_of_keys_is_still_checked(line):
    lines = [f'[{{"k{n}":1}}]' for n in range(2000)]
    assert scanned("\n".join([*lines, f"[{line}]"]).encode())[1] == [2000]


def test_a_path_is_found_among_any_number_of_keys():
    texts = pl.Series(f'{{"by":{{"k{n}":{n}}}}}' for n in range(3000))
    path = ("by", "k2999")
    assert Cells.of(texts, "p", path).at(path).to_list() == [None] * 2999 + ["2999"]


def test_a_number_fits_a_double_only_if_it_comes_back_the_same():
    chance = random.Random(1)
    for _ in range(200):
        double = chance.random() * 10.0 ** chance.choice([0, 0, 3, 19, -7, 300, -320])
        number = chance.choice(["{!r}", "{:.17g}", "-{:.15E}", "{:.18f}", "{:.0f}"]).format(double)
        same = Decimal(repr(float(number))) == Decimal(number)
        assert Digits.of(pl.Series(["0.30000000000000004", number])).fits_double == same, number
