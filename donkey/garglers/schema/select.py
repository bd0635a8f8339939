"""Select: which nested schema each record's field takes."""

from collections.abc import Callable
from functools import cache

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import did_you_mean, shown
from donkey.formats.avro.types import Type
from donkey.garglers.schema.records import FlatRecord, Part, Records
from donkey.garglers.schema.rules import Rule
from donkey.user_code.calls import fault_of


def select(records: Records) -> None:
    """Give each nested field its Parts. Selectors see the records as they were read."""
    _select_below(records.top, cache(records.flat), records)


def _select_below(part: Part, rows: Callable[[], list[FlatRecord]], records: Records) -> None:
    for rule in part.rules:
        chosen = dict.fromkeys(rule.nested, part.at)
        if rule.selector:
            chosen = _chosen(rule, part, rows(), records)
        if chosen:
            part.nested[rule] = {t: Part(rule.nested[t], at) for t, at in chosen.items()}
            for inner in part.nested[rule].values():
                _select_below(inner, rows, records)


def _chosen(
    rule: Rule, part: Part, rows: list[FlatRecord], records: Records
) -> dict[Type, pl.Series]:
    selector, key, variables = rule.selector, rule.key, records.variables
    assert selector
    places: dict[Type, list[int]] = {record: [] for record in rule.nested}
    by_name = {name: places[t] for t in places for name in (t.label, t.name)}
    for at in part.at.to_list():
        try:
            name = selector(key, rows[at], variables)
        except (Exception, SystemExit) as error:
            records.faults.setdefault(at, fault_of(selector, error, rule.name))
            continue
        if isinstance(name, str) and name in by_name:
            by_name[name].append(at)
        elif name is not None:
            reason = f"the selector gave {shown(name)}, which is not a {rule.field.type.label}"
            records.faults.setdefault(
                at, Fault(reason, rule.name, did_you_mean(str(name), by_name))
            )
    return {record: pl.Series(at, dtype=pl.Int64) for record, at in places.items()}
