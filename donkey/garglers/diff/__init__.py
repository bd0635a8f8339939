"""The `diff` step: what changed between an older source and the job's rows."""

from donkey.garglers.diff.gargler import DiffGargler

__all__ = ["DiffGargler"]
