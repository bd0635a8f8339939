import pytest

from donkey import ConfigError, DataError

RULES = """
def long_name(row):
    return len(row["name"]) > 4

def known(row, cache):
    return row["ID"] in cache
"""
KEYS = {"input.filename": "in.csv", "output.filename": "out.csv", "garglers": "filter"}


@pytest.fixture
def kept(folder, launch):
    (folder / "in.csv").write_text("ID,NAME,PAY\n1,Fred,9000\n2,Wilma,60000\n3,,\n4,Betty,n/a\n")
    (folder / "filter_rules.py").write_text(RULES)

    def kept(keys):
        report = launch(KEYS | keys)
        lines = (folder / "out.csv").read_text().splitlines()
        return [line[0] for line in lines[1:]], report.filtered, report.rejected

    return kept


def test_untyped_cells_compare_as_numbers(kept):
    with pytest.raises(DataError, match=r'in.csv, line 5, column PAY: "n/a" is not a number'):
        kept({"filter.where": "PAY > 50000"})
    assert kept({"filter.where": "PAY > 50000", "rejects.max": 1}) == (["2"], 2, 1)
    assert kept({"filter.where": "PAY > 50000", "input.null": "n/a"}) == (["2"], 3, 0)


def test_a_column_that_only_the_filter_uses_is_read(kept):
    keys = {"garglers": "filter,map", "filter.where": "NAME like '%t%'", "map.from.ID": "ID"}
    assert kept(keys) == (["4"], 3, 0)


@pytest.mark.parametrize(("where", "count"), [("true", 4), ("1 = 2", 0), ("null", 0)])
def test_constant_conditions(kept, where, count):
    assert len(kept({"filter.where": where})[0]) == count


def test_a_function(kept):
    keys = {"filter.call": "filter_rules:long_name"}
    with pytest.raises(DataError, match=r"line 4: long_name \(filter_rules.py, line 3\) raised"):
        kept(keys)
    assert kept(keys | {"rejects.max": 1}) == (["2", "4"], 1, 1)
    assert kept(keys | {"filter.where": "NAME <> 'Betty'"}) == (["2"], 3, 0)


@pytest.mark.parametrize("keys", [{"filter.cached": "id"}, {"filter.call": "filter_rules:known"}])
def test_the_cache_of_an_earlier_run(kept, folder, keys):
    with pytest.raises(ConfigError, match="there is no cache"):
        kept(keys)
    (folder / "ids.csv").write_text("ID\n4\n2\n9\n")
    entry = {"cache.e.key": "ID", "cache.e.value": "ID"}
    kept({"input.filename": "ids.csv", "garglers": "cache", **entry})
    assert kept(keys) == (["2", "4"], 2, 0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "filter has no condition"),
        ({"filter.where": "PAY + 1"}, "filter.where: a number stands where a condition must"),
        ({"filter.cached": "IDD"}, "Did you mean ID"),
    ],
)
def test_wrong_keys(kept, keys, message):
    with pytest.raises(ConfigError, match=message):
        kept(keys)
