"""`compare`: which table of the target goes with each of the source's, and a Job for each pair."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.batch import BadRowError
from donkey.core.differences import Differences, Side
from donkey.core.errors import ConfigError, list_some
from donkey.core.report import Note, Report
from donkey.core.schema import fold_name, match_name
from donkey.core.services import Progress
from donkey.jobs.link import Jobs, Link
from donkey.jobs.tables.keys import find_database, keys_by_table
from donkey.jobs.tables.link import name_table_in_errors
from donkey.jobs.tables.picking import list_place, match_excluded, match_tables, without_heirs
from donkey.places.listing import SourceTable
from donkey.spitters.compare import NeedsGuessing
from donkey.sql.address import split_table_name
from donkey.sql.service import Databases

UNNAMED = "rows"
SIDES: dict[str, Side] = {"input": "source", "output": "target"}
# The options that say where one table is. A side that has none of them lacks the table.
LOCATING = ("filename", "url", "table", "sql")
# What the keys of a table's Job say of an output that is to be written.
WRITING = ("output.dirname", "output.name", "output.ext", "output.table", "output.sheet")


@dataclass(frozen=True)
class Pair:
    name: str
    keys: Keys
    lacking: str | None = None
    """The prefix of the side that lacks the table."""


@dataclass(frozen=True)
class Listing:
    tables: dict[str, SourceTable]
    is_single: bool
    """Whether the place is one table, whose name then says little."""
    filename: str | None = None


@dataclass(frozen=True, kw_only=True)
class Compare(Link):
    """Runs the job for each pair of tables, with each side in one snapshot."""

    jobs: Jobs
    delegate: Link

    def sample(self, keys: Keys) -> None:
        """Which Jobs there are is known only once both sides are open, so `run` checks them."""

    def run(self, keys: Keys) -> Report:
        with self.jobs.one_commit(keys) as report, ExitStack() as snapshots:
            databases = self.jobs.service(Databases)
            for prefix in SIDES:
                if database := find_database(keys, prefix):
                    snapshots.enter_context(databases.snapshot(database.address(prefix)))
            pairs = [
                replace(pair, keys=_with_primary_key(pair.keys, databases))
                for pair in pair_tables(keys, databases, report.note)
            ]
            for pair in pairs:
                with name_table_in_errors(pair.name, len(pairs) > 1):
                    self.jobs.check(pair.keys)
            self.jobs.refuse_unread_keys()
            for number, pair in enumerate(pairs, 1):
                self.jobs.service(Progress).start_table(pair.name, number, len(pairs))
                with name_table_in_errors(pair.name, len(pairs) > 1):
                    self._run_guessing(pair.keys)
                if pair.lacking:
                    self.jobs.service(Differences).mark_missing(pair.name, SIDES[pair.lacking])
        return report

    def _run_guessing(self, keys: Keys) -> None:
        """Guessing costs a pass over the file, so it waits until a value can't be read without."""
        while True:
            try:
                self.delegate.run(keys)
                return
            except NeedsGuessing as asked:
                keys = keys.changed(asked.keys)
            except BadRowError:
                if "input.verbatim" in keys or not _are_servers_of_one_kind(keys):
                    raise
                # They may hold what our types don't, such as `infinity`, and spell it alike.
                keys = keys.changed({f"{prefix}.verbatim": True for prefix in SIDES})


def _are_servers_of_one_kind(keys: Keys) -> bool:
    sides = ((prefix, find_database(keys, prefix)) for prefix in SIDES)
    kinds = {database and database.address(prefix).dialect_name for prefix, database in sides}
    return kinds in ({"postgresql"}, {"mysql"})


def pair_tables(keys: Keys, databases: Databases, note: Note) -> list[Pair]:
    config = Config(keys)
    wanted = config.get("tables", tuple[str, ...], ())
    source, target = (_list_side(keys, prefix, databases, note) for prefix in SIDES)
    if source.is_single or target.is_single:
        return [_pair_one(keys, wanted, source, target, note)]
    by_table = keys_by_table(keys, [*source.tables.values()], source.tables, lambda _: None)
    found = _find_targets(by_table, target)
    claimed = {table.name for table in found.values() if table}
    extra = {n: t for n, t in target.tables.items() if n not in claimed and n not in by_table}
    # A view is compared with a table of its name, which would otherwise be passed over.
    listed = [
        replace(table, kind="") if (other := found[name]) and not other.kind else table
        for name, table in source.tables.items()
    ] + list(extra.values())
    if not listed:
        raise ConfigError("neither the source nor the target has a table")
    matched = match_tables(wanted or ("*",), listed, "tables")
    excluded = match_excluded(config, listed)
    [common] = keys_by_table(keys, [SourceTable("_", {})], source.tables, note).values()
    pairs = []
    for name in (name for name in matched if name not in excluded):
        other = extra.get(name) or found[name]
        own = _with_target(by_table.get(name, common), other and without_heirs(other, matched))
        if name in extra:
            pairs.append(_one_sided_pair("input", name, own))
        else:
            inherited = without_heirs(source.tables[name], matched).options.get("inherited")
            own = own if inherited is None else own.changed({"input.inherited": inherited})
            pairs.append(Pair(name, own) if other else _one_sided_pair("output", name, own))
    if not pairs:
        raise ConfigError("tables.exclude leaves no table")
    return pairs


def _list_side(keys: Keys, prefix: str, databases: Databases, note: Note) -> Listing:
    is_stated = any(f"{prefix}.{option}" in keys for option in ("table", "sql", "sheet"))
    listed = None if is_stated else list_place(keys, prefix, databases, note)
    if listed is None:
        name = keys.get(f"{prefix}.table") or keys.get(f"{prefix}.sheet") or UNNAMED
        return Listing({name: SourceTable(name, {})}, is_single=True)
    filename = keys.get(f"{prefix}.filename")
    is_single = bool(filename or f"{prefix}.url" in keys) and len(listed) == 1
    return Listing({table.name: table for table in listed}, is_single, filename)


def _pair_one(
    keys: Keys, wanted: tuple[str, ...], source: Listing, target: Listing, note: Note
) -> Pair:
    """Where a side is one table, only that table of the other side is compared."""
    [single] = (source if source.is_single else target).tables
    others = (target if source.is_single else source).tables
    if len(wanted) > 1:
        raise ConfigError("one side is a single table, so --table can be given only once")
    name = wanted[0] if wanted else single
    if source.is_single and (wanted or single != UNNAMED or target.is_single):
        table = SourceTable(name, {})
    elif wanted or (name := match_name(single, others) or ""):
        table, *more = match_tables([name], list(others.values()), "tables").values()
        if more:
            raise ConfigError(f"the target is a single table, and {name} matches several")
    elif len(plain := [table for table in others.values() if not table.kind]) == 1:
        table = SourceTable(plain[0].name, {}) if source.is_single else plain[0]
    else:
        raise ConfigError(
            "which table is to be compared?",
            f"Name it with --table, or table=. There is {list_some(list(others)) or 'none'}.",
        )
    [own] = keys_by_table(keys, [table], [table.name, *source.tables], lambda _: None).values()
    if target.is_single:
        return Pair(table.name, own.changed({key: None for key in WRITING if key not in keys}))
    other = _find_target(table.name, own, target)
    own = _with_target(own, other)
    return Pair(table.name, own) if other else _one_sided_pair("output", table.name, own)


def _find_targets(by_table: Mapping[str, Keys], target: Listing) -> dict[str, SourceTable | None]:
    found = {name: _find_target(name, keys, target) for name, keys in by_table.items()}
    # Of `user` and `User`, only one is the target's `user`.
    exact = {name for name, table in found.items() if table and table.name == name}
    for name, table in found.items():
        is_taken = table and table.name in exact and name not in exact
        if table and is_taken and fold_name(table.name) == fold_name(name):
            found[name] = None
    return found


def _find_target(name: str, keys: Keys, target: Listing) -> SourceTable | None:
    """The table to which a copy with these keys would write."""
    if "output.sql" in keys or keys.get("output.filename") != target.filename:
        return SourceTable(name, {})
    if "output.table" in keys:
        schema, name = split_table_name(keys["output.table"], "output.table")
        if schema:
            return SourceTable(name, {"table": keys["output.table"]})
    found = match_name(keys.get("output.sheet", name), target.tables)
    return target.tables[found] if found else None


def _with_target(keys: Keys, table: SourceTable | None) -> Keys:
    options = table.options.items() if table else ()
    return keys.changed(dict.fromkeys(WRITING) | {f"output.{name}": v for name, v in options})


def _one_sided_pair(prefix: str, name: str, keys: Keys) -> Pair:
    return Pair(name, keys.changed({f"{prefix}.{option}": None for option in LOCATING}), prefix)


def _with_primary_key(keys: Keys, databases: Databases) -> Keys:
    """That of the target, or else of the source. Both snapshots now hold on to their tables."""
    primary_key = None
    for prefix in SIDES:
        key = f"{prefix}.table"
        if key in keys and (database := find_database(keys, prefix)):
            address = database.address(prefix)
            schema, name = database.split_table(keys[key], key)
            databases.lock_tables(address, [(schema, name)])
            primary_key = databases.read_primary_key(address, schema, name) or primary_key
    return keys.changed({"output.primary_key": primary_key})
