"""All or nothing, the counts, and the rejects file."""

import csv
import gzip
import os
import stat
import threading

import pytest

from donkey import CommitError, CsvSpitter, DataError, DonkeyError, strand, wire
from tests.support.parts import Recorder

KEYS = {"input.filename": "in.csv", "output.filename": "out.csv"}
BARE_ID = {"output.filename": "out.sql", "output.template": "values (@ID@);"}


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def _input(folder):
    (folder / "in.csv").write_text("ID,NAME\n1,Fred\n2,Wilma\n")


def test_a_bad_last_row_leaves_the_old_file_and_nothing_else(launch, folder):
    (folder / "in.csv").write_text("ID,NAME\n" + "1,Fred\n" * 500_000 + "2\n")
    (folder / "out.csv").write_text("old")
    with pytest.raises(DataError, match=r"in\.csv, line 500002") as failure:
        launch({**KEYS, "spitters": "output,b", "b.filename": "new/folder/b.csv"})
    assert "Nothing was written." in str(failure.value)
    report = failure.value.report
    assert (report.rejected, report.targets) == (1, [])
    assert report.read == report.written + 1
    assert (folder / "out.csv").read_text() == "old"
    assert sorted(os.listdir(folder)) == ["in.csv", "out.csv"]


def test_every_output_is_prepared_before_any_is_committed(launch, folder):
    broken = Recorder(fail_at="prepare")
    with pytest.raises(DonkeyError, match="prepare broke"):
        launch(KEYS, spitter=strand(wire(CsvSpitter, "output"), broken))
    assert broken.calls == ["write", "prepare", "abort"]
    assert not (folder / "out.csv").exists()


def test_a_failure_between_commits_says_which_went_through(launch):
    with pytest.raises(CommitError, match=r"Already committed: out\.csv"):
        launch(KEYS, spitter=strand(wire(CsvSpitter, "output"), Recorder(fail_at="commit")))


def test_a_row_that_one_output_refuses_reaches_none(launch, folder):
    (folder / "in.csv").write_text("ID,NAME\n1,Fred\nx,Wilma\n3,Betty\n")
    keys = {"spitters": "copy,output", "copy.filename": "copy.csv.gz", "rejects.max": 1}
    report = launch(KEYS | BARE_ID | keys)
    assert (report.read, report.written, report.rejected) == (3, 2, 1)
    assert (folder / "out.sql").read_text() == "values (1);\nvalues (3);\n"
    assert gzip.decompress((folder / "copy.csv.gz").read_bytes()) == b"ID,NAME\n1,Fred\n3,Betty\n"
    assert [row["row"] for row in read_csv(folder / "donkey.rejects.csv")] == ["x,Wilma"]


def test_rejects_hold_each_row_as_it_was_read_in_order(launch, folder):
    (folder / "in.csv").write_text('ID,NAME\nx,"Fr\ned"\n2\n3,Betty\n=1+1,Barney\n')
    report = launch(KEYS | BARE_ID | {"output.filename": "sql/out.sql", "rejects.max": 3})
    rejects = read_csv(folder / "sql/donkey.rejects.csv")
    assert [(row["source"], row["line"], row["row"]) for row in rejects] == [
        ("in.csv", "2", 'x,"Fr\ned"'),
        ("in.csv", "4", "2"),
        ("in.csv", "6", "'=1+1,Barney"),
    ]
    assert 'column ID: "x"' in rejects[0]["reason"]
    assert "rejected 3 to sql/donkey.rejects.csv" in report.summary()


@pytest.mark.parametrize(
    ("limit", "passes"), [(1, False), (2, True), ("1.9%", False), ("2%", True)]
)
def test_the_limit_is_a_count_or_a_share(launch, folder, limit, passes):
    (folder / "in.csv").write_text("ID,NAME\n" + "1,2,3\n" * 2 + "1,Fred\n" * 98)
    keys = {**KEYS, "rejects.max": limit, "rejects.filename": "bad.csv"}
    if passes:
        assert launch(keys).rejected == 2
    else:
        with pytest.raises(DataError, match=f"more than rejects.max={limit}"):
            launch(keys)
    assert (folder / "out.csv").exists() == (folder / "bad.csv").exists() == passes


def test_a_dry_run_counts_and_leaves_no_trace(launch, folder):
    (folder / "in.csv").write_text("ID,NAME\n1,Fred\nx,Wilma\n")
    keys = KEYS | BARE_ID | {"output.filename": "new/out.sql", "rejects.max": 1}
    report = launch(keys, dry_run=True)
    assert (report.read, report.written, report.rejected) == (2, 1, 1)
    assert os.listdir(folder) == ["in.csv"]


def test_a_glob_skips_the_jobs_own_output_and_rejects(launch, folder):
    (folder / "in.csv").write_text("ID,NAME\n1,Fred\n2,3,4\n")
    keys = {**KEYS, "input.filename": "*.csv", "rejects.max": 1}
    assert [launch(keys).read for _ in range(2)] == [2, 2]


def test_the_old_outputs_mode_stays_and_a_link_is_followed(launch, folder):
    (folder / "real.csv").touch(0o600)
    (folder / "out.csv").symlink_to("real.csv")
    launch(KEYS)
    assert (folder / "out.csv").is_symlink()
    assert (folder / "real.csv").read_text() == (folder / "in.csv").read_text()
    assert stat.S_IMODE((folder / "real.csv").stat().st_mode) == 0o600


def test_a_fifo_is_written_directly(launch, folder):
    os.mkfifo(folder / "out.csv")
    received = []
    reader = threading.Thread(target=lambda: received.append((folder / "out.csv").read_text()))
    reader.start()
    launch(KEYS)
    reader.join()
    assert received == [(folder / "in.csv").read_text()]
    assert (folder / "out.csv").is_fifo()


def test_a_full_device_is_named(launch):
    with pytest.raises(DonkeyError, match="/dev/full can't be written: No space left"):
        launch({**KEYS, "output.filename": "/dev/full"})


def test_a_password_in_a_functions_exception_stays_out_of_the_rejects(launch, folder):
    class Leaky:
        def __init__(self, password):
            self.password = password

        def transform(self, row):
            raise ValueError(f"refused {self.password}")

    launch(KEYS | {"api.password": "hunter2", "rejects.max": 2}, gargler=wire(Leaky, "api"))
    assert read_csv(folder / "donkey.rejects.csv")[0]["reason"].endswith("refused ***")
