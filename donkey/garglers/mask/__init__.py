"""Replaces personal values with made-up ones."""

from donkey.garglers.mask.gargler import MaskGargler

__all__ = ["MaskGargler"]
