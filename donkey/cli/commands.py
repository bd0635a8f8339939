"""The group of commands, which answers an unknown one with what to type instead."""

import os
import shlex

import click

from donkey.core.errors import did_you_mean


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order given, which starts with what a new user needs."""
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0]
        if word in self.commands or word.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        raise click.UsageError(
            f"there is no command {word}\n  {self._suggest(word, args[1:])}", ctx
        )

    def _suggest(self, word: str, rest: list[str]) -> str:
        if word == "help":
            return f"Type: {shlex.join(['donkey', *rest[:1], '--help'])}"
        if word.endswith(".properties"):
            return f"To run that job: donkey run {shlex.quote(word)}"
        if os.path.isfile(word):
            return "\n  ".join(suggest_commands(word))
        near = did_you_mean(word, self.commands)
        return near or f"The commands are {', '.join(self.commands)}."


def suggest_commands(data_file: str) -> list[str]:
    file = shlex.quote(data_file)
    return [
        f"To convert or load it: donkey copy {file} shop.db",
        f"To get a job file for it: donkey guess {file} --to shop.db > job.properties",
    ]
