"""How a block's tags nest, and which of them start records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from donkey.formats.xml.numbering import Numbers, paired
from donkey.formats.xml.places import Doubt, Place
from donkey.formats.xml.prolog import Flaw, Prolog
from donkey.formats.xml.tags import Tags, declares
from donkey.types.json_values import MOST_DEPTH


class Opened(NamedTuple):
    """An element that holds the start of a block."""

    place: Place
    tag: bytes


class Outline:
    """Its arrays have an entry for each tag, which counts only for those that start elements."""

    def __init__(
        self, tags: Tags, above: Sequence[Opened], prolog: Prolog, record: Sequence[str] | None
    ) -> None:
        self.tags, self.prolog = tags, prolog
        self._above, self._record = above, record
        self.places = [Place(), *(opened.place for opened in above)]
        self.placed = np.zeros(len(tags), np.int64)
        """Which of the `places` it is."""
        self.parents = np.zeros(len(tags), np.int64)
        self.closers = np.full(len(tags), len(tags))
        """The tag that ends it, or one past the last."""
        opening = ~(tags.closing | tags.empty)
        self._depths = (opening.view(np.int8) - tags.closing.view(np.int8)).cumsum() + len(above)
        self.leaves_root = bool(self._depths.min(initial=len(above)) <= 0)
        self._nest(self._depths - opening)
        self._check_ends()
        self.depths = np.array([place.depth for place in self.places])[self.placed]
        self.records = np.flatnonzero(self.depths == 1)
        self._place_attributes()
        if prolog.rules:
            self._add_defaults()

    def open_before(self, tag: int) -> list[Opened]:
        tags, depths = self.tags, self._depths[:tag]
        kept = self._above[: depths.min(initial=len(self._above))]
        starts = np.flatnonzero((self.closers[:tag] >= tag) & ~tags.closing[:tag])
        texts = (tags.text[tags.starts[at] : tags.ends[at]] for at in starts)
        return [*kept, *map(Opened, (self.places[n] for n in self.placed[starts]), texts)]

    def _nest(self, levels: Numbers) -> None:
        """From the outside in. On one level, starts and ends take turns."""
        tags, outer = self.tags, np.arange(0)
        lowest, deepest = levels.min(initial=len(self._above)), levels.max(initial=0)
        if lowest < 0:
            raise Doubt
        for level in range(lowest, deepest + 1):
            own = np.flatnonzero(levels == level)
            closing = tags.closing[own]
            starts, ends = own[~closing], own[closing | tags.empty[own]]
            if len(own) and closing[0]:
                if tags.elements[tags.heads[own[0]]] != self._above[level].place.written:
                    raise Doubt
                ends = ends[1:]
            self.closers[starts[: len(ends)]] = ends
            children = np.diff(starts.searchsorted(outer), prepend=0, append=len(starts))
            self.parents[starts] = np.append(-1, outer).repeat(children)
            around = np.append(min(level, len(self._above)), self.placed[outer]).repeat(children)
            self._place(starts, around, level)
            outer = starts

    def _place(self, starts: Numbers, around: Numbers, level: int) -> None:
        tags, ways = self.tags, len(self.tags.declarations)
        pairs, numbers = paired(around, tags.heads[starts] * ways + tags.declared[starts])
        alike: dict[tuple[int, str, str], int] = {}
        same = []
        for parent, way in pairs:
            key = parent, tags.elements[way // ways], tags.declarations[way % ways]
            if key not in alike:
                alike[key] = len(self.places)
                place = self.places[parent].element(*key[1:], self.prolog)
                if place.ends_with(self._record) if self._record else level == 1:
                    place.depth = place.depth or 1
                self.places.append(place)
            same.append(alike[key])
        self.placed[starts] = np.array(same, np.int64)[numbers]
        if level >= MOST_DEPTH:
            depths = np.array([place.depth for place in self.places])[self.placed[starts]]
            for tag in starts[(depths == 0) | (depths > MOST_DEPTH + 1)][:1]:
                raise Flaw(tags.starts[tag], f"elements are nested more than {MOST_DEPTH} deep")

    def _check_ends(self) -> None:
        tags = self.tags
        numbers = {name: number for number, name in enumerate(tags.elements)}
        names = np.array([numbers[name] for name in tags.elements], np.int64)[tags.heads]
        if ((names.take(self.closers, mode="clip") != names) & (self.closers < len(tags))).any():
            raise Doubt

    def _place_attributes(self) -> None:
        tags = self.tags
        pairs, numbers = paired(self.placed[tags.owners], tags.leads)
        places = [
            self.places[owner].attribute(tags.attributes[lead], self.prolog)
            for owner, lead in pairs
        ]
        self.owners = tags.owners
        """The tag of each attribute."""
        self.attributes = numbers + len(self.places)
        """Which of the `places` each attribute is."""
        self.places += places
        names = {place.name[:2]: number for number, place in enumerate(places)}
        named = np.array([names[place.name[:2]] for place in places], np.int64)[numbers]
        if not np.diff(np.sort(tags.owners * len(places) + named)).all():
            raise Doubt

    def _add_defaults(self) -> None:
        """The attributes that the DTD gives to elements which lack them."""
        tags, owners, attributes = self.tags, [self.owners], [self.attributes]
        names = np.array(tags.attributes, str)
        for number in np.unique(self.placed):
            place = self.places[number]
            for name, rule in self.prolog.rules.get(place.written, {}).items():
                if rule.default is not None and not declares(name):
                    lacking = self.placed == number
                    lacking[tags.owners[(names == name)[tags.leads]]] = False
                    owners.append(np.flatnonzero(lacking))
                    attributes.append(np.full(len(owners[-1]), len(self.places)))
                    self.places.append(place.attribute(name, self.prolog))
        self.owners, self.attributes = np.concatenate(owners), np.concatenate(attributes)
