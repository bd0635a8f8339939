"""New tables get the structure of their sources."""

import random
from pathlib import Path

import pytest

import donkey
from donkey.core.errors import ConfigError, DataError
from tests.support.migrating import KINDS, keys_of, migrate, structure_of
from tests.support.processes import started

WAYS = ("connection", "script")
COUNTERS = {
    "sqlite": "integer primary key",
    "postgresql": "serial primary key",
    "mysql": "bigint unsigned auto_increment primary key",
}


def make_shop(database):
    """Two tables in a cycle, one of which also refers to itself, with rows before their parents."""
    counter, quote = COUNTERS[database.kind], database.quote
    number = "bigint unsigned" if database.kind == "mysql" else "integer"
    moment = "datetime" if database.kind == "mysql" else "timestamp"
    manager = "foreign key (manager) references staff (id)"
    is_sqlite = database.kind == "sqlite"
    database.execute(
        f"create table dept (id {counter}, code varchar(10) not null unique, manager {number}"
        f"{f', {manager}' * is_sqlite})",
        f"create table staff (id {counter}, dept {number} not null, boss {number},"
        f" {quote('order')} varchar(20) not null default 'it''s', pay decimal(8, 2) default -1.5,"
        f" since {moment} default current_timestamp, {quote('references')} text,"
        " foreign key (dept) references dept (id) on delete cascade,"
        " foreign key (boss) references staff (id) on delete set null,"
        " constraint paid check (pay > -5))",
        f"create index by_order on staff ({quote('order')}, pay desc)",
        "create table a_note (code varchar(10), body text,"
        " foreign key (code) references dept (code))",
        "create table vacant (x int, y date, primary key (x, y))",
        *([] if is_sqlite else [f"alter table dept add {manager}"]),
        "insert into dept (id, code) values (1, 'a'), (7, 'b')",
        "insert into staff (id, dept) values (1, 1), (2, 7), (40, 7)",
        "update staff set boss = 40",
        "update dept set manager = 2",
        "insert into a_note values ('a', 'é'), ('a', 'é'), (null, null)",
    )
    return database


@pytest.mark.parametrize("theirs", KINDS)
@pytest.mark.parametrize("ours", KINDS)
def test_every_pair_of_databases(new_database, ours, theirs):
    source = make_shop(new_database(ours))
    for way in WAYS:
        target = new_database(theirs)
        report = migrate(source.url, target, way)
        assert keys_of(target) == keys_of(source)
        assert donkey.compare(source.url, target.url).same
        target.execute("insert into staff (dept) values (1)")
        order = target.quote("order")
        ((id_, text, pay, since),) = target.query(
            f"select id, {order}, pay, since from staff where id > 40"
        )
        assert (id_, text, float(pay), since is None) == (41, "it's", -1.5, False)
        assert structure_of(target)["vacant"].columns["y"].declared.lower() == "date"
        is_same_kind = source.kind == target.kind
        assert ("staff lacks the check paid" in report.notes) != is_same_kind
        assert [c.name for c in structure_of(target)["staff"].checks] == ["paid"] * is_same_kind
        if ours != "postgresql":
            continue
        migrate(source.url, target, way, mode="replace")
        migrate(source.url, target, way, mode="upsert", table=["dept", "staff"])
        assert keys_of(target) == keys_of(source)
        assert donkey.compare(source.url, target.url).same


@pytest.mark.parametrize("dialect", ["ansi", "mssql", "oracle"])
def test_scripts_for_other_databases(sqlite, folder, dialect):
    donkey.copy(make_shop(sqlite).url, "shop.sql", dialect=dialect)
    script = Path("shop.sql").read_text().lower()
    assert script.count("foreign key") == 4
    assert script.count("\ncommit;") == 1
    assert script.rindex("insert into") < script.index("commit;")
    assert script.count("identity") >= 2
    assert "'it''s'" in script


OWN_TYPES = {
    "postgresql": [
        "create type mood as enum ('ok', 'it''s 5%')",
        "create domain age as int default 1 check (value >= 0)",
        "create function twice(int) returns int immutable return $1 * 2",
        """create table t (id int generated always as identity primary key, m mood default 'ok',
            ms mood[], a age, u uuid default gen_random_uuid(), p point, n numeric, j jsonb,
            c char(3) collate "C", g int generated always as (id * 2) stored, r int4range,
            f int default twice(2), exclude using gist (r with &&), check (m <> 'ok' or a > 0))""",
        "create unique index part on t (lower(c)) where a > 1",
        "create index docs on t using gin (j)",
        "insert into t (ms, p, n, j, c, r) values ('{ok}', '(1,2)', 1.10, '[1]', 'x', '[1,3)')",
    ],
    "mysql": [
        """create table t (id int unsigned auto_increment primary key, m enum('ok', 'it''s 5%')
            default 'ok', b tinyint(1) default 1, bits bit(3) default b'101', s set('a', 'b'),
            c varchar(9) character set latin1 collate latin1_bin default 'a\\\\b', y year, j json,
            at timestamp(3) null default current_timestamp(3) on update current_timestamp(3),
            g int as (y * 2) stored, body text, index (body(9)), fulltext words (body),
            constraint known check (c <> 'it''s'))""",
        "insert into t (s, y, j, body) values ('a,b', 2024, '[1]', 'x')",
    ],
    "sqlite": [
        """create table t (id integer primary key autoincrement, c text collate nocase unique,
            n numeric check (n > 0 and c <> ')'), loose, d varchar(2) default (upper('x')),
            g int as (id * 2) stored)""",
        "create unique index part on t (lower(c)) where n > 1",
        "insert into t (c, n, loose, d) values ('x', 1.5, 'y', 'longer than two')",
    ],
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", KINDS)
def test_between_databases_of_one_kind_all_stays(new_database, kind, way):
    source, target = new_database(kind), new_database(kind)
    source.execute(*OWN_TYPES[source.kind])
    report = migrate(source.url, target, way)
    ours, theirs = structure_of(source)["t"], structure_of(target)["t"]
    assert (theirs.columns, theirs.indexes) == (ours.columns, ours.indexes)
    # MySQL respells a text in its column's character set.
    assert str(theirs.checks).replace("latin1", "utf8mb4") == str(ours.checks)
    assert target.query("select * from t") == source.query("select * from t")
    left = ["not copied: the function twice", "t lacks the default of f"]
    assert report.notes == (left if kind == "postgresql" else [])


@pytest.mark.parametrize(
    ("ours", "theirs", "lacking"),
    [
        (
            "postgresql",
            "mariadb",
            [
                "enum mood of m",
                "index part",
                "index docs",
                "formula of g",
                "default gen_random_uuid() of u",
                "check t_check",
            ],
        ),
        ("mysql", "postgresql", ["enum of m", "index words", "check known", "rule on update"]),
        ("sqlite", "mysql", ["collation nocase of c", "index part", "check (n > 0", "default (up"]),
    ],
)
def test_what_another_kind_lacks_is_named(new_database, ours, theirs, lacking):
    source, target = new_database(ours), new_database(theirs)
    source.execute(*OWN_TYPES[source.kind])
    summary = migrate(source.url, target).summary()
    assert [what for what in lacking if f"t lacks the {what}" not in summary] == []
    assert target.query("select g from t") == source.query("select g from t")


@pytest.mark.parametrize("way", WAYS)
def test_the_ways_of_sqlite(new_database, database, way):
    source = new_database("sqlite")
    source.execute(
        "create table Parent (Id integer primary key, tag varchar(3) unique, body text)",
        "create table child (p references PARENT on delete cascade,"
        " t text references parent (TAG))",
        "create index long_text on Parent (body)",
        "create trigger audit after delete on CHILD begin select 1; end",
        "insert into Parent values (1, 'a', 'x'), (2, 'A', 'x'), (3, 'a ', 'x'),"
        " (4, 'too long', 'x')",
        "insert into child values (null, 'A')",
    )
    report = migrate(source.url, database, way)
    assert keys_of(database) == keys_of(source)
    assert keys_of(source)["child"]["references"] == {
        ("(p) to Parent (Id)", "cascade"),
        ("(t) to Parent (tag)", "no action"),
    }
    assert report.notes == ["child lacks the trigger audit"]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_two_indexes_of_one_name(new_database, mariadb, kind):
    mariadb.execute(*(f"create table {name} (x int, index a (x))" for name in "ab"))
    target = new_database(kind)
    migrate(mariadb.url, target)
    assert keys_of(target) == keys_of(mariadb)


def test_it_follows_renamed_dropped_and_retyped_columns(new_database, database):
    source = make_shop(new_database("postgresql"))
    steps = {
        "table.dept.output.table": "team",
        "table.dept.garglers": "columns",
        "table.dept.columns.keep": "nr,manager",
        "table.dept.columns.src.nr": "id",
        "table.staff.garglers": "columns",
        "table.staff.columns.drop": "boss",
        "table.staff.input.type.pay": "double",
    }
    notes = "\n".join(migrate(source.url, database, set=steps).notes)
    keys = keys_of(database)
    assert keys["team"]["primary"] == ["nr"]
    assert keys["team"]["references"] == {("(manager) to staff (id)", "no action")}
    assert keys["staff"]["references"] == {("(dept) to team (nr)", "cascade")}
    assert keys["staff"]["indexes"] == {(("order", "pay"), False)}
    assert "a_note lacks the foreign key (code) to dept (code), as one of its columns" in notes
    assert "staff lacks the check paid" in notes
    assert "team lacks the index dept_code_key" in notes


def test_new_tables_refer_to_existing_ones_and_not_to_those_left_out(new_database, database):
    source = make_shop(new_database("sqlite"))
    database.execute("create table dept (id int primary key, code varchar(10) unique, manager int)")
    report = migrate(source.url, database, table=["dept", "staff"])
    assert keys_of(database)["staff"] == keys_of(source)["staff"]
    database.execute("drop table staff", "drop table dept")
    report = migrate(source.url, database, table="a_note")
    assert report.notes == [
        "a_note lacks the foreign key (code) to dept (code), as dept is not copied"
    ]


@pytest.mark.parametrize("table", ["a_note", "staff"])
def test_an_orphan_is_named_and_no_table_is_made(new_database, database, table):
    source = make_shop(new_database("sqlite"))
    source.execute(
        "update staff set boss = 9 where id = 2"
        if table == "staff"
        else "update a_note set code = '9' where rowid = 2"
    )
    with pytest.raises(DataError, match=rf'{table}, row 2: the foreign key of {table} \(.* is "9"'):
        migrate(source.url, database)
    assert database.tables() == []
    with pytest.raises(AssertionError, match=table):
        migrate(source.url, database, "script")
    assert not any(database.query(f"select 1 from {name}") for name in database.tables())


def test_a_long_name_is_refused_before_the_load(sqlite, postgresql):
    sqlite.execute("create table a (x int)", f"create table {'é' * 32} (x int)")
    with pytest.raises(ConfigError, match="longer than the 63 bytes") as caught:
        migrate(sqlite.url, postgresql)
    assert caught.value.report.read == 0


def test_a_dry_run_makes_nothing(new_database, database):
    report = migrate(make_shop(new_database("sqlite")).url, database, dry_run=True)
    assert (report.written, database.tables()) == (8, [])


def test_a_single_job_gains_no_key(launch, sqlite, postgresql):
    keys = {"input.db.url": make_shop(sqlite).url, "input.table": "dept"}
    for _ in range(2):
        launch({**keys, "output.db.url": postgresql.url, "output.table": "dept"})
    assert postgresql.query("select count(*) from dept") == [(4,)]


def test_a_number_that_is_stored_as_text_is_named(launch, sqlite):
    Path("a.csv").write_text("x\n0.16245523392612345\n")
    keys = {"input.filename": "a.csv", "input.type.x": "decimal(18,17)"}
    report = launch({**keys, "output.db.url": sqlite.url, "output.table": "t"})
    assert report.notes == ["t.x is stored as text: SQLite has no number of 18 digits"]


def generate_schema(chance, database):
    """Tables with odd names, whose rows refer to any row of any table."""
    words = ["order", "references", "a b", "Ünï", "x%s", "it's", 'q"q', "a:b", "(p)", "select"]
    types = {
        "bigint": "{}",
        "varchar(9)": "'k{}'",
        "date": "'2024-01-0{}'",
        "decimal(6,2)": "{}.25",
    }
    quote, names = database.quote, chance.sample(words, chance.randint(2, 4))
    keys = {name: chance.choices(list(types), k=chance.randint(1, 2)) for name in names}
    for name in names:
        free = iter(map(quote, chance.sample(words, len(words))))
        own = {next(free): kind for kind in keys[name]}
        columns = [f"{column} {kind}" for column, kind in own.items()]
        rules = [f"primary key ({', '.join(own)})"]
        rows = [[types[kind].format(n) for kind in own.values()] for n in range(1, 5)]
        for parent in chance.sample(names, chance.randint(0, 2)):
            referring = {next(free): kind for kind in keys[parent]}
            required = chance.choice(["", "not null"])
            columns += [f"{column} {kind} {required}" for column, kind in referring.items()]
            action = chance.choice(["cascade", "no action"])
            rules.append(
                f"foreign key ({', '.join(referring)}) references {quote(parent)}"
                f" on delete {action}"
            )
            for row, n in zip(rows, chance.choices(range(1, 5), k=4), strict=True):
                row += [types[kind].format(n) for kind in referring.values()]
        columns.append(f"{(last := next(free))} bigint")
        unique = chance.choice(["", "unique"])
        values = ", ".join(f"({', '.join(row)}, {n})" for n, row in enumerate(rows))
        database.execute(
            f"create table {quote(name)} ({', '.join(columns + rules)})",
            f"create {unique} index {quote(name + '_i')} on {quote(name)} ({last})",
            f"insert into {quote(name)} values {values}",
        )


@pytest.mark.parametrize("seed", range(3))
def test_generated_schemas_survive_a_tour_of_the_databases(new_database, seed):
    chance = random.Random(seed)
    first = source = new_database("sqlite")
    generate_schema(chance, source)
    for kind in [*chance.sample(KINDS[1:], 3), "sqlite"]:
        target = new_database(kind)
        migrate(source.url, target, chance.choice(WAYS))
        migrate(source.url, target, chance.choice(WAYS), mode="replace")
        assert keys_of(target) == keys_of(first)
        source = target
    assert donkey.compare(first.url, source.url).same


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb"])
def test_a_killed_copy_leaves_all_or_nothing(new_database, kind):
    source, target, names = new_database("sqlite"), new_database(kind), [f"t{n}" for n in range(12)]
    numbers = "with n (i) as (values (1) union select i + 1 from n limit 2000)"
    for name in names:
        source.execute(
            f"create table {name} (id integer primary key, up int references t0)",
            f"insert into {name} {numbers} select i, i from n",
        )
    target.execute("create table t5 (id int, up int)", "insert into t5 values (0, 0)")

    def state():
        shown = [name for name in target.tables() if name in names]
        return len(shown), target.query("select count(*) from t5")[0][0]

    for moment in random.Random(kind).sample(names, 2):
        # A function runs as its table's rows pass, so the kill comes in the middle of the work.
        Path("halt.py").write_text("import os\n\ndef now(row):\n    os.kill(os.getpid(), 9)\n")
        step = [
            f"--set=table.{moment}.{key}" for key in ("garglers=filter", "filter.call=halt:now")
        ]
        with started("copy", source.url, target.url, "--mode=replace", *step) as process:
            assert process.wait() == -9, process.stderr.read()
        assert state() == (1, 1)
    migrate(source.url, target, mode="replace")
    assert (state(), target.tables()) == ((12, 2000), sorted(names))


@pytest.mark.parametrize("way", WAYS)
def test_from_one_schema_to_another(new_database, way):
    source, target = new_database("postgresql"), new_database("postgresql")
    source.execute(
        "create schema a",
        "create table a.p (id serial primary key) partition by hash (id)",
        "create table a.p0 partition of a.p for values with (modulus 1, remainder 0)",
        "create table a.c (id int primary key, p int references a.p, up int references a.c)",
        "insert into a.p values (4)",
        "insert into a.c values (1, 4, 1)",
    )
    target.execute("create schema b")
    report = migrate(source.url, target, way, set={"input.db.schema": "a", "output.db.schema": "b"})
    assert target.query("insert into b.p default values returning id") == [(5,)]
    parents = "select confrelid::regclass::text from pg_constraint where contype = 'f' order by 1"
    assert target.query(parents) == [("b.c",), ("b.p",)]
    assert report.notes == ["p lacks the partitioning"]


@pytest.mark.parametrize("way", WAYS)
def test_of_two_counters_mysql_gets_that_of_the_key(new_database, way):
    source, target = new_database("postgresql"), new_database("mariadb")
    source.execute("create table t (no serial, id serial primary key)")
    assert migrate(source.url, target, way).notes == ["t lacks the counter of no"]
    assert structure_of(target)["t"].columns["id"].counter


def test_bits_become_integers(new_database):
    source, target = new_database("mariadb"), new_database("sqlite")
    source.execute("create table t (a bit(1), b bit(3) default b'101')", "insert t values (1, 2)")
    assert not migrate(source.url, target).notes
    target.execute("insert into t (a) values (0)")
    assert target.query("select * from t") == [(1, 2), (0, 5)]


def test_what_a_postgresql_database_holds_beside_tables_is_named(new_database):
    source = new_database("postgresql")
    source.execute(
        "create extension citext",
        "create sequence free",
        "create function f() returns int language sql as 'select 1'",
        "create table t (id int generated by default as identity (increment 10), n serial)",
        "comment on column t.n is 'A note'",
        "grant select on t to public",
    )
    assert sorted(donkey.copy(source.url, "new.sql").notes) == [
        "not copied: the function f",
        "not copied: the sequence free",
        "t lacks the comments",
        "t lacks the grants",
        "t lacks the step of the counter of id",
    ]


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_what_a_mysql_database_holds_beside_tables_is_named(new_database, kind):
    source = new_database(kind)
    source.execute("create table t (a int comment 'A note')", "create procedure p() select 1")
    notes = donkey.copy(source.url, "new.sql").notes
    assert notes == ["not copied: the procedure p", "t lacks the comments"]


def test_an_empty_table_comes_back_from_json_lines(new_database):
    source = make_shop(new_database("sqlite"))
    for place in ("lines/", "lines.zip"):
        donkey.copy(source.url, place, format="jsonl" if place == "lines/" else None)
        donkey.copy(place, source.url, mode="replace")
        assert donkey.compare(source.url, place).same
    assert "vacant is not made, as no row names its columns" in donkey.copy("lines/", "n.db").notes


def test_postgresql_keeps_tables_that_differ_only_in_case(new_database):
    source, target = new_database("postgresql"), new_database("postgresql")
    source.execute(
        'create table "A" (x int primary key)',
        'create table a (y int references "A")',
        'insert into "A" values (1), (2)',
        "insert into a values (1)",
    )
    for mode in (None, "replace"):
        migrate(source.url, target, mode=mode)
        assert keys_of(target) == keys_of(source)
        assert donkey.compare(source.url, target.url).same
    with pytest.raises(ConfigError, match="would both go to"):
        migrate(source.url, new_database("sqlite"))


@pytest.mark.parametrize("way", WAYS)
def test_a_sequence_that_no_column_owns_goes_on_after_the_ids(new_database, way):
    target = new_database("postgresql")
    target.execute(
        'create sequence "Ids"',
        """create table t (id int default nextval('"Ids"'), code text default nextval('"Ids"'))""",
    )
    Path("t.csv").write_text("id,code\n7,x\n")
    migrate("t.csv", target, way)
    assert target.query("insert into t (code) values ('y') returning id") == [(8,)]


@pytest.mark.parametrize("kind", ["sqlite", "mariadb"])
def test_replacing_several_tables_spares_one_that_refers_to_them(new_database, kind):
    source, target = make_shop(new_database("sqlite")), new_database(kind)
    migrate(source.url, target)
    target.execute(
        "create table other (staff bigint,"
        " foreign key (staff) references staff (id) on delete cascade)",
        "insert into other values (1)",
    )
    with pytest.raises(ConfigError, match="would cascade into other"):
        migrate(source.url, target, mode="replace")
