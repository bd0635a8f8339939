"""Keys and a Wirer become a Job."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from donkey.config.filling import Config
from donkey.config.importing import imported
from donkey.config.keys import Keys
from donkey.core.errors import ConfigError
from donkey.core.extras import needing
from donkey.core.report import Report
from donkey.core.run import Run
from donkey.jobs.cluster.connection import Cluster
from donkey.jobs.job import Job
from donkey.jobs.rejects import Rejects
from donkey.launch import picking
from donkey.launch.dna import joined
from donkey.launch.slots import SLOTS, Slots

METHODS = {"slurper": ("open",), "gargler": ("bind", "transform"), "spitter": ("open",)}


@dataclass
class Assembly:
    """The innermost delegate of the Job's Dna. Each Job is built anew."""

    wirer: type[Any] | None = None
    replaced: Mapping[str, Any] = field(default_factory=dict)
    dry_run: bool = False
    on_start: Callable[[Run], None] | None = None
    _checked: tuple[Keys, Job] | None = None
    """The Job that `dna` built to check it, kept so that its parts are not built twice."""

    def dna(self, keys: Keys) -> Any:
        """The outermost link, once the whole job has been checked."""
        config = self._config(keys)
        outermost = link = self._linked(self._slots(config), config)
        while link is not self and link is not None:
            keys = link.sample(keys) if hasattr(link, "sample") else keys
            link = getattr(link, "delegate", None)
        self._checked = keys, self.job(keys)
        return outermost

    def run(self, keys: Keys) -> Report:
        checked, self._checked = self._checked, None
        try:
            job = checked[1] if checked and checked[0] is keys else self.job(keys)
        except ConfigError as error:
            # The keys passed at the start, so a watched file of another format is at fault.
            error.blames_input = True
            raise
        if self.on_start:
            self.on_start(job.state)
        return job.run()

    def job(self, keys: Keys) -> Job:
        config = self._config(keys)
        slots = self._slots(config)
        parts = {role: joined(slots[role](), config) for role in METHODS}
        self._linked(slots, config)  # So that the links' keys are known, and checked.
        rejects = config.fill(Rejects, "rejects")
        cluster = config.fill(Cluster, "cluster") if keys.under("cluster") else None
        config.check()
        _check_roles(parts)
        garglers = [_as_gargler(part) for part in parts["gargler"]]
        job = Job(parts["slurper"][0], garglers, parts["spitter"], rejects, config.run)
        # A container outlives its use, until it is collected. It must not keep the parts alive.
        recipes, config.recipes = config.recipes, {}
        if not cluster:
            return job
        with needing("cluster"):
            from donkey.jobs.cluster.slurper import spread
        return spread(job, cluster, keys, recipes)

    def _config(self, keys: Keys) -> Config:
        config = Config(keys, Run(keys.name, self.dry_run, claim=keys.claim), picking.slurper)
        config.run.cache_folder = config.get("cache.dirname", Path, config.run.cache_folder)
        config.run.secrets = keys.secrets()
        config.run.cut_short = "incremental.column" in keys
        # A Wirer that chooses a slot overrides these two.
        for key in ("garglers", "spitters"):
            config.get(key)
        return config

    def _slots(self, config: Config) -> Slots:
        named = config.get("wirer")
        if not (self.wirer or named or self.replaced or "donkey.launch.wirer" in sys.modules):
            # Nobody has chosen or overridden a slot, so dependency-injector need not be imported.
            return {slot: partial(pick, config) for slot, pick in SLOTS.items()}
        from donkey.launch.wirer import Wirer, slots_of

        wirer = self.wirer or (imported(named, config.keys.folders) if named else Wirer)
        if not (isinstance(wirer, type) and issubclass(wirer, Wirer)):
            raise ConfigError(f"wirer: {self.wirer or named} is not a subclass of donkey.Wirer")
        return slots_of(wirer, self.replaced, config)

    def _linked(self, slots: Slots, config: Config) -> Any:
        outermost, *others = joined([slots["dna"](), self], config)
        if others:
            raise ConfigError(f"{type(outermost).__name__} is in the dna, so it needs a delegate")
        return outermost


def _check_roles(parts: Mapping[str, list[Any]]) -> None:
    for role, methods in METHODS.items():
        for part in parts[role]:
            if not any(hasattr(part, method) for method in methods):
                wanted = " or ".join(methods)
                raise ConfigError(f"{type(part).__name__} is no {role}: it has no {wanted}()")
    if len(parts["slurper"]) != 1 or not parts["spitter"]:
        raise ConfigError("a job needs one slurper and at least one spitter")


def _as_gargler(part: Any) -> Any:
    if hasattr(part, "bind"):
        return part
    from donkey.garglers.transformer import TransformerGargler

    return TransformerGargler(part)
