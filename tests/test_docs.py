"""Every example in the manual runs. A page runs from top to bottom, in one empty folder.

A fenced block with `title="NAME"` is written to that file, and one with `expect="NAME"` must equal
it. In a `console` block, each `$` line must print what stands under it, where `...` is anything.
A `python` block is run. Any other block must be marked `illustration`. `$API` is the URL at which
the folder `api` is served.
"""

import logging
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from docs import make_reference
from donkey.cli.main import donkey
from donkey.launch.catalogue import catalogue
from tests.support.http import Reply

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(?P<opening>.*)\n(?P<text>(?s:.*?))^```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# A call of donkey in which a shell would only split the words and remove their quotes.
PLAIN_CALL = re.compile(r"donkey (?:[\w ./:=,@%-]|'[^']*'|\\\n)*")
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def printed_by(command):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, env={**os.environ, "PATH": PATH}, check=False, **options)


@pytest.fixture
def shell(monkeypatch, capfd):
    """Runs a command and returns what it printed. A plain call of donkey needs no new process."""

    def shell(command):
        if exported := re.fullmatch(r"export (\w+)=(.*)", command):
            monkeypatch.setenv(exported[1], *shlex.split(exported[2]))
            return ""
        if not PLAIN_CALL.fullmatch(command):
            return printed_by(["bash", "-c", command]).stdout
        monkeypatch.setattr(logging.getLogger("donkey"), "handlers", [logging.NullHandler()])
        with pytest.raises(SystemExit):
            donkey(shlex.split(command.replace("\\\n", ""))[1:], prog_name="donkey")
        return "".join(capfd.readouterr()).replace("\r\n", "\n")

    return shell


def fits(printed, shown):
    def steady(text):
        text = re.sub(r"\d+\.\d\d s\b", "SECONDS", text)
        return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d (?=\S+: )| +$", "", text, flags=re.M).strip()

    pattern = ".*".join(re.escape(part.strip("\n")) for part in steady(shown).split("..."))
    return re.fullmatch(pattern, steady(printed), re.DOTALL)


@every_page
def test_examples(page, folder, shell, serve, monkeypatch):
    if "$API" in page.read_text():
        server = serve(lambda request: Reply(Path("api" + request.path).read_bytes()))
        monkeypatch.setenv("API", server.url)
    for block in BLOCK.finditer(page.read_text()):
        opening, text = block["opening"], block["text"]
        if title := re.search(r'title="(.+?)"', opening):
            (folder / title[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / title[1]).write_text(text)
        elif expect := re.search(r'expect="(.+?)"', opening):
            assert (folder / expect[1]).read_text() == text
        elif opening == "console":
            for command, shown in COMMAND.findall(text):
                printed = shell(command)
                assert fits(printed, shown), f"$ {command}\n{printed}"
        elif opening == "python":
            (folder / "example.py").write_text(text)
            done = printed_by([sys.executable, "example.py"])
            assert done.returncode == 0, done.stdout
        else:
            assert "illustration" in opening, f"this block is not run:\n{block[0]}"


@every_page
def test_links(page):
    links = re.findall(r"\]\((?!\w+:)([^)]+)\)", prose_of(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_reference_is_current_and_explains_every_key():
    for page in make_reference.PAGES:
        assert page.read_text() == make_reference.fill_page(page), "run: make reference"
    keys = [(entry.name, key) for entry in catalogue() for key in entry.keys_taken()]
    assert [(part, key.name) for part, key in keys if not key.meaning] == []


def test_each_part_and_command_has_one_home_in_the_reference():
    blocks = make_reference.find_blocks()
    subjects = [*donkey.commands, *make_reference.PARTS, *make_reference.SHARED]
    assert sorted(subject for kind, subject, _ in blocks if kind != "parts") == sorted(subjects)


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    pages = [page.relative_to(index.parent).as_posix() for page in index.parent.glob("*/*.md")]
    assert [page for page in pages if f"]({page})" not in index.read_text()] == []
