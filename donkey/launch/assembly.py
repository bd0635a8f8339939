"""Keys and a Wirer become Jobs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from donkey.config.filling import Config, PendingLink
from donkey.config.importing import UserModules
from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, needing
from donkey.core.report import Report
from donkey.jobs.cluster.connection import Cluster
from donkey.jobs.job import Job, UnitOfWork
from donkey.jobs.link import Jobs, S
from donkey.jobs.signals import Stop
from donkey.launch import picking
from donkey.launch.adapters import as_delegate, as_gargler, as_slurper, as_spitter, sample_keys
from donkey.launch.plain_values import wrap_rows
from donkey.launch.wirer import Wirer
from donkey.launch.wiring import Wiring

# Known even where nothing reads them: a Wirer may choose the parts, and no step need the cache.
GENERAL_KEYS = ("wirer", "garglers", "spitters", "cache.dirname")


class Assembly(Jobs):
    """Builds one launch's Dna, of which it is the innermost delegate, and then each Job."""

    def __init__(
        self,
        wirer: Any = None,
        overrides: Mapping[str, Any] | None = None,
        *,
        dry_run: bool = False,
        on_start: Callable[[UnitOfWork], None] | None = None,
    ) -> None:
        self._wirer, self._overrides = wirer, overrides or {}
        self._dry_run, self._on_start = dry_run, on_start
        self._modules = UserModules()
        self._exits = ExitStack()
        self._exits.callback(self._modules.close)
        self.stop = Stop()
        self._launch_keys = set(GENERAL_KEYS)
        """The keys that are read outside any one Job, such as those of the links."""
        self._checked: dict[int, tuple[Job, Config]] = {}
        """By the `id` of their keys, the Jobs that were built as a check, and have yet to run."""
        self._unchecked_links: list[Any] = []
        """Those inside a link that checks its Jobs itself."""
        self._shared: Config | None = None
        """That of the commit which a link holds open."""

    def close(self) -> None:
        """Shut down the Wirer's Resources, and forget the user's modules."""
        self._exits.close()

    def open(self, keys: Keys) -> Keys:
        """Make the container. Returns the keys, with those that the database slots stand for."""
        config = Config(keys, modules=self._modules)
        named = config.get("wirer")
        wirer = self._wirer or (self._modules.load(named, keys.folders) if named else Wirer)
        self._wiring = Wiring(wirer, self._overrides)
        self._exits.enter_context(self._wiring.closing_resources())
        with self._wiring.building(config := self._config(keys)):
            self.stop = self._wiring.service(config, Stop)
            for prefix in ("input", "output"):
                if (database := self._wiring.provide(f"{prefix}_db")) is not None:
                    keys = keys.with_database(f"{prefix}.db", database)
        self._launch_keys |= config.known
        return keys

    def dna(self, keys: Keys) -> Any:
        """The outermost link, once the whole job has been checked."""
        links, config = self._build_links(keys)
        for at, link in enumerate(links, 1):
            if (sampled := sample_keys(link, keys)) is None:
                self._unchecked_links = links[at:]
                replace(config, keys=replace(keys, optional=frozenset(keys))).check()
                return links[0]
            keys = sampled
        self._check(self._config(keys, config.faults))
        return links[0] if links else self

    def check(self, keys: Keys) -> Job:
        for link in self._unchecked_links:
            keys = sample_keys(link, keys) or keys
        return self._check(self._config(keys))

    def refuse_unread_keys(self) -> None:
        configs = [config for _, config in self._checked.values()]
        known = frozenset[str]().union(*(config.known for config in configs))
        for config in configs:
            if not known.issuperset(config.keys.optional):
                replace(config, keys=replace(config.keys, optional=known)).check()

    def service(self, kind: type[S]) -> S:
        with self._wiring.building(config := self._shared or self._config(Keys())):
            return config.service(kind)

    def job(self, keys: Keys) -> Job:
        """The Job alone, for a look at its parts. Its links are checked, but not run."""
        _, config = self._build_links(keys)
        return self._build_job(self._config(keys, config.faults))

    def run(self, keys: Keys) -> Report:
        self.stop.deliver_interrupt()
        if checked := self._checked.pop(id(keys), None):
            job, config = checked
        else:
            try:
                job = self._build_job(config := self._config(keys))
            except ConfigError as error:
                # The keys passed at the start, so a watched file of another format is at fault.
                error.caused_by_input = True
                raise
        if self._shared is not None:
            return job.run(alone=False)
        with self._committing(config) as report:
            if job.redaction.is_on:
                from donkey.jobs.tables.plan import plan_job

                plan_job(job)
            job.run()
        return report

    @contextmanager
    def one_commit(self, keys: Keys) -> Iterator[Report]:
        config = self._config(keys)
        with self._committing(config) as report:
            self._shared = config
            self._checked.clear()  # They have the services of another commit.
            self._launch_keys |= config.known
            try:
                yield report
            finally:
                self._shared = None
                self._checked.clear()

    def _check(self, config: Config) -> Job:
        job = self._build_job(config)
        self._checked[id(config.keys)] = job, config
        return job

    @contextmanager
    def _committing(self, config: Config) -> Iterator[Report]:
        with self._wiring.building(config):
            work: UnitOfWork = config.inject(UnitOfWork)
        if self._on_start:
            self._on_start(work)
        with work.committing():
            yield work.report

    def _config(self, keys: Keys, faults: list[ConfigError] | None = None) -> Config:
        return Config(
            keys,
            dry_run=self._dry_run,
            modules=self._modules,
            pick_slurper=picking.pick_slurper,
            wrap_rows=wrap_rows,
            find_service=self._find_service,
            services=self._shared.services if self._shared else {},
            known=set(self._launch_keys),
            faults=faults or [],
        )

    def _find_service(self, config: Config, kind: type) -> Any:
        own: dict[type, Any] = {Jobs: self, Stop: self.stop}
        return own.get(kind) or self._wiring.service(config, kind)

    def _build_links(self, keys: Keys) -> tuple[list[Any], Config]:
        """The links, outermost first."""
        links: list[Any] = [self]
        with self._wiring.building(config := self._config(keys)):
            for link in reversed(self._wiring.slot("dna")):
                if not isinstance(link, PendingLink):
                    name = type(link).__name__
                    raise ConfigError(f"{name} is in the dna, so it needs a delegate")
                # A faulty link is left out, so that the rest of the job can still be checked.
                if (joined := link.around(links[0])) is not None:
                    links.insert(0, joined)
        self._launch_keys = config.known
        return links[:-1], config

    def _build_job(self, config: Config) -> Job:
        keys = config.keys
        with self._wiring.building(config):
            found = self._build_slot("slurper", config)
            slurpers = [as_slurper(part, config) for part in found]
            garglers = self._build_slot("gargler", config)
            spitters = self._build_slot("spitter", config)
            cluster = config.fill(Cluster, "cluster") if keys.under("cluster") else None
            job: Job = config.inject(
                Job,
                slurper=next(iter(slurpers), None),
                garglers=[as_gargler(part, config) for part in garglers],
                spitters=[as_spitter(part) for part in spitters],
            )
            config.check()
            if len(slurpers) != 1 or not spitters:
                raise ConfigError("a job needs one slurper and at least one spitter")
            if not cluster:
                return job
            with needing("cluster"):
                from donkey.jobs.cluster.parent import distribute_job
            return distribute_job(job, cluster, config)

    def _build_slot(self, name: str, config: Config) -> list[Any]:
        """The slot's parts, each link wrapped around the part that follows it."""
        parts: list[Any] = []
        for part in reversed(self._wiring.slot(name)):
            if not isinstance(part, PendingLink):
                built = wrap_rows(config, part, "input") if name == "slurper" else part
                parts.insert(0, config.adopt(built))
            elif parts:
                inner = as_delegate(parts[0], part.kind) if name == "spitter" else parts[0]
                parts[0] = part.around(inner) or parts[0]
            elif not config.faults:
                link = part.kind.__name__
                raise ConfigError(f"{link} needs a delegate: put another part after it")
        return [part for part in parts if part is not None]
