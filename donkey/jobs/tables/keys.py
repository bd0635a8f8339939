"""From the keys of a job of several tables to those of each table's own Job."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from donkey.config.filling import Config
from donkey.config.keys import Keys, Setting
from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.fields import Location
from donkey.core.report import Note
from donkey.core.schema import fold_name
from donkey.files.names import inner_extension, is_zip_of_tables
from donkey.jobs.job import Job
from donkey.places.listing import SourceTable
from donkey.places.names import file_stems, sheet_names
from donkey.spitters.table_keys import TableKeys
from donkey.sql.address import Address, Db, join_table_name

# The starts of the keys that no table can have for itself.
WHOLE_JOB = ("tables", "wirer", "lock", "watch", "retry", "rejects", "subset")
# The keys that say where a Slurper reads, and those that say where a Spitter writes.
SOURCES = ("input.filename", "input.url", "input.table", "input.sql")
TARGETS = ("filename", "dirname", "db.url")
LISTING = ("tables", "tables.exclude", "input.dirname", "input.ext")


class TableSource(NamedTuple):
    address: Address
    schema: str | None
    name: str


class TableTarget(NamedTuple):
    spitter: TableKeys
    address: Address | None
    """None for a script."""
    schema: str | None
    name: str


@dataclass(frozen=True)
class TableJob:
    name: str
    keys: Keys
    job: Job
    """Built and checked, for a look at its parts."""

    @cached_property
    def source(self) -> TableSource | None:
        """If it reads a database. With a query of its own, it goes by the table of its name."""
        if not (database := find_database(self.keys, "input")):
            return None
        stated = self.keys.get("input.table") or join_table_name(None, self.name)
        return TableSource(database.address("input"), *database.split_table(stated, "input.table"))

    @cached_property
    def targets(self) -> list[TableTarget]:
        """The SQL tables that it fills."""
        return [
            TableTarget(spitter, find_address(self.keys, spitter.prefix), *spitter.split_table())
            for spitter in self.job.spitters
            if isinstance(spitter, TableKeys)
        ]


def find_database(keys: Keys, prefix: str) -> Db | None:
    if f"{prefix}.db.url" not in keys:
        return None
    config = Config(keys)
    database: Db | None = config.fill(Db, f"{prefix}.db")
    config.raise_first_fault()
    return database


def find_address(keys: Keys, prefix: str) -> Address | None:
    database = find_database(keys, prefix)
    return database.address(prefix) if database else None


def tables_with_own_source(keys: Keys, listed: Iterable[str]) -> list[str]:
    """Those that are not among the `listed` ones, and that `table.NAME.input.` keys add."""
    ends = tuple(f".{source}" for source in SOURCES)
    stated = [key.rsplit(".", 2)[0] for key in keys.under("table") if key.endswith(ends)]
    known = set(map(fold_name, listed))
    any_table = known | set(map(fold_name, stated))
    return [
        name
        for name in dict.fromkeys(stated)
        # In `table.orders.diff.input.table`, the source is that of a step.
        if fold_name(name) not in known and fold_name(name.rpartition(".")[0]) not in any_table
    ]


def output_prefixes(keys: Keys) -> tuple[str, ...]:
    return Config(keys).get("spitters", tuple[str, ...], ()) or ("output",)


def replaces_unasked(keys: Keys, prefix: str) -> bool:
    """Whether the output replaces rows, and its keys don't say what to do if none come."""
    mode = Config(keys).get(f"{prefix}.mode", str, "")
    is_told = f"{prefix}.allow_empty" in keys or f"{prefix}.slice" in keys
    return mode.lower() == "replace" and not is_told


def keys_by_table(
    keys: Keys, tables: Sequence[SourceTable], known: Collection[str], note: Note
) -> dict[str, Keys]:
    """`known` names the source's tables, also those that are not picked."""
    common = {
        key: setting
        for key, setting in keys.settings.items()
        if not key.startswith(("table.", "subset.")) and key not in LISTING
    }
    own = _own_settings(keys, known)
    names = [table.name for table in tables]
    stems, sheets = file_stems(names), sheet_names(names)
    is_test_data = any(key.startswith(("subset.", "mask.")) for key in keys)
    by_table = {}
    for table in tables:
        name = table.name
        overridden = _overridden_prefixes(own[name])
        shared = {key: s for key, s in common.items() if not key.startswith(overridden)}
        merged = replace(
            keys,
            settings=shared | own[name],
            objects={k: v for k, v in keys.objects.items() if k in shared.keys() - own[name]},
            optional=frozenset(shared.keys() - own[name]),
        )
        has_source = any(source in own[name] for source in SOURCES)
        implied: dict[str, object] = {
            f"input.{option}": value for option, value in table.options.items() if not has_source
        }
        if "input.table" in implied and not table.kind and _writes_files(merged):
            implied["input.order"] = "full" if is_test_data else "key"
        for prefix in output_prefixes(merged):
            options = _target_options(merged, prefix, name, stems[name], sheets[name])
            implied |= {f"{prefix}.{option}": value for option, value in options}
            is_one_of_many = len(tables) > 1 and f"{prefix}.mode" not in own[name]
            if is_one_of_many and replaces_unasked(merged, prefix):
                implied[f"{prefix}.allow_empty"] = True
            if implied.get(f"{prefix}.sheet", name) != name:
                note(f"{name} is the sheet {sheets[name]}")
        for key in shared:  # The other side of a step, such as the older rows of a diff.
            side = key.removesuffix(".db.url")
            if side.endswith(".input") and side != key and f"{side}.sql" not in merged:
                implied[f"{side}.table"] = join_table_name(None, name)
        by_table[name] = merged.changed(
            {key: value for key, value in implied.items() if key not in merged or value is None}
        )
    return by_table


def _writes_files(keys: Keys) -> bool:
    """Users commit them, so the same rows should give the same bytes."""
    return any(keys.under(p) and f"{p}.db.url" not in keys for p in output_prefixes(keys))


def _own_settings(keys: Keys, tables: Collection[str]) -> dict[str, dict[str, Setting]]:
    """The `table.NAME.KEY`s by table. A name may hold dots, and be in any letter case."""
    names = {fold_name(name): name for name in tables} | {name: name for name in tables}
    own: dict[str, dict[str, Setting]] = defaultdict(dict)
    for rest in keys.under("table"):
        setting = keys.settings[f"table.{rest}"]
        about = ": ".join(filter(None, (setting.place, f"table.{rest}")))
        starts = [rest[:at] for at, character in enumerate(rest) if character == "."]
        stated = next((s for s in reversed(starts) if s in names or fold_name(s) in names), None)
        if stated is None:
            first = rest.partition(".")[0]
            raise ConfigError(f"{about}: there is no table {first}", did_you_mean(first, tables))
        key = rest.removeprefix(f"{stated}.")
        if key.partition(".")[0] in WHOLE_JOB:
            raise ConfigError(f"{about}: all tables share {key}", f"Set {key} for the whole job.")
        if not key.startswith("references."):
            own[names.get(stated) or names[fold_name(stated)]][key] = setting
    return own


def _overridden_prefixes(own: Mapping[str, Setting]) -> tuple[str, ...]:
    """The starts of the common keys that a table's own source or target takes the place of."""
    starts: list[str] = []
    for key in own:
        prefix, _, option = key.partition(".")
        if key in SOURCES:
            starts += [*SOURCES, *(["input.db."] if option in ("filename", "url") else [])]
        elif option in TARGETS:
            others = {"filename": ("dirname", "ext", "db."), "dirname": ("filename", "db.")}
            starts += [f"{prefix}.{o}" for o in others.get(option, ("filename", "dirname", "ext"))]
    return tuple(starts)


def _target_options(
    keys: Keys, prefix: str, table: str, stem: str, sheet: str
) -> Iterator[tuple[str, object]]:
    """What tells one table's output from the others'."""
    config, stated = Config(keys), set(keys.under(prefix))
    ending = config.get(f"{prefix}.ext", str, "csv")
    file = config.get(f"{prefix}.filename", Location)
    is_folder = file and is_zip_of_tables(file) and "member" not in stated
    named = config.get(f"{prefix}.member") or (
        f"_.{ending}" if is_folder or not file else file.name
    )
    suffix = inner_extension(Path(named))
    spitter = config.get(f"{prefix}.spitter")
    if "dirname" in stated:
        yield from (("name", stem), ("ext", ending))
    elif is_folder:
        yield from (("member", f"{stem}.{ending.lstrip('.')}"), ("ext", None))
    if stated & {"template", "jinja"}:
        return
    if "db.url" in stated:
        yield "table", join_table_name(None, table)
    elif suffix == "sql" or "dialect" in stated or spitter == "script":
        yield "table", join_table_name(config.get(f"{prefix}.db.schema"), table)
        yield "db.schema", None
    elif (spitter or suffix) == "xlsx" and "sheet" not in stated:
        yield "sheet", sheet
