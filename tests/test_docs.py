"""Every example in the manual runs. A page runs from top to bottom, in one empty folder.

A fenced block with `title="NAME"` is written to that file, and one with `expect="NAME"` must equal
it. In a `console` block, each `$` line must print what stands under it, where `...` is anything.
A `python` block is run. Any other block must be marked `illustration`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.make_reference import PAGE, sections
from donkey.launch.registry import catalogue

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(?P<opening>.*)\n(?P<text>(?s:.*?))^```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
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


def fits(printed, shown):
    def steady(text):
        text = re.sub(r"\d+\.\d\d s\b", "SECONDS", text)
        return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d (?=\S+: )| +$", "", text, flags=re.M).strip()

    pattern = ".*".join(re.escape(part.strip("\n")) for part in steady(shown).split("..."))
    return re.fullmatch(pattern, steady(printed), re.DOTALL)


@every_page
def test_examples(page, folder):
    for block in BLOCK.finditer(page.read_text()):
        opening, text = block["opening"], block["text"]
        if title := re.search(r'title="(.+?)"', opening):
            (folder / title[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / title[1]).write_text(text)
        elif expect := re.search(r'expect="(.+?)"', opening):
            assert (folder / expect[1]).read_text() == text
        elif opening == "console":
            for command, shown in COMMAND.findall(text):
                printed = printed_by(["bash", "-c", command]).stdout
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
    assert PAGE.read_text() == "\n".join(sections()), "run: make reference"
    keys = [(entry.name, key) for entry in catalogue() for key in entry.keys_taken()]
    assert [(part, key.name) for part, key in keys if not key.meaning] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    pages = [page.relative_to(index.parent).as_posix() for page in index.parent.glob("*/*.md")]
    assert [page for page in pages if f"]({page})" not in index.read_text()] == []
