"""CSV through a schema to Avro, and Avro to CSV, against Polars or a loop over fastavro."""

import hashlib
import json
from pathlib import Path

import fastavro
import polars as pl

from benchmarks import data
from benchmarks.cases.formats import typed
from benchmarks.race import Peer, Race, Track, case, same_bytes

LOOP, POLARS = "benchmarks.peers.avro_loop", "benchmarks.peers.avro_polars"
BLOCK_ROWS = 750


def _field(name: str, type_: object, alias: str, transform: str | None = None) -> dict:
    stated = {"name": name, "type": type_, "aliases": [alias]}
    return stated | {"transform": transform} if transform else stated


FLAT = [
    _field("id", "long", "ID", "toInt"),
    _field("name", "string", "NAME"),
    _field("email", ["string", "null"], "EMAIL"),
    _field("in_leeds", ["boolean", "null"], "CITY", "toBool(Leeds)"),
    _field("hired", ["null", "string"], "HIRED", "toDate(%Y-%m-%d)"),
    _field("salary", ["double", "null"], "SALARY", "toFloat"),
    _field("department", ["null", "int"], "DEPARTMENT", "toInt"),
    _field("note", ["null", "string"], "NOTE"),
]
OFFICE = [_field("city", "string", "CITY"), _field("floor", "int", "DEPARTMENT", "toInt")]
PLACE = {
    "name": "place",
    "type": [
        "null",
        {"type": "record", "name": "Office", "fields": OFFICE},
        {"type": "record", "name": "Remote", "fields": [_field("contact", "string", "EMAIL")]},
    ],
    "nestedSchemaSelector": f"{LOOP}.by_department",
}
NESTED = [FLAT[0], _field("name", "string", "NAME", f"{LOOP}.upper"), *FLAT[2:], PLACE]


@case("avro/flat")
def flat(track: Track) -> Race:
    ours, theirs = track.folder / "donkey.avro", track.folder / "polars.avro"
    call = [f"{POLARS}:flat", data.employees_csv(track.rows), theirs]
    peer = Peer("Polars", lambda: pl.read_avro(ours).equals(pl.read_avro(theirs)), call=call)
    return _mapping(track, FLAT, peer)


@case("avro/nested", most_rows=1_000_000)
def nested(track: Track) -> Race:
    """With a user's function, and a selector between two nested schemas, which Polars can't do."""
    ours, theirs = track.folder / "donkey.avro", track.folder / "fastavro.avro"
    call = [f"{LOOP}:nested", data.employees_csv(track.rows), _saved(track, NESTED), theirs]
    peer = Peer("fastavro loop", lambda: _digest(ours) == _digest(theirs), call=call)
    return _mapping(track, NESTED, peer)


@case("avro/read")
def read(track: Track) -> Race:
    def write(path: Path) -> None:
        """In blocks of the usual size, which Polars starts for each chunk of a frame."""
        rows = typed(track.rows).collect()
        pl.concat(rows.iter_slices(BLOCK_ROWS)).write_avro(path, name="Employee")

    source = data.made(f"employees-typed-{track.rows}.avro", write)
    ours, theirs = track.folder / "donkey.csv", track.folder / "polars.csv"
    peer = Peer("Polars", same_bytes(ours, theirs), call=[f"{POLARS}:to_csv", source, theirs])
    return Race([peer], {"input.filename": source, "output.filename": ours})


def _mapping(track: Track, fields: list[dict], peer: Peer) -> Race:
    source, ours = data.employees_csv(track.rows), track.folder / "donkey.avro"
    keys = {"garglers": "schema", "schema.filename": _saved(track, fields)}
    return Race([peer], {"input.filename": source, **keys, "output.filename": ours})


def _saved(track: Track, fields: list[dict]) -> Path:
    path = track.folder / "employee.avsc"
    path.write_text(json.dumps({"type": "record", "name": "Employee", "fields": fields}))
    return path


def _digest(path: Path) -> tuple[int, bytes]:
    """The count of the records and their bytes, wherever the blocks happen to end."""
    count, digest = 0, hashlib.sha256()
    with path.open("rb") as file:
        for block in fastavro.block_reader(file):
            count += block.num_records
            digest.update(block.bytes_.getvalue())
    return count, digest.digest()
