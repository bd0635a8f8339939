"""The shares' results in order, as one process would have given them.

A function's results take their types from all rows, and a share sees only its own. Nearly always
the shares agree. If not, they are run again, and that step is left to the parent.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from donkey.core.errors import DonkeyError, PassingError, describe
from donkey.jobs.cluster.staging import Order, Staged, stage

if TYPE_CHECKING:
    from distributed import Client


class Results:
    def __init__(self, client: "Client", order: Order, shares: list[list[Path]]) -> None:
        self._client, self._order, self._shares = client, order, shares
        self._submit_all(order)

    @cached_property
    def model(self) -> Staged:
        """A share that has the columns of the whole job, or that failed before it had any."""
        first = self._result(0)
        if first.infers and any(s.schema is None or s.schemas != first.schemas for s in self):
            self._client.cancel(self._futures)
            self._submit_all(replace(self._order, may_infer=False))
        return self._result(0)

    def __iter__(self) -> Iterator[Staged]:
        return map(self._result, range(len(self._shares)))

    def _submit_all(self, order: Order) -> None:
        self._futures: list[Any] = [
            self._client.submit(stage, order, share, pure=False, priority=-at)
            for at, share in enumerate(self._shares)
        ]

    def _result(self, at: int) -> Staged:
        try:
            staged: Staged = self._futures[at].result()
        except DonkeyError:
            raise
        except Exception as error:
            raise PassingError(f"the cluster failed: {describe(error)}") from error
        return staged
