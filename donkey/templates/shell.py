"""Values in a POSIX shell script."""

import re
from collections.abc import Iterator

import polars as pl

from donkey.formats.pieces import Pieces, escape_characters
from donkey.templates.escaping import Cells, Escape, Place
from donkey.templates.tokens import HOLE, Parts

MARKS = re.compile(
    r"""\$?\(\(|\)\)|\$[({\['"]|<<<|<<-?[ \t]*(?P<here>[^\s;&|<>()]+)|(?<![^\s;&|(])\#"""
    rf"""|\$\w*{HOLE}|[()\]}}'"`\\\n{HOLE}]"""
)
CLOSINGS = {
    "'": "'",
    "$'": "'",
    '"': '"',
    '$"': '"',
    "`": "`",
    "#": "\n",
    "(": ")",
    "$(": ")",
    "((": "))",
    "$((": "))",
    "${": "}",
    "$[": "]",
}
IN_DOUBLE_QUOTES = ("$(", "$((", "${", "$[", "`")
WHERE_QUOTES_HOLD = {"", "'", '"', '$"', "(", "$(", "#"}
WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|()<>'"\\])++"""
RUN_AGAIN = re.compile(
    rf"(?:^|[;&|(]|\b(?:then|do|else) )[ \t]*eval(?P<words>(?:[ \t]+{WORD})+)"
    rf"|(?<![^\s;&|(/])(?:ba|da|z|k)?sh(?:[ \t]+-\w+)*?[ \t]+-\w*c[ \t]+(?P<word>{WORD})",
    re.MULTILINE,
)
PLAIN_WORD = r"^[A-Za-z0-9_./:@%+-]+$"


class ShellEscape(Escape):
    @property
    def separators(self) -> str:
        return " \n"

    def state(self, text: str) -> str:
        *_, (_, still_open) = _scan(text)
        return " ".join(still_open)

    def places(self, text: str) -> Iterator[Place]:
        self._refuse_code_run_again(text)
        *found, _ = _scan(text)
        for at, still_open in found:
            if unsafe := [mark for mark in still_open if mark not in WHERE_QUOTES_HOLD]:
                raise self.unsafe(f"after {unsafe[-1]}", "Give it to a variable first.")
            inner = still_open[-1][-1] if still_open else ""
            writers = {"'": _in_single_quotes, '"': _in_double_quotes, "#": _in_comment}
            yield Place(at, at + 1, writers.get(inner, _word))

    def _refuse_code_run_again(self, text: str) -> None:
        """A token that is all of the code is meant as code."""
        for found in RUN_AGAIN.finditer(text):
            code = (found["words"] or found["word"]).strip(" \t'\"")
            is_command = not self.state(text[: found.start()]).endswith(("'", '"', "#", "<<"))
            if is_command and HOLE in code and code != HOLE:
                raise self.unsafe(
                    "in code that a shell reads again",
                    """Pass it as an argument, as in: sh -c 'echo "$1"' sh @NAME@""",
                )


def _scan(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each hole, and last the end of the text, with what is open there."""
    stack: list[str] = []
    here_words: list[str] = []
    at = 0
    while found := MARKS.search(text, at):
        mark, at, inner = found[0], found.end(), stack[-1] if stack else ""
        literal = inner in ("'", "#")
        if mark == HOLE or (mark.endswith(HOLE) and not found["here"]):
            yield at - 1, stack + ([] if literal or mark == HOLE else ["$"])
        elif mark == "\\" and not literal:
            if text[at : at + 1] == HOLE:
                yield at, ["a backslash"]
            at += 1
        elif inner and mark.startswith(CLOSINGS[inner]):
            at = found.start() + (0 if inner == "#" else len(CLOSINGS[inner]))
            stack.pop()
        elif literal or inner == "$'" or (inner.endswith('"') and mark not in IN_DOUBLE_QUOTES):
            at = found.start() + 1
        elif found["here"] and "((" not in inner:
            if HOLE in mark:
                yield at, ["<<"]
            here_words.append(re.sub("['\"\\\\]", "", found["here"]))
        elif found["here"]:
            at = found.start() + 2
        elif mark == "\n" and here_words:
            end = re.compile(rf"^\t*{re.escape(here_words.pop(0))}$", re.MULTILINE).search(text, at)
            if HOLE in text[at : end.start() if end else None]:
                yield at, ["<<"]
            if not end:
                stack.append("<<")
                break
            at = end.end()
        elif mark in CLOSINGS:
            stack.append(mark)
    yield len(text), stack + ["<<"] * len(here_words)


def _text(parts: Parts, cells: Cells) -> pl.Series:
    text = cells.text(parts).fill_null("")
    cells.refusals.add(text.str.contains(r"\x00"), text, "holds NUL, which a shell's words can't")
    return text


def _word(parts: Parts, cells: Cells) -> Pieces:
    text = _text(parts, cells)
    return [
        text.zip_with(
            text.str.contains(PLAIN_WORD), "'" + escape_characters(text, {"'": "'\\''"}) + "'"
        )
    ]


def _in_single_quotes(parts: Parts, cells: Cells) -> Pieces:
    return [escape_characters(_text(parts, cells), {"'": "'\\''"})]


def _in_double_quotes(parts: Parts, cells: Cells) -> Pieces:
    return [escape_characters(_text(parts, cells), {mark: "\\" + mark for mark in '\\"$`'})]


def _in_comment(parts: Parts, cells: Cells) -> Pieces:
    return [escape_characters(_text(parts, cells), {"\n": " ", "\r": " "})]
