"""Between a table's name and that of its file or sheet."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from donkey.core.paths import AnyPath, ZipMember
from donkey.files.names import glob_root, is_glob, split_name

# What some file system or the `filename` key would refuse, or take for something else.
UNSAFE_IN_A_FILE_NAME = re.compile(
    r'[\x00-\x1f/\\<>:"|?*@]|%(?=[0-9a-f]{2})|^[.~ ]|[. ]$|\.(?=rejects$)'
    r"|^(?=(?:con|prn|aux|nul|com\d|lpt\d)$).",
    re.IGNORECASE,
)
UNSAFE_IN_A_SHEET_NAME = re.compile(r"[\[\]:*?/\\\x00-\x1f]|^'|'$")
LONGEST_SHEET_NAME = 31


def table_name(path: AnyPath) -> str:
    """
    >>> [table_name(Path(p)) for p in ("a%2Fb.csv.gz", "orders-*.json", "-")]
    ['a/b', 'orders', 'data']
    """
    stem = unquote(split_name(path)[0])
    if not isinstance(path, ZipMember) and is_glob(path):
        root = glob_root(path)
        folder = root.absolute().name if isinstance(root, Path) else root.name or root.host
        stem = re.sub(r"\[.*?\]|[*?]", "", stem).strip("-_. ") or folder
    return "data" if stem in ("", "-") else stem


def file_stems(tables: Iterable[str]) -> dict[str, str]:
    """Each table's file name, which `table_name` turns back. No two differ only in letter case.

    >>> list(file_stems(["../x", "user", "User"]).values())
    ['%2E.%2Fx', 'user', '%55ser']
    """
    taken: set[str] = set()
    return {table: pick_file_stem(table, taken) for table in tables}


def pick_file_stem(text: str, taken: set[str]) -> str:
    """`taken` holds the stems so far, casefolded. This one joins them."""
    pieces = list(text)
    for unsafe in UNSAFE_IN_A_FILE_NAME.finditer(text):
        pieces[unsafe.start()] = _percent_encode(unsafe[0])
    for at, character in enumerate(text):
        if "".join(pieces).casefold() in taken:
            pieces[at] = _percent_encode(character)
    taken.add("".join(pieces).casefold())
    return "".join(pieces)


def sheet_names(tables: Iterable[str]) -> dict[str, str]:
    """Each table's sheet: its own name, as far as a workbook allows.

    >>> list(sheet_names(["a/b", "user", "User"]).values())
    ['a_b', 'user', 'User 2']
    """
    taken: set[str] = set()
    return {table: pick_sheet_name(table, taken) for table in tables}


def pick_sheet_name(text: str, taken: set[str]) -> str:
    """`taken` holds the names so far, casefolded. This one joins them."""
    numbers = (f" {number}" if number > 1 else "" for number in count(1))
    names = (text[: LONGEST_SHEET_NAME - len(number)] + number for number in numbers)
    safe = (UNSAFE_IN_A_SHEET_NAME.sub("_", name) for name in names)
    picked = next(name for name in safe if name.casefold() not in taken)
    taken.add(picked.casefold())
    return picked


def is_sheet_name(name: str) -> bool:
    return 0 < len(name) <= LONGEST_SHEET_NAME and not UNSAFE_IN_A_SHEET_NAME.search(name)


def _percent_encode(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())
