"""Installed outside the checkout, Donkey runs the main job."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.fixture
def checkout(folder):
    copy = folder / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "out"))
    return copy


def assert_runs_the_demo(requirement, folder):
    subprocess.run([*PIP, "install", "--no-deps", "--target", "site", requirement], check=True)
    for name in ("properties", "fixtures"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.rmtree(folder / "checkout")
    options = {"env": {**os.environ, "PYTHONPATH": "site"}, "check": True, "text": True}
    where = [sys.executable, "-c", "import donkey; print(donkey.__file__)"]
    assert subprocess.run(where, capture_output=True, **options).stdout.startswith(f"{folder}/site")
    subprocess.run(["site/bin/donkey", "run", "csv2sql.properties"], **options)
    expected = ROOT / "fixtures/expected/csv2sql/employee-insert.sql"
    assert (folder / "out/employee-insert.sql").read_text() == expected.read_text()


def test_from_a_wheel(checkout, folder):
    subprocess.run([*PIP, "wheel", "--no-deps", checkout], check=True)
    (wheel,) = folder.glob("donkey_etl-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"donkey"}
    sources = {str(path.relative_to(ROOT)) for path in (ROOT / "donkey").rglob("*.py")}
    assert {"donkey/py.typed", *sources} <= set(names)
    assert_runs_the_demo(wheel, folder)


def test_from_a_git_url(checkout, folder):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
        subprocess.run([*git, *words], check=True)
    assert_runs_the_demo(f"git+{checkout.as_uri()}", folder)
