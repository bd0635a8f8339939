"""The benchmarks leave nothing out, and their runner can be trusted. Nothing here is timed."""

import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from pkgutil import resolve_name
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from benchmarks import __main__ as runner
from benchmarks import data, race, timing
from benchmarks.main_jobs import MAIN_JOBS
from benchmarks.race import Peer, Race, Track, all_cases, case, same_bytes
from benchmarks.results import Figures, Result, record
from benchmarks.timing import arguments_of
from donkey.cli.main import donkey as command_line
from donkey.jobs.job import Job
from donkey.launch.registry import BUILT_IN

SERVERS = ("s3", "postgresql", "mariadb")


@pytest.fixture(autouse=True)
def _inputs_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "FOLDER", tmp_path / "inputs")


def test_every_part_and_command_has_a_case(tmp_path, monkeypatch):
    """Each case runs on ten rows up to the start of its Job, which shows the parts it picked."""
    commands, parts = set(), set()

    def note(job, **_):
        parts.update(map(type, [job.slurper, *job.garglers, *job.spitters]))
        return job.report

    monkeypatch.setattr(Job, "run", note)
    for number, each in enumerate(all_cases()):
        if any(server in each.name for server in SERVERS):
            continue
        folder = tmp_path / str(number)
        folder.mkdir()
        monkeypatch.chdir(folder)
        with ExitStack() as cleanup:
            entered = each.set_up(Track(10, folder, cleanup))
            if not entered.has_command:
                continue
            entered.reset()
            words = list(map(str, arguments_of(entered, folder)))
            ended = CliRunner().invoke(command_line, words)
        assert ended.exit_code == 0, f"{each.name}: {ended.output}"
        commands.add(words[0])
    paths = [path for by_name in BUILT_IN.values() for path in by_name.values()]
    assert [path for path in paths if resolve_name(path) not in parts] == []
    assert commands == set(command_line.commands)


@pytest.fixture
def sweep(folder, monkeypatch, capsys):
    """Runs the runner on cases of the test's own, and gives its table and its exit."""
    all_cases()
    monkeypatch.setattr(race, "CASES", {})
    monkeypatch.setattr(timing, "LONG_SECONDS", float("inf"))

    def sweep(*words):
        monkeypatch.setattr(sys, "argv", ["benchmarks", "--record", "kept.jsonl", *words])
        try:
            runner.main()
        except SystemExit as stop:
            return capsys.readouterr().out, stop.code
        return capsys.readouterr().out, None

    return sweep


def copying(command):
    def set_up(track):
        source = data.employees_csv(track.rows)
        same = same_bytes(track.folder / "ours.csv", track.folder / "theirs.csv")
        peer = Peer("a shell", same, ["sh", "-c", command.format(source)])
        return Race([peer], {"input.filename": source, "output.filename": "ours.csv"})

    return set_up


def test_a_sweep_goes_past_failures_and_resumes_with_them(sweep, folder):
    options = ["--rows", "10", "--tries", "1", "--no-python"]
    case("differs")(copying("head -2 {} > theirs.csv"))
    case("fails")(copying("exit 3"))
    case("agrees")(copying("cp {} theirs.csv"))
    table, failures = sweep("*", *options)
    assert [line.split(" | ")[0] for line in table.splitlines()[2:]] == ["| agrees"]
    assert failures.splitlines() == [
        "differs, 10 rows: FAILED: the output differs from a shell's",
        "fails, 10 rows: FAILED: a command ended with status 3",
    ]
    case("differs")(copying("cp {} theirs.csv"))
    case("agrees")(copying("exit 3"))
    table, failures = sweep("differs", "agrees", "--resume", *options)
    assert (len(table.splitlines()[2:]), failures) == (2, None)


def test_the_table_starts_with_the_worst_case_at_its_largest_size(sweep, folder):
    def took(seconds, mb=100):
        return Figures(seconds, seconds, mb, seconds)

    for result in [
        Result("a", 1_000_000, took(1), None, {"duck": took(0.1)}),
        Result("a", 10_000_000, took(9, 120), took(6), {"duck": took(18)}),
        Result("b", 1_000_000, took(2), None, {"loop": took(20), "duck": took(1)}),
    ]:
        case(result.case)(None)
        record(result, folder / "kept.jsonl")
    assert sweep("*", "--table")[0].splitlines()[2:] == [
        "| b | duck | 0.50× |  | 2.00 s, 100 MB |  |",
        "|  | loop | 10.00× |  |  |  |",
        "| a | duck | 0.10× | 2.00× (3.00) | 9.00 s, 120 MB | 9.0×, +20 MB |",
    ]


def test_a_peer_is_not_checked_by_the_output_of_the_next(sweep):
    def set_up(track):
        wrong, right = (copying(f"{tool} {{}} > theirs.csv")(track) for tool in ("head -2", "cat"))
        return Race([*wrong.peers, replace(right.peers[0], name="cat")], right.keys)

    case("two")(set_up)
    assert "differs from a shell's" in sweep("*", "--rows", "10", "--tries", "1", "--no-python")[1]


def test_a_launch_is_not_checked_by_the_output_of_the_command_line(sweep, monkeypatch):
    monkeypatch.setattr(timing, "calling", lambda *_: ["true"])
    case("idle")(copying("cp {} theirs.csv"))
    assert "FAILED" in sweep("*", "--rows", "10", "--tries", "1")[1]


def test_a_launch_is_not_set_against_a_whole_python_process(sweep):
    def set_up(track):
        entered = copying("cp {} theirs.csv")(track)
        (shell,), source = entered.peers, entered.keys["input.filename"]
        script = f"import shutil; shutil.copy({str(source)!r}, 'theirs.csv')"
        process = Peer("process", shell.same, [sys.executable, "-c", script])
        call = Peer("call", shell.same, call=["shutil:copy", source, "theirs.csv"])
        return Race([shell, process, call], entered.keys)

    case("three")(set_up)
    rows = [
        line.split(" | ") for line in sweep("*", "--rows", "10", "--tries", "2")[0].splitlines()[2:]
    ]
    assert {row[1]: "(" in row[2] for row in rows} == {
        "a shell": True,
        "process": False,
        "call": True,
    }


def test_a_second_try_imports_before_its_call_starts(sweep, folder):
    (folder / "lazy.py").write_text(
        "import shutil, sys\n"
        "def copy(source, log):\n"
        "    print('wave' in sys.modules, file=open(log, 'a'))\n"
        "    import wave\n"
        "    shutil.copy(source, 'theirs.csv')\n"
    )

    def set_up(track):
        entered = copying("")(track)
        shutil.copy(folder / "lazy.py", track.folder)
        call = ["lazy:copy", entered.keys["input.filename"], folder / "log"]
        return Race([Peer("lazy", entered.peers[0].same, call=call)], entered.keys)

    case("lazy")(set_up)
    assert sweep("*", "--rows", "10", "--tries", "2", "--no-python")[1] is None
    assert (folder / "log").read_text().split() == ["False", "True"]


def test_inputs_are_kept_only_if_asked(sweep):
    case("copy")(copying("cp {} theirs.csv"))
    options = ["copy", "--tries", "1", "--no-python"]
    sweep(*options, "--rows", "10", "--keep-inputs")
    sweep(*options, "--rows", "20")
    assert [path.name for path in data.FOLDER.iterdir()] == ["employees-10.csv"]


def test_each_main_job_is_a_case_that_runs_at_its_size():
    most_rows = {each.name: each.most_rows for each in all_cases()}
    assert all(job.rows <= (most_rows[job.case] or job.rows) for job in MAIN_JOBS)


def test_the_page_shows_every_main_job_won_or_lost(sweep, folder, monkeypatch):
    page = shutil.copy(runner.PAGE, folder / "page.md")
    monkeypatch.setattr(runner, "PAGE", page)
    before = page.read_text()
    for job in MAIN_JOBS:
        case(job.case)(None)
    ours, peers = (
        Figures(2, 2, 100, 1),
        {"slow": Figures(8, 8, 9, None), "<a>": Figures(1, 1, 9, 1)},
    )
    *others, last = (Result(job.case, job.rows, ours, ours, peers, "Here.") for job in MAIN_JOBS)
    for result in others:
        record(result, folder / "kept.jsonl")
    assert sweep("--page")[1] == f"the record has no result for {last.case}"
    assert page.read_text() == before

    record(last, folder / "kept.jsonl")
    assert sweep("--page")[1] is None
    after, method = page.read_text(), before[before.index("## Method") :]
    assert after.endswith(method)
    assert after.count("| 2.00 s, 100 MB | <a> | 1.00 s, 9 MB | 0.50× | 1.00× |") == len(MAIN_JOBS)
    labels = list(ElementTree.parse(folder / "page.svg").getroot().itertext())
    assert {labels.count(label) for label in ("<a>", "0.50×", "4.00×")} == {len(MAIN_JOBS)}
