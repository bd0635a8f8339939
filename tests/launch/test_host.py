"""A launch leaves its process as it found it, and knows nothing of other launches."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from donkey import ConfigError, Specification, Stop, Trebuchet, Wirer
from tests.support.parts import Recorder

KEYS = {"input.filename": "in.csv", "output.filename": "out.csv"}
RULES = """
from __future__ import annotations
from dataclasses import dataclass
import json
import twin_package.names

@dataclass
class Text:
    value: str

def which(row):
    from twin_late import LATE
    return json.loads(json.dumps(Text(twin_package.names.NAME + LATE).value))
"""


@pytest.fixture(autouse=True)
def _input(folder):
    (folder / "in.csv").write_text("NAME\nFred\n")


def job_in(home):
    """Its modules have the same names in every folder."""
    files = {
        "twin_rules.py": RULES,
        "twin_late.py": f"LATE = {home.name!r}",
        "twin_package/__init__.py": "",
        "twin_package/names.py": "from . import own\nNAME = own.NAME",
        "twin_package/own.py": f"NAME = {home.name!r}",
        "json.py": "raise SystemExit('this hides the standard library')",
        "job.properties": "input.filename=../in.csv\noutput.filename=out.csv\n"
        "garglers=map\nmap.call.NAME=twin_rules:which\n",
    }
    (home / "twin_package").mkdir(parents=True)
    for name, text in files.items():
        (home / name).write_text(text)
    return Specification(home / "job.properties")


def host():
    log = logging.getLogger("donkey")
    return (
        list(sys.path),
        list(sys.meta_path),
        set(sys.modules),
        (list(log.handlers), log.level, log.propagate),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        (gc.isenabled(), gc.get_threshold()),
        dict(os.environ),
        set(threading.enumerate()),
    )


def test_a_launch_leaves_its_host_as_it_was(folder):
    Trebuchet().launch(job_in(folder / "first"))  # It imports the libraries.
    before = host()
    Trebuchet().launch(job_in(folder / "a"))
    assert host() == before
    assert (folder / "a/out.csv").read_text() == "NAME\naa\n"


@pytest.mark.parametrize("wirer", [None, Wirer()])
def test_launches_on_threads_have_their_own_modules_and_slots(folder, wirer):
    together = threading.Barrier(2, timeout=30)

    class Meeting(Recorder):
        def write(self, batch):
            together.wait()
            super().write(batch)

    def launch(name):
        job, got = job_in(folder / name), Meeting()
        job.wirer = wirer
        Trebuchet().launch(job, spitter=got)
        return got.rows

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(launch, "ab")) == [[{"NAME": "aa"}], [{"NAME": "bb"}]]


def test_a_module_that_the_host_has_imported_is_shared(launch, folder, monkeypatch):
    (folder / "hosts_rules.py").write_text("seen = []\ndef keep(row): return not seen.append(1)")
    monkeypatch.syspath_prepend(folder)
    import hosts_rules

    launch(KEYS | {"garglers": "filter", "filter.call": "hosts_rules:keep"})
    assert sys.modules.pop("hosts_rules").seen == hosts_rules.seen == [1]


class Interrupting(Recorder):
    def commit(self):
        signal.raise_signal(signal.SIGINT)
        super().commit()


@pytest.fixture
def _ctrl_c():
    """A shell's background job ignores it."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("_ctrl_c")
def test_ctrl_c_during_the_commit_is_honoured_after_it(launch):
    outputs = [Interrupting(), Recorder()]
    with pytest.raises(KeyboardInterrupt) as interrupt:
        launch(KEYS, spitter=outputs)
    assert [output.calls[-1] for output in outputs] == ["commit", "commit"]
    assert interrupt.value.report.written == 1
    assert launch(KEYS).written == 1


@pytest.mark.usefixtures("_ctrl_c")
def test_ctrl_c_during_a_watchers_commit_files_that_file_and_takes_no_other(launch, folder):
    (folder / "inbox").mkdir()
    for name in "ab":
        (folder / f"inbox/{name}.csv").write_text("ID\n1\n")
    with pytest.raises(KeyboardInterrupt):
        launch({"watch.dirname": "inbox", "watch.settle": 0}, spitter=Interrupting())
    assert (folder / "inbox/completed/a.csv").exists()
    assert (folder / "inbox/b.csv").exists()


def test_a_poller_ends_when_its_own_stop_is_set(launch, folder):
    (folder / "inbox").mkdir()
    (folder / "inbox/a.csv").write_text("ID\n1\n")
    stop = Stop()

    class Stopping(Recorder):
        def commit(self):
            stop.set()

    keys = {"watch.dirname": "inbox", "watch.settle": 0, "watch.interval": 600}
    assert launch(keys, spitter=Stopping(), stop=stop).written == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_launch_in_a_forked_child_is_refused(launch):
    def child():
        with pytest.raises(ConfigError, match="spawn"):
            launch(KEYS)

    launch(KEYS)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0
