"""What to do about text that stands where a value should: a mark for null, or a total's label."""

import re

from donkey.core.schema import Spelling

TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt) ?(:.*)?", re.I)


def null_hint(text: str, spelling: Spelling) -> str:
    if TOTAL.fullmatch(text):  # As a null, it would load the total as a row.
        return f"If the row is a total, set {spelling.prefix}.skip_footer=1"
    if re.fullmatch(r"[^\d,]{1,8}|0000-00-00.*", text):
        return _to_null(text, spelling)
    return ""


def minding_spaces(hint: str, cell: str, spelling: Spelling) -> str:
    """A hint about a cell's bare text, mended: only the whole cell is compared with a null."""
    bare, trim = cell.strip(), f"{spelling.prefix}.trim=true"
    is_null = bare in spelling.nulls
    if bare == cell or not (is_null or hint == _to_null(bare, spelling)):
        return hint
    if not spelling.can_trim:
        return "If it stands for no value, type the column in a map step, after nullif and trim."
    return f"To read it as null despite its spaces, set {trim}" if is_null else f"{hint} and {trim}"


def _to_null(text: str, spelling: Spelling) -> str:
    return f"If it stands for no value, set {spelling.prefix}.null={text}"
