"""Letting a subclass of a Wirer replace a provider that its base's providers depend on.

    class Base(Wirer):
        rate = providers.Object(1)
        gargler = wire(Convert, rate=rate)

    class Child(Base):
        rate = providers.Object(2)

`Base.gargler` holds `Base.rate` itself, not its name, so dependency-injector would give Child a
rate of 1. We say that `Base.rate` is superseded. Child notes it when it is defined, and each
instance of Child overrides its own copy of it with the new `rate`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from dependency_injector import providers

Provider = providers.Provider[Any]
# Providers depend on the members of these, and not on them.
GROUPS = providers.Container, providers.Configuration


def note_superseded(wirer: Any, bases: Iterable[Any]) -> None:
    inherited = _collect_providers(bases)
    for name, older in inherited.items():
        newest = wirer.providers[name]
        # In `rate = Callable(double, Base.rate)`, the override would make it call itself.
        if built_on := older & (reachable_from(newest) - {newest}):
            older.add(newest)
            setattr(wirer, name, _copy_dependencies(newest, built_on))
    wirer._superseded = providers.Dict()
    current = set(wirer.providers.values())
    in_use = reachable_from(*current)
    for name, older in inherited.items():
        if used := [p for p in older - current if p in in_use or isinstance(p, GROUPS)]:
            wirer._superseded.add_kwargs({name: providers.List(*used)})


def override_superseded(container: Any) -> None:
    for name in container._superseded.kwargs:
        for provider in list_superseded(container, name):
            provider.override(container.providers[name])


def list_superseded(wirer: Any, name: str) -> Sequence[Any]:
    """The providers that had this name in base classes, and on which others still depend."""
    older = wirer._superseded.kwargs.get(name)
    return older.args if older else ()


def reachable_from(*roots: Provider) -> set[Provider]:
    """These providers, and all that they depend on."""
    return set(providers.List(*roots).traverse())


def _collect_providers(bases: Iterable[Any]) -> dict[str, set[Provider]]:
    """Every provider that each name has had."""
    found = defaultdict[str, set[Provider]](set)
    for base in bases:
        for name, provider in base.providers.items():
            found[name] |= {provider, *list_superseded(base, name)}
    del found["_superseded"]
    return found


def _copy_dependencies(provider: Provider, wanted: set[Provider]) -> Provider:
    """A copy that has its own copies of the `wanted` providers, and shares all others."""
    shared = {id(p): p for p in reachable_from(provider) if not wanted & reachable_from(p)}
    copy: Provider = providers.deepcopy(provider, shared)
    return copy
