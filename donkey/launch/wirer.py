"""The Wirer: the container that says which parts and services a job is made of."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pkgutil import resolve_name
from threading import RLock
from typing import Any

from dependency_injector import containers, providers

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.errors import ConfigError
from donkey.core.services import Clock
from donkey.jobs.signals import Stop
from donkey.launch import picking
from donkey.launch.inheritance import Provider, note_superseded, override_superseded
from donkey.launch.plain_values import fill_part, is_strand

SLOTS = ("slurper", "gargler", "spitter", "dna")

# A provider passes no arguments on to those that it depends on, so the job's keys wait here.
current_config: ContextVar[Config] = ContextVar("current_config")


class FromKeys(providers.Callable[Any]):
    """A provider that reads the job's keys."""


def wire(part: Callable[..., Any], prefix: str = "", /, **given: Any) -> Provider:
    """A part whose fields are those `given`, and otherwise services and the keys under `prefix`."""
    if not callable(part):
        raise ConfigError(f"wire takes a class, and this {type(part).__name__} is already built")
    arguments = {name: _as_provider(value) for name, value in given.items()}
    return FromKeys(build, fill_part, providers.Object(part), prefix, **arguments)


def strand(*parts: Any) -> Provider:
    """Parts in order: a chain of Garglers, or Spitters that are fed in one pass."""
    return providers.List(*(as_strand(part) for part in parts if part is not None))


def Dna(*parts: Any) -> Provider:
    """A strand of one role, outermost first, in which each part has the next as its `delegate`."""
    return strand(*parts)


def as_strand(part: Any) -> Provider:
    if isinstance(part, type):
        return wire(part)
    return strand(*part) if is_strand(part) else _as_provider(part)


def _as_provider(value: Any) -> Provider:
    """A container copies plain values, which an engine or a test's fake must be spared."""
    return value if isinstance(value, providers.Provider) else providers.Object(value)


def provider_for(name: str, value: Any) -> Any:
    """What overrides the provider of this name. A nested container takes another as it is."""
    if isinstance(value, containers.Container):
        return value
    return as_strand(value) if name in SLOTS else _as_provider(value)


def build(how: Callable[..., Any], /, *arguments: Any, **given: Any) -> Any:
    if config := current_config.get(None):
        return how(config, *arguments, **given)
    # Someone calls the provider outside a launch, so there are no keys.
    built = how(config := Config(Keys()), *arguments, **given)
    config.check()
    return built


def _from_keys(pick: Callable[[Config], Any]) -> Provider:
    return FromKeys(build, pick)


def _service(path: str, prefix: str | None = None) -> Provider:
    """One for each commit. Its class is imported when a part first asks for it."""
    return FromKeys(build, lambda config: config.shared(resolve_name(path), prefix))


@dataclass
class Usage:
    """The launches that are using one container, which may be on several threads."""

    lock: RLock = field(default_factory=RLock)
    count: int = 0
    already_open: list[Provider] = field(default_factory=list)
    """The Resources that the container's owner opened, and so will close."""


class Wirer(containers.DeclarativeContainer):
    """Picks each part from the keys. Subclass it, and set the providers that you want to choose."""

    slurper = _from_keys(picking.pick_slurper)
    gargler = _from_keys(picking.pick_garglers)
    spitter = _from_keys(picking.pick_spitters)
    dna = _from_keys(picking.pick_links)
    input_db: Provider = providers.Object(None)
    output_db: Provider = providers.Object(None)

    cache = _service("donkey.cache.service:Cache", "cache")
    cleanup = _service("donkey.core.services:Cleanup")
    commit = _service("donkey.core.commit:Commit")
    databases = _service("donkey.sql.service:Databases")
    http_client = _service("donkey.files.http:HttpClient")
    input_files = _service("donkey.files.services:InputFiles")
    masks = _service("donkey.garglers.mask.gargler:Masks")
    output_files = _service("donkey.files.services:OutputFiles")
    progress = _service("donkey.core.services:Progress")
    redaction = _service("donkey.core.redaction:Redaction")
    rejects = _service("donkey.rejects:Rejects", "rejects")
    report = _service("donkey.core.report:Report")
    stores = _service("donkey.files.remote.service:Stores")
    subset = _service("donkey.subset.service:Subset")
    clock: Provider = providers.Factory(Clock)
    stop: Provider = providers.Factory(Stop)

    _usage = providers.ThreadSafeSingleton(Usage)
    _superseded: providers.Dict = providers.Dict()
    """See `inheritance.py`. As a provider, it is copied for each instance along with the rest."""

    def __init_subclass__(cls) -> None:
        bases = [base for base in cls.__mro__[1:] if issubclass(base, Wirer)]
        for name in {name for base in bases for name in base.providers}:
            # A container passes over an attribute that is no provider, such as a part.
            if (own := provider_for(name, getattr(cls, name))) is not cls.providers[name]:
                setattr(cls, name, own)
        note_superseded(cls, bases)

    def __new__(cls, **overrides: Any) -> Any:
        container = super().__new__(cls)
        override_superseded(container)
        assigned_later = {
            name: value
            for name in cls.providers
            if not isinstance(value := getattr(cls, name), providers.Provider)
        }
        for name, value in (assigned_later | overrides).items():
            getattr(container, name).override(provider_for(name, value))
        return container
