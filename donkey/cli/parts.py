"""`donkey parts`."""

from itertools import groupby
from typing import TYPE_CHECKING

import click

from donkey.cli.messages import explaining_errors
from donkey.core.errors import ConfigError, did_you_mean

if TYPE_CHECKING:
    from donkey.launch.catalogue import Key


@click.command()
@click.argument("name", required=False)
def parts(name: str | None) -> None:
    """List the installed parts, or the keys of one.

    \b
    Example:
      donkey parts
      donkey parts lookup
    """
    from donkey.launch.catalogue import catalogue

    with explaining_errors():
        entries = catalogue()
        chosen = [entry for entry in entries if name in (None, entry.name)]
        if not chosen:
            names = [entry.name for entry in entries]
            hint = did_you_mean(str(name), names) or "To list them, run: donkey parts"
            raise ConfigError(f"there is no part named {name}", hint)
        page = click.HelpFormatter(max_width=100)
        if name:
            for entry in chosen:
                with page.section(f"The {entry.name} {entry.role}"):
                    page.write_text(entry.summary())
                    page.write_paragraph()
                    page.write_dl([_describe_key(entry.prefix, key) for key in entry.keys_taken()])
        else:
            for role, group in groupby(chosen, lambda entry: entry.role):
                with page.section(f"{role.title()}s"):
                    page.write_dl([(entry.name, entry.summary()) for entry in group])
        click.echo(page.getvalue(), nl=False)


def _describe_key(prefix: str, key: "Key") -> tuple[str, str]:
    default = f" [{key.default}]" if key.default else ""
    return f"{prefix}.{key.name}", key.meaning.replace("`", "") + default
