"""Donkey: slurp, gargle, spit.

Each name is imported when it is first used, so that `donkey --help` need not wait for Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_MODULES = {
    "Specification": "launch.specification",
    "Trebuchet": "launch.trebuchet",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"donkey.{_MODULES[name]}"), name)
