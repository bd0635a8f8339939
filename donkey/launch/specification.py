"""The Specification: a job's keys and its Wirer."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from donkey.config.keys import Keys
from donkey.config.loading import from_file, from_mapping
from donkey.core.errors import ConfigError

KeySource = str | PathLike[str] | Mapping[str, object]


class Specification:
    """Subclass it and set `config` and `wirer`, or pass them in.

    `config` is a job file, a mapping of keys, or a list of either in which later ones override
    earlier ones. Relative paths start at the subclass's own file or, if the config is passed in,
    at the working directory.
    """

    config: KeySource | Sequence[KeySource] = ()
    wirer: Any = None
    """A subclass of Wirer, or an instance of one.

    Default: the one that the key `wirer` names, else one that follows the keys.
    """

    def __init__(
        self, config: KeySource | Sequence[KeySource] | None = None, wirer: Any = None
    ) -> None:
        if config is not None:
            self.config = config
        if wirer is not None:
            self.wirer = wirer

    def keys(self) -> Keys:
        folder, keys = self._folder(), Keys()
        several = isinstance(self.config, Sequence) and not isinstance(self.config, str)
        sources: Any = self.config if several else [self.config]
        for source in sources:
            if isinstance(source, Keys):
                later = source
            elif isinstance(source, Mapping):
                later = replace(from_mapping(source, folder), name=self._name())
            elif isinstance(source, str | PathLike):
                later = from_file(folder / source)
            else:
                raise ConfigError(
                    f"a Specification's config can't be of type {type(source).__name__}",
                    "Give a job file's path, a mapping of keys, or a list of those.",
                )
            keys = keys.overridden_by(later)
        return keys

    def _folder(self) -> Path:
        owner = next(cls for cls in type(self).__mro__ if "config" in vars(cls))
        file = getattr(sys.modules.get(owner.__module__), "__file__", None)
        passed_in = "config" in vars(self) or owner is Specification
        return Path(file).absolute().parent if file and not passed_in else Path.cwd()

    def _name(self) -> str:
        return type(self).__name__.removesuffix("Specification").lower() or "donkey"
