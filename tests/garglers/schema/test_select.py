import csv
import json
from pathlib import Path

import pytest

from tests.support.avro import header, read_avro, record, saved
from tests.support.mapping import CAR, LONG, TEXT, VAN, VEHICLE, VEHICLES


def test_the_selector_picks_a_nested_schema_for_each_record(mapped):
    keys = {"spitters": "output,copy", "copy.filename": "out.csv"}
    details = [{"seats": 4, "make": "Fiat"}, {"load": 105}, None, {"seats": 2, "make": None}]
    assert [row["details"] for row in mapped(VEHICLES, VEHICLE, CAR, VAN, keys=keys)] == details
    assert header()["fields"][1]["type"] == ["null", CAR, VAN]
    cells = [row["details"] for row in csv.DictReader(Path("out.csv").read_text().splitlines())]
    assert [json.loads(cell or "null") for cell in cells] == details


def test_nested_schemas_with_the_same_fields_keep_their_types(mapped):
    car, van = (
        record(n, v=(t, {"aliases": ["n"]})) for n, t in [("Car", "long"), ("Van", "string")]
    )
    mapped(VEHICLES, VEHICLE, car, van)
    details = [row["details"] for row in read_avro(return_record_name=True)]
    assert details[:2] == [("Car", {"v": 4}), ("Van", {"v": "5"})]


def test_faults_in_nested_records_name_their_rows(mapped):
    text = VEHICLES + "5,Bus,1,\n6,Car,x,\n7,Van,x,\n8,Van,1,\n"
    rows = mapped(text, VEHICLE, CAR, VAN, keys={"rejects.max": 3, "rejects.filename": "bad.csv"})
    assert [row["id"] for row in rows] == [1, 2, 3, 4, 8]
    bad = list(csv.DictReader(Path("bad.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["line"] for row in bad] == ["6", "7", "8"]
    for row, part in zip(
        bad, ['gave "Bus"', '"x" is not a number', "mine.py, line 3"], strict=True
    ):
        assert part in row["reason"]


def test_the_schema_written_may_differ(mapped):
    other = record(details=["Car", "null"], added=TEXT)
    keys = {"output.schema": saved(other, "other.avsc")}
    text = "id,kind,n,m\n1,Car,4,Fiat\n"
    rows = mapped(text, VEHICLE, CAR, VAN, keys=keys)
    assert rows == [{"details": {"seats": 4, "make": "Fiat"}, "added": None}]
    keys["output.nested"] = saved(record("Car", seats="string", doors=LONG), "car2.avsc")
    rows = mapped(text, VEHICLE, CAR, VAN, keys=keys)
    assert rows == [{"details": {"seats": "4", "doors": None}, "added": None}]


def test_a_later_step_may_change_the_columns(mapped):
    keys = {"garglers": "schema,columns", "columns.type.id": "string"}
    rows = mapped(VEHICLES, VEHICLE, CAR, VAN, keys=keys)
    assert rows[1] == {"id": "2", "details": {"load": 105}}


def test_a_nested_record_needs_no_selector(mapped):
    place = record("Place", town=(TEXT, {"aliases": ["city"]}), zip=(LONG, {"transform": "toInt"}))
    schema = record(
        place=["null", place],
        tags=["null", {"type": "array", "items": "long"}],
        zip=(TEXT, {"aliases": ["place.zip"]}),
    )
    text = (
        "<all><r><place><zip>01</zip><x>1</x></place><tags><t>1</t><t>2</t></tags></r>"
        "<r/><r><city>Leeds</city></r></all>"
    )
    assert mapped(text, schema) == [
        {"place": {"town": None, "zip": 1}, "tags": [1, 2], "zip": "01"},
        {"place": None, "tags": None, "zip": None},
        {"place": {"town": "Leeds", "zip": None}, "tags": None, "zip": None},
    ]


TWIN = record("Twin", seats=("long", {"aliases": ["n"]}), make=(TEXT, {"aliases": ["m"]}))
TWINS = record(
    id="long", details=(["null", "Car", "Twin"], {"nestedSchemaSelector": "mine.by(kind)"})
)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"spitters": "output,csv", "csv.filename": "out.csv"},
        {"garglers": "schema,filter", "filter.where": "id > 1"},
        {"output.schema": "row.avsc"},
    ],
)
def test_the_file_holds_the_schema_that_the_selector_chose(mapped, keys):
    mapped("id,kind,n,m\n1,Car,4,Fiat\n2,Twin,4,Fiat\n3,Car,2,\n", TWINS, CAR, TWIN, keys=keys)
    chosen = {row["id"]: row["details"][0] for row in read_avro(return_record_name=True)}
    assert chosen == {2: "Twin", 3: "Car"} | ({} if "filter.where" in keys else {1: "Car"})


@pytest.mark.parametrize("way", ["details", "*", "step"])
def test_several_nested_schemas_flatten_to_the_columns_of_them_all(mapped, way):
    keys = {"garglers": "schema,flatten"} if way == "step" else {"csv.flatten": way}
    keys |= {"spitters": "output,csv", "csv.filename": "out.csv"}
    mapped("id,kind,n,m\n1,Car,9007199254740993,007\n2,,6,\n", VEHICLE, CAR, VAN, keys=keys)
    assert Path("out.csv").read_text().splitlines() == [
        "id,details_seats,details_make,details_load",
        "1,9007199254740993,007,",
        "2,,,",
    ]
