"""Filling parts from keys, and gathering every fault on the way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_origin

from donkey.config.importing import imported
from donkey.config.keys import Keys, Setting
from donkey.config.parts import Field, Shape, fields_of
from donkey.config.values import reading_of, value_of
from donkey.core.commit import Claim
from donkey.core.errors import ConfigError, DonkeyError, describe, did_you_mean
from donkey.core.fields import Reading
from donkey.core.services import Service

ABSENT: Any = object()
MOST_FAULTS_SHOWN = 50
INNER_PARTS = ("delegate", "input")


@dataclass
class Config:
    """One reading of a job's keys. It notes which are used, so that `check` can name the rest."""

    keys: Keys
    service: Callable[[type], Any] = lambda kind: kind()
    """Returns the service of a type."""
    dry_run: bool = False
    pick_slurper: Callable[["Config", str], Any] | None = None
    """Builds a field that is a Slurper. The registry lies above this layer."""
    recipes: dict[int, tuple[Any, Callable[[], Any]]] = field(default_factory=dict)
    """Each part by its `id`, and how to build it again."""
    _faults: list[ConfigError] = field(default_factory=list)
    _known: set[str] = field(default_factory=set)
    _skipping: bool = False

    def get(self, key: str, hint: Any = str, default: Any = None) -> Any:
        self._known.add(key)
        if key in self.keys:
            with self.noting_faults(key):
                return value_of(self.keys.settings[key], hint, self.keys.folders)
        return default

    def fill(self, part: Callable[..., Any], prefix: str, /, **given: Any) -> Any:
        """A part, from the keys under `prefix`; or None, if `check` has a fault to report."""
        if self._skipping:
            return self.excuse(prefix)
        faults, whole = len(self._faults), True
        for wanted in sorted(fields_of(part), key=lambda f: f.shape is Shape.GROUPS):
            if wanted.name in given:
                given[wanted.name] = self._given(wanted, given[wanted.name])
                continue
            key = _joined(prefix, wanted.key)
            if (value := self._field(wanted, prefix, key)) is not ABSENT:
                given[wanted.name] = value
            elif key in self.keys.refused:
                whole = False
            elif wanted.required and key not in self.keys:
                self._faults.append(ConfigError(f"{key} is missing"))
        if whole and len(self._faults) == faults:
            with self.noting_faults():
                built = _built(part, given)
                self.recipes[id(built)] = built, partial(part, **given)
                return built
        return None

    def adopted(self, part: Any) -> Any:
        """A part that was built by hand has placeholders for its services."""
        if not self._holds_placeholder(part):
            return part
        values = {each.name: getattr(part, each.name) for each in fields(part) if each.init}
        return self.fill(
            type(part),
            "",
            **{
                n: self.service(type(v)) if isinstance(v, Service) and v.is_placeholder else v
                for n, v in values.items()
            },
        )

    def excuse(self, prefix: str) -> None:
        """Don't call the keys under this prefix unknown: their part is not being built."""
        self._known.update(f"{prefix}.{rest}" for rest in self.keys.under(prefix))

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """Excuse the keys of the parts that would be filled, and build none."""
        faults, self._skipping = list(self._faults), True
        try:
            yield
        finally:
            self._faults, self._skipping = faults, False

    @contextmanager
    def noting_faults(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            error.args = (self._about(key, error.args[0]), *error.args[1:])
            self._faults.append(error)

    def check(self) -> None:
        """Refuse the job, in one message, for every fault and every key that nothing used."""
        unknown = [self._unknown(key) for key in self.keys if key not in self._known]
        faults = list(dict.fromkeys([*self.keys.faults, *map(str, unknown + self._faults)]))
        if len(faults) == 1:
            raise self._faults[0] if self._faults else ConfigError(faults[0])
        if faults:
            listed = (fault.replace("\n", "\n  ") for fault in faults[:MOST_FAULTS_SHOWN])
            more = len(faults) - MOST_FAULTS_SHOWN
            rest = [f"and {more:,} more"] * (more > 0)
            raise ConfigError(f"the job has {len(faults):,} faults:", *listed, *rest)

    def _holds_placeholder(self, part: Any) -> bool:
        if not is_dataclass(part) or isinstance(part, type | Service):
            return False
        return any(
            value.is_placeholder
            if isinstance(value, Service)
            else name in INNER_PARTS and self._holds_placeholder(value)
            for name, value in (
                (each.name, getattr(part, each.name, None)) for each in fields(part)
            )
        )

    def _given(self, wanted: Field, value: Any) -> Any:
        """Text for a path or a list is read as a key's would be."""
        if isinstance(value, str) and (get_origin(wanted.hint) or wanted.hint) in (Path, tuple):
            return value_of(Setting(value, Path.cwd(), final=True), wanted.hint, ())
        return self.adopted(value)

    def _field(self, wanted: Field, prefix: str, key: str) -> Any:
        below = self.keys.under(key)
        match wanted.shape:
            case Shape.VALUE:
                return self.get(key, wanted.hint, ABSENT)
            case Shape.PER_NAME:
                self._known.add(f"{key}.COLUMN")
                values = {name: self.get(f"{key}.{name}", wanted.item_type) for name in below}
                return values or ABSENT
            case Shape.GROUP:
                self._known.update(f"{key}.{inner.key}" for inner in fields_of(wanted.hint))
                return self.fill(wanted.hint, key) if below or wanted.required else ABSENT
            case Shape.GROUPS:
                left = [k for k in self.keys.under(prefix) if _joined(prefix, k) not in self._known]
                names = dict.fromkeys(k.rpartition(".")[0] for k in left if "." in k)
                return {name: self.fill(wanted.item_type, _joined(prefix, name)) for name in names}
            case Shape.SLURPER:
                assert self.pick_slurper
                return self.pick_slurper(self, key) if below or wanted.required else ABSENT
            case Shape.SERVICE:
                return self.service(wanted.hint)
        return self._supplied(wanted, prefix)

    def _supplied(self, wanted: Field, prefix: str) -> Any:
        match reading_of(wanted.hint):
            case Reading.PREFIX:
                return prefix
            case Reading.STATED_KEYS:
                return tuple(self.keys.under(prefix))
            case Reading.IMPORTER:
                return partial(imported, folders=self.keys.folders)
            case Reading.DRY_RUN:
                return self.dry_run
        return {Keys: self.keys, Claim: self.keys.claim}.get(wanted.hint, ABSENT)

    def _unknown(self, key: str) -> ConfigError:
        prefix, _, rest = key.partition(".")
        # Among keys of one prefix, the shared start would make them all seem near.
        siblings = [k.partition(".")[2] for k in self._known if k.startswith(f"{prefix}.")]
        column = rest.partition(".")[2] or "COLUMN"
        if siblings:
            near = did_you_mean(rest, sorted(k.replace("COLUMN", column) for k in siblings))
            hint = near.replace("mean ", f"mean {prefix}.", 1)
        elif whole := sorted(k for k in self._known if k.partition(".")[2] == key):
            hint = f"Did you mean {' or '.join(whole)}?"
        else:
            hint = did_you_mean(key, sorted(self._known), cutoff=0.75)
        if not hint and rest and not siblings:
            hint = f"If {prefix} is a step or an output, list it in garglers= or spitters=."
        return ConfigError(self._about(key, "unknown key"), hint)

    def _about(self, key: str, message: str) -> str:
        place = self.keys.settings[key].place if key in self.keys else ""
        return ": ".join(filter(None, (place, key, message)))


def _built(part: Callable[..., Any], given: dict[str, Any]) -> Any:
    try:
        return part(**given)
    except DonkeyError:
        raise
    except Exception as error:
        name = getattr(part, "__name__", "a part")
        raise DonkeyError(f"{name} can't be built: {describe(error)}") from error


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
