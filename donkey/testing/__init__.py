"""The contract that every Slurper and Spitter keeps, as test classes to inherit under pytest."""

from donkey.testing.samples import FrameSlurper, RowsSpitter
from donkey.testing.slurpers import SlurperContract
from donkey.testing.spitters import SpitterContract

__all__ = ["FrameSlurper", "RowsSpitter", "SlurperContract", "SpitterContract"]
