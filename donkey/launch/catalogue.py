"""Every installed part and link, for `donkey parts` and the reference."""

from dataclasses import dataclass
from pkgutil import resolve_name

from donkey.config.describing import Key, keys_of, summary_of
from donkey.core.errors import ConfigError
from donkey.launch import registry
from donkey.launch.links import LINKS

PREFIXES = {"slurper": "input", "spitter": "output"}
SETTINGS = {
    "rejects": "donkey.rejects:Rejects",
    "cluster": "donkey.jobs.cluster.connection:Cluster",
}


@dataclass(frozen=True)
class Entry:
    role: str
    name: str
    prefix: str
    path: str

    def summary(self) -> str:
        try:
            return summary_of(resolve_name(self.path))
        except ConfigError as missing_extra:
            return f"Not installed. {missing_extra.args[-1]}"

    def keys_taken(self) -> list[Key]:
        return list(keys_of(resolve_name(self.path)))


def catalogue() -> list[Entry]:
    entries = [
        Entry(role, name, PREFIXES.get(role, name), path)
        for role in registry.BUILT_IN
        for name, path in registry.installed(role).items()
    ]
    entries += [
        Entry("link", path.split(":")[1].lower(), prefix, path) for prefix, path, _ in LINKS
    ]
    return entries + [Entry("setting", name, name, path) for name, path in SETTINGS.items()]
