"""Keeping the rows' values out of errors, notes and bad rows, in a job that masks.

A value gets into a message in three ways, and each is closed: through `quote_value`, as a word of
the bad row, or in the words of a library, a database or a user's function.
"""

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from donkey.core.batch import BadRow, BadRowError, Fault
from donkey.core.errors import ConfigError, DonkeyError, MissingColumn, PassingError, walk_causes
from donkey.core.secrets import MASK
from donkey.core.services import Service

# From the first quote to the last, since a value may hold quotes of its own.
QUOTED = re.compile(r'"(.*)"|(?<!\w)\'(.*)\'(?!\w)', re.DOTALL)
WORD = re.compile(r"\w+")
PLACE_OR_WORD = re.compile(r"(?P<place>\b(?:line|row|record)s? \d+(?: to \d+)?(?=[:,]))|\w+")
MEMBER_NAME = re.compile(r'(?<=[{,]) ?"\w+":')
SEVERAL_MASKS = re.compile(r"\*{3}(?:\W*\*{3})+")
WHY = f"Values are shown as {MASK}, since the job has a mask."


@dataclass(eq=False)
class Redaction(Service):
    is_on: bool = False
    stated: str = ""
    """The job's own keys. What a message quotes from them is no secret of the rows."""

    def turn_on(self, stated: Iterable[str]) -> None:
        if not self.is_on:
            self.is_on, self.stated = True, "\n".join(stated)

    def redact_row(self, row: BadRow) -> BadRow:
        if not self.is_on:
            return row
        fault = row.fault
        foreign = list(walk_causes(fault.cause))
        cells = MEMBER_NAME.sub(" ", row.text) if row.text.startswith("{") else row.text
        words = _words_in([cells, *_quotes_in(fault.reason), *map(str, foreign)])
        reason = self._redact(fault.reason, words)
        if foreign and (kind := type(foreign[-1]).__name__) not in reason:
            reason += f" ({kind})"
        hint = fault.hint if self._redact(fault.hint, words) == fault.hint else ""
        return replace(row, text=MASK, fault=Fault(reason, fault.column, hint))

    @contextmanager
    def redacting(self, notes: list[str]) -> Iterator[None]:
        """Around all that reads rows: for its error, and for the notes that it leaves."""
        try:
            yield
        except DonkeyError as error:
            if self.is_on:
                self._redact_error(error)
            raise
        except Exception as error:
            if not self.is_on:
                raise
            raise DonkeyError(f"a part raised {type(error).__name__}: {MASK}", WHY) from None
        finally:
            if self.is_on:
                notes[:] = [self._redact(note, set()) for note in notes]

    def _redact_error(self, error: DonkeyError) -> None:
        lines = [str(line) for line in error.args]
        causes = [cause for cause in walk_causes(error) if not isinstance(cause, DonkeyError)]
        if isinstance(error, BadRowError):
            row = replace(error.row, fault=replace(error.row.fault, cause=error.__cause__))
            error.row = safe = self.redact_row(row)
            lines[:2] = lines[0].replace(row.reason, safe.reason), safe.fault.hint
        elif isinstance(error, MissingColumn):
            # In a file that lacks its header, the columns' names are a row.
            lines = [line for line in lines if not line.startswith("The columns are")]
        elif _is_users(error):
            lines = [f"a part raised {type(error).__name__}: {MASK}"]
        elif causes or not isinstance(error, ConfigError):
            # A wrong statement, a lost connection and a full disk are not described by values.
            is_of_rows = not isinstance(error, ConfigError | PassingError)
            said = (str(c) for c in causes if is_of_rows and not isinstance(c, OSError))
            # A library may only have passed on what our callback raised.
            foreign = _words_in(s for s in said if f"{type(error).__name__}: {lines[0]}" not in s)
            quoted = _words_in(_quotes_in(lines[0]) if is_of_rows else ())
            hints = [hint for hint in lines[1:] if self._redact(hint, quoted) == hint]
            lines = [self._redact(lines[0], foreign), *hints]
        error.args = (*lines, *([WHY] if lines and MASK in lines[0] else []))
        error.__context__ = None
        if not isinstance(error.__cause__, BrokenPipeError):  # The command line asks about it.
            error.__cause__ = None

    def _redact(self, text: str, words: set[str]) -> str:
        def hide_quoted(found: re.Match[str]) -> str:
            is_stated = re.search(rf"(?<!\w){re.escape(found[0][1:-1])}(?!\w)", self.stated)
            return found[0] if is_stated else MASK

        def hide_word(found: re.Match[str]) -> str:
            return MASK if not found["place"] and found[0].casefold() in words else found[0]

        return SEVERAL_MASKS.sub(MASK, PLACE_OR_WORD.sub(hide_word, QUOTED.sub(hide_quoted, text)))


def _is_users(error: DonkeyError) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return not frame.f_globals.get("__name__", "").startswith("donkey.")


def _quotes_in(text: str) -> list[str]:
    return [found[0] for found in QUOTED.finditer(text)]


def _words_in(texts: Iterable[str]) -> set[str]:
    return {word.casefold() for text in texts for word in WORD.findall(text)}
