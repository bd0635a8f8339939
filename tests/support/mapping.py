"""Schemas and functions for the tests of the `schema` step."""

from tests.support.avro import record

FUNCTIONS = """
def add(number):
    return lambda value, record, schema, variables: value and int(value) + int(number)

def by(column):
    return lambda key, record, variables: record[(column,)]

def split():
    def function(value, record, schema, variables):
        first, last = value.split()
        return first, {("last",): last, ("inner", "last"): last}
    return function

def show():
    return lambda value, record, schema, variables: repr((record, list(schema), variables))

def one_of():
    return lambda value, *_: {"a": 1, "b": 2.75, "c": "3", "d": 2**70, "e": [1], "f": (1,)}[value]

def count():
    def function(value, record, schema, variables):
        variables["n"] = variables.get("n", 0) + 1
        return variables["n"]
    return function
"""
TEXT, LONG = ["null", "string"], ["null", "long"]
CAR = record("Car", seats=("long", {"aliases": ["n"]}), make=(TEXT, {"transform": "copyFrom(m)"}))
VAN = record("Van", load=("long", {"aliases": ["n"], "transform": "mine.add(100)"}))
VEHICLE = record(
    id="long", details=(["null", "Car", "Van"], {"nestedSchemaSelector": "mine.by(kind)"})
)
VEHICLES = "id,kind,n,m\n1,Car,4,Fiat\n2,Van,5,Ford\n3,,6,\n4,Car,2,\n"
