"""The `file` input with its parsers, and the `file` and `stdout` outputs."""

import glob
import os
import re
from datetime import date, datetime
from itertools import product
from pathlib import Path

from donkey.core.errors import ConfigError
from donkey.embulk.draft import (
    READ_FORMAT,
    TYPES,
    UTC,
    WRITTEN_FORMAT,
    Column,
    Draft,
    read_format,
    read_parsing_format,
    read_zone,
    set_delimiter,
    set_encoding,
)
from donkey.embulk.options import VARIABLE, Options, spell_variables
from donkey.files.names import compression
from donkey.types.zones import zone_of

CODECS = {"gzip": ".gz", "bzip2": ".bz2"}
NEWLINES = ("CRLF", "LF", "CR")
QUOTE = '"'
ZONE_DIRECTIVE = re.compile(r"%%|%:?z|%Z")
FIRST_YEAR = 2000
"""A zone that has had one offset since then, such as Asia/Tokyo, is taken for that offset."""


def import_file_input(options: Options, draft: Draft) -> None:
    draft.set("input.filename", _glob_of(options))
    options.expect("follow_symlinks", "false")
    if suffix := _codec_suffix(options, "decoders", draft):
        draft.note(f"A file is unpacked only if its name ends in {suffix}.")
    parser = options.section("parser", required=True)
    parser.choice("newline", NEWLINES, "CRLF")  # Both take any line end.
    set_encoding(draft, parser, "input.encoding")
    if (kind := parser.choice("type", ("csv", "json"))) == "csv":
        _import_csv_parser(parser, draft)
    else:
        _import_json_parser(parser, draft)
    if not parser.flag("stop_on_invalid_record") and (kind == "csv" or "columns" in parser):
        draft.start_paragraph()
        draft.note(
            "Embulk skips invalid records. Here they go to a rejects file, unless nearly all are"
            " invalid. To fail at the first, remove rejects.max."
        )
        draft.set("rejects.max", "99%")
        draft.set("rejects.from_output", False)


def _glob_of(options: Options) -> str:
    """Embulk takes each file that starts with the prefix, and all below each such folder."""
    prefix = options.text("path_prefix")
    if prefix.endswith("/") or os.path.isdir(prefix):
        return os.path.join(prefix, "**", "*")
    folder, start = os.path.split(prefix)
    pattern = os.path.join(folder, f"{glob.escape(start)}*")
    are_folders = set(map(os.path.isdir, glob.glob(f"{glob.escape(prefix)}*")))
    if len(are_folders) > 1:
        raise options.error("path_prefix", "both files and folders start so, which no glob can say")
    return os.path.join(pattern, "**", "*") if True in are_folders else pattern


def _codec_suffix(options: Options, name: str, draft: Draft) -> str:
    suffixes = []
    for codec in options.sections(name):
        suffixes.append(CODECS[codec.choice("type", CODECS)])
        draft.note_unused(codec, "level")
    if len(suffixes) > 1:
        raise options.error(name, "only one can be imported")
    return "".join(suffixes)


def _import_csv_parser(parser: Options, draft: Draft) -> None:
    draft.set("input.slurper", "csv")
    set_delimiter(draft, parser, "input.delimiter")
    # An option that is stated as null is off, and one that is left out has its default.
    quote = parser.optional("quote") if "quote" in parser else QUOTE
    escape = parser.optional("escape") if "escape" in parser else "\\"
    quote = QUOTE if quote == "" else quote
    if quote != QUOTE:
        draft.set("input.quote", quote or "none")
    if quote and escape and escape != quote:
        draft.set("input.escape", escape)
        draft.set("input.escape_anywhere", False)
    if marker := parser.optional("comment_line_marker"):
        draft.set("input.comment", marker)
    if parser.flag("trim_if_not_quoted"):
        draft.set("input.trim", True)
    if (null := parser.optional("null_string")) is not None:
        draft.note(
            "null_string: Donkey takes a cell in quotes for text, and an empty cell for null."
        )
        if null:
            draft.set("input.null", [null])
    for name in ("allow_optional_columns", "allow_extra_columns"):
        parser.expect(name, "false", "A row with too few or too many cells is a bad row.")
    parser.expect("quotes_in_quoted_fields", "ACCEPT_ONLY_RFC4180_ESCAPED")
    draft.note_unused(parser, "max_quoted_size_limit")
    # Embulk looks for no title, header or total, so Donkey must not.
    draft.set(
        "input.skip_lines", parser.text("skip_header_lines", str(int(parser.flag("header_line"))))
    )
    draft.set("input.header", False)
    draft.set("input.skip_footer", 0)
    if not (columns := parser.sections("columns")):
        raise parser.error("columns", "it is missing")
    draft.set("input.columns", [column.text("name") for column in columns])
    if later := _set_types(parser, columns, draft, is_text=True):
        draft.add_step("parse", later)


def _import_json_parser(parser: Options, draft: Draft) -> None:
    parser.expect("invalid_string_escapes", "PASSTHROUGH")
    root, is_array = parser.optional("root"), parser.flag("flatten_json_array")
    if not (columns := parser.sections("columns")):
        if root or is_array:
            raise parser.error("columns", "root and flatten_json_array need it, to be imported")
        draft.note(
            "Each line is the one column record, so an object must stand on one line. For a column"
            " for each key, list them in parser.columns."
        )
        # JSON can't hold this delimiter.
        whole_lines = {"slurper": "csv", "delimiter": "\x01", "quote": "none", "header": False}
        for key, value in (whole_lines | {"skip_lines": 0, "skip_footer": 0}).items():
            draft.set(f"input.{key}", value)
        draft.set("input.columns", "record")
        draft.set("input.type.record", "json")
        draft.columns["record"] = Column("json")
        return
    draft.set("input.slurper", "json")
    if root or not is_array:
        draft.set("input.record", ".".join(_split_pointer(parser, "root")) or ".")
    later = _set_types(parser, columns, draft, is_text=False)
    draft.add_step("parse", {"keep": list(draft.columns), **later})


def _split_pointer(options: Options, name: str) -> list[str]:
    if not re.fullmatch(r"(/[^/.'\\]+)*", pointer := options.text(name, "")):
        raise options.error(name, f"{pointer} can't be imported")
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def _set_types(
    parser: Options, columns: list[Options], draft: Draft, *, is_text: bool
) -> dict[str, object]:
    """Returns the keys of a step for those that the Slurper can't type: it has only one zone."""
    usual_format = read_parsing_format(parser, "default_timestamp_format", READ_FORMAT)
    parser.expect("default_date", "1970-01-01")
    draft.zone = read_zone(parser, "default_timezone")
    if draft.zone != UTC:
        draft.set("input.timezone", draft.zone)
    later: dict[str, object] = {}
    for options in columns:
        name, type = options.text("name"), options.choice("type", TYPES)
        if name in draft.columns:
            raise options.error("name", f"{name} is there twice")
        keys, column = {} if is_text and type == "string" else {"type": type}, Column(type)
        if type == "timestamp":
            keys["format"] = format = read_parsing_format(options, "format", usual_format)
            own_format = format if "format" in options else None
            column = Column(type, own_format, read_zone(options, "timezone", draft.zone))
            if column.zone != draft.zone:
                keys["timezone"] = column.zone
        if not is_text and (path := _split_pointer(options, "element_at")) not in ([], [name]):
            steps = "".join(f"[{part}]" if part.isdigit() else f"['{part}']" for part in path[1:])
            keys["src"] = f"$['{path[0]}']{steps}" if steps else path[0]
        draft.columns[name] = column
        for option, value in keys.items():
            if keys.keys() & {"timezone", "src"}:
                later[f"{option}.{name}"] = value
            else:
                draft.set(f"input.{option}.{name}", value)
    return later


def import_file_output(options: Options, draft: Draft) -> None:
    formatter = options.section("formatter", required=True)
    formatter.choice("type", ("csv",))
    usual_format = read_format(formatter, "default_timestamp_format", WRITTEN_FORMAT)
    usual_zone = read_zone(formatter, "default_timezone")
    times = {
        n: (usual_format, usual_zone) for n, c in draft.columns.items() if c.type == "timestamp"
    }
    for name in (stated := formatter.section("column_options")):
        own = stated.section(name)
        if draft.column(name).type not in ("timestamp", None) or (
            draft.knows_all_columns and name not in draft.columns
        ):
            raise stated.error(name, "there is no such timestamp column")
        times[name] = (
            read_format(own, "format", usual_format),
            read_zone(own, "timezone", usual_zone),
        )
    if not draft.knows_all_columns and (usual_format, usual_zone) != (WRITTEN_FORMAT, UTC):
        draft.note("The formatter's defaults reach only the columns in its column_options.")
    _start_csv_output(draft, times, formatter, _file_name(options, draft))
    set_delimiter(draft, formatter, "output.delimiter")
    set_encoding(draft, formatter, "output.encoding")
    draft.set("output.newline", formatter.choice("newline", NEWLINES, "CRLF").lower())
    draft.set("output.column_names", formatter.flag("header_line", default=True))
    if formatter.choice("quote_policy", ("MINIMAL", "ALL"), "MINIMAL") == "ALL":
        draft.set("output.quote_all", True)
    if null := formatter.optional("null_string"):
        draft.set("output.null", null)
    formatter.expect("quote", QUOTE)
    formatter.expect("escape", QUOTE, "Donkey doubles a quote.")
    formatter.expect("newline_in_field", "LF", "Donkey keeps the line ends within a value.")


def _file_name(options: Options, draft: Draft) -> str:
    """That of Embulk's first file. Donkey writes no others."""
    numbering = options.text("sequence_format", "%03d.%02d.")
    if "%" in (number := re.sub(r"%(?:\d\$)?(\d*)d", lambda d: f"%{d[1]}d" % 0, numbering)):
        raise options.error("sequence_format", f"{numbering} can't be imported")
    name = options.text("path_prefix") + number + options.text("file_ext")
    if _codec_suffix(options, "encoders", draft) != compression(Path(name)):
        raise options.error(
            "file_ext", "it must fit out.encoders", "Donkey compresses by the name: .gz or .bz2."
        )
    return name


def import_stdout_output(options: Options, draft: Draft) -> None:
    zone = read_zone(options, "timezone")
    times = {
        name: (column.format or WRITTEN_FORMAT, zone)
        for name, column in draft.columns.items()
        if column.type == "timestamp"
    }
    _start_csv_output(draft, times, options, "-")
    draft.set("output.column_names", options.flag("prints_column_names"))


def _start_csv_output(
    draft: Draft, times: dict[str, tuple[str, str]], options: Options, filename: str
) -> None:
    """`times` has each timestamp's format and zone. Donkey formats in UTC, or else clock times."""
    instants = {f"type.{n}": "timestamp" for n in times if draft.column(n).type != "timestamp"}
    clocks: dict[str, str] = {}
    formats = {}
    for name, (format, zone) in times.items():
        formats[name], zone = _fix_offset(format, zone, options)
        if zone != UTC:
            clocks |= {f"type.{name}": "datetime", f"timezone.{name}": zone}
    for step, keys in (("instants", instants), ("clocks", clocks)):
        if keys:
            draft.add_step(step, keys)
    draft.start_paragraph()
    draft.set("output.filename", filename)
    draft.set("output.spitter", "csv")
    draft.set("output.spreadsheet", False)
    if not draft.knows_all_columns:
        draft.note("Other dates and times are written in ISO 8601: see output.format.COLUMN.")
    for name, format in formats.items():
        draft.set(f"output.format.{name}", format)


def _fix_offset(format: str, zone: str, options: Options) -> tuple[str, str]:
    """A clock time has no zone to print, so the zone's offset is written into the format.

    Returns that format, and the zone in which it is true.
    """
    if zone == UTC or set(ZONE_DIRECTIVE.findall(format)) <= {"%%"}:
        return format, zone
    seasons = product(range(FIRST_YEAR, date.today().year + 1), (1, 7))
    times = (datetime(year, month, 1, tzinfo=zone_of(zone)) for year, month in seasons)
    if VARIABLE.search(zone) or "%Z" in format or len(found := {f"{t:%z}" for t in times}) > 1:
        raise ConfigError(
            f"{options.path}: {spell_variables(zone)} can't be imported with the format {format}",
            "Give an offset such as +09:00, or a format with no zone.",
        )
    (offset,) = found
    spelt = {"%z": offset, "%:z": f"{offset[:3]}:{offset[3:]}", "%%": "%%"}
    return ZONE_DIRECTIVE.sub(lambda directive: spelt[directive[0]], format), spelt["%:z"]
