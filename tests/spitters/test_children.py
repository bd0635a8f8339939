"""Lists as child tables."""

from pathlib import Path

import pytest

from donkey import Specification
from donkey.core.errors import ColumnError, DataError, DonkeyError
from donkey.launch.previewing import make_preview
from tests.support.loading import json_lines, loading
from tests.support.writing import by_load

KEYS = {"filename": "in.jsonl", "children": "items", "keys": "id", "create": True}


def order(id_, *skus, **more):
    return {"id": id_, "items": [{"sku": sku, "n": 1} for sku in skus], **more}


def items(database, columns="t_id, position, sku"):
    return database.query(f"select {columns} from t_items order by 1, 2")


def ids(database):
    return [id_ for (id_,) in database.query("select id from t order by 1")]


def refuses(database, sql):
    checks = "pragma foreign_keys = on;" * (database.kind == "sqlite")
    return database.client(checks + sql, check=False).returncode != 0


def test_every_mode(database, write):
    def send(mode, *orders):
        write(database, json_lines(orders), mode=mode, **KEYS)

    send("append", order(1, "a", "b"), order(2), order(3, "c"))
    assert items(database) == [(1, 0, "a"), (1, 1, "b"), (3, 0, "c")]
    send("upsert", order(1, "x", "y", "z"), order(2, "d"), order(1, "e"))
    assert items(database) == [(1, 0, "e"), (2, 0, "d"), (3, 0, "c")]
    send("upsert", order(2))
    changes = [(1, "delete"), (3, "delete"), (3, "insert"), (4, "insert"), (4, "update")]
    send("changes", *(order(id_, change, CHANGE=change) for id_, change in changes))
    assert (ids(database), items(database)) == ([2, 3, 4], [(3, 0, "insert"), (4, 0, "update")])
    send("replace", order(5, "f"))
    assert (ids(database), items(database)) == ([5], [(5, 0, "f")])
    assert refuses(database, "insert into t_items (t_id, position) values (9, 0);")


def test_children_go_with_the_slice_of_their_parent(database, write):
    keys = KEYS | {"mode": "replace", "slice": "Day"}
    write(database, json_lines([order(1, "a", Day="x"), order(2, "b", Day=None)]), **keys)
    write(database, json_lines([order(3, "c", Day="y"), order(4, "d", Day="x")]), **keys)
    assert (ids(database), items(database, "t_id, sku")) == (
        [2, 3, 4],
        [(2, "b"), (3, "c"), (4, "d")],
    )


def test_a_bad_child_takes_its_parent_along(database, launch):
    database.execute(
        "create table t (id int primary key)",
        "create table t_items (t_id int, position int, sku varchar(3) check (sku <> 'no'), n int)",
        "insert into t values (2)",
        "insert into t_items values (2, 0, 'old', 1)",
    )
    odd = {"id": 4, "items": [{"sku": "a", "n": 1}, {"sku": "b", "n": "x"}]}
    text = json_lines([order(1, "a"), order(2, "b", "no"), order(3, "c"), odd])
    keys = KEYS | {"mode": "upsert"}
    with pytest.raises(DataError, match="line 2"):
        by_load(launch, database, text.rpartition('{"id": 4')[0], **keys)
    report = by_load(launch, database, text, **keys, rejects__max=2)
    assert (report.written, report.rejected, ids(database)) == (2, 2, [1, 2, 3])
    assert items(database) == [(1, 0, "a"), (2, 0, "old"), (3, 0, "c")]
    assert "column items[1].n" in Path(report.rejects_file).read_text()


def test_a_new_child_fits_the_key_of_its_parent(database, launch):
    kinds = {"sqlite": "text collate nocase", "postgresql": "uuid"}
    kind = kinds.get(database.kind, "varchar(40) collate utf8mb4_unicode_ci")
    database.execute(f"create table t (id {kind} primary key)")
    key = "abcdef00-0000-0000-0000-000000000000"
    keys = {"filename": "in.jsonl", "children": "items", "mode": "upsert"}
    by_load(launch, database, json_lines([order(key, "a", "b")]), **keys)
    by_load(launch, database, json_lines([order(key, "c"), order(key.upper())]), **keys)
    assert (len(ids(database)), items(database)) == (1, [])


@pytest.mark.parametrize(
    ("lists", "columns", "stored"),
    [
        ('["a", null]', "value", [("a",), (None,)]),
        ('[1, "a"]', "value", [("1",), ("a",)]),
        ('[{"position": 7}]', "position, items_position", [(0, 7)]),
        ('[{"a": 1, "b": [1.10]}, {"a": "x", "b": {}}]', "a, b", [("1", "[1.10]"), ("x", "{}")]),
        ('[{"a": 1}, null, 2]', "a, value", [(1, None), (None, None), (None, 2)]),
    ],
)
def test_kinds_of_element(sqlite, write, lists, columns, stored):
    write(sqlite, f'{{"id": 1, "items": {lists}}}\n{{"id": 2, "items": null}}\n', **KEYS)
    assert sqlite.query(f"select {columns} from t_items order by position") == stored


def test_json_in_a_csv_file_and_two_lists(sqlite, launch):
    text = 'id,items,tags\n1,"[{""sku"": ""a""}]",[7]\n2,oops,[8]\n'
    report = by_load(launch, sqlite, text, children="items,tags", keys="id", rejects__max=1)
    assert (report.rejected, items(sqlite)) == (1, [("1", 0, "a")])
    assert sqlite.query("select * from t_tags") == [("1", 0, 7)]


def test_a_list_that_is_left_out_erases_nothing(sqlite, write):
    write(sqlite, json_lines([order(1, "a")]), **KEYS)
    text = json_lines([{"id": 1}, order(2, "b")])
    with pytest.raises(ColumnError, match="leave out items"):
        write(sqlite, text, mode="upsert", **KEYS)
    write(sqlite, text, mode="upsert", update="items", **KEYS)
    assert items(sqlite) == [(2, 0, "b")]


def test_no_elements_make_no_table(sqlite, write):
    write(sqlite, json_lines([order(1)]), **KEYS)
    write(sqlite, json_lines([order(2, "a")]), **KEYS)
    assert items(sqlite) == [(2, 0, "a")]


@pytest.mark.parametrize("by_script", [False, True])
def test_under_tables(database, launch, by_script):
    Path("in").mkdir()
    Path("in/a.csv").write_text("id\n1\n")
    keys = {"tables": "*", "input.dirname": "in", "output.keys": "id", "output.create": True}
    keys |= {"table.t.output.children": "items"}
    script = {"output.filename": "o.sql", "output.dialect": database.kind}
    keys |= script if by_script else {"output.db.url": database.url}
    for mode, skus in (("replace", "abc"), ("replace", "de"), ("upsert", "f")):
        Path("in/t.jsonl").write_text(json_lines([order(1, *skus)]))
        launch(keys | {"output.mode": mode}, dry_run=True)
        launch(keys | {"output.mode": mode})
        if by_script:
            database.client(Path("o.sql").read_text())
        assert items(database) == [(1, *pair) for pair in enumerate(skus)]
    assert refuses(database, "delete from t;")


def test_a_failure_leaves_no_table(database, launch):
    text = json_lines([order(1, "a"), order(1, "b")])
    with pytest.raises(DataError, match="line 2"):
        by_load(launch, database, text, **KEYS)
    for table in ("t", "t_items"):
        assert refuses(database, f"select * from {table};")


def test_a_preview_shows_both_tables(sqlite, folder):
    keys = loading(sqlite, json_lines([order(1, "a")]), **KEYS)
    ((_, script),) = make_preview(Specification(keys), 5).outputs
    assert 'references "t" ("id")' in script
    assert "(1, 0, 'a', 1)" in script


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"keys": ""}, "keys is missing: output.children needs it"),
        ({"children": "n"}, "not a list"),
        ({"mode": "upsert", "update": "n"}, "update must list items"),
    ],
)
def test_mistakes(sqlite, launch, keys, message):
    with pytest.raises(DonkeyError, match=message):
        by_load(launch, sqlite, json_lines([order(1, "a", n=1)]), **KEYS | keys)


def test_under_tables_a_new_child_of_an_old_parent(database, launch):
    database.execute("create table t (id int primary key)")
    Path("in").mkdir()
    Path("in/t.jsonl").write_text(json_lines([order(1, "a"), order(1, "b"), order(2, "c")]))
    keys = {"tables": "*", "input.dirname": "in", "output.db.url": database.url}
    launch(keys | {"output.children": "items", "rejects.max": 1})
    assert items(database) == [(1, 0, "a"), (2, 0, "c")]
    assert refuses(database, "delete from t;")
