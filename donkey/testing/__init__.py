"""The contract that every part keeps, as test classes to inherit under pytest."""

from donkey.testing.garglers import GarglerContract
from donkey.testing.samples import FrameSlurper, RowsSpitter
from donkey.testing.slurpers import SlurperContract
from donkey.testing.spitters import SpitterContract

__all__ = ["FrameSlurper", "GarglerContract", "RowsSpitter", "SlurperContract", "SpitterContract"]
