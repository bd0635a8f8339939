"""Donkey: slurp, gargle, spit.

Each name is imported when it is first used, so that `donkey --help` need not wait for Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from donkey.config.keys import Keys as Keys
    from donkey.core.batch import Batch as Batch
    from donkey.core.batch import Fault as Fault
    from donkey.core.errors import CommitError as CommitError
    from donkey.core.errors import ConfigError as ConfigError
    from donkey.core.errors import DataError as DataError
    from donkey.core.errors import DonkeyError as DonkeyError
    from donkey.core.errors import PassingError as PassingError
    from donkey.core.report import Report as Report
    from donkey.core.roles import Source as Source
    from donkey.core.roles import Step as Step
    from donkey.core.schema import Column as Column
    from donkey.core.schema import Schema as Schema
    from donkey.launch.specification import Specification as Specification
    from donkey.launch.trebuchet import Trebuchet as Trebuchet
    from donkey.launch.wirer import Dna as Dna
    from donkey.launch.wirer import Wirer as Wirer
    from donkey.launch.wirer import strand as strand
    from donkey.launch.wirer import wire as wire

_FRAMEWORK = {
    "config.keys": "Keys",
    "core.batch": "Batch Fault",
    "core.errors": "CommitError ConfigError DataError DonkeyError PassingError",
    "core.report": "Report",
    "core.roles": "Gargler Slurper Source Spitter Step Transformer Writer",
    "core.run": "Run",
    "core.schema": "Column Schema",
    "jobs.incremental": "Incremental",
    "jobs.link": "Link",
    "jobs.lock": "Lock",
    "jobs.poller": "Poller",
    "jobs.retry": "Retry",
    "jobs.watcher": "Watcher",
    "launch.specification": "Specification",
    "launch.trebuchet": "Trebuchet",
    "launch.wirer": "Dna Wirer strand wire",
}


def __getattr__(name: str) -> Any:
    from donkey.launch.registry import BUILT_IN

    modules = {n: f"donkey.{module}" for module, names in _FRAMEWORK.items() for n in names.split()}
    for parts in BUILT_IN.values():
        modules |= {cls: module for module, cls in (path.split(":") for path in parts.values())}
    if name not in modules:
        raise AttributeError(f"module 'donkey' has no attribute {name!r}")
    return getattr(import_module(modules[name]), name)
