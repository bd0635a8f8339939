"""A job file for an input and a target, and what its user must be told."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from donkey.core.errors import ColumnError, DataError, shown
from donkey.core.roles import Slurper
from donkey.guessing.draft import Key, Line, column_name, keys_of, literal, stated, text_of
from donkey.guessing.proposals import column_keys
from donkey.guessing.source import filename_key, largest_sheet, layout_keys
from donkey.guessing.survey import Survey, surveyed
from donkey.guessing.target import ASSUMED_DIALECT, target_keys, without_passwords
from donkey.guessing.totals import footer_keys
from donkey.launch.trebuchet import donkey_errors
from donkey.sniffing.header import NoHeader
from donkey.sniffing.keys import RowKeys

NO_HEADER: list[Line] = [
    "The first line is like the rows below it, so there is no header. input.columns names them.",
    Key("input.header", "false"),
]


@dataclass
class Guess:
    text: str = ""
    warnings: list[str] = field(default_factory=list)


def guessed(file: str, to: str | None = None, settings: Mapping[str, str] | None = None) -> Guess:
    """Read all of `file`, and change nothing. `settings` are keys that the job is to have."""
    settings = dict(settings or {})
    output = target_keys(to, file, settings)
    filename = filename_key(file)
    given = {**settings, **stated(output), filename.name: filename.value}
    with donkey_errors(keys_of(given)):
        values, passwords = without_passwords(given)
        guess = Guess(warnings=[_password_warning(name) for name in passwords.values()])
        try:
            layout, survey = _settled(values, [], guess)
        except NoHeader:
            layout, survey = _settled(values, NO_HEADER, guess)
        footer: list[Line] = []
        if survey.footer:
            footer, warning = footer_keys(survey.footer, {**stated(layout), **values})
            guess.warnings.append(warning)
            survey = surveyed({**stated([*layout, *footer]), **values})
        own = [Key(key, values[key]) for key in settings if key in values and key != filename.name]
        types = column_keys(survey, values, quoted=_is_json(survey.slurper))
    if ASSUMED_DIALECT in output:
        guess.warnings.append(
            "The script is for SQLite. For another database, add --set output.dialect=postgresql"
            " (or mysql, mssql, oracle)"
        )
    output = [Key(n.name, values[n.name]) if isinstance(n, Key) else n for n in output]
    rows = f"{survey.rows:,} row{'s' * (survey.rows != 1)}"
    guess.text = text_of(
        [
            [f"Checked against {rows}. A column with no type keeps what the file holds."],
            [
                filename,
                *(key for key in own if key.name.startswith("input.")),
                *(line for line in layout if isinstance(line, str) or line.name not in values),
                *survey.notes,
                *footer,
            ],
            *types,
            list(_renames(survey)),
            [
                *output,
                *(key for key in own if not key.name.startswith("input.")),
                *(Key(*pair) for pair in passwords.items()),
            ],
            list(_bad_rows(survey, values, guess)),
        ]
    )
    return guess


def _is_json(slurper: Slurper) -> bool:
    if isinstance(slurper, RowKeys):  # It spares them the import.
        return False
    from donkey.slurpers.jsonl import JsonlSlurper

    return isinstance(slurper, JsonlSlurper)


def _password_warning(variable: str) -> str:
    return f"The job file holds no password: set {variable[2:-1]} before you run it."


def _settled(
    values: Mapping[str, str], known: list[Line], guess: Guess
) -> tuple[list[Line], Survey]:
    """The keys without which the input would not go through, and its survey under them."""
    layout = [*layout_keys({**stated(known), **values}), *known]

    def survey_with(*more: Line) -> Survey:
        return surveyed({**stated([*layout, *more]), **values})

    try:
        survey = survey_with()
    except DataError as error:
        if not (sheet := largest_sheet(values, error)):
            raise
        found = f"{error.args[0]}. The job reads the largest, {sheet}."
        layout += [found, Key("input.sheet", literal(sheet))]
        guess.warnings.append(f"{found} To choose, add --set input.sheet=NAME")
        survey = survey_with()
    for remedy in (_escape, _as_text):
        if survey.bad and (lines := list(remedy(survey))):
            mended = survey_with(*lines)
            if mended.bad < survey.bad and (remedy is _as_text or not mended.bad):
                layout += lines
                survey = mended
    return layout, survey


def _escape(survey: Survey) -> Iterator[Line]:
    if survey.first_bad and "input.escape=" in survey.first_bad.fault.hint:
        yield Key("input.escape", "\\")


def _as_text(survey: Survey) -> Iterator[Line]:
    """Text holds the values that the target's own type can't, such as NaN or nanoseconds."""
    for column in survey.schema:
        if survey.names[column.name] in survey.refused and column.dtype != pl.String:
            yield f"The target has no type that holds every value of {column.name}."
            yield Key(f"input.type.{column.name}", "string")


def _renames(survey: Survey) -> Iterator[Line]:
    if not (changed := [old for old, new in survey.names.items() if old != new]):
        return
    yield f"The database can't name a column {' or '.join(map(shown, changed))}."
    yield Key("garglers", "map")
    for old, new in survey.names.items():
        # A value loses the spaces that end it.
        if survey.schema.require(old.rstrip()).name != old:
            raise ColumnError(f"only spaces tell the column {shown(old)} from another")
        yield Key(f"map.from.{new}", column_name(old))


def _bad_rows(survey: Survey, values: Mapping[str, str], guess: Guess) -> Iterator[Line]:
    if not survey.first_bad:
        return
    count = f"{survey.bad:,} bad row{'s' * (survey.bad > 1)}"
    first, *hints = str(survey.first_bad.error()).splitlines()
    yield from (f"The input has {count}. The first:", first, *hints)
    if "rejects.max" not in values:
        yield "The job fails on a bad row. To write the others, and these to a rejects file:"
        yield Key("rejects.max", str(survey.bad), offered=True)
        guess.warnings.append(f"The job will fail on {count}: see rejects.max in it.\n  {first}")
