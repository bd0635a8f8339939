"""What the source's keys and types ask of the masks, and whether all columns are settled."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TypeVar

from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.schema import Schema, snake_case
from donkey.core.stream import bind_step, slurp
from donkey.files.names import is_ordinary
from donkey.garglers.mask.columns import Kind, Limits
from donkey.garglers.mask.gargler import (
    MaskGargler,
    TableRules,
    find_column,
    refuse_undecided,
)
from donkey.jobs.job import Job
from donkey.slurpers.base import FileInput
from donkey.slurpers.sql import SqlSlurper
from donkey.spitters.table_keys import TableKeys
from donkey.sql.structure.model import (
    ColumnDefinition,
    ForeignKey,
    Structure,
    TableStructure,
    list_foreign_keys,
)

T = TypeVar("T")
ColumnId = tuple[str, str]
"""A table of the source, and a column of it."""
FindRespellings = Callable[[str, ForeignKey, int], Iterable[tuple[str, str]]]
"""For a table's foreign key and one of its columns: the children's spellings, and the parents'."""

TEXT = re.compile(r"(?:n?(?:var)?char(?:acter)?|bpchar|(?:ci|tiny|medium|long)?text)\b(?!.*\[)")
LENGTH = re.compile(r"(?:char|character|varying|binary)\s*\(\s*(\d+)")
PADDED = re.compile(r"(?:char|character|nchar|bpchar)\b(?! varying)")
DIGITS = re.compile(r"(?:numeric|decimal)\s*\(\s*([1-8])\s*[,)]")
LARGEST = {"tinyint": 2**7 - 1, "smallint": 2**15 - 1, "mediumint": 2**23 - 1}


@dataclass(frozen=True)
class MaskedTable:
    name: str | None
    """That of its Job, under `tables`."""
    source: str
    """Its name in the source."""
    job: Job

    @property
    def step(self) -> MaskGargler | None:
        return next((step for step in self.job.garglers if isinstance(step, MaskGargler)), None)


def read_columns(table: MaskedTable) -> Schema | None:
    """Those that reach its mask, if that can be known without reading rows."""
    slurper, step = table.job.slurper, table.step
    if isinstance(slurper, SqlSlurper):
        slurper = replace(slurper, max_rows=0, order="any")
    elif not (isinstance(slurper, FileInput) and is_ordinary(slurper.filename)):
        return None
    with table.job.cleanup:
        with slurp(slurper, settle=lambda _: None) as stream:
            schema = stream.schema
        for gargler in takewhile(lambda gargler: gargler is not step, table.job.garglers):
            if not isinstance(bound := bind_step(gargler, schema).schema, Schema):
                return None
            schema = bound
    return schema


def plan_masks(
    tables: list[MaskedTable],
    structure: Structure,
    schemas: Mapping[str | None, Schema | None],
    find_respellings: FindRespellings,
) -> None:
    """Leave each step its rules. `schemas` has what `read_columns` gave, by the Jobs' names."""
    names = [table.name for table in tables if table.name]
    for table in tables:
        if step := table.step:  # In a preview, each Job has services of its own.
            step.table_set.names, step.table_set.current = names, table.name
    stated = {
        (table.source, column): kind
        for table in tables
        for column, kind in _stated_masks(table, structure, schemas.get(table.name))
    }
    followed = _follow_keys(stated, structure, {table.source: table for table in tables})
    kinds = stated | followed
    _refuse_nulls(kinds, structure, tables)
    undecided = []
    for table in tables:
        if (step := table.step) is None:
            continue
        rules = step.masks.rules[table.name, step.prefix] = _key_rules(table, structure)
        rules.followed = _columns_of(table, followed)
        rules.retyped = [
            name
            for name, kind in _columns_of(table, kinds).items()
            if not _holds_masked_text(structure[table.source], name, kind)
        ]
        if schema := schemas.get(table.name):
            masked = step.find_masks(schema, rules)
            undecided.append(step.list_undecided(schema, masked, table.name))
    if schemas and None not in schemas.values():
        refuse_unused_masks(tables, [name for s in schemas.values() if s for name in s.names])
    refuse_undecided(undecided)
    # Last, since it reads rows.
    limits = _shared_limits(structure, _respellings(structure, kinds, find_respellings))
    for table in tables:
        if step := table.step:
            step.masks.rules[table.name, step.prefix].limits = _columns_of(table, limits)


def _columns_of(table: MaskedTable, by_column: Mapping[ColumnId, T]) -> dict[str, T]:
    return {column: value for (name, column), value in by_column.items() if name == table.source}


def _key_rules(table: MaskedTable, structure: Structure) -> TableRules:
    """The keys that must stay unique, and the one that the rows are sorted by."""
    known, slurper = structure.get(table.source), table.job.slurper
    spitters = [spitter for spitter in table.job.spitters if isinstance(spitter, TableKeys)]
    has_key = known and known.primary_key
    keys = [s.keys or (() if has_key else _find_target_key(s)) for s in spitters]
    rules = TableRules(unique_keys=keys)
    if known:
        keys += [known.primary_key, *(index.columns for index in known.indexes if index.unique)]
        keys += [
            key.parent_columns
            for _, key in list_foreign_keys(structure)
            if key.parent == known.name
        ]
        if isinstance(slurper, SqlSlurper) and slurper.order != "any":
            rules.order = known.primary_key or list(known.columns) * (slurper.order == "full")
    return rules


def _holds_masked_text(table: TableStructure, name: str, kind: Kind) -> bool:
    """An enum or an `inet` is read as text, but refuses a made-up one."""
    declared = table.columns[name].declared.lower()
    if table.dialect == "sqlite" or kind in ("year", "null") or TEXT.match(declared):
        return True
    return declared == "uuid" and kind in ("hash", "shape")


def _find_target_key(spitter: TableKeys) -> Sequence[str]:
    """The primary key by which rows would be merged. In other modes, the database guards it."""
    from donkey.spitters.table import TableSpitter

    if not isinstance(spitter, TableSpitter) or spitter.mode not in ("upsert", "changes"):
        return ()
    address = spitter.db.address(spitter.prefix)
    return spitter.databases.read_primary_key(address, *spitter.split_table())


def refuse_unused_masks(tables: Sequence[MaskedTable], columns: Sequence[str] = ()) -> None:
    """A misspelt name would leave its column to a pattern of `keep`, or unchecked."""
    steps = [step for table in tables if (step := table.step)]
    found = {key for masks in {step.masks for step in steps} for key in masks.found}
    for step in steps:
        stated = [(f"{step.prefix}.as.{name}", name) for name in step.as_]
        for key, name in stated + [(f"{step.prefix}.unique", name) for name in step.unique]:
            if (key, name) not in found:
                hint = did_you_mean(name, columns)
                raise ConfigError(f"{key}: no table has a column {name}", hint)


def _stated_masks(
    table: MaskedTable, structure: Structure, schema: Schema | None
) -> Iterator[tuple[str, Kind]]:
    """By the source's names of the columns."""
    if not (step := table.step) or not (known := structure.get(table.source)):
        return
    if schema is None:
        kinds = {snake_case(name): kind for name, kind in step.as_.items()}
        yield from (
            (name, kinds[snake_case(name)]) for name in known.columns if snake_case(name) in kinds
        )
        return
    kinds = step.find_masks(schema, TableRules())
    for name in known.columns:
        if kind := kinds.get(find_column(name, schema) or ""):
            yield name, kind


def _references(structure: Structure) -> Iterator[tuple[ColumnId, ColumnId]]:
    """Each column that refers, with the one that it refers to."""
    for table, key in list_foreign_keys(structure):
        for ours, theirs in zip(key.columns, key.parent_columns, strict=True):
            yield (table, ours), (key.parent, theirs)


def _follow_keys(
    stated: Mapping[ColumnId, Kind], structure: Structure, tables: Mapping[str, MaskedTable]
) -> dict[ColumnId, Kind]:
    """The masks that columns take from the keys to which they refer, at any depth."""
    references = [pair for pair in _references(structure) if all(t in tables for t, _ in pair)]
    children = defaultdict(list)
    for child, parent in references:
        children[parent].append(child)
    kinds, waiting = dict(stated), list(stated)
    while waiting:
        for child in children[parent := waiting.pop()]:
            if child not in kinds:
                kinds[child] = kinds[parent]
                waiting.append(child)
    for child, parent in references:
        if child not in kinds or kinds[child] == "null" == stated.get(child):
            continue
        ours, theirs = tables[child[0]].step, tables[parent[0]].step
        refers = f"{'.'.join(child)} refers to {'.'.join(parent)}"
        if ours is None:
            raise ConfigError(f"{refers}, which is masked, but {child[0]} has no mask step")
        if kinds[child] != kinds.get(parent) or not theirs or ours.secret != theirs.secret:
            raise ConfigError(
                f"{refers}, so the two need the same mask and secret",
                f"Mask only {'.'.join(parent)}: the columns that refer to it follow.",
            )
    return {column: kind for column, kind in kinds.items() if column not in stated}


def _refuse_nulls(
    kinds: Mapping[ColumnId, Kind], structure: Structure, tables: Sequence[MaskedTable]
) -> None:
    """A script would be written, and then fail to load."""
    as_sql = {t.source for t in tables if any(isinstance(s, TableKeys) for s in t.job.spitters)}
    for (table, column), kind in kinds.items():
        if kind == "null" and table in as_sql and not structure[table].columns[column].nullable:
            raise ConfigError(f"{table}.{column} can't be null", "Give it another mask.")


def _respellings(
    structure: Structure, masked: Collection[ColumnId], find: FindRespellings
) -> dict[ColumnId, list[tuple[str, str]]]:
    """Under some collations a child's `ANN` refers to `ann`, and so must get its result."""
    found = defaultdict[ColumnId, list[tuple[str, str]]](list)
    for table, key in list_foreign_keys(structure):
        parent = structure[key.parent]
        if structure[table].dialect != parent.dialect:  # One of them is a file.
            continue
        for at, (ours, theirs) in enumerate(zip(key.columns, key.parent_columns, strict=True)):
            if (table, ours) in masked and _may_merge_texts(parent.columns.get(theirs), parent):
                found[table, ours] += find(table, key, at)
    return found


def _may_merge_texts(column: ColumnDefinition | None, table: TableStructure) -> bool:
    if column is None or table.dialect not in ("sqlite", "postgresql", "mysql"):
        return False
    declared = column.declared.lower()
    is_mysql_text = table.dialect == "mysql" and "char" in declared
    return is_mysql_text or "citext" in declared or bool(column.collation)


def _pick_spellings(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """One spelling for all that the pairs join, at any depth: that of the topmost parent."""
    synonyms: dict[str, str] = {}

    def pick(text: str) -> str:
        while text in synonyms:
            text = synonyms[text]
        return text

    for ours, theirs in sorted(pairs):
        if pick(ours) != pick(theirs):
            synonyms[pick(ours)] = pick(theirs)
    return {text: pick(text) for text in synonyms}


def _shared_limits(
    structure: Structure, respellings: Mapping[ColumnId, Sequence[tuple[str, str]]]
) -> dict[ColumnId, Limits]:
    """Columns that foreign keys join must get the same results, so the narrowest decides."""
    limits = {
        (table.name, column.name): _limits_of(column, table)
        for table in structure.values()
        for column in table.columns.values()
    }
    groups: dict[ColumnId, set[ColumnId]] = {}
    for child, parent in _references(structure):
        joined = groups.get(child, {child}) | groups.get(parent, {parent})
        groups |= dict.fromkeys(joined, joined)
    for group in {id(group): group for group in groups.values()}.values():
        own = [limits[column] for column in group if column in limits]
        narrowest = Limits(
            min(filter(None, (each.length for each in own)), default=None),
            min(filter(None, (each.largest for each in own)), default=None),
            any(each.is_padded for each in own),
            _pick_spellings(pair for column in group for pair in respellings.get(column, ())),
        )
        limits |= dict.fromkeys(group, narrowest)
    return limits


def _limits_of(column: ColumnDefinition, table: TableStructure) -> Limits:
    declared = column.declared.lower()
    length, digits = LENGTH.search(declared), DIGITS.match(declared)
    largest = next((most for name, most in LARGEST.items() if declared.startswith(name)), None)
    return Limits(
        column.length or (int(length[1]) if length else None),
        10 ** int(digits[1]) - 1 if digits else largest,
        table.dialect != "sqlite" and bool(PADDED.match(declared)),
    )
