"""The columns that a partitioned data set keeps in its folders' names, and not in its files."""

from pathlib import Path
from urllib.parse import unquote

NULL = "__HIVE_DEFAULT_PARTITION__"


def partitions_of(path: Path, root: Path) -> dict[str, str | None]:
    """From the folders below the root.

    >>> partitions_of(Path("a=0/sales/year=2024/city=New%20York/x=1.parquet"), Path("a=0/sales"))
    {'year': '2024', 'city': 'New York'}
    """
    folders = path.parent.relative_to(root).parts if path.parent.is_relative_to(root) else ()
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder[1:])
    return {unquote(name): None if value == NULL else unquote(value) for name, value in pairs}
