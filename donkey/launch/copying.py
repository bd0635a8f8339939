"""`copy` and `read`: a job's keys from two places. The job is then launched like any other."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from donkey.config.keys import Keys, format_setting, literal
from donkey.config.loading import from_mapping
from donkey.core.errors import ConfigError, DataError, DonkeyError, did_you_mean
from donkey.core.paths import display
from donkey.core.report import Report
from donkey.files.names import FORMATS, is_zip_of_tables
from donkey.launch import registry
from donkey.launch.specification import Specification
from donkey.launch.trebuchet import Trebuchet, donkey_errors
from donkey.places.listing import list_file
from donkey.places.place import Place, parse_place, resolve_remote_place
from donkey.spitters.collector import Collector

if TYPE_CHECKING:
    import polars as pl

    from donkey.sql.catalog import Catalog
    from donkey.sql.dialects import Table

T = TypeVar("T")
Names = str | Sequence[str]
Settings = Mapping[str, object]
SPELLING_HINT = re.compile(r"input\.(decimal|thousands|format)\b")
JOB_NAME = "copy"
FORMATS_WITH_TYPES = ("avro", "json", "jsonl", "parquet", "script", "xlsx")


def copy(
    source: Any,
    target: Any,
    *,
    table: Names = (),
    sql: str | None = None,
    where: str | None = None,
    mode: str | None = None,
    keys: Names = (),
    create: bool = True,
    no_create: bool = False,
    format: str | None = None,
    dialect: str | None = None,
    set: Settings | None = None,
    dry_run: bool = False,
) -> Report:
    """Copy tables from one place to another, all or nothing, as `donkey copy` does.

    Either place may also be SQLAlchemy's URL, Engine, Connection or Session. The source may be a
    DataFrame, or an iterable of mappings.
    """
    reading = SourceOptions(parse_place(source), _as_tuple(table), sql, where, set or {})
    writing = TargetOptions(
        parse_place(target), mode, format_setting(keys), create and not no_create, format, dialect
    )
    job = plan_copy(reading, writing)
    return job.launch(lambda planned: Trebuchet().launch(planned, dry_run=dry_run, **job.slots))


def read(
    source: Any,
    *,
    table: str | None = None,
    sql: str | None = None,
    where: str | None = None,
    set: Settings | None = None,
) -> pl.DataFrame:
    """One table as a Polars DataFrame, with the types that `donkey guess` would give it."""
    job = plan_reading(
        SourceOptions(parse_place(source), _as_tuple(table or ()), sql, where, set or {})
    )
    Trebuchet().launch(job.specification(), spitter=(rows := Collector()), **job.slots)
    return rows.frame


def _as_tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@dataclass(frozen=True)
class SourceOptions:
    place: Place
    tables: tuple[str, ...] = ()
    sql: str | None = None
    where: str | None = None
    settings: Settings = field(default_factory=dict)

    @property
    def has_text(self) -> bool:
        """Whether its columns may lack types."""
        return self.place.kind not in ("database", "rows")

    def stated_keys(self) -> Keys:
        return from_mapping(self.settings)

    def with_storage(self) -> SourceOptions:
        return replace(self, place=resolve_remote_place(self.place, self.stated_keys(), "input"))


@dataclass(frozen=True)
class TargetOptions:
    place: Place
    mode: str | None = None
    keys: str = ""
    create: bool = True
    format: str | None = None
    dialect: str | None = None

    @property
    def extension(self) -> str:
        """`format` in its plain spelling: `.TSV.gz` gives `tsv.gz`."""
        return (self.format or "").lstrip(".").lower()


@dataclass(frozen=True)
class PlannedJob:
    values: dict[str, str]
    """The keys, as a job file in the working directory would state them."""
    slots: dict[str, Any]
    has_unguessed_text: bool = False
    """Whether some text goes as it stands into a table that exists."""

    def keys(self) -> Keys:
        return replace(from_mapping(self.values), name=JOB_NAME)

    def specification(self) -> Specification:
        return Specification(self.keys())

    def launch(self, launch: Callable[[Specification], Report]) -> Report:
        """The copy that made a table guessed how its file spells values, so the next must too.

        Guessing takes a pass of its own, which is spent only if the text as it stands is refused.
        """
        try:
            return launch(self.specification())
        except DataError as error:
            if not (self.has_unguessed_text and SPELLING_HINT.search(str(error))):
                raise
            if not _can_be_read_again(self.values):
                hint = "To detect the formats, as for a new table: --set input.types=guess"
                error.args = (error.args[0], hint, *error.args[1:])
                raise
        values = _guess_typed_columns(self) | self.values
        return launch(replace(self, values=values).specification())


def plan_reading(reading: SourceOptions, *, is_one_table: bool = True) -> PlannedJob:
    """A job that lacks only its output."""
    values = _source_keys(reading := reading.with_storage(), is_one_table=is_one_table)
    if reading.has_text:
        values["input.types"] = "guess"
    return PlannedJob(_with_settings(values, reading), reading.place.slots("input"))


def plan_copy(
    reading: SourceOptions, writing: TargetOptions, *, may_be_offline: bool = False
) -> PlannedJob:
    """`may_be_offline`: a target database that does not answer is taken to have no tables yet."""
    reading = reading.with_storage()
    target = resolve_remote_place(writing.place, reading.stated_keys(), "output")
    is_bare_name = target.kind == "file" and "." not in target.path.name and target.value != "-"
    if is_bare_name and writing.format:
        target = replace(target, kind="folder")
    spitter = _spitter_name(target, writing)
    is_zip = target.kind == "file" and is_zip_of_tables(target.path)
    is_one_table = target.kind == "file" and spitter not in ("script", "xlsx") and not is_zip
    values = _source_keys(reading, is_one_table=is_one_table)
    is_table = spitter in ("table", "script")
    if "tables" not in values and (is_table or target.kind == "folder"):
        raise ConfigError("the target table needs a name", "Give it with --table, or table=")
    values |= _target_keys(target, writing, spitter)
    if is_zip and "tables" in values:
        values["output.ext"] = _folder_extension(writing, spitter)
    if is_table:
        values |= _table_keys(reading, writing, spitter)
    elif writing.keys or writing.mode not in (None, "replace"):
        raise ConfigError("--mode and --keys are for a database or a script", "A file is replaced.")
    slots = reading.place.slots("input") | target.slots("output")
    job = PlannedJob(_with_settings(values, reading), slots)
    if not reading.has_text or "input.types" in job.values:
        return job
    if spitter != "table":
        has_none_yet = spitter in FORMATS_WITH_TYPES and (writing.create or not is_table)
        guesses = {"input.types": "guess"} if has_none_yet else {}
    else:
        guesses = _guesses_for_new_tables(job, may_be_offline) if writing.create else {}
    is_unguessed = spitter == "table" and "input.types" not in guesses
    return PlannedJob(guesses | job.values, slots, is_unguessed)


def _source_keys(reading: SourceOptions, *, is_one_table: bool) -> dict[str, str]:
    """`is_one_table`: only one is wanted, so of a workbook's sheets the Slurper may choose."""
    place, picked = reading.place, reading.tables
    if place.kind == "script":
        raise ConfigError(
            f"{display(place.path)} is a script, which only a database can run",
            "Run it with the database's own client, and copy from there.",
        )
    values, own = place.keys("input"), {}
    if reading.sql and place.kind == "folder":
        raise ConfigError("--sql needs a database or one file", "For a filter, use --where.")
    if reading.sql and place.kind == "database":
        own = {"input.sql": literal(reading.sql)}
    elif place.kind == "rows" or (place.kind == "file" and not _picks_tables(reading)):
        own, values = values, {}
    else:
        return {"tables": literal(format_setting(picked or "*")), **values}
    if len(picked) > 1:
        raise ConfigError("the source is one table, so --table can be given only once")
    if picked:
        named = {f"table.{picked[0]}.{key}": value for key, value in own.items()}
        return {"tables": literal(format_setting(picked)), **values, **named}
    is_listed = place.kind == "file" and not is_one_table
    return ({"tables": "*"} if is_listed else {}) | values | own


def _picks_tables(reading: SourceOptions) -> bool:
    """Whether `--table` picks among a file's tables. If not, it names the only one."""
    place = reading.place
    if not reading.tables or any("*" in name for name in reading.tables):
        return bool(reading.tables)
    member = reading.stated_keys().get("input.member")
    is_open = place.kind == "file" and "input.sheet" not in reading.settings
    return is_open and len(list_file(place.path, member, Report().note)) > 1


def _spitter_name(target: Place, writing: TargetOptions) -> str:
    if target.kind == "rows":
        raise ConfigError(
            f"the target can't be of type {type(target.value).__name__}",
            "Give a path, a URL, or SQLAlchemy's Engine, Connection or Session.",
        )
    if target.kind == "database":
        if writing.format or writing.dialect:
            raise ConfigError("--format and --dialect are for files, and the target is a database")
        return "table"
    is_script = target.kind == "script" or (writing.dialect and not target.format)
    stated = writing.extension.partition(".")[0]
    if stated and stated not in (*FORMATS, "sql") and not registry.is_known("spitter", stated):
        raise ConfigError(
            f"there is no format {stated}",
            did_you_mean(stated, FORMATS) or "Choose csv, tsv, json, jsonl, parquet, avro or xlsx.",
        )
    name = stated or ("sql" if is_script else target.format)
    if stated and target.format not in ("", stated) and target.format in (*FORMATS, "sql"):
        raise ConfigError(f"--format {stated} does not go with the name {display(target.path)}")
    if writing.dialect and name != "sql":
        raise ConfigError("--dialect is for a script", "Name a .sql file.")
    return "script" if name == "sql" else FORMATS.get(name, stated or "csv")


def _target_keys(target: Place, writing: TargetOptions, spitter: str) -> dict[str, str]:
    values = target.keys("output")
    if target.kind == "folder":
        values["output.ext"] = _folder_extension(writing, spitter)
    elif target.kind == "file" and (writing.format or spitter == "script"):
        values["output.spitter"] = spitter
        if writing.extension.partition(".")[0] == "tsv":
            values["output.delimiter"] = "tab"
    return values


def _folder_extension(writing: TargetOptions, spitter: str) -> str:
    return writing.extension or ("sql" if spitter == "script" else "csv")


def _table_keys(reading: SourceOptions, writing: TargetOptions, spitter: str) -> dict[str, str]:
    values = {"output.mode": writing.mode, "output.keys": literal(writing.keys)}
    if not writing.create or spitter == "script":
        values["output.create"] = format_setting(writing.create)
    if spitter == "script":
        values["output.dialect"] = writing.dialect or reading.place.dialect
    elif not writing.mode:
        values["tables.require_empty"] = "true"
    names_the_target = reading.sql or reading.place.kind in ("file", "rows")
    if names_the_target and "." in "".join(reading.tables) and not _picks_tables(reading):
        values["output.table"] = literal(reading.tables[0])  # It is schema.name.
    return {key: value for key, value in values.items() if value}


def _with_settings(values: dict[str, str], reading: SourceOptions) -> dict[str, str]:
    """With the `--set` keys, and ahead of any steps that those list, `--sql` and `--where`."""
    values = values | {k: format_setting(v) for k, v in reading.settings.items() if v is not None}
    steps = []
    if reading.sql and reading.place.kind != "database":
        steps.append(("query", "sql", reading.sql))
    if reading.where:
        steps.append(("filter", "where", reading.where))
    if not steps:
        return values
    if any(key.startswith("table.") and key.endswith(".garglers") for key in values):
        raise ConfigError(
            "--sql and --where can't go with table.NAME.garglers", "List a step there."
        )
    names, others = [], values.get("garglers", "")
    for step, option, text in steps:
        name = step
        if step in others:
            name = f"first_{step}"
            values[f"{name}.gargler"] = step
        values[f"{name}.{option}"] = literal(text)
        names.append(name)
    return values | {"garglers": ",".join([*names, others]).rstrip(",")}


def _guesses_for_new_tables(job: PlannedJob, may_be_offline: bool) -> dict[str, str]:
    """A table that exists has types of its own, and gets the text as it stands."""
    found = _look_at_targets(job, lambda _, table: table, may_be_offline=may_be_offline)
    if not any(found.values()):
        return {"input.types": "guess"}
    return {f"table.{name}.input.types": "guess" for name in found if not found[name]}


def _guess_typed_columns(job: PlannedJob) -> dict[str, str]:
    """For the tables that exist. A text column must still get `1,5` as it stands."""
    guesses = {}
    for name, columns in _look_at_targets(job, lambda at, t: at.typed_columns(t)).items():
        if columns:
            guesses[f"table.{name}.input.types"] = "guess"
            guesses[f"table.{name}.input.guess_only"] = literal(format_setting(columns))
    return guesses


def _look_at_targets(
    job: PlannedJob, look: Callable[[Catalog, Table], T], *, may_be_offline: bool = False
) -> dict[str, T | None]:
    """What `look` finds in each table's target. None, where that is missing."""
    from donkey.jobs.tables.keys import find_database
    from donkey.jobs.tables.picking import split_tables
    from donkey.sql.service import Databases

    keys = job.keys()
    if "output_db" in job.slots:
        keys = keys.with_database("output.db", job.slots["output_db"])
    databases, found = Databases(), dict[str, T | None]()
    with donkey_errors(keys):
        by_table = split_tables(keys, databases, Report().note)
        target = find_database(keys, "output")
        assert target
        with (
            suppress(DonkeyError) if may_be_offline else nullcontext(),
            databases.reading(target.address("output")) as connection,
            connection.translate_errors(),
        ):
            for name, own in by_table.items():
                stated = own.get("output.table", name)
                table = connection.catalog.find(*target.split_table(stated, "output.table"))
                found[name] = look(connection.catalog, table) if table else None
    return found


def _can_be_read_again(values: Mapping[str, str]) -> bool:
    """Standard input and pipes can't."""
    names = (value for key, value in values.items() if key.endswith("input.filename"))
    return not any(n == "-" or (os.path.exists(n) and not os.path.isfile(n)) for n in names)
