"""The batch engine: a Slurper's batches, drawn through a chain of steps."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple, TypeVar

import polars as pl

from donkey.core import pool
from donkey.core.batch import Batch, Fault, Ledger
from donkey.core.errors import DataError, DonkeyError, describe
from donkey.core.far_dates import POLARS_DAYS, are_within, dates_in, may_hold_dates
from donkey.core.null_fields import add_null_fields, bind_with_null_fields
from donkey.core.roles import Bindable, Names, Slurper, Source, Step
from donkey.core.schema import Schema
from donkey.core.sizing import Sizer, bytes_in

T = TypeVar("T")


@dataclass(frozen=True)
class _Stage:
    """A step, or the work that follows the last step, with what it does to the size of a batch."""

    work: Callable[[Batch], Any]
    size_of: Callable[[Any], int]
    may_cut: Callable[[Batch], bool] = lambda _: True
    sizer: Sizer = field(default_factory=Sizer)

    @classmethod
    def of(cls, step: Step) -> "_Stage":
        def may_cut(batch: Batch) -> bool:
            # What `before` worked out, and what the rows stored in the cache, is for all of them.
            return not step.before and batch.ledger.cache_page is None

        def size_of(batch: Batch) -> int:
            return bytes_in(batch) + batch.ledger.spilled_bytes

        return cls(partial(_apply_counting, step), size_of, may_cut)

    def cut(self, batch: Batch) -> Iterator[Batch]:
        return self.sizer.cut(batch) if self.may_cut(batch) else iter([batch])

    def run(self, batch: Batch) -> Any:
        result = self.work(batch)
        self.sizer.learn(batch, self.size_of(result))
        return result


class _Outcome(NamedTuple):
    """What one task on the pool returns."""

    result: Any
    """That of the first slice."""
    more: Iterator[Callable[[], "_Outcome"]]
    """A task for each slice that was cut off on the way, in the order of the rows."""


class Stream:
    """Neighbouring pure steps run as one task on the pool; the others, on the caller's thread."""

    def __init__(
        self, source: Source, settle: Callable[[Ledger], None], cleanup: ExitStack
    ) -> None:
        self.schema: Schema = source.schema
        self.source = source
        self.drawn = 0
        """How many batches the Slurper has given, for the progress bar."""
        self._batches = source.batches
        self._tell_slurper = source.narrow
        self._settle = settle
        self._cleanup = cleanup
        self._steps: list[Step] = []
        self._pooled: list[_Stage] = []
        self._upstream: Iterator[Batch] | None = None
        self._rejected_early = 0
        """The bad rows of the batches that were settled before the later steps were bound."""

    def through(self, gargler: Bindable) -> None:
        """Add a Gargler at the end of the chain."""
        step, schema = bind_with_null_fields(partial(bind_step, gargler), self.schema)
        if schema is not self.schema:
            self.add(Step(schema, partial(add_null_fields, schema=schema), pure=True))
        self.add(step)

    def add(self, step: Step) -> None:
        """Add a step that is bound to `schema`."""
        if step.before:
            self.add(step.before)
        self._steps.append(step)
        if step.pure and not step.finish and isinstance(step.schema, Schema):
            self._pooled.append(_Stage.of(step))
        else:
            self._upstream = _in_order(step, self._run_pooled(), self._rejected_early)
        self.schema = step.schema if isinstance(step.schema, Schema) else self._late(step.schema)

    def map(
        self,
        last: Callable[[Batch], T],
        wanted: Names | None = None,
        size_of: Callable[[T], int] = lambda _: 0,
    ) -> Iterator[T]:
        """Start the rows moving, with a last piece of work for the pool.

        `size_of` tells the bytes in what `last` returns, so that batches can be cut to suit.
        """
        self._narrow(wanted)
        self._pooled.append(_Stage(last, size_of))
        return self._run_pooled()

    def __iter__(self) -> Iterator[Batch]:
        """The batches that hold rows, each with its bad rows settled."""
        return self._settle_batches(self._all_batches())

    def _settle_batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._settle(batch.ledger)
            if batch:
                yield batch

    def _all_batches(self) -> Iterator[Batch]:
        self._narrow(None)
        return self._run_pooled()

    def _run_pooled(self) -> Iterator[Any]:
        stages, self._pooled = self._pooled, []

        def read_and_run(item: Batch | Callable[[], Batch]) -> _Outcome:
            self.drawn += 1
            return _run(stages, _read(item))

        if self._upstream is None and self.source.is_small:
            outcomes = (read_and_run(item) for item in self._batches)
        elif self._upstream is None:
            outcomes = pool.map_reading_ahead(read_and_run, self._batches)
        elif stages:
            outcomes = pool.map_in_order(partial(_run, stages), self._upstream)
        else:
            return self._upstream
        return self._cleanup.enter_context(closing(_results(outcomes)))

    def _late(self, schema: Callable[[], Schema]) -> Schema:
        """Draw batches until the last step has given rows, which fix its schema."""
        batches = self._all_batches()
        for batch in batches:
            if batch:
                self._upstream = chain([batch], batches)
                break
            self._rejected_early += len(batch.ledger.bad)
            self._settle(batch.ledger)
        return schema()

    def _narrow(self, wanted: Names | None) -> None:
        """Tell the Slurper which columns anyone will look at. Only the first call counts."""
        steps, self._steps = self._steps, []
        narrow, self._tell_slurper = self._tell_slurper, None
        if not narrow:
            return
        for step in reversed(steps):
            if wanted is None and isinstance(step.schema, Schema):
                wanted = frozenset(step.schema.names)
            wanted = step.needs(wanted or frozenset()) if step.needs else None
        if wanted is not None:
            narrow(wanted)


def bind_step(gargler: Bindable, schema: Schema) -> Step:
    try:
        step = gargler.bind(schema)
    except DataError as error:
        # No row has reached the step, so it is about the step's own data, such as a lookup's.
        error.caused_by_input = False
        raise
    return step if is_built_in(type(gargler)) else _checked_step(step, type(gargler).__name__)


@contextmanager
def open_source(slurper: Slurper) -> Iterator[Source]:
    with slurper.open() as source:
        yield (
            source
            if is_built_in(type(slurper))
            else _checked_source(source, type(slurper).__name__)
        )


def is_built_in(kind: Callable[..., Any]) -> bool:
    return kind.__module__.startswith("donkey.")


def _checked_source(source: Source, name: str) -> Source:
    def check(item: Batch | Callable[[], Batch]) -> Batch:
        return check_batch(item() if callable(item) else item, source.schema, name)

    def batches() -> Iterator[Callable[[], Batch]]:
        with ExitStack() as stack:
            if isinstance(source.batches, Generator):
                stack.enter_context(closing(source.batches))
            yield from (partial(check, item) for item in source.batches)

    return replace(source, batches=batches())


def _checked_step(step: Step, name: str) -> Step:
    def finish(rejected: int) -> Iterator[Batch]:
        batches = step.finish(rejected) if step.finish else ()
        return (check_batch(batch, step.schema, name) for batch in batches)

    return replace(
        step,
        apply=lambda batch: check_batch(step.apply(batch), step.schema, name),
        finish=finish if step.finish else None,
    )


def check_batch(batch: object, schema: Schema | Callable[[], Schema], name: str) -> Batch:
    """Later parts trust the schema, so columns in another order would swap their values."""
    if not isinstance(batch, Batch):
        raise DonkeyError(f"{name} returned a {type(batch).__name__}, not a Batch")
    if not batch:
        return batch
    declared, found = (schema() if callable(schema) else schema).dtypes, batch.rows.schema
    if list(found) != list(declared):
        raise DonkeyError(
            f"{name} returned the columns {', '.join(found)},"
            f" but its schema has {', '.join(declared)}"
        )
    for column, dtype in found.items():
        # A column that nobody wants may come as nulls.
        if dtype != declared[column] and dtype != pl.Null:
            raise DonkeyError(
                f"{name} returned the column {column} as {dtype},"
                f" but its schema has {declared[column]}"
            )
    return batch


def _refuse_bad_rows(ledger: Ledger) -> None:
    if ledger.bad:
        raise ledger.bad_in_order()[0].error()


@contextmanager
def slurp(
    slurper: Slurper,
    garglers: Iterable[Bindable] = (),
    settle: Callable[[Ledger], None] = _refuse_bad_rows,
) -> Iterator[Stream]:
    """Open a Slurper and bind the Garglers to it. By default, any bad row is an error."""
    with open_source(slurper) as source, ExitStack() as cleanup:
        stream = Stream(source, settle, cleanup)
        for gargler in source.garglers:
            stream.add(gargler.bind(stream.schema))
        for gargler in garglers:
            stream.through(gargler)
        yield stream


def _run(stages: Sequence[_Stage], batch: Batch) -> _Outcome:
    """Take the first slice through all the stages. The others wait, so memory stays flat."""
    if not stages:
        return _Outcome(batch, iter(()))
    slices = stages[0].cut(batch)

    def run_slice(rows: Batch) -> _Outcome:
        return _run(stages[1:], stages[0].run(rows))

    first = next(slices)
    if first is batch:  # Then nothing needs to keep it alive.
        return run_slice(batch)
    result, more = run_slice(first)
    return _Outcome(result, chain(more, (partial(run_slice, rows) for rows in slices)))


def _results(outcomes: Generator[_Outcome, None, None]) -> Generator[Any, None, None]:
    with closing(outcomes):
        for result, more in outcomes:
            yield result
            yield from _results(pool.map_in_order(lambda task: task(), more))


def _read(item: Batch | Callable[[], Batch]) -> Batch:
    batch = item if isinstance(item, Batch) else item()
    ledger = batch.ledger
    # A batch from a cluster's worker has already been through some steps.
    ledger.read = len(batch) + len(ledger.bad) + ledger.filtered - ledger.added
    return _reject_far_dates(batch)


def _reject_far_dates(batch: Batch) -> Batch:
    faults: dict[int, Fault] = {}
    dated = compress(batch.rows.columns, map(may_hold_dates, batch.rows.dtypes))
    for values in map(batch.rows.get_column, dated):
        for dates in dates_in([values]):
            if (near := are_within(dates, POLARS_DAYS)).all():
                continue
            fault = Fault("the date is infinite, or beyond any calendar", values.name)
            if values.dtype.is_nested():
                source = batch.origin.locate(batch.ids.head(1))[0].item()
                raise DataError(f"{source}, column {values.name}: {fault.reason}")
            faults |= dict.fromkeys((~near).arg_true(), fault)
    return batch.reject(faults)


def _apply_counting(step: Step, batch: Batch) -> Batch:
    """Apply a step. A row that neither comes out nor is rejected was filtered."""
    if not batch:
        return batch
    ledger = batch.ledger
    before = len(batch) + len(ledger.bad)
    kept = _apply(step, batch)
    if not isinstance(kept, Batch) or kept.ledger is not ledger:
        raise TypeError("a step must give a Batch made from the one that it was given")
    change = len(kept) + len(ledger.bad) - before
    ledger.added += max(change, 0)
    ledger.filtered += max(-change, 0)
    return kept


def _apply(step: Step, batch: Batch) -> Batch:
    try:
        return step.apply(batch)
    except (DonkeyError, OSError):
        raise
    except Exception as error:
        culprits = _bisect(step, batch) if step.pure else batch
        sources, lines = batch.origin.locate(culprits.ids.gather([0, -1]))
        first, last, unit = lines[0], lines[1], batch.origin.unit
        place = f"{unit} {first}" if len(culprits) == 1 else f"{unit}s {first} to {last}"
        raise DataError(f"{sources[0]}, {place}: a step raised {describe(error)}") from error


def _bisect(step: Step, batch: Batch) -> Batch:
    """The fewest rows on which a step still raises. Only a pure one can be asked again."""
    middle = len(batch) // 2
    for half in (batch.slice(0, middle), batch.slice(middle)) if middle else ():
        try:
            step.apply(replace(half, ledger=Ledger()))
        except Exception:
            return _bisect(step, half)
    return batch


def _in_order(step: Step, batches: Iterator[Batch], rejected: int) -> Iterator[Batch]:
    stage = _Stage.of(step)
    for batch in chain.from_iterable(map(stage.cut, batches)):
        kept = stage.run(batch)
        rejected += len(batch.ledger.bad)
        yield kept
    for batch in step.finish(rejected) if step.finish else ():
        batch.ledger.added += len(batch) + len(batch.ledger.bad)
        yield batch
