"""Donkey: slurp, gargle, spit.

Each name is imported when it is first used, so that `donkey --help` need not wait for Polars.
"""

from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from donkey.core.startup import roomy

__version__ = "0.2.0"
__all__ = [
    "Batch",
    "Column",
    "CommitError",
    "ConfigError",
    "DataError",
    "Dna",
    "DonkeyError",
    "Fault",
    "Gargler",
    "Keys",
    "Link",
    "PassingError",
    "Report",
    "Schema",
    "Slurper",
    "Source",
    "Specification",
    "Spitter",
    "Step",
    "Transformer",
    "Trebuchet",
    "Wirer",
    "Writer",
    "strand",
    "wire",
]

if TYPE_CHECKING:
    from donkey.config.keys import Keys
    from donkey.core.batch import Batch, Fault
    from donkey.core.errors import CommitError, ConfigError, DataError, DonkeyError, PassingError
    from donkey.core.report import Report
    from donkey.core.roles import Gargler, Slurper, Source, Spitter, Step, Transformer, Writer
    from donkey.core.schema import Column, Schema
    from donkey.jobs.link import Link
    from donkey.launch.specification import Specification
    from donkey.launch.trebuchet import Trebuchet
    from donkey.launch.wirer import Dna, Wirer, strand, wire

_HOMES = (
    "core.errors",
    "core.report",
    "core.schema",
    "core.batch",
    "core.roles",
    "config.keys",
    "jobs.link",
    "launch.specification",
    "launch.trebuchet",
    "launch.wirer",
)


@roomy
def __getattr__(name: str) -> Any:
    """A name of the framework, or the class of any built-in part or link."""
    if name in __all__:
        modules = (import_module(f"donkey.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    if name[0].isupper():
        from donkey.launch.links import LINKS
        from donkey.launch.registry import BUILT_IN

        parts = [path for paths in BUILT_IN.values() for path in paths.values()]
        for path in (*parts, *(path for _, path, _ in LINKS)):
            if path.endswith(f":{name}"):
                return resolve_name(path)
    raise AttributeError(f"module 'donkey' has no attribute {name!r}")
