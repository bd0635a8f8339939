"""A file for each value: `output.filename=out/@REGION@.csv`."""

import os
import unicodedata
from abc import abstractmethod
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import CommitError, ConfigError, DataError, DonkeyError
from donkey.core.paths import RemotePath, display
from donkey.core.pool import map_in_order
from donkey.core.roles import EncodingWriter, Spitter, Writer
from donkey.core.schema import Column, Schema, drop_name
from donkey.core.sizing import bytes_in
from donkey.files.names import compression, extension, numbered_names
from donkey.files.services import OutputFiles
from donkey.files.spooling import ObjectSpool, Span
from donkey.files.staging import DirectFile
from donkey.places.names import pick_file_stem
from donkey.spitters.base import FileOutput
from donkey.templates.tokens import Parts, Token, parse_tokens, tokens_in
from donkey.types import Conversion

Values = tuple[str | None, ...]
"""The text of each token, for one row."""

MOST_PARTS = 10_000
MOST_OPEN_FILES = 128
# Each write has a cost that the few rows of one value in one batch would not repay.
WAITING_BYTES = 32 << 20
LONGEST_VALUE_BYTES = 200


def open_writer(spitter: Spitter, schema: Schema) -> Writer:
    if isinstance(spitter, FileOutput) and spitter.name_template:
        return FilesWriter(spitter, schema)
    return spitter.open(schema)


def spell_value(value: str | None) -> str:
    return "null" if value is None else value or "empty"


class SplitWriter(EncodingWriter):
    """Hands each row to the Writer of its values: that of a file, or of a sheet.

    The first `most_open` are written as rows come. The rows of the others wait on disk, and are
    written one after another at the end.
    """

    def __init__(self, model: Writer, template: Parts, key: str, most_open: int = 0) -> None:
        """`model` is a Writer like the others, which encodes for them all and keeps nothing."""
        self._model, self._key, self._most_open = model, key, most_open
        self._encoder = encoder = self._require_encoding(model, key)
        columns = dict.fromkeys(token.column for token in tokens_in(template))
        self.columns = [column.name for column in columns]
        if not columns:
            raise ConfigError(f"{key}: no token in it names a column")
        self._spellings = [Conversion(c, Column(c.name), unquote=True) for c in columns]
        self._labels = [f"\0{key}\0{name}" for name in self.columns]
        self.pure = encoder.pure
        self.needs = None if encoder.needs is None else encoder.needs.union(self.columns)
        self._waiting: list[pl.DataFrame] = []
        self._waiting_bytes = 0
        self._open: dict[Values, Writer] = {}
        self._spool = ObjectSpool[pl.DataFrame]()
        self._spilled: dict[Values, list[Span]] = defaultdict(list)

    @abstractmethod
    def open_part(self, values: Values) -> Writer: ...

    def finish_part(self, values: Values, writer: Writer) -> None:
        writer.prepare()

    def encode(self, batch: Batch) -> Batch:
        encoded = self._encoder.encode(batch.renumber())
        kept = batch.take(encoded.ids) if len(encoded) < len(batch) else batch
        texts = (spell(drop_name(kept.rows[spell.source.name]))[0] for spell in self._spellings)
        # Categories are hashed here, on the pool, and then partition much faster than text.
        labels = (text.cast(pl.Categorical) for text in texts)
        return kept.with_rows(encoded.rows.hstack(list(map(pl.Series.alias, labels, self._labels))))

    def put(self, encoded: Batch) -> None:
        if self._waiting and self._waiting[0].schema != encoded.rows.schema:
            self._distribute()
        self._waiting.append(encoded.rows)
        self._waiting_bytes += bytes_in(encoded)
        if self._waiting_bytes >= WAITING_BYTES:
            self._distribute()

    def prepare(self) -> None:
        self._distribute()
        for values in [*self._open, *self._spilled]:
            if values not in self._open:
                self._open[values] = self.open_part(values)
            for span in self._spilled.pop(values, ()):
                self._put_rows(values, self._spool.get(span))
            self.finish_part(values, self._open[values])
            del self._open[values]
        self._spool.close()
        self._model.abort()

    def abort(self) -> None:
        self._spool.close()
        for writer in (self._model, *self._open.values()):
            writer.abort()

    def _distribute(self) -> None:
        if not self._waiting:
            return
        rows, self._waiting, self._waiting_bytes = pl.concat(self._waiting), [], 0
        self._refuse_too_many(rows.select(self._labels).n_unique())
        parts = rows.partition_by(self._labels, include_key=False, as_dict=True)
        self._refuse_too_many(len({*self._open, *self._spilled, *parts}))
        for values, own in parts.items():
            if values not in self._open and len(self._open) < self._most_open:
                self._open[values] = self.open_part(values)
            if values not in self._open:
                self._spilled[values].append(self._spool.put(own))
        ready = [values for values in parts if values in self._open]
        # Polars writes so few rows on one core, so several files are written at once.
        run = map_in_order if self.pure else map
        list(run(lambda values: self._put_rows(values, parts[values]), ready))

    def _put_rows(self, values: Values, rows: pl.DataFrame) -> None:
        batch = Batch.of(rows, self._key)
        self._require_encoding(self._open[values], self._key).put(batch)
        if batch.ledger.bad:
            raise batch.ledger.bad[0].error()

    def _refuse_too_many(self, count: int) -> None:
        if count > MOST_PARTS:
            raise DataError(
                f"{self._key}: {', '.join(self.columns)} has over {MOST_PARTS:,} values,"
                " which is the most that an output is split into",
                "Split by a column with fewer values, which a map step can make.",
            )

    @staticmethod
    def _require_encoding(writer: Writer, key: str) -> EncodingWriter:
        if not isinstance(writer, EncodingWriter):
            raise ConfigError(f"{key}: this Spitter can't be split, since it has no FileWriter")
        return writer


class FilesWriter(SplitWriter):
    def __init__(self, output: FileOutput, schema: Schema) -> None:
        assert output.name_template
        self._output, self._schema, key = output, schema, f"{output.prefix}.filename"
        self._folder, text = output.name_template
        self._template = parse_tokens(text, schema, key)
        # A value must not choose the format.
        self._escapes_dots = "@" in (extension(Path(text)) or "@")
        self._stems: dict[str, dict[str | None, str]] = defaultdict(dict)
        self._taken_stems: dict[str, set[str]] = defaultdict(set)
        self._taken_paths: set[str] = set()
        self._outputs: dict[Values, FileOutput] = {}
        self._files: list[DirectFile] = []
        nowhere = OutputFiles(stores=output.output_files.stores, captured={})
        name = "".join(part if isinstance(part, str) else "x" for part in self._template)
        model = self._copy_output(self._folder / name, nowhere).open(schema)
        # A compressor, or a Parquet file's row group, takes megabytes while it is open.
        is_light = not (output.binary or compression(output.path))
        super().__init__(model, self._template, key, _most_open_files() if is_light else 0)

    def open_part(self, values: Values) -> Writer:
        path = self._pick_path(dict(zip(self.columns, values, strict=True)))
        self._outputs[values] = output = self._copy_output(path, self._output.output_files)
        return output.open(self._schema)

    def finish_part(self, values: Values, writer: Writer) -> None:
        """Only the file is kept, closed: thousands of Writers would fill the memory."""
        writer.prepare()
        if file := self._output.output_files.close(self._outputs.pop(values).path):
            self._files.append(file)

    def prepare(self) -> None:
        super().prepare()
        if not self._taken_paths:
            self._output.report.note(f"there are no rows, so {self._output.target} names no file")

    def commit(self) -> None:
        for done, file in enumerate(self._files):
            try:
                file.commit()
            except DonkeyError as error:
                if not done:
                    raise
                note = f"Already committed: {done:,} of {len(self._files):,} files."
                raise CommitError(*error.args, note) from error

    def _copy_output(self, path: Path | RemotePath, files: OutputFiles) -> FileOutput:
        return replace(
            self._output, filename=path, dirname=None, name=None, ext=None, output_files=files
        )

    def _pick_path(self, row: dict[str, str | None]) -> Path | RemotePath:
        """One that no other values have, even where a file system ignores letter case."""
        name = "".join(
            self._pick_stem(part.column.name, row) if isinstance(part, Token) else part
            for part in self._template
        )
        path = next(
            p for p in numbered_names(self._folder / name) if _fold(p) not in self._taken_paths
        )
        self._taken_paths.add(_fold(path))
        return path

    def _pick_stem(self, column: str, row: dict[str, str | None]) -> str:
        value, stems = row[column], self._stems[column]
        if value not in stems:
            stem = pick_file_stem(text := spell_value(value), self._taken_stems[column])
            if stem != pick_file_stem(text, set()):
                self._output.report.note(
                    f"values of {column} differ only in letter case, so some names have a % code"
                )
            stem = stem.replace(".", "%2E") if self._escapes_dots else stem
            stems[value] = stem.encode()[:LONGEST_VALUE_BYTES].decode(errors="ignore")
        return stems[value]


def _fold(path: Path | RemotePath) -> str:
    return unicodedata.normalize("NFC", display(path)).casefold()


def _most_open_files() -> int:
    allowed = os.sysconf("SC_OPEN_MAX") if os.name == "posix" else -1
    return min(MOST_OPEN_FILES, allowed // 2) if allowed > 0 else MOST_OPEN_FILES
