"""A job file for an input and a target, and what its user must be told."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from donkey.config.keys import format_setting, literal
from donkey.config.loading import from_mapping
from donkey.core.errors import ColumnError, DataError, quote_value
from donkey.core.report import format_count
from donkey.core.stream import slurp
from donkey.guessing.draft import Key, Line, active_keys, column_name, format_job
from donkey.guessing.layout import filename_key, largest_sheet, layout_keys
from donkey.guessing.passwords import password_warning, secret_variables, split_off_passwords
from donkey.guessing.survey import Survey, build_job, survey_input
from donkey.guessing.target import ASSUMED_DIALECT, target_keys
from donkey.launch.trebuchet import donkey_errors
from donkey.slurpers.base import Input
from donkey.sniffing.footer import FooterFault
from donkey.sniffing.header import NoHeader
from donkey.sql.address import writes_to_sqlite
from donkey.types.inference.numbers import PAIRS, Marks
from donkey.types.inference.proposals import Proposal, mark_keys, propose_types
from donkey.types.text import text_of

NO_HEADER: list[Line] = [
    "The first line is like the rows below it, so there is no header. input.columns names them.",
    Key("input.header", "false"),
]
FEWEST_ROWS = 3
"""With one row above it, any repeated number would pass for a sum."""
HALF_A_CENT = 0.005


@dataclass
class Guess:
    text: str = ""
    warnings: list[str] = field(default_factory=list)


def guess_job(file: str, to: str | None = None, settings: Mapping[str, str] | None = None) -> Guess:
    """Read all of `file`, and change nothing. `settings` are keys that the job is to have."""
    settings = dict(settings or {})
    output = target_keys(to, file, settings)
    filename = filename_key(file)
    given = {**settings, **active_keys(output), filename.name: filename.value}
    with donkey_errors(from_mapping(given)):
        values, passwords = split_off_passwords(given)
        hidden = secret_variables(values)
        guess = Guess(warnings=list(map(password_warning, (passwords | hidden).values())))
        try:
            layout, survey = _settle_layout(values, [], guess)
        except NoHeader:
            layout, survey = _settle_layout(values, NO_HEADER, guess)
        footer: list[Line] = []
        if survey.footer:
            footer, warning = _footer_keys(survey.footer, {**active_keys(layout), **values})
            guess.warnings.append(warning)
            survey = survey_input({**active_keys([*layout, *footer]), **values})
        own = [Key(key, values[key]) for key in settings if key in values and key != filename.name]
        quoted = isinstance(survey.slurper, Input) and survey.slurper.quotes_text
        types = _type_keys(survey, values, guess.warnings, quoted=quoted)
    if ASSUMED_DIALECT in output:
        guess.warnings.append(
            "The script is for SQLite. For another database, add --set output.dialect=postgresql"
            " (or mysql, mssql, oracle)"
        )
    output = [Key(n.name, values[n.name]) if isinstance(n, Key) else n for n in output]
    rows = format_count(survey.rows, "row")
    sections: list[list[Line]] = [
        [f"Checked against {rows}. A column with no type keeps what the file holds."],
        [
            filename,
            *(key for key in own if key.name.startswith("input.")),
            *(line for line in layout if isinstance(line, str) or line.name not in values),
            *survey.notes,
            *footer,
        ],
        *types,
        list(_rename_keys(survey)),
        [
            *output,
            *(key for key in own if not key.name.startswith("input.")),
            *(Key(*pair) for pair in passwords.items()),
        ],
        list(_bad_row_keys(survey, values, guess)),
    ]
    guess.text = format_job([[_hide_secret(line, hidden) for line in lines] for lines in sections])
    return guess


def _hide_secret(line: Line, variables: Mapping[str, str]) -> Line:
    if isinstance(line, Key) and line.name in variables:
        return Key(line.name, variables[line.name])
    return line


def _settle_layout(
    values: Mapping[str, str], known: list[Line], guess: Guess
) -> tuple[list[Line], Survey]:
    """The keys without which the input would not go through, and its survey under them."""
    layout = [*layout_keys({**active_keys(known), **values}), *known]

    def survey_with(*more: Line) -> Survey:
        return survey_input({**active_keys([*layout, *more]), **values})

    try:
        survey = survey_with()
    except DataError as error:
        if not (sheet := largest_sheet(values, error)):
            raise
        found = f"{error.args[0]}. The job reads the largest, {sheet}."
        layout += [found, Key("input.sheet", literal(sheet))]
        guess.warnings.append(f"{found} To choose, add --set input.sheet=NAME")
        survey = survey_with()
    for fix in (_escape_keys, _text_type_keys):
        if survey.bad and (lines := list(fix(survey))):
            fixed = survey_with(*lines)
            if fixed.bad < survey.bad and (fix is _text_type_keys or not fixed.bad):
                layout += lines
                survey = fixed
    return layout, survey


def _escape_keys(survey: Survey) -> Iterator[Line]:
    if survey.first_bad and "input.escape=" in survey.first_bad.fault.hint:
        yield Key("input.escape", "\\")


def _text_type_keys(survey: Survey) -> Iterator[Line]:
    """Text holds the values that the target's own type can't, such as NaN or nanoseconds."""
    for column in survey.schema:
        if survey.names[column.name] in survey.refused and column.dtype != pl.String:
            yield f"The target has no type that holds every value of {column.name}."
            yield Key(f"input.type.{column.name}", "string")


def _rename_keys(survey: Survey) -> Iterator[Line]:
    if not (changed := [old for old, new in survey.names.items() if old != new]):
        return
    yield f"The database can't name a column {' or '.join(map(quote_value, changed))}."
    yield Key("garglers", "map")
    for old, new in survey.names.items():
        # A value loses the spaces that end it.
        if survey.schema.require(old.rstrip()).name != old:
            raise ColumnError(f"only spaces tell the column {quote_value(old)} from another")
        yield Key(f"map.from.{new}", column_name(old))


def _type_keys(
    survey: Survey, values: Mapping[str, str], warnings: list[str], *, quoted: bool
) -> list[list[Line]]:
    """The paragraphs on types. `quoted`: the format has numbers of its own, so text is meant."""
    marks, proposals = propose_types(
        survey.candidates, survey.marks, quoted=quoted, prefer_double=writes_to_sqlite(values)
    )
    sure: list[Line] = [Key(*pair) for pair in mark_keys(marks).items()]
    offers: list[list[Line]] = []
    for candidates, proposal in proposals.items():
        name = candidates.name
        if proposal.doubt:
            offers.append(list(_offer_types(name, proposal, {**values, **active_keys(sure)})))
            continue
        sure += [Key(*pair) for pair in proposal.readings[0].items()]
        if proposal.is_too_wide:
            warnings.append(f"SQLite stores {name} as text: no number there holds its digits.")
    if words := sorted({word for candidates in proposals for word in candidates.null_words}):
        null = Key(
            "input.null", format_setting([*filter(None, [values.get("input.null")]), *words]), True
        )
        offers.insert(0, [f"To read {' and '.join(words)} as null, in every column:", null])
    return [[key for key in sure if isinstance(key, Key) and key.name not in values], *offers]


def _offer_types(name: str, proposal: Proposal, known: Mapping[str, str]) -> Iterator[Line]:
    several = len(proposal.readings) > 1
    yield f"{name} stays text: it {proposal.doubt}. {'Either' if several else 'To type it'}:"
    for at, keys in enumerate(proposal.readings):
        if at:
            yield "or:"
        yield from (Key(key, value, True) for key, value in keys.items() if known.get(key) != value)


def _bad_row_keys(survey: Survey, values: Mapping[str, str], guess: Guess) -> Iterator[Line]:
    if not survey.first_bad:
        return
    count = format_count(survey.bad, "bad row")
    first, *hints = str(survey.first_bad.error()).splitlines()
    yield from (f"The input has {count}. The first:", first, *hints)
    if "rejects.max" not in values:
        yield "The job fails on a bad row. To write the others, and these to a rejects file:"
        yield Key("rejects.max", str(survey.bad), offered=True)
        guess.warnings.append(f"The job will fail on {count}: see rejects.max in it.\n  {first}")


def _footer_keys(footer: FooterFault, values: Mapping[str, str]) -> tuple[list[Line], str]:
    """The key for a footer, and a warning. A total is dropped only if its sum proves it one."""
    key, lines = "input.skip_footer", footer.lines
    found = f"The last {'row is a note' if lines == 1 else f'{lines} lines are notes'}"
    if footer.is_total:
        with_total = {**values, key: str(lines - 1)}
        survey = survey_input(with_total)
        cells = survey.last.rows.row(0) if survey.last else ()
        label = quote_value(
            next((text for c in cells if c is not None and (text := str(c).strip())), "")
        )
        if not (column := _find_summed_column(survey, with_total)):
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


def _find_summed_column(survey: Survey, values: Mapping[str, str]) -> str | None:
    """A column whose last value is the sum of those above it."""
    # After a bad row, the last good one may not be the one that `skip_footer` would drop.
    if not survey.last or survey.bad or survey.rows < FEWEST_ROWS:
        return None
    marks = {c.name: PAIRS[0] for c in survey.schema if c.dtype.is_numeric()}
    marks |= {c.name: next(iter(c.numbers)) for c in survey.candidates if c.example and c.numbers}

    def sum_of(rows: pl.DataFrame, name: str) -> float:
        return _sum(rows.select(text_of(survey.schema.require(name))).to_series(), marks[name])

    totals = {name: total for name in marks if (total := sum_of(survey.last.rows, name))}
    left = {name: 2 * total for name, total in totals.items()}
    with slurp(build_job(values).slurper) as stream:
        for batch in stream:
            for name in left:
                left[name] -= sum_of(batch.rows, name)
    return next((n for n in left if abs(left[n]) < min(HALF_A_CENT, abs(totals[n]) / 1e6)), None)


def _sum(texts: pl.Series, marks: Marks) -> float:
    plain = marks.normalize(texts.alias(""))
    return float(plain.cast(pl.Float64, strict=False).sum())
