"""A header that comes again among the rows, as where files were joined end to end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from donkey.core.errors import DataError
from donkey.sniffing.cells import Cells, extent


@dataclass(frozen=True)
class Repeats:
    """A header's rows and its title's. Wherever one of them comes again, it is skipped.

    >>> repeats = Repeats.of([["id", "qty"]], any_case=True).with_names(["id", "qty"])
    >>> ["ID", " Qty", None] in repeats, repeats.is_reordered(["qty", "id"])
    (True, True)
    """

    rows: tuple[tuple[str, ...], ...] = ()
    any_case: bool = False
    """In a table of words alone, the names in another letter case may be a row."""
    names: tuple[str, ...] = ()
    """The header's own, in lower case, if no row is expected to hold them in another order."""

    @classmethod
    def of(cls, rows: Iterable[Cells], *, any_case: bool) -> "Repeats":
        return cls(tuple(_bare_texts(row, any_case) for row in rows), any_case)

    def __contains__(self, row: Cells) -> bool:
        return _bare_texts(row, self.any_case) in self.rows

    def with_names(self, header: Cells, below: Sequence[Cells] = ()) -> "Repeats":
        """Unless each name is also a value in the rows, as in a table of who plays whom."""
        named = replace(self, names=_bare_texts(header, any_case=True))
        rows = [_bare_texts(row, any_case=True) for row in below]
        are_values = all(
            any(name in row and not named.is_reordered(row) for row in rows)
            for name in filter(None, named.names)
        )
        return self if are_values or not self.rows else named

    def is_reordered(self, row: Cells) -> bool:
        """Whether it has the header's names, in any letter case, in other columns."""
        texts, names = _bare_texts(row, any_case=True), sorted(filter(None, self.names))
        return len(names) > 1 and texts != self.names and sorted(filter(None, texts)) == names


def reordered_header_error(place: str, prefix: str) -> DataError:
    """It is no bad row that a job could set aside: each row below it would be read wrongly."""
    return DataError(
        f"{place}: the header comes again, with its columns in another order",
        "If files were joined, read them with a glob instead, which matches columns by name.",
        f"If it is a row, set {prefix}.repeated_header=keep",
    )


def _bare_texts(row: Cells, any_case: bool) -> tuple[str, ...]:
    texts = [(cell or "").strip() for cell in row[: extent(row)]]
    return tuple(map(str.lower, texts) if any_case else texts)
