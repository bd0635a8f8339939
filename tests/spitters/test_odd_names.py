"""Polars takes some names for patterns. To Donkey they are names like any other."""

from pathlib import Path

import pytest

SCRIPT = {"output.table": "t", "output.dialect": "mysql", "output.keys": "NAME"}
JOBS = [
    {**SCRIPT, "output.mode": "upsert"},
    {**SCRIPT, "output.mode": "changes"},
    {**SCRIPT, "output.mode": "changes", "output.keys": "k"},
    {"output.jinja": "select '{{ row['NAME'] }}', '{{ row['NAME']|upper }}'"},
    {"output.template": "@k@", "garglers": "cache", "cache.e.key": "NAME", "cache.e.value": "NAME"},
    *(
        {"output.template": "'@NAME@' \"<@NAME@>\"", "output.escape": escape}
        for escape in ("sql", "json", "csv", "shell", "none")
    ),
    {"output.template": "<p>@NAME@</p>", "output.escape": "html"},
]


@pytest.mark.parametrize("name", ["^a$", "*"])
@pytest.mark.parametrize("job", JOBS)
def test_a_name_like_a_pattern_changes_nothing(launch, name, job):
    def written(name):
        Path("in.csv").write_text(f"k,{name},CHANGE\n1,it's,insert\n2,,update\n3,b,update\n")
        keys = {key: value.replace("NAME", name) for key, value in job.items()}
        launch({"input.filename": "in.csv", "output.filename": "out.sql", "rejects.max": 2, **keys})
        return Path("out.sql").read_text()

    assert written(name) == written("usual").replace("usual", name)
