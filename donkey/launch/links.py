"""The links of Dna that a job's keys ask for, outermost first."""

from pkgutil import resolve_name
from typing import Any

from donkey.config.filling import Config
from donkey.launch.dna import filled

# A link's prefix, its class, and the starts of the keys that call for it.
LINKS = (
    ("lock", "donkey.jobs.lock:Lock", ("lock.", "watch.dirname", "incremental.")),
    ("watch", "donkey.jobs.poller:Poller", ("watch.interval",)),
    ("watch", "donkey.jobs.watcher:Watcher", ("watch.dirname", "watch.pattern")),
    ("retry", "donkey.jobs.retry:Retry", ("retry.",)),
    ("incremental", "donkey.jobs.incremental:Incremental", ("incremental.",)),
)


def default_links(config: Config) -> list[Any]:
    return [
        filled(config, resolve_name(link), prefix)
        for prefix, link, starts in LINKS
        if any(key.startswith(starts) for key in config.keys)
    ]
