"""The second pass: Polars parses the lines that it reads exactly, and the rest once rewritten."""

from collections import Counter
from contextlib import suppress

import polars as pl

from donkey.core.batch import Batch, Fault, positions
from donkey.core.roles import Names
from donkey.core.schema import fields_in
from donkey.formats.json.careful import SPACE, BadRecord, as_json, carried, carrier, record_of
from donkey.formats.json.proof import GAP, Proof, key_pattern, places
from donkey.formats.lines import Block
from donkey.formats.shapes import NOT_FINITE, Shape

BARE_VALUE = "|".join(("-?[0-9][-+.0-9eE]*", "true", "false", *NOT_FINITE))


class Parser:
    def __init__(self, shape: Shape, *, strict: bool) -> None:
        """If `strict`, broken syntax in a document is an error: its records may be miscut."""
        self.schema = shape.schema()
        self._shape = shape
        self._strict = strict
        self._proof = Proof.of(shape)
        self.width = sum(1 for _ in places(shape))
        self.narrow(frozenset(self.schema.names))

    def narrow(self, wanted: Names) -> None:
        fields = self._shape.fields or {}
        columns = [column for column in self.schema if column.name in wanted]
        self._json = [column.name for column in columns if column.json]
        self._carriers = {
            c.name: pl.String() if c.json else carrier(fields[c.name]) for c in columns
        }
        self._record = pl.Struct(self._carriers)
        self._recast = [c for c in columns if c.dtype != self._carriers[c.name]]
        self._quoted = self._keys_to_quote([column.name for column in self._recast])
        self._json_is_quick = self._can_quote_whole(self._json)

    def batch(self, block: Block, clean: bool) -> Batch:
        if self._json_is_quick and self._quoted is not None:
            with suppress(pl.exceptions.ComputeError):
                if clean and not self._quoted and not self._json:
                    return Batch(self._rows(self._read(block)), positions(block.count), block)
                lines = block.split()
                return self._mended(block, self._with_quotes(lines), self._doubts(lines))
        return self._mended(block, block.split(), positions(block.count))

    def _mended(self, block: Block, lines: pl.Series, doubtful: pl.Series) -> Batch:
        rewritten: list[str | None] = []
        faults: dict[int, Fault] = {}
        originals = block.split().gather(doubtful) if len(doubtful) else ()
        for at, text in zip(doubtful, originals, strict=True):
            try:
                rewritten.append(self._rewritten(text) if text.strip(SPACE) else None)
            except BadRecord as bad:
                if self._strict and block.folded and bad.broken_at is not None:
                    raise block.error(at, bad.fault.reason, bad.broken_at) from None
                rewritten.append(None)
                faults[at] = bad.fault
        lines = lines.scatter(doubtful, pl.Series(rewritten, dtype=pl.String))
        ids = lines.is_not_null().arg_true().cast(pl.Int64)
        batch = Batch(self._rows(self._decoded(lines.drop_nulls())), ids, block)
        if faults:
            batch.record(pl.Series(list(faults)), list(faults.values()))
        batch.ledger.skipped = block.count - len(ids) - len(faults)
        return batch

    def _rewritten(self, text: str) -> str:
        record = record_of(text)
        for name in self._json:
            if record.get(name) is not None:
                record[name] = as_json(record[name])
        return carried(record, self._record)

    def _read(self, block: Block) -> pl.DataFrame:
        # Of Polars' two parsers, one is the quicker on flat records and the other on nested ones.
        if not self._carriers or any(dtype.is_nested() for dtype in self._carriers.values()):
            return self._decoded(block.split())
        return pl.read_ndjson(block.data, schema=self._carriers)

    def _decoded(self, lines: pl.Series) -> pl.DataFrame:
        dtype = self._record if self._carriers else pl.Struct({"": pl.Null})
        fields = fields_in(lines.str.json_decode(dtype))
        return pl.DataFrame(
            {f.name: values for f, values in zip(dtype.fields, fields, strict=True)}
        )

    def _rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        count = rows.height
        read = {name: rows[name] for name in self._carriers}
        read |= {column.name: read[column.name].cast(column.dtype) for column in self._recast}
        columns = {
            c.name: read[c.name] if c.name in read else pl.Series(dtype=c.dtype).clear(count)
            for c in self.schema
        }
        return pl.DataFrame(columns, height=count)

    def _keys_to_quote(self, recast: list[str]) -> set[str] | None:
        """The keys whose numbers must travel as text; None if a pattern can't pick them out."""
        fields = self._shape.fields or {}
        keys = {
            key
            for name in recast
            for key, shape in places(fields[name], name)
            if shape.digits and carrier(shape) == pl.String
        }
        namesakes = (shape for key, shape in places(self._shape) if key in keys)
        plain_words = all(map(_starts_as_a_word, keys))
        return keys if plain_words and all(carrier(s) == pl.String for s in namesakes) else None

    def _can_quote_whole(self, names: list[str]) -> bool:
        """Whether a pattern can make a string of these `json` columns' values, and of no others."""
        fields = self._shape.fields or {}
        uses = Counter(key for key, _ in places(self._shape))
        return all(fields[n].scalar and uses[n] == 1 and _starts_as_a_word(n) for n in names)

    def _doubts(self, lines: pl.Series) -> pl.Series:
        doubts = self._proof.doubts(lines)
        if not self._json:
            return doubts
        hard = "|".join((r'"[^"\\]*\\', *NOT_FINITE))
        unquotable = lines.str.contains(f"{_key(self._json)}(?:{hard})").arg_true()
        return pl.concat([doubts, unquotable]).unique().sort()

    def _with_quotes(self, lines: pl.Series) -> pl.Series:
        if self._json:
            lines = lines.str.replace_all(rf'({_key(self._json)})"([^"]*)"', r'${1}"\"${2}\""')
        if keys := [*(self._quoted or ()), *self._json]:
            lines = lines.str.replace_all(f"({_key(keys)})({BARE_VALUE})", '${1}"${2}"')
        return lines


def _key(names: list[str]) -> str:
    """A pattern for any of these keys, up to its value."""
    return rf"[{{,]{GAP}{key_pattern(*names)}{GAP}:{GAP}"


def _starts_as_a_word(key: str) -> bool:
    """Another might be taken for what follows the end of a string."""
    return key[:1].isalnum() or key[:1] == "_"
