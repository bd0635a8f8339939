"""From the configuration's `in`, `filters` and `out` to a job file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from donkey.embulk import databases, files, filters
from donkey.embulk.draft import Draft
from donkey.embulk.options import Options, load_configuration
from donkey.guessing.draft import format_job

Plugins = Mapping[str, Callable[[Options, Draft], None]]

INPUTS: Plugins = {
    "file": files.import_file_input,
    "postgresql": databases.import_database_input,
    "mysql": databases.import_database_input,
}
FILTERS: Plugins = {
    "column": filters.import_column_filter,
    "rename": filters.import_rename_filter,
    "remove_columns": filters.import_remove_columns_filter,
}
OUTPUTS: Plugins = {
    "file": files.import_file_output,
    "stdout": files.import_stdout_output,
    "postgresql": databases.import_database_output,
    "mysql": databases.import_database_output,
}


@dataclass(frozen=True)
class ImportedJob:
    text: str
    notes: list[str]


def import_job(path: Path) -> ImportedJob:
    configuration, draft = load_configuration(path), Draft()
    plugins = [
        (configuration.section("in", required=True), INPUTS),
        *((options, FILTERS) for options in configuration.sections("filters")),
        (configuration.section("out", required=True), OUTPUTS),
    ]
    for options, known in plugins:
        known[options.choice("type", known)](options, draft)
    configuration.section("exec")
    configuration.refuse_the_rest()
    if draft.steps:
        draft.start_paragraph()
        draft.set("garglers", draft.steps)
    return ImportedJob(format_job(draft.paragraphs), draft.notes)
