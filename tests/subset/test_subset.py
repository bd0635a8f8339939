import random
import sqlite3

import pytest

from donkey import ConfigError

SHOP = [
    "create table region (id int primary key)",
    "create table customer (id int primary key, region_id int,"
    " foreign key (region_id) references region (id))",
    "create table product (code varchar(10) primary key)",
    "create table purchase (id int primary key, customer_id int,"
    " foreign key (customer_id) references customer (id))",
    "create table item (purchase_id int, line int, code varchar(10),"
    " primary key (purchase_id, line), foreign key (purchase_id) references purchase (id),"
    " foreign key (code) references product (code))",
    "create table review (id int primary key, code varchar(10),"
    " foreign key (code) references product (code))",
    "create table setting (k int)",
    "insert into region values (1), (2)",
    "insert into customer values (3, 1), (2, 2), (1, 1)",
    "insert into product values ('a'), ('b''s'), ('c')",
    "insert into purchase values (11, 1), (10, 1), (20, 2)",
    "insert into item values (11, 1, 'b''s'), (10, 2, null), (10, 1, 'a'), (20, 1, 'c')",
    "insert into review values (1, 'a')",
    "insert into setting values (2), (1)",
]


@pytest.fixture
def take(launch, folder):
    """Take a subset into a folder, and return each table's lines."""

    def take(url, **keys):
        job = {"tables": "*", "input.db.url": url, "output.dirname": "out", "output.null": "-"}
        take.report = launch(job | {key.replace("__", "."): value for key, value in keys.items()})
        return {path.stem: path.read_text().splitlines()[1:] for path in folder.glob("out/*.csv")}

    return take


def test_children_then_parents_and_unjoined_tables_whole(database, take):
    database.execute(*SHOP)
    assert take(database.url, subset__Customer="customer.id = 1 -- the first") == {
        "region": ["1"],
        "customer": ["1,1"],
        "purchase": ["10,1", "11,1"],
        "item": ["10,1,a", "10,2,-", "11,1,b's"],
        "product": ["a", "b's"],
        "review": [],
        "setting": ["1", "2"],
    }
    summary = take.report.summary()
    for line in ("customer: read 1 row (1 chosen)", "item: read 3 rows (3 child)"):
        assert line in summary
    assert take.report.tables["product"].subset == {"parent": 2}
    assert take.report.tables["setting"].subset == {"whole": 2}


def test_keys_are_followed_through_tables_that_are_not_picked(sqlite, take):
    sqlite.execute(*SHOP)
    assert take(sqlite.url, tables="product", subset__customer="id = 2") == {"product": ["c"]}
    assert "(1 parent)" in take.report.summary()


def test_stated_references_and_a_table_with_no_key(database, take):
    database.execute(
        "create table person (id int primary key, login varchar(9))",
        "create table visit (who varchar(9), page int)",
        "insert into person values (1, 'ann'), (2, 'bo'), (3, 'cy')",
        "insert into visit values ('bo', 2), ('ann', 1), ('ann', 1), ('bo', 1), (null, 2),"
        " ('gone', 2), ('cy', 1), (null, 1)",
    )
    keys = {"table__visit__references__who": "person.login", "subset__visit": "page = 2"}
    taken = take(database.url, subset__person="id = 1", **keys)
    assert taken["person"] == ["1,ann", "2,bo"]
    assert sorted(taken["visit"]) == ["-,2", "ann,1", "ann,1", "bo,2", "gone,2"]
    assert take.report.tables["visit"].subset == {"chosen": 3, "child": 2}


def test_keys_are_equal_as_the_database_says(database, take):
    parent, child = {
        "sqlite": ("text collate nocase", "text"),
        "postgresql": ("numeric", "numeric"),
        "mysql": ("varchar(9)", "varchar(9)"),
    }[database.kind]
    one, other = ("1.0", "1.00") if database.kind == "postgresql" else ("ann", "ANN")
    database.execute(
        f"create table parent (k {parent} primary key)",
        f"create table child (id int primary key, k {child},"
        " foreign key (k) references parent (k))",
        f"insert into parent values ('{one}'), ('5')",
        f"insert into child values (1, '{other}'), (2, '5')",
    )
    wanted = {"parent": [one], "child": [f"1,{other}"]}
    assert take(database.url, subset__parent="k <> '5'") == wanted
    assert take(database.url, subset__child="id = 1") == wanted


def test_keys_of_awkward_types(database, take):
    binary = {"postgresql": "bytea", "mysql": "varbinary(9)"}.get(database.kind, "blob")
    columns = f"t varchar(20), b {binary}, d date, n decimal(20, 2), f double precision"
    key = "(t, b, d, n, f)"
    database.execute(
        f"create table parent ({columns}, id int, primary key {key})"
        + " without rowid" * (database.kind == "sqlite"),
        f"create table child ({columns}, id int, foreign key {key} references parent {key})",
    )
    marks = ", ".join(["?" if database.kind == "sqlite" else "%s"] * 6)
    for number, text in enumerate(["a\\'%,\n:é😀", "NULL", "", "b"]):
        for table in ("parent", "child"):
            row = (text, b"\0\xff'", "2024-02-29", "12345678901.25", 0.1 + 0.2, number)
            database.query(f"insert into {table} values ({marks})", row)
    for start in ("parent", "child"):
        take(database.url, **{f"subset__{start}": "id < 3"})
        assert [counts.read for counts in take.report.tables.values()] == [3, 3]


def test_a_long_chain_in_both_directions(database, take):
    rows = ", ".join(f"({n}, {n - 1 or 'null'})" for n in range(1, 3001))
    database.execute(
        "create table post (id int primary key, reply_to int,"
        " foreign key (reply_to) references post (id))",
        "create index replies on post (reply_to)",
        f"insert into post values {rows}, (5000, 3), (5001, null)",
    )
    assert len(take(database.url, subset__post="id = 1500")["post"]) == 3000
    assert take.report.tables["post"].subset == {"chosen": 1, "child": 1500, "parent": 1499}


def random_database(chance):
    """Each table's key, its foreign keys as (columns, parent), and its rows."""
    kinds = [["id"], ["id"], ["code"], ["id", "code"], []]
    keys = {f"t{n}": chance.choice(kinds[: 4 if n < 2 else 5]) for n in range(5)}
    rows = {
        t: [{"id": n, "code": f"c{n % 3 if len(keys[t]) > 1 else n}"} for n in range(9)]
        for t in keys
    }
    links = {table: [] for table in keys}
    for number in range(chance.randint(3, 7)):
        child, parent = chance.choice(list(keys)), chance.choice([t for t in keys if keys[t]])
        links[child].append(({f"{name}{number}": name for name in keys[parent]}, parent))
        for row in rows[child]:
            target = chance.choice(rows[parent])
            for name in keys[parent]:
                row[f"{name}{number}"] = target[name] if chance.random() < 0.7 else None
    return keys, links, rows


def create(database, keys, links, rows):
    for table, key in keys.items():
        parts = [f"{c} {'int' if c.startswith('id') else 'varchar(9)'}" for c in rows[table][0]]
        parts += [f"primary key ({', '.join(key)})"] * bool(key)
        constraints = [
            f"foreign key ({', '.join(pairs)}) references {parent} ({', '.join(pairs.values())})"
            for pairs, parent in links[table]
        ]
        if database.kind == "sqlite":
            parts += constraints
        else:
            yield from (f"alter table {table} add {constraint}" for constraint in constraints)
        values = ", ".join(str(tuple(row.values())).replace("None", "null") for row in rows[table])
        database.execute(
            f"create table {table} ({', '.join(parts)})", f"insert into {table} values {values}"
        )


def test_a_key_that_refers_to_no_column_is_not_followed(sqlite, take):
    sqlite.execute("create table a (n int)", "create table b (n int references a)")
    sqlite.execute("insert into a values (1), (2)", "insert into b values (1), (2)")
    masks = {"garglers": "mask", "mask__secret": "a secret for this test", "mask__keep": "*"}
    assert take(sqlite.url, subset__a="n = 1", **masks) == {"a": ["1"], "b": ["1", "2"]}


def plain_closure(links, rows, chosen):
    edges = [
        ((child, row["id"]), (parent, target["id"]))
        for child in links
        for pairs, parent in links[child]
        for row in rows[child]
        for target in rows[parent]
        if all(row[ours] == target[theirs] for ours, theirs in pairs.items())
    ]

    def close(found, pairs):
        while more := {far for near, far in pairs if near in found} - found:
            found = found | more
        return found

    joins = [(child, parent) for child in links for _, parent in links[child]]
    joined = close({table for table, _ in chosen}, joins + [pair[::-1] for pair in joins])
    taken = close(close(chosen, [edge[::-1] for edge in edges]), edges)
    return {t: [n for n in range(9) if t not in joined or (t, n) in taken] for t in rows}


@pytest.mark.parametrize("seed", range(2))
def test_it_equals_a_plain_closure(database, take, seed, request, monkeypatch):
    chance = random.Random(request.node.name)
    keys, links, rows = random_database(chance)
    database.execute(*list(create(database, keys, links, rows)))
    if seed % 2:  # As for a large subset.
        monkeypatch.setattr("donkey.subset.row_keys.MOST_LISTED_KEYS", 1)
        monkeypatch.setattr("donkey.subset.closure.MOST_STARTS_OF_CHAINS", 0)
    monkeypatch.setattr("donkey.subset.closure.DEEP", 1)
    for count in (1, 2):
        picks = {table: chance.randrange(9) for table in chance.sample(list(keys), count)}
        taken = take(database.url, **{f"subset__{t}": f"id = {n}" for t, n in picks.items()})
        ids = {t: sorted(int(line.split(",")[0]) for line in lines) for t, lines in taken.items()}
        assert ids == plain_closure(links, rows, set(picks.items()))


def test_the_right_to_select_is_enough(postgresql, take):
    user = f"reader_{postgresql.name}"
    postgresql.execute(
        *SHOP,
        f"create role {user} login password 'pw'",
        f"grant select on all tables in schema public to {user}",
        f"revoke temporary on database {postgresql.name} from public",
        f"alter role {user} set default_transaction_read_only = on",
    )
    assert take(postgresql.url_for(f"{user}:pw"), subset__item="line = 2")["region"] == ["1"]


def test_the_right_to_select_is_enough_in_mysql(mariadb, take):
    user = f"reader_{mariadb.name}"
    mariadb.execute(
        *SHOP,
        f"create user {user}@localhost",
        f"grant select on {mariadb.name}.* to {user}@localhost",
    )
    assert take(mariadb.url_for(user), subset__item="line = 2")["region"] == ["1"]


def test_a_bad_row_outside_the_subset_does_not_count(sqlite, take):
    with sqlite3.connect(sqlite.path) as connection:
        connection.execute("create table t (id int primary key, n int)")
        connection.execute("insert into t values (1, 1), (2, 'abc'), (3, 3)")
    connection.close()
    assert take(sqlite.url, subset__t="id <> 2") == {"t": ["1,1", "3,3"]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"subset__custmer": "id = 1"}, "there is no table custmer\n  Did you mean customer"),
        ({"subset__customer": "nope = 1"}, "subset.customer: .*no such column: nope"),
        ({"subset__customer": "1; drop table item"}, "must be one SQL condition"),
        ({"subset__customer": ""}, "must be one SQL condition"),
        ({"subset__customer": "1", "tables": None}, "tables is missing"),
        ({"subset__customer": "1", "table__item__input__sql": "select 1 a"}, "source of its own"),
        ({"subset__customer": "1", "table__setting__references__k": "region.x"}, "no column x"),
    ],
)
def test_refusals(sqlite, take, keys, message):
    sqlite.execute(*SHOP)
    with pytest.raises(ConfigError, match=message):
        take(sqlite.url, **keys)
