"""Keys and a Wirer become a Job."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from donkey.cache.service import Cache
from donkey.config.filling import Config
from donkey.config.importing import imported
from donkey.config.keys import Keys
from donkey.core.commit import Commit
from donkey.core.errors import ConfigError
from donkey.core.extras import needing
from donkey.core.report import Report
from donkey.core.services import Cleanup, Progress
from donkey.jobs.cluster.connection import Cluster
from donkey.jobs.job import Job, UnitOfWork
from donkey.jobs.signals import Stop
from donkey.launch import picking
from donkey.launch.dna import joined
from donkey.launch.slots import SLOTS, Slots
from donkey.rejects import Rejects

METHODS = {"slurper": ("open",), "gargler": ("bind", "transform"), "spitter": ("open",)}


@dataclass
class Assembly:
    """The innermost delegate of the Job's Dna. Each Job is built anew."""

    wirer: type[Any] | None = None
    replaced: Mapping[str, Any] = field(default_factory=dict)
    dry_run: bool = False
    on_start: Callable[[UnitOfWork], None] | None = None
    stop: Stop = field(default_factory=Stop)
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
        work = UnitOfWork(
            keys=keys,
            commit=job.commit,
            progress=job.progress,
            rejects=job.rejects,
            report=job.report,
            stop=self.stop,
        )
        if self.on_start:
            self.on_start(work)
        with work.committing():
            job.run()
        return job.report

    def job(self, keys: Keys) -> Job:
        config = self._config(keys)
        slots = self._slots(config)
        parts = {role: joined(slots[role](), config) for role in METHODS}
        self._linked(slots, config)  # So that the links' keys are known, and checked.
        rejects = config.service(Rejects)
        cluster = config.fill(Cluster, "cluster") if keys.under("cluster") else None
        config.check()
        _check_roles(parts)
        garglers = [_as_gargler(part) for part in parts["gargler"]]
        job = Job(
            slurper=parts["slurper"][0],
            garglers=garglers,
            spitters=parts["spitter"],
            keys=keys,
            rejects=rejects,
            cleanup=config.service(Cleanup),
            commit=config.service(Commit),
            progress=config.service(Progress),
            report=config.service(Report),
        )
        # A container outlives its use, until it is collected. It must not keep the parts alive.
        recipes, config.recipes = config.recipes, {}
        if not cluster:
            return job
        with needing("cluster"):
            from donkey.jobs.cluster.slurper import spread
        return spread(job, cluster, keys, recipes, config.service(Cache))

    def _config(self, keys: Keys) -> Config:
        services: dict[type, Any] = {Stop: self.stop}

        def service(kind: type) -> Any:
            if kind not in services:
                services[kind] = config.fill(kind, kind.__name__.lower()) or kind()
            return services[kind]

        config = Config(keys, service, self.dry_run, picking.slurper)
        services[Report] = Report()
        services[Progress] = Progress(cut_short="incremental.column" in keys)
        service(Cache)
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
