"""map, filter, schema and users' Python, from CSV to CSV."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.data import employees_csv
from benchmarks.race import Peer, Race, Track, case, duckdb_peer, same_bytes

FUNCTIONS = "benchmarks.peers.dict_loop"
PAY = "cast(SALARY as decimal(12,2))"


@case("garglers/filter")
def filter_rows(track: Track) -> Race:
    keys = {"garglers": "filter", "filter.where": "SALARY > 70000"}
    return _in_sql(track, keys, "*", f"{PAY} > 70000", "filter '$SALARY > 70000'")


@case("garglers/filter-cut")
def filter_and_cut(track: Track) -> Race:
    keys = {"garglers": "filter,map", "filter.where": "SALARY > 70000"}
    keys |= {f"map.from.{name}": name for name in ("ID", "NAME", "SALARY")}
    verbs = "filter '$SALARY > 70000' then cut -o -f ID,NAME,SALARY"
    return _in_sql(track, keys, "ID, NAME, SALARY", f"{PAY} > 70000", verbs)


@case("garglers/filter-mixed")
def filter_by_several(track: Track) -> Race:
    where = "{} >= '2010-01-01' and CITY in ('Lagos', 'Osaka', 'Pune') and NAME like '%r%'"
    keys = {"garglers": "filter", "filter.where": where.format("HIRED")}
    return _in_sql(track, keys, "*", where.format("cast(HIRED as date)"))


@case("garglers/map")
def map_rows(track: Track) -> Race:
    fields = {
        "ID": "ID",
        "LABEL": "upper(NAME) || ' of ' || CITY",
        "RAISED": "{pay} * 1.03",
        "SINCE": "year({hired})",
        "BAND": "case when {pay} > 70000 then 'high' else 'low' end",
    }
    keys = {f"map.sql.{n}": sql.format(pay="SALARY", hired="HIRED") for n, sql in fields.items()}
    select = ", ".join(f"{sql} as {name}" for name, sql in fields.items())
    select = select.format(pay=PAY, hired="cast(HIRED as date)")
    return _in_sql(track, {"garglers": "map", **keys}, select, "true")


@case("garglers/schema")
def schema(track: Track) -> Race:
    fields = [
        {"name": "id", "type": "long", "aliases": ["ID"]},
        {"name": "full_name", "type": "string", "aliases": ["NAME"]},
        {"name": "pay", "type": "long", "aliases": ["SALARY"], "transform": "toInt"},
        {"name": "local", "type": "boolean", "transform": ["copyFrom(CITY)", "toBool(Leeds)"]},
        {"name": "remark", "type": "string", "aliases": ["NOTE"], "default": "none"},
        {
            "name": "since",
            "type": "string",
            "aliases": ["HIRED"],
            "transform": "transform_date_between_formats(%Y-%m-%d,%d/%m/%Y)",
        },
    ]
    select = f"""ID::bigint as id, NAME as full_name, floor({PAY})::bigint as pay,
        CITY = 'Leeds' as local, coalesce(NOTE, 'none') as remark,
        strftime(HIRED::date, '%d/%m/%Y') as since"""
    return _in_sql(track, _schema_keys(track, fields), select, "true")


@case("garglers/schema-call")
def schema_call(track: Track) -> Race:
    transform = f"{FUNCTIONS}.initials_of_value"
    fields = [
        {"name": "ID", "type": "long"},
        {"name": "INITIALS", "type": "string", "aliases": ["NAME"], "transform": transform},
    ]
    return _in_python(track, _schema_keys(track, fields), "remake")


@case("garglers/transformer")
def transformer(track: Track) -> Race:
    return _in_python(track, {"garglers": "own", "own.gargler": f"{FUNCTIONS}:Shout"}, "transform")


@case("garglers/map-call")
def map_call(track: Track) -> Race:
    keys = {"garglers": "map", "map.from.ID": "ID", "map.call.INITIALS": f"{FUNCTIONS}:initials"}
    return _in_python(track, keys, "remake")


@case("garglers/filter-call")
def filter_call(track: Track) -> Race:
    keys = {"garglers": "filter", "filter.call": f"{FUNCTIONS}:is_well_paid"}
    return _in_python(track, keys, "keep")


def _schema_keys(track: Track, fields: Sequence[object]) -> dict[str, str]:
    path = track.folder / "employee.avsc"
    path.write_text(json.dumps({"type": "record", "name": "Employee", "fields": fields}))
    return {"garglers": "schema", "schema.filename": str(path)}


def _in_sql(
    track: Track, keys: Mapping[str, str], select: str, where: str, verbs: str = ""
) -> Race:
    source, ours = employees_csv(track.rows), track.folder / "ours.csv"
    ducks, millers = track.folder / "duckdb.csv", track.folder / "miller.csv"
    query = f"""copy (select {select} from read_csv('{source}', all_varchar = true, header = true)
        where {where}) to '{ducks}'"""
    peers = [duckdb_peer(query, same_bytes(ours, ducks))]
    if verbs and shutil.which("mlr"):
        command = ["sh", "-c", f"mlr --csv {verbs} '{source}' > '{millers}'"]
        peers.append(Peer("Miller", same_bytes(ours, millers), command))
    return _race(peers, source, keys, ours)


def _in_python(track: Track, keys: Mapping[str, str], loop: str) -> Race:
    source = employees_csv(track.rows)
    ours, theirs = track.folder / "ours.csv", track.folder / "theirs.csv"
    call = [f"{FUNCTIONS}:{loop}", source, theirs]
    return _race([Peer("DictReader loop", same_bytes(ours, theirs), call=call)], source, keys, ours)


def _race(peers: list[Peer], source: Path, keys: Mapping[str, str], ours: Path) -> Race:
    return Race(peers, {"input.filename": source, **keys, "output.filename": ours})
