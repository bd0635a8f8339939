"""One table of `compare`: a Spitter that reads its target, and says how the job's rows differ.

The rows are matched twice. First as they are, which is fast and settles all that are spelt alike.
Those that are left are then given one spelling for each value, and matched again.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import takewhile
from operator import eq

import polars as pl

from donkey.config.keys import Keys
from donkey.core.batch import Batch
from donkey.core.differences import Differences, TableDifferences
from donkey.core.errors import LONGEST_SHOWN_VALUE, DonkeyError, quote_value
from donkey.core.roles import EQUALITIES, EncodingWriter, Equality, Slurper, Spitter, Step, Writer
from donkey.core.schema import Column, Schema, fold_name
from donkey.core.services import Cleanup, Progress, injected
from donkey.core.stream import slurp
from donkey.joining.by_value import ColumnPair
from donkey.joining.differences import Comparer, Match
from donkey.joining.keys import compact
from donkey.joining.locations import POSITION
from donkey.joining.partitions import READ_BYTES
from donkey.types.number_grammar import CODE_START
from donkey.types.text import as_text

EXAMPLES = 3
"""Of each kind."""
CELLS_SHOWN = 6
IS_NEW = "is new"


class NeedsGuessing(DonkeyError):
    """A file spells values in some way of its own. With these keys, it is read as `copy` would."""

    def __init__(self, keys: Mapping[str, str]) -> None:
        super().__init__("the types must be guessed")
        self.keys = keys


@dataclass(frozen=True, kw_only=True)
class CompareSpitter(Spitter):
    other: Slurper
    """The target's rows."""
    keys: tuple[str, ...] = ()
    """The columns that identify a row."""
    primary_key: tuple[str, ...] = ()
    """The default for `keys`. Only one side may enforce it, so the other may repeat it."""
    job_keys: Keys
    cleanup: Cleanup = injected(Cleanup)
    differences: Differences = injected(Differences)
    progress: Progress = injected(Progress)

    keeps_mixed = True

    def open(self, schema: Schema) -> Writer:
        with slurp(self.other) as stream:
            table = TableComparison(self, schema, stream.schema)
            stream.add(Step(stream.schema, table.read_target, pure=True))
            for batch in stream:
                table.first.add_old(batch)
        return table


class TableComparison(EncodingWriter):
    def __init__(self, part: CompareSpitter, source: Schema, target: Schema) -> None:
        self._part, self._source, self._target = part, source, target
        self._found = found = TableDifferences()
        matched = dict(_match_columns(source, target))
        self._pairs = [ColumnPair.of(*both, self._ask_for_guessing) for both in matched.items()]
        if not (source.is_unknown or target.is_unknown):
            found.only_in_source = [column.name for column in source if column not in matched]
            found.only_in_target = [c.name for c in target if c not in matched.values()]
        found.keys = self._choose_keys(Schema(matched))
        self.first = self._new_comparer(may_repeat=not part.keys)

    def read_target(self, batch: Batch) -> Batch:
        rows = {p.source.name: p.read_target(batch.rows[p.target.name]) for p in self._pairs}
        return self.first.prepare(batch.with_rows(pl.DataFrame(rows)))

    def encode(self, batch: Batch) -> Batch:
        rows = {p.source.name: p.read_source(batch.rows[p.source.name]) for p in self._pairs}
        return self.first.prepare(batch.with_rows(pl.DataFrame(rows)))

    def put(self, encoded: Batch) -> None:
        self.first.add_new(encoded)

    def prepare(self) -> None:
        found, first = self._found, self.first
        if self._pairs:
            self._count(self._match_again())
        else:
            found.inserts, found.deletes = first.new.locations.count, first.old.locations.count
        found.unchanged = first.new.locations.count - found.inserts - found.updates
        found.columns += found.only_in_source + found.only_in_target
        self._part.differences.add(self._part.progress.table, found)

    def commit(self) -> None:
        """Nothing was written."""

    abort = commit

    def _choose_keys(self, shared: Schema) -> list[str]:
        for name in self._part.keys:
            for side, schema in (("source", self._source), ("target", self._target)):
                schema.require(name, f"the {side}'s keys")
        keys = [shared.find(name) for name in self._part.keys or self._part.primary_key]
        return list(dict.fromkeys(key.name for key in keys if key)) if all(keys) else []

    def _new_comparer(self, *, may_repeat: bool) -> Comparer:
        columns = [Column(pair.source.name, pair.dtype) for pair in self._pairs]
        keys = self._found.keys or [column.name for column in columns]
        return Comparer(columns, keys, self._part.cleanup, may_repeat=may_repeat)

    def _ask_for_guessing(self, column: Column) -> None:
        prefix = column.spelling.prefix
        stated = self._part.job_keys
        is_file = f"{prefix}.filename" in stated and self._part.progress.repeatable
        if is_file and f"{prefix}.types" not in stated:
            # What the other side holds as text is still to be compared as text.
            sides = [(pair.source, pair.target) for pair in self._pairs]
            sides = sides if prefix == "input" else [(own, other) for other, own in sides]
            texts = [own for own, other in sides if own.untyped and other.is_declared_text]
            types = {f"{prefix}.type.{text.name}": "string" for text in texts}
            raise NeedsGuessing({f"{prefix}.types": "guess", **types})

    def _match_again(self) -> Comparer:
        second = self._new_comparer(may_repeat=True)
        pairs = dict(zip(second.columns, self._pairs, strict=True))
        with ExitStack() as stack:
            equalities = None
            for rows in _gather_differing_rows(stack.enter_context(closing(self.first.matches()))):
                if equalities is None:
                    equalities = self._find_equalities(stack)
                rows = rows.with_columns(
                    pair.normalize(_respell(rows[n], equalities.get(pair.source.name))).alias(n)
                    for n, pair in pairs.items()
                )
                second.new.rows.add(rows.filter(IS_NEW).drop(IS_NEW))
                second.old.rows.add(rows.filter(~pl.col(IS_NEW)).drop(IS_NEW))
        self.first.close()
        return second

    def _find_equalities(self, connections: ExitStack) -> dict[str, Equality]:
        """For each column of text, a database that stores it respelt: the target's, if it does."""
        texts = [pair for pair in self._pairs if pair.is_text]
        found: dict[str, Equality] = {}
        for schema, names in (
            (self._source, {pair.source.name: pair.source.name for pair in texts}),
            (self._target, {pair.target.name: pair.source.name for pair in texts}),
        ):
            if names and (connect := schema.notes.get(EQUALITIES)):
                asked = connections.enter_context(connect(names))
                found |= {names[name]: each for name, each in asked.items() if each.respells}
        return found

    def _count(self, comparer: Comparer) -> None:
        found, differing = self._found, set()
        firsts: dict[str, list[pl.DataFrame]] = {"missing": [], "changed": [], "extra": []}
        for match in comparer.matches():
            missing, extra = match.new.filter(match.inserted), match.old.filter(match.deleted)
            changed = _with_old_values(match)
            found.inserts += missing.height
            found.updates += changed.height
            found.deletes += extra.height
            differing.update(comparer.list_updated_columns(match))
            for kind, rows in zip(firsts, (missing, changed, extra), strict=True):
                firsts[kind].append(compact(rows.bottom_k(EXAMPLES, by=POSITION)))
        found.columns = [name for name in self._source.names if name in differing]
        for kind, frames in firsts.items():
            for row in pl.concat(frames).sort(POSITION).head(EXAMPLES).iter_slices(1):
                found.examples.append(f"{kind}: {_describe_row(row, comparer)}")


def _match_columns(source: Schema, target: Schema) -> Iterator[tuple[Column, Column]]:
    """By their exact names first, and then in any letter case."""
    exact, left = {column.name: column for column in target}, dict[str, list[Column]]()
    for name in exact.keys() - source.names:
        left.setdefault(fold_name(name), []).append(exact[name])
    for column in source:
        if column.name in exact:
            yield column, exact[column.name]
        elif len(left.get(fold_name(column.name), ())) == 1:
            yield column, left.pop(fold_name(column.name))[0]


def _gather_differing_rows(matches: Iterator[Match]) -> Iterator[pl.DataFrame]:
    """Those of both sides, many at a time: normalizing has a fixed cost for each column."""
    held, size = [], 0
    for match in matches:
        new = match.new.filter(match.inserted | match.updated)
        old = match.old.filter(match.deleted | match.replaced)
        for rows, is_new in ((new, True), (old, False)):
            if rows.height:
                held.append(compact(rows).with_columns(pl.lit(is_new).alias(IS_NEW)))
                size += int(rows.estimated_size())
        if size > READ_BYTES:
            yield pl.concat(held, rechunk=True)
            held, size = [], 0
    if held:
        yield pl.concat(held, rechunk=True)


def _respell(texts: pl.Series, equality: Equality | None) -> pl.Series:
    """As a database would store them, such as a `char(5)` padded. `007` must keep its zeros."""
    if not equality:
        return texts
    respelt = equality.respell(texts)
    is_cut = texts.str.contains(f"^{CODE_START}[0-9]*$") & (
        respelt.str.len_bytes() < texts.str.len_bytes()
    )
    return texts.zip_with(is_cut.fill_null(False), respelt)


def _with_old_values(match: Match) -> pl.DataFrame:
    """The updated rows. Each compared column has two more: `old N` and `differs N`."""
    at = match.updated.arg_true()
    old = match.old[match.counterparts[at]].select(pl.all().name.prefix("old "))
    differs = (each[at].alias(f"differs {each.name}") for each in match.differs)
    return match.new[at].hstack([*old, *differs])


def _describe_row(row: pl.DataFrame, comparer: Comparer) -> str:
    texts = {values.name: as_text(values)[0] for values in row}
    names = {number: column.name for number, column in comparer.columns.items()}

    def cells(numbers: Sequence[str]) -> str:
        return _join_some([f"{names[number]}={quote_value(texts[number])}" for number in numbers])

    changes = [
        f"{name} is {_contrast(texts[number], texts[f'old {number}'])}"
        for number, name in names.items()
        if texts.get(f"differs {number}") == "true"
    ]
    if changes:
        return f"{cells(comparer.keys)}: {_join_some(changes, '; ')}"
    return cells(list(dict.fromkeys([*comparer.keys, *names])))


def _contrast(source: str | None, target: str | None) -> str:
    """Long texts are shown from shortly before they part."""
    shared = takewhile(bool, map(eq, source or "", target or ""))
    start = sum(shared) - LONGEST_SHOWN_VALUE // 2
    a, b = (f"…{text[start:]}" if text and start > 0 else text for text in (source, target))
    return f"{quote_value(a)} in the source and {quote_value(b)} in the target"


def _join_some(parts: list[str], between: str = ", ") -> str:
    return between.join(parts[:CELLS_SHOWN] + ["…"] * (len(parts) > CELLS_SHOWN))
