import shutil
from dataclasses import dataclass
from pathlib import Path

from donkey import Dna, Keys, Link, Lock, Report, Retry, Watcher, Wirer, wire


@dataclass(frozen=True)
class Deliver:
    """A link of Dna that stands in for whoever drops files into the folder."""

    source: Path
    inbox: Path
    delegate: Link

    def run(self, keys: Keys) -> Report:
        shutil.copytree(self.source, self.inbox, dirs_exist_ok=True)
        return self.delegate.run(keys)


class WatchToSqliteWirer(Wirer):
    dna = Dna(wire(Lock), wire(Deliver, "deliver"), wire(Watcher, "watch"), wire(Retry, "retry"))
