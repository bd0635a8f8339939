"""A last row of totals, and whether the rows above it prove it to be one."""

from collections.abc import Mapping

import polars as pl

from donkey.core.errors import shown
from donkey.core.schema import Spelling
from donkey.core.stream import slurp
from donkey.guessing.draft import Key, Line
from donkey.guessing.numbers import PAIRS, Marks
from donkey.guessing.survey import Survey, job_of, surveyed
from donkey.sniffing.footer import FooterFault
from donkey.types.number_grammar import NumberFormat
from donkey.types.text import text_of

FEWEST_ROWS = 3
"""With one row above it, any repeated number would pass for a sum."""
HALF_A_CENT = 0.005


def footer_keys(footer: FooterFault, values: Mapping[str, str]) -> tuple[list[Line], str]:
    """The key for a footer, and a warning. A total is dropped only if its sum proves it one."""
    key, lines = "input.skip_footer", footer.lines
    found = f"The last {'row is a note' if lines == 1 else f'{lines} lines are notes'}"
    if footer.is_total:
        with_total = {**values, key: str(lines - 1)}
        survey = surveyed(with_total)
        cells = survey.last.rows.row(0) if survey.last else ()
        label = shown(next((text for c in cells if c is not None and (text := str(c).strip())), ""))
        if not (column := _summed_column(survey, with_total)):
            doubt = f"The last row starts with {label}, and is read like any other."
            return (
                [f"{doubt} To drop it, make this {lines}:", Key(key, str(lines - 1))],
                f"{doubt} To drop it, add --set {key}={lines}",
            )
        found = f"The last row, {label}, holds the sum of {column}"
    found += f", so the job drops {'it' if lines == 1 else f'{lines} lines'}."
    return (
        [f"{found} Remove this key for a file with no footer:", Key(key, str(lines))],
        f"{found} To keep every row, add --set {key}=0",
    )


def _summed_column(survey: Survey, values: Mapping[str, str]) -> str | None:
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
    with slurp(job_of(values).slurper) as stream:
        for batch in stream:
            for name in left:
                left[name] -= sum_of(batch.rows, name)
    return next((n for n in left if abs(left[n]) < min(HALF_A_CENT, abs(totals[n]) / 1e6)), None)


def _sum(texts: pl.Series, marks: Marks) -> float:
    spelling = Spelling(marks.format, decimal=marks.decimal, thousands=marks.thousands)
    plain = NumberFormat("", spelling).normalize(texts.alias(""))
    return float(plain.cast(pl.Float64, strict=False).sum())
