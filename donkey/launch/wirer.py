"""The Wirer: which parts a job is made of."""

from collections.abc import Callable, Mapping
from typing import Any

from dependency_injector import containers, providers

from donkey.config.filling import Config
from donkey.core.errors import ConfigError, did_you_mean
from donkey.launch.dna import filled, joined
from donkey.launch.slots import SLOTS, Slots

# One provider for every Wirer, so that `wire` can name it from the body of a subclass.
_CONFIG: providers.Dependency[Config] = providers.Dependency(instance_of=Config)


class Wirer(containers.DeclarativeContainer):
    """Picks each part from the keys. Subclass it, and set the slots that you want to choose."""

    config = _CONFIG
    slurper: providers.Provider[Any] = providers.Callable(SLOTS["slurper"], _CONFIG)
    gargler: providers.Provider[Any] = providers.Callable(SLOTS["gargler"], _CONFIG)
    spitter: providers.Provider[Any] = providers.Callable(SLOTS["spitter"], _CONFIG)
    dna: providers.Provider[Any] = providers.Callable(SLOTS["dna"], _CONFIG)


def wire(part: Callable[..., Any], prefix: str = "", /, **given: Any) -> providers.Provider[Any]:
    """A part whose fields are those `given`, and otherwise the keys under `prefix`."""
    if not callable(part):
        raise ConfigError(f"wire takes a class, and this {type(part).__name__} is already built")
    arguments = {name: _provider(value) for name, value in given.items()}
    return providers.Callable(filled, _CONFIG, providers.Object(part), prefix, **arguments)


def strand(*parts: Any) -> providers.Provider[Any]:
    """Parts in order: a chain of Garglers, or Spitters that are fed in one pass."""
    return providers.List(*(_member(part) for part in parts if part is not None))


def Dna(*parts: Any) -> providers.Provider[Any]:
    """A strand of one role, outermost first, in which each part has the next as its `delegate`."""
    return strand(*parts)


def slots_of(wirer: type[Wirer], replaced: Mapping[str, Any], config: Config) -> Slots:
    """For each slot, what builds its strand from a new container."""
    _refuse_misspelt_slots(wirer)
    # A container passes over an attribute that is no provider, so each is made one.
    stated = {slot: strand(getattr(wirer, slot)) for slot in SLOTS}
    stated |= {f"new_{slot}": strand(part) for slot, part in replaced.items()}
    container = type(wirer.__name__, (wirer,), stated)(config=config)
    for slot in replaced:
        with config.skipping():
            joined([getattr(container, slot)(), None], config)
    return {s: getattr(container, f"new_{s}" if s in replaced else s) for s in SLOTS}


def _refuse_misspelt_slots(wirer: type[Wirer]) -> None:
    """Its part would be left out of the job, and nothing would show it."""
    users = [cls for cls in wirer.__mro__ if cls not in Wirer.__mro__]
    attributes = [pair for cls in users for pair in vars(cls).items()]
    reached: list[Any] = [*strand(*(v for name, v in attributes if name in SLOTS)).traverse()]
    used = [each.provides if type(each) is providers.Object else each for each in reached]
    for name, value in attributes:
        near = did_you_mean(name.replace("transformer", "gargler"), SLOTS, cutoff=0.8)
        if near and name not in SLOTS and not any(value is each for each in used):
            raise ConfigError(f"{wirer.__name__}.{name} is no slot, and no slot uses it", near)


def _member(part: Any) -> providers.Provider[Any]:
    if isinstance(part, type):
        return wire(part)
    return strand(*part) if type(part) in (list, tuple) else _provider(part)


def _provider(value: Any) -> providers.Provider[Any]:
    """A container copies plain values, which an engine or a test's fake must be spared."""
    return value if isinstance(value, providers.Provider) else providers.Object(value)
