"""pyarrow and msgspec, as we use them, against Python's own parser."""

import json
import random
from decimal import Decimal

import polars as pl
import pytest

from donkey.formats.json.cells import Cells
from donkey.formats.json.paths import find_value
from donkey.formats.json.shapes import Digits, Shape
from donkey.formats.json.typed import read_typed
from donkey.formats.json.values import parse_texts
from donkey.types.json_values import BadJson, format_json_cells, parse_json

KEYS = ["a", "b", "é", 'q"', "", "a key of more than twelve bytes"]
SCALARS = [None, True, False, 0, -12, 1.5, 1e-7, 10**20, "", "x\\", '\\"', "é🐴\n", "], {:" * 3]
SLIPS = [*'"\\,:[]{} \t\r\n\x01-+.0e1u', "", "", "null", '"a":', "\\ud83d", "\\udc34", "NaN", "é"]


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr("donkey.formats.json.typed.SAMPLE_BYTES", 1)


def any_value(chance, depth=0):
    size, kind = chance.randrange(4), chance.randrange(depth, 6)
    if kind < 2:
        return {key: any_value(chance, depth + 1) for key in chance.sample(KEYS, size)}
    if kind < 4:
        return [any_value(chance, depth + 1) for _ in range(size)]
    return chance.choice(SCALARS)


def spelt(chance, value, spaced):
    gaps = ["", " ", "\t \r\n" * 20] if spaced else [""]
    separators = [f"{chance.choice(gaps)}{mark}{chance.choice(gaps)}" for mark in ",:"]
    return json.dumps(value, separators=separators, ensure_ascii=chance.random() < 0.5)


def slipped(chance, text):
    for _ in range(chance.choice([0, 0, 1, 1, 2])):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(SLIPS) + text[at + chance.randrange(2) :]
    return text


def assert_as_python_parses(texts, paths):
    values, bad = [], []
    for at, text in enumerate(texts):
        try:
            values.append(parse_json(text) if text else None)
        except BadJson:
            values.append(None)
            bad.append(at)
    for path in paths:
        cells = Cells(pl.Series(texts), "p")
        assert list(cells.faults) == bad, texts
        wanted = [find_value(value, path) for value in values]
        assert list(cells.at(path)) == list(format_json_cells(wanted)), texts
        plain = zip(cells.at(path), wanted, strict=True)
        assert list(cells.at(path, as_text=True)) == [v if type(v) is str else t for t, v in plain]


@pytest.mark.parametrize("seed", range(6))
def test_it_takes_and_refuses_what_python_does(seed):
    chance = random.Random(seed)
    texts = [slipped(chance, spelt(chance, any_value(chance), seed % 2)) for _ in range(600)]
    assert_as_python_parses(texts, [(), ("a",), (1,), ("é", 0), (0, 'q"', "")])


@pytest.mark.parametrize("seed", range(4))
def test_a_slip_among_lines_that_are_alike(seed):
    chance = random.Random(seed)

    def line():
        one, two, three = chance.choices(SCALARS, k=3)
        record = {'q"': one, "a": {"é": two, "b\\": {"": three}}}
        return json.dumps(record, indent=seed % 2 or None, ensure_ascii=seed > 1)

    for _ in range(100):
        texts = [line() for _ in range(3)]
        at = chance.randrange(3)
        texts[at] = slipped(chance, texts[at])
        path = chance.choice([(), ('q"',), ("a",), ("a", "b\\", "")])
        assert_as_python_parses(texts, [path])


@pytest.mark.parametrize("line", ['{"a":1,"a":2}', '{"k7":{"a":1,"a":2}}', '{"k1500":tru}'])
def test_what_stands_past_the_limit_of_keys_is_still_checked(line):
    lines = [f'[{{"k{n}":1}}]' for n in range(2000)]
    assert list(Cells(pl.Series([*lines, f"[{line}]"]), "p").faults) == [2000]


@pytest.mark.parametrize("slip", [" ", '"', "\\", "}"])
def test_a_slip_at_every_place(slip):
    line = '{"a":{"b":1,"c":"x"},"d":null}'
    for at in range(len(line) + 1):
        slipped = line[:at] + slip + line[at:]
        assert_as_python_parses([line, slipped, line][: 2 + at % 2], [("a", "b")])


def test_scalars_among_empty_cells():
    assert_as_python_parses(["1", "", "2"], [()])
    assert_as_python_parses(["", "true"], [()])


def test_a_path_is_found_among_any_number_of_keys():
    texts = pl.Series(f'{{"by":{{"k{n}":{n}}}}}' for n in range(3000))
    path = ("by", "k2999")
    assert Cells(texts, "p").at(path).to_list() == [None] * 2999 + ["2999"]


def test_a_number_fits_a_double_only_if_it_comes_back_the_same():
    chance = random.Random(1)
    for _ in range(200):
        double = chance.random() * 10.0 ** chance.choice([0, 0, 3, 19, -7, 300, -320])
        number = chance.choice(["{!r}", "{:.17g}", "-{:.15E}", "{:.18f}", "{:.0f}"]).format(double)
        same = Decimal(repr(float(number))) == Decimal(number)
        texts = pl.Series(["0.30000000000000004", number])
        assert Digits.of(texts).fits_double == same, number
        lines = '{"a":' + texts + "}"
        doubles = Shape.of(parse_texts(lines.head(1))[0])
        assert same or read_typed(lines, "\n".join(lines).encode(), doubles) is None, number


@pytest.mark.parametrize("seed", range(3))
def test_what_pyarrow_takes_is_what_python_reads(seed):
    chance = random.Random(seed)
    line = '{"a":{"b":-10,"c":"x\\u00e9"},"d":[1.5,null],"e":true}'
    shape = Shape.of(parse_texts(pl.Series([line]))[0])
    odd = [line + line, line + "," + line, line + "}", line + "\0}", line + " null " + line]
    for text in [*odd, *(slipped(chance, line) for _ in range(200))]:
        texts = pl.Series([line, text, line][: chance.choice([2, 3])])
        if (rows := read_typed(texts, "\n".join(texts).encode(), shape)) is not None:
            values, errors = parse_texts(texts)
            assert not errors, text
            assert rows.rows(named=True) == values.column(shape.dtype).to_list(), text
