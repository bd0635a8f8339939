"""Job files and mappings become Keys, with their `contents://` and `properties://` followed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from donkey.config.keys import NOT_SHOWN, Keys, Setting, format_setting
from donkey.config.properties import entries, read_text, refuse_other_syntax
from donkey.core.errors import ConfigError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.secrets import SECRET_KEY

CONTENTS = "contents://"
PROPERTIES = "properties://"


def from_file(path: Path, mounted_by: tuple[Path, ...] = ()) -> Keys:
    """`-` is stdin, whose relative paths start at the working directory."""
    is_stdin, folder = path == STANDARD_STREAM, path.absolute().parent
    if path.resolve() in mounted_by:
        raise ConfigError(f"{display(path)} mounts itself")
    stated, faults, refused = [], [], []
    text = read_text(path)
    refuse_other_syntax(text, path)
    lacks_secret = False
    for entry in entries(text):
        place = f"{display(path)}, line {entry.line}"
        may_be_secret = lacks_secret or entry.is_bare
        lacks_secret = bool(SECRET_KEY.search(entry.key)) and not entry.value
        if fault := entry.fault():
            is_hidden = may_be_secret and "." not in entry.key
            faults.append(f"{place}: {NOT_SHOWN if is_hidden else fault}")
            refused.append(entry.key)
        else:
            setting = Setting(
                entry.value,
                folder,
                place,
                may_be_secret=may_be_secret,
                control_escape=entry.control_escape,
            )
            stated.append((entry.key, setting))
    keys = _resolve_references(stated, (*mounted_by, path.resolve()))
    own = Keys(folders=(folder,), faults=tuple(faults), refused=tuple(refused))
    return replace(own.overridden_by(keys), name=own.name if is_stdin else path.stem)


def from_mapping(values: Mapping[str, object], folder: Path | None = None, place: str = "") -> Keys:
    """Keys from Python or from `--set`. Relative paths start at `folder`, or the working one."""
    folder = folder or Path.cwd()
    stated = [
        (k, Setting(format_setting(v), folder, place)) for k, v in values.items() if v is not None
    ]
    keys = _resolve_references(stated, ())
    return replace(keys, folders=(folder, *keys.folders))


def _resolve_references(stated: Iterable[tuple[str, Setting]], files: tuple[Path, ...]) -> Keys:
    own: dict[str, Setting] = {}
    mounted = Keys()
    faults, refused, first_places = [], [], dict[str, str]()
    for key, setting in stated:
        try:
            if key in first_places:
                raise ConfigError(f"it is set twice; first at {first_places[key]}")
            first_places[key] = setting.place
            if setting.stated.startswith(PROPERTIES):
                inner = from_file(_target(setting, PROPERTIES), files)
                settings = {f"{key}.{name}": value for name, value in inner.settings.items()}
                mounted = mounted.overridden_by(replace(inner, settings=settings))
            elif setting.stated.startswith(CONTENTS):
                text = read_text(_target(setting, CONTENTS)).removesuffix("\n")
                own[key] = replace(setting, stated=text, final=True)
            else:
                own[key] = setting
        except ConfigError as error:
            faults.append(": ".join(filter(None, (setting.place, key, str(error)))))
            refused.append(key)
    return mounted.overridden_by(Keys(own, faults=tuple(faults), refused=tuple(refused)))


def _target(setting: Setting, scheme: str) -> Path:
    setting.refuse_control_escape()
    return setting.folder / setting.text().removeprefix(scheme)
