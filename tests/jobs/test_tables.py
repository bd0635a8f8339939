import csv
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from donkey import ConfigError, DataError, Db, PassingError, Specification, Step, Trebuchet
from donkey.cli.progress import _format_line


def make_shop(database):
    database.execute(
        "create table customer (id integer primary key, name varchar(20))",
        "create table orders (id integer primary key, total integer)",
        "create table audit_log (line varchar(20))",
        "create view big as select * from orders where total > 5",
        "insert into customer values (1, 'Ann'), (2, 'Bo')",
        "insert into orders values (1, 10), (2, 0), (3, 7)",
    )


def to_folder(database, **more):
    return {"tables": "*", "input.db.url": database.url, "output.dirname": "out", **more}


def files_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def rows_in(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


@pytest.fixture
def shop(sqlite):
    make_shop(sqlite)
    return sqlite


def test_each_table_gets_its_own_job(launch, database):
    make_shop(database)
    report = launch(
        {
            "tables": "*",
            "tables.exclude": "audit_*",
            "input.db.url": database.url,
            "output.db.url": "sqlite:///new.db",
            "table.orders.output.table": "purchase",
            "table.orders.garglers": "filter",
            "table.orders.filter.where": "total > 0",
            "table.customer.input.max_rows": 1,
        }
    )
    assert rows_in("new.db", "select * from purchase") == [(1, 10), (3, 7)]
    assert rows_in("new.db", "select * from customer") == [(1, "Ann")]
    assert {name: own.written for name, own in report.tables.items()} == {
        "customer": 1,
        "orders": 2,
    }
    assert (report.read, report.written, report.filtered) == (4, 3, 1)
    assert "orders: read 3 rows, wrote 2 to purchase in new.db" in report.summary()
    assert "the view big" in report.summary()


@pytest.mark.parametrize("is_lent", [False, True])
def test_all_tables_are_of_one_moment(launch, folder, database, is_lent):
    make_shop(database)
    if database.url.startswith("sqlite"):
        database.execute("pragma journal_mode = wal")

    def write_meanwhile(row):
        database.execute("delete from orders")
        return row

    keys = to_folder(database, tables="customer,orders")
    engine = sa.create_engine(Db(url=database.url).address("input").url, poolclass=sa.NullPool)
    with engine.connect() as connection:
        report = launch(keys, gargler=write_meanwhile, input_db=connection if is_lent else None)
    assert report.tables["orders"].written == 3
    assert not report.notes


def test_a_failure_in_the_last_table_leaves_nothing(launch, folder, shop):
    keys = to_folder(shop, tables="orders,customer", **{"table.customer.input.type.name": "long"})
    with pytest.raises(DataError, match="customer, row 1"):
        launch(keys)
    assert not list(folder.iterdir())


def test_a_dry_run_counts_and_leaves_nothing(launch, folder, shop):
    assert launch(to_folder(shop), dry_run=True).tables["orders"].written == 3
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tables": "order"}, "no table matches order\n  Did you mean orders"),
        ({"tables": "x*"}, "no table matches x"),
        ({"tables.exclude": "audit"}, "no table matches audit"),
        ({"tables.exclud": "audit"}, "tables.exclud: unknown key"),
        ({"output.delimter": ";"}, "unknown key\n  Did you mean output.delimiter"),
        ({"table.orders.output.delimter": ";"}, "table orders: output.delimter: unknown key"),
        ({"table.order.output.delimiter": ";"}, "there is no table order"),
        ({"table.orders.rejects.max": "1"}, "all tables share rejects.max"),
        ({"retry.attempts": "x"}, "not a whole number"),
        ({"cluster.workers": "2"}, "a cluster needs files as its input"),
    ],
)
def test_wrong_keys_are_refused_before_any_row_moves(launch, shop, keys, message):
    seen = []
    with pytest.raises(ConfigError, match=message):
        launch(to_folder(shop, **keys), gargler=seen.append)
    assert not seen


def test_a_common_key_need_only_fit_one_table(launch, folder):
    (folder / "in").mkdir()
    (folder / "in/a.csv").write_text("x^y\n1^2\n")
    (folder / "in/b.jsonl").write_text('{"z": 1}\n')
    (folder / "in/README.md").write_text("Fixtures\n")
    keys = {"tables": "*", "input.dirname": "in", "input.delimiter": "^", "output.dirname": "out"}
    assert launch(keys).notes == ["not read in in: README.md"]
    assert files_in(folder / "out") == {"a.csv": "x,y\n1,2\n", "b.csv": "z\n1\n"}


def test_bad_rows_of_all_tables_share_one_file(launch, folder):
    (folder / "one.csv").write_text("n\n1\nx\n")
    (folder / "two.csv").write_text("n\ny\n2\n")
    keys = {"table.a.input.filename": "one.csv", "table.b.input.filename": "two.csv"}
    keys |= {"tables": "*", "input.type.n": "long", "output.dirname": "out", "rejects.max": 2}
    report = launch(keys)
    with open(report.rejects_file) as file:
        assert [row[:2] for row in csv.reader(file)][1:] == [
            ["a: one.csv", "3"],
            ["b: two.csv", "2"],
        ]


def test_a_view_is_picked_by_its_name(launch, folder, shop):
    launch(to_folder(shop, tables="BIG"))
    assert files_in(folder / "out") == {"big.csv": "id,total\n1,10\n3,7\n"}


def test_partitions_and_heirs_give_no_row_twice(launch, postgresql):
    postgresql.execute(
        "create schema s",
        "create table s.sale (n int) partition by range (n)",
        "create table s.sale_low partition of s.sale for values from (0) to (9)",
        "create table s.city (n int)",
        "create table s.capital () inherits (s.city)",
        *(f"insert into s.{table} values (1)" for table in ("sale", "city", "capital")),
    )
    keys = to_folder(postgresql, **{"input.db.schema": "s"})
    counts = {name: own.written for name, own in launch(keys).tables.items()}
    assert counts == {"sale": 1, "city": 1, "capital": 1}
    assert launch(keys | {"tables": "city"}).written == 2


def test_tables_go_to_another_schema(launch, postgresql):
    make_shop(postgresql)
    postgresql.execute("create schema backup")
    keys = {"tables": "*", "input.db.url": postgresql.url, "output.db.url": postgresql.url}
    launch(keys | {"output.db.schema": "backup"})
    assert postgresql.query("select count(*) from backup.orders") == [(3,)]


def test_one_sqlite_file_is_read_and_written(launch, shop):
    keys = {"tables": "customer,orders", "input.db.url": shop.url, "output.db.url": shop.url}
    launch(keys | {"table.customer.output.table": "c", "table.orders.output.table": "o"})
    assert shop.query("select count(*) from c, o") == [(6,)]


def test_odd_names_stay_in_the_folder_and_come_back(launch, folder):
    names = ["../x", "a.b", 'say "hi"', "100%20", "nul", " pad", "*"]
    with closing(sqlite3.connect("odd.db")) as connection:
        for name in names:
            quoted = name.replace('"', '""')
            connection.executescript(f'create table "{quoted}" as select 1 as n')
    launch({"tables": "*", "input.db.url": "sqlite:///odd.db", "output.dirname": "out"})
    assert sorted(path.name for path in folder.iterdir()) == ["odd.db", "out"]
    launch({"tables": "*", "input.dirname": "out", "output.db.url": "sqlite:///back.db"})
    assert sorted(n for (n,) in rows_in("back.db", "select name from sqlite_master")) == sorted(
        names
    )


def test_shared_statements_run_once_around_all_tables(launch, shop):
    keys = {"tables": "customer,orders", "input.db.url": shop.url}
    keys |= {"output.db.url": "sqlite:///new.db", "output.before": "create table log (n)"}
    launch(keys | {"output.after": "insert into log select count(*) from customer, orders"})
    assert rows_in("new.db", "select * from log") == [(6,)]


def test_one_table_may_be_incremental(launch, shop):
    keys = {"tables": "customer,orders", "input.db.url": shop.url, "output.keys": "id"}
    keys |= {"output.db.url": "sqlite:///new.db", "table.customer.output.mode": "upsert"}
    keys |= {"table.orders.incremental.column": "id"}
    launch(keys)
    shop.execute("insert into orders values (4, 1)")
    report = launch(keys)
    assert (report.tables["customer"].written, report.tables["orders"].written) == (2, 1)


def test_replace_may_empty_some_tables_but_not_all(launch, shop):
    keys = {"tables": "*", "input.db.url": shop.url, "output.db.url": "sqlite:///new.db"}
    keys |= {"output.mode": "replace"}
    launch(keys)
    shop.execute("delete from orders")
    launch(keys)
    assert rows_in("new.db", "select * from orders") == []
    shop.execute("delete from customer")
    with pytest.raises(DataError, match="would empty every table"):
        launch(keys)


def test_names_that_differ_in_case_never_overwrite_each_other(launch, folder, postgresql):
    postgresql.execute('create table "A" as select 1 n', "create table a as select 2 n")
    launch(to_folder(postgresql))
    assert files_in(folder / "out") == {"A.csv": "n\n1\n", "%61.csv": "n\n2\n"}
    with pytest.raises(ConfigError, match="A and a would both go to"):
        launch({"tables": "*", "input.db.url": postgresql.url, "output.db.url": "sqlite:///x.db"})


def test_no_table_is_truncated_under_the_snapshot(launch, postgresql):
    make_shop(postgresql)

    def truncate_meanwhile(row):
        with pytest.raises(Exception, match="lock timeout"):
            postgresql.execute("set lock_timeout = 5; truncate orders")
        return row

    keys = to_folder(postgresql, tables="customer,orders")
    assert launch(keys, gargler=truncate_meanwhile).tables["orders"].written == 3


def test_a_pooler_keeps_the_snapshot(launch, pooled):
    make_shop(pooled)
    assert launch(to_folder(pooled)).written == 5


def test_a_retry_starts_again_at_the_first_table(launch, shop):
    faults = [PassingError("lost")]

    class FailsOnce:
        def bind(self, schema):
            if "total" in schema.names and faults:
                raise faults.pop()
            return Step(schema, lambda batch: batch)

    keys = {"tables": "*", "input.db.url": shop.url, "output.db.url": "sqlite:///new.db"}
    assert launch(keys | {"retry.wait": 0}, gargler=FailsOnce()).written == 5
    assert not faults
    assert rows_in("new.db", "select count(*) from customer") == [(2,)]


def test_each_watched_workbook_is_one_commit(launch, folder, shop):
    launch({"tables": "*", "input.db.url": shop.url, "output.filename": "in/a.xlsx"})
    (folder / "in/b.xlsx").write_bytes((folder / "in/a.xlsx").read_bytes())
    keys = {"tables": "*", "watch.dirname": "in", "watch.settle": 0}
    assert launch(keys | {"output.db.url": "sqlite:///new.db"}).tables["orders"].written == 6


def test_each_table_is_diffed_with_a_sqlite_target(launch, folder, shop):
    launch(to_folder(shop, tables="customer,orders"))
    shop.execute("delete from customer", "update orders set total = 1")
    keys = {"tables": "*", "input.dirname": "out", "garglers": "diff", "diff.keys": "id"}
    keys |= {"table.orders.diff.input.table": "orders"}
    keys |= {"diff.input.db.url": shop.url, "output.db.url": shop.url}
    assert launch(keys | {"output.mode": "changes", "output.keys": "id"}).written == 5
    assert shop.query("select sum(total), count(*) from orders, customer") == [(34, 6)]


def test_many_tables_need_few_open_files(donkey, folder):
    resource = pytest.importorskip("resource")
    with closing(sqlite3.connect("many.db")) as connection:
        connection.executescript(
            f"begin;{''.join(f'create table t{n} (n);' for n in range(120))}end"
        )

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    assert donkey("copy", "many.db", "out/", preexec_fn=limit).returncode == 0
    assert len(files_in(folder / "out")) == 120


@pytest.mark.parametrize("target", ["output.dirname=out", "output.filename=out/all.xlsx"])
def test_a_kill_in_the_last_table_leaves_nothing(donkey, folder, shop, target):
    (folder / "steps.py").write_text("import os\ndef die(row):\n    os.kill(os.getpid(), 9)\n")
    job = f"tables=customer,orders\ninput.db.url={shop.url}\n{target}\n"
    job += "table.orders.garglers=x\ntable.orders.x.gargler=steps:die\n"
    assert donkey("run", "-", input=job, env={"PYTHONDONTWRITEBYTECODE": "1"}).returncode == -9
    assert [path.name for path in folder.iterdir()] == ["steps.py"]


def test_the_progress_bar_shows_the_table_and_the_whole(folder, shop):
    lines = []

    def follow(work):
        work.commit.cleanup.callback(lambda: lines.append(_format_line(work, 1, 200)))

    Trebuchet(follow).launch(Specification(to_folder(shop, tables="customer,orders")))
    assert lines == ["[##########----------] table 2 of 2: orders, 5 rows, 5 a second"]
