from pathlib import Path

import pytest

from tests.support.avro import read_avro, saved
from tests.support.mapping import FUNCTIONS


@pytest.fixture
def mapped(launch):
    Path("mine.py").write_text(FUNCTIONS)

    def mapped(text, schema, *nested, keys=None):
        name = {"<": "in.xml", "{": "in.jsonl"}.get(text[0], "in.csv")
        Path(name).write_text(text)
        job = {"input.filename": name, "garglers": "schema", "schema.filename": saved(schema)}
        if nested:
            job["schema.nested"] = ",".join(saved(n, f"{n['name']}.avsc") for n in nested)
        mapped.report = launch(job | {"output.filename": "out.avro"} | (keys or {}))
        return read_avro()

    return mapped
