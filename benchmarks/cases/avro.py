"""CSV through a schema to Avro, and Avro to CSV, against plain loops over fastavro."""

import hashlib
import json
from pathlib import Path

import fastavro

from benchmarks import data
from benchmarks.peers import avro_loop
from benchmarks.race import Peer, Race, Track, case, same_bytes

LOOP = avro_loop.__name__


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
    return _mapping(track, FLAT, "flat")


@case("avro/nested")
def nested(track: Track) -> Race:
    """With a user's function, and a selector between two nested schemas."""
    return _mapping(track, NESTED, "nested")


@case("avro/read")
def read(track: Track) -> Race:
    def write(path: Path) -> None:
        fields = [field for field in FLAT if field["name"] != "in_leeds"]
        avro_loop.flat(str(data.employees_csv(track.rows)), str(_saved(track, fields)), str(path))

    source = data.made(f"employees-{track.rows}.avro", write)
    ours, theirs = track.folder / "donkey.csv", track.folder / "fastavro.csv"
    peer = Peer("fastavro loop", same_bytes(ours, theirs), call=[f"{LOOP}:to_csv", source, theirs])
    return Race([peer], {"input.filename": source, "output.filename": ours})


def _mapping(track: Track, fields: list[dict], loop: str) -> Race:
    source, schema = data.employees_csv(track.rows), _saved(track, fields)
    ours, theirs = track.folder / "donkey.avro", track.folder / "fastavro.avro"
    peer = Peer(
        "fastavro loop",
        lambda: _digest(ours) == _digest(theirs),
        call=[f"{LOOP}:{loop}", source, schema, theirs],
    )
    keys = {"garglers": "schema", "schema.filename": schema}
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
