"""A last row of totals, and whether the rows above it prove it to be one."""

from collections.abc import Mapping

import polars as pl

from donkey.core.schema import Spelling
from donkey.core.stream import slurp
from donkey.formats.header import RowKeys
from donkey.guessing.numbers import PAIRS, Marks
from donkey.guessing.survey import Survey, job_of, with_its_total
from donkey.types.number_grammar import NumberFormat
from donkey.types.reader import TOTAL
from donkey.types.text import text_of

FEWEST_ROWS = 3
"""With one row above it, any repeated number would pass for a sum."""
HALF_A_CENT = 0.005


def total_label(survey: Survey) -> str | None:
    """The first cell of the last row, if it says that the row is a total."""
    if not survey.last or not isinstance(survey.slurper, RowKeys):
        return None
    cells = (str(cell).strip() for cell in survey.last.rows.row(0) if cell is not None)
    label = next(filter(None, cells), "")
    return label if TOTAL.fullmatch(label) else None


def summed_column(survey: Survey, values: Mapping[str, str]) -> str | None:
    """A column whose last value is the sum of those above it."""
    # After a bad row, the last good one may not be the one that `skip_footer` would drop.
    if not survey.last or survey.bad or survey.rows < FEWEST_ROWS:
        return None
    marks = {c.name: PAIRS[0] for c in survey.schema if c.dtype.is_numeric()}
    marks |= {c.name: next(iter(c.numbers)) for c in survey.clues if c.example and c.numbers}

    def sum_of(rows: pl.DataFrame, name: str) -> float:
        return _sum(rows.select(text_of(survey.schema.require(name))).to_series(), marks[name])

    totals = {name: total for name in marks if (total := sum_of(survey.last.rows, name))}
    left = {name: 2 * total for name, total in totals.items()}
    with slurp(with_its_total(job_of(values).slurper)) as stream:
        for batch in stream:
            for name in left:
                left[name] -= sum_of(batch.rows, name)
    return next((n for n in left if abs(left[n]) < min(HALF_A_CENT, abs(totals[n]) / 1e6)), None)


def _sum(texts: pl.Series, marks: Marks) -> float:
    spelling = Spelling(marks.format, decimal=marks.decimal, thousands=marks.thousands)
    plain = NumberFormat("", spelling).normalize(texts.alias(""))
    return float(plain.cast(pl.Float64, strict=False).sum())
