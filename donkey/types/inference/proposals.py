"""From the columns' candidates to their keys: a type where there is no doubt, else an offer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from donkey.core.errors import quote_value
from donkey.core.schema import Schema, snake_case
from donkey.types.inference.candidates import Candidates
from donkey.types.inference.numbers import PAIRS, Digits, Marks

CODE_NAME = re.compile(
    r"(?:^|_)(?:\w*phone|tel|tele[fp]\w+|mobile|fax|msisdn|zip|post(?:al)?|plz|ssn|iban|isbn"
    r"|ver(?:sion)?)_?(?:number|num|no|nr|code)?_?\d*$"
)
"""Digits under such a name are no quantity, whatever they look like."""
QUANTITY_NAME = re.compile(
    r"(?:^|_)(?:amount|price|cost|total|sum|salary|pay|balance|fee|tax|rate|value|weight|score"
    r"|qty|quantity|lat|lon|lng|latitude|longitude)s?(?:_|$)"
)
"""Under such a name, `1.10` is the same as `1.1`."""


@dataclass(frozen=True)
class Proposal:
    """A column's readings, each as its keys. With a `doubt`, they are only offered."""

    readings: list[dict[str, str]]
    doubt: str = ""
    is_too_wide: bool = False
    """Whether a double was preferred, and would not hold its digits."""


def open_marks(schema: Schema, typed: Iterable[str], is_decimal_stated: bool) -> list[Marks]:
    """The marks that a job's keys leave open. `typed` names the columns that they give a type."""
    spelling = schema.columns[0].spelling if len(schema) else None
    if spelling is None:
        return PAIRS
    given = Marks(spelling.decimal, spelling.thousands)
    # A number that the user has typed was read with the marks as they stand.
    if given.thousands or any(schema.require(name).dtype.is_numeric() for name in typed):
        return [given]
    return [marks for marks in PAIRS if not is_decimal_stated or marks.decimal == given.decimal]


def propose_types(
    columns: Sequence[Candidates], open_marks: list[Marks], *, quoted: bool, prefer_double: bool
) -> tuple[Marks, dict[Candidates, Proposal]]:
    """The input's marks, and a proposal for each column that may be more than text.

    `quoted`: the format has numbers of its own, so text is meant.
    """
    numeric = [c for c in columns if c.example and not CODE_NAME.search(snake_case(c.name))]
    marks, settled = _file_marks([] if quoted else numeric, open_marks)
    proposals = {}
    for candidates in (column for column in columns if column.example):
        proposal = _propose_date(candidates)
        if not proposal:
            proposal = _propose_boolean(candidates) or (
                _propose_number(candidates, marks, settled=settled)
                if candidates in numeric
                else None
            )
            if proposal and quoted:
                proposal = replace(proposal, doubt=proposal.doubt or "is text in the file")
        if not proposal:
            continue
        if prefer_double and candidates.numbers:
            proposal = _prefer_double(candidates, proposal)
        proposals[candidates] = replace(proposal, doubt=_doubt(candidates, proposal))
    return marks, proposals


def _prefer_double(candidates: Candidates, proposal: Proposal) -> Proposal:
    """SQLite keeps a decimal of over 15 digits as text, which it neither orders nor adds."""
    key = f"input.type.{candidates.name}"
    wide = {digits.type: digits for digits in candidates.numbers.values() if digits.is_wide_decimal}
    readings = [
        {**keys, key: "double"} if keys[key] in wide and wide[keys[key]].fits_double else keys
        for keys in proposal.readings
    ]
    return replace(proposal, readings=readings, is_too_wide=readings[0][key] in wide)


def _doubt(candidates: Candidates, proposal: Proposal) -> str:
    doubts = [proposal.doubt] if proposal.doubt else []
    if candidates.null_words:
        doubts.append(
            f"holds {' and '.join(sorted(candidates.null_words))}, which needs input.null"
        )
    if candidates.has_blanks and candidates.has_nulls:
        doubts.append("has both nulls and empty texts, which a type would make the same")
    return ", and ".join(doubts)


def _keys(candidates: Candidates, type: str, format: str | None = None) -> dict[str, str]:
    formats = (
        {f"input.format.{candidates.name}": format} if format and not candidates.format else {}
    )
    return {f"input.type.{candidates.name}": type, **formats}


def _propose_date(candidates: Candidates) -> Proposal | None:
    if not (moments := candidates.moments):
        return None
    readings = [_keys(candidates, m.type, m.format) for m in moments if m.format] or [
        _keys(candidates, moments[0].type)
    ]
    order = f"may have the day or the month first, as in {quote_value(candidates.example)}"
    doubts = (order if len(readings) > 1 else "", moments[0].doubt)
    return Proposal(readings, ", and ".join(filter(None, doubts)))


def _propose_boolean(candidates: Candidates) -> Proposal | None:
    if not (pair := candidates.pair):
        return None
    if candidates.format or pair[0].lower() == "true":
        return Proposal([_keys(candidates, "boolean")])
    if candidates.words != set(pair):
        return None
    return Proposal([_keys(candidates, "boolean", "/".join(pair))], f"holds {' and '.join(pair)}")


def _propose_number(candidates: Candidates, marks: Marks, *, settled: bool) -> Proposal | None:
    readings = _distinct_readings(candidates)
    own = candidates.numbers.get(marks._replace(format=candidates.format))
    if own and own.type and (settled or _is_sure(candidates)):
        versions = own.like_versions and marks.decimal == "." and not candidates.format
        counted = versions and not QUANTITY_NAME.search(snake_case(candidates.name))
        doubt = "may hold versions or codes, where 1.10 is not 1.1" if counted else ""
        return Proposal([_keys(candidates, own.type)], doubt)
    if not readings:
        return None
    example = quote_value(candidates.example)
    if len(readings) > 1:
        doubt = "has a mark that may be a decimal or a thousands separator"
    elif next(iter(readings)).format:
        doubt = "holds amounts, whose signs and symbols a number does not keep"
    elif _is_sure(candidates):
        doubt = "uses different separators from the other columns"
    else:
        doubt = f"may hold numbers or codes, such as {example}"
    offered = [
        {**mark_keys(reading, marks), **_keys(candidates, str(digits.type), reading.format)}
        for reading, digits in readings.items()
    ]
    return Proposal(offered, doubt)


def _distinct_readings(candidates: Candidates) -> dict[Marks, Digits]:
    """The plainest marks for each meaning that the column may have."""
    typed = {marks: digits for marks, digits in candidates.numbers.items() if digits.type}
    plain = {marks: digits for marks, digits in typed.items() if not marks.format} or typed
    by_scale: dict[int, Marks] = {}
    for marks, digits in plain.items():
        by_scale.setdefault(digits.scale, marks)
    return {marks: plain[marks] for marks in by_scale.values()}


def _is_sure(candidates: Candidates) -> bool:
    """Whether the column's own values say how it is read."""
    if len(readings := _distinct_readings(candidates)) != 1:
        return False
    ((marks, digits),) = readings.items()
    # Phone numbers and network addresses are groups of digits too.
    like_a_code = marks.thousands in (" ", ".") and not digits.scale
    return marks.format == candidates.format and not like_a_code


def _file_marks(columns: list[Candidates], open_marks: list[Marks]) -> tuple[Marks, bool]:
    """The marks that read the most columns, and whether any column shows them to be right."""
    sure = [{m._replace(format=None) for m in c.numbers if m.format == c.format} for c in columns]
    sure = [
        possible for possible, candidates in zip(sure, columns, strict=True) if _is_sure(candidates)
    ]
    best = max(open_marks, key=lambda marks: sum(marks in possible for possible in sure))
    # Where columns disagree about the decimal mark, none speaks for another.
    decimals = [{marks.decimal for marks in possible} for possible in sure]
    shown_marks = {next(iter(found)) for found in decimals if len(found) == 1}
    given = len({marks.decimal for marks in open_marks}) == 1
    if given and not best.thousands:
        doubtful = [c.numbers for c in columns if c.numbers and best not in c.numbers]
        grouped = [m for m in open_marks if m.thousands in (",", ".")]
        best = next((m for m in grouped if any(m in possible for possible in doubtful)), best)
    return best, given or shown_marks == {best.decimal}


def mark_keys(marks: Marks, instead_of: Marks | None = None) -> dict[str, str]:
    usual = (instead_of or Marks()).decimal == marks.decimal
    keys = {} if usual else {"input.decimal": marks.decimal}
    return {**keys, "input.thousands": marks.thousands} if marks.thousands else keys
