"""Small parts for tests of the framework."""

from dataclasses import dataclass, field


@dataclass
class Recorder:
    """A Spitter and its Writer, which notes what it is asked to do."""

    fail_at: str = ""
    rows: list = field(default_factory=list)
    calls: list = field(default_factory=list)

    def open(self, schema):
        self.schema = schema
        return self

    def write(self, batch):
        self._note("write")
        self.rows += batch.rows.to_dicts()

    def prepare(self):
        self._note("prepare")

    def commit(self):
        self._note("commit")

    def abort(self):
        self._note("abort")

    def _note(self, call):
        self.calls.append(call)
        if call == self.fail_at:
            raise RuntimeError(f"{call} broke")
