"""The shares' results in order, as one process would have given them.

Users' code has its columns fixed by its first rows, and each share has first rows of its own.
Nearly always they agree. A share that disagrees is run again, primed with the job's first rows.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from donkey.core.errors import DonkeyError, PassingError, describe
from donkey.jobs.cluster.staging import Order, Staged, stage

if TYPE_CHECKING:
    from distributed import Client

# About the most that one process reads into its first batch.
FIRST_BATCH_BYTES = 4 << 20


class Results:
    def __init__(self, client: "Client", order: Order, shares: list[list[Path]]) -> None:
        self._client, self._order, self._shares = client, order, shares
        self._futures = [self._submit(at) for at in range(len(shares))]

    @cached_property
    def model(self) -> Staged:
        """A share that has the columns of the whole job, or that failed before any had rows."""
        first: list[Staged] = []
        size = 0
        for at, share in enumerate(self._shares):
            staged = self._result(at)
            if staged.schema is None:
                if staged.learnt:  # What it learnt may be why a later step could not be bound.
                    return self._primed(0)
                break
            first += [staged] if staged.rows else []
            size += sum(path.stat().st_size for path in share)
            if staged.error or (first and (size >= FIRST_BATCH_BYTES or not staged.learnt)):
                break
        if not first:
            return staged
        return first[0] if all(map(first[0].agrees_with, first)) else self._primed(0)

    def __iter__(self) -> Iterator[Staged]:
        for at in range(len(self._shares)):
            staged = self._result(at)
            yield staged if staged.agrees_with(self.model) else self._primed(at)

    def _primed(self, at: int) -> Staged:
        self._futures[at] = self._submit(at, primed=True)
        return self._result(at)

    def _submit(self, at: int, *, primed: bool = False) -> Any:
        share = self._shares[at]
        first_files = list(chain(*self._shares)) if primed else None
        return self._client.submit(stage, self._order, share, first_files, pure=False, priority=-at)

    def _result(self, at: int) -> Staged:
        try:
            staged: Staged = self._futures[at].result()
        except DonkeyError:
            raise
        except Exception as error:
            raise PassingError(f"the cluster failed: {describe(error)}") from error
        return staged
