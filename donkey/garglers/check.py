"""The `check` step: a row that breaks a rule is a bad row."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, quote_value
from donkey.core.fields import Prefix, Sql, may_call
from donkey.core.report import Report
from donkey.core.roles import Gargler, Names, Step
from donkey.core.schema import Column, Schema, drop_name
from donkey.core.services import Cleanup, Clock, injected
from donkey.files.spooling import BatchSpool
from donkey.joining.keys import format_key, has_equal_hashes
from donkey.joining.locations import POSITION
from donkey.joining.repeats import FIRST, Repeats
from donkey.rejects import Rejects
from donkey.types.text import as_text

ROWS_SEARCHED_EARLY = 200_000


class Rule(NamedTuple):
    name: str
    needs: Names
    find_faults: Callable[[Batch], dict[int, Fault]]


@dataclass(frozen=True, kw_only=True)
class CheckGargler(Gargler):
    """Reports each row that breaks a rule as a bad row."""

    required: tuple[str, ...] = ()
    """The columns that may not be null."""
    unique: tuple[str, ...] = ()
    """Columns whose values together must be unique. A key with a null is never a duplicate."""
    rule: Mapping[str, Sql] = field(default_factory=dict)
    """A SQL condition. The row is bad if it is false, but not if it is null."""
    prefix: Prefix = "check"
    cleanup: Cleanup = injected(Cleanup)
    clock: Clock = injected(Clock)
    rejects: Rejects = injected(Rejects)
    report: Report = injected(Report)

    shareable = False  # The counts by rule, and a key's repeats, need all rows in one place.

    def __post_init__(self) -> None:
        if not (self.required or self.unique or self.rule):
            raise ConfigError(
                f"{self.prefix} has no rule",
                f"Set {self.prefix}.required, {self.prefix}.unique or {self.prefix}.rule.NAME.",
            )

    def bind(self, schema: Schema) -> Step:
        rules = [self._required_rule(name, schema) for name in self.required]
        rules += [self._condition_rule(name, schema) for name in self.rule]
        key = list(dict.fromkeys(schema.require(n, f"{self.prefix}.unique") for n in self.unique))
        used = frozenset(column.name for column in key).union(*(rule.needs for rule in rules))
        broken: list[Counter[str]] = []  # Threads append to it, which needs no lock.

        def apply_rules(batch: Batch) -> Batch:
            faults: dict[int, Fault] = {}
            for rule in rules:
                if found := rule.find_faults(batch):
                    broken.append(Counter({rule.name: len(found)}))
                    faults |= {
                        at: _join_faults(faults.get(at), fault) for at, fault in found.items()
                    }
            return batch.reject(faults)

        def summarize() -> None:
            counts = sum(broken, Counter[str]())
            names = dict.fromkeys([*(rule.name for rule in rules), "unique"])
            if listed := ", ".join(f"{name} {counts[name]:,}" for name in names if counts[name]):
                progress = self.rejects.progress
                table = f" of {progress.table}" if progress.table_count > 1 else ""
                self.report.note(f"bad rows{table} by rule of {self.prefix}: {listed}")

        self.cleanup.callback(summarize)
        pure = not may_call("row_number", self.rule.values())
        step = Step(schema, apply_rules, pure=pure, needs=used.union)
        if not key:
            return step
        unique = UniqueKey(self, key, lambda count: broken.append(Counter(unique=count)))
        return Step(schema, unique.add, finish=unique.finish, needs=used.union, before=step)

    def _required_rule(self, name: str, schema: Schema) -> Rule:
        key = f"{self.prefix}.required"
        name = schema.require(name, key).name
        fault = Fault(f"it has no value, which {key} asks for", name)

        def find_faults(batch: Batch) -> dict[int, Fault]:
            values = drop_name(batch.rows.get_column(name))
            return dict.fromkeys(values.is_null().arg_true(), fault) if values.has_nulls() else {}

        return Rule(f"required {name}", frozenset([name]), find_faults)

    def _condition_rule(self, name: str, schema: Schema) -> Rule:
        from donkey.expressions import Expression

        key = f"{self.prefix}.rule.{name}"
        condition = Expression(self.rule[name], schema, key, self.clock, condition=True)
        columns = [column for column in schema.names if column in condition.needs]

        def find_faults(batch: Batch) -> dict[int, Fault]:
            holds, misread = condition(batch)
            faults = {}
            if len(at := (~holds).arg_true()):
                texts = [as_text(batch.rows.get_column(column).gather(at)) for column in columns]
                for row, *values in zip(at, *texts, strict=True):
                    cells = ", ".join(map("{} is {}".format, columns, map(quote_value, values)))
                    faults[row] = Fault(f"it breaks {key}: {cells}".removesuffix(": "))
            for row, fault in misread.items():
                reason = fault.reason if key in fault.reason else f"{fault.reason}, in {key}"
                faults[row] = replace(fault, reason=reason)
            return faults

        return Rule(name, condition.needs, find_faults)


def _join_faults(earlier: Fault | None, fault: Fault) -> Fault:
    """A row's reason names every rule that it breaks."""
    if not earlier:
        return fault
    column = f"column {fault.column}: " if fault.column else ""
    return replace(earlier, reason=f"{earlier.reason}; {column}{fault.reason}")


class UniqueKey:
    """Repeats are known only after the last row.

    If none is tolerated, the first fails the job, so the rows need not wait. They still do from
    an early repeat on, or a preview would miss it, and a table's own key would report it.
    """

    def __init__(
        self, check: CheckGargler, key: Sequence[Column], count: Callable[[int], None]
    ) -> None:
        self._rule, self._count = f"{check.prefix}.unique", count
        self._names = [column.name for column in key]
        self._repeats = Repeats(
            pl.Schema((str(at), c.dtype) for at, c in enumerate(key)), check.cleanup
        )
        self._must_wait = check.rejects.tolerated > 0
        spool = BatchSpool[None](with_bad_rows=self._must_wait)
        self._waiting = check.cleanup.enter_context(closing(spool))
        self._early_hashes = pl.Series(dtype=pl.UInt64)
        self._passed = 0

    def add(self, batch: Batch) -> Batch:
        keys = pl.DataFrame({str(at): batch.rows[name] for at, name in enumerate(self._names)})
        self._repeats.add(batch, keys)
        if not self._must_wait and self._passed < ROWS_SEARCHED_EARLY:
            self._must_wait = has_equal_hashes(self._early_hashes.append(keys.hash_rows()))
        if self._must_wait:
            return self._waiting.hold(batch, None)
        self._passed += len(batch)
        return batch

    def finish(self, _rejected: int) -> Iterator[Batch]:
        repeats, start = self._repeats.find(), self._passed
        if not self._must_wait:
            if repeats.height:
                yield self._reject_first(next(rows for rows in repeats if rows.height).head(1))
            return
        for batch, _ in self._waiting.release():
            found = repeats.take_below(start + len(batch))
            faults = dict(zip(found[POSITION] - start, self._describe_repeats(found), strict=True))
            start += len(batch)
            yield batch.reject(faults)

    def _reject_first(self, found: pl.DataFrame) -> Batch:
        """Its row has gone on already, so a batch of its key alone stands for it."""
        (batch,) = self._repeats.locations.make_batches(found, found[POSITION].to_numpy())
        batch.ledger.added -= 1
        return batch.reject(dict(enumerate(self._describe_repeats(found))))

    def _describe_repeats(self, found: pl.DataFrame) -> list[Fault]:
        self._count(found.height)
        keys, place = found.drop(POSITION, FIRST), self._repeats.locations.describe
        return [
            Fault(
                f"{format_key(keys, at)} breaks {self._rule}: it came first at {place(first)}",
                ", ".join(self._names),
            )
            for at, first in enumerate(found[FIRST])
        ]
