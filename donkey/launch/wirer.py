"""The Wirer: which parts a job is made of."""

from collections.abc import Callable
from typing import Any

from dependency_injector import containers, providers

from donkey.config.filling import Config
from donkey.launch import picking
from donkey.launch.dna import filled
from donkey.launch.links import default_links

# One provider for every Wirer, so that `wire` can name it from the body of a subclass.
_CONFIG: providers.Dependency[Config] = providers.Dependency(instance_of=Config)


class Wirer(containers.DeclarativeContainer):
    """Picks each part from the keys. Subclass it, and set the slots that you want to choose."""

    config = _CONFIG
    slurper: providers.Provider[Any] = providers.Callable(picking.slurper, _CONFIG)
    gargler: providers.Provider[Any] = providers.Callable(picking.garglers, _CONFIG)
    spitter: providers.Provider[Any] = providers.Callable(picking.spitters, _CONFIG)
    dna: providers.Provider[Any] = providers.Callable(default_links, _CONFIG)


def wire(part: Callable[..., Any], prefix: str = "", /, **given: Any) -> providers.Provider[Any]:
    """A part whose fields come from the keys under `prefix`, or else from `given`."""
    arguments = {name: _provider(value) for name, value in given.items()}
    return providers.Callable(filled, _CONFIG, providers.Object(part), prefix, **arguments)


def strand(*parts: Any) -> providers.Provider[Any]:
    """Parts in order: a chain of Garglers, or Spitters that are fed in one pass."""
    return providers.List(*map(_provider, parts))


def Dna(*parts: Any) -> providers.Provider[Any]:
    """A strand of one role, outermost first, in which each part has the next as its `delegate`."""
    return strand(*parts)


def provided(replacement: Any, config: Config) -> Any:
    """A slot's replacement: a part or a list of them as it is, or what `wire` or `strand` gives."""
    if not isinstance(replacement, providers.Provider):
        return replacement
    return type("Replacement", (Wirer,), {"part": replacement})(config=config).part()


def _provider(value: Any) -> providers.Provider[Any]:
    """A container copies plain values, which an engine or a test's fake must be spared."""
    return value if isinstance(value, providers.Provider) else providers.Object(value)
