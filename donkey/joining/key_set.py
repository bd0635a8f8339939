"""A set of keys that grows a batch at a time, in little more memory than the keys themselves."""

import polars as pl


class KeySet:
    """Sorted runs, each over twice as long as the next, so that adding a few keys costs little.

    >>> seen = KeySet()
    >>> seen.add(pl.Series([3, 1, 3])).to_list(), seen.add(pl.Series([2, 3])).to_list()
    ([1, 3], [2])
    >>> seen.contains(pl.Series([2, 4])).to_list()
    [True, False]
    """

    def __init__(self) -> None:
        self.runs: list[pl.Series] = []

    def __len__(self) -> int:
        return sum(map(len, self.runs))

    def contains(self, keys: pl.Series) -> pl.Series:
        """The keys must not be null."""
        found = pl.repeat(False, len(keys), eager=True)
        for run in self.runs:
            found |= run.gather(run.search_sorted(keys).clip(upper_bound=len(run) - 1)) == keys
        return found

    def add(self, keys: pl.Series) -> pl.Series:
        """Returns those that are new, in order."""
        new = run = keys.filter(~self.contains(keys)).sort().unique(maintain_order=True)
        if not new.is_empty():
            while self.runs and len(self.runs[-1]) <= 2 * len(run):
                run = pl.concat([self.runs.pop(), run]).sort()
            self.runs.append(run)
        return new
