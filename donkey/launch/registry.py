"""Parts and links by name. Each is imported when it is first picked."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Literal

from donkey.core.errors import ConfigError, did_you_mean

Role = Literal["slurper", "gargler", "spitter"]

BUILT_IN: dict[Role, dict[str, str]] = {
    "slurper": {
        "csv": "donkey.slurpers.csv:CsvSlurper",
        "sql": "donkey.slurpers.sql:SqlSlurper",
        "api": "donkey.slurpers.api:ApiSlurper",
        "avro": "donkey.slurpers.avro:AvroSlurper",
        "files": "donkey.slurpers.files:FilesSlurper",
        "fixed": "donkey.slurpers.fixed:FixedSlurper",
        "json": "donkey.slurpers.json:JsonSlurper",
        "jsonl": "donkey.slurpers.jsonl:JsonlSlurper",
        "parquet": "donkey.slurpers.parquet:ParquetSlurper",
        "properties": "donkey.slurpers.properties:PropertiesSlurper",
        "xlsx": "donkey.slurpers.xlsx:XlsxSlurper",
        "xml": "donkey.slurpers.xml:XmlSlurper",
    },
    "gargler": {
        "cache": "donkey.garglers.cache:CacheGargler",
        "check": "donkey.garglers.check:CheckGargler",
        "columns": "donkey.garglers.columns:ColumnsGargler",
        "diff": "donkey.garglers.diff:DiffGargler",
        "filter": "donkey.garglers.filter:FilterGargler",
        "flatten": "donkey.garglers.flatten:FlattenGargler",
        "lookup": "donkey.garglers.lookup:LookupGargler",
        "map": "donkey.garglers.map:MapGargler",
        "mask": "donkey.garglers.mask:MaskGargler",
        "query": "donkey.garglers.query:QueryGargler",
        "schema": "donkey.garglers.schema:SchemaGargler",
    },
    "spitter": {
        "file": "donkey.spitters.file:FileSpitter",
        "csv": "donkey.spitters.csv:CsvSpitter",
        "script": "donkey.spitters.script:ScriptSpitter",
        "table": "donkey.spitters.table:TableSpitter",
        "statement": "donkey.spitters.statement:StatementSpitter",
        "avro": "donkey.spitters.avro:AvroSpitter",
        "fixed": "donkey.spitters.fixed:FixedSpitter",
        "json": "donkey.spitters.json:JsonSpitter",
        "jsonl": "donkey.spitters.jsonl:JsonlSpitter",
        "parquet": "donkey.spitters.parquet:ParquetSpitter",
        "xlsx": "donkey.spitters.xlsx:XlsxSpitter",
    },
}
INCREMENTAL = ("incremental.*", "table.*.incremental.*")
# Outermost first: a link's prefix, its class, and patterns for the keys that call for it.
LINKS = (
    ("lock", "donkey.jobs.lock:Lock", ("lock.*", "watch.dirname", *INCREMENTAL)),
    ("watch", "donkey.jobs.poller:Poller", ("watch.interval",)),
    ("watch", "donkey.jobs.watcher:Watcher", ("watch.dirname", "watch.pattern")),
    ("retry", "donkey.jobs.retry:Retry", ("retry.*",)),
    ("tables", "donkey.jobs.tables.link:Tables", ("tables", "subset.*")),
    ("incremental", "donkey.jobs.incremental:Incremental", INCREMENTAL),
)


def installed_parts(role: Role) -> dict[str, str]:
    """The built-in parts of a role, and those of the entry-point group `donkey.ROLEs`."""
    from importlib.metadata import entry_points

    plugged_in = {entry.name: entry.value for entry in entry_points(group=f"donkey.{role}s")}
    return BUILT_IN[role] | {n: v for n, v in plugged_in.items() if n not in BUILT_IN[role]}


def is_known(role: Role, name: str) -> bool:
    return name in BUILT_IN[role] or name in installed_parts(role)


def load(role: Role, name: str) -> Callable[..., Any]:
    if not is_known(role, name):
        known = installed_parts(role)
        raise ConfigError(
            f"there is no {role} named {name}",
            did_you_mean(name, known) or f"Choose from {', '.join(known)}, or give module:Class.",
        )
    part: Callable[..., Any] = resolve_name(BUILT_IN[role].get(name) or installed_parts(role)[name])
    return part
