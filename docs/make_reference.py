"""Writes reference/keys.md from the commands and the parts. Run it with `make reference`."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import click

from donkey.cli.main import donkey
from donkey.config.parts import Key, keys_of
from donkey.launch.registry import catalogue
from donkey.slurpers.base import FileInput, Input
from donkey.spitters.base import FileOutput

PAGE = Path(__file__).parent / "reference" / "keys.md"
SHARED = {
    "slurper": [("Every Slurper", Input), ("Every Slurper of files", FileInput)],
    "spitter": [("Every Spitter of files", FileOutput)],
}
OPENING = """\
# Reference

Generated from the code by `make reference`. [Job files](job-files.md) gives the syntax, and the
keys that choose parts. In a key, `NAME` stands for a column or an entry of yours.
"""


def table(prefix: str, keys: Iterable[Key]) -> Iterator[str]:
    rows = [
        (
            f"`{prefix}.{k.name}`",
            k.default if k.default in ("", "required") else f"`{k.default}`",
            k.meaning,
        )
        for k in keys
    ]
    if rows:
        lines = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
        yield "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *lines]) + "\n"


def sections() -> Iterator[str]:
    yield OPENING
    yield "## Commands\n"
    root = click.Context(donkey, info_name="donkey", terminal_width=96, **donkey.context_settings)
    for name, command in donkey.commands.items():
        yield f"```text illustration\n{command.get_help(click.Context(command, root, name))}\n```\n"
    for role, group in groupby(catalogue(), lambda entry: entry.role):
        entries, shared = list(group), SHARED.get(role, [])
        yield f"## {role.title()}s\n"
        for title, base in shared:
            yield f"### {title}\n"
            yield from table(entries[0].prefix, (k for k in keys_of(base) if k.owner is base))
        for entry in entries:
            yield f"### The `{entry.name}` {role}\n\n{entry.summary()}\n"
            own = (k for k in entry.keys_taken() if all(k.owner is not base for _, base in shared))
            yield from table(entry.prefix, own)


if __name__ == "__main__":
    PAGE.write_text("\n".join(sections()))
