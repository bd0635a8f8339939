"""A function is given fewer columns only where it can't tell."""

import functools
import json

import pytest

from donkey import ConfigError
from donkey.user_code.reads import names_read


def forwarding(function):
    return functools.wraps(function)(lambda row: function(row))


class Rules:
    def method(self, row):
        return row["A"]

    def __call__(self, row):
        return row["A"]


def rebinds(row):
    row = row["A"]
    return row["B"]


def writes(row):
    row["A"] = 1


def aliases(row):
    other = row
    return other["A"]


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (lambda row: 1, ""),
        (lambda row, cache: cache[row["A"]] or row["B"], "AB"),
        (lambda row: row.get("A") or row.get("B", 0) or row.get("C", "none"), "ABC"),
        (lambda row: "".join(word[0] for word in row["A"].split()), "A"),
        (Rules().method, "A"),
    ],
)
def test_constant_names_are_found(function, names):
    assert names_read(function) == set(names)


@pytest.mark.parametrize(
    "function",
    [
        *(rebinds, writes, aliases, len, Rules(), forwarding(lambda row: row["A"])),
        functools.partial(lambda cache, row: row["A"], {}),
        lambda *given: given[0]["A"],
        lambda row: row,
        lambda row: "A" in row,
        lambda row: row["A".lower()],
        lambda row: row["A" if row["B"] else "C"],
        lambda row: row.get("A".lower()),
        lambda row: row.get("A", row),
        lambda row: row.pop("A"),
        lambda row: [row[name] for name in "AB"],
        lambda row: (lambda: len(row))(),
        lambda row, cache: (cache, row),
        lambda row, cache: (row, cache["A"]),
        lambda row, cache: (row if cache else cache)["A"],
        lambda row: "{row[A]}".format(**locals()),
        lambda row: eval("row"),
    ],
)
def test_any_other_use_needs_the_whole_row(function):
    assert names_read(function) is None


def test_names_match_in_any_case_and_a_missing_one_is_explained(folder, launch):
    (folder / "in.csv").write_text("ID,NAME,PAY\n1,Fred,9\n2,Wilma,8\n")
    (folder / "read_rules.py").write_text(
        "def tag(row):\n    return row['name'] if row.get('id') == '1' else row['PAYY']\n"
    )
    keys = {"input.filename": "in.csv", "output.filename": "out.csv", "garglers": "map"}
    keys |= {"map.call.TAG": "read_rules:tag", "map.others": "keep"}
    launch(keys | {"rejects.max": "1", "rejects.filename": "bad.csv"})
    assert (folder / "out.csv").read_text() == "ID,NAME,PAY,TAG\n1,Fred,9,Fred\n"
    assert "there is no column PAYY" in (folder / "bad.csv").read_text()


PEEKING = """
import json, sys

def callers(name):
    return sys._getframe(2).f_locals[name]

def peek():
    row = callers("row")
    return {use}

def careless(row):
    try:
        return row["ID"] and str(peek())
    except BaseException:
        return "none"

def careful(row):
    row = row
    return str(peek())

def transform():
    def careless(value, row, schema, variables):
        try:
            return str(peek())
        except BaseException:
            return "none"
    return careless
"""


@pytest.mark.parametrize(
    "use",
    [
        *("row['PAY']", "row.get('pay')", "'PAY' in row", "len(row)", "{**row}", "dict(row)"),
        *("json.dumps(row)", "list(row.values())", "row == {}", "{} | row", "row.copy()"),
    ],
)
@pytest.mark.parametrize("key", ["map.call.TAG", "filter.call"])
def test_a_row_that_is_reached_by_its_frame_stops_the_job(folder, launch, request, use, key):
    module = f"peeking_{abs(hash(request.node.name))}"
    (folder / "in.csv").write_text("ID,PAY\n1,9\n")
    (folder / f"{module}.py").write_text(PEEKING.format(use=use))
    keys = {"input.filename": "in.csv", "output.filename": "out.csv", "rejects.max": "9"}
    keys |= {"garglers": key.partition(".")[0], "rejects.filename": "bad.csv"}
    with pytest.raises(ConfigError, match="reached through its frame"):
        launch(keys | {key: f"{module}:careless"})
    assert not (folder / "out.csv").exists()
    launch(keys | {key: f"{module}:careful"})
    assert len((folder / "out.csv").read_text().splitlines()) == 2


def test_so_does_a_schemas_record(folder, launch):
    (folder / "in.csv").write_text("ID,PAY\n1,9\n")
    (folder / "peeking_record.py").write_text(PEEKING.format(use="row.get(('PAY',))"))
    field = {"name": "ID", "type": "string", "transform": "peeking_record.transform"}
    (folder / "r.avsc").write_text(json.dumps({"type": "record", "name": "R", "fields": [field]}))
    keys = {"input.filename": "in.csv", "output.filename": "out.csv", "garglers": "schema"}
    with pytest.raises(ConfigError, match="reached through its frame"):
        launch(keys | {"schema.filename": "r.avsc"})
