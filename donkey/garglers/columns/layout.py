"""The keys of a `columns` step, and the columns that they ask for."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError, did_you_mean, quote_value
from donkey.core.roles import Names, Step
from donkey.core.schema import Column, Schema, Spelling, drop_name, fold_name
from donkey.formats.json.paths import MOST_INDEX, is_path, parse_path
from donkey.formats.json.values import parse_texts
from donkey.garglers.columns.inside_json import Assignment, Documents, Edits, Place
from donkey.types import Conversion, convert
from donkey.types.names import type_name, with_type
from donkey.types.text import as_json


@dataclass(frozen=True)
class Entry:
    """The options of one column or path."""

    name: str
    prefix: str
    stated: Mapping[str, str]
    timestamp_format: str | None
    timezone: str | None

    def key(self, option: str) -> str:
        return f"{self.prefix}.{option}.{self.name}"

    def build_column(self, source: Column) -> Column:
        """The column that comes out, spelt as these options say."""
        column = source
        if "type" in self.stated:
            column = with_type(source, self.stated["type"], self.key("type"))
        return replace(column, spelling=self._spelling(column.spelling, column))

    def with_own_keys(self, fault: Fault, source: Column) -> Fault:
        """A hint names this step's keys, since the input may not have the column at all."""
        hint = fault.hint
        for option in ("type", "format", "round"):
            hint = hint.replace(
                f"{source.spelling.prefix}.{option}.{source.name}", self.key(option)
            )
        return replace(fault, hint=hint)

    def parse_default(self, column: Column) -> pl.Series | None:
        """The default as one value of the column's type, if there is a default."""
        if (text := self.stated.get("default")) is None:
            return None
        plain = Spelling(timezone=column.spelling.timezone, prefix=self.prefix)
        own = replace(column.spelling, prefix=self.prefix)
        refusals = []
        # The job file is not the input: a default may be spelt as the cells are, or plainly.
        for spelling in (self._spelling(plain, column), own):
            source = Column(self.name, untyped=True, spelling=spelling)
            value, faults = convert(pl.Series([text]), source, column)
            if not faults:
                return value
            refusals.append(faults[0])
        reason, hint = refusals[0].reason, refusals[0].hint
        raise ConfigError(
            f"{self.key('default')}: {reason}",
            hint
            if self.key("format") in hint
            else f"{quote_value(self.name)} is a {type_name(column)}.",
        )

    def _spelling(self, given: Spelling, column: Column) -> Spelling:
        usual = self.timestamp_format if column.dtype == pl.Datetime else None
        return replace(
            given,
            format=self.stated.get("format") or given.format or usual,
            round=self.stated.get("round") or given.round,
            timezone=self.stated.get("timezone") or self.timezone or given.timezone,
        )


@dataclass(frozen=True)
class Options:
    prefix: str
    stated: Mapping[str, Mapping[str, str]]
    """By option, and then by column."""
    timestamp_format: str | None
    timezone: str | None

    def of(self, name: str, beside: Iterable[str] = ()) -> Entry:
        """A key belongs to `name` in any letter case, unless it is exactly one `beside` it."""
        found = {
            option: value
            for option, values in self.stated.items()
            for stated, value in values.items()
            if stated == name or (self._is_same_name(stated, name) and stated not in beside)
        }
        return Entry(name, self.prefix, found, self.timestamp_format, self.timezone)

    def refuse_unused(self, names: list[str]) -> None:
        for option, values in self.stated.items():
            for stated in values:
                if not any(self._is_same_name(stated, name) for name in names):
                    raise ColumnError(
                        f"{self.prefix}.{option}.{stated}: the step gives no column {stated}",
                        did_you_mean(stated, names) or f"List it in {self.prefix}.keep or add.",
                    )

    def _is_same_name(self, one: str, other: str) -> bool:
        if is_path(one) and is_path(other):
            return parse_path(one, self.prefix) == parse_path(other, self.prefix)
        return fold_name(one) == fold_name(other)


@dataclass(frozen=True)
class Output:
    entry: Entry
    column: Column
    cells: Callable[[Documents], pl.Series]
    conversion: Conversion
    default: pl.Series | None
    reads: Names
    checks: bool
    """Whether it can reject a row, and so must be made even if nobody wants it."""

    def build(self, documents: Documents) -> pl.Series:
        values, faults = self.conversion(self.cells(documents))
        for at, fault in faults.items():
            documents.faults.setdefault(at, self.entry.with_own_keys(fault, self.conversion.source))
        if self.default is None or not values.has_nulls():
            return values
        return values.zip_with(drop_name(values).is_not_null(), self.default)


class Layout:
    def __init__(self, schema: Schema, options: Options) -> None:
        self._schema = schema
        self._options = options
        self._prefix = options.prefix
        self._sources: dict[str, Place | None] = {}
        """For each column that comes out, in order: where from, unless it is a constant."""
        self._edits: dict[str, Edits] = {}
        self._paths: list[str] = []

    def keep(self, names: Sequence[str]) -> None:
        key = f"{self._prefix}.keep"
        listed: set[str] = set()
        for name in names:
            entry = self._options.of(name, names)
            if self._is_path(name):
                place = self._find_place(name, key)
                self._sources.setdefault(place.column.name, Place(place.column))
                self._edits.setdefault(place.column.name, Edits()).keep.append(place.path)
                self._plan_assignment(place, entry, adds=False)
                continue
            source = self._find_source(entry)
            if not source and (
                self._schema.find(name, key) or not {"default", "type"} <= entry.stated.keys()
            ):
                source = Place(self._require_column(entry, key))
                name = source.column.name
            if name in listed:
                raise ConfigError(f"{key}: {name} is listed twice")
            listed.add(name)
            self._sources[name] = source

    def drop(self, names: Sequence[str]) -> None:
        self._sources = {column.name: Place(column) for column in self._schema}
        for place in (self._find_place(name, f"{self._prefix}.drop") for name in names):
            if place.path:
                self._edits.setdefault(place.column.name, Edits()).drop.append(place.path)
            else:
                self._sources.pop(place.column.name, None)
        for name in self._sources:
            if "src" in (entry := self._options.of(name, self._sources)).stated:
                raise ColumnError(
                    f"{entry.key('src')}: there is already a column {name}",
                    f"To replace it, list it in both {self._prefix}.drop and {self._prefix}.add.",
                )

    def add(self, names: Sequence[str]) -> None:
        key = f"{self._prefix}.add"
        for name in names:
            entry = self._options.of(name, [*self._sources, *names])
            if not entry.stated.keys() & {"src", "default"}:
                raise ConfigError(
                    f"{key}: {name} needs {entry.key('src')} or {entry.key('default')}"
                )
            if self._is_path(name):
                self._plan_assignment(self._find_place(name, key), entry, adds=True)
            elif twin := Schema.of_text(self._sources).find(name, key):
                raise ColumnError(f"{key}: there is already a column {twin.name}")
            else:
                self._sources[name] = self._find_source(entry)

    def build_step(self, rename: Mapping[str, str]) -> Step:
        self._options.refuse_unused([*self._sources, *self._paths])
        if not (self._sources or self._schema.is_unknown):
            raise ColumnError(f"{self._prefix}.drop leaves no column")
        for name, edits in self._edits.items():
            if edits.assignments and name not in self._sources:
                path = edits.assignments[0].name
                raise ColumnError(f"{self._prefix}.add: {path} is in {name}, which is left out")
        outputs = [self._plan_output(name, source) for name, source in self._sources.items()]
        names = self._output_names(rename)
        outputs = [
            replace(out, column=replace(out.column, name=names[out.column.name])) for out in outputs
        ]

        def apply(batch: Batch) -> Batch:
            documents = Documents(batch.rows)
            rows = pl.DataFrame({out.column.name: out.build(documents) for out in outputs})
            return batch.with_rows(rows).reject(documents.faults)

        def needs(wanted: Names) -> Names:
            made = (out for out in outputs if out.checks or out.column.name in wanted)
            return frozenset(name for out in made for name in out.reads)

        schema = Schema((out.column for out in outputs), self._schema.notes)
        return Step(schema, apply, pure=True, needs=needs)

    def _output_names(self, rename: Mapping[str, str]) -> dict[str, str]:
        """The name under which each column comes out. Two may swap theirs."""
        key = f"{self._prefix}.rename"
        given = Schema(map(Column, self._sources), self._schema.notes)
        changes = given.by_column(rename, key)
        names = {name: changes.get(name, name) for name in self._sources}
        counts = Counter(map(fold_name, names.values()))
        for old, new in changes.items():
            if not new:
                raise ConfigError(f"{key}.{old} is empty", "Give the new name.")
            if counts[fold_name(new)] > 1:
                raise ColumnError(f"{key}.{old}: there is already a column {new}")
        return names

    def _plan_output(self, name: str, place: Place | None) -> Output:
        entry = self._options.of(name, self._sources)
        edits = self._edits.get(name)
        places = [place, *(each.source for each in edits.assignments)] if edits else [place]
        given, cells = _plan_reading(name, place, edits, typed="type" in entry.stated)
        picked = bool(place and place.path) and not edits
        column = replace(entry.build_column(given), name=name)
        if picked and "type" not in entry.stated:
            column = replace(column, json=False, untyped=True)
        conversion = Conversion(replace(given, spelling=column.spelling), column, unquote=True)
        return Output(
            entry,
            column,
            cells,
            conversion,
            entry.parse_default(column),
            reads=frozenset(place.column.name for place in places if place),
            checks=bool(edits) or picked or "type" in entry.stated,
        )

    def _require_column(self, entry: Entry, key: str) -> Column:
        try:
            return self._schema.require(entry.name, key)
        except ConfigError as error:
            if "default" in entry.stated:
                error.add_hint(f"If it is a new column, set {entry.key('type')}")
            raise

    def _is_path(self, name: str) -> bool:
        return is_path(name) and not self._schema.find(name)

    def _find_source(self, entry: Entry, wildcards: int = 0) -> Place | None:
        if "src" not in entry.stated:
            return None
        place = self._find_place(entry.stated["src"], entry.key("src"))
        if place.path.count(...) > wildcards:
            raise ConfigError(f"{entry.key('src')}: a [*] in the source needs one in {entry.name}")
        return place

    def _find_place(self, name: str, key: str) -> Place:
        if not self._is_path(name):
            return Place(self._schema.require(name, key))
        first, *path = parse_path(name, key)
        column = self._schema.require(str(first), key)
        if path and column.dtype != pl.String and not column.dtype.is_nested():
            raise ColumnError(f"{key}: {column.name} is a {type_name(column)}, which holds no JSON")
        return Place(column, tuple(path))

    def _plan_assignment(self, place: Place, entry: Entry, *, adds: bool) -> None:
        self._paths.append(entry.name)
        source = self._find_source(entry, place.path.count(...))
        column = entry.build_column(Column(entry.name, untyped=True))
        default = entry.parse_default(column)
        if default is None and "type" in entry.stated:
            raise ConfigError(f"{entry.key('type')}: inside JSON, only a default takes a type")
        if source is None and default is None:
            return
        if any(isinstance(segment, int) and segment > MOST_INDEX for segment in place.path):
            raise ConfigError(f"{self._prefix}: the index in {entry.name} is over {MOST_INDEX:,}")
        value = None if default is None else parse_texts(as_json(default, column))[0].by_row[0]
        assignment = Assignment(entry.name, place.path, source, value, adds)
        self._edits.setdefault(place.column.name, Edits()).assignments.append(assignment)


def _plan_reading(
    name: str, place: Place | None, edits: Edits | None, *, typed: bool
) -> tuple[Column, Callable[[Documents], pl.Series]]:
    """A column's cells before they get their type and default, and what kind they are."""
    if place is None:
        return Column(name, untyped=True), lambda held: pl.Series().clear(held.rows.height)
    inside = replace(place.column, dtype=pl.String(), json=True, untyped=False)
    if edits:
        return inside, partial(edits.apply, column=place.column)
    if place.path:
        # A conversion from JSON respells numbers, where the column has another decimal mark.
        as_text = not typed and inside.spelling.decimal == "."
        pick = partial(Documents.pick, place=place, as_text=as_text)
        return replace(inside, name=name, json=not as_text), pick
    return place.column, lambda held: held.rows.get_column(place.column.name)
