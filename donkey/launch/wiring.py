"""One launch's use of a Wirer: its overrides, its services and the end of its Resources."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from dependency_injector import containers, providers

from donkey.config.filling import Config
from donkey.core.errors import ConfigError, did_you_mean
from donkey.launch.inheritance import Provider, list_superseded, reachable_from
from donkey.launch.plain_values import is_strand
from donkey.launch.wirer import (
    SLOTS,
    FromKeys,
    Usage,
    Wirer,
    as_strand,
    build,
    current_config,
    provider_for,
    strand,
)


class Wiring:
    """`wirer` is a subclass of Wirer, or an instance of one, which other launches may share."""

    def __init__(self, wirer: Any, overrides: Mapping[str, Any]) -> None:
        kind = wirer.declarative_parent if isinstance(wirer, containers.DynamicContainer) else wirer
        if not (isinstance(kind, type) and issubclass(kind, Wirer)):
            raise ConfigError(f"wirer: {wirer} is not a subclass of donkey.Wirer")
        self._container = wirer() if wirer is kind else wirer
        self._usage: Usage = self._container._usage()
        names = [name for name in self._container.providers if not name.startswith("_")]
        if unknown := [name for name in overrides if name not in names]:
            raise ConfigError(
                f"there is no slot {unknown[0]}",
                did_you_mean(unknown[0], names) or f"{kind.__name__} has {', '.join(names)}.",
            )
        self._overrides = {name: provider_for(name, value) for name, value in overrides.items()}
        self._overrides = _renew_dependents(self._container, overrides) | self._overrides
        slots = reachable_from(*(self._container.providers[name] for name in SLOTS))
        self._used_by_slots = {id(_unwrap_object(provider)) for provider in slots}
        _refuse_misspelt_slots(kind)

    @contextmanager
    def closing_resources(self) -> Iterator[None]:
        """At the end, shut down the Resources that were opened inside."""
        usage = self._usage
        with usage.lock:
            if not usage.count:
                usage.already_open = _list_open_resources(*self._container.providers.values())
            usage.count += 1
        try:
            yield
        finally:
            with usage.lock, ExitStack() as closing:
                usage.count -= 1
                own = [] if usage.count else self._container.providers.values()
                for resource in _list_open_resources(*own, *self._overrides.values()):
                    if resource not in usage.already_open:
                        closing.callback(resource.shutdown)

    @contextmanager
    def building(self, config: Config) -> Iterator[None]:
        """Inside, the container has this launch's overrides, and its providers read `config`."""
        with self._usage.lock, ExitStack() as undo:
            undo.callback(current_config.reset, current_config.set(config))
            for name, provider in self._overrides.items():
                undo.enter_context(self._container.providers[name].override(provider))
            options = self._container.providers.get("config")
            if isinstance(options, providers.Configuration):
                options.from_dict(_read_options(self._container, config), required=False)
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
            config.services[name] = self._provide_service(name, kind)
        if config.services[name] is not None:
            return config.services[name]
        return Wirer.providers[name]() if name in Wirer.providers else config.shared(kind)

    def _excuse_overridden(self, config: Config) -> None:
        """The keys of a part that has been overridden are not unknown."""
        for provider in self._container.traverse():
            if live := provider.last_overriding:
                for each in reachable_from(provider) - reachable_from(live):
                    if isinstance(each, FromKeys):
                        with config.skipping():
                            build(*map(_unwrap_object, each.args))

    def _provide_service(self, name: str, kind: type) -> Any:
        if (provider := self._container.providers.get(name)) is None:
            return None
        # A helper of the user's may happen to have a service's name.
        is_helper = id(_unwrap_object(provider)) in self._used_by_slots
        if is_helper and isinstance(provider, FromKeys):
            return None
        if isinstance(service := provider(), kind):
            return service
        if is_helper:
            return None
        raise ConfigError(
            f"the Wirer's {name} is a {type(service).__name__}, where parts need a {kind.__name__}",
            f"Subclass {kind.__name__}, or give the provider another name.",
        )


def _renew_dependents(container: Any, names: Iterable[str]) -> dict[str, Provider]:
    """A launch's own Singletons and Resources, for those that would keep what it overrides."""
    overridden = {container.providers[name] for name in names}
    return {
        name: type(each)(each.provides, *each.args, **each.kwargs)
        for name, each in container.providers.items()
        if isinstance(each, providers.BaseSingleton | providers.Resource)
        and not each.overridden
        and not overridden.isdisjoint(each.traverse())
    }


def _unwrap_object(value: Any) -> Any:
    return value.provides if type(value) is providers.Object else value


def _flatten(value: Any) -> Iterator[Any]:
    """The parts in a slot's value, which `override` may have been given in any form."""
    if isinstance(value, type | providers.Provider):
        yield from _flatten(as_strand(value)())
    elif is_strand(value):
        for item in value:
            yield from _flatten(item)
    elif value is not None:
        yield value


def _list_open_resources(*roots: Provider) -> list[Any]:
    """Each comes after those that it depends on."""
    resources = providers.List(*roots).traverse(types=[providers.Resource])
    opened = [resource for resource in resources if resource.initialized]
    return sorted(opened, key=lambda resource: len(list(resource.traverse())))


def _read_options(container: Any, config: Config) -> dict[str, Any]:
    """The keys that the Wirer's providers ask of its Configuration, nested as that wants them."""
    asked = {
        option.get_name().removeprefix(f"{root.get_name()}.")
        for root in (container.config, *list_superseded(container, "config"))
        for option in root.traverse(types=[providers.ConfigurationOption])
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
    used = list(map(_unwrap_object, reached))
    for name, value in attributes:
        near = did_you_mean(name.replace("transformer", "gargler"), SLOTS, cutoff=0.8)
        if near and name not in SLOTS and not any(value is each for each in used):
            raise ConfigError(f"{wirer.__name__}.{name} is not a slot, and no slot uses it", near)
