"""The values of a block's elements and attributes, as XML means them."""

import numpy as np
import polars as pl

from donkey.core.views import Flags
from donkey.formats.xml.numbering import Numbers
from donkey.formats.xml.outline import Outline
from donkey.formats.xml.tags import Tags
from donkey.formats.xml.tree import FILLED

TAG = """<(?:[^>"']|"[^"]*"|'[^']*')*>"""


def element_texts(outline: Outline, starts: Numbers) -> pl.Series:
    """All the text inside, but none where only spaces stand between an element's children."""
    tags, closers = outline.tags, outline.closers[starts]
    is_leaf = closers == starts + 1
    mixed = _mixed(outline, starts[closers > starts + 1])[starts]
    begins = tags.ends[starts]
    texts = tags.slices(begins, np.where(is_leaf | mixed, tags.starts[closers], begins))
    if len(at := np.flatnonzero(mixed)):
        texts = texts.scatter(at, texts.gather(at).str.replace_all(TAG, ""))
    if not (len(at) or tags.references or tags.has_blanks):
        return texts
    texts = _unescaped(outline, texts)
    is_empty = texts.str.len_bytes() == 0
    return texts.set(is_empty, None) if is_empty.any() else texts


def attribute_texts(outline: Outline, attributes: Numbers) -> pl.Series:
    tags, stated = outline.tags, len(outline.tags.owners)
    texts = tags.slices(tags.value_starts, tags.value_ends).fill_null("")
    if _in_values(tags, tags.breaks) or _in_values(tags, tags.tabs):
        texts = texts.str.replace_all("[\t\n]", " ")
    if _in_values(tags, tags.escapes):
        texts = _unescaped(outline, texts, in_attribute=True)
    if outline.prolog.rules:
        rules = [place.rule for place in outline.places]
        defaults = pl.Series([rule.default for rule in rules], dtype=pl.String)
        texts = pl.concat([texts, defaults.gather(outline.attributes[stated:])])
        is_tokens = pl.Series([rule.is_tokens for rule in rules]).gather(outline.attributes)
        texts = texts.str.strip_chars(" ").str.replace_all("  +", " ").zip_with(is_tokens, texts)
    return texts.gather(attributes)


def _in_values(tags: Tags, positions: Numbers) -> bool:
    last_before = np.append(tags.value_ends, 0)[
        tags.value_starts.searchsorted(positions, "right") - 1
    ]
    return bool((positions < last_before).any())


def _mixed(outline: Outline, parents: Numbers) -> Flags:
    """For each tag, whether it starts one of these elements, which has text beside its children."""
    tags = outline.tags
    holders = np.where(outline.depths > 1, outline.parents, -1)
    holders[outline.closers[parents]] = parents
    after = tags.with_text_before(np.flatnonzero(holders >= 0))
    mixed = np.zeros(len(tags), bool)
    if len(after):
        texts = _unescaped(outline, tags.slices(tags.ends[after - 1], tags.starts[after]))
        mixed[holders[after[texts.str.contains(FILLED).to_numpy()]]] = True
    return mixed


def _unescaped(outline: Outline, texts: pl.Series, *, in_attribute: bool = False) -> pl.Series:
    meanings = outline.tags.stand_ins | {
        reference: outline.prolog.meaning(reference, in_attribute=in_attribute)
        for reference in outline.tags.references
    }
    return texts.str.replace_many(meanings) if meanings else texts
