"""Text to booleans, bytes, durations, JSON and an enum's symbols."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, cast

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import ConfigError, quote_value
from donkey.core.schema import UNIT_DIGITS
from donkey.types.json_values import BadJson, parse_json
from donkey.types.reader import Converted, Inexact, Pass, Reader, null_hint, null_unless

USUAL_PAIRS = ("true/false", "t/f", "yes/no", "y/n", "on/off", "1/0")
ENCODINGS = ("hex", "base64", "utf8")
ISO_DURATION = re.compile(
    r"([-+]?)P(?=.)(?:(\d{1,20})W)?(?:(\d{1,20})D)?"
    r"(?:T(?=.)(?:(\d{1,20})H)?(?:(\d{1,20})M)?(?:(\d{1,20}(?:\.\d{1,20})?)S)?)?"
)
CLOCK_DURATION = re.compile(r"([-+]?)()()(\d{1,20}):([0-5]\d):([0-5]\d(?:\.\d{1,20})?)")


def pair_of(format: str, key: str) -> tuple[str, str]:
    """The words for true and for false."""
    words = [word.strip() for word in format.split("/")]
    if len(words) != 2 or words[0].casefold() == words[1].casefold():
        raise ConfigError(
            f"{key}: {quote_value(format)} is not a pair for true and false, such as Y/N"
        )
    return words[0], words[1]


@dataclass
class BooleanReader(Reader):
    def __post_init__(self) -> None:
        self.truths: dict[str, bool] = {}
        for format in [self.spelling.format] if self.spelling.format else USUAL_PAIRS:
            for word, truth in zip(pair_of(format, self.key("format")), (True, False), strict=True):
                self.truths |= dict.fromkeys(
                    (word, word.lower(), word.upper(), word.title()), truth
                )

    def passes(self) -> Iterable[Pass]:
        yield lambda texts: texts.replace_strict(self.truths, default=None, return_dtype=pl.Boolean)

    def read(self, text: str) -> bool | None:
        word = text.strip().lower()
        if word and word not in self.truths:
            raise Inexact(
                f"is not {(self.spelling.format or USUAL_PAIRS[0]).replace('/', ' or ')}",
                f"Give the words for true and false, as in {self.key('format')}=ja/nein",
            )
        return self.truths.get(word)


@dataclass
class BinaryReader(Reader):
    """Hex digits after `\\x`, as Donkey and PostgreSQL write bytes; other text, as UTF-8."""

    def __post_init__(self) -> None:
        if self.spelling.format not in (None, *ENCODINGS):
            raise ConfigError(
                f"{self.key('format')}: {quote_value(self.spelling.format)}"
                " is not a format for binary",
                f"Choose from {', '.join(ENCODINGS)}.",
            )

    def passes(self) -> Iterable[Pass]:
        match self.spelling.format:
            case None:
                yield lambda texts: texts.str.extract(r"^\\x(.*)$").str.decode("hex", strict=False)
            case "hex" | "base64" as encoding:
                yield lambda texts: texts.str.decode(cast(Any, encoding), strict=False)

    def read(self, text: str) -> bytes:
        format = self.spelling.format or ("hex" if text.startswith("\\x") else "utf8")
        try:
            if format == "hex":
                return bytes.fromhex(re.sub(r"^[\\0]x", "", text.strip()))
            if format == "base64":
                return base64.b64decode("".join(text.split()), validate=True)
        except ValueError:
            hint = f"To take the text's own bytes, set {self.key('format')}=utf8"
            raise Inexact(f"is not {format}", hint) from None
        return text.encode()


def decode_utf8(values: pl.Series, column: str) -> Converted:
    """Bytes that are text, as some Parquet writers store it."""
    texts: list[str | None] = []
    faults = {}
    for at, value in enumerate(values):
        try:
            texts.append(None if value is None else value.decode())
        except UnicodeDecodeError:
            texts.append(None)
            faults[at] = Fault(
                f"{quote_value(value.decode(errors='replace'))} is not UTF-8", column
            )
    return Converted(pl.Series(texts, dtype=pl.String), faults)


class DurationReader(Reader):
    def read(self, text: str) -> int | None:
        if not (text := text.strip()):
            return None
        if not (found := ISO_DURATION.fullmatch(text) or CLOCK_DURATION.fullmatch(text)):
            reason = "is not a duration, such as P1DT2H or 26:00:00"
            raise Inexact(reason, null_hint(text, self.spelling))
        parts = zip(found.groups()[1:], (604_800, 86_400, 3600, 60, 1), strict=True)
        digits = UNIT_DIGITS[cast(pl.Duration, self.dtype).time_unit]
        count = sum(Fraction(Decimal(part or 0)) * seconds for part, seconds in parts) * 10**digits
        if count % 1:
            raise Inexact(f"has more than {digits} digits of a second")
        if count >= 2**63:
            raise Inexact("is too long a duration")
        return -int(count) if found[1] == "-" else int(count)


class JsonReader(Reader):
    """Checks the text, and keeps it as it is."""

    def passes(self) -> Iterable[Pass]:
        yield lambda texts: null_unless(texts, texts.str.json_path_match("$").is_not_null())

    def read(self, text: str) -> str | None:
        if not text.strip():
            return None
        try:
            parse_json(text)
        except BadJson as error:
            raise Inexact(str(error)) from None
        return text


class SymbolReader(Reader):
    def passes(self) -> Iterable[Pass]:
        yield lambda texts: texts.cast(self.dtype, strict=False)

    def read(self, text: str) -> None:
        symbols = cast(pl.Enum, self.dtype).categories if self.dtype == pl.Enum else ["null"]
        raise Inexact(f"is not one of: {', '.join(symbols)}")
