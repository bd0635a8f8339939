"""The Wirer: the container that says which parts and services a job is made of."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pkgutil import resolve_name
from threading import RLock
from typing import Any

from dependency_injector import containers, providers

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.services import Clock
from donkey.jobs.signals import Stop
from donkey.launch import picking
from donkey.launch.plain_values import fill_part, is_strand

Provider = providers.Provider[Any]
SLOTS = ("slurper", "gargler", "spitter", "dna")

# A provider takes no arguments from its caller's caller, so the job's keys wait for it here.
_building: ContextVar[Config] = ContextVar("building")


class _Built(providers.Callable[Any]):
    """A provider that reads the job's keys."""


def wire(part: Callable[..., Any], prefix: str = "", /, **given: Any) -> Provider:
    """A part whose fields are those `given`, and otherwise services and the keys under `prefix`."""
    if not callable(part):
        raise ConfigError(f"wire takes a class, and this {type(part).__name__} is already built")
    arguments = {name: _as_provider(value) for name, value in given.items()}
    return _Built(_build, fill_part, providers.Object(part), prefix, **arguments)


def strand(*parts: Any) -> Provider:
    """Parts in order: a chain of Garglers, or Spitters that are fed in one pass."""
    return providers.List(*(_as_strand(part) for part in parts if part is not None))


def Dna(*parts: Any) -> Provider:
    """A strand of one role, outermost first, in which each part has the next as its `delegate`."""
    return strand(*parts)


def _as_strand(part: Any) -> Provider:
    if isinstance(part, type):
        return wire(part)
    return strand(*part) if is_strand(part) else _as_provider(part)


def _as_provider(value: Any) -> Provider:
    """A container copies plain values, which an engine or a test's fake must be spared."""
    return value if isinstance(value, providers.Provider) else providers.Object(value)


def _plain(value: Any) -> Any:
    return value.provides if type(value) is providers.Object else value


def _provider_for(name: str, value: Any) -> Provider:
    return _as_strand(value) if name in SLOTS else _as_provider(value)


def _build(how: Callable[..., Any], /, *arguments: Any, **given: Any) -> Any:
    if config := _building.get(None):
        return how(config, *arguments, **given)
    # Someone calls the provider outside a launch, so there are no keys.
    built = how(config := Config(Keys()), *arguments, **given)
    config.check()
    return built


def _picked(pick: Callable[[Config], Any]) -> Provider:
    return _Built(_build, pick)


def _service(path: str, prefix: str | None = None) -> Provider:
    """One for each commit. Its class is imported when a part first asks for it."""
    return _Built(_build, lambda config: config.shared(resolve_name(path), prefix))


@dataclass
class _Users:
    """The launches that are using one container, which may be on several threads."""

    lock: RLock = field(default_factory=RLock)
    count: int = 0
    already_open: list[Provider] = field(default_factory=list)
    """The Resources that the container's owner opened, and so will close."""


class Wirer(containers.DeclarativeContainer):
    """Picks each part from the keys. Subclass it, and set the providers that you want to choose."""

    slurper = _picked(picking.slurper)
    gargler = _picked(picking.garglers)
    spitter = _picked(picking.spitters)
    dna = _picked(picking.links)
    input_db: Provider = providers.Object(None)
    output_db: Provider = providers.Object(None)

    cache = _service("donkey.cache.service:Cache", "cache")
    cleanup = _service("donkey.core.services:Cleanup")
    commit = _service("donkey.core.commit:Commit")
    databases = _service("donkey.sql.service:Databases")
    input_files = _service("donkey.files.services:InputFiles")
    output_files = _service("donkey.files.services:OutputFiles")
    progress = _service("donkey.core.services:Progress")
    rejects = _service("donkey.rejects:Rejects", "rejects")
    report = _service("donkey.core.report:Report")
    clock: Provider = providers.Factory(Clock)
    stop: Provider = providers.Factory(Stop)

    _users = providers.ThreadSafeSingleton(_Users)
    _superseded: providers.Dict = providers.Dict()
    """By name, the providers of base classes that it replaces, and to which others still refer."""

    def __init_subclass__(cls) -> None:
        older: dict[str, set[Provider]] = defaultdict(set)
        for base in cls.__mro__[1:]:
            if issubclass(base, Wirer):
                for name, provider in base.providers.items():
                    older[name] |= {provider, *base._superseded.kwargs.get(name, strand()).args}
        del older["_superseded"]
        for name in older:
            # A container passes over an attribute that is no provider.
            newest = _provider_for(name, getattr(cls, name))
            if built_on := older[name].intersection(newest.traverse()):
                older[name].add(newest)
                newest = _with_own_copies(newest, built_on)
            if newest is not cls.providers[name]:
                setattr(cls, name, newest)
        cls._superseded = providers.Dict()
        unnamed = set[Provider](strand(*cls.providers.values()).traverse()).difference(
            cls.providers.values()
        )
        cls._superseded.add_kwargs({n: strand(*gone & unnamed) for n, gone in older.items()})

    def __new__(cls, **overrides: Any) -> Any:
        container = super().__new__(cls)
        # A base class's providers refer to each other directly, so they would miss a replacement.
        for name, older in container._superseded.kwargs.items():
            for provider in older.args:
                provider.override(container.providers[name])
        assigned_later = {
            name: value
            for name in cls.providers
            if not isinstance(value := getattr(cls, name), providers.Provider)
        }
        for name, value in (assigned_later | overrides).items():
            getattr(container, name).override(_provider_for(name, value))
        return container


class Wiring:
    """One launch's use of a Wirer, or of an instance of one."""

    def __init__(self, wirer: Any, overrides: Mapping[str, Any]) -> None:
        kind = wirer.declarative_parent if isinstance(wirer, containers.DynamicContainer) else wirer
        if not (isinstance(kind, type) and issubclass(kind, Wirer)):
            raise ConfigError(f"wirer: {wirer} is not a subclass of donkey.Wirer")
        self._container = wirer() if wirer is kind else wirer
        self._users: _Users = self._container._users()
        names = [name for name in self._container.providers if not name.startswith("_")]
        if unknown := [name for name in overrides if name not in names]:
            raise ConfigError(
                f"there is no slot {unknown[0]}",
                did_you_mean(unknown[0], names) or f"{kind.__name__} has {', '.join(names)}.",
            )
        self._overrides = {name: _provider_for(name, value) for name, value in overrides.items()}
        self._used_by_slots: set[Provider] = set(
            strand(*map(self._container.providers.get, SLOTS)).traverse()
        )
        _refuse_misspelt_slots(kind)

    @contextmanager
    def resources_closed(self) -> Iterator[None]:
        """At the end, shut down the Resources that were opened inside."""
        users = self._users
        with users.lock:
            if not users.count:
                users.already_open = _open_resources(*self._container.providers.values())
            users.count += 1
        try:
            yield
        finally:
            with users.lock, ExitStack() as closing:
                users.count -= 1
                own = [] if users.count else self._container.providers.values()
                for resource in _open_resources(*own, *self._overrides.values()):
                    if resource not in users.already_open:
                        closing.callback(resource.shutdown)

    @contextmanager
    def building(self, config: Config) -> Iterator[None]:
        """Inside, the container has this launch's overrides, and its providers read `config`."""
        with self._users.lock, ExitStack() as undo:
            undo.callback(_building.reset, _building.set(config))
            for name, provider in self._overrides.items():
                undo.enter_context(self._container.providers[name].override(provider))
            options = self._container.providers.get("config")
            if isinstance(options, providers.Configuration):
                options.from_dict(_options_stated(options, config), required=False)
                undo.callback(options.reset_last_overriding)
            self._excuse_overridden(config)
            yield

    def provide(self, name: str) -> Any:
        return self._container.providers[name]()

    def slot(self, name: str) -> list[Any]:
        """The parts in a slot, in order."""
        value = self.provide(name)
        is_no_rows = name == "slurper" and is_strand(value) and not value
        return [value] if is_no_rows else list(_flatten(value))

    def service(self, config: Config, kind: type) -> Any:
        """The service from the provider that is named after its class."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.__name__).lower()
        if name not in config.services:
            config.services[name] = self._provided_service(name, kind)
        if config.services[name] is not None:
            return config.services[name]
        return Wirer.providers[name]() if name in Wirer.providers else config.shared(kind)

    def _excuse_overridden(self, config: Config) -> None:
        """The keys of a part that has been overridden are not unknown."""
        for provider in self._container.traverse():
            if live := provider.last_overriding:
                for each in {provider, *provider.traverse()} - {live, *live.traverse()}:
                    if isinstance(each, _Built):
                        with config.skipping():
                            _build(*(_plain(argument) for argument in each.args))

    def _provided_service(self, name: str, kind: type) -> Any:
        if (provider := self._container.providers.get(name)) is None:
            return None
        # A helper of the user's may happen to have a service's name.
        is_helper = provider in self._used_by_slots
        if is_helper and isinstance(provider, _Built):
            return None
        if isinstance(service := provider(), kind):
            return service
        if is_helper:
            return None
        raise ConfigError(
            f"the Wirer's {name} is a {type(service).__name__}, where parts need a {kind.__name__}",
            f"Subclass {kind.__name__}, or give the provider another name.",
        )


def _with_own_copies(provider: Provider, wanted: set[Provider]) -> Provider:
    """For a provider that is built on those that it replaces, so that it won't call itself."""
    reached: list[Provider] = list(provider.traverse())
    shared = {id(each): each for each in reached if wanted.isdisjoint([each, *each.traverse()])}
    copy: Provider = providers.deepcopy(provider, shared)
    return copy


def _flatten(value: Any) -> Iterator[Any]:
    """The parts in a slot's value, which `override` may have been given in any form."""
    if isinstance(value, type | providers.Provider):
        yield from _flatten(_as_strand(value)())
    elif is_strand(value):
        for item in value:
            yield from _flatten(item)
    elif value is not None:
        yield value


def _open_resources(*roots: Provider) -> list[Any]:
    """Each comes after those that it depends on."""
    resources = providers.List(*roots).traverse(types=[providers.Resource])
    opened = [resource for resource in resources if resource.initialized]
    return sorted(opened, key=lambda resource: len(list(resource.traverse())))


def _options_stated(options: providers.Configuration, config: Config) -> dict[str, Any]:
    """The keys that the Wirer's providers ask of its Configuration, nested as that wants them."""
    asked = {
        option.get_name().removeprefix(f"{options.get_name()}.")
        for option in options.traverse(types=[providers.ConfigurationOption])
    }
    leaves = tuple(f"{a}." for a in asked if not any(b.startswith(f"{a}.") for b in asked))
    nested: dict[str, Any] = {}
    for key in sorted(key for key in config.keys if f"{key}.".startswith(leaves)):
        *sections, last = key.split(".")
        section = nested
        for name in sections:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[last] = config.get(key)
    return nested


def _refuse_misspelt_slots(wirer: type[Wirer]) -> None:
    """Its part would be left out of the job, and nothing would show it."""
    users = [cls for cls in wirer.__mro__ if cls not in Wirer.__mro__]
    attributes = [pair for cls in users for pair in vars(cls).items()]
    reached: list[Any] = [*strand(*(v for name, v in attributes if name in SLOTS)).traverse()]
    used = list(map(_plain, reached))
    for name, value in attributes:
        near = did_you_mean(name.replace("transformer", "gargler"), SLOTS, cutoff=0.8)
        if near and name not in SLOTS and not any(value is each for each in used):
            raise ConfigError(f"{wirer.__name__}.{name} is no slot, and no slot uses it", near)
