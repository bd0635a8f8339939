from datetime import UTC, date, datetime

import polars as pl
import pytest
import sqlglot
from hypothesis import example, given, settings
from hypothesis import strategies as st

from donkey import ConfigError, DataError
from tests.support.texts import AWKWARD, texts, written


def line(launch, template, value, dialect=None):
    values = value if isinstance(value, pl.Series) else [value]
    keys = {"template": template} | ({"dialect": dialect} if dialect else {})
    return written(launch, keys, {"V": values, "NAME": ["x"]}).removesuffix("\n")


@pytest.mark.parametrize(
    ("template", "value", "dialect", "expected"),
    [
        ("'@V@'", "O'Brien", None, "'O''Brien'"),
        ("'@v@'", None, None, "null"),
        ("'@V@'", "null", None, "'null'"),
        ("'Dear @V@'", None, None, "'Dear '"),
        ("'it''s @V@ {}'", "'", None, "'it''s '' {}'"),
        *[("@V@", bare, None, bare) for bare in ("42", "-1.5e3", "true", "0", "0.50")],
        ("@V@", None, None, "null"),
        ("@V@", "True", "mssql", "1"),
        ('"@V@"', 'a"b', None, '"a""b"'),
        ("`@V@`", "a`b", "mysql", "`a``b`"),
        ("[@V@]", "a]b", "mssql", "[a]]b]"),
        ("array[@V@]", "1", "postgresql", "array[1]"),
        ("'@V@'", "@NAME@", None, "'@NAME@'"),
        ("'help@example.org', @total, @@x, @V@", "1", None, "'help@example.org', @total, @@x, 1"),
        ("'@V@@@NAME@'", "a", None, "'a@x'"),
        ("10-@V@", "-5", None, "10-(-5)"),
        ("-- it's @V@\n'@V@'", "a\nb", None, "-- it's a b\n'a\nb'"),
        ("/* @V@/ */", "*/ a *", None, "/* * / a * / */"),
        ("# @V@", "a\nb", "mysql", "# a b"),
        ("E'\\'@V@'", "\\", "postgresql", "E'''\\\\'"),
        ("'a\\'@V@'", "b", "mysql", "'a''b'"),
        ("N'@V@'", None, "mssql", "null"),
        ("'@V@'", "é", "mssql", "N'é'"),
        ("date '@V@'", None, None, "null"),
        ("$a$@V@$a$", "$a$'", "postgresql", "'$a$'''"),
        ("$$'$$, '@V@'", "'", "postgresql", "$$'$$, ''''"),
        ("q'[']', '@V@'", "'", "oracle", "q'[']', ''''"),
        ("'@V@'", "a\\", "ansi", "'a\\'"),
        ("'@V@@V@'", None, "oracle", "''"),
        ("'@V@'", "R&D", "oracle", "('R'\n  || chr(38)\n  || 'D')"),
        ("'@V@'", pl.Series([b"\0\xff"]), "sqlite", "x'00ff'"),
        ("@V@", pl.Series([date(2024, 1, 31)]), "oracle", "date '2024-01-31'"),
        ("@V@", pl.Series([False]), "oracle", "0"),
        ("@V@", pl.Series([float("nan")]), "postgresql", "'NaN'::float8"),
        (
            "'@V@'",
            pl.Series([datetime(2024, 1, 2, 3, tzinfo=UTC)]),
            "mysql",
            "'2024-01-02 03:00:00'",
        ),
    ],
)
def test_a_value_is_written_for_its_place(launch, template, value, dialect, expected):
    assert line(launch, template, value, dialect) == expected


@pytest.mark.parametrize(
    ("template", "value", "dialect", "message"),
    [
        *[
            ("@V@", v, None, "written without quotes")
            for v in ("1); drop table t", "12,50", "", "1\n", "null")
        ],
        *[("@V@", code, None, "Quote the token.*input.type.V") for code in ("00742", "+4420")],
        *[("'@V@'", v, None, "output.dialect") for v in ("a\\b", "a\0")],
        ("'@V@'", "a\0", "postgresql", "NUL"),
        ("'@V@'", "", "oracle", "would become null"),
        ('"@V@"', None, None, "can't be a name"),
        ('"@V@"', "é" * 32, "postgresql", "63 bytes"),
        ("[@V@]", "a]", "sqlite", "brackets"),
        ("x'@V@'", "zz", None, "digits"),
        ("@V@", pl.Series([float("nan")]), "mysql", "not a number that MySQL"),
        ("@V@", pl.Series([1]).cast(pl.Datetime("ns")), "postgresql", "would round"),
    ],
)
def test_a_value_that_cannot_stand_there_is_a_bad_row(launch, template, value, dialect, message):
    with pytest.raises(DataError, match=f"(?s)row 1, column V: .*{message}"):
        line(launch, template, value, dialect)


@pytest.mark.parametrize(
    ("template", "dialect", "message"),
    [
        ("'@NMAE@'", None, "Did you mean NAME"),
        ("'@V@", None, "never closed"),
        ("@V@ /* a", None, "never closed"),
        ("do $$ begin perform '@V@'; end $$", "postgresql", "can't be kept safe"),
        ("/*! @V@ */", "mysql", "can't be kept safe"),
        ("U&'@V@'", "postgresql", "can't be kept safe"),
        ("'\\@V@'", "mysql", "backslash"),
    ],
)
def test_a_template_that_is_not_safe_is_refused(launch, template, dialect, message):
    with pytest.raises(ConfigError, match=message):
        line(launch, template, "1", dialect)


@settings(max_examples=4)
@given(st.lists(texts() | st.none(), min_size=40, max_size=40))
@example([*AWKWARD, None, "\r\n" * 2000])
def test_text_comes_back_from_each_client(launch, database, values):
    dialect = database.kind.replace("mariadb", "mysql")
    if dialect == "postgresql":
        values = [value and value.replace("\0", "") for value in values]
    charset = " character set utf8mb4" * (dialect == "mysql")
    database.execute(
        "drop table if exists t", f"create table t (n int, a text{charset}, b text{charset})"
    )
    template = "insert into t /* @V@ */ values (@N@, '@V@', '<''@V@>'); -- @V@"
    rows = {"N": list(map(str, range(len(values)))), "V": values}
    script = written(launch, {"template": template, "dialect": dialect}, rows)
    database.client(script)
    assert database.query("select a, b from t order by n") == [(v, f"<'{v or ''}>") for v in values]


def test_crlf_comes_back_with_no_dialect(launch, database):
    values = ["a\r\nb", "\r\n", "it's ~~ ~1~\r\r\n\n~", "~\r\n~", "a\rb", "\r\n" * 2000]
    database.execute("create table t (n int, v text)")
    rows = {"N": list(map(str, range(len(values)))), "V": values}
    database.client(written(launch, {"template": "insert into t values (@N@, '@V@');"}, rows))
    assert [v for (v,) in database.query("select v from t order by n")] == values


def evaluated(node):
    match node.key:
        case "literal" | "national":
            return node.this
        case "add" | "dpipe":
            return evaluated(node.this) + evaluated(node.expression)
        case "paren" | "cast":
            return evaluated(node.this)
    (argument,) = node.expressions
    return evaluated(argument) if node.name == "to_clob" else chr(int(argument.this))


@pytest.mark.parametrize(("dialect", "reader"), [("mssql", "tsql"), ("oracle", "oracle")])
def test_text_parses_back_for_the_databases_that_are_not_run(launch, dialect, reader):
    values = [*filter(None, AWKWARD), "é\n" * 2100]
    keys = {"template": "select '@V@' from dual;", "dialect": dialect}
    script = written(launch, keys, {"V": values})
    assert [evaluated(s.expressions[0]) for s in sqlglot.parse(script, reader) if s] == values
    assert not {"go", "/", ""} & set(script.split("\n")[:-1])
    assert {"mssql": "$(", "oracle": "&"}[dialect] not in script


@pytest.mark.parametrize(
    ("key", "template", "expected"),
    [
        ("template", "@V@ '@V@'", ["1234 '1.234'", "12.50 '12,50'"]),
        ("jinja", "{{ V }} '{{ V|trim }}'", ["1234 '1.234'", "12.50 '12,50'"]),
        (
            "jinja",
            "{{ V or 0 }} {{ V|trim|float }} {{ V > 99 }}",
            ["1234 1234.0 true", "12.50 12.5 false"],
        ),
    ],
)
def test_a_number_is_read_as_the_job_spells_it(launch, folder, key, template, expected):
    (folder / "in.csv").write_text("V;W\n1.234;a\n12,50;b\n1.5;c\n")
    keys = {"input.filename": "in.csv", "input.decimal": ",", "input.thousands": "."}
    report = launch(
        {**keys, "output.filename": "out.sql", f"output.{key}": template, "rejects.max": 1}
    )
    assert ((folder / "out.sql").read_text().splitlines(), report.rejected) == (expected, 1)


@given(values=st.lists(st.text("0019.+- e", min_size=1, max_size=4), min_size=1, max_size=3))
def test_whether_a_value_may_stand_bare_does_not_depend_on_its_neighbours(launch, folder, values):
    def accepted(rows):
        (folder / "in.csv").write_text("k,v\n" + "".join(f'k,"{value}"\n' for value in rows))
        keys = {"input.filename": "in.csv", "output.filename": "out.sql", "rejects.max": 9}
        launch({**keys, "output.template": "@v@"})
        return (folder / "out.sql").read_text()

    assert accepted(["1", *values]) == accepted(["1", *values, "no number"])
