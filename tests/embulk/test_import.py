"""`donkey import`, by running the jobs that it prints."""

import gzip
import json
import re
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from donkey import Collector, DataError, Specification, Trebuchet
from donkey.cli.main import donkey as command

CSV = """
in:
  type: file
  path_prefix: data/sample_
  parser:
    type: csv
    skip_header_lines: 1
    columns:
    - {name: id, type: long}
    - {name: no, type: string}
    - {name: at, type: timestamp, format: '%Y-%m-%d %H:%M:%S'}
"""
ROWS = "ID,Name,Time\n1,ann,2015-01-27 19:23:49\n2,,2015-07-01 00:00:00\n"
STDOUT = "out: {type: stdout}\n"


def invoke(*words):
    return CliRunner().invoke(command, words)


@pytest.fixture
def imported(folder):
    """Import a configuration into job.properties, and give its text."""
    (folder / "data").mkdir()
    (folder / "data/sample_01.csv").write_text(ROWS)

    def imported(config):
        (folder / "config.yml").write_text(config)
        done = invoke("import", "config.yml")
        assert done.exit_code == 0, done.output
        (folder / "job.properties").write_text(done.stdout)
        return done.stdout

    return imported


@pytest.fixture
def run(imported, folder):
    """Import and run it. What it would print goes to a file, whose lines are given."""

    def run(config, keys=()):
        is_stdout = "output.filename=-" in imported(config)
        keys = {"output.filename": "printed" if is_stdout else None, **dict(keys)}
        done = invoke("run", "job.properties", *(f"--set={k}={v}" for k, v in keys.items() if v))
        assert done.exit_code == 0, done.output
        return (folder / "printed").read_text().splitlines() if is_stdout else None

    return run


def with_options(options):
    return CSV.replace("    type: csv\n", "".join(f"    {o}\n" for o in ("type: csv", *options)))


def test_gzipped_files_to_a_file_with_the_defaults_of_both(run, folder):
    second = 'x\n3,"say \\"hi\\"",2016-02-29 01:02:03\n\nbad,row,here\n4,=1+1,\nTotal,,\n'
    (folder / "data/sample_02.csv.gz").write_bytes(gzip.compress(second.encode()))
    (folder / "data/other.csv").write_text(ROWS)
    run(
        CSV + "  decoders: [{type: gzip}]\nexec: {}\n"
        "out: {type: file, path_prefix: out_, file_ext: csv.gz, formatter: {type: csv},"
        " encoders: [{type: gzip, level: 1}]}"
    )
    assert gzip.decompress((folder / "out_000.00.csv.gz").read_bytes()).decode().split("\r\n") == [
        "id,no,at",
        "1,ann,2015-01-27 19:23:49.000000 +0000",
        "2,,2015-07-01 00:00:00.000000 +0000",
        '3,"say ""hi""",2016-02-29 01:02:03.000000 +0000',
        "4,=1+1,",
        "",
    ]
    assert len((folder / "job.rejects.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS + "1,again,\n", "line 4.*from_output"),
        (ROWS + "3,too long,\n", "line 4.*from_output"),
        (ROWS.replace("-", "/"), "more than rejects.max"),
    ],
)
def test_only_invalid_records_are_skipped_and_never_all(
    imported, folder, postgresql, rows, message
):
    postgresql.execute(
        "create table t (id int primary key, no varchar(5), at timestamp)",
        "insert into t (id) values (9)",
    )
    (folder / "data/sample_01.csv").write_text(rows)
    imported(CSV + f"out: {{{connection_of(postgresql)}, table: t, mode: truncate_insert}}")
    keys = (f"--set={key}={value}" for key, value in reaching(postgresql, "output").items())
    assert re.search(message, invoke("run", "job.properties", *keys).output, re.DOTALL)
    assert postgresql.query("select id from t") == [(9,)]


def test_a_zone_with_one_offset_is_printed(run, folder):
    formatter = "{type: csv, default_timezone: Asia/Tokyo}"
    run(CSV + f"out: {{type: file, path_prefix: o, file_ext: csv, formatter: {formatter}}}")
    assert "1,ann,2015-01-28 04:23:49.000000 +0900" in (folder / "o000.00.csv").read_text()


def test_stop_on_invalid_record(imported, folder):
    (folder / "data/sample_02.csv").write_text("x\nbad,row,here\n")
    imported(with_options(["stop_on_invalid_record: true"]) + STDOUT)
    with pytest.raises(DataError, match="line 2"):
        Trebuchet().launch(Specification("job.properties"), spitter=Collector())


@pytest.mark.parametrize(
    ("options", "text", "second"),
    [
        (['delimiter: "\\t"', "null_string: '\\N'"], "1\t\\N\t\n", ""),
        (["quote: null", "delimiter: ' '"], '1 "a \n', '"""a"'),
        ([], "1,\\\\host\\dir\\,\n", "\\\\host\\dir\\"),
        ([], '1,"\\\\ \\, \\"",\n', r'"\ \, """'),
        (['quote: "\'"', 'escape: "\'"'], "1,'a''\\',\n", "a'\\"),
        (["trim_if_not_quoted: yes", "comment_line_marker: '#'"], "#c\n1 , a ,\n", "a"),
        (["charset: Windows-31J", "newline: LF"], "1,髙,\n", "髙"),
    ],
)
def test_the_csv_parsers_options(run, folder, options, text, second):
    (folder / "data/sample_01.csv").write_bytes(f"header\n{text}".encode("cp932"))
    assert run(with_options(options) + STDOUT) == [f"1,{second},"]


def test_with_no_header_lines_the_first_line_is_a_row(run, folder):
    (folder / "data/sample_01.csv").write_text("a,b\na,b\nTotal,3\n")
    columns = "[{name: a, type: string}, {name: b, type: string}]"
    config = f"in: {{type: file, path_prefix: data, parser: {{type: csv, columns: {columns}}}}}\n"
    assert run(config + STDOUT) == ["a,b", "a,b", "Total,3"]


@pytest.mark.parametrize(
    ("column", "text", "instant"),
    [
        ("", "2015-01-27 19:23:49.123456000 +0100", "2015-01-27 18:23:49.123456"),
        ("format: '%Y%m%d'", "20150127", "2015-01-26 15:00:00"),
        ("format: '%Y%m%d', timezone: UTC", "20150127", "2015-01-27 00:00:00"),
        ("format: '%Y/%m/%d %k:%M', timezone: '-0700'", "2015/01/27 1:05", "2015-01-27 08:05:00"),
        ("format: '%d/%b/%Y:%T %z'", "27/Jan/2015:19:23:49 +0000", "2015-01-27 19:23:49"),
        ("format: '%FT%T.%L%Z'", "2015-01-27T19:23:49.250Z", "2015-01-27 19:23:49.25"),
        ("format: '%s'", "86400", "1970-01-02 00:00:00"),
        ("format: '%s.%N'", "86400.5", "1970-01-02 00:00:00.5"),
        ("format: '%Q'", "1500", "1970-01-01 00:00:01.5"),
    ],
)
def test_time_formats_and_zones(imported, folder, column, text, instant):
    (folder / "t.csv").write_text(f"{text}\n")
    columns = f"[{{name: t, type: timestamp, {column}}}]"
    parser = f"type: csv, default_timezone: Asia/Tokyo, columns: {columns}"
    imported(f"in: {{type: file, path_prefix: t.csv, parser: {{{parser}}}}}\n{STDOUT}")
    Trebuchet().launch(Specification("job.properties"), spitter=(got := Collector()))
    assert got.rows == [{"t": datetime.fromisoformat(instant).replace(tzinfo=UTC)}]


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ("default_timezone: '+09:00'", "1,ann,2015-01-28 04:23:49.000000 +0900"),
        ("column_options: {at: {format: '%d %H', timezone: Europe/Paris}}", "1,ann,27 20"),
        (
            "quote_policy: ALL, delimiter: '|', default_timestamp_format: '%s'",
            '"1"|"ann"|"1422386629"',
        ),
    ],
)
def test_the_csv_formatters_options(run, folder, options, line):
    formatter = f"{{type: csv, header_line: false, newline: LF, null_string: NA, {options}}}"
    name = "path_prefix: o, sequence_format: '', file_ext: .txt"
    run(f"{CSV}out: {{type: file, {name}, formatter: {formatter}}}")
    first, second, _ = (folder / "o.txt").read_bytes().decode().split("\n")
    assert first == line
    assert "NA" in second


@pytest.mark.parametrize(
    ("filters", "lines"),
    [
        (
            "{type: column, columns: [{name: no, default: 007}, {name: copy, src: id}]}",
            ["no,copy", "ann,1", "007,2"],
        ),
        (
            "{type: column, drop_columns: [{name: at}, {name: no}, {name: absent}], add_columns:"
            " [{name: d, type: timestamp, default: 2015-07-13, format: '%F', timezone: '+01:00'}]}",
            ["id,d", *(f"{n},2015-07-12 23:00:00.000000 +0000" for n in (1, 2))],
        ),
        (
            "{type: remove_columns, keep: [at, id, absent], accept_unmatched_columns: true},"
            "{type: rename, columns: {id: at, at: id}}",
            ["at,id", "1,2015-01-27 19:23:49", "2,2015-07-01 00:00:00"],
        ),
        (
            "{type: remove_columns, remove: [at]}, {type: rename, columns: {no: 1st name}},"
            "{type: rename, rules: [{rule: character_types, pass_types: [a-z, 0-9]},"
            "{rule: first_character_types, pass_types: [a-z], prefix: c},"
            "{rule: regex_replace, match: '(i)(d)', replace: $2$1}, {rule: lower_to_upper},"
            "{rule: truncate, max_length: 6}, {rule: unique_number_suffix}]}",
            ["DI,C1ST_N", "1,ann", "2,"],
        ),
    ],
)
def test_filters(run, filters, lines):
    out = "out: {type: stdout, prints_column_names: true}"
    assert run(f"{CSV}filters: [{filters}]\n{out}") == lines


RECORD = '{"id": 1, "t": 86400, "user": {"tags": ["a", "b"]}, "items": [{"n": 1.50}]}'
COLUMNS = (
    "columns: [{name: t, type: timestamp, format: '%s'}, {name: id, type: string},"
    " {name: tag, type: string, element_at: /user/tags/1}]"
)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("", f"{RECORD}\n{RECORD}"),
        ("", json.dumps(json.loads(RECORD), indent=2) * 2),
        ("flatten_json_array: true,", f"[{RECORD}, {RECORD}]"),
        ("flatten_json_array: true, root: /a/b,", f'{{"a": {{"b": [{RECORD}, {RECORD}]}}}}'),
    ],
)
def test_the_json_parser(run, folder, options, text):
    (folder / "j.log").write_text(text)
    parser = f"{{type: json, {options} {COLUMNS}}}"
    assert (
        run(f"in: {{type: file, path_prefix: j., parser: {parser}}}\n{STDOUT}") == ["86400,1,b"] * 2
    )


def test_json_with_no_columns_is_the_one_column_record(imported, folder):
    (folder / "j.json").write_text(f"{RECORD}\n\n{RECORD}\n")
    filters = "filters: [{type: column, drop_columns: [{name: $.record.user}, {name: $.record.t}]}]"
    imported(
        f"in: {{type: file, path_prefix: j.json, parser: {{type: json}}}}\n{filters}\n{STDOUT}"
    )
    Trebuchet().launch(Specification("job.properties"), spitter=(got := Collector()))
    assert got.rows == [{"record": {"id": 1, "items": [{"n": 1.5}]}}] * 2


@pytest.fixture(params=["postgresql", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


def connection_of(database):
    """Its server has only a socket, which no configuration can name: see `reaching`."""
    user = "postgres" if database.kind == "postgresql" else "root"
    return f"type: {database.kind}, host: localhost, user: {user}, database: {database.name}"


def reaching(database, prefix):
    return {f"{prefix}.db.url": database.url}


@pytest.mark.parametrize(
    ("mode", "rows"),
    [
        ("merge", [(1, "ann"), (2, None), (9, "old")]),
        ("merge_direct, merge_keys: [id]", [(1, "ann"), (2, None), (9, "old")]),
        ("truncate_insert", [(1, "ann"), (2, None)]),
        ("replace", [(1, "ann"), (2, None)]),
        ("insert, before_load: delete from t where id = 1", [(1, "ann"), (2, None), (9, "old")]),
        (
            "insert_direct, before_load: delete from t, after_load: delete from t where id = 1",
            [(2, None)],
        ),
    ],
)
def test_a_databases_modes(run, server, mode, rows):
    clock = "timestamp" if server.kind == "postgresql" else "datetime"
    server.execute(
        f"create table t (id int primary key, no varchar(9), at {clock})",
        "insert into t (id, no) values (1, 'old'), (9, 'old')",
    )
    out = f"out: {{{connection_of(server)}, table: t, mode: {mode}, password: ''}}"
    run(with_options(["default_timezone: Asia/Tokyo"]) + out, reaching(server, "output"))
    assert server.query("select id, no from t order by id") == rows
    assert server.query("select at from t where id = 2") == [(datetime(2015, 6, 30, 15),)]


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("table: Shop.Orders", ["1,a%", "2,${b}"]),
        ("table: Shop.Orders, select: 'name, id', order_by: id desc", ["${b},2", "a%,1"]),
        ("table: Shop.Orders, where: \"name = '${b}' -- why\", order_by: id", ["2,${b}"]),
        ('query: "select 1 -- one\\n + 1 as n", column_options: {n: {type: double}}', ["2.0"]),
    ],
)
def test_a_database_as_the_input(run, server, source, lines):
    table = server.quote("Shop.Orders")
    server.execute(
        f"create table {table} (id int, name text)",
        f"insert into {table} values (1, 'a%'), (2, '${{b}}')",
    )
    config = f"in: {{{connection_of(server)}, {source}, fetch_rows: 10}}\n{STDOUT}"
    assert run(config, reaching(server, "input")) == lines


def test_variables_passwords_and_schemas(imported, postgresql, monkeypatch):
    postgresql.execute('create schema "My s"', 'create table "My s".t as select 7 as id')
    job = imported("""
in: &login
  type: postgresql
  host: "{{ env.HOST }}"
  database: {{env.DB}}
  user: {{ env.WHO | default: 'postgres' }}
  password: "{{ env.SECRET }}"
  schema: My s
  table: t
  select: id
out:
  type: postgresql
  host: "{{ env.HOST }}"
  database: {{ env.DB }}
  user: postgres
  password: hunter2
  schema: My s
  table: copy_{{ env.DAY }}
  mode: insert
""")
    assert "input.db.password=${SECRET}\n" in job
    assert "output.db.password=${DB_PASSWORD}\n" in job
    assert "hunter2" not in job
    variables = {"HOST": "", "PGHOST": postgresql.server.folder, "DB": postgresql.name, "DAY": 1}
    for name, value in (variables | {"SECRET": "x", "DB_PASSWORD": "x"}).items():
        monkeypatch.setenv(name, str(value))
    assert invoke("run", "job.properties").exit_code == 0
    assert postgresql.query('select id from "My s".copy_1') == [(7,)]


DATABASE = "type: mysql, host: h, user: u, password: hunter2, database: d, table: t"


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (CSV.replace("type: file", "type: s3") + STDOUT, 'in.type: "s3"'),
        (CSV.replace("type: csv", "type: avro") + STDOUT, 'in.parser.type: "avro"'),
        (CSV + "out: {type: bigquery}", "bigquery"),
        (CSV + "filters: [{type: row}]\n" + STDOUT, 'filters[0].type: "row"'),
        (CSV + "  decoders: [{type: zip}]\n" + STDOUT, "zip"),
        (
            CSV + "  last_path: a\nexec: {max_threads: 2}\n" + STDOUT,
            "in.last_path, exec.max_threads",
        ),
        (CSV + "filter: []\n" + STDOUT, "Did you mean filters?"),
        (CSV.replace("long}", "long, unit: s}") + STDOUT, "in.parser.columns[0].unit"),
        (CSV.replace("%Y-%m-%d ", "") + STDOUT, "columns[2].format"),
        (CSV.replace("%d", "%U") + STDOUT, "%U"),
        (with_options(["allow_extra_columns: true"]) + STDOUT, "allow_extra_columns"),
        (with_options(["skip_header_lines: 2"]) + STDOUT, "skip_header_lines is stated twice"),
        (with_options(["default_timezone: Mars"]) + STDOUT, "in.parser.default_timezone"),
        (CSV + "filters: [{type: rename, columns: {x: y}}]\n" + STDOUT, "no column x"),
        (CSV + f"out: {{{DATABASE}, mode: merge, merge_rule: [a = 1]}}", "out.merge_rule"),
        (CSV + f"out: {{{DATABASE}, mode: insert, options: {{useSSL: 1}}}}", "options.useSSL"),
        (
            CSV + f"out: {{{DATABASE}, mode: insert, column_options: {{id: {{type: INT}}}}}}",
            "id.type",
        ),
        (CSV + f"out: {{{DATABASE}, mode: {{{{ env.MODE }}}}}}", "${MODE}"),
        (CSV + f"out: {{{DATABASE}}}", "out.mode is missing"),
        (f"in: {{{DATABASE}, incremental: true}}\n" + STDOUT, "in.incremental"),
        (f"in: {{{DATABASE}, query: select 1}}\n" + STDOUT, "in.table"),
        (f"in: {{{DATABASE.replace(': hunter', ':hunter')}}}\n" + STDOUT, "in.password"),
        (f"in: {{{DATABASE.replace('hunter', '*hunter')}}}\n" + STDOUT, "not YAML"),
        (f"in: {{{DATABASE}\n" + STDOUT, "line 2"),
        ("{% include 'in' %}\n" + STDOUT, "include"),
        ("in: {{ env.A | upcase }}\n" + STDOUT, "env.A"),
        ("in: !!python/name:os.getcwd ''", "not YAML"),
        ("[" * 5000, "too deep"),
        ("", "mapping"),
    ],
    ids=lambda text: text[-30:],
)
def test_anything_else_is_an_error_that_names_it(folder, config, named):
    (folder / "config.yml").write_text(config)
    done = invoke("import", "-v", "config.yml")
    assert (done.exit_code, done.stdout) == (2, "")
    assert named in done.stderr
    assert "hunter2" not in done.stderr


@given(st.text("a ,\"'\\=:#${}%\né", min_size=1).filter(lambda t: t == t.strip() and t[0] != "$"))
def test_any_name_and_default_reach_the_job(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("import")
    (folder / "in.csv").write_text("1\n")
    name = text.replace("\n", "")
    parser = {"type": "csv", "columns": [{"name": "id", "type": "long"}]}
    config = {
        "in": {"type": "file", "path_prefix": str(folder / "in.csv"), "parser": parser},
        "filters": [
            {"type": "column", "columns": [{"name": name, "type": "string", "default": text}]}
        ],
        "out": {"type": "stdout"},
    }
    # Two braces would start Liquid.
    (folder / "config.yml").write_text(
        json.dumps(config).replace("{{", "{\\u007b").replace("{%", "{\\u0025")
    )
    (job := folder / "job.properties").write_text(
        invoke("import", str(folder / "config.yml")).stdout
    )
    Trebuchet().launch(Specification(job), spitter=(got := Collector()))
    assert got.rows == [{name: text}]
