"""Avro schemas and files, by way of fastavro."""

import json
from pathlib import Path

import fastavro


def record(name="Row", /, **fields):
    """A field is given by its type, or by a pair of its type and its other keys."""
    pairs = {n: f if isinstance(f, tuple) else (f, {}) for n, f in fields.items()}
    stated = [{"name": n, "type": type_, **more} for n, (type_, more) in pairs.items()]
    return {"type": "record", "name": name, "fields": stated}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def saved(schema, name="row.avsc"):
    Path(name).write_text(json.dumps(schema))
    return name


def write_avro(schema, records, name="in.avro", **options):
    with open(name, "wb") as file:
        fastavro.writer(file, schema, records, **options)
    return name


def read_avro(name="out.avro", **options):
    with open(name, "rb") as file:
        return list(fastavro.reader(file, **options))


def header(name="out.avro"):
    with open(name, "rb") as file:
        return json.loads(fastavro.reader(file).metadata["avro.schema"])
