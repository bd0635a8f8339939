"""`compare`: a job's keys from two places, and the Wirer that reads both."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from dependency_injector import providers

from donkey.config.filling import Config
from donkey.config.keys import format_setting, literal
from donkey.config.loading import from_mapping
from donkey.core.differences import Differences
from donkey.core.errors import ConfigError
from donkey.core.paths import display
from donkey.jobs.compare import LOCATING, Compare
from donkey.jobs.job import UnitOfWork
from donkey.jobs.link import log
from donkey.launch import picking
from donkey.launch.copying import Names, PlannedJob, Settings
from donkey.launch.specification import Specification
from donkey.launch.trebuchet import Trebuchet
from donkey.launch.wirer import FromKeys, Wirer, build, wire
from donkey.places.place import parse_place, resolve_remote_place
from donkey.spitters.compare import CompareSpitter

# With these, rows would go uncompared, or something would be written.
REFUSED_KEYS = ("rejects", "spitters", "incremental", "watch", "cluster")


def _pick_side(config: Config, prefix: str) -> Any:
    """A side that lacks the table has no rows."""
    if any(f"{prefix}.{option}" in config.keys for option in LOCATING):
        return picking.pick_slurper(config, prefix)
    config.excuse(prefix)
    return []


class CompareWirer(Wirer):
    slurper = FromKeys(build, _pick_side, "input")
    other = FromKeys(build, _pick_side, "output")
    spitter = wire(CompareSpitter, "output", other=other)
    dna = wire(Compare)
    differences = providers.Singleton(Differences)


def compare(
    source: Any, target: Any, *, table: Names = (), keys: Names = (), set: Settings | None = None
) -> Differences:
    """How the target differs from the source, by value, as `donkey compare` says.

    Either place may also be SQLAlchemy's URL, Engine, Connection or Session, a DataFrame, or an
    iterable of mappings. Differences are also logged as a warning, which pytest shows.
    """
    differences = launch_comparison(plan_comparison(source, target, table, keys, set or {}))
    if not differences.same:
        log.warning("%s", differences)
    return differences


def plan_comparison(
    source: Any, target: Any, tables: Names, keys: Names, settings: Settings
) -> PlannedJob:
    values: dict[str, str] = {}
    slots: dict[str, Any] = {}
    stated = {key: format_setting(value) for key, value in settings.items() if value is not None}
    for prefix, slot, given in (("input", "slurper", source), ("output", "other", target)):
        place = resolve_remote_place(parse_place(given), from_mapping(stated, Path.cwd()), prefix)
        if place.kind == "script":
            raise ConfigError(
                f"{display(place.path)} is a script, which only a database can run",
                "Run it with the database's own client, and compare that database.",
            )
        values |= place.keys(prefix)
        slots |= {slot: place.value} if place.kind == "rows" else place.slots(prefix)
    if values.get("input.filename") == values.get("output.filename") == "-":
        raise ConfigError("only one side can be stdin")
    if tables:
        values["tables"] = literal(
            format_setting([tables] if isinstance(tables, str) else list(tables))
        )
    if keys:
        values["output.keys"] = literal(format_setting(keys))
    if refused := [key for key in settings if key.partition(".")[0] in REFUSED_KEYS]:
        raise ConfigError(f"{refused[0]} can't go with compare, which reads all rows and no more")
    return PlannedJob(values | stated, slots)


def launch_comparison(
    job: PlannedJob, on_start: Callable[[UnitOfWork], None] | None = None
) -> Differences:
    differences = Differences()
    report = Trebuchet(on_start).launch(
        Specification(job.keys(), CompareWirer), dry_run=True, differences=differences, **job.slots
    )
    differences.notes = report.notes
    return differences
