"""A job file's lines on types: a key where there is no doubt, else an offer."""

from collections.abc import Iterator, Mapping

from donkey.config.keys import spelt
from donkey.guessing.draft import Key, Line, active_keys
from donkey.guessing.survey import Survey
from donkey.slurpers.guessing.proposals import Proposal, mark_keys, propose_types
from donkey.sql.address import writes_to_sqlite


def column_keys(
    survey: Survey, values: Mapping[str, str], warnings: list[str], *, quoted: bool
) -> list[list[Line]]:
    """The paragraphs on types. `quoted`: the format has numbers of its own, so text is meant."""
    marks, proposals = propose_types(
        survey.candidates, survey.marks, quoted=quoted, prefer_double=writes_to_sqlite(values)
    )
    sure: list[Line] = [Key(*pair) for pair in mark_keys(marks).items()]
    offers: list[list[Line]] = []
    for candidates, proposal in proposals.items():
        name = candidates.name
        if proposal.doubt:
            offers.append(list(_offer(name, proposal, {**values, **active_keys(sure)})))
            continue
        sure += [Key(*pair) for pair in proposal.readings[0].items()]
        if proposal.is_too_wide:
            warnings.append(f"SQLite stores {name} as text: no number there holds its digits.")
    if words := sorted({word for candidates in proposals for word in candidates.null_words}):
        null = Key("input.null", spelt([*filter(None, [values.get("input.null")]), *words]), True)
        offers.insert(0, [f"To read {' and '.join(words)} as null, in every column:", null])
    return [[key for key in sure if isinstance(key, Key) and key.name not in values], *offers]


def _offer(name: str, proposal: Proposal, known: Mapping[str, str]) -> Iterator[Line]:
    several = len(proposal.readings) > 1
    yield f"{name} stays text: it {proposal.doubt}. {'Either' if several else 'To type it'}:"
    for at, keys in enumerate(proposal.readings):
        if at:
            yield "or:"
        yield from (Key(key, value, True) for key, value in keys.items() if known.get(key) != value)
