"""The `flatten` step: nested columns become flat ones, and lists become rows."""

from donkey.garglers.flatten.gargler import FlattenGargler

__all__ = ["FlattenGargler"]
