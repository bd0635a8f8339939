"""The `cache` step: keeps entries on disk, for later rows, later steps and later runs."""

from donkey.garglers.cache.gargler import CacheGargler

__all__ = ["CacheGargler"]
