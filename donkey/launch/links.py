"""The links of Dna that a job's keys ask for."""

from typing import Any

from donkey.config.filling import Config


def default_links(config: Config) -> list[Any]:
    return []
