"""Which parts and links a job's keys ask for."""

import os
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from donkey.config.filling import Config, find_location
from donkey.core.errors import ConfigError, DonkeyError, did_you_mean
from donkey.core.fields import Location
from donkey.core.paths import STANDARD_STREAM, display, is_remote
from donkey.core.secrets import hide_secrets
from donkey.files.names import (
    DATABASE_FILES,
    FORMATS,
    compression,
    extension,
    inner_extension,
    is_zip,
    refuse_remote_database,
)
from donkey.files.services import InputFiles
from donkey.launch import registry
from donkey.launch.plain_values import fill_part, wrap_rows

# Files of these kinds hold what a template says, and would be wrong as CSV.
NEED_A_TEMPLATE = (
    "sql",
    "html",
    "htm",
    "xml",
    "properties",
    "sh",
    "yaml",
    "yml",
    "toml",
    "ini",
    "md",
    "geojson",
)
NOT_WRITTEN = ("xls", "xlsm", "ods")
# How files start that are no text, what they are, and what reads them.
SIGNATURES = {
    b"PK\x03\x04": (
        "a workbook or a zip archive",
        "Set {0}.slurper=xlsx, or add .zip to its name.",
    ),
    b"\xd0\xcf\x11\xe0": ("an old Excel workbook", "Set {0}.slurper=xlsx"),
    b"PAR1\x15": ("Parquet", "Set {0}.slurper=parquet"),
    b"Obj\x01": ("Avro", "Set {0}.slurper=avro"),
    b"\x1f\x8b": ("compressed", "Add .gz to its name."),
    b"\x28\xb5\x2f\xfd": ("compressed", "Add .zst to its name."),
    b"BZh91AY&SY": ("compressed", "Add .bz2 to its name."),
    b"\xfd7zXZ": ("compressed", "Add .xz to its name."),
    b"SQLite format 3\0": (
        "a database",
        "Set {0}.db.url=sqlite:///{1} and {0}.table, in place of {0}.filename.",
    ),
}


def pick_slurper(config: Config, prefix: str = "input") -> Any:
    return _build_picked_part(config, "slurper", prefix, _slurper_name)


def pick_garglers(config: Config) -> list[Any]:
    return [
        _build_picked_part(config, "gargler", name, _gargler_name)
        for name in _read_names(config, "garglers")
    ]


def pick_spitters(config: Config) -> list[Any]:
    names = _read_names(config, "spitters") or ("output",)
    return [_build_picked_part(config, "spitter", name, _spitter_name) for name in names]


def pick_links(config: Config) -> list[Any]:
    return [
        config.fill_link(resolve_name(link), prefix)
        for prefix, link, patterns in registry.LINKS
        if any(fnmatchcase(key, pattern) for key in config.keys for pattern in patterns)
    ]


def _read_names(config: Config, key: str) -> tuple[str, ...]:
    names: tuple[str, ...] = config.get(key, tuple[str, ...], ())
    with config.noting_faults(key):
        if twice := [name for name in names if names.count(name) > 1]:
            raise ConfigError(f"{twice[0]} is listed twice", "Give each a name of its own.")
    return names


def _build_picked_part(
    config: Config, role: registry.Role, prefix: str, infer: Callable[[Config, str], str]
) -> Any:
    key = f"{prefix}.{role}"
    name = config.get(key)
    with config.noting_faults(key if name else ""):
        name = name or infer(config, prefix)
        part = (
            config.modules.load(name, config.keys.folders)
            if ":" in name
            else registry.load(role, name)
        )
        if role == "gargler":
            return fill_part(config, part, prefix)
        built = config.fill_link(part, prefix)
        return wrap_rows(config, built, prefix) if role == "slurper" else built
    return config.excuse(prefix)


def _slurper_name(config: Config, prefix: str) -> str:
    stated = _stated_options(config, prefix)
    if "filename" not in stated and stated & {"db", "sql", "table"}:
        return "sql"
    if "filename" not in stated and stated & {"url", "http"}:
        return "api"
    if "width" in stated:
        return "fixed"
    refuse_remote_database(config.get(f"{prefix}.filename", Location))
    name = _part_for_extension("slurper", _input_extension(config, prefix))
    if name == "csv" and isinstance(path := config.get(f"{prefix}.filename", Location), Path):
        _refuse_binary(path, prefix)
    return name


def _refuse_binary(path: Path, prefix: str) -> None:
    """Read as CSV, it would fail with an error about its encoding."""
    if path == STANDARD_STREAM or compression(path) or is_zip(path) or not os.path.isfile(path):
        return
    with suppress(OSError), path.open("rb") as file:  # The Slurper says why it can't be read.
        start = file.read(max(map(len, SIGNATURES)))
        for signature, (kind, hint) in SIGNATURES.items():
            if start.startswith(signature):
                name = display(path)
                raise ConfigError(f"{name} is {kind}, not text", hint.format(prefix, name))


def _gargler_name(config: Config, prefix: str) -> str:
    if not registry.is_known("gargler", prefix):
        known = registry.installed_parts("gargler")
        raise ConfigError(
            f"{prefix}.gargler is missing, and there is no gargler named {prefix}",
            did_you_mean(prefix, known) or f"Set it to one of {', '.join(known)}, or module:Class.",
        )
    return prefix


def _spitter_name(config: Config, prefix: str) -> str:
    stated = _stated_options(config, prefix)
    if "filename" in stated and (name := config.get(f"{prefix}.filename", str, "")).endswith("/"):
        raise ConfigError(
            f"{prefix}.filename: {hide_secrets(name) if is_remote(name) else name} is a folder",
            "Add the file's name to it.",
        )
    if "url" in stated:
        raise ConfigError(
            f"{prefix}.url: an API can only be read", f"A database's URL goes in {prefix}.db.url."
        )
    if "db" in stated:
        return "statement" if "template" in stated else "table"
    if stated & {"template", "jinja"}:
        return "file"
    if "table" in stated:
        return "script"
    if "width" in stated:
        return "fixed"
    suffix = _extension(config, prefix)
    if suffix in DATABASE_FILES:
        refuse_remote_database(config.get(f"{prefix}.filename", Location))
        raise ConfigError(
            f"{prefix}: a .{suffix} file is a database",
            f"Set {prefix}.db.url=sqlite:///NAME.{suffix} and {prefix}.table instead.",
        )
    if suffix in NOT_WRITTEN:
        raise ConfigError(f"{prefix}: Donkey reads .{suffix} but does not write it", "Use .xlsx.")
    if suffix in NEED_A_TEMPLATE:
        near = [key for key in stated if did_you_mean(key, ["template", "jinja", "table"])]
        raise ConfigError(
            f"{prefix}.template is missing: a .{suffix} file needs one",
            f"Or set {prefix}.table, to have the statements generated." if suffix == "sql" else "",
            *(f"Is {prefix}.{key} misspelt?" for key in sorted(near) if key != "name"),
        )
    return _part_for_extension("spitter", suffix)


def _part_for_extension(role: registry.Role, suffix: str) -> str:
    """A plug-in named after an extension serves it. Any other file is taken for CSV."""
    if suffix in FORMATS:
        return FORMATS[suffix]
    plugged_in = (
        suffix and suffix not in registry.BUILT_IN[role] and registry.is_known(role, suffix)
    )
    return suffix if plugged_in else "csv"


def _stated_options(config: Config, prefix: str) -> set[str]:
    return {key.partition(".")[0] for key in config.keys.under(prefix)}


def _extension(config: Config, prefix: str) -> str:
    file = config.get(f"{prefix}.filename", Location)
    stated = [key for key in (f"{prefix}.name", f"{prefix}.ext") if key in config.keys]
    path = Path("_" + (file.name if file else ".".join(config.get(k, str, "") for k in stated)))
    if is_zip(path) and (member := config.get(f"{prefix}.member")):
        path = Path(f"_{member}")
    return inner_extension(path)


def _input_extension(config: Config, prefix: str) -> str:
    """Where no name tells what a zip holds, its first member does."""
    suffix, location = _extension(config, prefix), find_location(config, prefix)
    if (
        location
        and is_zip(location)
        and not (suffix in FORMATS and "member" in _stated_options(config, prefix))
    ):
        with suppress(DonkeyError):  # The Slurper says why it can't be read.
            member = config.get(f"{prefix}.member")
            return extension(config.service(InputFiles).match(location, prefix, member)[0])
    return suffix
