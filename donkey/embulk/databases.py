"""The `postgresql` and `mysql` inputs and outputs."""

import re
from urllib.parse import quote

from donkey.embulk.draft import TYPES, UTC, Column, Draft, read_zone
from donkey.embulk.options import MARKS, Options
from donkey.sql.address import join_table_name
from donkey.sql.dialects import dialect_named

MODES = {
    "insert": "append",
    "insert_direct": "append",
    "truncate_insert": "replace",
    "replace": "replace",
    "merge": "upsert",
    "merge_direct": "upsert",
}
PASSWORD_VARIABLES = {"input": "INPUT_DB_PASSWORD", "output": "DB_PASSWORD"}
CONNECTION_TUNING = ("driver_path", "connect_timeout", "socket_timeout", "application_name")
WRITING_TUNING = ("batch_size", "retry_limit", "retry_wait", "max_retry_wait")
OPTIONAL_SSL = "ssl: Donkey encrypts only if the server offers to. ssl_ca in the URL insists."
CLAUSES = {"where": "where", "order_by": "order by"}


def import_database_input(options: Options, draft: Draft) -> None:
    query = options.optional("query")
    if query is None and any(options.optional(name) for name in ("select", *CLAUSES)):
        table = _quote(options, options.text("table"))
        clauses = (f"{word} {text}" for n, word in CLAUSES.items() if (text := options.optional(n)))
        # A line each, since one may end in a comment.
        query = "\n".join([f"select {options.text('select', '*')}", f"from {table}", *clauses])
    _set_connection(options, draft, "input", has_sql=query is not None)
    if query is None:
        draft.set("input.table", _table_name(options))
    else:
        draft.set_sql("input.sql", query)
    options.expect("incremental", "false", "Remove it, and give the job an incremental.column.")
    draft.note_unused(options, "fetch_rows")
    draft.knows_all_columns = False
    draft.zone = read_zone(options, "default_timezone")
    if draft.zone != UTC:
        draft.note(f"Times with no zone are taken for those of {draft.zone}.")
        draft.set("input.timezone", draft.zone)
    for name in (stated := options.section("column_options")):
        type = stated.section(name).choice("type", TYPES)
        draft.set(f"input.type.{name}", type)
        draft.columns[name] = Column(type, zone=draft.zone)


def import_database_output(options: Options, draft: Draft) -> None:
    _set_clock_zones(options, draft)
    mode = options.choice("mode", MODES)
    before, after = options.optional("before_load"), options.optional("after_load")
    if before and MODES[mode] == "replace":
        raise options.error(
            "before_load", f"it can't be imported with {mode}", "Donkey would run it too early."
        )
    draft.start_paragraph()
    _set_connection(options, draft, "output", has_sql=bool(before or after))
    draft.set("output.table", _table_name(options))
    if mode == "replace":
        draft.note("Embulk makes the table anew. Donkey keeps its definition, and replaces rows.")
    draft.set("output.mode", MODES[mode])
    if MODES[mode] == "replace":
        draft.set("output.allow_empty", True)
    if MODES[mode] == "upsert" and (keys := options.texts("merge_keys")):
        draft.set("output.keys", keys)
    for key, statements in (("before", before), ("after", after)):
        if statements:
            draft.set_sql(f"output.{key}", statements)
    draft.note_unused(options, *WRITING_TUNING, "temp_schema", "temp_database")


def _set_clock_zones(options: Options, draft: Draft) -> None:
    """A column with no zone gets the clock time of the output's zone, not that of the input's."""
    usual, stated = read_zone(options, "default_timezone"), options.section("column_options")
    if not draft.knows_all_columns and usual != draft.zone:
        raise options.error("default_timezone", "it must equal in.default_timezone to be imported")
    zones = {name: usual for name, column in draft.columns.items() if column.type == "timestamp"}
    for name in stated:
        if "timezone" in (own := stated.section(name)) and name in zones:
            zones[name] = read_zone(own, "timezone", usual)
    keys: dict[str, str] = {}
    for name, zone in zones.items():
        if zone != draft.columns[name].zone:
            keys |= {f"type.{name}": "timestamp", f"timezone.{name}": zone}
    if keys:
        draft.add_step("clocks", keys)


def _set_connection(options: Options, draft: Draft, prefix: str, *, has_sql: bool) -> None:
    kind, host, port = options.text("type"), options.text("host"), options.optional("port")
    host = f"[{host}]" if ":" in host and "[" not in host else host
    query = []
    if kind == "postgresql":
        if options.flag("ssl"):
            query.append("sslmode=require")
        if (schema := options.optional("schema")) and has_sql:
            # Embulk's statements find their tables in that schema.
            path = re.sub(r"[ \\]", r"\\\g<0>", _quote(options, schema))
            query.append(f"options={_escape(f'-csearch_path={path}')}")
    else:
        ssl = options.choice("ssl", ("disable", "false", "enable", "true", "verify"), "false")
        if ssl == "verify":
            query.append("ssl_verify_cert=true")
        elif ssl in ("enable", "true"):
            draft.note(OPTIONAL_SSL)
    url = f"{kind}://{host}{f':{port}' if port else ''}/{_escape(options.text('database'))}"
    draft.set(f"{prefix}.db.url", f"{url}?{'&'.join(query)}" if query else url)
    draft.set(f"{prefix}.db.user", options.text("user"))
    if password := options.optional("password"):
        draft.set_password(f"{prefix}.db.password", password, PASSWORD_VARIABLES[prefix])
    options.section("options")
    draft.note_unused(options, *CONNECTION_TUNING)


def _table_name(options: Options) -> str:
    schema = options.optional("schema") if options.text("type") == "postgresql" else None
    return join_table_name(schema, options.text("table"))


def _quote(options: Options, name: str) -> str:
    return dialect_named("mysql" if options.text("type") == "mysql" else "postgresql").quote(name)


def _escape(text: str) -> str:
    """For a URL."""
    return "".join(c if c in MARKS else quote(c, safe="") for c in text)
