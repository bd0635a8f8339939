"""The batch engine: a Slurper's batches, drawn through a chain of steps."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain, compress
from typing import TypeVar

from donkey.core import pool
from donkey.core.batch import Batch, Fault, Ledger
from donkey.core.errors import DataError, DonkeyError, describe
from donkey.core.far_dates import POLARS_DAYS, dates_in, may_hold_dates, within
from donkey.core.roles import Bindable, Names, Slurper, Source, Step
from donkey.core.schema import Schema

T = TypeVar("T")


class Stream:
    """Neighbouring pure steps run as one task on the pool; the others, on the caller's thread."""

    def __init__(
        self, source: Source, settle: Callable[[Ledger], None], cleanup: ExitStack
    ) -> None:
        self.schema: Schema = source.schema
        self.drawn = 0
        """How many batches the Slurper has given, for the progress bar."""
        self._batches = source.batches
        self._tell_slurper = source.narrow
        self._settle = settle
        self._cleanup = cleanup
        self._steps: list[Step] = []
        self._pooled: list[Step] = []
        self._upstream: Iterator[Batch] | None = None

    def through(self, gargler: Bindable) -> None:
        """Add a Gargler at the end of the chain."""
        self.add(bound(gargler, self.schema))

    def add(self, step: Step) -> None:
        """Add a step that is bound to `schema`."""
        if step.before:
            self.add(step.before)
        self._steps.append(step)
        if step.pure and not step.finish and isinstance(step.schema, Schema):
            self._pooled.append(step)
        else:
            self._upstream = _in_order(step, self._run_pooled(_itself))
        self.schema = step.schema if isinstance(step.schema, Schema) else self._late(step.schema)

    def map(self, last: Callable[[Batch], T], wanted: Names | None = None) -> Iterator[T]:
        """Start the rows moving, with a last piece of work for the pool."""
        self._narrow(wanted)
        return self._run_pooled(last)

    def __iter__(self) -> Iterator[Batch]:
        """The batches that hold rows, each with its bad rows settled."""
        return self._settled(self.map(_itself))

    def _settled(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._settle(batch.ledger)
            if batch:
                yield batch

    def _run_pooled(self, last: Callable[[Batch], T]) -> Iterator[T]:
        steps, self._pooled = self._pooled, []

        def work(batch: Batch) -> T:
            for step in steps:
                batch = _counted(step, batch)
            return last(batch)

        def first_work(item: Batch | Callable[[], Batch]) -> T:
            self.drawn += 1
            return work(_slurped(item))

        if self._upstream is None:
            results = pool.fed(first_work, self._batches)
        elif steps or last is not _itself:
            results = pool.mapped(work, self._upstream)
        else:
            return map(work, self._upstream)
        return self._cleanup.enter_context(closing(results))

    def _late(self, schema: Callable[[], Schema]) -> Schema:
        """Draw batches until the last step has given rows, which fix its schema."""
        batches = self.map(_itself)
        for batch in batches:
            if batch:
                self._upstream = chain([batch], batches)
                break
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


def bound(gargler: Bindable, schema: Schema) -> Step:
    try:
        return gargler.bind(schema)
    except DataError as error:
        # No row has reached the step, so it is about the step's own data, such as a lookup's.
        error.blames_input = False
        raise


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
    with slurper.open() as source, ExitStack() as cleanup:
        stream = Stream(source, settle, cleanup)
        for gargler in source.garglers:
            stream.add(gargler.bind(stream.schema))
        for gargler in garglers:
            stream.through(gargler)
        yield stream


def _itself(batch: Batch) -> Batch:
    return batch


def _slurped(item: Batch | Callable[[], Batch]) -> Batch:
    batch = item if isinstance(item, Batch) else item()
    # A batch from a cluster's worker has been counted there.
    batch.ledger.read = batch.ledger.read or len(batch) + len(batch.ledger.bad)
    return _on_the_calendar(batch)


def _on_the_calendar(batch: Batch) -> Batch:
    faults: dict[int, Fault] = {}
    dated = compress(batch.rows.columns, map(may_hold_dates, batch.rows.dtypes))
    for values in map(batch.rows.get_column, dated):
        for dates in dates_in([values]):
            if (near := within(dates, POLARS_DAYS)).all():
                continue
            fault = Fault("the date is infinite, or beyond any calendar", values.name)
            if values.dtype.is_nested():
                source = batch.origin.locate(batch.ids.head(1))[0].item()
                raise DataError(f"{source}, column {values.name}: {fault.reason}")
            faults |= dict.fromkeys((~near).arg_true(), fault)
    return batch.reject(faults)


def _counted(step: Step, batch: Batch) -> Batch:
    """Apply a step. A row that neither comes out nor is rejected was filtered."""
    if not batch:
        return batch
    ledger = batch.ledger
    before = len(batch) + len(ledger.bad)
    kept = _applied(step, batch)
    if not isinstance(kept, Batch) or kept.ledger is not ledger:
        raise TypeError("a step must give a Batch made from the one that it was given")
    change = len(kept) + len(ledger.bad) - before
    ledger.added += max(change, 0)
    ledger.filtered += max(-change, 0)
    return kept


def _applied(step: Step, batch: Batch) -> Batch:
    try:
        return step.apply(batch)
    except (DonkeyError, OSError):
        raise
    except Exception as error:
        culprits = _narrowed(step, batch) if step.pure else batch
        sources, lines = batch.origin.locate(culprits.ids.gather([0, -1]))
        first, last, unit = lines[0], lines[1], batch.origin.unit
        place = f"{unit} {first}" if len(culprits) == 1 else f"{unit}s {first} to {last}"
        raise DataError(f"{sources[0]}, {place}: a step raised {describe(error)}") from error


def _narrowed(step: Step, batch: Batch) -> Batch:
    """The fewest rows on which a step still raises. Only a pure one can be asked again."""
    middle = len(batch) // 2
    for half in (batch.slice(0, middle), batch.slice(middle)) if middle else ():
        try:
            step.apply(replace(half, ledger=Ledger()))
        except Exception:
            return _narrowed(step, half)
    return batch


def _in_order(step: Step, batches: Iterator[Batch]) -> Iterator[Batch]:
    rejected = 0
    for batch in batches:
        kept = _counted(step, batch)
        rejected += len(batch.ledger.bad)
        yield kept
    for batch in step.finish(rejected) if step.finish else ():
        batch.ledger.added += len(batch) + len(batch.ledger.bad)
        yield batch
