"""Columns of values as SQL literals that the dialect's own client reads back unchanged."""

from dataclasses import dataclass

import polars as pl

from donkey.core.schema import Column
from donkey.formats.pieces import Pieces, Probe, Refusals, enclose, escape_characters, join_pieces
from donkey.sql.dialects import Dialect
from donkey.sql.dialects.kinds import digits_of, kind_of
from donkey.sql.results import ANY_CELL
from donkey.types.number_grammar import MANTISSA, SQL_NUMBER, are_plain_numbers
from donkey.types.text import as_text

BOOLEAN = "(?i-u:true|false)"
LIKE_A_CODE = rf"^(?:\+|-?0){MANTISSA}$"
TEMPORAL = ("date", "time", "datetime", "timestamp")


@dataclass(frozen=True)
class Literals:
    """Writes one batch's values. Those that have no literal go to `refusals`."""

    dialect: Dialect
    refusals: Refusals
    prefix: str = "output"

    def of(self, column: Column, values: pl.Series) -> Pieces:
        """The literal that the column's type calls for."""
        dialect, kind = self.dialect, kind_of(column)
        if column.verbatim and column.dtype == ANY_CELL:
            return [self._any_cells(values)]
        most_digits = dialect.most_bare_digits
        if kind == "decimal" and most_digits and digits_of(column.dtype)[0] > most_digits:
            return enclose("'", as_text(values), "'")
        if kind in ("integer", "decimal", "double", "boolean"):
            return [self.bare(column, values)]
        if kind == "binary":
            return self._binary(values)
        if kind in TEMPORAL:
            opening = dialect.typed_literals.get(kind, "") + "'"
            return enclose(opening, self.text(column, values), "'")
        self.refuse_empty(text := as_text(values))
        return self.strings(text)

    def refuse_empty(self, texts: pl.Series) -> None:
        """Call it for a column that is all of its string."""
        if self.dialect.empty_is_null:
            reason = f"would become null in {self.dialect.title}"
            self.refusals.add(texts == "", texts, reason, 'If null will do, set input.null=""')

    def text(self, column: Column, values: pl.Series) -> pl.Series:
        """The values as the database spells them between quotes, not yet escaped."""
        dialect, kind, text = self.dialect, kind_of(column), as_text(values)
        if kind not in TEMPORAL or kind == "date":
            return text
        too_fine = values.dt.nanosecond() % dialect.finest_nanoseconds != 0
        self.refusals.add(too_fine, text, f"has a fraction that {dialect.title} would round")
        text = text.str.replace("T", dialect.date_time_separator, literal=True)
        return text.str.replace("+00:00", dialect.zone, literal=True)

    def bare(self, column: Column, values: pl.Series) -> pl.Series:
        """What may stand without quotes: a number, a boolean, null, or a typed column's literal."""
        kind = kind_of(column)
        if kind in (*TEMPORAL, "binary"):
            return join_pieces(self.of(column, values), len(values))
        text = as_text(values)
        if kind == "double":
            text = self._doubles(values, text)
        elif kind == "boolean":
            text = self._booleans(text)
        elif kind in ("text", "json") and not are_plain_numbers(text):
            refuse_words(text, f"^(?:{SQL_NUMBER}|{BOOLEAN})$", "'", self.refusals)
            text = self._booleans(text)
        return text.fill_null("null") if text.has_nulls() else text

    def strings(self, texts: pl.Series, opening: str = "'") -> Pieces:
        """`opening` is a quote, perhaps after a prefix such as `N` or `date `."""
        dialect, probe, quote = self.dialect, Probe(texts), opening[-1]
        if opening == "'":
            opening = dialect.string_prefix + opening
        plain = enclose(opening, escape_characters(texts, {quote: quote * 2}, probe), quote)
        special = probe.holds(dialect.special_characters) or not (
            dialect.plain_unicode or probe.is_ascii()
        )
        if special and dialect.unwritable:
            self._refuse_unwritable(texts)
        if not (special and dialect.needs_escaping) and not dialect.most_plain_bytes:
            return plain
        escaped = texts.str.contains(dialect.needs_escaping)
        if dialect.most_plain_bytes:
            escaped |= texts.str.len_bytes() > dialect.most_plain_bytes
        at = escaped.arg_true()
        if at.is_empty():
            return plain
        return [
            join_pieces(plain, len(texts)).scatter(at, dialect.escape_strings(texts.gather(at)))
        ]

    def names(self, texts: pl.Series, opening: str, closing: str) -> Pieces:
        dialect = self.dialect
        self.refusals.add(texts.is_null(), texts, "can't be a name")
        for name in texts.drop_nulls().unique():
            fault = dialect.name_fault(name)
            if closing == "]" and "]" in name and dialect.name == "sqlite":
                fault = "holds ], which a name in brackets can't"
            if fault:
                self.refusals.add(texts == name, texts, fault)
        if closing == '"' and dialect.unwritable:
            self._refuse_unwritable(texts)
        return [opening, escape_characters(texts, {closing: closing * 2}), closing]

    def _refuse_unwritable(self, texts: pl.Series) -> None:
        add, hint = self.refusals.add, f"Set {self.prefix}.dialect to your database."
        unwritable = texts.str.contains(self.dialect.unwritable)
        if self.dialect.name != "common":
            add(unwritable, texts, f"holds NUL, which text in {self.dialect.title} can't")
            return
        for mark, what in (("\\", "a backslash"), ("\0", "NUL")):
            bad = unwritable & texts.str.contains(mark, literal=True)
            add(bad, texts, f"holds {what}, which databases read differently", hint)

    def _any_cells(self, values: pl.Series) -> pl.Series:
        literals = pl.repeat("null", len(values), eager=True)
        for field in values.struct.unnest():
            own = join_pieces(self.of(Column(field.name, field.dtype), field), len(values))
            literals = own.zip_with(field.is_not_null(), literals)
        return literals

    def _booleans(self, text: pl.Series) -> pl.Series:
        true, false = self.dialect.booleans
        if true == "true":
            return text
        return text.str.replace_many(["true", "false"], [true, false], ascii_case_insensitive=True)

    def _doubles(self, values: pl.Series, text: pl.Series) -> pl.Series:
        dialect, odd = self.dialect, ~values.is_finite()
        literals = text + dialect.double_suffix if dialect.double_suffix else text
        if not odd.any():
            return literals
        lacking = odd & ~text.is_in(list(dialect.non_finite))
        self.refusals.add(lacking, text, f"is not a number that {dialect.title} can hold")
        return literals.replace(
            {k + dialect.double_suffix: v for k, v in dialect.non_finite.items()}
        )

    def _binary(self, values: pl.Series) -> Pieces:
        if most := self.dialect.most_binary_bytes:
            reason = f"is longer than the {most} bytes of a literal in {self.dialect.title}"
            self.refusals.add(values.bin.size() > most, values, reason)
        opening, closing = self.dialect.binary_quotes
        return enclose(opening, values.bin.encode("hex"), closing)


def refuse_words(texts: pl.Series, allowed: str, quote: str, refusals: Refusals) -> None:
    """Refuse the texts that may not stand without quotes."""
    bad = ~texts.str.contains(allowed)
    refusals.add(
        bad & texts.str.contains(LIKE_A_CODE),
        texts,
        "would lose its first character as a number",
        f"Quote the token ({quote}…{quote}), or type the column: input.type.{texts.name}=long",
    )
    refusals.add(
        bad,
        texts,
        "is not a number or a boolean, so it can't be written without quotes",
        f"If it is text, quote the token ({quote}…{quote});"
        f" if not, type the column with input.type.{texts.name}.",
    )
