"""The `output.` keys for what `--to` names."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from donkey.config.keys import literal
from donkey.core.paths import parse_location
from donkey.core.schema import number_names, snake_case
from donkey.files.names import extension, is_glob, split_name
from donkey.guessing.draft import Key, Line
from donkey.places.place import api_path, is_api, parse_place
from donkey.sql.dialects import Dialect

ASSUMED_DIALECT = Key("output.dialect", "sqlite")
PLACES = ("output.filename", "output.name", "output.db.url", "spitters")
ANY_TEXT = ("json", "jsonl", "parquet")
MOST_NAME_BYTES = 60
"""Every database takes a name this long, with a number after it."""


def target_keys(to: str | None, source: str, settings: Mapping[str, str]) -> list[Line]:
    """Where the rows go. `settings` are the user's own keys, of which none is stated again."""
    lines: list[Line]
    table = Key("output.table", table_name(source))
    templated = "output.template" in settings or "output.jinja" in settings
    place = parse_place(to) if to else None
    if place is None:
        lines = ["The rows go to stdout as CSV. Name a file here.", Key("output.filename", "-")]
        if any(key in settings for key in PLACES):
            lines = [table] if "output.db.url" in settings and not templated else []
    elif place.kind == "database":
        lines = [Key("output.db.url", place.value)]
        if not templated:
            lines += ["The table is made if it is missing, and each run adds its rows.", table]
    else:
        lines = [Key("output.filename", literal(place.value))]
        if place.kind == "script" and not templated:
            lines += [table, Key("output.create", "true")]
            if "output.dialect" not in settings:
                lines += [
                    "The database that will run the script: also postgresql, mysql, mssql, oracle.",
                    ASSUMED_DIALECT,
                ]
    return [line for line in lines if isinstance(line, str) or line.name not in settings]


def takes_any_text(values: Mapping[str, str]) -> bool:
    """Whether the target can refuse no text, so that writing it need not be rehearsed."""
    keys = [key for key in values if not key.startswith(("input.", "rejects."))]
    return keys == ["output.filename"] and extension(Path(values[keys[0]])) in ANY_TEXT


def table_name(source: str) -> str:
    """
    >>> [table_name(s) for s in ("Sales Q1.csv.gz", "2024.csv", "logs/*.csv", "orders-*.json")]
    ['sales_q1', 'table_2024', 'logs', 'orders']
    """
    path = api_path(source) if is_api(source) else parse_location(source)
    stem = split_name(path)[0]
    if is_glob(path):
        stem = re.sub(r"\[.*?\]", "", stem)
    names = (snake_case(name) for name in (stem, path.parent.name) if re.search(r"[^\W_]", name))
    name = next(names, "data")
    return _truncate_name(f"table_{name}" if re.match(r"\d|sqlite_", name) else name)


def valid_column_names(names: Sequence[str], dialect: Dialect) -> dict[str, str]:
    """Each column's name in the table: its own, unless the database would refuse that."""
    fold = str.lower if dialect.names_ignore_case else str
    taken: set[str] = set()
    kept = {}
    for name in names:
        if not dialect.name_fault(name) and fold(name) not in taken:
            kept[name] = name
            taken.add(fold(name))
    taken = {name.casefold() for name in kept}
    for place, name in enumerate(names, 1):
        if name not in kept:
            stem = _truncate_name("_".join(re.findall(r"\w+", name))) or f"column_{place}"
            kept[name] = next(new for new in number_names(stem) if new.casefold() not in taken)
            taken.add(kept[name].casefold())
    return {name: kept[name] for name in names}


def _truncate_name(name: str) -> str:
    return name.encode()[:MOST_NAME_BYTES].decode(errors="ignore")
