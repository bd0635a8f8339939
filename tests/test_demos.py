"""Each demo, launched from its Specification and from its job file, gives its fixture."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import fastavro
import pytest

ROOT = Path(__file__).parent.parent
DEMOS = sorted(path.stem for path in (ROOT / "specs").glob("[!_]*.py"))


def as_text(path):
    """An output's name and text, as its fixture holds them."""
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            return f"{path.name}.sql", "\n".join(database.iterdump())
    if path.suffix == ".avro":
        with path.open("rb") as file:
            lines = [json.dumps(record, default=str) for record in fastavro.reader(file)]
        return f"{path.name}.jsonl", "\n".join(lines)
    return path.name, path.read_bytes().decode()


def specification_of(demo):
    text = (ROOT / "specs" / f"{demo}.py").read_text()
    return f"specs.{demo}:" + re.search(r"class (\w+)\(Specification\)", text)[1]


def test_every_demo_is_in_all_four_folders():
    assert "csv2sql" in DEMOS
    assert sorted(path.stem for path in (ROOT / "wirers").glob("[!_]*.py")) == DEMOS
    assert sorted(path.name for path in (ROOT / "fixtures/expected").iterdir()) == DEMOS
    assert set(DEMOS) <= {path.stem for path in (ROOT / "properties").glob("*.properties")}


@pytest.mark.parametrize("start", [specification_of, "{}.properties".format], ids=["spec", "file"])
@pytest.mark.parametrize("demo", DEMOS)
def test_demo(donkey, folder, demo, start):
    for name in ("specs", "wirers", "properties", "fixtures"):
        shutil.copytree(ROOT / name, folder / name)
    done = donkey("run", start(demo))
    assert done.returncode == 0, done.stderr
    outputs = dict(as_text(path) for path in (folder / "out").iterdir() if path.is_file())
    expected = dict(map(as_text, (ROOT / "fixtures/expected" / demo).iterdir()))
    assert outputs.keys() == expected.keys()
    for name, text in expected.items():
        dumped = name.endswith((".db.sql", ".avro.jsonl"))
        assert outputs[name] == (text.removesuffix("\n") if dumped else text)
