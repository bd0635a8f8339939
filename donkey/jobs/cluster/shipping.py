"""Sending parts to a worker, which builds them anew and gets nothing else of the job."""

import io
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from donkey.cache.service import Cache
from donkey.core.commit import Commit
from donkey.core.errors import ConfigError, describe
from donkey.core.report import Report
from donkey.core.services import Cleanup, Progress, Service
from donkey.files.services import InputFiles, OutputFiles
from donkey.rejects import Rejects

Recipes = Mapping[int, tuple[Any, Callable[[], Any]]]
# These don't travel: a worker has its own.
LOCAL_SERVICES = (Cache, Cleanup, Commit, InputFiles, OutputFiles, Progress, Rejects, Report)


def pack_parts(parts: object, recipes: Recipes, folders: Iterable[Path]) -> bytes:
    """The user's own code goes along, so a worker needs no copy, and can't run a stale one."""

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: object) -> type | None:
            return next((kind for kind in LOCAL_SERVICES if isinstance(value, kind)), None)

        def reducer_override(self, value: object) -> Any:
            if id(value) in recipes:
                return recipes[id(value)][1], ()
            return super().reducer_override(value)

    parcel = io.BytesIO()
    with ExitStack() as stack:
        for module in _modules_in(tuple(folders)):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            Packer(parcel).dump(parts)
        except (pickle.PicklingError, TypeError) as error:
            raise ConfigError(
                f"a part can't be sent to the cluster: {describe(error)}",
                "Make such things as connections in its constructor, and wire() it.",
            ) from error
    return parcel.getvalue()


def unpack_parts(parcel: bytes, services: Iterable[Service]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, kind: type) -> Service:
            return (
                next((service for service in services if isinstance(service, kind)), None) or kind()
            )

    return Unpacker(io.BytesIO(parcel)).load()


def _modules_in(folders: tuple[Path, ...]) -> list[ModuleType]:
    def is_users(name: str, module: ModuleType) -> bool:
        file = vars(module).get("__file__") or ""
        installed = name.partition(".")[0] in ("donkey", *sys.stdlib_module_names)
        if installed or "-packages" in file or module.__name__ != name:
            return False
        return any(Path(file).is_relative_to(folder) for folder in folders)

    loaded = [(n, m) for n, m in list(sys.modules.items()) if isinstance(m, ModuleType)]
    return [module for name, module in loaded if is_users(name, module)]
