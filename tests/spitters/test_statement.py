import pytest

from donkey.core.errors import ConfigError, DataError
from tests.support.loading import loading, rows

TABLE = "create table t (id integer primary key, name text, note text)"


def running(database, text, template, **keys):
    keys = loading(database, text, template=template, **keys)
    del keys["output.table"]
    return keys


def test_tokens_are_bound_bare_quoted_or_within_text(launch, database):
    database.execute(TABLE)
    template = "insert into t values (@ID@, '@NAME@', 'it''s 5% @NAME@') -- @NAME@"
    text = 'id,name\n1,"x\'); drop table t; --\\\n%s $1"\n2,\n'
    name = "x'); drop table t; --\\\n%s $1"
    assert launch(running(database, text, template)).written == 2
    assert rows(database) == [(1, name, f"it's 5% {name}"), (2, None, "it's 5% ")]


def test_several_statements_run_row_by_row(launch, database):
    database.execute(TABLE)
    template = (
        "update t set note = '@name@' where name like 'a%' and note is null;"
        " insert into t (id, name) values (@id@, @name@); delete from t where id < 0"
    )
    launch(running(database, "id,name\n1,a\n2,ab\n3,c\n", template, input__type__id="long"))
    assert rows(database) == [(1, "a", "ab"), (2, "ab", "c"), (3, "c", None)]


def test_an_upsert_may_use_a_token_twice(launch, database):
    database.execute(TABLE)
    clause = "duplicate key update" if database.kind == "mysql" else "conflict (id) do update set"
    template = f"insert into t (id) values (@id@) on {clause} name = @name@, note = '5%'"
    launch(running(database, "id,name\n1,a\n1,b\n", template))
    assert rows(database) == [(1, "b", "5%")]


@pytest.mark.parametrize(
    "template",
    [
        "insert into t (id, Price) values (@id@ + 10, '@price@')",
        "insert into t select @id@ + 10, @price@",
        "delete from t where id < 0; update t set price = (@price@) where id = @id@",
    ],
)
def test_a_parameter_that_would_be_rounded_is_a_bad_row(launch, database, template):
    database.execute(
        "create table t (id integer, price decimal(10, 2))", "insert into t values (1, 0), (2, 0)"
    )
    # SQLite ignores the declared places, but keeps only a double's digits.
    text = "id,price\n1,1.500\n2,1.00500000000000000001\n"
    keys = running(database, text, template, input__type__id="long")
    with pytest.raises(DataError, match=r"line 3, column price: .1\.005"):
        launch(keys)
    assert launch(keys | {"rejects.max": 1}).written == 1
    assert database.query("select price from t where price <> 0") == [(1.5,)]


@pytest.mark.parametrize(
    "template",
    [
        "replace low_priority t values (1, @price@)",
        "update ignore t as x set x.price = @price@",
        "insert into t (select 1, @price@)",
        "insert into t (id) values (1) on duplicate key update price = @price@",
    ],
)
def test_a_parameter_is_found_in_other_kinds_of_statement(launch, mariadb, template):
    mariadb.execute("create table t (id integer primary key, price decimal(10, 2))")
    with pytest.raises(DataError, match="more decimal places"):
        launch(running(mariadb, "price\n1.005\n", template))


def test_a_time_that_would_be_cut_is_a_bad_row(launch, database):
    clock = "datetime(1)" if database.kind == "mysql" else "timestamp(1)"
    database.execute(f"create table t (day date, at {clock})")
    text = (
        "day,at\n20240102,2024-01-02 03:04:05.50\n2024-01-02 10:30,\n"
        ",2024-01-02 03:04:05.55\n,2024-01-02 03:04:05+02:00\n"
    )
    keys = running(database, text, "insert into t values (@day@, @at@)", rejects__max=3)
    assert launch(keys).written == (4 if database.kind == "sqlite" else 1)


def test_midnight_fits_a_date_on_either_clock(launch, postgresql):
    postgresql.execute("create table t (day date)")
    text = "day\n1/2/2024 12:00:00 AM\n1/2/2024 0:00\n1/2/2024 12:00:00 PM\n1/2/2024 12:01 AM\n"
    keys = running(postgresql, text, "insert into t values (@day@)", rejects__max=2)
    assert launch(keys).written == 2


@pytest.mark.parametrize("database", ["sqlite", "mariadb", "mysql"], indirect=True)
def test_an_insert_that_lists_no_columns_passes_over_hidden_ones(launch, database):
    hidden = "as (price * 2)" if database.kind == "sqlite" else "invisible"
    database.execute(f"create table t (n integer {hidden}, note text, price decimal(10, 2))")
    text = "note,price\n1.00500000000000000001,1.5\n1,1.00500000000000000001\n"
    keys = running(database, text, "insert into t values (@note@, @price@)", rejects__max=1)
    launch(keys)
    assert rows(database, "note, price") == [("1.00500000000000000001", 1.5)]


def test_a_statement_may_round_a_parameter_itself(launch, database):
    database.execute("create table t (price decimal(10, 2))")
    template = "insert into t values (round(cast(@price@ as decimal(10, 3)), 2))"
    launch(running(database, "price\n1.499\n", template))
    assert rows(database) == [(1.5,)]


def test_a_refused_row_is_a_bad_row(launch, database):
    database.execute(TABLE)
    keys = running(database, "id\n1\n1\n3\n", "insert into t (id) values (@id@)")
    with pytest.raises(DataError, match="line 3: the database refused it"):
        launch(keys)
    launch(keys | {"rejects.max": 1}, dry_run=True)
    assert rows(database) == []
    assert launch(keys | {"rejects.max": 1}).written == 2
    assert rows(database, "id") == [(1,), (3,)]


@pytest.mark.parametrize("more", ["", "; update t set note = '@name@;' where id = @id@"])
def test_many_statements_keep_their_order_and_name_the_refused_rows(launch, database, more):
    database.execute(TABLE)
    names = [f"{n}';" + "x" * 200 for n in range(3000)]
    ids = [0 if n in (1, 1700, 2999) else n for n in range(3000)]
    text = "id,name\n" + "".join(f"{n},{name}\n" for n, name in zip(ids, names, strict=True))
    template = f"insert into t (id, name) select @id@, '@name@'{more}"
    report = launch(running(database, text, template, rejects__max=3, input__type__id="long"))
    assert report.rejected == 3
    kept = [(n, names[n], f"{names[n]};" if more else None) for n in sorted(set(ids))]
    assert rows(database) == kept


def test_a_wrong_statement_is_the_jobs_fault_and_no_rows(launch, database):
    with pytest.raises(ConfigError, match=r"output\.template.*nowhere"):
        launch(running(database, "id\n1\n", "delete from nowhere where id = @id@", rejects__max=5))


@pytest.mark.parametrize(
    ("template", "complaint"),
    [('delete from "@id@"', "can't be bound"), ("delete from t; commit", "end the transaction")],
)
def test_what_cannot_be_kept_safe_is_refused(launch, sqlite, template, complaint):
    with pytest.raises(ConfigError, match=complaint):
        launch(running(sqlite, "id\n1\n", template))


def test_a_parameter_needs_no_type_from_its_place(launch, postgresql):
    postgresql.execute("create table t (id integer, v text)")
    sql = "insert into t select @id@, concat('@a@', '-', @a@) where '@a@' is not null"
    keys = loading(postgresql, "id,a\n1,x\n2,\n", template=sql)
    del keys["output.table"]
    launch(keys)
    assert rows(postgresql) == [(1, "x-x")]


def test_a_refused_row_brings_no_noise_from_the_driver(donkey, folder, postgresql):
    postgresql.execute(TABLE)
    template = "insert into t (id) values (@id@); update t set note = 'x' where id = @id@"
    text = "id\n1\n" + "".join(f"{n}\n" for n in range(1, 2000))
    keys = running(postgresql, text, template, rejects__max=1, rejects__filename="bad.csv")
    (folder / "job.properties").write_text("".join(f"{k}={v}\n" for k, v in keys.items()))
    done = donkey("run", "-q", "job.properties")
    assert (done.returncode, done.stderr, len(rows(postgresql))) == (0, "", 1999)
