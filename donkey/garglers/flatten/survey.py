"""Flattening `json` columns, whose fields are known only when the last row has been seen."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from donkey.core.batch import Batch, Fault, Ledger
from donkey.core.convert import Conversion, convert_batch
from donkey.core.errors import DataError
from donkey.core.flatten import refuse_clashes
from donkey.core.json_values import json_cells, parsed_cells
from donkey.core.lists import listed, spread
from donkey.core.run import Run
from donkey.core.schema import Column, Schema
from donkey.formats.shapes import MOST_FIELDS, Digits
from donkey.garglers.shared.json_skeleton import Path, Skeleton

KINDS = {'"': "text", "t": "boolean", "f": "boolean", "[": "array", "{": "object"}
"""By the first character of a value. The others start numbers."""


@dataclass
class Flat:
    """One batch, as far as it is flattened."""

    batch: Batch
    schema: Schema
    paths: dict[str, Path]
    """For each column, the input column that it comes from and the fields on the way down."""
    exploded: dict[str, Path] = field(default_factory=dict)
    """The lists that were found, by the names that the user gave."""
    from_json: set[Path] = field(default_factory=set)


def members_of(texts: pl.Series) -> tuple[dict[Path, pl.Series], dict[int, Fault]]:
    """The JSON at each path into the objects. What is no object stands at the empty path."""
    skeleton = Skeleton.of(texts)
    if not skeleton.paths:
        return _parsed_members(texts)
    leaves = skeleton.leaves(texts)
    left = leaves[skeleton.paths[0]].is_null().arg_true()
    others, faults = _parsed_members(texts.gather(left))
    members = {path: cells.replace("null", None) for path, cells in leaves.items()}
    for path, cells in others.items():
        whole = members.get(path, texts.clear(len(texts)))
        members[path] = whole.scatter(left, cells)
    return members, {left[at]: fault for at, fault in faults.items()}


def _parsed_members(texts: pl.Series) -> tuple[dict[Path, pl.Series], dict[int, Fault]]:
    values, faults = parsed_cells(texts, texts.name)
    found: dict[Path, tuple[list[int], list[Any]]] = {}

    def walk(path: Path, rows: list[int], values: list[Any]) -> None:
        own_rows, own_values = found[path] = [], []
        _check_width(len(found))
        inner: dict[str, tuple[list[int], list[Any]]] = {}
        for row, value in zip(rows, values, strict=True):
            if value and type(value) is dict:
                for key, member in value.items():
                    member_rows, members = inner.get(key) or inner.setdefault(key, ([], []))
                    member_rows.append(row)
                    members.append(member)
            elif value is not None:
                own_rows.append(row)
                own_values.append(value)
        if path and inner and not own_rows:
            del found[path]
        for key, held in inner.items():
            walk((*path, key), *held)

    walk((), list(range(len(values))), values)
    return {
        path: spread(json_cells(held), pl.Series(rows, dtype=pl.UInt32), len(texts))
        for path, (rows, held) in found.items()
    }, faults


def elements_of(texts: pl.Series) -> tuple[pl.Series, dict[int, Fault]]:
    """Each array as a list of JSON texts. Any other value stands for a list of itself."""
    values, faults = parsed_cells(texts, texts.name)
    arrays = [value if type(value) is list else [value] for value in values]
    elements = json_cells([element for array in arrays for element in array])
    lengths = pl.Series(map(len, arrays), dtype=pl.UInt32)
    return listed(elements, lengths).alias(texts.name), faults


@dataclass
class Place:
    """All that has stood at one path."""

    column: Column
    from_json: bool = False
    kinds: set[str] = field(default_factory=set)
    digits: Digits = field(default_factory=Digits)

    def add(self, texts: pl.Series) -> None:
        self.from_json = True
        texts = texts.drop_nulls()
        self.kinds.update(KINDS.get(start, "number") for start in texts.str.head(1).unique())
        if self.kinds == {"number"}:
            for number in texts.unique():
                self.digits.add(number)

    def settled(self) -> Column:
        """The one type that holds every value, or else `json`."""
        if not self.from_json:
            return self.column
        dtypes = {"text": pl.String(), "boolean": pl.Boolean(), "number": self.digits.dtype()}
        dtype = dtypes.get("+".join(self.kinds) or "text")
        if dtype is None:
            return self.column
        return replace(self.column, dtype=dtype, json=False, untyped=dtype == pl.String)


class Survey:
    """Holds the flattened rows in a temporary file until all their columns are known."""

    def __init__(self, empty: Flat, run: Run) -> None:
        self._notes = empty.schema.notes
        self._ranks: dict[Path, int] = {
            (name,): rank
            for rank, name in enumerate(dict.fromkeys(p[0] for p in empty.paths.values()))
        }
        self._places: dict[Path, Place] = {}
        self._exploded: dict[str, Path] = {}
        self._spool = run.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._held = 0
        self._note(empty)

    def hold(self, batch: Batch, flatten: Callable[[Batch], Flat]) -> Batch:
        ledger = batch.ledger
        arrived = len(batch) + len(ledger.bad)
        flat = flatten(batch)
        self._note(flat)
        # Rows that wait here are not filtered now, nor added when they leave.
        waiting = arrived - len(ledger.bad)
        ledger.filtered -= waiting
        pickle.dump(replace(flat.batch, ledger=Ledger(added=-waiting)), self._spool)
        self._held += 1
        return batch.slice(0, 0)

    def schema(self) -> Schema:
        parents = {path[:end] for path in self._places for end in range(len(path))}
        kept = [
            path
            for path, place in self._places.items()
            if path not in parents or place.kinds - {"object"}
        ]
        kept.sort(key=lambda path: [self._ranks[path[: end + 1]] for end in range(len(path))])
        return Schema((self._places[path].settled() for path in kept), self._notes)

    def release(self, check: Callable[[Schema, dict[str, Path]], None]) -> Iterator[Batch]:
        schema = self.schema()
        if self._held:
            check(schema, self._exploded)
        sources = {place.column.name: place.column for place in self._places.values()}
        conversions = [Conversion(sources[c.name], c, unquote=True) for c in schema]
        self._spool.seek(0)
        for _ in range(self._held):
            batch: Batch = pickle.load(self._spool)
            absent = pl.Series(dtype=pl.String).clear(len(batch))
            rows = {name: batch.rows.get_column(name, default=absent) for name in schema.names}
            yield convert_batch(batch.with_rows(pl.DataFrame(rows)), conversions)

    def _note(self, flat: Flat) -> None:
        self._exploded |= flat.exploded
        for column in flat.schema:
            path = flat.paths[column.name]
            for end in range(len(path)):
                self._ranks.setdefault(path[: end + 1], len(self._ranks))
            place = self._places.setdefault(path, Place(column))
            if path in flat.from_json:
                place.add(flat.batch.rows[column.name])
        _check_width(sum(place.from_json for place in self._places.values()))
        refuse_clashes((place.column.name, path) for path, place in self._places.items())


def _check_width(count: int) -> None:
    if count > MOST_FIELDS:
        raise DataError(
            f"flattening would spread JSON into more than {MOST_FIELDS:,} columns",
            "If its keys are data, leave it whole: name only the other columns to flatten.",
        )
