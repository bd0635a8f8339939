"""The database decides which keys are equal, and rows apply in their order."""

from random import Random

import pytest

from tests.support.loading import rows
from tests.support.writing import by_load, script_for

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
LOOSE = "create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
SPELLINGS = [
    ("sqlite", "text collate nocase", "ann", "Ann"),
    ("sqlite", "text collate rtrim", "ann", "ann "),
    ("sqlite", "numeric", "7", "7.0"),
    ("postgresql", "citext", "ann", "Ann"),
    ("postgresql", "text collate loose", "strasse", "Straße"),
    ("postgresql", "char(5)", "ann", "ann "),
    ("postgresql", "uuid", UUID, UUID.upper().replace("-", "")),
    ("postgresql", "numeric", "7", "007.0"),
    ("postgresql", "float8", "0", "-0"),
    ("postgresql", "interval", "1 day", "24 hours"),
    ("postgresql", "timestamptz", "2024-01-01T10:00:00Z", "2024-01-01T11:00:00+01:00"),
    ("postgresql", "boolean", "true", "1"),
    ("mariadb", "varchar(9)", "ann", "Ánn "),
    ("mysql", "varchar(9)", "ann", "Ánn"),
    ("mysql", "decimal(50,2)", "7", "007.0"),
]


@pytest.mark.parametrize(("kind", "declared", "one", "other"), SPELLINGS)
def test_two_spellings_of_a_key(write, request, kind, declared, one, other):
    database = request.getfixturevalue(kind)
    needs = {"citext": ["create extension citext"], "text collate loose": [LOOSE]}
    database.execute(*needs.get(declared, []), f"create table t (k {declared} primary key, v int)")
    write(database, f'k,v\n"{one}",1\n"{other}",2\n"{one}",3\n', mode="upsert", keys="k")
    assert rows(database, "v") == [(3,)]
    text = f'k,v,CHANGE\n"{other}",,delete\n"{one}",4,insert\n"{other}",,delete\n'
    write(database, text, mode="changes", keys="k")
    assert rows(database) == []


@pytest.mark.parametrize("more", ["", ", mail int unique, kept int not null default 0"])
@pytest.mark.parametrize("mode", ["upsert", "changes"])
def test_random_rows_leave_what_they_would_one_by_one(launch, database, mode, more):
    declared = {"sqlite": "text collate nocase", "postgresql": "citext", "mysql": "varchar(9)"}
    database.execute(*["create extension citext"] * (database.kind == "postgresql"))
    columns = f"k {declared[database.kind]}, n int, first int, last int{more}"
    database.execute(f"create table t ({columns}, primary key (k, n))")
    random, expected = Random(1), {}
    for _ in range(3):
        lines = []
        for v in range(40):
            k, n = random.choice(["ab", "Ab", "aB", "c", "C"]), random.randrange(4)
            change = random.choice(["insert", "update", "delete"]) if mode == "changes" else ""
            lines.append(f"{k},{n},{v},{v}" + (change and f",{change}"))
            if change == "delete":
                expected.pop((k.lower(), n), None)
            else:
                expected[k.lower(), n] = (*expected.get((k.lower(), n), (k, n, v))[:3], v)
        text = "\n".join(["k,n,first,last" + ",CHANGE" * (mode == "changes"), *lines])
        by_load(launch, database, text, mode=mode, keys="k,n", update="last")
        assert set(rows(database, "k, n, first, last")) == set(expected.values())


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "pooled"])
def test_the_collation_of_the_unique_index_decides(launch, request, kind):
    database = request.getfixturevalue(kind)
    collation = "nocase" if kind == "sqlite" else "loose"
    database.execute(
        *[LOOSE] * (kind != "sqlite"),
        "create table t (v int, n int, k text)",
        f"create unique index i on t (n, k collate {collation})",
    )
    by_load(launch, database, "k,n,v\nann,1,1\nAnn,1,2\nbo,1,4\n", mode="upsert", keys="k,n")
    by_load(launch, database, "k,n,v\nANN,1,3\n", mode="upsert", keys="k,n")
    by_load(launch, database, "k,n,CHANGE\nBO,1,delete\n", mode="changes", keys="k,n")
    assert rows(database, "k, v") == [("ann", 3)]


def test_an_exact_index_on_a_loose_column_keeps_keys_apart(launch, postgresql):
    postgresql.execute(
        LOOSE,
        "create table t (k text collate loose, v int)",
        'create unique index i on t (k collate "C")',
    )
    by_load(launch, postgresql, "k,v\nann,1\nAnn,2\nANN,3\n", mode="upsert", keys="k")
    by_load(launch, postgresql, "k,CHANGE\nAnn,delete\n", mode="changes", keys="k")
    assert rows(postgresql, "v") == [(1,), (3,)]


def test_a_number_finds_only_its_own_text(write, any_mysql):
    any_mysql.execute("create table t (k varchar(9) primary key)")
    any_mysql.execute("insert into t values ('7'), ('007')")
    write(any_mysql, "k,CHANGE\n7,delete\n", mode="changes", keys="k", input__type__k="long")
    assert rows(any_mysql) == [("007",)]


def test_ordinary_keys_share_a_statement(launch, postgresql):
    text = f"k\n1\n20\nann\nAnn Lee\nA-17\nann@example.org\n2024-01-31\n{UUID}\n"
    assert script_for(launch, postgresql, text, mode="upsert", keys="k").count("insert into") == 1
