"""The `column`, `rename` and `remove_columns` filters, each as a `columns` step."""

import re
from collections.abc import Callable
from dataclasses import replace

from donkey.embulk.draft import READ_FORMAT, TYPES, Column, Draft, read_parsing_format, read_zone
from donkey.embulk.options import Options

JSON_PATH = re.compile(r"""\$(?:\.([^.\[]+)|\[['"](.+?)['"]\])""")
"""Up to the name of its column."""
CHARACTER_TYPES = ("a-z", "A-Z", "0-9")
RULES = (
    *("upper_to_lower", "lower_to_upper", "truncate", "regex_replace"),
    *("character_types", "first_character_types", "unique_number_suffix"),
)


def import_column_filter(options: Options, draft: Draft) -> None:
    usual_format = read_parsing_format(options, "default_timestamp_format", READ_FORMAT)
    usual_zone = read_zone(options, "default_timezone")
    kept, added = options.sections("columns"), options.sections("add_columns")
    dropped = [column.text("name") for column in options.sections("drop_columns")]
    if kept and dropped:
        raise options.error("drop_columns", "it can't go with columns")
    dropped = _drop_missing_columns(dropped, draft, options.key("drop_columns"))
    lists = {
        "keep": [column.text("name") for column in kept],
        "drop": dropped,
        "add": [column.text("name") for column in added],
    }
    keys: dict[str, object] = {key: names for key, names in lists.items() if names}
    columns = {} if kept else {n: c for n, c in draft.columns.items() if n not in dropped}
    for each in (*kept, *added):
        name = each.text("name")
        column, own = _import_column(each, draft, usual_format, usual_zone)
        keys |= {f"{option}.{name}": value for option, value in own.items()}
        if path := JSON_PATH.match(name):
            name, column = path[1] or path[2], Column("json")
        columns[name] = column
    draft.columns = columns
    if keys:
        draft.add_step("columns", keys)


def _import_column(
    options: Options, draft: Draft, usual_format: str, usual_zone: str
) -> tuple[Column, dict[str, str]]:
    """`type`, `format` and `timezone` are those of the default. Embulk converts no column."""
    name, source, default = (
        options.text("name"),
        options.optional("src"),
        options.optional("default"),
    )
    column = draft.column(source or name)
    keys = {"src": source} if source else {}
    if default is None:
        draft.note_unused(options, "type", "format", "timezone")
        return column, keys
    keys["default"] = default
    if "type" in options and column.type not in (None, options.choice("type", TYPES)):
        raise options.error("type", f"{source or name} is a {column.type} already")
    if "type" in options and column.type is None:
        keys["type"] = options.text("type")
        column = replace(column, type=keys["type"])
    if column.type == "timestamp" or "format" in options:
        keys["format"] = read_parsing_format(options, "format", usual_format)
        keys["timezone"] = read_zone(options, "timezone", usual_zone)
        column = replace(column, zone=keys["timezone"])
    return column, keys


def import_remove_columns_filter(options: Options, draft: Draft) -> None:
    if ("keep" in options) == ("remove" in options):
        raise options.error("remove", "state either it or keep")
    option = "keep" if "keep" in options else "remove"
    names = options.texts(option)
    if not options.flag("accept_unmatched_columns"):
        _require(names, draft, options, option)
    elif draft.knows_all_columns:
        names = _drop_missing_columns(names, draft, options.key(option))
    else:
        raise options.error("accept_unmatched_columns", "it can't be imported after a database")
    if option == "keep" and draft.knows_all_columns:
        names = [name for name in draft.columns if name in names]
    if option == "keep" and not names:
        raise options.error("keep", "it keeps no column")
    draft.columns = {n: c for n, c in draft.columns.items() if (n in names) == (option == "keep")}
    if names:
        draft.add_step("remove", {"keep" if option == "keep" else "drop": names})
    if option == "keep" and not draft.knows_all_columns:
        draft.note("The columns come in this order, where Embulk keeps that of the input.")


def import_rename_filter(options: Options, draft: Draft) -> None:
    stated = options.section("columns")
    _require(list(stated), draft, options, "columns")
    new = {name: name for name in draft.columns} | {name: stated.text(name) for name in stated}
    for rule in options.sections("rules"):
        if not draft.knows_all_columns:
            raise options.error(
                "rules",
                "they can't be imported, as only the database knows the names",
                "List the new names under columns.",
            )
        rename = _import_rule(rule)
        new = {old: rename(name) for old, name in new.items()}
    if twice := [name for name in new.values() if list(new.values()).count(name) > 1]:
        raise options.error(
            "rules" if "rules" in options else "columns", f"two would be {twice[0]}"
        )
    draft.columns = {new[name]: column for name, column in draft.columns.items()}
    if keys := {f"rename.{old}": name for old, name in new.items() if old != name}:
        draft.add_step("rename", keys)


def _import_rule(options: Options) -> Callable[[str], str]:
    match rule := options.choice("rule", RULES):
        case "upper_to_lower":
            return str.lower
        case "lower_to_upper":
            return str.upper
        case "unique_number_suffix":  # Names that would need it are refused.
            return str
        case "truncate":
            if not (length := options.text("max_length", "128")).isdecimal():
                raise options.error("max_length", "it must be a whole number")
            return lambda name: name[: int(length)]
        case "regex_replace":
            return _import_regex(options)
    if not set(types := options.texts("pass_types")) <= set(CHARACTER_TYPES):
        raise options.error("pass_types", f"it takes {', '.join(CHARACTER_TYPES)}")
    passed = "".join(types) + re.escape(options.text("pass_characters", ""))
    barred = f"[^{passed}]" if passed else "."
    if rule == "character_types":
        replacement = options.text("replace", "_")
        return lambda name: re.sub(barred, lambda _: replacement, name)
    if prefix := options.optional("prefix"):
        return lambda name: prefix + name if re.match(barred, name) else name
    first = options.text("replace")
    return lambda name: first + name[1:] if re.match(barred, name) else name


def _import_regex(options: Options) -> Callable[[str], str]:
    """Java's, as far as Python's agree. Its replacement has `$1` for a group."""
    replacement = re.sub(
        r"\$(\d)|\\(.)",
        lambda found: rf"\g<{found[1]}>" if found[1] else found[2].replace("\\", r"\\"),
        options.text("replace"),
    )
    try:
        pattern = re.compile(options.text("match"), re.ASCII)
        pattern.sub(replacement, "")
    except re.error as error:
        raise options.error("match", f"it can't be imported: {error}") from None
    return lambda name: pattern.sub(replacement, name)


def _require(names: list[str], draft: Draft, options: Options, option: str) -> None:
    for name in names if draft.knows_all_columns else ():
        if name not in draft.columns:
            raise options.error(option, f"there is no column {name}")


def _drop_missing_columns(names: list[str], draft: Draft, key: str) -> list[str]:
    """Embulk passes over a column that is not there, where Donkey would fail."""
    lacking = [
        n
        for n in names
        if draft.knows_all_columns and n not in draft.columns and not JSON_PATH.match(n)
    ]
    if lacking:
        draft.note(f"{key}: left out, as there is no such column: {', '.join(lacking)}")
    return [name for name in names if name not in lacking]
