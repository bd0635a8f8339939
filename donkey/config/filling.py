"""Filling parts from keys, and gathering every fault on the way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_origin
from urllib.parse import unquote

from donkey.config.importing import UserModules, import_object
from donkey.config.keys import NOT_SHOWN, Keys, Setting
from donkey.config.parts import Field, Shape, fields_of
from donkey.config.values import parse_setting, reading_of
from donkey.core.commit import Claim
from donkey.core.errors import ConfigError, DonkeyError, describe, did_you_mean
from donkey.core.fields import Location, Reading, Url
from donkey.core.paths import RemotePath, with_storage
from donkey.core.services import Service, placeholder

S = TypeVar("S", bound=Service)
ABSENT: Any = object()
MOST_FAULTS_SHOWN = 50
INNER_PARTS = ("delegate", "input")


@dataclass(frozen=True)
class PendingLink:
    """A link that waits for its delegate."""

    kind: Callable[..., Any]
    around: Callable[[Any], Any]


def _placeholder(_config: "Config", kind: Callable[[], Service]) -> Service:
    return placeholder(kind)


@dataclass
class Config:
    """One reading of a job's keys, from which the Wirer's providers fill their parts."""

    keys: Keys
    dry_run: bool = False
    modules: UserModules = field(default_factory=UserModules)
    pick_slurper: Callable[["Config", str], Any] | None = None
    """Builds a field that is a Slurper. The registry lies above this layer."""
    wrap_rows: Callable[["Config", Any, str], Any] | None = None
    """Makes a Slurper of rows that are given for such a field."""
    find_service: Callable[["Config", Any], Any] = _placeholder
    """Asks the Wirer for the service of a type."""
    services: dict[Any, Any] = field(default_factory=dict)
    """Those that have been built for this commit."""
    recipes: dict[int, tuple[Any, Callable[[], Any]]] = field(default_factory=dict)
    """Each part by its `id`, and how to build it again."""
    faults: list[ConfigError] = field(default_factory=list)
    known: set[str] = field(default_factory=set)
    """The keys that some part takes, so that `check` can name the rest."""
    used: set[str] = field(default_factory=set)
    """The stated keys that have been read."""
    _skipping: bool = False

    def get(self, key: str, hint: Any = str, default: Any = None) -> Any:
        self.known.add(key)
        if key in self.keys:
            self.used.add(key)
            with self.noting_faults(key):
                return parse_setting(self.keys.settings[key], hint, self._import)
        return default

    def service(self, kind: type[S]) -> S:
        service: S = self.find_service(self, kind)
        return service

    def shared(self, kind: type, prefix: str | None = None) -> Any:
        """The commit's one service of this class. With a `prefix`, it takes keys."""
        if kind not in self.services and not self._skipping:
            # One with faulty keys gets its defaults, so that the rest can still be checked.
            self.services[kind] = (prefix and self.fill(kind, prefix)) or self.inject(kind)
        return self.services.get(kind)

    def inject(self, part: Callable[..., Any], /, **given: Any) -> Any:
        """A part that takes services, and no keys."""
        wanted = [each for each in fields_of(part) if not each.is_key and each.name not in given]
        values = {each.name: self._read_field(each, "", "") for each in wanted}
        return part(**{name: v for name, v in values.items() if v is not ABSENT}, **given)

    def fill_link(self, part: Callable[..., Any], prefix: str, /, **given: Any) -> Any:
        """As `fill`, but a part that takes a `delegate` is left to be joined to the next one."""
        is_link = "delegate" not in given and any(f.name == "delegate" for f in fields_of(part))
        if self._skipping or not is_link:
            return self.fill(part, prefix, **given)
        return PendingLink(part, lambda inner: self.fill(part, prefix, delegate=inner, **given))

    def fill(self, part: Callable[..., Any], prefix: str, /, **given: Any) -> Any:
        """A part, from the keys under `prefix`; or None, if `check` has a fault to report."""
        if self._skipping:
            return self.excuse(prefix)
        faults, whole = len(self.faults), True
        for wanted in sorted(fields_of(part), key=lambda f: f.shape is Shape.GROUPS):
            if wanted.name in given:
                key = _join_key(given.get("prefix", prefix), wanted.key)
                given[wanted.name] = self._read_given(wanted, given[wanted.name], key)
                continue
            key = _join_key(prefix, wanted.key)
            if (value := self._read_field(wanted, prefix, key)) is not ABSENT:
                given[wanted.name] = value
            elif key in self.keys.refused:
                whole = False
            elif wanted.required and key not in self.keys:
                self.faults.append(ConfigError(f"{key} is missing"))
        if whole and len(self.faults) == faults:
            with self.noting_faults():
                built = _construct(part, given)
                self.recipes[id(built)] = built, partial(part, **given)
                return built
        return None

    def adopt(self, part: Any) -> Any:
        """A part that was built by hand, with the job's services in place of its placeholders."""
        if not _holds_placeholder(part):
            return part
        kind: Callable[..., Any] = type(part)
        values = {
            wanted.name: self._adopt_value(wanted, getattr(part, wanted.name))
            for wanted in fields_of(kind)
        }
        return self.fill(kind, "", **values)

    def _adopt_value(self, wanted: Field, value: Any) -> Any:
        if isinstance(value, Service) and value.is_placeholder:
            return self.service(type(value))
        return self._supply(wanted, "") if value is import_object else value

    def excuse(self, prefix: str) -> None:
        """Don't call the keys under this prefix unknown: their part is not being built."""
        self.known.update(f"{prefix}.{rest}" for rest in self.keys.under(prefix))

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """Excuse the keys of the parts that would be filled, and build none."""
        faults, self._skipping = list(self.faults), True
        try:
            yield
        finally:
            self.faults[:], self._skipping = faults, False

    @contextmanager
    def noting_faults(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            error.args = (self._locate_message(key, error.args[0]), *error.args[1:])
            self.faults.append(error)

    def raise_first_fault(self) -> None:
        """For a look at some keys, where `check` would refuse all the others."""
        if self.faults:
            raise self.faults[0]

    def check(self) -> None:
        """Refuse the job, in one message, for every fault and every key that nothing used."""
        taken = self.known | self.keys.optional
        unknown = [self._unknown_key_error(key) for key in self.keys if key not in taken]
        faults = list(dict.fromkeys([*self.keys.faults, *map(str, unknown + self.faults)]))
        if len(faults) == 1:
            raise self.faults[0] if self.faults else ConfigError(faults[0])
        if faults:
            listed = (fault.replace("\n", "\n  ") for fault in faults[:MOST_FAULTS_SHOWN])
            more = len(faults) - MOST_FAULTS_SHOWN
            rest = [f"and {more:,} more"] * (more > 0)
            raise ConfigError(f"the job has {len(faults):,} mistakes:", *listed, *rest)

    def _import(self, name: str, folder: Path) -> Any:
        return self.modules.load(name, (folder, *self.keys.folders))

    def _read_given(self, wanted: Field, value: Any, key: str) -> Any:
        """Text for a path or a list is read as a key's would be."""
        if wanted.shape is Shape.SLURPER and self.wrap_rows:
            value = self.wrap_rows(self, value, key)
        if wanted.shape is Shape.SLURPERS and (wrap := self.wrap_rows):
            return {n: self.adopt(wrap(self, each, f"{key}.{n}")) for n, each in value.items()}
        is_parsed = (get_origin(wanted.hint) or wanted.hint) in (Path, tuple)
        if isinstance(value, str) and (is_parsed or wanted.hint == Location):
            return parse_setting(Setting(value, Path.cwd(), final=True), wanted.hint, self._import)
        return self.adopt(value)

    def _read_field(self, wanted: Field, prefix: str, key: str) -> Any:
        if wanted.shape is Shape.VALUE:
            return self.keys.objects.get(key, self.get(key, wanted.hint, ABSENT))
        below = self.keys.under(key)
        match wanted.shape:
            case Shape.PER_NAME:
                self.known.add(f"{key}.COLUMN")
                values = {name: self.get(f"{key}.{name}", wanted.item_type) for name in below}
                return values or ABSENT
            case Shape.GROUP:
                self.known.update(f"{key}.{inner.key}" for inner in fields_of(wanted.hint))
                return self.fill(wanted.hint, key) if below or wanted.required else ABSENT
            case Shape.GROUPS:
                left = [
                    k for k in self.keys.under(prefix) if _join_key(prefix, k) not in self.known
                ]
                names = dict.fromkeys(k.rpartition(".")[0] for k in left if "." in k)
                return {
                    name: self.fill(wanted.item_type, _join_key(prefix, name)) for name in names
                }
            case Shape.SLURPER:
                assert self.pick_slurper
                return self.pick_slurper(self, key) if below or wanted.required else ABSENT
            case Shape.SLURPERS:
                assert self.pick_slurper
                names = dict.fromkeys(k.partition(".")[0] for k in below if "." in k)
                return {name: self.pick_slurper(self, f"{key}.{name}") for name in names}
            case Shape.SERVICE:
                return self.service(wanted.hint)
        return self._supply(wanted, prefix)

    def _supply(self, wanted: Field, prefix: str) -> Any:
        match reading_of(wanted.hint):
            case Reading.PREFIX:
                return prefix
            case Reading.STATED_KEYS:
                return tuple(self.keys.under(prefix))
            case Reading.IMPORTER:
                return partial(self.modules.load, folders=self.keys.folders)
            case Reading.DRY_RUN:
                return self.dry_run
        return {Keys: self.keys, Claim: self.keys.claim}.get(wanted.hint, ABSENT)

    def _unknown_key_error(self, key: str) -> ConfigError:
        prefix, _, rest = key.partition(".")
        # Among keys of one prefix, the shared start would make them all seem near.
        siblings = [k.partition(".")[2] for k in self.known if k.startswith(f"{prefix}.")]
        column = rest.partition(".")[2] or "COLUMN"
        if siblings:
            near = did_you_mean(rest, sorted(k.replace("COLUMN", column) for k in siblings))
            hint = near.replace("mean ", f"mean {prefix}.", 1)
        elif whole := sorted(k for k in self.known if k.partition(".")[2] == key):
            hint = f"Did you mean {' or '.join(whole)}?"
        else:
            hint = did_you_mean(key, sorted(self.known), cutoff=0.75)
        if not hint and (setting := self.keys.settings[key]).may_be_secret:
            return ConfigError(
                f"{setting.place}: {NOT_SHOWN}", "Put a key and its value on one line."
            )
        if not hint and rest and not siblings:
            hint = f"If {prefix} is a step or an output, list it in garglers= or spitters=."
        return ConfigError(self._locate_message(key, "unknown key"), hint)

    def _locate_message(self, key: str, message: str) -> str:
        place = self.keys.settings[key].place if key in self.keys else ""
        return ": ".join(filter(None, (place, key, message)))


def find_location(
    config: Config, prefix: str, option: str = "filename"
) -> Path | RemotePath | None:
    """The file or the folder that a part's keys name, with their `storage.` options."""
    if (path := config.get(f"{prefix}.{option}", Location)) is None:
        return None
    return with_storage(path, find_storage(config, prefix))


def find_storage(config: Config, prefix: str) -> dict[str, str]:
    names = config.keys.under(f"{prefix}.storage")
    return {name: config.get(f"{prefix}.storage.{name}", str, "") for name in names}


def own_files(keys: Keys) -> Iterator[Path]:
    """The job file, and the files and SQLite databases that it names."""
    yield from filter(Path.exists, (home / f"{keys.name}.properties" for home in keys.folders))
    config = Config(keys)
    for key in keys:
        if key.endswith(".db.url") and (url := config.get(key, Url, "")).startswith("sqlite"):
            yield Path(unquote(url.partition(":///")[2].partition("?")[0]).removeprefix("file:"))
        elif key.endswith(".filename") and isinstance(path := config.get(key, Location), Path):
            yield path


def _holds_placeholder(part: Any) -> bool:
    if not is_dataclass(part) or isinstance(part, type):
        return False
    values = ((each.name, getattr(part, each.name, None)) for each in fields(part))
    return any(
        value.is_placeholder
        if isinstance(value, Service)
        else name in INNER_PARTS and _holds_placeholder(value)
        for name, value in values
    )


def _construct(part: Callable[..., Any], given: dict[str, Any]) -> Any:
    try:
        return part(**given)
    except DonkeyError:
        raise
    except Exception as error:
        name = getattr(part, "__name__", "a part")
        raise DonkeyError(f"{name} can't be built: {describe(error)}") from error


def _join_key(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
