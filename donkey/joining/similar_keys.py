"""Guessing which keys a database may take for equal, when there is none to ask."""

import polars as pl

from donkey.joining.by_value import normalize_untyped
from donkey.types.names import LARGEST_EXACT_DOUBLE

# Letters that collations take for others, and that Unicode does not take apart.
LETTERS = {"ß": "s", "ss": "s", "ø": "o", "ł": "l", "đ": "d", "ð": "d"}
LETTERS |= {"ς": "σ", "ı": "i", "þ": "th", "ħ": "h", "ŧ": "t", "ŋ": "n"}
LETTERS |= {"ae": "a", "æ": "a", "oe": "o", "œ": "o", "ue": "u"}  # As ä, ö and ü.
LARGE_KANA = dict(zip("ぁぃぅぇぉっゃゅょゎゕゖ", "あいうえおつやゆよわかけ", strict=True))
HIRAGANA = {chr(ord(kana) + 0x60): kana for kana in map(chr, range(0x3041, 0x3097))}
LETTERS |= LARGE_KANA | {other: LARGE_KANA.get(kana, kana) for other, kana in HIRAGANA.items()}
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "on"), "1")
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "off"), "0")
INTERVAL = r"^\W*(?:pt?\d+[ymwdhs]|\d+:\d\d|[\d.]+ *(?:[smhdwy]$|sec|min|hour|day|week|mon|year))"


def hash_loosely(keys: pl.DataFrame) -> pl.Series:
    """Equal for keys that a collation or a type may confuse."""
    texts = (_fold_texts(values) for values in keys if values.dtype == pl.String)
    return keys.with_columns(texts).hash_rows()


def _fold_texts(texts: pl.Series) -> pl.Series:
    spelt = normalize_untyped(texts).str.strip_suffix("+00:00").str.strip_suffix("T00:00:00")
    text = pl.lit(spelt.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"\pM", ""))
    bare = text.str.replace_all(r"[^\pL\pN]", "")
    number = text.str.strip_chars().replace(TRUTHS).cast(pl.Float64, strict=False)
    letters = text.str.replace_many(LETTERS).str.replace_all(r"\b0+|[^\pL\pN,]", "")
    folded = (
        pl.when(bare.str.contains("^[0-9a-f]{32}$"))  # A UUID.
        .then(bare)
        .when(number.abs() < LARGEST_EXACT_DOUBLE)
        .then((number + 0.0).cast(pl.String))
        .when(text.str.contains(INTERVAL))  # They have too many spellings to tell them apart.
        .then(pl.lit("interval"))
        .when(text.str.contains(r"^[\pL_]+(?:,[\pL_]\w*)+$"))  # The members of a set.
        .then(letters.str.split(",").list.unique().list.sort().list.join(""))
        .otherwise(letters.str.replace_all(",", "", literal=True))
    )
    return pl.select(folded.alias(texts.name)).to_series()
