"""Tables that exist are filled and emptied whatever their foreign keys."""

import csv
from pathlib import Path

import pytest
import sqlalchemy as sa

import donkey
from donkey.core.errors import DataError, DonkeyError
from donkey.sql.address import Db
from tests.support.migrating import migrate

FIXTURES = {
    "a_item": "id,staff\n1,2\n",
    "dept": "id,manager\n1,1\n",
    "staff": "id,dept,boss\n1,1,2\n2,1,1\n",
}
TREE = (
    "create table node (id int primary key, up int not null, foreign key (up) references node (id))"
)


@pytest.fixture
def firm(database, folder):
    """A cycle in which no column may be null, and a folder of its rows."""
    manager, is_sqlite = "foreign key (manager) references staff (id)", database.kind == "sqlite"
    database.execute(
        f"create table dept (id int primary key, manager int not null{f', {manager}' * is_sqlite})",
        "create table staff (id int primary key, dept int not null, boss int not null,"
        " foreign key (dept) references dept (id) on delete cascade,"
        " foreign key (boss) references staff (id))",
        "create table a_item (id int primary key, staff int,"
        " foreign key (staff) references staff (id) on delete cascade)",
        *([] if is_sqlite else [f"alter table dept add {manager}"]),
    )
    Path("rows").mkdir()
    for name, text in FIXTURES.items():
        Path(f"rows/{name}.csv").write_text(text)
    return database


def counts(database):
    return [database.query(f"select count(*) from {name}")[0][0] for name in FIXTURES]


@pytest.mark.parametrize("way", ["connection", "script"])
def test_a_cycle_is_filled_replaced_and_upserted(firm, way):
    for mode in ("append", "replace", "upsert"):
        migrate("rows/", firm, way, mode=mode, keys="id" if mode == "upsert" else (), create=False)
        assert counts(firm) == [1, 1, 2]


@pytest.mark.parametrize("database", ["postgresql", "mariadb", "mysql"], indirect=True)
def test_a_user_who_owns_nothing_loads_a_cycle(firm):
    user = f"clerk_{firm.name}"
    if firm.kind == "postgresql":
        firm.execute(
            f"create user {user} password 'x'",
            f"grant all on all tables in schema public to {user}",
        )
    else:
        rights = "select, insert, update, delete, create temporary tables"
        firm.execute(
            f"create user {user}@localhost identified by 'x'",
            f"grant {rights} on {firm.name}.* to {user}@localhost",
        )
    for _ in range(2):
        donkey.copy("rows/", firm.url_for(f"{user}:x"), mode="replace")
    donkey.copy("rows/", "rows.sql", dialect=firm.kind, mode="replace", create=False)
    if firm.kind == "postgresql":
        firm.client(f"set role {user};\n" + Path("rows.sql").read_text())
    else:
        firm.client(Path("rows.sql"), f"--user={user}", "--password=x")
    assert counts(firm) == [1, 1, 2]


@pytest.mark.parametrize("checks", [True, False])
def test_on_a_lent_connection(firm, checks):
    engine = sa.create_engine(Db(url=firm.url).address("output").url, poolclass=sa.NullPool)
    with engine.connect() as connection:
        if firm.kind == "sqlite":
            connection.exec_driver_sql(f"pragma foreign_keys = {int(checks)}")
        connection.exec_driver_sql("delete from a_item")
        for _ in range(2):
            donkey.copy("rows/", connection, mode="replace")
        Path("rows/a_item.csv").write_text("id,staff\n1,2\n2,9\n")
        with pytest.raises(DataError, match=r"a_item\.csv, line 3"):
            donkey.copy("rows/", connection, mode="replace")
        assert connection.exec_driver_sql("select count(*) from staff").scalar() == 2
        if checks:
            with pytest.raises(sa.exc.IntegrityError):
                connection.exec_driver_sql("insert into a_item values (5, 5)")
    assert counts(firm) == [0, 0, 0]


def test_an_orphan_in_a_cycle_is_named(firm):
    Path("rows/staff.csv").write_text("id,dept,boss\n1,1,2\n2,1,1\n3,1,9\n")
    named = r'staff\.csv, line 4: the foreign key.* of staff \(boss\) .* staff whose id is "9"'
    with pytest.raises(DataError, match=named):
        migrate("rows/", firm)
    with pytest.raises(AssertionError, match="staff"):
        migrate("rows/", firm, "script", create=False)
    assert counts(firm) == [0, 0, 0]


def test_replacing_a_cycle_spares_a_table_outside(firm):
    migrate("rows/", firm)
    with pytest.raises(DonkeyError, match="a_item"):
        migrate("rows/", firm, mode="replace", table=["dept", "staff"])
    assert counts(firm) == [1, 1, 2]


@pytest.mark.parametrize("mode", ["replace", "upsert"])
def test_one_table_takes_children_before_their_parents(launch, database, mode):
    database.execute(TREE)
    for part in range(2):  # Each file is a batch of its own.
        ids = range(1500 * part, 1500 * (part + 1))
        Path(f"{part}.csv").write_text("id,up\n" + "".join(f"{n},{2999 - n}\n" for n in ids))
    keys = {"input.filename": "?.csv", "output.db.url": database.url, "output.table": "node"}
    for _ in range(2):
        assert launch({**keys, "output.mode": mode}).written == 3000
    assert database.query("select count(*) from node") == [(3000,)]


def test_orphans_and_their_descendants_may_be_set_aside(launch, database):
    database.execute(TREE)
    Path("a.csv").write_text("id,up\n1,2\n3,4\n2,2\n4,9\n2,2\n")
    keys = {"input.filename": "a.csv", "output.db.url": database.url, "output.table": "node"}
    report = launch({**keys, "rejects.max": "3", "rejects.filename": "bad.csv"})
    assert (report.written, report.rejected) == (2, 3)
    assert database.query("select id from node order by 1") == [(1,), (2,)]
    lines = Path("bad.csv").read_text().splitlines()[1:]
    assert sorted(row[1] for row in csv.reader(lines)) == ["3", "5", "6"]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_deferred_key_names_its_line(launch, new_database, kind):
    database = new_database(kind)
    database.execute(
        "create table p (id int primary key)",
        "create table c (p int references p (id) deferrable initially deferred)",
        "insert into p values (1)",
    )
    Path("a.csv").write_text("p\n1\n1\n2\n")
    with pytest.raises(DataError, match=r"a\.csv, line 4: the foreign key.* of c \(p\)"):
        launch({"input.filename": "a.csv", "output.db.url": database.url, "output.table": "c"})


def test_keys_default_to_the_primary_key_of_the_source(launch, sqlite, postgresql):
    sqlite.execute("create table t (Id int primary key, v text)", "insert into t values (1, 'a')")
    keys = {"input.db.url": sqlite.url, "input.table": "t", "input.names": "snake"}
    keys |= {"output.db.url": postgresql.url, "output.table": "t", "output.mode": "upsert"}
    launch(keys)
    sqlite.execute("update t set v = 'b'")
    launch(keys)
    assert postgresql.query("select id, v from t") == [(1, "b")]
