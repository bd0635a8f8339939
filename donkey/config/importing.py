"""Importing a user's `module:name` from a job's folder, without touching `sys.path`.

Two launches may each have a `rules.py`, and `sys.modules` has room for only one `rules`. So each
folder becomes a package of the launch's own, and the module is `_job1.rules`. A plain
`import helpers` in it must then mean `_job1.helpers`, so these modules get their own `__import__`.
"""

import builtins
import importlib
import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence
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
    """The modules that one launch imports from its folders."""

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
        prefix = self._find_prefix(top, places)
        try:
            if prefix:
                self._import_module(prefix + module, places)
            return resolve_name(prefix + name)
        except DonkeyError:
            raise
        except Exception as error:
            looked = " and ".join(map(display, places))
            hint = f"Looked for {top}.py in {looked}, and among the installed packages."
            is_missing = isinstance(error, ModuleNotFoundError) and error.name == top
            raise ConfigError(
                f"{name} can't be imported: {describe(error).replace(prefix, '')}",
                hint if is_missing else "",
            ) from error

    def close(self) -> None:
        for name in list(sys.modules):
            if name.partition(".")[0] in self._packages.values():
                del sys.modules[name]
        self._packages.clear()
        self._prefixes.clear()

    def _find_prefix(self, top: str, places: Sequence[Path]) -> str:
        """`_job1.` for a module that is to come from one of these folders, else nothing."""
        if (top, places) not in self._prefixes:
            folder = _find_folder(top, places)
            self._prefixes[top, places] = f"{self._make_package(folder)}." if folder else ""
        return self._prefixes[top, places]

    def _make_package(self, folder: Path) -> str:
        with self._lock:
            if folder not in self._packages:
                spec = ModuleSpec(f"_job{next(_package_numbers)}", None, is_package=True)
                spec.submodule_search_locations = [str(folder)]
                sys.modules[spec.name] = module_from_spec(spec)
                self._packages[folder] = spec.name
            return self._packages[folder]

    def _import_module(self, name: str, places: Sequence[Path]) -> ModuleType | None:
        """As `import_module`, but None if there is no such module."""
        parent_name, _, child = name.rpartition(".")
        with self._lock:
            if name in sys.modules or not parent_name:
                return sys.modules.get(name)
            parent = self._import_module(parent_name, places)
            spec = PathFinder.find_spec(name, getattr(parent, "__path__", []))
            # The parent's own code may have imported it by now.
            if spec and name not in sys.modules:
                setattr(parent, child, self._run_module(spec, places))
            return sys.modules.get(name)

    def _run_module(self, spec: ModuleSpec, places: Sequence[Path]) -> ModuleType:
        sys.modules[spec.name] = module = module_from_spec(spec)
        importer = partial(self._run_import_statement, places)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": importer}
        try:
            if spec.loader:  # A folder with no __init__.py has none.
                spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[spec.name]
            raise
        return module

    def _run_import_statement(
        self,
        places: Sequence[Path],
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """`__import__`, but it looks in the job's folders first."""
        top = name.partition(".")[0]
        if level and globals:  # As in `from . import x`. The package's name has the prefix.
            prefix, name = "", absolute_name("." * level + name, globals["__package__"])
        elif not (prefix := self._find_prefix(top, places)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        if (module := self._import_module(prefix + name, places)) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if not fromlist:  # `import a.b` binds a.
            return sys.modules[prefix + top]
        for member in set(fromlist).difference(vars(module)):  # Each may be a submodule.
            self._import_module(f"{prefix}{name}.{member}", places)
        return module


def _find_folder(top: str, places: Sequence[Path]) -> Path | None:
    """The first that has this module, unless the name means a module of the whole process."""
    for place in places:
        if spec := PathFinder.find_spec(top, [str(place)]):
            return None if _belongs_to_host(spec) else place
    return None


def _belongs_to_host(found: ModuleSpec) -> bool:
    if found.name in (*sys.stdlib_module_names, "donkey", "__main__"):
        return True
    try:
        usual = find_spec(found.name)
    except ValueError:  # It is imported, and has no spec.
        return False
    if usual is None:
        return False
    if usual.origin and not found.origin:  # A mere folder hides no installed package.
        return True
    return found.name in sys.modules and _find_paths(found) <= _find_paths(usual)


def _find_paths(spec: ModuleSpec) -> set[str]:
    return set(map(realpath, spec.submodule_search_locations or [spec.origin or ""]))


def import_object(name: str, folders: Iterable[Path] = ()) -> Any:
    """An import that belongs to no launch."""
    return UserModules().load(name, folders)
