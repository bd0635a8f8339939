"""A set of keys that grows a batch at a time, in little more memory than the keys themselves."""

import polars as pl


class KeySet:
    """Sorted runs, each over twice as long as the next, so that adding a few keys costs little.

    >>> seen = KeySet()
    >>> for keys in ([3, 1], [2]):
    ...     seen.add_new(pl.Series(keys))
    >>> seen.contains(pl.Series([2, 4])).to_list()
    [True, False]
    """

    def __init__(self) -> None:
        self._runs: list[pl.Series] = []

    def __len__(self) -> int:
        return sum(map(len, self._runs))

    def contains(self, keys: pl.Series) -> pl.Series:
        """The keys must not be null."""
        found = pl.repeat(False, len(keys), eager=True)
        for run in self._runs:
            found |= run.gather(run.search_sorted(keys).clip(upper_bound=len(run) - 1)) == keys
        return found

    def add_new(self, keys: pl.Series) -> None:
        """Keys that it lacks so far."""
        if keys.is_empty():
            return
        runs = [keys]
        while self._runs and len(self._runs[-1]) <= 2 * sum(map(len, runs)):
            runs.append(self._runs.pop())
        self._runs.append(pl.concat(runs).sort())
