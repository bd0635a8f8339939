import re
from pathlib import Path

import pytest

from donkey import ConfigError
from tests.support.reading import read


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("files", "pattern"),
    [
        (["a.txt", "b.csv.gz", "c.csv.gz"], "in/*.csv.gz"),
        (["_SUCCESS", ".crc", "_log/1.json", "year=2024/a.parquet"], "in/**/*.parquet"),
        (["README"], "in/*"),
        ([".hidden"], "in/*"),
    ],
)
def test_a_folder_is_answered_with_a_glob_for_its_files(files, pattern):
    for name in files:
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).touch()
    with pytest.raises(ConfigError, match=f"(?m)input.filename={re.escape(pattern)}$"):
        read("in")
