"""A job's four slots, and what fills each from the keys unless a Wirer chooses otherwise."""

from collections.abc import Callable, Mapping
from typing import Any

from donkey.config.filling import Config
from donkey.launch import picking
from donkey.launch.links import default_links

SLOTS: Mapping[str, Callable[[Config], Any]] = {
    "slurper": picking.slurper,
    "gargler": picking.garglers,
    "spitter": picking.spitters,
    "dna": default_links,
}
Slots = Mapping[str, Callable[[], Any]]
"""For each slot, what builds its strand."""
