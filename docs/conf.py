"""Sphinx's settings, for `make docs`. The plain Markdown is adapted as it is read."""

import re
from pathlib import Path
from shutil import copyfile

from sphinx.application import Sphinx

project = "Donkey"
root_doc = "README"
extensions = ["myst_parser"]
myst_heading_anchors = 4
smartquotes = False

html_theme = "furo"
html_title = "Donkey"
html_show_copyright = False
html_show_sourcelink = False
html_copy_source = False

FENCE = re.compile(r'^```(\w+)(?: illustration| (?:title|expect)="(.+)")$', re.MULTILINE)
SECTION = re.compile(r"^## (.+)\n((?:(?!## ).*\n)*)", re.MULTILINE)
LISTED_PAGE = re.compile(r"^[-|] \[.+?\]\((\w+/[\w-]+)\.md\)", re.MULTILINE)
# The site holds only this folder, so a link that leaves it is shown as a path in the repository.
LINK_OUT = re.compile(r"\[[^]]+\]\(\.\./\.\./([^)#]+)[^)]*\)")
LEXERS = {"csv": "text", "jsonl": "json", "crontab": "text"}


def caption_block(fence: re.Match[str]) -> str:
    """An example's file name becomes the caption of its block."""
    language, name = fence.groups()
    caption = f"\n:caption: `{name}`\n" if name else "\n"
    return f"```{{code-block}} {LEXERS.get(language, language)}{caption}"


def make_sidebar(index: str) -> str:
    """The sidebar has the pages that the index lists, under the same headings."""
    return "".join(
        "\n".join(["\n```{toctree}", ":hidden:", f":caption: {heading}", *pages, "```\n"])
        for heading, text in SECTION.findall(index)
        if (pages := LISTED_PAGE.findall(text))
    )


def adapt_page(app: Sphinx, name: str, source: list[str]) -> None:
    source[0] = LINK_OUT.sub(r"`\1`", FENCE.sub(caption_block, source[0]))
    if name == root_doc:
        source[0] += make_sidebar(source[0])


def copy_index(app: Sphinx, error: Exception | None) -> None:
    """A code host shows a folder's README, and a web server its index."""
    if error is None:
        copyfile(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", adapt_page)
    app.connect("build-finished", copy_index)
