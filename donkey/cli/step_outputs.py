"""The Spitters of `donkey filter` and `donkey cache`."""

from dataclasses import dataclass, replace

from donkey.core.batch import Batch
from donkey.core.paths import display
from donkey.core.roles import EncodingWriter, Spitter, Writer
from donkey.core.run import Run
from donkey.core.schema import Schema
from donkey.spitters.csv import CsvSpitter


@dataclass(frozen=True, kw_only=True)
class SameDelimiter:
    """Gives a CSV output the delimiter that was found in the input."""

    delegate: Spitter

    def open(self, schema: Schema) -> Writer:
        output = self.delegate
        if isinstance(output, CsvSpitter) and "delimiter" in schema.notes:
            output.run.outputs.remove(output.path)  # Its copy claims the file.
            output = replace(output, delimiter=schema.notes["delimiter"])
        return output.open(schema)


@dataclass(frozen=True, kw_only=True)
class OnlyCache:
    """The output of a job whose rows are wanted only for the cache."""

    run: Run

    def open(self, schema: Schema) -> Writer:
        self.run.targets.append(display(self.run.cache_folder))
        return Nowhere()


class Nowhere(EncodingWriter):
    needs = frozenset()

    def put(self, encoded: Batch) -> None:
        """The cache step has stored the rows, and it commits them."""

    def prepare(self) -> None:
        pass

    def commit(self) -> None:
        pass

    def abort(self) -> None:
        pass
