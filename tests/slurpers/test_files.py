import gzip
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.reading import read


@pytest.mark.usefixtures("folder")
def test_a_row_about_each_file():
    Path("in").mkdir()
    files = {"a": b"", "b": b"1\r\n2\r3", "c.gz": gzip.compress(b"\xff\n2\n")}
    for name, content in files.items():
        Path("in", name).write_bytes(content)
        os.utime(Path("in", name), (0, 86_400.5))
    changed = datetime(1970, 1, 2, 0, 0, 0, 500_000, UTC)
    assert read("in/*", slurper="files").frame.to_dicts() == [
        {"name": name, "path": f"in/{name}", "bytes": len(content), "lines": lines, "time": changed}
        for (name, content), lines in zip(files.items(), [0, 3, 2], strict=True)
    ]
