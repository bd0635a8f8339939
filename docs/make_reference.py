"""Fills the generated blocks of the reference from the code. Run it with `make reference`.

A block runs from `<!-- KIND: SUBJECT -->` to `<!-- end -->`:

    <!-- help: copy -->           a command's help
    <!-- keys: slurper csv -->    a part's summary and keys
    <!-- keys: every input -->    the keys that several parts share
    <!-- parts: slurper -->       the parts of a role, each with a link to its keys
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from donkey.cli.main import donkey
from donkey.launch.catalogue import Key, catalogue, list_keys
from donkey.slurpers.base import FileInput, Input
from donkey.spitters.base import FileOutput

PAGES = sorted((Path(__file__).parent / "reference").glob("*.md"))
BLOCK = re.compile(r"<!-- (?P<kind>\w+): (?P<subject>[\w ]+) -->\n.*?<!-- end -->", re.DOTALL)
PARTS = {f"{entry.role} {entry.name}": entry for entry in catalogue()}
SHARED = {
    "every input": ("input", Input),
    "every file input": ("input", FileInput),
    "every file output": ("output", FileOutput),
}


def format_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    escaped = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    lines = (heading, ["---"] * len(heading), *escaped)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_keys(prefix: str, keys: Iterable[Key]) -> str:
    rows = [
        (
            f"`{prefix}.{key.name}`",
            key.default if key.default in ("", "required") else f"`{key.default}`",
            key.meaning,
        )
        for key in keys
    ]
    return format_table(("Key", "Default", "Meaning"), rows) if rows else ""


def describe_keys(subject: str) -> str:
    if subject in SHARED:
        prefix, base = SHARED[subject]
        return format_keys(prefix, (key for key in list_keys(base) if key.owner is base))
    entry, bases = PARTS[subject], [base for _, base in SHARED.values()]
    own = format_keys(entry.prefix, (key for key in entry.keys_taken() if key.owner not in bases))
    return f"The `{entry.name}` {entry.role}: {entry.summary()}\n\n{own}".strip()


def describe_command(name: str) -> str:
    root = click.Context(donkey, info_name="donkey", terminal_width=96, **donkey.context_settings)
    command = donkey.commands[name]
    return f"```text illustration\n{command.get_help(click.Context(command, root, name))}\n```"


def find_blocks() -> list[tuple[str, str, Path]]:
    """The kind, subject and page of each block."""
    return [(*block, page) for page in PAGES for block in BLOCK.findall(page.read_text())]


def list_parts(role: str) -> str:
    pages = {subject: page.name for kind, subject, page in find_blocks() if kind == "keys"}
    rows = [
        (f"[`{entry.name}`]({pages.get(subject, 'keys.md')})", entry.summary())
        for subject, entry in PARTS.items()
        if entry.role == role
    ]
    return format_table(("Name", "What it does"), rows)


def fill_page(page: Path) -> str:
    def fill_block(block: re.Match[str]) -> str:
        describe = {"help": describe_command, "keys": describe_keys, "parts": list_parts}
        text = describe[block["kind"]](block["subject"])
        return f"<!-- {block['kind']}: {block['subject']} -->\n\n{text}\n\n<!-- end -->"

    return BLOCK.sub(fill_block, page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(fill_page(page))
