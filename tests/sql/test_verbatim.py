"""Between databases of one kind, every value arrives as it is stored."""

import pytest

import donkey
from donkey.core.errors import DataError
from tests.support.migrating import migrate

ODD_VALUES = {
    "sqlite": (
        "a, b blob, c integer, d boolean, e datetime, f decimal(5, 2), g text, h json",
        "(1, 1, '', 't', '2024-01-31T10:00:00.120000', 1.005, x'00', '5'),"
        " ('1', 'x', 2, 'f', '2024-01-31 10:00:00.000000', 2, 'a''\r', '\"s\"'),"
        " (0.1, x'ff', 2.5, 1, null, null, null, null), (x'', null, null, null, 7, 9e999, '', 1)",
        "quote({})",
    ),
    "postgresql": (
        "a date, b timestamp, c timestamptz, d time, e jsonb, f bytea",
        "('infinity', '0044-03-15 BC', '-infinity', '24:00', '1.50', '\\x00'),"
        " ('20240-01-01', null, '2024-01-31 10:00:00.5+02', null, 'null', null)",
        "{}::text",
    ),
    "mysql": (
        "a date, b datetime(3), c time, d tinyint(1)",
        "('0000-00-00', '2024-00-00', '-838:00:00', 2), (null, '2024-01-31 10:00:00.5', 0, 1)",
        "concat({})",
    ),
}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb"])
def test_values_that_no_other_database_holds(new_database, kind):
    source = new_database(kind)
    columns, rows, shown = ODD_VALUES[source.kind]
    source.execute(f"create table t ({columns})", f"insert into t values {rows}")
    names = [column.split()[0] for column in columns.replace("5, 2", "").split(", ")]
    query = f"select {', '.join(map(shown.format, names))} from t"
    for way in ("connection", "script"):
        target = new_database(kind)
        for mode in (None, "replace"):
            migrate(source.url, target, way, mode=mode)
            assert target.query(query) == source.query(query)
    if kind != "sqlite":
        assert donkey.compare(source.url, target.url).same
        target.execute("update t set a = '2024-01-31'")
        assert not donkey.compare(source.url, target.url).same


def test_a_table_of_other_types_still_gets_its_values_checked(new_database):
    source, target = new_database("postgresql"), new_database("postgresql")
    source.execute("create table t (a time)", "insert into t values ('10:00:00.5')")
    target.execute("create table t (a time(0))")
    with pytest.raises(DataError, match="more digits of a second"):
        donkey.copy(source.url, target.url)


def test_a_mixed_column_that_a_step_reads_as_text_is_named(new_database):
    source = new_database("sqlite")
    source.execute("create table t (a, b)", "insert into t values (1, 'x'), ('x', 'y')")
    report = donkey.copy(source.url, "new.db", where="b <> 'z'")
    assert report.notes == ["t.a mixes types, and is read as text"]


def test_a_bad_row_shows_its_mixed_cells_plainly(new_database):
    source = new_database("sqlite")
    source.execute(
        "create table p (id integer primary key)",
        "create table c (p int references p)",
        "insert into p values (1)",
        "insert into c values (1), ('n/a')",
    )
    with pytest.raises(DataError, match=r'row 2: .* whose id is "n/a"'):
        donkey.copy(source.url, "new.db")
    donkey.copy(source.url, "new.db", set={"rejects.max": 1, "rejects.filename": "bad.csv"})
    assert donkey.read("bad.csv")["row"].to_list() == ['{"p": "n/a"}']
