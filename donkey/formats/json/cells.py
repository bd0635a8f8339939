"""A column of JSON texts, scanned as a block of lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import unnamed
from donkey.core.views import Cutter, as_one_text
from donkey.formats.json.scanning import Paths, scanned
from donkey.formats.json.tokens import ARRAY, NOTHING, OBJECT
from donkey.formats.json.values import Values, nulls
from donkey.formats.lines import line_ends_in
from donkey.types.json_values import parse_json_cells
from donkey.types.lists import place_values


@dataclass(frozen=True)
class Cells:
    text: Cutter
    values: Values
    """One for each cell. An empty or a bad one holds nothing."""
    faults: dict[int, Fault]

    @classmethod
    def of(cls, texts: pl.Series, column: str, paths: Paths | None = None) -> "Cells":
        """Given `paths`, only the values along them are sure to be there."""
        texts = unnamed(texts)
        lines = pl.concat([texts.fill_null(""), pl.Series([""])])
        data = as_one_text(lines)
        if line_ends_in(data) > len(texts):
            data = as_one_text(lines.str.replace_all("\n", "\r", literal=True))
        values, _ = scanned(data, paths=paths)
        if not len(empty := np.flatnonzero(values.kinds == NOTHING)):
            return cls(Cutter(data), values, {})
        bad = empty[(lines.gather(empty) != "").to_numpy()].tolist()
        _, faults = parse_json_cells(texts.gather(bad), column)
        return cls(Cutter(data), values, {bad[at]: fault for at, fault in faults.items()})

    def at(self, path: Sequence[object], *, as_text: bool = False) -> pl.Series:
        """What these keys and indexes lead to in each cell, as JSON or as plain text."""
        values, count = self.values, len(self.values)
        # For each cell that has come so far, its position, and that of its value.
        rows = at = np.arange(count)
        for turn in path:
            inner = values.fields.get(turn) if isinstance(turn, str) else values.items
            if inner is None:
                return nulls(pl.String, count)
            leads_to = np.full(len(values), -1)
            if isinstance(turn, int) and (lengths := values.lengths) is not None:
                reached = lengths > turn
                firsts = lengths.cumsum() - lengths
                leads_to[values.where(ARRAY)[reached]] = firsts[reached] + turn
            else:
                leads_to[inner.held_by(values.where(OBJECT))] = np.arange(len(inner))
            at = leads_to[at]
            rows, at, values = rows[at >= 0], at[at >= 0], inner
        found = values.text(self.text) if as_text else values.json(self.text)
        return place_values(
            found if len(at) == len(found) else found.gather(at), pl.Series(rows), count
        )
