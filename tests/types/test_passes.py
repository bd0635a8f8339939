"""The passes over a whole column, against the reading of one value at a time."""

import random
import re
from datetime import datetime, timedelta

import polars as pl
import pytest

from donkey import Batch, Column
from donkey.types import Conversion, convert_batch
from tests.support.converting import converted

MARKS = [(".", None), (".", ","), (",", "."), (",", None), (",", " "), (".", "'")]
LAYOUTS = [
    *("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%Y%m%d", "%d-%b-%Y", "%Y年%m月%d日", "%Y-%m-%d %H:%M"),
    *("%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %I:%M:%S %p", "%Y%m%d%H%M%S", "%Y-%m-%d %S"),
    *("%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%d %H:%M:%S.%f%z", "%H:%M:%S.%f", "%I:%M%p"),
    *("%Y-%m-%d %H:%M:%S,%f", "%Y-%m-%d %H:%M:%S %Z", "%Y%m%d%H%M%S%L", "%d.%m.%Y %H:%M:%S:%L"),
]


def mutated(text, chance, alphabet):
    if chance.random() < 0.6:
        return None if chance.random() < 0.05 else text
    at = chance.randrange(len(text))
    return text[:at] + chance.choice(alphabet) + text[at + (chance.random() < 0.8) :]


@pytest.mark.parametrize(("point", "gap"), MARKS)
@pytest.mark.parametrize("to", ["long", "double", "decimal(9,2)", "decimal(38,30)", pl.Int8()])
@pytest.mark.parametrize("round", [None, "half_even"])
def test_numbers_with_slips(point, gap, to, round):
    chance = random.Random(f"{point}{gap}{to}{round}")

    def number():
        whole = chance.randrange(10 ** chance.choice([1, 2, 4, 7, 10, 18, 19]))
        digits = f"{whole:,}".replace(",", chance.choice([gap or "", ""]))
        places = "".join(chance.choices("00159", k=chance.choice([0, 1, 2, 2, 3, 9])))
        return chance.choice(["", "-"]) + digits + (point + places if places else "")

    for _ in range(2):
        texts = [mutated(number(), chance, [*"09-+.,' e:/é\0", "", "0" * 256]) for _ in range(100)]
        values, faults = converted(texts, to, decimal=point, thousands=gap, round=round)
        assert faults
        assert values.count()


@pytest.mark.parametrize("format", LAYOUTS)
@pytest.mark.parametrize("round", [None, "down"])
def test_moments_with_slips(format, round):
    chance = random.Random(format)

    def moment():
        years = chance.choice([(1000, 9999), (1899, 2101)])
        at = datetime(chance.randint(*years), 1, 1) + timedelta(chance.uniform(0, 365))
        own = {"%z": ["+02:00", "-11:30"], "%Z": ["UTC", "GMT", "+01"], "%L": ["007", "120", "5"]}
        return at.strftime(re.sub("%[zZL]", lambda found: chance.choice(own[found[0]]), format))

    kinds = ["date", "datetime", "datetime(9)", "timestamp"] if "%d" in format else ["time"]
    for to in kinds:
        texts = [mutated(moment(), chance, "00112345699-+.: /aApPMé\r") for _ in range(100)]
        assert converted(texts, to, format=format, round=round, timezone="Europe/Paris").faults


def test_columns_that_are_converted_together_keep_their_own_faults():
    cells = {name: [str(at + n) for at in range(200)] for n, name in enumerate("ABC")}
    cells["B"][7] = cells["C"][7] = cells["C"][0] = "1.5"
    conversions = [Conversion(Column(n, untyped=True), Column(n, pl.Int64())) for n in cells]
    batch = convert_batch(Batch.of(pl.DataFrame(cells), "rows"), conversions)
    assert batch.rows.rows() == [(at, at + 1, at + 2) for at in range(200) if at not in (0, 7)]
    bad = batch.ledger.bad_in_order()
    assert [(row.line, row.fault.column) for row in bad] == [(1, "C"), (8, "B")]
    assert "input.round.B=" in bad[1].fault.hint
