"""Which of a source's tables the keys `tables` and `tables.exclude` pick."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from glob import has_magic

from donkey.config.filling import Config, find_location
from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, DataError, did_you_mean, list_some
from donkey.core.paths import display
from donkey.core.report import Note
from donkey.core.schema import fold_name
from donkey.files.names import resolve_path
from donkey.jobs.tables.keys import (
    TableJob,
    find_database,
    keys_by_table,
    output_prefixes,
    tables_with_own_source,
)
from donkey.places.listing import SourceTable, list_database, list_file, list_folder
from donkey.places.names import table_name
from donkey.places.place import api_path
from donkey.spitters.table_keys import TableKeys
from donkey.sql.service import Databases


def split_tables(keys: Keys, databases: Databases, note: Note) -> dict[str, Keys]:
    """The keys of the Job of each table that `tables` picks."""
    config = Config(keys)
    if not (wanted := config.get("tables", tuple[str, ...], ())):
        raise ConfigError("tables is missing", "List names or patterns, as in tables=*")
    listed = _list_tables(keys, wanted, databases, note)
    matched = match_tables(wanted, listed, "tables")
    excluded = match_excluded(config, listed)
    picked = [table for name, table in matched.items() if name not in excluded]
    if not picked:
        raise ConfigError("tables.exclude leaves no table")
    _note_others([t for t in listed if t.name not in matched | excluded], wanted, note)
    picked = [without_heirs(table, matched) for table in picked]
    return keys_by_table(keys, picked, [table.name for table in listed], note)


def without_heirs(table: SourceTable, matched: Collection[str]) -> SourceTable:
    """Where the tables that inherit from it are read too, it is to return only its own rows."""
    if any(heir in matched for heir in table.heirs):
        return replace(table, options={**table.options, "inherited": False})
    return table


def list_place(
    keys: Keys, prefix: str, databases: Databases, note: Note
) -> list[SourceTable] | None:
    """The tables of the database, the folder or the file that the keys name, if they name one."""
    config = Config(keys)
    folder, ext = find_location(config, prefix, "dirname"), config.get(f"{prefix}.ext")
    file = find_location(config, prefix)
    config.raise_first_fault()
    database = find_database(keys, prefix)
    if sum(map(bool, (folder, file, database))) > 1:
        raise ConfigError(
            f"set only one of {prefix}.dirname, {prefix}.filename and {prefix}.db.url"
        )
    if database:
        with databases.reading(database.address(prefix)) as connection:
            connection.check_exists()
            return list_database(connection, database.schema)
    if folder:
        return list_folder(folder, ext, note)
    if file and f"{prefix}.sheet" in keys:
        return [SourceTable(table_name(file), {})]
    if file:
        return list_file(file, config.get(f"{prefix}.member"), note)
    url = config.get(f"{prefix}.url")
    return [SourceTable(table_name(api_path(url)), {})] if url else None


def _list_tables(
    keys: Keys, wanted: Sequence[str], databases: Databases, note: Note
) -> list[SourceTable]:
    config = Config(keys)
    folder, ext = find_location(config, "input", "dirname"), config.get("input.ext")
    database = find_database(keys, "input")
    if database and ("input.table" in keys or "input.sql" in keys):
        raise ConfigError(
            "input.table and input.sql can't go with tables",
            "For one table's own query, set table.NAME.input.sql.",
        )
    for prefix in output_prefixes(keys) if folder and not ext else ():
        target = find_location(config, prefix, "dirname")
        if folder and target and resolve_path(target) == resolve_path(folder):
            raise ConfigError(f"the source and the target are the same: {display(folder)}")
    listed = list_place(keys, "input", databases, note)
    if listed is None:  # The Wirer's own Slurper may read them.
        named = () if tables_with_own_source(keys, ()) else wanted
        listed = [SourceTable(name, {}) for name in named if not has_magic(name)]
    own = tables_with_own_source(keys, (table.name for table in listed))
    listed += [SourceTable(name, {}) for name in own]
    if not listed:
        raise (DataError if database or folder else ConfigError)(
            "the source has no tables",
            "" if database or folder else "Set input.db.url, input.dirname or input.filename.",
        )
    return listed


def match_tables(
    patterns: Sequence[str], listed: Sequence[SourceTable], key: str
) -> dict[str, SourceTable]:
    """In the order of the patterns. A name fits by its exact spelling first, then in any case."""
    exact = {table.name: table for table in listed}
    matched: dict[str, SourceTable] = {}
    for pattern in patterns:
        found = [exact[pattern]] if pattern in exact and pattern != "*" else []
        found = found or [t for t in listed if _fits(t, pattern, views=key != "tables")]
        # A pattern that leaves out what may be there is no mistake.
        if not found and (key == "tables" or not has_magic(pattern)):
            raise ConfigError(
                f"{key}: no table matches {pattern}",
                did_you_mean(pattern, exact) or f"The source has {list_some(list(exact))}.",
                "For the tables of another schema, set input.db.schema." * ("." in pattern),
            )
        matched |= {table.name: table for table in found}
    return matched


def match_excluded(config: Config, listed: Sequence[SourceTable]) -> dict[str, SourceTable]:
    patterns = config.get("tables.exclude", tuple[str, ...], ())
    return match_tables(patterns, listed, "tables.exclude")


def _fits(table: SourceTable, pattern: str, *, views: bool) -> bool:
    is_eligible = views or not table.kind or not has_magic(pattern)
    return is_eligible and fnmatchcase(fold_name(table.name), fold_name(pattern))


def note_other_objects(
    keys: Keys, tables: Sequence[TableJob], databases: Databases, note: Note
) -> None:
    """Where a whole database goes to another, name what it holds beside its tables."""
    source = find_database(keys, "input")
    makes_tables = any(
        isinstance(spitter, TableKeys) and spitter.create is not False
        for spitter in tables[0].job.spitters
    )
    if not (source and makes_tables and keys["tables"].strip() == "*"):
        return
    with databases.reading(source.address("input")) as connection, connection.translate_errors():
        found = connection.catalog.other_objects(source.schema)
    for what in _list_by_kind(found):
        note(f"not copied: {what}")


def _list_by_kind(named: Iterable[tuple[str, str]]) -> list[str]:
    by_kind = defaultdict(list)
    for kind, name in named:
        by_kind[kind].append(name)
    return [f"the {kind}{'s' * (len(own) > 1)} {', '.join(own)}" for kind, own in by_kind.items()]


def _note_others(others: Sequence[SourceTable], patterns: Sequence[str], note: Note) -> None:
    """Name what a pattern would have picked, had it been a table."""
    fitting = (table for table in others if any(_fits(table, p, views=True) for p in patterns))
    # A partition's rows come with those of its table.
    for what in _list_by_kind((t.kind, t.name) for t in fitting if t.kind != "partition"):
        note(f"not copied, unless picked by name: {what}")
