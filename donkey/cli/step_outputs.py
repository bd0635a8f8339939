"""The Spitters of `donkey filter` and `donkey cache`."""

from dataclasses import dataclass, replace

from donkey.cache.service import Cache
from donkey.core.batch import Batch
from donkey.core.commit import Commit
from donkey.core.paths import display
from donkey.core.roles import EncodingWriter, Spitter, Writer
from donkey.core.schema import Schema
from donkey.spitters.csv import CsvSpitter


@dataclass(frozen=True, kw_only=True)
class SameDelimiter:
    """Gives a CSV output the delimiter that was found in the input."""

    delegate: Spitter

    def open(self, schema: Schema) -> Writer:
        output = self.delegate
        if isinstance(output, CsvSpitter) and "delimiter" in schema.notes:
            output = replace(output, delimiter=schema.notes["delimiter"])
        return output.open(schema)


@dataclass(frozen=True, kw_only=True)
class OnlyCache(Spitter):
    """The output of a job whose rows are wanted only for the cache."""

    cache: Cache
    commit: Commit

    def open(self, schema: Schema) -> Writer:
        self.commit.targets.append(display(self.cache.dirname))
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
