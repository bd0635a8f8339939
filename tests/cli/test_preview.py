import os
import pty
import subprocess
import sys

import pytest

JOB = """\
input.filename=in.csv
input.type.ID=long
garglers=filter,columns
filter.where=ID > 1
columns.drop=NOTE
"""


@pytest.fixture(autouse=True)
def _job(folder):
    rows = "1,Fred,\n2,O'Brien,\n3,\x1b[2J,\nx,Betty,\n" + "4,Barney,\n" * 2_000 + '5,"unclosed\n'
    (folder / "in.csv").write_text("ID,NAME,NOTE\n" + rows)
    (folder / "job.properties").write_text(JOB)


def previewed(donkey, *settings):
    done = donkey("preview", "job.properties", "-n", 2, *(f"--set={s}" for s in settings))
    assert done.returncode == 0, done.stderr
    assert sorted(os.listdir()) == ["in.csv", "job.properties"]
    return done.stdout


def test_rows_types_steps_bad_rows_and_statements(donkey):
    shown = previewed(
        donkey, "output.filename=new/out.sql", "output.template=values (@ID@, '@NAME@');"
    )
    assert shown.splitlines()[:9] == [
        "filter: leaves the columns as they are",
        "columns: drops NOTE",
        "╭──────┬─────────╮",
        "│   ID │ NAME    │",
        "│ long │ string  │",
        "├──────┼─────────┤",
        "│    2 │ O'Brien │",
        "│    3 │ \\x1b[2J │",
        "╰──────┴─────────╯",
    ]
    assert 'bad row: in.csv, line 5, column ID: "x"' in shown
    assert shown.endswith(
        "new/out.sql would get:\nvalues (2, 'O''Brien');\nvalues (3, '\\x1b[2J');\n"
    )


def test_a_database_is_not_opened(donkey):
    shown = previewed(donkey, "output.db.url=sqlite:///shop.db", "output.table=people")
    assert "create table" in shown
    assert "'O''Brien'" in shown


def test_a_binary_format_is_named_and_not_shown(donkey):
    assert previewed(donkey, "output.filename=out.parquet").endswith("would get these rows.\n")


def test_the_bar_shows_on_a_terminal_and_not_in_a_pipe(donkey, folder):
    (folder / "slow.py").write_text(
        "import time\nclass Slow:\n def transform(self, row): time.sleep(1); return row"
    )
    settings = ["garglers=s", "s.gargler=slow:Slow", "input.max_rows=2", "output.filename=out.csv"]
    (folder / "slow.properties").write_text("\n".join(["input.filename=in.csv", *settings]))
    assert "a second" not in donkey("run", "slow.properties").stderr
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "donkey", "run", "slow.properties"]
    subprocess.run(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}, check=True)
    os.close(terminal)
    shown = b"".join(iter(lambda: read_some(screen), b"")).decode()
    assert "a second" in shown
    assert "left" in shown
    # The whole file was read at once, but no row is through.
    assert shown.index("unknown") < f"{shown}100%".index("100%")


def read_some(descriptor):
    try:
        return os.read(descriptor, 65536)
    except OSError:
        return b""
