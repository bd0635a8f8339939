"""Jobs that load a database or read one."""

import json
from pathlib import Path

from donkey.core.roles import Step

MANY = "id,pad\n" + "".join(f"{n},{'x' * 200}\n" for n in range(60_000))


class InMidStream:
    """A Gargler that does something once some batches have been written."""

    def __init__(self, act, at=3):
        self.act, self.at, self.batches = act, at, 0

    def bind(self, schema):
        return Step(schema, self.apply)

    def apply(self, batch):
        self.batches += 1
        if self.batches == self.at:
            self.act()
        return batch


def under(prefix, keys):
    """Keyword arguments as keys: `mode` is the prefix's, and `input__null` is `input.null`."""
    return {
        name.replace("__", ".") if "__" in name else f"{prefix}.{name}": value
        for name, value in keys.items()
    }


def loading(database, text, filename="in.csv", **keys):
    """The keys that load this text into the table t."""
    Path(filename).write_bytes(text.encode())
    target = {"output.db.url": database.url, "output.table": "t"}
    return {"input.filename": filename, **target, **under("output", keys)}


def reading(database, sql, filename="out.csv", **keys):
    source = {"input.db.url": database.url, "input.sql": sql}
    return {**source, "output.filename": filename, **under("input", keys)}


def copying(source, target, **keys):
    """The keys that copy the table s into the table t."""
    ends = {"input.db.url": source.url, "output.db.url": target.url}
    return {**ends, "input.table": "s", "output.table": "t", **under("output", keys)}


def rows(database, columns="*", table="t"):
    return database.query(f"select {columns} from {table} order by 1")


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
