"""Importing a user's `module:name` from a job's folder, without touching `sys.path`."""

import builtins
import importlib
import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from importlib.util import resolve_name as absolute_name
from os.path import realpath
from pathlib import Path
from pkgutil import resolve_name
from threading import RLock
from types import ModuleType
from typing import Any

from donkey.core.errors import ConfigError, DonkeyError, describe
from donkey.core.paths import display

_package_numbers = itertools.count(1)


class UserModules:
    """The modules that one launch imports from its folders.

    Each folder becomes a package of the launch's own, so `rules.py` is `_job1.rules`, and another
    launch's `rules.py` is another module. Their `import` statements look in the same folders.
    """

    def __init__(self) -> None:
        self._packages: dict[Path, str] = {}
        self._prefixes: dict[tuple[str, Sequence[Path]], str] = {}
        """Remembered, since an `import` inside a function runs for every row."""
        self._lock = RLock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A cluster's worker imports for itself."""
        return UserModules, ()

    @property
    def folders(self) -> list[Path]:
        """Those from which a module has come."""
        return list(self._packages)

    def load(self, name: str, folders: Iterable[Path] = ()) -> Any:
        """What `module:name` or `module.name` names, from these folders or the working one."""
        places = tuple(dict.fromkeys((*folders, Path.cwd())))
        module = name.partition(":")[0]
        top = module.partition(".")[0]
        importlib.invalidate_caches()
        start = self._package_prefix(top, places)
        try:
            if start:
                self._import_if_found(start + module, places)
            return resolve_name(start + name)
        except DonkeyError:
            raise
        except Exception as error:
            looked = " and ".join(map(display, places))
            missing = isinstance(error, ModuleNotFoundError) and error.name == top
            raise ConfigError(
                f"{name} can't be imported: {describe(error).replace(start, '')}",
                f"Looked for {top}.py in {looked}, and among the installed packages."
                if missing
                else "",
            ) from error

    def close(self) -> None:
        for name in list(sys.modules):
            if name.partition(".")[0] in self._packages.values():
                del sys.modules[name]
        self._packages.clear()
        self._prefixes.clear()

    def _package_prefix(self, top: str, places: Sequence[Path]) -> str:
        """`_job1.` for a module that is to come from one of these folders, else nothing."""
        if (top, places) not in self._prefixes:
            self._prefixes[top, places] = self._search(top, places)
        return self._prefixes[top, places]

    def _search(self, top: str, places: Sequence[Path]) -> str:
        for place in places:
            if spec := PathFinder.find_spec(top, [str(place)]):
                return "" if _is_the_hosts(spec) else f"{self._package(place)}."
        return ""

    def _package(self, folder: Path) -> str:
        with self._lock:
            if folder not in self._packages:
                spec = ModuleSpec(f"_job{next(_package_numbers)}", None, is_package=True)
                spec.submodule_search_locations = [str(folder)]
                sys.modules[spec.name] = module_from_spec(spec)
                self._packages[folder] = spec.name
            return self._packages[folder]

    def _import_if_found(self, name: str, places: Sequence[Path]) -> ModuleType | None:
        """As `import_module` does it, but the module's `import` statements come to us."""
        parent_name, _, child = name.rpartition(".")
        with self._lock:
            if name in sys.modules or not parent_name:
                return sys.modules.get(name)
            parent = self._import_if_found(parent_name, places)
            spec = PathFinder.find_spec(name, getattr(parent, "__path__", []))
            if spec is None or name in sys.modules:
                return sys.modules.get(name)
            sys.modules[name] = module = module_from_spec(spec)
            importer = partial(self._import_statement, places)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": importer}
            try:
                if spec.loader:
                    spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
            setattr(parent, child, module)
            return module

    def _import_statement(
        self,
        places: Sequence[Path],
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level and globals:
            start, name = "", absolute_name("." * level + name, globals["__package__"])
        elif not (start := self._package_prefix(top, places)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        if (module := self._import_if_found(start + name, places)) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        for member in set(fromlist or ()).difference(vars(module)):
            self._import_if_found(f"{start}{name}.{member}", places)
        return module if fromlist else sys.modules[start + top]


def _is_the_hosts(found: ModuleSpec) -> bool:
    """Whether a name that is found in a job's folder means a module of the whole process."""
    if found.name in (*sys.stdlib_module_names, "donkey", "__main__"):
        return True
    with suppress(ValueError):  # It is imported, and has no spec.
        if usual := find_spec(found.name):
            if usual.origin and not found.origin:  # A mere folder hides no installed package.
                return True
            return found.name in sys.modules and _locations(found) <= _locations(usual)
    return False


def _locations(spec: ModuleSpec) -> set[str]:
    return set(map(realpath, spec.submodule_search_locations or [spec.origin or ""]))


def import_object(name: str, folders: Iterable[Path] = ()) -> Any:
    """An import that belongs to no launch."""
    return UserModules().load(name, folders)
