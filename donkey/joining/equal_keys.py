"""Matching keys that a database takes for equal, though they are spelt differently."""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace

import polars as pl

from donkey.core.roles import Equalities, Equality
from donkey.joining.differences import Comparer, Match, Side
from donkey.joining.keys import compact

ByColumn = Mapping[str, Equality]


def match_as_stored(
    comparer: Comparer, connect: Equalities, names: Mapping[str, str]
) -> Generator[Match]:
    """The matches, by the rules of the older side's database. The Comparer must copy its keys.

    `names` has the name of each column in that Source. Only what differs as text is asked.
    """
    texts = {n: names[c.name] for n, c in comparer.columns.items() if c.dtype == pl.String}
    with connect(set(texts.values())) as found:
        equalities = {number: found[name] for number, name in texts.items() if name in found}
        _unify_keys(comparer, equalities)
        for match in comparer.matches():
            yield _forgive_spelling(match, equalities)


def _unify_keys(comparer: Comparer, equalities: ByColumn) -> None:
    """Give one spelling to the keys that are equal."""
    keys = {key: equalities[key] for key in comparer.keys if key in equalities}
    if respelling := {key: equality for key, equality in keys.items() if equality.respells}:
        comparer.refill(comparer.new, _respell_keys(comparer, respelling))
    if not (merging := [key for key, equality in keys.items() if equality.merges]):
        return
    unmatched = pl.concat(
        compact(rows.select(merging).filter(alone))
        for match in comparer.matches()
        for rows, alone in ((match.new, match.inserted), (match.old, match.deleted))
    )
    synonyms = {key: keys[key].find_synonyms(unmatched[key]) for key in merging}
    if changes := [pl.col(key).replace(found) for key, found in synonyms.items() if found]:
        for side in (comparer.new, comparer.old):
            comparer.refill(side, _change_keys(side, changes))


def _forgive_spelling(match: Match, equalities: ByColumn) -> Match:
    """A value has not changed if the database would store it as the one that it has."""
    columns = []
    for differs in match.differs:
        equality = equalities.get(differs.name)
        if equality and equality.respells and len(at := differs.arg_true()):
            stored = match.old[differs.name][match.counterparts[at]]
            respelt = equality.respell(pl.concat([match.new[differs.name][at], stored]))
            still = respelt.head(len(at)).ne_missing(respelt.tail(len(at)))
            columns.append(differs.scatter(at, still))
    return replace(match, differs=match.differs.with_columns(columns))


def _respell_keys(comparer: Comparer, equalities: ByColumn) -> Iterator[pl.DataFrame]:
    for match in comparer.matches():
        unmatched = match.new.filter(match.inserted)
        yield match.new.filter(~match.inserted)
        yield unmatched.with_columns(e.respell(unmatched[key]) for key, e in equalities.items())


def _change_keys(side: Side, changes: list[pl.Expr]) -> Iterator[pl.DataFrame]:
    return (rows.with_columns(changes) for rows in side.rows.read_in_parts(side.rows.size))
