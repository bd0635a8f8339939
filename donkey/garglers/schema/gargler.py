"""The `schema` step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from donkey.config.importing import import_object
from donkey.core.batch import Batch
from donkey.core.errors import ColumnError
from donkey.core.fields import Importer, Prefix
from donkey.core.report import Report
from donkey.core.roles import Gargler, Step
from donkey.core.schema import Schema
from donkey.core.services import injected
from donkey.formats.avro.coercion import Coercer, missing_column_error
from donkey.formats.avro.forms import form_of
from donkey.formats.avro.original_bytes import remember_bytes
from donkey.formats.avro.schemas import load_schema
from donkey.garglers.schema.phases import clean, rename, select, transform
from donkey.garglers.schema.records import Records
from donkey.garglers.schema.rules import Rule, RuleReader


@dataclass(frozen=True, kw_only=True)
class SchemaGargler(Gargler):
    """Maps records by an Avro schema whose fields state aliases, transforms and nested schemas."""

    filename: Path
    """The `.avsc` file. Rows leave with its fields and its types."""
    nested: tuple[Path, ...] = ()
    """The `.avsc` files of the nested schemas that it names."""
    variable: Mapping[str, str] = field(default_factory=dict)
    """A value for `get_from_custom_variable` and for your own functions."""
    on_bad_value: Literal["reject", "null"] = "reject"
    """Whether a value that can't be converted makes Donkey `reject` the row, or becomes `null`."""
    prefix: Prefix = "schema"
    importer: Importer = field(default=import_object, repr=False)
    report: Report = injected(Report)

    def bind(self, schema: Schema) -> Step:
        key, variables = f"{self.prefix}.filename", dict(self.variable)
        avro = load_schema(self.filename, self.nested, key, f"{self.prefix}.nested")
        rules = RuleReader(key, self.importer, variables).rules(avro.type)
        every_rule = [each for rule in rules for each in rule.walk()]
        calls_users = any(rule.calls_users for rule in every_rule)
        forgive = self._note_forgiven if self.on_bad_value == "null" else None

        def map_records(batch: Batch) -> Records:
            records = Records(batch, schema, rules, variables, self._note)
            select(records)
            rename(records)
            transform(records, forgive)
            return records

        def apply(batch: Batch) -> Batch:
            records = map_records(batch)
            rows, encodings = clean(records, forgive)
            return remember_bytes(batch.with_rows(rows), encodings).reject(records.faults)

        # Mapping no rows finds the columns that are used, and what is wrong with them.
        trial = map_records(Batch.of(pl.DataFrame(schema=schema.dtypes), ""))
        clean(trial, forgive)
        for rule in every_rule:
            if rule.field.default is not None:
                Coercer(form_of(rule.field.type)).default(rule.field)
        if len(schema) and not any(_may_set_others(rule) for rule in every_rule):
            self._check_sources(trial, key)
        sees_all = any(rule.sees_records for rule in every_rule)
        used = frozenset(schema.names if sees_all else trial.used.intersection(schema.names))
        result = Schema(avro.columns, avro.notes)
        return Step(result, apply, pure=not calls_users, needs=lambda _: used)

    def _check_sources(self, trial: Records, key: str) -> None:
        top = trial.top
        unfed = [r.field for r in top.rules if r.key not in top.values and r not in top.nested]
        for each in unfed:
            if each.required:
                raise missing_column_error(key, each, trial.schema.names)
        if len(unfed) == len(top.rules):
            raise ColumnError(f"{key}: no field or alias names a column, so all would be empty")
        if empty := [each.name for each in unfed if "default" not in each.stated]:
            self._note(f"no column gives {', '.join(empty)}, so it is null")

    def _note_forgiven(self, name: str) -> None:
        self._note(f"bad values of {name} were dropped, as on_bad_value=null allows")

    def _note(self, text: str) -> None:
        self.report.note(f"{self.prefix}: {text}")


def _may_set_others(rule: Rule) -> bool:
    return rule.calls_users and not rule.selector
