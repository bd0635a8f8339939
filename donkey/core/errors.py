"""Donkey's errors, grouped by what the caller can do about them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from donkey.core.report import Report

LONGEST_SHOWN_VALUE = 60


class DonkeyError(Exception):
    """The job failed. The first argument says what is wrong and where; the others, what to do."""

    report: Report | None = None
    """The counts up to the failure, once rows have begun to move."""
    repeatable: bool = True
    """False if the run did something that can't be done twice, such as reading stdin."""
    caused_by_input: bool = False
    """Whether another input might succeed. If not, a watcher leaves its files waiting."""

    def __str__(self) -> str:
        return "\n  ".join(str(line) for line in self.args if line)

    def add_hint(self, hint: str) -> None:
        self.args = (*self.args, hint)


class ConfigError(DonkeyError):
    """The job file or the call is wrong: fix it."""


class ColumnError(ConfigError):
    """The job and this input disagree about a column: either of them may be the one to fix."""

    caused_by_input = True


class MissingColumn(ColumnError):
    """The job names a column that the rows lack."""

    name = ""


class DataError(DonkeyError):
    """The input is wrong: running it again would fail again."""

    caused_by_input = True


class PassingError(DonkeyError):
    """A transient error, such as a lost connection or a deadlock. Nothing was committed."""


class CommitError(DonkeyError):
    """A commit went through, or may have, before the job failed: look before running it again."""

    caused_by_input = True


def quote_value(value: object) -> str:
    """A value as a message shows it: quoted, on one line, and cut if it is long."""
    if value is None:
        return "null"
    text = str(value)
    if len(text) > LONGEST_SHOWN_VALUE:
        text = text[:LONGEST_SHOWN_VALUE] + "…"
    return f'"{printable(text)}"'


def printable(text: str, keep: str = "") -> str:
    """Control characters spelt out, so that a terminal shows them and does not obey them."""
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A hint that offers the nearest known word, or nothing if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, 1, cutoff)
    return f"Did you mean {by_folded[nearest[0]]}?" if nearest else ""


def list_some(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


def describe(error: BaseException) -> str:
    """Someone else's exception, on one line."""
    return on_one_line(f"{type(error).__name__}: {error}".removesuffix(": "))


def walk_causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and each one that its traceback would show."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def wrap_error(error: BaseException) -> DonkeyError:
    """Someone else's exception as ours. Unless the system raised it, the input set it off."""
    ours = DonkeyError(describe(error))
    ours.caused_by_input = not isinstance(error, OSError)
    return ours


def for_a_log(text: str) -> str:
    """An error and its hints on one line."""
    return printable(" | ".join(map(on_one_line, text.splitlines())))


def on_one_line(text: str) -> str:
    return " ".join(text.split())


@contextmanager
def naming_key(key: str, nesting_hint: str = "") -> Iterator[None]:
    """Inside, the SQL that this key states is compiled. Its errors start with the key."""
    try:
        yield
    except ConfigError as error:
        error.args = (f"{key}: {error.args[0].removeprefix(f'{key}: ')}", *error.args[1:])
        raise
    except RecursionError:
        raise ConfigError(f"{key}: it is nested too deeply", nesting_hint) from None


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around an import: a missing library gives the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"this job needs {error.name}, which comes with Donkey's {extra} extra",
            f"To add donkey-etl[{extra}], run this in Donkey's folder: pip install '.[{extra}]'",
        ) from error
