"""The `mask` step: which columns it masks, which it keeps, and what it refuses."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import TypeVar

import javaproperties
import polars as pl

from donkey.config.keys import Keys, format_setting
from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError, list_some
from donkey.core.fields import Prefix
from donkey.core.redaction import Redaction
from donkey.core.roles import Gargler, Step
from donkey.core.schema import NAMING, Column, Schema, fold_name
from donkey.core.services import Cleanup, Service, injected
from donkey.garglers.mask.columns import ColumnMask, Kind, Limits, can_mask
from donkey.garglers.mask.keys import KeyOrder, refuse_collisions
from donkey.garglers.mask.pseudonyms import Pseudonyms
from donkey.sql.table_set import TableSet

T = TypeVar("T")

SHORTEST_SECRET = 16
SECRET_HINT = 'To make one: python -c "import secrets; print(secrets.token_hex())"'
# By the words of a column's name. The first that fits counts.
SUGGESTIONS: dict[str, Kind] = {
    r"e ?mail|\bmail\b": "email",
    r"birth|\bdob\b|\bborn\b": "year",
    r"passw|\bpwd\b|secret|token|user ?name|login|\bip\b": "hash",
    r"phone|mobile|\b(tel|fax|ssn|iban|zip|card)\b": "shape",
    r"post(al)? ?code|street|address|passport": "shape",
    r"(\b|first|last|full|sur|fore|nick)name$": "name",
    r"\b(notes?|comments?)$": "hash",
}


@dataclass
class TableRules:
    """What the source's keys and types ask of one table's masks, by the source's column names."""

    followed: dict[str, Kind] = field(default_factory=dict)
    """The columns that refer to a masked key."""
    limits: dict[str, Limits] = field(default_factory=dict)
    retyped: Sequence[str] = ()
    """The columns whose type in the source would refuse a masked text."""
    unique_keys: list[Sequence[str]] = field(default_factory=list)
    order: Sequence[str] = ()
    """The columns by which the source sorts the rows."""


@dataclass(eq=False)
class Masks(Service):
    """What the mask steps of all tables share."""

    rules: dict[tuple[str | None, str], TableRules] = field(default_factory=dict)
    """By the table, which is None in a job of one, and the step's prefix."""
    found: set[tuple[str, str]] = field(default_factory=set)
    """Each `as` or `unique` key, with a name in it, whose column some table has."""
    pseudonyms: dict[str, Pseudonyms] = field(default_factory=dict, repr=False)
    """By their secret."""


@dataclass(frozen=True, kw_only=True)
class MaskGargler(Gargler):
    """Replaces personal values with made-up ones. Every column must be masked or kept."""

    secret: str = field(default="", repr=False)
    """Required: at least 16 characters. The same secret gives the same results."""
    as_: Mapping[str, Kind] = field(default_factory=dict)
    """The column's mask: `hash`, `email`, `name`, `shape`, `year` or `null`."""
    keep: tuple[str, ...] = ()
    """Names or patterns of the columns that stay as they are."""
    unique: tuple[str, ...] = ()
    """Columns that must each stay unique, besides the table's keys."""
    prefix: Prefix = "mask"
    keys: Keys = field(default_factory=Keys, repr=False)
    cleanup: Cleanup = injected(Cleanup)
    masks: Masks = injected(Masks)
    redaction: Redaction = injected(Redaction)
    table_set: TableSet = injected(TableSet)

    def __post_init__(self) -> None:
        if len(self.secret) < SHORTEST_SECRET:
            fault = f"has fewer than {SHORTEST_SECRET} characters" if self.secret else "is missing"
            raise ConfigError(f"{self.prefix}.secret {fault}", SECRET_HINT)
        self.redaction.turn_on(setting.stated for setting in self.keys.settings.values())

    def bind(self, schema: Schema) -> Step:
        table = self.table_set.current
        rules = self.masks.rules.get((table, self.prefix), TableRules())
        kinds = self.find_masks(schema, rules)
        is_one_of_many = len(self.table_set.names) > 1
        refuse_undecided([self.list_undecided(schema, kinds, table if is_one_of_many else None)])
        if (mark := self.keys.get("incremental.column")) and find_column(mark, schema) in kinds:
            raise ConfigError(
                f"incremental.column can't be masked: the target's {mark} would not be the source's"
            )
        limits = _by_column(rules.limits, schema)
        pseudonyms = self.masks.pseudonyms.setdefault(self.secret, Pseudonyms(self.secret))
        masks = {
            column.name: ColumnMask(
                column,
                kinds[column.name],
                limits.get(column.name, Limits()),
                pseudonyms,
                f"{self.prefix}.as.{column.name}",
            )
            for column in schema
            if column.name in kinds
        }
        retyped = _find_columns(rules.retyped, schema)
        masked = schema.with_columns(
            _without_source_type(mask.column) if name in retyped else mask.column
            for name, mask in masks.items()
        )
        step = self._build_step(masked, masks, rules)
        order = _find_columns(rules.order, schema)
        sortable = [name for name in order if not masked.dtypes[name].is_nested()]
        if sortable and not masks.keys().isdisjoint(order):
            rows = KeyOrder(masked, sortable, self.cleanup)
            step = Step(masked, rows.hold, finish=rows.release, before=step)
        return step

    def _build_step(
        self, schema: Schema, masks: Mapping[str, ColumnMask], rules: TableRules
    ) -> Step:
        """It masks the rows, and watches the columns that must stay unique."""
        mask_rows = partial(_mask_rows, masks=masks.values())
        keys = [
            names
            for key in dict.fromkeys([*map(tuple, rules.unique_keys), *zip(self.unique)])
            if (names := _find_columns(key, schema)) and len(names) == len(key)
        ]
        colliding = {name for name, mask in masks.items() if mask.may_collide}
        if at_risk := [key for key in keys if colliding.intersection(key)]:
            return refuse_collisions(schema, mask_rows, at_risk)
        return Step(schema, mask_rows, pure=True)

    def find_masks(self, schema: Schema, rules: TableRules) -> dict[str, Kind]:
        """The mask of each column that has one. One that all tables share need not fit this one."""
        is_one_of_many = len(self.table_set.names) > 1
        exempt = set(map(fold_name, self.keep)) if self._is_own("keep") else set()
        own, shared = {}, {}
        for name, kind in self.as_.items():
            key = f"{self.prefix}.as.{name}"
            if is_found := schema.is_unknown or schema.find(name, key):
                self.masks.found.add((key, name))
            if not is_one_of_many or self._is_own(f"as.{name}"):
                own[name] = kind
            elif is_found and fold_name(name) not in exempt:
                shared[name] = kind
        for name in self.unique:
            key = f"{self.prefix}.unique"
            if not is_one_of_many or self._is_own("unique"):
                schema.require(name, key)
            if schema.is_unknown or schema.find(name, key):
                self.masks.found.add((key, name))
        kinds = _by_column(rules.followed, schema)
        for stated in (shared, own):
            kinds |= schema.by_column(stated, f"{self.prefix}.as")
        return kinds

    def list_undecided(
        self, schema: Schema, masked: Collection[str], table: str | None
    ) -> tuple[list[str], list[str]]:
        """The columns that are neither masked nor kept, and the lines that would settle them."""
        others = [column for column in schema if column.name not in masked]
        undecided = [column for column in others if not self._keeps(column.name)]
        prefix = f"table.{table}.{self.prefix}" if table else self.prefix
        suggested = {column.name: kind for column in undecided if (kind := _suggest(column))}
        lines: dict[str, str] = {f"{prefix}.as.{name}": kind for name, kind in suggested.items()}
        if len(suggested) < len(undecided):
            lines[f"{prefix}.keep"] = format_setting(
                [c.name for c in others if c.name not in suggested]
            )
        names = [f"{table}.{column.name}" if table else column.name for column in undecided]
        return names, [javaproperties.join_key_value(*line, "=", False) for line in lines.items()]

    def _keeps(self, name: str) -> bool:
        patterns = list(map(fold_name, self.keep))
        return fold_name(name) in patterns or any(fnmatchcase(fold_name(name), p) for p in patterns)

    def _is_own(self, option: str) -> bool:
        """Whether the key is stated for this table alone."""
        key = f"{self.prefix}.{option}"
        return key in self.keys and key not in self.keys.optional


def refuse_undecided(found: Sequence[tuple[list[str], list[str]]]) -> None:
    """`found` has what `list_undecided` returns, for each table."""
    if names := [name for some, _ in found for name in some]:
        raise ColumnError(
            f"neither masked nor kept: {list_some(names)}",
            "Check these lines, and put them in the job file, in place of any with the same key:",
            *(line for _, lines in found for line in lines),
        )


def _suggest(column: Column) -> Kind | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name).lower().strip()
    kind = next((kind for pattern, kind in SUGGESTIONS.items() if re.search(pattern, words)), None)
    if kind is None or column.dtype == pl.Boolean or words.endswith(" id"):
        return None
    if column.dtype != pl.String and (kind in ("email", "name") or not can_mask(kind, column)):
        return None if column.dtype.is_temporal() else "null"
    return kind if can_mask(kind, column) else "null"


def find_column(name: str, schema: Schema) -> str | None:
    """The column of the rows that the source's table names so."""
    if renamed := [c.name for c in schema if c.read_as and c.read_as.name == name]:
        return name if name in renamed else renamed[0]
    restyle = schema.notes.get(NAMING, str)
    column = schema.find(name) or schema.find(restyle(name))
    return column.name if column else None


def _by_column(values: Mapping[str, T], schema: Schema) -> dict[str, T]:
    return {column: v for name, v in values.items() if (column := find_column(name, schema))}


def _without_source_type(column: Column) -> Column:
    """A new table then gives it the type for any text."""
    if column.read_as is None or column.dtype != pl.String:
        return column
    return replace(column, read_as=Column(column.read_as.name, pl.Null()))


def _find_columns(names: Sequence[str], schema: Schema) -> list[str]:
    return list(_by_column(dict.fromkeys(names), schema))


def _mask_rows(batch: Batch, masks: Iterable[ColumnMask]) -> Batch:
    masked = []
    faults: dict[int, Fault] = {}
    for mask in masks:
        values, found = mask(batch.rows.get_column(mask.source.name))
        masked.append(values)
        faults = found | faults
    return batch.with_rows(batch.rows.with_columns(masked)).reject(faults)
