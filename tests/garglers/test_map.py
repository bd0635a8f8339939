import pytest

from donkey import ConfigError, DataError

RULES = """
from decimal import Decimal

def initial(row):
    return row["name"][0]

def half(row, by=2):
    return Decimal(row["PAY"]) / by

def seen(row, cache):
    return cache.get(row["ID"])

def wrong(a, b, c):
    pass
"""


@pytest.fixture
def mapped(folder, launch):
    (folder / "in.csv").write_text("ID,NAME,PAY\n007,Fred,10.50\n2,Wilma,3\n")
    (folder / "map_rules.py").write_text(RULES)

    def mapped(keys, output="out.csv", **more):
        keys = {f"map.{key}": value for key, value in keys.items()}
        files = {"input.filename": "in.csv", "output.filename": output}
        launch({**files, "garglers": "map", **keys, **more})
        return (folder / output).read_text().splitlines()

    return mapped


def test_fields_come_in_the_order_stated(mapped):
    keys = {
        "sql.RAISED": "pay * 1.1",
        "static.KIND": "007",
        "call.I": "map_rules:initial",
        "from.CODE": "id",
        "sql.ONE": "1",
    }
    assert mapped(keys) == ["RAISED,KIND,I,CODE,ONE", "11.550,007,F,007,1", "3.3,007,W,2,1"]


def test_constants_alone_give_a_row_for_each_row(mapped):
    assert mapped({"static.A": "x"}) == ["A", "x", "x"]


def test_others_keep_their_places_and_fields_see_the_row_that_came_in(mapped):
    keys = {"others": "keep", "sql.NEW": "NAME", "sql.name": "upper(NAME)"}
    assert mapped(keys)[:2] == ["ID,name,PAY,NEW", "007,FRED,10.50,Fred"]


def test_types(mapped):
    keys = {"call.H": "map_rules:half", "type.h": "decimal(6,3)", "from.N": "ID", "type.N": "long"}
    assert mapped(keys, "out.jsonl") == ['{"H":5.250,"N":7}', '{"H":1.500,"N":2}']
    with pytest.raises(DataError, match=r'line 2, column P: "21.50" is not a whole number'):
        mapped({"sql.P": "PAY + 11", "type.P": "long"})


def test_rounding_happens_when_the_hint_is_followed(mapped):
    keys = {"sql.P": "PAY / 8", "type.P": "decimal(6,2)"}
    with pytest.raises(DataError, match=r"map.round.P=half_up"):
        mapped(keys)
    keys |= {"call.H": "map_rules:half", "type.H": "long", "round.H": "up", "round.P": "half_up"}
    assert mapped(keys) == ["P,H", "1.31,6", "0.38,2"]


def test_a_function_sees_the_cache(mapped):
    cache = {"garglers": "cache,map", "cache.e.key": "ID", "cache.e.value": "NAME"}
    assert mapped({"call.SEEN": "map_rules:seen"}, **cache) == ["SEEN", "Fred", "Wilma"]


def test_a_bad_row_keeps_its_line_and_its_text(mapped, folder):
    keys = {"sql.A": "1 / (ID - 2)", "sql.B": "1 % (ID - 2)"}
    assert mapped(keys, **{"rejects.max": 1, "rejects.filename": "bad.csv"}) == ["A,B", "0.2,1"]
    assert '"3","map.sql.A: division by zero","2,Wilma,3"' in (folder / "bad.csv").read_text()


def test_later_steps_bind_to_what_a_function_gave(mapped):
    more = {"garglers": "map,filter", "filter.where": "H > 2"}
    assert mapped({"call.H": "map_rules:half"}, **more) == ["H", "5.25"]


def test_no_rows(mapped, folder):
    (folder / "in.csv").write_text("ID,NAME,PAY\n")
    assert mapped({"call.H": "map_rules:half", "sql.P": "PAY * 2"}) == ["H,P"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "map has no fields"),
        ({"from.A": "NMAE"}, "map.from.A: there is no column NMAE\n  Did you mean NAME?"),
        ({"from.A": "ID", "static.A": "x"}, "the field A is made twice"),
        ({"from.A": "ID", "type.B": "long"}, "map.type.B"),
        ({"call.A": "map_rules:wrong"}, r"must take \(row\) or \(row, cache\)"),
    ],
)
def test_wrong_keys(mapped, keys, message):
    with pytest.raises(ConfigError, match=message):
        mapped(keys)


def test_steps_take_columns_named_like_patterns(folder, launch):
    (folder / "in.csv").write_text("^k$,*\n1,a\n,b\n")
    keys = {"input.filename": "in.csv", "output.filename": "out.csv"}
    keys |= {"garglers": "columns,cache,filter,map", "columns.default.^k$": "7"}
    keys |= {"cache.a.key": "^k$", "cache.a.value": "*", "filter.cached": "^k$"}
    keys |= {"filter.where": '"^k$" > 0', "map.sql.^x$": '"^k$" * 2 || "*"'}
    launch(keys | {"map.call.^n$": "builtins:len"})
    assert (folder / "out.csv").read_text() == "^x$,^n$\n2a,2\n14b,2\n"
