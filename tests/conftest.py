import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from donkey import Specification, Trebuchet

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_trace_of_the_command_line(monkeypatch):
    """Run in this process, it would leave its log and SIGTERM handler to the next test."""
    log, handler = logging.getLogger("donkey"), signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(log, "handlers", [logging.NullHandler()])
    monkeypatch.setattr(log, "propagate", True)
    yield
    log.setLevel(logging.NOTSET)
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def launch(folder):
    """Launch a job from a mapping of keys, in `folder`. Slots and dry_run pass through."""

    def launch(keys, **options):
        return Trebuchet().launch(Specification(keys), **options)

    return launch


@pytest.fixture
def donkey(folder):
    """Run the command line in `folder`, and give the finished process."""

    def donkey(*arguments, **options):
        options = {"capture_output": True, "text": True, "timeout": 120, **options}
        options["env"] = {**os.environ, **options.get("env", {})}
        command = [sys.executable, "-m", "donkey", *map(str, arguments)]
        return subprocess.run(command, check=False, **options)

    return donkey


@pytest.fixture(scope="session")
def public():
    """The folder of public test files, which is kept beside the checkout."""
    folder = Path(os.environ.get("DONKEY_PUBLIC_FILES", ROOT.parent / "shared" / "public"))
    if not folder.is_dir():
        pytest.skip("the public test files are absent: set DONKEY_PUBLIC_FILES")
    return folder
