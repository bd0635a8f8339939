"""Matching the columns of a glob's later file to those of its first."""

from collections.abc import Sequence

from donkey.core.errors import DataError, shown
from donkey.core.schema import folded


def matched(names: Sequence[str], wanted: Sequence[str], source: str, first: str) -> list[str]:
    """A later file's `names`, in its own order but spelt as `wanted`, those of the `first` file."""
    exact = set(names) & set(wanted)
    left: dict[str, list[str]] = {}
    for name in wanted:
        if name not in exact:
            left.setdefault(folded(name), []).append(name)
    spelt, extra = [], []
    for name in names:
        if name in exact:
            spelt.append(name)
        elif len(left.get(folded(name), ())) == 1:
            spelt.extend(left.pop(folded(name)))
        else:
            extra.append(name)
    if left:
        lacking = next(iter(left.values()))[0]
        raise DataError(
            f"{source} lacks the column {lacking}, which {first} has",
            f"It has {shown(extra[0])} instead." if extra else "",
        )
    if extra:
        raise DataError(f"{source} has a column {extra[0]}, which {first} lacks")
    return spelt
