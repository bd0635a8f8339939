import json
import os
import resource
import signal
import subprocess

import pytest

from donkey import __version__
from tests.support.processes import started

JOB = "input.filename=../in.csv\noutput.filename=../out.sql\noutput.template=values (@ID@);\n"


@pytest.fixture(autouse=True)
def _job(folder):
    (folder / "in.csv").write_text("ID\n1\n2\n")
    (folder / "properties").mkdir()
    (folder / "properties/job.properties").write_text(JOB)


def test_a_run_sums_up_on_one_line_of_stderr(donkey, folder):
    done = donkey("run", "job.properties", "--report", "report.json")
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr.startswith("read 2 rows, wrote 2 to out.sql, filtered 0, rejected 0 in ")
    assert done.stderr.count("\n") == 1
    report = json.loads((folder / "report.json").read_text())
    counts = ("read", "written", "filtered", "rejected", "added", "skipped")
    assert [report[count] for count in counts] == [2, 2, 0, 0, 0, 0]
    assert report["seconds"] > 0


def test_later_files_and_set_override_and_a_pipe_works(donkey, folder):
    (folder / "more.properties").write_text("output.template=(@ID@)\noutput.filename=x.sql")
    settings = ["--set", "input.filename=-", "--set", "output.filename=-"]
    done = donkey("run", "job.properties", "more.properties", *settings, "-q", input="ID\n7\n")
    assert (done.returncode, done.stdout, done.stderr) == (0, "(7)\n", "")


def test_a_specification_class_is_a_job(donkey, folder):
    (folder / "spec.py").write_text(
        "import donkey\nclass Job(donkey.Specification):\n config = 'properties/job.properties'"
    )
    assert "would write 2 to out.sql" in donkey("run", "spec:Job", "--dry-run").stderr
    assert not (folder / "out.sql").exists()


def test_a_failed_job_exits_1_and_still_reports(donkey, folder):
    (folder / "in.csv").write_text("ID\n1\nx\n")
    done = donkey("run", "job.properties", "--report", "report.json", "-q")
    assert done.returncode == 1
    assert done.stderr.startswith('error: in.csv, line 3, column ID: "x"')
    assert "Traceback" not in done.stderr
    assert json.loads((folder / "report.json").read_text())["rejected"] == 1
    assert "Traceback" in donkey("run", "job.properties", "-v").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["jbo.properties"], "Did you mean job.properties?"),
        (["job.properties", "--set", "oops"], "--set oops=VALUE"),
        (["job.properties", "--set", "output.template=@DI@"], "DI"),
        (["specs/job.py"], "as specs.job:CLASS"),
        (["--nonsense"], "No such option"),
    ],
)
def test_a_wrong_call_exits_2(donkey, arguments, said):
    done = donkey("run", *arguments)
    assert done.returncode == 2
    assert said in done.stderr


def test_version_and_help_import_nothing_heavy(donkey):
    assert donkey("--version").stdout == f"donkey {__version__}\n"
    imports = donkey("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imports
    assert not {"polars", "sqlalchemy", "numpy", "rich"} & set(imports.split())


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
@pytest.mark.parametrize("rows", [100_000, 3_000_000])
def test_a_signal_leaves_the_old_file_and_no_litter(folder, number, status, rows):
    (folder / "out.sql").write_text("old")
    before = os.listdir(folder)
    arguments = ["run", "job.properties", "--set", "input.filename=-"]
    with started(*arguments, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the job is under way when the write returns.
        process.stdin.write("ID\n" + "1\n" * rows)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(60) == status
        assert "Traceback" not in process.stderr.read()
    assert (folder / "out.sql").read_text() == "old"
    assert os.listdir(folder) == before


def test_a_disk_that_fills_leaves_the_old_file(donkey, folder):
    (folder / "in.csv").write_text("ID\n" + "1\n" * 100_000)
    (folder / "out.sql").write_text("old")
    limit = (resource.RLIMIT_FSIZE, (500_000, 500_000))
    done = donkey("run", "job.properties", preexec_fn=lambda: resource.setrlimit(*limit))
    assert done.returncode == 1
    assert "out.sql can't be written" in done.stderr
    assert (folder / "out.sql").read_text() == "old"


def test_a_password_shows_nowhere(donkey, folder):
    (folder / "leaky.py").write_text(
        "class Leaky:\n"
        "    def __init__(self, password): self.password = password\n"
        "    def bind(self, schema): raise ValueError(f'refused {self.password}')\n"
    )
    settings = ["--set=garglers=a", "--set=a.gargler=leaky:Leaky", "--set=a.password=hunter2"]
    done = donkey("run", "job.properties", *settings, "-v", "--report", "-")
    assert "refused ***" in done.stderr
    assert "hunter2" not in done.stderr + done.stdout


@pytest.mark.parametrize(
    "words", [["output.db.password=hunter2"], ["--set", "output.db.url:mysql://me:hunter2@db/shop"]]
)
def test_a_wrong_call_does_not_echo_a_password(donkey, words):
    done = donkey("run", "job.properties", *words, "-v", "--report", "-")
    assert (done.returncode, "***" in done.stderr) == (2, True)
    assert "hunter2" not in done.stderr + done.stdout


def test_the_input_is_not_lost_to_the_report_or_through_stdin(donkey, folder):
    assert donkey("run", "job.properties", "--report", "in.csv").returncode == 2
    settings = ["--set=input.filename=-", "--set=output.filename=in.csv"]
    with (folder / "in.csv").open() as stdin:
        assert donkey("run", "job.properties", *settings, stdin=stdin).returncode == 2
    assert (folder / "in.csv").read_text() == "ID\n1\n2\n"


def test_a_database_is_not_lost_to_the_report(donkey, folder):
    (folder / "load.properties").write_text(
        "input.filename=in.csv\noutput.db.url=sqlite:///shop.db\noutput.table=t\n"
    )
    assert donkey("run", "load.properties").returncode == 0
    stored = (folder / "shop.db").read_bytes()
    done = donkey("run", "load.properties", "--report", "shop.db")
    assert "--report would overwrite shop.db" in done.stderr
    assert (folder / "shop.db").read_bytes() == stored


def test_a_report_that_cannot_be_written_says_that_the_job_is_done(donkey, folder):
    done = donkey("run", "job.properties", "--report", "/dev/full", "-q")
    assert done.stderr.startswith("error: /dev/full can't be written: No space left")
    assert "The job itself is done" in done.stderr
    assert (folder / "out.sql").exists()


@pytest.mark.parametrize("others", [[], ["--set=spitters=output,b", "--set=b.filename=b.csv"]])
def test_a_broken_pipe_is_quiet_unless_another_output_is_lost(folder, others):
    (folder / "in.csv").write_text("ID\n" + "1\n" * 100_000)
    arguments = ["run", "job.properties", "--set=output.filename=-", *others]
    with started(*arguments, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.wait(60) == (1 if others else 141)
        said = "error: stdout can't be written: Broken pipe\n  What went to stdout is incomplete.\n"
        assert run.stderr.read() == (said if others else "")


@pytest.mark.parametrize("spitter", ["csv", "jsonl"])
def test_it_is_quiet_in_the_formats_that_polars_writes(folder, spitter):
    (folder / "in.csv").write_text("ID\n" + "1\n" * 100_000)
    keys = ["input.filename=in.csv", "output.filename=-", f"output.spitter={spitter}"]
    with started("run", *(f"--set={key}" for key in keys), stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
        assert (run.wait(60), run.stderr.read()) == (141, "")


def test_a_plain_job_imports_no_library_that_it_does_not_use(donkey):
    done = donkey("run", "job.properties", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in imported
    heavy = {"jinja2", "pyarrow", "rich", "sqlalchemy", "sqlglot"}
    assert imported & heavy == set()
